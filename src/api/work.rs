//! The values of the requests about a session's work: reviewing it, taking it back and shipping it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::diff::{FileDiff, Line};
use crate::session::{ChangedHook, Exit, SessionId};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Undo {
    /// Without a turn, it is the latest that can be undone.
    pub turn: Option<u32>,
    /// A redo puts back what an undo took away.
    pub redo: bool,
    /// An undo that does not apply only tells what it would do.
    pub applies: bool,
}

/// What happened to a folder's files, or what would.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    /// The paths are relative to this folder.
    pub root: PathBuf,
    pub turn: Option<u32>,
    /// Every turn that has changes.
    pub turns: Vec<u32>,
    pub diffs: Vec<FileDiff>,
    /// For each diff, a name for the file as it became.
    pub versions: Vec<String>,
    /// No tool call of the session accounts for this many diffs, which come last.
    pub unaccounted: usize,
    /// What the diffs do not tell.
    pub remarks: Vec<String>,
}

impl Changes {
    pub fn credited(&self) -> &[FileDiff] {
        &self.diffs[..self.diffs.len().saturating_sub(self.unaccounted)]
    }
}

/// Some of a session's changes, to be reverted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Portion {
    /// Without a turn, it is of all that the session changed.
    pub turn: Option<u32>,
    /// Files or folders, as the diffs name them or from the client's folder.
    pub paths: Vec<PathBuf>,
    /// These count from 1 in the one file. With none, all of each file goes.
    pub hunks: Vec<usize>,
    /// The version of the one file in which the user counted the hunks.
    pub version: Option<String>,
    pub applies: bool,
}

/// What the user has noted in the review of a session's changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReviewNotes {
    pub comments: Vec<Comment>,
    /// The version of each file that was marked as seen.
    pub seen: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    pub path: String,
    /// Without a line, it is about the whole file.
    pub line: Option<Line>,
    pub text: String,
}

/// A place in a session's conversation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cut {
    Before(u32),
    After(u32),
}

/// A turn that a session can go back to, or be forked from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnEntry {
    pub number: u32,
    pub began: Timestamp,
    /// The start of its prompt.
    pub prompt: String,
    pub is_rewound: bool,
}

/// What a conversation held at one place.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recollection {
    /// The whole prompt of the turn that follows the place, if it is before one.
    pub prompt: String,
    /// The conversation in short, for an agent that does not have it.
    pub recap: String,
    /// The agent's last message before the place.
    pub last_reply: String,
    /// The agent has named the place, so it can fork there itself.
    pub is_marked: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rewind {
    pub turn: u32,
    /// Only the conversation goes back.
    pub keeps_files: bool,
    /// The agent gets this if it cannot go back itself.
    pub recap: String,
    pub applies: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fork {
    pub session: SessionId,
    pub after_turn: u32,
    /// The agent gets this if it is another one, or cannot fork itself.
    pub recap: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shipment {
    Commit,
    Merge,
    /// A merge whose work is first committed through the hooks.
    VerifiedMerge,
    PullRequest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ship {
    pub what: Shipment,
    /// Without one, the message is the one that a preview offers.
    pub message: Option<String>,
    pub applies: bool,
    /// The user has agreed to this preview, and with that to its changed hooks.
    pub seen: Option<Shipped>,
}

/// What shipping did, or would do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shipped {
    pub words: String,
    pub message: String,
    /// The message would be used.
    pub has_message: bool,
    pub files: Vec<String>,
    pub remarks: Vec<String>,
    /// The names of the hooks that apply. A plain merge skips them.
    pub hooks: Vec<String>,
    pub changed_hooks: Vec<ChangedHook>,
    /// It was not done, because this command failed.
    pub refused: Option<Ran>,
    pub commit: Option<String>,
    pub url: Option<String>,
}

/// A command of the user's that has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ran {
    pub command: String,
    pub exit: Exit,
    /// The end of what it printed.
    pub output: String,
}

impl Ran {
    pub fn has_passed(&self) -> bool {
        self.exit == Exit::Code(0)
    }
}
