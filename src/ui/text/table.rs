//! Fits a markdown table to a width. It has no outer frame, so a part of one needs no ending.

use std::{iter, mem};

use pulldown_cmark::Alignment;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::Row;
use super::measure::spans_width;
use super::wrap::{wrap, wrap_trimmed};
use crate::session::segment::TABLE_SAMPLE_BYTES;

const DIVIDER: &str = " │ ";
const DIVIDER_WIDTH: usize = 3;
/// Rather than squeeze a column below this, each cell gets a row of its own.
const MIN_COLUMN_WIDTH: usize = 6;
/// Room for the rows of a long table that come after the sample.
const SPARE_COLUMN_WIDTH: usize = 6;

/// The lines of a cell: more than one where it has a `<br>`.
type Cell = Vec<Vec<Span<'static>>>;

pub struct Table {
    alignments: Vec<Alignment>,
    start: usize,
    /// The header comes first.
    records: Vec<Record>,
    cell: Cell,
}

struct Record {
    start: usize,
    cells: Vec<Cell>,
}

impl Table {
    /// `start`, here and below, is an offset in the source.
    pub fn new(alignments: Vec<Alignment>, start: usize) -> Self {
        Self { alignments, start, records: Vec::new(), cell: Cell::new() }
    }

    pub fn start_record(&mut self, start: usize) {
        self.records.push(Record { start, cells: Vec::new() });
    }

    pub fn push_line(&mut self, line: Vec<Span<'static>>) {
        self.cell.push(line);
    }

    pub fn end_cell(&mut self) {
        if let Some(record) = self.records.last_mut() {
            record.cells.push(mem::take(&mut self.cell));
        }
    }

    pub fn extend_last_cell(&mut self, more: Vec<Span<'static>>) {
        let last = self.records.last_mut().and_then(|record| record.cells.last_mut()?.last_mut());
        if let Some(line) = last {
            line.extend(more);
        }
    }

    /// The rows of the records that start at `shown_from` or later.
    pub fn rows(&self, shown_from: usize, width: usize, lines: Style) -> Vec<Row> {
        let natural = self.natural_widths();
        let columns = self.fit(&natural, width);
        let squeezed = columns.as_ref().is_none_or(|columns| {
            iter::zip(columns, &natural).any(|(given, wanted)| given < wanted)
        });
        let mut rows = Vec::new();
        for (index, record) in self.records.iter().enumerate() {
            if record.start < shown_from {
                continue;
            }
            match &columns {
                Some(columns) => {
                    // Once cells wrap, it takes a rule to tell where a record ends.
                    if index == 1 || index > 1 && squeezed {
                        rows.push(rule(columns, lines));
                    }
                    rows.extend(self.side_by_side(record, columns, lines));
                }
                None if index == 0 && self.records.len() > 1 => {}
                None => {
                    rows.extend((index > 1).then(|| rule(&[width], lines)));
                    rows.extend(self.stacked(record, index > 0, width));
                }
            }
        }
        rows
    }

    fn is_sampled(&self, record: &Record) -> bool {
        record.start < self.start + TABLE_SAMPLE_BYTES
    }

    fn natural_widths(&self) -> Vec<usize> {
        let mut widths = vec![1; self.alignments.len()];
        for record in self.records.iter().take_while(|record| self.is_sampled(record)) {
            for (width, cell) in iter::zip(&mut widths, &record.cells) {
                *width = cell.iter().map(|line| spans_width(line)).fold(*width, usize::max);
            }
        }
        widths
    }

    /// Narrow columns get what they want, and the others share the rest.
    fn fit(&self, natural: &[usize], width: usize) -> Option<Vec<usize>> {
        let mut room = width.checked_sub(DIVIDER_WIDTH * natural.len().saturating_sub(1))?;
        let mut narrowest_first: Vec<usize> = (0..natural.len()).collect();
        narrowest_first.sort_by_key(|&column| natural[column]);
        let mut widths = natural.to_vec();
        for (done, column) in narrowest_first.into_iter().enumerate() {
            let share = room / (natural.len() - done);
            if share < natural[column].min(MIN_COLUMN_WIDTH) {
                return None;
            }
            widths[column] = natural[column].min(share);
            room -= widths[column];
        }
        if self.records.last().is_some_and(|last| !self.is_sampled(last)) {
            let spare = room.checked_div(widths.len())?.min(SPARE_COLUMN_WIDTH);
            widths.iter_mut().for_each(|width| *width += spare);
        }
        Some(widths)
    }

    fn side_by_side(&self, record: &Record, columns: &[usize], lines: Style) -> Vec<Row> {
        let wrap_cell = |(cell, &width): (&Cell, &usize)| {
            cell.iter().flat_map(|line| wrap_trimmed(line, width)).collect::<Vec<_>>().into_iter()
        };
        let mut cells: Vec<_> = iter::zip(&record.cells, columns).map(wrap_cell).collect();
        let height = cells.iter().map(ExactSizeIterator::len).max().unwrap_or(0);
        let next_row = || {
            let mut spans = Vec::new();
            for (column, cell) in cells.iter_mut().enumerate() {
                let content = cell.next().unwrap_or_default().line.spans;
                let slack = columns[column].saturating_sub(spans_width(&content));
                let before = match self.alignments[column] {
                    Alignment::Right => slack,
                    Alignment::Center => slack / 2,
                    Alignment::Left | Alignment::None => 0,
                };
                spans.extend(padding(before));
                spans.extend(content);
                if column + 1 < columns.len() {
                    spans.extend(padding(slack - before));
                    spans.push(Span::styled(DIVIDER, lines));
                }
            }
            Row { line: Line::from(spans), ..Row::default() }
        };
        iter::repeat_with(next_row).take(height).collect()
    }

    fn stacked(&self, record: &Record, labelled: bool, width: usize) -> Vec<Row> {
        let one_line = |cell: &Cell| cell.join(&Span::raw(" "));
        let cells = iter::zip(&self.records[0].cells, &record.cells).flat_map(|(header, cell)| {
            let mut spans = if labelled { one_line(header) } else { Vec::new() };
            spans.extend(spans.last().map(|label| Span::styled(": ", label.style)));
            spans.extend(one_line(cell));
            wrap(&spans, width)
        });
        cells.collect()
    }
}

fn padding(width: usize) -> Option<Span<'static>> {
    (width > 0).then(|| Span::raw(" ".repeat(width)))
}

fn rule(columns: &[usize], style: Style) -> Row {
    let pieces: Vec<_> = columns.iter().map(|&width| "─".repeat(width)).collect();
    Row { line: Span::styled(pieces.join("─┼─"), style).into(), ..Row::default() }
}
