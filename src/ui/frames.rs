//! When the next frame is drawn. What the user waits for is drawn soon, and the rest within a budget of bytes.

use std::time::{Duration, Instant};

const FRAME: Duration = Duration::from_millis(16);
/// Frames that only show progress may cost this much, however fast the agents write.
const BYTES_A_SECOND: f64 = 100_000.0;
/// They may run this far ahead of the budget, so that a short burst is not slowed.
const CREDIT: Duration = Duration::from_millis(150);
/// A stream that is quiet for this long has probably ended, and its last words get more credit.
const PAUSE: Duration = Duration::from_millis(22);
const CREDIT_IN_A_PAUSE: Duration = Duration::from_millis(400);

pub struct Frames {
    drawn_at: Instant,
    /// The budget will have paid for all frames so far at this time.
    paid_at: Instant,
    /// The terminal has yet to take the last frame.
    is_on_its_way: bool,
    awaited: Option<Instant>,
    /// When the newest progress came that no frame has shown.
    progress: Option<Instant>,
    /// When the screen changes by itself.
    change: Option<Instant>,
}

impl Frames {
    pub fn new(now: Instant) -> Frames {
        Frames {
            drawn_at: now,
            paid_at: now,
            is_on_its_way: false,
            awaited: None,
            progress: None,
            change: None,
        }
    }

    pub fn draw_now(&mut self) {
        self.awaited = Some(self.drawn_at);
    }

    /// More may be about to come, which the same frame can show.
    pub fn draw_soon(&mut self) {
        self.awaited.get_or_insert(self.drawn_at + FRAME);
    }

    pub fn note_progress(&mut self, now: Instant) {
        self.progress = Some(now);
    }

    pub fn next(&self) -> Option<Instant> {
        let affordable = |credit| self.paid_at.checked_sub(credit).unwrap_or(self.paid_at);
        let progress = self.progress.map(|came| {
            let in_a_pause = affordable(CREDIT_IN_A_PAUSE).max(came + PAUSE);
            affordable(CREDIT).min(in_a_pause).max(self.drawn_at + FRAME)
        });
        let change = self.change.map(|at| at.max(affordable(CREDIT)));
        let next = [self.awaited, progress, change].into_iter().flatten().min();
        next.filter(|_| !self.is_on_its_way)
    }

    pub fn drawn(&mut self, at: Instant, bytes: usize, next_change: Option<Instant>) {
        // Scrolling would otherwise run up a debt that freezes the streams afterwards.
        if self.awaited.take().is_none() {
            let cost = Duration::from_secs_f64(bytes as f64 / BYTES_A_SECOND);
            self.paid_at = self.paid_at.max(at) + cost;
        }
        self.drawn_at = at;
        self.is_on_its_way = true;
        self.progress = None;
        self.change = next_change;
    }

    /// The terminal has taken all that was sent. Tells whether a frame was among it.
    pub fn arrived(&mut self) -> bool {
        std::mem::take(&mut self.is_on_its_way)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLISECOND: Duration = Duration::from_millis(1);

    /// Streams for ten seconds beside a spinner. Gives the frames, the end and the bytes sent.
    fn stream(every: u32, frame_bytes: usize) -> (Frames, Instant, usize) {
        let start = Instant::now();
        let (mut frames, mut sent) = (Frames::new(start), 0);
        for tick in 1..=10_000 {
            let now = start + tick * MILLISECOND;
            if tick % every == 0 {
                frames.note_progress(now);
            }
            if frames.next().is_some_and(|due| due <= now) {
                frames.drawn(now, frame_bytes, Some(now + 80 * MILLISECOND));
                frames.arrived();
                sent += frame_bytes;
            }
        }
        (frames, start + 10_000 * MILLISECOND, sent)
    }

    #[test]
    fn a_flood_costs_the_same_at_any_rate_and_on_any_screen() {
        for every in [1, 16, 25, 40] {
            for frame_bytes in [5_000, 12_000, 40_000] {
                let (.., sent) = stream(every, frame_bytes);
                assert!((950_000..=1_080_000).contains(&sent), "{every} {frame_bytes}: {sent}");
            }
        }
    }

    #[test]
    fn small_frames_are_not_held_back() {
        assert_eq!(stream(20, 300).2, 500 * 300);
    }

    #[test]
    fn the_end_of_a_flood_shows_after_a_pause_and_a_key_at_once() {
        let (mut frames, end, _) = stream(16, 12_000);
        frames.note_progress(end);
        assert!(frames.next().unwrap() <= end + PAUSE);
        frames.draw_now();
        frames.draw_soon();
        assert!(frames.next().unwrap() <= end);
    }

    #[test]
    fn frames_for_keys_leave_no_debt_and_wait_only_for_the_terminal() {
        let start = Instant::now();
        let mut frames = Frames::new(start);
        frames.draw_now();
        frames.drawn(start, 1_000_000, None);
        frames.note_progress(start);
        assert_eq!(frames.next(), None);
        assert!(frames.arrived());
        assert_eq!(frames.next(), Some(start + FRAME));
    }
}
