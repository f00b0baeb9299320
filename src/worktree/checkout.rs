//! A session's worktree: making it, knowing it again, and removing it when it holds no work.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::git::{Git, fields, path_of};
use super::listing::written_submodules;
use super::manifest::Manifest;
use super::store::START;
use super::{Store, aside, cannot, some_of};
use crate::ids::SessionId;
use crate::text::count;

/// The paths that git took for changes before the agent began.
const PROVIDED: &str = "provided";
/// The folder as a failed set-up left it, and the paths that were changed after such a failure.
const FAILED: &str = "failed";
const MENDED: &str = "mended";
const MAX_SLUG: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkout {
    /// The checkout that the session was started in.
    pub source: PathBuf,
    pub folder: PathBuf,
    pub branch: String,
    /// The branch that it started from, unless HEAD was detached.
    pub from: Option<String>,
    /// The commit that it started from.
    pub base: String,
    /// Where the config's files were copied to.
    pub copied: Vec<PathBuf>,
    /// It was made, and watchdeck has not removed it.
    pub exists: bool,
    /// Its files were copied in and its set-up command has succeeded.
    pub is_set_up: bool,
}

/// git fails on a worktree that another git is just making, so they are made one at a time.
fn queue_for(source: &Path) -> Arc<tokio::sync::Mutex<()>> {
    static QUEUES: Mutex<BTreeMap<PathBuf, Arc<tokio::sync::Mutex<()>>>> =
        Mutex::new(BTreeMap::new());
    let mut queues = QUEUES.lock().unwrap_or_else(PoisonError::into_inner);
    queues.retain(|_, queue| Arc::strong_count(queue) > 1);
    Arc::clone(queues.entry(source.to_owned()).or_default())
}

/// Letters, digits and single dashes, which are safe in a branch and in a path.
fn slug(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug: String = words.collect::<Vec<_>>().join("-").chars().take(MAX_SLUG).collect();
    Some(slug.trim_end_matches('-')).filter(|slug| !slug.is_empty()).unwrap_or("session").into()
}

impl Checkout {
    /// `data` is the data folder with its links followed.
    pub fn plan(source: PathBuf, data: &Path, session: SessionId, name: &str) -> Checkout {
        let project = slug(&source.file_name().unwrap_or_default().to_string_lossy());
        let name = slug(name);
        let name = format!("{}-{session}", name.trim_end_matches(&format!("-{session}")));
        Checkout {
            folder: data.join("worktrees").join(format!("{project}-{name}")),
            branch: format!("watchdeck/{name}"),
            source,
            ..Checkout::default()
        }
    }

    pub(super) fn target(&self) -> Option<String> {
        self.from.as_ref().map(|from| format!("refs/heads/{from}"))
    }

    /// Makes the worktree, and returns it with what the user should know about it.
    pub async fn make(mut self, store: &Store) -> Result<(Checkout, Vec<String>), String> {
        let repository = queue_for(&self.source);
        let _alone = repository.lock().await;
        let git = store.theirs.at(&self.source);
        let earlier = match self.target() {
            Some(target) => git.commit_of(&target).await?,
            None => None,
        };
        self.base = match earlier {
            Some(commit) => commit,
            None => {
                let head = git.call("symbolic-ref -q HEAD").answer().await?;
                self.from = head.and_then(|head| Some(head.strip_prefix("refs/heads/")?.into()));
                git.commit_of("HEAD").await?.ok_or_else(|| {
                    format!(
                        "{} has no commit yet, and a worktree starts from one. Commit something, \
                         or start without a worktree.",
                        self.source.display()
                    )
                })?
            }
        };
        let branches = git.call("for-each-ref --format=%(refname:lstrip=2) refs/heads/");
        let branches = branches.line().await?;
        let is_taken = |name: &str| branches.lines().any(|branch| branch == name);
        let wanted = self.branch.replace('/', if is_taken("watchdeck") { "-" } else { "/" });
        let mut names = [wanted.clone()].into_iter().chain((2..).map(|n| format!("{wanted}-{n}")));
        self.branch = names.find(|name| !is_taken(name)).unwrap_or_default();
        let add = git.call("worktree add -q --no-track -b").arg(&self.branch).arg("--");
        add.arg(&self.folder).arg(&self.base).must_finish().bytes().await?;
        (self.exists, self.copied) = (true, Vec::new());
        store.discard(&[FAILED, MENDED, PROVIDED, START]).await;

        let mut remarks = Vec::new();
        if self.from.is_none() {
            remarks.push("HEAD was detached, so there is no branch to merge this work into".into());
        }
        if self.folder.join(".gitmodules").exists() {
            remarks.push(
                "Submodules start empty in a worktree. To fill them, put \
                 `git submodule update --init` in the project's `setup`."
                    .into(),
            );
        }
        Ok((self, remarks))
    }

