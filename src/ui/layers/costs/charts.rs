//! The cost screen's charts and gauges.

use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use crate::config::tilde;
use crate::cost::{Group, Money, short_count};
use crate::session::{Context, Window};
use crate::text::{between, clean, count, truncate_left, width};
use crate::ui::look::{Look, bold, cells, put, put_ends, row, span, take_bottom};

const EIGHTHS: [&str; 9] = [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];

pub fn sparkline(curve: &[Money], cells: usize) -> String {
    let sums: Vec<i64> = curve
        .chunks(curve.len().div_ceil(cells).max(1))
        .map(|part| part.iter().map(|money| money.0).sum())
        .collect();
    let peak = sums.iter().copied().max().unwrap_or_default().max(1) as f64;
    sums.iter()
        .map(|&sum| {
            if sum <= 0 {
                "·"
            } else {
                EIGHTHS[((sum as f64 / peak * 8.0).ceil() as usize).min(8)]
            }
        })
        .collect()
}

fn boxed(title: &str, note: &str, area: Rect, buffer: &mut Buffer, look: &Look) -> Rect {
    let mut line = Line::from(span(&format!(" {title} "), bold(Style::new())));
    line.extend((!note.is_empty()).then(|| span(&format!("{note} "), look.theme.dim)));
    look.frame(line, look.theme.faint, area, buffer)
}

/// Draws a bar for each share of the full height, and returns how many cells each takes.
fn bars(shares: &[(f64, Style)], area: Rect, buffer: &mut Buffer, look: &Look) -> usize {
    let step = (usize::from(area.width) / shares.len().max(1)).clamp(1, 8);
    let thickness = step - usize::from(step > 1);
    for (index, &(share, style)) in shares.iter().enumerate() {
        let eighths = (share * f64::from(area.height) * 8.0).ceil() as usize;
        for (level, line) in area.rows().rev().enumerate() {
            let (symbol, style) = match eighths.saturating_sub(level * 8).min(8) {
                0 if level == 0 => (EIGHTHS[1], look.theme.faint),
                filled => (EIGHTHS[filled], style),
            };
            let place = Rect {
                x: line.x.saturating_add(cells(index * step)),
                width: cells(thickness),
                ..line
            }
            .intersection(line);
            put(span(&symbol.repeat(place.width.into()), style).into(), place, buffer);
        }
    }
    step
}

pub fn spend(curve: &[Money], starts: &[Timestamp], area: Rect, buffer: &mut Buffer, look: &Look) {
    let peak = curve.iter().copied().max().unwrap_or_default();
    let by_hour =
        matches!(starts, [first, second, ..] if second.duration_since(*first).as_hours() < 2);
    let note = if peak > Money::ZERO { format!("peak {peak}") } else { String::new() };
    let mut inside =
        boxed(if by_hour { "Spend by hour" } else { "Spend by day" }, &note, area, buffer, look);
    let axis = take_bottom(&mut inside, 1);
    let shares: Vec<_> = curve
        .iter()
        .map(|sum| (sum.0.max(0) as f64 / peak.0.max(1) as f64, look.theme.accent))
        .collect();
    let step = bars(&shares, inside, buffer, look);
    let every = if by_hour { 6 } else { 7usize.div_ceil(step) };
    for (index, start) in starts.iter().enumerate().step_by(every).filter(|_| !curve.is_empty()) {
        let label = look
            .zone
            .to_datetime(*start)
            .strftime(if by_hour { "%H:%M" } else { "%b %-d" })
            .to_string();
        let place =
            Rect { x: axis.x.saturating_add(cells(index * step)), ..axis }.intersection(axis);
        if usize::from(place.width) >= label.len() {
            put(span(&label, look.theme.dim).into(), place, buffer);
        }
    }
}

