//! The rows of a transcript's parts.

use jiff::Timestamp;
use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};

use crate::session::segment::Segment;
use crate::session::{
    Body, Decider, Decision, Item, Level, Prose, Step, StepStatus, Tool, ToolKind, ToolStatus,
    Unasked,
};
use crate::text::{clean, count, duration, truncate_left};
use crate::ui::card::{command_rows, counts, marked, prefixed};
use crate::ui::diff::DiffRows;
use crate::ui::look::{Look, bold, cells, span};
use crate::ui::text::{Row, clip, plain, render, wrap};

/// How much of a running or failed tool's output shows while it is folded.
const TAIL_ROWS: usize = 3;
/// The user wants to read what their own command prints.
const TYPED_ROWS: usize = 40;
const FOLDED_NOTICE_ROWS: usize = 2;
const DIFF_ROWS: usize = 200;
const LONG_PROMPT_ROWS: usize = 8;

#[derive(Clone, Copy)]
pub struct Shape {
    pub width: usize,
    pub unfolded: bool,
}

/// Whether a prompt would take more rows than are worth reading again.
pub fn is_long_text(text: &str, width: u16) -> bool {
    let rows = |line: &str| crate::text::width(line).div_ceil(width.max(1).into()).max(1);
    text.lines().take(LONG_PROMPT_ROWS + 1).map(rows).sum::<usize>() > LONG_PROMPT_ROWS
}

/// The start of a long prompt, and how much more there is.
pub fn folded_prompt(item: &Item, first: &Segment, width: usize, look: &Look) -> Row {
    let theme = &look.theme;
    let more = match first.text.lines().count() {
        lines if item.segments > 1 => format!(" ⋯ over {} ", count(lines, "line")),
        1 => " ⋯ more ".into(),
        lines => format!(" ⋯ {lines} lines "),
    };
    let start = first.text.trim_start().lines().next().unwrap_or_default();
    let start = span(&start[..start.floor_char_boundary(4 * width)], theme.surface);
    let room = width.saturating_sub(crate::text::width(&more));
    let mut line = clip(vec![Span::styled("› ", bold(theme.accent)), start].into(), room);
    line.push_span(Span::styled(" ".repeat(room.saturating_sub(line.width())), theme.surface));
    line.push_span(Span::styled(more, theme.dim.patch(theme.surface)));
    Row { gutter: 2, ..one(line, width) }
}

/// The row that sets an item apart from the one before. A prompt's has its time.
pub fn spacer(item: &Item, width: usize, look: &Look) -> Row {
    if item.body != Body::Prose(Prose::Prompt) {
        return Row::default();
    }
    let time = format!("{:>width$}", look.local_time(item.at));
    Row { gutter: cells(width), ..one(span(&time, look.theme.dim).into(), width) }
}

pub fn new_since_row(since: Timestamp, width: usize, look: &Look) -> Row {
    let words = format!("── new since {} ", look.local_time(since));
    let line = format!("{words}{}", "─".repeat(width.saturating_sub(crate::text::width(&words))));
    Row { gutter: cells(width), ..one(span(&line, look.theme.accent).into(), width) }
}

pub fn can_fold(item: &Item) -> bool {
    matches!(
        item.body,
        Body::Tool(_)
            | Body::Prose(Prose::Reasoning)
            | Body::Notice { level: Level::Info | Level::Warning, .. }
    )
}

/// The first of the item's segments that shows. None does if it is past the last.
pub fn first_shown(item: &Item, unfolded: bool) -> u32 {
    match &item.body {
        _ if unfolded => 1,
        Body::Tool(tool) if tool.is_typed => item.segments.max(1),
        Body::Tool(tool) if !matches!(tool.status, ToolStatus::Running | ToolStatus::Failed) => {
            item.segments + 1
        }
        Body::Tool(_) | Body::Prose(Prose::Reasoning) => item.segments.max(1),
        _ => 1,
    }
}

fn one(line: Line<'static>, width: usize) -> Row {
    Row { line: clip(line, width), ..Row::default() }
}

