//! A mistake in the config: the file, the line, the key and the nearest valid spelling.

use std::path::Path;

use crate::text::printable;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Mistake(String);

impl Mistake {
    /// For a value that is checked after the file was read.
    pub fn at_key(path: &Path, table: &str, key: &str, cause: &str) -> Mistake {
        let text = std::fs::read_to_string(path).unwrap_or_default();
        let start =
            || Some(toml_edit::Document::parse(&text).ok()?.get(table)?.get(key)?.span()?.start);
        match start() {
            Some(start) => Mistake::at(path, &text, start, cause),
            None => Mistake::in_file(path, cause.into()),
        }
    }

    pub(super) fn in_file(path: &Path, cause: String) -> Mistake {
        Mistake(format!("{}: {cause}", path.display()))
    }

    /// The line's value is left out, since it may be a token.
    pub(super) fn at(path: &Path, text: &str, offset: usize, cause: &str) -> Mistake {
        let before = &text[..text.floor_char_boundary(offset)];
        let line =
            text[before.rfind('\n').map_or(0, |end| end + 1)..].lines().next().unwrap_or_default();
        let cause =
            pasting_fault(line, before.rsplit('\n').next().map_or(0, str::len)).unwrap_or(cause);
        let key = line.split(['=', '\r']).next().unwrap_or_default().trim();
        let key = printable(&key[..key.floor_char_boundary(60)]);
        let number = before.matches('\n').count() + 1;
        Mistake(format!("{}, line {number}, at `{key}`: {}", path.display(), reworded(cause)))
    }
}

/// What a web page or an editor has done to a line, if that is near the column where it went wrong.
fn pasting_fault(line: &str, column: usize) -> Option<&'static str> {
    let (before, after) = line.split_at_checked(column)?;
    let is_near = |marks: &[char]| before.ends_with(marks) || after.starts_with(marks);
    if line.starts_with("```") {
        Some("this is a Markdown fence; delete the line, and the one that closes it")
    } else if is_near(&['\r']) {
        Some("lines end in a carriage return alone; save the file with LF or CRLF")
    } else if is_near(&['\u{a0}', '\u{202f}', '\u{200b}']) {
        Some("there is a non-breaking or invisible space; type the line again")
    } else if is_near(&['“', '”', '‘', '’']) {
        Some("these quotes are curly; use \" or '")
    } else {
        None
    }
}

/// serde says "unknown field `a`, expected one of `b`, `c`".
fn reworded(cause: &str) -> String {
    let Some(rest) = cause.strip_prefix("unknown field ") else {
        return cause.trim().replace("missing field", "this table needs the key");
    };
    let mut quoted = rest.split('`').skip(1).step_by(2);
    let key = quoted.next().unwrap_or_default();
    unknown("key", key, &quoted.collect::<Vec<_>>())
}

pub(super) fn unknown(what: &str, word: &str, valid: &[&str]) -> String {
    match nearest(word, valid) {
        Some(near) => format!("unknown {what} `{word}`; did you mean `{near}`?"),
        None => format!("unknown {what} `{word}`; use one of {}", valid.join(", ")),
    }
}

pub fn nearest<'a>(word: &str, valid: &[&'a str]) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = valid.iter().map(|&name| (strsim::jaro_winkler(&word, name), name));
    let best = scored.max_by(|a, b| a.0.total_cmp(&b.0));
    best.filter(|(score, _)| *score > 0.78).map(|(_, name)| name)
}
