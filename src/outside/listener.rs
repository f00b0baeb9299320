//! The socket for hooks and plugins. Whoever connects can show things and be answered, and can
//! decide nothing.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::{Agents, Announcer, SEARCH_PAUSE, opencode};
use crate::agent::keeper::has_our_keeper;
use crate::platform::{self, Process, SocketAddress};
use crate::session::Native;

const MAX_LINE_BYTES: u64 = 64 << 20;
const GREETING_TIME: Duration = Duration::from_secs(10);

/// One run of a hook. Dropping it ends the hook with no answer.
pub struct Hook {
    pub payload: Value,
    pub agent: Option<Process>,
    pub stream: UnixStream,
}

#[derive(Clone)]
pub struct Routes {
    pub claude_hooks: mpsc::Sender<Hook>,
    pub gemini_hooks: mpsc::Sender<Hook>,
    pub announcer: Announcer,
}

#[derive(Deserialize)]
struct Greeting {
    from: Native,
    pid: Option<u32>,
    #[serde(default)]
    payload: Value,
}

struct Bound {
    listener: UnixListener,
    path: PathBuf,
    inode: u64,
}

impl Bound {
    fn at(path: &Path) -> io::Result<Bound> {
        fs::remove_file(path).ok();
        let listener = UnixListener::bind(SocketAddress::of(path)?.path())?;
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        Ok(Bound { listener, path: path.to_owned(), inode: fs::metadata(path)?.ino() })
    }

    fn is_in_place(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|file| file.ino() == self.inode)
    }
}

impl Drop for Bound {
    fn drop(&mut self) {
        if self.is_in_place() {
            fs::remove_file(&self.path).ok();
        }
    }
}

/// Binds again if the socket is deleted.
pub async fn listen(path: PathBuf, agents: Agents, routes: Routes) {
    let (mut visitors, mut has_complained) = (JoinSet::new(), false);
    loop {
        match Bound::at(&path) {
            Ok(bound) => {
                while bound.is_in_place() {
                    match timeout(SEARCH_PAUSE * 4, bound.listener.accept()).await {
                        Ok(Ok((stream, _))) => {
                            visitors.spawn(receive(stream, agents.clone(), routes.clone()));
                        }
                        Ok(Err(_)) => sleep(SEARCH_PAUSE).await,
                        Err(_) => {}
                    }
                    while visitors.try_join_next().is_some() {}
                }
            }
            Err(error) if !std::mem::replace(&mut has_complained, true) => {
                tracing::warn!("cannot listen for hooks: {error}");
            }
            Err(_) => {}
        }
        sleep(SEARCH_PAUSE).await;
    }
}

/// The next line as JSON, or nothing at the end of the stream and for a line that is not.
pub async fn read_json(reader: &mut (impl AsyncBufReadExt + Unpin)) -> Option<Value> {
    let mut line = Vec::new();
    reader.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await.ok()?;
    serde_json::from_slice(&line).ok()
}

async fn receive(stream: UnixStream, agents: Agents, routes: Routes) -> Option<()> {
    let peer =
        stream.peer_cred().ok().filter(|it| it.uid() == rustix::process::geteuid().as_raw())?;
    let peer = peer.pid().and_then(|pid| u32::try_from(pid).ok());
    let lineage = peer.and_then(platform::lineage).unwrap_or_default();
    if has_our_keeper(&lineage) {
        return None;
    }
    let mut reader = BufReader::new(stream);
    let greeting = timeout(GREETING_TIME, read_json(&mut reader)).await.ok()??;
    let Greeting { from, pid, payload } = serde_json::from_value(greeting).ok()?;
    // A process that is no ancestor cannot be the agent, and must not lose its rights by a claim.
    let pid = pid.filter(|pid| lineage.contains(pid));
    let agent = pid.map(Process::with_id);
    agent.into_iter().for_each(|agent| agents.note(agent));
    let hooks = match from {
        Native::Claude => routes.claude_hooks,
        Native::Gemini => routes.gemini_hooks,
        Native::Opencode => return opencode::follow(reader, agent, routes.announcer).await,
        Native::Codex => return None,
    };
    hooks.try_send(Hook { payload, agent, stream: reader.into_inner() }).ok()
}
