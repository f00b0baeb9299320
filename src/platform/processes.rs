//! Who descends from whom. Without `/proc`, nothing is known.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const STATE: usize = 0;
const PARENT: usize = 1;
#[cfg(target_os = "linux")]
const GROUP: usize = 2;
const SESSION: usize = 3;
const STARTED: usize = 19;

fn parent(pid: u32) -> Option<u32> {
    stat_field(pid, PARENT)
}

fn stat_field<T: FromStr>(pid: u32, index: usize) -> Option<T> {
    field_of(&read_stat(pid).ok()?, index)
}

fn read_stat(pid: u32) -> io::Result<Vec<u8>> {
    std::fs::read(format!("/proc/{pid}/stat"))
}

fn field_of<T: FromStr>(stat: &[u8], index: usize) -> Option<T> {
    // The name before it may hold any bytes, brackets too.
    let after_name = &stat[stat.iter().rposition(|&byte| byte == b')')? + 1..];
    str::from_utf8(after_name).ok()?.split_whitespace().nth(index)?.parse().ok()
}

/// The process and those of its ancestors that can be seen, unless it has gone or we have no
/// descriptor to look with.
pub fn lineage(pid: u32) -> Option<Vec<u32>> {
    let walk = || {
        let mut line = vec![pid];
        while line.len() < 4096 {
            match read_stat(*line.last()?).map(|stat| field_of(&stat, PARENT)) {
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
pub fn first_argument(pid: u32) -> io::Result<Option<Vec<u8>>> {
    let words = std::fs::read(format!("/proc/{pid}/cmdline"))?;
    Ok(words.split(|&byte| byte == 0).nth(1).map(<[u8]>::to_vec))
}

/// One process. Its start tells it from a later one with the same id.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    /// In the system's ticks since it booted, where that can be read.
    pub started: Option<u64>,
}

impl Process {
    pub fn with_id(pid: u32) -> Process {
        Process { pid, started: stat_field(pid, STARTED) }
    }

    pub fn all() -> impl Iterator<Item = Process> {
        all_processes().map(Process::with_id)
    }

    pub fn is_running(self) -> bool {
        let Some(pid) = i32::try_from(self.pid).ok().and_then(rustix::process::Pid::from_raw)
        else {
            return false;
        };
        match read_stat(self.pid) {
            Ok(stat) => {
                let is_the_same =
                    self.started.is_none_or(|it| field_of(&stat, STARTED) == Some(it));
                is_the_same && field_of(&stat, STATE) != Some('Z')
            }
            Err(_) => rustix::process::test_kill_process(pid).is_ok(),
        }
    }

    /// Its command line, from the program on.
    pub fn words(self) -> Vec<String> {
        self.list("cmdline")
    }

    /// A variable of the environment that it started with.
    pub fn variable(self, name: &str) -> Option<String> {
        let value = |entry: &String| Some(entry.strip_prefix(name)?.strip_prefix('=')?.to_owned());
        self.list("environ").iter().find_map(value)
    }

    pub fn folder(self) -> Option<PathBuf> {
        std::fs::read_link(format!("/proc/{}/cwd", self.pid)).ok()
    }

    fn list(self, name: &str) -> Vec<String> {
        let bytes = std::fs::read(format!("/proc/{}/{name}", self.pid)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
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
    /// `getsid` cannot be used, since rustix takes the 0 of a leader outside our namespace for a bug.
    #[cfg(target_os = "linux")]
    pub fn of(pid: u32) -> ProcessFamily {
        ProcessFamily {
            session: stat_field(pid, SESSION),
            group: stat_field(pid, GROUP),
            // Unrelated daemons all have the first process as their parent.
            parent: parent(pid).filter(|&parent| parent > 1),
        }
    }

    #[cfg(not(target_os = "linux"))]
    pub fn of(pid: u32) -> ProcessFamily {
        use rustix::process::{Pid, getpgid, getsid};
        let process = i32::try_from(pid).ok().and_then(Pid::from_raw);
        let leader = |find: fn(Option<Pid>) -> rustix::io::Result<Pid>| {
            Some(find(Some(process?)).ok()?.as_raw_nonzero().get().unsigned_abs())
        };
        ProcessFamily { session: leader(getsid), group: leader(getpgid), parent: None }
    }

    pub fn shares_terminal_with(self, other: ProcessFamily) -> bool {
        self.session.is_some() && self.session == other.session
    }

    /// A script's commands share its group, unless it gives each a session of its own. An
    /// interactive shell gives each command a group, and keeps them in its session.
    pub fn shares_script_with(self, other: ProcessFamily) -> bool {
        let has_same_parent = self.parent.is_some() && self.parent == other.parent;
        self.group.is_some() && self.group == other.group
            || has_same_parent && self.session != other.session
    }
}

/// Whether an agent has a command running. Agents give each its own process session.
pub fn runs_a_command(agent: u32) -> bool {
    let Some(keeper) = parent(agent) else { return false };
    descendants(keeper)
        .into_iter()
        .any(|pid| stat_field(pid, SESSION).is_some_and(|id: u32| id != keeper))
}

pub(super) fn all_processes() -> impl Iterator<Item = u32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

pub fn descendants(root: u32) -> Vec<u32> {
    family_of(vec![root]).split_off(1)
}

/// These processes and their descendants, but for those that have ended and wait to be reaped.
pub(super) fn with_descendants(roots: Vec<u32>) -> Vec<u32> {
    let is_running = |pid: &u32| stat_field(*pid, STATE).is_some_and(|state: char| state != 'Z');
    family_of(roots).into_iter().filter(is_running).collect()
}

fn family_of(mut found: Vec<u32>) -> Vec<u32> {
    let mut children: HashMap<u32, Vec<u32>> = HashMap::new();
    for pid in all_processes().filter(|pid| !found.contains(pid)) {
        if let Some(parent) = parent(pid) {
            children.entry(parent).or_default().push(pid);
        }
    }
    let mut next = 0;
    while let Some(pid) = found.get(next) {
        found.extend(children.remove(pid).unwrap_or_default());
        next += 1;
    }
    found
}
