//! What every view draws with, and the few shapes that they share.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Margin, Position, Rect};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::keymap::{Action, Keymap, Scope};
use super::text::{self, Highlighter, Row, clip};
use super::theme::Theme;
use crate::text::{clean, time_in_zone};

pub const SPINNER_STEP_MS: i64 = 100;
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];

pub struct Look {
    pub theme: Theme,
    pub highlighter: Highlighter,
    pub keymap: Keymap,
    /// The time of the frame being drawn.
    pub clock: Timestamp,
    pub zone: TimeZone,
    /// The frame shows something that moves by itself.
    pub animated: bool,
    /// The frame shows an age that will be another after this long.
    pub ages_in: Option<Duration>,
    pub cursor: Option<Position>,
}

impl Look {
    pub fn new(theme: Theme, keymap: Keymap) -> Look {
        Look {
            theme,
            highlighter: Highlighter::default(),
            keymap,
            clock: Timestamp::now(),
            zone: TimeZone::system(),
            animated: false,
            ages_in: None,
            cursor: None,
        }
    }

    pub fn local_time(&self, at: Timestamp) -> String {
        time_in_zone(at, self.clock, &self.zone)
    }

    /// `now`, `18m`, `3h` or `2d`. Counting seconds would keep a deck at rest drawing.
    pub fn age(&mut self, since: Timestamp) -> String {
        let seconds = self.clock.duration_since(since).as_secs().max(0).unsigned_abs();
        let units = [(86_400, 'd'), (3_600, 'h')];
        let (length, unit) = units.into_iter().find(|it| seconds >= it.0).unwrap_or((60, 'm'));
        let wait = Duration::from_secs(length - seconds % length);
        self.ages_in = Some(self.ages_in.map_or(wait, |known| known.min(wait)));
        if seconds < length { "now".into() } else { format!("{}{unit}", seconds / length) }
    }

    pub fn spinner(&mut self) -> &'static str {
        self.animated = true;
        SPINNER[(self.clock.as_millisecond() / SPINNER_STEP_MS).rem_euclid(10) as usize]
    }

    pub fn hint(&self, scope: Scope, action: Action, label: &str) -> Hint {
        (self.keymap.key(scope, action), label.to_owned())
    }

    /// As many of the hints as fit, from the first.
    pub fn hints(&self, hints: &[Hint], key_style: Style, width: usize) -> Line<'static> {
        let mut line = Line::default();
        for (key, label) in hints {
            let gap = if line.spans.is_empty() { "" } else { "  " };
            if line.width() + gap.len() + crate::text::width(key) + 1 + crate::text::width(label)
                > width
            {
                break;
            }
            line.push_span(Span::styled(
                format!("{gap}{key}"),
                key_style.add_modifier(Modifier::BOLD),
            ));
            line.push_span(Span::styled(format!(" {label}"), self.theme.dim));
        }
        line
    }

    /// Clears a box of about this size near the middle, and returns its padded inside.
    pub fn dialog(
        &self,
        title: &str,
        (width, height): (u16, u16),
        screen: Rect,
        buffer: &mut Buffer,
    ) -> Rect {
        let mut area = screen.centered(
            Constraint::Length(width.saturating_add(4)),
            Constraint::Length(height.saturating_add(2)),
        );
        area.y = screen.y + (area.y - screen.y) * 2 / 3;
        Clear.render(area, buffer);
        let title = span(&format!(" {title} "), self.theme.accent.add_modifier(Modifier::BOLD));
        self.frame(Line::from(title), self.theme.accent, area, buffer)
    }

    /// Draws a rounded border with a title, and returns its padded inside.
    pub fn frame(
        &self,
        title: Line<'static>,
        style: Style,
        area: Rect,
        buffer: &mut Buffer,
    ) -> Rect {
        Block::bordered().border_type(BorderType::Rounded).border_style(style).render(area, buffer);
        put(on_border(title), row(area.inner(Margin::new(1, 0)), 0), buffer);
        area.inner(Margin::new(2, 1))
    }

    pub fn gauge(&self, share: f64, cells: usize) -> Vec<Span<'static>> {
        let filled = ((share * cells as f64).ceil() as usize).min(cells);
        let style = match share {
            0.9.. => self.theme.error,
            0.75.. => self.theme.attention,
            _ => self.theme.accent,
        };
        vec![
            Span::styled("▰".repeat(filled), style),
            Span::styled("▱".repeat(cells - filled), self.theme.faint),
        ]
    }

    /// Marks one row of a list as the current one.
    pub fn select(&self, area: Rect, buffer: &mut Buffer) {
        buffer.set_style(area, self.theme.selection);
        put(
            Line::styled("▌", self.theme.accent),
            Rect { width: area.width.min(1), ..area },
            buffer,
        );
    }
}

