//! What the sessions in one checkout share: what each file held when it was last looked at, and
//! copies of those whose bytes the repository lacks.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, mem};

use super::blobs::{BlobId, Blobs, Content};
use super::error::{Error, Result, cannot};
use super::git::{Git, path_of};
use super::index::known_blobs;
use super::listing::{Found, Listing, stamp_in_words};
use super::locks::{Lock, lock};
use super::manifest::is_folder;
use super::snapshot::Snapshot;
use super::store::SNAPSHOTS;
use super::table::{Entry, Table};
use super::{aside, disk};
use crate::ids::SessionId;

const LATEST: &str = "latest";
/// Reading this much costs less than asking git about it.
const FEW_FILES: usize = 32;
const FEW_BYTES: u64 = 4 << 20;
/// Changes become a new base once they are more than this many, and over a sixteenth of all files.
const FEW_CHANGES: usize = 64;
const MAX_UNSWEPT_BYTES: u64 = 16 << 20;
const BLOCK: u64 = 4096;

#[derive(Clone)]
pub struct Cache {
    folder: PathBuf,
}

/// A path that is not as the base has it.
enum Change {
    Known(Vec<u8>, Entry),
    Unread(Found),
}

impl Cache {
    pub fn of(checkpoints: &Path, root: &Path, scope: &Path) -> Cache {
        let name = BlobId::of(&[root, scope].map(|path| path.as_os_str().as_bytes()).join(&0));
        Cache { folder: checkpoints.join("shared").join(name.to_string()) }
    }

    pub fn all(checkpoints: &Path) -> Result<Vec<Cache>> {
        let shared = checkpoints.join("shared");
        let folders = disk::inside(&shared).map_err(cannot("read", &shared))?;
        Ok(folders.into_iter().map(|folder| Cache { folder }).collect())
    }

    /// A snapshot must be taken and then saved or used within one lock, or it may be swept.
    pub async fn lock(&self) -> Lock {
        lock(&self.folder).await
    }

    pub fn blobs(&self) -> Blobs {
        Blobs { folder: self.folder.join("blobs") }
    }

    pub fn reader(&self, git: &Git, objects: &[PathBuf]) -> Git {
        git.reader(&self.folder, objects)
    }

    pub fn is_warm(&self) -> bool {
        self.folder.join(LATEST).exists()
    }

    fn mark_of(&self, session: SessionId) -> PathBuf {
        self.folder.join("users").join(session.to_string())
    }

    /// The cache stays while a session that has joined it has checkpoints.
    pub fn join(&self, session: SessionId) -> Result<()> {
        let join = || {
            // With `objects`, `refs` and `HEAD`, git takes the folder for an empty repository.
            for part in ["users", "objects", "refs", "bases"] {
                fs::create_dir_all(self.folder.join(part))?;
            }
            disk::replace(&self.folder.join("HEAD"), b"ref: refs/heads/none\n")?;
            fs::write(self.mark_of(session), "")
        };
        if self.mark_of(session).exists() { Ok(()) } else { join() }
            .map_err(cannot("write", &self.folder))
    }

    /// Frees what only this session needed. It writes nothing.
    pub async fn leave(&self, session: SessionId) -> Result<()> {
        let users = disk::inside(&self.folder.join("users")).unwrap_or_default();
        let has_gone = |mark: &PathBuf| !self.folder_of(mark).exists();
        if !users.is_empty()
            && !users.contains(&self.mark_of(session))
            && !users.iter().any(has_gone)
        {
            return Ok(());
        }
        let (_alone, cache) = (self.lock().await, self.clone());
        aside(move || {
            disk::remove(&cache.mark_of(session)).map_err(cannot("delete", &cache.folder))?;
            cache.sweep()
        })
        .await
    }

    /// The checkpoints of the session that this mark is named after.
    fn folder_of(&self, mark: &Path) -> PathBuf {
        let checkpoints = self.folder.ancestors().nth(2).unwrap_or(&self.folder);
        checkpoints.join(mark.file_name().unwrap_or_default())
    }

    pub fn base(&self, name: Option<BlobId>) -> Result<Table> {
        let Some(name) = name else { return Ok(Table::default()) };
        let file = self.folder.join("bases").join(name.to_string());
        let bytes = fs::read(&file).map_err(cannot("read the checkpoint", &file))?;
        if BlobId::of(&bytes) == name {
            Ok(Table::from_bytes(bytes))
        } else {
            Err(Error::Damaged(file))
        }
    }

