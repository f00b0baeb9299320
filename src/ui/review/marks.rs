//! What a screen lays over the rows of a review: dropped hunks, comments and what was searched for.

use std::collections::BTreeMap;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Modifier, Style};

use crate::diff::{FileDiff, Piece};
use crate::text::{clean, truncate};
use crate::ui::look::{badge, put};
use crate::ui::theme::Theme;

#[derive(Default)]
pub struct Marks {
    pub dropped: Vec<Piece>,
    /// A word for each of these files, such as "seen".
    pub tags: BTreeMap<usize, Tag>,
    /// By the index of a file and that of its line. Without a line, it is on the file's heading.
    pub comments: BTreeMap<(usize, Option<usize>), String>,
    /// In lower case.
    pub sought: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tag {
    Seen,
    Dropped,
    Amended,
    Unaccounted,
}

impl Tag {
    pub fn looks(self, theme: &Theme) -> (&'static str, Style) {
        match self {
            Tag::Seen => ("✓ seen", theme.ok),
            Tag::Dropped => ("dropped", theme.error),
            Tag::Amended => ("amended", theme.accent),
            Tag::Unaccounted => ("by no tool call", theme.attention),
        }
    }
}

/// One row as it was drawn.
pub struct Drawn {
    pub area: Rect,
    pub file: usize,
    pub lines: Vec<usize>,
    pub is_heading: bool,
    /// The row goes on with the lines of the one above it.
    pub continues: bool,
}

impl Marks {
    pub(super) fn draw(&self, row: &Drawn, files: &[FileDiff], buffer: &mut Buffer, theme: &Theme) {
        let Drawn { area, file, ref lines, is_heading, continues } = *row;
        let holds =
            |piece: &Piece| piece.file == file && lines.iter().any(|it| piece.lines.contains(it));
        let mut label = None;
        if self.dropped.iter().any(holds) {
            let is_change =
                |index: &usize| files[file].lines.get(*index).is_some_and(|it| it.is_change());
            for cell in area.positions() {
                let struck = lines.iter().any(is_change) && buffer[cell].symbol() != " ";
                let style = Style::reset().patch(theme.dim);
                buffer[cell].set_style(if struck {
                    style.add_modifier(Modifier::CROSSED_OUT)
                } else {
                    style
                });
            }
            // Colour alone must not tell it, so each changed line says so.
            label = lines.iter().any(is_change).then(|| badge("dropped", theme.error));
        }
        self.mark_sought(area, buffer, theme);
        let places = lines.iter().map(|line| Some(*line)).chain(is_heading.then_some(None));
        let comment = places.into_iter().find_map(|line| self.comments.get(&(file, line)));
        // A comment covers no more of its line than its mark needs.
        let cells = (area.x..area.right()).rev().map(|x| buffer[(x, area.y)].symbol());
        let room = cells.take_while(|symbol| *symbol == " ").count().saturating_sub(5);
        let label_of = |text: &String| match room {
            0..4 => "◆".into(),
            _ => format!("◆ {}", truncate(&clean(text), room)),
        };
        let comment = comment.map(|text| badge(&label_of(text), theme.accent));
        let tag = self.tags.get(&file).filter(|_| is_heading).map(|tag| tag.looks(theme));
        if let Some(label) =
            label.or(comment).or(tag.map(|(word, style)| badge(word, style))).filter(|_| !continues)
        {
            let width = (label.width() as u16).min(area.width);
            let place = Rect { x: area.right() - width, width, ..area };
            buffer.set_style(place, Style::reset());
            put(label.into(), place, buffer);
        }
    }

    fn mark_sought(&self, area: Rect, buffer: &mut Buffer, theme: &Theme) {
        if self.sought.is_empty() {
            return;
        }
        let (mut text, mut cells) = (String::new(), Vec::new());
        for cell in area.positions() {
            text += &buffer[cell].symbol().to_lowercase();
            cells.resize(text.len(), cell);
        }
        for (start, found) in text.match_indices(&self.sought) {
            for cell in &cells[start..start + found.len()] {
                buffer[*cell].set_style(theme.attention.add_modifier(Modifier::REVERSED));
            }
        }
    }
}
