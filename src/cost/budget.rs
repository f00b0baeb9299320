//! Limits on spend, in dollars, in tokens or in both.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Meter, Money, Totals, short_count};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub usd: Option<Money>,
    /// Input and output together.
    pub tokens: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    #[default]
    Within,
    /// At 80% or more.
    Near,
    Reached,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BlindSpot {
    /// The agent tells no tokens, and no cost that the budget could use instead.
    NoCounts,
    /// The budget is in dollars alone, and some of the spend has no price.
    NoPrice,
}

impl Budget {
    pub fn is_set(self) -> bool {
        self != Budget::default()
    }

    pub fn or(self, fallback: Budget) -> Budget {
        Budget { usd: self.usd.or(fallback.usd), tokens: self.tokens.or(fallback.tokens) }
    }

    /// The lower of each limit that either has.
    pub fn strictest(self, other: Budget) -> Budget {
        Budget {
            usd: self.usd.into_iter().chain(other.usd).min(),
            tokens: self.tokens.into_iter().chain(other.tokens).min(),
        }
    }

    /// Each limit with what has been used of it.
    fn uses(self, spent: &Totals) -> impl Iterator<Item = (i128, i128)> {
        let usd = self.usd.map(|limit| (spent.usd.0.into(), limit.0.into()));
        usd.into_iter().chain(self.tokens.map(|limit| (spent.tokens.total().into(), limit.into())))
    }

    pub fn standing(self, spent: &Totals) -> Standing {
        let standing = |(used, limit): (i128, i128)| match used {
            _ if used >= limit => Standing::Reached,
            _ if used * 5 >= limit * 4 => Standing::Near,
            _ => Standing::Within,
        };
        self.uses(spent).map(standing).max().unwrap_or_default()
    }

    /// Whether it is in dollars alone, and some of the spend has no price in dollars.
    pub fn is_blind(self, spent: &Totals) -> bool {
        self.usd.is_some() && self.tokens.is_none() && spent.unpriced > 0
    }

    /// Why the budget cannot stop a session with this meter, if it cannot.
    pub fn blind_spot(self, meter: &Meter) -> Option<BlindSpot> {
        let spent = meter.totals();
        let sees_dollars = self.usd.is_some() && spent.priced().is_some();
        if self.is_set() && meter.lacks_counts() && !sees_dollars {
            Some(BlindSpot::NoCounts)
        } else if self.is_blind(&spent) {
            Some(BlindSpot::NoPrice)
        } else {
            None
        }
    }

    /// A limit that leaves as much room again, to offer when this one is reached.
    pub fn raised(self, spent: &Totals) -> Budget {
        Budget {
            usd: self.usd.map(|limit| in_whole_cents(limit + limit.max(spent.usd))),
            tokens: self.tokens.map(|limit| limit.saturating_add(limit.max(spent.tokens.total()))),
        }
    }

    /// As [`Budget::from_str`] reads it.
    pub fn to_input(self) -> String {
        let usd = self.usd.map(|usd| usd.units().to_string());
        let parts = usd.into_iter().chain(self.tokens.map(|tokens| format!("{tokens} tokens")));
        parts.collect::<Vec<_>>().join(" and ")
    }
}

fn in_whole_cents(amount: Money) -> Money {
    const CENT: i64 = 10_000_000;
    Money(amount.0.saturating_add(CENT - 1) / CENT * CENT)
}

impl fmt::Display for Budget {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let usd = self.usd.map(|usd| usd.to_string().trim_end_matches(".00").to_owned());
        let tokens = self.tokens.map(|tokens| format!("{} tokens", short_count(tokens)));
        out.pad(&usd.into_iter().chain(tokens).collect::<Vec<_>>().join(" and "))
    }
}

/// `5`, `$2.50`, `500k tokens`, or one of each joined by `and`.
impl FromStr for Budget {
    type Err = String;

    fn from_str(text: &str) -> Result<Budget, String> {
        let complaint =
            || format!("\"{text}\" is no budget; write dollars (2.50) or tokens (500k tokens)");
        let number =
            |text: &str| text.trim().parse().ok().filter(|n: &f64| (0.0..1e15).contains(n));
        let mut budget = Budget::default();
        for part in text.to_lowercase().split(" and ").map(str::trim) {
            let Some(count) = part.strip_suffix("tokens").map(str::trim) else {
                let usd = number(part.trim_start_matches('$')).ok_or_else(complaint)?;
                budget.usd = Some(Money::from_units(usd));
                continue;
            };
            let scaled = [("k", 1e3), ("m", 1e6), ("", 1.0)]
                .into_iter()
                .find_map(|(suffix, scale)| Some(number(count.strip_suffix(suffix)?)? * scale));
            budget.tokens = Some(scaled.ok_or_else(complaint)? as u64);
        }
        Ok(budget)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budget_warns_at_four_fifths_and_is_reached_at_its_limit() {
        let budget: Budget = "$1 and 2k tokens".parse().unwrap();
        let at = |usd| budget.standing(&Totals { usd: Money(usd), ..Totals::default() });
        assert_eq!([at(799_999_999), at(800_000_000)], [Standing::Within, Standing::Near]);
        assert_eq!([at(999_999_999), at(1_000_000_000)], [Standing::Near, Standing::Reached]);
        let mut unpriced = Totals::default();
        unpriced.tokens.input = 2000;
        assert_eq!(budget.standing(&unpriced), Standing::Reached);
        assert_eq!(budget.to_input().parse(), Ok(budget));
    }

    #[test]
    fn doubtful_amounts_are_refused() {
        for text in ["", "-1", "1,50", "nan", "5k", "inf tokens"] {
            assert!(text.parse::<Budget>().is_err(), "{text}");
        }
    }
}
