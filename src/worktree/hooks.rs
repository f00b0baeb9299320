//! The hooks that git would run, and which of them an agent may have written.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::blobs::BlobId;
use super::credit::changed_at;
use super::error::{Result, cannot};
use super::git::Git;
use super::{Store, aside, disk};
use crate::config::tilde;
use crate::session::ChangedHook;

/// The usual hook runners take their commands from files whose names begin like this.
#[rustfmt::skip]
const RUNNERS_FILES: &[&str] = &[
    ".pre-commit-config.", "prek.toml", "lefthook", ".lefthook", ".lintstagedrc", "lint-staged.config.",
    ".huskyrc", ".simple-git-hooks.", ".overcommit.",
];
/// Others take them from these keys of `package.json`.
const RUNNERS_KEYS: &[&str] =
    &["lint-staged", "nano-staged", "husky", "simple-git-hooks", "pre-commit"];
/// `git lfs install` writes these into a config that much else writes to.
const KNOWN_SETTINGS: &[&str] = &[
    "filter.lfs.clean\ngit-lfs clean -- %f",
    "filter.lfs.smudge\ngit-lfs smudge -- %f",
    "filter.lfs.process\ngit-lfs filter-process",
    "filter.lfs.required\ntrue",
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

    /// Those of these hooks that git cannot run, and that were changed from this time on.
    pub fn switched_off(&self, names: &[&str], since: Timestamp) -> Vec<String> {
        let is_off = |name: &&&str| {
            self.present(&[name]).is_empty() && is_changed(&self.folder.join(name), since)
        };
        names.iter().filter(is_off).map(|name| name.to_string()).collect()
    }

    /// All that these hooks and git's settings would run, and that was changed from this time on.
    /// A file that is as it was in the commit `base` is not changed, whatever its time says.
    pub async fn changed(
        &self,
        names: &[&str],
        since: Timestamp,
        base: Option<&str>,
    ) -> Result<Vec<ChangedHook>> {
        let mut changed = self.changed_settings(since).await?;
        if self.present(names).is_empty() {
            return Ok(changed);
        }
        let (folder, root) = (self.folder.clone(), self.git.folder.clone());
        for file in aside(move || changed_files(&folder, &root, since)).await? {
            let inner = file.strip_prefix(&self.git.folder).ok().map(|it| it.display().to_string());
            let now = commands_in(&file, fs::read(&file).map_err(cannot("read", &file))?);
            let then = match base.zip(inner.as_ref()) {
                Some((base, path)) => {
                    self.git.call("cat-file blob").arg(format!("{base}:{path}")).bytes().await.ok()
                }
                None => None,
            };
            if !now.is_empty() && then.is_none_or(|then| commands_in(&file, then) != now) {
                changed.push(shown(inner.unwrap_or_else(|| tilde(&file)), &now));
            }
        }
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
            if !is_changed(&file, since) || KNOWN_SETTINGS.contains(setting) {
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
fn changed_files(folder: &Path, root: &Path, since: Timestamp) -> Result<BTreeSet<PathBuf>> {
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
    let is_of_runner = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name == "package.json" || RUNNERS_FILES.iter().any(|start| name.starts_with(start))
    };
    let at_top = disk::inside(root).map_err(cannot("read", root))?.into_iter();
    files.extend(at_top.filter(|it| is_of_runner(it) && it.is_file() && is_new(it)));
    Ok(files)
}

/// The part of a file that hooks take commands from.
fn commands_in(file: &Path, bytes: Vec<u8>) -> Vec<u8> {
    match serde_json::from_slice::<Map<String, Value>>(&bytes) {
        Ok(mut package) if file.ends_with("package.json") => {
            package.retain(|key, _| RUNNERS_KEYS.contains(&key.as_str()));
            if package.is_empty() {
                Vec::new()
            } else {
                format!("{:#}", Value::from(package)).into()
            }
        }
        _ => bytes,
    }
}

fn shown(name: String, bytes: &[u8]) -> ChangedHook {
    let mut text = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_SHOWN)]).into_owned();
    if bytes.len() > MAX_SHOWN {
        text += &format!("\n[{} more bytes are not shown]", bytes.len() - MAX_SHOWN);
    }
    ChangedHook { name, text, version: BlobId::of(bytes).to_string() }
}
