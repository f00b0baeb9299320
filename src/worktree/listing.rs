//! Which files of a checkout a checkpoint covers. The user's repository is only read.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{CStr, OsStr, OsString};
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;

use jiff::Timestamp;

use super::aside;
use super::error::{Error, Result};
use super::git::{Git, fields, path_of};
use super::index::Stat;
use super::manifest::LINK;

const MAX_UNTRACKED_FILES: usize = 50_000;
const MAX_UNTRACKED_BYTES: u64 = 2 << 30;
const FILES_FOR_A_THREAD: usize = 1000;
const MAX_THREADS: usize = 8;

/// A file, a link or a folder that holds one.
#[derive(Clone, Default)]
pub struct Found {
    pub path: Vec<u8>,
    pub mode: u32,
    pub size: u64,
    /// It changes with the file, and with the blob that the index has for it. 0 matches nothing.
    pub stamp: u64,
    pub stat: Stat,
    /// Which repository's index has it, and with which blob, in hex.
    pub indexed: Option<(usize, [u8; 40])>,
}

/// The checkout's repository, or a submodule's.
pub struct Repository {
    pub git: Git,
    /// Its path in the checkout and a slash, or nothing.
    pub prefix: Vec<u8>,
    pub index: PathBuf,
    pub objects: PathBuf,
}

#[derive(Default)]
pub struct Listing {
    /// In the order of their paths' bytes.
    pub found: Vec<Found>,
    pub unseen: BTreeMap<PathBuf, String>,
    pub repositories: Vec<Repository>,
}

/// What to list of a checkout.
#[derive(Clone)]
pub struct Extent {
    pub root: PathBuf,
    /// The one folder of it to look at, or an empty path for all.
    pub scope: PathBuf,
    /// watchdeck's data folder, which may lie inside the checkout.
    pub own: PathBuf,
    pub max_untracked_bytes: u64,
}

pub async fn list(git: &Git, extent: &Extent) -> Result<Listing> {
    let mut listing = Listing::default();
    let mut all = Part { submodules: vec![Vec::new()], ..Part::default() };
    while let Some(prefix) = all.submodules.pop() {
        let inner = git.at(&git.folder.join(path_of(&prefix))).with("GIT_NO_LAZY_FETCH", "1");
        let only = if prefix.is_empty() { pathspecs(&extent.scope) } else { Vec::new() };
        let named = inner.call("ls-files -z -t --stage --others --exclude-standard --");
        let ignored =
            inner.call("ls-files -z --others --ignored --exclude-standard --directory --");
        let (named, ignored, [index, objects]) = tokio::try_join!(
            named.args(&only).bytes(),
            ignored.args(&only).list(),
            inner.places(["index", "objects"]),
        )?;
        all.add_ignored(&path_of(&prefix), ignored);
        let walk = Walk::new(extent, &prefix, listing.repositories.len());
        for part in aside(move || walk.all(&named)).await? {
            all.join(part);
        }
        listing.repositories.push(Repository { git: inner, prefix, index, objects });
    }
    for (path, found) in written_submodules(git).await? {
        if path.starts_with(&extent.scope) {
            all.unseen.insert(path, stamp_in_words(&found));
        }
    }
    if all.untracked_files > MAX_UNTRACKED_FILES || all.untracked_bytes > MAX_UNTRACKED_BYTES {
        return Err(Error::TooMuchUntracked(extent.root.join(&extent.scope)));
    }
    aside(move || {
        all.found.sort_by(|one, other| one.path.cmp(&other.path));
        // Each thread names the folders that it met, and a file in conflict is listed thrice.
        all.found.dedup_by(|one, other| one.path == other.path);
        Ok(Listing { found: all.found, unseen: all.unseen, ..listing })
    })
    .await
}

fn pathspecs(scope: &Path) -> Vec<OsString> {
    if scope.as_os_str().is_empty() {
        return Vec::new();
    }
    let mut literal = OsString::from(":(literal)");
    literal.push(scope);
    // With one path alone, git fails if a folder above it is ignored. The second matches nothing.
    vec![literal, ".git".into()]
}

pub async fn submodules(git: &Git) -> Result<Vec<PathBuf>> {
    let staged = git.call("ls-files -z --stage").bytes().await?;
    let path = |field: &[u8]| {
        Some(path_of(field.strip_prefix(b"160000 ")?.splitn(2, |byte| *byte == b'\t').nth(1)?))
    };
    Ok(fields(&staged).filter_map(path).collect())
}

