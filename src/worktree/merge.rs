//! Merging a worktree's work. The result is worked out in full before any ref or file changes.

use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::Timestamp;

use super::commit::stage;
use super::error::{Error, Result, cannot, refuse};
use super::git::{Git, fields, path_of};
use super::intent::Access;
use super::landing::{Difference, Kind, Landing};
use super::listing::written_submodules;
use super::signing::Committer;
use super::{Checkout, Store, some_of};
use crate::text::count;

/// What came of a merge, as a sentence.
#[derive(Debug)]
pub enum Merged {
    Work(String),
    /// What it would change.
    Preview(String),
    Nothing(String),
}

/// A merge that is worked out, and that has the repository to itself.
struct Plan {
    landing: Landing,
    changed: Vec<Difference>,
    committer: Committer,
    access: Access,
}

impl Checkout {
    /// `subject` is for the commit of uncommitted work. `began` is when the session's task did.
    pub async fn merge(
        &self,
        store: &Store,
        subject: &str,
        applies: bool,
        began: Timestamp,
    ) -> Result<Merged> {
        let planned = self.plan_merge(store, subject, applies).await;
        let (branch, from) = (&self.branch, self.from.as_deref().unwrap_or_default());
        let Some(plan) = planned.map_err(|cause| Error::NotMerged(cause.into()))? else {
            return Ok(Merged::Nothing(format!("Nothing to merge: {from} has all of {branch}.")));
        };
        let Plan { landing, changed, committer, access } = plan;
        if !applies {
            let files = described(&changed);
            return Ok(Merged::Preview(format!("Merging {branch} into {from} changes {files}")));
        }
        let words = landing.words.clone();
        Ok(Merged::Work(
            match landing.land(store, committer.git(), &access, began, changed).await? {
                None => words,
                Some(left @ Error::StillUncommitted(_)) => format!("{words} {left}"),
                Some(left) => format!("{words} {}", left.as_leftover()),
            },
        ))
    }

    /// The checkout that has the branch which a merge goes into, if one has.
    pub async fn target_checkout(&self, store: &Store) -> Result<Option<PathBuf>> {
        let checkouts = store.theirs.checkouts().await?;
        Ok(checkouts
            .into_iter()
            .find(|(_, name)| Some(name) == self.target().as_ref())
            .map(|it| it.0))
    }

    /// `None` if there is nothing to merge.
    async fn plan_merge(
        &self,
        store: &Store,
        subject: &str,
        applies: bool,
    ) -> Result<Option<Plan>> {
        self.verify(store).await?;
        let (branch, folder) = (&self.branch, self.folder.display());
        let by_hand = format!(
            "Commit the work in {folder}, then run `git merge {branch}` where you want it."
        );
        let Some((from, target)) = self.from.as_ref().zip(self.target()) else {
            refuse!(
                "This session started from a detached HEAD, so it has no branch to merge into. {by_hand}"
            );
        };
        let access = Access::to(&store.theirs, &store.data).await?;
        let committer = Committer::new(&store.theirs, applies).await?;
        let git = committer.git();
        let Some(old) = git.commit_of(&target).await? else {
            refuse!("The branch {from} no longer exists. {by_hand}");
        };
        let Some(tip) = git.commit_of("HEAD").await? else {
            refuse!("The worktree's HEAD names no commit.");
        };
        if let Some(own) = git.commit_of(&format!("refs/heads/{branch}")).await?
            && !git.is_ancestor(&own, &tip).await?
        {
            refuse!(
                "What is checked out in {folder} lacks commits of {branch}. Finish any rebase \
                 there, or check out {branch}, then merge again."
            );
        }
        let work = self.commit_work(store, &committer, &tip, subject).await?;
        if git.is_ancestor(&work, &old).await? {
            return Ok(None);
        }
        let new = match git.is_ancestor(&old, &work).await? {
            true => work.clone(),
            false => self.join(&committer, from, &old, &work).await?,
        };
        if applies {
            committer.check_signature(from, &new).await?;
        }
        let changed = Difference::between(git, &old, &new).await?;
        check_submodules(git, &changed).await?;
        let mut words = format!("Merged {branch} into {from}: {}", described(&changed));
        if let unsigned @ 1.. = committer.count_unsigned(&old, &new).await? {
            words += &format!(" Not signed: {} made in the worktree.", count(unsigned, "commit"));
        }
        let (worktree, source) = (self.folder.clone(), self.source.clone());
        let landing = Landing {
            branch: from.clone(),
            old,
            new,
            worktree,
            tip,
            work,
            words,
            source,
            site: None,
        };
        Ok(Some(Plan { landing, changed, committer, access }))
    }

