//! One session's checkpoints: for each finished turn, two manifests and the blobs of what it
//! changed. Only one call at a time may use a store.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::blobs::{BlobId, Blobs};
use super::cache::Cache;
use super::error::{Error, Result, cannot};
use super::git::Git;
use super::held::Held;
use super::listing::{Extent, list};
use super::locks::Lock;
use super::manifest::{Comparison, Manifest};
use super::snapshot::{Side, Snapshot, UNKNOWN_SIZE, difference};
use super::space::remove_checkpoints;
use super::{Checkpoint, Witness, aside, disk};
use crate::config::{Env, home_dir};
use crate::ids::SessionId;

/// The folder as the running turn began.
const BEGUN: &str = "begun";
/// A worktree as its set-up left it.
pub(super) const START: &str = "start";
/// A worktree as a failed set-up left it.
pub(super) const FAILED: &str = "failed";
/// In the list of what others changed in a turn, this marks a file that the session changed too.
const MIXED: &str = "mixed";
pub(super) const SNAPSHOTS: [&str; 3] = [BEGUN, START, FAILED];

#[derive(Clone)]
pub struct Store {
    pub(super) session: SessionId,
    pub(super) data: PathBuf,
    pub(super) folder: PathBuf,
    /// In the user's checkout.
    pub(super) theirs: Git,
    extent: Extent,
}

impl Store {
    /// `cwd` is where the session works, in the checkout `root`.
    pub fn new(
        data: &Path,
        session: SessionId,
        [root, cwd]: [&Path; 2],
        env: &Env,
        max_untracked_bytes: u64,
    ) -> Store {
        let scope = scope_of(root, cwd, env);
        Store {
            session,
            data: data.to_owned(),
            folder: data.join("checkpoints").join(session.to_string()),
            theirs: Git::new(root, env),
            extent: Extent { root: root.into(), scope, own: data.into(), max_untracked_bytes },
        }
    }

    pub async fn delete(&self) -> Result<()> {
        remove_checkpoints(&self.data, self.session).await
    }

    /// The checkout has gone, so only the finished turns are of use.
    pub(super) async fn forget_checkout(&self) -> Result<()> {
        self.discard(&SNAPSHOTS).await;
        self.held().release().await?;
        self.cache(&self.extent.scope).leave(self.session).await
    }

    pub async fn head(&self) -> Option<String> {
        self.theirs.commit_of("HEAD").await.ok()?
    }

    /// Learns a checkout that no session has looked at yet.
    pub async fn warm_up(&self) -> Result<()> {
        if !self.cache(&self.extent.scope).is_warm() {
            self.snapshot(&self.extent.scope).await?;
        }
        Ok(())
    }

    pub async fn begin_turn(&self) -> Result<()> {
        let objects = self.mark(BEGUN).await?.objects;
        self.held().hold(objects).await;
        Ok(())
    }

    /// What has changed since the running turn began.
    pub async fn turn_so_far(&self, witness: Option<Witness>) -> Result<Comparison> {
        let changes = self.since(BEGUN).await?;
        match witness {
            Some(witness) => witness.annotate(changes, &self.theirs).await,
            None => Ok(changes),
        }
    }

    pub async fn end_turn(&self, turn: u32, witness: Option<Witness>) -> Result<Comparison> {
        // A hub may have died when it had done this, and had yet to store that it had.
        if !self.folder.join(BEGUN).exists() {
            return self.turn(turn).await;
        }
        let recorded = async {
            let comparison = self.turn_so_far(witness).await?;
            self.record(Checkpoint::Turn(turn), &comparison).await.map(|()| comparison)
        };
        let recorded = recorded.await;
        self.held().release().await.ok();
        self.discard(&[BEGUN]).await;
        recorded
    }

    pub async fn record(&self, checkpoint: Checkpoint, comparison: &Comparison) -> Result<()> {
        let ([before, after], [old, new, others]) = (comparison.sides(), checkpoint.files());
        let mut listing = Manifest::listing(comparison.unaccounted.clone());
        listing.unseen.extend(comparison.mixed.iter().map(|path| (path.clone(), MIXED.into())));
        match listing.unseen.is_empty() {
            true => self.discard(&[&others]).await,
            false => self.save(&others, listing.encode()).await?,
        }
        self.save(&old, before.encode()).await?;
        self.save(&new, after.encode()).await
    }

