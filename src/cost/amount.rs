//! Tokens, money and their sums.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Add, AddAssign, Sub};

use serde::{Deserialize, Serialize};

/// `input` includes both cache figures and `output` includes `reasoning`, for every agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
    pub reasoning: u64,
}

impl Tokens {
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }

    /// Input that was neither read from the cache nor written to it.
    pub fn fresh(self) -> u64 {
        self.input.saturating_sub(self.cache_read).saturating_sub(self.cache_write)
    }

    fn combine(self, other: Tokens, each: impl Fn(u64, u64) -> u64) -> Tokens {
        Tokens {
            input: each(self.input, other.input),
            cache_read: each(self.cache_read, other.cache_read),
            cache_write: each(self.cache_write, other.cache_write),
            output: each(self.output, other.output),
            reasoning: each(self.reasoning, other.reasoning),
        }
    }

    /// Cuts absurd counts down to what sums and the journal's integers can hold.
    pub fn bounded(self) -> Tokens {
        self.combine(self, |count, _| count.min(1 << 40))
    }
}

impl Add for Tokens {
    type Output = Tokens;
    fn add(self, other: Tokens) -> Tokens {
        self.combine(other, u64::saturating_add)
    }
}

impl Sub for Tokens {
    type Output = Tokens;
    fn sub(self, other: Tokens) -> Tokens {
        self.combine(other, u64::saturating_sub)
    }
}

/// `950`, `1.2k`, `96k`, `3.4M`.
pub fn short_count(count: u64) -> String {
    let (scaled, suffix) = match count {
        0..1000 => return count.to_string(),
        1000..999_500 => (count as f64 / 1e3, "k"),
        999_500..999_500_000 => (count as f64 / 1e6, "M"),
        _ => (count as f64 / 1e9, "B"),
    };
    let digits = format!("{scaled:.*}", usize::from(scaled < 9.95));
    format!("{}{suffix}", digits.trim_end_matches(".0"))
}

/// Billionths of a dollar, or of another unit where one is named beside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Money(pub i64);

impl Money {
    pub const ZERO: Money = Money(0);
    /// Ten million: a larger figure is a fault, and would overflow sums.
    pub(super) const MAX: Money = Money(10_000_000 * 1_000_000_000);

    pub fn from_units(units: f64) -> Money {
        Money((units * 1e9).round() as i64).clamp(Money::ZERO, Money::MAX)
    }

    pub fn units(self) -> f64 {
        self.0 as f64 / 1e9
    }
}

impl Add for Money {
    type Output = Money;
    fn add(self, other: Money) -> Money {
        Money(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Money {
    fn add_assign(&mut self, other: Money) {
        *self = *self + other;
    }
}

impl Sub for Money {
    type Output = Money;
    fn sub(self, other: Money) -> Money {
        Money(self.0.saturating_sub(other.0))
    }
}

/// As dollars, with enough digits that a small cost does not read as none.
impl fmt::Display for Money {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            1..50_000 => out.pad("<$0.0001"),
            50_000..9_950_000 => out.pad(&format!("${:.4}", self.units())),
            9_950_000..99_500_000 => out.pad(&format!("${:.3}", self.units())),
            _ => out.pad(&format!("${:.2}", self.units())),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Reported,
    Estimated,
    Unpriced,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    pub tokens: Tokens,
    /// An agent left tokens out.
    pub partial: bool,
    /// Some counts came from an agent whose way of counting nobody has measured.
    pub unverified: bool,
    pub usd: Money,
    /// How many entries of each source the totals hold.
    pub reported: u64,
    pub estimated: u64,
    pub unpriced: u64,
    /// Costs in other currencies or in credits, which are never added to dollars.
    pub other: BTreeMap<String, Money>,
}

impl Totals {
    pub fn source(&self) -> Source {
        match (self.reported, self.estimated) {
            (0, 0) => Source::Unpriced,
            (_, 0) => Source::Reported,
            _ => Source::Estimated,
        }
    }

    /// The dollars, unless nothing has a price.
    pub fn priced(&self) -> Option<Money> {
        (self.source() != Source::Unpriced).then_some(self.usd)
    }

    /// Whether the agent has worked, and has told neither tokens nor dollars.
    pub fn is_unknown(&self) -> bool {
        self.partial && self.tokens.total() == 0 && self.priced().is_none()
    }

    /// These words, with a space before them, follow token counts that are not exact.
    pub fn token_mark(&self) -> &'static str {
        match (self.partial, self.unverified) {
            (true, true) => " partial, unverified",
            (true, false) => " partial",
            (false, true) => " unverified",
            (false, false) => "",
        }
    }

    /// As [`Totals::token_mark`], where there is room for signs alone.
    pub fn token_sign(&self) -> &'static str {
        match (self.partial, self.unverified) {
            (true, true) => "+?",
            (true, false) => "+",
            (false, true) => "?",
            (false, false) => "",
        }
    }

    pub fn count(&mut self, source: Source) -> &mut u64 {
        match source {
            Source::Reported => &mut self.reported,
            Source::Estimated => &mut self.estimated,
            Source::Unpriced => &mut self.unpriced,
        }
    }

    /// `$0.88` if reported, `~$0.71` if estimated; empty while nothing is spent.
    pub fn cost_label(&self) -> String {
        let mark = if self.source() == Source::Estimated { "~" } else { "" };
        let mut parts: Vec<String> = Vec::new();
        parts.extend(self.priced().map(|usd| format!("{mark}{usd}")));
        parts.extend(self.other.iter().map(|(unit, sum)| format!("{:.2} {unit}", sum.units())));
        parts.extend((self.unpriced > 0).then(|| "unpriced".to_owned()));
        parts.join(" + ")
    }
}

impl AddAssign<&Totals> for Totals {
    fn add_assign(&mut self, other: &Totals) {
        self.tokens = self.tokens + other.tokens;
        self.partial |= other.partial;
        self.unverified |= other.unverified;
        self.usd += other.usd;
        self.reported += other.reported;
        self.estimated += other.estimated;
        self.unpriced += other.unpriced;
        for (unit, sum) in &other.other {
            *self.other.entry(unit.clone()).or_default() += *sum;
        }
    }
}
