//! The dialect, given messages that no recorded trace has.

use std::time::Instant;

use serde_json::{Value, json};

use crate::agent::Opening;
use crate::agent::connection::Connection;
use crate::config::Protocol;
use crate::rpc::{Frame, Message};
use crate::session::{Event, Intent};

/// Codex's side of a connection whose thread is open.
struct Server(Connection);

impl Server {
    fn open() -> Server {
        let mut server =
            Server(Connection::open(Protocol::Codex, Opening::default(), Instant::now()));
        let model = |name: &str, efforts: &[&str]| {
            let efforts = efforts.iter().map(|effort| json!({"reasoningEffort": effort}));
            json!({"model": name, "supportedReasoningEfforts": efforts.collect::<Value>()})
        };
        let models =
            [model("small", &["low", "high"]), model("large", &["max"]), model("bare", &[])];
        while let calls @ [_, ..] = server.heard().as_slice() {
            for call in calls.iter().filter(|call| call["id"].is_number()) {
                let result = match call["method"].as_str() {
                    Some("model/list") => json!({"data": models}),
                    Some("thread/start") => json!({"thread": {"id": "t"}, "model": "small"}),
                    _ => json!({}),
                };
                server.send(json!({"id": call["id"], "result": result}));
            }
        }
        server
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

    fn set(&mut self, control: &str, value: &str) -> Result<(), String> {
        let events = self.intend(Intent::Set { control: control.into(), value: value.into() });
        let outcome = events.into_iter().find_map(|event| match event {
            Event::Set { .. } => Some(Ok(())),
            Event::NotSet(cause) => Some(Err(cause)),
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
