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

use super::api::Command;
use super::clients::{Caller, ClientId, OUTBOX};
use super::socket::{self, Address};
use super::{Hub, Input};
use crate::ancestry;
use crate::config::Paths;
use crate::journal::Journal;
use crate::rpc::{Frame, Framer, Message};

pub const READY: &str = "ready";
pub const TAKEN: &str = "taken";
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
            say(TAKEN);
            return Ok(());
        }
        locked => locked.with_context(in_data)?,
    }
    start_log(private("hub.log").with_context(in_data)?);
    raise_descriptor_limit();
    // A file-size limit must fail the write, as a full disk does, and not end the process.
    let _size_limit = signal(SignalKind::from_raw(signal_hook::consts::SIGXFSZ))?;

    let (inputs, received) = mpsc::channel(256);
    let hub =
        Hub::open(Journal::open(&paths.data.join("journal.db"))?, paths.clone(), inputs.clone())?;
    let socket = paths.data.join(socket::NAME);
    fs::remove_file(&socket).ok();
    let listener = UnixListener::bind(Address::of(&paths.data)?.path()).with_context(in_data)?;
    fs::set_permissions(&socket, Permissions::from_mode(0o600))?;
    for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
        let (mut signals, inputs) = (signal(kind)?, inputs.clone());
        tokio::spawn(async move {
            signals.recv().await;
            inputs.send(Input::Terminated).await.ok();
        });
    }
    let accepting = tokio::spawn(accept(listener, inputs));
    say(READY);
    let farewell = hub.run(received).await;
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

/// Each session takes several descriptors, and the usual soft limit is 1024 or 256.
fn raise_descriptor_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    const WANTED: u64 = 4096;
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < WANTED) {
        let current = Some(limit.maximum.map_or(WANTED, |most| most.min(WANTED)));
        setrlimit(Resource::Nofile, Rlimit { current, ..limit }).ok();
    }
}

async fn accept(listener: UnixListener, inputs: mpsc::Sender<Input>) {
    for id in 1.. {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(converse(id, stream, inputs.clone()))),
            Err(error) => {
                tracing::warn!("cannot accept a client: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// An agent runs as the user, so only its descent tells it from the user. A peer that has
/// already gone cannot be placed, and is taken for an agent.
fn is_agent(peer: &UCred) -> bool {
    let pid = peer.pid().and_then(|pid| u32::try_from(pid).ok()).filter(|&pid| pid > 0);
    let Some(pid) = pid.filter(|_| cfg!(target_os = "linux")) else { return false };
    let is_our_keeper =
        |pair: &[u32]| pair[1] == std::process::id() && ancestry::is_keeper(pair[0]);
    ancestry::lineage(pid).is_none_or(|line| line.windows(2).any(is_our_keeper))
}

async fn converse(client: ClientId, stream: UnixStream, inputs: mpsc::Sender<Input>) {
    let is_user = |peer: &UCred| peer.uid() == rustix::process::geteuid().as_raw();
    let Some(peer) = stream.peer_cred().ok().filter(is_user) else { return };
    let (mut reader, writer) = stream.into_split();
    let (outbox, lines) = mpsc::channel(OUTBOX);
    let writing = tokio::spawn(write(writer, lines));
    inputs.send(Input::Connected { client, outbox, writing, is_agent: is_agent(&peer) }).await.ok();
    let (mut framer, mut buffer) = (Framer::default(), vec![0; 16 << 10]);
    while let Ok(count @ 1..) = reader.read(&mut buffer).await {
        let mut frames = Vec::new();
        framer.feed(&buffer[..count], |frame| frames.push(frame));
        for frame in frames {
            let read = |method: &str, params| {
                Command::from_call(method, params)
                    .map_err(|error| format!("Bad command `{method}`: {error}"))
            };
            let (id, command) = match frame {
                Frame::Message(Message::Request { id, method, params }) => {
                    (Some(id), read(&method, &params))
                }
                Frame::Message(Message::Notification { method, params }) => {
                    (None, read(&method, &params))
                }
                Frame::Skipped(skipped) => match skipped.refusal() {
                    Some(Message::Response { id, .. }) => {
                        (Some(id), Err(format!("The command was {}", skipped.reason)))
                    }
                    _ => continue,
                },
                _ => continue,
            };
            inputs.send(Input::Command(Caller { client, id }, command.map(Box::new))).await.ok();
        }
    }
    inputs.send(Input::Disconnected(client)).await.ok();
}

async fn write(mut writer: OwnedWriteHalf, mut lines: mpsc::Receiver<String>) {
    while let Some(line) = lines.recv().await {
        if writer.write_all(line.as_bytes()).await.is_err() {
            return;
        }
    }
}
