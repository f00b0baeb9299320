//! The ssh agents that clients have had. A session can outlast the login that started it, and that
//! login's socket with it.

use std::ffi::OsString;
use std::os::unix::net::UnixDatagram;
use std::path::Path;

use rustix::io::Errno;

use crate::api::SSH_AUTH_SOCK;
use crate::config::Env;

const REMEMBERED: usize = 16;

/// The sockets are listed with the newest first.
#[derive(Clone, Default)]
pub struct SshAgents(Vec<OsString>);

impl SshAgents {
    pub fn note(&mut self, socket: OsString) {
        if Path::new(&socket).is_absolute() {
            self.0.retain(|known| *known != socket);
            self.0.insert(0, socket);
            self.0.truncate(REMEMBERED);
        }
    }

    /// Replaces a dead socket by the newest live one. A live socket may have been chosen for the
    /// keys that it lacks, and so may the lack of one, so those stay. Blocks while it looks.
    pub fn renew(&self, env: &mut Env) {
        for (_, own) in env.iter_mut().filter(|(name, _)| name == SSH_AUTH_SOCK) {
            if Path::new(own).is_absolute()
                && !is_live(own)
                && let Some(live) = self.0.iter().find(|socket| is_live(socket))
            {
                own.clone_from(live);
            }
        }
    }
}

/// A socket of the wrong type learns whether a process holds the other, and never reaches it.
fn is_live(socket: &OsString) -> bool {
    let tried = UnixDatagram::unbound().and_then(|probe| probe.connect(socket));
    let cause = tried.err().as_ref().and_then(Errno::from_io_error);
    !matches!(cause, Some(Errno::NOENT | Errno::NOTDIR | Errno::CONNREFUSED | Errno::NOTSOCK))
}
