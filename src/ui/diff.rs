//! Diffs as rows. The layout counts every row, and only those asked for are coloured.

mod code;
mod layout;
mod notes;
mod painter;
#[cfg(test)]
pub(super) mod tests;
mod words;

use std::ops::Range;

pub(super) use self::layout::{Layout, Shape, View};
use super::text::{Highlighter, Row};
use super::theme::Theme;
use crate::diff::{CONTEXT, FileDiff};

/// A unified diff for an approval card or a transcript.
pub struct DiffRows {
    layout: Layout,
}

impl DiffRows {
    pub fn new(files: &[FileDiff], width: usize, file_headers: bool) -> DiffRows {
        let shape = Shape { width, context: CONTEXT, view: View::Card { file_headers } };
        DiffRows { layout: Layout::new(files, shape) }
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
