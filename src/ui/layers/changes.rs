//! The review of what a session has changed, and of what an undo would take back.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::Line;

use super::{Flow, Layer, LineDialog};
use crate::api::{Changes, Request, Undo, request};
use crate::diff::Sign;
use crate::session::{Level, SessionId};
use crate::text::{count, truncate};
use crate::ui::app::{App, Slot};
use crate::ui::card::{counts, warning_rows};
use crate::ui::input::Key;
use crate::ui::keymap::{Action, Scope};
use crate::ui::look::{Hint, bold, put_rows, span, take_top};
use crate::ui::review::{Move, Review};
use crate::ui::text::plain;
use crate::ui::view::Canvas;
use crate::ui::view::edges::mention;

const QUOTED_CELLS: usize = 200;

pub struct ChangesScreen {
    session: SessionId,
    /// Set if this shows what an undo would do, and not what has happened.
    undo: Option<Undo>,
    changes: Slot<Changes>,
    review: Review,
    is_drawn: bool,
}

impl ChangesScreen {
    pub fn open(app: &mut App, session: SessionId) {
        let screen = ChangesScreen::new(app, session, None, request::Diff { session, turn: None });
        app.open(screen);
    }

    pub fn open_undo(app: &mut App, session: SessionId, turn: Option<u32>, redo: bool) {
        let undo = Undo { turn, redo, applies: false };
        let command = request::Undo { session, undo, origin: app.origin.clone() };
        let screen = ChangesScreen::new(app, session, Some(undo), command);
        app.open(screen);
    }

    fn new(
        app: &mut App,
        session: SessionId,
        undo: Option<Undo>,
        command: impl Request<Reply = Changes>,
    ) -> ChangesScreen {
        let changes = Slot::default();
        app.fill(&changes, command);
        let review = if undo.is_some() { Review::new() } else { Review::pointing() };
        ChangesScreen { session, undo, changes, review, is_drawn: false }
    }

    fn comment(&self, changes: &Changes, app: &mut App) {
        let Some((file, line)) = self.review.pointed(&changes.diffs) else { return };
        let in_folder =
            app.panes.get(&self.session).is_some_and(|pane| pane.header.cwd == changes.root);
        let path = if in_folder {
            file.path.clone()
        } else {
            changes.root.join(&file.path).display().to_string()
        };
        let place = match line {
            None => path,
            Some(line) if line.sign == Sign::Removed => {
                format!("{path}, removed line {}", line.old)
            }
            Some(line) => format!("{path}, line {}", line.new),
        };
        let quote = line.map(|line| format!("\n> {}", truncate(line.body(), QUOTED_CELLS)));
        let (session, about) =
            (self.session, format!("About {place}:{}", quote.unwrap_or_default()));
        app.open(LineDialog::new(
            "Comment for the agent",
            &about.clone(),
            "",
            move |app, comment| {
                if comment.is_empty() {
                    return Err("Write what the agent should do or know".into());
                }
                app.say(Level::Info, "The comment goes to the agent as a prompt");
                app.send_to(session, format!("{about}\n\n{comment}"), false);
                Ok(())
            },
        ));
    }

    fn title(&self, name: &str, turn: Option<u32>) -> String {
        match (self.undo, turn) {
            (None, None) => format!(" All changes by {name} "),
            (None, Some(turn)) => format!(" Changes by {name} in turn {turn} "),
            (Some(_), None) => format!(" Undo in {name} "),
            (Some(Undo { redo: false, .. }), Some(turn)) => {
                format!(" Undoing turn {turn} of {name} would change ")
            }
            (Some(_), Some(turn)) => format!(" Restoring turn {turn} of {name} would change "),
        }
    }
}

fn apply(app: &mut App, session: SessionId, undo: Undo) {
    let command = request::Undo { session, undo, origin: app.origin.clone() };
    app.call(command, move |app, changes: Changes| {
        let (files, key) =
            (count(changes.diffs.len(), "file"), app.look.keymap.key(Scope::Deck, Action::Redo));
        let done = if undo.redo {
            format!("Restored {files}")
        } else {
            format!("Reverted {files}. {key} puts that back.")
        };
        app.say(Level::Info, done);
    });
}

