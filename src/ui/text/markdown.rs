//! Lays out markdown's blocks.
//!
//! No row depends on a later block, and a blank row belongs to the block below it. That is why
//! segments can be stacked, and why text does not jump while it streams.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Tag, TagEnd};
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};

use super::inline::Inline;
use super::measure::spans_width;
use super::table::Table;
use super::wrap::{wrap, wrap_code};
use super::written::{item_number, protect, restore};
use super::{Highlighter, Row};
use crate::session::segment::{Segment, blank_line_before, block_start, parse_markdown};
use crate::text::{clean_indented, printable, width};
use crate::ui::theme::Theme;

const BULLETS: [&str; 2] = ["• ", "◦ "];
const QUOTE_BAR: &str = "▎ ";

/// The text of each code block, less the last newline, which would run a pasted command.
pub fn code_blocks(markdown: &str) -> Vec<String> {
    let mut blocks = Vec::new();
    let mut open: Option<String> = None;
    for (event, _) in parse_markdown(markdown) {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(_)), _) => open = Some(String::new()),
            (Event::Text(text), Some(code)) => code.push_str(&text),
            (Event::End(TagEnd::CodeBlock), Some(code)) => {
                blocks.push(printable(code).trim_end_matches('\n').to_owned());
                open = None;
            }
            _ => {}
        }
    }
    blocks
}

pub fn render(
    segment: &Segment,
    base: Style,
    width: usize,
    theme: &Theme,
    highlighter: &mut Highlighter,
) -> Vec<Row> {
    let Segment { text, carry } = segment;
    let mut source = String::with_capacity(carry.prelude.len() + text.len());
    protect(&carry.prelude, &mut source);
    let shown_from = source.len();
    protect(text, &mut source);
    let mut layout = Layout {
        source: &source,
        shown_from,
        mid_line: carry.mid_line,
        base,
        width,
        theme,
        highlighter,
        lists: Vec::new(),
        cell_end: 0,
        containers: Vec::new(),
        leaf: Leaf::Prose,
        inline: Inline::new(theme, base),
        gap: None,
        rows: Vec::new(),
    };
    for (event, range) in parse_markdown(&source) {
        layout.handle(event, range);
    }
    layout.rows
}

struct Layout<'a> {
    source: &'a str,
    /// Where the prelude ends.
    shown_from: usize,
    mid_line: bool,
    base: Style,
    width: usize,
    theme: &'a Theme,
    highlighter: &'a mut Highlighter,
    /// Whether each open list is ordered.
    lists: Vec<bool>,
    /// Where the table's last cell ended.
    cell_end: usize,
    containers: Vec<Container>,
    leaf: Leaf,
    inline: Inline<'a>,
    /// A blank row that is owed if another row follows.
    gap: Option<Row>,
    rows: Vec<Row>,
}

/// A quote or a list item, which puts something before each of its rows.
struct Container {
    marker: Span<'static>,
    is_quote: bool,
    has_rows: bool,
}

enum Leaf {
    Prose,
    Html(String),
    Code { language: String, text: String },
    Table(Table),
}

