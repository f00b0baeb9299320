//! The dialect, given messages that no recorded trace has.

mod deeds;
mod modes;
mod turns;

use std::borrow::Cow;
use std::time::Instant;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::wire::notifications::Streamed;
use crate::agent::Opening;
use crate::agent::connection::Connection;
use crate::config::Protocol;
use crate::rpc::{Frame, Message};
use crate::session::{Answer, Ask, Event, Intent, Request, Text, ToolStatus};

const COMMAND: &str = "item/commandExecution/requestApproval";
const EDIT: &str = "item/fileChange/requestApproval";

/// Codex's side of a connection whose thread is open.
struct Server(Connection);

impl Server {
    fn open() -> Server {
        Server::open_with(Opening::default(), "").0
    }

    /// `rules` is the text of Codex's one rule file. The events are those of the opening.
    fn open_with(opening: Opening, rules: &str) -> (Server, Vec<Event>) {
        let mut server = Server(Connection::open(Protocol::Codex, opening, Instant::now()));
        let model = |name: &str, efforts: &[&str]| {
            let efforts = efforts.iter().map(|effort| json!({"reasoningEffort": effort}));
            json!({"model": name, "supportedReasoningEfforts": efforts.collect::<Value>()})
        };
        let mut events = Vec::new();
        while let calls @ [_, ..] = server.heard().as_slice() {
            for call in calls.iter().filter(|call| call["id"].is_number()) {
                let is_first_page = call["params"]["cursor"].is_null();
                let result = match call["method"].as_str().unwrap() {
                    "model/list" if is_first_page => {
                        json!({"data": [model("small", &["low", "high"])], "nextCursor": "more"})
                    }
                    "model/list" => json!({"data": [model("large", &["max"]), model("bare", &[])]}),
                    "thread/list" if is_first_page => {
                        json!({"data": [{"id": "new"}], "nextCursor": "more"})
                    }
                    "thread/list" => json!({"data": [{"id": "old"}], "nextCursor": null}),
                    "thread/start" | "thread/resume" => json!({
                        "thread": {"id": "t"}, "model": "small", "approvalPolicy": "on-request",
                        "approvalsReviewer": "user", "sandbox": {"type": "readOnly"},
                    }),
                    "config/read" => json!({
                        "config": {"sandbox_workspace_write": {"network_access": true}},
                        "layers": [{"name": {"type": "user", "file": "/codex/config.toml"}}],
                    }),
                    "fs/readDirectory" => json!({"entries": [{"fileName": "default.rules"}]}),
                    "fs/readFile" => json!({"dataBase64": STANDARD.encode(rules)}),
                    _ => json!({}),
                };
                events.extend(server.reply(call, result));
            }
        }
        (server, events)
    }

    fn reply(&mut self, call: &Value, result: Value) -> Vec<Event> {
        self.send(json!({"id": call["id"], "result": result}))
    }

    fn refuse(&mut self, call: &Value, code: i64, message: &str) -> Vec<Event> {
        self.send(json!({"id": call["id"], "error": {"code": code, "message": message}}))
    }

    /// The one call that has been made since the last look.
    #[track_caller]
    fn expect(&mut self, method: &str) -> Value {
        let mut calls = self.heard();
        assert_eq!(Vec::from_iter(calls.iter().map(|call| &call["method"])), [method]);
        calls.remove(0)
    }

    /// Starts the turn `u`, and returns the params that started it.
    fn begin_turn(&mut self) -> Value {
        self.intend(Intent::Prompt("go".into()));
        let mut call = self.expect("turn/start");
        self.reply(&call, json!({"turn": {"id": "u"}}));
        call["params"].take()
    }

    fn end_turn(&mut self) -> Vec<Event> {
        let turn = json!({"id": "u", "status": "completed"});
        self.notify("turn/completed", json!({"threadId": "t", "turn": turn}))
    }

    fn send(&mut self, message: Value) -> Vec<Event> {
        let message = Message::parse(&message.to_string()).unwrap();
        self.0.handle_frame(Frame::Message(message), Instant::now());
        self.0.take_events()
    }

    fn heard(&mut self) -> Vec<Value> {
        let messages = self.0.take_messages();
        messages.iter().map(|message| serde_json::from_str(&message.to_line()).unwrap()).collect()
    }

    fn intend(&mut self, intent: Intent) -> Vec<Event> {
        self.0.handle_intent(intent, Instant::now());
        self.0.take_events()
    }

    fn notify(&mut self, method: &str, params: Value) -> Vec<Event> {
        self.send(json!({"method": method, "params": params}))
    }

    fn ask(&mut self, method: &str, params: Value) -> Request {
        match self.send(json!({"id": 0, "method": method, "params": params})).pop() {
            Some(Event::Asked(request)) => *request,
            other => panic!("{method} made no card: {other:?}"),
        }
    }

    fn answer(&mut self, request: &Request, answer: Answer) -> Value {
        self.intend(Intent::Answer { key: request.key, answer });
        self.heard().remove(0)["result"].take()
    }

    fn set(&mut self, control: &str, value: &str) -> Result<(), String> {
        let events = self.intend(Intent::Set { control: control.into(), value: value.into() });
        let outcome = events.into_iter().find_map(|event| match event {
            Event::Set { .. } => Some(Ok(())),
            Event::NotSet { cause, .. } => Some(Err(cause)),
            _ => None,
        });
        outcome.expect("the setting got no answer")
    }
}

