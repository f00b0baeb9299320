//! Removing a worktree and its branch, when they hold no work.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::blobs::Content;
use super::checkout::quoted;
use super::error::{Error, Result, cannot, refuse};
use super::git::Git;
use super::intent::{Access, Change, Pending};
use super::listing::submodules;
use super::{Checkout, Store, aside, disk, some_of};
use crate::text::count;

/// What came of the wish to remove a worktree.
pub enum Removal {
    Done,
    /// It stays, with this work in it.
    Holds(String),
    /// Someone else had deleted its folder, and its commits are still needed.
    OnlyBranchLeft,
    /// It has gone, but for what this error names.
    Leftovers(Error),
}

impl Checkout {
    /// What would be lost with the worktree, if anything.
    async fn holds(&self, store: &Store) -> Result<Option<String>> {
        self.verify(store).await?;
        let [mut work, _] = self.uncommitted(store).await?;
        let Checkout { source, folder, copied, .. } = self.clone();
        let edited = move |path: &PathBuf| differs(&source.join(path), &folder.join(path));
        work.extend(
            aside(move || Ok(copied.into_iter().filter(edited).collect::<Vec<_>>())).await?,
        );
        work.sort();
        work.dedup();
        let mut unmerged = store.theirs.call("rev-list --count --ignore-missing HEAD");
        unmerged = unmerged.arg(format!("refs/heads/{}", self.branch));
        let commits = unmerged.arg(format!("^{}", self.kept())).arg("--").line().await?;
        let commits = commits.parse().map_err(|_| Error::Bug)?;
        let parts = [
            (commits > 0).then(|| count(commits, "unmerged commit")),
            (!work.is_empty()).then(|| format!("uncommitted work in {}", some_of(&work))),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        Ok((!parts.is_empty()).then(|| parts.join(" and ")))
    }

    /// Removes the worktree unless it holds work. After an error it is still whole.
    pub async fn remove(&self, store: &Store, began: Timestamp) -> Result<Removal> {
        let git = store.theirs.at(&self.source);
        let access = Access::to(&git, &store.data).await?;
        if !self.folder.exists() {
            // A detached HEAD may be all that keeps some commits.
            let is_detached =
                git.checkouts().await?.contains(&(self.folder.clone(), String::new()));
            if is_detached || self.unregister(&git, &self.kept(), None).await? {
                return Ok(Removal::OnlyBranchLeft);
            }
            return store.forget_checkout().await.map(|()| Removal::Done);
        }
        if let Some(work) = self.holds(store).await? {
            return Ok(Removal::Holds(work));
        }
        self.check_removable(store).await?;
        // One rename takes it away whole, whatever then resists deleting.
        let trash = self.folder.with_added_extension(format!("removed-{}", began.as_millisecond()));
        let change = Change::RemoveWorktree { checkout: self.clone(), trash: trash.clone() };
        let pending = Pending::begin(store, &access, began, change).await;
        let attempt = fs::rename(&self.folder, &trash).map_err(cannot("remove", &self.folder));
        let left = match pending {
            Ok(pending) => pending.conclude(&git, attempt, |cause| cause).await?,
            Err(_) => {
                attempt?;
                self.clear_away(&git, trash, None).await.err()
            }
        };
        store.forget_checkout().await.ok();
        Ok(left.map_or(Removal::Done, Removal::Leftovers))
    }

    /// Refuses where git would, without `--force`.
    async fn check_removable(&self, store: &Store) -> Result<()> {
        let [_, provided] = self.uncommitted(store).await?;
        let untracked = store.theirs.call("ls-files -z --others --exclude-standard").list().await?;
        let untracked = BTreeSet::from_iter(untracked);
        let [modules, locked] = store.theirs.places(["modules", "locked"]).await?;
        if locked.exists() {
            refuse!("It is locked. `git worktree unlock {}` lifts that.", quoted(&self.folder));
        }
        let submodules = submodules(&store.theirs).await?;
        let is_repository = |path: &&PathBuf| self.folder.join(path).join(".git").exists();
        let obstacle =
            match provided.iter().find(|path| !untracked.contains(*path) || is_repository(path)) {
                Some(path) => format!("its set-up changed {}", path.display()),
                None if modules.is_dir() || submodules.iter().any(|path| is_repository(&path)) => {
                    "it has submodules".into()
                }
                None => return Ok(()),
            };
        refuse!(
            "git sees no work in it, but {obstacle}, so only `git worktree remove --force {}` removes it.",
            quoted(&self.folder)
        )
    }

    /// Ends a removal, once the folder has become `trash`. It can be done twice.
    pub(super) async fn clear_away(
        &self,
        git: &Git,
        trash: PathBuf,
        lock: Option<&File>,
    ) -> Result<()> {
        // The files go first, since git may need their room.
        let deleted = aside(move || disk::remove(&trash).map_err(cannot("delete", &trash))).await;
        self.unregister(git, &self.kept(), lock).await.and(deleted)
    }

    /// Takes back a worktree that was not made in full. Nobody has worked in it.
    pub(super) async fn unmake(&self, git: &Git, lock: &File) -> Result<()> {
        let folder = self.folder.clone();
        aside(move || disk::remove(&folder).map_err(cannot("delete", &folder))).await?;
        self.unregister(git, &self.base, Some(lock)).await.map(drop)
    }

    /// Has git forget the worktree, whose folder has gone, and its branch if `kept` has all of that.
    /// Returns whether the branch stays.
    async fn unregister(&self, git: &Git, kept: &str, lock: Option<&File>) -> Result<bool> {
        let git = git.at(&self.source);
        let write = |words| match lock {
            Some(lock) => git.call(words).holding(lock),
            None => git.call(words).must_finish(),
        };
        let (ours, others): (Vec<_>, Vec<_>) =
            git.checkouts().await?.into_iter().partition(|(path, _)| *path == self.folder);
        if !ours.is_empty() {
            // git locks a worktree while it makes it.
            write("worktree remove -f -f --").arg(&self.folder).run().await?;
        }
        let branch = format!("refs/heads/{}", self.branch);
        let Some(tip) = git.commit_of(&branch).await? else { return Ok(false) };
        let goes = !others.iter().any(|(_, name)| *name == branch)
            && git.commit_of(kept).await?.is_some()
            && git.is_ancestor(&tip, kept).await?;
        if goes {
            write("update-ref -d").arg(branch).arg(tip).run().await?;
        }
        Ok(!goes)
    }

    /// What a commit must be in, to be no work of the worktree's.
    fn kept(&self) -> String {
        self.target().unwrap_or(self.base.clone())
    }
}

/// Whether a copy has something that its original lacks.
fn differs(original: &Path, copy: &Path) -> bool {
    match copy.symlink_metadata() {
        Ok(found) if found.is_dir() => (copy.read_dir().into_iter().flatten().flatten())
            .any(|entry| differs(&original.join(entry.file_name()), &entry.path())),
        Ok(found) if found.is_file() => {
            let id = |file: &Path| Content::of(&file.canonicalize()?)?.id();
            !id(original).is_ok_and(|original| id(copy).is_ok_and(|copy| copy == original))
        }
        _ => false,
    }
}
