//! The review of what a session has changed, where hunks are reverted and lines get comments.

use std::cell::Cell;
use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Line;

use super::comments::Notes;
use super::{Confirm, Flow, Layer, LineDialog, UndoScreen};
use crate::api::{Changes, Portion, request};
use crate::diff::{CONTEXT, Sign};
use crate::session::{Level, SessionId};
use crate::text::count;
use crate::ui::app::{App, Effect, Slot};
use crate::ui::card::{counts, warning_rows};
use crate::ui::input::Key;
use crate::ui::keymap::{Action, Scope};
use crate::ui::look::{Hint, Look, bold, put_rows, span, take_top};
use crate::ui::review::{Move, Review, Tag};
use crate::ui::text::plain;
use crate::ui::view::Canvas;
use crate::ui::view::edges::mention;

/// Where the screen's diffs come from. A dialog or a reply can have them read again.
#[derive(Clone)]
struct Source {
    session: SessionId,
    turn: Option<u32>,
    incoming: Slot<Changes>,
}

impl Source {
    fn read(&self, app: &mut App) {
        app.fill(&self.incoming, request::Diff { session: self.session, turn: self.turn });
    }
}

pub struct ChangesScreen {
    source: Source,
    changes: Option<Result<Changes, String>>,
    /// The session's turns and the items of its transcript, when it was last seen at rest.
    read_at: Option<(u32, u32)>,
    review: Review,
    notes: Notes,
    typed: Rc<Cell<Option<String>>>,
}

impl ChangesScreen {
    pub fn open(app: &mut App, session: SessionId) {
        let notes = Notes::ask(app, session);
        let screen = ChangesScreen::new(app, session, None, notes);
        app.open(screen);
    }

    fn new(app: &mut App, session: SessionId, turn: Option<u32>, notes: Notes) -> ChangesScreen {
        let source = Source { session, turn, incoming: Slot::default() };
        source.read(app);
        let (review, read_at) = (Review::pointing(), at_rest(app, session));
        ChangesScreen { source, changes: None, read_at, review, notes, typed: Rc::default() }
    }

    fn act(&mut self, action: Action, changes: &Changes, app: &mut App) {
        let (file, line) = self.review.meant(&changes.diffs);
        match action {
            Action::DropHunk | Action::DropFile => self.revert(action, changes, app),
            Action::Comment => self.notes.comment(app, &changes.diffs, (file, line)),
            Action::SendComments => self.notes.offer_to_send(app, changes),
            Action::Seen if self.notes.toggle_seen(app, changes, file) => {
                self.review.apply(Move::NextFile, &changes.diffs);
            }
            Action::Copy => self.copy(changes, app),
            Action::Amend => self.open_in_editor(changes, app),
            Action::Find => {
                let typed = Rc::clone(&self.typed);
                app.open(LineDialog::new(
                    "Search the changes",
                    "",
                    &self.review.marks.sought,
                    move |_, text| {
                        typed.set(Some(text.to_lowercase()));
                        Ok(())
                    },
                ));
            }
            // No request is in view, so the keys that decline are free to mean what they do in a pager.
            Action::Decline | Action::DeclineWithNote => {
                self.seek(changes, action != Action::Decline, app)
            }
            Action::Undo | Action::Redo => {
                UndoScreen::open(
                    app,
                    self.source.session,
                    changes.turn.filter(|_| action == Action::Undo),
                    action == Action::Redo,
                );
            }
            _ => Move::of(action)
                .into_iter()
                .for_each(|step| self.review.apply(step, &changes.diffs)),
        }
    }

    fn seek(&mut self, changes: &Changes, is_backward: bool, app: &mut App) {
        if !self.review.marks.sought.is_empty() && !self.review.seek(&changes.diffs, is_backward) {
            app.say(Level::Info, format!("No line shown here has “{}”", self.review.marks.sought));
        }
    }

