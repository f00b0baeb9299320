//! The body of the full-screen review: where it is scrolled to, and how it is laid out.

mod chrome;
mod marks;
#[cfg(test)]
mod tests;

use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};

use self::chrome::{Areas, Position};
use self::marks::Drawn;
pub use self::marks::{Marks, Tag};
use super::diff::{Layout, Shape, View};
use super::keymap::{Action, Scope};
use super::look::{Hint, Look, cells, put, row, scrolled_to};
use super::text::{Highlighter, paint};
use super::theme::Theme;
use crate::diff::{CONTEXT, FileDiff, MAX_CONTEXT, Piece, Sign, pieces};

const CONTEXT_STEPS: [usize; 4] = [CONTEXT, 10, 30, MAX_CONTEXT];
/// From this width, the review opens side by side.
const SPLIT_BY_DEFAULT: u16 = 140;
/// Below this width, two columns would hold next to nothing.
const MIN_SPLIT_WIDTH: u16 = 40;
const POINTER_WIDTH: u16 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    Lines(isize),
    Pages(isize),
    Top,
    Bottom,
    NextHunk,
    PreviousHunk,
    NextFile,
    PreviousFile,
    ToggleSplit,
    MoreContext,
    LessContext,
}

impl Move {
    pub fn of(action: Action) -> Option<Move> {
        Some(match action {
            Action::Down => Move::Lines(1),
            Action::Up => Move::Lines(-1),
            Action::PageDown => Move::Pages(1),
            Action::PageUp => Move::Pages(-1),
            Action::Top => Move::Top,
            Action::Bottom => Move::Bottom,
            Action::NextHunk => Move::NextHunk,
            Action::PreviousHunk => Move::PreviousHunk,
            Action::NextFile => Move::NextFile,
            Action::PreviousFile => Move::PreviousFile,
            Action::Split => Move::ToggleSplit,
            Action::MoreContext => Move::MoreContext,
            Action::LessContext => Move::LessContext,
            _ => return None,
        })
    }

    pub fn hints(files: usize, look: &Look) -> Vec<Hint> {
        let key = |action| look.keymap.key(Scope::Review, action);
        let pair = |first, second, label: &str| {
            (format!("{} {}", key(first), key(second)), label.to_owned())
        };
        let mut hints = vec![pair(Action::Down, Action::Up, "scroll")];
        if files > 0 {
            hints.push(pair(Action::PreviousHunk, Action::NextHunk, "hunk"));
            hints.extend((files > 1).then(|| (key(Action::NextFile), "file".to_owned())));
            hints.extend([
                (key(Action::Split), "split".to_owned()),
                pair(Action::MoreContext, Action::LessContext, "context"),
            ]);
        }
        hints
    }
}

pub struct Review {
    pub marks: Marks,
    layout: Layout,
    pieces: Vec<Piece>,
    outdated: bool,
    /// The row that the user went to. It is at the top, unless the diff ends too soon for that.
    cursor: usize,
    /// In a review that points at a row: the first row shown. The cursor moves within the view.
    view: Option<usize>,
    /// `None` until the user chooses.
    split: Option<bool>,
    context_step: usize,
    /// As last drawn, for keys that arrive between frames.
    size: Size,
}

impl Review {
    pub fn new() -> Review {
        Review {
            marks: Marks::default(),
            layout: Layout::new(&[], Shape { width: 0, context: CONTEXT, view: View::Unified }),
            pieces: Vec::new(),
            outdated: true,
            cursor: 0,
            view: None,
            split: None,
            context_step: 0,
            size: Size::new(80, 24),
        }
    }

    /// A review with a marked row, which keys act on.
    pub fn pointing() -> Review {
        Review { view: Some(0), ..Review::new() }
    }

    pub fn is_pointing(&self) -> bool {
        self.view.is_some()
    }

    /// The index of the marked row's file, and that of its line unless it is a heading.
    pub fn pointed(&self) -> (usize, Option<usize>) {
        (self.layout.anchor_at(self.cursor).0.file, self.layout.indexes_on(self.cursor).next())
    }

