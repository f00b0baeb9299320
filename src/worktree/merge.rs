//! Merging a worktree's work. The result is worked out in full before any ref or file changes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::checkout::dirty;
use super::git::{Git, fields, path_of};
use super::listing::written_submodules;
use super::{Checkout, Store, cannot, some_of};
use crate::text::count;

/// What came of a merge, as a sentence.
#[derive(Debug)]
pub enum Merged {
    Work(String),
    /// What it would change.
    Preview(String),
    Nothing(String),
}

impl Checkout {
    /// `subject` is for the commit of uncommitted work.
    pub async fn merge(
        &self,
        store: &Store,
        subject: &str,
        applies: bool,
    ) -> Result<Merged, String> {
        self.verify(store).await?;
        let (branch, folder) = (&self.branch, self.folder.display());
        let by_hand = format!(
            "Commit the work in {folder}, then run `git merge {branch}` where you want it."
        );
        let Some((from, target)) = self.from.as_ref().zip(self.target()) else {
            return Err(format!(
                "This session started from a detached HEAD, so it has no branch to merge into. {by_hand}"
            ));
        };
        let git = with_identity(store.theirs.clone()).await;
        let gone = || format!("The branch {from} no longer exists. {by_hand}");
        let old = git.commit_of(&target).await?.ok_or_else(gone)?;
        let tip = git.commit_of("HEAD").await?.ok_or("The worktree's HEAD names no commit.")?;
        if let Some(own) = git.commit_of(&format!("refs/heads/{branch}")).await?
            && !git.is_ancestor(&own, &tip).await?
        {
            return Err(format!(
                "Nothing was merged: what is checked out in {folder} lacks commits of {branch}. \
                 Finish any rebase there, or check out {branch}, then merge again."
            ));
        }
        let work = self.commit_work(store, &git, &tip, subject).await?;
        if git.is_ancestor(&work, &old).await? {
            return Ok(Merged::Nothing(format!("Nothing to merge: {from} has all of {branch}.")));
        }
        let new = match git.is_ancestor(&old, &work).await? {
            true => work.clone(),
            false => self.join(&git, from, &old, &work).await?,
        };
        check_submodules(&git, &old, &new).await?;
        let changed = git.call("diff-tree -r -z --name-only").arg(&old).arg(&new).list().await?;
        let deleted = git.call("diff-tree -r -z --name-only --diff-filter=D").arg(&old).arg(&new);
        let files = described(&changed, &deleted.list().await?);
        if !applies {
            return Ok(Merged::Preview(format!("Merging {branch} into {from} changes {files}")));
        }
        match git.checkouts().await?.into_iter().find(|(_, name)| *name == target) {
            Some((checkout, _)) => advance(&git.at(&checkout), &new, &changed).await?,
            None if git.commit_of(&target).await? != Some(old) => {
                return Err(format!("{from} has just moved, so nothing was merged. Try again."));
            }
            // Unlike `update-ref`, this refuses a branch that is being rebased.
            None => drop(git.call("branch -f --").arg(from).arg(&new).must_finish().bytes().await?),
        }
        let done = format!("Merged {branch} into {from}: {files}");
        if work == tip {
            return Ok(Merged::Work(done));
        }
        Ok(Merged::Work(
            match git.call("reset -q").arg(&work).arg("--").must_finish().bytes().await {
                Ok(_) => done,
                Err(cause) => format!("{done} The worktree still shows it as uncommitted. {cause}"),
            },
        ))
    }

    /// A commit of all that the worktree holds, which nothing refers to yet.
    async fn commit_work(
        &self,
        store: &Store,
        git: &Git,
        tip: &str,
        subject: &str,
    ) -> Result<String, String> {
        let folder = self.folder.display();
        let unresolved = git.call("diff-files -z --name-only --diff-filter=U").list().await?;
        if !unresolved.is_empty() {
            return Err(format!(
                "Nothing was merged: {folder} has unresolved conflicts in {}. Resolve and `git add` them first.",
                some_of(&unresolved)
            ));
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
            return Err(format!(
                "Nothing was merged: a submodule or nested repository has changes that a merge cannot \
                 carry: {}. Commit and push them there, and commit in {folder}, first.",
                some_of(&nested)
            ));
        }
        let merging = git.commit_of("MERGE_HEAD").await?;
        if work.is_empty() && merging.is_none() {
            return Ok(tip.to_owned());
        }
        let scratch =
            tempfile::tempdir_in(&store.folder).map_err(cannot("write", &store.folder))?;
        let staging = git.clone().with("GIT_INDEX_FILE", scratch.path().join("index"));
        staging.call("read-tree").arg(tip).bytes().await?;
        // Deletions go first: a folder of theirs may have become a file or a link.
        // So do files that git was told to forget and ignore.
        let seen = git.call("ls-files -z --cached --others --exclude-standard").list().await?;
        let seen = BTreeSet::from_iter(seen);
        let (present, gone): (Vec<_>, Vec<_>) =
            work.iter().partition(|path| seen.contains(*path) && has_file(&self.folder, path));
        staging.call("update-index --force-remove -z --stdin").paths(gone).bytes().await?;
        staging.call("update-index --add --replace -z --stdin").paths(present).bytes().await?;
        let tree = staging.call("write-tree").line().await?;
        let mut commit = git.call("commit-tree -p").arg(tip);
        if let Some(other) = merging {
            commit = commit.arg("-p").arg(other);
        }
        commit.arg(tree).input(format!("{subject}\n").replace('\0', "").into()).line().await
    }

