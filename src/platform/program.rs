//! Our own program's file, which an upgrade replaces while we run.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// This very program, also after an upgrade has replaced its file. If that was removed, macOS
/// can only take the one on `PATH`.
pub fn own_program() -> PathBuf {
    let on_disk = std::env::current_exe().ok().filter(|path| path.exists());
    on_disk.unwrap_or_else(|| {
        if cfg!(target_os = "linux") { "/proc/self/exe" } else { "watchdeck" }.into()
    })
}

/// A program's file as it was at one time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Program {
    pub path: PathBuf,
    bytes: u64,
    modified: SystemTime,
}

impl Program {
    /// This process's file as of the first call, which the entry makes.
    pub fn own() -> Option<&'static Program> {
        static OWN: LazyLock<Option<Program>> = LazyLock::new(|| {
            let path = std::env::current_exe().ok().filter(|path| path.to_str().is_some())?;
            Program::at(&path)
        });
        OWN.as_ref()
    }

    fn at(path: &Path) -> Option<Program> {
        let file = path.metadata().ok()?;
        Some(Program { path: path.to_owned(), bytes: file.len(), modified: file.modified().ok()? })
    }

    pub fn is_replaced(&self) -> bool {
        Program::at(&self.path).is_some_and(|now| now != *self)
    }

    /// A later copy of the same size is taken for the same program.
    pub fn is_newer_than(&self, other: &Program) -> bool {
        self.modified > other.modified && self.bytes != other.bytes
    }
}
