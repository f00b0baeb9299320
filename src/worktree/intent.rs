//! A change to a repository is recorded before it begins. Whoever finds the record, this hub or the
//! next, finishes the change if it was committed, and otherwise takes it back.
//!
//! The record is `checkpoints/intents/SESSION.open`, then `.committed`. Once it is settled it moves
//! to the session's checkpoints, where the session learns from it what a dead hub could not tell.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::error::{Error, Result, cannot};
use super::git::Git;
use super::landing::Landing;
use super::locks::{Lock, lock};
use super::swap::{AnyPath, Swap};
use super::{Checkout, Retraction, Store, aside, disk};
use crate::ids::SessionId;

/// How long a git that outlived its hub is waited for.
pub const PATIENCE: Duration = Duration::from_secs(60);
const OPEN: &str = "open";
const COMMITTED: &str = "committed";
pub const DONE: &str = "last-done";
pub const TAKEN_BACK: &str = "last-taken-back";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Change {
    Undo {
        swap: Swap,
        what: Retraction,
        files: usize,
    },
    Merge(Landing),
    MakeWorktree(Checkout),
    /// The worktree is first renamed to `trash`.
    RemoveWorktree {
        checkout: Checkout,
        trash: PathBuf,
    },
}

impl Change {
    pub fn name(&self) -> &'static str {
        match self {
            Change::Undo { what, .. } => match what {
                Retraction::Undo(_) | Retraction::Revert(_) => "An undo",
                Retraction::Redo(_) | Retraction::Unrevert(_) => "A redo",
                Retraction::Rewind(_) => "A rewind",
            },
            Change::Merge(_) => "A merge",
            Change::MakeWorktree(_) => "Making a worktree",
            Change::RemoveWorktree { .. } => "Removing a worktree",
        }
    }

    /// The checkout that git has to be run in, to settle it.
    fn checkout(&self) -> &Path {
        match self {
            Change::Undo { swap, .. } => &swap.root,
            Change::Merge(landing) => landing.checkout(),
            Change::MakeWorktree(checkout) | Change::RemoveWorktree { checkout, .. } => {
                &checkout.source
            }
        }
    }

    fn swap(&self) -> Option<&Swap> {
        match self {
            Change::Undo { swap, .. } => Some(swap),
            Change::Merge(landing) => landing.swap(),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intent {
    /// When the session's task began, by which the session knows the record again.
    pub began: Timestamp,
    pub repository: AnyPath,
    pub change: Change,
    /// Old versions that could not go back to their paths, since those were changed meanwhile.
    pub beside: Vec<AnyPath>,
}

impl Intent {
    pub fn read(file: &Path) -> Result<Intent> {
        let bytes = fs::read(file).map_err(cannot("read", file))?;
        serde_json::from_slice(&bytes).map_err(|_| Error::Damaged(file.to_owned()))
    }
}

/// The right to change a repository. Nothing in it is left half done.
pub struct Access {
    repository: PathBuf,
    _alone: Lock,
}

impl Access {
    /// Waits for the repository of this checkout.
    pub async fn to(git: &Git, data: &Path) -> Result<Access> {
        let repository = git.repository().await?;
        let access = Access { _alone: lock(&repository).await, repository };
        for record in Record::all(data)? {
            if record.read().is_ok_and(|intent| *intent.repository == *access.repository) {
                record.settle(git, PATIENCE).await?;
            }
        }
        Ok(access)
    }
}

/// The place of one session's intent.
#[derive(Clone)]
pub struct Record {
    checkpoints: PathBuf,
    session: SessionId,
}

impl Record {
    pub fn of(data: &Path, session: SessionId) -> Record {
        Record { checkpoints: data.join("checkpoints"), session }
    }

    pub fn all(data: &Path) -> Result<Vec<Record>> {
        let folder = data.join("checkpoints/intents");
        let record = |file: PathBuf| {
            file.extension().filter(|state| *state == OPEN || *state == COMMITTED)?;
            Some(Record::of(data, file.file_stem()?.to_str()?.parse().ok()?))
        };
        let files = disk::inside(&folder).map_err(cannot("read", &folder))?;
        Ok(files.into_iter().filter_map(record).collect())
    }

    fn file(&self, state: &str) -> PathBuf {
        self.checkpoints.join(format!("intents/{}.{state}", self.session))
    }

    /// The session's checkpoints.
    fn store(&self) -> PathBuf {
        self.checkpoints.join(self.session.to_string())
    }

    fn present(&self) -> PathBuf {
        Some(self.file(COMMITTED)).filter(|file| file.exists()).unwrap_or(self.file(OPEN))
    }

    fn read(&self) -> Result<Intent> {
        Intent::read(&self.present())
    }

    /// Settles what is recorded, if anything, once the repository is free.
    pub async fn settle_in_turn(self, git: &Git, patience: Duration) -> Result<()> {
        let _alone = match self.read() {
            Err(error) if error.is_missing_file() => return Ok(()),
            intent => lock(&intent?.repository).await,
        };
        self.settle(git, patience).await
    }

    async fn settle(self, git: &Git, patience: Duration) -> Result<()> {
        let intent = match self.read() {
            Err(error) if error.is_missing_file() => return Ok(()),
            intent => intent?,
        };
        let lock = self.lock(&intent.repository, patience).await?;
        let mut pending = Pending { record: self, intent, lock };
        if !pending.intent.change.checkout().exists() {
            // A repository that is missing as a whole may be on a disk that comes back.
            if !pending.intent.repository.exists() && pending.record.store().exists() {
                return Err(Error::FolderGone(pending.intent.repository.to_path_buf()));
            }
            return pending
                .close(if pending.record.file(COMMITTED).exists() { DONE } else { TAKEN_BACK })
                .await;
        }
        match pending.is_committed(git).await? {
            true => pending.finish(git).await,
            false => pending.take_back(git).await,
        }
    }

    async fn lock(&self, repository: &Path, patience: Duration) -> Result<File> {
        let (file, since) = (self.file("lock"), Instant::now());
        let lock = File::options().append(true).create(true).open(&file);
        let lock = lock.map_err(cannot("write", &file))?;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::Error(error)) => return Err(cannot("lock", &file)(error)),
                Err(_) if since.elapsed() > patience => {
                    return Err(Error::EarlierGitRuns(repository.to_owned()));
                }
                Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    }
}

/// A change that is recorded and not yet settled.
pub struct Pending {
    record: Record,
    intent: Intent,
    /// Each git that writes for the change holds this, so that no later hub works against it.
    pub lock: File,
}

impl Pending {
    pub async fn begin(
        store: &Store,
        access: &Access,
        began: Timestamp,
        change: Change,
    ) -> Result<Pending> {
        let record = Record::of(&store.data, store.session);
        let folder = record.checkpoints.join("intents");
        store.prepare()?;
        fs::create_dir_all(&folder).map_err(cannot("write", &folder))?;
        // One is still here only if it is about a repository that has since moved.
        match record.clone().settle(&store.theirs, PATIENCE).await {
            Err(Error::FolderGone(_)) => {
                disk::remove(&record.present()).map_err(cannot("write", &folder))?
            }
            settled => settled?,
        }
        let lock = record.lock(&access.repository, PATIENCE).await?;
        let repository = (&access.repository).into();
        let intent = Intent { began, repository, change, beside: Vec::new() };
        let pending = Pending { record, intent, lock };
        if let Err(error) = pending.write().await {
            for state in [OPEN, "draft", "lock"] {
                fs::remove_file(pending.record.file(state)).ok();
            }
            return Err(error);
        }
        Ok(pending)
    }

    pub async fn revise(&mut self, change: Change) -> Result<()> {
        self.intent.change = change;
        self.write().await
    }

    async fn write(&self) -> Result<()> {
        let (intent, draft, file) =
            (self.intent.clone(), self.record.file("draft"), self.record.file(OPEN));
        let write = move |file: &Path| -> io::Result<()> {
            let mut written = File::create(&draft)?;
            written.write_all(&serde_json::to_vec(&intent)?)?;
            written.sync_all()?;
            fs::rename(draft, file)
        };
        aside(move || write(&file).map_err(cannot("write", &file))).await
    }

    /// From here on, the change is finished and never taken back.
    pub fn commit(&self) -> Result<()> {
        let file = self.record.file(COMMITTED);
        fs::rename(self.record.file(OPEN), &file).map_err(cannot("write", &file))
    }

    async fn is_committed(&self, git: &Git) -> Result<bool> {
        match &self.intent.change {
            _ if self.record.file(COMMITTED).exists() => Ok(true),
            Change::Merge(landing) => landing.has_landed(git).await,
            Change::RemoveWorktree { checkout, .. } => Ok(!checkout.folder.exists()),
            Change::Undo { .. } | Change::MakeWorktree(_) => Ok(false),
        }
    }

    /// Settles the change after an attempt at it. If it stands, this returns what is left to tidy.
    /// `nothing_done` words the attempt's error if all is as before.
    pub async fn conclude(
        mut self,
        git: &Git,
        attempt: Result<()>,
        nothing_done: impl FnOnce(Error) -> Error,
    ) -> Result<Option<Error>> {
        if let Err(cause) = attempt
            && !self.is_committed(git).await.map_err(|cause| self.half_done(cause))?
        {
            // A second try gets past a passing fault.
            if self.take_back(git).await.is_err() {
                self.take_back(git).await?;
            }
            return Err(nothing_done(cause));
        }
        Ok(match self.finish(git).await {
            Ok(()) => None,
            Err(_) => self.finish(git).await.err(),
        })
    }

    fn half_done(&self, cause: Error) -> Error {
        Error::HalfDone { what: self.intent.change.name(), cause: cause.into() }
    }

    async fn finish(&self, git: &Git) -> Result<()> {
        // The branch may move on, and then no longer tell that a merge has landed.
        self.commit().ok();
        match self.intent.change.clone() {
            Change::Undo { swap, .. } => aside(move || swap.finish()).await?,
            Change::Merge(landing) => {
                landing.finish(git, &self.lock).await?;
                // The worktree is the agent's, and trouble there must not hold up later work.
                let committed = landing.commit_in_worktree(git, &self.lock).await;
                return self.close(DONE).await.and(committed);
            }
            Change::MakeWorktree(_) => {}
            Change::RemoveWorktree { checkout, trash } => {
                let cleared = checkout.clear_away(git, trash, Some(&self.lock)).await;
                // What is left is no danger, and must not hold up later work.
                return self.close(DONE).await.and(cleared);
            }
        }
        self.close(DONE).await
    }

    async fn take_back(&mut self, git: &Git) -> Result<()> {
        let taken = async {
            if let Some(swap) = self.intent.change.swap().cloned() {
                let beside = aside(move || swap.roll_back()).await?;
                if !beside.is_empty() {
                    self.intent.beside.extend(beside.iter().map(AnyPath::from));
                    self.write().await.ok();
                }
            }
            match &self.intent.change {
                Change::Merge(landing) => landing.unlock_index()?,
                Change::MakeWorktree(checkout) => checkout.unmake(git, &self.lock).await?,
                _ => {}
            }
            self.close(TAKEN_BACK).await
        };
        taken.await.map_err(|cause| self.half_done(cause))
    }

    async fn close(&self, receipt: &str) -> Result<()> {
        if let Some(swap) = self.intent.change.swap().cloned() {
            aside(move || swap.remove_stage()).await?;
        }
        let (file, folder) = (self.record.present(), self.record.store());
        let closed = match folder.exists() {
            true => fs::rename(&file, folder.join(receipt)),
            false => fs::remove_file(&file),
        };
        // A record that stays is settled once more, which changes nothing.
        if let Err(error) = closed {
            tracing::warn!("cannot put {} away: {error}", file.display());
        }
        for state in ["draft", "lock"] {
            fs::remove_file(self.record.file(state)).ok();
        }
        Ok(())
    }
}
