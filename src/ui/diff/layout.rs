//! Which part of which file is on which row. Knows no colours.

use std::ops::Range;

use super::code::Code;
use super::notes::{self, Note};
use crate::diff::{FileDiff, Line, Sign};

/// Narrower than this, line numbers give way to the code.
const MIN_CODE_WIDTH: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub width: usize,
    pub context: usize,
    pub view: View,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum View {
    Card { file_headers: bool },
    Unified,
    Split,
}

/// A place in a diff that means the same in every layout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Anchor {
    pub file: usize,
    /// In the file that a move would destroy.
    pub displaced: bool,
    pub line: usize,
}

impl Anchor {
    pub(super) fn file_in(self, files: &[FileDiff]) -> Option<&FileDiff> {
        let file = files.get(self.file)?;
        if self.displaced { file.displaced.as_deref() } else { Some(file) }
    }
}

/// The measures of one column of code.
#[derive(Clone, Copy)]
pub(super) struct Column {
    pub width: usize,
    /// How many line numbers a row has: none, one, or both old and new.
    pub numbers: usize,
    pub digits: usize,
    /// The file mixes LF and CRLF, so a changed line shows its carriage return.
    pub endings: bool,
}

impl Column {
    fn new(width: usize, numbers: usize, digits: usize, endings: bool) -> Column {
        let column = Column { width, numbers, digits, endings };
        if numbers > 0 && width < column.gutter() + MIN_CODE_WIDTH {
            return Column::new(width, numbers - 1, digits, endings);
        }
        column
    }

    /// The numbers, then the sign, each with a space after it.
    pub fn gutter(self) -> usize {
        self.numbers * (self.digits + 1) + 2
    }

    pub fn code_width(self) -> usize {
        self.width.saturating_sub(self.gutter()).max(1)
    }

    fn height(self, line: &Line) -> usize {
        Code::new(line, self.endings).height(self.code_width())
    }
}

pub(super) enum Part {
    Note(Note),
    /// The anchor's line, and the one that it replaces or is replaced by.
    Line {
        partner: Option<usize>,
        column: Column,
    },
    Pair {
        old: Option<usize>,
        new: Option<usize>,
        column: Column,
    },
}

pub(super) struct Entry {
    pub anchor: Anchor,
    pub rows: Range<usize>,
    pub part: Part,
}

pub struct Layout {
    pub shape: Shape,
    /// The first row of each file.
    pub files: Vec<usize>,
    /// The row to jump to for each hunk: its separator, or its file's header.
    pub hunks: Vec<usize>,
    entries: Vec<Entry>,
}

impl Layout {
    pub fn new(files: &[FileDiff], shape: Shape) -> Layout {
        let mut layout =
            Layout { shape, files: Vec::new(), hunks: Vec::new(), entries: Vec::new() };
        for (index, file) in files.iter().enumerate() {
            let anchor = Anchor { file: index, ..Anchor::default() };
            if let Some(last) = layout.entries.last() {
                layout.push_notes(last.anchor, vec![Note::default()]);
            }
            layout.files.push(layout.len());
            layout.push_file(file, anchor, notes::introduction(file, shape));
            if let Some(displaced) = &file.displaced {
                let anchor = Anchor { displaced: true, ..anchor };
                layout.push_file(displaced, anchor, notes::displacement(displaced, shape.width));
            }
        }
        layout
    }

    pub fn len(&self) -> usize {
        self.entries.last().map_or(0, |entry| entry.rows.end)
    }

    /// What is on a row, and how many rows of it lie above.
    pub fn anchor_at(&self, row: usize) -> (Anchor, usize) {
        let Some(entry) = self.entries_on(&(row..row + 1)).first() else {
            return Default::default();
        };
        (entry.anchor, row - self.row_of(entry.anchor, 0))
    }

    /// The reverse of [`Layout::anchor_at`]. A line that is now folded away gives the next one.
    pub fn row_of(&self, anchor: Anchor, offset: usize) -> usize {
        let after = &self.entries[self.entries.partition_point(|entry| entry.anchor < anchor)..];
        let Some(first) = after.first() else { return self.len().saturating_sub(1) };
        let last = after.iter().take_while(|entry| entry.anchor == anchor).last();
        last.map_or(first.rows.start, |last| (first.rows.start + offset).min(last.rows.end - 1))
    }

    /// The indexes of the lines on a row: none on a heading, and the new one first of two.
    pub fn indexes_on(&self, row: usize) -> impl Iterator<Item = usize> {
        let entry = self.entries_on(&(row..row + 1)).first().filter(|it| !it.anchor.displaced);
        let indexes = entry.map(|entry| match entry.part {
            Part::Note(_) => [None, None],
            Part::Line { .. } => [Some(entry.anchor.line), None],
            Part::Pair { old, new, .. } => [new, old],
        });
        indexes.into_iter().flatten().flatten()
    }

