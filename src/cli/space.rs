//! The room that the data folder takes: `gc`, and the words for `doctor`.

use std::cmp::Reverse;
use std::io::{self, IsTerminal};

use anyhow::{Result, bail};
use jiff::{SignedDuration, Timestamp};

use super::args::Form;
use super::output::{agrees, print_json, print_table, remark};
use crate::api::objects::CheckpointsObject;
use crate::api::{SessionUsage, Usage, request};
use crate::client::Link;
use crate::text::{bytes, count, local_time};

/// `gc` takes the checkpoints of a session that has been unused for this long.
pub const OLD_DAYS: u16 = 14;
const LARGEST_SHOWN: usize = 3;
/// A session of less than this is not worth naming.
const LARGE: u64 = 1_000_000;

/// A worktree needs its checkpoints to tell work from set-up, so those are never old.
fn old_checkpoints(usage: &Usage, days: u16, now: Timestamp) -> Vec<&SessionUsage> {
    let cutoff = now - SignedDuration::from_hours(24 * i64::from(days));
    let is_old = |it: &&SessionUsage| {
        it.checkpoints > 0
            && !it.is_live
            && !it.has_worktree
            && (it.name.is_none() || it.last_used <= cutoff)
    };
    usage.sessions.iter().filter(is_old).collect()
}

fn total(sessions: &[&SessionUsage]) -> String {
    bytes(sessions.iter().map(|session| session.checkpoints).sum())
}

pub async fn gc(hub: &Link, days: u16, yes: bool, form: Form) -> Result<()> {
    let usage = hub.call(request::Usage {}).await?;
    let old = old_checkpoints(&usage, days, Timestamp::now());
    if !form.json {
        let row = |it: &&SessionUsage| {
            let name = it.name.clone().unwrap_or_else(|| "(not in the journal)".into());
            vec![it.id.to_string(), name, local_time(it.last_used), bytes(it.checkpoints)]
        };
        print_table(&[">ID", "NAME", "LAST USED", ">CHECKPOINTS"], old.iter().map(row))?;
    }
    let what = format!("the checkpoints of {} ({})", count(old.len(), "session"), total(&old));
    let question = format!("Remove {what}? Their turns can then not be shown or undone.");
    let can_ask = !old.is_empty() && !form.json && io::stdin().is_terminal();
    let removes = yes || can_ask && agrees(&question)?;
    let (mut objects, mut kept) = (Vec::new(), 0);
    for session in &old {
        let mut removed = false;
        if removes {
            match hub.call(request::DropCheckpoints { session: session.id }).await {
                Ok(()) => removed = true,
                Err(cause) => {
                    kept += 1;
                    remark(&format!("Session {} keeps its checkpoints. {cause:#}", session.id));
                }
            }
        }
        objects.push(CheckpointsObject::new(session, removed));
    }
    if form.json {
        print_json(&objects)?;
    }
    if kept > 0 {
        bail!("The checkpoints of {} could not be removed", count(kept, "session"));
    }
    remark(&if old.is_empty() {
        let younger = old_checkpoints(&usage, 0, Timestamp::now());
        let hint = format!(" `--days 0` lists {} that are younger.", total(&younger));
        let hint = if younger.is_empty() { "" } else { &hint };
        format!("No checkpoints have been unused for {}.{hint}", count(days.into(), "day"))
    } else if removes {
        format!("Removed {what}.")
    } else {
        format!("Nothing was removed. To remove {what}, add --yes.")
    });
    Ok(())
}

/// One line for the folder, then its largest sessions and how to free room.
pub fn describe(usage: &Usage) -> String {
    let Usage { journal, checkpoints, worktrees, logs, free, .. } = *usage;
    let parts = [
        ("journal", journal),
        ("checkpoints", checkpoints),
        ("worktrees", worktrees),
        ("logs", logs),
    ];
    let whole = bytes(parts.iter().map(|(_, size)| size).sum());
    let parts = parts.map(|(name, size)| format!("{name} {}", bytes(size))).join(", ");
    let free = free.map(|free| format!("; {} free", bytes(free))).unwrap_or_default();
    let mut lines = vec![format!("{whole}: {parts}{free}")];
    let size = |session: &SessionUsage| session.transcript + session.checkpoints;
    let mut large = Vec::from_iter(usage.sessions.iter().filter(|session| size(session) >= LARGE));
    large.sort_by_key(|session| Reverse(size(session)));
    for session in large.iter().take(LARGEST_SHOWN) {
        lines.push(format!(
            "session {} ({}): transcript {}, checkpoints {}",
            session.id,
            session.name.as_deref().unwrap_or("not in the journal"),
            bytes(session.transcript),
            bytes(session.checkpoints)
        ));
    }
    let old = old_checkpoints(usage, OLD_DAYS, Timestamp::now());
    if !old.is_empty() {
        lines.push(format!("`watchdeck gc` frees {} of old checkpoints.", total(&old)));
    }
    if !large.is_empty() {
        lines.push("`watchdeck rm ID` deletes a stopped session.".into());
    }
    lines.join("\n")
}

#[test]
fn checkpoints_are_old_only_if_nothing_can_need_them_soon() {
    let now = Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * 20);
    let old = SessionUsage { name: Some("a".into()), checkpoints: 1, ..SessionUsage::default() };
    let is_old = |session, days| {
        old_checkpoints(&Usage { sessions: vec![session], ..Usage::default() }, days, now).len()
            == 1
    };
    assert!(is_old(old.clone(), 20) && !is_old(old.clone(), 21));
    assert!(is_old(SessionUsage { name: None, ..old.clone() }, 21));
    assert!(!is_old(SessionUsage { is_live: true, ..old.clone() }, 0));
    assert!(!is_old(SessionUsage { has_worktree: true, ..old.clone() }, 0));
    assert!(!is_old(SessionUsage { checkpoints: 0, ..old }, 0));
}
