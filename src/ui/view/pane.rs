//! One session's pane.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::{Canvas, Status};
use crate::cost::{Standing, short_count};
use crate::session::{Activity, ApprovalId, Asks, Header, Mode, SessionId, State, Work};
use crate::text::{clean, count};
use crate::ui::keymap::{Action, Scope};
use crate::ui::look::{
    Look, badge, bold, on_border, put, put_ends, put_rows, row, span, take_bottom,
};
use crate::ui::mouse::Region;
use crate::ui::pane::Composer;
use crate::ui::text::{Row, plain};

const MAX_COMPOSER_ROWS: usize = 8;
const QUEUE_ROWS: usize = 3;
/// A card leaves this many rows of transcript in view if it can still be read.
const CONTEXT_ROWS: usize = 4;
const READABLE_CARD: usize = 12;

impl Canvas<'_> {
    pub(super) fn draw_pane(
        &mut self,
        session: SessionId,
        pending: &[ApprovalId],
        scope: Scope,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let is_focused = self.focus == Some(session);
        let is_typing = is_focused && scope == Scope::Composer;
        let scope = if is_typing { Scope::Composer } else { Scope::Deck };
        let number = self.panes.range(..=session).count();
        let linked = self.panes.values().filter(|pane| pane.linked).count();
        let Some(pane) = self.panes.get_mut(&session) else { return };
        let look = &mut *self.look;
        let header = &pane.header;

        let border = match Status::of(header) {
            Status::NeedsYou => look.theme.attention,
            Status::Failed | Status::Held => look.theme.error,
            _ if is_focused => look.theme.accent,
            _ => look.theme.faint,
        };
        let kind = if is_focused { BorderType::Thick } else { BorderType::Rounded };
        Block::bordered().border_type(kind).border_style(border).render(area, buffer);
        let edge = area.inner(Margin::new(1, 0));
        let status = Status::label(header, look);
        let room = usize::from(edge.width).saturating_sub(status.width() + 1);
        put_ends(
            title(header, number, is_focused, room, look),
            status.into(),
            row(edge, 0),
            buffer,
        );
        let mode = mode(header, look);
        let room = usize::from(edge.width).saturating_sub(mode.width() + 1);
        put_ends(
            meters(header, room, look),
            mode.into(),
            row(edge, usize::from(area.height.max(2)) - 1),
            buffer,
        );

        let mut body = area.inner(Margin::new(2, 1));
        let most = MAX_COMPOSER_ROWS.min(usize::from(body.height / 3)).max(1);
        let composer = take_bottom(
            &mut body,
            pane.composer.editor.height(area.width.saturating_sub(6)).min(most),
        );
        let prompt = match (is_typing, header.state) {
            (true, State::Stopped | State::Failed) => "Write a prompt to resume".to_owned(),
            (true, State::Working | State::Waiting) => "Write a prompt to queue".to_owned(),
            (true, _) => "Write a prompt".to_owned(),
            (false, _) if is_focused => {
                format!("{} to write a prompt", look.keymap.key(Scope::Deck, Action::Compose))
            }
            (false, _) => String::new(),
        };
        draw_composer(&mut pane.composer, is_typing, &prompt, composer, buffer, look);
        let rule = take_bottom(&mut body, 1);
        let (left, right) = if is_focused { ("┠", "┨") } else { ("├", "┤") };
        let line = format!("{left}{}{right}", "─".repeat(edge.width.into()));
        put(Line::styled(line, border), Rect { x: area.x, width: area.width, ..rule }, buffer);
        let left = if pane.linked {
            let text = format!(" ⧉ prompts go to {} ", count(linked, "linked session"));
            span(&text, bold(look.theme.working)).into()
        } else {
            work(&header.work, look)
        };
        let back = format!(" ↓ {} follows ", look.keymap.key(scope, Action::Bottom));
        let back = if pane.scrollback.is_following() { "" } else { &back };
        put_ends(left, span(back, look.theme.accent).into(), rule, buffer);

        let notes = notes(header, body.width.into(), scope, look);
        let most = usize::from(body.height / if pending.is_empty() { 2 } else { 6 });
        put_rows(&notes, take_bottom(&mut body, notes.len().min(most)), buffer);
        self.mouse
            .regions
            .extend([(area, session, Region::Other), (composer, session, Region::Composer)]);
        let mut offers = body;
        let offers =
            take_bottom(&mut offers, if is_typing { pane.composer.offers.len() } else { 0 });
        body.height -= offers.height;
        draw_offers(&pane.composer, offers, buffer, look);

        if let Some(card) = pending.first().and_then(|id| self.cards.get_mut(id)) {
            let most = usize::from(body.height).saturating_sub(CONTEXT_ROWS).max(READABLE_CARD);
            let place = take_bottom(&mut body, card.height(edge.width, look).min(most));
            let place = Rect { x: edge.x, width: edge.width, ..place };
            let corner =
                if pending.len() > 1 { format!("1 of {}", pending.len()) } else { String::new() };
            let to_here = if number < 10 {
                number.to_string()
            } else {
                look.keymap.key(Scope::Deck, Action::NextWaiting)
            };
            let hints = if is_focused {
                card.hints(scope, look)
            } else {
                vec![(to_here, "to answer".into())]
            };
            if card.draw(&corner, &hints, place, buffer, look) {
                self.legible.saw(&card.approval);
            }
            self.mouse.regions.push((place, session, Region::Card));
        }
        let selection = self.mouse.selection.filter(|selection| selection.session == session);
        pane.scrollback.draw(
            header.items,
            selection.and_then(|selection| selection.span()),
            body,
            buffer,
            look,
        );
        if header.items == 0 {
            put(
                span(&crate::config::tilde(&header.cwd), look.theme.faint).into(),
                row(body, 0),
                buffer,
            );
        }
        self.mouse.regions.push((body, session, Region::Transcript));
    }
}

