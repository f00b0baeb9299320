//! Changing many files of a checkout, so that all can be put back. The new files are written
//! elsewhere first. The checkout then sees only renames, and each old file is kept until the end.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::blobs::Content;
use super::disk::{self, look};
use super::error::{Error, Result, cannot};
use super::git::Git;

/// A file on its way to another file system has this name there.
const IN_TRANSIT: &str = ".watchdeck-in-transit";
const SET_GROUP: u32 = 0o2000;

/// A path that can be stored whether or not it is UTF-8.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum AnyPath {
    Text(String),
    Bytes(OsString),
}

impl<P: AsRef<Path> + ?Sized> From<&P> for AnyPath {
    fn from(path: &P) -> AnyPath {
        let path = path.as_ref();
        path.to_str().map_or_else(|| AnyPath::Bytes(path.into()), |text| AnyPath::Text(text.into()))
    }
}

impl std::ops::Deref for AnyPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        match self {
            AnyPath::Text(text) => text.as_ref(),
            AnyPath::Bytes(bytes) => bytes.as_ref(),
        }
    }
}

/// What tells a file from another at its path, and stays when the file is moved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Stamp {
    Folder,
    Link(OsString),
    File { mode: u32, size: u64, written: (i64, i64) },
}

impl Stamp {
    fn at(root: &Path, path: &Path) -> io::Result<Option<Stamp>> {
        let Some(found) = look(root, path)? else { return Ok(None) };
        Ok(Some(if found.is_dir() {
            Stamp::Folder
        } else if found.is_symlink() {
            Stamp::Link(root.join(path).read_link()?.into())
        } else {
            let written = (found.mtime(), found.mtime_nsec());
            Stamp::File { mode: found.mode(), size: found.len(), written }
        }))
    }
}

/// What was at each path that is to change, before anyone judged that it may.
pub struct Survey(BTreeMap<PathBuf, Option<Stamp>>);

impl Survey {
    pub fn of(root: &Path, paths: Vec<PathBuf>) -> Result<Survey> {
        let stamped = |path: PathBuf| {
            let stamp = Stamp::at(root, &path).map_err(cannot("read", &path))?;
            Ok((path, stamp))
        };
        paths.into_iter().map(stamped).collect::<Result<_>>().map(Survey)
    }

    /// Takes in each further draft whose place in the checkout is free.
    pub fn add_missing(&mut self, swap: &Swap) -> Result<()> {
        let drafts = swap.drafts();
        for path in disk::files_below(&drafts, Path::new("")).map_err(cannot("read", &drafts))? {
            if !self.0.contains_key(&path)
                && look(&swap.root, &path).map_err(cannot("read", &path))?.is_none()
            {
                self.0.insert(path, None);
            }
        }
        Ok(())
    }
}

