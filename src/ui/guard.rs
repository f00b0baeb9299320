//! Decides whether a key is a deliberate answer to a card that the user can see.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::input::Key;
use crate::session::{Approval, ApprovalId};

/// A card ignores answers for this long after it is first drawn.
pub const SETTLE: Duration = Duration::from_millis(250);
/// After a stray letter, the deck waits for this much quiet.
pub const QUIET: Duration = Duration::from_millis(500);
/// The same key again within this is being held down.
pub const REPEAT: Duration = Duration::from_millis(120);
/// Repeats can stall on their way for this long, and the key is still down.
const STALL: Duration = Duration::from_millis(400);
/// A second Esc within this interrupts.
const SECOND_ESCAPE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    NotOnScreen,
    TooSoon,
    Typing,
}

/// The cards that the frame being drawn shows. Code that draws gets no other part of the guard.
#[derive(Default)]
pub struct Legible(Vec<(ApprovalId, u32)>);

impl Legible {
    /// The frame being drawn shows this request, uncovered and legible.
    pub fn saw(&mut self, approval: &Approval) {
        self.0.push((approval.id, approval.revision));
    }

    /// What was drawn so far in this frame is being covered.
    pub fn cover(&mut self) {
        self.0.clear();
    }
}

#[derive(Default)]
pub struct Guard {
    /// Since when each revision of a card has been on screen without a break.
    since: HashMap<(ApprovalId, u32), Instant>,
    pub drawing: Legible,
    typing_until: Option<Instant>,
    last: Option<Key>,
    /// When the last key came, if it was a repeat.
    repeated_at: Option<Instant>,
    escaped_at: Option<Instant>,
}

impl Guard {
    /// The frame is on its way to the terminal. What it hides stops counting now.
    pub fn drawn(&mut self) {
        self.since.retain(|card, _| self.drawing.0.contains(card));
    }

    /// The frame has reached the terminal.
    pub fn shown(&mut self, now: Instant) {
        let drawn = std::mem::take(&mut self.drawing.0).into_iter();
        self.since =
            drawn.map(|card| (card, self.since.get(&card).copied().unwrap_or(now))).collect();
    }

    /// Something moved that the user did not move, so every card counts as new.
    pub fn unsettle(&mut self) {
        self.since.clear();
        self.drawing.cover();
    }

    /// Every key passes through here before it is acted on.
    pub fn pressed(&mut self, key: Key) {
        let within = if self.repeated_at.is_some() { STALL } else { REPEAT };
        let is_same = |last: &Key| last.event == key.event;
        let last = self.last.replace(key).filter(is_same);
        self.repeated_at = last.filter(|last| key.at < last.at + within).map(|_| key.at);
        self.escaped_at.take_if(|_| last.is_none());
        if self.is_typing(key.at) && key.text().is_some() {
            self.disarm(key.at);
        }
    }

    pub fn is_repeat(&self, key: &Key) -> bool {
        self.repeated_at == Some(key.at)
    }

    /// Notes an Esc that closed nothing, and tells whether it is the second in a row.
    pub fn escaped(&mut self, at: Instant) -> bool {
        let is_second = self.escaped_at.is_some_and(|first| at < first + SECOND_ESCAPE);
        self.escaped_at = (!is_second).then_some(at);
        is_second
    }

    /// Something came between two presses of Esc.
    pub fn forget_escape(&mut self) {
        self.escaped_at = None;
    }

    /// Someone is typing prose where letters are commands.
    pub fn disarm(&mut self, at: Instant) {
        self.disarm_until(at + QUIET);
    }

    pub fn disarm_until(&mut self, until: Instant) {
        self.typing_until = self.typing_until.max(Some(until));
    }

    pub fn is_typing(&self, now: Instant) -> bool {
        self.typing_until.is_some_and(|until| now < until)
    }

    pub fn typing_until(&self) -> Option<Instant> {
        self.typing_until
    }

    pub fn check(&self, approval: &Approval, key: &Key) -> Result<(), Refusal> {
        let since =
            self.since.get(&(approval.id, approval.revision)).ok_or(Refusal::NotOnScreen)?;
        if key.rushed || self.is_typing(key.at) {
            Err(Refusal::Typing)
        } else if key.at < *since + SETTLE || self.is_repeat(key) {
            Err(Refusal::TooSoon)
        } else {
            Ok(())
        }
    }
}
