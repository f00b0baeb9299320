//! A comparison of checkpoints as diffs.

use std::collections::{BTreeSet, HashMap};

use super::manifest::{Comparison, File};
use super::{Store, aside};
use crate::diff::{self, FileDiff, Version};

const MAX_FILE_BYTES: usize = 4 << 20;
const MAX_BYTES: usize = 48 << 20;

impl Store {
    pub async fn diffs(&self, comparison: &Comparison) -> Result<Vec<FileDiff>, String> {
        let files = comparison.files.values().flatten().flatten();
        let blobs: BTreeSet<&str> = files.map(|file| file.blob.as_str()).collect();
        let mut sized: Vec<_> = self.sizes(&blobs).await?.into_iter().zip(blobs).collect();
        sized.sort_unstable();
        let mut total = 0;
        sized.retain(|(size, _)| {
            total += size;
            *size <= MAX_FILE_BYTES && total <= MAX_BYTES
        });
        let contents = self.contents(&sized.into_iter().map(|(_, blob)| blob).collect()).await?;
        let comparison = comparison.clone();
        aside(move || Ok(diffs(&comparison, &contents))).await
    }
}

fn diffs(comparison: &Comparison, contents: &HashMap<String, Vec<u8>>) -> Vec<FileDiff> {
    let version = |file: &Option<File>| {
        let file = file.as_ref()?;
        Some(Version { mode: file.mode, bytes: contents.get(&file.blob).map(Vec::as_slice) })
    };
    let diff = |(path, [old, new]): (&std::path::PathBuf, &[Option<File>; 2])| {
        diff::between(path.to_string_lossy().into_owned(), version(old), version(new))
    };
    comparison.files.iter().map(diff).collect()
}
