//! Where a session works, and where a path really leads from there.

use std::fs;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::sensitive::Sensitivity;

/// As many symbolic links as Linux follows in one path.
const MAX_LINKS: usize = 40;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    folder: PathBuf,
    /// The folder before its links were followed. Agents may spell paths from either.
    folder_as_given: PathBuf,
    home: Option<PathBuf>,
    /// watchdeck's own folders.
    own: Vec<PathBuf>,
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
            remote,
        }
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
        Target { absolute, relative, written, entry, sensitivity }
    }

    /// Worktrees are kept among watchdeck's and agents' own files, yet hold ordinary work.
    fn sensitivity(&self, path: &Path) -> Option<Sensitivity> {
        let inside = path.strip_prefix(&self.folder).ok();
        let holds_folder = |own: &Path| self.folder.starts_with(own) && self.folder != own;
        if self
            .own
            .iter()
            .any(|own| path.starts_with(own) && !(inside.is_some() && holds_folder(own)))
        {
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
