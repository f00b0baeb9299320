//! The single lines around the panes: the top bar, the strip, the footer and messages.

use std::collections::BTreeMap;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Widget};

use super::{Canvas, Status, Summary};
use crate::api::Today;
use crate::cost::{Standing, short_count};
use crate::session::{Level, State};
use crate::text::truncate;
use crate::ui::app::App;
use crate::ui::card::marked;
use crate::ui::keymap::{Action, Scope};
use crate::ui::layers::Digest;
use crate::ui::look::{Hint, badge, bold, cells, put, put_ends, put_rows, span, take_bottom};
use crate::ui::mouse::Region;
use crate::ui::quota;
use crate::ui::text::{Row, plain};

const STRIP_TITLE: usize = 20;

impl App {
    fn statuses(&self) -> BTreeMap<Status, usize> {
        let mut counts = BTreeMap::new();
        self.panes
            .values()
            .for_each(|pane| *counts.entry(Status::of(&pane.header)).or_default() += 1);
        counts
    }

    /// For the terminal's title.
    pub fn summary(&self) -> String {
        let notable = self.statuses().into_iter().filter(|(status, _)| *status <= Status::Done);
        let counts = notable
            .map(|(status, count)| format!("{count} {} · ", status.looks(&self.look.theme).1));
        counts.collect::<String>() + "watchdeck"
    }

