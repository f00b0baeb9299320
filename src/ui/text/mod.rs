//! Untrusted text in, rows that are safe to paint and fit their width out.

mod highlight;
mod inline;
mod links;
mod markdown;
mod measure;
mod table;
mod terminal;
#[cfg(test)]
mod tests;
mod wrap;
mod written;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

pub use self::highlight::Highlighter;
pub use self::links::mark_links;
pub use self::markdown::code_blocks;
pub use self::measure::clip;
pub use self::wrap::{is_break_in_code, wrap};
use super::theme::Theme;
use crate::session::segment::{Format, Segment};
use crate::text::clean_indented;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    /// Its background, if it has one, fills the row when painted.
    pub line: Line<'static>,
    /// A soft wrap of the row above. A copy joins the two with nothing between them.
    pub continues: bool,
    /// Leading cells that are decoration and are left out of a copy.
    pub gutter: u16,
}

/// Wraps any text of any number of lines.
pub fn plain(text: &str, style: Style, width: usize) -> Vec<Row> {
    let wrap_line = |line| wrap(&[Span::styled(clean_indented(line), style)], width);
    let mut rows: Vec<Row> = text.lines().flat_map(wrap_line).collect();
    fill_background(&mut rows, style);
    rows
}

/// The rows of one segment. Those of consecutive segments are stacked with nothing between them.
pub fn render(
    segment: &Segment,
    format: Format,
    base: Style,
    width: usize,
    theme: &Theme,
    highlighter: &mut Highlighter,
) -> Vec<Row> {
    let mut rows = match format {
        Format::Markdown => markdown::render(segment, base, width, theme, highlighter),
        Format::Terminal => terminal::render(segment, base, width),
        Format::Plain => plain(&segment.text, base, width),
    };
    fill_background(&mut rows, base);
    if let Some(first) = rows.first_mut() {
        first.continues = segment.carry.mid_line;
    }
    rows
}

fn fill_background(rows: &mut [Row], style: Style) {
    for row in rows {
        row.line.style.bg = row.line.style.bg.or(style.bg);
    }
}

pub fn paint(row: &Row, area: Rect, buffer: &mut Buffer) {
    let area = area.intersection(buffer.area);
    if area.is_empty() {
        return;
    }
    if let Some(background) = row.line.style.bg {
        buffer.set_style(area, Style::new().bg(background));
    }
    buffer.set_line(area.x, area.y, &row.line, area.width);
}
