//! The hub as a process: its start, its clients, and who may do what.

use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::{OwnedWriteHalf, UCred};
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::caller::ClientId;
use super::clients::{Connection, MAX_LINES, response};
use super::configs::Configs;
use super::outside::{Guard, Lookout};
use super::routing::config_to_read;
use super::tenancy::{Tenancy, open_private};
use super::workers::Workers;
use super::{Hub, Message};
use crate::agent::keeper::has_our_keeper;
use crate::api::{Access, Command, HUB_READY, HUB_TAKEN, Refusal};
use crate::config::Paths;
use crate::journal::Journal;
use crate::platform::{self, FolderWatch, NoDescriptors, ProcessFamily};
use crate::rpc::{self, Frame, Framer, Id};
use crate::worktree;

/// Each session takes several descriptors.
const DESCRIPTORS: u64 = 4096;
/// A client is let in only while this many are left for serving those that are in.
const SPARE_DESCRIPTORS: u64 = 6;
const MAX_LOG_BYTES: u64 = 1 << 20;
const REBIND_PAUSE: Duration = Duration::from_millis(200);
/// A client that is being turned away gets this long to ask.
const TURN_AWAY: Duration = Duration::from_secs(1);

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
    let Some(mut tenancy) = Tenancy::take(paths).with_context(in_data)? else {
        say(HUB_TAKEN);
        return Ok(());
    };
    start_log(open_private(&paths.data.join("hub.log")).with_context(in_data)?);
    platform::raise_descriptor_limit(DESCRIPTORS);
    // A file-size limit must fail the write, as a full disk does, and not end the process.
    let _size_limit = signal(SignalKind::from_raw(signal_hook::consts::SIGXFSZ))?;
    for error in worktree::recover(&paths.data).await {
        tracing::warn!("{error}");
    }

    let (messages, received) = mpsc::channel(256);
    let (hearing, heard) = mpsc::channel(32);
    let configs = Configs::default();
    let workers = Workers::new(paths.clone(), configs.clone(), messages.clone(), hearing);
    let journal = Journal::open(&paths.journal())?;
    let watch = FolderWatch::new(&paths.data);
    tenancy.depend_on(journal.files());
    let lookout = Lookout::new(paths.clone(), messages.clone());
    let guard = lookout.guard();
    let hub = Hub::open(journal, paths.clone(), configs.clone(), workers, lookout)?;
    let listener = tenancy.listen().with_context(in_data)?;
    for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
        let (mut signals, messages) = (signal(kind)?, messages.clone());
        tokio::spawn(async move {
            signals.recv().await;
            messages.send(Message::Terminated).await.ok();
        });
    }
    let reception = Reception { messages, configs, guard, last_client: Arc::default() };
    let (leaving, left) = oneshot::channel();
    let keeping = tokio::spawn(keep_open(tenancy, watch, listener, reception, left));
    say(HUB_READY);
    let farewell = hub.run(received, heard).await;
    // `hub stop` returns only when the next hub could start.
    leaving.send(()).ok();
    keeping.await.ok();
    farewell.await;
    Ok(())
}

/// Keeps the hub within reach until it has `left`, and then gives up the data folder.
async fn keep_open(
    mut tenancy: Tenancy,
    mut watch: FolderWatch,
    listener: UnixListener,
    reception: Reception,
    mut left: oneshot::Receiver<()>,
) {
    let mut accepting = tokio::spawn(accept(listener, reception.clone()));
    let restoring = async {
        loop {
            watch.changed().await;
            // A socket that came back at once would get in the way of an `rm -r`.
            tokio::time::sleep(REBIND_PAUSE).await;
            match tenancy.restore() {
                Ok(None) => {}
                Ok(Some(listener)) => {
                    tracing::warn!("the socket was deleted, and is bound again");
                    accepting.abort();
                    accepting = tokio::spawn(accept(listener, reception.clone()));
                }
                Err(cause) => break reception.messages.send(Message::DataLost(cause)).await.ok(),
            }
        }
    };
    tokio::select! {
        _ = &mut left => {}
        _ = restoring => {
            left.await.ok();
        }
    }
    accepting.abort();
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

/// All that a conversation with a client needs of the hub.
#[derive(Clone)]
struct Reception {
    messages: mpsc::Sender<Message>,
    configs: Configs,
    guard: Guard,
    last_client: Arc<AtomicU64>,
}

async fn accept(listener: UnixListener, reception: Reception) {
    // With no descriptor left, giving up this one lets a client in to be told so.
    let mut spare = File::open("/dev/null").ok();
    loop {
        match listener.accept().await {
            Ok((stream, _)) if spare.is_some() => {
                tokio::spawn(converse(stream, reception.clone()));
            }
            Ok((stream, _)) => match File::open("/dev/null") {
                Ok(file) => {
                    spare = Some(file);
                    tokio::spawn(converse(stream, reception.clone()));
                }
                Err(_) => turn_away(stream, NoDescriptors::now()).await,
            },
            Err(error) if platform::is_descriptor_shortage(&error) && spare.is_some() => {
                spare = None;
            }
            Err(error) => {
                tracing::warn!("cannot accept a client: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// Answers a client's first request with the reason, and hangs up.
async fn turn_away(mut stream: UnixStream, cause: NoDescriptors) {
    let mut buffer = vec![0; 4096];
    let Ok(Ok(count)) = timeout(TURN_AWAY, stream.read(&mut buffer)).await else { return };
    let mut first = None;
    Framer::default().feed(&buffer[..count], |frame| first = first.take().or(request_in(frame)));
    if let Some((Some(id), _)) = first {
        let line = response(id, Err(Refusal::Overloaded(cause.to_string())));
        stream.write_all(line.as_bytes()).await.ok();
    }
}

/// An agent runs as the user, so only its descent tells it from the user. A peer that has
/// already gone cannot be placed, and is taken for an agent.
fn is_agent(pid: u32, guard: &Guard) -> bool {
    let has_agent = |line: Vec<u32>| has_our_keeper(&line) || guard.covers(&line);
    platform::lineage(pid).is_none_or(has_agent)
}

/// Whether the peer is an agent, and which terminal or script it belongs to.
fn identify(peer: UCred, guard: &Guard) -> Result<(bool, ProcessFamily), NoDescriptors> {
    platform::check_spare_descriptors(SPARE_DESCRIPTORS)?;
    let pid = peer.pid().and_then(|pid| u32::try_from(pid).ok()).filter(|&pid| pid > 0);
    Ok(pid.map(|pid| (is_agent(pid, guard), ProcessFamily::of(pid))).unwrap_or_default())
}

async fn converse(stream: UnixStream, reception: Reception) {
    let Reception { messages, configs, guard, last_client } = reception;
    let is_user = |peer: &UCred| peer.uid() == rustix::process::geteuid().as_raw();
    let Some(peer) = stream.peer_cred().ok().filter(is_user) else { return };
    let (is_agent, family) = match tokio::task::spawn_blocking(move || identify(peer, &guard)).await
    {
        Ok(Ok(identity)) => identity,
        Ok(Err(shortage)) => return turn_away(stream, shortage).await,
        Err(_) => return,
    };
    let client = ClientId(last_client.fetch_add(1, Ordering::Relaxed) + 1);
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