pub fn head_rows(item: &Item, shape: Shape, look: &mut Look) -> Vec<Row> {
    let Shape { width, unfolded } = shape;
    let theme = &look.theme;
    match &item.body {
        Body::Prose(_) => item
            .by
            .iter()
            .map(|name| one(span(&format!("↳ {name}"), theme.working).into(), width))
            .collect(),
        Body::Plan(steps) => steps.iter().flat_map(|step| step_rows(step, width, look)).collect(),
        Body::Tool(tool) => tool_rows(tool, item, shape, look),
        Body::Notice { level, text } => {
            let (mark, mark_style, style) = match level {
                Level::Info => ("· ", theme.dim, theme.dim),
                Level::Warning => ("▲ ", theme.attention, theme.dim),
                Level::Error => ("✗ ", theme.error, theme.error),
            };
            let mut rows = plain(text, style, width.saturating_sub(2));
            if can_fold(item) && !unfolded && rows.len() > FOLDED_NOTICE_ROWS + 1 {
                rows.truncate(FOLDED_NOTICE_ROWS);
                let last = &mut rows[FOLDED_NOTICE_ROWS - 1].line;
                last.push_span(Span::styled("…", style));
                *last = clip(std::mem::take(last), width.saturating_sub(2));
            }
            marked(Span::styled(mark, mark_style), rows)
        }
    }
}

fn step_rows(step: &Step, width: usize, look: &Look) -> Vec<Row> {
    let theme = &look.theme;
    let (mark, mark_style, style) = match step.status {
        StepStatus::Done => ("☑ ", theme.ok, theme.dim),
        StepStatus::Active => ("▸ ", theme.working, bold(Style::new())),
        StepStatus::Pending => ("☐ ", theme.dim, Style::new()),
    };
    marked(
        Span::styled(mark, mark_style),
        wrap(&[span(&step.text, style)], width.saturating_sub(2)),
    )
}

/// What stands at the right end of a tool's row.
/// The decision, if the edit was accepted in part.
fn written_part(tool: &Tool) -> Option<&Decision> {
    tool.decision.as_ref().filter(|decision| decision.written.is_some())
}

fn tool_facts(tool: &Tool, look: &Look) -> Vec<Span<'static>> {
    let theme = &look.theme;
    let mut facts: Vec<Vec<Span>> = Vec::new();
    let mut add = |text: String, style| facts.push(vec![Span::styled(text, style)]);
    match (tool.status, tool.decision.as_ref().map(|decision| &decision.by)) {
        _ if let Some(part) = written_part(tool) => add(part.answer.clone(), theme.accent),
        (ToolStatus::Declined, Some(Decider::ReadOnly)) => {
            add("declined: read-only".into(), theme.dim)
        }
        (ToolStatus::Asking, _) => add("waiting".into(), theme.attention),
        (ToolStatus::Declined, Some(Decider::Rule(_))) => add("denied by rule".into(), theme.error),
        (ToolStatus::Declined | ToolStatus::Abandoned, _) => {
            add(tool.status.word().into(), theme.dim)
        }
        (_, Some(Decider::Rule(_))) => add("by rule".into(), theme.dim),
        (_, Some(Decider::TrustedServer)) => add("trusted".into(), theme.dim),
        (_, Some(Decider::EditsMode)) => add("by mode".into(), theme.dim),
        _ => {}
    }
    match tool.unasked {
        Some(Unasked::Counted) => add("▲ unasked".into(), theme.error),
        Some(Unasked::Sandboxed) => add("in sandbox".into(), theme.dim),
        Some(Unasked::PlainRead | Unasked::Outside) => add("unasked".into(), theme.dim),
        None => {}
    }
    match (tool.exit_code, tool.status) {
        (Some(code), ToolStatus::Failed) => add(format!("exit {code}"), theme.error),
        (None, ToolStatus::Failed) => add("failed".into(), theme.error),
        (Some(code), _) => add(format!("exit {code}"), theme.dim),
        _ => {}
    }
    if let Some(millis) = tool.millis.filter(|&millis| millis >= 1000 || tool.kind == ToolKind::Run)
    {
        add(duration(millis), theme.dim);
    }
    facts.extend(Some(counts(&tool.diffs, theme)).filter(|counts| !counts.is_empty()));
    facts.join(&Span::styled(" · ", theme.faint))
}