    /// Copies these in from the source, and returns those that it has. None is copied twice.
    pub async fn copy_in(&self, paths: Vec<PathBuf>) -> Result<Vec<PathBuf>, String> {
        let Checkout { source, folder, copied, .. } = self.clone();
        aside(move || {
            let present: Vec<_> = paths.into_iter().filter(|p| source.join(p).exists()).collect();
            for path in present.iter().filter(|path| !copied.contains(path)) {
                let from = source.join(path).canonicalize().map_err(cannot("copy", path))?;
                if path.ancestors().skip(1).any(|parent| folder.join(parent).is_symlink()) {
                    return Err(cannot("copy", path)("one of its folders is a link"));
                }
                copy(&from, &folder.join(path)).map_err(cannot("copy", path))?;
            }
            Ok(present)
        })
        .await
    }

    pub async fn mark_failure(&self, store: &Store) -> Result<(), String> {
        store.save(FAILED, store.snapshot().await?).await
    }

    /// What the user changed after a failed set-up is work, and must not pass for the set-up's.
    pub async fn mark_retry(&self, store: &Store) -> Result<(), String> {
        if store.load(FAILED).await.is_err() {
            return Ok(());
        }
        let (since, mut mended) =
            (store.since(FAILED).await?, store.load(MENDED).await.unwrap_or_default());
        let paths = since.files.into_keys().chain(since.uncovered);
        mended.unseen.extend(paths.map(|path| (path, String::new())));
        store.save(MENDED, mended).await
    }

    /// From here on, a change is the session's.
    pub async fn mark_start(&self, store: &Store) -> Result<(), String> {
        let start = store.snapshot().await?;
        let mended = store.load(MENDED).await.unwrap_or_default().unseen;
        let provided =
            dirty(&store.theirs).await?.into_iter().filter(|path| !mended.contains_key(path));
        let unseen = provided.map(|path| (path, String::new()));
        store.save(PROVIDED, Manifest { unseen: unseen.collect(), ..Manifest::default() }).await?;
        store.save(START, start).await
    }

    /// Without this, an agent could end up working in whichever repository lies above the folder.
    pub async fn verify(&self, store: &Store) -> Result<(), String> {
        let (folder, source) = (self.folder.display(), self.source.display());
        if !self.folder.is_dir() {
            return Err(format!(
                "Its worktree {folder} is gone. To make it again, run `git worktree prune` and \
                 `git worktree add '{folder}' {}` in {source}.",
                self.branch
            ));
        }
        let theirs = store.theirs.at(&self.source);
        let is_listed = theirs.checkouts().await?.iter().any(|(path, _)| *path == self.folder);
        let places = "rev-parse --path-format=absolute --git-common-dir --show-toplevel";
        let repository = "rev-parse --path-format=absolute --git-common-dir";
        let expected = format!("{}\n{folder}", theirs.call(repository).line().await?);
        if is_listed && store.theirs.call(places).line().await == Ok(expected) {
            return Ok(());
        }
        Err(format!(
            "git no longer knows {folder} as a worktree of {source}. Its files were left alone. \
             Run `git worktree repair '{folder}'` there and try again, or start a new session."
        ))
    }

