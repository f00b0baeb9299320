//! What a search through folders, such as `grep -r`, would show that it does not name.

use std::path::Path;

use globset::Glob;
use ignore::overrides::{Override, OverrideBuilder};
use ignore::types::TypesBuilder;
use ignore::{DirEntry, WalkBuilder};

use super::arguments::Reading;
use super::table::Search;
use crate::rules::sensitive::Sensitivity;
use crate::rules::shell::Step;
use crate::rules::{Place, Risk};

/// These hold what tools have fetched or built: many files, and only sample keys.
pub const NOT_THE_USERS: &[&str] = &[".git", ".venv", "node_modules", "target", "vendor", "venv"];

/// The first secret that the search would reach, or link that it would follow out of the folder.
pub fn risk(reading: &Reading, step: &Step, place: &Place, files_left: &mut usize) -> Option<Risk> {
    let search = reading.reader.search.as_ref().filter(|_| !place.is_remote())?;
    let follows_links = search.follows_links || reading.has_any(&search.follows_links_with);
    let shows_text = !reading.has_any(&search.names_only_with);
    let descends = search.with.is_empty() || reading.has_any(&search.with);
    if !descends || !shows_text && !follows_links {
        return None;
    }
    let named = if reading.paths.is_empty() && reading.reader.first.is_some() {
        &["."]
    } else {
        reading.paths.as_slice()
    };
    let here = step.resolve(".", place).absolute;
    let mut folders = named.iter().map(|path| step.resolve(path, place).absolute);
    folders.find_map(|folder| {
        let mut walk = WalkBuilder::new(folder.is_dir().then_some(&folder)?);
        narrow(&mut walk, reading, search, &here);
        let is_theirs = |entry: &DirEntry| NOT_THE_USERS.iter().any(|it| entry.file_name() == *it);
        walk.follow_links(follows_links).filter_entry(move |it| follows_links || !is_theirs(it));
        walk.build().flatten().find_map(|entry| {
            *files_left = files_left.saturating_sub(1);
            let is_link = entry.path_is_symlink();
            let may_be_secret = Sensitivity::of(entry.path()) == Some(Sensitivity::Secret);
            if *files_left == 0 {
                return Some(Risk::UncheckedSearch);
            }
            if if is_link { !follows_links } else { !may_be_secret } {
                return None;
            }
            let target = place.resolve(&entry.path().to_string_lossy());
            if is_link && target.relative.is_none() && folder.starts_with(place.folder()) {
                return Some(Risk::Outside(target.name()));
            }
            let is_secret = target.sensitivity == Some(Sensitivity::Secret);
            (shows_text
                && is_secret
                && !entry.path().is_dir()
                && !is_skipped(&entry, reading, search))
            .then(|| Risk::SearchesSecret(target.name()))
        })
    })
}

/// Leaves out of the walk what the program would. A filter that cannot be read leaves out nothing.
fn narrow(walk: &mut WalkBuilder, reading: &Reading, search: &'static Search, here: &Path) {
    let ignores = !search.ignores_unless.is_empty() && !reading.has_any(&search.ignores_unless);
    let mut types = TypesBuilder::new();
    types.add_defaults();
    for name in reading.values_of(&search.types) {
        types.select(name);
    }
    match (filters(reading, search, here), types.build()) {
        (Some(filters), Ok(types)) => {
            walk.standard_filters(ignores).overrides(filters).types(types)
        }
        _ => walk.standard_filters(false),
    };
}

fn filters(reading: &Reading, search: &Search, here: &Path) -> Option<Override> {
    let mut names = reading.options.iter().map(|(name, _)| name);
    // To grep, a first `--exclude` means that all else is included.
    let first = names.find(|name| search.only.has(name) || search.skipping.has(name));
    let includes_all = first.is_some_and(|name| search.skipping.has(name));
    let mut filters = OverrideBuilder::new(here);
    for (name, glob) in &reading.options {
        let is_simple = is_simple(glob);
        let filter = match name.as_str() {
            name if search.globs.has(name) => (*glob).to_owned(),
            name if search.only.has(name) && is_simple && !includes_all => (*glob).to_owned(),
            name if search.only.has(name) => "*".to_owned(),
            name if search.skipping_folders.has(name) && is_simple => format!("!{glob}/"),
            _ => continue,
        };
        filters.add(&filter).ok()?;
    }
    filters.build().ok()
}

/// An `--include` may take back what an `--exclude` keeps out.
fn is_skipped(file: &DirEntry, reading: &Reading, search: &'static Search) -> bool {
    let globs = reading.values_of(&search.skipping).filter(|glob| is_simple(glob));
    let mut globs = globs.filter_map(|glob| Glob::new(glob).ok());
    !reading.has_any(&search.only)
        && globs.any(|it| it.compile_matcher().is_match(file.file_name()))
}

/// Only the simplest of grep's globs mean the same here.
fn is_simple(glob: &str) -> bool {
    glob.chars().all(|c| c.is_alphanumeric() || "*._-".contains(c))
}
