//! Everything that outlives a process, in one SQLite file. It knows no protocol.

mod ledger;
mod read;
mod reserve;
mod search;
mod space;
#[cfg(test)]
mod tests;
mod write;

use std::path::{Path, PathBuf};

use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags};
use serde::de::DeserializeOwned;

pub use write::{List, Write};

use self::reserve::Reserve;
use crate::ids::{ApprovalId, SessionId};
use crate::platform;

/// Step N takes a journal from format N to N + 1. A released step never changes.
const MIGRATIONS: &[&str] = &[include_str!("format1.sql"), include_str!("format2.sql")];
/// "wdck", which tells our file from another program's.
const APPLICATION_ID: i64 = 0x7764_636b;
const OPENING_BYTES: u64 = 256 << 10;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

macro_rules! store_as_number {
    ($($id:ident),*) => {$(
        impl ToSql for $id {
            fn to_sql(&self, assign: Assign<'_>) -> rusqlite::Result<()> {
                self.0.to_sql(assign)
            }
        }

        impl FromSql for $id {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<$id> {
                u32::column_result(value).map($id)
            }
        }
    )*};
}

store_as_number!(SessionId, ApprovalId);

pub struct Journal {
    db: Connection,
    path: PathBuf,
    /// A reader has none. It is dropped after `db`.
    reserve: Option<Reserve>,
}

impl Journal {
    pub fn open(path: &Path) -> Result<Journal, Error> {
        Journal::open_with(path, MIGRATIONS)
    }

    fn open_with(path: &Path, migrations: &[&str]) -> Result<Journal, Error> {
        let reserve = Reserve::open(path)
            .map_err(|error| Error(format!("Cannot open {}: {error}", path.display())))?;
        // Even to read, SQLite makes its side files.
        if platform::free_space(path).is_some_and(|free| free < OPENING_BYTES) {
            reserve.release();
        }
        let format = Journal::reader(path)?.format(migrations.len())?;
        let db = Connection::open(path).map_err(|error| explain(path, &error))?;
        let mut journal = Journal { db, path: path.to_owned(), reserve: Some(reserve) };
        journal.migrate(format, migrations).map_err(|error| explain(path, &error))?;
        if let Err(error) = journal.make_shrinkable(u64::MAX) {
            tracing::warn!("{}", explain(path, &error));
        }
        journal.with_reserve(Reserve::hold).ok();
        Ok(journal)
    }

    /// The files that hold what was committed.
    pub fn files(&self) -> [PathBuf; 2] {
        [self.path.clone(), self.path.with_extension("db-wal")]
    }

    /// A connection that cannot write, for long reads beside the hub's own.
    pub fn reader(path: &Path) -> Result<Journal, Error> {
        let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY);
        let db = db.map_err(|error| explain(path, &error))?;
        Ok(Journal { db, path: path.to_owned(), reserve: None })
    }

    fn format(&self, newest: usize) -> Result<usize, Error> {
        let number = |query| self.run(|db| db.query_row(query, [], |row| row.get::<_, i64>(0)));
        let (owner, format) = (number("PRAGMA application_id")?, number("PRAGMA user_version")?);
        let is_empty = number("SELECT count(*) FROM sqlite_schema")? == 0 && format == 0;
        let path = self.path.display();
        match usize::try_from(format) {
            _ if owner != APPLICATION_ID && !is_empty => Err(Error(format!(
                "{path} is not a watchdeck journal, and was left as it is. Move it away to start a new one."
            ))),
            Ok(format) if format <= newest => Ok(format),
            _ => Err(Error(format!(
                "{path} has format {format}, and this watchdeck reads up to {newest}. \
                 It was left as it is. Upgrade watchdeck to open it."
            ))),
        }
    }

    fn migrate(&mut self, from: usize, migrations: &[&str]) -> rusqlite::Result<()> {
        if from == 0 {
            self.db.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
        }
        // With these a commit survives any crash of a process, and costs no wait for the disk.
        self.db.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;
             PRAGMA journal_size_limit = 8388608;",
        )?;
        self.db.set_prepared_statement_cache_capacity(64);
        if from == migrations.len() {
            return Ok(());
        }
        let steps = self.db.transaction()?;
        migrations[from..].iter().try_for_each(|step| steps.execute_batch(step))?;
        steps.pragma_update(None, "application_id", APPLICATION_ID)?;
        steps.pragma_update(None, "user_version", migrations.len() as i64)?;
        steps.commit()
    }

    fn run<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        work(&self.db).map_err(|error| explain(&self.path, &error))
    }
}

fn is_full(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure))
}

fn explain(path: &Path, error: &rusqlite::Error) -> Error {
    let path = path.display();
    let undecodable = matches!(error, rusqlite::Error::FromSqlConversionFailure(..));
    Error(match error.sqlite_error_code() {
        _ if is_full(error) => {
            format!("Cannot write {path}: the disk is full or failing ({error}). Free some space.")
        }
        // SQLite does not say why it could not open a file.
        Some(ErrorCode::CannotOpen) if platform::check_spare_descriptors(4).is_err() => {
            format!("Cannot use {path}: {}", platform::NoDescriptors::now())
        }
        code if undecodable
            || matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)) =>
        {
            format!(
                "{path} is damaged ({error}), and was left as it is. Restore it from a backup, try \
             `sqlite3 FILE .recover`, or move it away to start a new one."
            )
        }
        _ => format!("Cannot use {path}: {error}"),
    })
}

/// A column that holds JSON.
fn decode<T: DeserializeOwned>(row: &rusqlite::Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into())
    })
}

fn encode(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}
