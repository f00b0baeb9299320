//! Agreeing on a protocol revision with a server of either era.
//!
//! `server/discover` comes first. An older server refuses it and takes `initialize` in place. Some
//! go silent or die instead, and some newer ones lock themselves to the era of the first message,
//! so every further attempt gets a fresh process.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rmcp::model::{ClientCapabilities, ClientConfig, DiscoverResult, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, RoleClient, RunningService, serve_client_with_lifecycle};
use rmcp::transport::Transport;
use tokio::time::{Instant, timeout_at};

use super::failure::{Failure, Remedy};
use super::stdio::Child;
use super::tap::Tap;
use super::{http, place};
use crate::config::{Env, McpServer, McpTransport};

/// For all attempts and all pages. A first start may have to download the server.
pub const DEADLINE: Duration = Duration::from_secs(60);
/// Silence for this long means an older server.
const PROBE: Duration = Duration::from_secs(10);
const GOODBYE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub server: &'a McpServer,
    pub env: &'a Env,
    pub folder: &'a Path,
}

type Service = RunningService<RoleClient, ClientConfig>;

pub struct Connection {
    pub service: Service,
    pub discovered: Arc<OnceLock<DiscoverResult>>,
    child: Option<Child>,
}

#[derive(Clone, PartialEq)]
enum Way {
    Probe,
    Exactly(ProtocolVersion),
}

pub fn too_late() -> String {
    format!("no answer within the deadline of {} s", DEADLINE.as_secs())
}

impl Way {
    fn method(&self) -> &'static str {
        match self {
            Way::Exactly(version) if version.has_initialize() => "initialize",
            _ => "server/discover",
        }
    }

    async fn shake_hands(
        &self,
        transport: Tap<impl Transport<RoleClient> + 'static>,
        deadline: Instant,
    ) -> Result<Service, Failure> {
        let us = ClientConfig::new(
            ClientCapabilities::default(),
            rmcp::model::Implementation::new("watchdeck", env!("CARGO_PKG_VERSION")),
        );
        let (us, mode) = match self.clone() {
            Way::Probe => (
                us,
                ClientLifecycleMode::Auto {
                    preferred_versions: vec![ProtocolVersion::LATEST],
                    legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
                },
            ),
            Way::Exactly(version) if version.has_initialize() => {
                (us.with_protocol_version(version), ClientLifecycleMode::Initialize)
            }
            Way::Exactly(version) => {
                (us, ClientLifecycleMode::Discover { preferred_versions: vec![version] })
            }
        };
        let (until, silence) = match self {
            Way::Probe => (Instant::now() + PROBE, format!("no answer in {} s", PROBE.as_secs())),
            Way::Exactly(_) => (deadline, too_late()),
        };
        match timeout_at(until, serve_client_with_lifecycle(us, transport, mode)).await {
            Ok(outcome) => outcome.map_err(|error| Failure::of(self.method(), &error)),
            Err(_) => Err(Failure::new(format!("{}: {silence}", self.method()), Remedy::Fallback)),
        }
    }
}

impl Target<'_> {
    pub async fn negotiate(self, deadline: Instant) -> Result<Connection, String> {
        let (mut tried, mut causes) = (Vec::new(), Vec::new());
        let mut way = Way::Probe;
        loop {
            let Failure { cause, remedy, stderr } = match self.attempt(&way, deadline).await {
                Ok(connection) => return Ok(connection),
                Err(failure) => failure,
            };
            // The fresh process often fails just as the first did.
            if !causes.last().is_some_and(|last: &String| last.ends_with(&cause)) {
                causes.push(cause);
            }
            tried.push(way);
            let next = match &remedy {
                Remedy::Fallback if tried.len() == 1 => {
                    Some(Way::Exactly(ProtocolVersion::LATEST_WITH_INITIALIZE))
                }
                Remedy::OneOf(theirs) => (ours().filter(|version| theirs.contains(version)))
                    .map(Way::Exactly)
                    .find(|way| !tried.contains(way)),
                _ => None,
            };
            match next.filter(|_| Instant::now() < deadline) {
                Some(next) => way = next,
                None => return Err(self.give_up(&causes, &remedy) + &stderr),
            }
        }
    }

    async fn attempt(self, way: &Way, deadline: Instant) -> Result<Connection, Failure> {
        let discovered = Arc::default();
        let (service, child) = match &self.server.transport {
            McpTransport::Stdio { command, env } => {
                let (child, transport) = Child::start(command, env, self).await?;
                match way.shake_hands(Tap::new(transport, &discovered), deadline).await {
                    Ok(service) => (service, Some(child)),
                    Err(failure) => return Err(failure.after(child.end().await)),
                }
            }
            McpTransport::Http { url, token_env } => {
                let transport = http::connect(url, token_env.as_deref(), self.env)?;
                (way.shake_hands(Tap::new(transport, &discovered), deadline).await?, None)
            }
        };
        Ok(Connection { service, discovered, child })
    }

    fn give_up(self, causes: &[String], remedy: &Remedy) -> String {
        let table = format!("[mcp.{}]", self.server.name);
        let way_out = match remedy {
            Remedy::OneOf(theirs) if !ours().any(|version| theirs.contains(&version)) => format!(
                "There is no shared protocol version. The server has {}; watchdeck has {}. \
                 Update the older one.",
                versions(theirs.iter().cloned()),
                versions(ours())
            ),
            Remedy::Setting(key) => format!("Check `{key}` under {table} in the config."),
            _ => format!("Check that {table} names an MCP server: it is {}.", place(self.server)),
        };
        format!("{}\n{way_out}", causes.join("\n"))
    }
}

/// Newest first.
fn ours() -> impl Iterator<Item = ProtocolVersion> {
    ProtocolVersion::KNOWN_VERSIONS.iter().rev().cloned()
}

fn versions(versions: impl Iterator<Item = ProtocolVersion>) -> String {
    let names: Vec<String> = versions.map(|version| version.as_str().to_owned()).collect();
    if names.is_empty() { "named none".into() } else { names.join(", ") }
}

impl Connection {
    pub async fn close(self) {
        self.fail("").await;
    }

    /// Closes it, and adds to the cause what its process has to tell.
    pub async fn fail(mut self, cause: &str) -> String {
        self.service.close_with_timeout(GOODBYE).await.ok();
        let mut failure = Failure::new(cause.to_owned(), Remedy::None);
        if let Some(child) = self.child {
            failure = failure.after(child.end().await);
        }
        failure.cause + &failure.stderr
    }
}
