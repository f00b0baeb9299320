//! What the hub's updates do to the deck.

use super::app::{App, Effect};
use super::card::Card;
use super::layers::Digest;
use super::pane::Pane;
use super::picks;
use crate::api::{Update, request};
use crate::client::News;
use crate::session::{Glance, Header, Level, SessionId};

impl App {
    pub fn update(&mut self, update: Update) {
        for news in self.hub.apply(update) {
            self.take_news(news);
        }
    }

    pub fn disconnected(&mut self) {
        for news in self.hub.disconnect() {
            self.take_news(news);
        }
    }

    fn take_news(&mut self, news: News) {
        match news {
            News::Reset => {
                self.panes.values_mut().for_each(|pane| pane.scrollback.forget());
                self.tiling.watched.clear();
            }
            News::Session(header) => self.take_header(*header),
            News::SessionGone(session) => self.drop_pane(session),
            News::Request(approval) => {
                let (id, mut card) = (approval.id, Card::new(*approval));
                match self.cards.remove(&id).filter(|old| !old.picks().is_empty()) {
                    Some(old) if old.approval.diffs == card.approval.diffs => {
                        card.pick(|picks, _| *picks = old.picks().clone());
                    }
                    Some(old) => {
                        picks::lose(self, &old, "The edit has changed, so all of it is back")
                    }
                    None => {}
                }
                self.cards.insert(id, card);
            }
            News::RequestGone(id) => {
                let is_answered = self.answered.remove(&id);
                if let Some(card) =
                    self.cards.remove(&id).filter(|it| !is_answered && it.picks().has_amendment())
                {
                    picks::lose(self, &card, "That request is no longer open");
                }
            }
            News::Controls(session, controls) => {
                self.panes.entry(session).and_modify(|pane| pane.controls = controls);
            }
            News::Changes(session, changes) => {
                self.panes.entry(session).and_modify(|pane| pane.scrollback.apply(changes));
            }
            News::Page(session, changes) => {
                self.panes.entry(session).and_modify(|pane| pane.scrollback.apply_page(changes));
            }
            News::Alert(message) => self.effects.push(Effect::Alert(message)),
        }
    }

    fn take_header(&mut self, header: Header) {
        let id = header.id;
        match self.panes.get_mut(&id) {
            Some(pane) => pane.header = header,
            None => {
                self.panes.insert(id, Pane::new(header));
            }
        }
        if self.focus.is_none() {
            self.focus_on(id);
        }
    }

    fn drop_pane(&mut self, session: SessionId) {
        if self.panes.remove(&session).is_some() && self.focus == Some(session) {
            let neighbour = self.panes.range(session..).next().or(self.panes.last_key_value());
            self.focus = neighbour.map(|(&id, _)| id);
            // The next keys were meant for the pane that went, not for its neighbour.
            self.guard.unsettle();
            if std::mem::take(&mut self.composing) {
                self.guard.disarm(self.now);
                self.holdback.lose_composer(self.now);
                self.say(Level::Warning, "The session that you were writing to has left the deck");
            }
        }
    }

    /// After each frame: tells the hub what is on screen, and asks for the text that is missing.
    pub fn sync(&mut self) {
        let shown = self.tiling.shown();
        if shown != self.tiling.watched {
            // Text that was not being sent has gone stale.
            let hidden = self
                .panes
                .iter_mut()
                .filter(|(id, _)| !self.tiling.watched.contains(id) || !shown.contains(id));
            hidden.for_each(|(_, pane)| pane.scrollback.forget());
            self.tiling.watched.clone_from(&shown);
            self.effects.push(Effect::Tell(request::Watch { sessions: shown }.into()));
        }
        for (&session, pane) in
            self.panes.iter_mut().filter(|(id, _)| self.tiling.watched.contains(id))
        {
            if let Some(around) = pane.scrollback.take_wanted(pane.header.items) {
                self.effects.push(Effect::Tell(request::Fetch { session, around }.into()));
            }
        }
    }

    /// Before each frame: notes what the user has in view, and welcomes one who has been away.
    pub fn follow_attention(&mut self) {
        if !self.hub.is_attached() {
            return;
        }
        let has_returned =
            self.attention.has_returned(self.now, self.panes.values().map(|it| &it.header));
        if has_returned {
            self.attention.offers_digest = Digest::of(self).has_endings();
        }
        let is_looking = self.attention.is_present(self.now);
        let is_covered = self.layers.iter().any(|layer| layer.fills_screen());
        let shown = self.tiling.shown();
        let mut seen = Vec::new();
        for (&session, pane) in self.panes.iter_mut().filter(|(id, _)| shown.contains(id)) {
            let header = &mut pane.header;
            if !self.attention.is_in_view(session) {
                pane.scrollback.mark_new_since(header.seen, header.items);
            }
            let is_focused = self.focus == Some(session) && self.layers.is_empty();
            let ends_unseen = is_focused && header.unseen;
            // A deck may be killed at any time, so a session at rest is marked at once.
            let has_settled = !header.state.is_busy() && header.seen.items != header.items;
            if is_looking && !is_covered && (ends_unseen || has_settled) {
                seen.push((session, Glance::of(header, self.look.clock), is_focused));
            }
        }
        let in_view = self.panes.values().map(|pane| &pane.header);
        let in_view = in_view.filter(|it| is_looking && !is_covered && shown.contains(&it.id));
        let left = self.attention.look_at(in_view, self.look.clock);
        seen.extend(left.into_iter().map(|(session, glance)| (session, glance, false)));
        for (session, glance, is_focused) in seen {
            let Some(header) = self.panes.get_mut(&session).map(|pane| &mut pane.header) else {
                continue;
            };
            if header.seen.items != glance.items || is_focused && header.unseen {
                header.seen = glance;
                header.unseen &= !is_focused;
                self.effects
                    .push(Effect::Tell(request::MarkSeen { session, glance, is_focused }.into()));
            }
        }
    }
}
