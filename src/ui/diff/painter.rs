//! Colouring the rows of a layout that are on screen.

use std::collections::HashMap;
use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::code::{Code, Mark};
use super::layout::{Anchor, Column, Entry, Layout, Part};
use super::words;
use crate::diff::{self, FileDiff, Sign};
use crate::text::width;
use crate::ui::text::{Highlighter, Row, clip};
use crate::ui::theme::Theme;

/// Highlighting starts afresh at each multiple of this many lines, which bounds the cost of a
/// jump, and keeps a line's colours the same however it was scrolled to.
const BLOCK: usize = 128;
/// Longer lines are not worth copying for the highlighter, which leaves them plain.
const MAX_HIGHLIGHTED_BYTES: usize = 500;

impl Layout {
    pub fn rows(
        &self,
        files: &[FileDiff],
        range: Range<usize>,
        theme: &Theme,
        highlighter: &mut Highlighter,
    ) -> Vec<Row> {
        let mut painter = Painter { files, theme, highlighter, syntax: HashMap::new() };
        let mut rows = Vec::new();
        // Backwards, because highlighting a line also highlights those before it.
        for entry in self.entries_on(&range).iter().rev() {
            let Range { start, end } = entry.rows;
            let wanted = range.start.max(start) - start..range.end.min(end) - start;
            let mut painted = painter.entry(entry, wanted.clone()).unwrap_or_default();
            painted.resize(wanted.len(), Row::default());
            rows.extend(painted.into_iter().rev());
        }
        let fit = |row: Row| Row { line: clip(row.line, self.shape.width), ..row };
        rows.into_iter().rev().map(fit).collect()
    }
}

struct Painter<'a> {
    files: &'a [FileDiff],
    theme: &'a Theme,
    highlighter: &'a mut Highlighter,
    syntax: HashMap<Anchor, Vec<Mark>>,
}

/// One line of code in one column.
struct Cell {
    anchor: Anchor,
    partner: Option<usize>,
    column: Column,
    /// An unchanged line with room for one number shows its old one.
    on_the_left: bool,
}

