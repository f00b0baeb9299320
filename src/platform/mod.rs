//! Every call and fact that differs between Linux and macOS.

mod descriptors;
mod desktop;
mod editor;
mod files;
mod mark;
mod processes;
mod program;
mod socket;
mod table;

use std::io;
use std::path::Path;

pub use descriptors::{
    NoDescriptors, check_spare_descriptors, is_descriptor_shortage, raise_descriptor_limit,
};
pub use desktop::{copy_natively, notify_natively};
pub use editor::{edit_file, edit_text};
pub use files::{FolderWatch, allocate, free_space, replace_file};
pub use mark::Mark;
pub use processes::{Process, ProcessFamily, descendants, first_argument, lineage, runs_a_command};
pub use program::{Program, own_program};
pub use socket::SocketAddress;

/// Whether [`adopt_orphans`] has any effect.
pub const ADOPTS_ORPHANS: bool = cfg!(target_os = "linux");
/// Whether the usual file system ignores letter case.
pub const IGNORES_CASE: bool = cfg!(target_os = "macos");
/// Whether terminals send the Alt key unless they are set up otherwise.
pub const SENDS_ALT: bool = !cfg!(target_os = "macos");

/// Claude's sandbox needs these programs. On macOS the system has all that it needs.
pub const SANDBOX_PROGRAMS: &[&str] =
    if cfg!(target_os = "linux") { &["bwrap", "socat"] } else { &[] };

/// Makes this process the parent of any descendant whose own parent ends.
pub fn adopt_orphans() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    Ok(())
}

/// Whether a path is at or below a folder, as the usual file system sees it.
pub fn is_below(path: &Path, folder: &Path) -> bool {
    let lower = |path: &Path| std::path::PathBuf::from(path.to_string_lossy().to_lowercase());
    path.starts_with(folder) || IGNORES_CASE && lower(path).starts_with(lower(folder))
}
