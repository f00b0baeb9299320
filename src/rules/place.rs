//! Where a session works, and where a path really leads from there.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::sensitive::Sensitivity;

/// As many symbolic links as Linux follows in one path.
const MAX_LINKS: usize = 40;
const TEMPORARY: &[&str] = &["/tmp", "/private/tmp", "/var/tmp", "/private/var/tmp"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    folder: PathBuf,
    /// The folder before its links were followed. Agents may spell paths from either.
    folder_as_given: PathBuf,
    home: Option<PathBuf>,
    /// watchdeck's own folders.
    own: Vec<PathBuf>,
    /// The repository that the folder is in, or is a worktree of.
    project: Option<PathBuf>,
    remote: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    /// After symbolic links and `..`. The file need not exist.
    pub absolute: PathBuf,
    /// `absolute` from the session's folder, or `None` when it is not surely inside.
    pub relative: Option<PathBuf>,
    /// Absolute, with no link followed.
    pub(super) written: PathBuf,
    /// With every link followed but the last, which is what a deletion or a move acts on.
    pub(super) entry: PathBuf,
    pub(super) sensitivity: Option<Sensitivity>,
    /// Every program would take the path to lead there.
    is_certain: bool,
}

impl Place {
    /// `own` lists watchdeck's own folders. Nothing is read from the disk for a `remote` place.
    pub fn new(folder: &Path, home: Option<&Path>, own: &[PathBuf], remote: bool) -> Place {
        let real = |path: &Path| follow(path, remote).unwrap_or_else(|| normalize(path));
        let folder = if remote { Ok(folder.to_owned()) } else { std::path::absolute(folder) }
            .unwrap_or_else(|_| folder.to_owned());
        Place {
            folder: real(&folder),
            folder_as_given: normalize(&folder),
            home: home.map(real),
            own: own.iter().map(|path| real(path)).collect(),
            project: None,
            remote,
        }
    }

    /// A home folder that is kept in git is no project: all that the user has is in it.
    pub fn in_project(self, project: &Path) -> Place {
        let is_project = |project: &PathBuf| {
            !self.remote && self.home.as_ref().is_none_or(|home| !home.starts_with(project))
        };
        Place { project: follow(project, self.remote).filter(is_project), ..self }
    }

    /// The same place, judged by names alone.
    pub(super) fn without_disk(&self) -> Place {
        Place { remote: true, ..self.clone() }
    }

    /// Whether it is surely in the session's folder, its repository, or a worktree of that.
    pub(super) fn is_in_project(&self, target: &Target) -> bool {
        let is_in = |project: &PathBuf| {
            let mut checkouts = [project.clone()].into_iter().chain(worktrees(project));
            checkouts.any(|checkout| target.absolute.starts_with(checkout))
        };
        target.relative.is_some() || target.is_certain && self.project.iter().any(is_in)
    }

    /// Whether it is a scratch file or folder: in the system's folder for those, and apart from
    /// all that matters and may happen to be there too.
    pub(super) fn is_temporary(&self, target: &Target) -> bool {
        let path = &target.absolute;
        let Some(top) = TEMPORARY.iter().find_map(|root| {
            let first = path.strip_prefix(root).ok()?.components().next()?;
            Some(Path::new(root).join(first))
        }) else {
            return false;
        };
        let mut kept =
            [&self.folder].into_iter().chain(&self.home).chain(&self.own).chain(&self.project);
        let is_shared =
            |found: fs::Metadata| !found.is_dir() && (!found.is_file() || found.nlink() > 1);
        target.is_certain
            && target.sensitivity.is_none()
            && !self.remote
            && !kept.any(|kept| kept.starts_with(&top) || top.starts_with(kept))
            && !path.metadata().is_ok_and(is_shared)
            && !path.ancestors().any(|folder| folder.join(".git").exists())
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn is_remote(&self) -> bool {
        self.remote
    }

    pub(super) fn home(&self) -> Option<&Path> {
        self.home.as_deref()
    }

    pub(super) fn is_in(&self, project: &Path) -> bool {
        self.folder_as_given.starts_with(project)
            || follow(project, self.remote).is_some_and(|project| self.folder.starts_with(project))
    }

    pub fn resolve(&self, path: &str) -> Target {
        // Some agents expand `~` and some do not, so such a path is never taken to be inside.
        let from_home = Path::new(path).strip_prefix("~").ok();
        let joined = match (from_home, &self.home) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => self.folder.join(path),
        };
        let mut written = normalize(&joined);
        if !written.starts_with(&self.folder)
            && let Ok(rest) = written.strip_prefix(&self.folder_as_given)
        {
            written = self.folder.join(rest);
        }
        let followed = follow(if self.remote { &written } else { &joined }, self.remote);
        // An agent may drop `link/..` from a path before the system follows the link.
        let certain =
            from_home.is_none() && followed.is_some() && followed == follow(&written, self.remote);
        let absolute = followed.unwrap_or_else(|| written.clone());
        let entry = match (written.parent(), written.file_name()) {
            (Some(parent), Some(name)) => {
                follow(parent, self.remote).map(|parent| parent.join(name))
            }
            _ => None,
        }
        .unwrap_or_else(|| absolute.clone());
        let inside = absolute.strip_prefix(&self.folder).ok().filter(|_| certain);
        let relative = inside.map(Path::to_owned);
        let sensitivity =
            [&absolute, &entry, &written].iter().find_map(|path| self.sensitivity(path));
        Target { absolute, relative, written, entry, sensitivity, is_certain: certain }
    }

    /// Worktrees are kept among watchdeck's and agents' own files, yet hold ordinary work.
    fn sensitivity(&self, path: &Path) -> Option<Sensitivity> {
        let inside = path.strip_prefix(&self.folder).ok();
        let holds_folder = |own: &Path| self.folder.starts_with(own) && self.folder != own;
        if self.own.iter().any(|own| {
            crate::platform::is_below(path, own) && !(inside.is_some() && holds_folder(own))
        }) {
            return Some(Sensitivity::OwnSettings);
        }
        let in_worktree = self.folder.iter().any(|part| part == "worktrees");
        Sensitivity::of(inside.filter(|_| in_worktree).unwrap_or(path))
    }
}

impl Target {
    /// Where it leads: relative when inside the session's folder.
    pub(super) fn name(&self) -> String {
        self.relative.as_ref().unwrap_or(&self.absolute).display().to_string()
    }
}

/// The worktrees that the repository names.
fn worktrees(project: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(project.join(".git/worktrees")).into_iter().flatten().flatten();
    entries.filter_map(|entry| {
        let pointer = fs::read_to_string(entry.path().join("gitdir")).ok()?;
        let pointer = entry.path().join(pointer.trim()).canonicalize().ok()?;
        pointer.parent().filter(|_| pointer.is_file()).map(Path::to_owned)
    })
}

fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(normal.pop()),
            _ => normal.push(component),
        }
    }
    normal
}

/// Like `canonicalize`, but also for what does not exist yet. `None` for a loop of links.
fn follow(path: &Path, remote: bool) -> Option<PathBuf> {
    if remote {
        return Some(normalize(path));
    }
    let mut real = PathBuf::new();
    walk(&mut real, path, &mut 0)?;
    Some(real)
}

fn walk(real: &mut PathBuf, path: &Path, links: &mut usize) -> Option<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            _ => {
                real.push(component);
                if let Ok(destination) = fs::read_link(&real) {
                    *links += 1;
                    if *links > MAX_LINKS {
                        return None;
                    }
                    real.pop();
                    walk(real, &destination, links)?;
                }
            }
        }
    }
    Some(())
}
