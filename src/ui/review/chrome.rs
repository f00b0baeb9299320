//! What surrounds the code in a review: the file list, the scroll bar and the status line.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{Marks, Tag};
use crate::diff::{CONTEXT, Check, FileDiff, Kind};
use crate::text::{reveal, truncate_left, width};
use crate::ui::text::{Row, clip, paint};
use crate::ui::theme::Theme;

/// From this width, several files get a list.
const LIST_FROM: u16 = 100;
const MIN_LIST_WIDTH: usize = 24;

pub struct Position {
    pub file: usize,
    /// Counted from 1.
    pub hunk: usize,
    pub hunks: usize,
    pub shown: Range<usize>,
    pub rows: usize,
    pub context: usize,
}

pub struct Areas {
    pub code: Rect,
    /// With its border.
    list: Rect,
    scroll_bar: Rect,
    status: Rect,
}

impl Areas {
    pub fn new(area: Rect, files: &[FileDiff]) -> Areas {
        let status = u16::from(area.height >= 4);
        let bar = u16::from(area.width >= 30);
        let list = if files.len() > 1 && area.width >= LIST_FROM {
            let longest = files.iter().map(|file| width(&file.path)).max().unwrap_or(0);
            let room_for_counts = 16;
            (longest + room_for_counts).clamp(MIN_LIST_WIDTH, usize::from(area.width / 4)) as u16
        } else {
            0
        };
        let body = Rect { height: area.height - status, ..area };
        Areas {
            code: Rect { x: area.x + list, width: area.width - list - bar, ..body },
            list: Rect { width: list, ..body },
            scroll_bar: Rect { x: area.right() - bar, width: bar, ..body },
            status: Rect { y: body.bottom(), height: status, ..area },
        }
    }

    pub fn draw(
        &self,
        files: &[FileDiff],
        marks: &Marks,
        position: &Position,
        buffer: &mut Buffer,
        theme: &Theme,
    ) {
        if !self.list.is_empty() {
            draw_list(files, marks, position.file, self.list, buffer, theme);
        }
        draw_scroll_bar(position, self.scroll_bar, buffer, theme);
        put(status(files, position, self.status.width.into(), theme), self.status, buffer);
    }
}

fn put(line: Line<'static>, area: Rect, buffer: &mut Buffer) {
    paint(&Row { line: clip(line, area.width.into()), ..Row::default() }, area, buffer);
}

/// `left` and `right` at the two ends of `room`, with a path after `left` that gives way to both.
fn spread(
    left: Vec<Span<'static>>,
    path: Span<'_>,
    right: Vec<Span<'static>>,
    room: usize,
) -> Line<'static> {
    let taken: usize = left.iter().chain(&right).map(|span| width(&span.content)).sum();
    let free = room.saturating_sub(taken);
    let name = truncate_left(&path.content, free.saturating_sub(1)).into_owned();
    let padding = Span::raw(" ".repeat(free.saturating_sub(width(&name))));
    Line::from_iter(left.into_iter().chain([Span::styled(name, path.style), padding]).chain(right))
}

fn counts(added: usize, removed: usize, theme: &Theme) -> Vec<Span<'static>> {
    let both = [('+', added, theme.added), ('−', removed, theme.removed)].into_iter();
    let shown = both.filter(|(_, count, _)| *count > 0);
    shown.map(|(sign, count, style)| Span::styled(format!("{sign}{count} "), style)).collect()
}

