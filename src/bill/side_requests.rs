//! Claude logs no line for a title or a compaction. Their tokens are what its running total has
//! gained beyond the lines. Wherever that is in doubt, this counts less and never more.

use std::collections::BTreeMap;

use rusqlite::Connection;

use super::found::Response;
use super::store::each_response;
use crate::cost::Tokens;

/// `--by sub-agent` shows them under this name.
const NAME: &str = "side requests";

struct Total {
    thread: i64,
    at: i64,
    is_never_ours: bool,
    by_model: BTreeMap<String, Tokens>,
}

fn sum(by_model: &BTreeMap<String, Tokens>) -> Tokens {
    by_model.values().fold(Tokens::default(), |sum, tokens| sum + *tokens)
}

/// Input is kept without the cached tokens here, so that each count can be compared on its own.
fn apart(tokens: Tokens) -> Tokens {
    Tokens { input: tokens.fresh(), reasoning: 0, ..tokens }
}

/// All totals that count from this time, oldest first. Those of a thread's forks are among them,
/// unless a fork has only repeated its parent's.
fn totals(db: &Connection, counted_since: i64) -> rusqlite::Result<Vec<Total>> {
    let mut rows = db.prepare_cached(
        "SELECT thread, at, never_ours, by_model FROM running_totals
         WHERE counted_since = ?
         AND EXISTS (SELECT 1 FROM responses WHERE thread = running_totals.thread) ORDER BY at",
    )?;
    let rows = rows.query_map([counted_since], |row| {
        let listed: Vec<(String, Tokens)> =
            serde_json::from_str(row.get_ref(3)?.as_str()?).unwrap_or_default();
        let mut by_model = BTreeMap::new();
        for (model, tokens) in listed {
            add(&mut by_model, model, apart(tokens));
        }
        Ok(Total { thread: row.get(0)?, at: row.get(1)?, is_never_ours: row.get(2)?, by_model })
    })?;
    rows.collect()
}

fn add(by_model: &mut BTreeMap<String, Tokens>, model: String, tokens: Tokens) {
    let sum = by_model.entry(model).or_default();
    *sum = *sum + tokens;
}

/// Sub-agents answer on after the last line before a total, so its run lasts until the next line.
fn end_of_run(db: &Connection, total: &Total) -> rusqlite::Result<i64> {
    let mut next = db.prepare_cached(
        "SELECT min(at) FROM responses WHERE thread = ? AND at > ? AND sub_agent IS NULL",
    )?;
    let next: Option<i64> = next.query_row([total.thread, total.at], |row| row.get(0))?;
    Ok(next.unwrap_or(i64::MAX))
}

/// One response for each run of the thread and model, with what no line accounts for.
pub fn of_thread(db: &Connection, thread: i64) -> rusqlite::Result<Vec<Response>> {
    let mut starts =
        db.prepare_cached("SELECT DISTINCT counted_since FROM running_totals WHERE thread = ?")?;
    let mut responses = Vec::new();
    for counted_since in starts.query_map([thread], |row| row.get(0))? {
        let counted_since = counted_since?;
        let totals = totals(db, counted_since)?;
        let (mut begin, mut previous) = (counted_since, None);
        for total in totals.iter().filter(|total| total.thread == thread) {
            // A fork's total starts from one of its parent's, and at most from the largest.
            let size = |it: &&Total| (sum(&it.by_model).total(), it.at);
            let smaller = totals.iter().filter(|it| it.thread != thread && size(it) < size(&total));
            let before = previous.replace(total).or_else(|| smaller.max_by_key(size));
            let mut known = before.map(|before| before.by_model.clone()).unwrap_or_default();
            let end = end_of_run(db, total)?;
            each_response(db, thread, begin..end, |response| {
                add(&mut known, response.model.unwrap_or_default(), apart(response.tokens));
            })?;
            begin = end;
            responses.extend(remainder(total, &known));
        }
    }
    Ok(responses)
}

fn remainder(total: &Total, known: &BTreeMap<String, Tokens>) -> Vec<Response> {
    // A gateway may give a model another name in the lines, so the sum over all models bounds each.
    let mut left = sum(&total.by_model) - sum(known);
    let mut responses = Vec::new();
    for (model, tokens) in &total.by_model {
        let excess = *tokens - known.get(model).copied().unwrap_or_default();
        let share = excess - (excess - left);
        left = left - share;
        let input = share.input + share.cache_read + share.cache_write;
        responses.push(Response {
            millisecond: total.at,
            sub_agent: Some(NAME.into()),
            model: Some(model.clone()),
            tokens: Tokens { input, ..share },
            is_never_ours: total.is_never_ours,
            ..Response::default()
        });
    }
    responses.retain(|response| response.tokens.total() > 0);
    responses
}
