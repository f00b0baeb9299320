//! The agents' quota windows, which outlast the sessions that heard of them, and the hub.

use jiff::Timestamp;
use serde_json::json;

use super::session::Effects;
use crate::api::Update;
use crate::journal::{self, Journal, Write};
use crate::session::Quota;

const QUOTA: &str = "quota";

pub struct QuotaKeeper(Quota);

impl QuotaKeeper {
    pub fn load(journal: &Journal) -> Result<QuotaKeeper, journal::Error> {
        Ok(QuotaKeeper(journal.fact(QUOTA)?.unwrap_or_default()))
    }

    pub fn quota(&self) -> &Quota {
        &self.0
    }

    /// Takes in the readings since the last call, and lets the windows go that have reset.
    pub fn advance(&mut self, now: Timestamp, effects: &mut Effects) {
        if effects.readings.is_empty() && self.0.next_expiry().is_none_or(|at| now < at) {
            return;
        }
        let before = self.0.clone();
        // A reading from the future would keep every true one out.
        for reading in effects.readings.drain(..).filter(|reading| reading.at <= now) {
            self.0.note(reading);
        }
        self.0.forget_expired(now);
        if self.0 != before {
            effects.writes.push(Write::Fact { name: QUOTA, value: json!(self.0) });
            effects.updates.push(Update::Quota(self.0.clone()));
        }
    }
}
