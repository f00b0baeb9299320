//! A checkout at one moment: a table that many snapshots share, and what differs from it.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::blobs::BlobId;
use super::git::path_of;
use super::manifest::{File, Manifest, is_folder};
use super::table::{Entry, Row, Rows, Table};

/// No manifest begins like this.
const MAGIC: &[u8] = b"snapshot 1\0";
const CHECKSUM: usize = 20;
/// The size of a file of which only the blob was recorded.
pub const UNKNOWN_SIZE: u64 = u64::MAX;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    /// The name of the shared table, if there is one.
    pub base: Option<BlobId>,
    pub changes: Table,
    /// As in a [`Manifest`].
    pub unseen: BTreeMap<PathBuf, String>,
    /// The one folder that it covers, or an empty path for all.
    pub scope: PathBuf,
    /// The object folders that have the blobs which were not copied.
    pub objects: Vec<PathBuf>,
    /// The bytes that were copied since the cache was last swept.
    pub unswept: u64,
}

impl Snapshot {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        let mut field = |parts: &[&[u8]]| bytes.extend(parts.concat().iter().chain(b"\0"));
        if let Some(base) = self.base {
            field(&[b"b", base.to_string().as_bytes()]);
        }
        field(&[b"s", self.scope.as_os_str().as_bytes()]);
        field(&[b"w", self.unswept.to_string().as_bytes()]);
        for folder in &self.objects {
            field(&[b"o", folder.as_os_str().as_bytes()]);
        }
        for (path, stamp) in &self.unseen {
            field(&[b"u", stamp.as_bytes(), b" ", path.as_os_str().as_bytes()]);
        }
        field(&[]);
        bytes.extend(self.changes.bytes());
        bytes.extend(BlobId::of(&bytes).0);
        bytes
    }

    /// It also reads the full manifests that release 0.1.0 wrote in its place.
    pub fn decode(bytes: &[u8]) -> Option<Snapshot> {
        if !bytes.starts_with(MAGIC) {
            return Manifest::decode(bytes).map(Snapshot::from);
        }
        let (bytes, checksum) = bytes.split_last_chunk::<CHECKSUM>()?;
        let mut rest = bytes.strip_prefix(MAGIC).filter(|_| BlobId::of(bytes).0 == *checksum)?;
        let mut snapshot = Snapshot::default();
        loop {
            let field = &rest[..memchr::memchr(0, rest)?];
            rest = &rest[field.len() + 1..];
            match field {
                [] => {
                    return Some(Snapshot { changes: Table::from_bytes(rest.into()), ..snapshot });
                }
                [b'b', base @ ..] => snapshot.base = Some(BlobId::parse(base)?),
                [b's', scope @ ..] => snapshot.scope = path_of(scope),
                [b'w', size @ ..] => snapshot.unswept = str::from_utf8(size).ok()?.parse().ok()?,
                [b'o', folder @ ..] => snapshot.objects.push(path_of(folder)),
                [b'u', both @ ..] => {
                    let (stamp, path) = both.split_at(memchr::memchr(b' ', both)?);
                    snapshot.unseen.insert(path_of(&path[1..]), str::from_utf8(stamp).ok()?.into());
                }
                _ => return None,
            }
        }
    }
}

impl From<Manifest> for Snapshot {
    fn from(manifest: Manifest) -> Snapshot {
        let files = manifest.files.iter().map(|(path, file)| {
            (path, Entry { mode: file.mode, blob: file.blob, size: UNKNOWN_SIZE, stamp: 0 })
        });
        let folders = (manifest.folders.iter())
            .map(|(path, mode)| (path, Entry { mode: *mode, ..Entry::default() }));
        let sorted: BTreeMap<_, _> = files
            .chain(folders)
            .map(|(path, entry)| (path.as_os_str().as_bytes(), entry))
            .collect();
        let mut changes = Table::default();
        for (path, entry) in sorted {
            changes.push(path, &entry);
        }
        Snapshot { changes, unseen: manifest.unseen, ..Snapshot::default() }
    }
}

/// One side of a difference.
#[derive(Default)]
pub struct Side {
    pub manifest: Manifest,
    /// How large each of the manifest's files was in the checkout.
    pub sizes: BTreeMap<PathBuf, u64>,
}

/// Two small manifests that compare as the whole snapshots would. Each comes with its base.
pub fn difference(snapshots: [(&Snapshot, &Table); 2]) -> [Side; 2] {
    let [(old, old_base), (new, new_base)] = snapshots;
    let content = |row: Row| Some(row.entry()).map(|entry| (entry.mode, entry.blob));
    // Whether an ignored path has gone depends on what is there now.
    let mut paths: BTreeSet<&[u8]> =
        old.unseen.keys().map(|path| path.as_os_str().as_bytes()).collect();
    paths.extend(old.changes.rows().chain(new.changes.rows()).map(|row| row.path));
    if old.base != new.base {
        for (one, other) in [(old_base, new_base), (new_base, old_base)] {
            let mut others = other.rows();
            let differs = |row: &Row| others.seek(row.path).and_then(content) != content(*row);
            paths.extend(one.rows().filter(differs).map(|row| row.path));
        }
    }
    let mut sides = [old, new].map(|snapshot| Side {
        manifest: Manifest { unseen: snapshot.unseen.clone(), ..Manifest::default() },
        ..Side::default()
    });
    let mut rows = snapshots.map(|(snapshot, base)| [snapshot.changes.rows(), base.rows()]);
    for path in paths {
        let entries = rows.each_mut().map(|rows| entry_at(rows, path));
        let [before, after] = entries.map(|entry| entry.map(|entry| (entry.mode, entry.blob)));
        if before == after && !old.unseen.contains_key(&path_of(path)) {
            continue;
        }
        for (side, entry) in sides.iter_mut().zip(entries) {
            match entry {
                Some(Entry { mode, .. }) if is_folder(mode) => {
                    side.manifest.folders.insert(path_of(path), mode);
                }
                Some(Entry { mode, blob, size, .. }) => {
                    side.manifest.files.insert(path_of(path), File { mode, blob });
                    side.sizes.insert(path_of(path), size);
                }
                None => {}
            }
        }
    }
    sides
}

fn entry_at([changes, base]: &mut [Rows; 2], path: &[u8]) -> Option<Entry> {
    let row = changes.seek(path).or_else(|| base.seek(path))?;
    Some(row.entry()).filter(|entry| entry.mode != 0)
}
