//! Everything that runs `git`: worktrees, checkpoints, merging and undoing. It never knows agents.

mod blobs;
mod branches;
mod cache;
mod changes;
mod checkout;
mod disk;
mod drafts;
mod error;
mod git;
mod held;
mod history;
mod index;
mod intent;
mod landing;
mod listing;
mod locks;
mod manifest;
mod merge;
mod recovery;
mod removal;
mod signing;
mod snapshot;
mod space;
mod store;
mod swap;
mod table;
mod tally;
mod undo;

use std::path::Path;

pub use branches::branches;
pub use checkout::Checkout;
pub use error::Error;
pub use git::without_repository;
pub use history::{History, Turn};
pub use manifest::Comparison;
pub use merge::Merged;
pub use recovery::{Recovered, recover};
pub use removal::Removal;
pub use space::{Usage, last_session, remove_checkpoints};
pub use store::Store;
pub use tally::Tally;
pub use undo::Reversal;

/// The first few paths, for a sentence.
pub fn some_of(paths: &[impl AsRef<Path>]) -> String {
    const NAMED: usize = 12;
    let names: Vec<_> =
        paths.iter().take(NAMED).map(|path| path.as_ref().to_string_lossy()).collect();
    match paths.len().saturating_sub(NAMED) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

/// Runs work on the disk off the hub's thread.
async fn aside<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Error::Bug)?
}
