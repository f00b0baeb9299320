//! Finds the files for an `@` mention. Listing and matching are both too slow for the screen's
//! thread in a large repository.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::composer::{MAX_OFFERS, fuzzy};

/// A folder with more, such as the root of a disk, is no project.
const MAX_FILES: usize = 2_000_000;

#[derive(Default)]
pub struct FileSearch {
    /// What follows the `@` at the cursor.
    wanted: Option<String>,
    /// What the latest search was for.
    searched: Option<String>,
    is_running: bool,
    /// The first search of each mention lists the files, so that new ones are found.
    listing: Arc<OnceLock<Vec<String>>>,
    best: Vec<String>,
}

impl FileSearch {
    pub fn want(&mut self, typed: Option<&str>) {
        if typed.is_none() && self.wanted.is_some() {
            *self = FileSearch { is_running: self.is_running, ..FileSearch::default() };
        }
        self.wanted = typed.map(str::to_owned);
    }

    /// One search runs at a time, so fast typing skips the words in between.
    pub fn next(&mut self, folder: &Path) -> Option<impl FnOnce() -> Vec<String> + Send + use<>> {
        let is_due = !self.is_running && self.wanted != self.searched;
        let typed = self.wanted.clone().filter(|_| is_due)?;
        self.searched = Some(typed.clone());
        self.is_running = true;
        let (listing, folder) = (Arc::clone(&self.listing), folder.to_owned());
        Some(move || {
            let files = listing.get_or_init(|| list_files(&folder));
            let found = fuzzy(&typed, files.iter().map(String::as_str));
            found.into_iter().take(MAX_OFFERS).map(|at| files[at].clone()).collect()
        })
    }

    /// Tells whether the mention is still being typed.
    pub fn found(&mut self, files: Vec<String>) -> bool {
        self.is_running = false;
        self.best = files;
        self.wanted.is_some()
    }

    pub fn offers(&self) -> Vec<(String, String)> {
        let Some(typed) = &self.wanted else { return Vec::new() };
        let found = fuzzy(typed, self.best.iter().map(String::as_str));
        found.into_iter().map(|at| (format!("@{}", self.best[at]), String::new())).collect()
    }
}

/// The files that git would not ignore, shortest path first.
fn list_files(folder: &Path) -> Vec<String> {
    let walk = ignore::WalkBuilder::new(folder)
        .hidden(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build();
    let files = walk.flatten().filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    let mut names: Vec<String> = files
        .filter_map(|file| Some(file.path().strip_prefix(folder).ok()?.to_str()?.to_owned()))
        .take(MAX_FILES)
        .collect();
    names.sort_unstable_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_of_200_000_files_is_found_and_words_typed_meanwhile_are_skipped() {
        let mut search = FileSearch::default();
        let files = (0..200_000).map(|number| format!("{number}.c"));
        search.listing.set(files.chain(["deep/needle.rs".into()]).collect()).unwrap();
        search.want(Some("z"));
        let first = search.next(Path::new("")).unwrap();
        for typed in ["ne", "needle"] {
            search.want(Some(typed));
            assert!(search.next(Path::new("")).is_none());
        }
        search.found(first());
        let second = search.next(Path::new("")).unwrap();
        search.found(second());
        assert_eq!(search.offers(), [("@deep/needle.rs".into(), String::new())]);
        assert!(search.next(Path::new("")).is_none());
    }
}
