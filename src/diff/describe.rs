//! A diff from the agent's words alone.

use std::path::{Path, PathBuf};

use super::lines::compare;
use super::patch::Patch;
use super::{CONTEXT, Change, Edit, FileDiff, Kind};

/// The edit as the agent tells it. Touches no file.
pub fn described(edit: &Edit, folder: &Path) -> FileDiff {
    let path = display_path(&edit.path, folder);
    match &edit.change {
        Change::Write { text } => FileDiff::new(path, Kind::Add, compare("", text, CONTEXT)),
        Change::Replace { old, new, .. } if old.is_empty() => {
            FileDiff::new(path, Kind::Add, compare("", new, CONTEXT))
        }
        Change::Replace { old, new, .. } => {
            // Where a fragment ends, the file need not: it is not missing a final newline.
            let lines = if old.ends_with('\n') || new.ends_with('\n') {
                compare(old, new, CONTEXT)
            } else {
                compare(&as_whole_lines(old), &as_whole_lines(new), CONTEXT)
            };
            FileDiff { numbered: false, ..FileDiff::new(path, Kind::Modify, lines) }
        }
        Change::Patch { hunks, move_to } => {
            let patch = Patch::parse(hunks);
            let destination = move_to.as_deref().or(patch.moved_to);
            let moved_to = destination.map(|to| display_path(to, folder)).filter(|to| *to != path);
            let kind = if moved_to.is_some() { Kind::Rename } else { Kind::Modify };
            let numbered = patch.is_numbered() && !patch.is_garbled();
            FileDiff { moved_to, numbered, ..FileDiff::new(path, kind, patch.lines()) }
        }
        Change::Delete { text } => {
            FileDiff::new(path, Kind::Delete, compare(text.as_deref().unwrap_or(""), "", CONTEXT))
        }
    }
}

fn as_whole_lines(fragment: &str) -> String {
    if fragment.is_empty() { String::new() } else { format!("{fragment}\n") }
}

/// Keeps `..`, because only the disk knows where it leads after a symbolic link.
fn display_path(path: &str, folder: &Path) -> String {
    let absolute: PathBuf = folder.join(path).components().collect();
    match absolute.strip_prefix(folder) {
        Ok(relative) if relative.as_os_str().is_empty() => ".".into(),
        Ok(relative) => relative.display().to_string(),
        Err(_) => absolute.display().to_string(),
    }
}

/// Edits as the agent describes them, in the size that a transcript keeps.
pub fn described_compactly(edits: &[Edit], folder: &Path) -> Vec<FileDiff> {
    edits.iter().map(|edit| described(edit, folder).compact()).collect()
}
