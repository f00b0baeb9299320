//! Appending: many writes, one commit.

use jiff::Timestamp;
use rusqlite::{Connection, params};
use serde_json::Value;

use super::{Error, Journal, encode, ledger};
use crate::cost::Posting;
use crate::session::{ApprovalId, Change, Decision, Item, LoggedEvent, Part, SessionId, Shown};

/// The lists of a session that grow. Each entry is a row, so that a change writes only itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum List {
    QueuedPrompts,
    CheckpointedTurns,
    UnrecordedTurns,
    ContextHistory,
    TurnPlaces,
    /// It has one entry.
    ReviewNotes,
}

impl List {
    pub(super) fn name(self) -> &'static str {
        match self {
            List::QueuedPrompts => "queue",
            List::CheckpointedTurns => "turns",
            List::UnrecordedTurns => "unrecorded",
            List::ContextHistory => "context",
            List::TurnPlaces => "places",
            List::ReviewNotes => "review",
        }
    }
}

#[derive(Debug)]
pub enum Write {
    Fact {
        name: &'static str,
        value: Value,
    },
    Session {
        id: SessionId,
        name: String,
        open: bool,
        record: String,
    },
    /// An entry of a list as JSON, or with `None` its removal.
    Entry {
        session: SessionId,
        list: List,
        number: u32,
        value: Option<String>,
    },
    Spender {
        session: SessionId,
        name: String,
        project: String,
    },
    Part {
        session: SessionId,
        change: Change,
    },
    Event {
        session: SessionId,
        event: LoggedEvent,
    },
    Asked {
        id: ApprovalId,
        session: SessionId,
        shown: Box<Shown>,
    },
    Decided {
        id: ApprovalId,
        at: Timestamp,
        decision: Decision,
    },
    Spend(Box<Posting>),
    /// From this time the ledger gets what is spent in this conversation.
    DrivingBegan {
        session: SessionId,
        thread: String,
        since: Timestamp,
    },
    DrivingEnded {
        session: SessionId,
        until: Timestamp,
    },
    /// All of a session but its spend.
    Remove(SessionId),
}

impl Write {
    /// Whether the removal of this session would delete what this writes.
    pub fn goes_with(&self, removed: SessionId) -> bool {
        match self {
            Write::Session { id: session, .. }
            | Write::Entry { session, .. }
            | Write::Part { session, .. }
            | Write::Event { session, .. }
            | Write::Asked { session, .. }
            | Write::Remove(session) => *session == removed,
            Write::Fact { .. }
            | Write::Spender { .. }
            | Write::Decided { .. }
            | Write::DrivingBegan { .. }
            | Write::DrivingEnded { .. }
            | Write::Spend(_) => false,
        }
    }
}

impl Journal {
    /// Stores all of the writes or none.
    pub fn commit(&self, writes: &[Write]) -> Result<(), Error> {
        self.grow(|db| writes.iter().try_for_each(|write| apply(db, write)))
    }
}

pub(super) fn execute(
    db: &Connection,
    sql: &str,
    values: impl rusqlite::Params,
) -> rusqlite::Result<()> {
    db.prepare_cached(sql)?.execute(values).map(drop)
}

pub(super) fn apply(db: &Connection, write: &Write) -> rusqlite::Result<()> {
    match write {
        Write::Fact { name, value } => {
            execute(db, "REPLACE INTO facts VALUES (?, ?)", params![name, encode(value)])
        }
        Write::Session { id, name, open, record } => execute(
            db,
            "REPLACE INTO sessions VALUES (?, ?, ?, ?)",
            params![id, name, open, record],
        ),
        Write::Entry { session, list, number, value: Some(value) } => execute(
            db,
            "REPLACE INTO lists VALUES (?, ?, ?, ?)",
            params![session, list.name(), number, value],
        ),
        Write::Entry { session, list, number, value: None } => execute(
            db,
            "DELETE FROM lists WHERE session = ? AND list = ? AND number = ?",
            params![session, list.name(), number],
        ),
        Write::Spender { session, name, project } => {
            execute(db, "REPLACE INTO spenders VALUES (?, ?, ?)", params![session, name, project])
        }
        Write::Part { session, change } => put_part(db, *session, change),
        Write::Event { session, event } => execute(
            db,
            "INSERT INTO events (session, event) VALUES (?, ?)",
            params![session, encode(event)],
        ),
        Write::Asked { id, session, shown } => {
            let sql = "REPLACE INTO approvals (id, session, shown) VALUES (?, ?, ?)";
            execute(db, sql, params![id, session, encode(shown)])
        }
        Write::Decided { id, at, decision } => {
            let sql = "UPDATE approvals SET decided_at = ?, decision = ? WHERE id = ?";
            execute(db, sql, params![encode(at), encode(decision), id])
        }
        Write::Spend(posting) => ledger::post(db, posting),
        Write::DrivingBegan { session, thread, since } => {
            let sql = "INSERT INTO driven VALUES (?, ?, ?, NULL)";
            execute(db, sql, params![session, thread, since.as_millisecond()])
        }
        Write::DrivingEnded { session, until } => {
            let sql = "UPDATE driven SET until = ? WHERE session = ? AND until IS NULL";
            execute(db, sql, params![until.as_millisecond(), session])
        }
        Write::Remove(session) => {
            ["DELETE FROM sessions WHERE id = ?", "REPLACE INTO removed VALUES (?)"]
                .iter()
                .try_for_each(|sql| execute(db, sql, [session]))
        }
    }
}

fn put_part(
    db: &Connection,
    session: SessionId,
    Change { at, part }: &Change,
) -> rusqlite::Result<()> {
    let sql = "INSERT INTO parts (session, item, part, meta, text) VALUES (?, ?, ?, ?, ?)
               ON CONFLICT DO UPDATE SET meta = excluded.meta, text = excluded.text, indexed = 0";
    match part {
        Part::Text(segment) => execute(
            db,
            sql,
            params![session, at.item, at.part, encode(&segment.carry), segment.text],
        ),
        Part::Head(item) => {
            execute(db, sql, params![session, at.item, 0, encode(item), item.caption()])?;
            let prune =
                "DELETE FROM parts WHERE session = ? AND item = ? AND part > ? AND part <= ?";
            if item.cut > 0 {
                execute(db, prune, (session, at.item, Item::KEPT, Item::KEPT + item.cut))?;
            }
            execute(db, prune, (session, at.item, item.segments, u32::MAX))
        }
    }
}