    /// As [`Review::pointed`], but the row above a hunk stands for its first changed line.
    pub fn meant(&self, files: &[FileDiff]) -> (usize, Option<usize>) {
        let (file, line) = self.pointed();
        let piece = self.pointed_piece().filter(|_| !self.layout.files.contains(&self.cursor));
        let is_changed = |index: &usize| {
            let line = files.get(file).and_then(|file| file.lines.get(*index));
            line.is_some_and(|line| line.sign != Sign::Same)
        };
        (file, line.or_else(|| piece?.lines.find(is_changed)))
    }

    /// The hunk that the marked row is in, or else the next one of its file, or the last.
    pub fn pointed_piece(&self) -> Option<Piece> {
        let (anchor, _) = self.layout.anchor_at(self.cursor);
        let own = || self.pieces.iter().filter(|piece| piece.file == anchor.file);
        own().find(|piece| anchor.line < piece.lines.end).or(own().next_back()).cloned()
    }

    /// Goes to the next row that has what is sought, round the end. Tells whether there is one.
    pub fn seek(&mut self, files: &[FileDiff], is_backward: bool) -> bool {
        let (rows, sought) = (self.layout.len(), &self.marks.sought);
        let has_it = |row: &usize| {
            let (anchor, offset) = self.layout.anchor_at(*row);
            let Some(file) = files.get(anchor.file) else { return false };
            let mut lines = self.layout.indexes_on(*row).filter_map(|index| file.lines.get(index));
            let is_first =
                offset == 0 || !self.layout.indexes_on(row - 1).eq(self.layout.indexes_on(*row));
            self.layout.files.contains(row) && file.path.to_lowercase().contains(sought)
                || is_first && lines.any(|line| line.text.to_lowercase().contains(sought))
        };
        let nth = |step: usize| (self.cursor + if is_backward { rows - step } else { step }) % rows;
        let found = (1..=rows).map(nth).find(has_it);
        self.cursor = found.unwrap_or(self.cursor);
        found.is_some()
    }

    /// Whether the last frame had more than headings and notes, where there is more.
    pub fn shows_code(&self, files: &[FileDiff]) -> bool {
        let height = Areas::new(Rect::from(self.size), files).code.height.into();
        let top = self.top(height);
        let is_code = |row| matches!(self.layout.line_on(row, files), Some((_, Some(_))));
        top + height >= self.layout.len() || (top..top + height).any(is_code)
    }

    /// Lays the files out again before they are next used, and keeps the position.
    pub fn files_changed(&mut self) {
        self.outdated = true;
    }

    pub fn apply(&mut self, step: Move, files: &[FileDiff]) {
        let height = usize::from(
            self.refresh(files, Rect::new(0, 0, self.size.width, self.size.height)).code.height,
        )
        .max(1);
        let page = (height - 1).max(1) as isize;
        let cursor = self.cursor;
        let next =
            |rows: &[usize]| rows.iter().copied().find(|row| *row > cursor).unwrap_or(cursor);
        let previous =
            |rows: &[usize]| rows.iter().copied().rfind(|row| *row < cursor).unwrap_or(0);
        match step {
            Move::Lines(lines) if self.view.is_some() => {
                self.cursor =
                    cursor.saturating_add_signed(lines).min(self.layout.len().saturating_sub(1));
                self.view = Some(scrolled_to(self.cursor, self.view.unwrap_or(0), cells(height)));
                return;
            }
            Move::Lines(lines) => self.scroll(lines, height),
            Move::Pages(pages) => self.scroll(pages.saturating_mul(page), height),
            Move::Top => self.cursor = 0,
            Move::Bottom => self.cursor = self.layout.len().saturating_sub(1),
            Move::NextHunk => self.cursor = next(&self.layout.hunks),
            Move::PreviousHunk => self.cursor = previous(&self.layout.hunks),
            Move::NextFile => self.cursor = next(&self.layout.files),
            Move::PreviousFile => self.cursor = previous(&self.layout.files),
            Move::ToggleSplit => self.split = Some(!self.wants_split()),
            Move::MoreContext => {
                self.context_step = (self.context_step + 1).min(CONTEXT_STEPS.len() - 1)
            }
            Move::LessContext => self.context_step = self.context_step.saturating_sub(1),
        }
        self.view = self.view.map(|_| self.cursor);
    }

