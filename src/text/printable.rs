//! Untrusted text, made safe to write to a terminal.

use std::borrow::Cow;

/// Keeps newlines and tabs; drops escape sequences and all other control and bidi characters.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.chars().all(is_printable) {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(Printer::default().push(text))
    }
}

/// [`printable`] for a stream, where an escape sequence may span chunks.
#[derive(Debug, Default)]
pub struct Printer {
    state: State,
}

#[derive(Clone, Copy, Debug, Default)]
enum State {
    #[default]
    Text,
    Escape,
    Intermediates,
    Parameters,
    /// A title, a link or an image, which runs until a terminator.
    Payload,
}

impl Printer {
    pub fn push(&mut self, chunk: &str) -> String {
        chunk.chars().filter(|&character| self.keeps(character)).collect()
    }

    fn keeps(&mut self, character: char) -> bool {
        let (state, kept) = match (self.state, character) {
            // A sequence that is never finished must not swallow more than its line.
            (_, '\n') => (State::Text, true),
            (_, '\x1b') => (State::Escape, false),
            (State::Payload, '\x07' | '\u{9c}') => (State::Text, false),
            (State::Payload, _) => (State::Payload, false),
            (State::Escape, '[') => (State::Parameters, false),
            (State::Escape, ']' | 'P' | 'X' | '^' | '_') => (State::Payload, false),
            (State::Escape | State::Intermediates, ' '..='/') => (State::Intermediates, false),
            (State::Parameters, ' '..='?') => (State::Parameters, false),
            (State::Escape | State::Intermediates | State::Parameters, '0'..='~') => {
                (State::Text, false)
            }
            _ => (State::Text, is_printable(character)),
        };
        self.state = state;
        kept
    }
}

fn is_printable(character: char) -> bool {
    matches!(character, '\n' | '\t') || !(character.is_control() || is_bidi(character))
}

/// Whether the character can reorder the text around it.
pub fn is_bidi(character: char) -> bool {
    matches!(
        character,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(text: &str, expected: &str) {
        assert_eq!(printable(text), expected);
        let mut printer = Printer::default();
        let streamed: String = text.chars().map(|c| printer.push(&c.to_string())).collect();
        assert_eq!(streamed, expected);
    }

    #[test]
    fn only_text_newlines_and_tabs_are_kept() {
        check("a\tb\r\n日本 👩‍💻", "a\tb\n日本 👩‍💻");
        check("\x1b[1;31mred\x1b[0m\x1b(B\x1bc.", "red.");
        check("\x1b]0;title\x07a\x1b]8;;url\x1b\\b", "ab");
        check("a\u{202e}b\u{9b}c\x00\x7f", "abc");
    }

    #[test]
    fn an_unfinished_sequence_ends_with_its_line() {
        check("a\x1b]0;title\nb\x1b[1é", "a\nbé");
    }
}
