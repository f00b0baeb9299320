//! Today's spend over all sessions, the budget that the user raised for today, and the quota.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;

use super::quota::QuotaKeeper;
use super::session::{DailySpend, Effects};
use crate::api::{Today, Update};
use crate::cost::{Budget, Query, Totals, day_start};
use crate::journal::{self, Journal, Write};
use crate::session::SessionId;

const RAISED: &str = "raised_daily_budget";
/// Timers stand still while the machine sleeps, so the date is looked at this often.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

pub struct Day {
    start: Timestamp,
    end: Timestamp,
    /// The ledger holds this for the day.
    settled: Totals,
    /// Running turns have used this, and the ledger does not hold it yet.
    unsettled: BTreeMap<SessionId, Totals>,
    raised: Budget,
    configured: Budget,
    pub quota: QuotaKeeper,
    /// The figures as the sessions and the clients last got them.
    published: DailySpend,
}

fn bounds(now: Timestamp) -> [Timestamp; 2] {
    [0, -1].map(|back| day_start(now, back, &TimeZone::system()))
}

impl Day {
    pub fn load(journal: &Journal, now: Timestamp) -> Result<Day, journal::Error> {
        let [start, end] = bounds(now);
        let raised: Option<(Timestamp, Budget)> = journal.fact(RAISED)?;
        let statement = journal.statement(&Query { since: Some(start), ..Query::default() })?;
        Ok(Day {
            start,
            end,
            settled: statement.total.totals,
            unsettled: BTreeMap::new(),
            raised: raised.filter(|(day, _)| *day == start).unzip().1.unwrap_or_default(),
            configured: Budget::default(),
            quota: QuotaKeeper::load(journal)?,
            published: DailySpend::default(),
        })
    }

    pub fn spend(&self) -> &DailySpend {
        &self.published
    }

    pub fn update(&self) -> Update {
        let DailySpend { totals, raised, configured, .. } = &self.published;
        Update::Today(Today { totals: totals.clone(), budget: raised.or(*configured) })
    }

    /// How long the hub may sleep without missing the end of the day or of a quota window.
    pub fn time_left(&self, now: Timestamp) -> Duration {
        let end = self.quota.next_expiry().map_or(self.end, |at| at.min(self.end));
        end.duration_since(now).try_into().unwrap_or(Duration::ZERO).min(LONGEST_WAIT)
    }

    pub fn configure(&mut self, budget: Budget) {
        self.configured = budget;
    }

    pub fn raise(&mut self, budget: Budget, effects: &mut Effects) {
        self.raised = budget;
        effects.writes.push(Write::Fact { name: RAISED, value: json!([self.start, budget]) });
    }

    pub fn note_unsettled(&mut self, session: SessionId, totals: Totals) {
        if totals == Totals::default() {
            self.unsettled.remove(&session);
        } else {
            self.unsettled.insert(session, totals);
        }
    }

    /// Takes in what was spent since the last call, and tells whether the figures have changed.
    pub fn advance(&mut self, now: Timestamp, effects: &mut Effects) -> bool {
        if now >= self.end {
            [self.start, self.end] = bounds(now);
            self.settled = Totals::default();
            self.raised = Budget::default();
        }
        self.settled += &std::mem::take(&mut effects.spent);
        let mut totals = self.settled.clone();
        for unsettled in self.unsettled.values() {
            totals += unsettled;
        }
        self.quota.advance(now, effects);
        let quota = self.quota.reported().clone();
        let spend = DailySpend { totals, raised: self.raised, configured: self.configured, quota };
        let has_changed = spend != self.published;
        if has_changed {
            self.published = spend;
            effects.updates.push(self.update());
        }
        has_changed
    }
}
