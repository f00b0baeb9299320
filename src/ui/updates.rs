//! What the hub's updates do to the deck.

use super::app::{App, Effect};
use super::card::Card;
use super::pane::Pane;
use crate::api::{Update, request};
use crate::client::News;
use crate::session::{Header, SessionId};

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
                self.cards.insert(approval.id, Card::new(*approval));
            }
            News::RequestGone(id) => {
                self.cards.remove(&id);
                self.answered.remove(&id);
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
        let is_looking = self.terminal_focused && self.layers.is_empty();
        for (&session, pane) in
            self.panes.iter_mut().filter(|(id, _)| self.tiling.watched.contains(id))
        {
            if let Some(around) = pane.scrollback.take_wanted(pane.header.items) {
                self.effects.push(Effect::Tell(request::Fetch { session, around }.into()));
            }
            if is_looking && self.focus == Some(session) && std::mem::take(&mut pane.header.unseen)
            {
                self.effects.push(Effect::Tell(request::MarkSeen { session }.into()));
            }
        }
    }
}