fn tool_rows(
    tool: &Tool,
    item: &Item,
    Shape { width, unfolded }: Shape,
    look: &mut Look,
) -> Vec<Row> {
    let (mark, style) = match tool.status {
        _ if written_part(tool).is_some() => ("✓", look.theme.accent),
        ToolStatus::Running => (look.spinner(), look.theme.working),
        ToolStatus::Asking => ("◆", look.theme.attention),
        ToolStatus::Done => ("✓", look.theme.ok),
        ToolStatus::Failed => ("✗", look.theme.error),
        ToolStatus::Declined => ("⊘", look.theme.error),
        ToolStatus::Abandoned => ("○", look.theme.dim),
    };
    let mut line = Line::from(vec![
        Span::styled(mark, style),
        Span::styled(format!(" {:5} ", tool.kind.verb()), look.theme.dim),
    ]);
    line.extend(item.by.iter().map(|name| span(&format!("↳ {name} "), look.theme.working)));
    let facts = clip(tool_facts(tool, look).into(), width / 2);
    let room = width.saturating_sub(facts.width() + usize::from(facts.width() > 0));
    let title = match tool.diffs.as_slice() {
        [] => tool.title[..tool.title.floor_char_boundary(4 * width)].to_owned(),
        [file] => truncate_left(&clean(&file.path), room.saturating_sub(line.width())).into_owned(),
        files => count(files.len(), "file"),
    };
    line.push_span(span(
        &title,
        if tool.status == ToolStatus::Declined { look.theme.dim } else { Style::new() },
    ));
    let is_whole = line.width() <= room && !tool.title.contains('\n');
    let mut line = clip(line, room);
    line.push_span(" ".repeat(width.saturating_sub(line.width() + facts.width())));
    line.extend(facts.spans);
    let mut rows = vec![Row { gutter: 8, ..one(line, width) }];
    if unfolded {
        let details = tool_details(tool, is_whole, width.saturating_sub(4), look);
        rows.extend(barred(details, look));
    }
    rows
}

fn tool_details(tool: &Tool, title_is_whole: bool, width: usize, look: &mut Look) -> Vec<Row> {
    let mut rows = match tool.kind {
        _ if title_is_whole || !tool.diffs.is_empty() => Vec::new(),
        ToolKind::Run => command_rows(&tool.title, width, look),
        _ => plain(&tool.title, Style::new(), width),
    };
    let dim = look.theme.dim;
    rows.extend(plain(tool.input.as_deref().unwrap_or_default(), dim, width));
    let diff = DiffRows::new(&tool.diffs, width, tool.diffs.len() > 1);
    rows.extend(diff.rows(
        &tool.diffs,
        0..diff.len().min(DIFF_ROWS),
        &look.theme,
        &mut look.highlighter,
    ));
    if diff.len() > DIFF_ROWS {
        rows.extend(plain(
            &format!("… {} in the review", count(diff.len() - DIFF_ROWS, "more row")),
            dim,
            width,
        ));
    }
    let decision = tool.decision.as_ref().map(ToString::to_string).unwrap_or_default();
    rows.extend(plain(&decision, dim.add_modifier(Modifier::ITALIC), width));
    rows
}

fn barred(rows: Vec<Row>, look: &Look) -> Vec<Row> {
    prefixed(rows, |_| Span::styled("  │ ", look.theme.faint))
}

pub fn segment_rows(
    item: &Item,
    part: u32,
    segment: &Segment,
    shape: Shape,
    look: &mut Look,
) -> Vec<Row> {
    let Shape { width, unfolded } = shape;
    let mut rendered = |style, indent: usize| {
        render(
            segment,
            item.format(),
            style,
            width.saturating_sub(indent),
            &look.theme,
            &mut look.highlighter,
        )
    };
    let (dim, surface, accent) = (look.theme.dim, look.theme.surface, look.theme.accent);
    let thought = dim.add_modifier(Modifier::ITALIC);
    match item.body {
        Body::Prose(Prose::Prompt) => prefixed(rendered(surface, 2), |index| {
            Span::styled(if index == 0 && part == 1 { "› " } else { "  " }, bold(accent))
        }),
        Body::Prose(Prose::Reasoning) if unfolded => prefixed(rendered(thought, 2), |index| {
            Span::styled(if index == 0 && part == 1 { "∴ " } else { "  " }, dim)
        }),
        Body::Prose(Prose::Reasoning) => {
            let gist = segment
                .text
                .lines()
                .map(|line| line.trim_matches([' ', '*', '#']))
                .find(|line| !line.is_empty());
            vec![one(
                vec![Span::styled("∴ ", dim), span(gist.unwrap_or("thinking"), thought)].into(),
                width,
            )]
        }
        Body::Tool(Tool { is_typed, .. }) => {
            let mut rows = rendered(if is_typed { Style::new() } else { dim }, 4);
            if !unfolded {
                rows.drain(
                    ..rows.len().saturating_sub(if is_typed { TYPED_ROWS } else { TAIL_ROWS }),
                );
            } else if item.follows_cut(part) {
                rows.splice(
                    ..0,
                    plain(
                        "⋯ the middle of this output was not kept ⋯",
                        look.theme.attention,
                        width.saturating_sub(4),
                    ),
                );
            }
            barred(rows, look)
        }
        _ => rendered(Style::new(), 0),
    }
}
