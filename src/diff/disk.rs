//! Reading a file without ever waiting on it, and noticing later that it has changed.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

pub const MAX_FILE_BYTES: usize = 8 * 1024 * 1024;

/// File times are coarse: a second write this soon after the first may not move them.
const CLOCK_TICK: Duration = Duration::from_millis(50);

#[derive(Hash)]
pub enum OnDisk {
    Missing,
    Text(String),
    /// The text is without its byte-order mark, which said little-endian.
    Utf16(String),
    /// The bytes are text in an encoding that nothing names.
    Legacy(Vec<u8>),
    Binary(Vec<u8>),
    /// Something is there, but it is forbidden, too large or not a regular file.
    Unreadable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    path: PathBuf,
    stamp: Option<Stamp>,
    /// The file was written so recently that an equal stamp proves nothing.
    fresh: bool,
    /// Absent when the content could not be read exactly.
    hash: Option<u64>,
    /// The file was UTF-8 text, or missing.
    #[serde(default)]
    is_plain: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Stamp {
    inode: u64,
    bytes: u64,
    changed: (i64, i64),
}

impl Fingerprint {
    pub fn is_of_plain_text(&self) -> bool {
        self.is_plain
    }

    pub fn is_outdated(&self) -> bool {
        let restamped = stamp(&self.path) != self.stamp;
        match self.hash {
            Some(hash) => (restamped || self.fresh) && hash_of(&content(&self.path)) != Some(hash),
            None => restamped,
        }
    }
}

pub fn read(path: &Path) -> (OnDisk, Fingerprint) {
    // Stamped first, so that a write during the read shows up as a change.
    let stamp = stamp(path);
    let modified = fs::metadata(path).and_then(|metadata| metadata.modified());
    let fresh = modified.is_ok_and(|time| time > SystemTime::now() - CLOCK_TICK);
    let content = content(path);
    let hash = hash_of(&content);
    let is_plain = matches!(content, OnDisk::Text(_) | OnDisk::Missing);
    (content, Fingerprint { path: path.to_owned(), stamp, fresh, hash, is_plain })
}

fn stamp(path: &Path) -> Option<Stamp> {
    // The times of a device or a folder move for reasons that are no edit.
    let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    Some(Stamp { inode: file.ino(), bytes: file.len(), changed: (file.ctime(), file.ctime_nsec()) })
}

fn hash_of(content: &OnDisk) -> Option<u64> {
    if matches!(content, OnDisk::Unreadable) {
        return None;
    }
    let mut hasher = DefaultHasher::new();
    content.hash(&mut hasher);
    Some(hasher.finish())
}

fn content(path: &Path) -> OnDisk {
    let bytes = match fs::metadata(path) {
        Ok(file) if file.is_file() && file.len() <= MAX_FILE_BYTES as u64 => bounded_bytes(path),
        Err(error) if error.kind() == ErrorKind::NotFound => return OnDisk::Missing,
        _ => None,
    };
    let Some(bytes) = bytes else { return OnDisk::Unreadable };
    match utf16(&bytes) {
        Some(text) => OnDisk::Utf16(text),
        None if bytes.contains(&0) => OnDisk::Binary(bytes),
        None => String::from_utf8(bytes)
            .map_or_else(|error| OnDisk::Legacy(error.into_bytes()), OnDisk::Text),
    }
}

fn utf16(bytes: &[u8]) -> Option<String> {
    let (pairs, []) = bytes.strip_prefix(b"\xff\xfe")?.as_chunks() else { return None };
    let units: Vec<u16> = pairs.iter().copied().map(u16::from_le_bytes).collect();
    String::from_utf16(&units).ok().filter(|text| !text.contains('\0'))
}

fn bounded_bytes(path: &Path) -> Option<Vec<u8>> {
    // The path may have become a FIFO or a terminal since it was looked at.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    file.metadata().ok().filter(fs::Metadata::is_file)?;
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).ok()?;
    (bytes.len() <= MAX_FILE_BYTES).then_some(bytes)
}