fn title(
    header: &Header,
    number: usize,
    is_focused: bool,
    room: usize,
    look: &Look,
) -> Line<'static> {
    let theme = &look.theme;
    let name = if is_focused { bold(theme.accent) } else { bold(Style::new()) };
    let mut title = on_border(Line::from(vec![
        span(&format!(" {number} "), theme.dim),
        span(&format!("{} ", header.name), name),
    ]));
    let agent = Some(header.agent.as_str()).filter(|agent| !header.name.starts_with(agent));
    let model = header.model.as_deref().map(|model| {
        agent.and_then(|agent| model.strip_prefix(agent)?.strip_prefix('-')).unwrap_or(model)
    });
    // Commands know a session by its id, which need not be its place on the deck.
    let id = (header.id.0 as usize != number).then(|| format!("id {}", header.id));
    let forms = [[agent, model, id.as_deref()], [agent, model, None], [agent, None, None]]
        .map(|words| words.into_iter().flatten().collect::<Vec<_>>().join(" "));
    let forms = forms
        .iter()
        .filter(|form| !form.is_empty())
        .map(|form| span(&format!("· {form} "), theme.dim));
    let width = title.width();
    title.extend(forms.into_iter().find(|form| width + form.width() <= room));
    title
}

/// Its branch, and how much it has changed.
fn work(Work { branch, size, .. }: &Work, look: &Look) -> Line<'static> {
    let mut line = Line::from_iter(
        branch.iter().map(|branch| span(&format!(" {branch} "), look.theme.link.not_underlined())),
    );
    if size.files > 0 {
        let gap = if branch.is_some() { "·" } else { "" };
        line.push_span(span(&format!("{gap} {} ", count(size.files, "file")), look.theme.dim));
        line.extend(crate::ui::card::line_counts(size.added, size.removed, &look.theme));
        line.extend((size.added + size.removed > 0).then(|| Span::raw(" ")));
    }
    line
}

