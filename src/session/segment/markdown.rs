//! Where to cut markdown, and the prelude that lets the rest parse as it would have in place.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, OffsetIter, Options, Parser, Tag};

use super::{Carry, Cut, MAX_BYTES, line_start};

/// Columns are sized by the rows that start this early in a table. Those rows go in the prelude,
/// so that every part of a long table comes to the same widths.
pub const TABLE_SAMPLE_BYTES: usize = 4096;

const MAX_PRELUDE_BYTES: usize = MAX_BYTES / 2;
/// Tables may have this many more cells than their text has bytes. Past that they are shown as text.
const SPARE_CELLS: usize = 1024;
/// Blocks nested deeper than this are not carried over a cut.
const MAX_DEPTH: usize = 64;

/// An empty heading, which stands for blocks that have ended: anything may follow it.
const CLOSED_BLOCK: &str = "#\n";
const OPEN_PARAGRAPH: &str = "x\n";
/// Invisible, and keeps the rest of a line from being read as the start of one.
const LINE_SO_FAR: char = '\u{2060}';

pub fn parse_markdown(source: &str) -> OffsetIter<'_> {
    let mut options = Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    // The parser fills short rows up with empty cells, so their cost is not bounded by their text.
    options.set(Options::ENABLE_TABLES, most_cells(source) <= source.len() + SPARE_CELLS);
    Parser::new_ext(source, options).into_offset_iter()
}

/// A bound on the cells of all tables: each line counts as a row of the widest that may be open.
fn most_cells(source: &str) -> usize {
    let (mut columns, mut cells) = (0, 0);
    for line in source.lines().flat_map(|line| line.split('\r')) {
        if line.bytes().all(|byte| matches!(byte, b' ' | b'\t')) {
            columns = 0;
        } else if line.bytes().all(|byte| b"|-:> \t".contains(&byte)) {
            columns = columns.max(line.split('|').filter(|cell| cell.contains('-')).count());
        }
        cells += columns;
    }
    cells
}

/// Where the block that `event` opens begins, if it opens one.
pub fn block_start(source: &str, event: &Event<'_>, range: &Range<usize>) -> Option<usize> {
    match event {
        // An indented item's range can begin before its marker, even on the line above.
        Event::Start(Tag::List(_) | Tag::Item) => {
            let bytes = &source.as_bytes()[range.clone()];
            let is_marker = |byte: &u8| matches!(byte, b'-' | b'+' | b'*' | b'0'..=b'9');
            Some(range.start + bytes.iter().position(is_marker).unwrap_or(0))
        }
        Event::Rule
        | Event::Start(
            Tag::Paragraph
            | Tag::Heading { .. }
            | Tag::BlockQuote(_)
            | Tag::CodeBlock(_)
            | Tag::HtmlBlock
            | Tag::Table(_),
        ) => Some(range.start),
        _ => None,
    }
}

/// The line above the one at `offset`, if it holds no more than the bars of a quote.
pub fn blank_line_before(source: &str, offset: usize) -> Option<&str> {
    let end = line_start(source, offset);
    let line = &source[line_start(source, end.checked_sub(1)?)..end];
    line.bytes().all(|byte| byte == b'>' || byte.is_ascii_whitespace()).then_some(line)
}

/// Places to cut, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Seam {
    ProseLine,
    Line,
    /// Highlighting starts afresh after a cut, which shows least before a top-level definition.
    Definition,
    NestedBlock,
    TopLevelBlock,
}

/// The last of the best seams in `lines`, which are whole: half a line proves nothing.
pub(super) fn best_cut(
    carry: &Carry,
    lines: &str,
    earliest: usize,
    inside_blocks: bool,
) -> Option<Cut> {
    let source = [&carry.prelude, lines].concat();
    let events: Vec<_> = parse_markdown(&source).collect();
    let allowed = carry.prelude.len() + earliest..source.len();
    let (seam, at) = seams(&source, &events)
        .into_iter()
        .filter(|(seam, at)| {
            allowed.contains(at) && (inside_blocks || *seam == Seam::TopLevelBlock)
        })
        .max()?;
    let next = match seam {
        Seam::TopLevelBlock => after_closed_block(),
        _ => carry_at(&source, &events, at, seam == Seam::ProseLine),
    };
    Some(Cut { at: at - carry.prelude.len(), carry: next })
}

pub(super) fn forced_cut(carry: &Carry, window: &str, at: usize) -> Cut {
    let source = [&carry.prelude, window].concat();
    let events: Vec<_> = parse_markdown(&source).collect();
    if events.is_empty() {
        return Cut { at, carry: Carry::default() };
    }
    let mid_line = !window[..at].ends_with('\n');
    let next = carry_at(&source, &events, carry.prelude.len() + at, mid_line);
    Cut { at, carry: next }
}

fn after_closed_block() -> Carry {
    Carry { prelude: CLOSED_BLOCK.to_owned(), ..Carry::default() }
}

