//! What takes the room in the data folder.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::session::Record;
use crate::api::{Refusal, SessionUsage, Usage};
use crate::config::Paths;
use crate::journal::Journal;
use crate::{platform, worktree};

/// Blocks while it walks the folder and reads the journal.
pub fn measure(paths: &Paths) -> Result<Usage, Refusal> {
    let on_disk = worktree::Usage::of(&paths.data);
    let on_disk = on_disk.map_err(|error| Refusal::Workspace(error.to_string()))?;
    let journal = Journal::reader(&paths.journal())?;
    let mut sessions = BTreeMap::new();
    for found in &on_disk.sessions {
        let (id, checkpoints, last_used) = (found.session, found.bytes, found.written);
        sessions.insert(id, SessionUsage { id, checkpoints, last_used, ..SessionUsage::default() });
    }
    let transcripts = BTreeMap::from_iter(journal.transcript_sizes()?);
    for record in journal.sessions::<Record>(false)? {
        let id = record.identity.id;
        let usage = sessions.entry(id).or_insert(SessionUsage { id, ..SessionUsage::default() });
        usage.name = Some(record.identity.name);
        usage.is_live = record.state.is_live();
        usage.has_worktree = record.workspace.checkout.is_some_and(|checkout| checkout.exists);
        usage.last_used = usage.last_used.max(record.turns.heard_at);
        usage.transcript = transcripts.get(&id).copied().unwrap_or_default();
    }
    Ok(Usage {
        journal: bytes_of_files(&paths.data, "journal."),
        checkpoints: on_disk.checkpoints(),
        worktrees: on_disk.worktrees,
        logs: bytes_of_files(&paths.data, "hub.log") + bytes_of_files(&paths.wire_logs(), ""),
        free: platform::free_space(&paths.data),
        sessions: sessions.into_values().collect(),
    })
}

fn bytes_of_files(folder: &Path, prefix: &str) -> u64 {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let named = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    named.flat_map(|entry| entry.metadata()).map(|file| file.blocks() * 512).sum()
}
