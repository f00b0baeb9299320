//! What the record of decisions teaches: the rules that would have given the user's own answers.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::session::Record;
use crate::config::home_dir;
use crate::journal::{Error, Journal};
use crate::rules::{self, Answered, Lesson, Place, Requested, Rule};
use crate::session::{Decided, Shown};

/// Habits change, and each decision is judged again against the disk.
const RECENT_DECISIONS: u32 = 2_000;

/// Blocks while it reads the journal and the sessions' folders.
pub fn learn(journal: &Journal, in_force: &[Rule], own: &[PathBuf]) -> Result<Vec<Lesson>, Error> {
    let home = home_dir();
    let site = |record: Record| {
        let (folder, project) = (&record.identity.cwd, record.workspace.work.project);
        // A worktree that has gone had the same files as its project.
        let folder = if folder.is_dir() { folder } else { &project };
        let place = Place::new(folder, home.as_deref(), own, false).in_project(&project);
        (record.identity.id.to_string(), (Arc::new(place), project))
    };
    let sites: HashMap<_, _> = journal.sessions(false)?.into_iter().map(site).collect();
    let answered = |Decided { shown, decision, .. }| {
        let (place, project) = sites.get(&shown.session).cloned()?;
        Some(Answered {
            requested: requested(shown)?,
            place,
            project,
            was_accepted: decision.allowed,
        })
    };
    let decisions = journal.latest_decisions_of_user(RECENT_DECISIONS)?;
    Ok(rules::learn(in_force, &Vec::from_iter(decisions.into_iter().filter_map(answered))))
}

fn requested(shown: Shown) -> Option<Requested> {
    match shown.kind.as_str() {
        "command" => {
            let cwd = shown.detail.and_then(|it| Some(it.strip_prefix("in ")?.to_owned()));
            Some(Requested::Command { text: shown.command?, cwd })
        }
        "edit" => Some(Requested::Edit(edited_files(&shown.diff?))),
        "mcp" => {
            let (server, tool) = shown.title.split_once('/')?;
            Some(Requested::Mcp { server: server.into(), tool: tool.into() })
        }
        _ => None,
    }
}

/// The files that a unified diff's headers name. No line of a hunk begins as a header does.
fn edited_files(diff: &str) -> Vec<String> {
    let headers = diff.lines().filter_map(|line| line.strip_prefix("diff --git "));
    let names = headers.flat_map(|names| names.trim_start_matches("a/").split(" b/"));
    names.map(str::to_owned).collect()
}
