//! The journal's room on the disk: what takes it, and giving it back.
//!
//! A removed session leaves at once, and its rows follow in steps. Each step is short and needs
//! little room, so a removal holds nobody up and works on a full disk.

use std::io;
use std::time::Duration;

use rusqlite::{Connection, ffi};

use super::read::rows;
use super::reserve::Reserve;
use super::write::{apply, execute};
use super::{Error, Journal, Write, explain, is_full};
use crate::platform;
use crate::session::SessionId;

/// With less room than this, a removal takes small steps and nothing is indexed.
const TIGHT: u64 = 16 << 20;
/// A journal of this size is rewritten so quickly that the hub's loop can wait for it.
const QUICK_REWRITE: u64 = 8 << 20;
const USUAL_LOG: u64 = 8 << 20;
/// rusqlite gives a connection this timeout.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// How much one step of a removal does.
#[derive(Clone, Copy)]
struct Stride {
    rows: u32,
    pages: u32,
    /// A merge of the index writes before it frees, so it waits until the file has this many free.
    pages_to_merge: u64,
}

const USUAL: Stride = Stride { rows: 128, pages: 256, pages_to_merge: 0 };
const CAREFUL: Stride = Stride { rows: 8, pages: 16, pages_to_merge: 64 };

fn pragma(db: &Connection, name: &str) -> rusqlite::Result<u64> {
    let number: i64 =
        db.prepare_cached(&format!("PRAGMA {name}"))?.query_row([], |row| row.get(0))?;
    Ok(number.unsigned_abs())
}

impl Journal {
    /// Runs a transaction that leaves the reserve alone, and fails unless that is whole.
    pub(super) fn grow<T>(
        &self,
        work: impl Fn(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        self.run(|_| match self.with_reserve(Reserve::hold).and_then(|()| self.transact(work)) {
            Err(error) if is_full(&error) => {
                // A log of the usual size keeps its room, which another program could take from
                // a removal. A larger one is mostly the failed attempt.
                let [_, log] = self.files();
                let is_large = log.metadata().is_ok_and(|log| log.len() > USUAL_LOG);
                self.checkpoint(if is_large { "TRUNCATE" } else { "RESTART" })?;
                Err(error)
            }
            outcome => outcome,
        })
    }

    /// Runs a transaction that frees room. If room is short, it may use the reserve.
    fn free<T>(
        &self,
        work: impl Fn(&Connection, Stride) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        let attempt = |stride, overwrites| {
            self.db.pragma_update(None, "secure_delete", if overwrites { "ON" } else { "FAST" })?;
            let outcome = self.transact(|db| work(db, stride));
            self.db.pragma_update(None, "secure_delete", "ON").and(outcome)
        };
        let has_no_room = |outcome: &rusqlite::Result<T>| outcome.as_ref().is_err_and(is_full);
        self.run(|_| {
            if !self.is_room_tight() {
                // Pages that are about to be cut off need not be overwritten.
                let outcome = attempt(USUAL, !self.can_shrink()?);
                if !has_no_room(&outcome) {
                    return outcome;
                }
            }
            // The step then writes to the room that the log already has.
            self.checkpoint("RESTART").ok();
            let outcome = attempt(CAREFUL, false);
            match &self.reserve {
                Some(reserve) if has_no_room(&outcome) => reserve.release(),
                _ => return outcome,
            }
            attempt(CAREFUL, false)
        })
    }

    fn transact<T>(
        &self,
        work: impl Fn(&Connection) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        let transaction = self.db.unchecked_transaction()?;
        let value = work(&self.db)?;
        let bytes = pragma(&self.db, "page_count")? * pragma(&self.db, "page_size")?;
        self.with_reserve(|reserve| reserve.grow_journal_to(bytes))?;
        transaction.commit().map(|()| value)
    }

    pub(super) fn with_reserve(
        &self,
        take_room: impl Fn(&Reserve) -> io::Result<()>,
    ) -> rusqlite::Result<()> {
        self.reserve.as_ref().map_or(Ok(()), take_room).map_err(|error| {
            let full = ffi::Error::new(ffi::SQLITE_FULL);
            rusqlite::Error::SqliteFailure(full, Some(error.to_string()))
        })
    }

    pub(super) fn is_room_tight(&self) -> bool {
        platform::free_space(&self.path).is_some_and(|free| free < TIGHT)
    }

    /// Moves the log into the main file, as far as can be done without waiting for a reader.
    fn checkpoint(&self, mode: &str) -> rusqlite::Result<()> {
        self.db.busy_timeout(Duration::ZERO)?;
        let outcome = pragma(&self.db, &format!("wal_checkpoint({mode})"));
        self.db.busy_timeout(BUSY_TIMEOUT)?;
        outcome.map(drop)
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
        self.checkpoint("TRUNCATE").and(outcome)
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
            let may_merge = pragma(db, "freelist_count")? >= stride.pages_to_merge;
            let has_worked = may_merge && compact_words(db, 50, stride)?
                || delete_rows(db, stride.rows)?
                || may_merge && compact_words(db, 10, stride)?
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
        self.run(|_| self.checkpoint("TRUNCATE"))?;
        self.with_reserve(Reserve::hold).ok();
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