fn seams(source: &str, events: &[(Event<'_>, Range<usize>)]) -> Vec<(Seam, usize)> {
    let mut seams = Vec::new();
    let mut open: Vec<(&Tag<'_>, usize)> = Vec::new();
    let mut rows_past_sample = 0;
    for (event, range) in events {
        if let Some(start) = block_start(source, event, range).filter(|_| open.len() < MAX_DEPTH) {
            let seam = if open.is_empty() { Seam::TopLevelBlock } else { Seam::NestedBlock };
            seams.push((seam, line_start(source, start)));
        }
        match (event, open.last()) {
            (Event::Start(tag @ (Tag::CodeBlock(_) | Tag::HtmlBlock)), _) => {
                for at in line_ends(source, range.clone()).skip(1).filter(|at| *at < range.end) {
                    if blank_line_before(source, at).is_none() {
                        seams.push((Seam::Line, at));
                    } else if is_fence(tag) && !source[at..].starts_with(char::is_whitespace) {
                        seams.push((Seam::Definition, at));
                    }
                }
            }
            (Event::Start(Tag::TableRow), Some(&(_, table_start))) => {
                // The first part keeps one such row, by which it knows that the table is long.
                let past_sample = range.start >= table_start + TABLE_SAMPLE_BYTES;
                rows_past_sample = if past_sample { rows_past_sample + 1 } else { 0 };
                if rows_past_sample > 1 {
                    seams.push((Seam::Line, line_start(source, range.start)));
                }
            }
            (Event::SoftBreak | Event::HardBreak, Some((Tag::Paragraph | Tag::Item, _))) => {
                seams.push((Seam::ProseLine, line_end(source, range.start)));
            }
            _ => {}
        }
        match event {
            Event::Start(tag) => open.push((tag, range.start)),
            Event::End(_) => _ = open.pop(),
            _ => {}
        }
    }
    seams
}

struct Element<'a> {
    tag: &'a Tag<'a>,
    range: Range<usize>,
}

/// The elements around the last thing before `at`, outermost first.
fn path_before<'a>(
    source: &str,
    events: &'a [(Event<'a>, Range<usize>)],
    at: usize,
) -> Vec<Element<'a>> {
    let mut path: Vec<Element<'_>> = Vec::new();
    let mut depth = 0;
    for (event, range) in events {
        if let Event::End(_) = event {
            depth -= 1;
            continue;
        }
        let start = block_start(source, event, range).unwrap_or(range.start);
        if start >= at {
            break;
        }
        path.truncate(depth);
        let Event::Start(tag) = event else { continue };
        path.push(Element { tag, range: start..range.end });
        depth += 1;
    }
    path
}

/// The prelude repeats the source's own markers, so that every indent means what it did.
fn carry_at(
    source: &str,
    events: &[(Event<'_>, Range<usize>)],
    at: usize,
    in_prose: bool,
) -> Carry {
    let mid_line = line_start(source, at) != at;
    let path = path_before(source, events, at);
    if path.len() > MAX_DEPTH {
        return after_closed_block();
    }
    let mut openers: Vec<Range<usize>> = Vec::new();
    let mut open_leaf = None;
    for Element { tag, range } in &path {
        let goes_on = range.end > at;
        let end = match tag {
            Tag::BlockQuote(_) | Tag::Item => marker_end(source, range.start),
            Tag::CodeBlock(_) | Tag::HtmlBlock if goes_on && (!mid_line || is_fence(tag)) => {
                open_leaf = Some(range.start);
                line_end(source, range.start)
            }
            Tag::Table(_) if goes_on && !mid_line => {
                open_leaf = Some(range.start);
                line_end(source, (range.start + TABLE_SAMPLE_BYTES).min(at) - 1)
            }
            _ => continue,
        };
        let start = line_start(source, range.start);
        openers.pop_if(|outer| outer.start == start);
        openers.push(start..end);
    }

    let innermost = openers.pop().unwrap_or(0..0);
    let mut prelude: String =
        openers.into_iter().flat_map(|opener| [&source[opener], CLOSED_BLOCK]).collect();
    prelude.push_str(&source[innermost.clone()]);
    match open_leaf {
        Some(start) if mid_line => {
            let indent = |marker| if matches!(marker, '>' | '\t') { marker } else { ' ' };
            prelude.extend(source[innermost.start..start].chars().map(indent));
        }
        Some(_) => {}
        None if in_prose => prelude.push_str(OPEN_PARAGRAPH),
        None => prelude.extend([CLOSED_BLOCK, blank_line_before(source, at).unwrap_or("")]),
    }
    if mid_line {
        prelude.push(LINE_SO_FAR);
    }
    if prelude.len() > MAX_PRELUDE_BYTES {
        return after_closed_block();
    }
    Carry { prelude, mid_line, ..Carry::default() }
}

fn is_fence(tag: &Tag<'_>) -> bool {
    matches!(tag, Tag::CodeBlock(CodeBlockKind::Fenced(_)))
}

/// The end of the quote's or item's marker at `start`, and of the spaces after it.
fn marker_end(source: &str, start: usize) -> usize {
    let mut rest =
        source[start..].trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ').chars();
    rest.next();
    source.len() - rest.as_str().trim_start_matches([' ', '\t']).len()
}

fn line_ends(source: &str, range: Range<usize>) -> impl Iterator<Item = usize> {
    let after = range.start + 1;
    memchr::memchr_iter(b'\n', &source.as_bytes()[range]).map(move |newline| after + newline)
}

fn line_end(source: &str, offset: usize) -> usize {
    line_ends(source, offset..source.len()).next().unwrap_or(source.len())
}
