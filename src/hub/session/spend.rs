//! What a session has used, and the budgets that it is held to.

use std::collections::VecDeque;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::Session;
use super::effects::Step;
use super::record::Identity;
use super::turn::TurnLog;
use crate::config::Config;
use crate::cost::{
    BlindSpot, Budget, Entry, Meter, Posting, Report, Standing, Totals, short_count,
};
use crate::journal::{List, Write};
use crate::session::{BudgetKind, Context, Level, Occurrence, Quota, RateLimit, SessionId};

const CONTEXT_HISTORY: usize = 120;
const MAX_RATE_LIMITS: usize = 8;
const NO_COUNTS: &str = "Its agent reports no token counts, so the budget cannot see or stop it.";
const NO_PRICE: &str = "Its model is unpriced, so a budget in dollars cannot stop it. Price the model \
                     under [prices] in the config, or set a budget in tokens.";

/// Today's spend over all sessions, with the limits that the hub knows of.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DailySpend {
    pub totals: Totals,
    /// The user set this for today alone.
    pub raised: Budget,
    /// The hub's own config has this.
    pub configured: Budget,
    pub quota: Quota,
}

impl DailySpend {
    /// A session's own config can lower the day's limit for that session, and never lift it.
    fn budget_under(&self, config: &Config) -> Budget {
        self.raised.or(self.configured.strictest(config.daily_budget))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredSpend {
    pub meter: Meter,
    /// The user set this for the session.
    pub own_budget: Budget,
    /// The budget in force: the session's own, or else the config's.
    pub budget: Budget,
    /// The session takes no prompt while a budget is used up. This says which.
    pub held: Option<String>,
    /// The user has been told that the budget in force cannot see the session for this reason.
    pub blind_spot: Option<BlindSpot>,
    pub meters_mid_turn: bool,
    pub context: Option<Context>,
    pub rate_limits: Vec<RateLimit>,
}

/// The turn that an entry of the ledger belongs to.
pub struct Spender<'a> {
    agent: &'a str,
    turn: u32,
    first_item: u32,
}

impl<'a> Spender<'a> {
    pub fn new(identity: &'a Identity, turns: &TurnLog) -> Spender<'a> {
        Spender { agent: &identity.agent, turn: turns.count, first_item: turns.first_item }
    }

    fn posting(&self, entry: Entry, session: SessionId, at: Timestamp) -> Posting {
        let agent = self.agent.to_owned();
        Posting { at, session, turn: self.turn, item: self.first_item, agent, entry }
    }
}

impl Session {
    /// What the running turn has used, as the ledger would hold it if the turn ended now.
    pub fn unsettled_posting(&self, now: Timestamp) -> Option<Posting> {
        let entry = self.spend.stored.meter.unsettled_entry()?.clone();
        Some(Spender::new(&self.identity, &self.turns).posting(entry, self.id(), now))
    }
}

/// How a session stands against its budgets.
#[derive(Clone, Copy, Default, PartialEq)]
struct Standings {
    session: Standing,
    daily: Standing,
    blind_spot: Option<BlindSpot>,
}

#[derive(Default)]
pub struct Spend {
    stored: StoredSpend,
    /// Each point has its number in the journal. `None` marks a compaction.
    context_history: VecDeque<(u32, Option<Context>)>,
    /// The standings that the user was last told of.
    told: Standings,
}

impl Spend {
    pub fn new(meter: Meter, own_budget: Budget) -> Spend {
        Spend::restore(StoredSpend { meter, own_budget, ..StoredSpend::default() }, Vec::new())
    }

    pub fn restore(stored: StoredSpend, context_history: Vec<(u32, Option<Context>)>) -> Spend {
        let told = Standings { blind_spot: stored.blind_spot, ..Standings::default() };
        Spend { stored, context_history: context_history.into(), told }
    }

    pub fn stored(&self) -> &StoredSpend {
        &self.stored
    }

    pub fn held(&self) -> Option<&String> {
        self.stored.held.as_ref()
    }

    /// Holds the session until the budgets are next enforced, for a reason that is none of them.
    pub fn hold_for(&mut self, reason: &str) {
        self.stored.held.get_or_insert_with(|| reason.into());
    }

    pub fn context_history(&self) -> Vec<Option<Context>> {
        self.context_history.iter().map(|(_, point)| *point).collect()
    }

    pub fn set_budget(&mut self, budget: Budget) {
        self.stored.own_budget = budget;
        self.stored.budget = budget;
    }

    /// Another program carries the conversation on, and what that spends is not ours.
    pub fn lend(&mut self) {
        self.stored.meter.lose_track();
        self.stored.held = None;
    }

    pub fn start_afresh(&mut self) {
        self.stored.meter.start_afresh();
        self.stored.context = None;
    }

    /// The agent's figures for a fork may begin at those of the conversation that it copies.
    pub fn start_in_fork(&mut self) {
        self.stored.meter.lose_track();
    }

    pub fn forget_context(&mut self) {
        self.stored.context = None;
    }

    pub fn note_metering(&mut self, meters_mid_turn: bool) {
        self.stored.meters_mid_turn |= meters_mid_turn;
    }

