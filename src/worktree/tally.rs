//! The size of all that a session has changed, kept up at the cost of each turn's own changes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::error::{Error, Result};
use super::manifest::File;
use super::{Comparison, History, Store};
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
    /// The sum of the first `summed` turns of the history, but for those in `undone`.
    sum: Comparison,
    summed: usize,
    undone: Vec<u32>,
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
        self.count(store, all).await
    }

    async fn catch_up(&mut self, store: &Store, history: &History) -> Result<()> {
        if self.undone != history.undone {
            self.sum = Comparison::default();
            self.summed = 0;
            self.undone.clone_from(&history.undone);
        }
        for turn in history.turns.iter().skip(self.summed) {
            if !self.undone.contains(&turn.number) {
                match store.turn(turn.number).await {
                    Err(Error::CheckpointRemoved(_)) => {}
                    changes => self.sum.extend(changes?),
                }
            }
            self.summed += 1;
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