/// The mode always shows, and loudly if the agent will not ask or has not.
fn mode(Header { mode, unasked, sandboxed, .. }: &Header, look: &Look) -> Span<'static> {
    let (name, unasked) = (mode.for_people(), unasked.saturating_sub(*sandboxed));
    if unasked > 0 {
        let mode = match mode.asks {
            Asks::Perhaps => "may not ask".into(),
            Asks::Commands if Mode::is_ours(name) => "edits unasked".into(),
            _ if name == Mode::EDITS => "accepts edits".into(),
            Asks::Unknown => format!("? {name}"),
            _ => name.to_owned(),
        };
        return badge(&format!("▲ {unasked} ran unasked · {mode}"), look.theme.error);
    }
    match mode.asks {
        Asks::Nothing => badge(&format!("▲ won't ask: {name}"), look.theme.error),
        Asks::Perhaps => badge("▲ may not ask", look.theme.error),
        Asks::Commands => badge(&format!("▲ edits unasked: {name}"), look.theme.attention),
        Asks::OutsideSandbox => badge("▲ sandbox", look.theme.attention),
        _ if name == Mode::EDITS => badge("▲ accepts edits", look.theme.attention),
        _ if name.is_empty() => Span::default(),
        Asks::Unknown => span(&format!(" ? {name} "), look.theme.attention),
        _ => span(&format!(" {name} "), look.theme.dim),
    }
}

/// Context, tokens and cost, in as much detail as there is room for.
fn meters(header: &Header, room: usize, look: &Look) -> Line<'static> {
    let (theme, totals, tokens) = (&look.theme, &header.totals, header.totals.tokens);
    let context = |cells: usize| {
        let Some(context) = header.context else { return Vec::new() };
        let share = context.used as f64 / context.size.max(1) as f64;
        let mut spans = look.gauge(share, cells);
        spans.push(span(
            &format!("{}{:.0}%", if cells > 0 { " " } else { "" }, share * 100.0),
            theme.dim,
        ));
        spans
    };
    let mark = totals.token_mark();
    let [input, cached, output] = [tokens.input, tokens.cache_read, tokens.output].map(short_count);
    let counts = |text: String| match tokens.total() {
        0 if totals.partial => vec![span("no token counts", theme.dim)],
        0 => Vec::new(),
        _ => vec![span(&format!("{text}{mark}"), theme.dim)],
    };
    let style = match header.budget.standing(totals) {
        Standing::Within => theme.money,
        Standing::Near => bold(theme.attention),
        Standing::Reached => bold(theme.error),
    };
    let mut cost = Vec::from_iter(
        Some(totals.cost_label())
            .filter(|label| !label.is_empty())
            .map(|label| span(&label, style)),
    );
    if header.budget.is_set() {
        cost.push(span(
            &format!("{} {}", if cost.is_empty() { "budget" } else { " of" }, header.budget),
            theme.dim,
        ));
    }
    let (long, short) = (
        format!("{input} in · {cached} cached · {output} out"),
        format!("↑{input} ({cached}) ↓{output}"),
    );
    let forms = [
        [context(8), counts(long.clone())],
        [context(4), counts(long)],
        [context(4), counts(format!("{input} in ({cached}) {output} out"))],
        [context(4), counts(short.clone())],
        [context(0), counts(short)],
        [context(0), counts(short_count(tokens.total()))],
        [Vec::new(), Vec::new()],
    ];
    let line = |parts: [Vec<Span<'static>>; 2]| {
        let parts: Vec<_> =
            parts.into_iter().chain([cost.clone()]).filter(|part| !part.is_empty()).collect();
        let pad = Span::raw(if parts.is_empty() { "" } else { " " });
        Line::from([vec![pad.clone()], parts.join(&span(" · ", theme.dim)), vec![pad]].concat())
    };
    forms
        .into_iter()
        .map(line)
        .find(|line| line.width() <= room)
        .unwrap_or_else(|| cost.clone().into())
}

