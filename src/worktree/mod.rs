//! Everything that runs `git`: worktrees, checkpoints, merging and undoing. It never knows agents.

mod changes;
mod checkout;
mod disk;
mod error;
mod git;
mod history;
mod listing;
mod manifest;
mod merge;
mod recovery;
mod space;
mod store;
mod tally;
mod undo;

use std::fmt::Display;
use std::path::Path;

pub use checkout::Checkout;
pub use error::Error;
pub use git::without_repository;
pub use history::{History, Turn};
pub use manifest::Comparison;
pub use merge::Merged;
pub use recovery::recover;
pub use space::{SessionUsage, Usage, last_session, remove_checkpoints};
pub use store::Store;
pub use tally::Tally;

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

fn cannot<'a, E: Display>(verb: &'a str, path: &'a Path) -> impl Fn(E) -> String + 'a {
    move |error| format!("Cannot {verb} {}: {error}", path.display())
}

/// Runs work on the disk off the hub's thread.
async fn aside<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|panic| panic.to_string())?
}
