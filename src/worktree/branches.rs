//! The branches that a worktree could start from.

use std::path::Path;
use std::process::{Command, Stdio};

use super::without_repository;
use crate::config::Env;

/// The local branches, the latest first. A folder that is in no repository has none.
pub fn branches(folder: &Path, env: &Env) -> Vec<String> {
    let listed = Command::new("git")
        .args(["for-each-ref", "--sort=-committerdate", "--format=%(refname:lstrip=2)"])
        .arg("refs/heads/")
        .current_dir(folder)
        .env_clear()
        .envs(without_repository(env))
        .stdin(Stdio::null())
        .output();
    let names = listed.map(|listed| listed.stdout).unwrap_or_default();
    String::from_utf8_lossy(&names).lines().map(str::to_owned).collect()
}