/// The lines just above the composer: what is wrong and the key for it, then the queue.
fn notes(header: &Header, width: usize, scope: Scope, look: &Look) -> Vec<Row> {
    let theme = &look.theme;
    let offer = |text: &str, style, keys: &[(Action, &str)]| {
        let hints: Vec<_> =
            keys.iter().map(|&(action, label)| look.hint(scope, action, label)).collect();
        let mut rows = plain(text, style, width);
        rows.push(Row { line: look.hints(&hints, theme.accent, width), ..Row::default() });
        rows
    };
    let silence = look.clock.duration_since(header.heard_at).as_secs();
    let is_stuck = silence >= 30 && header.state == State::Working;
    let mut rows = match (header.state, &header.held, &header.activity) {
        (State::Failed, ..) => offer(
            "",
            theme.error,
            &[(Action::Restart, "restart"), (Action::Log, "stderr"), (Action::Close, "close")],
        ),
        (State::Stopped, ..) if header.turns > 0 && !header.resumable => offer(
            "This agent cannot resume.",
            theme.dim,
            &[(Action::Restart, "new conversation"), (Action::Close, "close")],
        ),
        (State::Stopped, ..) => {
            offer("", theme.dim, &[(Action::Restart, "resume"), (Action::Close, "close")])
        }
        (_, Some(_), _) => {
            offer("Over budget: no prompt is sent.", theme.error, &[(Action::Budget, "raise it")])
        }
        (State::Idle, ..) if header.queue_held => {
            offer("The queue is held.", theme.attention, &[(Action::Restart, "send it")])
        }
        (State::Working, ..) if header.interrupting => {
            offer("", theme.dim, &[(Action::Interrupt, "stop the agent instead")])
        }
        // It nearly always takes a moment, and a line that came and went would shake the pane.
        (State::Working, _, Some(Activity::Checkpointing)) if silence < 1 => Vec::new(),
        (State::Working | State::Starting, _, Some(activity)) => {
            plain(&activity.to_string(), theme.attention, width)
        }
        _ if is_stuck => offer(
            "",
            theme.dim,
            &[
                (Action::Interrupt, "interrupt"),
                (Action::Stop, "stop the agent"),
                (Action::Log, "stderr"),
            ],
        ),
        _ if header.budget.is_blind(&header.totals) => offer(
            "Its model is unpriced, so a budget in dollars cannot stop it.",
            theme.attention,
            &[(Action::Budget, "set one in tokens")],
        ),
        _ if header.budget.is_set() && header.totals.is_unknown() => {
            plain("It has reported no usage, so the budget cannot see it.", theme.attention, width)
        }
        (State::Working | State::Waiting, ..)
            if header.budget.is_set() && !header.meters_mid_turn =>
        {
            plain(
                "This agent reports usage when a turn ends, so this turn can overshoot the budget.",
                theme.dim,
                width,
            )
        }
        _ => Vec::new(),
    };
    if let Some(fallback) = header.fallback_on_offer() {
        rows.extend(offer(
            "",
            theme.dim,
            &[(Action::Switch, &clean(&format!("switch to {fallback}")))],
        ));
    }
    for (index, prompt) in header.queue.iter().enumerate().take(QUEUE_ROWS) {
        let more = header.queue.len() - index;
        let text =
            if index + 1 == QUEUE_ROWS && more > 1 { &format!("and {more} more") } else { prompt };
        let line = Line::from(vec![span("queued ", theme.working), span(text, theme.dim)]);
        rows.push(Row { line: crate::ui::text::clip(line, width), ..Row::default() });
    }
    rows
}

fn draw_composer(
    composer: &mut Composer,
    is_typing: bool,
    placeholder: &str,
    area: Rect,
    buffer: &mut Buffer,
    look: &mut Look,
) {
    let theme = &look.theme;
    if is_typing {
        buffer.set_style(
            Rect { x: area.x.saturating_sub(1), width: area.width + 2, ..area },
            theme.surface,
        );
    }
    put(
        span("›", if is_typing { bold(theme.accent) } else { theme.faint }).into(),
        row(area, 0),
        buffer,
    );
    let field = Rect { x: area.x + 2, width: area.width.saturating_sub(2), ..area };
    let cursor =
        composer.editor.draw(if is_typing { Style::new() } else { theme.dim }, field, buffer);
    if composer.editor.is_empty() {
        put(
            span(placeholder, if is_typing { theme.dim } else { theme.faint }).into(),
            row(field, 0),
            buffer,
        );
    }
    if is_typing {
        look.cursor = cursor;
    }
}

fn draw_offers(composer: &Composer, area: Rect, buffer: &mut Buffer, look: &Look) {
    let area = Rect { x: area.x.saturating_sub(1), width: area.width + 2, ..area }
        .intersection(buffer.area);
    Clear.render(area, buffer);
    buffer.set_style(area, look.theme.surface);
    for (index, (offer, about)) in composer.offers.iter().enumerate() {
        let line = row(area, index);
        if index == composer.offered {
            look.select(line, buffer);
        }
        let text = Line::from(vec![
            span(offer, Style::new()),
            span(&format!("  {about}"), look.theme.dim),
        ]);
        put(text, line.inner(Margin::new(1, 0)), buffer);
    }
}
