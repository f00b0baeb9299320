//! What a session has done to its folder, in the few figures that a header carries.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::diff::FileDiff;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    /// The top of the git checkout that it works in.
    pub root: Option<PathBuf>,
    /// The repository or folder that its spend and its project's rules belong to.
    pub project: PathBuf,
    /// The branch of its own worktree.
    pub branch: Option<String>,
    /// The branch that a merge goes into.
    pub merges_into: Option<String>,
    /// The first of the sessions that were started together with it.
    pub group: Option<super::SessionId>,
    pub size: Size,
    /// The time that its turns took.
    pub millis: u64,
    /// The turn after which its work was last merged.
    pub merged_after: Option<u32>,
    pub check: Option<Checked>,
    /// Why its worktree stayed when it was closed, and where.
    pub kept: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Size {
    pub files: usize,
    pub added: usize,
    pub removed: usize,
}

impl Size {
    pub fn of(diffs: &[FileDiff]) -> Size {
        let sum = |lines: fn(&FileDiff) -> usize| diffs.iter().map(lines).sum();
        Size {
            files: diffs.len(),
            added: sum(|file| file.added),
            removed: sum(|file| file.removed),
        }
    }
}

/// The last run of the user's check command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    pub command: String,
    /// `None` while it runs.
    pub passed: Option<bool>,
    /// How it ended, such as "exited with code 1".
    pub how: String,
    pub millis: u64,
    /// The session has had a turn or an undo since.
    pub outdated: bool,
}

impl Checked {
    pub fn word(&self) -> &'static str {
        match self.passed {
            None => "running",
            Some(_) if self.outdated => "outdated",
            Some(true) => "passed",
            Some(false) => "failed",
        }
    }
}