    pub fn draw(
        &mut self,
        files: &[FileDiff],
        area: Rect,
        buffer: &mut Buffer,
        theme: &Theme,
        highlighter: &mut Highlighter,
    ) {
        let area = area.intersection(buffer.area);
        if area.is_empty() {
            return;
        }
        self.size = area.as_size();
        let areas = self.refresh(files, area);
        let height = usize::from(areas.code.height);
        let top = self.top(height);
        let rows = self.layout.rows(files, top..top + height, theme, highlighter);
        for (row, area) in rows.iter().zip(areas.code.rows()) {
            paint(row, area, buffer);
        }
        let pointed = self.view.and_then(|_| self.pointed_piece());
        for (number, area) in (top..top + rows.len()).zip(areas.code.rows()) {
            let lines = Vec::from_iter(self.layout.indexes_on(number));
            let file = self.layout.anchor_at(number).0.file;
            let is_pointed =
                |it: &Piece| it.file == file && lines.iter().any(|line| it.lines.contains(line));
            let is_pointed = self.pieces.len() > 1 && pointed.as_ref().is_some_and(is_pointed);
            let is_same_file = number > 0 && self.layout.anchor_at(number - 1).0.file == file;
            let continues = is_same_file
                && !lines.is_empty()
                && self.layout.indexes_on(number - 1).eq(lines.iter().copied());
            let is_heading = self.layout.files.get(file) == Some(&number);
            self.marks.draw(
                &Drawn { area, file, lines, is_heading, continues },
                files,
                buffer,
                theme,
            );
            if is_pointed {
                buffer.set_string(area.x, area.y, "▏", theme.accent);
            }
        }
        if self.view.is_some() && !rows.is_empty() {
            let marked = row(areas.code, self.cursor - top);
            buffer.set_style(
                Rect { width: marked.width.min(POINTER_WIDTH), ..marked },
                theme.selection,
            );
            put(
                ratatui::text::Line::styled("▌", theme.accent),
                Rect { width: marked.width.min(1), ..marked },
                buffer,
            );
        }
        let reached = |rows: &[usize]| rows.partition_point(|row| *row <= self.cursor);
        let position = Position {
            file: reached(&self.layout.files).saturating_sub(1),
            hunk: reached(&self.layout.hunks).max(1),
            hunks: self.layout.hunks.len(),
            shown: top..top + rows.len(),
            rows: self.layout.len(),
            context: self.layout.shape.context,
        };
        areas.draw(files, &self.marks, &position, buffer, theme);
    }

    fn first_change(&self, files: &[FileDiff]) -> Option<usize> {
        (0..self.layout.len()).find(|row| {
            matches!(self.layout.line_on(*row, files), Some((_, Some(line))) if line.sign != Sign::Same)
        })
    }

    fn wants_split(&self) -> bool {
        self.split.unwrap_or(self.size.width >= SPLIT_BY_DEFAULT)
    }

    fn top(&self, height: usize) -> usize {
        let top =
            self.view.map_or(self.cursor, |view| scrolled_to(self.cursor, view, cells(height)));
        top.min(self.layout.len().saturating_sub(height))
    }

    fn scroll(&mut self, rows: isize, height: usize) {
        let last_top = self.layout.len().saturating_sub(height);
        let top = self.top(height).saturating_add_signed(rows).min(last_top);
        self.cursor = if rows < 0 { top } else { top.max(self.cursor) };
    }

    /// Brings the layout up to date, with the cursor on the same line as before.
    fn refresh(&mut self, files: &[FileDiff], area: Rect) -> Areas {
        let areas = Areas::new(area, files);
        let split = self.wants_split() && areas.code.width >= MIN_SPLIT_WIDTH;
        let shape = Shape {
            width: areas.code.width.into(),
            context: CONTEXT_STEPS[self.context_step],
            view: if split { View::Split } else { View::Unified },
        };
        if self.outdated || shape != self.layout.shape {
            let (anchor, offset) = self.layout.anchor_at(self.cursor);
            let is_first = self.layout.len() == 0;
            self.layout = Layout::new(files, shape);
            self.pieces = pieces(files);
            self.cursor = self.layout.row_of(anchor, offset);
            if is_first && self.view.is_some() {
                self.cursor = self.first_change(files).unwrap_or(0);
            }
            self.outdated = false;
        }
        areas
    }
}
