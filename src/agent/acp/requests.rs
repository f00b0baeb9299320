//! Permission requests and questions: each becomes a card and gets exactly one reply.

use agent_client_protocol_schema::v1::{PermissionOptionKind, ToolCallUpdate};
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::Occasion;
use super::{Acp, card};
use crate::agent::connection::{MAX_OPEN_REQUESTS, Port};
use crate::agent::{elicitation, list, some_text, text};
use crate::rpc::Id;
use crate::session::{Answer, Ask, Choice, Effect, Event, Level, Request, Unreadable};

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
                card::describe(known, &self.opening.servers, self.profile)
            }
            Err(_) => Request {
                title: "Permission".into(),
                ask: Ask::Other { detail: format!("{:#}", params["toolCall"]) },
                by: by.map(str::to_owned),
                unreadable: Some(Unreadable::Anything),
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
        request.writing = self.profile.writing;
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

    fn is_cancelling(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.cancelling)
    }

    fn ask(&mut self, asked: Asked, request: Request, port: &mut Port) {
        self.stream.end();
        if self.is_cancelling() || self.asked.len() >= MAX_OPEN_REQUESTS {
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
        if self.is_cancelling() {
            self.tools.interrupt_background();
        }
        self.cancel_where(|_| true, port);
    }

    pub(super) fn cancel_requests_about(&mut self, tool: &str, port: &mut Port) {
        self.cancel_where(|asked| asked.tool.as_deref() == Some(tool), port);
    }

    pub(super) fn withdraw(&mut self, id: &Value, port: &mut Port) {
        self.cancel_where(|asked| asked.id.is(id), port);
    }
}
