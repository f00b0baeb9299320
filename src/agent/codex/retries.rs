//! Making a call, and making it again when Codex was too busy to take it, but never when it is
//! only slow to answer.

use std::time::Duration;

use serde_json::{Value, json};

use super::wire::calls::Params;
use super::{Call, Codex, Turn};
use crate::agent::connection::Port;
use crate::session::{Level, Outcome};

/// The wait doubles with each retry.
const FIRST_WAIT: Duration = Duration::from_millis(250);
const MAX_RETRIES: u32 = 5;

pub struct Sent {
    method: &'static str,
    params: Value,
    /// The call may take this long, if not as long as any other.
    limit: Option<Duration>,
    retries: u32,
}

impl Sent {
    pub fn new<P: Params>(params: &P, limit: Option<Duration>) -> Sent {
        Sent { method: P::METHOD, params: json!(params), limit, retries: 0 }
    }

    pub fn may_be_repeated(&self) -> bool {
        self.retries < MAX_RETRIES
    }
}

impl Codex {
    pub(super) fn send(&mut self, sent: Sent, waiting: Call, port: &mut Port) {
        let call = match sent.limit {
            Some(limit) => port.call_within(sent.method, sent.params.clone(), Some(limit)),
            None => port.call(sent.method, sent.params.clone()),
        };
        self.calls.insert(call, waiting);
        self.sent.insert(call, sent);
    }

    /// Silence does not show that a prompt was lost. To fail it would have it sent a second time.
    pub(super) fn waits_for_receipt(&mut self, call: u64, port: &mut Port) -> bool {
        match self.calls.get(&call) {
            Some(Call::Steer(_)) => return true,
            Some(Call::StartTurn(_) | Call::StartReview | Call::Compact) => {}
            _ => return false,
        }
        let is_unconfirmed = |turn: &&mut Turn| turn.id.is_none() && turn.outcome.is_none();
        match self.turn.as_mut().filter(is_unconfirmed) {
            Some(turn) if turn.interrupting => self.end_turn(Outcome::Interrupted, port),
            Some(turn) if !turn.is_overdue => {
                turn.is_overdue = true;
                let text =
                    "Codex has not confirmed the prompt yet. It was sent, and may still run.";
                port.notice(Level::Warning, text);
            }
            _ => {}
        }
        true
    }

    pub(super) fn retry_later(&mut self, mut sent: Sent, waiting: Call, port: &mut Port) {
        port.log(format!("Codex is overloaded, so {} will be sent again", sent.method));
        let alarm = port.alarm(FIRST_WAIT * 2u32.pow(sent.retries));
        sent.retries += 1;
        self.calls.insert(alarm, Call::Retry(Box::new(waiting), sent));
    }
}
