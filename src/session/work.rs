//! What a session has done to its folder, in the few figures that a header carries.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::diff::FileDiff;
use crate::text::count;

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
    /// The turn after which its work was last committed.
    pub committed_after: Option<u32>,
    pub pull_request: Option<PullRequest>,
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PullRequest {
    pub url: String,
    pub branch: String,
    pub state: PullState,
    pub checks: Checks,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullState {
    /// `gh` could not tell when it was last asked.
    #[default]
    Unknown,
    Draft,
    Open,
    Merged,
    Closed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checks {
    pub passed: usize,
    pub failed: usize,
    pub pending: usize,
}

impl PullRequest {
    pub fn may_change(&self) -> bool {
        !matches!(self.state, PullState::Merged | PullState::Closed)
    }

    /// Such as "#12 open, 1 check failed".
    pub fn label(&self) -> String {
        let Checks { passed, failed, pending } = self.checks;
        let state = match self.state {
            PullState::Unknown => "state unknown",
            PullState::Draft => "draft",
            PullState::Open => "open",
            PullState::Merged => "merged",
            PullState::Closed => "closed",
        };
        let checks = match (failed, pending, passed) {
            _ if !self.may_change() => String::new(),
            (1.., ..) => format!(", {} failed", count(failed, "check")),
            (_, 1.., _) => format!(", {} running", count(pending, "check")),
            (.., 1..) => ", checks passed".into(),
            _ => String::new(),
        };
        format!("#{} {state}{checks}", self.number())
    }

    pub fn number(&self) -> &str {
        self.url.rsplit('/').next().unwrap_or_default()
    }
}

/// A hook, or a setting that names a program, which was changed while the session worked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangedHook {
    pub name: String,
    pub text: String,
    /// It names the whole content, of which `text` may be only the start.
    pub version: String,
}

impl ChangedHook {
    /// It stands for this hook with this very content, from whichever checkout it is named.
    pub fn seal(&self) -> String {
        format!("{} {}", self.version, self.name.rsplit('/').next().unwrap_or_default())
    }
}
