//! One session's checkpoints: a private repository for content, and manifests beside it.
//! Only one call at a time may use a store.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::git::{Git, fields, path_of};
use super::listing::list;
use super::manifest::{Comparison, File, Manifest};
use super::{aside, cannot};
use crate::config::Env;
use crate::ids::SessionId;

/// These outrank every `.gitattributes`, so that content is stored byte for byte.
const ATTRIBUTES: &str = "* -text -eol -filter -ident -working-tree-encoding\n";
const SETTINGS: &str = "[core]\nrepositoryformatversion = 0\nbare = true\ncompression = 1\n\
                        protectNTFS = false\nattributesFile = /dev/null\n";
/// The folder as the latest turn began.
const BEGUN: &str = "begun";
/// A worktree as its set-up left it.
pub(super) const START: &str = "start";

#[derive(Clone)]
pub struct Store {
    pub(super) folder: PathBuf,
    data: PathBuf,
    /// In the user's checkout.
    pub(super) theirs: Git,
    ours: Git,
    max_untracked_bytes: u64,
}

impl Store {
    pub fn new(data: &Path, session: SessionId, root: &Path, env: &Env, max_bytes: u64) -> Store {
        let folder = data.join("checkpoints").join(session.to_string());
        let path: Env = env
            .iter()
            .filter(|(name, _)| !name.as_encoded_bytes().starts_with(b"GIT_"))
            .cloned()
            .collect();
        let ours = Git::new(root, &path)
            .with("GIT_DIR", &folder)
            .with("GIT_WORK_TREE", root)
            .with("GIT_CONFIG_GLOBAL", "/dev/null")
            .with("GIT_CONFIG_NOSYSTEM", "1");
        let theirs = Git::new(root, env);
        Store { folder, data: data.to_owned(), theirs, ours, max_untracked_bytes: max_bytes }
    }

