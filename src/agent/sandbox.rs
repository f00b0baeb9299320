//! What a launch needs to know for the mode `sandbox`, in which the agent confines each command.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;

use super::{Launch, project_settings};
use crate::config::{Protocol, find_program, tilde, variable};
use crate::platform;
use crate::profile::Profile;
use crate::rules::Rule;
use crate::session::Mode;

#[derive(Clone, Debug, Default)]
pub struct Sandbox {
    /// The user's deny and ask rules for this session.
    pub rules: Vec<Rule>,
    /// Why Claude's sandbox cannot be had here, and the way to get it.
    pub obstacle: Option<String>,
    /// Each is a way in which the user's own settings make Claude's sandbox wider.
    pub widenings: Vec<String>,
    /// The user's own Claude folder and the session's, whose settings Claude reads again as they change.
    watched: Option<(Option<PathBuf>, PathBuf)>,
    /// Codex's commands may write here and not in `/tmp`. It goes when the process does.
    pub temporary: Option<Arc<TempDir>>,
}

pub fn prepare(launch: &mut Launch) {
    let Launch { agent, env, local_folder, opening, .. } = launch;
    let is_wanted = opening.mode() == Mode::SANDBOX;
    let sandbox = &mut opening.sandbox;
    if agent.remote {
        sandbox.widenings.push("its settings are on another machine, and were not checked".into());
    } else if agent.protocol == Protocol::Codex {
        let make = || tempfile::Builder::new().prefix("watchdeck-").tempdir().ok().map(Arc::new);
        sandbox.temporary = is_wanted.then(make).flatten();
        if let Some(folder) = &sandbox.temporary {
            env.push(("TMPDIR".into(), folder.path().into()));
            env.push(("TMPPREFIX".into(), folder.path().join("zsh").into()));
        }
    } else {
        let is_missing = |program: &&&str| find_program(program, env, local_folder).is_none();
        sandbox.obstacle = platform::SANDBOX_PROGRAMS.iter().find(is_missing).map(|program| {
            format!(
                "Claude's sandbox needs `{program}`, which is not installed. Install the packages \
                 bubblewrap and socat, as with `sudo apt install bubblewrap socat`"
            )
        });
        let set = |name| variable(env, name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let own = set("CLAUDE_CONFIG_DIR").or_else(|| Some(set("HOME")?.join(".claude")));
        sandbox.read_claude_settings(own.as_deref(), local_folder);
        sandbox.watched = is_wanted.then(|| (own, local_folder.clone()));
    }
}

impl Sandbox {
    pub fn with_rules(rules: Vec<Rule>) -> Sandbox {
        Sandbox { rules, ..Sandbox::default() }
    }

    /// Why no further turn may run in it, as after a checkout that has brought other settings.
    pub fn new_obstacle(&self) -> Option<String> {
        let (own, folder) = self.watched.as_ref().filter(|_| self.obstacle.is_none())?;
        let mut now = Sandbox::default();
        now.read_claude_settings(own.as_deref(), folder);
        now.obstacle
    }

    /// Claude joins the lists of all its settings files, so ours cannot take an entry back.
    fn read_claude_settings(&mut self, own: Option<&Path>, folder: &Path) {
        let of_projects = project_settings::tops(folder).into_iter().map(|top| top.join(".claude"));
        let claude = Profile::presets().find(|profile| profile.asking.has_claude_sandbox);
        let names = ["settings.json", "settings.local.json"];
        let files = of_projects
            .filter(|it| Some(it.as_path()) != own)
            .flat_map(|it| names.map(|name| (it.join(name), true)));
        for (file, is_projects) in files.chain(own.map(|own| (own.join(names[0]), false))) {
            let Some(settings) = project_settings::read(&file) else { continue };
            let file = tilde(&file);
            let Ok(settings) = settings else {
                self.widenings.push(format!("{file} is not JSON, and was not checked"));
                continue;
            };
            // The user's own file has a hook of ours, for outside sessions.
            let answering =
                || project_settings::answering_key(&settings, claude.filter(|_| is_projects)?);
            match loosened(&settings).or_else(answering) {
                Some(key) if is_projects => drop(self.obstacle.get_or_insert(format!(
                    "`{key}` in {file} would let commands out of the sandbox, and a project's \
                     files must not do that. If you want it, move it to your own Claude settings"
                ))),
                Some(key) => self.widenings.push(format!("{file} has `{key}`")),
                None => {}
            }
            if opens_hosts(&settings) {
                self.widenings.push(format!("{file} lets commands reach some hosts"));
            }
        }
    }
}

fn entries<'a>(settings: &'a Value, pointer: &str) -> impl Iterator<Item = &'a str> {
    settings
        .pointer(pointer)
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .flat_map(Value::as_str)
}

/// The first key that may let a command write elsewhere. One that we do not know may.
fn loosened(settings: &Value) -> Option<String> {
    // An excluded command is outside the sandbox, and so it asks.
    #[rustfmt::skip]
    const HARMLESS: &[&str] = &[
        "allowUnsandboxedCommands", "autoAllowBashIfSandboxed", "enabled", "excludedCommands",
        "failIfUnavailable", "filesystem.allowRead", "filesystem.denyRead", "filesystem.denyWrite",
        "network.allowLocalBinding", "network.allowedDomains", "network.deniedDomains",
    ];
    let mut keys = Vec::new();
    for (key, value) in settings["sandbox"].as_object().into_iter().flatten() {
        match value.as_object() {
            Some(inner) => {
                keys.extend(inner.iter().map(|(name, it)| (format!("{key}.{name}"), it)))
            }
            None => keys.push((key.clone(), value)),
        }
    }
    let is_set =
        |value: &Value| *value != false && value.as_array().is_none_or(|it| !it.is_empty());
    let unknown =
        keys.iter().find(|(key, value)| is_set(value) && !HARMLESS.contains(&key.as_str()));
    let edits_outside = |rule: &&str| {
        let path = ["Edit(", "Write("].iter().find_map(|tool| rule.strip_prefix(tool));
        path.is_some_and(|path| {
            path.starts_with("//") || path.starts_with('~') || path.contains("..")
        })
    };
    let more_folders = entries(settings, "/permissions/additionalDirectories").next();
    (unknown.map(|(key, _)| format!("sandbox.{key}")))
        .or(more_folders.map(|_| "permissions.additionalDirectories".into()))
        .or_else(|| entries(settings, "/permissions/allow").find(edits_outside).map(str::to_owned))
}

fn opens_hosts(settings: &Value) -> bool {
    entries(settings, "/sandbox/network/allowedDomains").next().is_some()
        || entries(settings, "/permissions/allow").any(|rule| rule.starts_with("WebFetch(domain:"))
}