impl Painter<'_> {
    /// `None` if the files are not those that were laid out.
    fn entry(&mut self, entry: &Entry, wanted: Range<usize>) -> Option<Vec<Row>> {
        let anchor = entry.anchor;
        match entry.part {
            Part::Note(ref note) => {
                Some(vec![Row { line: note.line(self.theme), ..Row::default() }])
            }
            Part::Line { partner, column } => {
                let lines =
                    self.cell(&Cell { anchor, partner, column, on_the_left: false }, &wanted)?;
                let gutter = column.gutter() as u16;
                Some(
                    wanted
                        .zip(lines)
                        .map(|(row, line)| Row { line, continues: row > 0, gutter })
                        .collect(),
                )
            }
            Part::Pair { old, new, column } => {
                let mut side = |line: Option<usize>, partner, on_the_left| match line {
                    Some(line) => {
                        let anchor = Anchor { line, ..anchor };
                        self.cell(&Cell { anchor, partner, column, on_the_left }, &wanted)
                    }
                    None => Some(vec![Line::default(); wanted.len()]),
                };
                let (left, right) = (side(old, new, true)?, side(new, old, false)?);
                let join = |(left, right)| side_by_side(left, right, column.width, self.theme);
                Some(left.into_iter().zip(right).map(join).collect())
            }
        }
    }

    fn cell(&mut self, cell: &Cell, wanted: &Range<usize>) -> Option<Vec<Line<'static>>> {
        let file = cell.anchor.file_in(self.files)?;
        let line = file.lines.get(cell.anchor.line)?;
        let code = Code::new(line, cell.column.endings);
        let mut marks = self.syntax(file, cell.anchor, cell.column.endings);
        if let Some(partner) = cell.partner.filter(|_| line.is_change()) {
            let partner = Code::new(file.lines.get(partner)?, cell.column.endings);
            marks.extend(self.changed_words(line.sign, code.source(), partner.source()));
        }
        marks.extend(code.own_marks(self.theme));

        let base = match line.sign {
            Sign::Same => Style::new(),
            Sign::Removed => self.theme.removed_line,
            Sign::Added => self.theme.added_line,
        };
        let rows = code.rows(cell.column.code_width());
        let paint = |row: usize| {
            let spans = rows.get(row).into_iter().flat_map(|bytes| {
                let gutter = self.gutter(line, cell, row > 0);
                gutter.into_iter().chain(code.spans(bytes.clone(), &marks))
            });
            Line::from_iter(spans).style(base)
        };
        Some(wanted.clone().map(paint).collect())
    }

    fn gutter(&self, line: &diff::Line, cell: &Cell, continues: bool) -> [Span<'static>; 2] {
        let Column { numbers, digits, .. } = cell.column;
        let old = Some(line.old).filter(|_| line.sign != Sign::Added);
        let new = Some(line.new).filter(|_| line.sign != Sign::Removed);
        let shown = match numbers {
            1 if cell.on_the_left => [old, None],
            1 => [new.or(old), None],
            _ => [old, new],
        };
        let number = |number: &Option<usize>| match number {
            Some(number) if !continues => format!("{number:>digits$} "),
            _ => " ".repeat(digits + 1),
        };
        let (sign, style) = match line.sign {
            Sign::Same => ("  ", self.theme.faint),
            Sign::Removed => ("− ", self.theme.removed),
            Sign::Added => ("+ ", self.theme.added),
        };
        let number_style = if line.is_change() { self.theme.dim } else { self.theme.faint };
        [
            Span::styled(shown[..numbers].iter().map(number).collect::<String>(), number_style),
            Span::styled(if continues { "↳ " } else { sign }, style),
        ]
    }

    fn changed_words(&self, sign: Sign, own: &str, partner: &str) -> Vec<Mark> {
        let (ranges, style) = if sign == Sign::Removed {
            let [old, _] = words::changed(own, partner);
            (old, self.theme.removed_word)
        } else {
            let [_, new] = words::changed(partner, own);
            (new, self.theme.added_word)
        };
        ranges.into_iter().map(|bytes| (bytes, style)).collect()
    }

    /// Reads a removed line as part of the old file, and any other as part of the new.
    fn syntax(&mut self, file: &FileDiff, anchor: Anchor, endings: bool) -> Vec<Mark> {
        if let Some(marks) = self.syntax.get(&anchor) {
            return marks.clone();
        }
        let lines = &file.lines;
        let is_start =
            |at: &usize| at.is_multiple_of(BLOCK) || !lines[at - 1].is_followed_by(&lines[*at]);
        let start = (0..=anchor.line).rev().find(is_start).unwrap_or(0);
        let is_old = lines[anchor.line].sign == Sign::Removed;
        let other_side = if is_old { Sign::Added } else { Sign::Removed };
        let side: Vec<(usize, Code)> = (start..=anchor.line)
            .filter(|&at| {
                lines[at].sign != other_side && lines[at].text.len() <= MAX_HIGHLIGHTED_BYTES
            })
            .map(|at| (at, Code::new(&lines[at], endings)))
            .collect();
        let texts: Vec<&str> = side.iter().map(|(_, code)| code.source()).collect();
        let highlighted = self.highlighter.lines(&file.path, &texts, self.theme);
        for (&(line, _), spans) in side.iter().zip(highlighted) {
            if (lines[line].sign == Sign::Removed) == is_old {
                self.syntax.insert(Anchor { line, ..anchor }, marks_of(&spans));
            }
        }
        self.syntax.get(&anchor).cloned().unwrap_or_default()
    }
}

fn marks_of(spans: &[Span]) -> Vec<Mark> {
    let mut end = 0;
    let mark = |span: &Span| {
        end += span.content.len();
        (end - span.content.len()..end, span.style)
    };
    spans.iter().map(mark).collect()
}

fn side_by_side(left: Line<'static>, right: Line<'static>, each: usize, theme: &Theme) -> Row {
    let filled = |line: Line<'static>| {
        let Line { mut spans, style, .. } = clip(line, each);
        let used: usize = spans.iter().map(|span| width(&span.content)).sum();
        spans.push(Span::raw(" ".repeat(each.saturating_sub(used))));
        spans.into_iter().map(move |span| Span::styled(span.content, style.patch(span.style)))
    };
    let spans = filled(left).chain([Span::styled("│", theme.faint)]).chain(filled(right));
    Row { line: Line::from_iter(spans), ..Row::default() }
}
