//! `watchdeck demo`: scripted agents on a scratch project, with a hub and a journal of their own.

mod actor;
mod speech;

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;
use serde::Deserialize;
use tempfile::TempDir;

pub use self::actor::act;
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
struct Script {
    name: String,
    session: String,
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
        #[serde(default)]
        declined: String,
    },
    Edit {
        edit: String,
        old: String,
        new: String,
        declined: String,
    },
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
    pub fn prepare(check: CheckLooks) -> Result<Demo> {
        let home = tempfile::Builder::new().prefix("watchdeck-demo-").tempdir()?;
        let (paths, project) =
            (Paths::under(home.path()), home.path().canonicalize()?.join("shop"));
        let Scripts { files, agents } = scripts()?;
        for (name, text) in files {
            let file = project.join(name);
            fs::create_dir_all(file.parent().unwrap_or(&project))?;
            fs::write(file, text)?;
        }
        let (program, folder) =
            (platform::own_program().display().to_string(), project.display().to_string());
        let table = |script: &Script| {
            let command =
                toml::Value::from(vec![program.as_str(), "demo-agent", &script.name, &folder]);
            format!("[agents.{}]\ncommand = {command}\n", script.name)
        };
        fs::write(
            &paths.config,
            agents.iter().map(table).chain(own_looks(&paths, check)).collect::<String>(),
        )?;
        let session = |script: Script| NewSession {
            agent: script.name,
            name: Some(script.session),
            prompt: Some(script.prompt),
            cwd: Some(folder.clone()),
            tied: true,
            ..NewSession::default()
        };
        let sessions = agents.into_iter().map(session).collect();
        Ok(Demo { _home: home, paths, folder, sessions })
    }

    pub async fn clear_away(self) {
        if let Ok(Some((hub, ..))) = Link::probe(&self.paths).await {
            hub.shut_down().await.ok();
        }
    }
}
