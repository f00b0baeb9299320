//! The room that checkpoints and worktrees take, and freeing it.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::cache::Cache;
use super::error::{Result, cannot};
use super::held::Held;
use super::{aside, disk};
use crate::config::worktree_folders;
use crate::ids::SessionId;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    /// In the order of their ids. The journal may know nothing of one.
    pub sessions: Vec<SessionUsage>,
    /// The bytes of checkpoints that sessions share. They go with the last of those sessions.
    pub shared: u64,
    pub worktrees: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SessionUsage {
    pub session: SessionId,
    pub bytes: u64,
    /// When its latest checkpoint was taken.
    pub written: Timestamp,
}

impl Usage {
    /// Blocks while it walks the checkpoints and the worktrees.
    pub fn of(data: &Path) -> Result<Usage> {
        let measure = |path: &Path| bytes_in(path).map_err(cannot("measure", path));
        let mut usage = Usage {
            sessions: Vec::new(),
            shared: measure(&data.join("checkpoints/shared"))?,
            worktrees: worktree_folders(data).iter().map(|it| measure(it)).sum::<Result<_>>()?,
        };
        for (session, folder) in session_folders(data)? {
            let modified = folder.metadata().and_then(|found| found.modified()).ok();
            let written = modified.and_then(|at| at.try_into().ok()).unwrap_or_else(Timestamp::now);
            usage.sessions.push(SessionUsage { session, bytes: measure(&folder)?, written });
        }
        Ok(usage)
    }

    /// The bytes of all checkpoints.
    pub fn checkpoints(&self) -> u64 {
        self.shared + self.sessions.iter().map(|session| session.bytes).sum::<u64>()
    }
}

/// The highest id that has checkpoints. A new journal must not give it out again.
pub fn last_session(data: &Path) -> Result<Option<SessionId>> {
    Ok(session_folders(data)?.pop().map(|(session, _)| session))
}

/// Removes a session's checkpoints, and what only it still shared. This writes nothing, so it works
/// on a full disk. No task of the session may be running.
pub async fn remove_checkpoints(data: &Path, session: SessionId) -> Result<()> {
    let checkpoints = data.join("checkpoints");
    let folder = checkpoints.join(session.to_string());
    Held::of(&folder).release().await?;
    aside(move || disk::remove(&folder).map_err(cannot("delete", &folder))).await?;
    for cache in Cache::all(&checkpoints)? {
        cache.leave(session).await?;
    }
    Ok(())
}

fn session_folders(data: &Path) -> Result<Vec<(SessionId, PathBuf)>> {
    let all = data.join("checkpoints");
    let numbered =
        |folder: PathBuf| Some((SessionId(folder.file_name()?.to_str()?.parse().ok()?), folder));
    let folders = disk::inside(&all).map_err(cannot("read", &all))?;
    let mut folders: Vec<_> = folders.into_iter().filter_map(numbered).collect();
    folders.sort();
    Ok(folders)
}

/// A file with several names counts for a share under each.
fn bytes_in(path: &Path) -> io::Result<u64> {
    let found = match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(0),
        found => found?,
    };
    let own = found.blocks() * 512;
    if !found.is_dir() {
        return Ok(own / found.nlink().max(1));
    }
    disk::inside(path)?.iter().try_fold(own, |sum, inner| Ok(sum + bytes_in(inner)?))
}
