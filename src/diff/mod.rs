//! What an agent says it will do to a file, and what would really happen.
//!
//! Agents misdescribe their edits: an overwrite arrives as a new file, and a replacement as a
//! fragment with no position. [`described`] takes their word for it; [`checked`] reads the disk.

mod between;
mod check;
mod describe;
mod disk;
mod hunks;
mod lines;
mod outcome;
mod patch;
mod selection;
#[cfg(test)]
mod selection_tests;
#[cfg(test)]
mod tests;
mod unified;
mod writing;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use between::{Version, between};
pub use check::{checked, unseen_damage};
pub use describe::{described, described_compactly};
pub use hunks::{Piece, pieces};
pub use lines::{Line, Sign};
pub use selection::{Selection, Written, is_divisible};
pub use unified::unified;
pub use writing::{Hazard, Writing};

/// Unchanged lines shown on each side of a change, unless the user asks for more.
pub const CONTEXT: usize = 3;
/// Unchanged lines that a checked diff keeps on each side of a change.
pub const MAX_CONTEXT: usize = 100;

const COMPACT_LINES: usize = 2_000;
const COMPACT_BYTES: usize = 256 * 1024;

/// One file's change, in the agent's words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    /// Absolute, or relative to the session's folder.
    pub path: String,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// The whole new content, whether or not the file exists.
    Write {
        text: String,
    },
    /// `old` is the whole file or a fragment of it.
    Replace {
        old: String,
        new: String,
        all: bool,
    },
    /// Unified hunks, with or without file headers. Their counts are not trusted.
    Patch {
        hunks: String,
        move_to: Option<String>,
    },
    Delete {
        text: Option<String>,
    },
}

impl Change {
    /// A deletion and a bare move write nothing, so no way of writing can spoil them.
    fn writes_text(&self) -> bool {
        match self {
            Change::Write { .. } | Change::Replace { .. } => true,
            Change::Patch { hunks, .. } => !patch::Patch::parse(hunks).lines().is_empty(),
            Change::Delete { .. } => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Add,
    Modify,
    Overwrite,
    Delete,
    Rename,
}

/// How far a diff can be believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    /// Worked out from the file on disk.
    Disk,
    /// The file has changed since the request.
    Stale,
    /// What the agent says is not on disk, or is ambiguous. Shown as the agent gave it.
    Mismatch,
    /// The file is remote, unreadable, too large or not a regular file, or the agent's way of
    /// writing such a file is not known.
    Unchecked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Text,
    /// The old content cannot be shown. What the agent would write still is.
    Binary,
    /// Nothing changes but LF to CRLF, or the reverse.
    LineEndings,
    TooLarge,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileDiff {
    /// For display: relative when inside the session's folder.
    pub path: String,
    pub moved_to: Option<String>,
    pub kind: Kind,
    pub added: usize,
    /// Includes the lines of `displaced`.
    pub removed: usize,
    pub check: Check,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hazard: Option<Hazard>,
    pub content: Content,
    /// The changed lines and those near them. A jump in their numbers is a gap.
    pub lines: Vec<Line>,
    /// False when the position in the file is unknown, so that line numbers are only relative.
    pub numbered: bool,
    /// How many changed lines `compact` left out.
    pub cut: usize,
    /// The deletion of the file that a move would land on.
    pub displaced: Option<Box<FileDiff>>,
    /// The file's mode before and after, where a checkpoint tells it.
    #[serde(default)]
    pub modes: [Option<u32>; 2],
    fingerprints: Vec<disk::Fingerprint>,
}

impl FileDiff {
    fn new(path: String, kind: Kind, lines: Vec<Line>) -> FileDiff {
        let count = |sign| lines.iter().filter(|line| line.sign == sign).count();
        let endings_only = lines::differ_only_in_endings(&lines);
        FileDiff {
            path,
            moved_to: None,
            kind,
            added: count(Sign::Added),
            removed: count(Sign::Removed),
            check: Check::Unchecked,
            hazard: None,
            content: if endings_only { Content::LineEndings } else { Content::Text },
            lines,
            numbered: true,
            cut: 0,
            displaced: None,
            modes: [None; 2],
            fingerprints: Vec::new(),
        }
    }

    /// Whether a file that [`checked`] read is different now. Usually costs one `stat`.
    pub fn changed_on_disk(&self) -> bool {
        self.fingerprints.iter().any(disk::Fingerprint::is_outdated)
    }

    /// The runs of `lines` that lie within `context` lines of a change.
    pub fn hunks(&self, context: usize) -> Vec<Range<usize>> {
        lines::hunks(&self.lines, context)
    }

    /// A copy that is small enough to store in a transcript.
    pub fn compact(&self) -> FileDiff {
        let mut near =
            self.hunks(CONTEXT).into_iter().flat_map(|hunk| &self.lines[hunk]).peekable();
        let mut lines = Vec::new();
        let mut room = COMPACT_BYTES;
        while lines.len() < COMPACT_LINES
            && let Some(line) = near.next_if(|line| line.text.len() <= room)
        {
            room -= line.text.len();
            lines.push(line.clone());
        }
        FileDiff {
            path: self.path.clone(),
            moved_to: self.moved_to.clone(),
            lines,
            cut: self.cut + near.filter(|line| line.is_change()).count(),
            displaced: self.displaced.as_ref().map(|file| Box::new(file.compact())),
            fingerprints: Vec::new(),
            ..*self
        }
    }

    /// What is special about this change, in a few words. Empty for an ordinary edit.
    pub fn label(&self) -> String {
        let binary = self.content == Content::Binary;
        match (self.kind, &self.moved_to, &self.displaced) {
            (_, Some(to), Some(displaced)) => format!("renamed to {to}, {}", displaced.loss()),
            (_, Some(to), None) => format!("renamed to {to}"),
            _ if self.content == Content::LineEndings => "line endings only".into(),
            (Kind::Add, ..) if binary => "new file, binary".into(),
            (Kind::Add, ..) => "new file".into(),
            (Kind::Delete, ..) if binary => "deleted, binary".into(),
            (Kind::Delete, ..) => "deleted".into(),
            (Kind::Overwrite, ..) => self.loss(),
            _ if binary => "binary".into(),
            _ => match self.modes.map(|mode| mode.map(|mode| mode & 0o7777)) {
                [Some(old), Some(new)] if old != new => format!("mode {old:o} → {new:o}"),
                _ => String::new(),
            },
        }
    }

    fn loss(&self) -> String {
        match self.removed {
            _ if self.content == Content::Binary => "overwrites a binary file".into(),
            0 => "overwrites the file".into(),
            1 => "overwrites 1 line".into(),
            lines => format!("overwrites {lines} lines"),
        }
    }
}
