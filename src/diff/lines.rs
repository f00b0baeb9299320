//! Comparing two texts line by line, and grouping the result into hunks.

use std::ops::Range;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag};

/// Past this, the rest of a diff is coarser than it could be, but still right.
const PATIENCE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    Same,
    Removed,
    Added,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub sign: Sign,
    /// Its number in the old file, from 1. For an added line, that of the next old line.
    pub old: usize,
    /// Its number in the new file, from 1. For a removed line, that of the next new line.
    pub new: usize,
    /// With its line ending, which only the last line of a file can lack.
    pub text: String,
}

impl Line {
    pub fn is_change(&self) -> bool {
        self.sign != Sign::Same
    }

    /// The text without its line ending.
    pub fn body(&self) -> &str {
        without_ending(&self.text)
    }

    /// The old and new numbers of the line after this one.
    pub fn next_numbers(&self) -> (usize, usize) {
        (
            self.old + usize::from(self.sign != Sign::Added),
            self.new + usize::from(self.sign != Sign::Removed),
        )
    }

    pub fn is_followed_by(&self, next: &Line) -> bool {
        self.next_numbers() == (next.old, next.new)
    }
}

pub fn without_ending(line: &str) -> &str {
    line.strip_suffix("\r\n").or_else(|| line.strip_suffix('\n')).unwrap_or(line)
}

/// The changed lines, with `context` unchanged ones on each side.
pub fn compare(old: &str, new: &str, context: usize) -> Vec<Line> {
    let old: Vec<&str> = old.split_inclusive('\n').collect();
    let new: Vec<&str> = new.split_inclusive('\n').collect();
    let deadline = Some(Instant::now() + PATIENCE);
    let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);

    let mut lines = Vec::new();
    let (mut at_old, mut at_new) = (0, 0);
    let runs: Vec<_> = steps.chunk_by(|a, b| is_equal(a) == is_equal(b)).collect();
    for (index, run) in runs.iter().enumerate() {
        let removed: usize = run.iter().map(|step| step.old_range().len()).sum();
        let added: usize = run.iter().map(|step| step.new_range().len()).sum();
        let mut push = |sign, old: usize, new: usize, text: &str| {
            lines.push(Line { sign, old: old + 1, new: new + 1, text: text.to_owned() });
        };
        if is_equal(&run[0]) {
            let head = if index == 0 { 0 } else { context.min(removed) };
            let tail = if index + 1 == runs.len() { 0 } else { context.min(removed - head) };
            for offset in (0..head).chain(removed - tail..removed) {
                push(Sign::Same, at_old + offset, at_new + offset, old[at_old + offset]);
            }
        } else {
            for offset in 0..removed {
                push(Sign::Removed, at_old + offset, at_new, old[at_old + offset]);
            }
            for offset in 0..added {
                push(Sign::Added, at_old + removed, at_new + offset, new[at_new + offset]);
            }
        }
        at_old += removed;
        at_new += added;
    }
    lines
}

fn is_equal(step: &similar::DiffOp) -> bool {
    step.tag() == DiffTag::Equal
}

pub fn hunks(lines: &[Line], context: usize) -> Vec<Range<usize>> {
    let mut hunks: Vec<Range<usize>> = Vec::new();
    let mut start = 0;
    for passage in lines.chunk_by(Line::is_followed_by) {
        let earlier = hunks.len();
        for (index, _) in passage.iter().enumerate().filter(|(_, line)| line.is_change()) {
            let from = start + index.saturating_sub(context);
            let to = start + passage.len().min(index + 1 + context);
            match hunks[earlier..].last_mut() {
                Some(last) if last.end >= from => last.end = to,
                _ => hunks.push(from..to),
            }
        }
        start += passage.len();
    }
    hunks
}

pub fn differ_only_in_endings(lines: &[Line]) -> bool {
    let side = |skipped| {
        let kept = lines.iter().filter(move |line| line.sign != skipped);
        kept.map(|line| (line.body(), line.text.ends_with('\n')))
    };
    lines.iter().any(|line| line.is_change() && line.text.ends_with("\r\n"))
        && side(Sign::Added).eq(side(Sign::Removed))
}
