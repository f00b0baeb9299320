//! Running the `git` program.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::config::Env;

const PATIENCE: Duration = Duration::from_secs(300);
/// An agent can write hooks and settings, and nobody approved what they would run.
const NO_PROGRAMS: &str = "-c core.hooksPath=/dev/null -c core.fsmonitor=false \
                           -c gc.auto=0 -c maintenance.auto=false";
/// What `git rev-parse --local-env-vars` lists, and others that change what a path or a ref means.
#[rustfmt::skip]
const REPOSITORY_VARIABLES: &[&str] = &[
    "GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_CONFIG",
    "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_REPLACE_REF_BASE", "GIT_PREFIX", "GIT_NAMESPACE",
    "GIT_ATTR_SOURCE", "GIT_GLOB_PATHSPECS", "GIT_ICASE_PATHSPECS", "GIT_NOGLOB_PATHSPECS",
];

/// The environment without what would lead git to another repository than the folder's.
pub fn without_repository(env: &Env) -> Env {
    let is_kept = |name: &OsString| !REPOSITORY_VARIABLES.iter().any(|known| name == known);
    env.iter().filter(|(name, _)| is_kept(name)).cloned().collect()
}

#[derive(Clone)]
pub struct Git {
    pub folder: PathBuf,
    env: Env,
}

impl Git {
    /// `root` is the top of a checkout. A repository above it is never used in its place.
    pub fn new(root: &Path, env: &Env) -> Git {
        Git { folder: root.to_owned(), env: without_repository(env) }
            .with("GIT_CEILING_DIRECTORIES", root.parent().unwrap_or(root))
            .with("GIT_OPTIONAL_LOCKS", "0")
            .with("GIT_TERMINAL_PROMPT", "0")
    }

    pub fn at(&self, root: &Path) -> Git {
        Git::new(root, &self.env)
    }

    pub fn with(mut self, name: &str, value: impl AsRef<OsStr>) -> Git {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    /// `words` are split at spaces. Anything that is not ours goes through [`Call::arg`].
    pub fn call(&self, words: &'static str) -> Call<'_> {
        Call { git: self, words, args: Vec::new(), input: Vec::new(), must_finish: false }
    }

    pub async fn commit_of(&self, name: &str) -> Result<Option<String>, String> {
        self.call("rev-parse -q --verify").arg(format!("{name}^{{commit}}")).answer().await
    }

    pub async fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool, String> {
        Ok(self.call("merge-base --is-ancestor").arg(older).arg(newer).answer().await?.is_some())
    }

    /// Each checkout of the repository, with the full name of its branch.
    pub async fn checkouts(&self) -> Result<Vec<(PathBuf, String)>, String> {
        let mut checkouts: Vec<(PathBuf, String)> = Vec::new();
        for field in fields(&self.call("worktree list --porcelain -z").bytes().await?) {
            if let Some(folder) = field.strip_prefix(b"worktree ") {
                checkouts.push((path_of(folder), String::new()));
            } else if let Some((name, last)) =
                field.strip_prefix(b"branch ").zip(checkouts.last_mut())
            {
                last.1 = String::from_utf8_lossy(name).into_owned();
            }
        }
        Ok(checkouts)
    }
}

pub struct Call<'git> {
    git: &'git Git,
    words: &'static str,
    args: Vec<OsString>,
    input: Vec<u8>,
    must_finish: bool,
}

impl Call<'_> {
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().into());
        self
    }

    pub fn input(self, input: Vec<u8>) -> Self {
        Call { input, ..self }
    }

    /// For `-z --stdin`.
    pub fn paths<'path>(self, paths: impl IntoIterator<Item = &'path PathBuf>) -> Self {
        let ended = paths.into_iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"]);
        self.input(ended.flatten().copied().collect())
    }

    /// It writes the user's repository, so it is never ended half-way.
    pub fn must_finish(self) -> Self {
        Call { must_finish: true, ..self }
    }

    fn name(&self) -> &'static str {
        self.words.split(' ').next().unwrap_or_default()
    }

    /// The output, if the exit code is at most `highest`.
    pub async fn output(self, highest: i32) -> Result<Output, String> {
        let (name, Git { folder, env }) = (self.name(), self.git);
        let mut child = Command::new("git")
            .args(NO_PROGRAMS.split_whitespace().chain(self.words.split_whitespace()))
            .args(&self.args)
            .env_clear()
            .envs(env.iter().cloned())
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(!self.must_finish)
            .spawn()
            .map_err(|error| match folder.is_dir() {
                true => format!("Cannot run git: {error}. Install it, or put it on PATH."),
                false => format!("The folder {} no longer exists.", folder.display()),
            })?;
        let stdin = child.stdin.take();
        let feed = async {
            if let Some(mut stdin) = stdin {
                stdin.write_all(&self.input).await.ok();
            }
        };
        let patience = if self.must_finish { Duration::MAX } else { PATIENCE };
        let running = async { tokio::join!(feed, child.wait_with_output()).1 };
        let output = tokio::time::timeout(patience, running)
            .await
            .map_err(|_| format!("`git {name}` took over 5 minutes in {}.", folder.display()))?
            .map_err(|error| format!("`git {name}` failed: {error}"))?;
        if output.status.code().is_some_and(|code| code <= highest) {
            return Ok(output);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let said: Vec<&str> = said.lines().map(str::trim).take(20).collect();
        Err(format!("`git {name}` failed in {}: {}", folder.display(), said.join(" ")))
    }

    pub async fn bytes(self) -> Result<Vec<u8>, String> {
        Ok(self.output(0).await?.stdout)
    }

    pub async fn line(self) -> Result<String, String> {
        Ok(line_of(&self.bytes().await?))
    }

    /// The paths that a call with `-z` prints.
    pub async fn list(self) -> Result<Vec<PathBuf>, String> {
        Ok(fields(&self.bytes().await?).map(path_of).collect())
    }

    /// For a call whose exit code 1 means no.
    pub async fn answer(self) -> Result<Option<String>, String> {
        let output = self.output(1).await?;
        Ok(output.status.success().then(|| line_of(&output.stdout)))
    }
}

fn line_of(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end_matches('\n').to_owned()
}

pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

pub fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes.strip_suffix(b"/").unwrap_or(bytes)).into()
}
