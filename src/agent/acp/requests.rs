//! Permission requests and questions: each becomes a card and gets exactly one reply.

use agent_client_protocol_schema::v1::{PermissionOptionKind, ToolCallUpdate, ToolKind};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Acp;
use super::tools::{Known, Occasion};
use crate::agent::connection::{MAX_OPEN_REQUESTS, Port};
use crate::agent::{Handed, elicitation, list, pretty, some_text, text};
use crate::profile::Profile;
use crate::rpc::Id;
use crate::session::{Answer, Ask, Choice, Effect, Event, Level, Request};

pub struct Asked {
    id: Id,
    tool: Option<String>,
    /// A permission request's option ids; a question has none.
    options: Option<Vec<(Value, Effect)>>,
}

impl Asked {
    fn result(&self, answer: Option<Answer>) -> Value {
        let Some(options) = &self.options else { return elicitation::result(answer) };
        let chosen = match answer {
            Some(Answer::Choose(index)) => options.get(index),
            // With no option to decline this once, cancelling is the only narrow no.
            Some(_) => options.iter().find(|(_, effect)| *effect == Effect::DeclineOnce),
            None => None,
        };
        match chosen {
            Some((id, _)) => json!({"outcome": {"outcome": "selected", "optionId": id}}),
            None => json!({"outcome": {"outcome": "cancelled"}}),
        }
    }
}

impl Acp {
    pub(super) fn ask_permission(&mut self, id: Id, params: &Value, port: &mut Port) {
        let by = self.author(text(&params["sessionId"]));
        let mut request = match ToolCallUpdate::deserialize(&params["toolCall"]) {
            Ok(call) => {
                let known = self.tools.merge(call, Occasion::Asked, by, self.profile, port);
                let by_title =
                    self.profile.tools.title_is_mcp_tool && known.kind == ToolKind::Other;
                let titled = by_title.then(|| tool_in_title(&known.title, &self.opening.servers));
                describe(known, titled.flatten(), self.profile)
            }
            Err(_) => Request {
                title: "Permission".into(),
                ask: Ask::Other { detail: format!("{:#}", params["toolCall"]) },
                ..Request::default()
            },
        };
        let mut options = Vec::new();
        for option in list(&params["options"]).iter().filter(|one| !one["optionId"].is_null()) {
            let effect = match PermissionOptionKind::deserialize(&option["kind"]) {
                Ok(PermissionOptionKind::AllowOnce) => Effect::AllowOnce,
                Ok(PermissionOptionKind::RejectOnce) => Effect::DeclineOnce,
                Ok(PermissionOptionKind::RejectAlways) => Effect::DeclineMore,
                _ => Effect::AllowMore,
            };
            let label =
                some_text(&option["name"]).unwrap_or_else(|| option["optionId"].to_string());
            request.choices.push(Choice { label, effect });
            options.push((option["optionId"].clone(), effect));
        }
        request.by = by.map(str::to_owned);
        let asked = Asked { id, tool: request.tool.clone(), options: Some(options) };
        if let Some(mode) = self.mode_that_bans(&request) {
            port.notice(Level::Info, format!("Declined an edit, which {mode} mode does not allow"));
            let result = asked.result(Some(Answer::Decline));
            return port.respond(asked.id, result);
        }
        self.ask(asked, request, port);
    }