    /// How many sessions are in each state. Words go first, from the calmest state on.
    fn counts(&self, room: usize) -> Line<'static> {
        let (theme, statuses) = (&self.look.theme, self.statuses());
        let line = |name: &str, worded: usize| {
            let mut line = Line::from(span(name, bold(theme.accent)));
            line.extend(self.demo.then(|| badge("DEMO", theme.money)));
            for (index, (&status, &count)) in statuses.iter().enumerate() {
                let (symbol, word, style) = status.looks(theme);
                let word = if count > 1 { word.replacen("s you", " you", 1) } else { word.into() };
                let word = if index < worded { format!(" {word}") } else { String::new() };
                let text = format!("{symbol} {count}{word}");
                line.extend(match status {
                    Status::NeedsYou => [" ".into(), badge(&text, style)],
                    _ if index < worded => ["  ".into(), span(&text, style)],
                    _ => [" ".into(), span(&text, style)],
                });
            }
            line
        };
        let mut forms = (0..=statuses.len()).rev().map(|worded| line(" watchdeck ", worded));
        forms.find(|line| line.width() <= room).unwrap_or_else(|| line("", 0))
    }

    /// The day's spend, of all sessions, and its budget.
    fn day(&self, with_tokens: bool) -> Line<'static> {
        let (theme, Today { totals, budget }) = (&self.look.theme, self.hub.today());
        let (cost, tokens) = (totals.cost_label(), short_count(totals.tokens.total()));
        let tokens = format!("{tokens}{} tokens", totals.token_sign());
        let (standing, counts_tokens) =
            (budget.standing(totals), budget.is_set() && budget.usd.is_none());
        let style = [theme.money, theme.attention, theme.error][standing as usize];
        let spent = match cost.is_empty() {
            _ if counts_tokens => short_count(totals.tokens.total()),
            true if budget.is_set() => totals.usd.to_string(),
            true if totals.tokens.total() == 0 => return Line::default(),
            true => tokens.clone(),
            false => cost.clone(),
        };
        let mark = if standing == Standing::Within { "" } else { "▲ " };
        let mut line = Line::from(span(&format!("{mark}today "), theme.dim));
        line.push_span(span(&spent, bold(style)));
        line.extend(budget.is_set().then(|| span(&format!(" of {budget}"), style)));
        if with_tokens && !cost.is_empty() && totals.tokens.total() > 0 {
            line.push_span(span(
                &format!(" · {}", if counts_tokens { cost } else { tokens }),
                theme.dim,
            ));
        }
        line.push_span(" ");
        line
    }

    pub(super) fn draw_top_bar(&self, area: Rect, buffer: &mut Buffer) {
        let day = self.day(area.width >= 120);
        let counts = self.counts(usize::from(area.width).saturating_sub(day.width() + 1));
        let room = usize::from(area.width).saturating_sub(counts.width() + day.width() + 5);
        let mut right = quota::summary(self.hub.quota(), room, &self.look);
        if right.width() > 0 {
            right.push_span(span(if day.width() > 0 { " · " } else { " " }, self.look.theme.faint));
        }
        right.extend(day.spans);
        put_ends(counts, right, area, buffer);
    }

    pub(super) fn trouble_rows(&self, width: u16) -> Vec<Row> {
        let (text, style) = match self.hub.trouble() {
            Some(trouble) => (trouble.as_str(), bold(self.look.theme.error)),
            None => (self.upgrade.as_deref().unwrap_or_default(), self.look.theme.attention),
        };
        let rows = plain(text, style, usize::from(width).saturating_sub(4));
        marked(Span::styled(" ▲ ", style), rows)
    }

    fn deck_hints(&self, scope: Scope) -> Vec<Hint> {
        let hint = |action, label| self.look.hint(scope, action, label);
        let card = self.focused_card().and_then(|id| self.cards.get(&id));
        let mut hints = card.map(|card| card.hints(scope, &self.look)).unwrap_or_default();
        let Some(pane) = self.focused() else {
            return vec![
                hint(Action::New, "new session"),
                hint(Action::History, "history"),
                hint(Action::Costs, "costs"),
                hint(Action::Quit, "leave"),
            ];
        };
        let others_wait = self.cards.values().any(|card| card.approval.session != pane.header.id);
        let is_busy = matches!(pane.header.state, State::Working | State::Waiting);
        let has_draft = !pane.composer.editor.is_empty();
        let held_by = pane.header.held_by();
        let (work, is_review) = (&pane.header.work, pane.header.reviews.is_some());
        let has_uncommitted = work.size.files > 0
            && !pane.header.is_merged()
            && work.committed_after != Some(pane.header.turns);
        let wanted = if scope == Scope::Composer {
            hints.truncate(2);
            vec![
                (true, Action::Send, if is_busy { "queue" } else { "send" }),
                (pane.last_command.is_some(), Action::PassOutput, "pass the output on"),
                (others_wait && !has_draft, Action::NextWaiting, "next waiting"),
                (is_busy && has_draft, Action::Steer, "steer"),
                (is_busy && !has_draft, Action::ClearOrInterrupt, "interrupt"),
                (!pane.header.queue.is_empty(), Action::Unqueue, "unqueue"),
                (true, Action::Newline, "new line"),
                (true, Action::Editor, "editor"),
            ]
        } else {
            vec![
                (others_wait, Action::NextWaiting, "next waiting"),
                (!self.cards.is_empty(), Action::Inbox, "inbox"),
                (true, Action::Compose, "prompt"),
                (held_by.is_some_and(|it| it.pane.is_some()), Action::Terminal, "its terminal"),
                (held_by.is_some(), Action::Restart, "take over"),
                (self.tiling.panes.len() < self.panes.len(), Action::FindSession, "sessions"),
                (is_busy, Action::Interrupt, "interrupt"),
                (pane.header.work.size.files > 0, Action::Changes, "changes"),
                (is_review && !is_busy, Action::SendFindings, "send findings back"),
                (has_uncommitted && !is_busy, Action::Commit, "commit"),
                (pane.header.work.branch.is_some(), Action::Compare, "compare"),
                (true, Action::New, "new"),
                (
                    self.panes.len() > 1,
                    Action::Zoom,
                    if self.tiling.zoomed { "unzoom" } else { "zoom" },
                ),
                (true, Action::Costs, "costs"),
                (true, Action::Mode, "mode"),
                (true, Action::Palette, "palette"),
                (true, Action::Quit, "leave"),
            ]
        };
        hints.extend(
            wanted
                .into_iter()
                .filter(|(applies, action, _)| {
                    *applies && crate::ui::outside::is_offered(*action, &pane.header)
                })
                .map(|(_, action, label)| hint(action, label)),
        );
        hints
    }

    pub(super) fn draw_footer(&self, area: Rect, buffer: &mut Buffer) {
        let (look, theme, scope) = (&self.look, &self.look.theme, self.scope());
        let (name, style, hints, last) = match self.layers.last() {
            Some(layer) => {
                (layer.name(), theme.working, layer.hints(self), ("esc".into(), "back".into()))
            }
            None if scope == Scope::Composer => {
                ("PROMPT", theme.ok, self.deck_hints(scope), look.hint(scope, Action::Back, "deck"))
            }
            None => (
                "DECK",
                theme.accent,
                self.deck_hints(scope),
                look.hint(scope, Action::Help, "help"),
            ),
        };
        let mut right = look.hints(&[last], Style::new(), area.width.into());
        right.push_span(" ");
        let mut left = Line::from(vec![badge(name, style), " ".into()]);
        let room = usize::from(area.width).saturating_sub(left.width() + right.width() + 2);
        if self.guard.is_typing(self.now) && scope != Scope::Composer {
            let how = if scope == Scope::Deck {
                format!(
                    " Pause, then {} to write a prompt.",
                    look.keymap.key(scope, Action::Compose)
                )
            } else {
                String::new()
            };
            left.push_span(span(
                &format!("Letters are commands here.{how}"),
                bold(theme.attention),
            ));
        } else if let Some(key) = self.holdback.waiting() {
            let key = crate::ui::keymap::name_of(&key.event);
            left.push_span(span(&format!("{key}… unless you go on typing"), theme.attention));
        } else if self.attention.offers_digest && scope == Scope::Deck {
            let news = Digest::of(self).headline();
            let key = look.keymap.key(Scope::Deck, Action::Digest);
            left.push_span(span(&key, bold(theme.attention)));
            left.push_span(span(&format!(" since you looked: {news}"), Style::new()));
        } else {
            left.extend(look.hints(&hints, Style::new(), room).spans);
        }
        put_ends(left, right, area, buffer);
    }

    /// A message takes the footer's place, and grows upwards if it is long.
    /// Tells whether it may hide a card.
    pub(super) fn draw_toast(&self, screen: Rect, footer: Rect, buffer: &mut Buffer) -> bool {
        let (Some(toast), theme) = (&self.toast, &self.look.theme) else { return false };
        let (mark, style) = match toast.level {
            Level::Info => (" · ", theme.accent),
            Level::Warning => (" ▲ ", theme.attention),
            Level::Error => (" ✗ ", theme.error),
        };
        let rows = marked(
            Span::styled(mark, style),
            plain(
                &toast.text,
                style.add_modifier(Modifier::BOLD),
                usize::from(footer.width).saturating_sub(4),
            ),
        );
        let area = take_bottom(&mut screen.union(footer), rows.len());
        Clear.render(area, buffer);
        buffer.set_style(area, theme.surface);
        put_rows(&rows, area, buffer);
        // Above the footer is a border, and on the deck a composer; any further, a card may be hidden.
        rows.len() > 2 + usize::from(self.layers.is_empty())
    }
}

