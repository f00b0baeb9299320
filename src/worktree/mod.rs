//! Everything that runs `git`: worktrees, checkpoints, undoing and shipping. It never knows agents.

mod blobs;
mod branches;
mod cache;
mod changes;
mod checkout;
mod commit;
mod credit;
mod disk;
mod drafts;
mod error;
mod git;
mod held;
mod heritage;
mod history;
mod hooks;
mod index;
mod intent;
mod landing;
mod listing;
mod locks;
mod manifest;
mod merge;
mod pull_request;
mod recovery;
mod removal;
mod revert;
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
pub use checkout::{Checkout, Naming};
pub use commit::CommitPlan;
pub use credit::Witness;
pub use error::Error;
pub use git::without_repository;
pub use heritage::Heritage;
pub use history::{Checkpoint, History, Retraction, Revert, Turn};
pub use hooks::Hooks;
pub use manifest::Comparison;
pub use merge::Merged;
pub use pull_request::{Gh, PushPlan};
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