    /// The paths that a commit of the worktree's work takes.
    pub(super) async fn work_to_commit(&self, store: &Store, tip: &str) -> Result<Vec<PathBuf>> {
        let git = &store.theirs;
        let folder = self.folder.display();
        let unresolved = git.call("diff-files -z --name-only --diff-filter=U").list().await?;
        if !unresolved.is_empty() {
            refuse!(
                "{folder} has unresolved conflicts in {}. Resolve and `git add` them first.",
                some_of(&unresolved)
            );
        }
        let [mut work, _] = self.uncommitted(store).await?;
        // The config's files are often secrets.
        let is_copy = |path: &PathBuf| self.copied.iter().any(|copied| path.starts_with(copied));
        let committed =
            BTreeSet::from_iter(git.call("ls-tree -r -z --name-only").arg(tip).list().await?);
        work.retain(|path| {
            committed.contains(path) || !is_copy(path) || !self.source.join(path).exists()
        });
        let unfilled = written_submodules(git).await?;
        let is_repository = |path: &&PathBuf| {
            self.folder.join(path).join(".git").exists()
                || unfilled.iter().any(|(one, _)| one == *path)
        };
        let nested: Vec<_> = work.iter().filter(is_repository).collect();
        if !nested.is_empty() {
            refuse!(
                "In the worktree, a submodule or nested repository has changes that a merge cannot \
                 carry: {}. Commit and push them there, and commit in {folder}, first.",
                some_of(&nested)
            );
        }
        Ok(work)
    }

    /// A commit of all that the worktree holds, which nothing refers to yet.
    async fn commit_work(
        &self,
        store: &Store,
        committer: &Committer,
        tip: &str,
        subject: &str,
    ) -> Result<String> {
        let (git, work) = (committer.git(), self.work_to_commit(store, tip).await?);
        let merging = git.commit_of("MERGE_HEAD").await?;
        if work.is_empty() && merging.is_none() {
            return Ok(tip.to_owned());
        }
        store.prepare()?;
        let scratch =
            tempfile::tempdir_in(&store.folder).map_err(cannot("write", &store.folder))?;
        let staging = git.clone().with("GIT_INDEX_FILE", scratch.path().join("index"));
        staging.call("read-tree").arg(tip).bytes().await?;
        stage(git, &staging, &work).await?;
        let tree = staging.call("write-tree").line().await?;
        let parents: Vec<&str> = [tip].into_iter().chain(merging.as_deref()).collect();
        committer.commit(&tree, &parents, subject).await
    }

    async fn join(
        &self,
        committer: &Committer,
        from: &str,
        old: &str,
        work: &str,
    ) -> Result<String> {
        let merging = committer.git().call("merge-tree --write-tree -z --name-only --no-messages");
        let merged = merging.arg(old).arg(work).output(1).await?;
        let mut printed = fields(&merged.stdout).map(path_of);
        let Some(tree) = printed.next() else {
            refuse!("`git merge-tree` gave no result. It needs git 2.38.");
        };
        if !merged.status.success() {
            refuse!(
                "This work conflicts with {from} in {}. Have the agent merge {from} into its branch \
                 and resolve that, then merge again.",
                some_of(&printed.collect::<Vec<_>>())
            );
        }
        let message = format!("Merge branch '{}' into {from}", self.branch);
        committer.commit(&tree.to_string_lossy(), &[old, work], &message).await
    }
}

/// The session's own diff may differ from this: it is measured from where the session began.
fn described(changed: &[Difference]) -> String {
    let mut words = format!("{}.", count(changed.len(), "file"));
    for (verb, is_gone) in [("Deleted", true), ("Written", false)] {
        let those = changed.iter().filter(|one| (one.new == Kind::Absent) == is_gone);
        let paths: Vec<_> = those.map(|one| &one.path).collect();
        if !paths.is_empty() {
            words += &format!(" {verb}: {}.", some_of(&paths));
        }
    }
    words
}

/// A submodule's commit that only the worktree has could not be checked out after the merge.
async fn check_submodules(git: &Git, changed: &[Difference]) -> Result<()> {
    for Difference { path, new_object, .. } in
        changed.iter().filter(|one| one.new == Kind::Submodule)
    {
        let inner = git.at(&git.folder.join(path));
        let unpushed =
            inner.call("rev-list -n1 --ignore-missing").args([new_object, "--not", "--remotes"]);
        if inner.folder.join(".git").exists() && !unpushed.line().await?.is_empty() {
            refuse!(
                "The repository {} is at a commit that exists only in the worktree. Push that \
                 commit, then merge again.",
                path.display()
            );
        }
    }
    Ok(())
}
