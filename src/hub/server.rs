//! The hub as a process: its lock, its socket, and who may do what on it.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Context;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::{OwnedWriteHalf, UCred};
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::caller::ClientId;
use super::clients::{Connection, MAX_LINES};
use super::configs::Configs;
use super::routing::config_to_read;
use super::workers::Workers;
use super::{Hub, Message};
use crate::agent::keeper::is_keeper;
use crate::api::{Access, Command, HUB_READY, HUB_TAKEN, Refusal};
use crate::config::Paths;
use crate::journal::Journal;
use crate::platform::{self, ProcessFamily, SocketAddress};
use crate::rpc::{self, Frame, Framer, Id};

/// Each session takes several descriptors.
const DESCRIPTORS: u64 = 4096;
const MAX_LOG_BYTES: u64 = 1 << 20;

/// Runs until the hub has nothing left to do. Its first line of output tells its starter how it went.
pub fn serve(paths: &Paths) -> anyhow::Result<()> {
    rustix::process::setsid().ok();
    // The hub's own loop blocks on SQLite, so agents and clients are served by another thread.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let outcome = runtime.block_on(listen(paths));
    if let Err(error) = &outcome {
        say(&format!("{error:#}").replace('\n', " "));
    }
    runtime.shutdown_background();
    outcome
}

fn say(line: &str) {
    writeln!(std::io::stdout(), "{line}").ok();
}

async fn listen(paths: &Paths) -> anyhow::Result<()> {
    let in_data = || format!("Cannot use the data folder {}", paths.data.display());
    let private =
        |name| File::options().append(true).create(true).mode(0o600).open(paths.data.join(name));
    paths.create_data().with_context(in_data)?;
    let lock = private("hub.lock").with_context(in_data)?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => {
            say(HUB_TAKEN);
            return Ok(());
        }
        locked => locked.with_context(in_data)?,
    }
    start_log(private("hub.log").with_context(in_data)?);
    platform::raise_descriptor_limit(DESCRIPTORS);
    // A file-size limit must fail the write, as a full disk does, and not end the process.
    let _size_limit = signal(SignalKind::from_raw(signal_hook::consts::SIGXFSZ))?;
    for error in crate::worktree::recover(&paths.data).await {
        tracing::warn!("{error}");
    }

    let (messages, received) = mpsc::channel(256);
    let (hearing, heard) = mpsc::channel(32);
    let configs = Configs::default();
    let workers = Workers::new(paths.clone(), configs.clone(), messages.clone(), hearing);
    let hub = Hub::open(Journal::open(&paths.journal())?, paths.clone(), configs.clone(), workers)?;
    let socket = paths.socket();
    fs::remove_file(&socket).ok();
    let listener = UnixListener::bind(SocketAddress::of(&socket)?.path()).with_context(in_data)?;
    fs::set_permissions(&socket, Permissions::from_mode(0o600))?;
    for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
        let (mut signals, messages) = (signal(kind)?, messages.clone());
        tokio::spawn(async move {
            signals.recv().await;
            messages.send(Message::Terminated).await.ok();
        });
    }
    let accepting = tokio::spawn(accept(listener, messages, configs));
    say(HUB_READY);
    let farewell = hub.run(received, heard).await;
    accepting.abort();
    fs::remove_file(&socket).ok();
    // `hub stop` returns only when the next hub could start.
    drop(lock);
    farewell.await;
    Ok(())
}

fn start_log(log: File) {
    if log.metadata().is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
        log.set_len(0).ok();
    }
    // Other crates log what peers send, and their addresses.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), tracing::Level::INFO);
    tracing_subscriber::fmt().with_writer(Mutex::new(log)).finish().with(ours).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}

async fn accept(listener: UnixListener, messages: mpsc::Sender<Message>, configs: Configs) {
    for client in (1..).map(ClientId) {
        match listener.accept().await {
            Ok((stream, _)) => {
                tokio::spawn(converse(client, stream, messages.clone(), configs.clone()));
            }
            Err(error) => {
                tracing::warn!("cannot accept a client: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// An agent runs as the user, so only its descent tells it from the user. A peer that has
/// already gone cannot be placed, and is taken for an agent.
fn is_agent(pid: u32) -> bool {
    let is_our_keeper = |pair: &[u32]| pair[1] == std::process::id() && is_keeper(pair[0]);
    platform::HAS_PROCESS_TREE
        && platform::lineage(pid).is_none_or(|line| line.windows(2).any(is_our_keeper))
}

/// Whether the peer is an agent, and which terminal or script it belongs to.
async fn identify(peer: UCred) -> Option<(bool, ProcessFamily)> {
    let pid = peer.pid().and_then(|pid| u32::try_from(pid).ok()).filter(|&pid| pid > 0);
    let look = move || pid.map(|pid| (is_agent(pid), ProcessFamily::of(pid))).unwrap_or_default();
    tokio::task::spawn_blocking(look).await.ok()
}

async fn converse(
    client: ClientId,
    stream: UnixStream,
    messages: mpsc::Sender<Message>,
    configs: Configs,
) {
    let is_user = |peer: &UCred| peer.uid() == rustix::process::geteuid().as_raw();
    let Some(peer) = stream.peer_cred().ok().filter(is_user) else { return };
    let Some((is_agent, family)) = identify(peer).await else { return };
    let (mut reader, writer) = stream.into_split();
    let (lines, unwritten) = mpsc::channel(MAX_LINES);
    let writing = tokio::spawn(write(writer, unwritten));
    let connection = Connection { lines, writing, is_agent, family };
    messages.send(Message::Connected(client, connection)).await.ok();
    let (mut framer, mut buffer) = (Framer::default(), vec![0; 16 << 10]);
    while let Ok(count @ 1..) = reader.read(&mut buffer).await {
        let mut requests = Vec::new();
        framer.feed(&buffer[..count], |frame| requests.extend(request_in(frame)));
        for (id, command) in requests {
            // The config is read here, so that a client's requests reach the hub in their order.
            if let Ok(command) = &command
                && (!is_agent || command.access() == Access::Read)
                && let Some(also) = config_to_read(command)
            {
                configs.read_all(also).await;
            }
            messages.send(Message::Request(client, id, command.map(Box::new))).await.ok();
        }
    }
    messages.send(Message::Disconnected(client)).await.ok();
}

fn request_in(frame: Frame) -> Option<(Option<Id>, Result<Command, Refusal>)> {
    let (id, method, params) = match frame {
        Frame::Message(rpc::Message::Request { id, method, params }) => (Some(id), method, params),
        Frame::Message(rpc::Message::Notification { method, params }) => (None, method, params),
        Frame::Skipped(skipped) => {
            let rpc::Message::Response { id, .. } = skipped.refusal()? else { return None };
            let refusal = Refusal::BadCommand(format!("The command was {}", skipped.reason));
            return Some((Some(id), Err(refusal)));
        }
        _ => return None,
    };
    let refuse = |error| Refusal::BadCommand(format!("Bad command `{method}`: {error}"));
    Some((id, Command::from_call(&method, &params).map_err(refuse)))
}

async fn write(mut writer: OwnedWriteHalf, mut lines: mpsc::Receiver<String>) {
    while let Some(line) = lines.recv().await {
        if writer.write_all(line.as_bytes()).await.is_err() {
            return;
        }
    }
}
