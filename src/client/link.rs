//! A client's connection to the hub, which it starts if there is none.

use std::io;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::mpsc;

use crate::api::{
    Command, HUB_READY, HUB_TAKEN, HubStatus, PROTOCOL, Refusal, Request, UPDATES, Update, Waits,
    request,
};
use crate::config::Paths;
use crate::platform::{self, SocketAddress};
use crate::rpc::{Client, Error, Framer, Json, Message};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(15);

#[derive(Clone)]
pub struct Link(Client);

pub struct Updates(mpsc::Receiver<Message>);

impl Updates {
    /// The next batch, or nothing once the hub has gone.
    pub async fn next(&mut self) -> Option<Vec<Update>> {
        loop {
            if let Message::Notification { method, params } = self.0.recv().await?
                && method == UPDATES
            {
                return params.decode().ok();
            }
        }
    }
}

impl Link {
    /// Reaches a hub of any version, if one is running.
    pub async fn probe(paths: &Paths) -> anyhow::Result<Option<(Link, Updates, HubStatus)>> {
        let gone = [io::ErrorKind::NotFound, io::ErrorKind::ConnectionRefused];
        let connected =
            async { UnixStream::connect(SocketAddress::of(&paths.socket())?.path()).await };
        let stream = match connected.await {
            Err(error) if gone.contains(&error.kind()) => return Ok(None),
            other => other
                .with_context(|| format!("Cannot reach the hub in {}", paths.data.display()))?,
        };
        let (reader, writer) = stream.into_split();
        // The hub is ours, and one diff can be larger than an agent's message may be.
        let (client, incoming) = Client::new(reader, writer, Framer::with_limit(usize::MAX));
        match client.call_timeout("status", &(), CONNECT_TIMEOUT).await {
            // It was just leaving.
            Err(Error::Connection) => Ok(None),
            status => {
                let status = status.context("The hub does not answer")?.decode()?;
                Ok(Some((Link(client), Updates(incoming), status)))
            }
        }
    }

    pub async fn connect(paths: &Paths) -> anyhow::Result<(Link, Updates)> {
        let started = Instant::now();
        loop {
            match Link::probe(paths).await? {
                Some((link, updates, status)) if status.protocol == PROTOCOL => {
                    return Ok((link, updates));
                }
                Some((_, _, HubStatus { version, live_sessions, pid, .. })) => bail!(
                    "The hub (process {pid}) is watchdeck {version}, which this watchdeck {} cannot talk to. \
                     Its {live_sessions} live sessions were left running. When they can be stopped, run \
                     `watchdeck hub stop`, then start again and resume them.",
                    env!("CARGO_PKG_VERSION")
                ),
                None if started.elapsed() > CONNECT_TIMEOUT => {
                    bail!(
                        "The hub did not start in 10 s. See {}.",
                        paths.data.join("hub.log").display()
                    )
                }
                None => start_hub(paths).await?,
            }
        }
    }

    /// A refusal comes back as an error that holds a [`Refusal`].
    pub async fn call<R: Request>(&self, request: R) -> anyhow::Result<R::Reply> {
        Ok(self.call_untyped(request.into()).await?.decode()?)
    }

    /// Leaves the reply to be read by whoever knows which request the command was made from.
    pub async fn call_untyped(&self, command: Command) -> anyhow::Result<Json> {
        let (method, params) = command.to_call()?;
        let reply = match command.waits() {
            Waits::Briefly => self.0.call(&method, &params).await,
            Waits::Indefinitely => self.0.call_timeout(&method, &params, Duration::MAX).await,
        };
        reply.map_err(explain)
    }

    /// Stops a hub of any version, whose reply may be of any shape.
    pub async fn shut_down(&self) -> anyhow::Result<()> {
        self.call_untyped(request::Shutdown {}.into()).await.map(drop)
    }

    /// Sends a command whose outcome does not matter.
    pub async fn tell(&self, command: Command) -> anyhow::Result<()> {
        let (method, params) = command.to_call()?;
        self.0.notify(&method, &params).await.map_err(explain)
    }
}

fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::Rpc(fault) => match fault.data.map(serde_json::from_value::<Refusal>) {
            Some(Ok(refusal)) => refusal.into(),
            _ => anyhow!(fault.message),
        },
        Error::Connection => anyhow!("The hub has stopped. What was shown is in the journal."),
        timeout => anyhow!("The hub's {timeout}"),
    }
}

/// The hub says one line when it listens, finds another hub there first, or cannot start.
async fn start_hub(paths: &Paths) -> anyhow::Result<()> {
    let mut hub = tokio::process::Command::new(platform::own_program())
        .args(["hub", "serve"])
        .args([&paths.data, &paths.config])
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .context("Cannot start the hub")?;
    let mut said = String::new();
    BufReader::new(hub.stdout.take().context("Cannot hear the hub")?).read_line(&mut said).await?;
    match said.trim() {
        HUB_READY => {}
        HUB_TAKEN | "" => tokio::time::sleep(RETRY_PAUSE).await,
        cause => bail!("{cause}"),
    }
    Ok(())
}
