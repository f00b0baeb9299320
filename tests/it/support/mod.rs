//! A private home with its own hub, a deck in a pty, and agents that the test speaks for.

mod deck;
mod git;
mod home;
mod puppet;
pub mod scene;

use std::time::{Duration, Instant};

pub use deck::Deck;
pub use home::{BINARY, Home, RIG};
pub use puppet::Puppet;

/// Only a failing test waits this long. Build with `IMPATIENT=1` to see failures sooner.
pub const PATIENCE: Duration =
    Duration::from_secs(if option_env!("IMPATIENT").is_some() { 20 } else { 120 });

/// Waits for a value, or gives up with nothing.
pub fn poll<T>(mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    loop {
        match look() {
            None if started.elapsed() < PATIENCE => std::thread::sleep(Duration::from_millis(15)),
            found => return found,
        }
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    assert!(poll(|| holds().then_some(())).is_some(), "gave up waiting until {what}");
}

/// For a process that the test has started, directly or not.
pub fn signal(pid: u32, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap(), signal)
        .unwrap();
}
