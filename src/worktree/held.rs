//! Second names for a repository's objects while a turn runs. The checkpoint before the turn counts
//! on those objects, and a rewrite of history and a `git gc` in that turn would delete them.
//! The names take no room, and are not in the repository.

use std::fs;
use std::path::{Path, PathBuf};

use super::error::{Result, cannot};
use super::locks::{Lock, lock};
use super::{aside, disk};

/// git packs them itself from 6,700 on.
const MAX_LOOSE_OBJECTS: usize = 8000;

pub struct Held {
    /// It has the form of an object folder.
    pub folder: PathBuf,
}

impl Held {
    /// `store` is the folder of a session's checkpoints.
    pub fn of(store: &Path) -> Held {
        Held { folder: store.join("held") }
    }

    /// Returns before the names are made, so that no prompt waits for them.
    pub async fn hold(self, objects: Vec<PathBuf>) {
        let making = self.made().await;
        tokio::task::spawn_blocking(move || {
            disk::remove(&self.folder).ok();
            for objects in &objects {
                self.link_all(objects);
            }
            drop(making);
        });
    }

    /// Waits until the names are made.
    pub async fn made(&self) -> Lock {
        lock(&self.folder).await
    }

    pub async fn release(self) -> Result<()> {
        let _made = self.made().await;
        aside(move || disk::remove(&self.folder).map_err(cannot("delete", &self.folder))).await
    }

    /// Across file systems there are no such names, and the turn goes without.
    fn link_all(&self, objects: &Path) -> Option<()> {
        self.link(objects, Path::new("pack"))?;
        let mut loose = 0;
        for folder in disk::inside(objects).ok()? {
            let name = folder.file_name()?;
            if name.len() == 2 && loose < MAX_LOOSE_OBJECTS {
                loose += self.link(objects, Path::new(name))?;
            }
        }
        Some(())
    }

    fn link(&self, objects: &Path, part: &Path) -> Option<usize> {
        let (files, to) = (disk::inside(&objects.join(part)).ok()?, self.folder.join(part));
        fs::create_dir_all(&to).ok()?;
        for file in &files {
            let linked = fs::hard_link(file, to.join(file.file_name()?));
            if linked.is_err_and(|error| error.kind() == std::io::ErrorKind::CrossesDevices) {
                return None;
            }
        }
        Some(files.len())
    }
}