impl Canvas<'_> {
    /// The sessions that have no pane, those that need the user first if not all fit.
    pub(super) fn draw_strip(&mut self, area: Rect, buffer: &mut Buffer) {
        let (theme, shown) = (&self.look.theme, self.tiling.shown());
        let mut hidden: Vec<_> = self.panes.values().map(|pane| &pane.header).collect();
        hidden.retain(|header| !shown.contains(&header.id) && !area.is_empty());
        hidden.sort_by_key(|header| header.number);
        let entries = hidden.into_iter().map(|header| {
            let Summary { status, alarm, .. } = Summary::of(header, self.cards);
            let (symbol, _, style) = status.looks(theme);
            let (number, title) = (header.number, truncate(header.title(), STRIP_TITLE));
            let mut line = Line::from(match status {
                Status::NeedsYou => vec![badge(&format!("{number} {symbol} {title}"), style)],
                _ => vec![
                    span(&format!(" {number} "), theme.dim),
                    span(symbol, style),
                    span(&format!(" {title}"), Style::new()),
                ],
            });
            line.extend(alarm.map(|alarm| span(&format!(" {alarm}"), theme.error)));
            line.push_span(span(
                format!(" {}", header.totals.cost_label()).trim_end(),
                theme.money,
            ));
            line.push_span("  ");
            (status, header.id, line)
        });
        let mut entries: Vec<_> = entries.collect();
        if entries.iter().map(|(.., line)| line.width()).sum::<usize>() > area.width.into() {
            entries.sort_by_key(|(status, ..)| *status);
        }
        let (mut x, mut left) = (area.x, entries.len());
        for (_, session, line) in entries {
            let place = Rect { x, width: cells(line.width()), ..area }.intersection(area);
            if place.right() + if left > 1 { 9 } else { 0 } > area.right()
                || usize::from(place.width) < line.width()
            {
                return put(
                    span(&format!(" +{left} more"), theme.dim).into(),
                    Rect { width: area.right() - x, ..place },
                    buffer,
                );
            }
            put(line, place, buffer);
            self.mouse.regions.push((place, session, Region::Other));
            (x, left) = (place.right(), left - 1);
        }
    }
}
