//! Two ways to make a line safe: drop what a terminal would act on, or show it.

use std::borrow::Cow;

use unicode_width::UnicodeWidthChar;

use super::measure::{is_plain_ascii, width};
use super::printable::{is_bidi, printable};

const TAB_STOP: usize = 4;

/// One line that is safe to print, and as wide in every terminal as it is here.
pub fn clean(text: &str) -> Cow<'_, str> {
    if is_plain_ascii(text) {
        return Cow::Borrowed(text);
    }
    let text = printable(text);
    if text.chars().all(|character| normalize(character) == Some(character)) {
        return text;
    }
    Cow::Owned(text.chars().filter_map(normalize).collect())
}

/// As [`clean`], but a tab advances to the next stop.
pub fn clean_indented(line: &str) -> Cow<'_, str> {
    if !line.contains('\t') {
        return clean(line);
    }
    let mut expanded = String::new();
    let mut padding = 0;
    for piece in line.split('\t').map(clean) {
        expanded.extend(std::iter::repeat_n(' ', padding));
        expanded.push_str(&piece);
        padding = TAB_STOP - width(&piece) % TAB_STOP;
    }
    Cow::Owned(expanded)
}

/// What stands in for a character on screen. Terminals agree on the width of single emoji but not
/// of sequences, so those are taken apart, and a flag becomes its country's letters.
pub fn normalize(character: char) -> Option<char> {
    match character {
        '\n' | '\t' | '\u{2028}' | '\u{2029}' => Some(' '),
        '🇦'..='🇿' => char::from_u32(u32::from(character) - u32::from('🇦') + u32::from('A')),
        // ratatui and terminals disagree about the halfwidth sound marks.
        '\u{ff9e}' => Some('゛'),
        '\u{ff9f}' => Some('゜'),
        // The non-joiner is part of Persian spelling, and takes no cell anywhere.
        '\u{200c}' => Some(character),
        '\u{20e3}' | '\u{1f3fb}'..='\u{1f3ff}' => None,
        _ if character.is_control() || is_bidi(character) || is_invisible(character) => None,
        _ => Some(character),
    }
}

fn is_invisible(character: char) -> bool {
    matches!(
        character,
        '\u{ad}'
            | '\u{34f}'
            | '\u{115f}'..='\u{1160}'
            | '\u{17b4}'..='\u{17b5}'
            | '\u{180b}'..='\u{180f}'
            | '\u{200b}'..='\u{200d}'
            | '\u{2060}'..='\u{206f}'
            | '\u{3164}'
            | '\u{fe00}'..='\u{fe0f}'
            | '\u{feff}'
            | '\u{ffa0}'
            | '\u{fff0}'..='\u{fffb}'
            | '\u{1bca0}'..='\u{1bca3}'
            | '\u{1d173}'..='\u{1d17a}'
            | '\u{e0000}'..='\u{e0fff}'
    )
}

/// A line that someone must judge: nothing is dropped, and nothing in it is invisible.
pub fn reveal(line: &str) -> Cow<'_, str> {
    if is_plain_ascii(line) {
        return Cow::Borrowed(line);
    }
    let mut shown = String::with_capacity(line.len());
    for character in line.chars() {
        let code = u32::from(character);
        let lone_mark =
            character.width() == Some(0) && !shown.ends_with(|base: char| base.is_alphabetic());
        match character {
            '\t' => shown.push_str("→   "),
            '\0'..='\x1f' => shown.extend(char::from_u32(u32::from('␀') + code)),
            '\x7f' => shown.push('␡'),
            _ if lone_mark
                || is_invisible(character)
                || normalize(character) != Some(character) =>
            {
                shown.push_str(&format!("<U+{code:04X}>"));
            }
            _ => shown.push(character),
        }
    }
    Cow::Owned(shown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clean_leaves_one_safe_line() {
        assert_eq!(clean("a\r\nb\tc\x1b[31md\u{202e}\u{200b}e\x07"), "a b cde");
        assert!(matches!(clean("日本語 e\u{301}"), Cow::Borrowed(_)));
    }

    #[test]
    fn emoji_of_disputed_width_are_taken_apart() {
        assert_eq!(clean("✔\u{fe0f} 👍🏽 👩‍💻 🇳🇴 1\u{fe0f}\u{20e3}"), "✔ 👍 👩💻 NO 1");
    }

    #[test]
    fn tabs_advance_to_the_next_stop() {
        assert_eq!(clean_indented("\ta\t日本\tb"), "    a   日本    b");
    }

    #[test]
    fn reveal_hides_nothing() {
        assert_eq!(reveal("a\r\n\x1b[2K\tb\x7f"), "a␍␊␛[2K→   b␡");
        assert_eq!(reveal("\u{202e}a\u{200c}\u{9b}"), "<U+202E>a<U+200C><U+009B>");
        assert_eq!(reveal("\u{301}e\u{301} 日本"), "<U+0301>e\u{301} 日本");
    }
}
