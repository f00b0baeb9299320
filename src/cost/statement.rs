//! Sums of the ledger, grouped. The cost screen, the command line and the daily budget all
//! read these, so their figures agree.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Entry, Money, Source, Tokens, Totals};
use crate::ids::SessionId;

/// An entry with its place and time.
#[derive(Clone, Debug, PartialEq)]
pub struct Posting {
    pub at: Timestamp,
    pub session: SessionId,
    pub turn: u32,
    /// The transcript item that began the turn.
    pub item: u32,
    pub agent: String,
    pub entry: Entry,
}

impl Posting {
    pub fn line(&self) -> Line<'_> {
        let entry = &self.entry;
        Line {
            millisecond: self.at.as_millisecond(),
            session: self.session,
            turn: self.turn,
            item: self.item,
            agent: &self.agent,
            sub_agent: entry.sub_agent.as_deref(),
            model: entry.model.as_deref(),
            tokens: entry.tokens,
            partial: entry.partial,
            unverified: entry.unverified,
            money: entry.money,
            unit: entry.unit.as_deref(),
            source: entry.source,
            saved: entry.saved,
        }
    }
}

/// A time in which a session had one of its agent's conversations open, in milliseconds.
#[derive(Clone, Debug, PartialEq)]
pub struct Driven {
    pub session: SessionId,
    pub thread: String,
    pub since: i64,
    pub until: Option<i64>,
}

impl Driven {
    pub fn covers(&self, millisecond: i64) -> bool {
        (self.since..=self.until.unwrap_or(i64::MAX)).contains(&millisecond)
    }
}

/// A conversation in an agent's own logs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outside {
    pub agent: String,
    pub thread: String,
}

/// Whose a line is.
pub struct Spender<'a> {
    pub name: &'a str,
    pub project: &'a str,
    /// For spend outside watchdeck: the conversation, and its place in the order of groups.
    pub outside: Option<(u32, &'a Outside)>,
}

