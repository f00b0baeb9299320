//! The values that requests and replies carry, beside the vocabulary of `session`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Fork;
use crate::config::{Env, Paths};
use crate::cost::{Budget, Totals};
use crate::platform::Program;
use crate::session::{Approve, SessionId, Streams};

/// What a session takes from the client that asked for it. It is never stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub env: Env,
    pub folder: PathBuf,
    pub config: PathBuf,
}

impl Origin {
    pub fn here(paths: &Paths) -> Origin {
        let folder = std::env::current_dir().ok().filter(|folder| folder.to_str().is_some());
        Origin {
            env: std::env::vars_os().collect(),
            folder: folder.unwrap_or("/".into()),
            config: paths.config.clone(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NewSession {
    pub agent: String,
    /// The folder is relative to the origin's, unless the agent is remote.
    pub cwd: Option<String>,
    pub name: Option<String>,
    pub settings: BTreeMap<String, String>,
    pub agent_args: Vec<String>,
    pub thread: Option<String>,
    pub prompt: Option<String>,
    pub budget: Budget,
    pub streams: Streams,
    /// With no user to ask, the hub answers every request by this.
    pub approve: Option<Approve>,
    /// The session stops when the client that started it goes.
    pub tied: bool,
    pub worktree: bool,
    /// The branch that the worktree starts from and merges into, if not the one checked out.
    pub base: Option<String>,
    /// The session is to be compared with this one, and with the others that name it.
    pub group: Option<SessionId>,
    /// The worktree's branch is to be named after the first prompt, unless the session has a name.
    pub names_branch: bool,
    /// It carries another session's conversation on, and takes its folder from that one.
    pub fork: Option<Fork>,
    /// It reviews this session's changes, and may only read.
    pub reviews: Option<SessionId>,
}

/// Which revision of a card an accept is for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Seen {
    Revision(u32),
    /// The revision that `watchdeck approvals` last printed in the caller's terminal or script.
    LastListed,
}

/// Whom a list of the open requests is printed for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reader {
    Person,
    Script,
}

/// What became of a setting that was not refused.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SetOutcome {
    /// The agent has taken the value.
    Taken,
    /// The session is stopped, so the value waits for its next start.
    Stored,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HubStatus {
    pub pid: u32,
    pub protocol: u32,
    pub version: String,
    pub live_sessions: usize,
    pub clients: usize,
    pub trouble: Option<String>,
    /// The file that the hub was started from. It is no part of the public object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<Program>,
}

/// A session that a restart stopped, with what the journal does not hold of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Returning {
    pub session: SessionId,
    pub origin: Origin,
    pub parked: bool,
    pub queue_held: bool,
}

/// The bytes that each part of the data folder takes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub journal: u64,
    pub checkpoints: u64,
    pub worktrees: u64,
    pub logs: u64,
    /// The room that is left on the disk.
    pub free: Option<u64>,
    pub sessions: Vec<SessionUsage>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionUsage {
    pub id: SessionId,
    /// Checkpoints can be left of a session that the journal does not know, which has no name.
    pub name: Option<String>,
    pub is_live: bool,
    pub has_worktree: bool,
    pub last_used: Timestamp,
    pub transcript: u64,
    pub checkpoints: u64,
}

/// Today's spend over all sessions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Today {
    pub totals: Totals,
    pub budget: Budget,
}
