//! A commit of the session's files alone. `git commit` makes it, so the user's hooks and signing apply.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use tempfile::TempDir;

use super::blobs::BlobId;
use super::checkout::{dirty, quoted};
use super::error::{Result, cannot, refuse};
use super::git::Git;
use super::intent::Access;
use super::undo::file_at;
use super::{Comparison, History, Store, some_of};
use crate::text::count;

/// It has the repository to itself, among watchdeck's sessions.
pub struct CommitPlan {
    /// `None` on a detached HEAD.
    branch: Option<String>,
    pub paths: Vec<PathBuf>,
    pub remarks: Vec<String>,
    /// The commit concludes a merge, and so takes all that is staged.
    is_merging: bool,
    _access: Access,
}

/// A command that makes the commit, with what it needs.
pub struct Prepared {
    pub command: String,
    untracked: Vec<PathBuf>,
    _files: TempDir,
}

pub(super) async fn branch_of(git: &Git) -> Result<Option<String>> {
    let head = git.call("symbolic-ref -q HEAD").answer().await?;
    Ok(head.and_then(|head| Some(head.strip_prefix("refs/heads/")?.to_owned())))
}

fn literally(paths: &[PathBuf]) -> Vec<u8> {
    paths
        .iter()
        .flat_map(|path| [b":(literal)", path.as_os_str().as_bytes(), b"\0"].concat())
        .collect()
}

impl CommitPlan {
    pub async fn of(store: &Store, history: &History) -> Result<CommitPlan> {
        let git = &store.theirs;
        let access = Access::to(git, &store.data).await?;
        let is_merging = git.commit_of("MERGE_HEAD").await?.is_some();
        let (paths, remarks) = match &history.checkout {
            Some(checkout) if !checkout.exists => refuse!("Its worktree was removed."),
            Some(checkout) => {
                checkout.verify(store).await?;
                (checkout.work_to_commit(store, "HEAD").await?, Vec::new())
            }
            None if is_merging => refuse!(
                "A merge is under way in {}, and git then commits no single files. Conclude it first.",
                git.folder.display()
            ),
            None => in_shared_checkout(store, history).await?,
        };
        Ok(CommitPlan {
            branch: branch_of(git).await?,
            paths,
            remarks,
            is_merging,
            _access: access,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty() && !self.is_merging
    }

    /// Such as "2 files on main".
    pub fn words(&self) -> String {
        let branch = self.branch.as_deref().unwrap_or("a detached HEAD");
        format!("{} on {branch}", count(self.paths.len(), "file"))
    }

    /// Tells git of the new files, which [`Prepared::take_back`] undoes.
    pub async fn prepare(&self, store: &Store, message: &str) -> Result<Prepared> {
        store.prepare()?;
        let files = tempfile::tempdir_in(&store.folder).map_err(cannot("write", &store.folder))?;
        let [text, list] = ["message", "paths"].map(|name| files.path().join(name));
        fs::write(&text, message.replace('\0', "")).map_err(cannot("write", &text))?;
        fs::write(&list, literally(&self.paths)).map_err(cannot("write", &list))?;
        let others = store.theirs.call("ls-files -z --others --exclude-standard").list().await?;
        let wanted = BTreeSet::from_iter(&self.paths);
        let untracked = Vec::from_iter(others.into_iter().filter(|path| wanted.contains(path)));
        if !untracked.is_empty() {
            let add = store.theirs.call("add -N --pathspec-file-nul --pathspec-from-file=-");
            add.input(literally(&untracked)).must_finish().run().await?;
        }
        let mut command = format!("git commit --cleanup=whitespace -F {}", quoted(&text));
        if !self.paths.is_empty() {
            let extent = if self.is_merging { "include" } else { "only" };
            command +=
                &format!(" --{extent} --pathspec-file-nul --pathspec-from-file={}", quoted(&list));
        }
        Ok(Prepared { command, untracked, _files: files })
    }
}

impl Prepared {
    /// Leaves the index as it was, after a commit that was not made.
    pub async fn take_back(self, store: &Store) -> Result<()> {
        let forget = store.theirs.call("update-index --force-remove -z --stdin");
        forget.paths(&self.untracked).must_finish().run().await
    }
}

/// The session's files that are not committed, and what the user should know about them.
async fn in_shared_checkout(
    store: &Store,
    history: &History,
) -> Result<(Vec<PathBuf>, Vec<String>)> {
    let (git, changes) = (&store.theirs, history.changes(store, None).await?);
    let mut paths = Vec::from_iter(dirty(git).await?);
    let unaccounted = Vec::from_iter(paths.extract_if(.., |it| changes.unaccounted.contains(it)));
    let uncovered = Vec::from_iter(paths.extract_if(.., |it| changes.uncovered.contains(it)));
    // A file that the session changed, committed and then changed back is in no sum.
    let mut versions = BTreeSet::new();
    for checkpoint in history.standing_from(0) {
        let recorded = store.recorded(checkpoint).await.unwrap_or_default();
        for (path, sides) in Comparison::credited(recorded).files {
            versions.extend(sides.map(|side| (path.clone(), side.map(|file| file.blob))));
        }
    }
    let touched = BTreeSet::from_iter(versions.iter().map(|(path, _)| path));
    paths.retain(|path| touched.contains(path));

    let staged = git.call("diff --cached -z --name-only --no-renames").list().await?;
    let unstaged = BTreeSet::from_iter(git.call("diff -z --name-only --no-renames").list().await?);
    let mut at_risk = staged;
    at_risk.retain(|path| unstaged.contains(path) && paths.binary_search(path).is_ok());
    if !at_risk.is_empty() {
        refuse!(
            "Another version of {} is staged, which this commit would replace. Commit that, or \
             unstage it with `git restore --staged`, and try again.",
            some_of(&at_risk)
        );
    }

    let committed = committed_blobs(git, &paths).await?;
    let is_shared = |(path, committed): &(&PathBuf, Option<_>)| {
        let now = file_at(&git.folder, path).ok().flatten().map(|file| file.blob);
        changes.mixed.contains(*path)
            || [*committed, now].iter().any(|blob| !versions.contains(&((*path).clone(), *blob)))
    };
    let shared = Vec::from_iter(paths.iter().zip(committed).filter(is_shared).map(|(it, _)| it));
    let remarks = [
        (!shared.is_empty()).then(|| {
            format!(
                "Committed whole, with any changes that are not the session's: {}.",
                some_of(&shared)
            )
        }),
        (!unaccounted.is_empty()).then(|| {
            format!("Left out, since no tool call accounts for them: {}.", some_of(&unaccounted))
        }),
        (!uncovered.is_empty()).then(|| {
            format!("Left out, since no checkpoint covers them: {}.", some_of(&uncovered))
        }),
        history.gaps(),
    ];
    Ok((paths, remarks.into_iter().flatten().collect()))
}

/// What HEAD has at each path.
async fn committed_blobs(git: &Git, paths: &[PathBuf]) -> Result<Vec<Option<BlobId>>> {
    let name = |path: &PathBuf| match path.to_str().filter(|path| !path.contains('\n')) {
        Some(path) => format!("HEAD:{path}\n"),
        None => "HEAD:.git\n".into(),
    };
    let names: String = paths.iter().map(name).collect();
    let found = git.call("cat-file --batch-check=%(objectname)").input(names.into()).line().await?;
    Ok(found.lines().map(|line| BlobId::parse(line.as_bytes())).collect())
}
