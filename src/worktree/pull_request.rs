//! Pushing a session's branch, and its pull request, through the `gh` program.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde::Deserialize;
use tokio::process::Command;

use super::checkout::quoted;
use super::commit::branch_of;
use super::error::{Error, Result, refuse};
use super::git::Git;
use super::{Checkout, Store, without_repository};
use crate::config::Env;
use crate::session::{Checks, PullRequest, PullState};
use crate::text::count;

const PATIENCE: Duration = Duration::from_secs(60);
/// `gh` exits with this code when it has no sign-in.
const SIGNED_OUT: i32 = 4;

pub struct Gh {
    env: Env,
    folder: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Repository {
    name_with_owner: String,
    url: String,
    default_branch_ref: Named,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Viewed {
    state: String,
    is_draft: bool,
    status_check_rollup: Option<Vec<Check>>,
}

/// A check run has a conclusion once it has ended, and a commit status has a state.
#[derive(Deserialize)]
struct Check {
    conclusion: Option<String>,
    state: Option<String>,
}

impl Gh {
    pub fn new(folder: &Path, env: &Env) -> Gh {
        Gh { env: without_repository(env), folder: folder.to_owned() }
    }

    async fn run(&self, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new("gh");
        command.args(arguments).env_clear().envs(self.env.iter().cloned());
        command
            .envs(["GH_PROMPT_DISABLED", "GH_NO_UPDATE_NOTIFIER", "NO_COLOR"].map(|it| (it, "1")));
        command.env_remove("CLICOLOR_FORCE").env_remove("GH_FORCE_TTY");
        let running =
            command.current_dir(&self.folder).stdin(Stdio::null()).kill_on_drop(true).output();
        let name = format!("gh {}", arguments[..2].join(" "));
        let output = match tokio::time::timeout(PATIENCE, running).await {
            Ok(Ok(output)) => output,
            Ok(Err(error)) if error.kind() == ErrorKind::NotFound => refuse!(
                "`gh`, GitHub's command-line program, was not found on PATH. Install it from \
                 https://cli.github.com, and run `gh auth login`."
            ),
            Ok(Err(error)) => refuse!("Cannot run `gh`: {error}."),
            Err(_) => {
                refuse!("`{name}` gave no answer in a minute. Check the network, and try again.")
            }
        };
        let said = String::from_utf8_lossy(&output.stderr);
        match output.status.code() {
            Some(0) => Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
            code if code == Some(SIGNED_OUT) || said.contains("HTTP 401") => {
                refuse!("`gh` is not signed in. Run `gh auth login`, and try again.")
            }
            _ => refuse!("`{name}` failed: {}", said.trim()),
        }
    }

    async fn read<T: for<'a> Deserialize<'a>>(&self, arguments: &[&str]) -> Result<T> {
        serde_json::from_str(&self.run(arguments).await?).map_err(|cause| {
            Error::Refused(format!("`gh` gave an answer that cannot be read: {cause}."))
        })
    }

    /// The pull request as it is now, or with its state unknown.
    pub async fn refresh(&self, known: PullRequest) -> PullRequest {
        let fields = "state,isDraft,statusCheckRollup";
        let mut checks = Checks::default();
        let Ok(viewed) =
            self.read::<Viewed>(&["pr", "view", "--json", fields, "--", &known.url]).await
        else {
            return PullRequest { state: PullState::Unknown, checks, ..known };
        };
        for Check { conclusion, state } in viewed.status_check_rollup.unwrap_or_default() {
            *match conclusion.filter(|it| !it.is_empty()).or(state).as_deref() {
                Some("SUCCESS" | "NEUTRAL" | "SKIPPED") => &mut checks.passed,
                None | Some("" | "PENDING" | "EXPECTED") => &mut checks.pending,
                Some(_) => &mut checks.failed,
            } += 1;
        }
        let state = match viewed.state.as_str() {
            "OPEN" if viewed.is_draft => PullState::Draft,
            "OPEN" => PullState::Open,
            "MERGED" => PullState::Merged,
            "CLOSED" => PullState::Closed,
            _ => PullState::Unknown,
        };
        PullRequest { state, checks, ..known }
    }
}

/// What goes where.
pub struct PushPlan {
    pub branch: String,
    remote: String,
    push_url: String,
    repository: Repository,
    base: String,
    /// The branch as the repository of the pull request names it.
    head: String,
    /// The subjects of the commits that the pull request would hold, oldest first.
    pub subjects: Vec<String>,
    /// The local base has this many commits that its remote lacks, which go along.
    pub from_base: usize,
    pub last_message: String,
}

async fn remote_for(git: &Git, branch: &str) -> Result<String> {
    let listed = git.call("remote").line().await?;
    let remotes = Vec::from_iter(listed.lines());
    let keys = [format!("branch.{branch}.pushRemote"), "remote.pushDefault".into()];
    for key in keys {
        if let Some(named) = git.call("config --get").arg(key).answer().await? {
            return Ok(named);
        }
    }
    match remotes[..] {
        [] => refuse!(
            "This repository has no remote. Add one with `git remote add origin URL`, or make one \
             with `gh repo create`."
        ),
        [only] => Ok(only.into()),
        _ if remotes.contains(&"origin") => Ok("origin".into()),
        _ => refuse!(
            "This repository has several remotes. Choose one with `git config remote.pushDefault NAME`."
        ),
    }
}

/// A URL without the user and password that it may hold.
fn without_secret(url: &str) -> String {
    let Ok(mut parsed) = url::Url::parse(url) else { return url.into() };
    if parsed.scheme().starts_with("http") {
        parsed.set_username("").and(parsed.set_password(None)).ok();
    }
    parsed.into()
}

impl PushPlan {
    pub async fn of(store: &Store, checkout: Option<&Checkout>, gh: &Gh) -> Result<PushPlan> {
        let git = &store.theirs;
        let Some(branch) = branch_of(git).await? else {
            refuse!(
                "HEAD is detached, so there is no branch to push. Make one with `git switch -c NAME`."
            );
        };
        let remote = remote_for(git, &branch).await?;
        let url = git.call("remote get-url --").arg(&remote).line().await?;
        let push_url = git.call("remote get-url --push --all --").arg(&remote).line().await?;
        let push_url = Vec::from_iter(push_url.lines().map(without_secret)).join(" and ");
        let fields = "nameWithOwner,url,defaultBranchRef";
        let repository: Repository = gh.read(&["repo", "view", "--json", fields]).await?;
        let default = &repository.default_branch_ref.name;
        let base = checkout.and_then(|it| it.from.as_ref()).unwrap_or(default).clone();
        if branch == base || branch == *default {
            refuse!(
                "The session works on {branch}, which a pull request would go into. Move to a \
                 branch with `git switch -c NAME`, and try again."
            );
        }
        let owner = url.trim_end_matches('/').rsplit(['/', ':']).nth(1).unwrap_or_default();
        let is_own = repository
            .name_with_owner
            .to_lowercase()
            .starts_with(&format!("{}/", owner.to_lowercase()));
        let head = if is_own { branch.clone() } else { format!("{owner}:{branch}") };

        let local = git.commit_of(&format!("refs/heads/{base}")).await?;
        let pushed = git.commit_of(&format!("refs/remotes/{remote}/{base}")).await?;
        let Some(start) = pushed else {
            refuse!(
                "As far as this repository knows, {remote} has no branch {base} for the pull request \
                 to go into. Push {base}, or run `git fetch {remote}`, and try again."
            );
        };
        let since = async |start: &str| {
            let log = git.call("rev-list --reverse --no-commit-header --format=%s");
            let subjects = log.arg(format!("{start}..HEAD")).line().await?;
            Ok::<_, Error>(Vec::from_iter(subjects.lines().map(str::to_owned)))
        };
        let subjects = since(&start).await?;
        let own = since(local.as_ref().unwrap_or(&start)).await?.len();
        let from_base = subjects.len().saturating_sub(own);
        if subjects.is_empty() {
            refuse!(
                "{branch} has no commit that {remote}/{base} lacks. Commit the session's work first."
            );
        }
        let last_message =
            git.call("rev-list -1 --no-commit-header --format=%B HEAD").line().await?;
        Ok(PushPlan {
            branch,
            remote,
            push_url,
            repository,
            base,
            head,
            subjects,
            from_base,
            last_message,
        })
    }

    pub fn words(&self, open: Option<&PullRequest>) -> String {
        let PushPlan { branch, remote, push_url, base, repository, .. } = self;
        let commits = count(self.subjects.len(), "commit");
        let then = match open {
            Some(open) => format!("which updates {}", open.url),
            None => {
                format!("and opens a pull request into {base} of {}", repository.name_with_owner)
            }
        };
        format!("This pushes {branch} ({commits}) to {remote} at {push_url}, {then}.")
    }

    /// The refspec is whole and has no `+`, so no setting can make it force or push more.
    pub fn command(&self) -> String {
        let refspec = format!("refs/heads/{0}:refs/heads/{0}", self.branch);
        let [remote, refspec] = [&self.remote, &refspec].map(|word| quoted(Path::new(word)));
        format!("GIT_TERMINAL_PROMPT=0 git push --no-follow-tags -- {remote} {refspec}")
    }

    /// Opens the pull request, or finds the one that the branch has. The first line is the title.
    pub async fn open(&self, gh: &Gh, message: &str) -> Result<PullRequest> {
        let (title, body) = message.split_once('\n').unwrap_or((message, ""));
        let options = [
            ("repo", self.repository.url.as_str()),
            ("base", &self.base),
            ("head", &self.head),
            ("title", title),
            ("body", body.trim()),
        ];
        let options = options.map(|(name, value)| format!("--{name}={value}"));
        let arguments =
            Vec::from_iter(["pr", "create"].into_iter().chain(options.iter().map(String::as_str)));
        let said = match gh.run(&arguments).await {
            Err(Error::Refused(said)) if said.contains("already exists:") => said,
            Err(cause) => {
                refuse!("{} was pushed, but no pull request was opened. {cause}", self.branch)
            }
            Ok(said) => said,
        };
        let url = said.split_whitespace().last().unwrap_or_default().to_owned();
        Ok(PullRequest { url, branch: self.branch.clone(), ..PullRequest::default() })
    }
}
