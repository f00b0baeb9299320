//! What was spent outside watchdeck, read from the logs of Claude Code, Codex, Gemini and opencode.
//!
//! Each response is copied once into a store of our own, so a later read takes only what is new,
//! and spend stays when an agent deletes its logs. All of it blocks.

mod claude;
mod codex;
mod found;
mod gemini;
mod lines;
mod opencode;
mod places;
mod quota;
mod refresh;
mod side_requests;
mod store;
mod sums;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::{Mutex, PoisonError};

pub use self::places::Places;
pub use self::quota::codex_readings;
use self::store::Store;
pub use self::sums::Selection;
use crate::cost::{Prices, Summary};

/// A second reader waits for the first, and then finds its work done.
static READING: Mutex<()> = Mutex::new(());

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

pub struct Bill {
    store: Store,
    /// What could not be read this time, in words for the user.
    notes: Vec<String>,
    prices: Prices,
    _reading: std::sync::MutexGuard<'static, ()>,
}

impl Bill {
    /// Opens the store, and adds to it what the logs have gained.
    pub fn read(file: &Path, places: &Places, prices: Prices) -> Result<Bill, Error> {
        let _reading = READING.lock().unwrap_or_else(PoisonError::into_inner);
        let store = Store::open(file)?;
        let (logs, mut notes) = places.logs();
        notes.extend(store.run(|db| refresh::read_new(db, logs))?);
        store.run(|db| sums::renew(db, &prices))?;
        Ok(Bill { store, notes, prices, _reading })
    }

    /// Adds the selected responses to a summary, with a note for all that is missing from them.
    pub fn add_to(self, summary: &mut Summary, selection: &Selection) -> Result<(), Error> {
        for note in self.notes {
            summary.note_gap(note);
        }
        self.store.run(|db| sums::add_to(db, summary, selection, &self.prices))
    }
}

/// Reads these bytes as each agent's log, and counts what was found.
#[cfg(any(test, fuzzing))]
pub fn fuzz(log: &[u8]) -> usize {
    let readers = [
        lines::fuzz::<claude::Transcript>,
        lines::fuzz::<codex::Rollout>,
        lines::fuzz::<gemini::Chat>,
    ];
    readers.iter().map(|read| read(log)).sum()
}
