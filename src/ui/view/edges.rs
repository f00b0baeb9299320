//! The words on a pane's borders: its title, its meters and its mode.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::cost::{Standing, short_count};
use crate::session::{Asks, Checks, Header, Mode, PullRequest, PullState, Size};
use crate::text::{count, truncate, width};
use crate::ui::card::line_counts;
use crate::ui::look::{Look, badge, bold, on_border, span};
use crate::ui::theme::Theme;

/// A task is cut to this before the project and the branch give way.
const SHORTEST_TASK: usize = 22;
/// A task within a sentence is cut to this, so that the words after it still show.
const LONGEST_MENTION: usize = 32;

/// What a dialog or a sentence calls a session: the title of its pane, in quotes if it is a task.
pub fn mention(header: &Header) -> String {
    let title = truncate(header.title(), LONGEST_MENTION);
    if header.title() == header.name { title.into() } else { format!("“{title}”") }
}

/// Its number and task, then as much as fits of project, branch, agent, model and id.
pub fn title(header: &Header, is_focused: bool, room: usize, look: &Look) -> Line<'static> {
    let theme = &look.theme;
    let project = header.project_name();
    let place = match header.branch() {
        Some(branch) => format!("{project}:{branch}"),
        None => project.to_string(),
    };
    let agent = Some(header.agent.as_str()).filter(|agent| !header.title().starts_with(agent));
    let model = header.model.as_deref().map(|model| {
        agent.and_then(|agent| model.strip_prefix(agent)?.strip_prefix('-')).unwrap_or(model)
    });
    let who = [agent, model].into_iter().flatten().collect::<Vec<_>>().join(" ");
    // Commands know a session by its id, which need not be its number on the deck.
    let id = if header.id.0 == header.number { String::new() } else { format!("id {}", header.id) };
    let agent = agent.unwrap_or_default();
    let tails: [&[&str]; 6] =
        [&[&place, &who, &id], &[&place, &who], &[&place, agent], &[&place], &[&project], &[]];
    let tails = tails.map(|parts| {
        parts.iter().filter(|part| !part.is_empty()).map(|part| format!("· {part} ")).collect()
    });
    let number = format!(" {} ", header.number);
    let room = room.saturating_sub(number.len() + 1);
    let task = width(header.title());
    let fits = |&(index, tail): &(usize, &String)| {
        width(tail) + if index < 3 { task } else { task.min(SHORTEST_TASK) } <= room
    };
    let tail = tails.iter().enumerate().find(fits).map_or("", |(_, tail)| tail);
    let style = bold(if is_focused { theme.accent } else { Style::new() });
    on_border(Line::from(vec![
        span(&number, theme.dim),
        span(&format!("{} ", truncate(header.title(), room.saturating_sub(width(tail)))), style),
        span(tail, theme.dim),
    ]))
}

/// `3 files +40 −12`, or nothing.
pub fn size(size: Size, look: &Look) -> Vec<Span<'static>> {
    if size.files == 0 {
        return Vec::new();
    }
    let lines = line_counts(size.added, size.removed, &look.theme);
    let files = count(size.files, "file") + if lines.is_empty() { "" } else { " " };
    [span(&files, look.theme.dim)].into_iter().chain(lines).collect()
}

/// A pull request's number, with a symbol for its state and its checks.
pub fn pull_mark(pull: &PullRequest, theme: &Theme) -> Span<'static> {
    let (symbol, style) = match (pull.state, pull.checks) {
        (PullState::Unknown, _) => ("?", theme.attention),
        (PullState::Merged, _) => ("↳", theme.ok),
        (PullState::Closed, _) => ("■", theme.dim),
        (_, Checks { failed: 1.., .. }) => ("✗", theme.error),
        (_, Checks { pending: 1.., .. }) => ("●", theme.working),
        (_, Checks { passed: 1.., .. }) => ("✓", theme.ok),
        _ => ("○", theme.dim),
    };
    span(&format!("#{} {symbol}", pull.number()), style)
}

