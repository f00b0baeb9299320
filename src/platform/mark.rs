//! A mark that all descendants of a keeper inherit, so that they can be found without it.
//!
//! On Linux the mark is a random value of the limit on file locks, which has not been enforced since
//! 2.4. Unlike a variable or a descriptor, it survives `env -i`, `setsid` and a daemon's clean-up.
//! macOS has no such limit, so there it is a variable.

use std::hash::{BuildHasher, RandomState};
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::processes::family_of;

/// Its lower half is the process id of the keeper's hub.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark(u64);

impl Mark {
    /// Marks what this keeper starts with the command.
    pub fn put_on(command: &mut Command) -> Option<Mark> {
        let random = RandomState::new().hash_one(std::process::id()) >> 2 | 1 << 62;
        let value = random >> 32 << 32 | u64::from(std::os::unix::process::parent_id());
        carrier::put(value, command).then_some(Mark(value))
    }

    pub fn of(pid: u32) -> Option<Mark> {
        carrier::read(pid).map(Mark)
    }

    /// Whether a keeper of this very process has put it.
    pub fn is_of_this_hub(self) -> bool {
        self.0 >> 62 == 1 && self.0 as u32 == std::process::id()
    }

    /// The living processes that have the mark, and those that descend from one of them.
    pub fn bearers(self) -> Vec<u32> {
        let family = family_of(|pid| Mark::of(pid) == Some(self)).into_iter();
        family.filter(|row| !row.is_zombie).map(|row| row.pid).collect()
    }
}

#[cfg(target_os = "linux")]
mod carrier {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    pub fn put(value: u64, _: &mut std::process::Command) -> bool {
        let marked = Rlimit { current: Some(value), ..getrlimit(Resource::Locks) };
        setrlimit(Resource::Locks, marked).is_ok()
    }

    pub fn read(pid: u32) -> Option<u64> {
        let limits = std::fs::read_to_string(format!("/proc/{pid}/limits")).ok()?;
        let values = limits.lines().find_map(|line| line.strip_prefix("Max file locks"))?;
        values.split_whitespace().next()?.parse().ok()
    }
}

#[cfg(not(target_os = "linux"))]
mod carrier {
    const VARIABLE: &str = "WATCHDECK_MARK";

    pub fn put(value: u64, command: &mut std::process::Command) -> bool {
        command.env(VARIABLE, value.to_string());
        true
    }

    pub fn read(pid: u32) -> Option<u64> {
        crate::platform::Process { pid, started: None }.variable(VARIABLE)?.parse().ok()
    }
}
