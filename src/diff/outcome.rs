//! A file's text after a change, as one agent would write it.

use super::disk::MAX_FILE_BYTES;
use super::patch::Patch;
use super::writing::{Bom, Endings, Hazard, Way};
use super::{Change, Check};

const BOM: &str = "\u{feff}";

pub struct Outcome {
    /// The text after the change, or why there is none to show.
    pub text: Result<String, Check>,
    /// The agent's way with such a file is not known, so it may write other bytes.
    pub is_guess: bool,
    pub hazard: Option<Hazard>,
}

pub fn outcome(change: &Change, before: &str, way: Way) -> Outcome {
    let Some(body) = before.strip_prefix(BOM).filter(|_| change.writes_text()) else {
        return with_endings(change, before, way);
    };
    let mut outcome = match way.bom {
        Bom::AsGiven => with_endings(change, before, way),
        _ => with_endings(&map_texts(change, |text| text.replace(BOM, "")), body, way),
    };
    if let (Ok(text), Bom::Kept | Bom::Unknown) = (&mut outcome.text, way.bom) {
        text.insert_str(0, BOM);
    }
    let is_lost = outcome.text.as_ref().is_ok_and(|text| !text.starts_with(BOM));
    if is_lost || matches!(way.bom, Bom::Dropped | Bom::Unknown) {
        outcome.hazard = outcome.hazard.max(Some(Hazard::LostBom));
    }
    outcome.is_guess |= way.bom == Bom::Unknown;
    outcome
}

fn with_endings(change: &Change, before: &str, way: Way) -> Outcome {
    let crlf = before.matches("\r\n").count();
    let lf = before.matches('\n').count() - crlf;
    let is_mixed = crlf > 0 && lf > 0;
    let is_partial = is_partial(change, before);
    let rewritten = (is_mixed && is_partial).then_some(Hazard::RewrittenEndings);
    let known = |text, hazard| Outcome { text, is_guess: false, hazard };
    let as_given = || apply(change, before, way);
    let as_lf = || apply(&map_texts(change, with_lf), &with_lf(before), way);
    let as_crlf = || as_lf().map(|text| text.replace('\n', "\r\n"));
    // Agents match a CRLF file as if it were LF, and most of them keep its endings.
    let guess = || Outcome {
        text: match as_given() {
            Err(Check::Mismatch) if crlf > 0 => as_crlf(),
            _ if crlf > 0 && lf == 0 && is_partial => as_crlf(),
            text => text,
        },
        is_guess: true,
        hazard: rewritten.or(Some(Hazard::UnknownEndings)),
    };
    let lacks_final_newline = !before.is_empty() && !before.ends_with('\n');
    match way.endings {
        _ if !change.writes_text() => known(as_given(), None),
        Endings::Unknown if crlf > 0 || (lacks_final_newline && is_partial) => guess(),
        _ if crlf == 0 => known(as_given(), None),
        Endings::AsGiven => known(as_given(), None),
        Endings::Uniform if spells_endings(change) => known(as_given(), None),
        Endings::Uniform if !is_mixed => known(as_crlf(), None),
        Endings::AnyCrlf => known(as_crlf(), is_mixed.then_some(Hazard::RewrittenEndings)),
        Endings::Majority if crlf > lf => known(as_crlf(), rewritten),
        Endings::Majority if crlf < lf => known(as_lf(), rewritten),
        Endings::Uniform | Endings::Majority | Endings::Unknown => guess(),
    }
}

/// Whether the agent's words leave some of the file unsaid.
fn is_partial(change: &Change, before: &str) -> bool {
    match change {
        Change::Replace { old, .. } => !old.is_empty() && old != before,
        Change::Patch { .. } => true,
        Change::Write { .. } | Change::Delete { .. } => false,
    }
}

/// Hunks that have a CRLF were made from the file's real bytes.
fn spells_endings(change: &Change) -> bool {
    matches!(change, Change::Patch { hunks, .. } if hunks.contains("\r\n"))
}

fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n")
}

fn map_texts(change: &Change, map: impl Fn(&str) -> String) -> Change {
    match change {
        Change::Write { text } => Change::Write { text: map(text) },
        Change::Replace { old, new, all } => {
            Change::Replace { old: map(old), new: map(new), all: *all }
        }
        Change::Patch { hunks, move_to } => {
            Change::Patch { hunks: map(hunks), move_to: move_to.clone() }
        }
        Change::Delete { .. } => change.clone(),
    }
}

fn apply(change: &Change, before: &str, way: Way) -> Result<String, Check> {
    match change {
        Change::Write { text } => Ok(text.clone()),
        Change::Replace { old, new, .. } if old.is_empty() => Ok(new.clone()),
        Change::Replace { old, new, all } => replace(before, old, new, *all),
        Change::Patch { hunks, .. } => {
            let mut patch = Patch::parse(hunks);
            if way.trims_indent {
                patch.restore_indent(before);
            }
            patch.apply(before).ok_or(Check::Mismatch)
        }
        Change::Delete { .. } => Ok(String::new()),
    }
}

fn replace(text: &str, old: &str, new: &str, all: bool) -> Result<String, Check> {
    match text.matches(old).count() {
        0 => Err(Check::Mismatch),
        2.. if !all => Err(Check::Mismatch),
        times if times.saturating_mul(new.len()) > MAX_FILE_BYTES => Err(Check::Unchecked),
        _ => Ok(text.replace(old, new)),
    }
}
