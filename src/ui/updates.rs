//! What the hub's updates do to the deck.

use super::app::{App, Effect};
use super::card::Card;
use super::pane::Pane;
use crate::hub::api::{Command, Update};
use crate::session::{Header, Outcome, SessionId, State};

impl App {
    pub fn update(&mut self, update: Update) {
        match update {
            Update::Reset(sessions) => {
                let gone: Vec<SessionId> =
                    self.panes.keys().copied().filter(|id| !sessions.contains(id)).collect();
                gone.into_iter().for_each(|id| self.drop_pane(id));
                self.panes.values_mut().for_each(|pane| pane.scrollback.forget());
                self.tiling.watched.clear();
                self.attached = true;
            }
            Update::Header(header) if header.open => self.take_header(*header),
            Update::Header(header) => self.drop_pane(header.id),
            Update::Removed(session) => self.drop_pane(session),
            Update::Approval(approval) => {
                drop(self.cards.insert(approval.id, Card::new(*approval)))
            }
            Update::Controls { session, controls } => {
                self.panes.entry(session).and_modify(|pane| pane.controls = controls);
            }
            Update::Changes { session, changes } => {
                self.panes.entry(session).and_modify(|pane| pane.scrollback.apply(changes));
            }
            Update::Page { session, changes } => {
                self.panes.entry(session).and_modify(|pane| pane.scrollback.apply_page(changes));
            }
            Update::Today(today) => self.today = today,
            Update::Trouble(trouble) => self.trouble = trouble,
        }
    }

    fn take_header(&mut self, header: Header) {
        let id = header.id;
        self.cards
            .retain(|card, open| open.approval.session != id || header.pending.contains(card));
        self.answered.retain(|card| self.cards.contains_key(card));
        match self.panes.get_mut(&id) {
            Some(pane) => {
                self.effects.extend(news(&pane.header, &header).map(Effect::Alert));
                pane.header = header;
            }
            None => drop(self.panes.insert(id, Pane::new(header))),
        }
        if self.focus.is_none() {
            self.focus_on(id);
        }
    }

    fn drop_pane(&mut self, session: SessionId) {
        self.cards.retain(|_, card| card.approval.session != session);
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

    /// The hub's agents and their requests went with it.
    pub fn disconnected(&mut self) {
        self.cards.clear();
        for Pane { header, .. } in
            self.panes.values_mut().filter(|pane| pane.header.state.is_live())
        {
            (header.state, header.turn_started_at, header.parked) = (State::Stopped, None, false);
        }
        self.trouble = Some("The hub has stopped. All that was shown is stored; resume a session to start it again.".into());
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
            self.effects.push(Effect::Tell(Command::Watch { sessions: shown }));
        }
        let is_looking = self.terminal_focused && self.layers.is_empty();
        for (&session, pane) in
            self.panes.iter_mut().filter(|(id, _)| self.tiling.watched.contains(id))
        {
            if let Some(around) = pane.scrollback.take_wanted(pane.header.items) {
                self.effects.push(Effect::Tell(Command::Fetch { session, around }));
            }
            if is_looking && self.focus == Some(session) && std::mem::take(&mut pane.header.unseen)
            {
                self.effects.push(Effect::Tell(Command::Seen { session }));
            }
        }
    }
}

/// What the user should be told of a change, if anything.
fn news(before: &Header, after: &Header) -> Option<String> {
    let finished = after.state == State::Idle
        && (before.state == State::Working || after.last_completed_at != before.last_completed_at);
    let what = match (&after.outcome, after.state) {
        _ if after.pending.last() > before.pending.last() => "needs you",
        _ if after.held.is_some() && before.held.is_none() => "has reached a budget",
        (_, State::Failed) if before.state != State::Failed => "failed",
        (Some(Outcome::Failed(_)), _) if finished => "ended with an error",
        (Some(Outcome::Completed), _) if finished => "is done",
        _ => return None,
    };
    Some(format!("{} {what}", after.name))
}
