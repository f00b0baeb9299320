//! How one agent is started.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::profile::Profile;
pub use crate::profile::Protocol;
use crate::session::Native;

/// A process's environment. Where a name repeats, the last value counts.
pub type Env = Vec<(OsString, OsString)>;

pub fn variable<'a>(env: &'a Env, name: &str) -> Option<&'a OsString> {
    env.iter().rev().find(|(key, _)| key == name).map(|(_, value)| value)
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Agent {
    pub name: String,
    pub preset: Option<&'static str>,
    /// The config has a table for it.
    pub configured: bool,
    pub protocol: Protocol,
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The mode, model and effort that its sessions start with.
    pub settings: BTreeMap<String, String>,
    /// Its files are not on this disk.
    pub remote: bool,
    /// Where it listens, if it is not started by `command`.
    pub address: Option<super::Address>,
    /// The definition to offer if this one fails.
    pub fallback: Option<String>,
    pub install: Option<&'static str>,
}

impl Agent {
    pub fn program(&self) -> &str {
        self.command.first().map_or("", String::as_str)
    }

    /// Its address or its command, to show.
    pub fn whereabouts(&self) -> String {
        self.address.as_ref().map_or_else(|| self.command.join(" "), |address| address.url.clone())
    }

    pub fn is_opencode(&self) -> bool {
        self.is("opencode")
    }

    /// Whether it has this preset, or a program of that name.
    pub fn is(&self, preset: &str) -> bool {
        self.preset == Some(preset) || Path::new(self.program()).ends_with(preset)
    }

    /// The terminal program that shares its conversations.
    pub fn native(&self) -> Option<Native> {
        let is_here = !self.remote && self.address.is_none();
        Native::ALL.into_iter().find(|native| is_here && self.is(native.name()))
    }

    /// The preset's older program, if only that is installed.
    pub fn older_program(&self, env: &Env, folder: &Path) -> Option<&'static str> {
        let preset = Profile::presets().find(|preset| preset.command == self.command)?;
        let is_installed = |program| find_program(program, env, folder).is_some();
        let older = preset.older_program.as_deref()?;
        (!is_installed(self.program()) && is_installed(older)).then_some(older)
    }

    /// The caller's environment with this agent's own variables.
    pub fn environment(&self, inherited: &Env) -> Env {
        let own = self.env.iter().map(|(name, value)| (name.into(), value.into()));
        inherited.iter().cloned().chain(own).collect()
    }

    pub fn profile(&self) -> Option<&'static Profile> {
        Profile::presets().find(|preset| Some(preset.name.as_str()) == self.preset)
    }

    /// The program that this agent's command is an adapter for, if that is installed.
    pub fn adapted_program(&self, env: &Env, folder: &Path) -> Option<&'static str> {
        let adapted = self.profile()?.adapts.as_deref()?;
        find_program(adapted, env, folder).map(|_| adapted)
    }

    /// The command that installs it, where there is one.
    pub fn install_command(&self) -> Option<&'static str> {
        self.install.filter(|step| !step.starts_with("install"))
    }

    /// How to get the program, if it is missing.
    pub fn how_to_install(&self) -> String {
        match (self.install_command(), self.install) {
            (Some(command), _) => format!("run `{command}`"),
            (None, Some(step)) => step.to_owned(),
            (None, None) => format!("correct `command` under [agents.{}] in the config", self.name),
        }
    }

    pub fn check_installed(&self, env: &Env, folder: &Path) -> Result<(), String> {
        if self.address.is_some() || self.older_program(env, folder).is_some() {
            return Ok(());
        }
        find_program(self.program(), env, folder).map(drop).ok_or_else(|| {
            let place = if self.program().contains('/') { "as a program" } else { "on PATH" };
            let adapter = self.adapted_program(env, folder).map_or(String::new(), |adapted| {
                format!(" `{adapted}` is installed, but watchdeck needs this adapter for it.")
            });
            format!(
                "`{}` was not found {place}.{adapter} To fix it, {}.",
                self.program(),
                self.how_to_install()
            )
        })
    }
}

pub fn find_program(program: &str, env: &Env, folder: &Path) -> Option<PathBuf> {
    let path = variable(env, "PATH").cloned();
    let folders: Vec<PathBuf> = match program.contains('/') {
        true => vec![PathBuf::new()],
        false => std::env::split_paths(&path.unwrap_or_else(|| "/usr/bin:/bin".into())).collect(),
    };
    let is_program = |file: &PathBuf| {
        file.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    folders.iter().map(|place| folder.join(place).join(program)).find(is_program)
}
