//! Gemini's folder trust. In a folder that it distrusts, Gemini drops GEMINI.md, MCP servers and
//! hooks, and tells its client nothing.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Purpose;
use super::driver::Launch;
use crate::config::{project_of, root_of, variable};

/// With `true` here, Gemini trusts the folder that it starts in.
const TRUST: &str = "GEMINI_CLI_TRUST_WORKSPACE";
const DISTRUSTED: &str = "Gemini does not trust this folder, so it goes without GEMINI.md, MCP \
    servers and hooks. To trust it, run `gemini` once in the project, then restart the session.";

/// Makes Gemini trust a worktree of a repository that the user trusts. Returns a warning if the
/// folder stays untrusted.
pub fn pass_trust_on(launch: &mut Launch) -> Option<String> {
    let path = |name| variable(&launch.env, name).map(PathBuf::from);
    let own = path("GEMINI_CLI_HOME").or(path("HOME"))?.join(".gemini");
    let is_decided = path(TRUST).is_some()
        || launch.agent.command.iter().any(|word| word == "--skip-trust")
        || read::<Value>(&own.join("settings.json"))["security"]["folderTrust"]["enabled"] == false;
    // A wrapper may keep Gemini's files where we do not see them.
    if is_decided || !own.is_dir() {
        return None;
    }
    let file = path("GEMINI_CLI_TRUSTED_FOLDERS_PATH").unwrap_or(own.join("trustedFolders.json"));
    let rules = read(&file);
    let folder = real(&launch.local_folder);
    match trusts(&rules, &folder) {
        Some(true) => None,
        None if original(&folder).and_then(|folder| trusts(&rules, &folder)) == Some(true) => {
            launch.env.push((TRUST.into(), "true".into()));
            None
        }
        _ if matches!(launch.opening.purpose, Purpose::Resume(_)) => None,
        _ => Some(DISTRUSTED.into()),
    }
}

fn read<T: DeserializeOwned + Default>(file: &Path) -> T {
    fs::read_to_string(file).ok().and_then(|text| json5::from_str(&text).ok()).unwrap_or_default()
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// As in Gemini, the longest rule that covers the folder decides.
fn trusts(rules: &BTreeMap<String, String>, folder: &Path) -> Option<bool> {
    let covers = |(path, level): &(&String, &String)| {
        let path = Path::new(path);
        let top = if *level == "TRUST_PARENT" { path.parent() } else { Some(path) };
        top.is_some_and(|top| top.is_absolute() && folder.starts_with(real(top)))
    };
    let (_, level) = rules.iter().filter(covers).max_by_key(|(path, _)| path.len())?;
    Some(level == "TRUST_FOLDER" || level == "TRUST_PARENT")
}

/// The same folder in the main checkout, if this one lies in a linked worktree.
fn original(folder: &Path) -> Option<PathBuf> {
    let (root, project) = (root_of(folder)?, project_of(folder));
    (project != root).then_some(project.join(folder.strip_prefix(&root).ok()?))
}