/// The submodules that are not checked out and yet hold files, which git does not see.
pub async fn written_submodules(git: &Git) -> Result<Vec<(PathBuf, Metadata)>> {
    if !git.folder.join(".gitmodules").exists() {
        return Ok(Vec::new());
    }
    let written = |path: PathBuf| {
        let folder = git.folder.join(&path);
        let found = folder.symlink_metadata().ok().filter(Metadata::is_dir)?;
        let _ = folder.read_dir().ok()?.next()?;
        (!folder.join(".git").exists()).then_some((path, found))
    };
    Ok(submodules(git).await?.into_iter().filter_map(written).collect())
}

pub fn stamp_in_words(found: &Metadata) -> String {
    format!("{}:{}.{}", found.len(), found.mtime(), found.mtime_nsec())
}

/// What one thread has found.
#[derive(Default)]
struct Part {
    found: Vec<Found>,
    unseen: BTreeMap<PathBuf, String>,
    submodules: Vec<Vec<u8>>,
    untracked_files: usize,
    untracked_bytes: u64,
}

impl Part {
    fn join(&mut self, other: Part) {
        self.found.extend(other.found);
        self.unseen.extend(other.unseen);
        self.submodules.extend(other.submodules);
        self.untracked_files += other.untracked_files;
        self.untracked_bytes += other.untracked_bytes;
    }

    /// git also names a folder that merely holds nothing but ignored files, along with those.
    fn add_ignored(&mut self, prefix: &Path, mut ignored: Vec<PathBuf>) {
        ignored.sort();
        for (index, path) in ignored.iter().enumerate() {
            if !ignored.get(index + 1).is_some_and(|next| next.starts_with(path)) {
                self.unseen.insert(prefix.join(path), String::new());
            }
        }
    }

    /// git lists a folder only in place of a file, or as a repository.
    fn add_folder(&mut self, folder: &Path, path: &[u8], is_tracked: bool) {
        let stamp = match (folder.join(".git").exists(), is_tracked) {
            (true, true) => return self.submodules.push([path, b"/"].concat()),
            (true, false) => "repository",
            // A submodule that is not checked out: its files would later look new.
            _ if folder.read_dir().is_ok_and(|mut inside| inside.next().is_none()) => "",
            _ => return,
        };
        self.unseen.insert(path_of(path), stamp.into());
    }
}

/// Looks at each path that one repository has named.
struct Walk {
    root: PathBuf,
    own: Option<PathBuf>,
    max_untracked_bytes: u64,
    prefix: Vec<u8>,
    repository: usize,
    now: i64,
}

impl Walk {
    fn new(extent: &Extent, prefix: &[u8], repository: usize) -> Walk {
        let own = extent.own.canonicalize().unwrap_or(extent.own.clone());
        Walk {
            root: extent.root.clone(),
            own: own.strip_prefix(&extent.root).ok().map(Path::to_owned),
            max_untracked_bytes: extent.max_untracked_bytes,
            prefix: prefix.to_owned(),
            repository,
            now: Timestamp::now().as_millisecond(),
        }
    }

    fn all(&self, mut named: &[u8]) -> Result<Vec<Part>> {
        let mut lines = Vec::new();
        while let Ok(line) = CStr::from_bytes_until_nul(named).map(CStr::to_bytes) {
            lines.push(line);
            named = &named[line.len() + 1..];
        }
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let mut shares = lines.chunks(lines.len().div_ceil(threads).max(FILES_FOR_A_THREAD));
        let first = shares.next().unwrap_or_default();
        thread::scope(|scope| {
            let others: Vec<_> = shares.map(|share| scope.spawn(|| self.some(share))).collect();
            let others = others.into_iter().map(|other| other.join().map_err(|_| Error::Bug));
            [Ok(self.some(first))].into_iter().chain(others).collect()
        })
    }

    fn some(&self, lines: &[&[u8]]) -> Part {
        let (mut part, mut folders) = (Part::default(), HashMap::new());
        let mut full = [self.root.as_os_str().as_bytes(), b"/", &self.prefix].concat();
        let (start, below) = (full.len() - self.prefix.len(), full.len());
        let (mut folder, mut is_open) = (Vec::new(), self.own.as_deref() != Some(Path::new("")));
        for line in lines {
            let (name, blob) = name_and_blob(line);
            full.truncate(below);
            full.extend_from_slice(name);
            let path = &full[start..];
            let parent = &path[..folder_length(path)];
            if parent != folder {
                is_open = self.enter(parent, &mut folders, &mut part);
                folder = parent.to_owned();
            }
            if is_open {
                self.add(Path::new(OsStr::from_bytes(&full)), path, blob, &mut part);
            }
        }
        part
    }

