//! One session's meter: turns running totals, repeats and restarts into entries that add up.

use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{Money, Prices, Service, Source, Tokens, Totals};

/// What an agent said about its usage.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub counted: Counted,
    pub model: Option<String>,
    pub sub_agent: Option<String>,
    pub service: Service,
    /// The agent is known to leave tokens out.
    pub partial: bool,
    /// Nobody has measured how the agent counts.
    pub unverified: bool,
    /// The agent gives no token counts at all.
    pub uncounted: bool,
    /// This much of the input is priced as cached, though the agent has not said that it was.
    pub likely_cached: u64,
    pub cost: Option<Reported>,
    /// The agent's running cost starts from this figure, which is not charged.
    pub cost_baseline: Option<Money>,
    /// The turn so far: it stands until a later report replaces it.
    pub provisional: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Counted {
    Added(Tokens),
    /// A thread's running total. `newest` is the response behind it, or nothing for a replay.
    Total {
        thread: String,
        total: Tokens,
        newest: Tokens,
    },
}

impl Default for Counted {
    fn default() -> Counted {
        Counted::Added(Tokens::default())
    }
}

/// The agent's own running total of cost.
#[derive(Clone, Debug, PartialEq)]
pub struct Reported {
    pub total: Money,
    pub unit: String,
}

/// One line of the ledger.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub model: Option<String>,
    pub sub_agent: Option<String>,
    pub tokens: Tokens,
    pub partial: bool,
    #[serde(default)]
    pub unverified: bool,
    pub money: Money,
    /// The unit of `money`, if it is not dollars.
    pub unit: Option<String>,
    pub source: Source,
    /// What the cache saved at the table's rates, which is negative if it was only written.
    pub saved: Money,
    /// How many entries just before this one the agent's figure also covers. `money` is net of
    /// their estimates, and they count as reported from now on.
    pub covers: u64,
}

impl Entry {
    pub fn totals(&self) -> Totals {
        let Entry { tokens, partial, unverified, .. } = *self;
        let mut totals = Totals { tokens, partial, unverified, ..Totals::default() };
        match &self.unit {
            Some(unit) => {
                totals.other.insert(unit.clone(), self.money);
            }
            None => {
                totals.usd = self.money;
                *totals.count(self.source) = 1;
            }
        }
        totals
    }
}

/// Where the agent's running cost may stand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Footing {
    /// At the last figure heard.
    #[default]
    Known,
    /// A new process either carries on, or starts from zero or from an older saved figure.
    Restarted,
    /// The conversation began elsewhere.
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Meter {
    settled: Totals,
    provisional: Option<Entry>,
    threads: BTreeMap<String, Tokens>,
    cost: Money,
    cost_at_start: Money,
    footing: Footing,
    /// Entries since the agent last gave a cost.
    uncovered: Totals,
    /// What ended processes spent after their last figure, which the next one's may include.
    unconfirmed: Money,
    /// The agent is known to give no token counts, or has ended a turn without any.
    uncounted: bool,
}

impl Meter {
    /// For a conversation whose earlier spend is not this session's.
    pub fn adopted() -> Meter {
        Meter { footing: Footing::Unknown, ..Meter::default() }
    }

    pub fn totals(&self) -> Totals {
        let mut totals = self.settled.clone();
        totals += &self.unsettled();
        totals
    }

    /// What the running turn has used that is in no entry yet.
    pub fn unsettled(&self) -> Totals {
        self.provisional.as_ref().map(Entry::totals).unwrap_or_default()
    }

    /// The entry that the running turn would get if it ended now.
    pub fn unsettled_entry(&self) -> Option<&Entry> {
        self.provisional.as_ref()
    }

    /// Whether the agent works without ever having told a token count.
    pub fn lacks_counts(&self) -> bool {
        self.uncounted && self.totals().tokens.total() == 0
    }

    /// The session goes on in a new conversation, whose figures start from nothing.
    pub fn start_afresh(&mut self) {
        *self = Meter { settled: self.totals(), ..Meter::default() };
    }

    /// The conversation goes on elsewhere, so the agent's next figures are a new baseline.
    pub fn lose_track(&mut self) {
        *self = Meter { settled: self.totals(), ..Meter::adopted() };
    }

    /// The agent's process has ended. Returns what it had used of an unfinished turn.
    pub fn process_ended(&mut self) -> Option<Entry> {
        let unfinished = self.provisional.take().map(|entry| Entry { partial: true, ..entry });
        if let Some(entry) = &unfinished {
            self.settled += &entry.totals();
            match entry.source {
                // The entry is net of the estimates that the agent's figure also covers.
                Source::Reported if entry.unit.is_none() => {
                    self.cost += entry.money + std::mem::take(&mut self.uncovered).usd;
                }
                Source::Reported => self.cost += entry.money,
                _ => self.unconfirmed += entry.money,
            }
        }
        self.unconfirmed += std::mem::take(&mut self.uncovered).usd;
        if self.footing == Footing::Known && self.cost + self.unconfirmed > Money::ZERO {
            self.footing = Footing::Restarted;
        }
        unfinished
    }

