//! Widths in cells, counted as the deck's screen counts them, and cutting text to fit.

use std::borrow::Cow;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Whether every byte is one visible cell.
pub fn is_plain_ascii(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

pub fn width(text: &str) -> usize {
    if is_plain_ascii(text) { text.len() } else { text.graphemes(true).map(grapheme_width).sum() }
}

pub fn grapheme_width(grapheme: &str) -> usize {
    if grapheme.starts_with(char::is_control) {
        return 0;
    }
    if grapheme.len() == 1 {
        return 1;
    }
    // Terminals give each halfwidth sound mark a cell, and unicode-width gives it none.
    grapheme.width() + grapheme.matches(['\u{ff9e}', '\u{ff9f}']).count()
}

/// The length in bytes of as many graphemes as fit.
pub fn fitting_bytes<'a>(graphemes: impl Iterator<Item = &'a str>, mut room: usize) -> usize {
    let lengths = graphemes.map_while(|grapheme| {
        room = room.checked_sub(grapheme_width(grapheme))?;
        Some(grapheme.len())
    });
    lengths.sum()
}

pub fn truncate(text: &str, width: usize) -> Cow<'_, str> {
    if fitting_bytes(text.graphemes(true), width) == text.len() {
        return Cow::Borrowed(text);
    }
    let Some(room) = width.checked_sub(1) else { return Cow::Borrowed("") };
    Cow::Owned(format!("{}…", &text[..fitting_bytes(text.graphemes(true), room)]))
}

/// Keeps the end, which is the telling part of a path.
pub fn truncate_left(text: &str, width: usize) -> Cow<'_, str> {
    if fitting_bytes(text.graphemes(true).rev(), width) == text.len() {
        return Cow::Borrowed(text);
    }
    let Some(room) = width.checked_sub(1) else { return Cow::Borrowed("") };
    Cow::Owned(format!(
        "…{}",
        &text[text.len() - fitting_bytes(text.graphemes(true).rev(), room)..]
    ))
}

#[cfg(test)]
mod tests {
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
}
