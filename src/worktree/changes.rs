//! A comparison of checkpoints as diffs.

use std::collections::{BTreeSet, HashMap};

use super::blobs::{BlobId, Blobs};
use super::error::{Error, Result};
use super::manifest::{Comparison, File};
use super::{Store, aside};
use crate::diff::{self, FileDiff, Version};

const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_BYTES: u64 = 48 << 20;

impl Store {
    pub async fn diffs(&self, comparison: &Comparison) -> Result<Vec<FileDiff>> {
        let files = comparison.files.values().flatten().flatten();
        let ids: BTreeSet<BlobId> = files.map(|file| file.blob).collect();
        let (blobs, comparison) = (self.blobs_with(ids.clone()).await?, comparison.clone());
        aside(move || Ok(diffs(&comparison, &smallest(&blobs, ids)?))).await
    }
}

/// The contents of as many as the limits allow.
fn smallest(blobs: &Blobs, ids: BTreeSet<BlobId>) -> Result<HashMap<BlobId, Vec<u8>>> {
    let sized = |id| Ok((blobs.size(id).ok_or_else(|| Error::Damaged(blobs.folder.clone()))?, id));
    let sized: BTreeSet<_> = ids.into_iter().map(sized).collect::<Result<_>>()?;
    let (mut contents, mut total) = (HashMap::new(), 0);
    for (size, id) in sized {
        total += size;
        if size > MAX_FILE_BYTES || total > MAX_BYTES {
            break;
        }
        blobs.copy_out(id, contents.entry(id).or_insert_with(Vec::new), &blobs.folder)?;
    }
    Ok(contents)
}

fn diffs(comparison: &Comparison, contents: &HashMap<BlobId, Vec<u8>>) -> Vec<FileDiff> {
    let version = |file: &Option<File>| {
        let file = file.as_ref()?;
        Some(Version { mode: file.mode, bytes: contents.get(&file.blob).map(Vec::as_slice) })
    };
    let diff = |(path, [old, new]): (&std::path::PathBuf, &[Option<File>; 2])| {
        diff::between(path.to_string_lossy().into_owned(), version(old), version(new))
    };
    comparison.files.iter().map(diff).collect()
}
