//! Claude's list of its running sessions: one file for each process, which a crash leaves behind.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;

use crate::platform::Process;

/// A transcript has caught up with the status after this long.
const WRITING_MILLISECONDS: i64 = 60_000;

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    #[serde(skip)]
    pub home: PathBuf,
    pid: u32,
    proc_start: String,
    entrypoint: String,
    pub session_id: String,
    pub cwd: PathBuf,
    pub version: Option<String>,
    pub status: Status,
    /// The status last changed at this millisecond.
    pub status_updated_at: i64,
    pub waiting_for: String,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Busy,
    Waiting,
    #[default]
    #[serde(other)]
    Idle,
}

impl Entry {
    fn read(home: &Path, file: &Path) -> Option<Entry> {
        let entry = serde_json::from_slice(&std::fs::read(file).ok()?).ok()?;
        Some(Entry { home: home.to_owned(), ..entry })
    }

    pub fn process(&self) -> Process {
        Process { pid: self.pid, started: self.proc_start.parse().ok() }
    }

    /// Sessions that a program drives, ours among them, have none.
    pub fn has_terminal(&self) -> bool {
        !self.entrypoint.starts_with("sdk")
    }

    /// Reads the entry again, and tells whether its process still has the same conversation.
    pub fn refresh(&mut self) -> bool {
        let file = self.home.join(format!("sessions/{}.json", self.pid));
        match Entry::read(&self.home, &file) {
            Some(entry) if entry.session_id != self.session_id => return false,
            Some(entry) => *self = entry,
            // A file that is there is being written.
            None if file.exists() => {}
            None => return false,
        }
        self.process().is_running()
    }

    pub fn has_just_changed(&self) -> bool {
        Timestamp::now().as_millisecond().saturating_sub(self.status_updated_at)
            < WRITING_MILLISECONDS
    }

    pub fn find_transcript(&self) -> Option<PathBuf> {
        let projects = std::fs::read_dir(self.home.join("projects")).ok()?.flatten();
        let name = format!("{}.jsonl", self.session_id);
        projects.map(|project| project.path().join(&name)).find(|file| file.is_file())
    }
}

/// The sessions whose process runs. The keys that lie beside their files are not opened.
pub fn registered(home: &Path) -> Vec<Entry> {
    let files = std::fs::read_dir(home.join("sessions")).into_iter().flatten().flatten();
    let files =
        files.map(|file| file.path()).filter(|it| it.extension().is_some_and(|it| it == "json"));
    let is_live = |entry: &Entry| !entry.session_id.is_empty() && entry.process().is_running();
    files.filter_map(|file| Entry::read(home, &file)).filter(is_live).collect()
}