    /// Returns the entry to store, unless the report is provisional or tells nothing new.
    pub fn record(&mut self, report: Report, prices: &Prices, day: Date) -> Option<Entry> {
        if let Some(baseline) = report.cost_baseline {
            self.restart_cost(baseline);
        }
        self.uncounted |= report.uncounted;
        let tokens = self.growth(report.counted).bounded();
        let model = report.model.as_deref().filter(|_| tokens.total() > 0);
        let price = |tokens| prices.estimate(model?, tokens, &report.service, day);
        let estimate = price(tokens);
        let uncached = price(Tokens { cache_read: 0, cache_write: 0, ..tokens });
        let saved = uncached.unwrap_or_default() - estimate.unwrap_or_default();
        let estimate = match report.likely_cached.min(tokens.fresh()) {
            0 => estimate,
            likely => price(Tokens { cache_read: tokens.cache_read + likely, ..tokens }),
        };
        let mut entry = Entry {
            model: report.model,
            sub_agent: report.sub_agent,
            tokens,
            partial: report.partial,
            unverified: report.unverified && tokens.total() > 0,
            money: estimate.unwrap_or_default(),
            unit: None,
            source: if estimate.is_some() { Source::Estimated } else { Source::Unpriced },
            saved,
            covers: 0,
        };
        // A reported zero says that the agent has no price, not that the work was free.
        let cost = report.cost.filter(|cost| cost.total > Money::ZERO);
        let start = cost.as_ref().and_then(|cost| self.start_of(cost.total, estimate));
        if let Some((cost, start)) = cost.as_ref().zip(start).filter(|(c, start)| c.total > *start)
        {
            entry.source = Source::Reported;
            entry.money = cost.total - start;
            entry.unit = Some(cost.unit.clone()).filter(|unit| !unit.eq_ignore_ascii_case("USD"));
        }
        let is_news = tokens.total() > 0 || entry.source == Source::Reported;
        if report.provisional {
            if entry.source == Source::Reported && entry.unit.is_none() {
                entry.money = entry.money - self.uncovered.usd;
            }
            self.provisional = is_news.then_some(entry);
            return None;
        }
        self.provisional = None;
        self.settled.partial |= entry.partial;
        let absorbed = cost.is_some() && start.is_none();
        if let Some(cost) = cost {
            if self.footing != Footing::Known {
                self.cost_at_start = start.unwrap_or_default();
            }
            self.cost = cost.total;
            self.footing = Footing::Known;
            self.unconfirmed = Money::ZERO;
        }
        is_news.then(|| self.settle(entry, absorbed))
    }

    /// Earlier estimates stand, since no later figure of the agent's will cover them.
    fn restart_cost(&mut self, baseline: Money) {
        self.cost = baseline;
        self.cost_at_start = baseline;
        self.footing = Footing::Known;
        self.uncovered = Totals::default();
        self.unconfirmed = Money::ZERO;
    }

    /// `absorbed`: the entry is inside the figure that was just taken as the baseline.
    fn settle(&mut self, mut entry: Entry, absorbed: bool) -> Entry {
        if entry.source == Source::Reported && entry.unit.is_none() {
            let covered = std::mem::take(&mut self.uncovered);
            entry.covers = covered.estimated + covered.unpriced;
            entry.money = entry.money - covered.usd;
            self.settled.estimated -= covered.estimated;
            self.settled.unpriced -= covered.unpriced;
            self.settled.reported += entry.covers;
        } else if entry.source == Source::Reported || absorbed {
            self.uncovered = Totals::default();
        } else {
            self.uncovered += &entry.totals();
        }
        self.settled += &entry.totals();
        entry
    }

    fn growth(&mut self, counted: Counted) -> Tokens {
        match counted {
            Counted::Added(tokens) => tokens,
            Counted::Total { thread, total, newest } => match self.threads.insert(thread, total) {
                Some(before) if total.total() >= before.total() => total - before,
                // A first sight may include a parent's history, and a total that fell restarted.
                _ => newest,
            },
        }
    }

    /// Where the agent's running cost stood before it grew to `total`.
    fn start_of(&self, total: Money, estimate: Option<Money>) -> Option<Money> {
        let carried_on = if total >= self.cost { self.cost } else { Money::ZERO };
        match (self.footing, estimate) {
            (Footing::Unknown, _) => None,
            (Footing::Restarted, Some(estimate)) => {
                // The agent's figure may hold side requests, but never much less than the turn.
                let expected = estimate + self.uncovered.usd;
                let plausible = |start: &Money| (total - *start).0 >= expected.0 / 10 * 9;
                let starts =
                    [self.cost + self.unconfirmed, self.cost, self.cost_at_start, Money::ZERO];
                Some(starts.into_iter().find(plausible).unwrap_or(carried_on))
            }
            _ => Some(carried_on),
        }
    }
}

#[cfg(test)]
mod tests;
