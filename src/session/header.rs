//! The small, always-current summary of a session.

use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{ApprovalId, Outcome, Pick, RateLimit, Work};
use crate::cost::{Budget, Totals};

pub type SessionId = u32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    pub id: SessionId,
    pub name: String,
    /// What it is about: the agent's title for it, or the start of its first prompt.
    pub topic: String,
    pub agent: String,
    pub cwd: PathBuf,
    pub state: State,
    /// It has a place on the deck.
    pub open: bool,
    /// It is idle, and its process was ended to save memory.
    pub parked: bool,
    /// Its last turn ended and nobody has looked yet.
    pub unseen: bool,
    pub model: Option<String>,
    pub mode: Mode,
    pub thread: Option<String>,
    pub resumable: bool,
    pub agent_version: Option<String>,
    pub pid: Option<u32>,
    pub created_at: Timestamp,
    pub turns: u32,
    /// The item that began the latest turn.
    pub turn_item: u32,
    pub turn_started_at: Option<Timestamp>,
    pub last_completed_at: Option<Timestamp>,
    pub outcome: Option<Outcome>,
    /// When the agent last said anything, to within a few seconds.
    pub heard_at: Timestamp,
    /// What holds it up: a retry, an interrupt or a stop that is under way.
    pub activity: Option<String>,
    /// The running turn was asked to end.
    pub interrupting: bool,
    /// Why it failed, with the last lines of its stderr.
    pub failure: Option<String>,
    /// The agent to offer if this one fails.
    pub fallback: Option<String>,
    pub totals: Totals,
    /// The agent tells its usage before a turn's end, so a budget can stop a turn part-way.
    pub meters_mid_turn: bool,
    pub budget: Budget,
    /// Why it takes no prompt: the budget that is used up.
    pub held: Option<String>,
    pub context: Option<Context>,
    pub rate_limits: Vec<RateLimit>,
    /// Open requests, oldest first.
    pub pending: Vec<ApprovalId>,
    /// The start of each prompt that waits its turn.
    pub queue: Vec<String>,
    /// How many items the transcript has.
    pub items: u32,
    pub work: Work,
}

impl Header {
    pub const CHECKPOINTING: &str = "taking a checkpoint";

    /// After a crash or a failed turn. Agents word an exhausted quota in too many ways to pick it out.
    pub fn fallback_on_offer(&self) -> Option<&str> {
        let turn_failed =
            self.state == State::Idle && matches!(self.outcome, Some(Outcome::Failed(_)));
        self.fallback.as_deref().filter(|_| turn_failed || self.state == State::Failed)
    }

    /// Whether it is live in the same checkout as this folder.
    pub fn occupies(&self, folder: &std::path::Path) -> bool {
        self.state.is_live() && self.work.root.as_ref().is_some_and(|root| folder.starts_with(root))
    }

    /// For a session that starts where this one works.
    pub fn crowding(&self) -> String {
        format!(
            "Session {} works in this folder too. A worktree (--worktree) would keep their changes apart.",
            self.name
        )
    }

    pub fn is_reconnecting(&self) -> bool {
        self.activity.as_deref().is_some_and(|activity| activity.starts_with("reconnecting"))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Starting,
    Idle,
    Working,
    Waiting,
    Stopped,
    Failed,
}

impl State {
    pub fn is_live(self) -> bool {
        !matches!(self, State::Stopped | State::Failed)
    }

    pub fn is_busy(self) -> bool {
        matches!(self, State::Starting | State::Working)
    }
}

impl fmt::Display for State {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            State::Starting => "starting",
            State::Idle => "idle",
            State::Working => "working",
            State::Waiting => "waiting",
            State::Stopped => "stopped",
            State::Failed => "failed",
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mode {
    pub name: String,
    pub asks: Asks,
}

impl Mode {
    /// The agent asks before edits and commands.
    pub const ASK: &str = "ask";
    /// As [`Mode::ASK`], and the hub accepts ordinary edits inside the session's folder.
    pub const EDITS: &str = "edits";

    pub fn is_ours(name: &str) -> bool {
        name == Mode::ASK || name == Mode::EDITS
    }
}

/// What an agent asks about before doing it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Asks {
    EditsAndCommands,
    Commands,
    Nothing,
    /// The agent is known not to ask unless its own settings say so.
    Perhaps,
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Context {
    pub used: u64,
    pub size: u64,
}

/// What can be set and typed in a session. Lists can be long, so they travel apart from the header.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Controls {
    pub controls: Vec<Control>,
    pub commands: Vec<SlashCommand>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Control {
    pub id: String,
    pub label: String,
    pub current: String,
    pub picks: Vec<Pick>,
}

impl Control {
    pub const MODE: &str = "mode";
    pub const MODEL: &str = "model";
    pub const EFFORT: &str = "effort";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlashCommand {
    pub name: String,
    pub description: String,
}