/// A posting, borrowed from its row.
pub struct Line<'a> {
    pub millisecond: i64,
    pub session: SessionId,
    pub turn: u32,
    pub item: u32,
    pub agent: &'a str,
    pub sub_agent: Option<&'a str>,
    pub model: Option<&'a str>,
    pub tokens: Tokens,
    pub partial: bool,
    pub unverified: bool,
    pub money: Money,
    pub unit: Option<&'a str>,
    pub source: Source,
    pub saved: Money,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum By {
    Session,
    Turn,
    Day,
    Model,
    Agent,
    Project,
    SubAgent,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Query {
    pub by: Vec<By>,
    pub since: Option<Timestamp>,
    pub session: Option<SessionId>,
    /// The asker's time zone by name, since the hub's may be another.
    pub zone: Option<String>,
    /// Where the buckets of each group's `curve` begin, in rising order.
    pub buckets: Vec<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Group {
    /// The day, model, agent, project or sub-agent; or the session's name.
    pub name: String,
    /// For a session, a turn or a sub-agent.
    pub session: Option<SessionId>,
    /// Spend outside watchdeck has this in place of a session, and no turns.
    pub outside: Option<Outside>,
    /// The turn's number and its first item.
    pub turn: Option<(u32, u32)>,
    pub totals: Totals,
    pub saved: Money,
    /// In milliseconds: its first entry's time, and its last.
    pub span: (i64, i64),
    pub curve: Vec<Money>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    pub total: Group,
    pub groups: BTreeMap<By, Vec<Group>>,
    /// What could not be counted, in words for the user.
    pub notes: Vec<String>,
}

impl Group {
    fn add(&mut self, since: i64, line: &Line, bucket: Option<usize>) {
        let (first, last) = if self.span == (0, 0) { (i64::MAX, i64::MIN) } else { self.span };
        self.span = (first.min(since), last.max(line.millisecond));
        self.totals.tokens = self.totals.tokens + line.tokens;
        self.totals.partial |= line.partial;
        self.totals.unverified |= line.unverified;
        self.saved += line.saved;
        if let Some(unit) = line.unit {
            return *self.totals.other.entry(unit.to_owned()).or_default() += line.money;
        }
        self.totals.usd += line.money;
        *self.totals.count(line.source) += 1;
        if let Some(sum) = bucket.and_then(|bucket| self.curve.get_mut(bucket)) {
            *sum += line.money;
        }
    }

    /// The share of input that came from the cache.
    pub fn hit_rate(&self) -> Option<f64> {
        let tokens = self.totals.tokens;
        (tokens.input > 0).then(|| tokens.cache_read as f64 / tokens.input as f64)
    }

    /// Dollars an hour from its first entry to its last, once they are a minute apart.
    pub fn burn_rate(&self) -> Option<Money> {
        let hours = (self.span.1 - self.span.0) as f64 / 3_600_000.0;
        let usd = self.totals.priced().filter(|_| hours >= 1.0 / 60.0)?;
        Some(Money::from_units(usd.units() / hours))
    }
}

/// The start of the local day that lies this many days before `now`'s.
pub fn day_start(now: Timestamp, days_back: i64, zone: &TimeZone) -> Timestamp {
    let day = zone
        .to_datetime(now)
        .date()
        .saturating_sub(Span::new().try_days(days_back).unwrap_or_default());
    day.to_zoned_datetime(zone.clone()).map_or(now, |start| start.timestamp())
}

const MAX_NOTES: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Anyone,
    Session { id: SessionId, turn: u32 },
    Outside(u32),
}

/// Groups by owner, then by name.
type Groups = BTreeMap<Owner, BTreeMap<String, Group>>;

pub struct Summary {
    zone: TimeZone,
    buckets: Vec<i64>,
    total: Group,
    groups: Vec<(By, Groups)>,
    /// Each session's name and project.
    spenders: HashMap<SessionId, (String, String)>,
    /// The day of the last line, which the next is likely to share.
    day: (Range<i64>, String),
    has_outside_spend: bool,
    notes: Vec<String>,
}

impl Summary {
    pub fn new(query: &Query) -> Summary {
        let zone = query.zone.as_deref().and_then(|name| TimeZone::get(name).ok());
        Summary {
            zone: zone.unwrap_or_else(TimeZone::system),
            buckets: query.buckets.iter().map(|start| start.as_millisecond()).collect(),
            total: Group { curve: vec![Money::ZERO; query.buckets.len()], ..Group::default() },
            groups: query.by.iter().map(|&by| (by, Groups::new())).collect(),
            spenders: HashMap::new(),
            day: (0..0, String::new()),
            has_outside_spend: false,
            notes: Vec::new(),
        }
    }

    /// Adds a line of the ledger. `find` gives a session's name and project.
    pub fn add(&mut self, line: &Line, find: impl FnOnce(SessionId) -> (String, String)) {
        let mut spenders = std::mem::take(&mut self.spenders);
        let (name, project) = spenders.entry(line.session).or_insert_with(|| find(line.session));
        self.add_since(line.millisecond, line, &Spender { name, project, outside: None });
        self.spenders = spenders;
    }

    /// Adds a line that sums what was spent from `since` up to its own time, all in one bucket.
    pub fn add_since(&mut self, since: i64, line: &Line, spender: &Spender) {
        let bucket =
            self.buckets.partition_point(|&start| start <= line.millisecond).checked_sub(1);
        self.total.add(since, line, bucket);
        self.has_outside_spend |= spender.outside.is_some();
        let owner = |turn| match spender.outside {
            Some((number, _)) => Owner::Outside(number),
            None => Owner::Session { id: line.session, turn },
        };
        for (by, groups) in &mut self.groups {
            let (owner, name): (_, &str) = match by {
                By::Session => (owner(0), spender.name),
                By::Turn => (owner(line.turn), spender.name),
                By::SubAgent => (owner(0), line.sub_agent.unwrap_or("main")),
                By::Model => (Owner::Anyone, line.model.unwrap_or("unknown")),
                By::Agent => (Owner::Anyone, line.agent),
                By::Project => (Owner::Anyone, spender.project),
                By::Day => {
                    if !self.day.0.contains(&line.millisecond) {
                        self.day = day_of(line.millisecond, &self.zone);
                    }
                    (Owner::Anyone, &self.day.1)
                }
            };
            let named = groups.entry(owner).or_default();
            if let Some(group) = named.get_mut(name) {
                group.add(since, line, bucket);
                continue;
            }
            let curve = vec![Money::ZERO; self.buckets.len()];
            let mut group = Group { name: name.to_owned(), curve, ..Group::default() };
            match owner {
                Owner::Anyone => {}
                Owner::Session { id, turn } => {
                    group.session = Some(id);
                    group.turn = (*by == By::Turn).then_some((turn, line.item));
                }
                Owner::Outside(_) => group.outside = spender.outside.map(|(_, it)| it.clone()),
            }
            group.add(since, line, bucket);
            named.insert(name.to_owned(), group);
        }
    }

    pub fn has_outside_spend(&self) -> bool {
        self.has_outside_spend
    }

    pub fn note(&mut self, note: String) {
        self.notes.push(note);
    }

    /// Notes something that the total lacks.
    pub fn note_gap(&mut self, note: String) {
        self.total.totals.partial = true;
        self.note(note);
    }

    pub fn finish(mut self) -> Statement {
        let flat = |groups: Groups| groups.into_values().flat_map(BTreeMap::into_values).collect();
        let groups = self.groups.into_iter().map(|(by, groups)| (by, flat(groups))).collect();
        if self.notes.len() > MAX_NOTES {
            let more = self.notes.split_off(MAX_NOTES - 1).len();
            self.notes.push(format!("There are {more} more such notes."));
        }
        Statement { total: self.total, groups, notes: self.notes }
    }
}

fn day_of(millisecond: i64, zone: &TimeZone) -> (Range<i64>, String) {
    let at = Timestamp::from_millisecond(millisecond).unwrap_or_default();
    let date: Date = zone.to_datetime(at).date();
    let [start, end] = [0, -1].map(|back| day_start(at, back, zone).as_millisecond());
    (start..end, date.to_string())
}
