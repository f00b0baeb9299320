//! A mark that all descendants of a process inherit, so that they can be found after its death.
//!
//! The mark is a random value of the limit on file locks, which Linux has not enforced since 2.4.
//! Unlike a variable or a descriptor, it survives `env -i`, `setsid` and a daemon's clean-up.

use serde::{Deserialize, Serialize};

use super::processes::{all_processes, with_descendants};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark(u64);

impl Mark {
    #[cfg(target_os = "linux")]
    pub fn put_on_this_process() -> Option<Mark> {
        use std::hash::{BuildHasher, RandomState};

        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let value = RandomState::new().hash_one(std::process::id()) >> 2 | 1 << 62;
        let marked = Rlimit { current: Some(value), ..getrlimit(Resource::Locks) };
        setrlimit(Resource::Locks, marked).ok().map(|()| Mark(value))
    }

    #[cfg(not(target_os = "linux"))]
    pub fn put_on_this_process() -> Option<Mark> {
        None
    }

    /// The living processes that have the mark, and those that descend from one of them.
    pub fn bearers(self) -> Vec<u32> {
        with_descendants(all_processes().filter(|&pid| Mark::of(pid) == Some(self)).collect())
    }

    fn of(pid: u32) -> Option<Mark> {
        let limits = std::fs::read_to_string(format!("/proc/{pid}/limits")).ok()?;
        let values = limits.lines().find_map(|line| line.strip_prefix("Max file locks"))?;
        values.split_whitespace().next()?.parse().ok().map(Mark)
    }
}
