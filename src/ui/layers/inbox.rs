//! Every open request, oldest first, and then the turns that have ended and want a look. The chosen
//! one stands beside the list.
//!
//! A request that ends keeps its row while the inbox is open, so no row moves under the user's finger.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::Line;

use super::{Flow, Layer, stepped, travel};
use crate::session::{ApprovalId, Ask, Header, SessionId};
use crate::text::reveal;
use crate::ui::app::App;
use crate::ui::card::{Card, counts};
use crate::ui::input::Key;
use crate::ui::keymap::{Action, Scope};
use crate::ui::look::{Hint, Look, bold, cells, put, put_ends, put_rows, row, scrolled_to, span};
use crate::ui::text::{Row, plain};
use crate::ui::view::{Canvas, Status, Summary, edges};

const SIDE_BY_SIDE: u16 = 100;

struct Entry {
    /// `None` for a turn that has ended.
    id: Option<ApprovalId>,
    session: SessionId,
    who: String,
    what: String,
    when: String,
    /// The user has acted on it here, so its end moves the selection on.
    acted_on: bool,
    /// What stands beside it once it no longer waits.
    ending: &'static str,
}

#[derive(Default)]
pub struct Inbox {
    entries: Vec<Entry>,
    current: usize,
    first: usize,
}

impl Inbox {
    fn refresh(&mut self, app: &App) {
        let newest = self.entries.iter().filter_map(|entry| entry.id).max().unwrap_or_default();
        for (&id, card) in app.cards.range(newest.next()..).filter(|(id, _)| app.is_open(**id)) {
            let (approval, pane) = (&card.approval, app.panes.get(&card.approval.session));
            let mark = if matches!(approval.ask, Ask::Command { .. }) { "$ " } else { "" };
            self.entries.push(Entry {
                id: Some(id),
                session: approval.session,
                who: pane.map(|pane| who(&pane.header)).unwrap_or_default(),
                what: format!("{mark}{}", reveal(&approval.title)),
                when: app.look.local_time(approval.asked_at),
                acted_on: false,
                ending: "no longer waits",
            });
        }
        self.add_ended_turns(app);
        let is_open = |entry: &Entry| entry.id.is_some_and(|id| app.is_open(id));
        if self.entries.get(self.current).is_some_and(|entry| entry.acted_on && !is_open(entry)) {
            let mut round = (self.current..self.entries.len()).chain(0..self.current);
            if let Some(next) = round.find(|&at| is_open(&self.entries[at])) {
                self.entries[self.current].acted_on = false;
                self.current = next;
            }
        }
    }

    fn add_ended_turns(&mut self, app: &App) {
        for entry in self.entries.iter_mut().filter(|it| it.id.is_none()) {
            if let Some(pane) = app.panes.get(&entry.session) {
                let Summary { gist, since, .. } = Summary::of(&pane.header, &app.cards);
                (entry.what, entry.when) = (gist, app.look.local_time(since));
            }
        }
        let mut headers = app.in_order();
        headers.retain(|header| {
            let status = Status::of(header);
            let is_listed =
                self.entries.iter().any(|it| it.session == header.id && it.id.is_none());
            let wants_a_look = status.is_failure() || status == Status::Question || header.unseen;
            wants_a_look && header.pending.is_empty() && !is_listed
        });
        headers.sort_by_key(|header| Status::of_ending(header));
        for header in headers {
            let Summary { gist, since, .. } = Summary::of(header, &app.cards);
            let (id, session, when) = (None, header.id, app.look.local_time(since));
            let (who, what) = (who(header), gist);
            self.entries.push(Entry { id, session, who, what, when, acted_on: false, ending: "" });
        }
    }