/// The mode always shows, and loudly if the agent will not ask or has not.
pub fn mode(header: &Header, look: &Look) -> Span<'static> {
    let Header { mode, unasked, tolerated, .. } = header;
    let (name, unasked) = (mode.for_people(), unasked.saturating_sub(*tolerated));
    if !header.source().is_own() {
        return match mode.asks {
            Asks::Nothing => badge(&format!("↗ outside · won't ask: {name}"), look.theme.error),
            _ if name.is_empty() => span(" ↗ outside ", look.theme.accent),
            _ => span(&format!(" ↗ outside · {name} "), look.theme.accent),
        };
    }
    let unknown = match name {
        Mode::NONE | Mode::ASK => "not known to ask".to_owned(),
        _ => format!("{name}: not known to ask"),
    };
    if unasked > 0 {
        let mode = match mode.asks {
            Asks::Perhaps => "may not ask",
            Asks::Commands if Mode::is_ours(name) => "edits unasked",
            _ if name == Mode::EDITS => "accepts edits",
            Asks::Unknown => &unknown,
            _ => name,
        };
        return badge(&format!("▲ {unasked} ran unasked · {mode}"), look.theme.error);
    }
    match mode.asks {
        Asks::Nothing => badge(&format!("▲ won't ask: {name}"), look.theme.error),
        Asks::Perhaps => badge("▲ may not ask", look.theme.error),
        Asks::Commands => badge(&format!("▲ edits unasked: {name}"), look.theme.attention),
        Asks::OutsideSandbox => badge("▲ sandbox", look.theme.attention),
        _ if name == Mode::EDITS => badge("▲ accepts edits", look.theme.attention),
        Asks::EditsAndCommands if header.reviews.is_some() => {
            span(" read-only review ", look.theme.accent)
        }
        _ if name.is_empty() => Span::default(),
        Asks::Unknown => span(&format!(" {unknown} "), look.theme.attention),
        _ => span(&format!(" {name} "), look.theme.dim),
    }
}

/// Context, tokens, changes and cost, in as much detail as there is room for.
pub fn meters(header: &Header, with_size: bool, room: usize, look: &Look) -> Line<'static> {
    let (theme, totals, tokens) = (&look.theme, &header.totals, header.totals.tokens);
    let context = |cells: usize| {
        let Some(context) = header.context else { return Vec::new() };
        let share = context.used as f64 / context.size.max(1) as f64;
        let percent = if share < 0.01 { "<1%".into() } else { format!("{:.0}%", share * 100.0) };
        let gap = if cells > 0 { " " } else { "" };
        let words = [span("context ", theme.dim), span(&format!("{gap}{percent}"), theme.dim)];
        [&words[..1], &look.gauge(share, cells), &words[1..]].concat()
    };
    let least = if totals.partial { "at least " } else { "" };
    let doubt = if totals.unverified { ", unverified" } else { "" };
    let counts = |text: String| match tokens.total() {
        0 if totals.partial => vec![span("no token counts", theme.dim)],
        0 => Vec::new(),
        _ => vec![span(&format!("{least}{text}{doubt}"), theme.dim)],
    };
    let [input, cached, output] = [tokens.input, tokens.cache_read, tokens.output].map(short_count);
    let long = counts(format!("{input} in · {cached} cached · {output} out"));
    let short = counts(format!("{} tokens", short_count(tokens.total())));
    let changed = if with_size { size(header.work.size, look) } else { Vec::new() };
    let forms = [
        [context(8), long.clone(), changed.clone()],
        [context(0), long, changed.clone()],
        [context(4), short.clone(), changed.clone()],
        [context(0), short.clone(), changed.clone()],
        [context(0), Vec::new(), changed],
        [context(0), short, Vec::new()],
        [context(0), Vec::new(), Vec::new()],
    ];
    let cost = cost(header, look);
    let pull = Vec::from_iter(header.work.pull_request.iter().map(|pull| pull_mark(pull, theme)));
    let line = |parts: [Vec<Span<'static>>; 3]| {
        let parts: Vec<_> = parts
            .into_iter()
            .chain([pull.clone(), cost.clone()])
            .filter(|part| !part.is_empty())
            .collect();
        let pad = Span::raw(if parts.is_empty() { "" } else { " " });
        Line::from([vec![pad.clone()], parts.join(&span(" · ", theme.dim)), vec![pad]].concat())
    };
    let fitting = forms.into_iter().map(line).find(|line| line.width() <= room);
    fitting.unwrap_or_else(|| line(Default::default()))
}

fn cost(header: &Header, look: &Look) -> Vec<Span<'static>> {
    let style = match header.budget.standing(&header.totals) {
        Standing::Within => look.theme.money,
        Standing::Near => bold(look.theme.attention),
        Standing::Reached => bold(look.theme.error),
    };
    let label = Some(header.totals.cost_label()).filter(|label| !label.is_empty());
    let mut cost = Vec::from_iter(label.map(|label| span(&label, style)));
    if header.budget.is_set() {
        let word = if cost.is_empty() { "budget" } else { " of" };
        cost.push(span(&format!("{word} {}", header.budget), look.theme.dim));
    }
    cost
}
