//! The way from one agent to the hub. What a request needs from the disk or from an MCP server is
//! fetched here, so that it holds up that one session and not the hub's loop.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use tokio::sync::mpsc;

use crate::agent::Launch;
use crate::config::{Env, McpServer, McpTransport};
use crate::diff::{self, Edit, FileDiff};
use crate::mcp::{self, Inspection};
use crate::session::{Ask, Event, Request, SessionId};

/// Events from one agent. Each request comes with what its edits would really do.
pub struct Heard {
    pub session: SessionId,
    pub events: Vec<(Event, Vec<FileDiff>)>,
}

pub fn true_diffs(edits: &[Edit], folder: &Path, remote: bool) -> Vec<FileDiff> {
    let compare = if remote { diff::described } else { diff::checked };
    edits.iter().map(|edit| compare(edit, folder)).collect()
}

pub struct Relay {
    session: SessionId,
    folder: PathBuf,
    local_folder: PathBuf,
    remote: bool,
    env: Env,
    servers: Vec<McpServer>,
    /// Each server is asked for its tools once for each agent process, when one is first called.
    inspected: HashMap<String, Result<Inspection, String>>,
}

impl Relay {
    pub fn new(session: SessionId, launch: &Launch) -> Relay {
        let remote = launch.agent.remote;
        // A remote agent starts its own copy of a stdio server, which may be another than ours.
        let is_the_same =
            |server: &McpServer| !remote || matches!(server.transport, McpTransport::Http { .. });
        Relay {
            session,
            folder: launch.opening.cwd.clone().into(),
            local_folder: launch.local_folder.clone(),
            remote,
            env: launch.env.clone(),
            servers: launch
                .opening
                .servers
                .iter()
                .map(|handed| handed.server.clone())
                .filter(is_the_same)
                .collect(),
            inspected: HashMap::new(),
        }
    }

    pub async fn run(mut self, mut from: mpsc::Receiver<Vec<Event>>, to: mpsc::Sender<Heard>) {
        let (session, mut exited) = (self.session, false);
        while let Some(batch) = from.recv().await {
            let mut events = Vec::with_capacity(batch.len());
            for mut event in batch {
                exited |= matches!(event, Event::Exited { .. });
                let mut diffs = Vec::new();
                if let Event::Asked(request) = &mut event {
                    self.describe_tool(request).await;
                    diffs = self.compare(request).await;
                }
                events.push((event, diffs));
            }
            to.send(Heard { session, events }).await.ok();
        }
        if !exited {
            let cause = "watchdeck hit a bug while it read from this agent. See hub.log.".into();
            to.send(Heard { session, events: vec![(Event::Exited { cause }, Vec::new())] })
                .await
                .ok();
        }
    }

    async fn compare(&self, request: &Request) -> Vec<FileDiff> {
        if request.edits.is_empty() {
            return Vec::new();
        }
        let (edits, folder, remote) = (request.edits.clone(), self.folder.clone(), self.remote);
        tokio::task::spawn_blocking(move || true_diffs(&edits, &folder, remote))
            .await
            .unwrap_or_default()
    }

    /// The description and the hints come from the server itself, never from the agent.
    async fn describe_tool(&mut self, request: &mut Request) {
        let Ask::Mcp { server, tool, .. } = &request.ask else { return };
        let Some(server) = self.servers.iter().find(|known| known.name == *server) else { return };
        if !self.inspected.contains_key(&server.name) {
            self.inspected.insert(
                server.name.clone(),
                mcp::inspect(server, &self.env, &self.local_folder).await,
            );
        }
        request.reason = Some(match &self.inspected[&server.name] {
            Err(cause) => format!("Its hints are unknown: {cause}"),
            Ok(inspection) => match inspection.tools.iter().find(|listed| listed.name == *tool) {
                None => "The server does not list this tool.".into(),
                Some(listed) => {
                    request.is_trusted_read = server.trusted && listed.read_only;
                    let belief = if server.trusted { "trusted" } else { "not trusted" };
                    format!("{}\nHints ({belief}): {}", listed.description, listed.hints())
                        .trim_start()
                        .to_owned()
                }
            },
        });
    }
}