    pub fn record(&mut self, report: Report, config: &Config, spender: Spender, step: &mut Step) {
        self.note_metering(
            report.service.one_request || report.provisional && report.cost.is_none(),
        );
        let day = TimeZone::UTC.to_datetime(step.now).date();
        if let Some(entry) = self.stored.meter.record(report, &config.prices, day) {
            post(entry, spender, step);
        }
    }

    /// Enters what an unfinished turn had used.
    pub fn process_ended(&mut self, spender: Spender, step: &mut Step) {
        if let Some(entry) = self.stored.meter.process_ended() {
            post(entry, spender, step);
        }
    }

    pub fn note_context(&mut self, context: Context, step: &mut Step) {
        if self.stored.context.replace(context) != Some(context) {
            self.add_context_point(Some(context), step);
        }
    }

    pub fn note_compaction(&mut self, step: &mut Step) {
        self.add_context_point(None, step);
    }

    fn add_context_point(&mut self, point: Option<Context>, step: &mut Step) {
        let number = self.context_history.back().map_or(0, |(last, _)| last + 1);
        self.context_history.push_back((number, point));
        step.store_entry(List::ContextHistory, number, &point);
        let excess = self.context_history.len().saturating_sub(CONTEXT_HISTORY);
        for (number, _) in self.context_history.drain(..excess) {
            step.remove_entry(List::ContextHistory, number);
        }
    }

    /// Updates are sparse, so each window keeps its last figure.
    pub fn note_rate_limits(&mut self, limits: Vec<RateLimit>) {
        let known = &mut self.stored.rate_limits;
        known.retain(|old| limits.iter().all(|new| new.name != old.name));
        known.extend(limits);
        known.sort_by(|a, b| a.name.cmp(&b.name));
        known.truncate(MAX_RATE_LIMITS);
    }

    fn standings(&self, config: &Config, day: &DailySpend) -> Standings {
        let own = self.stored.own_budget.or(config.session_budget);
        let daily = day.budget_under(config);
        let meter = &self.stored.meter;
        let spent = meter.totals();
        Standings {
            session: own.standing(&spent),
            daily: daily.standing(&day.totals),
            blind_spot: own.blind_spot(meter).or_else(|| own.or(daily).blind_spot(meter)),
        }
    }

    /// Whether [`Spend::enforce`] would change anything, given this day.
    pub fn is_moved_by(&self, config: &Config, day: &DailySpend) -> bool {
        let standings = self.standings(config, day);
        standings != self.told || standings.daily == Standing::Reached
    }

    /// Holds or frees the session, and returns what the user has yet to be told.
    pub fn enforce(
        &mut self,
        config: &Config,
        day: &DailySpend,
        step: &mut Step,
    ) -> Vec<(Level, String)> {
        let now = self.standings(config, day);
        let before = std::mem::replace(&mut self.told, now);
        let mut news = Vec::new();
        match now.blind_spot.filter(|_| now.blind_spot != before.blind_spot) {
            Some(BlindSpot::NoCounts) => news.push((Level::Warning, NO_COUNTS.into())),
            Some(BlindSpot::NoPrice) => news.push((Level::Warning, NO_PRICE.into())),
            None => {}
        }
        self.stored.blind_spot = now.blind_spot;
        self.stored.budget = self.stored.own_budget.or(config.session_budget);
        self.stored.held = None;
        let spent = self.stored.meter.totals();
        for (kind, budget, spent, standing, told) in [
            (BudgetKind::Session, self.stored.budget, &spent, now.session, before.session),
            (BudgetKind::Daily, day.budget_under(config), &day.totals, now.daily, before.daily),
        ] {
            let Some((level, message)) = describe(kind, budget, spent, standing) else { continue };
            if standing > told {
                step.log(Occurrence::Budget { budget: kind, standing });
                news.push((level, message.clone()));
            }
            if standing == Standing::Reached {
                self.stored.held.get_or_insert(message);
            }
        }
        news
    }
}

fn describe(
    kind: BudgetKind,
    budget: Budget,
    spent: &Totals,
    standing: Standing,
) -> Option<(Level, String)> {
    let name = match kind {
        BudgetKind::Session => "session",
        BudgetKind::Daily => "daily",
        BudgetKind::Quota => "quota",
    };
    let used = || {
        let usd = budget.usd.map(|_| spent.usd.to_string());
        let tokens = budget.tokens.map(|_| format!("{} tokens", short_count(spent.tokens.total())));
        usd.into_iter().chain(tokens).collect::<Vec<_>>().join(" and ")
    };
    match standing {
        Standing::Within => None,
        Standing::Near => {
            Some((Level::Warning, format!("{} of the {name} budget of {budget} is used", used())))
        }
        Standing::Reached => {
            Some((Level::Error, format!("The {name} budget of {budget} is used up ({})", used())))
        }
    }
}

fn post(entry: Entry, spender: Spender, step: &mut Step) {
    let totals = entry.totals();
    step.log(Occurrence::Usage {
        model: entry.model.clone(),
        tokens: entry.tokens,
        usd: totals.priced().map(|usd| usd.units()),
        source: entry.source,
    });
    step.effects.spent += &totals;
    step.write(Write::Spend(Box::new(spender.posting(entry, step.id, step.now))));
}
