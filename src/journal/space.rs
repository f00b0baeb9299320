//! The journal's room on the disk: what takes it, and giving it back.
//!
//! A removed session leaves at once, and its rows follow in steps. Each step is short and needs
//! little room, so a removal holds nobody up and works on a full disk.

use std::time::Duration;

use rusqlite::{Connection, ffi};

use super::read::rows;
use super::write::{apply, execute};
use super::{Error, Journal, Write, explain, is_full};
use crate::platform;
use crate::session::SessionId;

/// With less room than this, a step could fail or leave the log unable to empty.
const TIGHT: u64 = 16 << 20;
/// A journal of this size is rewritten so quickly that the hub's loop can wait for it.
const QUICK_REWRITE: u64 = 8 << 20;
/// rusqlite gives a connection this timeout.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// How much one step of a removal does.
#[derive(Clone, Copy)]
struct Stride {
    rows: u32,
    pages: u32,
}

const USUAL: Stride = Stride { rows: 128, pages: 256 };
const CAREFUL: Stride = Stride { rows: 8, pages: 16 };

fn pragma(db: &Connection, name: &str) -> rusqlite::Result<u64> {
    let number: i64 =
        db.prepare_cached(&format!("PRAGMA {name}"))?.query_row([], |row| row.get(0))?;
    Ok(number.unsigned_abs())
}

