//! `reads = true`: commands that only read inside the session's folder.

mod arguments;
mod scripts;
mod search;
mod table;
#[cfg(test)]
mod tests;

use std::path::Path;

use self::arguments::Reading;
pub use self::search::NOT_THE_USERS;
use self::table::readers;
use super::scan::has_option;
use super::sensitive::Sensitivity;
use super::shell::Step;
use super::{Place, Risk, Target};

/// Whether the step changes nothing, and reads nothing outside the folder. Secrets are
/// [warned of](super::warnings), which stops this rule.
pub fn only_reads(step: &Step, place: &Place) -> bool {
    let is_inside = |target: Target| target.relative.is_some();
    // On another machine, no path can be checked for links.
    if place.is_remote() || !step.outputs.is_empty() {
        return false;
    }
    if let [program, folder] = step.words.as_slice()
        && program == "cd"
    {
        return is_inside(step.resolve(folder, place));
    }
    let Some(reading) = Reading::of(step) else { return false };
    let Reading { reader, paths, .. } = &reading;
    let is_git = step.words[0] == "git";
    let reads_here = is_git || paths.is_empty() && (reader.here || searches_here(&reading));
    let may_read = |path: &&str| {
        let target = step.resolve(path, place);
        *path == "/dev/null" || step.own_files.contains(&target.absolute) || is_inside(target)
    };
    // Even as text, a wildcard's matches tell of their folder.
    let matched = step.matched.iter().map(String::as_str);
    paths.iter().copied().chain(reads_here.then_some(".")).chain(matched).all(|it| may_read(&it))
        && !(is_git && is_in_bare_repository(&step.resolve(".", place).absolute, place))
        && !diffs_plain_folders(step, paths, place)
}

/// Given two paths that are not both in its repository, `git diff` shows every file below them.
fn diffs_plain_folders(step: &Step, paths: &[&str], place: &Place) -> bool {
    if !step.words.starts_with(&["git".into(), "diff".into()]) || paths.len() < 2 {
        return false;
    }
    let here = step.resolve(".", place).absolute;
    let is_top =
        |folder: &&Path| folder.join(".git/HEAD").exists() || folder.join(".git").is_file();
    let Some(top) = here.ancestors().find(is_top) else { return true };
    paths.iter().any(|path| !step.resolve(path, place).written.starts_with(top))
}

fn searches_here(reading: &Reading) -> bool {
    let search = reading.reader.search.as_ref();
    search.is_some_and(|search| search.with.is_empty() || reading.has_any(&search.with))
}

/// Ordinary files, which a clone or an accepted edit can bring, may pose as a repository whose
/// config has git run a program.
fn is_in_bare_repository(folder: &Path, place: &Place) -> bool {
    let mut folders = folder.ancestors().take_while(|it| it.starts_with(place.folder()));
    folders
        .any(|folder| folder.join("HEAD").symlink_metadata().is_ok() && !folder.ends_with(".git"))
}

/// Whether it is a search through folders whose options are not known, nor therefore its reach.
pub fn is_unknown_search(step: &Step) -> bool {
    let search = readers().get(&step.words[0]).and_then(|reader| reader.search.as_ref());
    let has = |option: &String| has_option(&step.words[1..], option);
    search.is_some_and(|it| it.with.0.iter().chain(&it.ignores_unless.0).any(has))
}

/// What a reader's step names and reaches, so that its patterns are not taken for paths.
pub struct Reach<'a> {
    pub paths: Vec<&'a str>,
    pub risk: Option<Risk>,
}

/// `files_left` is how many more files may be looked at for this script.
pub fn reach<'a>(step: &'a Step, place: &Place, files_left: &mut usize) -> Option<Reach<'a>> {
    let reading = Reading::of(step)?;
    let is_secret =
        |path: &&str| step.resolve(path, place).sensitivity == Some(Sensitivity::Secret);
    let is_warned = reading.paths.iter().any(is_secret);
    let risk = if is_warned { None } else { search::risk(&reading, step, place, files_left) };
    Some(Reach { paths: reading.paths, risk })
}
