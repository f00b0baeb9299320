//! An agent's stderr and our notes about it: a bounded head and tail.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::text::printable;

const HEAD_BYTES: usize = 8 << 10;
const TAIL_BYTES: usize = 56 << 10;
const LAST_BYTES: usize = 2 << 10;
const LAST_LINES: usize = 8;

#[derive(Clone, Default)]
pub struct Diagnostics(Arc<Mutex<Log>>);

#[derive(Default)]
struct Log {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
    /// The end of the current process's stderr, without our notes.
    last: VecDeque<u8>,
}

fn push_bounded(queue: &mut VecDeque<u8>, bytes: &[u8], limit: usize) -> usize {
    queue.extend(bytes);
    queue.drain(..queue.len().saturating_sub(limit)).len()
}

fn readable(bytes: impl IntoIterator<Item = u8>) -> String {
    printable(&String::from_utf8_lossy(&Vec::from_iter(bytes))).into_owned()
}

impl Log {
    fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend(head);
        self.dropped += push_bounded(&mut self.tail, rest, TAIL_BYTES);
    }
}

impl Diagnostics {
    fn log(&self) -> MutexGuard<'_, Log> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn stderr(&self, bytes: &[u8]) {
        let mut log = self.log();
        log.push(bytes);
        push_bounded(&mut log.last, bytes, LAST_BYTES);
    }

    pub fn note(&self, line: &str) {
        self.log().push(format!("[watchdeck] {line}\n").as_bytes());
    }

    pub fn text(&self) -> String {
        let log = self.log();
        let cut = if log.dropped > 0 {
            format!("\n… {} bytes cut …\n", log.dropped)
        } else {
            String::new()
        };
        readable(log.head.iter().copied().chain(cut.bytes()).chain(log.tail.iter().copied()))
    }

    /// The last lines that a process wrote to stderr. The next process starts afresh.
    pub(super) fn take_last_lines(&self) -> String {
        let text = readable(std::mem::take(&mut self.log().last));
        let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        lines[lines.len().saturating_sub(LAST_LINES)..].join("\n")
    }
}
