//! Tool calls, merged from their updates and from the requests about them.

use std::collections::HashMap;

use agent_client_protocol_schema::v1::{
    self as schema, ToolCallContent, ToolCallStatus, ToolCallUpdate,
};
use serde_json::Value;

use super::Acp;
use super::updates::block_text;
use crate::agent::connection::Port;
use crate::agent::{command_line, pretty, some_text};
use crate::diff::{Change, Edit};
use crate::profile::Profile;
use crate::session::{Deed, Event, Text, Tool, ToolCall, ToolKind, ToolStatus};

/// How many calls are remembered for late updates.
const REMEMBERED: usize = 256;

#[derive(Default)]
pub struct Known {
    pub key: String,
    order: u64,
    by: Option<String>,
    pub kind: schema::ToolKind,
    pub title: String,
    pub input: Value,
    pub edits: Vec<Edit>,
    pub locations: Vec<String>,
    /// Content that came before the call ran: a description, not output.
    pub note: String,
    /// The server and the tool.
    pub mcp: Option<(String, String)>,
    output: String,
    row: Tool,
}

impl Known {
    /// From structured fields only, unless this agent's title is known to be the command.
    pub fn command(&self, profile: &Profile) -> Option<String> {
        let given = command_line(&self.input["command"]).or(command_line(&self.input["cmd"]));
        let titled =
            || Some(self.title.clone()).filter(|t| profile.tools.title_is_command && !t.is_empty());
        given.or_else(titled).filter(|_| self.kind == schema::ToolKind::Execute)
    }

    fn event(&self, edits: Option<Vec<Edit>>) -> Event {
        let (key, by, tool) = (self.key.clone(), self.by.clone(), self.row.clone());
        Event::Tool(Box::new(ToolCall { key, by, tool, edits, deed: Deed::default() }))
    }

    fn read_edits(&mut self, content: &[ToolCallContent]) -> bool {
        let edit = |item: &ToolCallContent| {
            let ToolCallContent::Diff(diff) = item else { return None };
            let marked = diff.meta.as_ref().and_then(|meta| meta.get("kind"));
            let deletes =
                self.kind == schema::ToolKind::Delete || marked.is_some_and(|k| k == "delete");
            let new = diff.new_text.clone();
            let change = match diff.old_text.clone().filter(|old| !old.is_empty()) {
                text if deletes && new.is_empty() => Change::Delete { text },
                Some(old) => Change::Replace { old, new, all: self.input["replace_all"] == true },
                None => Change::Write { text: new },
            };
            Some(Edit { path: diff.path.to_string_lossy().into_owned(), change })
        };
        let edits: Vec<Edit> = content.iter().filter_map(edit).collect();
        let changed = !edits.is_empty() && edits != self.edits;
        if changed {
            self.edits = edits;
        }
        changed
    }

    /// Content replaces what came before, but mostly only extends it.
    fn read_output(&mut self, output: String) -> Option<Text> {
        let change = match output.strip_prefix(&self.output) {
            _ if output.is_empty() => return None,
            Some("") => return None,
            Some(more) => Text::Append(more.to_owned()),
            None => Text::Replace(output.clone()),
        };
        self.output = output;
        Some(change)
    }

    fn describe(&mut self, profile: &Profile) {
        use schema::ToolKind as Kind;
        self.row.kind = match self.kind {
            Kind::Execute => ToolKind::Run,
            _ if self.mcp.is_some() => ToolKind::Mcp,
            Kind::Edit | Kind::Delete | Kind::Move => ToolKind::Edit,
            Kind::Read => ToolKind::Read,
            Kind::Search => ToolKind::Search,
            Kind::Fetch => ToolKind::Fetch,
            _ => ToolKind::Other,
        };
        let mcp = self.mcp.as_ref().map(|(server, tool)| format!("{server}/{tool}"));
        self.row.title = self.command(profile).or(mcp).unwrap_or_else(|| self.title.clone());
        let is_shown = matches!(self.row.kind, ToolKind::Run | ToolKind::Edit);
        self.row.input = if is_shown { None } else { pretty(&self.input) };
        if self.row.exit_code.is_some_and(|code| code != 0) && !self.row.status.is_open() {
            self.row.status = ToolStatus::Failed;
        }
    }
}

#[derive(Default)]
pub struct Tools {
    known: HashMap<String, Known>,
    count: u64,
}

/// What an update belongs to.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Announced,
    Updated,
    Asked,
}

impl Tools {
    pub fn abandon_open(&mut self, port: &mut Port) {
        for known in self.known.values_mut().filter(|known| known.row.status.is_open()) {
            known.row.status = ToolStatus::Abandoned;
            port.emit(known.event(None));
        }
    }

    pub fn key_of(&self, id: &str) -> Option<String> {
        self.known.get(id).map(|known| known.key.clone())
    }

