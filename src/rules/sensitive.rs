//! Paths that no wildcard may allow, by their names.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

const SECRET_FOLDERS: &[&str] = &[".ssh", ".gnupg", ".aws", ".azure", ".kube", ".password-store"];
#[rustfmt::skip]
const SECRET_FILES: &[&str] = &[
    ".env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".git-credentials",
    ".credentials.json", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519",
];
/// The user's tokens end up in these.
const LOGINS: &[&str] = &[
    ".codex/auth.json",
    "opencode/auth.json",
    "oauth_creds.json",
    "gh/hosts.yml",
    ".docker/config.json",
    "/environ",
    "sh_history",
];
const SECRET_EXTENSIONS: &[&str] =
    &["env", "pem", "key", "p12", "pfx", "jks", "keystore", "tfvars"];
const SECRET_STEMS: &[&str] = &["credentials", "secrets", "secret"];
const DATA_EXTENSIONS: &[&str] = &["json", "yaml", "yml", "toml", "ini", "txt"];
const SAMPLE_EXTENSIONS: &[&str] = &["example", "sample", "template", "dist"];
#[rustfmt::skip]
const AGENT_SETTINGS: &[&str] = &[
    ".claude", ".claude.json", ".codex", ".gemini", ".opencode", "opencode.json", "opencode.jsonc",
    ".mcp.json", ".agents", ".cursor", ".qwen", ".copilot", ".kiro", ".factory",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sensitivity {
    Secret,
    Git,
    AgentSettings,
    OwnSettings,
}

impl Sensitivity {
    /// Ignores letter case, as some file systems do.
    pub fn of(path: &Path) -> Option<Sensitivity> {
        let path = path.to_string_lossy().to_lowercase();
        let passes = |names: &[&str]| path.split('/').any(|part| names.contains(&part));
        let is_login = LOGINS.iter().any(|login| path.ends_with(login));
        if is_login || passes(SECRET_FOLDERS) || path.rsplit('/').next().is_some_and(is_secret_file)
        {
            Some(Sensitivity::Secret)
        } else if passes(&[".git", ".gitconfig"]) {
            Some(Sensitivity::Git)
        } else if passes(AGENT_SETTINGS) || path.contains(".config/opencode/") {
            Some(Sensitivity::AgentSettings)
        } else {
            None
        }
    }
}

fn is_secret_file(name: &str) -> bool {
    let Some((stem, extension)) = name.rsplit_once('.') else {
        return SECRET_FILES.contains(&name);
    };
    // These are code that a search names.
    if ["process.env", "import.meta.env"].contains(&name) {
        return false;
    }
    SECRET_FILES.contains(&name)
        || (name.starts_with(".env.") && !SAMPLE_EXTENSIONS.contains(&extension))
        || (!stem.is_empty() && SECRET_EXTENSIONS.contains(&extension))
        || (SECRET_STEMS.contains(&stem) && DATA_EXTENSIONS.contains(&extension))
}

/// Worded to follow a path.
impl fmt::Display for Sensitivity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Sensitivity::Secret => "likely holds secrets",
            Sensitivity::Git => "is git's own data",
            Sensitivity::AgentSettings => "holds an agent's settings",
            Sensitivity::OwnSettings => "holds watchdeck's own settings",
        })
    }
}
