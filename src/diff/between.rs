//! A diff of two stored versions of a file.

use super::lines::compare;
use super::{Check, Content, FileDiff, Kind, MAX_CONTEXT};

#[derive(Clone, Copy)]
pub struct Version<'a> {
    pub mode: u32,
    /// `None` when it is too large to show.
    pub bytes: Option<&'a [u8]>,
}

/// A side that is `None` has no such file.
pub fn between(path: String, old: Option<Version>, new: Option<Version>) -> FileDiff {
    let kind = match (old, new) {
        (None, _) => Kind::Add,
        (_, None) => Kind::Delete,
        _ => Kind::Modify,
    };
    let modes = [old, new].map(|side| side.map(|version| version.mode));
    let bytes = [old, new].map(|side| side.map_or(Some(&[][..]), |version| version.bytes));
    let texts = bytes.map(|bytes| bytes.filter(|b| !b.contains(&0)).map(String::from_utf8_lossy));
    let diff = match texts {
        // Only its mode changes.
        _ if bytes[0].is_some() && bytes[0] == bytes[1] => FileDiff::new(path, kind, Vec::new()),
        [Some(old), Some(new)] if old != new => {
            FileDiff::new(path, kind, compare(&old, &new, MAX_CONTEXT))
        }
        _ if bytes.contains(&None) => {
            FileDiff { content: Content::TooLarge, ..FileDiff::new(path, kind, Vec::new()) }
        }
        _ => FileDiff { content: Content::Binary, ..FileDiff::new(path, kind, Vec::new()) },
    };
    FileDiff { check: Check::Disk, modes, ..diff }
}
