//! A session's worktree: making it, setting it up, and knowing it again.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::error::{Error, Result, cannot, refuse};
use super::git::{Git, fields, path_of};
use super::intent::{Access, Change, Pending};
use super::listing::written_submodules;
use super::manifest::Manifest;
use super::store::{FAILED, START};
use super::{Heritage, Store, aside, disk, heritage};
use crate::config::worktree_folders;
use crate::ids::SessionId;

/// The paths that git took for changes before the agent began.
const PROVIDED: &str = "provided";
/// The paths that were changed after a failed set-up.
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
    /// A fork has this until it is set up.
    pub heritage: Option<Box<Heritage>>,
    pub naming: Naming,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Naming {
    #[default]
    Settled,
    /// The branch is to be named after the session's first prompt.
    AwaitsTask,
    /// The branch is being named after this task.
    After(String),
}

/// Letters, digits and single dashes, which are safe in a branch and in a path.
fn slug(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug: String = words.collect::<Vec<_>>().join("-").chars().take(MAX_SLUG).collect();
    Some(slug.trim_end_matches('-')).filter(|slug| !slug.is_empty()).unwrap_or("session").into()
}

/// The name, and then the name with each number.
fn numbered(name: String) -> impl Iterator<Item = String> {
    [name.clone()].into_iter().chain((2..).map(move |number| format!("{name}-{number}")))
}

async fn free_branch(git: &Git, wanted: &str) -> Result<String> {
    let branches = git.call("for-each-ref --format=%(refname:lstrip=2) refs/heads/").line().await?;
    let has_parent = branches.lines().any(|branch| branch == "watchdeck");
    let is_taken = |name: &str| branches.lines().any(|branch| Path::new(branch).starts_with(name));
    let wanted = wanted.replace('/', if has_parent { "-" } else { "/" });
    Ok(numbered(wanted).find(|name| !is_taken(name)).unwrap_or_default())
}

/// The first words of a task that fit in a branch's name, if it has any.
fn task_slug(task: &str) -> Option<String> {
    let words = task.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let longer = words.scan(String::new(), |slug, word| {
        *slug += &format!("{}{word}", if slug.is_empty() { "" } else { "-" });
        Some(slug.to_lowercase())
    });
    longer.take_while(|slug| slug.len() <= MAX_SLUG).last()
}

/// For a shell command.
pub(super) fn quoted(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}

impl Checkout {
    /// `data` is the data folder with its links followed.
    pub fn plan(source: PathBuf, data: &Path, session: SessionId, name: &str) -> Checkout {
        let project = slug(&source.file_name().unwrap_or_default().to_string_lossy());
        let name = slug(name);
        let name = format!("{}-{session}", name.trim_end_matches(&format!("-{session}")));
        // A session of a journal that was moved away may have left its worktree under this name.
        let worktrees = worktree_folders(data).swap_remove(0);
        let mut folders = numbered(format!("{project}-{name}")).map(|name| worktrees.join(name));
        Checkout {
            folder: folders.find(|folder| !folder.exists()).unwrap_or_default(),
            branch: format!("watchdeck/{name}"),
            source,
            ..Checkout::default()
        }
    }

    pub(super) fn target(&self) -> Option<String> {
        self.from.as_ref().map(|from| format!("refs/heads/{from}"))
    }