/// What is to become of a checkout, beside the files that are written to [`Swap::drafts`].
#[derive(Default)]
pub struct Goal {
    pub deleted: BTreeSet<PathBuf>,
    /// These are made even if they get no file.
    pub folders: Vec<PathBuf>,
    /// The mode that a folder gets if it has to be made.
    pub modes: BTreeMap<PathBuf, u32>,
    /// These go if they end up empty.
    pub spare_folders: BTreeSet<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Step {
    Folder { path: AnyPath, mode: Option<u32> },
    File { path: AnyPath, old: Option<Stamp>, new: Option<Stamp> },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Swap {
    pub root: AnyPath,
    /// Holds the new files, and then the old ones.
    pub stage: AnyPath,
    steps: Vec<Step>,
    spare_folders: Vec<AnyPath>,
}

impl Swap {
    /// The stage is in git's own folder: on the checkout's file system as a rule, and out of sight.
    pub async fn of(root: &Path, git: &Git, began: Timestamp) -> Result<Swap> {
        let [stage] = git.places([&format!("watchdeck-{}", began.as_nanosecond())]).await?;
        let (root, stage) = (root.into(), (&stage).into());
        Ok(Swap { root, stage, steps: Vec::new(), spare_folders: Vec::new() })
    }

    /// Each new file is to be written here, under its path in the checkout.
    pub fn drafts(&self) -> PathBuf {
        self.stage.join("new")
    }

    pub fn make_stage(&self) -> Result<()> {
        let make = || {
            DirBuilder::new().mode(0o700).create(&*self.stage)?;
            fs::create_dir(self.drafts())?;
            fs::create_dir(self.stage.join("old"))
        };
        make().map_err(cannot("write", &self.stage))
    }

    /// Works out the steps. It refuses if something that is to stay is in their way.
    pub fn plan(mut self, survey: Survey, goal: Goal) -> Result<Swap> {
        let (mut puts, mut folders) = (Vec::new(), BTreeSet::from_iter(goal.folders));
        let (drafts, mut in_the_way) = (self.drafts(), Vec::new());
        for (path, old) in survey.0 {
            let new = Stamp::at(&drafts, &path).map_err(cannot("read", &drafts))?;
            let is_folder = old == Some(Stamp::Folder);
            if goal.deleted.contains(&path) {
                if old.is_some() && !is_folder {
                    self.steps.push(Step::File { path: (&path).into(), old, new: None });
                }
            } else if new.as_ref().is_some_and(|new| *new != Stamp::Folder) {
                if is_folder {
                    let inner =
                        disk::files_below(&self.root, &path).map_err(cannot("read", &path))?;
                    in_the_way
                        .extend(inner.into_iter().filter(|file| !goal.deleted.contains(file)));
                }
                folders.extend(path.parent().map(Path::to_owned));
                puts.push(Step::File { path: (&path).into(), old, new });
            }
        }
        let needed: BTreeSet<&Path> = folders.iter().flat_map(|path| path.ancestors()).collect();
        for path in needed.iter().filter(|path| **path != Path::new("")) {
            match look(&self.root, path).map_err(cannot("read", path))? {
                Some(found) if found.is_dir() => {}
                Some(_) if !goal.deleted.contains(*path) => in_the_way.push(path.into()),
                _ => {
                    let mode = goal.modes.get(*path).map(|mode| mode & 0o7777);
                    self.steps.push(Step::Folder { path: path.into(), mode });
                }
            }
        }
        if !in_the_way.is_empty() {
            return Err(Error::InTheWay { root: self.root.to_path_buf(), paths: in_the_way });
        }
        self.steps.extend(puts);
        let spare = goal.spare_folders.iter().rev().filter(|path| !needed.contains(path.as_path()));
        self.spare_folders = spare.map(AnyPath::from).collect();
        Ok(self)
    }

    /// After an error, [`Swap::roll_back`] takes back the steps that were made.
    pub fn apply(&self) -> Result<()> {
        for (number, step) in self.steps.iter().enumerate() {
            match step {
                Step::Folder { path, mode } => {
                    let mode = mode.map_or(0o777, |mode| mode | 0o700);
                    let made = DirBuilder::new().mode(mode).create(self.root.join(&**path));
                    made.map_err(cannot("make", path))?;
                }
                Step::File { path, old, new } => {
                    if !self.is_as(path, old).map_err(cannot("read", path))? {
                        let (root, paths) = (self.root.to_path_buf(), vec![path.to_path_buf()]);
                        return Err(Error::InTheWay { root, paths });
                    }
                    let file = self.root.join(&**path);
                    if old.is_some() {
                        relocate(&file, &self.stage.join(saved(number)))
                            .map_err(cannot("replace", path))?;
                    }
                    if new.is_some() {
                        install(&self.drafts().join(&**path), &file)
                            .map_err(cannot("write", path))?;
                    }
                }
            }
        }
        Ok(())
    }

    fn is_as(&self, path: &Path, expected: &Option<Stamp>) -> io::Result<bool> {
        let now = Stamp::at(&self.root, path)?;
        Ok(now == *expected
            && (now != Some(Stamp::Folder) || disk::files_below(&self.root, path)?.is_empty()))
    }

    /// Works from any point of [`Swap::apply`], and of itself. A file that someone has changed since
    /// stays, and its old version is put beside it. Returns the paths of those old versions.
    pub fn roll_back(&self) -> Result<Vec<PathBuf>> {
        let mut beside = Vec::new();
        for (number, step) in self.steps.iter().enumerate().rev() {
            match step {
                Step::Folder { path, .. } => {
                    self.remove_if_empty(path).map_err(cannot("delete", path))?
                }
                Step::File { path, old, new } => {
                    let put = self.put_back(path, old.is_some().then(|| saved(number)), new);
                    beside.extend(put.map_err(cannot("put back", path))?);
                }
            }
        }
        Ok(beside)
    }

    fn put_back(
        &self,
        path: &Path,
        saved: Option<PathBuf>,
        new: &Option<Stamp>,
    ) -> io::Result<Option<PathBuf>> {
        let file = self.root.join(path);
        if look(&self.root, &path.with_file_name(IN_TRANSIT))?.is_some() {
            disk::remove(&file.with_file_name(IN_TRANSIT))?;
        }
        let old = saved.as_ref().map(|saved| Stamp::at(&self.stage, saved)).transpose()?.flatten();
        if saved.is_some() && old.is_none() {
            return Ok(None);
        }
        let mut now = Stamp::at(&self.root, path)?;
        if now.take_if(|now| Some(&*now) == new.as_ref()).is_some() {
            fs::remove_file(&file)?;
        }
        let Some(saved) = saved.filter(|_| now != old) else { return Ok(None) };
        let saved = self.stage.join(saved);
        // The user may have put it back already, as `git reset --hard` does.
        if now.is_some() && are_alike(&saved, &file) {
            return Ok(None);
        }
        // One of its folders may have gone, or have become a file or a link.
        let mut parents: Vec<&Path> = path.ancestors().skip(1).collect();
        parents.retain(|parent| !parent.as_os_str().is_empty());
        let mut blocked = now.map(|_| path);
        for parent in parents.into_iter().rev() {
            match look(&self.root, parent)? {
                Some(found) if found.is_dir() => {}
                Some(_) => {
                    blocked = Some(parent);
                    break;
                }
                None => fs::create_dir(self.root.join(parent))?,
            }
        }
        let Some(blocked) = blocked else { return relocate(&saved, &file).map(|()| None) };
        let name = blocked.with_file_name(path.file_name().unwrap_or_default());
        let names = (1..).map(|number| name.with_added_extension(format!("before-{number}")));
        let mut free = names.filter(|name| self.root.join(name).symlink_metadata().is_err());
        let beside = free.next().unwrap_or_default();
        relocate(&saved, &self.root.join(&beside)).map(|()| Some(beside))
    }

    fn remove_if_empty(&self, path: &Path) -> io::Result<()> {
        let folder = self.root.join(path);
        if look(&self.root, path)?.as_ref().is_some_and(Metadata::is_dir)
            && folder.read_dir()?.next().is_none()
        {
            fs::remove_dir(folder)?;
        }
        Ok(())
    }

    /// What is left to do once the change stands. It can be done twice.
    pub fn finish(&self) -> Result<()> {
        for path in &self.spare_folders {
            match self.remove_if_empty(path) {
                // A folder may be a mount point, or lie in a read-only one.
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::PermissionDenied | ErrorKind::ResourceBusy
                    ) => {}
                removed => removed.map_err(cannot("delete", path))?,
            }
        }
        for step in self.steps.iter().rev() {
            if let Step::Folder { path, mode: Some(mode) } = step
                && look(&self.root, path)
                    .is_ok_and(|found| found.is_some_and(|found| found.is_dir()))
            {
                let set =
                    fs::set_permissions(self.root.join(&**path), Permissions::from_mode(*mode));
                set.map_err(cannot("write", path))?;
            }
        }
        Ok(())
    }

    /// Only after [`Swap::finish`] or [`Swap::roll_back`].
    pub fn remove_stage(&self) -> Result<()> {
        disk::remove(&self.stage).map_err(cannot("delete", &self.stage))
    }
}

/// Where in the stage the file is that this step has taken out.
fn saved(step: usize) -> PathBuf {
    Path::new("old").join(step.to_string())
}

fn are_alike(one: &Path, other: &Path) -> bool {
    let of = |path: &Path| -> io::Result<_> {
        Ok((path.symlink_metadata()?.mode(), Content::of(path)?.id()?))
    };
    matches!((of(one), of(other)), (Ok(one), Ok(other)) if one == other)
}

/// A folder that hands its group down does so only to a file that is made in it.
fn install(draft: &Path, to: &Path) -> io::Result<()> {
    let folder = to.parent().unwrap_or(to).metadata()?;
    if folder.mode() & SET_GROUP != 0 && folder.gid() != draft.symlink_metadata()?.gid() {
        copy_over(draft, to)
    } else {
        relocate(draft, to)
    }
}

/// Renames, or between file systems copies.
fn relocate(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => copy_over(from, to),
        renamed => renamed,
    }
}

/// Moves a file by copying it. It is never seen in part.
fn copy_over(from: &Path, to: &Path) -> io::Result<()> {
    let (draft, found) = (to.with_file_name(IN_TRANSIT), from.symlink_metadata()?);
    disk::remove(&draft)?;
    disk::copy(from, &draft)?;
    if found.is_file() {
        File::open(&draft)?.set_modified(found.modified()?)?;
    }
    fs::rename(draft, to)?;
    disk::remove(from)
}
