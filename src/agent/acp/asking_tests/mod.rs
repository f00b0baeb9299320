//! What each agent asks and how it is made to, from the messages that the real ones send.

mod modes;
mod tools;

use std::time::Instant;

use serde_json::{Value, json};

use crate::agent::Opening;
use crate::agent::connection::Connection;
use crate::config::Protocol;
use crate::rpc::{Frame, Message};
use crate::session::{Event, Intent};

/// The agent's end of a dialect.
struct Agent {
    connection: Connection,
    /// The calls that wait for a reply.
    calls: Vec<Value>,
    events: Vec<Event>,
}

impl Agent {
    fn open(name: &str, session: Value) -> Agent {
        Agent::open_with(name, session, Opening::default())
    }

    /// `name` is the agent's own, with its version after a `#` if that matters.
    fn open_with(name: &str, mut session: Value, opening: Opening) -> Agent {
        let connection = Connection::open(Protocol::Acp, opening, Instant::now());
        let mut agent = Agent { connection, calls: Vec::new(), events: Vec::new() };
        agent.collect();
        let (name, version) = name.split_once('#').unwrap_or((name, "1"));
        agent.reply(json!({"protocolVersion": 1, "agentInfo": {"name": name, "version": version}}));
        session["sessionId"] = "s".into();
        agent.reply(session);
        agent
    }

    fn collect(&mut self) {
        let lines = self.connection.take_messages().into_iter().map(|message| message.to_line());
        let sent = lines.map(|line| serde_json::from_str::<Value>(&line).unwrap());
        self.calls.extend(sent.filter(|sent| sent["method"].is_string() && !sent["id"].is_null()));
        self.events.extend(self.connection.take_events());
    }

    fn send(&mut self, message: Value) {
        let message = Message::parse(&message.to_string()).unwrap();
        self.connection.handle_frame(Frame::Message(message), Instant::now());
        self.collect();
    }

    /// Answers the oldest call, and returns its parameters.
    #[track_caller]
    fn reply(&mut self, result: Value) -> Value {
        let mut call = self.calls.remove(0);
        self.send(json!({"id": call["id"], "result": result}));
        call["params"].take()
    }

    fn update(&mut self, kind: &str, mut update: Value) {
        update["sessionUpdate"] = kind.into();
        let params = json!({"sessionId": "s", "update": update});
        self.send(json!({"method": "session/update", "params": params}));
    }

    fn intend(&mut self, intent: Intent) {
        self.connection.handle_intent(intent, Instant::now());
        self.collect();
    }

    fn last<T>(&self, pick: impl Fn(&Event) -> Option<T>) -> Option<T> {
        self.events.iter().rev().find_map(pick)
    }
}
