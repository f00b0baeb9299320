//! Taking turns at a folder, among the tasks of one hub.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

pub type Lock = tokio::sync::OwnedMutexGuard<()>;

/// Waits until all who asked for this folder earlier have let go of it.
pub async fn lock(folder: &Path) -> Lock {
    static QUEUES: Mutex<BTreeMap<PathBuf, Arc<tokio::sync::Mutex<()>>>> =
        Mutex::new(BTreeMap::new());
    let queue = {
        let mut queues = QUEUES.lock().unwrap_or_else(PoisonError::into_inner);
        queues.retain(|_, queue| Arc::strong_count(queue) > 1);
        Arc::clone(queues.entry(folder.to_owned()).or_default())
    };
    queue.lock_owned().await
}
