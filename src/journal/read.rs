//! Reading: sessions, pages of a transcript, events and decisions.

use rusqlite::{Connection, OptionalExtension, Params, Row};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Error, Journal, List, decode};
use crate::session::segment::Segment;
use crate::session::{
    ApprovalId, Change, Decided, Decision, Part, Position, Provenance, SessionId,
};

/// A page ends at whichever of these it reaches first.
const PAGE_PARTS: usize = 96;
const PAGE_BYTES: usize = 48 << 10;
const PAGE_EVENTS: u32 = 500;

pub(super) fn rows<T>(
    db: &Connection,
    sql: &str,
    values: impl Params,
    read: impl FnMut(&Row) -> rusqlite::Result<T>,
) -> rusqlite::Result<Vec<T>> {
    db.prepare_cached(sql)?.query_map(values, read)?.collect()
}

fn change(row: &Row) -> rusqlite::Result<Change> {
    let at = Position { item: row.get(0)?, part: row.get(1)? };
    let part = match at.part {
        0 => Part::Head(decode(row, 2)?),
        _ => Part::Text(Segment { carry: decode(row, 2)?, text: row.get(3)? }),
    };
    Ok(Change { at, part })
}

fn decided(row: &Row) -> rusqlite::Result<Decided> {
    Ok(Decided { shown: decode(row, 0)?, at: decode(row, 1)?, decision: decode(row, 2)? })
}

fn page(
    db: &Connection,
    session: SessionId,
    from: Position,
    range: &str,
) -> rusqlite::Result<Vec<Change>> {
    let sql = format!(
        "SELECT item, part, meta, text FROM parts WHERE session = ? AND (item, part) {range}"
    );
    let mut query = db.prepare_cached(&sql)?;
    let mut found = query.query((session, from.item, from.part))?;
    let (mut page, mut bytes) = (Vec::new(), 0);
    while page.len() < PAGE_PARTS
        && bytes < PAGE_BYTES
        && let Some(row) = found.next()?
    {
        bytes += row.get_ref(2)?.as_bytes()?.len() + row.get_ref(3)?.as_bytes()?.len();
        page.push(change(row)?);
    }
    Ok(page)
}

const ONWARD: &str = ">= (?, ?) ORDER BY item, part";
const BACKWARD: &str = "< (?, ?) ORDER BY item DESC, part DESC";
const EXACTLY: &str = "= (?, ?)";

