//! The agents' quota windows, which outlast the sessions that heard of them, and the hub.

use jiff::Timestamp;
use serde_json::json;

use super::session::Effects;
use crate::api::Update;
use crate::journal::{self, Journal, Write};
use crate::session::{Quota, Reading};

const QUOTA: &str = "quota";

pub struct QuotaKeeper {
    /// What the agents have told their sessions. Only this holds a session.
    reported: Quota,
    /// The last look at Codex's logs, which may be those of another account.
    logged: Vec<Reading>,
    shown: Quota,
    has_new_logs: bool,
}

impl QuotaKeeper {
    pub fn load(journal: &Journal) -> Result<QuotaKeeper, journal::Error> {
        let reported: Quota = journal.fact(QUOTA)?.unwrap_or_default();
        Ok(QuotaKeeper {
            shown: reported.clone(),
            reported,
            logged: Vec::new(),
            has_new_logs: false,
        })
    }

    pub fn reported(&self) -> &Quota {
        &self.reported
    }

    pub fn shown(&self) -> &Quota {
        &self.shown
    }

    pub fn next_expiry(&self) -> Option<Timestamp> {
        [&self.reported, &self.shown].into_iter().filter_map(Quota::next_expiry).min()
    }

    pub fn note_logs(&mut self, readings: Vec<Reading>) {
        self.logged = readings;
        self.has_new_logs = true;
    }

    /// Takes in the readings since the last call, and lets the windows go that have reset.
    pub fn advance(&mut self, now: Timestamp, effects: &mut Effects) {
        let has_news = std::mem::take(&mut self.has_new_logs) || !effects.readings.is_empty();
        if !has_news && self.next_expiry().is_none_or(|at| now < at) {
            return;
        }
        let reported = with_readings(&self.reported, effects.readings.drain(..), now);
        if reported != self.reported {
            effects.writes.push(Write::Fact { name: QUOTA, value: json!(reported) });
            self.reported = reported;
        }
        let shown = with_readings(&self.reported, self.logged.iter().cloned(), now);
        if shown != self.shown {
            effects.updates.push(Update::Quota(shown.clone()));
            self.shown = shown;
        }
    }
}

fn with_readings(quota: &Quota, readings: impl Iterator<Item = Reading>, now: Timestamp) -> Quota {
    let mut quota = quota.clone();
    // A reading from the future would keep every true one out.
    readings.filter(|reading| reading.at <= now).for_each(|reading| quota.note(reading));
    quota.forget_expired(now);
    quota
}
