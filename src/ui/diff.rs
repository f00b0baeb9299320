//! Diffs as rows. The layout counts every row, and only those asked for are coloured.

mod code;
mod layout;
mod notes;
mod painter;
#[cfg(test)]
pub(super) mod tests;
mod words;

use std::ops::Range;

use self::layout::Anchor;
pub(super) use self::layout::{Layout, Shape, View};
use super::text::{Highlighter, Row};
use super::theme::Theme;
use crate::diff::{CONTEXT, FileDiff, Sign};

/// A unified diff for an approval card or a transcript.
pub struct DiffRows {
    layout: Layout,
}

impl DiffRows {
    pub fn new(files: &[FileDiff], width: usize, file_headers: bool) -> DiffRows {
        DiffRows::within(files, width, file_headers, usize::MAX).0
    }

    /// Gives up context until the changes fit in `room` rows, and tells whether it had to.
    pub fn within(
        files: &[FileDiff],
        width: usize,
        file_headers: bool,
        room: usize,
    ) -> (DiffRows, bool) {
        let with = |context| {
            Layout::new(files, Shape { width, context, view: View::Card { file_headers } })
        };
        let changes = files.iter().flat_map(|file| &file.lines).filter(|line| line.is_change());
        let contexts = (1..=CONTEXT).rev().filter(|_| changes.clone().nth(room).is_none());
        let layout =
            contexts.map(with).find(|layout| layout.len() <= room).unwrap_or_else(|| with(0));
        let is_tight = layout.shape.context < CONTEXT;
        (DiffRows { layout }, is_tight)
    }

    /// The rows of the first file's first added line.
    pub fn first_added(&self, files: &[FileDiff]) -> Option<Range<usize>> {
        let line = files.first()?.lines.iter().position(|line| line.sign == Sign::Added)?;
        let anchor = Anchor { line, ..Anchor::default() };
        Some(self.layout.row_of(anchor, 0)..self.layout.row_of(anchor, usize::MAX / 2) + 1)
    }

    pub fn len(&self) -> usize {
        self.layout.len()
    }

    /// `files` must be those given to [`DiffRows::new`]. Rows past the end are left out.
    pub fn rows(
        &self,
        files: &[FileDiff],
        range: Range<usize>,
        theme: &Theme,
        highlighter: &mut Highlighter,
    ) -> Vec<Row> {
        self.layout.rows(files, range, theme, highlighter)
    }
}
