//! One line of a diff as it is shown, and where it wraps.
//!
//! Wrapping looks at the text alone, so that a layout's heights hold whatever the colours are.

use std::borrow::Cow;
use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::Span;
use unicode_segmentation::UnicodeSegmentation;

use crate::diff::Line;
use crate::text::{fitting_bytes, is_plain_ascii, reveal};
use crate::ui::text::is_break_in_code;
use crate::ui::theme::Theme;

const NO_NEWLINE: &str = "  (no final newline)";

/// A style for some bytes of a line. Later marks are laid over earlier ones.
pub type Mark = (Range<usize>, Style);

pub struct Code<'a> {
    /// Safe to print, with nothing hidden.
    pub text: Cow<'a, str>,
    /// How much of `text` is the line itself.
    length: usize,
    has_stand_ins: bool,
}

impl<'a> Code<'a> {
    pub fn new(line: &'a Line, endings: bool) -> Code<'a> {
        let whole = line.text.strip_suffix('\n');
        let source = whole.filter(|_| endings && line.is_change()).unwrap_or(line.body());
        let mut text = reveal(source);
        let (length, has_stand_ins) = (text.len(), text != source);
        if whole.is_none() && line.is_change() {
            text.to_mut().push_str(NO_NEWLINE);
        }
        Code { text, length, has_stand_ins }
    }

    /// The text without any remark of ours.
    pub fn source(&self) -> &str {
        &self.text[..self.length]
    }

    pub fn height(&self, room: usize) -> usize {
        // No character takes more cells than bytes.
        if self.text.len() <= room { 1 } else { self.rows(room).len() }
    }

    /// The bytes on each row. A row ends between words if it is then at least half full.
    pub fn rows(&self, room: usize) -> Vec<Range<usize>> {
        let mut rows = Vec::new();
        let mut start = 0;
        loop {
            let rest = &self.text[start..];
            let near = &rest[..rest.floor_char_boundary(room + 1)];
            let fitting = match is_plain_ascii(near) && near.len() == rest.len().min(room + 1) {
                true => rest.len().min(room),
                false => {
                    let first = rest.graphemes(true).next().map_or(0, str::len);
                    fitting_bytes(rest.graphemes(true), room).max(first)
                }
            };
            let length = if fitting == rest.len() { fitting } else { sensible_end(rest, fitting) };
            rows.push(start..start + length);
            start += length;
            if start == self.text.len() {
                return rows;
            }
        }
    }

    /// Sets what we added to the text apart from the code.
    pub fn own_marks(&self, theme: &Theme) -> Vec<Mark> {
        let mut marks = vec![(self.length..self.text.len(), theme.dim.italic())];
        if self.has_stand_ins {
            marks.extend(self.source().char_indices().filter_map(|(at, c)| {
                let rest = &self.text[at..];
                match c {
                    '→' if rest.starts_with("→   ") => {
                        Some((at..at + c.len_utf8(), theme.faint))
                    }
                    '␀'..='␡' => Some((at..at + c.len_utf8(), theme.attention)),
                    '<' if rest.starts_with("<U+") => {
                        let length =
                            rest.bytes().take("<U+10FFFF>".len()).position(|b| b == b'>')?;
                        Some((at..at + length + 1, theme.attention))
                    }
                    _ => None,
                }
            }));
        }
        marks
    }

    pub fn spans(&self, row: Range<usize>, marks: &[Mark]) -> Vec<Span<'static>> {
        let on_row = |(bytes, _): &&Mark| bytes.start < row.end && row.start < bytes.end;
        let marks: Vec<&Mark> = marks.iter().filter(on_row).collect();
        let mut spans: Vec<Span> = Vec::new();
        for (offset, grapheme) in self.text[row.clone()].grapheme_indices(true) {
            let covering = marks.iter().filter(|(bytes, _)| bytes.contains(&(row.start + offset)));
            let style = covering.fold(Style::new(), |style, (_, mark)| style.patch(*mark));
            match spans.last_mut() {
                Some(last) if last.style == style => last.content.to_mut().push_str(grapheme),
                _ => spans.push(Span::styled(grapheme.to_owned(), style)),
            }
        }
        spans
    }
}

/// The last place within `fitting` bytes at which code may break.
fn sensible_end(text: &str, fitting: usize) -> usize {
    let bytes = text.as_bytes();
    let is_sensible = |&at: &usize| {
        bytes[at].is_ascii() && is_break_in_code(bytes[at - 1].into(), bytes[at].into())
    };
    (fitting / 2 + 1..=fitting).rev().find(is_sensible).unwrap_or(fitting)
}
