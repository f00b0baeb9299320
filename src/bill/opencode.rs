//! opencode's database: one row for each response, made as it starts and filled in as it ends.
//! Only the tables of sessions and messages are read.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::found::{self, Agent, Finding, Findings, Response};
use super::lines::{BATCH, Batch};
use super::places::Log;
use crate::cost::{Money, Service, Tokens};

/// The tables of versions 1 and 2. A database may have both.
const SESSION_TABLES: [&str; 2] = ["session", "session_v2"];
const MESSAGE_TABLES: [&str; 2] = ["message", "session_message"];
/// Processes commit their rows out of order, so each read goes back this many milliseconds.
const OVERLAP: i64 = 60_000;
const MAX_NESTING: usize = 16;
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default, Serialize, Deserialize)]
struct Bookmark {
    updated: i64,
    /// An imported message is a new row with an old time.
    row: i64,
    unread: BTreeSet<String>,
}

struct Session {
    parent: Option<String>,
    folder: String,
    title: Option<String>,
    created: i64,
}

#[derive(Deserialize)]
struct Message {
    role: Option<String>,
    #[serde(rename = "providerID")]
    provider: Option<String>,
    #[serde(rename = "modelID")]
    model_id: Option<String>,
    /// Version 2 has this in place of those two.
    model: Option<Value>,
    agent: Option<String>,
    cost: Option<f64>,
    tokens: Option<Counts>,
    time: Times,
}

#[derive(Deserialize)]
struct Times {
    created: i64,
    completed: Option<i64>,
}

#[derive(Deserialize)]
struct Counts {
    input: u64,
    output: u64,
    reasoning: u64,
    cache: Cache,
}

#[derive(Deserialize)]
struct Cache {
    read: u64,
    write: u64,
}

type Sessions = HashMap<String, Session>;

/// Adds the sessions of one table.
fn read_sessions(db: &Connection, table: &str, sessions: &mut Sessions) -> rusqlite::Result<()> {
    let sql = format!("SELECT id, parent_id, directory, title, time_created FROM {table}");
    let mut rows = db.prepare(&sql)?;
    let mut rows = rows.query([])?;
    while let Some(row) = rows.next()? {
        let (parent, folder, title, created) = (row.get(1)?, row.get(2)?, row.get(3)?, row.get(4)?);
        sessions.insert(row.get(0)?, Session { parent, folder, title, created });
    }
    Ok(())
}

/// Those of these tables that the database has. With none, it is of a kind that we do not know.
fn present(db: &Connection, tables: [&'static str; 2]) -> rusqlite::Result<Vec<&'static str>> {
    let mut present = Vec::new();
    for table in tables {
        present.extend(db.table_exists(None::<&str>, table)?.then_some(table));
    }
    // Reading it then fails in SQLite's own words.
    present.extend(present.is_empty().then_some(tables[0]));
    Ok(present)
}

pub fn read(log: &Log, stored: &str, send: &mut dyn FnMut(Batch)) -> rusqlite::Result<()> {
    let db = Connection::open_with_flags(&log.path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    db.busy_timeout(PATIENCE)?;
    // All tables must be seen as they were at one moment.
    let db = db.unchecked_transaction()?;
    let mut sessions = Sessions::new();
    for table in present(&db, SESSION_TABLES)? {
        read_sessions(&db, table, &mut sessions)?;
    }
    let mut marks: BTreeMap<String, Bookmark> = serde_json::from_str(stored).unwrap_or_default();
    for table in present(&db, MESSAGE_TABLES)? {
        let mark = marks.entry(table.into()).or_default();
        read_messages(&db, table, mark, &sessions, &mut |findings| {
            send(Batch { findings, bookmark: stored.to_owned(), ..Batch::default() });
        })?;
    }
    let mut findings = Findings::default();
    for (id, session) in sessions.into_iter().filter(|(_, session)| session.parent.is_none()) {
        findings.add(&id, Finding::Folder(session.folder));
        findings.add(&id, Finding::Title(found::title(&session.title.unwrap_or_default())));
    }
    let unread = marks.values().map(|mark| mark.unread.len() as u64).sum();
    let bookmark = serde_json::to_string(&marks).unwrap_or_default();
    send(Batch { findings, bookmark, unread, is_last: true, ..Batch::default() });
    Ok(())
}

fn read_messages(
    db: &Connection,
    table: &str,
    mark: &mut Bookmark,
    sessions: &Sessions,
    send: &mut dyn FnMut(Findings),
) -> rusqlite::Result<()> {
    let mut rows = db.prepare(&format!(
        "SELECT id, session_id, time_updated, data FROM {table} WHERE rowid > ? OR time_updated >= ?"
    ))?;
    let mut rows = rows.query([mark.row, mark.updated.saturating_sub(OVERLAP)])?;
    let mut findings = Findings::default();
    let now = Timestamp::now().as_millisecond();
    while let Some(row) = rows.next()? {
        let (id, session): (String, String) = (row.get(0)?, row.get(1)?);
        mark.updated = mark.updated.max(row.get::<_, i64>(2)?.min(now));
        let message = serde_json::from_slice(row.get_ref(3)?.as_bytes().unwrap_or_default()).ok();
        match message.and_then(|message| take(message, &session, sessions, &mut findings)) {
            Some(()) => mark.unread.remove(&id),
            None => mark.unread.insert(id),
        };
        if findings.0.len() >= BATCH {
            send(std::mem::take(&mut findings));
        }
    }
    send(findings);
    let last_row = format!("SELECT coalesce(max(rowid), 0) FROM {table}");
    mark.row = db.query_row(&last_row, [], |row| row.get(0))?;
    Ok(())
}

fn take(message: Message, id: &str, sessions: &Sessions, findings: &mut Findings) -> Option<()> {
    let Some(Counts { input, output, reasoning, cache }) = message.tokens else {
        return (message.role.as_deref() != Some("assistant")).then_some(());
    };
    let tokens = Tokens {
        input: input.saturating_add(cache.read).saturating_add(cache.write),
        cache_read: cache.read,
        cache_write: cache.write,
        output: output.saturating_add(reasoning),
        reasoning,
    };
    if tokens.total() == 0 {
        return Some(());
    }
    let (created, completed) = (message.time.created, message.time.completed?);
    Timestamp::from_millisecond(created).ok()?;
    let model = match message.model {
        Some(model) => format!("{}/{}", model["providerID"].as_str()?, model["id"].as_str()?),
        None => format!("{}/{}", message.provider?, message.model_id?),
    };
    let session = sessions.get(id)?;
    let parent = |id: &&str| sessions.get(*id)?.parent.as_deref();
    let thread = std::iter::successors(Some(id), parent).take(MAX_NESTING).last()?;
    // A fork copies messages under new ids, and keeps their times.
    let identity = format!("{created} {completed} {model} {} {}", tokens.input, tokens.output);
    let response = Response {
        key: found::key(Agent::Opencode, &identity),
        millisecond: created,
        log_began: session.created,
        sub_agent: (thread != id).then(|| message.agent.unwrap_or("sub-agent".into())),
        model: Some(model),
        tokens: tokens.bounded(),
        service: Service { one_request: true, ..Service::default() },
        // A zero says that opencode has no price, not that the work was free.
        reported: message.cost.map(Money::from_units).filter(|cost| *cost > Money::ZERO),
        // opencode does not tell watchdeck what a sub-agent spends.
        is_never_ours: thread != id,
        ..Response::default()
    };
    findings.add(thread, Finding::Response(response));
    Some(())
}