    /// With none, or a damaged one, every file is looked at anew.
    fn latest(&self) -> (Snapshot, Table) {
        let read = || {
            let latest = Snapshot::decode(&fs::read(self.folder.join(LATEST)).ok()?)?;
            self.base(latest.base).ok().map(|base| (latest, base))
        };
        read().unwrap_or_default()
    }

    /// Reads only the files that neither the last snapshot nor git's index knows.
    pub async fn snapshot(&self, git: &Git, scope: &Path, listing: Listing) -> Result<Snapshot> {
        let Listing { found, unseen, repositories } = listing;
        let objects: Vec<_> = repositories.iter().map(|one| one.objects.clone()).collect();
        let (cache, files, count) = (self.clone(), found.len(), repositories.len());
        let (latest, base, mut changes, unread) = aside(move || {
            let (latest, base) = cache.latest();
            let changes = changes_since(&base, &latest.changes, found);
            let unread = unread_by_repository(&changes, count);
            Ok((latest, base, changes, unread))
        })
        .await?;
        let reader = self.reader(git, &objects);
        let mut known = Vec::new();
        for (repository, (places, files)) in repositories.iter().zip(unread) {
            let bytes = || files.iter().map(|file| file.size).sum::<u64>();
            if files.len() > FEW_FILES || bytes() > FEW_BYTES {
                known.push((places, known_blobs(repository, &reader, files).await?));
            }
        }
        let (cache, root, scope) = (self.clone(), git.folder.clone(), scope.to_owned());
        aside(move || {
            for (at, blob) in
                known.into_iter().flat_map(|(places, blobs)| places.into_iter().zip(blobs))
            {
                if let (Change::Unread(file), Some(blob)) = (&mut changes[at], blob) {
                    let entry = Entry { mode: file.mode, size: file.size, stamp: file.stamp, blob };
                    changes[at] = Change::Known(mem::take(&mut file.path), entry);
                }
            }
            let Snapshot { base: name, unswept, .. } = latest;
            let mut snapshot =
                Snapshot { base: name, changes: Table::default(), unseen, scope, objects, unswept };
            let is_far = changes.len() > FEW_CHANGES.max(files / 16);
            for change in changes {
                match change {
                    Change::Known(path, entry) => snapshot.changes.push(&path, &entry),
                    Change::Unread(file) => cache.read_into(&mut snapshot, &root, &file)?,
                }
            }
            if is_far {
                cache.rebase(&mut snapshot, &base)?;
            }
            cache.keep(snapshot, &latest)
        })
        .await
    }

