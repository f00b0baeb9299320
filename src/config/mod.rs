//! `config.toml`, the presets, and where our files live. Nothing is read from a project's folder.

mod address;
mod agent;
mod agent_table;
mod file;
mod followed;
mod import;
mod mistake;
pub mod outside_switch;
mod paths;
mod presets;
mod project;
pub mod rule_file;
mod server;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

pub use address::Address;
pub use agent::{Agent, Env, Protocol, find_program, variable};
pub use file::expand_home;
pub use followed::Followed;
pub use import::Import;
pub use mistake::{Mistake, nearest};
pub use paths::{Paths, branch_of, home_dir, project_of, root_of, tilde, worktree_folders};
pub use project::{Checkpoints, Project};
pub use server::{McpServer, McpTransport};

use crate::cost::{Budget, Prices};
use crate::rules::Rule;

/// Checks the parts of a config that only the deck can judge: its theme and its keys.
pub type CheckLooks = fn(&Config, &Paths) -> anyhow::Result<()>;

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// The user's own first, then the presets.
    pub agents: Vec<Agent>,
    pub rules: Vec<Rule>,
    pub mcp: Vec<McpServer>,
    pub projects: Vec<Project>,
    pub checkpoints: Checkpoints,
    pub prices: Prices,
    pub session_budget: Budget,
    pub daily_budget: Budget,
    /// Sessions are held once a window of their agent is this many percent full.
    pub quota_stop_at: Option<f64>,
    /// How long an idle agent keeps its process.
    pub park_after: Option<Duration>,
    /// Every message to and from agents is copied to the data folder.
    pub wire_log: bool,
    /// Sessions that were started in the agents' own programs are shown.
    pub watches_outside: bool,
    /// The user has not said whether they want that.
    pub offers_outside: bool,
    pub ui: Ui,
    pub notify: Notify,
    /// Keys by action name.
    pub keys: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ui {
    /// Without a theme, the deck follows the terminal's background.
    pub theme: Option<String>,
    pub mouse: bool,
    pub ascii: bool,
    pub roster: RosterMode,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RosterMode {
    /// It shows once the sessions outnumber the panes.
    #[default]
    Auto,
    Always,
    Never,
}

impl Default for Ui {
    fn default() -> Ui {
        Ui { theme: None, mouse: true, ascii: false, roster: RosterMode::Auto }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    pub title: bool,
    pub bell: bool,
    pub desktop: bool,
    #[serde(deserialize_with = "file::command")]
    pub command: Option<Vec<String>>,
}

impl Default for Notify {
    fn default() -> Notify {
        Notify { title: true, bell: true, desktop: false, command: None }
    }
}

impl Config {
    /// A file that does not exist is an empty one.
    pub fn load(path: &Path) -> Result<Config, Mistake> {
        file::parse(&read(path)?, path)
    }

    /// The settings for the repository that a folder belongs to, which are empty if it has none.
    pub fn project(&self, folder: &Path) -> Project {
        let repository = project_of(folder);
        self.projects.iter().find(|known| known.folder == repository).cloned().unwrap_or_default()
    }

    pub fn agent(&self, name: &str) -> Result<&Agent, String> {
        let exact = self.agents.iter().find(|agent| agent.name == name);
        let any_case = || self.agents.iter().find(|agent| agent.name.eq_ignore_ascii_case(name));
        exact.or_else(any_case).ok_or_else(|| {
            let names: Vec<&str> = self.agents.iter().map(|agent| agent.name.as_str()).collect();
            let hint = nearest(name, &names).map(|near| format!(" Did you mean \"{near}\"?"));
            let (hint, names) = (hint.unwrap_or_default(), names.join(", "));
            format!("There is no agent \"{name}\".{hint} The agents are: {names}.")
        })
    }
}

fn read(path: &Path) -> Result<String, Mistake> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read.map_err(|error| Mistake::in_file(path, format!("cannot read it: {error}")))?,
    };
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.ok_or_else(|| Mistake::in_file(path, "it is not UTF-8 text; save it as UTF-8".into()))
}

/// Writes only a config that loads.
fn write(path: &Path, text: &str) -> Result<(), Mistake> {
    file::parse(text, path)?;
    let failed = |error| Mistake::in_file(path, format!("cannot write it: {error}"));
    crate::platform::replace_file(path, text).map_err(failed)
}