    /// Whether this is a real folder, and real ones lead to it. A tracked file's folder may have
    /// become a link.
    fn enter(&self, folder: &[u8], known: &mut HashMap<Vec<u8>, bool>, part: &mut Part) -> bool {
        if let Some(is_open) = known.get(folder) {
            return *is_open;
        }
        let path = Path::new(OsStr::from_bytes(folder));
        if self.own.as_deref() == Some(path) {
            return false;
        } else if folder.is_empty() {
            return true;
        }
        let is_reached = self.enter(&folder[..folder_length(folder)], known, part);
        let found = is_reached.then(|| self.root.join(path).symlink_metadata().ok()).flatten();
        let mode = found.filter(Metadata::is_dir).map(|found| found.mode());
        if let Some(mode) = mode {
            let path = folder.to_owned();
            part.found.push(Found { path, mode, stamp: mode.into(), ..Found::default() });
        }
        known.insert(folder.to_owned(), mode.is_some());
        mode.is_some()
    }

    fn add(&self, file: &Path, path: &[u8], blob: Option<&[u8]>, part: &mut Part) {
        let Ok(found) = file.symlink_metadata() else { return };
        let (kind, size) = (found.file_type(), found.len());
        let mode = if kind.is_file() && (blob.is_some() || size <= self.max_untracked_bytes) {
            found.mode()
        } else if kind.is_symlink() {
            LINK
        } else if kind.is_dir() {
            return part.add_folder(file, path, blob.is_some());
        } else {
            part.unseen.insert(path_of(path), stamp_in_words(&found));
            return;
        };
        if blob.is_none() {
            part.untracked_files += 1;
            part.untracked_bytes += size;
        }
        // A repository with longer names than SHA-1's has no blob that is of use.
        let indexed = match blob {
            Some(blob) if blob.len() == 40 => blob.first_chunk(),
            _ => None,
        };
        part.found.push(Found {
            path: path.to_owned(),
            mode,
            size,
            stamp: self.stamp(&found, indexed.unwrap_or(&[0; 40])),
            stat: Stat::of(&found),
            indexed: indexed.map(|blob| (self.repository, *blob)),
        });
    }

    /// The blob counts, because git keeps it only as long as its index has it.
    fn stamp(&self, found: &Metadata, blob: &[u8; 40]) -> u64 {
        // A second change within one tick of the file system's clock would leave no trace.
        let (seconds, nanos) = (found.ctime(), found.ctime_nsec());
        let tick = if nanos == 0 { 2000 } else { 25 };
        if self.now.abs_diff(seconds.saturating_mul(1000) + nanos / 1_000_000) <= tick {
            return 0;
        }
        let (words, _) = blob.as_chunks::<8>();
        let mut stamp = mix(mix(mix(0, found.ino()), found.len()), found.mode() as u64);
        stamp = mix(mix(stamp, seconds as u64), nanos as u64);
        stamp = mix(mix(stamp, found.mtime() as u64), found.mtime_nsec() as u64);
        mix(mix(stamp, u64::from_le_bytes(words[0])), u64::from_le_bytes(words[1])).max(1)
    }
}

/// Stamps are stored, so they need a hash that no version of Rust changes.
fn mix(hash: u64, value: u64) -> u64 {
    let product = (hash ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 29)
}

/// A line is `? path`, or else `H mode blob stage<tab>path`.
fn name_and_blob(line: &[u8]) -> (&[u8], Option<&[u8]>) {
    match line {
        [b'?', _, name @ .., b'/'] | [b'?', _, name @ ..] => (name, None),
        _ => {
            let end = if line[49] == b' ' { 49 } else { 73 };
            (&line[end + 3..], Some(&line[9..end]))
        }
    }
}

/// The length of what comes before the last slash.
fn folder_length(path: &[u8]) -> usize {
    let mut length = path.len().saturating_sub(1);
    while length > 0 && path[length] != b'/' {
        length -= 1;
    }
    length
}
