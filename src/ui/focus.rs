//! Moving the focus: by number, to a neighbour, and to the next session that needs the user.

use std::time::{Duration, Instant};

use super::app::App;
use super::view::{Status, roster};
use crate::session::{Header, Level};

/// A digit within this of another may complete a number of two.
const SECOND_DIGIT: Duration = Duration::from_millis(700);

impl App {
    /// The sessions in the roster's order while that is shown, and otherwise by number.
    pub fn in_order(&self) -> Vec<&Header> {
        let mut headers = roster::listed(&self.panes, "");
        if !self.roster.is_shown {
            headers.sort_by_key(|header| header.number);
        }
        headers
    }

    /// All the sessions, beginning after the focused one.
    fn round(&self) -> Vec<&Header> {
        let mut headers = self.in_order();
        let focused = headers.iter().position(|header| Some(header.id) == self.focus);
        headers.rotate_left(focused.map_or(0, |at| at + 1));
        headers
    }

    pub fn focus_by_digit(&mut self, digit: u32, at: Instant) {
        let first = self.first_digit.take().filter(|(_, typed)| at < *typed + SECOND_DIGIT);
        let numbered = |number| self.panes.values().find(|pane| pane.header.number == number);
        let of_two = first.and_then(|(first, _)| numbered(10 * first + digit));
        let session = of_two.or(numbered(digit)).map(|pane| pane.header.id);
        self.first_digit = of_two.is_none().then_some((digit, at));
        session.into_iter().for_each(|session| self.focus_on(session));
    }

    pub fn focus_beside(&mut self, right: bool) {
        let round = self.round();
        let next = if right { round.first() } else { round.iter().nth_back(1) };
        if let Some(session) = next.map(|header| header.id) {
            self.focus_on(session);
        }
    }

    /// Requests come first, then turns that ended unseen, then what still waits for a word.
    pub fn focus_next_waiting(&mut self) {
        let need = |header: &Header| match Status::of(header) {
            _ if !self.pending(header.id).is_empty() => Some(0),
            _ if header.unseen => Some(1),
            status if status.is_failure() || status == Status::Question => Some(2),
            _ => None,
        };
        let needs = self.round().into_iter().filter_map(|it| Some((need(it)?, it.id)));
        match needs.min_by_key(|(need, _)| *need) {
            Some((_, session)) => self.focus_on(session),
            None => self.say(Level::Info, "No session needs you"),
        }
    }
}