    /// The call with this id. An id that comes back after its call ended names a new call.
    fn entry(&mut self, id: &str, occasion: Occasion, by: Option<&str>) -> &mut Known {
        let is_over = |known: &Known| occasion != Occasion::Updated && !known.row.status.is_open();
        if self.known.get(id).is_none_or(is_over) {
            self.count += 1;
            let (order, by) = (self.count, by.map(str::to_owned));
            if self.known.len() >= 2 * REMEMBERED {
                let age = |known: &Known| (order - known.order) as usize;
                let open =
                    |known: &Known| known.row.status.is_open() && age(known) < 4 * REMEMBERED;
                self.known.retain(|_, known| age(known) < REMEMBERED || open(known));
            }
            let fresh = Known { key: format!("tool {order}"), order, by, ..Known::default() };
            self.known.insert(id.to_owned(), fresh);
        }
        self.known.entry(id.to_owned()).or_default()
    }

    pub fn merge(
        &mut self,
        update: ToolCallUpdate,
        occasion: Occasion,
        by: Option<&str>,
        profile: &Profile,
        port: &mut Port,
    ) -> &Known {
        let known = self.entry(&update.tool_call_id.0, occasion, by);
        let (fields, meta) = (update.fields, Value::from(update.meta.unwrap_or_default()));
        known.kind = fields.kind.unwrap_or(known.kind);
        if let Some(title) = fields.title.or(fields.name.filter(|_| known.title.is_empty())) {
            known.title = title;
        }
        match (&mut known.input, fields.raw_input) {
            // A request may leave out arguments that the call gave, such as its folder.
            (Value::Object(input), Some(Value::Object(more))) => input.extend(more),
            (input, Some(given)) => *input = given,
            (_, None) => {}
        }
        if let Some(locations) = fields.locations {
            known.locations = locations.iter().map(|at| at.path.display().to_string()).collect();
        }
        known.mcp = mcp_identity(&meta).or(known.mcp.take());
        known.row.status = match fields.status {
            Some(ToolCallStatus::Completed) => ToolStatus::Done,
            Some(ToolCallStatus::Failed) => ToolStatus::Failed,
            Some(_) => ToolStatus::Running,
            None => known.row.status,
        };
        let raw_output = fields.raw_output.unwrap_or_default();
        let codes = [&meta["terminal_exit"]["exit_code"], &raw_output["metadata"]["exit"]];
        let code = codes.into_iter().chain([&raw_output["exit_code"]]).find_map(Value::as_i64);
        known.row.exit_code = code.or(known.row.exit_code);

        let content = fields.content.unwrap_or_default();
        let edits = known.read_edits(&content).then(|| known.edits.clone());
        let words = content_text(&content, profile);
        let not_yet_run =
            occasion != Occasion::Updated || fields.status == Some(ToolCallStatus::Pending);
        let output = if let Some(data) = some_text(&meta["terminal_output"]["data"]) {
            Some(Text::Append(data))
        } else if not_yet_run && known.row.status.is_open() {
            known.note = if words.is_empty() { std::mem::take(&mut known.note) } else { words };
            None
        } else if words.is_empty() && known.output.is_empty() && known.edits.is_empty() {
            some_text(&raw_output).and_then(|output| known.read_output(output))
        } else {
            known.read_output(words)
        };
        known.describe(profile);
        port.emit(known.event(edits));
        if let Some(text) = output {
            port.emit(Event::Output { key: known.key.clone(), text });
        }
        known
    }
}

fn content_text(content: &[ToolCallContent], profile: &Profile) -> String {
    let words = |item: &ToolCallContent| {
        let ToolCallContent::Content(item) = item else { return None };
        let text = block_text(&item.content);
        let inside = text.strip_prefix("```").and_then(|rest| rest.split_once('\n'));
        let inside = inside.and_then(|(_, rest)| rest.trim_end_matches('`').strip_suffix('\n'));
        Some(inside.filter(|_| profile.tools.fences_output).map_or(text.clone(), str::to_owned))
    };
    content.iter().filter_map(words).collect::<Vec<_>>().join("\n")
}

fn mcp_identity(meta: &Value) -> Option<(String, String)> {
    let (claude, gemini) = (&meta["claudeCode"], &meta["gemini-cli"]["mcp"]);
    let from_claude = || {
        let server = some_text(&claude["mcpServer"]["name"])?;
        let tool = claude["toolName"].as_str()?.strip_prefix(&format!("mcp__{server}__"))?;
        Some((server, tool.to_owned()))
    };
    some_text(&gemini["server_name"]).zip(some_text(&gemini["tool_name"])).or_else(from_claude)
}

impl Acp {
    pub(super) fn tool_update(
        &mut self,
        update: ToolCallUpdate,
        announced: bool,
        by: Option<&str>,
        port: &mut Port,
    ) {
        let before = self.tools.count;
        let occasion = if announced { Occasion::Announced } else { Occasion::Updated };
        let known = self.tools.merge(update, occasion, by, self.profile, port);
        let ended = (!known.row.status.is_open()).then(|| known.key.clone());
        if self.tools.count != before {
            self.stream.end();
        }
        if let Some(turn) = &mut self.turn {
            turn.used_tools = true;
        }
        if let Some(key) = ended {
            self.cancel_requests_about(&key, port);
        }
    }
}
