//! The hub's hold on its data folder: the locks and the socket, which anyone may delete under it.

use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tokio::net::UnixListener;

use crate::config::{Paths, tilde};
use crate::platform::SocketAddress;

/// A file that we hold open, and so the only one that can have its inode.
struct Held {
    path: PathBuf,
    inode: (u64, u64),
}

impl Held {
    fn at(path: PathBuf) -> io::Result<Held> {
        let file = fs::metadata(&path)?;
        Ok(Held { path, inode: (file.dev(), file.ino()) })
    }

    /// A path that cannot be looked at just now is not taken for a lost one.
    fn is_lost(&self) -> bool {
        match fs::metadata(&self.path) {
            Ok(file) => (file.dev(), file.ino()) != self.inode,
            Err(error) => {
                matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
            }
        }
    }
}

/// Dropping it removes the socket if that is still ours, and then lets the next hub in.
pub struct Tenancy {
    paths: Paths,
    socket: Option<(Held, std::os::unix::net::UnixListener)>,
    journal: Vec<Held>,
    /// Older hubs know only this lock.
    lock: (Held, File),
    /// This lock cannot be deleted without the journal.
    _folder: File,
}

pub fn open_private(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).mode(0o600).open(path)
}

fn lock_file(paths: &Paths) -> io::Result<Option<(Held, File)>> {
    let path = paths.data.join("hub.lock");
    let file = open_private(&path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some((Held::at(path)?, file))),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

impl Tenancy {
    /// Returns nothing if another hub has the folder.
    pub fn take(paths: &Paths) -> io::Result<Option<Tenancy>> {
        paths.create_data()?;
        let folder = File::open(&paths.data)?;
        // A network drive cannot lock a folder, and there the file's lock has to do.
        if matches!(folder.try_lock(), Err(TryLockError::WouldBlock)) {
            return Ok(None);
        }
        let (paths, journal) = (paths.clone(), Vec::new());
        let lock = lock_file(&paths)?;
        Ok(lock.map(|lock| Tenancy { paths, socket: None, journal, lock, _folder: folder }))
    }

    /// The hub has opened these files, and cannot go on without them.
    pub fn depend_on(&mut self, files: impl IntoIterator<Item = PathBuf>) {
        self.journal.extend(files.into_iter().flat_map(Held::at));
    }

    /// With the locks held, a socket that is in the way is one that a dead hub left.
    pub fn listen(&mut self) -> io::Result<UnixListener> {
        let path = self.paths.socket();
        fs::remove_file(&path).ok();
        let listener = std::os::unix::net::UnixListener::bind(SocketAddress::of(&path)?.path())?;
        fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        listener.set_nonblocking(true)?;
        self.socket = Some((Held::at(path)?, listener.try_clone()?));
        UnixListener::from_std(listener)
    }

    /// Puts back what was deleted, and returns the listener if that is new. The error says why
    /// the hub has to stop.
    pub fn restore(&mut self) -> Result<Option<UnixListener>, String> {
        let data = tilde(&self.paths.data);
        if let Some(lost) = self.journal.iter().find(|file| file.is_lost()) {
            let path = tilde(&lost.path);
            return Err(format!("{path} was deleted or moved, so nothing more can be stored."));
        }
        let taken = || format!("Another hub has taken {data} over.");
        let failed = |error| format!("The hub cannot put its files back in {data}: {error}.");
        if self.lock.0.is_lost() {
            self.lock = lock_file(&self.paths).map_err(failed)?.ok_or_else(taken)?;
        }
        if self.socket.as_ref().is_some_and(|(socket, _)| !socket.is_lost()) {
            return Ok(None);
        }
        let address = SocketAddress::of(&self.paths.socket()).map_err(failed)?;
        if std::os::unix::net::UnixStream::connect(address.path()).is_ok() {
            return Err(taken());
        }
        self.listen().map(Some).map_err(failed)
    }
}

impl Drop for Tenancy {
    fn drop(&mut self) {
        if let Some((socket, _)) = self.socket.take().filter(|(socket, _)| !socket.is_lost()) {
            fs::remove_file(socket.path).ok();
        }
    }
}
