//! Moving a branch to a merge's result, and its checkout with it. `git merge` would write the files
//! one by one and could stop half-way. Here git writes them and the index elsewhere, they are
//! swapped in, and the move of the branch decides whether all that stands.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::checkout::dirty;
use super::error::{Error, Result, cannot, refuse};
use super::git::{Git, fields, path_of};
use super::intent::{Access, Change, Pending};
use super::swap::{AnyPath, Goal, Survey, Swap};
use super::{Store, aside, disk, drafts};

/// An editor's `git status` holds the index for a moment.
const INDEX_PATIENCE: Duration = Duration::from_secs(3);

/// One path that differs between two commits.
#[derive(Clone)]
pub struct Difference {
    pub path: PathBuf,
    pub old: Kind,
    pub new: Kind,
    pub new_object: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Absent,
    File,
    Submodule,
}

impl Difference {
    pub async fn between(git: &Git, old: &str, new: &str) -> Result<Vec<Difference>> {
        let raw =
            git.call("diff-tree -r -z --ignore-submodules=none").arg(old).arg(new).bytes().await?;
        let kind = |mode| match mode {
            "000000" => Kind::Absent,
            "160000" => Kind::Submodule,
            _ => Kind::File,
        };
        let (mut printed, mut all) = (fields(&raw), Vec::new());
        while let Some((change, path)) = printed.next().zip(printed.next().map(path_of)) {
            let change = str::from_utf8(&change[1..]).unwrap_or_default();
            let [old, new, _, object, _] = change.split(' ').collect::<Vec<_>>()[..] else {
                return Err(Error::Bug);
            };
            all.push(Difference {
                path,
                old: kind(old),
                new: kind(new),
                new_object: object.into(),
            });
        }
        Ok(all)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Landing {
    /// The branch, without `refs/heads/`, and the commits that it moves from and to.
    pub branch: String,
    pub old: String,
    pub new: String,
    /// The session's worktree, its HEAD, and the commit of all its work.
    pub worktree: PathBuf,
    pub tip: String,
    pub work: String,
    /// What to tell the user once it has landed.
    pub words: String,
    /// The checkout that the session was started in.
    pub source: PathBuf,
    pub site: Option<Site>,
}

/// Where the branch is checked out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Site {
    /// Where git is run. With `core.worktree`, the files are elsewhere.
    folder: AnyPath,
    index: AnyPath,
    swap: Swap,
}

impl Landing {
    fn target(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    pub fn checkout(&self) -> &Path {
        self.site.as_ref().map_or(&self.source, |site| &site.folder)
    }

    pub fn swap(&self) -> Option<&Swap> {
        self.site.as_ref().map(|site| &site.swap)
    }

    /// Lands in full or not at all. Returns what is left to tidy.
    pub async fn land(
        mut self,
        store: &Store,
        git: &Git,
        access: &Access,
        began: Timestamp,
        changed: Vec<Difference>,
    ) -> Result<Option<Error>> {
        let nothing_done = |cause| Error::NotMerged(Box::new(cause));
        let begun = async {
            self.site = self.find_site(git, began).await?;
            Pending::begin(store, access, began, Change::Merge(self.clone())).await
        };
        let mut pending = begun.await.map_err(nothing_done)?;
        let attempt = self.attempt(git, &mut pending, changed).await;
        pending.conclude(git, attempt, nothing_done).await
    }

    async fn find_site(&self, git: &Git, began: Timestamp) -> Result<Option<Site>> {
        // In place of a submodule's checkout, or of any other that lies apart from git's own
        // folder, git lists that folder. So the checkout that we know comes first.
        let folder = if self.is_checked_out(&git.at(&self.source)).await? {
            self.source.clone()
        } else {
            let mut checkouts = git.checkouts().await?.into_iter();
            let found = checkouts.find(|(_, name)| *name == self.target());
            let Some((folder, _)) = found else { return Ok(None) };
            folder
        };
        let there = git.at(&folder);
        let Ok(root) = there.call("rev-parse --show-toplevel").path().await else {
            refuse!(
                "{} is checked out, and git does not find its files from {}. Check out another \
                 branch in that checkout, or run `git worktree prune` if it has gone. Then merge \
                 again.",
                self.branch,
                folder.display()
            );
        };
        let [index] = there.places(["index"]).await?;
        let swap = Swap::of(&root, &there, began).await?;
        Ok(Some(Site { folder: (&folder).into(), index: (&index).into(), swap }))
    }

    async fn is_checked_out(&self, git: &Git) -> Result<bool> {
        // The HEAD of a bare repository names a branch too.
        Ok(git.call("symbolic-ref -q HEAD").answer().await? == Some(self.target())
            && git.call("rev-parse --is-bare-repository").line().await? == "false")
    }

    async fn attempt(
        &mut self,
        git: &Git,
        pending: &mut Pending,
        changed: Vec<Difference>,
    ) -> Result<()> {
        let Some(mut site) = self.site.clone() else {
            self.check_unmoved(git).await?;
            // Unlike `update-ref`, this refuses a branch that is being rebased.
            let moving = git.call("branch -q -f --").arg(&self.branch).arg(&self.new);
            return moving.holding(&pending.lock).run().await;
        };
        // Otherwise git would overlook a change to a file that a sparse checkout leaves out.
        let git = git.at(&site.folder).setting("sparse.expectFilesOutsideOfPatterns", "false");
        site.swap.make_stage()?;
        site.lock_index().await?;
        self.check_unmoved(&git).await?;
        self.check_at_rest(&git).await?;
        let paths: BTreeSet<PathBuf> = changed.iter().map(|one| one.path.clone()).collect();
        let (root, surveyed) = (site.swap.root.clone(), Vec::from_iter(paths.clone()));
        let mut survey = aside(move || Survey::of(&root, surveyed)).await?;
        check_nothing_in_the_way(&git, &site.swap.root, &changed).await?;
        let (index, copy) = (site.index.clone(), site.new_index());
        aside(move || drafts::copy_index(&index, &copy)).await?;
        let staging = git.clone().with("GIT_INDEX_FILE", site.new_index());
        drafts::write(&staging, &site.swap, [&self.old, &self.new], paths, &pending.lock).await?;
        let swap = site.swap.clone();
        site.swap = aside(move || {
            // git also fills in what a sparse checkout's patterns have come to include.
            survey.add_missing(&swap)?;
            let goal = goal_of(changed, &swap.drafts())?;
            swap.plan(survey, goal)
        })
        .await?;
        let swap = self.site.insert(site).swap.clone();
        pending.revise(Change::Merge(self.clone())).await?;
        aside(move || swap.apply()).await?;
        // This only saves the user's next git some reading.
        staging.call("update-index -q --refresh").holding(&pending.lock).run().await.ok();
        let moving = git.call("update-ref -m").arg("merge: by watchdeck").arg(self.target());
        moving.arg(&self.new).arg(&self.old).holding(&pending.lock).run().await
    }

    async fn check_unmoved(&self, git: &Git) -> Result<()> {
        if git.commit_of(&self.target()).await?.as_ref() != Some(&self.old) {
            refuse!("{} has just moved. Try again.", self.branch);
        }
        Ok(())
    }

    async fn check_at_rest(&self, git: &Git) -> Result<()> {
        let root = git.folder.display();
        if !self.is_checked_out(git).await? {
            refuse!("{root} has just left {}. Try again.", self.branch);
        }
        // A reftable holds the mark of a cherry-pick itself.
        let [merging] = git.places(["MERGE_HEAD"]).await?;
        if merging.exists() || git.commit_of("CHERRY_PICK_HEAD").await?.is_some() {
            refuse!("A merge or a cherry-pick is under way in {root}. Finish or abort it first.");
        }
        Ok(())
    }

    pub async fn has_landed(&self, git: &Git) -> Result<bool> {
        let git = git.at(self.checkout());
        // A merge that never landed may have been collected as garbage.
        match (git.commit_of(&self.target()).await?, git.commit_of(&self.new).await?) {
            (Some(now), Some(new)) => git.is_ancestor(&new, &now).await,
            _ => Ok(false),
        }
    }

    pub fn unlock_index(&self) -> Result<()> {
        self.site.iter().try_for_each(Site::unlock_index)
    }

    /// What is left to do once the branch has moved. It can be done twice.
    pub async fn finish(&self, git: &Git, lock: &File) -> Result<()> {
        if let Some(site) = &self.site {
            let git = git.at(&site.folder);
            if site.new_index().exists() && site.holds_index() {
                fs::rename(site.new_index(), &*site.index).map_err(cannot("write", &site.index))?;
            } else if site.new_index().exists()
                && git.commit_of("HEAD").await?.as_ref() == Some(&self.new)
            {
                // The user has deleted our lock after a crash, and may have changed the index.
                let update = git.call("read-tree -m -i").args([&self.old, &self.new]);
                update.holding(lock).run().await.ok();
            }
            site.unlock_index()?;
            let swap = site.swap.clone();
            aside(move || swap.finish()).await?;
            // The merge stands without this.
            git.call("update-ref ORIG_HEAD").arg(&self.old).holding(lock).run().await.ok();
        }
        Ok(())
    }

    /// Has the worktree's branch take the commit of its work, if it has not moved since.
    pub async fn commit_in_worktree(&self, git: &Git, lock: &File) -> Result<()> {
        let git = git.at(&self.worktree);
        if self.work != self.tip && git.commit_of("HEAD").await?.as_ref() == Some(&self.tip) {
            let reset = git.call("reset -q --no-recurse-submodules").arg(&self.work).arg("--");
            reset
                .holding(lock)
                .run()
                .await
                .map_err(|cause| Error::StillUncommitted(cause.into()))?;
        }
        Ok(())
    }
}

impl Site {
    fn new_index(&self) -> PathBuf {
        self.swap.stage.join("index")
    }