impl Journal {
    /// Runs a transaction that may make the journal grow. It fails unless the reserve can grow too.
    pub(super) fn grow<T>(
        &self,
        work: impl Fn(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        let attempt = || {
            let transaction = self.db.unchecked_transaction()?;
            let value = work(&self.db)?;
            self.hold_reserve(self.growth()?)?;
            transaction.commit().map(|()| value)
        };
        self.run(|_| match attempt() {
            Err(error) if is_full(&error) => {
                // The log holds pages twice, and now those of the failed attempt.
                let had_grown = self.growth()? > 0;
                self.hold_reserve(0).ok();
                self.empty_log()?;
                if had_grown { attempt() } else { Err(error) }
            }
            outcome => outcome,
        })
    }

    /// The bytes by which the main file has yet to grow.
    fn growth(&self) -> rusqlite::Result<u64> {
        let whole = pragma(&self.db, "page_count")? * pragma(&self.db, "page_size")?;
        Ok(self.path.metadata().map_or(0, |file| whole.saturating_sub(file.len())))
    }

    pub(super) fn hold_reserve(&self, growth: u64) -> rusqlite::Result<()> {
        let held = self.reserve.as_ref().map_or(Ok(()), |reserve| reserve.hold(growth));
        held.map_err(|error| {
            rusqlite::Error::SqliteFailure(
                ffi::Error::new(ffi::SQLITE_FULL),
                Some(error.to_string()),
            )
        })
    }

    /// Moves the log into the main file, as far as can be done without waiting for a reader.
    fn empty_log(&self) -> rusqlite::Result<()> {
        self.db.busy_timeout(Duration::ZERO)?;
        let outcome = pragma(&self.db, "wal_checkpoint(TRUNCATE)");
        self.db.busy_timeout(BUSY_TIMEOUT)?;
        outcome.map(drop)
    }

    /// Runs a transaction that frees room. If room is short, it may use the reserve.
    fn free<T>(
        &self,
        work: impl Fn(&Connection, Stride) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        let attempt = |stride, overwrites| {
            self.db.pragma_update(None, "secure_delete", if overwrites { "ON" } else { "FAST" })?;
            let outcome = self.db.unchecked_transaction().and_then(|transaction| {
                let value = work(&self.db, stride)?;
                transaction.commit().map(|()| value)
            });
            self.db.pragma_update(None, "secure_delete", "ON").and(outcome)
        };
        self.run(|_| {
            if platform::free_space(&self.path).is_none_or(|free| free >= TIGHT) {
                // Pages that are about to be cut off need not be overwritten.
                match attempt(USUAL, !self.can_shrink()?) {
                    Err(error) if is_full(&error) => {}
                    outcome => return outcome,
                }
            }
            if let Some(reserve) = &self.reserve {
                reserve.release();
            }
            // A log that cannot be emptied may still take the step.
            self.empty_log().ok();
            let outcome = attempt(CAREFUL, false);
            self.empty_log().ok();
            self.hold_reserve(self.growth()?).ok();
            outcome
        })
    }

    fn can_shrink(&self) -> rusqlite::Result<bool> {
        Ok(pragma(&self.db, "auto_vacuum")? != 0)
    }

    /// A file of format 1 can give pages back only after it has been rewritten once. Without the
    /// room for that, it uses its free pages again and is rewritten another time.
    pub(super) fn make_shrinkable(&self, most_bytes: u64) -> rusqlite::Result<()> {
        let pages = pragma(&self.db, "page_count")? - pragma(&self.db, "freelist_count")?;
        let bytes = pages * pragma(&self.db, "page_size")?;
        let has_room = platform::free_space(&self.path).is_some_and(|free| free > 2 * bytes);
        if self.can_shrink()? || bytes > most_bytes || !has_room {
            return Ok(());
        }
        let outcome = self.db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; VACUUM;");
        self.empty_log().and(outcome)
    }

    /// Takes a session out of the journal. [`Journal::free_some`] deletes what it leaves.
    pub fn remove(&self, session: SessionId) -> Result<(), Error> {
        self.free(|db, _| apply(db, &Write::Remove(session)))
    }

    pub fn has_removals(&self) -> Result<bool, Error> {
        self.run(|db| db.query_row("SELECT EXISTS (SELECT 1 FROM removed)", [], |row| row.get(0)))
    }

    /// Takes one step in deleting removed sessions and shrinking the file. Tells whether more follow.
    pub fn free_some(&self) -> Result<bool, Error> {
        let can_shrink = self.run(|_| self.can_shrink())?;
        let step = |db: &Connection, stride: Stride| {
            // A merge's step counts only the pages that it writes, so the index is also merged
            // on the way, while half of what it reads is still wanted.
            let has_worked = pragma(db, "freelist_count")? > 0 && compact_words(db, 50, stride)?
                || delete_rows(db, stride.rows)?
                || compact_words(db, 10, stride)?
                || can_shrink && cut_pages(db, stride.pages)?;
            if !has_worked {
                execute(db, "DELETE FROM removed", [])?;
            }
            Ok(has_worked)
        };
        if self.free(step)? {
            return Ok(true);
        }
        if let Err(error) = self.make_shrinkable(QUICK_REWRITE) {
            tracing::warn!("{}", explain(&self.path, &error));
        }
        self.run(|_| self.empty_log())?;
        self.run(|_| self.hold_reserve(self.growth()?)).ok();
        Ok(false)
    }

    /// The bytes that are free inside a file that could not be made to shrink.
    pub fn unreturned_bytes(&self) -> Result<u64, Error> {
        self.run(|db| Ok(pragma(db, "freelist_count")? * pragma(db, "page_size")?))
    }

    /// The bytes of each session's transcript, with the largest first.
    pub fn transcript_sizes(&self) -> Result<Vec<(SessionId, u64)>, Error> {
        let sql = "SELECT session, sum(octet_length(meta) + octet_length(text)) FROM parts
                   WHERE session NOT IN removed GROUP BY session ORDER BY 2 DESC";
        self.run(|db| {
            rows(db, sql, [], |row| Ok((row.get(0)?, row.get::<_, i64>(1)?.unsigned_abs())))
        })
    }
}

fn delete_rows(db: &Connection, most: u32) -> rusqlite::Result<bool> {
    for table in ["events", "approvals", "lists", "parts"] {
        let some = format!("SELECT rowid FROM {table} WHERE session IN removed LIMIT ?");
        let ids: Vec<i64> = rows(db, &some, [most], |row| row.get(0))?;
        if ids.is_empty() {
            continue;
        }
        let delete = |table| {
            let sql = format!("DELETE FROM {table} WHERE rowid = ?");
            ids.iter().try_for_each(|id| execute(db, &sql, [id]))
        };
        delete(table)?;
        if table == "parts" {
            // The index would merge as it deletes, in steps far larger than ours. 4 is its default.
            command_words(db, "automerge", 0)?;
            delete("words")?;
            command_words(db, "automerge", 4)?;
        }
        return Ok(true);
    }
    Ok(false)
}

fn cut_pages(db: &Connection, most: u32) -> rusqlite::Result<bool> {
    if pragma(db, "freelist_count")? == 0 {
        return Ok(false);
    }
    rows(db, &format!("PRAGMA incremental_vacuum({most})"), [], |_| Ok(())).map(|_| true)
}

/// The index only marks what is deleted, and drops it as it merges. This merges the levels of
/// which at least `percent` is deleted.
fn compact_words(db: &Connection, percent: u32, stride: Stride) -> rusqlite::Result<bool> {
    command_words(db, "deletemerge", percent)?;
    let before = db.total_changes();
    command_words(db, "merge", stride.pages / 4)?;
    Ok(db.total_changes() - before > 1)
}

fn command_words(db: &Connection, command: &str, value: u32) -> rusqlite::Result<()> {
    execute(db, "INSERT INTO words (words, rank) VALUES (?, ?)", (command, value))
}