/// How full the context was after each response, with a mark under each compaction.
pub fn context(history: &[Option<Context>], area: Rect, buffer: &mut Buffer, look: &Look) {
    let compactions = history.iter().filter(|point| point.is_none()).count();
    let now = history
        .iter()
        .rev()
        .flatten()
        .next()
        .map(|now| format!("{} of {} · ", short_count(now.used), short_count(now.size)));
    let note = format!("{}{}", now.unwrap_or_default(), count(compactions, "compaction"));
    let mut inside = boxed("Context", &note, area, buffer, look);
    let axis = take_bottom(&mut inside, 1);
    let recent = &history[history.len().saturating_sub(inside.width.into())..];
    let share = |point: &Option<Context>| {
        (
            point.map_or(0.0, |point| point.used as f64 / point.size.max(1) as f64),
            look.theme.working,
        )
    };
    let step = bars(&recent.iter().map(share).collect::<Vec<_>>(), inside, buffer, look);
    let marks: String = recent
        .iter()
        .map(|point| format!("{:step$}", if point.is_none() { "▲" } else { "" }))
        .collect();
    put(span(marks.trim_end(), look.theme.attention).into(), axis, buffer);
}

/// The largest groups, each with a bar for its share of the largest.
pub fn shares(title: &str, groups: &[Group], area: Rect, buffer: &mut Buffer, look: &Look) {
    let mut largest: Vec<&Group> = groups.iter().collect();
    largest.sort_by_key(|group| std::cmp::Reverse(group.totals.usd));
    let room = usize::from(area.height.saturating_sub(2) / 2);
    let note = if largest.len() > room {
        format!("top {room} of {}", largest.len())
    } else {
        String::new()
    };
    let inside = boxed(title, &note, area, buffer, look);
    let peak = largest.first().map_or(1, |group| group.totals.usd.0.max(1)) as f64;
    for (index, group) in largest.iter().take(room).enumerate() {
        let (cost, name) = (group.totals.cost_label(), tilde(group.name.as_ref()));
        let room = usize::from(inside.width).saturating_sub(width(&cost) + 1);
        let name = clean(&name);
        let name = truncate_left(&name, room);
        // A path that is cut begins at a whole folder.
        let whole_folders = name.split_once('/').filter(|_| name.starts_with('…'));
        let name = whole_folders.map_or(&*name, |(_, rest)| rest);
        put_ends(
            span(name, Style::new()).into(),
            span(&cost, look.theme.money).into(),
            row(inside, 2 * index),
            buffer,
        );
        let length = ((group.totals.usd.0.max(0) as f64 / peak * f64::from(inside.width)).ceil()
            as usize)
            .min(inside.width.into());
        let rest = "─".repeat(usize::from(inside.width) - length);
        put(
            vec![span(&"━".repeat(length), look.theme.accent), span(&rest, look.theme.faint)]
                .into(),
            row(inside, 2 * index + 1),
            buffer,
        );
    }
}

pub fn quota(windows: &[Window], area: Rect, buffer: &mut Buffer, look: &Look) {
    for (window, place) in windows.iter().zip(area.rows()) {
        let name =
            format!("{} {} limit", window.agent, window.name_with(["-day", "-hour", "-minute"]));
        let used = window.limit.used_percent;
        let mut line = Line::from(span(&format!("{name:21} "), Style::new()));
        line.extend(look.gauge(used / 100.0, if place.width < 100 { 10 } else { 20 }));
        line.push_span(span(&format!(" {} used", window.limit.percentage()), look.theme.dim));
        if let Some(at) = window.runs_out_at(look.clock) {
            line.push_span(span(
                &format!(" · runs out at {}", look.local_time(at)),
                look.theme.attention,
            ));
        }
        if window.limit.resets_at.is_some_and(|at| at <= look.clock) {
            line.push_span(span(" · has reset since", look.theme.dim));
        }
        let reset = window.limit.resets_at.filter(|at| *at > look.clock).map(|at| {
            [
                format!(" · resets in {}", between(look.clock, at)),
                format!(", at {}", look.local_time(at)),
            ]
        });
        let age = format!(" · as of {}", look.local_time(window.heard_at));
        for fact in reset.into_iter().flatten().chain([age]) {
            if line.width() + width(&fact) > place.width.into() {
                break;
            }
            line.push_span(span(&fact, look.theme.dim));
        }
        put(line, place, buffer);
    }
}
