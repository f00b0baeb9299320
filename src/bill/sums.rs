//! Prices the responses, keeps their sums, and adds to a summary those that the ledger lacks.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use rusqlite::{Connection, Row, params};

use super::found::Response;
use super::side_requests;
use super::store::{self, execute};
use crate::cost::{Driven, Line, Money, Outside, Prices, Source, Spender, Summary, Tokens};
use crate::text::count;

/// Every time zone's hours and days begin on a quarter of an hour.
const QUARTER: i64 = 15 * 60 * 1000;
const PRICES: &str = "prices";
const SOURCES: [Source; 3] = [Source::Reported, Source::Estimated, Source::Unpriced];

pub struct Selection<'a> {
    pub since: Option<Timestamp>,
    /// If there are any, only threads whose ids begin with one of these are wanted.
    pub threads: Option<Vec<String>>,
    /// The ledger holds the responses of these times.
    pub driven: &'a [Driven],
}

impl Selection<'_> {
    fn has(&self, thread: &str) -> bool {
        let is_named = |starts: &Vec<String>| starts.iter().any(|start| thread.starts_with(start));
        self.threads.as_ref().is_none_or(is_named)
    }
}

/// Responses of one thread, quarter of an hour, sub-agent, model and source.
struct Sum {
    first: i64,
    last: i64,
    sub_agent: Option<String>,
    model: Option<String>,
    tokens: Tokens,
    source: Source,
    money: Money,
    saved: Money,
    partial: bool,
    unverified: bool,
}

impl Sum {
    fn of(response: Response, prices: &Prices) -> Sum {
        let Response { millisecond, model, tokens, service, .. } = response;
        let at = Timestamp::from_millisecond(millisecond).unwrap_or_default();
        let day = TimeZone::UTC.to_datetime(at).date();
        let price = |tokens| prices.estimate(model.as_deref()?, tokens, &service, day);
        let estimate = price(tokens);
        let uncached = price(Tokens { cache_read: 0, cache_write: 0, ..tokens });
        let (source, money) = match (response.reported, estimate) {
            (Some(money), _) => (Source::Reported, money),
            (None, Some(money)) => (Source::Estimated, money),
            (None, None) => (Source::Unpriced, Money::ZERO),
        };
        Sum {
            first: millisecond,
            last: millisecond,
            sub_agent: response.sub_agent,
            model,
            tokens,
            source,
            money,
            saved: uncached.unwrap_or_default() - estimate.unwrap_or_default(),
            partial: response.partial,
            unverified: response.unverified,
        }
    }

    fn is_like(&self, other: &Sum) -> bool {
        (&self.sub_agent, &self.model, self.source)
            == (&other.sub_agent, &other.model, other.source)
    }

    fn absorb(&mut self, other: &Sum) {
        self.first = self.first.min(other.first);
        self.last = self.last.max(other.last);
        self.tokens = self.tokens + other.tokens;
        self.money += other.money;
        self.saved += other.saved;
        self.partial |= other.partial;
        self.unverified |= other.unverified;
    }

    fn read(row: &Row) -> rusqlite::Result<Sum> {
        Ok(Sum {
            first: row.get(2)?,
            last: row.get(3)?,
            sub_agent: row.get(4)?,
            model: row.get(5)?,
            tokens: store::tokens(row, 6)?,
            source: *SOURCES.get(usize::from(row.get::<_, u8>(11)?)).unwrap_or(&Source::Unpriced),
            money: Money(row.get(12)?),
            saved: Money(row.get(13)?),
            partial: row.get(14)?,
            unverified: row.get(15)?,
        })
    }

    fn write(&self, db: &Connection, thread: i64, number: i64) -> rusqlite::Result<usize> {
        let [input, cache_read, cache_write, output, reasoning] = store::counts(self.tokens);
        let values = params![
            thread,
            number,
            self.first,
            self.last,
            self.sub_agent,
            self.model,
            input,
            cache_read,
            cache_write,
            output,
            reasoning,
            SOURCES.iter().position(|source| *source == self.source).map(|index| index as u8),
            self.money.0,
            self.saved.0,
            self.partial,
            self.unverified,
        ];
        execute(db, "INSERT INTO sums VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)", values)
    }
}

/// Sums a thread's responses from this time on, as far as they are wanted.
fn sum_responses(
    db: &Connection,
    thread: i64,
    since: i64,
    prices: &Prices,
    is_wanted: impl Fn(&Response) -> bool,
) -> rusqlite::Result<Vec<Sum>> {
    let mut quarters: BTreeMap<i64, Vec<Sum>> = BTreeMap::new();
    let mut add = |response: Response| {
        if response.millisecond >= since && is_wanted(&response) {
            let sums = quarters.entry(response.millisecond.div_euclid(QUARTER)).or_default();
            let new = Sum::of(response, prices);
            match sums.iter_mut().find(|sum| sum.is_like(&new)) {
                Some(sum) => sum.absorb(&new),
                None => sums.push(new),
            }
        }
    };
    store::each_response(db, thread, since..i64::MAX, &mut add)?;
    side_requests::of_thread(db, thread)?.into_iter().for_each(add);
    Ok(quarters.into_values().flatten().collect())
}

