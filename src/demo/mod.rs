//! `watchdeck demo`: scripted agents on a scratch project, with a hub and a journal of their own.

mod actor;
mod past;
mod speech;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde::Deserialize;
use tempfile::TempDir;

pub use self::actor::act;
use self::past::Past;
use crate::api::NewSession;
use crate::client::Link;
use crate::config::{CheckLooks, Config, Paths};
use crate::platform;

#[derive(Deserialize)]
struct Scripts {
    files: BTreeMap<String, String>,
    agents: Vec<Script>,
}

#[derive(Deserialize)]
struct Crowd {
    files: BTreeMap<String, String>,
    sessions: Vec<Extra>,
    past: Past,
}

/// A session of the crowd, which its agent knows by its prompt.
#[derive(Deserialize)]
struct Extra {
    agent: String,
    project: String,
    branch: String,
    prompt: String,
    steps: Vec<Step>,
}

#[derive(Deserialize)]
struct Script {
    name: String,
    branch: String,
    model: String,
    prompt: String,
    steps: Vec<Step>,
}

/// `declined` is what the agent says, to end its turn, if the step is declined.
#[derive(Deserialize)]
#[serde(untagged)]
enum Step {
    Think {
        think: String,
    },
    Say {
        say: String,
    },
    Plan {
        plan: Vec<String>,
        done: usize,
    },
    Read {
        read: String,
    },
    Run {
        run: String,
        output: String,
        #[serde(default)]
        exit: i64,
        #[serde(default)]
        asks: bool,
        /// It runs on for this long after its output.
        #[serde(default)]
        minutes: u64,
        #[serde(default)]
        declined: String,
    },
    Edit {
        edit: String,
        old: String,
        new: String,
        declined: String,
    },
    Fail {
        fail: String,
    },
}

fn crowd() -> Result<Crowd> {
    Ok(toml::from_str(include_str!("../../assets/demo/crowd.toml"))?)
}

fn write_files(project: &Path, files: &BTreeMap<String, String>) -> Result<()> {
    for (name, text) in files {
        let file = project.join(name);
        fs::create_dir_all(file.parent().unwrap_or(project))?;
        fs::write(file, text)?;
    }
    Ok(())
}

/// Gives a session a worktree on its branch. Without git, it works in the project's own folder.
fn check_out(project: &Path, branch: &str) -> PathBuf {
    let git = |words: &[&str]| {
        let mut git = Command::new("git");
        git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        git.args(["-c", "user.name=demo", "-c", "user.email=demo@localhost"]).args(words);
        git.current_dir(project).output().is_ok_and(|ended| ended.status.success())
    };
    if !project.join(".git").exists() && git(&["init", "-b", "main"]) && git(&["add", "."]) {
        git(&["commit", "-m", "Start"]);
    }
    let folder = project.with_extension(branch);
    let is_made = git(&["worktree", "add", "-b", branch, &folder.to_string_lossy()]);
    if is_made { folder } else { project.to_owned() }
}

fn scripts() -> Result<Scripts> {
    Ok(toml::from_str(include_str!("../../assets/demo/scripts.toml"))?)
}

/// The user's own theme and keys, as config text, unless those have a mistake.
fn own_looks(demo: &Paths, check: CheckLooks) -> Option<String> {
    let own = Paths::find().ok()?;
    check(&Config::load(&own.config).ok()?, &own).ok()?;
    let mut tables: toml::Table = fs::read_to_string(&own.config).ok()?.parse().ok()?;
    tables.retain(|name, _| ["ui", "keys"].contains(&name));
    std::os::unix::fs::symlink(own.themes(), demo.themes()).ok()?;
    Some(tables.to_string())
}

/// The demo's home, and the sessions that a deck is to start in it.
pub struct Demo {
    _home: TempDir,
    pub paths: Paths,
    pub folder: String,
    pub sessions: Vec<NewSession>,
}

impl Demo {
    pub fn prepare(is_crowded: bool, check: CheckLooks) -> Result<Demo> {
        let home = tempfile::Builder::new().prefix("watchdeck-demo-").tempdir()?;
        let root = home.path().canonicalize()?;
        let (paths, project) = (Paths::under(&root), root.join("shop"));
        let (Scripts { files, agents }, mut crowd) = (scripts()?, crowd()?);
        write_files(&project, &files)?;
        let (program, folder) =
            (platform::own_program().display().to_string(), project.display().to_string());
        let table = |script: &Script| {
            let command = toml::Value::from(vec![program.as_str(), "demo-agent", &script.name]);
            format!("[agents.{}]\ncommand = {command}\n", script.name)
        };
        fs::write(
            &paths.config,
            agents.iter().map(table).chain(own_looks(&paths, check)).collect::<String>(),
        )?;
        let session = |agent, prompt, folder: PathBuf| NewSession {
            agent,
            prompt: Some(prompt),
            cwd: Some(folder.display().to_string()),
            tied: true,
            ..NewSession::default()
        };
        let mut sessions = Vec::new();
        for Script { name, branch, prompt, .. } in agents {
            let folder = if is_crowded { check_out(&project, &branch) } else { project.clone() };
            sessions.push(session(name, prompt, folder));
        }
        for Extra { agent, project, branch, prompt, .. } in
            crowd.sessions.drain(..).filter(|_| is_crowded)
        {
            write_files(&root.join(&project), &crowd.files)?;
            sessions.push(session(agent, prompt, check_out(&root.join(project), &branch)));
        }
        crowd.past.store(&paths, &root, is_crowded.then_some(sessions.len() as u32 + 1))?;
        Ok(Demo { _home: home, paths, folder, sessions })
    }

    pub async fn clear_away(self) {
        if let Ok(Some((hub, ..))) = Link::probe(&self.paths).await {
            hub.shut_down().await.ok();
        }
    }
}
