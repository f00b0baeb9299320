//! A socket's address, however long its path.

use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

/// A socket's address holds 104 bytes on macOS and 108 on Linux.
const LONGEST: usize = 100;

/// A path that is too long for an address is reached through a short-lived symlink to its folder.
pub struct SocketAddress {
    path: PathBuf,
    _shortcut: Option<TempDir>,
}

impl SocketAddress {
    pub fn of(path: &Path) -> io::Result<SocketAddress> {
        let too_long = path.as_os_str().len() > LONGEST;
        let Some((folder, name)) = path.parent().zip(path.file_name()).filter(|_| too_long) else {
            return Ok(SocketAddress { path: path.to_owned(), _shortcut: None });
        };
        let shortcut = tempfile::Builder::new().prefix("watchdeck").tempdir_in("/tmp")?;
        let link = shortcut.path().join("data");
        std::os::unix::fs::symlink(folder, &link)?;
        Ok(SocketAddress { path: link.join(name), _shortcut: Some(shortcut) })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}
