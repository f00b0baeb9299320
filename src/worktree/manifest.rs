//! What a folder held at one moment, and what differs between two such moments.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::blobs::BlobId;
use super::git::{fields, path_of};

const KIND_BITS: u32 = 0o170_000;
const FOLDER: u32 = 0o040_000;
pub const LINK: u32 = 0o120_000;

#[derive(Clone, Debug, PartialEq)]
pub struct File {
    /// With all permission bits, of which git itself would keep one.
    pub mode: u32,
    pub blob: BlobId,
}

pub fn is_folder(mode: u32) -> bool {
    mode & KIND_BITS == FOLDER
}

impl File {
    pub fn is_link(&self) -> bool {
        self.mode & KIND_BITS == LINK
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Manifest {
    pub files: BTreeMap<PathBuf, File>,
    /// What was there and was not copied, with a stamp that changes with it. An ignored path has
    /// none. Without these, a file that is merely no longer ignored would look new.
    pub unseen: BTreeMap<PathBuf, String>,
    /// The modes of the folders that hold the files.
    pub folders: BTreeMap<PathBuf, u32>,
}

impl Manifest {
    /// One that only lists paths.
    pub(super) fn listing(paths: impl IntoIterator<Item = PathBuf>) -> Manifest {
        let unseen = paths.into_iter().map(|path| (path, String::new())).collect();
        Manifest { unseen, ..Manifest::default() }
    }

    pub fn covers(&self, path: &Path) -> bool {
        self.files.contains_key(path)
            || !path.ancestors().any(|path| self.unseen.contains_key(path))
    }

    /// Whether anything is at the path, as far as is known.
    fn may_have(&self, path: &Path) -> bool {
        let next_unseen = self.unseen.range(path.to_owned()..).next();
        self.files.contains_key(path)
            || self.folders.contains_key(path)
            || !self.covers(path)
            || next_unseen.is_some_and(|(inner, _)| inner.starts_with(path))
    }

    pub fn encode(&self) -> Vec<u8> {
        let files = self.files.iter().map(|(path, file)| (file.mode, file.blob.to_string(), path));
        let unseen = self.unseen.iter().map(|(path, stamp)| (0, stamp.clone(), path));
        let folders = self.folders.iter().map(|(path, mode)| (*mode, String::new(), path));
        let mut bytes = Vec::new();
        for (mode, id, path) in files.chain(unseen).chain(folders) {
            bytes.extend(format!("{mode:o} {id} ").bytes());
            bytes.extend(path.as_os_str().as_bytes().iter().chain(b"\0"));
        }
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Option<Manifest> {
        let mut manifest = Manifest::default();
        for field in fields(bytes) {
            let mut parts = field.splitn(3, |byte| *byte == b' ');
            let mode = u32::from_str_radix(str::from_utf8(parts.next()?).ok()?, 8).ok()?;
            let (id, path) = (parts.next()?, path_of(parts.next()?));
            if mode == 0 {
                manifest.unseen.insert(path, str::from_utf8(id).ok()?.into());
            } else if is_folder(mode) {
                manifest.folders.insert(path, mode);
            } else {
                manifest.files.insert(path, File { mode, blob: BlobId::parse(id)? });
            }
        }
        Some(manifest)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Comparison {
    /// Each file as it was and as it became.
    pub files: BTreeMap<PathBuf, [Option<File>; 2]>,
    /// These changed too, but one side of them was not copied.
    pub uncovered: BTreeSet<PathBuf>,
    /// For each side, the modes of the folders that only it has.
    pub folders: [BTreeMap<PathBuf, u32>; 2],
    /// No tool call of the session accounts for these of the files.
    pub unaccounted: BTreeSet<PathBuf>,
    /// Something else has changed these of the session's files too, during a turn or between two.
    pub mixed: BTreeSet<PathBuf>,
    /// In a sum of turns: those that it lacks, because their checkpoints were removed.
    pub removed_turns: Vec<u32>,
}

impl Comparison {
    pub fn of(old: &Manifest, new: &Manifest) -> Comparison {
        let mut comparison = Comparison::default();
        for path in old.files.keys().chain(new.files.keys()) {
            let sides = [old.files.get(path), new.files.get(path)];
            if sides[0] == sides[1] {
                continue;
            } else if old.covers(path) && new.covers(path) {
                comparison.files.insert(path.clone(), sides.map(|side| side.cloned()));
            } else {
                comparison.uncovered.insert(path.clone());
            }
        }
        for (path, stamp) in old.unseen.iter().chain(&new.unseen) {
            let has_changed = match stamp.as_str() {
                "" => !new.may_have(path),
                _ => old.unseen.get(path) != new.unseen.get(path),
            };
            if has_changed {
                comparison.uncovered.insert(path.clone());
            }
        }
        if !comparison.files.is_empty() {
            comparison.folders = [(old, new), (new, old)].map(|(side, other)| {
                let only =
                    side.folders.iter().filter(|(path, _)| !other.folders.contains_key(*path));
                only.map(|(path, mode)| (path.clone(), *mode)).collect()
            });
        }
        comparison
    }

    /// The smallest two manifests that compare like this.
    pub(super) fn sides(&self) -> [Manifest; 2] {
        let side = |side: usize| Manifest {
            files: (self.files.iter())
                .filter_map(|(path, sides)| Some((path.clone(), sides[side].clone()?)))
                .collect(),
            unseen: self.uncovered.iter().map(|path| (path.clone(), side.to_string())).collect(),
            folders: self.folders[side].clone(),
        };
        [side(0), side(1)]
    }

    /// Adds what happened later.
    pub fn extend(&mut self, later: Comparison) {
        for (path, [old, new]) in later.files {
            let is_unaccounted = later.unaccounted.contains(&path);
            // The session's change of a file begins where somebody else's ended.
            if !is_unaccounted && self.unaccounted.remove(&path) {
                self.files.remove(&path);
            }
            match self.files.get(&path) {
                None if is_unaccounted => drop(self.unaccounted.insert(path.clone())),
                Some(_) if self.unaccounted.contains(&path) => {}
                Some([_, left]) if *left != old || is_unaccounted => {
                    self.mixed.insert(path.clone());
                }
                _ => {}
            }
            self.files.entry(path).or_insert([old, None])[1] = new;
        }
        self.files.retain(|_, [old, new]| old != new);
        self.unaccounted.retain(|path| self.files.contains_key(path));
        self.uncovered.extend(later.uncovered);
        self.mixed.extend(later.mixed);
    }

    /// Adds a revert, which leaves a file's changes with whoever made them.
    pub fn extend_by_revert(&mut self, revert: Comparison) {
        self.extend(Comparison { unaccounted: self.unaccounted.clone(), ..revert });
    }

    /// Only what the session accounts for.
    pub fn credited(mut self) -> Comparison {
        self.files.retain(|path, _| !self.unaccounted.contains(path));
        self
    }

    /// A name for the second side of a file, which changes when the file does.
    pub fn version_of(&self, path: &Path) -> String {
        let file = self.files.get(path).and_then(|[_, new]| new.as_ref());
        file.map_or("gone".into(), |file| format!("{:o} {}", file.mode, file.blob))
    }

    pub fn reversed(mut self) -> Comparison {
        self.files.values_mut().for_each(|sides| sides.reverse());
        self.folders.reverse();
        self
    }
}
