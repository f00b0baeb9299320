//! Which files of a checkout a checkpoint copies. The user's repository is only read.

use std::collections::{BTreeMap, HashMap};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use super::aside;
use super::git::{Git, fields, path_of};
use super::manifest::LINK;

const MAX_UNTRACKED_FILES: usize = 50_000;
const MAX_UNTRACKED_BYTES: u64 = 2 << 30;

#[derive(Default)]
pub struct Listing {
    /// The files to copy, with their modes.
    pub modes: BTreeMap<PathBuf, u32>,
    pub unseen: BTreeMap<PathBuf, String>,
    pub folders: BTreeMap<PathBuf, u32>,
    submodules: Vec<PathBuf>,
    untracked: (usize, u64),
}

/// `own` is watchdeck's data folder, which may lie inside the checkout.
pub async fn list(git: &Git, own: &Path, max_bytes: u64) -> Result<Listing, String> {
    let mut listing = Listing { submodules: vec![PathBuf::new()], ..Listing::default() };
    while let Some(prefix) = listing.submodules.pop() {
        let inner = git.at(&git.folder.join(&prefix)).with("GIT_NO_LAZY_FETCH", "1");
        let (named, ignored) = tokio::try_join!(
            inner.call("ls-files -z -t --cached --others --exclude-standard").bytes(),
            inner.call("ls-files -z --others --ignored --exclude-standard --directory").list(),
        )?;
        let (root, own) = (git.folder.clone(), own.to_owned());
        listing = aside(move || {
            let own = own.canonicalize().unwrap_or(own);
            listing.add_ignored(&prefix, ignored);
            let mut folders = HashMap::new();
            for field in fields(&named) {
                let path = prefix.join(path_of(field.get(2..).unwrap_or_default()));
                let is_ours = own.strip_prefix(&root).is_ok_and(|own| path.starts_with(own));
                if !is_ours && is_reachable(&root, &path, &mut folders) {
                    listing.add(&root, path, field[0] != b'?', max_bytes);
                }
            }
            listing
                .folders
                .extend(folders.into_iter().filter_map(|(path, mode)| Some((path, mode?))));
            Ok(listing)
        })
        .await?;
    }
    for (path, found) in written_submodules(git).await? {
        listing.unseen.insert(path, stamp(&found));
    }
    if listing.untracked.0 > MAX_UNTRACKED_FILES || listing.untracked.1 > MAX_UNTRACKED_BYTES {
        return Err(format!(
            "{} has over 50,000 untracked files or over 2 GB of them. Add them to .gitignore.",
            git.folder.display()
        ));
    }
    Ok(listing)
}

/// The submodules that are not checked out and yet hold files, which git does not see.
pub async fn written_submodules(git: &Git) -> Result<Vec<(PathBuf, Metadata)>, String> {
    if !git.folder.join(".gitmodules").exists() {
        return Ok(Vec::new());
    }
    let staged = git.call("ls-files -z --stage").bytes().await?;
    let written = |field: &[u8]| {
        let path =
            path_of(field.strip_prefix(b"160000 ")?.splitn(2, |byte| *byte == b'\t').nth(1)?);
        let folder = git.folder.join(&path);
        let found = folder.symlink_metadata().ok().filter(Metadata::is_dir)?;
        let _ = folder.read_dir().ok()?.next()?;
        (!folder.join(".git").exists()).then_some((path, found))
    };
    Ok(fields(&staged).filter_map(written).collect())
}

/// Whether real folders lead to the path. A tracked file's folder may have become a link.
/// `modes` has that of each real folder that was met.
fn is_reachable(root: &Path, path: &Path, modes: &mut HashMap<PathBuf, Option<u32>>) -> bool {
    let Some(parent) = path.parent().filter(|parent| *parent != Path::new("")) else { return true };
    if let Some(mode) = modes.get(parent) {
        return mode.is_some();
    }
    let found = is_reachable(root, parent, modes).then(|| root.join(parent).symlink_metadata());
    let mode = found.and_then(Result::ok).filter(Metadata::is_dir).map(|found| found.mode());
    modes.insert(parent.to_owned(), mode);
    mode.is_some()
}

fn stamp(found: &Metadata) -> String {
    format!("{}:{}.{}", found.len(), found.mtime(), found.mtime_nsec())
}

impl Listing {
    /// git also names a folder that merely holds nothing but ignored files, along with those.
    fn add_ignored(&mut self, prefix: &Path, mut ignored: Vec<PathBuf>) {
        ignored.sort();
        for (index, path) in ignored.iter().enumerate() {
            if !ignored.get(index + 1).is_some_and(|next| next.starts_with(path)) {
                self.unseen.insert(prefix.join(path), String::new());
            }
        }
    }

    fn add(&mut self, root: &Path, path: PathBuf, is_tracked: bool, max_bytes: u64) {
        let file = root.join(&path);
        let Ok(found) = file.symlink_metadata() else { return };
        if found.is_symlink() {
            self.modes.insert(path, LINK);
        } else if found.is_dir() {
            match (file.join(".git").exists(), is_tracked) {
                (true, true) => self.submodules.push(path),
                (true, false) => drop(self.unseen.insert(path, "repository".into())),
                // A submodule that is not checked out: its files would later look new.
                _ if file.read_dir().is_ok_and(|mut inside| inside.next().is_none()) => {
                    self.unseen.insert(path, String::new());
                }
                _ => {}
            }
        } else if !found.is_file()
            || !is_tracked && found.len() > max_bytes
            || access(&file, Access::READ_OK).is_err()
        {
            self.unseen.insert(path, stamp(&found));
        } else {
            if !is_tracked {
                self.untracked = (self.untracked.0 + 1, self.untracked.1 + found.len());
            }
            self.modes.insert(path, found.mode());
        }
    }
}