    pub async fn turn(&self, turn: u32) -> Result<Comparison> {
        self.recorded(Checkpoint::Turn(turn)).await
    }

    pub async fn recorded(&self, checkpoint: Checkpoint) -> Result<Comparison> {
        let [before, after, others] = checkpoint.files();
        let others = match self.manifest(&others).await {
            Err(error) if error.is_missing_file() => Manifest::default(),
            listing => listing?,
        };
        let (before, after) = match tokio::try_join!(self.manifest(&before), self.manifest(&after))
        {
            Err(error) if error.is_missing_file() => {
                return Err(Error::CheckpointRemoved(checkpoint.turn()));
            }
            both => both?,
        };
        aside(move || {
            let mut comparison = Comparison::of(&before, &after);
            for (path, how) in others.unseen {
                if how == MIXED { &mut comparison.mixed } else { &mut comparison.unaccounted }
                    .insert(path);
            }
            Ok(comparison)
        })
        .await
    }

    /// Adds what these checkpoints recorded to a sum. It notes those that were removed.
    pub async fn add_up(&self, sum: &mut Comparison, checkpoints: &[Checkpoint]) -> Result<()> {
        for &checkpoint in checkpoints {
            match (self.recorded(checkpoint).await, checkpoint) {
                (Err(Error::CheckpointRemoved(turn)), _) if sum.removed_turns.contains(&turn) => {}
                (Err(Error::CheckpointRemoved(turn)), _) => sum.removed_turns.push(turn),
                (changes, Checkpoint::Turn(_)) => sum.extend(changes?),
                (changes, Checkpoint::Revert { .. }) => sum.extend_by_revert(changes?),
            }
        }
        Ok(())
    }

    /// The store of another session, which works in the checkout `root`.
    pub(super) fn of_other(&self, session: SessionId, root: &Path) -> Store {
        Store {
            session,
            data: self.data.clone(),
            folder: self.folder.with_file_name(session.to_string()),
            theirs: self.theirs.at(root),
            extent: Extent { root: root.into(), ..self.extent.clone() },
        }
    }

    pub async fn since_start(&self) -> Result<Comparison> {
        self.since(START).await
    }

    /// Records the checkout as it is now, under this name.
    pub(super) async fn mark(&self, name: &str) -> Result<Snapshot> {
        let (snapshot, _alone) = self.snapshot(&self.extent.scope).await?;
        self.save(name, snapshot.encode()).await?;
        Ok(snapshot)
    }

    /// What has changed since a mark. Both versions of each such file are then in this store.
    pub(super) async fn since(&self, name: &str) -> Result<Comparison> {
        let old = self.load(name, Snapshot::decode).await?;
        let (new, _alone) = self.snapshot(&old.scope).await?;
        let (cache, blobs) = (self.cache(&old.scope), self.blobs());
        let mut objects = [&old.objects[..], &new.objects].concat();
        objects.extend([self.held().folder, self.folder.join("objects")]);
        objects.retain(|folder| folder.is_dir());
        let reader = cache.reader(&self.theirs, &objects);
        let (mut sides, ids) = aside(move || {
            let old_base = cache.base(old.base)?;
            let new_base = (new.base != old.base).then(|| cache.base(new.base)).transpose()?;
            let sides =
                difference([(&old, &old_base), (&new, new_base.as_ref().unwrap_or(&old_base))]);
            let files = sides.iter().flat_map(|side| side.manifest.files.values());
            let ids: BTreeSet<BlobId> = files.map(|file| file.blob).collect();
            for id in &ids {
                blobs.share(&cache.blobs(), *id).map_err(cannot("write", &blobs.folder))?;
            }
            Ok((sides, ids))
        })
        .await?;
        let (_made, blobs) = (self.held().made().await, self.blobs());
        blobs.fetch(&reader, ids).await?;
        aside(move || {
            for side in &mut sides {
                drop_unsure(side, &blobs).map_err(cannot("write", &blobs.folder))?;
            }
            Ok(Comparison::of(&sides[0].manifest, &sides[1].manifest))
        })
        .await
    }

