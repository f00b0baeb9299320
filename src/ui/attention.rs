//! Whether the user is there, and which sessions they have in view.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::input::Input;
use crate::session::{Glance, Header, SessionId};

/// With no input for this long, the user is taken to have left the screen.
const AWAY: Duration = Duration::from_secs(120);
/// For this long after an input a hand is at work, and no pane moves by itself.
const HAND: Duration = Duration::from_secs(2);

const INPUTS_OF_WELCOME: usize = 12;

pub struct Attention {
    last_input: Instant,
    has_terminal_focus: bool,
    /// Since when the user has been away. They are when the deck opens.
    away_since: Option<Instant>,
    /// Each session in view, as the last frame showed it.
    in_view: BTreeMap<SessionId, Glance>,
    /// How each session stood before the user came back, which is what the digest is measured from.
    before_return: BTreeMap<SessionId, Glance>,
    /// The digest is on offer, from the user's return until they have read it or got on with work.
    pub offers_digest: bool,
    inputs_since_return: usize,
}

impl Attention {
    pub fn new(now: Instant) -> Attention {
        Attention {
            last_input: now,
            has_terminal_focus: true,
            away_since: Some(now.checked_sub(AWAY).unwrap_or(now)),
            in_view: BTreeMap::new(),
            before_return: BTreeMap::new(),
            offers_digest: false,
            inputs_since_return: 0,
        }
    }

    pub fn note_input(&mut self, input: &Input, now: Instant) {
        // An input ends an absence, perhaps one that no frame has noticed.
        self.note_absence(now);
        match input {
            Input::Focused(false) => self.has_terminal_focus = false,
            Input::Focused(true) | Input::Key(_) | Input::Paste(_) | Input::Mouse(_) => {
                self.has_terminal_focus = true;
                self.last_input = now;
                self.inputs_since_return += 1;
                self.offers_digest &= self.inputs_since_return <= INPUTS_OF_WELCOME;
            }
            _ => {}
        }
    }

    pub fn is_present(&self, now: Instant) -> bool {
        self.has_terminal_focus && now < self.last_input + AWAY
    }

    /// When the hand that last gave input counts as gone.
    pub fn hand_leaves_at(&self) -> Instant {
        self.last_input + HAND
    }

    /// Tells whether the user has just come back from a real absence.
    pub fn has_returned<'a>(
        &mut self,
        now: Instant,
        headers: impl Iterator<Item = &'a Header>,
    ) -> bool {
        self.note_absence(now);
        if !self.is_present(now) {
            return false;
        }
        let has_returned = self.away_since.take().is_some_and(|since| now >= since + AWAY);
        if has_returned {
            self.inputs_since_return = 0;
            self.before_return = headers.map(|header| (header.id, header.seen)).collect();
        }
        has_returned
    }

    fn note_absence(&mut self, now: Instant) {
        if !self.is_present(now) {
            self.away_since.get_or_insert(self.last_input);
        }
    }

    pub fn is_in_view(&self, session: SessionId) -> bool {
        self.in_view.contains_key(&session)
    }

    /// Takes the sessions that a frame shows the user, and returns those that have left their view.
    pub fn look_at<'a>(
        &mut self,
        headers: impl Iterator<Item = &'a Header>,
        clock: Timestamp,
    ) -> Vec<(SessionId, Glance)> {
        let in_view = headers.map(|header| (header.id, Glance::of(header, clock))).collect();
        let before = std::mem::replace(&mut self.in_view, in_view);
        before.into_iter().filter(|(session, _)| !self.is_in_view(*session)).collect()
    }

    /// What the digest takes the user to know of a session.
    pub fn known_of(&self, header: &Header) -> Glance {
        let in_view = self.in_view.get(&header.id);
        self.before_return.get(&header.id).or(in_view).copied().unwrap_or(header.seen)
    }

    pub fn digest_was_read(&mut self) {
        self.before_return.clear();
        self.offers_digest = false;
    }
}
