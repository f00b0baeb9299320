//! Where each agent keeps its logs.

use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::found::{Agent, hash};
use crate::config::{Env, variable};

/// No agent nests its logs deeper, and a link may lead in a circle.
const MAX_DEPTH: usize = 6;

#[derive(Debug, Default)]
pub struct Places {
    claude: Vec<PathBuf>,
    codex: Vec<PathBuf>,
    /// This folder holds one for each project.
    gemini: Option<PathBuf>,
    opencode: Option<PathBuf>,
    /// The user has named this database for opencode.
    opencode_file: Option<PathBuf>,
}

pub struct Log {
    pub agent: Agent,
    pub path: PathBuf,
    pub metadata: Metadata,
    /// This changes whenever the log does.
    pub stamp: i64,
}

/// The logs that were found, and notes on what could not be looked at.
#[derive(Default)]
struct Search {
    logs: Vec<Log>,
    notes: Vec<String>,
    compressed: usize,
}

impl Places {
    /// As the agents would choose them if they were started with these variables in this folder.
    pub fn of(env: &Env, folder: &Path) -> Places {
        let given = |name| variable(env, name).filter(|value| !value.is_empty());
        let path = |name| given(name).map(|value| folder.join(value));
        let under_home = |name| path("HOME").map(|home| home.join(name));
        let claude = match path("CLAUDE_CONFIG_DIR") {
            Some(own) => [Some(own), None],
            None => {
                let config = path("XDG_CONFIG_HOME").or_else(|| under_home(".config"));
                [under_home(".claude"), config.map(|config| config.join("claude"))]
            }
        };
        let codex = path("CODEX_HOME").or_else(|| under_home(".codex"));
        let data = path("XDG_DATA_HOME").or_else(|| under_home(".local/share"));
        let opencode = data.map(|data| data.join("opencode"));
        Places {
            claude: claude.into_iter().flatten().map(|root| root.join("projects")).collect(),
            codex: codex
                .iter()
                .flat_map(|root| [root.join("sessions"), root.join("archived_sessions")])
                .collect(),
            gemini: path("GEMINI_CLI_HOME").or(path("HOME")).map(|home| home.join(".gemini/tmp")),
            opencode_file: opencode.as_ref().zip(given("OPENCODE_DB")).map(|(a, b)| a.join(b)),
            opencode,
        }
    }

    pub(super) fn logs(&self) -> (Vec<Log>, Vec<String>) {
        let mut search = Search::default();
        for (agent, roots) in [(Agent::Claude, &self.claude), (Agent::Codex, &self.codex)] {
            for root in roots {
                search.walk(agent, root, MAX_DEPTH);
            }
        }
        let projects = self.gemini.as_ref().map(|root| search.entries(root));
        for project in projects.into_iter().flatten() {
            search.walk(Agent::Gemini, &project.path().join("chats"), MAX_DEPTH);
        }
        match (&self.opencode_file, &self.opencode) {
            (Some(file), _) => search.add(Agent::Opencode, file.clone()),
            (None, Some(folder)) => search.walk(Agent::Opencode, folder, 0),
            (None, None) => {}
        }
        if search.compressed > 0 {
            let count = search.compressed;
            search.notes.push(format!("Compressed logs are not read, and there are {count}."));
        }
        (search.logs, search.notes)
    }

    pub(super) fn codex_logs(&self) -> Vec<Log> {
        let mut search = Search::default();
        for root in &self.codex {
            search.walk(Agent::Codex, root, MAX_DEPTH);
        }
        search.logs
    }
}

fn is_log(agent: Agent, name: &str) -> bool {
    match agent {
        Agent::Claude | Agent::Codex => name.ends_with(".jsonl"),
        Agent::Gemini => name.ends_with(".jsonl") || name.ends_with(".json"),
        // Each release channel has a database of its own.
        Agent::Opencode => name.starts_with("opencode") && name.ends_with(".db"),
    }
}

fn stamp(metadata: &Metadata) -> [u8; 32] {
    let parts =
        [metadata.ino(), metadata.len(), metadata.mtime() as u64, metadata.mtime_nsec() as u64];
    std::array::from_fn(|index| parts[index / 8].to_le_bytes()[index % 8])
}

impl Search {
    fn failed(&mut self, path: &Path, error: &std::io::Error) {
        if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) {
            self.notes.push(format!("Cannot read {}: {error}", path.display()));
        }
    }

    fn entries(&mut self, folder: &Path) -> Vec<fs::DirEntry> {
        let entries = fs::read_dir(folder).and_then(Iterator::collect);
        entries.inspect_err(|error| self.failed(folder, error)).unwrap_or_default()
    }

    fn walk(&mut self, agent: Agent, folder: &Path, depth: usize) {
        for entry in self.entries(folder) {
            let name = entry.file_name();
            let name = name.to_string_lossy();
            if is_log(agent, &name) {
                self.add(agent, entry.path());
            } else if name.ends_with(".jsonl.zst") || name.ends_with(".jsonl.gz") {
                self.compressed += 1;
            } else if depth > 0 && !entry.file_type().is_ok_and(|kind| kind.is_file()) {
                self.walk(agent, &entry.path(), depth - 1);
            }
        }
    }

    fn add(&mut self, agent: Agent, path: PathBuf) {
        match fs::metadata(&path) {
            Ok(metadata) if metadata.is_file() => {
                // SQLite's newest rows are in a file beside the database.
                let beside = (agent == Agent::Opencode).then(|| {
                    let mut name = path.clone().into_os_string();
                    name.push("-wal");
                    fs::metadata(name).ok().filter(|beside| beside.len() > 0)
                });
                let beside = beside.flatten().as_ref().map(stamp).unwrap_or_default();
                let stamp = hash(&[&stamp(&metadata), &beside]);
                self.logs.push(Log { agent, path, metadata, stamp });
            }
            Ok(_) => {}
            Err(error) => self.failed(&path, &error),
        }
    }
}
