//! Widths in cells, counted as ratatui's buffer counts them, and cutting text to fit.

use std::borrow::Cow;

use ratatui::buffer::CellWidth;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

/// Whether every byte is one visible cell.
pub fn is_plain_ascii(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

pub fn width(text: &str) -> usize {
    if is_plain_ascii(text) { text.len() } else { text.graphemes(true).map(grapheme_width).sum() }
}

pub fn spans_width(spans: &[Span<'_>]) -> usize {
    spans.iter().map(|span| width(&span.content)).sum()
}

pub fn grapheme_width(grapheme: &str) -> usize {
    if grapheme.starts_with(char::is_control) { 0 } else { grapheme.cell_width().into() }
}

/// The length in bytes of as many graphemes as fit.
fn fitting<'a>(graphemes: impl Iterator<Item = &'a str>, mut room: usize) -> usize {
    let lengths = graphemes.map_while(|grapheme| {
        room = room.checked_sub(grapheme_width(grapheme))?;
        Some(grapheme.len())
    });
    lengths.sum()
}

pub fn truncate(text: &str, width: usize) -> Cow<'_, str> {
    if fitting(text.graphemes(true), width) == text.len() {
        return Cow::Borrowed(text);
    }
    let Some(room) = width.checked_sub(1) else { return Cow::Borrowed("") };
    Cow::Owned(format!("{}…", &text[..fitting(text.graphemes(true), room)]))
}

/// Keeps the end, which is the telling part of a path.
pub fn truncate_left(text: &str, width: usize) -> Cow<'_, str> {
    if fitting(text.graphemes(true).rev(), width) == text.len() {
        return Cow::Borrowed(text);
    }
    let Some(room) = width.checked_sub(1) else { return Cow::Borrowed("") };
    Cow::Owned(format!("…{}", &text[text.len() - fitting(text.graphemes(true).rev(), room)..]))
}

/// [`truncate`] for a styled line.
pub fn clip(mut line: Line<'static>, width: usize) -> Line<'static> {
    if spans_width(&line.spans) <= width {
        return line;
    }
    let spans = std::mem::take(&mut line.spans);
    let Some(mut room) = width.checked_sub(1) else { return line };
    for span in spans {
        let Some(left) = room.checked_sub(self::width(&span.content)) else {
            let kept = &span.content[..fitting(span.content.graphemes(true), room)];
            line.spans.push(Span::styled(format!("{kept}…"), span.style));
            break;
        };
        room = left;
        line.spans.push(span);
    }
    line
}

#[cfg(test)]
mod tests {
    use ratatui::style::Stylize;

    use super::*;

    #[test]
    fn text_is_cut_between_graphemes() {
        assert_eq!(width("a日e\u{301}👍"), 6);
        assert_eq!(truncate("hello", 5), "hello");
        assert_eq!(truncate("日本語", 4), "日…");
        assert_eq!(truncate("e\u{301}e\u{301}e", 2), "e\u{301}…");
        assert_eq!([truncate("ab", 1), truncate("ab", 0)], ["…", ""]);
        assert_eq!(truncate_left("src/ui/text.rs", 9), "…/text.rs");
    }

    #[test]
    fn clipping_keeps_styles() {
        let line = Line::from(vec!["ab".red(), "cdef".blue()]);
        assert_eq!(clip(line.clone(), 6), line);
        assert_eq!(clip(line.clone(), 4), Line::from(vec!["ab".red(), "c…".blue()]));
        assert_eq!(clip(line, 0), Line::default());
    }
}
