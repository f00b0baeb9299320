//! Budgets, enforced here so that they hold with no deck attached.

use std::time::Instant;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;

use super::Hub;
use super::api::{Today, Update};
use super::flush::{Batch, sooner};
use super::session::Session;
use crate::config::{Followed, Paths};
use crate::cost::{Budget, Query, Standing, Totals, day_start, short_count};
use crate::journal::{self, Journal, Write};
use crate::session::Level;

const RAISED: &str = "raised_daily_budget";

pub struct Day {
    start: Timestamp,
    end: Timestamp,
    /// What the ledger holds for it.
    settled: Totals,
    /// Set by the user for this day alone.
    raised: Budget,
    /// The config of the client that was last heard from.
    pub config: Option<Followed>,
    pub published: Today,
}

impl Day {
    pub fn load(journal: &Journal, paths: &Paths) -> Result<Day, journal::Error> {
        let [start, end] =
            [0, -1].map(|back| day_start(Timestamp::now(), back, &TimeZone::system()));
        let raised: Option<(Timestamp, Budget)> = journal.fact(RAISED)?;
        Ok(Day {
            start,
            end,
            settled: journal
                .statement(&Query { since: Some(start), ..Query::default() })?
                .total
                .totals,
            raised: raised
                .filter(|(day, _)| *day == start)
                .map(|(_, budget)| budget)
                .unwrap_or_default(),
            config: Followed::load(&paths.config).ok(),
            published: Today::default(),
        })
    }

    pub fn raise(&mut self, budget: Budget, batch: &mut Batch) {
        self.raised = budget;
        batch.writes.push(Write::Fact { name: RAISED, value: json!([self.start, budget]) });
    }
}

fn used(budget: Budget, spent: &Totals) -> String {
    let usd = budget.usd.map(|_| spent.usd.to_string());
    let tokens = budget.tokens.map(|_| format!("{} tokens", short_count(spent.tokens.total())));
    usd.into_iter().chain(tokens).collect::<Vec<_>>().join(" and ")
}

impl Session {
    fn enforce(&mut self, today: &Today, batch: &mut Batch) {
        let Some(setting) = &self.setting else { return };
        let own = self.record.budget.or(setting.config.config.session_budget);
        let spent = self.record.meter.totals();
        let budgets = [("session", own, &spent), ("daily", today.budget, &today.totals)];
        let is_blind =
            own.is_blind(&spent) || today.budget.is_blind(&spent) && own.tokens.is_none();
        if is_blind && !self.was_blind {
            let message = "Its model is unpriced, so a budget in dollars cannot stop it. Price the \
                           model under [prices] in the config, or set a budget in tokens.";
            self.tell_user("budget", message, batch);
            self.notice(Level::Warning, message);
        }
        self.was_blind = is_blind;
        let mut held = None;
        for (index, (name, budget, spent)) in budgets.into_iter().enumerate() {
            let (standing, used) = (budget.standing(spent), || used(budget, spent));
            let is_news = standing > std::mem::replace(&mut self.standing[index], standing);
            let (level, message) = match standing {
                Standing::Within => continue,
                Standing::Near => {
                    (Level::Warning, format!("{} of the {name} budget of {budget} is used", used()))
                }
                Standing::Reached => {
                    (Level::Error, format!("The {name} budget of {budget} is used up ({})", used()))
                }
            };
            if is_news {
                batch.event(self.id(), "budget", json!({"budget": name, "standing": standing}));
                self.tell_user("budget", &message, batch);
                self.notice(level, &message);
            }
            held = held.or((standing == Standing::Reached).then_some(message));
        }
        let newly_held = held.is_some() && self.record.header.held.is_none();
        let header = &mut self.record.header;
        (header.budget, header.held) = (own, held);
        let runs_on =
            header.held.is_some() && header.turn_started_at.is_some() && !header.interrupting;
        // Sub-agents can work on after their parent's turn, so the interrupt goes out in any case.
        if newly_held || runs_on {
            self.interrupt(batch);
        }
    }
}

impl Hub {
    /// Reads the config again, so that a limit that was changed there counts.
    pub(super) fn refresh_budgets(&mut self) {
        let sessions = self.sessions.values_mut().filter_map(|session| session.setting.as_mut());
        for config in sessions.map(|setting| &mut setting.config).chain(&mut self.day.config) {
            config.refresh().ok();
        }
    }

    pub(super) fn enforce_budgets(&mut self) {
        let (day, now) = (&mut self.day, Timestamp::now());
        if now >= day.end {
            [day.start, day.end] = [0, -1].map(|back| day_start(now, back, &TimeZone::system()));
            (day.settled, day.raised) = Default::default();
        }
        let spent = std::mem::take(&mut self.batch.spent);
        if let Some(config) = day.config.as_mut().filter(|_| spent != Totals::default()) {
            config.refresh().ok();
        }
        day.settled += &spent;
        let configured =
            day.config.as_ref().map(|followed| followed.config.daily_budget).unwrap_or_default();
        let mut today = Today { totals: day.settled.clone(), budget: day.raised.or(configured) };
        for session in self.sessions.values() {
            today.totals += &session.record.meter.unsettled();
        }
        for session in self.sessions.values_mut() {
            session.enforce(&today, &mut self.batch);
        }
        if today.budget.is_set() {
            // Prompts that the day's budget holds go out when the next day begins.
            let left =
                day.end.duration_since(now).unsigned_abs().min(std::time::Duration::from_secs(600));
            sooner(&mut self.pace.tend, Instant::now() + left);
        }
        if today != day.published {
            day.published = today.clone();
            self.batch.updates.push(Update::Today(today));
        }
    }
}
