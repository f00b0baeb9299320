//! Search within one session, in a bar that leaves the transcript in view.

use std::cell::Cell;
use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::widgets::{Clear, Widget};

use super::dialogs::draw_field;
use super::{Common, Flow, Layer, common};
use crate::api::request;
use crate::session::Hit;
use crate::session::{Level, Position, SessionId};
use crate::ui::app::App;
use crate::ui::editor::Editor;
use crate::ui::input::Key;
use crate::ui::keymap::Action;
use crate::ui::look::{Hint, fixed_hints, take_bottom};
use crate::ui::view::Canvas;

pub struct FindBar {
    session: SessionId,
    editor: Editor,
    /// The last hit.
    at: Rc<Cell<Position>>,
}

impl FindBar {
    pub fn new(session: SessionId) -> FindBar {
        FindBar { session, editor: Editor::one_line(""), at: Rc::new(Cell::new(Position::END)) }
    }

    fn seek(&self, backward: bool, app: &mut App) {
        let (session, text, at) = (self.session, self.editor.text(), Rc::clone(&self.at));
        let command = request::Seek { session, text: text.clone(), from: at.get(), backward };
        app.call(command, move |app, hit: Option<Hit>| {
            match hit.zip(app.panes.get_mut(&session)) {
                Some((hit, pane)) => {
                    at.set(hit.at);
                    pane.scrollback.jump(hit.at, Some(text));
                }
                None if at.get() == Position::END => {
                    app.say(Level::Info, format!("\"{text}\" is not in this session"))
                }
                None => app.say(
                    Level::Info,
                    if backward { "There is no earlier match" } else { "There is no later match" },
                ),
            }
        });
    }
}

impl Layer for FindBar {
    fn name(&self) -> &'static str {
        "FIND"
    }

    fn hints(&self, _: &App) -> Vec<Hint> {
        fixed_hints(&[("enter ↑", "earlier match"), ("↓", "later match")])
    }

    fn dims_behind(&self) -> bool {
        false
    }

    fn key(&mut self, key: &Key, _: Option<Action>, app: &mut App) -> Flow {
        match common(key) {
            Common::Cancel => return Flow::Close,
            Common::Confirm | Common::Move(_) if self.editor.is_empty() => {}
            Common::Confirm => self.seek(true, app),
            Common::Move(step) => self.seek(step < 0, app),
            Common::Other => {
                self.editor.key(key.event);
                self.at.set(Position::END);
            }
        }
        Flow::Stay
    }

    fn paste(&mut self, text: &str, _: &mut App) -> Flow {
        self.editor.paste(text);
        self.at.set(Position::END);
        Flow::Stay
    }

    fn wheel(&mut self, rows: isize, app: &mut App) -> Flow {
        app.panes.entry(self.session).and_modify(|pane| pane.scrollback.scroll(rows));
        Flow::Stay
    }

    fn update(&mut self, app: &mut App, _: Rect) -> Flow {
        if app.tiling.shown().contains(&self.session) { Flow::Stay } else { Flow::Close }
    }

    fn draw(&mut self, canvas: &mut Canvas, _: Rect, buffer: &mut Buffer) {
        let Some((_, pane)) = canvas.tiling.panes.iter().find(|(id, _)| *id == self.session) else {
            return;
        };
        let bar = take_bottom(&mut pane.inner(Margin::new(2, 1)), 1);
        Clear.render(bar, buffer);
        draw_field(&mut self.editor, true, "Find in this session", bar, buffer, canvas.look);
    }
}
