//! The requests that a person can answer: each becomes a card and gets at most one reply.

use serde_json::Value;

use super::cards::{self, Card, Lifts, Replies};
use super::wire::items::AsyncQuestion;
use super::wire::requests::ServerRequest;
use super::{Codex, non_empty};
use crate::agent::connection::{MAX_OPEN_REQUESTS, Port};
use crate::profile::Profile;
use crate::rpc::{Fault, Id};
use crate::session::{Answer, Ask, Effect, Event, Level, Request};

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
            ServerRequest::Unknown if self.guest.is_some() => {
                return port.notice(Level::Warning, format!("Answer {method} in its terminal"));
            }
            ServerRequest::Unknown => return port.refuse(id, Fault::method_not_found(method)),
        };
        let interrupting = self.turn.as_ref().is_some_and(|turn| turn.interrupting);
        if interrupting || self.asked.len() >= MAX_OPEN_REQUESTS {
            return self.cancel(id, replies.cancel, port);
        }
        let thread = non_empty(&thread).unwrap_or_else(|| self.thread.clone());
        if let Ask::Mcp { server, tool, .. } = &request.ask {
            request.tool = self.items.mcp_call(&thread, &format!("{server}/{tool}"));
        }
        self.last_request += 1;
        request.key = self.last_request;
        request.by = self.author(&thread);
        request.writing = Profile::codex().writing;
        self.asked.insert(request.key, Asked { id, thread, item: request.tool.clone(), replies });
        port.emit(Event::Asked(Box::new(request)));
    }

    pub(super) fn answer(&mut self, key: u64, answer: Option<Answer>, port: &mut Port) {
        if let Some(questions) = self.async_questions.remove(&key) {
            if let Some(Answer::Form(values)) = answer {
                self.steer(cards::async_answers(&questions, &values), port);
            }
            return;
        }
        let Some(Asked { id, item, mut replies, .. }) = self.asked.remove(&key) else { return };
        let result = match (answer, replies.form) {
            (Some(Answer::Choose(index)), _) if index < replies.choices.len() => {
                let (effect, result) = replies.choices.swap_remove(index);
                if matches!(effect, Effect::AllowOnce | Effect::AllowMore) {
                    self.items.accepted(item.as_deref().unwrap_or_default());
                    self.note_lifted(&replies.lifts, effect);
                }
                result
            }
            (Some(Answer::Form(values)), Some(encode)) => encode(values),
            (Some(_), _) => replies.decline,
            (None, _) => {
                port.emit(Event::Withdrawn(key));
                return self.cancel(id, replies.cancel, port);
            }
        };
        port.respond(id, result);
    }

    /// A guest leaves the request to the terminal.
    fn cancel(&self, id: Id, reply: Value, port: &mut Port) {
        if self.guest.is_none() {
            port.respond(id, reply);
        }
    }

    fn note_lifted(&mut self, lifts: &Lifts, effect: Effect) {
        match lifts {
            Lifts::Everything => self.exemptions.add_everything(),
            Lifts::Commands(commands) if effect == Effect::AllowMore => {
                for command in commands {
                    self.exemptions.add_command(command);
                }
            }
            Lifts::Commands(_) | Lifts::Nothing => {}
        }
    }

    /// Codex does not wait for the answer, so the card outlasts the turn.
    pub(super) fn ask_async(&mut self, questions: Vec<AsyncQuestion>, port: &mut Port) {
        let interrupting = self.turn.as_ref().is_some_and(|turn| turn.interrupting);
        if interrupting || self.async_questions.len() >= MAX_OPEN_REQUESTS {
            return;
        }
        self.last_request += 1;
        let request = Request { key: self.last_request, ..cards::async_questions(&questions) };
        self.async_questions.insert(request.key, questions);
        port.emit(Event::Asked(Box::new(request)));
    }

    pub(super) fn withdraw_async_questions(&mut self, port: &mut Port) {
        for key in std::mem::take(&mut self.async_questions).into_keys() {
            port.emit(Event::Withdrawn(key));
        }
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