    async fn join(&self, git: &Git, from: &str, old: &str, work: &str) -> Result<String, String> {
        let merging = git.call("merge-tree --write-tree -z --name-only --no-messages");
        let merged = merging.arg(old).arg(work).output(1).await?;
        let mut printed = fields(&merged.stdout).map(path_of);
        let tree = printed.next().ok_or("`git merge-tree` gave no result. It needs git 2.38.")?;
        if !merged.status.success() {
            return Err(format!(
                "Nothing was merged: this work conflicts with {from} in {}. Have the agent merge \
                 {from} into its branch and resolve that, then merge again.",
                some_of(&printed.collect::<Vec<_>>())
            ));
        }
        let message = format!("Merge branch '{}' into {from}\n", self.branch);
        let commit = git.call("commit-tree -p").arg(old).arg("-p").arg(work).arg(tree);
        commit.input(message.into()).line().await
    }
}

/// The session's own diff may differ from this: it is measured from where the session began.
fn described(changed: &[PathBuf], deleted: &[PathBuf]) -> String {
    let deleted = BTreeSet::from_iter(deleted);
    let (gone, written): (Vec<_>, Vec<_>) = changed.iter().partition(|path| deleted.contains(path));
    let mut words = format!("{}.", count(changed.len(), "file"));
    for (verb, paths) in [("Deleted", gone), ("Written", written)] {
        if !paths.is_empty() {
            words += &format!(" {verb}: {}.", some_of(&paths));
        }
    }
    words
}

fn has_file(root: &Path, path: &Path) -> bool {
    root.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir())
        && !path.ancestors().skip(1).any(|parent| root.join(parent).is_symlink())
}

/// A submodule's commit that only the worktree has could not be checked out after the merge.
async fn check_submodules(git: &Git, old: &str, new: &str) -> Result<(), String> {
    let raw = git.call("diff-tree -r -z").arg(old).arg(new).bytes().await?;
    let mut printed = fields(&raw);
    while let Some((change, path)) = printed.next().zip(printed.next().map(path_of)) {
        let change = String::from_utf8_lossy(change);
        let [_, "160000", _, commit, _] = change.split(' ').collect::<Vec<_>>()[..] else {
            continue;
        };
        let inner = git.at(&git.folder.join(&path));
        let unpushed =
            inner.call("rev-list -n1 --ignore-missing").arg(commit).arg("--not").arg("--remotes");
        if inner.folder.join(".git").exists() && !unpushed.line().await?.is_empty() {
            return Err(format!(
                "Nothing was merged: the repository {} is at a commit that exists only in the \
                 worktree. Push that commit, then merge again.",
                path.display()
            ));
        }
    }
    Ok(())
}

/// A merge should not fail for want of `user.name`.
async fn with_identity(mut git: Git) -> Git {
    for (role, question) in
        [("AUTHOR", "var GIT_AUTHOR_IDENT"), ("COMMITTER", "var GIT_COMMITTER_IDENT")]
    {
        if git.call(question).bytes().await.is_err() {
            git = git.with(&format!("GIT_{role}_NAME"), "watchdeck");
            git = git.with(&format!("GIT_{role}_EMAIL"), "watchdeck@localhost");
        }
    }
    git
}

/// Moves a branch that is checked out, and its files with it.
async fn advance(git: &Git, new: &str, changed: &[PathBuf]) -> Result<(), String> {
    let mut local = dirty(git).await?;
    // git's status leaves out ignored files, which can be in the way all the same.
    let added = git.call("diff-tree -r -z --name-only --diff-filter=A HEAD").arg(new).arg("--");
    let is_file = |path: &PathBuf| has_file(&git.folder, path);
    local.extend(added.list().await?.into_iter().filter(is_file));
    let changed: BTreeSet<&Path> = changed.iter().map(PathBuf::as_path).collect();
    let in_the_way: Vec<_> =
        local.iter().filter(|path| path.ancestors().any(|path| changed.contains(path))).collect();
    if !in_the_way.is_empty() {
        return Err(format!(
            "Nothing was merged: local changes in {} are in the way: {}. Commit or stash them, \
             then merge again.",
            git.folder.display(),
            some_of(&in_the_way)
        ));
    }
    let merge = git.call("merge -q --ff-only --no-squash --no-autostash --no-overwrite-ignore");
    let merged = merge.arg(new).must_finish().bytes().await;
    merged.map(drop).map_err(|cause| format!("Nothing was merged. {cause}"))
}
