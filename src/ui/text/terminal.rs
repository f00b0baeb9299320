//! A command's output, as a terminal would have left each line.

use anstyle_parse::{Params, Perform};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Span;
use unicode_width::UnicodeWidthChar;

use super::Row;
use super::wrap::wrap_anywhere;
use crate::session::segment::{Ink, Pen, Segment};
use crate::text::{is_plain_ascii, normalize};

const TAB_STOP: usize = 8;

pub fn render(segment: &Segment, base: Style, width: usize) -> Vec<Row> {
    let mut screen = Screen { pen: segment.carry.pen, ..Screen::default() };
    let wrap_line = |line: &str| {
        if is_plain_ascii(line) {
            let span = Span::styled(line.trim_end(), style(screen.pen, base));
            return wrap_anywhere(&[span], width);
        }
        Pen::scan(line, &mut screen);
        wrap_anywhere(&screen.take_line(base), width)
    };
    segment.text.lines().flat_map(wrap_line).collect()
}

/// A screen of one line that is as wide as it needs to be.
#[derive(Default)]
struct Screen {
    cells: Vec<Cell>,
    cursor: usize,
    pen: Pen,
}

#[derive(Clone)]
struct Cell {
    /// `None` in the second half of a wide character.
    character: Option<char>,
    marks: String,
    pen: Pen,
}

impl Cell {
    fn new(character: Option<char>, pen: Pen) -> Self {
        Self { character, marks: String::new(), pen }
    }

    fn blank() -> Self {
        Self::new(Some(' '), Pen::default())
    }
}

impl Screen {
    /// Blanks both halves of a wide character that lies across the left edge of `column`.
    fn split_at(&mut self, column: usize) {
        if self.cells.get(column).is_some_and(|cell| cell.character.is_none()) {
            self.cells[column - 1..=column].fill(Cell::blank());
        }
    }

    fn take_line(&mut self, base: Style) -> Vec<Span<'static>> {
        while self.cells.pop_if(|last| last.character == Some(' ')).is_some() {}
        let spans = self.cells.chunk_by(|left, right| left.pen == right.pen).map(|run| {
            let text =
                run.iter().flat_map(|cell| cell.character.into_iter().chain(cell.marks.chars()));
            Span::styled(text.collect::<String>(), style(run[0].pen, base))
        });
        let spans = spans.collect();
        self.cells.clear();
        self.cursor = 0;
        spans
    }
}

impl Perform for Screen {
    fn print(&mut self, character: char) {
        let Some(character) = normalize(character) else { return };
        let width = character.width().unwrap_or(0);
        if width == 0 {
            if let Some(cell) = self.cells.iter_mut().take(self.cursor).next_back() {
                cell.marks.push(character);
            }
            return;
        }
        let end = self.cursor + width;
        self.split_at(self.cursor);
        self.split_at(end);
        self.cells.resize(self.cells.len().max(end), Cell::blank());
        self.cells[self.cursor..end].fill(Cell::new(None, self.pen));
        self.cells[self.cursor].character = Some(character);
        self.cursor = end;
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\r' => self.cursor = 0,
            b'\x08' => self.cursor = self.cursor.saturating_sub(1),
            b'\t' => self.cursor += TAB_STOP - self.cursor % TAB_STOP,
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], ignore: bool, action: u8) {
        // Progress bars redraw with these as well as with a carriage return.
        match (action, params.iter().next()) {
            (b'G', Some([0 | 1])) => self.cursor = 0,
            (b'K', Some([0])) => {
                self.split_at(self.cursor);
                self.cells.truncate(self.cursor);
            }
            (b'K', Some([2])) => self.cells.clear(),
            _ => self.pen.csi_dispatch(params, intermediates, ignore, action),
        }
    }
}

fn style(pen: Pen, base: Style) -> Style {
    let effects = [
        (pen.bold, Modifier::BOLD),
        (pen.dim, Modifier::DIM),
        (pen.italic, Modifier::ITALIC),
        (pen.underlined, Modifier::UNDERLINED),
        (pen.reversed, Modifier::REVERSED),
        (pen.crossed_out, Modifier::CROSSED_OUT),
    ];
    let add_modifier =
        effects.into_iter().filter_map(|(on, effect)| on.then_some(effect)).collect();
    let (fg, bg) = (pen.foreground.map(color), pen.background.map(color));
    base.patch(Style { fg, bg, add_modifier, ..Style::new() })
}

fn color(ink: Ink) -> Color {
    match ink {
        Ink::Indexed(index) => Color::Indexed(index),
        Ink::Rgb(red, green, blue) => Color::Rgb(red, green, blue),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(text: &str) -> Vec<Row> {
        render(&Segment { text: text.to_owned(), ..Segment::default() }, Style::new(), 20)
    }

    #[track_caller]
    fn check(text: &str, expected: &[&str]) {
        assert_eq!(rows(text).iter().map(|row| row.line.to_string()).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_line_can_be_overwritten() {
        check("10% done\r99\r\nab\x08c\n", &["99% done", "ac"]);
        check("a long line\r\x1b[Kshort\nold\x1b[2K\x1b[1Gn", &["short", "n"]);
        check("日本語\rabc", &["abc 語"]);
    }

    #[test]
    fn tabs_expand_and_padding_and_other_sequences_go() {
        check("a\tb   \n\nc  ", &["a       b", "", "c"]);
        check("\x1b[2J\x1b]0;title\x07e\u{301}\x07\u{202e}\x1b]unfinished\nb", &["e\u{301}", "b"]);
    }

    #[test]
    fn colours_last_until_they_are_reset() {
        let rows = rows("\x1b[1;31ma\nb\x1b[22;38;2;1;2;3;48:5:17mc\x1b[md");
        let expected = [
            Span::styled("b", Style::new().bold().fg(Color::Indexed(1))),
            Span::styled("c", Style::new().fg(Color::Rgb(1, 2, 3)).bg(Color::Indexed(17))),
            Span::raw("d"),
        ];
        assert_eq!(rows[1].line.spans, expected);
    }
}
