//! A diff from the file on disk.

use std::path::Path;

use super::disk::{self, MAX_FILE_BYTES, OnDisk};
use super::lines::compare;
use super::patch::Patch;
use super::{Change, Check, Content, Edit, FileDiff, Kind, MAX_CONTEXT, described};

/// What the edit would do to the file as it is now. Bounded in size and time.
pub fn checked(edit: &Edit, folder: &Path) -> FileDiff {
    let path = folder.join(&edit.path);
    let (on_disk, fingerprint) = disk::read(&path);
    let claim = described(edit, folder);
    let mut diff = match &on_disk {
        // Only the link would go, not the lines that it leads to.
        _ if claim.kind == Kind::Delete && path.is_symlink() => claim,
        OnDisk::Missing => against_text(claim, &edit.change, None),
        OnDisk::Text(text) => against_text(claim, &edit.change, Some(text)),
        OnDisk::Approximate(text) => {
            FileDiff { check: Check::Unchecked, ..against_text(claim, &edit.change, Some(text)) }
        }
        OnDisk::Binary(_) => against_binary(claim),
        OnDisk::Unreadable => FileDiff { kind: kind_when_present(claim.kind), ..claim },
    };
    diff.fingerprints.push(fingerprint);
    if let Some(destination) = diff.moved_to.clone() {
        add_displaced_file(&mut diff, destination, folder);
    }
    diff
}

fn kind_when_present(claimed: Kind) -> Kind {
    if claimed == Kind::Add { Kind::Overwrite } else { claimed }
}

fn against_text(claim: FileDiff, change: &Change, before: Option<&str>) -> FileDiff {
    let kind = match (before, claim.kind) {
        (Some(_), kind) => kind_when_present(kind),
        (None, Kind::Delete | Kind::Rename) => return FileDiff { check: Check::Mismatch, ..claim },
        (None, _) => Kind::Add,
    };
    let before = before.unwrap_or("");
    match outcome(change, before) {
        Ok(after) => FileDiff {
            moved_to: claim.moved_to,
            check: Check::Disk,
            ..FileDiff::new(claim.path, kind, compare(before, &after, MAX_CONTEXT))
        },
        Err(check) => FileDiff { check, ..claim },
    }
}

fn against_binary(claim: FileDiff) -> FileDiff {
    let mut diff = match claim.kind {
        Kind::Add => FileDiff { kind: Kind::Overwrite, check: Check::Disk, ..claim },
        Kind::Delete => FileDiff { lines: Vec::new(), removed: 0, check: Check::Disk, ..claim },
        Kind::Rename if claim.lines.is_empty() => FileDiff { check: Check::Disk, ..claim },
        _ => claim,
    };
    diff.content = Content::Binary;
    diff
}

/// The file's content after the change, or why that cannot be known.
fn outcome(change: &Change, before: &str) -> Result<String, Check> {
    match change {
        Change::Write { text } => Ok(text.clone()),
        Change::Replace { old, new, .. } if old.is_empty() => Ok(new.clone()),
        // Agents match a CRLF file as if it were LF, and keep its endings.
        Change::Replace { old, new, all } if !before.contains(old) && before.contains("\r\n") => {
            replace(before, &with_crlf(old), &with_crlf(new), *all)
        }
        Change::Replace { old, new, all } => replace(before, old, new, *all),
        Change::Patch { hunks, .. } => Patch::parse(hunks).apply(before).ok_or(Check::Mismatch),
        Change::Delete { .. } => Ok(String::new()),
    }
}

fn with_crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', "\r\n")
}

fn replace(text: &str, old: &str, new: &str, all: bool) -> Result<String, Check> {
    match text.matches(old).count() {
        0 => Err(Check::Mismatch),
        2.. if !all => Err(Check::Mismatch),
        times if times.saturating_mul(new.len()) > MAX_FILE_BYTES => Err(Check::Unchecked),
        _ => Ok(text.replace(old, new)),
    }
}

fn add_displaced_file(diff: &mut FileDiff, destination: String, folder: &Path) {
    let deletion = Edit { path: destination, change: Change::Delete { text: None } };
    let mut displaced = checked(&deletion, folder);
    diff.fingerprints.append(&mut displaced.fingerprints);
    let nothing_is_there = displaced.check == Check::Mismatch;
    if nothing_is_there {
        return;
    }
    if diff.check == Check::Disk {
        diff.check = displaced.check;
    }
    diff.removed += displaced.removed;
    diff.displaced = Some(Box::new(displaced));
}
