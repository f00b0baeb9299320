//! A diff from the file on disk.

use std::path::Path;

use super::disk::{self, OnDisk};
use super::lines::compare;
use super::outcome::outcome;
use super::writing::{Hazard, Way, Writing};
use super::{Change, Check, Content, Edit, FileDiff, Kind, MAX_CONTEXT, described};

/// What the edit would do to the file as it is now. Bounded in size and time.
pub fn checked(edit: &Edit, folder: &Path, writing: &Writing) -> FileDiff {
    let path = folder.join(&edit.path);
    let (on_disk, fingerprint) = disk::read(&path);
    let claim = described(edit, folder);
    let change = &edit.change;
    let way = writing.way_of(change);
    let mut diff = match &on_disk {
        // Only the link would go, not the lines that it leads to.
        _ if claim.kind == Kind::Delete && path.is_symlink() => claim,
        OnDisk::Missing => against_text(claim, change, None, way),
        OnDisk::Text(text) => against_text(claim, change, Some(text), way),
        OnDisk::Utf16(text) if way.keeps_utf16 || !change.writes_text() => {
            against_text(claim, change, Some(text), way)
        }
        OnDisk::Utf16(text) => reencoded(against_text(claim, change, Some(text), way), change),
        OnDisk::Legacy(bytes) => against_legacy(claim, change, bytes, way),
        OnDisk::Binary(_) => against_binary(claim, change),
        OnDisk::Unreadable => {
            let hazard = change.writes_text().then_some(Hazard::Unread);
            FileDiff { kind: kind_when_present(claim.kind), hazard, ..claim }
        }
    };
    diff.fingerprints.push(fingerprint);
    if let Some(destination) = diff.moved_to.clone() {
        add_displaced_file(&mut diff, destination, folder);
    }
    diff
}

/// The damage that an edit with no diff may do to this file.
pub fn unseen_damage(path: &Path) -> Option<Hazard> {
    match disk::read(path).0 {
        OnDisk::Text(text) => {
            let any_change = Change::Patch { hunks: "@@\n+\n".into(), move_to: None };
            outcome(&any_change, &text, Way::default()).hazard.filter(|hazard| hazard.is_damage())
        }
        OnDisk::Utf16(_) | OnDisk::Legacy(_) | OnDisk::Binary(_) => Some(Hazard::Reencoding),
        OnDisk::Unreadable => Some(Hazard::Unread),
        OnDisk::Missing => None,
    }
}

fn kind_when_present(claimed: Kind) -> Kind {
    if claimed == Kind::Add { Kind::Overwrite } else { claimed }
}

fn against_text(claim: FileDiff, change: &Change, before: Option<&str>, way: Way) -> FileDiff {
    let kind = match (before, claim.kind) {
        (Some(_), kind) => kind_when_present(kind),
        (None, Kind::Delete | Kind::Rename) => return FileDiff { check: Check::Mismatch, ..claim },
        (None, _) => Kind::Add,
    };
    let before = before.unwrap_or("");
    let outcome = outcome(change, before, way);
    let diff = match outcome.text {
        Ok(after) => FileDiff {
            moved_to: claim.moved_to,
            check: if outcome.is_guess { Check::Unchecked } else { Check::Disk },
            ..FileDiff::new(claim.path, kind, compare(before, &after, MAX_CONTEXT))
        },
        Err(check) => FileDiff { check, ..claim },
    };
    FileDiff { hazard: outcome.hazard, ..diff }
}

fn against_legacy(claim: FileDiff, change: &Change, bytes: &[u8], way: Way) -> FileDiff {
    if way.keeps_latin1 {
        let text: String = bytes.iter().copied().map(char::from).collect();
        let diff = against_text(claim.clone(), change, Some(&text), way);
        // The agent only guesses the encoding, which is harmless while it changes only ASCII.
        let is_ascii = diff.lines.iter().all(|line| !line.is_change() || line.text.is_ascii());
        if diff.check == Check::Disk && is_ascii {
            return diff;
        }
    }
    reencoded(against_text(claim, change, Some(&String::from_utf8_lossy(bytes)), way), change)
}

/// The diff is of decoded text, which does not tell what becomes of the bytes.
fn reencoded(diff: FileDiff, change: &Change) -> FileDiff {
    let hazard = change.writes_text().then_some(Hazard::Reencoding);
    FileDiff { check: Check::Unchecked, hazard, ..diff }
}

fn against_binary(claim: FileDiff, change: &Change) -> FileDiff {
    let mut diff = match claim.kind {
        Kind::Add => FileDiff { kind: Kind::Overwrite, check: Check::Disk, ..claim },
        Kind::Delete => FileDiff { lines: Vec::new(), removed: 0, check: Check::Disk, ..claim },
        Kind::Rename if claim.lines.is_empty() => FileDiff { check: Check::Disk, ..claim },
        _ => claim,
    };
    diff.content = Content::Binary;
    diff.hazard = change.writes_text().then_some(Hazard::Reencoding);
    diff
}

fn add_displaced_file(diff: &mut FileDiff, destination: String, folder: &Path) {
    let deletion = Edit { path: destination, change: Change::Delete { text: None } };
    let mut displaced = checked(&deletion, folder, &Writing::default());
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
