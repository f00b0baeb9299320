//! The size of all that a session has changed, kept up at the cost of each turn's own changes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::error::Result;
use super::manifest::File;
use super::{Checkpoint, Comparison, History, Store};
use crate::session::Size;

/// The lines that differ between two versions of a file.
struct Counted {
    versions: [Option<File>; 2],
    added: usize,
    removed: usize,
}

/// A tally is only a cache: an empty one gives the same figures.
#[derive(Default)]
pub struct Tally {
    sum: Comparison,
    summed: Vec<Checkpoint>,
    counted: BTreeMap<PathBuf, Counted>,
}

impl Tally {
    /// `latest` is what a turn has changed that the history does not list yet.
    pub async fn measure(
        &mut self,
        store: &Store,
        history: &History,
        latest: Comparison,
    ) -> Result<Size> {
        let all = match history.checkout.as_ref().filter(|checkout| checkout.is_set_up) {
            Some(_) => history.changes(store, None).await?,
            None => {
                self.catch_up(store, history).await?;
                let mut all = self.sum.clone();
                all.extend(latest);
                all
            }
        };
        self.count(store, all.credited()).await
    }

    async fn catch_up(&mut self, store: &Store, history: &History) -> Result<()> {
        let standing = history.standing_from(0);
        if !standing.starts_with(&self.summed) {
            (self.sum, self.summed) = Default::default();
        }
        for checkpoint in standing.into_iter().skip(self.summed.len()) {
            store.add_up(&mut self.sum, &[checkpoint]).await?;
            self.summed.push(checkpoint);
        }
        Ok(())
    }

    async fn count(&mut self, store: &Store, mut all: Comparison) -> Result<Size> {
        self.counted.retain(|path, counted| all.files.get(path) == Some(&counted.versions));
        all.files.retain(|path, _| !self.counted.contains_key(path));
        let diffs = store.diffs(&all).await?;
        for ((path, versions), diff) in all.files.into_iter().zip(diffs) {
            self.counted
                .insert(path, Counted { versions, added: diff.added, removed: diff.removed });
        }
        Ok(Size {
            files: self.counted.len(),
            added: self.counted.values().map(|counted| counted.added).sum(),
            removed: self.counted.values().map(|counted| counted.removed).sum(),
        })
    }
}
