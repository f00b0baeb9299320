//! Where the config, the journal and the hub's socket are.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use directories::{BaseDirs, ProjectDirs};

use crate::ids::SessionId;

#[derive(Clone, Debug)]
pub struct Paths {
    pub config: PathBuf,
    pub data: PathBuf,
}

impl Paths {
    pub fn find() -> anyhow::Result<Paths> {
        if let Some(home) = std::env::var_os("WATCHDECK_HOME").filter(|home| !home.is_empty()) {
            return Ok(Paths::under(&std::path::absolute(home)?));
        }
        let folders = ProjectDirs::from("", "", "watchdeck")
            .context("There is no home folder. Set HOME or WATCHDECK_HOME.")?;
        Ok(Paths {
            config: folders.config_dir().join("config.toml"),
            data: folders.data_dir().into(),
        })
    }

    pub fn under(home: &Path) -> Paths {
        Paths { config: home.join("config.toml"), data: home.join("data") }
    }

    pub fn themes(&self) -> PathBuf {
        self.config.with_file_name("themes")
    }

    pub fn journal(&self) -> PathBuf {
        self.data.join("journal.db")
    }

    pub fn bill(&self) -> PathBuf {
        self.data.join("bill.db")
    }

    pub fn socket(&self) -> PathBuf {
        self.data.join("hub.sock")
    }

    /// Where the hooks and the plugin of outside sessions reach the hub.
    pub fn outside_socket(&self) -> PathBuf {
        self.data.join("outside.sock")
    }

    /// What `outside on` has added to the agents' settings.
    pub fn outside_record(&self) -> PathBuf {
        self.data.join("outside.json")
    }

    pub fn wire_logs(&self) -> PathBuf {
        self.data.join("wire")
    }

    pub fn wire_log(&self, session: SessionId) -> PathBuf {
        self.wire_logs().join(format!("{session}.jsonl"))
    }

    pub fn draft(&self, session: SessionId) -> PathBuf {
        self.data.join(format!("drafts/{session}"))
    }

    /// What an agent should not touch unnoticed.
    pub fn own(&self) -> Vec<PathBuf> {
        let mut own = vec![self.config.clone(), self.themes(), self.data.clone()];
        own.extend(
            worktree_folders(&self.data).into_iter().filter(|it| !it.starts_with(&self.data)),
        );
        own
    }

    pub fn create_data(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.data)
    }
}

/// Where a data folder's worktrees are. New ones go to the first. make, autoconf and node-gyp
/// stumble over the space in macOS's `Application Support`, so they go elsewhere from there.
pub fn worktree_folders(data: &Path) -> Vec<PathBuf> {
    let home = home_dir().map(|home| home.canonicalize().unwrap_or(home));
    let real = data.canonicalize().unwrap_or(data.to_owned());
    let home = home.filter(|home| real.starts_with(home.join("Library/Application Support")));
    let elsewhere = home.map(|home| home.join(".watchdeck/worktrees"));
    elsewhere.into_iter().chain([data.join("worktrees")]).collect()
}

pub fn home_dir() -> Option<PathBuf> {
    BaseDirs::new().map(|folders| folders.home_dir().to_owned())
}

/// A path as people write it, with `~` for the home folder.
pub fn tilde(path: &Path) -> String {
    let home = home_dir().filter(|home| home.parent().is_some());
    match home.as_ref().and_then(|home| path.strip_prefix(home).ok()) {
        Some(rest) if rest.as_os_str().is_empty() => "~".into(),
        Some(rest) => format!("~/{}", rest.display()),
        None => path.display().to_string(),
    }
}

/// The top of the checkout that a folder is in.
pub fn root_of(folder: &Path) -> Option<PathBuf> {
    let is_root = |root: &&Path| root.join(".git").is_file() || root.join(".git/HEAD").exists();
    folder.ancestors().find(is_root).map(Path::to_owned)
}

/// The branch that a folder's checkout is on, if it is on one.
pub fn branch_of(folder: &Path) -> Option<String> {
    let root = root_of(folder)?;
    let pointer = std::fs::read_to_string(root.join(".git")).unwrap_or_default();
    let git = root.join(pointer.strip_prefix("gitdir:").map_or(".git", str::trim));
    let head = std::fs::read_to_string(git.join("HEAD")).ok()?;
    // A repository that keeps its references in a table has this stand-in.
    let branch = head.trim().strip_prefix("ref: refs/heads/").filter(|name| *name != ".invalid")?;
    Some(branch.chars().take(200).collect())
}

/// The repository that a folder is in, also from one of its worktrees; or else the folder.
pub fn project_of(folder: &Path) -> PathBuf {
    let Some(root) = folder.ancestors().find(|root| root.join(".git").exists()) else {
        return folder.to_owned();
    };
    let main_checkout = || {
        let pointer = std::fs::read_to_string(root.join(".git")).ok()?;
        let admin = root.join(pointer.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
        // Any folder can claim to be a worktree, so the repository must name it in turn.
        let back = std::fs::read_to_string(admin.join("gitdir")).ok()?;
        let named = admin.join(back.trim()).canonicalize().ok()?;
        let git = admin.parent()?.parent()?;
        let is_worktree = named == root.join(".git").canonicalize().ok()? && git.ends_with(".git");
        is_worktree.then(|| git.parent().map(Path::to_owned))?
    };
    main_checkout().unwrap_or_else(|| root.to_owned())
}