/// Makes the sums of each thread again whose responses or prices have changed.
pub fn renew(db: &Connection, prices: &Prices) -> rusqlite::Result<()> {
    let change = db.unchecked_transaction()?;
    let fingerprint = prices.fingerprint();
    if store::fact(db, PRICES)? != Some(fingerprint) {
        execute(db, "UPDATE threads SET stale = 1", [])?;
        execute(db, "REPLACE INTO facts VALUES (?, ?)", params![PRICES, fingerprint])?;
    }
    // A fork's side requests are reckoned from its parent's total.
    let mut stale = db.prepare(
        "SELECT id FROM threads WHERE stale UNION
         SELECT fork.thread FROM threads
         CROSS JOIN running_totals AS parent ON parent.thread = id
         CROSS JOIN running_totals AS fork USING (counted_since) WHERE stale",
    )?;
    let stale: Vec<i64> = stale.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    for thread in stale {
        execute(db, "DELETE FROM sums WHERE thread = ?", [thread])?;
        let sums = sum_responses(db, thread, i64::MIN, prices, |_| true)?;
        for (sum, number) in sums.iter().zip(0..) {
            sum.write(db, thread, number)?;
        }
        let began = sums.iter().map(|sum| sum.first).min();
        execute(
            db,
            "UPDATE threads SET stale = 0, began = ? WHERE id = ?",
            params![began, thread],
        )?;
    }
    change.commit()
}

/// Notes what the logs hold that was not understood, and returns the threads that lack it.
fn note_gaps(
    db: &Connection,
    summary: &mut Summary,
    selection: &Selection,
    since: i64,
) -> rusqlite::Result<HashSet<String>> {
    let mut logs = db.prepare(
        "SELECT path, thread, unread, torn FROM logs WHERE (unread OR torn) AND modified >= ?",
    )?;
    let mut rows = logs.query([since])?;
    let mut threads = HashSet::new();
    while let Some(row) = rows.next()? {
        let thread: String = row.get(1)?;
        if !selection.has(&thread) {
            continue;
        }
        let path = OsStr::from_bytes(row.get_ref(0)?.as_blob()?).display();
        let unread = row.get::<_, i64>(2)? as usize;
        if unread > 0 {
            threads.insert(thread);
            summary.note_gap(format!("{} of {path} could not be read.", count(unread, "record")));
        }
        if row.get(3)? {
            summary.note(format!("The last line of {path} is unfinished, and is not counted yet."));
        }
    }
    Ok(threads)
}

pub fn add_to(
    db: &Connection,
    summary: &mut Summary,
    selection: &Selection,
    prices: &Prices,
) -> rusqlite::Result<()> {
    let since = selection.since.map_or(i64::MIN, Timestamp::as_millisecond);
    let with_gaps = note_gaps(db, summary, selection, since)?;
    let mut driven: HashMap<&str, Vec<&Driven>> = HashMap::new();
    for time in selection.driven {
        driven.entry(&time.thread).or_default().push(time);
    }
    let mut threads = db.prepare(
        "SELECT id, agent, name, title, project FROM threads
         WHERE began IS NOT NULL ORDER BY began, name",
    )?;
    let mut stored = db.prepare("SELECT * FROM sums WHERE thread = ? AND last >= ?")?;
    let mut threads = threads.query([])?;
    let mut number = 0;
    while let Some(row) = threads.next()? {
        let (id, thread): (i64, String) = (row.get(0)?, row.get(2)?);
        if !selection.has(&thread) {
            continue;
        }
        let mut sums: Vec<Sum> =
            stored.query_map([id, since], Sum::read)?.collect::<Result<_, _>>()?;
        let ours = driven.get(thread.as_str()).map_or(&[][..], Vec::as_slice);
        // A stored sum serves only if all of it is wanted.
        if sums.iter().any(|sum| sum.first < since || !ours.is_empty()) {
            sums = sum_responses(db, id, since, prices, |response| {
                response.is_never_ours || !ours.iter().any(|time| time.covers(response.millisecond))
            })?;
        }
        let has_gap = with_gaps.contains(&thread);
        let name = row.get::<_, Option<String>>(3)?.unwrap_or("(no title)".into());
        let project = row.get::<_, Option<String>>(4)?.unwrap_or("unknown".into());
        let outside = Outside { agent: row.get(1)?, thread };
        number += 1;
        let spender = Spender { name: &name, project: &project, outside: Some((number, &outside)) };
        for sum in &sums {
            let line = Line {
                millisecond: sum.last,
                session: Default::default(),
                turn: 0,
                item: 0,
                agent: &outside.agent,
                sub_agent: sum.sub_agent.as_deref(),
                model: sum.model.as_deref(),
                tokens: sum.tokens,
                partial: sum.partial || has_gap,
                unverified: sum.unverified,
                money: sum.money,
                unit: None,
                source: sum.source,
                saved: sum.saved,
            };
            summary.add_since(sum.first, &line, &spender);
        }
    }
    Ok(())
}