    fn mode_that_bans(&self, request: &Request) -> Option<&'static str> {
        let (mode, writable) = self.profile.asking.edit_ban.as_ref()?;
        let Ask::Edit { paths } = &request.ask else { return None };
        let is_plan = |path: &String| path.contains(writable) && path.ends_with(".md");
        (self.settings.mode() == Some(mode) && !paths.iter().all(is_plan)).then_some(mode)
    }

    pub(super) fn ask_question(&mut self, id: Id, params: &Value, port: &mut Port) {
        let tool = self.tools.key_of(text(&params["toolCallId"]));
        let request = Request { tool: tool.clone(), ..elicitation::request(params) };
        self.ask(Asked { id, tool, options: None }, request, port);
    }

    fn ask(&mut self, asked: Asked, request: Request, port: &mut Port) {
        self.stream.end();
        let cancelling = self.turn.as_ref().is_some_and(|turn| turn.cancelling);
        if cancelling || self.asked.len() >= MAX_OPEN_REQUESTS {
            let result = asked.result(None);
            return port.respond(asked.id, result);
        }
        self.last_request += 1;
        self.asked.insert(self.last_request, asked);
        port.emit(Event::Asked(Box::new(Request { key: self.last_request, ..request })));
    }

    pub(super) fn answer(&mut self, key: u64, answer: Option<Answer>, port: &mut Port) {
        let Some(asked) = self.asked.remove(&key) else { return };
        if answer.is_none() {
            port.emit(Event::Withdrawn(key));
        }
        let result = asked.result(answer);
        port.respond(asked.id, result);
    }

    fn cancel_where(&mut self, wanted: impl Fn(&Asked) -> bool, port: &mut Port) {
        let keys = self.asked.iter().filter(|(_, asked)| wanted(asked)).map(|(&key, _)| key);
        for key in keys.collect::<Vec<_>>() {
            self.answer(key, None, port);
        }
    }

    pub(super) fn cancel_requests(&mut self, port: &mut Port) {
        self.cancel_where(|_| true, port);
    }

    pub(super) fn cancel_requests_about(&mut self, tool: &str, port: &mut Port) {
        self.cancel_where(|asked| asked.tool.as_deref() == Some(tool), port);
    }

    pub(super) fn withdraw(&mut self, id: &Value, port: &mut Port) {
        self.cancel_where(|asked| asked.id.is(id), port);
    }
}

/// Nothing if the title could be that of two servers' tools.
fn tool_in_title(title: &str, servers: &[Handed]) -> Option<(String, String)> {
    let mut found = servers.iter().filter_map(|Handed { server, .. }| {
        let tool = title.strip_prefix(&server.name)?.strip_prefix('_')?;
        Some((server.name.clone(), tool.to_owned()))
    });
    found.next().filter(|_| found.next().is_none())
}

fn describe(known: &Known, titled: Option<(String, String)>, profile: &Profile) -> Request {
    let mut request = Request {
        tool: Some(known.key.clone()),
        title: Some(known.title.clone()).filter(|t| !t.is_empty()).unwrap_or("Permission".into()),
        reason: Some(known.note.clone()).filter(|note| !note.is_empty()),
        ..Request::default()
    };
    let edits_files = matches!(known.kind, ToolKind::Edit | ToolKind::Delete | ToolKind::Move);
    let arguments = pretty(&known.input);
    request.ask = if let Some(command) = known.command(profile).filter(|_| titled.is_none()) {
        let given =
            ["workdir", "dir_path", "cwd"].iter().find_map(|key| some_text(&known.input[key]));
        let cwd = if profile.tools.title_is_command { folder_in_note(&mut request) } else { given };
        Ask::Command { command, cwd }
    } else if let Some((server, tool)) =
        known.mcp.clone().or(titled).filter(|_| known.kind != ToolKind::Execute)
    {
        let title = || Some(known.title.clone()).filter(|_| !profile.tools.title_is_mcp_tool);
        Ask::Mcp { server, tool, detail: arguments.or_else(title).unwrap_or_default() }
    } else if edits_files || known.kind == ToolKind::Other && !known.edits.is_empty() {
        let mut paths: Vec<String> = known.edits.iter().map(|edit| edit.path.clone()).collect();
        paths.extend(known.locations.iter().cloned());
        paths.sort();
        paths.dedup();
        request.edits.clone_from(&known.edits);
        if known.edits.is_empty() {
            request.reason = arguments.or(request.reason);
        }
        Ask::Edit { paths }
    } else {
        let lines = [Some(known.title.clone()), request.reason.take(), arguments];
        let detail: Vec<String> = lines.into_iter().flatten().filter(|l| !l.is_empty()).collect();
        Ask::Other { detail: detail.join("\n") }
    };
    request
}

/// Gemini writes `[in sub] (description)` or `[current working directory /project]`.
fn folder_in_note(request: &mut Request) -> Option<String> {
    let note = request.reason.take()?;
    let starts = ["[in ", "[current working directory "];
    let rest = starts.iter().find_map(|start| note.strip_prefix(start));
    match rest.and_then(|rest| rest.split_once(']')) {
        // The model writes both parts, so a second bracket leaves the folder's name in doubt.
        Some((folder, about)) if note.starts_with(starts[1]) || !about.contains(']') => {
            let about = about.trim().trim_start_matches('(').trim_end_matches(')');
            request.reason = Some(about.to_owned()).filter(|about| !about.is_empty());
            Some(folder.to_owned())
        }
        _ => {
            request.also_grants =
                Some("runs in a folder that the request does not make clear".into());
            request.reason = Some(note);
            None
        }
    }
}