#[test]
fn an_effort_that_the_model_does_not_offer_is_refused() {
    let mut server = Server::open();
    assert_eq!(server.set("effort", "high"), Ok(()));
    let refusal = "this agent has no effort \"max\"; it has low, high";
    assert_eq!(server.set("effort", "max"), Err(refusal.into()));
    server.intend(Intent::Prompt("go".into()));
    assert_eq!(server.heard()[0]["params"]["effort"], "high");
}

#[test]
fn an_effort_is_judged_by_the_model_of_the_next_turn() {
    let mut server = Server::open();
    server.intend(Intent::Prompt("go".into()));
    server.set("model", "large").unwrap();
    assert_eq!(server.set("effort", "max"), Ok(()));
    assert!(server.set("effort", "low").is_err());
}

#[test]
fn any_effort_is_taken_if_the_models_efforts_are_unknown() {
    let mut server = Server::open();
    for model in ["unlisted", "bare"] {
        server.set("model", model).unwrap();
        assert_eq!(server.set("effort", "anything"), Ok(()));
    }
}

#[test]
fn a_field_of_the_wrong_type_costs_only_itself() {
    let item = json!({
        "type": "commandExecution", "id": "c", "command": "make", "status": "new",
        "exitCode": "one", "durationMs": 5, "aggregatedOutput": "built", "extra": [],
    });
    let events = Server::open().notify("item/completed", json!({"threadId": 7, "item": item}));
    let [Event::Tool(call), Event::Output { text, .. }] = &events[..] else { panic!("{events:?}") };
    assert_eq!((call.tool.title.as_str(), call.tool.status), ("make", ToolStatus::Done));
    assert_eq!((call.tool.exit_code, call.tool.millis), (None, Some(5)));
    assert_eq!(*text, Text::Replace("built".into()));
}

#[test]
fn an_item_of_a_new_kind_shows_as_a_tool() {
    let item = json!({"type": "teleport", "id": "c", "status": "failed", "arguments": "home"});
    let events = Server::open().notify("item/completed", json!({"item": item}));
    let [Event::Tool(call)] = &events[..] else { panic!("{events:?}") };
    assert_eq!((call.tool.title.as_str(), call.tool.status), ("teleport", ToolStatus::Failed));
    assert_eq!(call.tool.input.as_deref(), Some("home"));
}

#[test]
fn a_delta_with_a_bad_field_keeps_its_text() {
    let params = json!({"threadId": null, "itemId": "m", "delta": "hello"});
    let events = Server::open().notify("item/agentMessage/delta", params);
    let Some(Event::Prose { text, .. }) = events.last() else { panic!("{events:?}") };
    assert_eq!(*text, Text::Append("hello".into()));
}

#[test]
fn a_delta_borrows_from_its_line() {
    let params = r#"{"threadId":"t","turnId":"u","itemId":"m","delta":"hello"}"#;
    let Ok(Streamed::Message(delta)) = Streamed::read_strictly("item/agentMessage/delta", params)
    else {
        panic!("the delta was not read");
    };
    for text in [delta.thread_id, delta.item_id, delta.delta] {
        assert!(matches!(text, Cow::Borrowed(_)));
    }
}

#[test]
fn a_request_that_cannot_be_read_waits_for_a_person() {
    let denied = json!({"decision": {"denied": {"rejection": "The user declined."}}});
    for (method, declined) in [
        (COMMAND, json!({"decision": "decline"})),
        (EDIT, json!({"decision": "decline"})),
        ("execCommandApproval", denied.clone()),
        ("applyPatchApproval", denied),
        ("item/permissions/requestApproval", json!({"permissions": {}, "scope": "turn"})),
        ("item/tool/requestUserInput", json!({"answers": {}})),
        ("mcpServer/elicitation/request", json!({"action": "decline", "content": null})),
    ] {
        for params in [json!(null), json!(["ls"]), json!({"command": ["ls", 1], "_meta": 1})] {
            let mut server = Server::open();
            let request = server.ask(method, params);
            assert!(!matches!(request.ask, Ask::Command { .. } | Ask::Mcp { .. }), "{method}");
            assert!(server.heard().is_empty(), "{method}");
            assert_eq!(server.answer(&request, Answer::Decline), declined);
        }
    }
}

#[test]
fn a_further_grant_is_noticed_even_if_it_cannot_be_read() {
    for (method, field) in [
        (COMMAND, "networkApprovalContext"),
        (COMMAND, "additionalPermissions"),
        (COMMAND, "kind"),
        (EDIT, "grantRoot"),
        ("applyPatchApproval", "grantRoot"),
    ] {
        let grants =
            |value| Server::open().ask(method, json!({"command": "ls", field: value})).also_grants;
        assert_eq!(grants(json!(null)), None);
        for odd in [json!("new"), json!(true), json!(["/"]), json!({"type": "command", "host": 1})]
        {
            assert!(grants(odd.clone()).is_some(), "{field}: {odd}");
        }
    }
}

#[test]
fn only_a_rule_that_is_understood_is_offered() {
    let rule = json!({"action": "deny", "host": "a.example"});
    let params = json!({
        "command": "git push",
        "proposedExecpolicyAmendment": ["git", 1],
        "proposedNetworkPolicyAmendments": [{"action": "new", "host": "b.example"}, 1, rule],
    });
    let mut server = Server::open();
    let request = server.ask(COMMAND, params);
    let labels = Vec::from_iter(request.choices.iter().map(|choice| choice.label.as_str()));
    assert_eq!(labels[2..], ["Always deny a.example", "Decline and end the turn"]);
    let decision = json!({"applyNetworkPolicyAmendment": {"network_policy_amendment": rule}});
    assert_eq!(server.answer(&request, Answer::Choose(2))["decision"], decision);
}