    fn index_lock(&self) -> PathBuf {
        self.index.with_added_extension("lock")
    }

    /// Our lock has the stage's path in it, so that it is never taken for another git's.
    fn signature(&self) -> &[u8] {
        self.swap.stage.as_os_str().as_bytes()
    }

    fn holds_index(&self) -> bool {
        fs::read(self.index_lock()).is_ok_and(|content| content == self.signature())
    }

    /// Takes git's own lock, which keeps every other git from changing the checkout.
    async fn lock_index(&self) -> Result<()> {
        let (draft, lock, since) =
            (self.swap.stage.join("lock"), self.index_lock(), Instant::now());
        fs::write(&draft, self.signature()).map_err(cannot("write", &draft))?;
        loop {
            // A link has its content from the start. Not every file system has links.
            let taken = fs::hard_link(&draft, &lock).or_else(|_| {
                let written = File::create_new(&lock)?.write_all(self.signature());
                written.or_else(|error| fs::remove_file(&lock).and(Err(error)))
            });
            match taken {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                taken => return taken.map_err(cannot("write", &lock)),
            }
            if since.elapsed() > INDEX_PATIENCE {
                return Err(Error::IndexLocked(lock));
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    fn unlock_index(&self) -> Result<()> {
        let lock = self.index_lock();
        if self.holds_index() {
            fs::remove_file(&lock).map_err(cannot("delete", &lock))
        } else {
            Ok(())
        }
    }
}

async fn check_nothing_in_the_way(git: &Git, root: &Path, changed: &[Difference]) -> Result<()> {
    let mut local = dirty(git).await?;
    // git's status leaves out ignored files, which can be in the way all the same.
    let added = changed.iter().filter(|one| one.old == Kind::Absent).map(|one| &one.path);
    local.extend(added.filter(|path| disk::has_file(root, path)).cloned());
    let changed: BTreeSet<&Path> = changed.iter().map(|one| one.path.as_path()).collect();
    local.retain(|path| path.ancestors().any(|path| changed.contains(path)));
    match local.is_empty() {
        true => Ok(()),
        false => Err(Error::InTheWay { root: root.to_owned(), paths: Vec::from_iter(local) }),
    }
}

/// Of a submodule, a checkout has only the folder.
fn goal_of(changed: Vec<Difference>, drafts: &Path) -> Result<Goal> {
    let mut goal = Goal::default();
    for Difference { path, old, new, .. } in changed {
        let is_drafted = disk::look(drafts, &path).map_err(cannot("read", drafts))?.is_some();
        match (old, new) {
            (Kind::Submodule, Kind::Submodule) => continue,
            (_, Kind::File) if is_drafted => continue,
            (_, Kind::Submodule) => goal.folders.push(path.clone()),
            // A sparse checkout leaves this file out.
            (Kind::Absent, Kind::File) => continue,
            // It is deleted or left out, and its old version must not pass for a local change.
            _ => goal.spare_folders.extend(path.ancestors().map(PathBuf::from)),
        }
        if old == Kind::File {
            goal.deleted.insert(path);
        }
    }
    Ok(goal)
}
