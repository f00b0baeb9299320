//! The work that a session has done on its folder, away from the hub's loop, and what comes of it.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;

use crate::api::{Changes, Origin, Portion, Ship, Shipped, Undo};
use crate::config::Followed;
use crate::hub::caller::ReplyTo;
use crate::session::{Exit, PullRequest, SessionId, Size};
use crate::worktree::{Checkout, Comparison, History, Recovered, Retraction, Turn};

#[derive(Clone, Debug)]
pub enum Task {
    /// Looks at the files while the agent starts, so that the first checkpoint finds them known.
    WarmUp,
    /// Takes the checkpoint before a turn.
    BeginTurn {
        number: u32,
        began: Timestamp,
    },
    /// Does nothing. A prompt with no checkpoint waits for this, and so for the tasks before it.
    HoldPrompt,
    /// Takes the checkpoint after a turn, and measures all that the session has changed.
    EndTurn,
    Measure,
    /// Learns what became of the task that began at this time, and that a hub died in.
    Recover(Timestamp),
    /// Makes the worktree if there is none, and otherwise sees that it is still what it was.
    MakeWorktree,
    SetUpWorktree,
    /// Names the worktree's branch after this task.
    NameBranch(String),
    /// Removes the worktree if it holds no work.
    TidyWorktree,
    DeleteCheckpoints(ReplyTo<Option<String>>),
    /// Removes the checkpoints and keeps the session, unless they tell a worktree's work from its set-up.
    DropCheckpoints(ReplyTo<()>),
    Diff {
        reply: ReplyTo<Changes>,
        turn: Option<u32>,
    },
    /// `remarks` name the other sessions that work in the folder now.
    Retract {
        reply: ReplyTo<Changes>,
        what: Retract,
        remarks: Vec<String>,
    },
    Ship(ReplyTo<Shipped>, Box<ShipOrder>),
}

/// What the user wants taken back.
#[derive(Clone, Debug)]
pub enum Retract {
    Undo(Undo),
    Revert { portion: Portion, after_turn: u32 },
    Rewind { turn: u32, applies: bool },
}

impl Retract {
    pub fn applies(&self) -> bool {
        match self {
            Retract::Undo(undo) => undo.applies,
            Retract::Revert { portion, .. } => portion.applies,
            Retract::Rewind { applies, .. } => *applies,
        }
    }
}

#[derive(Clone, Debug)]
pub struct ShipOrder {
    pub ship: Ship,
    /// The message to offer.
    pub subject: String,
    /// A hook that was changed from this time on may be the agent's work.
    pub since: Timestamp,
    /// The user has seen the hooks with these seals, and let them run.
    pub allowed_hooks: Vec<String>,
    pub pull_request: Option<PullRequest>,
}

/// What came of shipping. A commit may stand although the merge after it failed.
#[derive(Debug)]
pub struct ShipOutcome {
    /// The new commit, and the words for it.
    pub commit: Option<(String, String)>,
    pub allowed_hooks: Vec<String>,
    pub merged: Option<String>,
    pub pull_request: Option<PullRequest>,
    pub reply: Outcome<Shipped>,
}

impl Task {
    /// Whether the session would be wrong about its folder if it never heard how this ended.
    pub fn changes_repository(&self) -> bool {
        match self {
            Task::MakeWorktree => true,
            Task::Retract { what, .. } => what.applies(),
            Task::Ship(_, order) => order.ship.applies,
            _ => false,
        }
    }
}

/// A task, with the session's state as it is when the task's time has come.
#[derive(Clone, Debug)]
pub struct FolderJob {
    pub task: Task,
    pub began: Timestamp,
    pub root: PathBuf,
    pub cwd: PathBuf,
    pub project: PathBuf,
    pub history: History,
    pub config: Followed,
    /// git runs in this client's environment, or without one in the hub's.
    pub origin: Option<Arc<Origin>>,
    /// The hub names here another session that works in this one's worktree.
    pub guest: Option<SessionId>,
}

/// An error is in words for the user: nothing is decided by it.
type Outcome<T> = Result<T, String>;

#[derive(Debug)]
pub enum FolderOutcome {
    WarmedUp,
    TurnBegun {
        number: u32,
        turn: Outcome<Turn>,
    },
    TurnEnded(Outcome<(Comparison, Option<Size>)>),
    Measured(Outcome<Size>),
    Recovered(Outcome<Option<Recovered>>),
    /// The worktree comes with what the user should know about it.
    WorktreeMade(Outcome<(Checkout, Vec<String>)>),
    /// `copied` is `None` if the set-up failed before it had copied the config's files.
    WorktreeSetUp {
        copied: Option<Vec<PathBuf>>,
        outcome: Outcome<()>,
    },
    /// `kept` says why the worktree is still there.
    WorktreeTidied {
        kept: Option<String>,
    },
    CheckpointsDeleted(ReplyTo<Option<String>>, Outcome<()>),
    CheckpointsDropped(ReplyTo<()>, Outcome<()>),
    Diffed(ReplyTo<Changes>, Outcome<Changes>),
    BranchNamed(Outcome<String>),
    /// With no retraction, the changes are only what it would do.
    Retracted(ReplyTo<Changes>, Outcome<(Changes, Option<Retraction>)>),
    Shipped(ReplyTo<Shipped>, Box<ShipOutcome>),
}

/// A run of the user's check command. It runs beside the tasks, so that it holds up no diff.
#[derive(Clone, Debug)]
pub struct CheckJob {
    pub command: String,
    pub root: PathBuf,
    pub origin: Arc<Origin>,
}

#[derive(Debug)]
pub enum CheckOutcome {
    Ran { exit: Exit, millis: u64 },
    FolderGone,
}
