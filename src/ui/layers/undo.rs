//! What an undo, a redo or a rewind would change, shown before it does.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;

use super::changes::draw_frame;
use super::{Flow, Layer};
use crate::api::{Changes, Recollection, Rewind, Undo, request};
use crate::session::{Level, SessionId};
use crate::text::count;
use crate::ui::app::{App, Slot};
use crate::ui::input::Key;
use crate::ui::keymap::{Action, Scope};
use crate::ui::look::{Hint, bold, put_rows, span, take_top};
use crate::ui::review::{Move, Review};
use crate::ui::text::plain;
use crate::ui::view::Canvas;
use crate::ui::view::edges::mention;

enum Wish {
    Undo(Undo),
    Rewind(Rewind, Recollection),
}

pub struct UndoScreen {
    session: SessionId,
    wish: Wish,
    changes: Slot<Changes>,
    review: Review,
    is_drawn: bool,
}

impl UndoScreen {
    pub fn open(app: &mut App, session: SessionId, turn: Option<u32>, redo: bool) {
        let screen = UndoScreen::new(app, session, Wish::Undo(Undo { turn, redo, applies: false }));
        app.open(screen);
    }

    pub fn open_rewind(app: &mut App, session: SessionId, turn: u32, past: Recollection) {
        let keeps_files = app.panes.get(&session).is_some_and(|it| it.header.work.root.is_none());
        let rewind = Rewind { turn, keeps_files, ..Rewind::default() };
        let screen = UndoScreen::new(app, session, Wish::Rewind(rewind, past));
        app.open(screen);
    }

    fn new(app: &mut App, session: SessionId, wish: Wish) -> UndoScreen {
        let (changes, origin) = (Slot::default(), app.origin.clone());
        match &wish {
            Wish::Undo(undo) => app.fill(&changes, request::Undo { session, undo: *undo, origin }),
            Wish::Rewind(rewind, _) => {
                app.fill(&changes, request::Rewind { session, rewind: rewind.clone(), origin })
            }
        }
        UndoScreen { session, wish, changes, review: Review::new(), is_drawn: false }
    }

    fn confirming(&self) -> (Action, &'static str) {
        match self.wish {
            Wish::Undo(Undo { redo: false, .. }) => (Action::Undo, "revert these files"),
            Wish::Undo(_) => (Action::Undo, "restore these files"),
            Wish::Rewind(..) => (Action::Rewind, "rewind"),
        }
    }

    fn apply(&self, app: &mut App, shown: &Changes) {
        let (session, origin) = (self.session, app.origin.clone());
        match &self.wish {
            &Wish::Undo(undo) => {
                let undo = Undo { turn: shown.turn, applies: true, ..undo };
                app.call(request::Undo { session, undo, origin }, move |app, done: Changes| {
                    let files = count(done.diffs.len(), "file");
                    let key = app.look.keymap.key(Scope::Deck, Action::Redo);
                    let reverted = format!("Reverted {files}. {key} puts that back.");
                    app.say(
                        Level::Info,
                        if undo.redo { format!("Restored {files}") } else { reverted },
                    );
                });
            }
            Wish::Rewind(rewind, Recollection { recap, prompt, .. }) => {
                let rewind = Rewind { recap: recap.clone(), applies: true, ..rewind.clone() };
                let prompt = prompt.clone();
                app.call(request::Rewind { session, rewind, origin }, move |app, _| {
                    app.give_back(session, &prompt);
                    app.panes.get_mut(&session).into_iter().for_each(|it| it.scrollback.follow());
                    app.composing |= app.focus == Some(session);
                });
            }
        }
    }

    fn title(&self, name: &str, turn: Option<u32>) -> String {
        match (&self.wish, turn) {
            (Wish::Rewind(Rewind { turn, .. }, _), _) => {
                format!(" Rewinding {name} to before turn {turn} ")
            }
            (Wish::Undo(Undo { redo: false, .. }), None) => format!(" Undo in {name} "),
            (Wish::Undo(_), None) => format!(" Putting back in {name} "),
            (Wish::Undo(Undo { redo: false, .. }), Some(turn)) => {
                format!(" Undoing turn {turn} of {name} would change ")
            }
            (Wish::Undo(_), Some(turn)) => {
                format!(" Restoring turn {turn} of {name} would change ")
            }
        }
    }
}

fn explained(Rewind { turn, keeps_files, .. }: &Rewind, past: &Recollection) -> String {
    let how = match past {
        Recollection { is_marked: true, .. } => "",
        Recollection { recap, .. } if recap.is_empty() => "",
        _ => " It cannot go back there itself, so it gets a recap of the earlier turns.",
    };
    let files =
        if *keeps_files { "The files stay as they are." } else { "The files go back as shown." };
    format!(
        "The agent forgets turn {turn} and all after it, and that prompt returns to the composer.{how} {files}"
    )
}

impl Layer for UndoScreen {
    fn name(&self) -> &'static str {
        if matches!(self.wish, Wish::Rewind(..)) { "REWIND" } else { "UNDO" }
    }

    fn scope(&self) -> Scope {
        Scope::Review
    }

    fn hints(&self, app: &App) -> Vec<Hint> {
        let (changes, (action, label)) = (self.changes.borrow(), self.confirming());
        let changes = changes.as_ref().and_then(|it| it.as_ref().ok());
        let mut hints =
            Vec::from_iter(changes.map(|_| app.look.hint(Scope::Review, action, label)));
        if let Wish::Rewind(rewind, _) = &self.wish {
            let label = if rewind.keeps_files { "the files too" } else { "keep the files" };
            hints.push(app.look.hint(Scope::Review, Action::KeepFiles, label));
        }
        hints.extend(changes.into_iter().flat_map(|it| Move::hints(it.diffs.len(), &app.look)));
        hints
    }

    fn key(&mut self, key: &Key, action: Option<Action>, app: &mut App) -> Flow {
        let slot = Slot::clone(&self.changes);
        match (action, &*slot.borrow(), &self.wish) {
            (Some(Action::Back), ..) => return Flow::Close,
            (Some(Action::KeepFiles), _, Wish::Rewind(rewind, past)) => {
                let rewind = Rewind { keeps_files: !rewind.keeps_files, ..rewind.clone() };
                *self = UndoScreen::new(app, self.session, Wish::Rewind(rewind, past.clone()));
            }
            (Some(action), Some(Ok(changes)), _)
                if action == self.confirming().0 && self.is_drawn && !key.rushed =>
            {
                self.apply(app, changes);
                return Flow::Close;
            }
            (Some(action), Some(Ok(changes)), _) => {
                Move::of(action)
                    .into_iter()
                    .for_each(|step| self.review.apply(step, &changes.diffs));
            }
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
        let (look, state) = (&mut *canvas.look, self.changes.borrow());
        let changes = state.as_ref().and_then(|state| state.as_ref().ok());
        let title = self.title(&mention(&pane.header), changes.and_then(|changes| changes.turn));
        let (title, tone) = (span(&title, bold(look.theme.attention)).into(), look.theme.attention);
        let inside = draw_frame(title, tone, state.as_ref(), screen, buffer, look);
        let Some((mut inside, changes)) = inside.zip(changes) else { return };
        if let Wish::Rewind(rewind, past) = &self.wish {
            let rows = plain(
                &explained(rewind, past),
                Style::new(),
                inside.width.saturating_sub(2).into(),
            );
            put_rows(&rows, take_top(&mut inside, rows.len() + 1).inner(Margin::new(1, 0)), buffer);
        }
        self.review.draw(&changes.diffs, inside, buffer, &look.theme, &mut look.highlighter);
        self.is_drawn = true;
    }
}
