//! The hunks of a change as things to choose among, and the text that a choice gives.

use std::ops::Range;

use super::{CONTEXT, FileDiff, Line, Sign};

/// One thing that can be kept or dropped: a hunk, or the whole change of a file that has none.
#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    /// It counts from 1 through all the files, as the `@@` lines of their unified diff do.
    /// The files with no hunk come after those.
    pub number: usize,
    pub file: usize,
    /// These index the file's `lines`.
    pub lines: Range<usize>,
}

pub fn pieces(files: &[FileDiff]) -> Vec<Piece> {
    let (mut hunks, mut bare) = (Vec::new(), Vec::new());
    for (index, file) in files.iter().enumerate() {
        match file.hunks(CONTEXT) {
            none if none.is_empty() => bare.push((index, 0..0)),
            some => hunks.extend(some.into_iter().map(|lines| (index, lines))),
        }
    }
    let numbered = hunks.into_iter().chain(bare).zip(1..);
    numbered.map(|((file, lines), number)| Piece { number, file, lines }).collect()
}

/// The lines of a hunk that one version of the file has.
fn side(hunk: &[Line], absent: Sign) -> Vec<&str> {
    hunk.iter().filter(|line| line.sign != absent).map(|line| line.text.as_str()).collect()
}

impl FileDiff {
    /// The old text with these hunks applied, or `None` if it is not the text that they are of.
    pub fn with_hunks(&self, old: &str, hunks: &[Range<usize>]) -> Option<String> {
        let old: Vec<&str> = old.split_inclusive('\n').collect();
        let (mut text, mut reached) = (String::new(), 0);
        for hunk in hunks {
            let hunk = self.lines.get(hunk.clone())?;
            let Some(first) = hunk.first() else { continue };
            let (start, replaced) = (first.old.checked_sub(1)?, side(hunk, Sign::Added));
            (old.get(start..start + replaced.len())? == replaced).then_some(())?;
            text.extend(old.get(reached..start)?.iter().copied().chain(side(hunk, Sign::Removed)));
            reached = start + replaced.len();
        }
        Some(text + &old[reached..].concat())
    }

    /// The text with these hunks taken back. Where the text has changed since, each hunk must
    /// still be in it, whole and only once. `is_as_shown` says that it is the new version itself.
    pub fn without_hunks(
        &self,
        now: &str,
        hunks: &[Range<usize>],
        is_as_shown: bool,
    ) -> Option<String> {
        let mut lines: Vec<&str> = now.split_inclusive('\n').collect();
        for hunk in hunks.iter().rev() {
            let hunk = self.lines.get(hunk.clone())?;
            let written = side(hunk, Sign::Removed);
            let start = if is_as_shown {
                hunk.first()?.new.checked_sub(1)?
            } else {
                let mut places = (0..lines.len()).filter(|at| lines[*at..].starts_with(&written));
                places.next().filter(|_| !written.is_empty() && places.next().is_none())?
            };
            (lines.get(start..start + written.len())? == written).then_some(())?;
            lines.splice(start..start + written.len(), side(hunk, Sign::Added));
        }
        // A line with no ending can only be the last.
        let is_whole = lines.iter().rev().skip(1).all(|line| line.ends_with('\n'));
        is_whole.then(|| lines.concat())
    }

    /// A copy that has only these hunks.
    pub fn only(&self, hunks: &[Range<usize>]) -> FileDiff {
        let (mut lines, mut growth) = (Vec::new(), 0);
        for line in hunks.iter().flat_map(|hunk| self.lines.get(hunk.clone())).flatten() {
            lines.push(Line { new: line.old.saturating_add_signed(growth), ..line.clone() });
            growth += isize::from(line.sign == Sign::Added);
            growth -= isize::from(line.sign == Sign::Removed);
        }
        let FileDiff { added, removed, lines, .. } = FileDiff::new(String::new(), self.kind, lines);
        FileDiff { added, removed, lines, ..self.clone() }
    }
}
