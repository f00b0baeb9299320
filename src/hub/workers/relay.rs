//! The way from one agent to its session. What an event needs from the disk or from an MCP server
//! is fetched here, so that it holds up that one session and not the hub's loop.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use super::Reporter;
use crate::agent::Launch;
use crate::config::{Env, McpServer, McpTransport, branch_of};
use crate::hub::configs::Configs;
use crate::hub::session::{Input, PlannedEdits};
use crate::mcp_client::{self, Inspection};
use crate::rules::Place;
use crate::session::{Ask, Event, Request, Text, ToolCall};

const BUG: &str = "watchdeck hit a bug while it read from this agent. See hub.log.";
const PIECE_BYTES: usize = 64 << 10;

pub struct Relay {
    reporter: Reporter,
    configs: Configs,
    folder: PathBuf,
    local_folder: PathBuf,
    place: Arc<Place>,
    env: Env,
    servers: Vec<McpServer>,
    /// Each server is asked for its tools once for each agent process, when one is first called.
    inspected: HashMap<String, Result<Inspection, String>>,
}

/// Whether the session reads prices, budgets, checkpoint settings or `notify` on this event.
fn needs_config(event: &Event) -> bool {
    matches!(
        event,
        Event::Ready { .. }
            | Event::TurnStarted
            | Event::TurnEnded(_)
            | Event::Usage(_)
            | Event::Exited { .. }
    )
}

fn is_long(text: &Text) -> bool {
    let (Text::Append(text) | Text::Replace(text)) = text;
    text.len() > PIECE_BYTES
}

impl Relay {
    pub fn new(launch: &Launch, place: Arc<Place>, configs: Configs, reporter: Reporter) -> Relay {
        // A remote agent starts its own copy of a stdio server, which may be another than ours.
        let is_the_same = |server: &McpServer| {
            !launch.agent.remote || matches!(server.transport, McpTransport::Http { .. })
        };
        let servers = launch.opening.servers.iter().map(|handed| handed.server.clone());
        Relay {
            local_folder: launch.local_folder.clone(),
            env: launch.env.clone(),
            servers: servers.filter(is_the_same).collect(),
            ..Relay::in_folder(launch.opening.cwd.clone().into(), place, configs, reporter)
        }
    }

    /// For an agent that has none of our MCP servers.
    pub fn in_folder(
        folder: PathBuf,
        place: Arc<Place>,
        configs: Configs,
        reporter: Reporter,
    ) -> Relay {
        let (local_folder, env, servers, inspected) = Default::default();
        Relay { reporter, configs, folder, local_folder, place, env, servers, inspected }
    }

    pub async fn run(mut self, mut events: mpsc::Receiver<Vec<Event>>) {
        let mut has_exited = false;
        while let Some(batch) = events.recv().await {
            if batch.iter().any(needs_config) {
                self.configs.read_all(None).await;
            }
            let mut inputs = Vec::with_capacity(batch.len());
            let may_have_moved =
                |it: &Event| matches!(it, Event::Ready { .. } | Event::TurnEnded(_));
            if batch.iter().any(may_have_moved) && !self.place.is_remote() {
                let folder = self.folder.clone();
                inputs.extend(
                    spawn_blocking(move || branch_of(&folder)).await.map(Input::CheckedOut),
                );
            }
            for mut event in batch {
                has_exited |= matches!(event, Event::Exited { .. });
                if let Event::Asked(request) = &mut event {
                    self.describe_tool(request).await;
                }
                match event {
                    Event::Tool(call) => inputs.push(self.plan_edits(call).await),
                    Event::Prose { key, kind, by, text } if is_long(&text) => {
                        let event =
                            |text| Event::Prose { key: key.clone(), kind, by: by.clone(), text };
                        self.send_in_pieces(&mut inputs, text, event).await;
                    }
                    Event::Output { key, text } if is_long(&text) => {
                        let event = |text| Event::Output { key: key.clone(), text };
                        self.send_in_pieces(&mut inputs, text, event).await;
                    }
                    event => inputs.push(Input::Agent(event)),
                }
            }
            self.reporter.send(inputs).await;
        }
        if !has_exited {
            self.reporter.send(vec![Input::Agent(Event::Exited { cause: BUG.into() })]).await;
        }
    }

    /// The hub's loop takes a batch in one go, and can serve others between two.
    async fn send_in_pieces(
        &self,
        inputs: &mut Vec<Input>,
        text: Text,
        event: impl Fn(Text) -> Event,
    ) {
        let (mut wrap, whole): (fn(String) -> Text, String) = match text {
            Text::Append(whole) => (Text::Append, whole),
            Text::Replace(whole) => (Text::Replace, whole),
        };
        let mut rest = whole.as_str();
        while !rest.is_empty() {
            let (piece, later) = rest.split_at(rest.ceil_char_boundary(PIECE_BYTES));
            inputs.push(Input::Agent(event(wrap(piece.to_owned()))));
            self.reporter.send(std::mem::take(inputs)).await;
            (wrap, rest) = (Text::Append, later);
        }
    }

    async fn plan_edits(&self, mut call: Box<ToolCall>) -> Input {
        let Some(edits) = call.edits.take() else { return Input::Tool(call, None) };
        let (folder, place) = (self.folder.clone(), Arc::clone(&self.place));
        let plan = move || {
            let diffs = crate::diff::described_compactly(&edits, &folder);
            let paths = diffs.iter().flat_map(|file| [Some(&file.path), file.moved_to.as_ref()]);
            let files = paths.flatten().map(|path| place.resolve(path).absolute).collect();
            PlannedEdits { diffs, files }
        };
        Input::Tool(call, spawn_blocking(plan).await.ok())
    }

    /// The description and the hints come from the server itself, never from the agent.
    async fn describe_tool(&mut self, request: &mut Request) {
        let Ask::Mcp { server, tool, .. } = &request.ask else { return };
        let Some(server) = self.servers.iter().find(|known| known.name == *server) else { return };
        if !self.inspected.contains_key(&server.name) {
            self.inspected.insert(
                server.name.clone(),
                mcp_client::inspect(server, &self.env, &self.local_folder).await,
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
