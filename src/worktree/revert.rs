//! Working out what reverting some files of a comparison, or some hunks of one, has to write.

use std::fs;
use std::path::{Path, PathBuf};

use super::blobs::{Blobs, Content};
use super::error::{Error, Result, cannot, refuse};
use super::manifest::{Comparison, File};
use super::undo::file_at;
use super::{Store, aside};
use crate::diff::{CONTEXT, FileDiff};
use crate::text::count;

impl Store {
    /// The steps that take `changes` back. `hunks` count from 1 and are of its one file. With none,
    /// all go. Where a file has changed since, what else it now holds stays.
    pub async fn reverting(&self, changes: Comparison, hunks: Vec<usize>) -> Result<Comparison> {
        if !hunks.is_empty() && changes.files.len() != 1 {
            refuse!("Hunks are counted in one file, and that names {}.", changes.files.len());
        }
        let (diffs, root) = (self.diffs(&changes).await?, self.theirs.folder.clone());
        let (blobs, mut steps) = (self.blobs(), changes.reversed());
        steps.unaccounted.clear();
        steps.uncovered.clear();
        steps.mixed.clear();
        aside(move || {
            for ((path, sides), diff) in steps.files.iter_mut().zip(&diffs) {
                *sides = sides_for(&root, path, sides, diff, &hunks, &blobs)?;
            }
            Ok(steps)
        })
        .await
    }
}

/// The file as it is and as it is to be.
fn sides_for(
    root: &Path,
    path: &Path,
    [shown, original]: &[Option<File>; 2],
    diff: &FileDiff,
    numbers: &[usize],
    blobs: &Blobs,
) -> Result<[Option<File>; 2]> {
    let all = diff.hunks(CONTEXT);
    if numbers.iter().any(|number| !(1..=all.len()).contains(number)) {
        refuse!("{} has {}. They count from 1.", diff.path, count(all.len(), "hunk"));
    }
    let chosen = (1..).zip(&all).filter(|(it, _)| numbers.is_empty() || numbers.contains(it));
    let chosen = Vec::from_iter(chosen.map(|(_, hunk)| hunk.clone()));
    let now = file_at(root, path).map_err(cannot("read", path))?;
    if chosen.len() == all.len() && [shown, original].contains(&&now) {
        return Ok([now, original.clone()]);
    }
    let changed = || Error::ChangedSince(vec![PathBuf::from(path)]);
    let (Some(now), Some(shown), Some(original), false) = (now, shown, original, all.is_empty())
    else {
        return Err(changed());
    };
    // A diff has replacement characters for bytes that are no UTF-8, and must not write those.
    let text = fs::read_to_string(root.join(path)).ok().filter(|_| !now.is_link());
    let Some((text, _)) = text.zip(fs::read_to_string(blobs.file(original.blob)).ok()) else {
        refuse!("{} is not UTF-8 text, so only all of its change can be reverted.", diff.path);
    };
    let new = diff.without_hunks(&text, &chosen, now.blob == shown.blob).ok_or_else(changed)?;
    let keep = |text: &str| {
        let blob = blobs.add(Content::of_bytes(text.as_bytes()));
        Ok(Some(File { blob: blob.map_err(cannot("write", &blobs.folder))?, ..now }))
    };
    Ok([keep(&text)?, keep(&new)?])
}