/// A key and what it does.
pub type Hint = (String, String);

pub fn fixed_hints(hints: &[(&str, &str)]) -> Vec<Hint> {
    hints.iter().map(|&(key, label)| (key.into(), label.into())).collect()
}

/// One line of anybody's text, made safe.
pub fn span(text: &str, style: Style) -> Span<'static> {
    Span::styled(clean(text).into_owned(), style)
}

pub fn bold(style: Style) -> Style {
    style.add_modifier(Modifier::BOLD)
}

/// Words with no colour of their own would take that of the border under them.
pub fn on_border(mut line: Line<'static>) -> Line<'static> {
    line.spans.iter_mut().for_each(|span| span.style.fg = span.style.fg.or(Some(Color::Reset)));
    line
}

pub fn badge(text: &str, style: Style) -> Span<'static> {
    span(&format!(" {text} "), style.add_modifier(Modifier::BOLD | Modifier::REVERSED))
}

/// The row of an area with this index, which is empty if there is none.
pub fn row(area: Rect, index: usize) -> Rect {
    let index = u16::try_from(index).ok().filter(|&index| index < area.height);
    index.map_or(Rect { height: 0, ..area }, |index| Rect { y: area.y + index, height: 1, ..area })
}

/// Splits off the first rows of an area.
pub fn take_top(area: &mut Rect, rows: usize) -> Rect {
    let top = Rect { height: cells(rows).min(area.height), ..*area };
    (area.y, area.height) = (top.bottom(), area.height - top.height);
    top
}

/// Splits off the last rows of an area.
pub fn take_bottom(area: &mut Rect, rows: usize) -> Rect {
    let height = cells(rows).min(area.height);
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}

pub fn cells(count: usize) -> u16 {
    u16::try_from(count).unwrap_or(u16::MAX)
}

pub fn put(line: Line<'static>, area: Rect, buffer: &mut Buffer) {
    text::paint(&Row { line: clip(line, area.width.into()), ..Row::default() }, area, buffer);
}

/// Two ends of one row. The right one is kept whole, and the left gives way.
pub fn put_ends(left: Line<'static>, right: Line<'static>, area: Rect, buffer: &mut Buffer) {
    let width = cells(right.width()).min(area.width);
    put(right, Rect { x: area.right() - width, width, ..area }, buffer);
    put(
        left,
        Rect { width: (area.width - width).saturating_sub(u16::from(width > 0)), ..area },
        buffer,
    );
}

pub fn put_rows(rows: &[Row], area: Rect, buffer: &mut Buffer) {
    for (line, area) in rows.iter().zip(area.rows()) {
        text::paint(line, area, buffer);
    }
}

/// The first index to show so that the current one is in view, moving as little as possible.
pub fn scrolled_to(current: usize, first: usize, height: u16) -> usize {
    first.clamp((current + 1).saturating_sub(height.max(1).into()), current)
}

/// For terminals and fonts that lack our symbols. Other text is left as it is.
pub fn to_ascii(buffer: &mut Buffer) {
    for cell in &mut buffer.content {
        let plain = match cell.symbol().chars().next().unwrap_or(' ') {
            '─' | '−' | '┄' | '╌' | '▱' => '-',
            '━' | '═' => '=',
            '│' | '┃' | '▌' | '▎' | '▏' | '┆' => '|',
            '\u{2500}'..='\u{257f}' | '✓' => '+',
            '▁' | '▂' | '▃' => '_',
            '\u{2580}'..='\u{259f}' | '▰' => '#',
            '●' | '•' | '◦' | '▪' | '⧉' | '\u{2800}'..='\u{28ff}' => '*',
            '◆' | '▲' => '!',
            '○' | '◌' | '■' | '☐' => 'o',
            '✗' | '⊘' | '☑' => 'x',
            '›' | '▸' | '→' | '↳' => '>',
            '‹' | '←' => '<',
            '“' | '”' => '"',
            '↑' | '↗' => '^',
            '↓' | '▾' => 'v',
            '·' | '∴' => '.',
            '…' | '⋯' => '~',
            _ => continue,
        };
        cell.set_char(plain);
    }
}
