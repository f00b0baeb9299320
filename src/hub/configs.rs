//! The config files that the hub follows. Workers read them at the moments that matter, and the
//! hub's loop only ever takes what was last read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::config::{Followed, Mistake};

const SAVE_PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Default)]
pub struct Configs(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// The loop takes this lock, so nobody holds it over a read.
    known: Mutex<Known>,
    /// Reads and edits take turns, so that an older text never replaces a newer one.
    disk: Mutex<()>,
}

#[derive(Default)]
struct Known {
    files: BTreeMap<PathBuf, Followed>,
    changed: BTreeSet<PathBuf>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Configs {
    /// The config as it was last read.
    pub fn get(&self, path: &Path) -> Followed {
        lock(&self.0.known).files.get(path).cloned().unwrap_or_else(|| Followed::unread(path))
    }

    /// The configs that have changed since the last call.
    pub fn take_changed(&self) -> Vec<Followed> {
        let known = &mut *lock(&self.0.known);
        let changed = std::mem::take(&mut known.changed);
        changed.iter().filter_map(|path| known.files.get(path).cloned()).collect()
    }

    /// Blocks while it reads this file, and follows the file from then on.
    pub fn read(&self, path: &Path) -> Followed {
        self.follow(path, &lock(&self.0.disk), Followed::refresh)
    }

    fn follow(
        &self,
        path: &Path,
        _turn: &MutexGuard<()>,
        refresh: fn(&mut Followed, Instant) -> bool,
    ) -> Followed {
        let mut followed = self.get(path);
        if refresh(&mut followed, Instant::now()) {
            let mut known = lock(&self.0.known);
            known.files.insert(path.to_owned(), followed.clone());
            known.changed.insert(path.to_owned());
        }
        followed
    }

    /// Reads every file that is followed, and `also` this one, without blocking.
    pub async fn read_all(&self, also: Option<&Path>) {
        let mut paths: BTreeSet<PathBuf> = lock(&self.0.known).files.keys().cloned().collect();
        paths.extend(also.map(Path::to_owned));
        let configs = self.clone();
        let reading = move || {
            for path in paths {
                configs.read(&path);
            }
        };
        tokio::task::spawn_blocking(reading).await.ok();
    }

    /// Blocks while `edit` changes the file. A save that may be under way is waited for, since an
    /// edit of half a file would replace the whole.
    pub fn edit(
        &self,
        path: &Path,
        edit: impl FnOnce(&Path) -> Result<(), Mistake>,
    ) -> Result<(), Mistake> {
        loop {
            let turn = lock(&self.0.disk);
            if self.follow(path, &turn, Followed::refresh).settles_at.is_none() {
                edit(path)?;
                self.follow(path, &turn, Followed::refresh_after_edit);
                return Ok(());
            }
            drop(turn);
            std::thread::sleep(SAVE_PAUSE);
        }
    }
}
