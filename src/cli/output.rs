//! All that the command line prints goes through here, so no agent's control byte gets out.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use crate::cost::Totals;
use crate::journal::Hit;
use crate::session::{Header, Outcome};
use crate::text::{clean, printable, width};

pub fn print(text: &str) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", printable(text))?)
}

/// A message for the person, on stderr.
pub fn remark(text: &str) {
    writeln!(io::stderr(), "{}", printable(text)).ok();
}

/// One line of JSON. Characters that a terminal would obey are escaped, so that none is lost.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    let mut line = String::new();
    for character in serde_json::to_string(value)?.chars() {
        match character {
            '\u{7f}'..='\u{9f}'
            | '\u{61c}'
            | '\u{200e}'
            | '\u{200f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}' => {
                line += &format!("\\u{:04x}", u32::from(character));
            }
            _ => line.push(character),
        }
    }
    Ok(writeln!(io::stdout(), "{line}")?)
}

/// A heading that starts with `>` is that of a right-aligned column. No rows print nothing.
pub fn print_table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Result<()> {
    let mut lines = vec![
        headings.iter().map(|name| name.trim_start_matches('>').to_owned()).collect::<Vec<_>>(),
    ];
    lines.extend(
        rows.into_iter().map(|row| row.iter().map(|cell| clean(cell).into_owned()).collect()),
    );
    if lines.len() == 1 {
        return Ok(());
    }
    let widest =
        |column: usize| lines.iter().map(|line| width(&line[column])).max().unwrap_or_default();
    let widths: Vec<usize> = (0..headings.len()).map(widest).collect();
    for line in &lines {
        let cells = line.iter().zip(&widths).zip(headings).map(|((cell, widest), heading)| {
            let padding = " ".repeat(widest - width(cell));
            if heading.starts_with('>') { padding + cell } else { format!("{cell}{padding}") }
        });
        print(cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

pub fn tokens_object(totals: &Totals) -> Value {
    let mut tokens = json!(totals.tokens);
    tokens["partial"] = totals.partial.into();
    tokens
}

pub fn cost_object(totals: &Totals) -> Value {
    let other = totals.other.iter().map(|(unit, sum)| (unit, sum.units()));
    json!({
        "usd": totals.priced().map(|usd| usd.units()),
        "source": totals.source(),
        "partial": totals.unpriced > 0,
        "other": other.collect::<Value>(),
    })
}

pub fn hit_object(hit: &Hit) -> Value {
    json!({"session": hit.session.to_string(), "name": hit.name, "item": hit.at.item, "text": hit.excerpt})
}

pub fn session_object(header: &Header) -> Value {
    let (outcome, error) = match &header.outcome {
        Some(Outcome::Completed) => (Some("completed"), None),
        Some(Outcome::Interrupted) => (Some("interrupted"), None),
        Some(Outcome::Failed(cause)) => (Some("failed"), Some(cause)),
        None => (None, None),
    };
    let work = &header.work;
    json!({
        "id": header.id.to_string(),
        "name": header.name,
        "agent": header.agent,
        "model": header.model,
        "cwd": header.cwd,
        "pending": header.pending.len(),
        "thread": header.thread,
        "agent_version": header.agent_version,
        "pid": header.pid,
        "last_completed_at": header.last_completed_at,
        "state": header.state,
        "tokens": tokens_object(&header.totals),
        "cost": cost_object(&header.totals),
        "topic": header.topic,
        "mode": header.mode.name,
        "created_at": header.created_at,
        "turns": header.turns,
        "queued": header.queue.len(),
        "parked": header.parked,
        "outcome": outcome,
        "error": header.failure.as_ref().or(error),
        "context": header.context,
        "budget": {"usd": header.budget.usd.map(|usd| usd.units()), "tokens": header.budget.tokens},
        "held": header.held,
        "activity": header.activity,
        "fallback": header.fallback_on_offer(),
        "branch": work.branch,
        "group": work.group.map(|first| first.to_string()),
        "changes": work.size,
        "seconds": work.millis as f64 / 1000.0,
        "check": work.check.as_ref().map(|check| json!({"command": check.command, "result": check.word()})),
    })
}
