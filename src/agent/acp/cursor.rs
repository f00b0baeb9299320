//! Cursor's own requests, which block its turn: questions, and a plan to approve.

use serde_json::{Value, json};

use super::Acp;
use crate::agent::connection::{MAX_OPEN_REQUESTS, Port};
use crate::agent::{list, some_text, text};
use crate::rpc::Id;
use crate::session::{Answer, Ask, Choice, Effect, Event, Field, FieldKind, Form, Pick, Request};

#[derive(Clone, Copy)]
pub enum Kind {
    Question,
    Plan,
}

pub struct Open {
    id: Id,
    kind: Kind,
}

fn question(params: &Value) -> Request {
    let field = |question: &Value| {
        let pick = |option: &Value| Pick::new(text(&option["id"]), text(&option["label"]), "");
        let picks = list(&question["options"]).iter().map(pick).collect();
        Field {
            id: text(&question["id"]).to_owned(),
            label: text(&question["prompt"]).to_owned(),
            help: String::new(),
            required: true,
            kind: if question["allowMultiple"] == true {
                FieldKind::Many { picks }
            } else {
                FieldKind::One { picks, other: false }
            },
            default: None,
        }
    };
    let fields = list(&params["questions"]).iter().map(field).collect();
    let ask = Ask::Question(Form { message: text(&params["title"]).to_owned(), fields });
    Request { title: "Question".into(), ask, ..Request::default() }
}

fn plan(params: &Value) -> Request {
    Request {
        title: some_text(&params["name"]).unwrap_or_else(|| "Plan".into()),
        reason: some_text(&params["overview"]),
        ask: Ask::Plan(text(&params["plan"]).to_owned()),
        choices: vec![Choice { label: "Accept the plan".into(), effect: Effect::AllowOnce }],
        ..Request::default()
    }
}

fn result(kind: Kind, answer: Option<Answer>) -> Value {
    let selection = |(id, picked): (String, Value)| {
        let picked = if picked.is_array() { picked } else { json!([picked]) };
        json!({"questionId": id, "selectedOptionIds": picked})
    };
    let outcome = match (kind, answer) {
        (_, None) => json!({"outcome": "cancelled"}),
        (Kind::Question, Some(Answer::Form(answers))) => {
            let answers: Value = answers.into_iter().map(selection).collect();
            json!({"outcome": "answered", "answers": answers})
        }
        (Kind::Question, Some(_)) => json!({"outcome": "skipped"}),
        (Kind::Plan, Some(Answer::Choose(_))) => json!({"outcome": "accepted"}),
        (Kind::Plan, Some(_)) => json!({"outcome": "rejected"}),
    };
    json!({"outcome": outcome})
}

impl Acp {
    pub(super) fn ask_for_cursor(&mut self, id: Id, kind: Kind, params: &Value, port: &mut Port) {
        self.note_work(port);
        self.stream.end();
        let is_cancelling = self.turn.as_ref().is_some_and(|turn| turn.cancelling);
        if is_cancelling || self.cursor_requests.len() >= MAX_OPEN_REQUESTS {
            return port.respond(id, result(kind, None));
        }
        let request = match kind {
            Kind::Question => question(params),
            Kind::Plan => plan(params),
        };
        self.last_request += 1;
        let (key, tool) = (self.last_request, self.tools.key_of(text(&params["toolCallId"])));
        self.cursor_requests.insert(key, Open { id, kind });
        port.emit(Event::Asked(Box::new(Request { key, tool, ..request })));
    }

    pub(super) fn answer_cursor(&mut self, key: u64, answer: Answer, port: &mut Port) {
        if let Some(Open { id, kind }) = self.cursor_requests.remove(&key) {
            port.respond(id, result(kind, Some(answer)));
        }
    }

    pub(super) fn cancel_cursor_requests(&mut self, port: &mut Port) {
        for (key, Open { id, kind }) in std::mem::take(&mut self.cursor_requests) {
            port.emit(Event::Withdrawn(key));
            port.respond(id, result(kind, None));
        }
    }
}
