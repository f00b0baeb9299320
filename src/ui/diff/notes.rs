//! The rows of a diff that are words rather than code.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::layout::{Shape, View};
use crate::diff::{self, Check, Content, FileDiff, Kind, Sign};
use crate::text::{reveal, width};
use crate::ui::text::wrap;
use crate::ui::theme::Theme;

type Tone = fn(&Theme) -> Style;

const PATH: Tone = |_| Style::new().bold();
const DIM: Tone = |theme| theme.dim;
const FAINT: Tone = |theme| theme.faint;
const ATTENTION: Tone = |theme| theme.attention;

/// One row.
#[derive(Default)]
pub struct Note {
    pieces: Vec<(String, Tone)>,
    is_bar: bool,
}

impl Note {
    pub fn line(&self, theme: &Theme) -> Line<'static> {
        let spans = self.pieces.iter().map(|(text, tone)| Span::styled(text.clone(), tone(theme)));
        Line::from_iter(spans).style(if self.is_bar { theme.surface } else { Style::new() })
    }
}

/// The file's header, and whatever its lines alone would not tell.
pub fn introduction(file: &FileDiff, shape: Shape) -> Vec<Note> {
    let indent = if matches!(shape.view, View::Card { .. }) { "" } else { " " };
    let say = |text: &str, tone| sentence(&format!("{indent}{text}"), tone, shape.width);
    let mut notes = Vec::new();
    if shape.view != (View::Card { file_headers: false }) {
        notes.extend(header(file, indent, shape.width));
    } else if matches!(file.kind, Kind::Delete | Kind::Rename) {
        notes.extend(say(&file.label(), label_tone(file)));
    }
    if let (View::Unified | View::Split, Some(doubt)) = (shape.view, doubt(file)) {
        notes.extend(say(&format!("! {doubt}"), ATTENTION));
    }
    notes.extend(remark(file).into_iter().flat_map(|remark| say(remark, DIM)));
    notes
}

pub fn displacement(file: &FileDiff, width: usize) -> Vec<Note> {
    let loss = if file.removed == 0 { "is lost." } else { "loses these lines:" };
    sentence(&format!("{} already exists, and {loss}", file.path), ATTENTION, width)
}

pub fn gap(hidden: Option<usize>, shape: Shape) -> Note {
    let words = match (shape.view, hidden) {
        (View::Card { .. }, _) | (_, None | Some(0)) => String::new(),
        (_, Some(lines)) => format!("┄┄┄┄ {} ", count(lines, "unchanged line")),
    };
    let rule = "┄".repeat(shape.width.saturating_sub(width(&words)));
    Note { pieces: vec![(words + &rule, FAINT)], is_bar: false }
}

pub fn cut(file: &FileDiff, width: usize) -> Vec<Note> {
    if file.cut == 0 {
        return Vec::new();
    }
    sentence(&format!("… {} not kept", count(file.cut, "more changed line")), DIM, width)
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn sentence(text: &str, tone: Tone, width: usize) -> Vec<Note> {
    let rows = wrap(&[Span::raw(reveal(text))], width).into_iter();
    rows.map(|row| Note { pieces: vec![(row.line.to_string(), tone)], is_bar: false }).collect()
}

fn label_tone(file: &FileDiff) -> Tone {
    let destroys = matches!(file.kind, Kind::Overwrite | Kind::Delete) || file.displaced.is_some();
    if destroys { ATTENTION } else { DIM }
}

/// One bar when it fits. Otherwise the path and the label wrap, since neither may be cut.
fn header(file: &FileDiff, indent: &str, room: usize) -> Vec<Note> {
    let (path, label) = (format!("{indent}{}", reveal(&file.path)), file.label());
    let mut details: Vec<(String, Tone)> = Vec::new();
    if file.added > 0 {
        details.push((format!("  +{}", file.added), |theme| theme.added));
    }
    if file.removed > 0 {
        let space = if details.is_empty() { "  " } else { " " };
        details.push((format!("{space}−{}", file.removed), |theme| theme.removed));
    }
    let named = (!label.is_empty()).then(|| (format!("  {}", reveal(&label)), label_tone(file)));

    let mut notes = sentence(&path, PATH, room);
    let mut append = |pieces: Vec<(String, Tone)>| {
        let Some(last) = notes.last_mut() else { return false };
        let needed: usize = last.pieces.iter().chain(&pieces).map(|(text, _)| width(text)).sum();
        (needed <= room).then(|| last.pieces.extend(pieces)).is_some()
    };
    append(details);
    if !append(named.into_iter().collect()) && !label.is_empty() {
        notes.extend(sentence(&format!("{indent}{label}"), label_tone(file), room));
    }
    notes.into_iter().map(|note| Note { is_bar: true, ..note }).collect()
}

fn doubt(file: &FileDiff) -> Option<&'static str> {
    Some(match (file.check, file.kind) {
        (Check::Disk, _) => return None,
        (Check::Stale, _) => "Stale: the file has changed since the agent asked.",
        (Check::Mismatch, _) => {
            "Does not match the file on disk, or matches in several places. Shown as the agent gave it."
        }
        (Check::Unchecked, Kind::Add) => {
            "Not checked against the disk. If the file exists, this replaces it."
        }
        (Check::Unchecked, _) => "Not checked against the disk. The real change may differ.",
    })
}

fn remark(file: &FileDiff) -> Option<&'static str> {
    let to_crlf = |line: &diff::Line| line.sign == Sign::Added && line.text.ends_with("\r\n");
    let is_blank = file.lines.is_empty() && file.cut == 0;
    Some(match (file.content, file.kind) {
        (Content::TooLarge, _) => "Too large to show.",
        (Content::Binary, _) if is_blank => "A binary file: its content is not shown.",
        (Content::Binary, _) => "A binary file: only the agent's text is shown.",
        (Content::LineEndings, _) if file.lines.iter().any(to_crlf) => {
            "Only line endings change, to CRLF."
        }
        (Content::LineEndings, _) => "Only line endings change, to LF.",
        _ if !is_blank => return None,
        (_, Kind::Add) => "The file is empty.",
        (_, Kind::Modify | Kind::Rename) => "No line changes.",
        _ if file.check != Check::Disk => "Its content is not known.",
        (_, Kind::Delete) => "The file is empty.",
        (_, Kind::Overwrite) => "No line changes.",
    })
}