impl Layout<'_> {
    fn handle(&mut self, event: Event<'_>, range: Range<usize>) {
        let start = block_start(self.source, &event, &range);
        if let Some(start) = start {
            self.end_line();
            self.space_block(start, matches!(event, Event::Start(Tag::Item)));
        }
        let in_prelude = range.end <= self.shown_from;
        match (event, &mut self.leaf) {
            (Event::Start(tag), _) if start.is_some() => {
                self.start_block(tag, start.unwrap_or(range.start)..range.end);
            }
            (Event::Rule, _) => self.rule(),
            (Event::End(TagEnd::Paragraph | TagEnd::Heading(_)), _) => {
                self.end_line();
                self.inline.block = self.base;
            }
            (Event::End(TagEnd::List(_)), _) => _ = self.lists.pop(),
            (Event::End(TagEnd::Item | TagEnd::BlockQuote(_)), _) => self.end_container(),
            (Event::End(TagEnd::CodeBlock | TagEnd::HtmlBlock | TagEnd::Table), _) => {
                self.end_leaf();
            }
            (event, Leaf::Table(_)) => self.table_event(event, range),
            _ if in_prelude => {}
            (Event::Text(more) | Event::Html(more), Leaf::Code { text, .. } | Leaf::Html(text)) => {
                let prelude_bytes = self.shown_from.saturating_sub(range.start);
                text.push_str(&restore(more.get(prelude_bytes..).unwrap_or(&more)));
            }
            (Event::SoftBreak | Event::HardBreak, _) => {
                // A backslash at a line's end continues a command, or ends a path.
                if self.source[range].starts_with('\\') {
                    self.inline.push("\\", Style::new());
                }
                self.end_line();
            }
            (Event::TaskListMarker(done), _) => self.check_box(done),
            (event, _) => self.inline.handle(event, self.source, range),
        }
    }

    /// Top-level blocks are always set apart, and nested ones if their author did so.
    fn space_block(&mut self, start: usize, is_item: bool) {
        let is_first = self.rows.is_empty() && self.shown_from == 0;
        if is_first || start < self.shown_from || self.gap.is_some() {
            return;
        }
        let is_top_level = self.containers.is_empty() && !is_item;
        if is_top_level || blank_line_before(self.source, start).is_some() {
            let mut margin = self.margin();
            while margin.pop_if(|last| last.content != QUOTE_BAR).is_some() {}
            let gutter = cells(&margin);
            self.gap = Some(Row { line: Line::from(margin), continues: false, gutter });
        }
    }

    fn start_block(&mut self, tag: Tag<'_>, range: Range<usize>) {
        let has_rows = range.start < self.shown_from;
        match tag {
            Tag::Heading { level, .. } => {
                let style = self.heading_style(level, self.source.get(range).unwrap_or_default());
                self.inline.block = self.base.patch(style);
            }
            Tag::List(first) => self.lists.push(first.is_some()),
            Tag::Item => {
                let marker = self.marker(range.start);
                self.containers.push(Container { marker, is_quote: false, has_rows });
            }
            Tag::BlockQuote(_) => {
                let marker = Span::styled(QUOTE_BAR, self.theme.faint);
                self.containers.push(Container { marker, is_quote: true, has_rows });
            }
            Tag::CodeBlock(kind) => {
                let language = match &kind {
                    CodeBlockKind::Fenced(info) => info.split([' ', ',', ':', '{']).next(),
                    CodeBlockKind::Indented => None,
                };
                let language = language.unwrap_or_default().to_owned();
                self.leaf = Leaf::Code { language, text: String::new() };
            }
            Tag::HtmlBlock => self.leaf = Leaf::Html(String::new()),
            Tag::Table(alignments) => self.leaf = Leaf::Table(Table::new(alignments, range.start)),
            _ => {}
        }
    }

    fn heading_style(&self, level: HeadingLevel, source: &str) -> Style {
        // The first character of a list, streamed under a paragraph, parses as its underline.
        let underline = source.trim_end().rsplit_once('\n').map(|(_, last)| last.trim_start());
        match level {
            _ if underline == Some("-") => Style::new(),
            HeadingLevel::H1 => self.theme.heading.underlined(),
            HeadingLevel::H2 | HeadingLevel::H3 => self.theme.heading,
            _ => Style::new().bold(),
        }
    }

    /// An item keeps the number that it was written with, which the text may refer to.
    fn marker(&self, start: usize) -> Span<'static> {
        let bullet = BULLETS[self.lists.len().saturating_sub(1) % BULLETS.len()];
        match item_number(&self.source[start..]) {
            Some(number) => Span::styled(format!("{number} "), self.theme.dim),
            None => Span::styled(bullet, self.theme.dim),
        }
    }

    fn check_box(&mut self, done: bool) {
        let (mark, style) = if done { ("✓ ", self.theme.ok) } else { ("□ ", self.theme.dim) };
        match (self.lists.last(), self.containers.last_mut()) {
            (Some(false), Some(item)) => item.marker = Span::styled(mark, style),
            _ => self.inline.push(mark, style),
        }
    }

    fn table_event(&mut self, event: Event<'_>, range: Range<usize>) {
        let Leaf::Table(table) = &mut self.leaf else { return };
        match event {
            Event::Start(tag @ (Tag::TableHead | Tag::TableRow)) => {
                self.inline.block =
                    if tag == Tag::TableHead { self.base.bold() } else { self.base };
                table.start_record(range.start);
            }
            Event::InlineHtml(html) if matches!(&*html, "<br>" | "<br/>" | "<br />") => {
                table.push_line(self.inline.take_line());
            }
            Event::End(TagEnd::TableCell) => {
                table.push_line(self.inline.take_line());
                table.end_cell();
                self.cell_end = range.end;
            }
            // The parser drops the cells that the header has no column for.
            Event::End(TagEnd::TableRow) => {
                let rest = self.source.get(self.cell_end..range.end).unwrap_or_default();
                let rest = rest.trim().trim_matches('|').trim();
                if !rest.is_empty() {
                    self.inline.push(&format!(" | {rest}"), Style::new());
                    table.extend_last_cell(self.inline.take_line());
                }
            }
            Event::End(TagEnd::TableHead) => self.inline.block = self.base,
            event => self.inline.handle(event, self.source, range),
        }
    }

    fn rule(&mut self) {
        let line = Span::styled("─".repeat(self.room()), self.theme.faint).into();
        self.emit([Row { line, ..Row::default() }]);
    }

    fn end_line(&mut self) {
        let spans = self.inline.take_line();
        if !spans.is_empty() {
            self.emit(wrap(&spans, self.room()));
        }
    }

    fn end_container(&mut self) {
        self.end_line();
        if self.containers.last().is_some_and(|container| !container.has_rows) {
            self.emit([Row::default()]);
        }
        self.containers.pop();
    }

    fn end_leaf(&mut self) {
        let room = self.room();
        let rows = match std::mem::replace(&mut self.leaf, Leaf::Prose) {
            Leaf::Prose => Vec::new(),
            Leaf::Html(text) => super::plain(text.trim_end(), self.base, room),
            Leaf::Code { language, text } => self.code_rows(&language, &text, room),
            Leaf::Table(table) => table.rows(self.shown_from, room, self.theme.faint),
        };
        self.emit(rows);
    }

    fn code_rows(&mut self, language: &str, text: &str, room: usize) -> Vec<Row> {
        let lines: Vec<_> = text.lines().map(clean_indented).collect();
        let lines: Vec<&str> = lines.iter().map(AsRef::as_ref).collect();
        let edge = match self.theme.code_block.bg {
            _ if room < 8 => "",
            Some(_) => " ",
            None => "│ ",
        };
        let edge = [Span::styled(edge, self.theme.faint)];
        let room = room - spans_width(&edge);
        let style = self.base.patch(self.theme.code_block);
        let highlighted = self.highlighter.lines(language, &lines, self.theme);
        let rows = highlighted.iter().flat_map(|spans| wrap_code(spans, room, self.theme.dim));
        let rows = rows.map(|mut row| {
            row.line.spans.splice(..0, edge.clone());
            Row { line: row.line.style(style), gutter: row.gutter + cells(&edge), ..row }
        });
        rows.collect()
    }

    /// What the containers put before the next row. Past half the width, the outer ones give way.
    fn margin(&self) -> Vec<Span<'static>> {
        let mut room = self.width / 2;
        let spans = self.containers.iter().rev().map_while(|container| {
            let Container { marker, is_quote, has_rows } = container;
            let width = width(&marker.content);
            room = room.checked_sub(width)?;
            Some(if *has_rows && !is_quote { Span::raw(" ".repeat(width)) } else { marker.clone() })
        });
        let mut spans: Vec<_> = spans.collect();
        spans.reverse();
        spans
    }

    fn room(&self) -> usize {
        self.width - spans_width(&self.margin())
    }

    fn emit(&mut self, rows: impl IntoIterator<Item = Row>) {
        for mut row in rows {
            row.continues |= self.mid_line && self.rows.is_empty();
            let mut margin = self.margin();
            // Markers and indents belong in a copy of prose, but not in one of code.
            let is_decoration = row.continues || row.gutter > 0;
            let left_out =
                margin.iter().take_while(|span| is_decoration || span.content == QUOTE_BAR);
            row.gutter += cells(&margin[..left_out.count()]);
            if row.line.style.bg.is_some() {
                let outside = self.base.bg.unwrap_or(Color::Reset);
                margin.iter_mut().for_each(|span| span.style.bg = Some(outside));
            }
            row.line.spans.splice(..0, margin);
            self.rows.extend(self.gap.take());
            self.rows.push(row);
            let waiting = self.containers.iter_mut().rev().take_while(|inner| !inner.has_rows);
            waiting.for_each(|container| container.has_rows = true);
        }
    }
}

fn cells(spans: &[Span<'_>]) -> u16 {
    spans_width(spans).try_into().unwrap_or(u16::MAX / 2)
}
