//! The price table: exact ids and explicit aliases, never a near match.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{Money, Tokens};

const ASSET: &str = include_str!("../../assets/prices.json");

static TABLE: LazyLock<Table> =
    LazyLock::new(|| serde_json::from_str(ASSET).expect("a tested asset"));
/// Of two models that have one name, the first in the table counts.
static BY_NAME: LazyLock<HashMap<&str, &Model>> = LazyLock::new(|| {
    let names = |model: &'static Model| {
        model.aliases.iter().chain([&model.id]).map(move |name| (name.as_str(), model))
    };
    TABLE.models.iter().rev().flat_map(names).collect()
});

#[derive(Deserialize)]
struct Table {
    models: Vec<Model>,
}

#[derive(Deserialize)]
struct Model {
    id: String,
    #[serde(default)]
    aliases: Vec<String>,
    prices: Vec<Period>,
}

#[derive(Deserialize)]
struct Period {
    from: Option<Date>,
    #[serde(flatten)]
    standard: Schedule,
    fast: Option<Schedule>,
    flex: Option<Schedule>,
}

#[derive(Deserialize)]
struct Schedule {
    #[serde(flatten)]
    base: Rates,
    #[serde(default)]
    tiers: Vec<Tier>,
}

#[derive(Deserialize)]
struct Tier {
    above: u64,
    #[serde(flatten)]
    rates: Rates,
}

/// Dollars per million tokens. A cache rate that is missing is the input rate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub struct Rates {
    pub input: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
    pub cache_write_1h: Option<f64>,
    pub output: f64,
}

/// What decides the rates besides the model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Service {
    /// The tokens are one request's, so that their input is the prompt size that picks a tier.
    pub one_request: bool,
    /// The service tier as the agent names it, such as `priority` or `flex`.
    pub tier: Option<String>,
    /// How many of the cache writes are kept for an hour.
    pub cache_write_1h: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prices {
    pub overrides: BTreeMap<String, Rates>,
}

impl Prices {
    /// This changes when any estimate might.
    pub fn fingerprint(&self) -> i64 {
        let mut hasher = DefaultHasher::new();
        (ASSET, format!("{:?}", self.overrides)).hash(&mut hasher);
        hasher.finish().cast_signed()
    }

    pub fn estimate(
        &self,
        model: &str,
        tokens: Tokens,
        service: &Service,
        day: Date,
    ) -> Option<Money> {
        let prompt = if service.one_request { tokens.input } else { 0 };
        let overridden = self.overrides.get(model).copied();
        let rates = overridden.or_else(|| listed(model, prompt, service.tier.as_deref(), day))?;
        let write = rates.cache_write.unwrap_or(rates.input);
        let hourly = service.cache_write_1h.min(tokens.cache_write);
        let lines = [
            (tokens.fresh(), rates.input),
            (tokens.cache_read, rates.cache_read.unwrap_or(rates.input)),
            (tokens.cache_write - hourly, write),
            (hourly, rates.cache_write_1h.unwrap_or(write)),
            (tokens.output, rates.output),
        ];
        let per_million = |(count, rate)| i128::from(count) * i128::from(Money::from_units(rate).0);
        let billionths = (lines.map(per_million).iter().sum::<i128>() + 500_000) / 1_000_000;
        Some(i64::try_from(billionths).map_or(Money::MAX, Money).min(Money::MAX))
    }
}

fn listed(model: &str, prompt: u64, tier: Option<&str>, day: Date) -> Option<Rates> {
    let periods = BY_NAME.get(model)?.prices.iter();
    let period = periods.filter(|period| period.from <= Some(day)).max_by_key(|p| p.from)?;
    let schedule = match tier {
        Some("fast" | "priority") => period.fast.as_ref(),
        Some("flex") => period.flex.as_ref(),
        _ => None,
    };
    let schedule = schedule.unwrap_or(&period.standard);
    let tier = schedule.tiers.iter().filter(|tier| prompt > tier.above).max_by_key(|t| t.above);
    Some(tier.map_or(schedule.base, |tier| tier.rates))
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    const DAY: Date = date(2026, 12, 25);

    fn tokens(input: u64, cache_read: u64, output: u64) -> Tokens {
        Tokens { input, cache_read, output, ..Tokens::default() }
    }

    fn usd(model: &str, tokens: Tokens, service: &Service) -> Option<f64> {
        Prices::default().estimate(model, tokens, service, DAY).map(Money::units)
    }

    #[test]
    fn one_response_costs_what_the_source_says() {
        for (model, expected) in [
            ("claude-opus-5-5", 0.00648),
            ("gemini-2.5-pro", 0.00123),
            ("gpt-6.3-astra", 0.01296),
            ("gpt-5.5", 0.0092),
        ] {
            assert_eq!(usd(model, tokens(1000, 400, 200), &Service::default()), Some(expected));
        }
    }

    #[test]
    fn cached_input_and_reasoning_are_billed_once() {
        let used = Tokens { reasoning: 50, ..tokens(1000, 900, 100) };
        // 100 fresh at $8, 900 cached at $0.40 and 100 out at $40 a million.
        assert_eq!(usd("gpt-6.3-astra", used, &Service::default()), Some(0.00516));
    }

    #[test]
    fn a_similar_name_borrows_no_price() {
        for model in ["gpt-5.5-homebrew", "mock/scripted", "claude-opus", ""] {
            assert_eq!(usd(model, tokens(1000, 0, 0), &Service::default()), None, "{model}");
        }
    }

    #[test]
    fn one_long_prompt_moves_its_whole_request_up_a_tier_but_a_sum_does_not() {
        let request = Service { one_request: true, ..Service::default() };
        assert_eq!(usd("gpt-6.3-astra", tokens(272_000, 0, 0), &request), Some(2.176));
        assert_eq!(usd("gpt-6.3-astra", tokens(300_000, 0, 1000), &request), Some(4.86));
        assert_eq!(usd("gpt-6.3-astra", tokens(300_000, 0, 0), &Service::default()), Some(2.4));
    }

    #[test]
    fn hour_long_cache_writes_and_service_tiers_have_their_own_rates() {
        let written = Tokens { cache_write: 1_000_000, ..tokens(1_000_000, 0, 0) };
        let hourly = Service { cache_write_1h: 500_000, ..Service::default() };
        assert_eq!(usd("claude-opus-5-5", written, &hourly), Some(6.5));
        let fast = Service { tier: Some("priority".into()), ..Service::default() };
        assert_eq!(usd("gpt-6.3-astra", tokens(1000, 400, 200), &fast), Some(0.02592));
    }

    #[test]
    fn prices_follow_their_dates_and_the_users_overrides() {
        let million = tokens(1_000_000, 0, 0);
        let mut prices = Prices::default();
        let on = |prices: &Prices, day| {
            prices.estimate("gemini-3.8-flash", million, &Service::default(), day).unwrap().units()
        };
        assert_eq!((on(&prices, DAY), on(&prices, date(2027, 1, 1))), (0.75, 1.5));
        let own = Rates { input: 2.0, ..Rates::default() };
        prices.overrides.insert("gemini-3.8-flash".into(), own);
        assert_eq!(on(&prices, DAY), 2.0);
    }
}
