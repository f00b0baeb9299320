//! The folders that a shell may be in, if it outlives its commands and nobody says where it is.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder};

use super::programs::{is_option, programs};
use super::reads::NOT_THE_USERS;
use super::scan::scan;
use super::sensitive::Sensitivity;
use super::splitter::changes_folder;
use super::{Place, Target};

/// How many files are looked at, and how many folders are judged, after a computed `cd`.
const MAX_FILES: usize = 50_000;
const MAX_FOLDERS: usize = 200;

pub struct Whereabouts {
    /// These are inside the session's folder, and leave out that folder itself.
    pub folders: Vec<Target>,
    /// Otherwise the shell may be in a folder from which a path means something that was not seen.
    pub is_complete: bool,
}

/// The folders that the script's `cd` commands name, in order.
pub fn folders_entered(script: &str) -> Vec<String> {
    let commands = scan(script).commands.into_iter().filter(|words| changes_folder(&words[0]));
    commands.filter_map(|words| words.into_iter().skip(1).find(|word| !is_option(word))).collect()
}

impl Whereabouts {
    /// Any of these `cd`s may have failed.
    pub fn after(destinations: &[String], place: &Place) -> Whereabouts {
        let mut found = Whereabouts { folders: Vec::new(), is_complete: true };
        for destination in destinations {
            let starts = found.folders.iter().map(|it| it.absolute.as_path());
            let ends = starts.chain([place.folder()]).map(|start| start.join(destination));
            Vec::from_iter(ends).iter().for_each(|end| found.add(end, place));
        }
        let is_computed = |destination: &String| destination.contains(['$', '*', '?', '[', '{']);
        if destinations.iter().any(is_computed) && !place.is_remote() {
            let telling = telling_folders(place.folder());
            found.is_complete = telling.is_some();
            telling.iter().flatten().for_each(|folder| found.add(folder, place));
        }
        found
    }

    fn add(&mut self, path: &Path, place: &Place) {
        let folder = place.resolve(&path.to_string_lossy());
        let is_new = folder.absolute != place.folder()
            && self.folders.iter().all(|known| known.absolute != folder.absolute);
        if is_new && folder.relative.is_some() && folder.absolute.is_dir() {
            self.folders.push(folder);
        }
    }
}

/// The folders above a link, a secret or what may pose as a repository. From any other, a path
/// reaches only ordinary files. `None` if there is too much to look at.
fn telling_folders(top: &Path) -> Option<BTreeSet<PathBuf>> {
    let is_theirs = |entry: &DirEntry| {
        let built = programs().built_folders.iter().map(String::as_str);
        NOT_THE_USERS.iter().copied().chain(built).any(|name| entry.file_name() == name)
    };
    let mut walk = WalkBuilder::new(top);
    walk.standard_filters(false).filter_entry(move |entry| !is_theirs(entry));
    let mut folders = BTreeSet::new();
    for (count, entry) in walk.build().flatten().enumerate() {
        let is_secret = Sensitivity::of(entry.path()) == Some(Sensitivity::Secret);
        if entry.path_is_symlink() || is_secret || entry.file_name() == "HEAD" {
            let above = entry.path().ancestors().skip(1).take_while(|it| it.starts_with(top));
            folders.extend(above.map(Path::to_owned));
        }
        if count >= MAX_FILES || folders.len() > MAX_FOLDERS {
            return None;
        }
    }
    Some(folders)
}
