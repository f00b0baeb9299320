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
const REPEAT: Duration = Duration::from_millis(100);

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
    held: bool,
}

impl Guard {
    /// The frame has reached the terminal.
    pub fn shown(&mut self, now: Instant) {
        let drawn = std::mem::take(&mut self.drawing.0).into_iter();
        self.since =
            drawn.map(|card| (card, self.since.get(&card).copied().unwrap_or(now))).collect();
    }

    /// Something moved that the user did not move, so every card counts as new.
    pub fn unsettle(&mut self) {
        self.since.clear();
    }

    /// Every key passes through here before it is acted on.
    pub fn pressed(&mut self, key: Key) {
        self.held = self
            .last
            .replace(key)
            .is_some_and(|last| last.event == key.event && key.at < last.at + REPEAT);
        if self.is_typing(key.at) && key.text().is_some() {
            self.disarm(key.at);
        }
    }

    /// Someone is typing prose where letters are commands.
    pub fn disarm(&mut self, at: Instant) {
        self.typing_until = Some(at + QUIET);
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
        } else if key.at < *since + SETTLE || self.held {
            Err(Refusal::TooSoon)
        } else {
            Ok(())
        }
    }
}
