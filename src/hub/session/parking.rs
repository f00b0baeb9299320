//! When an idle agent has been idle long enough to lose its process.

use std::time::Duration;

use jiff::Timestamp;

#[derive(Default)]
pub struct IdleClock {
    since: Timestamp,
    /// The hub is looking for commands that the agent has left running.
    is_looking: bool,
}

impl IdleClock {
    pub fn restart(&mut self, now: Timestamp) {
        self.since = now;
    }

    /// When the time is up. While the hub looks, its answer comes first.
    pub fn deadline(&self, allowed: Duration) -> Option<Timestamp> {
        self.since.checked_add(allowed).ok().filter(|_| !self.is_looking)
    }

    pub fn start_looking(&mut self) {
        self.is_looking = true;
    }

    pub fn stop_looking(&mut self) {
        self.is_looking = false;
    }
}
