//! Running the `git` program.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use super::aside;
use super::error::{Error, Result, cannot};
use crate::config::Env;

const PATIENCE: Duration = Duration::from_secs(300);
/// An agent can write hooks and settings, and nobody approved what they would run.
const NO_PROGRAMS: &str = "-c core.hooksPath=/dev/null -c core.fsmonitor=false \
                           -c gc.auto=0 -c maintenance.auto=false";
/// In writing an index of ours, git could delete the shared part that the user's index needs.
const KEEP_SHARED_INDEX: [&str; 2] = ["-c", "splitIndex.sharedIndexExpire=never"];
/// What `git rev-parse --local-env-vars` lists, and others that change what a path or a ref means.
#[rustfmt::skip]
const REPOSITORY_VARIABLES: &[&str] = &[
    "GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_CONFIG",
    "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_REPLACE_REF_BASE", "GIT_PREFIX", "GIT_NAMESPACE",
    "GIT_ATTR_SOURCE", "GIT_GLOB_PATHSPECS", "GIT_ICASE_PATHSPECS", "GIT_NOGLOB_PATHSPECS",
    "GIT_LITERAL_PATHSPECS",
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
    settings: Vec<String>,
}

impl Git {
    /// `root` is the top of a checkout. A repository above it is never used in its place.
    pub fn new(root: &Path, env: &Env) -> Git {
        Git { folder: root.to_owned(), env: without_repository(env), settings: Vec::new() }
            .with("GIT_CEILING_DIRECTORIES", root.parent().unwrap_or(root))
            .with("GIT_OPTIONAL_LOCKS", "0")
            .with("GIT_TERMINAL_PROMPT", "0")
            .with("GIT_FLUSH", "0")
    }

    pub fn at(&self, root: &Path) -> Git {
        Git::new(root, &self.env)
    }

    pub fn with(mut self, name: &str, value: impl AsRef<OsStr>) -> Git {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    /// Outranks every config file.
    pub fn setting(mut self, key: &str, value: &str) -> Git {
        self.settings.extend(["-c".into(), format!("{key}={value}")]);
        self
    }

    /// Reads the objects of a bare repository of ours and of these object folders. No setting of
    /// the user's applies, so nothing is fetched or replaced.
    pub fn reader(&self, bare: &Path, objects: &[PathBuf]) -> Git {
        let mut env = self.env.clone();
        env.retain(|(name, _)| !name.as_bytes().starts_with(b"GIT_"));
        let quoted = objects.iter().map(|folder| {
            let escaped = folder.as_os_str().as_bytes().iter().map(|byte| format!("\\{byte:03o}"));
            format!("\"{}\"", escaped.collect::<String>())
        });
        Git::new(bare, &env)
            .with("GIT_DIR", bare)
            .with("GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted.collect::<Vec<_>>().join(":"))
            .with("GIT_CONFIG_GLOBAL", "/dev/null")
            .with("GIT_CONFIG_NOSYSTEM", "1")
            // With these, git streams a large blob.
            .setting("core.bigFileThreshold", "4m")
            .setting("core.packedGitWindowSize", "16m")
            .setting("core.packedGitLimit", "64m")
    }

    /// `words` are split at spaces. Anything that is not ours goes through [`Call::arg`].
    pub fn call(&self, words: &'static str) -> Call<'_> {
        Call {
            git: self,
            words,
            args: Vec::new(),
            input: Vec::new(),
            must_finish: false,
            held: None,
        }
    }

    /// The folder that all checkouts of the repository share.
    pub async fn repository(&self) -> Result<PathBuf> {
        self.call("rev-parse --path-format=absolute --git-common-dir").path().await
    }

    /// Where this checkout's git keeps each of these files.
    pub async fn places<const N: usize>(&self, names: [&str; N]) -> Result<[PathBuf; N]> {
        let call = self.call("rev-parse --path-format=absolute");
        let printed = call.args(names.iter().flat_map(|name| ["--git-path", name])).bytes().await?;
        let lines = printed.split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
        if let Ok(places) = lines.map(path_of).collect::<Vec<_>>().try_into() {
            return Ok(places);
        }
        // The repository's own path has a line break.
        let mut places = names.map(PathBuf::from);
        for place in &mut places {
            let call = self.call("rev-parse --path-format=absolute --git-path");
            *place = call.arg(&place).path().await?;
        }
        Ok(places)
    }

    pub async fn is_set(&self, key: &str) -> Result<bool> {
        let value = self.call("config --type=bool --get").arg(key).answer().await?;
        Ok(value.is_some_and(|value| value == "true"))
    }

    pub async fn commit_of(&self, name: &str) -> Result<Option<String>> {
        self.call("rev-parse -q --verify").arg(format!("{name}^{{commit}}")).answer().await
    }

    pub async fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        Ok(self.call("merge-base --is-ancestor").arg(older).arg(newer).answer().await?.is_some())
    }

    /// Each checkout of the repository, with the full name of its branch.
    pub async fn checkouts(&self) -> Result<Vec<(PathBuf, String)>> {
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
    held: Option<&'git File>,
}

impl<'git> Call<'git> {
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().into());
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().into()));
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