    fn card<'a>(&self, app: &'a App) -> Option<&'a Card> {
        app.cards.get(&self.entries.get(self.current)?.id?)
    }

    fn draw_list(&mut self, canvas: &Canvas, area: Rect, buffer: &mut Buffer) {
        let (look, theme) = (&canvas.look, &canvas.look.theme);
        let open =
            self.entries.iter().filter_map(|it| it.id).filter(|id| canvas.is_open(*id)).count();
        let title = Line::from(vec![
            span(" Inbox ", bold(theme.accent)),
            span(&format!("{open} waiting "), theme.dim),
        ]);
        let inside = look.frame(title, theme.faint, area, buffer);
        let inside = Rect { x: inside.x.saturating_sub(1), width: inside.width + 2, ..inside }
            .intersection(area);
        self.first = scrolled_to(self.current, self.first, inside.height / 2);
        for (slot, (index, entry)) in
            self.entries.iter().enumerate().skip(self.first).take(inside.height.into()).enumerate()
        {
            let lines = [row(inside, 2 * slot), row(inside, 2 * slot + 1)];
            lines
                .into_iter()
                .filter(|_| index == self.current)
                .for_each(|line| look.select(line, buffer));
            let [top, bottom] = lines.map(|line| line.inner(Margin::new(1, 0)));
            if let Some(pane) = canvas.panes.get(&entry.session).filter(|_| entry.id.is_none()) {
                let (symbol, _, style) = Status::of_ending(&pane.header).looks(theme);
                let who = vec![span(&format!(" {symbol} "), style), span(&entry.who, Style::new())];
                put_ends(who.into(), span(&entry.when, theme.dim).into(), top, buffer);
                put(span(&format!("   {}", entry.what), theme.dim).into(), bottom, buffer);
                continue;
            }
            let Some(card) =
                entry.id.filter(|id| canvas.is_open(*id)).and_then(|id| canvas.cards.get(&id))
            else {
                put_ends(
                    span(&format!(" ○ {}", entry.who), theme.faint).into(),
                    span(entry.ending, theme.faint).into(),
                    top,
                    buffer,
                );
                put(
                    Line::from(vec![
                        "   ".into(),
                        span(&entry.what, theme.faint.add_modifier(Modifier::CROSSED_OUT)),
                    ]),
                    bottom,
                    buffer,
                );
                continue;
            };
            let who = vec![span(" ◆ ", theme.attention), span(&entry.who, bold(Style::new()))];
            // At the right end, a long task cannot push the warning out.
            let note = match card.approval.warnings.is_empty() {
                true => span(&entry.when, theme.dim),
                false => span("▲ warning", theme.error),
            };
            put_ends(who.into(), note.into(), top, buffer);
            put_ends(
                span(&format!("   {}", entry.what), Style::new()).into(),
                counts(&card.approval.diffs, theme).into(),
                bottom,
                buffer,
            );
        }
    }
}

fn who(header: &Header) -> String {
    format!("{} {} · {}", header.number, header.title(), header.project_name())
}

/// How a session's turn has ended.
fn draw_ending(header: &Header, summary: &Summary, area: Rect, buffer: &mut Buffer, look: &Look) {
    let (symbol, word, style) = Status::of_ending(header).looks(&look.theme);
    let title = vec![
        span(&format!(" {symbol} {word} "), style),
        span(&format!("· {} ", who(header)), Style::new()),
    ];
    let inside = look.frame(title.into(), look.theme.faint, area, buffer);
    let mut facts = Line::from(edges::size(header.work.size, look));
    facts.extend((!facts.spans.is_empty()).then(|| span(" · ", look.theme.dim)));
    facts.push_span(span(&header.totals.cost_label(), look.theme.money));
    let hints = [look.hint(Scope::Inbox, Action::Open, "go to its session")];
    let mut rows = plain(&summary.gist, Style::new(), inside.width.into());
    let lines =
        [Line::default(), facts, look.hints(&hints, look.theme.accent, inside.width.into())];
    rows.extend(lines.map(|line| Row { line, ..Row::default() }));
    put_rows(&rows, inside, buffer);
}