    async fn snapshot(&self, scope: &Path) -> Result<(Snapshot, Lock)> {
        let extent = Extent { scope: scope.to_owned(), ..self.extent.clone() };
        let (listing, cache) = (list(&self.theirs, &extent).await?, self.cache(scope));
        let alone = cache.lock().await;
        let (store, joined) = (self.clone(), cache.clone());
        aside(move || store.prepare().and_then(|()| joined.join(store.session))).await?;
        Ok((cache.snapshot(&self.theirs, scope, listing).await?, alone))
    }

    pub(super) fn prepare(&self) -> Result<()> {
        let folders = [&self.data.join("checkpoints"), &self.folder];
        folders
            .iter()
            .try_for_each(|folder| disk::make_private(folder).map_err(cannot("write", folder)))
    }

    fn cache(&self, scope: &Path) -> Cache {
        Cache::of(&self.data.join("checkpoints"), &self.extent.root, scope)
    }

    fn held(&self) -> Held {
        Held::of(&self.folder)
    }

    pub(super) fn blobs(&self) -> Blobs {
        Blobs { folder: self.folder.join("blobs") }
    }

    /// The store's blobs, with these among them. Release 0.1.0 kept them in a bare repository here.
    pub(super) async fn blobs_with(&self, ids: BTreeSet<BlobId>) -> Result<Blobs> {
        if self.folder.join("HEAD").exists() {
            self.blobs().fetch(&self.theirs.reader(&self.folder, &[]), ids).await?;
        }
        Ok(self.blobs())
    }

    pub(super) async fn save(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let file = self.folder.join(name);
        aside(move || disk::replace(&file, &bytes).map_err(cannot("write", &file))).await
    }

    pub(super) async fn discard(&self, names: &[&str]) {
        for name in names {
            tokio::fs::remove_file(self.folder.join(name)).await.ok();
        }
    }

    pub(super) async fn manifest(&self, name: &str) -> Result<Manifest> {
        self.load(name, Manifest::decode).await
    }

    async fn load<T: Send + 'static>(
        &self,
        name: &str,
        decode: fn(&[u8]) -> Option<T>,
    ) -> Result<T> {
        let file = self.folder.join(name);
        aside(move || {
            let bytes = fs::read(&file).map_err(cannot("read the checkpoint", &file))?;
            decode(&bytes).ok_or(Error::Damaged(file))
        })
        .await
    }
}

/// A repository of dotfiles has the whole home folder for its checkout. A session below it is
/// about its own folder.
fn scope_of(root: &Path, cwd: &Path, env: &Env) -> PathBuf {
    let named = env.iter().rfind(|(name, _)| name == "HOME").map(|(_, home)| PathBuf::from(home));
    let home = named.or_else(home_dir).and_then(|home| home.canonicalize().ok());
    let below =
        cwd.strip_prefix(root).ok().filter(|_| home.is_some_and(|home| home.starts_with(root)));
    below.unwrap_or(Path::new("")).to_owned()
}

/// Takes out each file whose bytes are not to be had, so that it counts as not covered.
fn drop_unsure(side: &mut Side, blobs: &Blobs) -> std::io::Result<()> {
    for (path, size) in &side.sizes {
        let Some(mut file) = side.manifest.files.remove(path) else { continue };
        let blob = match blobs.size(file.blob) {
            None => None,
            Some(stored) if [stored, UNKNOWN_SIZE].contains(size) => Some(file.blob),
            // It was checked out under a setting for line endings that no longer holds.
            Some(_) => blobs.add_with_crlf(file.blob, *size)?,
        };
        if let Some(blob) = blob {
            file.blob = blob;
            side.manifest.files.insert(path.clone(), file);
        } else {
            side.manifest.unseen.insert(path.clone(), file.blob.to_string());
        }
    }
    Ok(())
}