    fn revert(&self, action: Action, changes: &Changes, app: &mut App) {
        let Some(piece) = self.review.pointed_piece() else { return };
        let Some(file) = changes.diffs.get(piece.file) else { return };
        let number = file.hunks(CONTEXT).iter().position(|hunk| *hunk == piece.lines);
        let portion = Portion {
            turn: changes.turn,
            paths: vec![file.path.clone().into()],
            hunks: Vec::from_iter(number.filter(|_| action == Action::DropHunk).map(|it| it + 1)),
            version: changes.versions.get(piece.file).cloned(),
            applies: false,
        };
        let (session, origin) = (self.source.session, app.origin.clone());
        let what = if portion.hunks.is_empty() { file.path.clone() } else { "that hunk".into() };
        let command = move |applies| request::Revert {
            session,
            portion: Portion { applies, ..portion.clone() },
            origin: origin.clone(),
        };
        app.call(command(false), move |app, preview: Changes| {
            let apply = move |app: &mut App| {
                app.call(command(true), move |app, _| {
                    let key = app.look.keymap.key(Scope::Review, Action::Redo);
                    app.say_at_length(format!(
                        "Reverted {what}, which the agent will be told. {key} offers it back."
                    ));
                });
            };
            match preview.remarks.is_empty() {
                true => apply(app),
                false => app.open(
                    Confirm::new("Revert it?", &preview.remarks.join("\n"))
                        .option('r', "revert", apply),
                ),
            }
        });
    }

    /// Copies the hunk as the file now has it, or on a heading the file's path.
    fn copy(&self, changes: &Changes, app: &mut App) {
        let Some(piece) = self.review.pointed_piece() else { return };
        let Some(file) = changes.diffs.get(piece.file) else { return };
        let hunk = file.lines.get(piece.lines).unwrap_or_default();
        let absent = if hunk.iter().all(|it| it.sign == Sign::Removed) {
            Sign::Added
        } else {
            Sign::Removed
        };
        match self.review.meant(&changes.diffs) {
            (_, Some(_)) => app.copy(&String::from_iter(
                hunk.iter().filter(|it| it.sign != absent).map(|it| &*it.text),
            )),
            (_, None) => app.copy(&file.path),
        }
    }

    fn open_in_editor(&self, changes: &Changes, app: &mut App) {
        let (file, line) = self.review.pointed();
        let Some(file) = changes.diffs.get(file) else { return };
        let line = line.or(self.review.pointed_piece().map(|piece| piece.lines.start));
        let number = line.and_then(|index| file.lines.get(index)).map_or(1, |line| line.new);
        let source = self.source.clone();
        let ticket = app.expect(move |app, edited: Result<(), _>| {
            edited.unwrap_or_else(|cause| app.say(Level::Error, cause));
            source.read(app);
        });
        app.effects.push(Effect::Open(changes.root.join(&file.path), number, ticket));
    }
}

/// It changes with each turn, undo and revert.
fn at_rest(app: &App, session: SessionId) -> Option<(u32, u32)> {
    let header = &app.panes.get(&session)?.header;
    (header.turn_started_at.is_none() && !header.state.is_busy())
        .then_some((header.turns, header.items))
}

/// Draws the frame and the remarks, and returns the room for the diffs if they have come.
pub(super) fn draw_frame(
    title: Line<'static>,
    border: Style,
    changes: Option<&Result<Changes, String>>,
    screen: Rect,
    buffer: &mut Buffer,
    look: &mut Look,
) -> Option<Rect> {
    let mut title = title;
    let own = changes.and_then(|it| it.as_ref().ok()).map_or(&[][..], Changes::credited);
    let counts = counts(own, &look.theme);
    title.extend(counts.iter().cloned().chain(counts.first().map(|_| " ".into())));
    let text = look.frame(title, border, screen, buffer);
    let (message, style) = match changes {
        Some(Err(cause)) => (cause.clone(), look.theme.error),
        None => (format!("{} Reading the folder…", look.spinner()), look.theme.dim),
        Some(Ok(changes)) => {
            let mut inside = screen.inner(Margin::new(1, 1));
            let warnings = warning_rows(&changes.remarks, text.width.into(), &look.theme);
            put_rows(
                &warnings,
                take_top(&mut inside, warnings.len()).inner(Margin::new(1, 0)),
                buffer,
            );
            return Some(inside);
        }
    };
    put_rows(&plain(&message, style, text.width.into()), text, buffer);
    None
}

