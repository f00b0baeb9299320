//! A commit of the session's files alone. `git commit` makes it, so the user's hooks and signing apply.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;

use super::blobs::BlobId;
use super::checkout::{dirty, quoted};
use super::disk::has_file;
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

/// A command that makes the commit from an index of its own, so that the user's stays as it is.
pub struct Prepared {
    pub command: String,
    _files: TempDir,
}

/// Puts these paths of a checkout, as they are now, into the index that `staging` has.
pub(super) async fn stage(git: &Git, staging: &Git, paths: &[PathBuf]) -> Result<()> {
    // Deletions go first: a folder of theirs may have become a file or a link.
    // So do files that git was told to forget and ignore.
    let seen = git.call("ls-files -z --cached --others --exclude-standard").list().await?;
    let seen = BTreeSet::from_iter(seen);
    let (present, gone): (Vec<_>, Vec<_>) =
        paths.iter().partition(|path| seen.contains(*path) && has_file(&git.folder, path));
    staging.call("update-index --force-remove -z --stdin").paths(gone).run().await?;
    staging.call("update-index --add --replace -z --stdin").paths(present).run().await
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

    pub async fn prepare(&self, store: &Store, message: &str) -> Result<Prepared> {
        store.prepare()?;
        let git = &store.theirs;
        let files = tempfile::tempdir_in(&store.folder).map_err(cannot("write", &store.folder))?;
        let [text, index] = ["message", "index"].map(|name| files.path().join(name));
        fs::write(&text, message.replace('\0', "")).map_err(cannot("write", &text))?;
        let staging = git.clone().with("GIT_INDEX_FILE", &index);
        if git.commit_of("HEAD").await?.is_some() {
            // A copy knows which files are unchanged or left out. git trusts it by its time.
            let [theirs] = git.places(["index"]).await?;
            if let Ok(written) = theirs.metadata().and_then(|found| found.modified()) {
                let copied = fs::copy(&theirs, &index).and_then(|_| fs::File::open(&index));
                copied
                    .and_then(|copy| copy.set_modified(written))
                    .map_err(cannot("write", &index))?;
            }
            staging.call("read-tree --reset HEAD").run().await?;
        }
        stage(git, &staging, &self.paths).await?;
        let command = format!(
            "GIT_INDEX_FILE={} git commit --cleanup=whitespace -F {}",
            quoted(&index),
            quoted(&text)
        );
        Ok(Prepared { command, _files: files })
    }

    /// Brings the user's index up to a commit that was made. Returns what they should know of it.
    pub async fn settle(&self, store: &Store, commit: &str) -> Vec<String> {
        let git = &store.theirs;
        let listing = git.call("diff-tree -r -z --root --name-only --no-commit-id").arg(commit);
        let mut added = listing.list().await.unwrap_or_default();
        let planned = BTreeSet::from_iter(&self.paths);
        added.retain(|path| !planned.contains(path));
        let paths = [&self.paths[..], &added].concat();
        let reset = || {
            git.call("reset -q --pathspec-file-nul --pathspec-from-file=-").input(literally(&paths))
        };
        let mut outcome = Ok(());
        // An editor's git may hold the index for a moment.
        for _ in 0..if paths.is_empty() { 0 } else { 30 } {
            outcome = reset().must_finish().run().await;
            if outcome.is_ok() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        let remarks = [
            (!added.is_empty()).then(|| format!("A hook has put more into the commit: {}.", some_of(&added))),
            outcome.err().map(|cause| {
                format!("The index still has the old versions. Run `git restore --staged` on these files. {cause}")
            }),
        ];
        remarks.into_iter().flatten().collect()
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

    let mut shared = Vec::new();
    for (path, committed) in paths.iter().zip(committed_blobs(git, &paths).await?) {
        let is_known = |blob| versions.contains(&(path.clone(), blob));
        let now = file_at(&git.folder, path).ok().flatten().map(|file| file.blob);
        let stored = versions.range((path.clone(), None)..).take_while(|(other, _)| other == path);
        let stored =
            Vec::from_iter(stored.filter_map(|(_, blob)| Some(store.blobs().file((*blob)?))));
        let began_as_committed = is_known(committed)
            || match committed {
                // A checkpoint has the checkout's bytes, which a filter or `autocrlf` may convert.
                Some(committed) => {
                    let converted = git
                        .call("hash-object --path")
                        .arg(path)
                        .arg("--")
                        .args(stored)
                        .line()
                        .await;
                    converted.is_ok_and(|ids| ids.contains(&committed.to_string()))
                }
                None => false,
            };
        if changes.mixed.contains(path) || !is_known(now) || !began_as_committed {
            shared.push(path);
        }
    }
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
