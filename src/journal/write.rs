//! Appending: many writes, one commit.

use jiff::Timestamp;
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Error, Journal, encode, ledger};
use crate::cost::Posting;
use crate::diff;
use crate::session::{Approval, ApprovalId, Ask, Change, Decision, Item, Part, SessionId};

/// A request as it was put to the user. This is the approval object of the command line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shown {
    pub id: String,
    pub session: String,
    pub kind: String,
    pub title: String,
    pub command: Option<String>,
    pub diff: Option<String>,
    /// The weakest check of its diffs: `disk`, `stale`, `mismatch` or `unchecked`.
    pub check: Option<diff::Check>,
    pub detail: Option<String>,
    pub reason: Option<String>,
    pub warnings: Vec<String>,
    pub options: Vec<String>,
    pub asked_at: Timestamp,
}

impl From<&Approval> for Shown {
    fn from(approval: &Approval) -> Shown {
        let (command, detail) = match &approval.ask {
            Ask::Command { command, cwd } => {
                (Some(command.clone()), cwd.as_ref().map(|cwd| format!("in {cwd}")))
            }
            Ask::Edit { .. } => (None, None),
            Ask::Mcp { detail, .. } | Ask::Other { detail } => (None, Some(detail.clone())),
            Ask::Question(form) => (None, Some(form.summary())),
        };
        let checks = approval.diffs.iter().map(|file| file.check);
        Shown {
            id: approval.id.to_string(),
            session: approval.session.to_string(),
            kind: approval.ask.kind().into(),
            title: approval.title.clone(),
            command,
            diff: (!approval.diffs.is_empty()).then(|| diff::unified(&approval.diffs)),
            check: checks
                .max_by_key(|check| (*check == diff::Check::Stale, *check != diff::Check::Disk)),
            detail,
            reason: approval.reason.clone(),
            warnings: approval.warnings.clone(),
            options: approval.choices.iter().map(|choice| choice.label.clone()).collect(),
            asked_at: approval.asked_at,
        }
    }
}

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
        event: Value,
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
    /// All of a session but its spend.
    Remove(SessionId),
}

impl Journal {
    /// Stores all of the writes or none.
    pub fn commit(&self, writes: &[Write]) -> Result<(), Error> {
        self.run(|db| {
            let transaction = db.unchecked_transaction()?;
            writes.iter().try_for_each(|write| apply(db, write))?;
            transaction.commit()
        })
    }
}

pub(super) fn execute(
    db: &Connection,
    sql: &str,
    values: impl rusqlite::Params,
) -> rusqlite::Result<()> {
    db.prepare_cached(sql)?.execute(values).map(drop)
}

fn apply(db: &Connection, write: &Write) -> rusqlite::Result<()> {
    match write {
        Write::Fact { name, value } => {
            execute(db, "REPLACE INTO facts VALUES (?, ?)", params![name, encode(value)])
        }
        Write::Session { id, name, open, record } => execute(
            db,
            "REPLACE INTO sessions VALUES (?, ?, ?, ?)",
            params![id, name, open, record],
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
        Write::Remove(session) => [
            "DELETE FROM words WHERE rowid IN (SELECT id FROM parts WHERE session = ?)",
            "DELETE FROM parts WHERE session = ?",
            "DELETE FROM events WHERE session = ?",
            "DELETE FROM approvals WHERE session = ?",
            "DELETE FROM sessions WHERE id = ?",
        ]
        .iter()
        .try_for_each(|sql| execute(db, sql, [session])),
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
                execute(db, prune, [session, at.item, Item::KEPT, Item::KEPT + item.cut])?;
            }
            execute(db, prune, [session, at.item, item.segments, u32::MAX])
        }
    }
}