    /// Makes the worktree, and returns it with what the user should know about it.
    pub async fn make(
        mut self,
        store: &Store,
        began: Timestamp,
    ) -> Result<(Checkout, Vec<String>)> {
        let git = store.theirs.at(&self.source);
        let access = Access::to(&git, &store.data).await?;
        if !disk::inside(&self.folder).is_ok_and(|inside| inside.is_empty()) {
            refuse!(
                "The worktree's folder {} is there already. Move it away, and resume the session.",
                self.folder.display()
            );
        }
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
                    Error::Refused(format!(
                        "{} has no commit yet, and a worktree starts from one. Commit something, \
                         or start without a worktree.",
                        self.source.display()
                    ))
                })?
            }
        };
        let mut remarks = Vec::new();
        if let Some(heritage) = &self.heritage {
            let remark;
            (self.base, remark) = heritage.gather(store).await?;
            remarks.extend(remark);
        }
        self.branch = free_branch(&git, &self.branch).await?;
        (self.exists, self.is_set_up, self.copied) = (true, false, Vec::new());
        let worktrees = self.folder.parent().unwrap_or(&self.folder);
        disk::make_private(worktrees).map_err(cannot("write", worktrees))?;
        store.discard(&[FAILED, MENDED, PROVIDED, START]).await;

        let pending =
            Pending::begin(store, &access, began, Change::MakeWorktree(self.clone())).await?;
        // With `-f`, git forgets an earlier worktree at this path, whose folder has gone.
        let add = git.call("worktree add -q -f --no-track -b").arg(&self.branch).arg("--");
        let added = add.arg(&self.folder).arg(&self.base).holding(&pending.lock).run().await;
        let attempt = added.and_then(|()| pending.commit());
        pending.conclude(&git, attempt, |cause| Error::NotMade(cause.into())).await?;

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

    /// Names the branch after a task, and returns its name. A hub that died may have begun this.
    pub async fn name_after(&self, task: &str, store: &Store) -> Result<String> {
        let (git, old) = (&store.theirs, format!("refs/heads/{}", self.branch));
        let _access = Access::to(git, &store.data).await?;
        let head = git.call("symbolic-ref -q HEAD").answer().await?.unwrap_or_default();
        let (Some(slug), Some(tip)) = (task_slug(task), git.commit_of("HEAD").await?) else {
            return Ok(self.branch.clone());
        };
        let wanted = format!("watchdeck/{slug}-{}", store.session);
        let name = match head.strip_prefix("refs/heads/") {
            _ if head == old => free_branch(git, &wanted).await?,
            Some(name) if name.contains(&wanted["watchdeck/".len()..]) => name.to_owned(),
            _ => return Ok(self.branch.clone()),
        };
        // `git branch -m` would also rewrite the repository's config.
        let new = format!("refs/heads/{name}");
        git.call("update-ref").args([&new, &tip]).must_finish().run().await?;
        git.call("symbolic-ref HEAD").arg(&new).must_finish().run().await?;
        git.call("update-ref -d").args([&old, &tip]).must_finish().run().await.ok();
        Ok(name)
    }

    /// Copies these in from the source, and returns those that it has. None is copied twice.
    pub async fn copy_in(&self, paths: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        let Checkout { source, folder, copied, .. } = self.clone();
        aside(move || {
            let present: Vec<_> = paths.into_iter().filter(|p| source.join(p).exists()).collect();
            for path in present.iter().filter(|path| !copied.contains(path)) {
                let from = source.join(path).canonicalize().map_err(cannot("copy", path))?;
                if path.ancestors().skip(1).any(|parent| folder.join(parent).is_symlink()) {
                    return Err(cannot("copy", path)(io::Error::other(
                        "one of its folders is a link",
                    )));
                }
                disk::copy(&from, &folder.join(path)).map_err(cannot("copy", path))?;
            }
            Ok(present)
        })
        .await
    }

    pub async fn mark_failure(&self, store: &Store) -> Result<()> {
        store.mark(FAILED).await.map(drop)
    }

    /// What the user changed after a failed set-up is work, and must not pass for the set-up's.
    pub async fn mark_retry(&self, store: &Store) -> Result<()> {
        if !store.folder.join(FAILED).exists() {
            return Ok(());
        }
        let (since, mut mended) =
            (store.since(FAILED).await?, store.manifest(MENDED).await.unwrap_or_default());
        let paths = since.files.into_keys().chain(since.uncovered);
        mended.unseen.extend(paths.map(|path| (path, String::new())));
        store.save(MENDED, mended.encode()).await
    }

    /// From here on, a change is the session's.
    pub async fn mark_start(&self, store: &Store) -> Result<()> {
        store.mark(START).await?;
        let mended = store.manifest(MENDED).await.unwrap_or_default().unseen;
        let provided =
            dirty(&store.theirs).await?.into_iter().filter(|path| !mended.contains_key(path));
        store.save(PROVIDED, Manifest::listing(provided).encode()).await?;
        if self.heritage.is_some() { heritage::bestow(store).await } else { Ok(()) }
    }

    /// Whether both its folder and its branch have gone, so that a new worktree loses nothing.
    pub async fn has_vanished(&self, store: &Store) -> Result<bool> {
        let git = store.theirs.at(&self.source);
        Ok(!self.folder.exists()
            && git.commit_of(&format!("refs/heads/{}", self.branch)).await?.is_none())
    }

    /// Without this, an agent could end up working in whichever repository lies above the folder.
    pub async fn verify(&self, store: &Store) -> Result<()> {
        let (folder, source) = (self.folder.display(), self.source.display());
        let (path, branch) = (quoted(&self.folder), &self.branch);
        let theirs = store.theirs.at(&self.source);
        if self.has_vanished(store).await? {
            refuse!(
                "Its worktree {folder} and its branch are gone. Resuming the session makes new ones."
            );
        } else if !self.folder.is_dir() {
            refuse!(
                "Its worktree {folder} is gone. To make it again, run \
                 `git worktree add -f {path} {branch}` in {source}."
            );
        }
        let is_listed = theirs.checkouts().await?.iter().any(|(path, _)| *path == self.folder);
        let places = "rev-parse --path-format=absolute --git-common-dir --show-toplevel";
        let expected = format!("{}\n{folder}", theirs.repository().await?.display());
        if is_listed && store.theirs.call(places).line().await.is_ok_and(|found| found == expected)
        {
            return Ok(());
        }
        let mend = if is_listed {
            "git worktree repair".to_owned()
        } else {
            // git repairs only what it has a record of, so a new record is made and moved over.
            let spare = quoted(&self.folder.with_added_extension("new"));
            let start = match theirs.commit_of(&format!("refs/heads/{branch}")).await? {
                Some(_) => branch.clone(),
                None => format!("-b {branch} {}", self.base),
            };
            format!(
                "git worktree add -f --no-checkout {spare} {start} && mv {spare}/.git {path}/ && \
                 rmdir {spare} && git worktree repair {path} && git -C {path} reset -q"
            )
        };
        refuse!(
            "git no longer knows {folder} as a worktree of {source}. Its files were left alone. \
             Run `{mend}` in {source} and try again, or start a new session."
        )
    }

    /// The paths with uncommitted work, and those that only the copying or the set-up changed.
    pub(super) async fn uncommitted(&self, store: &Store) -> Result<[Vec<PathBuf>; 2]> {
        let mut dirty = dirty(&store.theirs).await?;
        dirty.extend(written_submodules(&store.theirs).await?.into_iter().map(|(path, _)| path));
        // `git status` does not look at files that are marked assume-unchanged or skip-worktree.
        let tagged = store.theirs.call("ls-files -z -v").bytes().await?;
        let is_unwatched = |field: &&[u8]| match field {
            // A sparse checkout leaves files out, which is no deletion.
            [b'S' | b's', _, path @ ..] => disk::has_file(&self.folder, &path_of(path)),
            _ => field[0].is_ascii_lowercase(),
        };
        let unwatched = fields(&tagged).filter(is_unwatched);
        let unwatched: Vec<PathBuf> =
            unwatched.filter_map(|field| field.get(2..)).map(path_of).collect();
        let provided = store.manifest(PROVIDED).await.unwrap_or_default().unseen;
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
}

/// Every path that is staged, changed or untracked.
pub(super) async fn dirty(git: &Git) -> Result<BTreeSet<PathBuf>> {
    let status = git.call("status --porcelain -z -uall --no-renames --ignore-submodules=none");
    Ok(fields(&status.bytes().await?).filter_map(|field| field.get(3..)).map(path_of).collect())
}