    /// The paths with uncommitted work, and those that only the copying or the set-up changed.
    pub(super) async fn uncommitted(&self, store: &Store) -> Result<[Vec<PathBuf>; 2], String> {
        let mut dirty = dirty(&store.theirs).await?;
        dirty.extend(written_submodules(&store.theirs).await?.into_iter().map(|(path, _)| path));
        // `git status` does not look at files that are marked assume-unchanged or skip-worktree.
        let tagged = store.theirs.call("ls-files -z -v").bytes().await?;
        let unwatched =
            fields(&tagged).filter(|field| field[0] == b'S' || field[0].is_ascii_lowercase());
        let unwatched: Vec<PathBuf> =
            unwatched.filter_map(|field| field.get(2..)).map(path_of).collect();
        let provided = store.load(PROVIDED).await.unwrap_or_default().unseen;
        if provided.is_empty() && (unwatched.is_empty() || !self.is_set_up) {
            return Ok([Vec::from_iter(dirty), Vec::new()]);
        }
        let since = store.since_start().await?;
        dirty.extend(unwatched.into_iter().filter(|path| since.files.contains_key(path)));
        let (provided, work) = dirty.into_iter().partition(|path| {
            provided.contains_key(path)
                && !since.files.contains_key(path)
                && !since.uncovered.contains(path)
        });
        Ok([work, provided])
    }

    /// What would be lost with the worktree, if anything.
    pub async fn holds(&self, store: &Store) -> Result<Option<String>, String> {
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
        let kept = self.target().unwrap_or(self.base.clone());
        let commits = unmerged.arg(format!("^{kept}")).arg("--").line().await?;
        let commits = commits.parse().map_err(|_| "git gave no count of commits.")?;
        let parts = [
            (commits > 0).then(|| count(commits, "unmerged commit")),
            (!work.is_empty()).then(|| format!("uncommitted work in {}", some_of(&work))),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        Ok((!parts.is_empty()).then(|| parts.join(" and ")))
    }

    /// Only for a worktree that [`Checkout::holds`] nothing. git checks that once more.
    pub async fn remove(&self, store: &Store) -> Result<(), String> {
        let [_, provided] = self.uncommitted(store).await?;
        let untracked = store.theirs.call("ls-files -z --others --exclude-standard").list().await?;
        let untracked = BTreeSet::from_iter(untracked);
        let modules = store.theirs.call("rev-parse --path-format=absolute --git-path modules");
        let obstacle = match provided.iter().find(|path| !untracked.contains(*path)) {
            Some(path) => Some(format!("its set-up changed {}", path.display())),
            None => Path::new(&modules.line().await?).is_dir().then(|| "it has submodules".into()),
        };
        if let Some(obstacle) = obstacle {
            return Err(format!(
                "git sees no work in it, but {obstacle}, so only `git worktree remove --force` removes it."
            ));
        }
        for path in provided {
            tokio::fs::remove_file(self.folder.join(path)).await.ok();
        }
        let git = store.theirs.at(&self.source);
        git.call("worktree remove --").arg(&self.folder).must_finish().bytes().await?;
        let branch = format!("refs/heads/{}", self.branch);
        let is_in_use = git.checkouts().await?.iter().any(|(_, name)| *name == branch);
        if let Some(tip) = git.commit_of(&branch).await?.filter(|_| !is_in_use)
            && git.is_ancestor(&tip, &self.target().unwrap_or(self.base.clone())).await?
        {
            git.call("update-ref -d").arg(branch).arg(tip).must_finish().bytes().await?;
        }
        Ok(())
    }
}

/// Every path that is staged, changed or untracked.
pub(super) async fn dirty(git: &Git) -> Result<BTreeSet<PathBuf>, String> {
    let status = git.call("status --porcelain -z -uall --no-renames --ignore-submodules=none");
    Ok(fields(&status.bytes().await?).filter_map(|field| field.get(3..)).map(path_of).collect())
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    let kind = from.symlink_metadata()?.file_type();
    if to.is_symlink() || to.is_file() {
        fs::remove_file(to)?;
    }
    if kind.is_dir() {
        fs::create_dir_all(to)?;
        for entry in from.read_dir()? {
            let name = entry?.file_name();
            copy(&from.join(&name), &to.join(name))?;
        }
    } else if kind.is_symlink() {
        std::os::unix::fs::symlink(from.read_link()?, to)?;
    } else if kind.is_file() {
        fs::copy(from, to)?;
    }
    Ok(())
}

/// Whether a copy has something that its original lacks.
fn differs(original: &Path, copy: &Path) -> bool {
    match copy.symlink_metadata() {
        Ok(found) if found.is_dir() => (copy.read_dir().into_iter().flatten().flatten())
            .any(|entry| differs(&original.join(entry.file_name()), &entry.path())),
        Ok(found) if found.is_file() => {
            !original.is_file() || fs::read(original).ok() != fs::read(copy).ok()
        }
        _ => false,
    }
}