    /// As [`Call::must_finish`], and git has this locked file for its output. The lock then lasts
    /// as long as git does, even if the hub dies first.
    pub fn holding(self, lock: &'git File) -> Self {
        Call { held: Some(lock), ..self.must_finish() }
    }

    fn name(&self) -> &'static str {
        self.words.split(' ').next().unwrap_or_default()
    }

    fn failed(&self, said: impl ToString) -> Error {
        Error::Git { name: self.name(), folder: self.git.folder.clone(), said: said.to_string() }
    }

    fn spawn(&self) -> Result<Child> {
        let Git { folder, env, settings } = self.git;
        let held = self.held.map(File::try_clone).transpose().map_err(cannot("lock", folder))?;
        Command::new("git")
            .args(settings)
            .args(KEEP_SHARED_INDEX)
            .args(NO_PROGRAMS.split_whitespace().chain(self.words.split_whitespace()))
            .args(&self.args)
            .env_clear()
            .envs(env.iter().cloned())
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stdout(held.map_or_else(Stdio::piped, Stdio::from))
            .stderr(Stdio::piped())
            .kill_on_drop(!self.must_finish)
            .spawn()
            .map_err(|error| match error.kind() {
                _ if !folder.is_dir() => Error::FolderGone(folder.clone()),
                std::io::ErrorKind::NotFound => Error::NoGit(error),
                _ => cannot("run git in", folder)(error),
            })
    }

    async fn wait(&self, mut child: Child, highest: i32) -> Result<Output> {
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
            .map_err(|_| Error::SlowGit { name: self.name(), folder: self.git.folder.clone() })?
            .map_err(|error| self.failed(error))?;
        if output.status.code().is_some_and(|code| code <= highest) {
            return Ok(output);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let said = said.lines().map(str::trim).take(20).collect::<Vec<_>>().join(" ");
        Err(self.failed(if said.is_empty() { output.status.to_string() } else { said }))
    }

    /// The output, if the exit code is at most `highest`.
    pub async fn output(self, highest: i32) -> Result<Output> {
        self.wait(self.spawn()?, highest).await
    }

    pub async fn run(self) -> Result<()> {
        self.output(0).await.map(drop)
    }

    /// Hands the output, as it comes, to work on another thread.
    pub async fn read_with(
        self,
        read: impl FnOnce(&mut dyn BufRead) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let mut child = self.spawn()?;
        let pipe = child.stdout.take().ok_or(Error::Bug)?.into_owned_fd();
        let mut pipe = BufReader::new(File::from(pipe.map_err(|error| self.failed(error))?));
        let (read, ended) = tokio::join!(aside(move || read(&mut pipe)), self.wait(child, 0));
        read.and(ended.map(drop))
    }

    pub async fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.output(0).await?.stdout)
    }

    pub async fn line(self) -> Result<String> {
        Ok(line_of(&self.bytes().await?))
    }

    pub async fn path(self) -> Result<PathBuf> {
        let printed = self.bytes().await?;
        Ok(path_of(printed.strip_suffix(b"\n").unwrap_or(&printed)))
    }

    /// The paths that a call with `-z` prints.
    pub async fn list(self) -> Result<Vec<PathBuf>> {
        Ok(fields(&self.bytes().await?).map(path_of).collect())
    }

    /// For a call whose exit code 1 means no.
    pub async fn answer(self) -> Result<Option<String>> {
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
