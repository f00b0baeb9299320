//! Pages of text: the help, and an agent's stderr.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::{Flow, Layer, travel};
use crate::api::request;
use crate::session::SessionId;
use crate::ui::app::{App, Slot};
use crate::ui::card::marked;
use crate::ui::input::Key;
use crate::ui::keymap::{Action, Scope};
use crate::ui::look::{Hint, Look, bold, put_rows, span};
use crate::ui::text::{Row, clip, plain};
use crate::ui::view::Canvas;
use crate::ui::view::edges::mention;

const COLUMN: usize = 54;

pub enum Page {
    Help { first: usize },
    Log { first: usize, name: String, text: Slot<String> },
}

impl Page {
    pub fn open_log(app: &mut App, session: SessionId) {
        let (text, name) =
            (Slot::default(), app.panes.get(&session).map(|pane| mention(&pane.header)));
        app.fill(&text, request::Diagnostics { session });
        app.open(Page::Log { first: usize::MAX, name: name.unwrap_or_default(), text });
    }

    fn first(&mut self) -> &mut usize {
        let (Page::Help { first } | Page::Log { first, .. }) = self;
        first
    }
}

/// The keymap's groups, each put into the column that is shortest so far.
fn help(width: usize, look: &Look) -> Vec<Row> {
    let mut columns: Vec<Vec<Line>> = vec![Vec::new(); (width / COLUMN).clamp(1, 3)];
    let each = width / columns.len();
    let entry = |keys: &str, about| {
        let keys = span(&format!("{keys:>13}  "), bold(look.theme.accent));
        let about = plain(about, Style::new(), each.saturating_sub(keys.width()));
        marked(keys, about).into_iter().map(|row| row.line)
    };
    for group in look.keymap.bindings().chunk_by(|a, b| a.group == b.group) {
        let mut lines = vec![Line::from(span(group[0].group, look.theme.heading))];
        if group.iter().any(|binding| binding.action == Action::Zoom) {
            lines.extend(entry("1 2 … 10 11", "Go to the session with that number"));
        }
        for binding in group.iter().filter(|binding| !binding.keys.is_empty()) {
            let all = binding.keys.join(" ");
            lines.extend(entry(
                if all.len() <= 13 { &all } else { &binding.keys[0] },
                binding.about,
            ));
        }
        if group.iter().any(|binding| binding.action == Action::Send) {
            lines.extend(entry("esc esc", "Interrupt the turn"));
            lines.extend(entry("@ /", "Complete a file, or a command"));
            lines.extend(entry("!command", "Run it in the session's folder"));
            lines.extend(entry("/clear /new", "Start a new conversation"));
            lines.extend(entry("/compact", "Summarise it to free context"));
            lines.extend(entry("/model", "Also /rewind, /fork, /diff, /cost…"));
        }
        if group.iter().any(|binding| binding.action == Action::Help) {
            lines.extend(entry("config.toml", "Themes in [ui], keys in [keys]"));
        }
        if let Some(column) = columns.iter_mut().min_by_key(|column| column.len()) {
            column.extend(lines.into_iter().chain([Line::default()]));
        }
    }
    let row = |index: usize| {
        let mut line = Line::default();
        for (number, column) in columns.iter().enumerate() {
            line.push_span(" ".repeat((number * each).saturating_sub(line.width())));
            line.extend(clip(column.get(index).cloned().unwrap_or_default(), each).spans);
        }
        Row { line, ..Row::default() }
    };
    (0..columns.iter().map(Vec::len).max().unwrap_or_default()).map(row).collect()
}

impl Layer for Page {
    fn name(&self) -> &'static str {
        if matches!(self, Page::Help { .. }) { "HELP" } else { "STDERR" }
    }

    fn scope(&self) -> Scope {
        Scope::Page
    }

    fn hints(&self, app: &App) -> Vec<Hint> {
        vec![
            app.look.hint(Scope::Page, Action::Down, "down"),
            app.look.hint(Scope::Page, Action::Up, "up"),
        ]
    }

    fn key(&mut self, key: &Key, action: Option<Action>, app: &mut App) -> Flow {
        match travel(action, 20) {
            Some(rows) => self.wheel(rows, app),
            None if action == Some(Action::Back) || key.text() == Some('?') => Flow::Close,
            None => Flow::Stay,
        }
    }

    fn wheel(&mut self, rows: isize, _: &mut App) -> Flow {
        *self.first() = self.first().saturating_add_signed(rows);
        Flow::Stay
    }

    fn draw(&mut self, canvas: &mut Canvas, screen: Rect, buffer: &mut Buffer) {
        let (look, width) = (&*canvas.look, usize::from(screen.width.saturating_sub(4)));
        let (title, rows) = match &*self {
            Page::Help { .. } => ("Keys".to_owned(), help(width, look)),
            Page::Log { name, text, .. } => (
                format!("{name}: stderr and protocol notes"),
                match &*text.borrow() {
                    None => return,
                    Some(Ok(text)) if text.is_empty() => {
                        plain("The agent has written nothing.", look.theme.dim, width)
                    }
                    Some(Ok(text) | Err(text)) => plain(text, Style::new(), width),
                },
            ),
        };
        let height = usize::from(screen.height.saturating_sub(2));
        let first = self.first();
        *first = (*first).min(rows.len().saturating_sub(height));
        let more = if *first + height < rows.len() { "↓ more " } else { "" };
        let title = Line::from(vec![
            span(&format!(" {title} "), bold(look.theme.accent)),
            span(more, look.theme.dim),
        ]);
        put_rows(&rows[*first..], look.frame(title, look.theme.faint, screen, buffer), buffer);
    }
}
