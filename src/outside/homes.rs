//! Where each agent keeps its settings.

use std::path::PathBuf;

use super::setup::Record;
use crate::config::{Env, Paths, home_dir, variable};
use crate::session::Native;

/// The folder that an agent with this environment uses.
pub fn home_in(native: Native, env: &Env) -> Option<PathBuf> {
    let set = |name| variable(env, name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let home = || set("HOME").or_else(home_dir);
    let folder = match native {
        Native::Claude => set("CLAUDE_CONFIG_DIR").or_else(|| Some(home()?.join(".claude"))),
        Native::Codex => set("CODEX_HOME").or_else(|| Some(home()?.join(".codex"))),
        Native::Gemini => Some(set("GEMINI_CLI_HOME").or_else(home)?.join(".gemini")),
        Native::Opencode => {
            let config = set("XDG_CONFIG_HOME").or_else(|| Some(home()?.join(".config")))?;
            Some(config.join("opencode"))
        }
    };
    std::path::absolute(folder?).ok()
}

/// This process's own folder, and each for which `outside on` was run. The hub may have been
/// started from a shell with other variables.
pub fn watched(native: Native, paths: &Paths) -> Vec<PathBuf> {
    let own = home_in(native, &std::env::vars_os().collect());
    let mut folders = Vec::from_iter(Record::load(paths).folders_of(native).chain(own));
    folders.sort();
    folders.dedup();
    folders
}
