//! Who descends from whom.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::table::{self, Row};
use super::{ADOPTS_ORPHANS, Mark};

/// The process and those of its ancestors that can be seen, unless it has gone or we have no
/// descriptor to look with.
pub fn lineage(pid: u32) -> Option<Vec<u32>> {
    let walk = || {
        let mut line = vec![pid];
        while line.len() < 4096 {
            match table::row(*line.last()?).map(|row| row.parent) {
                Ok(Some(parent)) => line.push(parent),
                Err(error) if super::is_descriptor_shortage(&error) => return None,
                _ => break,
            }
        }
        Some(line)
    };
    // An ancestor that exits during a walk cuts it short, so two walks must agree.
    let (line, _) = (0..16).map(|_| (walk(), walk())).find(|(a, b)| a == b)?;
    line.filter(|line| line.len() > 1)
}

/// The word that follows a process's program on its command line.
pub fn first_argument(pid: u32) -> io::Result<Option<String>> {
    Ok(table::words(pid)?.into_iter().nth(1))
}

/// One process. Its start tells it from a later one with the same id.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    /// On Linux it is in ticks since the system booted.
    pub started: Option<u64>,
}

impl Process {
    pub fn with_id(pid: u32) -> Process {
        Process { pid, started: table::row(pid).ok().and_then(|row| row.started) }
    }

    pub fn all() -> impl Iterator<Item = Process> {
        table::all().into_iter().map(|Row { pid, started, .. }| Process { pid, started })
    }

    pub fn is_running(self) -> bool {
        let Some(pid) = i32::try_from(self.pid).ok().and_then(rustix::process::Pid::from_raw)
        else {
            return false;
        };
        match table::row(self.pid) {
            Ok(row) => !row.is_zombie && (self.started.is_none() || self.started == row.started),
            Err(_) => rustix::process::test_kill_process(pid).is_ok(),
        }
    }

    /// Its command line, from the program on.
    pub fn words(self) -> Vec<String> {
        table::words(self.pid).unwrap_or_default()
    }

    /// A variable of the environment that it started with.
    pub fn variable(self, name: &str) -> Option<String> {
        let value = |entry: &String| Some(entry.strip_prefix(name)?.strip_prefix('=')?.to_owned());
        table::environment(self.pid).iter().find_map(value)
    }

    pub fn folder(self) -> Option<PathBuf> {
        table::folder(self.pid)
    }
}

/// What the commands of one terminal or one script may have in common. What is unknown is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ProcessFamily {
    pub session: Option<u32>,
    pub group: Option<u32>,
    pub parent: Option<u32>,
}

impl ProcessFamily {
    pub fn of(pid: u32) -> ProcessFamily {
        ProcessFamily::in_row(table::row(pid).unwrap_or_default())
    }

    fn in_row(Row { session, group, parent, .. }: Row) -> ProcessFamily {
        // Every leader outside our container has the id 0.
        let [session, group] = [session, group].map(|id| id.filter(|&id| id > 0));
        // Unrelated daemons all have the first process as their parent.
        ProcessFamily { session, group, parent: parent.filter(|&parent| parent > 1) }
    }

    pub fn shares_terminal_with(self, other: ProcessFamily) -> bool {
        self.session == other.session && (self.session.is_some() || self.is_sibling_of(other))
    }

    /// A script's commands share its group, unless it gives each a session of its own. An
    /// interactive shell gives each command a group, and keeps them in its session.
    pub fn shares_script_with(self, other: ProcessFamily) -> bool {
        self.group == other.group && (self.group.is_some() || self.is_sibling_of(other))
            || self.is_sibling_of(other) && self.session != other.session
    }

    fn is_sibling_of(self, other: ProcessFamily) -> bool {
        self.parent.is_some() && self.parent == other.parent
    }
}

/// Whether an agent has a command running. Agents give each its own process session.
pub fn runs_a_command(agent: u32) -> bool {
    let Ok(Row { parent: Some(keeper), .. }) = table::row(agent) else { return false };
    let orphans = Mark::of(agent).filter(|_| !ADOPTS_ORPHANS).map(Mark::bearers);
    let mut all = descendants(keeper).into_iter().chain(orphans.unwrap_or_default());
    all.any(|pid| table::row(pid).is_ok_and(|row| row.session.is_some_and(|id| id != keeper)))
}

pub fn descendants(root: u32) -> Vec<u32> {
    let family = family_of(|pid| pid == root).into_iter().map(|row| row.pid);
    family.filter(|pid| *pid != root).collect()
}

/// The processes that pass a test, and all that descend from them.
pub(super) fn family_of(is_root: impl Fn(u32) -> bool) -> Vec<Row> {
    let (mut found, others): (Vec<Row>, _) =
        table::all().into_iter().partition(|it| is_root(it.pid));
    let mut children: HashMap<Option<u32>, Vec<Row>> = HashMap::new();
    for row in others {
        children.entry(row.parent).or_default().push(row);
    }
    let mut next = 0;
    while let Some(row) = found.get(next) {
        found.extend(children.remove(&Some(row.pid)).unwrap_or_default());
        next += 1;
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_that_are_led_from_outside_a_container_are_related_only_by_a_parent() {
        let child_of = |parent| {
            let row =
                Row { parent: Some(parent), group: Some(0), session: Some(0), ..Row::default() };
            ProcessFamily::in_row(row)
        };
        for (one, other, are_related) in [(0, 0, false), (7, 8, false), (7, 7, true)] {
            let (one, other) = (child_of(one), child_of(other));
            assert_eq!(one.shares_script_with(other), are_related);
            assert_eq!(one.shares_terminal_with(other), are_related);
        }
    }
}
