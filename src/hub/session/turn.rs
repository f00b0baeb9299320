//! The turn that a session is in, and what is remembered of the last one.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::session::{Glance, LastWords, Outcome};

/// The header tells when the agent was last heard to within this, so that it rarely changes.
const HEARD_STEP: SignedDuration = SignedDuration::from_secs(3);

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Turn {
    #[default]
    None,
    /// The prompt waits for the checkpoint, and for any earlier work on the folder.
    Checkpointing {
        since: Timestamp,
        prompt: String,
    },
    /// `retrying` is the error after which the agent is trying again.
    Running {
        since: Timestamp,
        retrying: Option<String>,
    },
    Interrupting {
        since: Timestamp,
    },
}

impl Turn {
    pub fn since(&self) -> Option<Timestamp> {
        match self {
            Turn::None => None,
            Turn::Checkpointing { since, .. }
            | Turn::Running { since, .. }
            | Turn::Interrupting { since } => Some(*since),
        }
    }

    pub fn is_under_way(&self) -> bool {
        *self != Turn::None
    }

    /// Whether the agent has the turn, so that the turn ends when the agent says so.
    pub fn is_with_agent(&self) -> bool {
        matches!(self, Turn::Running { .. } | Turn::Interrupting { .. })
    }

    pub fn set_retrying(&mut self, cause: Option<String>) {
        if let Turn::Running { retrying, .. } = self {
            *retrying = cause;
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TurnLog {
    pub count: u32,
    /// The item that began the latest turn.
    pub first_item: u32,
    pub last_completed_at: Option<Timestamp>,
    pub outcome: Option<Outcome>,
    /// The last turn has ended, and nobody has looked yet.
    pub unseen: bool,
    pub heard_at: Timestamp,
    pub last_words: LastWords,
    pub seen: Glance,
}

impl TurnLog {
    pub fn began(&mut self, first_item: u32, now: Timestamp) {
        self.count += 1;
        self.first_item = first_item;
        self.outcome = None;
        self.last_words = LastWords::default();
        self.unseen = false;
        self.heard_at = now;
    }

    pub fn ended(&mut self, outcome: Outcome, now: Timestamp) {
        self.last_completed_at = Some(now);
        self.unseen = outcome != Outcome::Interrupted;
        self.outcome = Some(outcome);
    }

    /// The last turn was rewound.
    pub fn forget_ending(&mut self) {
        (self.outcome, self.last_words, self.unseen) = Default::default();
    }

    /// Of several decks, the one that looked last counts.
    pub fn note_seen(&mut self, glance: Glance, is_focused: bool) {
        self.unseen &= !is_focused;
        if glance.at >= self.seen.at {
            self.seen = glance;
        }
    }

    /// The agent was not heard after this time.
    pub fn last_heard(&self) -> Timestamp {
        self.heard_at.checked_add(HEARD_STEP).unwrap_or(self.heard_at)
    }

    pub fn heard(&mut self, now: Timestamp) {
        if now.duration_since(self.heard_at) >= HEARD_STEP {
            self.heard_at = now;
        }
    }
}
