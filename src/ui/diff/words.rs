//! The words that differ between a line and the one that replaces it.

use std::ops::Range;

use similar::{Algorithm, DiffTag};

/// Longer lines would take too much of a frame to compare.
const MAX_BYTES: usize = 1_000;

/// The bytes of `old` and of `new` that changed. None when the lines have too little in common
/// for marks to help.
pub fn changed(old: &str, new: &str) -> [Vec<Range<usize>>; 2] {
    if old.len().max(new.len()) > MAX_BYTES {
        return Default::default();
    }
    let (old_words, new_words) = (split(old), split(new));
    let steps = similar::capture_diff_slices(Algorithm::Myers, &old_words, &new_words);
    let (equal, different): (Vec<_>, Vec<_>) =
        steps.into_iter().partition(|step| step.tag() == DiffTag::Equal);

    let ink = |words: &[&str]| words.iter().map(|word| word.trim().len()).sum::<usize>();
    let shared: usize = equal.iter().map(|step| ink(&old_words[step.old_range()])).sum();
    if shared * 5 < ink(&old_words) + ink(&new_words) {
        return Default::default();
    }
    [
        bytes_of(old, &old_words, different.iter().map(|step| step.old_range())),
        bytes_of(new, &new_words, different.iter().map(|step| step.new_range())),
    ]
}

/// Names, runs of spaces, and single other characters.
fn split(line: &str) -> Vec<&str> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut words = Vec::new();
    let mut rest = line;
    while let Some(first) = rest.chars().next() {
        let end = match first {
            ' ' => rest.find(|c| c != ' '),
            _ if is_name(first) => rest.find(|c| !is_name(c)),
            _ => Some(first.len_utf8()),
        };
        let (word, after) = rest.split_at(end.unwrap_or(rest.len()));
        words.push(word);
        rest = after;
    }
    words
}

/// Joins changes that only a space parts, so that a changed phrase is one mark.
fn bytes_of(
    line: &str,
    words: &[&str],
    changes: impl Iterator<Item = Range<usize>>,
) -> Vec<Range<usize>> {
    let offset = |index: usize| words[..index].iter().map(|word| word.len()).sum::<usize>();
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for change in changes.filter(|change| !change.is_empty()) {
        let bytes = offset(change.start)..offset(change.end);
        match ranges.last_mut() {
            Some(last) if line.get(last.end..bytes.start) == Some(" ") => last.end = bytes.end,
            _ => ranges.push(bytes),
        }
    }
    ranges
}