fn draw_list(
    files: &[FileDiff],
    marks: &Marks,
    current: usize,
    area: Rect,
    buffer: &mut Buffer,
    theme: &Theme,
) {
    let inner = Rect { width: area.width - 1, ..area };
    let room = usize::from(inner.width);
    let title = vec![Span::styled(format!(" {} files", files.len()), theme.dim)];
    let counts_in =
        |index: &usize| !matches!(marks.tags.get(index), Some(Tag::Unaccounted | Tag::Dropped));
    let total = |count: fn(&FileDiff) -> usize| {
        (0..files.len()).filter(counts_in).map(|it| count(&files[it])).sum()
    };
    let totals = counts(total(|file| file.added), total(|file| file.removed), theme);
    let title = spread(title, Span::default(), totals, room);

    let height = usize::from(area.height - 1);
    let first = current.saturating_sub(height / 2).min(files.len().saturating_sub(height));
    let entries = files.iter().enumerate().skip(first);
    let entries = entries.map(|(index, file)| {
        list_entry(file, marks.tags.get(&index).copied(), index == current, room, theme)
    });
    for (line, row) in [title].into_iter().chain(entries).zip(inner.rows()) {
        put(line, row, buffer);
    }
    for y in area.top()..area.bottom() {
        buffer.set_string(inner.right(), y, "│", theme.faint);
    }
}

fn list_entry(
    file: &FileDiff,
    tag: Option<Tag>,
    current: bool,
    room: usize,
    theme: &Theme,
) -> Line<'static> {
    let (letter, style) = match file.kind {
        Kind::Add => ("A ", theme.added),
        Kind::Modify => ("M ", theme.dim),
        Kind::Overwrite => ("O ", theme.attention),
        Kind::Delete => ("D ", theme.removed),
        Kind::Rename if file.displaced.is_some() => ("R ", theme.attention),
        Kind::Rename => ("R ", theme.dim),
    };
    let pointer = Span::styled(if current { "▸" } else { " " }, theme.accent);
    let mut right = counts(file.added, file.removed, theme);
    if file.check != Check::Disk {
        right.insert(0, Span::styled("! ", theme.attention));
    }
    let mut path = Span::raw(reveal(&file.path));
    if let Some(tag) = tag {
        let (word, style) = tag.looks(theme);
        let word = if tag == Tag::Unaccounted { "other's" } else { word };
        right = vec![Span::styled(format!("{word} "), style)];
        path = if tag == Tag::Amended { path } else { path.style(theme.dim) };
    }
    let line = spread(vec![pointer, Span::styled(letter, style)], path, right, room);
    line.style(if current { theme.selection } else { Style::new() })
}

fn draw_scroll_bar(position: &Position, area: Rect, buffer: &mut Buffer, theme: &Theme) {
    let (height, shown) = (usize::from(area.height), position.shown.len());
    if area.is_empty() || shown >= position.rows {
        return;
    }
    let length = (height * shown / position.rows).max(1);
    let start = position.shown.start * (height - length) / (position.rows - shown);
    for row in area.rows().skip(start).take(length) {
        buffer.set_string(row.x, row.y, "▐", theme.faint);
    }
}

fn status(files: &[FileDiff], position: &Position, room: usize, theme: &Theme) -> Line<'static> {
    let Some(file) = files.get(position.file) else {
        return Line::styled(" No changes.", theme.dim);
    };
    // Repeated here because the file's header scrolls away.
    let doubt = match file.check {
        Check::Disk => " ",
        Check::Stale => " stale · ",
        Check::Mismatch => " does not match the disk · ",
        Check::Unchecked => " not checked · ",
    };
    let mut facts = Vec::new();
    if position.context != CONTEXT {
        facts.push(format!("context {}", position.context));
    }
    if files.len() > 1 {
        facts.push(format!("file {}/{}", position.file + 1, files.len()));
    }
    if position.hunks > 1 {
        facts.push(format!("hunk {}/{}", position.hunk, position.hunks));
    }
    facts.push(match position.shown.end {
        _ if position.shown.len() == position.rows => "all".into(),
        end if end == position.rows => "end".into(),
        end => format!("{}%", end * 100 / position.rows),
    });
    while facts.len() > 1 && width(doubt) + width(&facts.join(" · ")) >= room {
        facts.remove(0);
    }
    let right = vec![Span::styled(facts.join(" · ") + " ", theme.dim)];
    let path = Span::styled(reveal(&file.path), theme.dim);
    spread(vec![Span::styled(doubt, theme.attention)], path, right, room)
}
