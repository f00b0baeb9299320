//! Where markdown's specification would drop or change what a model wrote.
//!
//! Models write paths, globs, arithmetic and Chinese without escaping anything, and a reader who
//! is shown `pkg/init.py` for `pkg/__init__.py` is misled.

use std::borrow::Cow;
use std::ops::Range;

/// Neither a space nor punctuation to the parser, and never shown.
const JOINER: char = '\u{2060}';
/// Stands for a pipe that must not end a table's cell. It is no character, so no text has it.
const PIPE: &str = "\u{fdd0}";

/// Changes the source so that it parses as its author meant. [`restore`] undoes what would show.
pub fn protect(source: &str, out: &mut String) {
    for line in source.split_inclusive('\n') {
        let start = line.trim_start_matches(|c: char| " \t>-*.".contains(c) || c.is_ascii_digit());
        // A link's definition would vanish.
        if start.starts_with('[')
            && start.split_once(']').is_some_and(|(_, end)| end.starts_with(':'))
        {
            out.push_str(&line[..line.len() - start.len()]);
            out.push(JOINER);
            out.push_str(start);
        } else if start.starts_with('|') {
            protect_bold(&protect_pipes(line), out);
        } else {
            protect_bold(line, out);
        }
    }
}

pub fn restore(text: &str) -> Cow<'_, str> {
    if text.contains(PIPE) { text.replace(PIPE, "|").into() } else { text.into() }
}

fn protect_pipes(row: &str) -> String {
    let pieces: Vec<&str> = row.split('`').collect();
    let piece = |(index, piece): (usize, &&str)| match index % 2 == 1 && pieces.len() % 2 == 1 {
        // An escaped pipe is the parser's to read.
        true => Vec::from_iter(piece.split("\\|").map(|part| part.replace('|', PIPE))).join("\\|"),
        false => (*piece).to_owned(),
    };
    Vec::from_iter(pieces.iter().enumerate().map(piece)).join("`")
}

/// `**` between punctuation and a letter is no emphasis, and Chinese has no space to put there.
fn protect_bold(line: &str, out: &mut String) {
    let mut from = 0;
    for (at, _) in line.match_indices("**").filter(|_| !line.is_ascii()) {
        let sides = [line[..at].chars().next_back(), line[at + 2..].chars().next()];
        let is_inside =
            sides.iter().all(|side| side.is_some_and(|c| !c.is_whitespace() && c != '*'));
        if is_inside && sides.iter().flatten().any(|side| *side >= '\u{2e80}') {
            out.push_str(&line[from..at]);
            out.extend([JOINER, '*', '*', JOINER]);
            from = at + 2;
        }
    }
    out.push_str(&line[from..]);
}

/// Whether the `marks` delimiters at each end of `range` belong to a name, a glob or a sum.
pub fn is_literal_emphasis(source: &str, range: &Range<usize>, marks: usize) -> bool {
    let inner = source.get(range.start + marks..range.end - marks).unwrap_or_default();
    let (before, after) = (&source[..range.start], &source[range.end..]);
    let in_path = before.ends_with(['/', '\\']) && !before.ends_with("*/");
    let in_word = before.ends_with(|c: char| c.is_ascii_alphanumeric());
    if source[range.start..].starts_with('_') {
        let has_extension =
            after.strip_prefix('.').is_some_and(|end| end.starts_with(char::is_alphanumeric));
        let is_name = !inner.contains(char::is_whitespace) && (marks == 2 || inner.contains('_'));
        return is_name
            || has_extension
            || before.ends_with(['/', '\\', '.'])
            || after.starts_with(['/', '\\', '(']);
    }
    let is_glob = match marks {
        1 => {
            inner.starts_with(['.', '/', '_'])
                || inner.ends_with(['/', '_', '-', '*']) && !inner.starts_with('*')
        }
        _ => inner.ends_with('/') && (inner.starts_with('/') || after.starts_with('/')),
    };
    let in_sum = before.ends_with([')', ']'])
        && after.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '(');
    in_word || in_path || is_glob || in_sum
}

/// Whether the backslash at `at` is part of a path or a pattern, and no escape of markup.
pub fn is_literal_backslash(source: &str, at: usize) -> bool {
    /// Words are searched no further than this, so that an endless one is not read again and again.
    const REACH: usize = 200;
    let before = &source[source.ceil_char_boundary(at.saturating_sub(REACH))..at];
    let before = before.rsplit(char::is_whitespace).next().unwrap_or_default();
    let after = &source[at..source.floor_char_boundary(at + REACH)];
    let after = after.split(char::is_whitespace).next().unwrap_or_default();
    let separates =
        |part: &str| part.split('\\').skip(1).any(|name| name.starts_with(char::is_alphanumeric));
    match after[1..].chars().next() {
        _ if separates(before) || separates(after) || before.ends_with(':') => true,
        Some('.') => before.is_empty() || !before.bytes().all(|byte| byte.is_ascii_digit()),
        escaped => !escaped.is_some_and(|escaped| "*_`|#[]<>~-+!$".contains(escaped)),
    }
}

/// The number and the dot or bracket with which an ordered list's item begins.
pub fn item_number(item: &str) -> Option<&str> {
    let digits = item.bytes().take_while(u8::is_ascii_digit).count();
    item.get(..=digits).filter(|_| digits > 0)
}
