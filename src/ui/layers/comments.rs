//! The comments and the marks of "seen" in the review of a session's changes. The hub keeps them.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Confirm, LineDialog};
use crate::api::{Changes, Comment, ReviewNotes, request};
use crate::diff::{FileDiff, Sign};
use crate::session::{Level, SessionId};
use crate::text::{count, truncate};
use crate::ui::app::{App, Slot};

const QUOTED_CELLS: usize = 200;

#[derive(Clone)]
pub struct Notes {
    session: SessionId,
    slot: Slot<ReviewNotes>,
}

/// The file and the line that a comment is on now. A line that has moved is found by its text.
fn place_of(comment: &Comment, files: &[FileDiff]) -> Option<(usize, Option<usize>)> {
    let file = files.iter().position(|file| file.path == comment.path)?;
    let Some(wanted) = &comment.line else { return Some((file, None)) };
    let is_removed = wanted.sign == Sign::Removed;
    let lines = files[file].lines.iter().enumerate();
    let alike =
        lines.filter(|(_, it)| it.text == wanted.text && (it.sign == Sign::Removed) == is_removed);
    let (index, _) =
        alike.min_by_key(|(_, it)| it.new.abs_diff(wanted.new) + it.old.abs_diff(wanted.old))?;
    Some((file, Some(index)))
}

/// `root` stands before the path, unless the agent works at the top of its checkout.
fn heading(comment: &Comment, root: &Path) -> String {
    let path = root.join(&comment.path).display().to_string();
    let Some(line) = &comment.line else { return format!("About {path}:") };
    let number = match line.sign {
        Sign::Removed => format!("removed line {}", line.old),
        _ => format!("line {}", line.new),
    };
    format!("About {path}, {number}:\n> {}", truncate(line.body(), QUOTED_CELLS))
}

impl Notes {
    pub fn ask(app: &mut App, session: SessionId) -> Notes {
        let slot = Slot::default();
        app.fill(&slot, request::Notes { session });
        Notes { session, slot }
    }

    fn read<T: Default>(&self, read: impl FnOnce(&ReviewNotes) -> T) -> T {
        self.slot
            .borrow()
            .as_ref()
            .and_then(|notes| notes.as_ref().ok())
            .map(read)
            .unwrap_or_default()
    }

    /// Notes that could not be read are not written over.
    fn change(&self, app: &mut App, change: impl FnOnce(&mut ReviewNotes)) {
        match &mut *self.slot.borrow_mut() {
            Some(Ok(notes)) => {
                change(notes);
                app.command(request::SetNotes { session: self.session, notes: notes.clone() });
            }
            Some(Err(cause)) => app.say(Level::Error, cause.clone()),
            None => {}
        }
    }

    pub fn comments(&self) -> usize {
        self.read(|notes| notes.comments.len())
    }

    pub fn placed(&self, files: &[FileDiff]) -> BTreeMap<(usize, Option<usize>), String> {
        let placed = |it: &Comment| Some((place_of(it, files)?, it.text.clone()));
        self.read(|notes| notes.comments.iter().filter_map(placed).collect())
    }

    pub fn is_seen(&self, changes: &Changes, file: usize) -> bool {
        let version = changes.versions.get(file);
        version.is_some() && self.read(|notes| notes.seen.get(&changes.diffs[file].path) == version)
    }

    /// Tells whether the file is now marked as seen.
    pub fn toggle_seen(&self, app: &mut App, changes: &Changes, file: usize) -> bool {
        let Some((diff, version)) = changes.diffs.get(file).zip(changes.versions.get(file)) else {
            return false;
        };
        let was_seen = self.is_seen(changes, file);
        self.change(app, |notes| match was_seen {
            true => drop(notes.seen.remove(&diff.path)),
            false => drop(notes.seen.insert(diff.path.clone(), version.clone())),
        });
        !was_seen
    }

    /// Writes the comment on a line, or changes the one that is there.
    pub fn comment(&self, app: &mut App, files: &[FileDiff], place: (usize, Option<usize>)) {
        let Some(file) = files.get(place.0) else { return };
        let is_there = |comment: &&Comment| place_of(comment, files) == Some(place);
        let old = self.read(|notes| notes.comments.iter().find(is_there).cloned());
        let line = place.1.and_then(|index| file.lines.get(index)).cloned();
        let new = Comment { path: file.path.clone(), line, text: String::new() };
        let how = if old.is_some() { "\nAn empty comment is removed." } else { "" };
        let about = heading(&new, Path::new("")) + how;
        let (notes, text) =
            (self.clone(), old.as_ref().map(|old| old.text.clone()).unwrap_or_default());
        let dialog = LineDialog::new("Comment for the agent", &about, &text, move |app, text| {
            notes.change(app, |notes| {
                notes.comments.retain(|comment| Some(comment) != old.as_ref());
                notes.comments.extend(
                    (!text.is_empty()).then(|| Comment { text: text.into(), ..new.clone() }),
                );
                notes
                    .comments
                    .sort_by_key(|it| (it.path.clone(), it.line.as_ref().map(|line| line.new)));
            });
            Ok(())
        });
        app.open(dialog.for_editing());
    }

    /// Shows the one prompt that the comments make, and sends it if the user agrees.
    pub fn offer_to_send(&self, app: &mut App, changes: &Changes) {
        let at_top = app.panes.get(&self.session).is_some_and(|it| it.header.cwd == changes.root);
        let root = if at_top { Path::new("") } else { &changes.root };
        let written = |comment: &Comment| {
            let moved = place_of(comment, &changes.diffs).filter(|_| changes.turn.is_none());
            let line = moved.and_then(|(file, line)| changes.diffs[file].lines.get(line?)).cloned();
            let comment = Comment { line: line.or(comment.line.clone()), ..comment.clone() };
            format!("{}\n\n{}", heading(&comment, root), comment.text)
        };
        let all = self.read(|notes| Vec::from_iter(notes.comments.iter().map(written)));
        if all.is_empty() {
            return app.say(Level::Info, "There is no comment to send yet");
        }
        let (prompt, notes, discarded) = (all.join("\n\n"), self.clone(), self.clone());
        let dialog = Confirm::new(
            &format!("Send {}?", count(all.len(), "comment")),
            "They go as one prompt.",
        );
        let dialog = dialog.text(&prompt).option('s', "send", move |app| {
            // A prompt that is refused lands in the composer.
            app.send_to(notes.session, prompt, false);
            notes.change(app, |notes| notes.comments.clear());
            app.say(Level::Info, "The comments went to the agent");
        });
        app.open(dialog.option('D', "discard them", move |app| {
            discarded.change(app, |it| it.comments.clear())
        }));
    }
}
