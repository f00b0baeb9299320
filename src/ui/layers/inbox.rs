//! Every open request of every session, oldest first, with the chosen one's card beside the list.
//!
//! A request that ends keeps its row while the inbox is open, so no row moves under the user's finger.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::Line;

use super::{Flow, Layer, stepped, travel};
use crate::session::{ApprovalId, Ask, SessionId};
use crate::text::reveal;
use crate::ui::app::App;
use crate::ui::card::counts;
use crate::ui::input::Key;
use crate::ui::keymap::{Action, Scope};
use crate::ui::look::{Hint, bold, cells, put, put_ends, row, scrolled_to, span};
use crate::ui::view::Canvas;

const SIDE_BY_SIDE: u16 = 100;

struct Entry {
    id: ApprovalId,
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
        let newest = self.entries.last().map(|entry| entry.id).unwrap_or_default();
        for (&id, card) in app.cards.range(newest.next()..).filter(|(id, _)| app.is_open(**id)) {
            let (approval, pane) = (&card.approval, app.panes.get(&card.approval.session));
            let mark = if matches!(approval.ask, Ask::Command { .. }) { "$ " } else { "" };
            self.entries.push(Entry {
                id,
                session: approval.session,
                who: pane.map(|pane| pane.header.name.clone()).unwrap_or_default(),
                what: format!("{mark}{}", reveal(&approval.title)),
                when: app.look.local_time(approval.asked_at),
                acted_on: false,
                ending: "no longer waits",
            });
        }
        if self
            .entries
            .get(self.current)
            .is_some_and(|entry| entry.acted_on && !app.is_open(entry.id))
        {
            let mut round = (self.current..self.entries.len()).chain(0..self.current);
            if let Some(next) = round.find(|&at| app.is_open(self.entries[at].id)) {
                self.entries[self.current].acted_on = false;
                self.current = next;
            }
        }
    }

    fn draw_list(&mut self, canvas: &Canvas, area: Rect, buffer: &mut Buffer) {
        let (look, theme) = (&canvas.look, &canvas.look.theme);
        let open = self.entries.iter().filter(|entry| canvas.is_open(entry.id)).count();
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
            let Some(card) = canvas.cards.get(&entry.id).filter(|_| canvas.is_open(entry.id))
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
            let mut who = Line::from(vec![
                span(" ◆ ", theme.attention),
                span(&entry.who, bold(Style::new())),
            ]);
            who.extend(
                (!card.approval.warnings.is_empty()).then(|| span("  ▲ warning", theme.error)),
            );
            put_ends(who, span(&entry.when, theme.dim).into(), top, buffer);
            put_ends(
                span(&format!("   {}", entry.what), Style::new()).into(),
                counts(&card.approval.diffs, theme).into(),
                bottom,
                buffer,
            );
        }
    }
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
        let card = self.entries.get(self.current).and_then(|entry| app.cards.get(&entry.id));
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
            (Some(action), _, Some(entry)) => {
                let (was_open, layers) = (app.is_open(entry.id), app.layers.len());
                app.act_on_card(entry.id, action, key);
                entry.acted_on |= was_open && (!app.is_open(entry.id) || app.layers.len() > layers);
                match action {
                    _ if !was_open || app.is_open(entry.id) => {}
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
            self.entries.get(self.current).and_then(|entry| app.cards.get_mut(&entry.id))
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
        let entry = self.entries.get(self.current).filter(|entry| canvas.is_open(entry.id));
        let look = &mut *canvas.look;
        let Some((entry, card)) =
            entry.and_then(|entry| Some((entry, canvas.cards.get_mut(&entry.id)?)))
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
