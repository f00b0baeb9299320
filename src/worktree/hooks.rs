//! The hooks that git would run, and which of them an agent may have written.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::blobs::BlobId;
use super::credit::changed_at;
use super::error::{Result, cannot};
use super::git::Git;
use super::{Store, aside, disk};
use crate::config::tilde;
use crate::session::ChangedHook;

/// The usual hook runners take their commands from these files.
#[rustfmt::skip]
const RUNNERS_FILES: &[&str] = &[
    ".pre-commit-config.yaml", "lefthook.yml", "lefthook.yaml", "lefthook.toml", "lefthook-local.yml",
    ".lefthook.yml", ".lintstagedrc", ".lintstagedrc.json", ".lintstagedrc.js",
    "lint-staged.config.js", "lint-staged.config.mjs", ".overcommit.yml",
];
/// The settings by which a commit or a push runs a program.
const PROGRAM_KEYS: &str = r"^(core\.(hookspath|fsmonitor|sshcommand|askpass)|gpg\..*(program|command)|filter\..*|credential\..*helper|hook\..*|remote\..*\.receivepack)$";
const MAX_SHOWN: usize = 32 << 10;

pub struct Hooks {
    folder: PathBuf,
    git: Git,
}

impl Hooks {
    /// Those of the session's checkout, or of another one of its repository.
    pub async fn of(store: &Store, checkout: Option<&Path>) -> Result<Hooks> {
        let git = checkout.map_or_else(|| store.theirs.clone(), |root| store.theirs.at(root));
        let named = git.call("config -z --type=path --get-all core.hooksPath").list().await?;
        // The last value is our own, which switches the hooks off.
        let folder = match named.iter().rev().nth(1) {
            Some(folder) => git.folder.join(folder),
            None => git.repository().await?.join("hooks"),
        };
        Ok(Hooks { folder, git })
    }

    /// Those of these hooks that are there, and that git can run.
    pub fn present(&self, names: &[&str]) -> Vec<String> {
        let runs = |name: &&&str| {
            let found = self.folder.join(name).metadata();
            found.is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
        };
        names.iter().filter(runs).map(|name| name.to_string()).collect()
    }

    /// All that these hooks and git's settings would run, and that was changed from this time on.
    pub async fn changed(&self, names: &[&str], since: Timestamp) -> Result<Vec<ChangedHook>> {
        let mut changed = self.changed_settings(since).await?;
        if self.present(names).is_empty() {
            return Ok(changed);
        }
        let (folder, root) = (self.folder.clone(), self.git.folder.clone());
        changed.extend(aside(move || changed_files(&folder, &root, since)).await?);
        Ok(changed)
    }

    async fn changed_settings(&self, since: Timestamp) -> Result<Vec<ChangedHook>> {
        let call = self.git.call("config -z --show-origin --get-regexp").arg(PROGRAM_KEYS);
        let listed = call.answer().await?.unwrap_or_default();
        let fields = Vec::from_iter(listed.split('\0'));
        let mut changed = Vec::<ChangedHook>::new();
        for [origin, setting] in fields.as_chunks().0 {
            let Some(file) = origin.strip_prefix("file:").map(|it| self.git.folder.join(it)) else {
                continue;
            };
            if !is_changed(&file, since) {
                continue;
            }
            let (name, line) = (tilde(&file), setting.replacen('\n', " = ", 1) + "\n");
            let earlier = changed.pop_if(|last| last.name == name).map(|it| it.text);
            changed.push(shown(name, (earlier.unwrap_or_default() + &line).as_bytes()));
        }
        Ok(changed)
    }
}

/// A link counts as changed if it is, or what it leads to.
fn is_changed(file: &Path, since: Timestamp) -> bool {
    [file.symlink_metadata(), file.metadata()].iter().flatten().any(|it| changed_at(it) >= since)
}

/// A hook may call any file beside it, so the whole folder counts.
fn changed_files(folder: &Path, root: &Path, since: Timestamp) -> Result<Vec<ChangedHook>> {
    // husky's hooks are in `.husky/_`, and call the files above them.
    let top = folder.parent().filter(|_| folder.ends_with("_")).unwrap_or(folder);
    let real = top.canonicalize().map_err(cannot("read", top))?;
    let inner = disk::files_below(&real, Path::new("")).map_err(cannot("read", top))?;
    let mut files = BTreeSet::from_iter(inner.iter().map(|path| top.join(path)));
    files.retain(|file| file.extension().is_none_or(|it| it != "sample") && file.is_file());
    let is_new = |file: &PathBuf| is_changed(file, since);
    // A folder that was linked or moved into place keeps its files' old times, so all are shown.
    if !is_changed(top, since) {
        files.retain(is_new);
    }
    files.extend(
        RUNNERS_FILES.iter().map(|name| root.join(name)).filter(|it| it.is_file() && is_new(it)),
    );
    let read = |file: PathBuf| {
        let name =
            file.strip_prefix(root).map_or_else(|_| tilde(&file), |it| it.display().to_string());
        Ok(shown(name, &fs::read(&file).map_err(cannot("read", &file))?))
    };
    files.into_iter().map(read).collect()
}

fn shown(name: String, bytes: &[u8]) -> ChangedHook {
    let mut text = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_SHOWN)]).into_owned();
    if bytes.len() > MAX_SHOWN {
        text += &format!("\n[{} more bytes are not shown]", bytes.len() - MAX_SHOWN);
    }
    ChangedHook { name, text, version: BlobId::of(bytes).to_string() }
}
