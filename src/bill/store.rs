//! The store's file, and its rows of responses.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, ErrorCode, OptionalExtension, Row, params};

use super::Error;
use super::found::Response;
use crate::cost::{Money, Service, Tokens};

/// Step N takes a store from format N to N + 1. A released step never changes.
const MIGRATIONS: &[&str] = &[include_str!("format1.sql")];
/// "wdbl", which tells our file from another program's.
const APPLICATION_ID: i64 = 0x7764_626c;

pub struct Store {
    db: Connection,
    path: PathBuf,
}

impl Store {
    pub fn open(path: &Path) -> Result<Store, Error> {
        let shown = path.display();
        let created = OpenOptions::new().append(true).create(true).mode(0o600).open(path);
        drop(created.map_err(|error| Error(format!("Cannot open {shown}: {error}")))?);
        let db = Connection::open(path).map_err(|error| explain(path, &error))?;
        let store = Store { db, path: path.to_owned() };
        let number = |sql| store.run(|db| db.query_row(sql, [], |row| row.get::<_, i64>(0)));
        let (owner, format) = (number("PRAGMA application_id")?, number("PRAGMA user_version")?);
        if owner != APPLICATION_ID && number("SELECT count(*) FROM sqlite_schema")? > 0 {
            return Err(Error(format!(
                "{shown} is not watchdeck's, and was left as it is. Move it away to start anew."
            )));
        }
        let Some(steps) = usize::try_from(format).ok().and_then(|from| MIGRATIONS.get(from..))
        else {
            return Err(Error(format!(
                "{shown} has format {format}, and this watchdeck reads up to {}. \
                 It was left as it is. Upgrade watchdeck to open it.",
                MIGRATIONS.len()
            )));
        };
        store.run(|db| migrate(db, steps))?;
        Ok(store)
    }

    pub fn run<T>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        work(&self.db).map_err(|error| explain(&self.path, &error))
    }
}

fn migrate(db: &Connection, steps: &[&str]) -> rusqlite::Result<()> {
    // Keys are hashes, so a first read touches the pages in no order.
    db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -24000")?;
    db.set_prepared_statement_cache_capacity(32);
    if steps.is_empty() {
        return Ok(());
    }
    let change = db.unchecked_transaction()?;
    steps.iter().try_for_each(|step| change.execute_batch(step))?;
    change.pragma_update(None, "application_id", APPLICATION_ID)?;
    change.pragma_update(None, "user_version", MIGRATIONS.len() as i64)?;
    change.commit()
}

fn explain(path: &Path, error: &rusqlite::Error) -> Error {
    let way_out = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            ". Move it away, and the logs that still exist are read again."
        }
        _ => "",
    };
    Error(format!(
        "Cannot use {}, which holds the spend of outside sessions: {error}{way_out}",
        path.display()
    ))
}

pub fn execute(
    db: &Connection,
    sql: &str,
    values: impl rusqlite::Params,
) -> rusqlite::Result<usize> {
    db.prepare_cached(sql)?.execute(values)
}

pub fn counts(tokens: Tokens) -> [i64; 5] {
    let Tokens { input, cache_read, cache_write, output, reasoning } = tokens;
    [input, cache_read, cache_write, output, reasoning].map(|n| n.try_into().unwrap_or(i64::MAX))
}

/// Reads the five counts that begin at this column.
pub fn tokens(row: &Row, first: usize) -> rusqlite::Result<Tokens> {
    let count = |index| row.get(first + index).map(i64::unsigned_abs);
    Ok(Tokens {
        input: count(0)?,
        cache_read: count(1)?,
        cache_write: count(2)?,
        output: count(3)?,
        reasoning: count(4)?,
    })
}

/// A response with the place where it was seen.
#[derive(Clone, PartialEq)]
pub struct Sighting {
    pub thread: i64,
    /// When the log's file was made, which tells a fork from its original if both begin alike.
    pub log_made: i64,
    pub response: Response,
}

impl Sighting {
    fn read(row: &Row) -> rusqlite::Result<Sighting> {
        let response = Response {
            key: row.get(0)?,
            millisecond: row.get(2)?,
            log_began: row.get(3)?,
            sub_agent: row.get(5)?,
            is_never_ours: row.get(6)?,
            model: row.get(7)?,
            tokens: tokens(row, 8)?,
            service: Service {
                one_request: true,
                cache_write_1h: row.get::<_, i64>(13)?.unsigned_abs(),
                tier: row.get(14)?,
            },
            reported: row.get::<_, Option<i64>>(15)?.map(Money),
            partial: row.get(16)?,
            unverified: row.get(17)?,
        };
        Ok(Sighting { thread: row.get(1)?, log_made: row.get(4)?, response })
    }

    fn write(&self, db: &Connection, sql: &str) -> rusqlite::Result<usize> {
        let response = &self.response;
        let [input, cache_read, cache_write, output, reasoning] = counts(response.tokens);
        let values = params![
            response.key,
            self.thread,
            response.millisecond,
            response.log_began,
            self.log_made,
            response.sub_agent,
            response.is_never_ours,
            response.model,
            input,
            cache_read,
            cache_write,
            output,
            reasoning,
            response.service.cache_write_1h as i64,
            response.service.tier,
            response.reported.map(|money| money.0),
            response.partial,
            response.unverified,
        ];
        execute(db, sql, values)
    }

    /// The oldest log says whose the response is, and the fullest count says what it used.
    fn merged(self, other: Sighting) -> Sighting {
        let age = |it: &Sighting| (it.response.log_began, it.log_made);
        let (mut oldest, copy) =
            if age(&other) < age(&self) { (other, self) } else { (self, other) };
        oldest.response.complete_from(&copy.response);
        oldest
    }

    /// Stores the response, and returns the threads whose spend has changed by that.
    pub fn store(self, db: &Connection) -> rusqlite::Result<Option<[i64; 2]>> {
        const INSERT: &str =
            "INSERT OR IGNORE INTO responses VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)";
        const REPLACE: &str = "REPLACE INTO responses VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)";
        if self.write(db, INSERT)? > 0 {
            return Ok(Some([self.thread; 2]));
        }
        let mut find = db.prepare_cached("SELECT * FROM responses WHERE key = ?")?;
        let known = find.query_row([self.response.key], Sighting::read)?;
        let merged = known.clone().merged(self);
        if merged == known {
            return Ok(None);
        }
        merged.write(db, REPLACE)?;
        Ok(Some([known.thread, merged.thread]))
    }
}

/// Visits a thread's responses within these times, oldest first.
pub fn each_response(
    db: &Connection,
    thread: i64,
    times: std::ops::Range<i64>,
    mut visit: impl FnMut(Response),
) -> rusqlite::Result<()> {
    let sql = "SELECT * FROM responses WHERE thread = ? AND at >= ? AND at < ? ORDER BY at";
    let mut rows = db.prepare_cached(sql)?;
    for sighting in rows.query_map([thread, times.start, times.end], Sighting::read)? {
        visit(sighting?.response);
    }
    Ok(())
}

pub fn fact(db: &Connection, name: &str) -> rusqlite::Result<Option<i64>> {
    db.query_row("SELECT value FROM facts WHERE name = ?", [name], |row| row.get(0)).optional()
}
