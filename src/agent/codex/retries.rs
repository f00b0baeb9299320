//! Making a call, and making it again when Codex was too busy to take it.

use std::time::Duration;

use serde_json::{Value, json};

use super::wire::calls::Params;
use super::{Call, Codex};
use crate::agent::connection::Port;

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

    pub(super) fn retry_later(&mut self, mut sent: Sent, waiting: Call, port: &mut Port) {
        port.log(format!("Codex is overloaded, so {} will be sent again", sent.method));
        let alarm = port.alarm(FIRST_WAIT * 2u32.pow(sent.retries));
        sent.retries += 1;
        self.calls.insert(alarm, Call::Retry(Box::new(waiting), sent));
    }
}