impl Layer for ChangesScreen {
    fn name(&self) -> &'static str {
        "CHANGES"
    }

    fn scope(&self) -> Scope {
        Scope::Review
    }

    fn hints(&self, app: &App) -> Vec<Hint> {
        let Some(Ok(changes)) = &self.changes else { return Vec::new() };
        let (has_files, comments) = (!changes.diffs.is_empty(), self.notes.comments());
        let send = format!("send {}", count(comments, "comment"));
        let own = [
            (!self.review.marks.sought.is_empty(), Action::Decline, "next hit"),
            (comments > 0, Action::SendComments, &send),
            (has_files, Action::Comment, "comment"),
            (has_files, Action::DropHunk, "revert hunk"),
            (has_files, Action::Help, "all keys"),
            (!changes.turns.is_empty(), Action::Turn, "turn by turn"),
            (changes.turn.is_some(), Action::Undo, "undo this turn"),
            (has_files, Action::DropFile, "revert file"),
            (has_files, Action::Seen, "seen"),
            (has_files, Action::Amend, "editor"),
            (has_files, Action::Find, "search"),
            (has_files, Action::Copy, "copy"),
        ];
        let own = own.into_iter().filter(|(applies, ..)| *applies);
        let own = own.map(|(_, action, label)| app.look.hint(Scope::Review, action, label));
        own.chain(Move::hints(changes.diffs.len(), &app.look)).collect()
    }

    fn key(&mut self, key: &Key, action: Option<Action>, app: &mut App) -> Flow {
        match (action, self.changes.take()) {
            (Some(Action::Back), _) => return Flow::Close,
            (Some(Action::Turn), Some(Ok(changes))) => {
                let is_earlier = |turn: &&u32| changes.turn.is_none_or(|shown| **turn < shown);
                let turn = changes.turns.iter().rfind(is_earlier).copied();
                *self = ChangesScreen::new(app, self.source.session, turn, self.notes.clone());
            }
            (Some(action), Some(Ok(changes))) => {
                if !key.rushed
                    || !matches!(action, Action::DropHunk | Action::DropFile | Action::Amend)
                {
                    self.act(action, &changes, app);
                }
                self.changes = Some(Ok(changes));
            }
            (_, changes) => self.changes = changes,
        }
        Flow::Stay
    }

    fn wheel(&mut self, rows: isize, _: &mut App) -> Flow {
        if let Some(Ok(changes)) = &self.changes {
            self.review.apply(Move::Lines(rows), &changes.diffs);
        }
        Flow::Stay
    }

    fn update(&mut self, app: &mut App, _: Rect) -> Flow {
        if !app.panes.contains_key(&self.source.session) {
            return Flow::Close;
        }
        if let Some(now) = at_rest(app, self.source.session)
            && self.read_at.replace(now) != Some(now)
        {
            self.source.read(app);
        }
        if let Some(fresh) = self.source.incoming.take() {
            self.changes = Some(fresh);
            self.review.files_changed();
        }
        if let Some(sought) = self.typed.take() {
            self.review.marks.sought = sought;
            let changes = self.changes.take();
            changes.iter().flatten().for_each(|changes| self.seek(changes, false, app));
            self.changes = changes;
        }
        Flow::Stay
    }

    fn draw(&mut self, canvas: &mut Canvas, screen: Rect, buffer: &mut Buffer) {
        let Some(pane) = canvas.panes.get(&self.source.session) else { return };
        let (look, name) = (&mut *canvas.look, mention(&pane.header));
        let title = match self.source.turn {
            None => format!(" All changes by {name} "),
            Some(turn) => format!(" Changes by {name} in turn {turn} "),
        };
        let (title, border) = (span(&title, bold(look.theme.accent)).into(), look.theme.faint);
        let inside = draw_frame(title, border, self.changes.as_ref(), screen, buffer, look);
        let (Some(inside), Some(Ok(changes))) = (inside, &self.changes) else { return };
        let tag = |file: usize| match self.notes.is_seen(changes, file) {
            _ if file >= changes.credited().len() => Some((file, Tag::Unaccounted)),
            is_seen => is_seen.then_some((file, Tag::Seen)),
        };
        self.review.marks.tags = (0..changes.diffs.len()).filter_map(tag).collect();
        self.review.marks.comments = self.notes.placed(&changes.diffs);
        self.review.draw(&changes.diffs, inside, buffer, &look.theme, &mut look.highlighter);
    }
}
