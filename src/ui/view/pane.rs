//! One session's pane.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::{Canvas, Status, edges};
use crate::session::{Activity, ApprovalId, Header, SessionId, State};
use crate::text::{clean, count};
use crate::ui::keymap::{Action, Scope};
use crate::ui::look::{Look, bold, put, put_ends, put_rows, row, span, take_bottom};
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
        let linked = self.panes.values().filter(|pane| pane.linked).count();
        let Some(pane) = self.panes.get_mut(&session) else { return };
        let look = &mut *self.look;
        let header = &pane.header;
        let has_composer = is_focused
            || pane.linked
            || !pane.composer.editor.is_empty()
            || !pane.scrollback.is_following();
        let is_awaited = self.taking_over.contains(&session);

        let border = match Status::of(header) {
            Status::NeedsYou => look.theme.attention,
            Status::Failed | Status::Held | Status::AtQuota => look.theme.error,
            _ if is_focused => look.theme.accent,
            _ => look.theme.faint,
        };
        let kind = if is_focused { BorderType::Thick } else { BorderType::Rounded };
        Block::bordered().border_type(kind).border_style(border).render(area, buffer);
        let edge = area.inner(Margin::new(1, 0));
        let status = Status::label(header, look);
        let room = usize::from(edge.width).saturating_sub(status.width() + 1);
        put_ends(edges::title(header, is_focused, room, look), status.into(), row(edge, 0), buffer);
        let mode = edges::mode(header, look);
        let room = usize::from(edge.width).saturating_sub(mode.width() + 1);
        put_ends(
            edges::meters(header, !has_composer, room, look),
            mode.into(),
            row(edge, usize::from(area.height.max(2)) - 1),
            buffer,
        );

        let mut body = area.inner(Margin::new(2, 1));
        let most = MAX_COMPOSER_ROWS.min(usize::from(body.height / 3)).max(1);
        let rows = pane.composer.editor.height(area.width.saturating_sub(6)).min(most);
        let composer = take_bottom(&mut body, if has_composer { rows } else { 0 });
        if has_composer {
            let prompt = placeholder(header, is_focused, is_typing, look);
            draw_composer(&mut pane.composer, is_typing, &prompt, composer, buffer, look);
            let rule = take_bottom(&mut body, 1);
            let (left, right) = if is_focused { ("┠", "┨") } else { ("├", "┤") };
            let line = format!("{left}{}{right}", "─".repeat(edge.width.into()));
            put(Line::styled(line, border), Rect { x: area.x, width: area.width, ..rule }, buffer);
            let left = match edges::size(header.work.size, look) {
                _ if pane.linked => {
                    let text = format!(" ⧉ prompts go to {} ", count(linked, "linked session"));
                    vec![span(&text, bold(look.theme.working))]
                }
                size if size.is_empty() => size,
                size => [vec![" ".into()], size, vec![" ".into()]].concat(),
            };
            let back = format!(" ↓ {} follows ", look.keymap.key(scope, Action::Bottom));
            let back = if pane.scrollback.is_following() { "" } else { &back };
            put_ends(left.into(), span(back, look.theme.accent).into(), rule, buffer);
        }

        let mut notes = notes(header, self.has_hub, body.width.into(), scope, look);
        if let Some(terminal) = header.held_by().filter(|_| is_awaited) {
            notes.extend(plain(
                &terminal.native.how_to_let_go(),
                look.theme.attention,
                body.width.into(),
            ));
        }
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
            let most = most.min(body.height.into());
            let place = take_bottom(&mut body, card.fit(edge.width, most, look));
            let place = Rect { x: edge.x, width: edge.width, ..place };
            let corner =
                if pending.len() > 1 { format!("1 of {}", pending.len()) } else { String::new() };
            let hints = if is_focused {
                card.hints(scope, look)
            } else {
                vec![(header.number.to_string(), "to answer".into())]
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

fn placeholder(header: &Header, is_focused: bool, is_typing: bool, look: &Look) -> String {
    match (is_typing, header.state) {
        _ if !header.takes_orders() => "It takes prompts in its own terminal".into(),
        (true, State::Stopped | State::Failed) => "Write a prompt to resume".into(),
        (true, State::Working | State::Waiting) => "Write a prompt to queue".into(),
        (true, _) => "Write a prompt".into(),
        (false, _) if is_focused => {
            format!("{} to write a prompt", look.keymap.key(Scope::Deck, Action::Compose))
        }
        (false, _) => String::new(),
    }
}

/// The lines just above the composer: what is wrong and the key for it, then the queue.
fn notes(header: &Header, has_hub: bool, width: usize, scope: Scope, look: &Look) -> Vec<Row> {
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
        (State::Stopped, ..) if !header.source().is_own() && !has_hub => {
            plain("With no hub it is not watched. Its terminal works as ever.", theme.dim, width)
        }
        (State::Stopped, ..) if !header.source().is_own() => offer(
            "Its terminal has let go.",
            theme.dim,
            &[
                (Action::Restart, "take over"),
                (Action::Terminal, "open there"),
                (Action::Close, "close"),
            ],
        ),
        (State::Stopped, ..) if header.turns > 0 && !header.resumable => offer(
            "This agent cannot resume.",
            theme.dim,
            &[(Action::Restart, "new conversation"), (Action::Close, "close")],
        ),
        (State::Stopped, ..) => {
            offer("", theme.dim, &[(Action::Restart, "resume"), (Action::Close, "close")])
        }
        (State::Idle, ..) if let Some(limit) = header.at_limit => {
            let (text, keys) = crate::ui::quota::offer(limit, look);
            if keys.is_empty() {
                plain(&text, theme.attention, width)
            } else {
                offer(&text, theme.attention, &keys)
            }
        }
        (_, Some(_), _) if header.at_limit.is_none() => {
            offer("Over budget: no prompt is sent.", theme.error, &[(Action::Budget, "raise it")])
        }
        (State::Idle, ..) if header.queue_held => {
            offer("The queue is held.", theme.attention, &[(Action::Restart, "send it")])
        }
        (State::Working, ..) if header.interrupting && header.held_by().is_none() => {
            offer("", theme.dim, &[(Action::Interrupt, "stop the agent instead")])
        }
        // It nearly always takes a moment, and a line that came and went would shake the pane.
        (State::Working, _, Some(Activity::Checkpointing)) if silence < 1 => Vec::new(),
        (State::Working | State::Starting, _, Some(activity)) => {
            plain(&activity.to_string(), theme.attention, width)
        }
        _ if header.held_by().is_some() => Vec::new(),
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
    if crate::ui::layers::needs_sign_in(header) {
        rows.extend(offer("", theme.dim, &[(Action::SignIn, "sign in")]));
    }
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
