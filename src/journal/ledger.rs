//! The ledger's rows.

use jiff::Timestamp;
use rusqlite::{Connection, Row, params};

use super::write::execute;
use super::{Error, Journal};
use crate::cost::{Driven, Line, Money, Posting, Query, Source, Statement, Summary, Tokens};

fn source_name(source: Source) -> &'static str {
    match source {
        Source::Reported => "reported",
        Source::Estimated => "estimated",
        Source::Unpriced => "unpriced",
    }
}

pub fn post(db: &Connection, posting: &Posting) -> rusqlite::Result<()> {
    let Posting { at, session, turn, item, agent, entry } = posting;
    if entry.covers > 0 {
        let sql = "UPDATE ledger SET source = 'reported'
                   WHERE id IN (SELECT id FROM ledger WHERE session = ? ORDER BY id DESC LIMIT ?)";
        execute(db, sql, params![session, entry.covers as i64])?;
    }
    let tokens = entry.tokens;
    let [fresh, read, written, output, reasoning] =
        [tokens.fresh(), tokens.cache_read, tokens.cache_write, tokens.output, tokens.reasoning]
            .map(|count| count as i64);
    execute(
        db,
        "INSERT INTO ledger VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            at.as_millisecond(),
            session,
            turn,
            item,
            agent,
            entry.sub_agent,
            entry.model,
            fresh,
            read,
            written,
            output,
            reasoning,
            entry.partial,
            entry.money.0,
            entry.unit,
            source_name(entry.source),
            entry.saved.0,
            entry.unverified,
        ],
    )
}

fn line<'a>(row: &'a Row) -> rusqlite::Result<Line<'a>> {
    let text = |column| -> rusqlite::Result<_> { Ok(row.get_ref(column)?.as_str_or_null()?) };
    let count = |column| row.get(column).map(i64::unsigned_abs);
    let (cache_read, cache_write) = (count(9)?, count(10)?);
    let input = count(8)?.saturating_add(cache_read).saturating_add(cache_write);
    Ok(Line {
        millisecond: row.get(1)?,
        session: row.get(2)?,
        turn: row.get(3)?,
        item: row.get(4)?,
        agent: text(5)?.unwrap_or_default(),
        sub_agent: text(6)?,
        model: text(7)?,
        tokens: Tokens {
            input,
            cache_read,
            cache_write,
            output: count(11)?,
            reasoning: count(12)?,
        },
        partial: row.get(13)?,
        unverified: row.get(18)?,
        money: Money(row.get(14)?),
        unit: text(15)?,
        source: match text(16)? {
            Some("reported") => Source::Reported,
            Some("estimated") => Source::Estimated,
            _ => Source::Unpriced,
        },
        saved: Money(row.get(17)?),
    })
}

impl Journal {
    /// Sums the ledger in one pass.
    pub fn statement(&self, query: &Query) -> Result<Statement, Error> {
        self.statement_with(query, &[])
    }

    /// Sums the ledger together with what running turns have used so far.
    pub fn statement_with(&self, query: &Query, running: &[Posting]) -> Result<Statement, Error> {
        let mut summary = Summary::new(query);
        self.add_ledger(&mut summary, query, running)?;
        Ok(summary.finish())
    }

    pub fn driven(&self) -> Result<Vec<Driven>, Error> {
        self.run(|db| {
            let read = |row: &Row| {
                let (session, thread) = (row.get(0)?, row.get(1)?);
                Ok(Driven { session, thread, since: row.get(2)?, until: row.get(3)? })
            };
            db.prepare_cached("SELECT * FROM driven")?.query_map([], read)?.collect()
        })
    }

    /// How many sessions have spent since this time in conversations that are not known.
    pub fn untraced_sessions(&self, since: Option<Timestamp>) -> Result<usize, Error> {
        let sql = "SELECT count(*) FROM spenders
                   WHERE session NOT IN (SELECT session FROM driven)
                   AND EXISTS (SELECT 1 FROM ledger WHERE session = spenders.session AND +at >= ?)";
        let since = since.map_or(i64::MIN, Timestamp::as_millisecond);
        self.run(|db| db.query_row(sql, [since], |row| row.get::<_, u32>(0))).map(|n| n as usize)
    }

    pub fn add_ledger(
        &self,
        summary: &mut Summary,
        query: &Query,
        running: &[Posting],
    ) -> Result<(), Error> {
        self.run(|db| {
            let since = query.since.map_or(i64::MIN, |since| since.as_millisecond());
            let mut lines = db.prepare_cached(match query.session {
                Some(_) => "SELECT * FROM ledger WHERE +at >= ?1 AND session = ?2",
                None if query.since.is_some() => {
                    "SELECT * FROM ledger WHERE at >= ?1 AND ?2 IS NULL"
                }
                None => "SELECT * FROM ledger WHERE +at >= ?1 AND ?2 IS NULL",
            })?;
            let mut spenders =
                db.prepare_cached("SELECT name, project FROM spenders WHERE session = ?")?;
            let mut rows = lines.query(params![since, query.session])?;
            let mut spender = |id| {
                spenders.query_row([id], |row| Ok((row.get(0)?, row.get(1)?))).unwrap_or_default()
            };
            while let Some(row) = rows.next()? {
                let line = line(row)?;
                // A turn that has ended since `running` was taken must not count twice.
                let replaces = |posting: &Posting| {
                    posting.session == line.session
                        && posting.at.as_millisecond() < line.millisecond
                };
                if !running.iter().any(replaces) {
                    summary.add(&line, &mut spender);
                }
            }
            for line in running.iter().map(Posting::line) {
                if line.millisecond >= since && query.session.is_none_or(|id| id == line.session) {
                    summary.add(&line, &mut spender);
                }
            }
            Ok(())
        })
    }
}