impl Layer for Inbox {
    fn name(&self) -> &'static str {
        "INBOX"
    }

    fn scope(&self) -> Scope {
        Scope::Inbox
    }

    fn hints(&self, app: &App) -> Vec<Hint> {
        if self.entries.is_empty() {
            return Vec::new();
        }
        let hint = |action, label| app.look.hint(Scope::Inbox, action, label);
        let card = self.card(app);
        let mut hints = card.map(|card| card.hints(Scope::Inbox, &app.look)).unwrap_or_default();
        hints.extend([hint(Action::Down, "next"), hint(Action::Up, "previous")]);
        hints.extend(card.map(|_| hint(Action::DeclineWithNote, "decline with a note")));
        hints.push(hint(Action::Open, "go to its session"));
        hints
    }

    fn key(&mut self, key: &Key, action: Option<Action>, app: &mut App) -> Flow {
        match (action, travel(action, 12), self.entries.get_mut(self.current)) {
            (Some(Action::Back), ..) => return Flow::Close,
            (None, ..) if key.text() == Some(' ') => return Flow::Close,
            (_, Some(step), Some(entry)) => {
                entry.acted_on = false;
                self.current = stepped(self.current, step, self.entries.len());
            }
            (Some(Action::Open), _, Some(entry)) => {
                app.focus_on(entry.session);
                return Flow::Close;
            }
            (Some(Action::Terminal), _, Some(entry)) => {
                if let Some(header) = app.panes.get(&entry.session).map(|pane| pane.header.clone())
                {
                    crate::ui::outside::go_to_terminal(app, &header);
                }
            }
            (Some(action), _, Some(entry @ &mut Entry { id: Some(id), .. })) => {
                let (was_open, layers) = (app.is_open(id), app.layers.len());
                app.act_on_card(id, action, key);
                let is_answered = !app.is_open(id) || action == Action::AllowReads;
                entry.acted_on |= was_open && (is_answered || app.layers.len() > layers);
                match action {
                    _ if !was_open || app.is_open(id) => {}
                    Action::Accept => entry.ending = "accepted",
                    Action::Decline => entry.ending = "declined",
                    _ => {}
                }
            }
            _ => {}
        }
        Flow::Stay
    }

    fn wheel(&mut self, rows: isize, app: &mut App) -> Flow {
        if let Some(card) =
            self.entries.get(self.current).and_then(|entry| app.cards.get_mut(&entry.id?))
        {
            card.scroll(rows);
        }
        Flow::Stay
    }

    fn update(&mut self, app: &mut App, _: Rect) -> Flow {
        self.refresh(app);
        Flow::Stay
    }

    fn draw(&mut self, canvas: &mut Canvas, screen: Rect, buffer: &mut Buffer) {
        let [list, preview] = match screen.width >= SIDE_BY_SIDE {
            true => Layout::horizontal([
                Constraint::Length((screen.width / 3).clamp(38, 56)),
                Constraint::Fill(1),
            ])
            .areas(screen),
            false => {
                let rows =
                    cells(2 * self.entries.len() + 2).min(screen.height * 2 / 5 / 2 * 2).max(4);
                Layout::vertical([Constraint::Length(rows), Constraint::Fill(1)]).areas(screen)
            }
        };
        self.draw_list(canvas, list, buffer);
        let entry = self.entries.get(self.current);
        if let Some(pane) =
            entry.filter(|it| it.id.is_none()).and_then(|it| canvas.panes.get(&it.session))
        {
            let summary = Summary::of(&pane.header, canvas.cards);
            return draw_ending(&pane.header, &summary, preview, buffer, canvas.look);
        }
        let entry = entry.filter(|entry| entry.id.is_some_and(|id| canvas.is_open(id)));
        let look = &mut *canvas.look;
        let Some((entry, card)) =
            entry.and_then(|entry| Some((entry, canvas.cards.get_mut(&entry.id?)?)))
        else {
            let any_open = canvas.cards.keys().any(|id| !canvas.answered.contains(id));
            let text =
                if any_open { "This request is no longer open." } else { "✓ Nothing needs you." };
            let inside = look.frame(Line::default(), look.theme.faint, preview, buffer);
            let middle = inside
                .centered(Constraint::Length(cells(text.chars().count())), Constraint::Length(1));
            put(
                span(text, if any_open { look.theme.dim } else { look.theme.ok }).into(),
                middle,
                buffer,
            );
            return;
        };
        let hints = card.hints(Scope::Inbox, look);
        if card.draw(&entry.who, &hints, preview, buffer, look) {
            canvas.legible.saw(&card.approval);
        }
    }
}
