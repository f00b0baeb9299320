//! Brings the store up to date: several threads read the logs that have changed, and one writes.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};

use rusqlite::{Connection, OptionalExtension, params};

use super::found::{Agent, Finding, Found};
use super::lines::{self, Batch};
use super::places::Log;
use super::store::{Sighting, execute};
use super::{claude, codex, gemini, opencode};
use crate::config::project_of;

const MAX_READERS: usize = 4;
const QUEUED_BATCHES: usize = 16;
/// A read that is cut off loses at most this much of its work.
const COMMIT_EVERY: Duration = Duration::from_secs(3);

fn path_bytes(log: &Log) -> &[u8] {
    log.path.as_os_str().as_bytes()
}

fn since_epoch(time: std::io::Result<SystemTime>) -> Duration {
    time.ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok()).unwrap_or_default()
}

/// Returns a note for each log that could not be read.
pub fn read_new(db: &Connection, logs: Vec<Log>) -> rusqlite::Result<Vec<String>> {
    let mut changed = changed_logs(db, logs)?;
    // The largest go first, so that no reader is left alone with one at the end.
    changed.sort_by_key(|(log, _)| Reverse(log.metadata.len()));
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let (next, is_abandoned) = (AtomicUsize::new(0), AtomicBool::new(false));
    let (sender, batches) = mpsc::sync_channel(QUEUED_BATCHES);
    std::thread::scope(|scope| {
        for _ in 0..cores.min(MAX_READERS).min(changed.len()) {
            let (sender, changed, next, is_abandoned) =
                (sender.clone(), &changed, &next, &is_abandoned);
            scope.spawn(move || {
                while !is_abandoned.load(Ordering::Relaxed)
                    && let Some((log, bookmark)) = changed.get(next.fetch_add(1, Ordering::Relaxed))
                {
                    let send = |outcome| {
                        is_abandoned
                            .fetch_or(sender.send((log, outcome)).is_err(), Ordering::Relaxed);
                    };
                    if let Err(cause) = read(log, bookmark, &mut |batch| send(Ok(batch))) {
                        send(Err(cause));
                    }
                }
            });
        }
        drop(sender);
        Writer::new(db).take_all(batches)
    })
}

/// The logs that have changed, with their bookmarks. Those that are gone are forgotten.
fn changed_logs(db: &Connection, logs: Vec<Log>) -> rusqlite::Result<Vec<(Log, String)>> {
    let mut stamps = db.prepare("SELECT path, stamp FROM logs")?;
    let stamps = stamps.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let mut stamps: HashMap<Vec<u8>, Option<i64>> = stamps.collect::<Result<_, _>>()?;
    let mut bookmarks = db.prepare("SELECT bookmark FROM logs WHERE path = ?")?;
    let mut changed = Vec::new();
    for log in logs {
        if stamps.remove(path_bytes(&log)).flatten() != Some(log.stamp) {
            let bookmark = bookmarks.query_row([path_bytes(&log)], |row| row.get(0)).optional()?;
            changed.push((log, bookmark.unwrap_or_default()));
        }
    }
    let forgetting = db.unchecked_transaction()?;
    for path in stamps.keys() {
        // What was never understood stays missing from the sums, so its note stays too.
        if Path::new(OsStr::from_bytes(path)).try_exists().is_ok_and(|exists| !exists) {
            execute(db, "DELETE FROM logs WHERE path = ? AND NOT unread", [path])?;
        }
    }
    forgetting.commit()?;
    Ok(changed)
}

fn read(log: &Log, bookmark: &str, send: &mut dyn FnMut(Batch)) -> Result<(), String> {
    let outcome = match log.agent {
        Agent::Claude => lines::read::<claude::Transcript>(log, bookmark, send),
        Agent::Codex => lines::read::<codex::Rollout>(log, bookmark, send),
        Agent::Gemini if log.path.extension() == Some("json".as_ref()) => {
            lines::read_whole::<gemini::Chat>(log, send)
        }
        Agent::Gemini => lines::read::<gemini::Chat>(log, bookmark, send),
        Agent::Opencode => opencode::read(log, bookmark, send).map_err(std::io::Error::other),
    };
    match outcome {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(format!("Cannot read {}: {error}", log.path.display()))
        }
        _ => Ok(()),
    }
}

