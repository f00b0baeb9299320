//! Finding a session in the roster by typing. On a narrow screen this is the roster.

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::{Clear, Widget};

use super::dialogs::draw_field;
use super::{Common, Flow, Layer, common, stepped};
use crate::session::SessionId;
use crate::ui::app::App;
use crate::ui::editor::Editor;
use crate::ui::input::Key;
use crate::ui::keymap::Action;
use crate::ui::look::{Hint, fixed_hints, put, scrolled_to, span, take_top};
use crate::ui::view::{Canvas, Roster, roster};

pub struct SessionFinder {
    filter: Editor,
    /// The chosen session, which stays chosen while the list changes around it.
    current: Option<SessionId>,
    first: usize,
}

impl SessionFinder {
    pub fn new(app: &App) -> SessionFinder {
        SessionFinder { filter: Editor::one_line(&app.roster.filter), current: app.focus, first: 0 }
    }

    fn step(&mut self, step: isize, app: &App) {
        let listed = roster::listed(&app.panes, &self.filter.text());
        let at = listed.iter().position(|header| Some(header.id) == self.current);
        let at = at.map_or(0, |at| stepped(at, step, listed.len()));
        self.current = listed.get(at).map(|header| header.id);
    }
}

impl Layer for SessionFinder {
    fn name(&self) -> &'static str {
        "SESSIONS"
    }

    fn hints(&self, _: &App) -> Vec<Hint> {
        fixed_hints(&[("enter", "go"), ("↑↓", "move"), ("tab", "keep the filter")])
    }

    fn key(&mut self, key: &Key, _: Option<Action>, app: &mut App) -> Flow {
        match common(key) {
            _ if key.event.code == KeyCode::Tab => app.roster.filter = self.filter.text(),
            Common::Cancel => app.roster.filter.clear(),
            Common::Confirm => {
                app.roster.filter.clear();
                self.step(0, app);
                self.current.into_iter().for_each(|session| app.focus_on(session));
            }
            Common::Move(step) => return self.wheel(step, app),
            Common::Other => {
                self.filter.key(key.event);
                self.current = None;
                return Flow::Stay;
            }
        }
        Flow::Close
    }

    fn paste(&mut self, text: &str, _: &mut App) -> Flow {
        self.filter.paste(text);
        Flow::Stay
    }

    fn wheel(&mut self, rows: isize, app: &mut App) -> Flow {
        self.step(rows, app);
        Flow::Stay
    }

    fn update(&mut self, app: &mut App, _: Rect) -> Flow {
        self.step(0, app);
        Flow::Stay
    }

    fn draw(&mut self, canvas: &mut Canvas, screen: Rect, buffer: &mut Buffer) {
        let mut area = Rect { width: Roster::width_on(screen).unwrap_or(screen.width), ..screen };
        Clear.render(area, buffer);
        let field = take_top(&mut area, 1);
        draw_field(
            &mut self.filter,
            true,
            "Task, project, branch or state",
            field,
            buffer,
            canvas.look,
        );
        let listed = roster::listed(canvas.panes, &self.filter.text());
        if listed.is_empty() {
            return put(span(" No session matches", canvas.look.theme.dim).into(), area, buffer);
        }
        let entries = roster::entries(&listed, area.height.into());
        let is_current = |entry: &roster::Entry| matches!(entry, roster::Entry::Session(id) if Some(*id) == self.current);
        let at = entries.iter().position(is_current).unwrap_or_default();
        self.first = scrolled_to(at, self.first.min(at.saturating_sub(1)), area.height);
        canvas.draw_roster_entries(&entries[self.first..], self.current, area, buffer);
    }
}
