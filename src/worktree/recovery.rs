//! What a hub does for the repositories as it starts.

use std::path::Path;

use super::disk;
use super::error::{Error, cannot};

/// Closes the checkpoints and worktrees to other users. Returns what it could not do.
pub async fn recover(data: &Path) -> Vec<Error> {
    let folders = ["checkpoints", "worktrees"].map(|name| data.join(name));
    let close = |folder: &Path| disk::make_private(folder).map_err(cannot("close", folder)).err();
    folders.iter().filter(|folder| folder.exists()).filter_map(|folder| close(folder)).collect()
}
