//! The work that a session has done on its folder, away from the hub's loop, and what comes of it.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;

use crate::api::{Changes, Origin, Undo};
use crate::config::Followed;
use crate::hub::caller::ReplyTo;
use crate::session::{Exit, SessionId, Size};
use crate::worktree::{Checkout, Comparison, History, Merged, Recovered, Turn};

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
    /// Removes the worktree if it holds no work.
    TidyWorktree,
    DeleteCheckpoints(ReplyTo<Option<String>>),
    /// Removes the checkpoints and keeps the session, unless they tell a worktree's work from its set-up.
    DropCheckpoints(ReplyTo<()>),
    Diff {
        reply: ReplyTo<Changes>,
        turn: Option<u32>,
    },
    Undo {
        reply: ReplyTo<Changes>,
        undo: Undo,
        remarks: Vec<String>,
    },
    Merge {
        reply: ReplyTo<String>,
        subject: String,
        applies: bool,
    },
}

impl Task {
    /// Whether the session would be wrong about its folder if it never heard how this ended.
    pub fn changes_repository(&self) -> bool {
        match self {
            Task::MakeWorktree => true,
            Task::Undo { undo, .. } => undo.applies,
            Task::Merge { applies, .. } => *applies,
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
    Undone(ReplyTo<Changes>, Undo, Outcome<Changes>),
    Merged(ReplyTo<String>, Outcome<Merged>),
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
