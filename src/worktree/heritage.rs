//! The files that a forked session's worktree takes over, as they were at the place of the fork.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::error::{Error, Result, cannot, refuse};
use super::manifest::Manifest;
use super::undo::{draft, file_at};
use super::{Checkout, Checkpoint, Comparison, Store, aside, disk, some_of};
use crate::ids::SessionId;

/// In the fork's checkpoints, the files wait in this folder until its set-up has run.
const FILES: &str = "inherited";
const GONE: &str = "inherited-gone";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heritage {
    pub session: SessionId,
    pub root: PathBuf,
    pub checkout: Option<Checkout>,
    pub earlier: Vec<Checkpoint>,
    /// These came after the place of the fork.
    pub later: Vec<Checkpoint>,
    /// These came before it, and a rewind has taken them back.
    pub rewound: Vec<Checkpoint>,
    /// The commit that was checked out then, if it may differ from the present one.
    pub head: Option<String>,
}

impl Heritage {
    /// Copies what differs from a commit into the fork's store, and returns that commit, with a
    /// remark on the files that no turn has left as they are.
    pub(super) async fn gather(&self, own: &Store) -> Result<(String, Option<String>)> {
        let source = own.of_other(self.session, &self.root);
        let git = &source.theirs;
        let then = git.commit_of(self.head.as_deref().unwrap_or("HEAD")).await?;
        let Some(base) = then.or(git.commit_of("HEAD").await?) else {
            refuse!("{} has no commit yet, and a worktree starts from one.", self.root.display());
        };
        let mut later = Comparison::default();
        source.add_up(&mut later, &self.later).await?;
        let mut back = later.reversed();
        source.add_up(&mut back, &self.rewound).await?;
        if let Some(turn) = back.removed_turns.first() {
            return Err(Error::CheckpointRemoved(*turn));
        }
        let changed =
            git.call("diff -z --name-only --no-renames").arg(&base).arg("--").list().await?;
        let untracked = git.call("ls-files -z --others --exclude-standard").list().await?;
        let mut paths = BTreeSet::from_iter(changed.into_iter().chain(untracked));
        if let Some(checkout) = &self.checkout {
            // The fork's own set-up provides these.
            let [_, provided] = checkout.uncommitted(&source).await?;
            provided.iter().for_each(|path| _ = paths.remove(path));
        }
        let mut earlier = Comparison::default();
        source.add_up(&mut earlier, &self.earlier).await?;
        let earlier = earlier.credited();
        let is_foreign = |path: &&PathBuf| {
            let left = earlier.files.get(*path).map(|[_, left]| left);
            !back.files.contains_key(*path) && left != file_at(&self.root, path).ok().as_ref()
        };
        let foreign = Vec::from_iter(paths.iter().filter(is_foreign));
        let remark = (!foreign.is_empty()).then(|| {
            format!("These were taken as they are now, with changes that no turn has made, and count as this session's work: {}", some_of(&foreign))
        });
        paths.extend(back.files.keys().cloned());
        let ids = back.files.values().filter_map(|[_, then]| Some(then.as_ref()?.blob)).collect();
        let (blobs, root) = (source.blobs_with(ids).await?, self.root.clone());
        own.prepare()?;
        let files = own.folder.join(FILES);
        let gone = aside(move || {
            disk::remove(&files).map_err(cannot("write", &files))?;
            let mut gone = Vec::new();
            for path in paths {
                match back.files.get(&path) {
                    Some([_, Some(then)]) => draft(&blobs, then, &files, &path)?,
                    None if disk::has_file(&root, &path) => {
                        disk::copy(&root.join(&path), &files.join(&path))
                            .map_err(cannot("copy", &path))?;
                    }
                    _ => gone.push(path),
                }
            }
            Ok(gone)
        });
        own.save(GONE, Manifest::listing(gone.await?).encode()).await?;
        Ok((base, remark))
    }
}

/// Puts the gathered files into the worktree, where they count as the session's changes.
pub(super) async fn bestow(store: &Store) -> Result<()> {
    let gone = store.manifest(GONE).await?.unseen.into_keys();
    let (files, root) = (store.folder.join(FILES), store.theirs.folder.clone());
    aside(move || {
        for path in gone.filter(|path| disk::has_file(&root, path)) {
            disk::remove(&root.join(&path)).map_err(cannot("delete", &path))?;
        }
        let present = files.exists().then(|| disk::files_below(&files, Path::new("")));
        for path in present.transpose().map_err(cannot("read", &files))?.unwrap_or_default() {
            if path.ancestors().skip(1).any(|parent| root.join(parent).is_symlink()) {
                refuse!("{} cannot be copied, since one of its folders is a link.", path.display());
            }
            let to = root.join(&path);
            let copied = disk::remove(&to).and_then(|()| disk::copy(&files.join(&path), &to));
            copied.map_err(cannot("copy", &path))?;
        }
        disk::remove(&files).map_err(cannot("delete", &files))
    })
    .await
}
