//! The deck with no session on it.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::style::Style;
use ratatui::text::Line;

use crate::text::count;
use crate::ui::app::App;
use crate::ui::keymap::{Action, Scope};
use crate::ui::layers::agent_lines;
use crate::ui::look::{bold, cells, put, span};
use crate::ui::outside::found_words;

impl App {
    pub(super) fn draw_welcome(&self, area: Rect, buffer: &mut Buffer) {
        let theme = &self.look.theme;
        let key = |action, about: &str| {
            let key = self.look.keymap.key(Scope::Deck, action);
            Line::from(vec![
                span(&format!("{key:>3}  "), bold(theme.accent)),
                span(about, Style::new()),
            ])
        };
        let mut lines = vec![
            Line::from(span("╭──────╮┏━━━━━━┓", theme.faint)),
            Line::from(vec![
                span("│ ", theme.faint),
                span("● ", theme.working),
                span("── │┃ ", theme.faint),
                span("◆ ", theme.attention),
                span("── ┃  ", theme.faint),
                span("watchdeck", bold(theme.accent)),
            ]),
            Line::from(vec![
                span("╰──────╯┗━━━━━━┛  ", theme.faint),
                span("Your agents, side by side.", theme.dim),
            ]),
            Line::default(),
            key(Action::New, "Start a session"),
            key(Action::History, "Open an earlier one"),
            key(Action::Costs, "See what has been spent"),
            key(Action::Help, "Learn the keys"),
            Line::default(),
            Line::from(vec![
                span("No agent at hand? Try ", theme.dim),
                span("watchdeck demo", theme.code),
            ]),
        ];
        if self.importable_rules > 0 {
            let rules = count(self.importable_rules, "rule");
            lines.insert(5, key(Action::Rules, &format!("Import {rules} from your agents")));
        }
        if !self.found_outside.is_empty() {
            lines.insert(5, key(Action::Outside, &format!("Bring in {}", found_words(self))));
        }
        lines.splice(4..4, agent_lines(&self.agents, theme));
        let width = lines.iter().map(Line::width).max().unwrap_or_default();
        let block =
            area.centered(Constraint::Length(cells(width)), Constraint::Length(cells(lines.len())));
        lines.into_iter().zip(block.rows()).for_each(|(line, row)| put(line, row, buffer));
    }
}