    /// Of two lines side by side, the new one.
    pub fn line_on<'a>(
        &self,
        row: usize,
        files: &'a [FileDiff],
    ) -> Option<(&'a FileDiff, Option<&'a Line>)> {
        let entry = self.entries_on(&(row..row + 1)).first()?;
        let file = entry.anchor.file_in(files)?;
        let index = match entry.part {
            Part::Note(_) => None,
            Part::Line { .. } => Some(entry.anchor.line),
            Part::Pair { old, new, .. } => new.or(old),
        };
        Some((file, index.and_then(|index| file.lines.get(index))))
    }

    pub(super) fn entries_on(&self, rows: &Range<usize>) -> &[Entry] {
        let from = self.entries.partition_point(|entry| entry.rows.end <= rows.start);
        let to = self.entries.partition_point(|entry| entry.rows.start < rows.end);
        if rows.is_empty() { &[] } else { &self.entries[from..to] }
    }

    fn push(&mut self, anchor: Anchor, height: usize, part: Part) {
        let start = self.len();
        self.entries.push(Entry { anchor, rows: start..start + height, part });
    }

    fn push_notes(&mut self, anchor: Anchor, notes: Vec<Note>) {
        for note in notes {
            self.push(anchor, 1, Part::Note(note));
        }
    }

    fn push_file(&mut self, file: &FileDiff, anchor: Anchor, introduction: Vec<Note>) {
        let top = self.len();
        self.push_notes(anchor, introduction);
        let (column, split) = self.column(file);
        let mut previous: Option<&Line> = None;
        for hunk in file.hunks(self.shape.context) {
            let lines = &file.lines[hunk.clone()];
            self.hunks.push(if previous.is_some() { self.len() } else { top });
            if let Some(previous) = previous {
                let hidden = lines[0].old.saturating_sub(previous.next_numbers().0);
                let gap = notes::gap(file.numbered.then_some(hidden), self.shape);
                self.push_notes(Anchor { line: hunk.start, ..anchor }, vec![gap]);
            }
            previous = lines.last();
            let mut start = hunk.start;
            for run in lines.chunk_by(|a, b| a.sign == b.sign || (a.sign, b.sign) == REPLACED) {
                let run_anchor = Anchor { line: start, ..anchor };
                if split {
                    self.push_side_by_side(run, run_anchor, column);
                } else {
                    self.push_stacked(run, run_anchor, column);
                }
                start += run.len();
            }
        }
        let end = Anchor { line: file.lines.len(), ..anchor };
        self.push_notes(end, notes::cut(file, self.shape.width));
    }

    /// The file's column, and whether there are two of them.
    fn column(&self, file: &FileDiff) -> (Column, bool) {
        let has = |test: &dyn Fn(&Line) -> bool| file.lines.iter().any(test);
        let highest = file.lines.iter().map(|line| line.old.max(line.new)).max().unwrap_or(1);
        let endings = has(&|line| line.text.ends_with("\r\n"))
            && has(&|line| line.text.len() == line.body().len() + 1);
        let two_sided =
            has(&|line| line.sign != Sign::Added) && has(&|line| line.sign != Sign::Removed);
        let digits = highest.to_string().len();
        let Shape { width, view, .. } = self.shape;
        let (width, numbers, digits) = match view {
            View::Card { .. } => (width, 1, digits),
            View::Unified => (width, 2, digits.max(3) + 1),
            View::Split if two_sided => (width.saturating_sub(1) / 2, 1, digits.max(3) + 1),
            View::Split => (width, 1, digits.max(3) + 1),
        };
        let numbers = if file.numbered { numbers } else { 0 };
        (Column::new(width, numbers, digits, endings), view == View::Split && two_sided)
    }

    fn push_stacked(&mut self, run: &[Line], anchor: Anchor, column: Column) {
        let removed = count_removed(run);
        for (offset, line) in run.iter().enumerate() {
            let partner = match line.sign {
                Sign::Same => None,
                Sign::Removed => Some(offset + removed).filter(|added| *added < run.len()),
                Sign::Added => Some(offset - removed).filter(|old| *old < removed),
            };
            let part = Part::Line { partner: partner.map(|offset| anchor.line + offset), column };
            self.push(Anchor { line: anchor.line + offset, ..anchor }, column.height(line), part);
        }
    }

    fn push_side_by_side(&mut self, run: &[Line], anchor: Anchor, column: Column) {
        let removed = count_removed(run);
        for offset in 0..removed.max(run.len() - removed) {
            let old = Some(offset).filter(|old| *old < removed || !run[0].is_change());
            let new = Some(offset + removed).filter(|new| *new < run.len());
            let heights =
                [old, new].into_iter().flatten().map(|offset| column.height(&run[offset]));
            let [old, new] = [old, new].map(|side| side.map(|offset| anchor.line + offset));
            let anchor = Anchor { line: anchor.line + offset, ..anchor };
            self.push(anchor, heights.max().unwrap_or(1), Part::Pair { old, new, column });
        }
    }
}

/// The one change of sign within a run: removed lines, then those that take their place.
const REPLACED: (Sign, Sign) = (Sign::Removed, Sign::Added);

fn count_removed(run: &[Line]) -> usize {
    run.partition_point(|line| line.sign == Sign::Removed)
}
