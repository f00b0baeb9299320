//! How many more files this process may open.

use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Raises the soft limit on descriptors, which is usually 1024 on Linux and 256 on macOS.
pub fn raise_descriptor_limit(wanted: u64) {
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < wanted) {
        let current = Some(limit.maximum.map_or(wanted, |most| most.min(wanted)));
        setrlimit(Resource::Nofile, Rlimit { current, ..limit }).ok();
    }
}

pub fn is_descriptor_shortage(error: &std::io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
}

/// The process is at its limit on descriptors, or too near it for what was wanted.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error(
    "watchdeck has run out of file descriptors: its limit is {0}. Stop a session or close a deck, \
     or raise `ulimit -n` and run `watchdeck hub restart`."
)]
pub struct NoDescriptors(u64);

impl NoDescriptors {
    pub fn now() -> NoDescriptors {
        NoDescriptors(getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX))
    }
}

/// Counts the open descriptors, since opening more to try would take them from other threads.
pub fn check_spare_descriptors(wanted: u64) -> Result<(), NoDescriptors> {
    let NoDescriptors(limit) = NoDescriptors::now();
    let is_short = match std::fs::read_dir("/dev/fd") {
        Ok(open) => open.count() as u64 + wanted > limit,
        Err(error) => is_descriptor_shortage(&error),
    };
    if is_short { Err(NoDescriptors(limit)) } else { Ok(()) }
}
