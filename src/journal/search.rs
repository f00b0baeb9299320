//! Search. Words are indexed in the hub's quiet moments, never while text streams.

use std::collections::HashSet;

use rusqlite::{Row, params};

use super::read::rows;
use super::write::execute;
use super::{Error, Journal};
use crate::session::{Hit, Position, SessionId};

/// How many parts one step indexes, which keeps it to a few milliseconds.
const INDEX_STEP: u32 = 16;
const MAX_HITS: usize = 200;
const EXCERPT_BEFORE: usize = 30;
const EXCERPT_LENGTH: usize = 120;

const HITS: &str = "SELECT session, name, item, part, parts.text,
    (SELECT head.meta ->> 'at' FROM parts AS head
     WHERE head.session = parts.session AND head.item = parts.item AND head.part = 0)
    FROM parts JOIN sessions ON sessions.id = session";
const OUTSIDE_SESSIONS: &str = "SELECT id FROM sessions
    WHERE iif(json_valid(record), record ->> '$.outside.terminal', NULL) IS NOT NULL";

impl Journal {
    /// Indexes a little, and tells whether there may be more to do.
    pub fn index_some(&self) -> Result<bool, Error> {
        let sql = "SELECT id, text FROM parts WHERE NOT indexed LIMIT ?";
        let read = |row: &Row| {
            Ok((row.get(0)?, distinct_words(&String::from_utf8_lossy(row.get_ref(1)?.as_bytes()?))))
        };
        let parts: Vec<(i64, String)> = self.run(|db| rows(db, sql, [INDEX_STEP], read))?;
        // Search works without the index, which must not take the last room.
        if parts.is_empty() || self.is_room_tight() {
            return Ok(false);
        }
        self.grow(|db| {
            for (id, words) in &parts {
                execute(db, "REPLACE INTO words (rowid, text) VALUES (?, ?)", params![id, words])?;
                execute(db, "UPDATE parts SET indexed = 1 WHERE id = ?", [id])?;
            }
            Ok(true)
        })
    }

    /// The newest parts of any session that hold every word of the query, in any letter case.
    pub fn search(&self, query: &str, with_outside: bool) -> Result<Vec<Hit>, Error> {
        let terms: Vec<String> = query.split_whitespace().map(str::to_lowercase).collect();
        let words = terms.iter().flat_map(|term| trigrams(term)).collect::<Vec<_>>().join(" ");
        let filter = match words.is_empty() {
            true => "? = ''",
            false => {
                "parts.id IN (SELECT rowid FROM words WHERE words MATCH ? UNION SELECT id FROM parts WHERE NOT indexed)"
            }
        };
        let listed = format!("(? OR session NOT IN ({OUTSIDE_SESSIONS}))");
        let sql = format!("{HITS} WHERE {filter} AND {listed} ORDER BY parts.id DESC");
        self.scan(&sql, params![words, with_outside], &terms, MAX_HITS)
    }

    /// The nearest part of one session that holds the text, before or after a position.
    pub fn find(
        &self,
        session: SessionId,
        text: &str,
        from: Position,
        backward: bool,
    ) -> Result<Option<Hit>, Error> {
        let range = if backward {
            "< (?, ?) ORDER BY item DESC, part DESC"
        } else {
            "> (?, ?) ORDER BY item, part"
        };
        let sql = format!("{HITS} WHERE session = ? AND (item, part) {range}");
        Ok(self.scan(&sql, (session, from.item, from.part), &[text.to_lowercase()], 1)?.pop())
    }

    fn scan(
        &self,
        sql: &str,
        values: impl rusqlite::Params,
        terms: &[String],
        most: usize,
    ) -> Result<Vec<Hit>, Error> {
        self.run(|db| {
            let mut query = db.prepare_cached(sql)?;
            let hits = query.query_map(values, |row| hit(row, terms))?;
            hits.filter_map(Result::transpose).take(most).collect()
        })
    }
}

/// No trigram that is looked up spans a space, so each word is indexed only once.
fn distinct_words(text: &str) -> String {
    let mut seen = HashSet::with_capacity(256);
    let words = text.split_ascii_whitespace().filter(|word| word.len() >= 3 && seen.insert(*word));
    Vec::from_iter(words).join(" ")
}

/// What the index must hold for a term to occur, also inside a word. The index only narrows the
/// scan, so letters whose case it might fold in another way than we do are left out.
fn trigrams(term: &str) -> Vec<String> {
    let is_plain = |c: &char| c.is_ascii_graphic() || c.is_alphabetic() && !c.is_lowercase();
    let characters: Vec<char> = term.chars().collect();
    let plain = characters.windows(3).filter(|three| three.iter().all(is_plain));
    plain.map(|three| format!("\"{}\"", String::from_iter(three).replace('"', "\"\""))).collect()
}

fn hit(row: &Row, terms: &[String]) -> rusqlite::Result<Option<Hit>> {
    let text = row.get_ref(4)?.as_str()?;
    let lower = text.to_lowercase();
    let Some(first) = terms.first().filter(|_| terms.iter().all(|term| lower.contains(term)))
    else {
        return Ok(None);
    };
    let line = text.lines().find(|line| line.to_lowercase().contains(first)).unwrap_or(text).trim();
    let lower = line.to_lowercase();
    let column = lower[..lower.find(first).unwrap_or_default()].chars().count();
    let skipped = column.saturating_sub(EXCERPT_BEFORE);
    let shown: String = line.chars().skip(skipped).take(EXCERPT_LENGTH).collect();
    Ok(Some(Hit {
        session: row.get(0)?,
        name: row.get(1)?,
        at: Position { item: row.get(2)?, part: row.get(3)? },
        excerpt: format!("{}{shown}", if skipped > 0 { "…" } else { "" }),
        time: row.get_ref(5)?.as_str_or_null()?.and_then(|at| at.parse().ok()),
    }))
}
