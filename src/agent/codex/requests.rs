//! The requests that a person can answer: each becomes a card and gets at most one reply.

use serde_json::Value;

use super::cards::{self, Card, Replies};
use super::wire::requests::ServerRequest;
use super::{Codex, non_empty};
use crate::agent::connection::{MAX_OPEN_REQUESTS, Port};
use crate::rpc::{Fault, Id};
use crate::session::{Answer, Ask, Effect, Event};

pub struct Asked {
    id: Id,
    thread: String,
    item: Option<String>,
    replies: Replies,
}

impl Codex {
    pub(super) fn ask(&mut self, id: Id, method: &str, params: &Value, port: &mut Port) {
        let Card { thread, mut request, replies } = match ServerRequest::read(method, params) {
            ServerRequest::CommandApproval(asked) => cards::command(asked, params),
            ServerRequest::LegacyCommandApproval(asked) => cards::legacy_command(asked, params),
            ServerRequest::EditApproval(asked) => {
                cards::edit(self.items.edits_of(&asked.item_id), asked)
            }
            ServerRequest::LegacyEditApproval(asked) => cards::legacy_edit(asked),
            ServerRequest::PermissionsApproval(asked) => cards::permissions(asked),
            ServerRequest::Questions(asked) => cards::questions(asked),
            ServerRequest::Elicitation(asked) => cards::elicitation(asked),
            ServerRequest::Unknown => return port.refuse(id, Fault::method_not_found(method)),
        };
        let interrupting = self.turn.as_ref().is_some_and(|turn| turn.interrupting);
        if interrupting || self.asked.len() >= MAX_OPEN_REQUESTS {
            return port.respond(id, replies.cancel);
        }
        let thread = non_empty(&thread).unwrap_or_else(|| self.thread.clone());
        if let Ask::Mcp { server, tool, .. } = &request.ask {
            request.tool = self.items.mcp_call(&thread, &format!("{server}/{tool}"));
        }
        self.last_request += 1;
        request.key = self.last_request;
        request.by = self.author(&thread);
        self.asked.insert(request.key, Asked { id, thread, item: request.tool.clone(), replies });
        port.emit(Event::Asked(Box::new(request)));
    }

    pub(super) fn answer(&mut self, key: u64, answer: Option<Answer>, port: &mut Port) {
        let Some(Asked { id, item, mut replies, .. }) = self.asked.remove(&key) else { return };
        let result = match (answer, replies.form) {
            (Some(Answer::Choose(index)), _) if index < replies.choices.len() => {
                let (effect, result) = replies.choices.swap_remove(index);
                if matches!(effect, Effect::AllowOnce | Effect::AllowMore) {
                    self.items.accepted(item.as_deref().unwrap_or_default());
                }
                result
            }
            (Some(Answer::Form(values)), Some(encode)) => encode(values),
            (Some(_), _) => replies.decline,
            (None, _) => {
                port.emit(Event::Withdrawn(key));
                replies.cancel
            }
        };
        port.respond(id, result);
    }

    /// Cancels the open requests of one thread, or of all.
    pub(super) fn cancel_requests_of(&mut self, thread: Option<&str>, port: &mut Port) {
        let of_it = self.asked.iter().filter(|(_, asked)| thread.is_none_or(|t| asked.thread == t));
        for key in of_it.map(|(&key, _)| key).collect::<Vec<_>>() {
            self.answer(key, None, port);
        }
    }

    /// Codex has settled the request itself, or another client has.
    pub(super) fn resolved(&mut self, id: &Value, port: &mut Port) {
        for (key, _) in self.asked.extract_if(.., |_, asked| asked.id.is(id)) {
            port.emit(Event::Withdrawn(key));
        }
    }
}
