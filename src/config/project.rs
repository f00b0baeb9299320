//! What the user's config says about worktrees and checkpoints.

use std::path::{Component, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use super::file::{Amount, Fault, Words, project_path};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Project {
    pub folder: PathBuf,
    /// Copied into each new worktree.
    pub copy: Vec<PathBuf>,
    /// Shell commands.
    pub setup: Option<String>,
    pub check: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectTable {
    copy: Option<Spanned<Words>>,
    setup: Option<Words>,
    check: Option<Words>,
}

impl ProjectTable {
    pub fn into_project(self, folder: &Spanned<String>) -> Result<Project, Fault> {
        let span = self.copy.as_ref().map(Spanned::span).unwrap_or_default();
        let names = self.copy.map(|copy| copy.into_inner().into_list()).unwrap_or_default();
        let inside = |name: String| {
            let path = PathBuf::from(&name);
            let parts: Vec<_> =
                path.components().filter(|part| *part != Component::CurDir).collect();
            let is_plain =
                |part: &Component| matches!(part, Component::Normal(part) if *part != ".git");
            (!parts.is_empty() && parts.iter().all(is_plain))
                .then(|| parts.iter().collect())
                .ok_or_else(|| {
                    (span.clone(), format!("\"{name}\" is not a file inside the project"))
                })
        };
        let line = |words| match words {
            Words::One(line) => line,
            Words::Many(words) => {
                shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
            }
        };
        let [setup, check] = [self.setup, self.check]
            .map(|words| words.map(line).filter(|line| !line.trim().is_empty()));
        let copy = names.into_iter().map(inside).collect::<Result<_, _>>()?;
        Ok(Project { folder: project_path(folder)?, copy, setup, check })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Checkpoints {
    pub enabled: bool,
    max_file_mb: Amount,
}

impl Default for Checkpoints {
    fn default() -> Checkpoints {
        Checkpoints { enabled: true, max_file_mb: Amount(10.0) }
    }
}

impl Checkpoints {
    /// An untracked file that is larger is left out.
    pub fn max_file_bytes(self) -> u64 {
        (self.max_file_mb.0 * 1e6) as u64
    }
}
