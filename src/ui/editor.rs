//! The text field. This is the only module that knows tui-textarea.

use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::widgets::Widget;
use tui_textarea::{AtomicRange, CursorMove, CursorRenderMode, TextArea, WrapMode};
use unicode_segmentation::UnicodeSegmentation;

use crate::text::{clean, printable};

/// A longer paste would slow every key, so a short mark stands in for it.
const LONG_PASTE_BYTES: usize = 8 << 10;

pub struct Editor {
    area: TextArea<'static>,
    one_line: bool,
    /// Each mark, and the text that it stands for.
    pastes: Vec<(String, String)>,
}

impl Editor {
    pub fn multi_line() -> Editor {
        let mut area = TextArea::default();
        area.set_cursor_line_style(Style::new());
        area.set_cursor_render_mode(CursorRenderMode::Hidden);
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        area.set_undo_coalescing(true);
        Editor { area, one_line: false, pastes: Vec::new() }
    }

    pub fn one_line(text: &str) -> Editor {
        let mut editor = Editor { one_line: true, ..Editor::multi_line() };
        editor.area.set_wrap_mode(WrapMode::None);
        editor.paste(text);
        editor
    }

    pub fn mask(&mut self) {
        self.area.set_mask_char('•');
    }

    pub fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    /// Whether some of the text is behind the mark of a long paste.
    pub fn hides_text(&self) -> bool {
        self.text() != self.area.lines().join("\n")
    }

    pub fn text(&self) -> String {
        let typed = self.area.lines().join("\n");
        let (mut text, mut from) = (String::new(), 0);
        for (place, pasted) in self.marks_in(&typed) {
            text.extend([&typed[from..place.start], pasted]);
            from = place.end;
        }
        text + &typed[from..]
    }

    /// Where each mark is, in order, with the text that it stands for.
    fn marks_in(&self, text: &str) -> Vec<(Range<usize>, &str)> {
        let mut found = Vec::new();
        for (mark, pasted) in &self.pastes {
            let places = text.match_indices(mark.as_str());
            found.extend(places.map(|(at, _)| (at..at + mark.len(), pasted.as_str())));
        }
        found.sort_by_key(|(place, _)| place.start);
        found
    }

    /// Makes each mark one unit for the cursor and for deleting. Every edit undoes that.
    fn protect_marks(&mut self) {
        let mut ranges = Vec::new();
        for (row, line) in self.area.lines().iter().enumerate() {
            let column = |at: usize| line[..at].chars().count();
            ranges.extend(self.marks_in(line).into_iter().map(|(place, _)| AtomicRange {
                row,
                start_col: column(place.start),
                end_col: column(place.end),
            }));
        }
        self.area.try_set_atomic_ranges(ranges).ok();
    }

    pub fn set_text(&mut self, text: &str) {
        self.area.clear();
        self.pastes.clear();
        self.paste(text);
    }

    pub fn paste(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let text = printable(&text);
        self.protect_marks();
        if self.one_line {
            self.area.insert_str(text.trim_end_matches('\n').replace(['\n', '\t'], " "));
        } else if text.len() > LONG_PASTE_BYTES {
            let mark = format!(
                "[paste {}: {} lines, {} KiB]",
                self.pastes.len() + 1,
                text.lines().count(),
                text.len() >> 10
            );
            self.area.insert_str(&mark);
            self.pastes.push((mark, text.into_owned()));
        } else {
            self.area.insert_str(text);
        }
    }

    /// The current line, split at the cursor.
    fn around_cursor(&self) -> (&str, &str) {
        let (row, column) = self.area.cursor();
        let line = self.area.lines().get(row).map_or("", String::as_str);
        line.split_at(line.char_indices().nth(column).map_or(line.len(), |(at, _)| at))
    }

    /// The word that ends at the cursor, and whether it starts the text.
    pub fn word(&self) -> (&str, bool) {
        let before = self.around_cursor().0;
        let word = before.rsplit(char::is_whitespace).next().unwrap_or_default();
        (word, self.area.cursor().0 == 0 && word == before)
    }

    pub fn replace_word(&mut self, with: &str) {
        for _ in 0..self.word().0.chars().count() {
            self.area.delete_char();
        }
        self.paste(with);
    }

    /// Moves up or down a row, and tells whether there was one.
    pub fn move_row(&mut self, up: bool) -> bool {
        self.protect_marks();
        let before = self.area.cursor();
        self.area.move_cursor(if up { CursorMove::Up } else { CursorMove::Down });
        self.area.cursor() != before
    }

    pub fn key(&mut self, event: KeyEvent) {
        self.protect_marks();
        let (before, after) = self.around_cursor();
        let is_control = event.modifiers == KeyModifiers::CONTROL;
        // The widget steps by code point, which would split an emoji or an accent from its letter.
        let unit = match event.code {
            KeyCode::Char('u') if is_control => {
                self.area.delete_line_by_head();
                return;
            }
            KeyCode::Char('_' | '7' | '/') if is_control => {
                self.area.undo();
                return;
            }
            KeyCode::Enter | KeyCode::Tab if self.one_line => return,
            KeyCode::Char('m' | 'j') if is_control && self.one_line => return,
            KeyCode::Char(character) if character.is_control() => return,
            _ if !event.modifiers.is_empty() || self.area.is_selecting() => None,
            KeyCode::Backspace | KeyCode::Left => before.graphemes(true).next_back(),
            KeyCode::Delete | KeyCode::Right => after.graphemes(true).next(),
            _ => None,
        };
        for _ in 0..unit.map_or(1, |unit| unit.chars().count()) {
            self.area.input(event);
        }
    }

    pub fn height(&mut self, width: u16) -> usize {
        self.area.measure(width.max(1)).content_rows.max(1).into()
    }

    /// Returns where the cursor is.
    pub fn draw(&mut self, style: Style, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        if area.width < 2 || area.height == 0 {
            return None;
        }
        self.area.set_style(style);
        (&self.area).render(area, buffer);
        // The draft keeps its emoji, and the screen shows forms whose width no terminal disputes.
        for position in area.positions() {
            let cell = &mut buffer[position];
            if !cell.symbol().is_ascii() {
                let safe = clean(cell.symbol()).graphemes(true).next().unwrap_or(" ").to_owned();
                cell.set_symbol(&safe);
            }
        }
        self.area.rendered_cursor_position().or(Some(area.as_position()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn any_key() -> impl Strategy<Value = KeyEvent> {
        use KeyCode::*;
        let plain =
            [Left, Left, Right, Home, End, Backspace, Delete, Char('!')].map(KeyEvent::from);
        let with = |modifiers| move |letter| KeyEvent::new(Char(letter), modifiers);
        let control = "wkuybfdh_".chars().map(with(KeyModifiers::CONTROL));
        let alt = "bfd".chars().map(with(KeyModifiers::ALT));
        let select = [KeyEvent::new(Left, KeyModifiers::SHIFT)];
        prop::sample::select(Vec::from_iter(
            plain.into_iter().chain(control).chain(alt).chain(select),
        ))
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn a_long_paste_is_there_whole_or_not_at_all(keys in prop::collection::vec(any_key(), 1..12)) {
            let log = "0123456789\n".repeat(1000);
            let mut editor = Editor::multi_line();
            ["é ", &log, " é"].into_iter().for_each(|text| editor.paste(text));
            prop_assert!(editor.text().contains(&log));
            keys.into_iter().for_each(|key| editor.key(key));
            let rest = editor.text().replace(&log, "");
            prop_assert!(rest.chars().all(|left| "é !".contains(left)), "{rest:?}");
        }
    }
}
