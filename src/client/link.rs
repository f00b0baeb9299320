//! A client's connection to the hub, which it starts if there is none.

use std::fs::{File, TryLockError};
use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::mpsc;

use super::upgrade;
use crate::api::{
    Command, HUB_READY, HUB_TAKEN, HubStatus, PROTOCOL, Refusal, Request, SSH_AUTH_SOCK, UPDATES,
    Update, Waits, request,
};
use crate::config::Paths;
use crate::platform::{self, Program, SocketAddress};
use crate::rpc::{Client, Error, Framer, Json, Message};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The hub of a new release may have to rewrite the journal first.
const RESTART_TIMEOUT: Duration = Duration::from_secs(60);
const RETRY_PAUSE: Duration = Duration::from_millis(15);

#[derive(Clone)]
pub struct Link {
    client: Client,
    status: Arc<HubStatus>,
}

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
    pub async fn probe(paths: &Paths) -> anyhow::Result<Option<(Link, Updates)>> {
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
            Err(refusal @ Error::Rpc(_)) => Err(explain(refusal)),
            status => {
                let status = status.context("The hub does not answer")?.decode()?;
                Ok(Some((Link { client, status }, Updates(incoming))))
            }
        }
    }

    /// As [`Link::probe`], but waits for a hub that holds the folder and has no socket just now.
    pub async fn find(paths: &Paths) -> anyhow::Result<Option<Link>> {
        let started = Instant::now();
        loop {
            match Link::probe(paths).await? {
                Some((link, _)) => return Ok(Some(link)),
                None if !is_held(paths) => return Ok(None),
                None if started.elapsed() > CONNECT_TIMEOUT => bail!(out_of_reach(paths)),
                None => tokio::time::sleep(RETRY_PAUSE).await,
            }
        }
    }

    pub async fn connect(paths: &Paths) -> anyhow::Result<(Link, Updates)> {
        let started = Instant::now();
        loop {
            match Link::probe(paths).await? {
                Some(found) => return Link::greet(found).await,
                None if started.elapsed() > CONNECT_TIMEOUT => bail!(out_of_reach(paths)),
                None => start_hub(paths).await?,
            }
        }
    }

    /// Waits for the hub that a restart brings. It starts none, since this program may be the old one.
    pub async fn await_next(paths: &Paths) -> anyhow::Result<(Link, Updates)> {
        let started = Instant::now();
        while started.elapsed() < RESTART_TIMEOUT {
            match Link::probe(paths).await? {
                Some(found) => return Link::greet(found).await,
                None => tokio::time::sleep(RETRY_PAUSE).await,
            }
        }
        bail!("No hub has come back from the restart.")
    }

    async fn greet((link, updates): (Link, Updates)) -> anyhow::Result<(Link, Updates)> {
        if link.status.protocol != PROTOCOL {
            bail!(upgrade::mismatch(&link.status));
        }
        if let Some(socket) = std::env::var_os(SSH_AUTH_SOCK) {
            link.tell(request::OfferSshAgent { socket }.into()).await?;
        }
        Ok((link, updates))
    }

    /// What the hub said of itself when this link was made.
    pub fn status(&self) -> &HubStatus {
        &self.status
    }

    /// A refusal comes back as an error that holds a [`Refusal`].
    pub async fn call<R: Request>(&self, request: R) -> anyhow::Result<R::Reply> {
        Ok(self.call_untyped(request.into()).await?.decode()?)
    }

    /// Leaves the reply to be read by whoever knows which request the command was made from.
    pub async fn call_untyped(&self, command: Command) -> anyhow::Result<Json> {
        let (method, params) = command.to_call()?;
        let reply = match command.waits() {
            Waits::Briefly => self.client.call(&method, &params).await,
            Waits::Indefinitely => self.client.call_timeout(&method, &params, Duration::MAX).await,
        };
        reply.map_err(|error| match (error, command) {
            (Error::Connection, Command::Send(_)) => anyhow!(
                "The hub stopped before it confirmed the prompt, which may have been taken. Look \
                 at the session before you send it again."
            ),
            (error, _) => explain(error),
        })
    }

    /// Stops a hub of any version, whose reply may be of any shape.
    pub async fn shut_down(&self) -> anyhow::Result<()> {
        self.call_untyped(request::Shutdown {}.into()).await.map(drop)
    }

    /// Sends a command whose outcome does not matter.
    pub async fn tell(&self, command: Command) -> anyhow::Result<()> {
        let (method, params) = command.to_call()?;
        self.client.notify(&method, &params).await.map_err(explain)
    }
}

/// Whether a hub has locked the data folder.
fn is_held(paths: &Paths) -> bool {
    let tried = File::open(&paths.data).map(|folder| folder.try_lock_shared());
    matches!(tried, Ok(Err(TryLockError::WouldBlock)))
}

fn out_of_reach(paths: &Paths) -> String {
    let (socket, log) = (paths.socket(), paths.data.join("hub.log"));
    format!("No hub has answered at {} in 10 s. See {}.", socket.display(), log.display())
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
    // A client that has outlasted an upgrade must not bring the old release back.
    let installed = Program::own().map(|own| own.path.clone()).filter(|path| path.exists());
    let mut hub = tokio::process::Command::new(installed.unwrap_or_else(platform::own_program))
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