    fn read_into(&self, snapshot: &mut Snapshot, root: &Path, file: &Found) -> Result<()> {
        let path = root.join(path_of(&file.path));
        let mut read = self.read(&path, file, &mut snapshot.unswept);
        // A file that shrinks while it is read gets a second chance.
        if read.as_ref().is_err_and(|error| error.kind() == ErrorKind::UnexpectedEof) {
            read = self.read(&path, file, &mut snapshot.unswept);
        }
        let entry = read.or_else(|error| {
            let is_its_own = error.kind() == ErrorKind::UnexpectedEof
                || matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied)
                    && Content::of(&path).is_err();
            if let Ok(found) = path.symlink_metadata() {
                if !is_its_own {
                    return Err(cannot("take a copy of", &path)(error));
                }
                snapshot.unseen.insert(path_of(&file.path), stamp_in_words(&found));
            }
            Ok(Entry::default())
        })?;
        snapshot.changes.push(&file.path, &entry);
        Ok(())
    }

    fn read(&self, path: &Path, file: &Found, copied: &mut u64) -> io::Result<Entry> {
        let (content, blobs) = (Content::of(path)?, self.blobs());
        let (mut size, mut blob) = (content.size, content.id()?);
        let indexed = file.indexed.and_then(|(_, hex)| BlobId::parse(&hex));
        if indexed != Some(blob) && blobs.size(blob).is_none() {
            let content = Content::of(path)?;
            size = content.size;
            blob = blobs.add(content)?;
            *copied += size.next_multiple_of(BLOCK);
        }
        Ok(Entry { mode: file.mode, size, stamp: file.stamp, blob })
    }

    /// Folds the snapshot's changes into a new base.
    fn rebase(&self, snapshot: &mut Snapshot, base: &Table) -> Result<()> {
        let mut table = mem::take(&mut snapshot.changes);
        if !base.bytes().is_empty() {
            let (changes, mut kept) = (mem::take(&mut table), base.rows());
            for change in changes.rows() {
                while let Some(row) = kept.next_before(change.path) {
                    table.push(row.path, &row.entry());
                }
                kept.seek(change.path);
                if change.entry().mode != 0 {
                    table.push(change.path, &change.entry());
                }
            }
            kept.for_each(|row| table.push(row.path, &row.entry()));
        }
        let name = BlobId::of(table.bytes());
        let file = self.folder.join("bases").join(name.to_string());
        snapshot.base = Some(name);
        disk::replace(&file, table.bytes()).map_err(cannot("write", &file))
    }

    fn keep(&self, mut snapshot: Snapshot, latest: &Snapshot) -> Result<Snapshot> {
        let has_new_base = latest.base.is_some() && latest.base != snapshot.base;
        let sweeps = has_new_base || snapshot.unswept > MAX_UNSWEPT_BYTES;
        if sweeps {
            snapshot.unswept = 0;
        }
        if snapshot != *latest {
            let file = self.folder.join(LATEST);
            disk::replace(&file, &snapshot.encode()).map_err(cannot("write", &file))?;
        }
        if sweeps && let Err(error) = self.sweep() {
            tracing::warn!("cannot sweep: {error}");
        }
        Ok(snapshot)
    }

    /// Removes what no snapshot needs. Finished turns have their own names for their blobs.
    fn sweep(&self) -> Result<()> {
        let inside =
            |name| disk::inside(&self.folder.join(name)).map_err(cannot("read", &self.folder));
        let remove = |path: &Path| disk::remove(path).map_err(cannot("delete", path));
        let mut files = Vec::new();
        for mark in inside("users")? {
            match self.folder_of(&mark) {
                folder if folder.exists() => files.extend(SNAPSHOTS.map(|name| folder.join(name))),
                _ => remove(&mark)?,
            }
        }
        if files.is_empty() {
            return remove(&self.folder);
        }
        let (mut bases, mut needed) = (HashSet::new(), HashSet::new());
        for file in files.into_iter().chain([self.folder.join(LATEST)]) {
            let bytes = match fs::read(&file) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                bytes => bytes.map_err(cannot("read", &file))?,
            };
            // What is damaged can never be used again, and so needs nothing.
            let snapshot = Snapshot::decode(&bytes).unwrap_or_default();
            needed.extend(snapshot.changes.rows().map(|row| row.entry().blob));
            bases.extend(snapshot.base);
            let base = match self.base(snapshot.base) {
                Err(error) if error.is_missing_file() || matches!(error, Error::Damaged(_)) => {
                    continue;
                }
                base => base?,
            };
            let mut changes = snapshot.changes.rows();
            let unchanged = base.rows().filter(|row| changes.seek(row.path).is_none());
            needed.extend(unchanged.map(|row| row.entry().blob));
        }
        for (folder, needed) in [("bases", bases), ("blobs", needed)] {
            for file in inside(folder)? {
                let name = file.file_name().and_then(|name| BlobId::parse(name.as_bytes()));
                if !name.is_some_and(|name| needed.contains(&name)) {
                    remove(&file)?;
                }
            }
        }
        Ok(())
    }
}

/// `recent` are the last snapshot's changes to the base.
fn changes_since(base: &Table, recent: &Table, found: Vec<Found>) -> Vec<Change> {
    let (mut base, mut recent, mut changes) = (base.rows(), recent.rows(), Vec::new());
    for file in found {
        while let Some(gone) = base.next_before(&file.path) {
            changes.push(Change::Known(gone.path.to_owned(), Entry::default()));
        }
        let Found { mode, stamp, .. } = file;
        let (old, newer) = (base.seek(&file.path), recent.seek(&file.path));
        // Once a change has hidden a row of the base, that row's blob may have been swept.
        if newer.is_none() && stamp != 0 && old.is_some_and(|row| row.stamp() == stamp) {
            continue;
        }
        changes.push(match newer {
            Some(row) if row.stamp() == stamp && stamp != 0 => {
                Change::Known(file.path, row.entry())
            }
            _ if is_folder(mode) => {
                Change::Known(file.path, Entry { mode, stamp, ..Entry::default() })
            }
            _ => Change::Unread(file),
        });
    }
    changes.extend(base.map(|gone| Change::Known(gone.path.to_owned(), Entry::default())));
    changes
}

/// The unread files that each repository tracks, and their places among the changes.
fn unread_by_repository(changes: &[Change], repositories: usize) -> Vec<(Vec<usize>, Vec<Found>)> {
    let mut unread = vec![(Vec::new(), Vec::new()); repositories];
    for (at, change) in changes.iter().enumerate() {
        if let Change::Unread(file @ Found { indexed: Some((repository, _)), .. }) = change {
            unread[*repository].0.push(at);
            unread[*repository].1.push(file.clone());
        }
    }
    unread
}
