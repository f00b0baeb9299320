//! When the hub next commits, listens to agents and indexes. With nothing to do, it sleeps.

use std::time::{Duration, Instant};

const FRAME: Duration = Duration::from_millis(16);
/// Nobody reads several streams at once, so together they get fewer frames.
const SHARED_FRAME: Duration = Duration::from_millis(40);
/// While only text is waiting, agents are heard this often, and not at each chunk.
const REST: Duration = Duration::from_millis(5);
/// Text that no client is looking at is stored in larger batches.
pub const UNWATCHED: Duration = Duration::from_millis(250);
const CATCH_UP: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(1);
/// Search is indexed once nothing has been stored for this long.
const QUIET: Duration = Duration::from_secs(1);
const INDEX_PAUSE: Duration = Duration::from_millis(10);

pub struct Pace {
    flushed_at: Instant,
    frame: Duration,
    flush: Option<Instant>,
    rest: Option<Instant>,
    index: Option<Instant>,
    /// A commit that failed is not tried again before this.
    retry: Option<Instant>,
}

impl Pace {
    pub fn new(now: Instant) -> Pace {
        let index = Some(now + QUIET);
        Pace { flushed_at: now, frame: FRAME, flush: None, rest: None, index, retry: None }
    }

    pub fn next(&self) -> Option<Instant> {
        [self.flush, self.rest, self.index, self.retry].into_iter().flatten().min()
    }

    fn flush_by(&mut self, at: Instant) {
        self.flush = Some(self.flush.map_or(at, |due| due.min(at)));
    }

    pub fn flush_now(&mut self) {
        self.flush = Some(self.flushed_at);
    }

    pub fn flush_text(&mut self, watched: bool) {
        self.flush_by(self.flushed_at + if watched { self.frame } else { UNWATCHED });
    }

    pub fn is_flush_due(&self, now: Instant) -> bool {
        [self.flush, self.retry].into_iter().flatten().any(|due| due <= now)
    }

    /// `watched_streams` had text in this flush, and more text is due at `next_text`.
    pub fn flushed(&mut self, now: Instant, watched_streams: usize, next_text: Option<Instant>) {
        self.flushed_at = now;
        self.frame = if watched_streams > 1 { SHARED_FRAME } else { FRAME };
        self.flush = next_text.map(|due| due.max(now + self.frame));
    }

    /// A client that has fallen behind is looked at again soon.
    pub fn await_slow_client(&mut self, now: Instant) {
        self.flush_by(now + CATCH_UP);
    }

    pub fn may_commit(&self, now: Instant) -> bool {
        self.retry.is_none_or(|due| due <= now)
    }

    /// A commit that failed no longer waits for its next try.
    pub fn retry_now(&mut self) {
        self.retry = None;
    }

    pub fn committed(&mut self, now: Instant, succeeded: bool) {
        self.retry = (!succeeded).then(|| now + RETRY);
        self.index = succeeded.then(|| now + QUIET);
    }

    pub fn rest(&mut self, now: Instant) {
        self.rest = self.flush.filter(|due| *due > now).map(|due| due.min(now + REST));
    }

    pub fn is_resting(&mut self, now: Instant) -> bool {
        self.rest.take_if(|end| *end <= now);
        self.rest.is_some()
    }

    pub fn take_index_turn(&mut self, now: Instant) -> bool {
        self.index.take_if(|due| *due <= now).is_some()
    }

    pub fn index_more(&mut self, now: Instant) {
        self.index = Some(now + INDEX_PAUSE);
    }
}
