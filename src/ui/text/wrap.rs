//! Breaks one logical line into rows.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

use super::Row;
use super::measure::spans_width;
use crate::text::{clean, grapheme_width, is_plain_ascii};

const MARK: &str = "↳ ";
const MARK_WIDTH: u16 = 2;
/// In fewer cells, a mark would leave too little for the code.
const NARROWEST_MARKED: usize = 8;

/// Wraps at word boundaries. The space at a break stays at the end of its row, for copying.
pub fn wrap(spans: &[Span<'_>], width: usize) -> Vec<Row> {
    wrap_with(spans, width, Breaks::AfterSpace)
}

/// Fills each row to the last cell and keeps every space.
pub fn wrap_anywhere(spans: &[Span<'_>], width: usize) -> Vec<Row> {
    wrap_with(spans, width, Breaks::Anywhere)
}

/// Wraps at word boundaries and drops the space at a break, so that rows can be aligned.
pub fn wrap_trimmed(spans: &[Span<'_>], width: usize) -> Vec<Row> {
    wrap_with(spans, width, Breaks::AtSpace)
}

/// Wraps where code reads best, keeps every space, and marks each row that continues another.
pub fn wrap_code(spans: &[Span<'_>], width: usize, mark: Style) -> Vec<Row> {
    if width < NARROWEST_MARKED {
        return wrap_anywhere(spans, width);
    }
    let mut rows = wrap_with(spans, width, Breaks::InCode);
    for row in rows.iter_mut().filter(|row| row.continues) {
        row.line.spans.insert(0, Span::styled(MARK, mark));
        row.gutter = MARK_WIDTH;
    }
    rows
}

/// Code may break after a space, a comma or an opening bracket, and before a call.
pub fn is_break_in_code(before: char, next: char) -> bool {
    match (before, next) {
        (_, ' ' | ')') => false,
        (' ' | '(' | '[' | ',', _) => true,
        _ => next == '.' && before != '.' && !before.is_ascii_digit(),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Breaks {
    AfterSpace,
    AtSpace,
    InCode,
    Anywhere,
}

struct Grapheme {
    span: usize,
    bytes: Range<usize>,
    width: usize,
    first: char,
}

impl Grapheme {
    fn is_space(&self) -> bool {
        self.first == ' '
    }

    /// Chinese and Japanese have no spaces, and break anywhere but inside of punctuation.
    fn may_break_before(&self, next: &Grapheme) -> bool {
        let is_wide = self.width > 1 || next.width > 1;
        !next.is_space()
            && (self.is_space()
                || is_wide
                    && !"（「『【《([".contains(self.first)
                    && !"、。，．！？：；）」』】》ー.,!?:;)]".contains(next.first))
    }
}

fn wrap_with(spans: &[Span<'_>], width: usize, breaks: Breaks) -> Vec<Row> {
    if width == 0 {
        return vec![Row::default()];
    }
    let spans: Vec<Span<'static>> = spans.iter().map(without_controls).collect();
    if spans_width(&spans) <= width {
        return vec![Row { line: Line::from(spans), ..Row::default() }];
    }
    let graphemes = graphemes(&spans);
    let mut rest = graphemes.as_slice();
    let mut rows = Vec::new();
    while !rest.is_empty() {
        let is_marked = breaks == Breaks::InCode && !rows.is_empty();
        let width = if is_marked { width - usize::from(MARK_WIDTH) } else { width };
        let (shown, taken) = next_row(rest, width, breaks);
        let line =
            if rest[0].width > width { Line::raw("…") } else { join(&rest[..shown], &spans) };
        rows.push(Row { line, continues: !rows.is_empty(), gutter: 0 });
        rest = &rest[taken..];
    }
    rows
}

/// Callers pass safe text; this keeps one that forgets from reaching the terminal.
fn without_controls(span: &Span<'_>) -> Span<'static> {
    let text = &*span.content;
    let text = if text.contains(char::is_control) { clean(text).into() } else { text.to_owned() };
    Span::styled(text, span.style)
}

fn graphemes(spans: &[Span<'_>]) -> Vec<Grapheme> {
    let mut all = Vec::with_capacity(spans.iter().map(|span| span.content.len()).sum());
    for (span, Span { content, .. }) in spans.iter().enumerate() {
        if is_plain_ascii(content) {
            let single = |(at, first)| Grapheme { span, bytes: at..at + 1, width: 1, first };
            all.extend(content.char_indices().map(single));
        } else {
            all.extend(content.grapheme_indices(true).map(|(at, text)| Grapheme {
                span,
                bytes: at..at + text.len(),
                width: grapheme_width(text),
                first: text.chars().next().unwrap_or_default(),
            }));
        }
    }
    all
}

/// How many graphemes the next row shows, and how many it uses up, which is at least one.
fn next_row(rest: &[Grapheme], width: usize, breaks: Breaks) -> (usize, usize) {
    let fit = fitting(rest, width).max(1);
    if fit == rest.len() || breaks == Breaks::Anywhere {
        return (fit, fit);
    }
    if breaks == Breaks::InCode {
        let indent = rest[..fit].iter().take_while(|next| next.is_space()).count();
        let is_break = |&at: &usize| is_break_in_code(rest[at - 1].first, rest[at].first);
        let end = (indent.max(fit / 2) + 1..=fit).rev().find(is_break).unwrap_or(fit);
        return (end, end);
    }
    let spaces_from = |at: usize| rest[at..].iter().take_while(|next| next.is_space()).count();
    let after_spaces = fit + spaces_from(fit);
    let ends_in_space = breaks == Breaks::AtSpace || rest[fit - 1].is_space();
    let taken = if after_spaces == rest.len() || after_spaces > fit && ends_in_space {
        after_spaces
    } else {
        let is_break = |at: &usize| rest[at - 1].may_break_before(&rest[*at]);
        let indent = spaces_from(0);
        // A word that no row can hold may as well start on this one.
        let fits_a_row = |start: &usize| {
            let end = start + fitting(&rest[*start..], width);
            end == rest.len() || rest[end].is_space() || (start + 1..=end).any(|at| is_break(&at))
        };
        (indent + 1..=fit).rev().find(is_break).filter(fits_a_row).unwrap_or(after_spaces)
    };
    let row = &rest[..taken.min(fit)];
    let trailing = row.iter().rev().take_while(|last| breaks == Breaks::AtSpace && last.is_space());
    (row.len() - trailing.count(), taken)
}

fn fitting(graphemes: &[Grapheme], width: usize) -> usize {
    let mut used = 0;
    let overflows = |grapheme: &Grapheme| {
        used += grapheme.width;
        used > width
    };
    graphemes.iter().position(overflows).unwrap_or(graphemes.len())
}

fn join(graphemes: &[Grapheme], spans: &[Span<'_>]) -> Line<'static> {
    let pieces = graphemes.chunk_by(|left, right| left.span == right.span).map(|run| {
        let span = &spans[run[0].span];
        let bytes = run[0].bytes.start..run[run.len() - 1].bytes.end;
        Span::styled(span.content[bytes].to_owned(), span.style)
    });
    pieces.collect()
}

#[cfg(test)]
mod tests {
    use ratatui::style::Stylize;

    use super::*;

    #[track_caller]
    fn check(breaks: Breaks, text: &str, width: usize, expected: &[&str]) {
        let rows = wrap_with(&[Span::raw(text)], width, breaks);
        assert_eq!(rows.iter().map(|row| row.line.to_string()).collect::<Vec<_>>(), expected);
        assert!(rows.iter().enumerate().all(|(index, row)| row.continues == (index > 0)));
    }

    #[test]
    fn words_stay_whole_if_they_can() {
        check(Breaks::AfterSpace, "the quick brown fox", 10, &["the quick ", "brown fox"]);
        check(Breaks::AfterSpace, "hello world", 5, &["hello", "world"]);
        check(Breaks::AfterSpace, "a 0123456789", 6, &["a 0123", "456789"]);
        check(Breaks::AfterSpace, "  ab cd ef", 6, &["  ab ", "cd ef"]);
        check(Breaks::AtSpace, "ab cd ef gh", 5, &["ab cd", "ef gh"]);
        check(Breaks::AfterSpace, "", 5, &[""]);
    }

    #[test]
    fn wide_text_breaks_between_characters_but_not_before_a_stop() {
        check(Breaks::AfterSpace, "日本語。です", 7, &["日本", "語。で", "す"]);
        check(Breaks::AfterSpace, "日a", 1, &["…", "a"]);
    }

    #[test]
    fn code_keeps_every_space() {
        check(Breaks::Anywhere, "ab     c ", 4, &["ab  ", "   c", " "]);
    }

    #[test]
    fn code_breaks_between_its_parts_and_says_so() {
        let code = [Span::raw("let body = client.get(address, 1.25).await?;")];
        let rows = wrap_code(&code, 20, Style::new());
        let rows: Vec<_> = rows.iter().map(|row| row.line.to_string()).collect();
        assert_eq!(rows, ["let body = client", "↳ .get(address, ", "↳ 1.25).await?;"]);
    }

    #[test]
    fn a_word_may_span_styles() {
        let rows = wrap(&["a b".red(), "cd".blue()], 4);
        assert_eq!(rows[1].line.spans, ["b".red(), "cd".blue()]);
    }
}