impl Journal {
    pub fn fact<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        let sql = "SELECT value FROM facts WHERE name = ?";
        self.run(|db| db.query_row(sql, [name], |row| decode(row, 0)).optional())
    }

    pub fn sessions<T: DeserializeOwned>(&self, only_open: bool) -> Result<Vec<T>, Error> {
        let filter = if only_open { "WHERE open" } else { "" };
        let sql = format!("SELECT record FROM sessions {filter} ORDER BY id");
        self.run(|db| rows(db, &sql, [], |row| decode(row, 0)))
    }

    pub fn session<T: DeserializeOwned>(&self, id: SessionId) -> Result<Option<T>, Error> {
        let sql = "SELECT record FROM sessions WHERE id = ?";
        self.run(|db| db.query_row(sql, [id], |row| decode(row, 0)).optional())
    }

    /// The entries of one of a session's lists, each with its number, in order.
    pub fn list<T: DeserializeOwned>(
        &self,
        session: SessionId,
        list: List,
    ) -> Result<Vec<(u32, T)>, Error> {
        let sql = "SELECT number, value FROM lists WHERE session = ? AND list = ? ORDER BY number";
        let entry = |row: &Row| Ok((row.get(0)?, decode(row, 1)?));
        self.run(|db| rows(db, sql, (session, list.name()), entry))
    }

    /// The newest session of this name.
    pub fn session_named(&self, name: &str) -> Result<Option<SessionId>, Error> {
        let sql = "SELECT max(id) FROM sessions WHERE name = ?";
        self.run(|db| db.query_row(sql, [name], |row| row.get(0)))
    }

    /// The newest session that is in this conversation.
    pub fn session_in_thread(&self, thread: &str) -> Result<Option<SessionId>, Error> {
        let sql = "SELECT max(id) FROM sessions
                   WHERE iif(json_valid(record), record ->> '$.conversation.thread', NULL) = ?";
        self.run(|db| db.query_row(sql, [thread], |row| row.get(0)))
    }

    /// One page of parts, starting at `from`.
    pub fn parts_from(&self, session: SessionId, from: Position) -> Result<Vec<Change>, Error> {
        self.run(|db| page(db, session, from, ONWARD))
    }

    /// A page on each side of a position, and the head of the item that they start in.
    pub fn parts_around(&self, session: SessionId, at: Position) -> Result<Vec<Change>, Error> {
        self.run(|db| {
            let mut parts = page(db, session, at, BACKWARD)?;
            if let Some(first) = parts.last().map(|first| first.at).filter(|first| first.part > 0) {
                parts.extend(page(db, session, Position::head(first.item), EXACTLY)?);
            }
            parts.reverse();
            parts.extend(page(db, session, at, ONWARD)?);
            Ok(parts)
        })
    }

    /// The heads of the tool calls that had not ended when they were last stored.
    pub fn unfinished_tools(
        &self,
        session: SessionId,
        from_item: u32,
    ) -> Result<Vec<Change>, Error> {
        let sql =
            "SELECT item, part, meta, text FROM parts WHERE session = ? AND item >= ? AND part = 0
                   AND meta ->> '$.body.tool.status' IN ('running', 'asking')";
        self.run(|db| rows(db, sql, (session, from_item), change))
    }

    /// Each event has its `seq`.
    pub fn events_after(&self, seq: i64, with_outside: bool) -> Result<Vec<Value>, Error> {
        let sql = "SELECT json_object('seq', seq), event FROM events
                   WHERE seq > ? AND (? OR event ->> 'outside' IS NULL) ORDER BY seq LIMIT ?";
        let numbered = |row: &Row| {
            let mut event: serde_json::Map<String, Value> = decode(row, 0)?;
            event.extend(decode::<serde_json::Map<String, Value>>(row, 1)?);
            Ok(event.into())
        };
        self.run(|db| rows(db, sql, (seq, with_outside, PAGE_EVENTS), numbered))
    }

    pub fn open_approvals(&self) -> Result<Vec<(ApprovalId, SessionId, Provenance)>, Error> {
        let sql = "SELECT id, session, coalesce(shown -> 'source', '\"own\"') FROM approvals
                   WHERE decision IS NULL";
        self.run(|db| rows(db, sql, [], |row| Ok((row.get(0)?, row.get(1)?, decode(row, 2)?))))
    }

    pub fn decision(&self, id: ApprovalId) -> Result<Option<Decision>, Error> {
        let sql = "SELECT decision FROM approvals WHERE id = ? AND decision IS NOT NULL";
        self.run(|db| db.query_row(sql, [id], |row| decode(row, 0)).optional())
    }

    /// One page of decisions, from this approval on.
    pub fn decisions_from(
        &self,
        id: ApprovalId,
        with_outside: bool,
    ) -> Result<Vec<Decided>, Error> {
        let sql = "SELECT shown, decided_at, decision FROM approvals
                   WHERE id >= ? AND decision IS NOT NULL
                   AND (? OR shown ->> 'source' IS NOT 'outside') ORDER BY id LIMIT 100";
        self.run(|db| rows(db, sql, (id, with_outside), decided))
    }

    /// The decisions that a person made, newest first.
    pub fn latest_decisions_of_user(&self, most: u32) -> Result<Vec<Decided>, Error> {
        let sql = "SELECT shown, decided_at, decision FROM approvals
                   WHERE decision ->> 'by' IN ('deck', 'command_line') ORDER BY id DESC LIMIT ?";
        self.run(|db| rows(db, sql, [most], decided))
    }
}
