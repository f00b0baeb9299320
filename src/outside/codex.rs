//! Codex in its own terminal, whose threads live in a daemon that anyone of this user may join.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::net::UnixStream;
use tokio::task::{AbortHandle, JoinSet, spawn_blocking};
use tokio::time::sleep;

use super::agents::program_of;
use super::{Agents, Announcer, SEARCH_PAUSE, homes, terminal_of};
use crate::agent::guest::{self, Visit};
use crate::agent::{list, some_text, text};
use crate::config::Paths;
use crate::platform::{Process, SocketAddress};
use crate::rpc::websocket::{self, Socket};
use crate::rpc::{Client, Framer, Message};
use crate::session::{Native, Terminal};

/// A daemon takes the name of its first client for all of its threads, so that must not be us.
const HEAD_START: Duration = Duration::from_secs(5);
/// The loaded threads are listed again this often, in case one could not be joined.
const RECOUNT: Duration = Duration::from_secs(10);

fn socket_in(home: &Path) -> PathBuf {
    home.join("app-server-control/app-server-control.sock")
}

/// Whether a daemon runs there, and has a thread.
pub fn is_in_use(home: &Path) -> bool {
    let locks = std::fs::read_dir(home.join("thread-writer-locks")).into_iter().flatten().flatten();
    let is_threads = |lock: std::fs::DirEntry| !lock.file_name().to_string_lossy().starts_with('.');
    socket_in(home).exists() && locks.into_iter().any(is_threads)
}

fn may_join(home: &Path) -> bool {
    let age = socket_in(home).metadata().and_then(|it| it.modified()).map(|it| it.elapsed());
    is_in_use(home) || matches!(age, Ok(Ok(age)) if age > HEAD_START)
}

pub async fn watch(paths: &Paths, agents: Agents, announcer: Announcer) {
    let (mut daemons, mut joined) = (JoinSet::new(), HashMap::<PathBuf, AbortHandle>::new());
    loop {
        while daemons.try_join_next().is_some() {}
        joined.retain(|_, task| !task.is_finished());
        let paths = paths.clone();
        let search = move || {
            let homes = homes::watched(Native::Codex, &paths).into_iter().filter(|it| may_join(it));
            Vec::from_iter(homes.filter_map(|home| socket_in(&home).canonicalize().ok()))
        };
        for socket in spawn_blocking(search).await.unwrap_or_default() {
            joined.entry(socket).or_insert_with_key(|socket| {
                let daemon = Daemon {
                    socket: socket.clone(),
                    agents: agents.clone(),
                    announcer: announcer.clone(),
                };
                daemons.spawn(daemon.watch())
            });
        }
        sleep(SEARCH_PAUSE).await;
    }
}

#[derive(Clone)]
struct Daemon {
    socket: PathBuf,
    agents: Agents,
    announcer: Announcer,
}

impl Daemon {
    async fn connect(&self) -> Option<Socket> {
        let stream =
            UnixStream::connect(SocketAddress::of(&self.socket).ok()?.path()).await.ok()?;
        let peer =
            stream.peer_cred().ok().filter(|it| it.uid() == rustix::process::geteuid().as_raw())?;
        let pid = peer.pid().and_then(|pid| u32::try_from(pid).ok()).filter(|pid| *pid > 0);
        pid.into_iter().for_each(|pid| self.agents.note(Process::with_id(pid)));
        websocket::open_local(stream).await.ok()
    }

    /// This connection subscribes to no thread, so it is asked nothing and keeps none loaded.
    async fn watch(self) -> Option<()> {
        let Socket { reader, writer, .. } = self.connect().await?;
        let (client, mut incoming) = Client::new(reader, writer, Framer::default());
        let (stirring, mut stirred) = tokio::sync::mpsc::unbounded_channel();
        let mut tasks = JoinSet::new();
        // A reply waits behind the notifications, so those are read apart from the calls.
        tasks.spawn(async move {
            while let Some(message) = incoming.recv().await {
                let Message::Notification { method, params } = message else { continue };
                let params = params.value();
                let thread = match method.as_str() {
                    "thread/started" => &params["thread"]["id"],
                    "thread/status/changed" if params["status"]["type"] != "notLoaded" => {
                        &params["threadId"]
                    }
                    _ => continue,
                };
                stirring.send(text(thread).to_owned()).ok()?;
            }
            None
        });
        let us = json!({"name": "watchdeck", "version": env!("CARGO_PKG_VERSION")});
        client.call("initialize", &json!({"clientInfo": us})).await.ok()?;
        client.notify("initialized", &Value::Null).await.ok()?;
        let (mut followed, mut passed_over) =
            (HashMap::<String, AbortHandle>::new(), HashSet::new());
        let mut recount = tokio::time::interval(RECOUNT);
        loop {
            let threads = tokio::select! {
                thread = stirred.recv() => vec![thread?],
                _ = recount.tick() => {
                    let loaded = client.call("thread/loaded/list", &json!({})).await.ok()?.value();
                    let loaded = Vec::from_iter(list(&loaded["data"]).iter().filter_map(some_text));
                    passed_over.retain(|thread| loaded.contains(thread));
                    loaded
                }
            };
            while tasks.try_join_next().is_some() {}
            followed.retain(|_, task| !task.is_finished());
            for id in threads {
                if followed.contains_key(&id) || passed_over.contains(&id) {
                    continue;
                }
                let Ok(read) = client.call("thread/read", &json!({"threadId": id})).await else {
                    continue;
                };
                let thread = read.value()["thread"].take();
                // Ephemeral threads make titles, and a sub-agent comes with its parent.
                if thread["ephemeral"] == true || thread["parentThreadId"].is_string() {
                    passed_over.insert(id);
                } else if can_be_joined(&thread) {
                    followed.insert(id, tasks.spawn(self.clone().follow(thread)));
                }
            }
        }
    }

    async fn follow(self, thread: Value) -> Option<()> {
        let (id, folder) = (some_text(&thread["id"])?, PathBuf::from(some_text(&thread["cwd"])?));
        let (socket, there) = (self.connect().await?, folder.clone());
        let terminal = spawn_blocking(move || find_terminal(&there)).await.ok()?;
        let mut link = self.announcer.announce(terminal, &id, folder.clone()).await?;
        let is_fork = thread["forkedFromId"].is_string();
        let visit = Visit { thread: id, folder, is_fork, since: link.since };
        guest::join(socket, visit, &mut link.orders, &link.events).await;
        Some(())
    }
}

/// Before its first prompt a thread has no record, and Codex lets nobody join it.
fn can_be_joined(thread: &Value) -> bool {
    match text(&thread["status"]["type"]) {
        "active" => true,
        "notLoaded" => false,
        _ => !text(&thread["preview"]).is_empty(),
    }
}

/// The daemon does not say whose a thread is, so a pane is named only if one alone is in its folder.
fn find_terminal(folder: &Path) -> Terminal {
    let is_there = |process: &Process| {
        process.folder().as_deref() == Some(folder)
            && program_of(*process) == Some(Native::Codex)
            && !process.words().iter().any(|word| word == "app-server" || word == "exec")
    };
    let terminals = Process::all().filter(is_there).map(|it| terminal_of(Native::Codex, Some(it)));
    let mut panes = Vec::from_iter(terminals.map(|terminal| terminal.pane));
    panes.dedup();
    let pane = panes.pop().flatten().filter(|_| panes.is_empty());
    Terminal { native: Native::Codex, process: None, pane }
}