impl Layer for ChangesScreen {
    fn name(&self) -> &'static str {
        if self.undo.is_some() { "UNDO" } else { "CHANGES" }
    }

    fn scope(&self) -> Scope {
        Scope::Review
    }

    fn hints(&self, app: &App) -> Vec<Hint> {
        let Some(Ok(changes)) = &*self.changes.borrow() else { return Vec::new() };
        let (is_undo, has_turns) = (self.undo.is_some(), !changes.turns.is_empty());
        let redo = self.undo.is_some_and(|undo| undo.redo);
        let own = [
            (
                is_undo,
                Action::Undo,
                if redo { "restore these files" } else { "revert these files" },
            ),
            (!is_undo && !changes.diffs.is_empty(), Action::Comment, "comment"),
            (!is_undo && has_turns, Action::Turn, "turn by turn"),
            (!is_undo && changes.turn.is_some(), Action::Undo, "undo this turn"),
        ];
        let own = own.into_iter().filter(|(applies, ..)| *applies);
        let own = own.map(|(_, action, label)| app.look.hint(Scope::Review, action, label));
        own.chain(Move::hints(changes.diffs.len(), &app.look)).collect()
    }

    fn key(&mut self, key: &Key, action: Option<Action>, app: &mut App) -> Flow {
        let (slot, session) = (Slot::clone(&self.changes), self.session);
        match (action, &*slot.borrow(), self.undo) {
            (Some(Action::Back), ..) => return Flow::Close,
            (Some(Action::Undo), Some(Ok(changes)), Some(undo)) if self.is_drawn && !key.rushed => {
                apply(app, session, Undo { turn: changes.turn, applies: true, ..undo });
                return Flow::Close;
            }
            (Some(Action::Undo), Some(Ok(changes)), None) => {
                ChangesScreen::open_undo(app, session, changes.turn, false);
                return Flow::Close;
            }
            (Some(Action::Turn), Some(Ok(changes)), None) => {
                let is_earlier = |turn: &&u32| changes.turn.is_none_or(|shown| **turn < shown);
                let turn = changes.turns.iter().rfind(is_earlier).copied();
                *self = ChangesScreen::new(app, session, None, request::Diff { session, turn });
            }
            (Some(Action::Comment), Some(Ok(changes)), None) => self.comment(changes, app),
            (Some(action), Some(Ok(changes)), _) => Move::of(action)
                .into_iter()
                .for_each(|step| self.review.apply(step, &changes.diffs)),
            _ => {}
        }
        Flow::Stay
    }

    fn wheel(&mut self, rows: isize, _: &mut App) -> Flow {
        if let Some(Ok(changes)) = &*self.changes.borrow() {
            self.review.apply(Move::Lines(rows), &changes.diffs);
        }
        Flow::Stay
    }

    fn update(&mut self, app: &mut App, _: Rect) -> Flow {
        if app.panes.contains_key(&self.session) { Flow::Stay } else { Flow::Close }
    }

    fn draw(&mut self, canvas: &mut Canvas, screen: Rect, buffer: &mut Buffer) {
        let Some(pane) = canvas.panes.get(&self.session) else { return };
        let (look, slot) = (&mut *canvas.look, Slot::clone(&self.changes));
        let state = slot.borrow();
        let changes = state.as_ref().and_then(|state| state.as_ref().ok());
        let title = self.title(&mention(&pane.header), changes.and_then(|changes| changes.turn));
        let tone = if self.undo.is_some() { look.theme.attention } else { look.theme.accent };
        let mut title = Line::from(span(&title, bold(tone)));
        let counts = counts(changes.map_or(&[], |changes| &changes.diffs), &look.theme);
        title.extend(counts.iter().cloned().chain(counts.first().map(|_| " ".into())));
        let text = look.frame(
            title,
            if self.undo.is_some() { tone } else { look.theme.faint },
            screen,
            buffer,
        );
        let Some(changes) = changes else {
            let (message, style) = match &*state {
                Some(Err(cause)) => (cause.clone(), look.theme.error),
                _ => (format!("{} Reading the folder…", look.spinner()), look.theme.dim),
            };
            put_rows(&plain(&message, style, text.width.into()), text, buffer);
            return;
        };
        let mut inside = screen.inner(Margin::new(1, 1));
        let warnings = warning_rows(&changes.remarks, text.width.into(), &look.theme);
        put_rows(&warnings, take_top(&mut inside, warnings.len()).inner(Margin::new(1, 0)), buffer);
        self.review.draw(&changes.diffs, inside, buffer, &look.theme, &mut look.highlighter);
        self.is_drawn = true;
    }
}
