//! How an agent treats what a diff's text leaves unsaid: line ends, a byte-order mark, an encoding.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Change;

/// An agent's way with each kind of [`Change`]. What was not measured is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Writing {
    pub replace: Way,
    pub overwrite: Way,
    pub patch: Way,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Way {
    pub endings: Endings,
    pub bom: Bom,
    /// The agent writes a little-endian UTF-16 file back as one.
    pub keeps_utf16: bool,
    /// The agent leaves the bytes of a Latin-1 file as they are.
    pub keeps_latin1: bool,
    /// The agent's hunks lack the indentation that all of their lines share.
    pub trims_indent: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Endings {
    /// The agent's text has the very endings that it writes.
    AsGiven,
    /// New lines get CRLF in a file that has no other ending. A mixed file's fate is not known.
    Uniform,
    /// Every line gets the ending that most lines had.
    Majority,
    /// Every line gets CRLF if any line had it.
    AnyCrlf,
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bom {
    /// The mark is a character like any other, which stays only if the new text has it.
    AsGiven,
    Kept,
    Dropped,
    #[default]
    Unknown,
}

impl Writing {
    /// The way of an agent that writes exactly what it says.
    #[cfg(test)]
    pub fn literal() -> Writing {
        let way = Way { endings: Endings::AsGiven, bom: Bom::AsGiven, ..Way::default() };
        Writing { replace: way, overwrite: way, patch: way }
    }

    pub(super) fn way_of(&self, change: &Change) -> Way {
        match change {
            Change::Replace { old, .. } if !old.is_empty() => self.replace,
            Change::Patch { .. } => self.patch,
            Change::Replace { .. } | Change::Write { .. } | Change::Delete { .. } => self.overwrite,
        }
    }
}

/// What an edit may do to a file beyond its lines, from the least harm to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hazard {
    UnknownEndings,
    RewrittenEndings,
    LostBom,
    Reencoding,
    Unread,
}

impl Hazard {
    /// Whether bytes may be lost that the edit is not about.
    pub fn is_damage(self) -> bool {
        self != Hazard::UnknownEndings
    }
}

/// The words follow the file's name.
impl fmt::Display for Hazard {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Hazard::UnknownEndings => "may get other line ends than the diff shows",
            Hazard::RewrittenEndings => "may be damaged: its mixed line ends may all be rewritten",
            Hazard::LostBom => "may be damaged: it may lose its byte-order mark",
            Hazard::Reencoding => "may be damaged: it is not UTF-8, and may be re-encoded",
            Hazard::Unread => "may be damaged: it is too large, or cannot be read",
        })
    }
}