    pub async fn delete(&self) -> Result<(), String> {
        match tokio::fs::remove_dir_all(&self.folder).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.map_err(cannot("delete", &self.folder)),
        }
    }

    pub async fn head(&self) -> Option<String> {
        self.theirs.commit_of("HEAD").await.ok()?
    }

    pub async fn begin_turn(&self) -> Result<(), String> {
        self.save(BEGUN, self.snapshot().await?).await
    }

    /// What has changed since the latest turn began.
    pub async fn turn_so_far(&self) -> Result<Comparison, String> {
        self.since(BEGUN).await
    }

    pub async fn end_turn(&self, turn: u32) -> Result<Comparison, String> {
        let comparison = self.turn_so_far().await?;
        let [before, after] = comparison.sides();
        self.save(&format!("turn-{turn}.before"), before).await?;
        self.save(&format!("turn-{turn}.after"), after).await?;
        Ok(comparison)
    }

    pub async fn turn(&self, turn: u32) -> Result<Comparison, String> {
        let before = self.load(&format!("turn-{turn}.before")).await?;
        compare(before, self.load(&format!("turn-{turn}.after")).await?).await
    }

    pub async fn since_start(&self) -> Result<Comparison, String> {
        self.since(START).await
    }

    pub(super) async fn since(&self, name: &str) -> Result<Comparison, String> {
        compare(self.load(name).await?, self.snapshot().await?).await
    }

    pub(super) async fn save(&self, name: &str, manifest: Manifest) -> Result<(), String> {
        let (file, draft) = (self.folder.join(name), self.folder.join("draft"));
        aside(move || {
            let written = fs::write(&draft, manifest.encode());
            written.and_then(|()| fs::rename(&draft, &file)).map_err(cannot("write", &file))
        })
        .await
    }

    pub(super) async fn discard(&self, names: &[&str]) {
        for name in names {
            tokio::fs::remove_file(self.folder.join(name)).await.ok();
        }
    }

    pub(super) async fn load(&self, name: &str) -> Result<Manifest, String> {
        let file = self.folder.join(name);
        aside(move || {
            let bytes = fs::read(&file).map_err(cannot("read the checkpoint", &file))?;
            Manifest::decode(&bytes).ok_or_else(|| format!("{} is damaged.", file.display()))
        })
        .await
    }

    pub(super) async fn snapshot(&self) -> Result<Manifest, String> {
        // git gives up on a file that changes while it is read.
        match self.try_snapshot().await {
            Err(cause) if cause.starts_with("`git update-index` failed") => {
                self.try_snapshot().await
            }
            taken => taken,
        }
    }

    async fn try_snapshot(&self) -> Result<Manifest, String> {
        let listing = list(&self.theirs, &self.data, self.max_untracked_bytes).await?;
        let folder = self.folder.clone();
        aside(move || prepare(&folder).map_err(cannot("write", &folder))).await?;
        // The index is only a cache, by which an unchanged file is not read again.
        let update = self.ours.call("update-index --add --remove --replace -z --stdin");
        update.paths(listing.modes.keys()).bytes().await?;
        let staged = self.ours.call("ls-files -z --stage").bytes().await?;
        let (manifest, stale) = aside(move || {
            let mut manifest = Manifest {
                unseen: listing.unseen,
                folders: listing.folders,
                ..Manifest::default()
            };
            let mut stale = Vec::new();
            for (blob, path) in fields(&staged).filter_map(staged_entry) {
                match listing.modes.get(&path) {
                    Some(&mode) => drop(manifest.files.insert(path, File { mode, blob })),
                    None => stale.push(path),
                }
            }
            Ok((manifest, stale))
        })
        .await?;
        if !stale.is_empty() {
            self.ours.call("update-index --force-remove -z --stdin").paths(&stale).bytes().await?;
        }
        Ok(manifest)
    }

    pub(super) async fn sizes(&self, blobs: &BTreeSet<&str>) -> Result<Vec<usize>, String> {
        let sizes = self.read("cat-file --batch-check=%(objectsize)", blobs).await?;
        let sizes = String::from_utf8_lossy(&sizes);
        sizes.lines().map(|size| size.parse().map_err(|_| self.damaged())).collect()
    }

    pub(super) async fn contents(
        &self,
        blobs: &BTreeSet<&str>,
    ) -> Result<HashMap<String, Vec<u8>>, String> {
        let output = self.read("cat-file --batch=%(objectsize)", blobs).await?;
        let mut rest = output.as_slice();
        let mut next = |blob: &&str| {
            let (size, after) = rest.split_at(memchr::memchr(b'\n', rest)?);
            let size: usize = str::from_utf8(size).ok()?.parse().ok()?;
            rest = after.get(size + 2..)?;
            Some((blob.to_string(), after[1..=size].to_vec()))
        };
        blobs.iter().map(|blob| next(blob).ok_or_else(|| self.damaged())).collect()
    }

    async fn read(&self, words: &'static str, blobs: &BTreeSet<&str>) -> Result<Vec<u8>, String> {
        if blobs.is_empty() {
            return Ok(Vec::new());
        }
        // The checkout may be gone, and its turns can still be shown.
        let mut git = self.ours.clone().with("GIT_WORK_TREE", &self.folder);
        git.folder.clone_from(&self.folder);
        let input: String = blobs.iter().flat_map(|blob| [blob, "\n"]).collect();
        git.call(words).input(input.into()).bytes().await
    }

    fn damaged(&self) -> String {
        format!("The checkpoints in {} are damaged.", self.folder.display())
    }
}

async fn compare(old: Manifest, new: Manifest) -> Result<Comparison, String> {
    aside(move || Ok(Comparison::of(&old, &new))).await
}

/// `mode blob stage<tab>path`.
fn staged_entry(field: &[u8]) -> Option<(String, PathBuf)> {
    let (head, path) = field.split_at(memchr::memchr(b'\t', field)?);
    Some((str::from_utf8(head).ok()?.split(' ').nth(1)?.to_owned(), path_of(&path[1..])))
}

/// Made by hand, so that no template and no setting of the user's gets into it.
fn prepare(folder: &Path) -> io::Result<()> {
    // A git that was ended leaves this behind.
    fs::remove_file(folder.join("index.lock")).ok();
    if folder.join("HEAD").exists() {
        return Ok(());
    }
    for part in ["objects", "refs", "info"] {
        fs::create_dir_all(folder.join(part))?;
    }
    fs::write(folder.join("info/attributes"), ATTRIBUTES)?;
    fs::write(folder.join("config"), SETTINGS)?;
    fs::write(folder.join("HEAD"), "ref: refs/heads/none\n")
}
