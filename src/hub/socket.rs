//! The address of the hub's socket.

use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

pub const NAME: &str = "hub.sock";
/// A socket's address holds 104 bytes on macOS and 108 on Linux.
const LONGEST: usize = 100;

/// The socket is always in the data folder. A long path reaches it through a short-lived symlink.
pub struct Address {
    path: PathBuf,
    _shortcut: Option<TempDir>,
}

impl Address {
    pub fn of(data: &Path) -> io::Result<Address> {
        let path = data.join(NAME);
        if path.as_os_str().len() <= LONGEST {
            return Ok(Address { path, _shortcut: None });
        }
        let shortcut = tempfile::Builder::new().prefix("watchdeck").tempdir_in("/tmp")?;
        let link = shortcut.path().join("data");
        std::os::unix::fs::symlink(data, &link)?;
        Ok(Address { path: link.join(NAME), _shortcut: Some(shortcut) })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}