struct Writer<'db> {
    db: &'db Connection,
    threads: HashMap<(Agent, String), i64>,
    /// The project of each folder.
    projects: HashMap<String, String>,
    /// These threads are marked as stale.
    stale: BTreeSet<i64>,
}

impl Writer<'_> {
    fn new(db: &Connection) -> Writer<'_> {
        Writer { db, threads: HashMap::new(), projects: HashMap::new(), stale: BTreeSet::new() }
    }

    fn take_all(
        mut self,
        batches: mpsc::Receiver<(&Log, Result<Batch, String>)>,
    ) -> rusqlite::Result<Vec<String>> {
        let mut notes = Vec::new();
        let mut open = self.db.unchecked_transaction()?;
        let mut opened_at = Instant::now();
        for (log, batch) in batches {
            match batch {
                Ok(batch) => self.take(log, batch)?,
                Err(note) => notes.push(note),
            }
            if opened_at.elapsed() > COMMIT_EVERY {
                open.commit()?;
                open = self.db.unchecked_transaction()?;
                opened_at = Instant::now();
            }
        }
        open.commit()?;
        notes.sort();
        Ok(notes)
    }

    fn take(&mut self, log: &Log, batch: Batch) -> rusqlite::Result<()> {
        let made = log.metadata.created().or_else(|_| log.metadata.modified());
        let log_made = since_epoch(made).as_micros() as i64;
        for Found { thread, finding } in batch.findings.0 {
            let thread = self.thread(log.agent, thread)?;
            self.store(thread, log_made, finding)?;
        }
        let values = params![
            path_bytes(log),
            batch.is_last.then_some(log.stamp),
            since_epoch(log.metadata.modified()).as_millis() as i64,
            batch.thread,
            batch.unread as i64,
            batch.is_torn,
            batch.bookmark,
        ];
        execute(self.db, "REPLACE INTO logs VALUES (?, ?, ?, ?, ?, ?, ?)", values)?;
        Ok(())
    }

    fn thread(&mut self, agent: Agent, name: String) -> rusqlite::Result<i64> {
        let key = (agent, name);
        if let Some(id) = self.threads.get(&key) {
            return Ok(*id);
        }
        let values = [agent.name(), &key.1];
        execute(self.db, "INSERT OR IGNORE INTO threads (agent, name) VALUES (?, ?)", values)?;
        let mut find =
            self.db.prepare_cached("SELECT id FROM threads WHERE agent = ? AND name = ?")?;
        let id = find.query_row(values, |row| row.get(0))?;
        self.threads.insert(key, id);
        Ok(id)
    }

    fn store(&mut self, thread: i64, log_made: i64, finding: Finding) -> rusqlite::Result<()> {
        let (sql, text) = match finding {
            Finding::Response(response) => {
                let changed = Sighting { thread, log_made, response }.store(self.db)?;
                return changed.into_iter().flatten().try_for_each(|id| self.mark_stale(id));
            }
            Finding::RunningTotal(total) => {
                let by_model = serde_json::to_string(&total.by_model).unwrap_or_default();
                let (since, at) = (total.counted_since, total.millisecond);
                let values = params![thread, since, at, total.is_never_ours, by_model];
                execute(self.db, "REPLACE INTO running_totals VALUES (?, ?, ?, ?, ?)", values)?;
                return self.mark_stale(thread);
            }
            Finding::Folder(folder) => {
                let find = |folder: &String| project_of(folder.as_ref()).display().to_string();
                let project = self.projects.entry(folder).or_insert_with_key(find).clone();
                ("UPDATE threads SET project = ?2 WHERE id = ?1 AND project IS NULL", project)
            }
            Finding::Prompt(text) => {
                ("UPDATE threads SET title = ?2 WHERE id = ?1 AND title IS NULL", text)
            }
            Finding::Title(text) => {
                ("UPDATE threads SET title = ?2 WHERE id = ?1 AND title IS NOT ?2", text)
            }
        };
        execute(self.db, sql, params![thread, text])?;
        Ok(())
    }

    fn mark_stale(&mut self, thread: i64) -> rusqlite::Result<()> {
        if self.stale.insert(thread) {
            execute(self.db, "UPDATE threads SET stale = 1 WHERE id = ?", [thread])?;
        }
        Ok(())
    }
}
