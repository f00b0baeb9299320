//! Who descends from whom, and where our own program is. Without `/proc`, nothing is known.

use std::collections::HashMap;
use std::path::PathBuf;

const PARENT: usize = 1;
#[cfg(target_os = "linux")]
const GROUP: usize = 2;
const SESSION: usize = 3;

fn parent(pid: u32) -> Option<u32> {
    stat_field(pid, PARENT)
}

fn stat_field(pid: u32, index: usize) -> Option<u32> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name before it may hold any bytes, brackets too.
    let after_name = &stat[stat.iter().rposition(|&byte| byte == b')')? + 1..];
    str::from_utf8(after_name).ok()?.split_whitespace().nth(index)?.parse().ok()
}

/// The process and those of its ancestors that can be seen, unless it has gone.
pub fn lineage(pid: u32) -> Option<Vec<u32>> {
    let walk = || -> Vec<u32> {
        std::iter::successors(Some(pid), |&pid| parent(pid)).take(4096).collect()
    };
    // An ancestor that exits during a walk cuts it short, so two walks must agree.
    (0..16)
        .map(|_| (walk(), walk()))
        .find(|(a, b)| a == b)
        .map(|(line, _)| line)
        .filter(|line| line.len() > 1)
}

/// The word that follows a process's program on its command line.
pub fn first_argument(pid: u32) -> Option<Vec<u8>> {
    let words = std::fs::read(format!("/proc/{pid}/cmdline")).ok()?;
    words.split(|&byte| byte == 0).nth(1).map(<[u8]>::to_vec)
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
        .any(|pid| stat_field(pid, SESSION).is_some_and(|id| id != keeper))
}

pub fn descendants(root: u32) -> Vec<u32> {
    let mut children: HashMap<u32, Vec<u32>> = HashMap::new();
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let pid = entry.file_name().to_str().and_then(|name| name.parse().ok());
        if let Some((pid, parent)) = pid.and_then(|pid| Some((pid, parent(pid)?))) {
            children.entry(parent).or_default().push(pid);
        }
    }
    let mut found = children.remove(&root).unwrap_or_default();
    let mut next = 0;
    while let Some(pid) = found.get(next) {
        found.extend(children.remove(pid).unwrap_or_default());
        next += 1;
    }
    found
}

/// This very program, also after an upgrade has replaced its file.
pub fn own_program() -> PathBuf {
    let on_disk = std::env::current_exe().ok().filter(|path| path.exists());
    on_disk.unwrap_or_else(|| "/proc/self/exe".into())
}
