//! Room on a disk, replacing a file, and noticing that a folder has lost something.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

/// The bytes that an ordinary user can still write to the disk that holds this path.
pub fn free_space(path: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(path).ok()?;
    Some(disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Replaces or makes a file in one step, through any symlink. It keeps its mode, or is private.
pub fn replace_file(path: &Path, text: &str) -> io::Result<()> {
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = target.parent().unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    if let Ok(old) = target.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(&target).map(drop).map_err(|failure| failure.error)
}

/// Grows a file from one length to another, with real blocks and no hole.
pub fn allocate(file: &File, from: u64, to: u64) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    match rustix::fs::fallocate(file, rustix::fs::FallocateFlags::empty(), from, to - from) {
        Err(rustix::io::Errno::OPNOTSUPP) => {}
        done => return Ok(done?),
    }
    let zeros = [0; 64 << 10];
    (from..to).step_by(zeros.len()).try_for_each(|at| {
        file.write_all_at(&zeros[..(to - at).min(zeros.len() as u64) as usize], at)
    })
}

/// Wakes when an entry may have left a folder, or the folder its place. Where the system cannot
/// tell us, that is every second.
pub struct FolderWatch {
    #[cfg(target_os = "linux")]
    events: Option<tokio::net::unix::pipe::Receiver>,
}

impl FolderWatch {
    #[cfg(target_os = "linux")]
    pub fn new(folder: &Path) -> FolderWatch {
        use rustix::fs::inotify::{CreateFlags, WatchFlags, add_watch, init};
        let watch = || -> io::Result<_> {
            let events = init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
            for above in folder.ancestors().skip(1) {
                add_watch(&events, above, WatchFlags::MOVE_SELF).ok();
            }
            let leaving = WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::MOVE_SELF;
            add_watch(&events, folder, leaving)?;
            tokio::net::unix::pipe::Receiver::from_owned_fd_unchecked(events)
        };
        FolderWatch { events: watch().ok() }
    }

    #[cfg(not(target_os = "linux"))]
    pub fn new(_folder: &Path) -> FolderWatch {
        FolderWatch {}
    }

    pub async fn changed(&mut self) {
        #[cfg(target_os = "linux")]
        if let Some(events) = &mut self.events
            && tokio::io::AsyncReadExt::read(events, &mut [0; 4096]).await.is_ok()
        {
            return;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
