//! The Codex app-server: one thread in one process, with the threads of its sub-agents.

mod items;
mod notifications;
mod opening;
mod rejoin;
mod requests;
mod settings;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Value, json};

use super::connection::{Dialect, Port, explain};
use super::{Opening, some_text};
use crate::rpc::{Fault, Id, Json};
use crate::session::{Event, Image, Intent, Outcome, Prose, Text};

enum Call {
    Initialize,
    Account,
    Models,
    /// Which provider the definition that is being switched to names.
    Provider,
    /// With the params, in case the thread has to be opened another way.
    Open(Value),
    Child(String),
    History,
    List,
    StartTurn,
    Steer(String),
    /// Commands outlive an interrupt, so this thread's are ended next.
    Interrupt(String),
    /// A final error came, and this turn's completion may never follow.
    Failure(u64, String),
}

#[derive(Default)]
struct Turn {
    /// Counts our turns, whose ids come only with the reply.
    number: u64,
    id: Option<String>,
    interrupting: bool,
}

#[derive(Default)]
struct Child {
    name: Option<String>,
    model: Option<String>,
    turn: Option<String>,
}

#[derive(Default)]
pub struct Codex {
    opening: Opening,
    version: Option<String>,
    thread: String,
    calls: HashMap<u64, Call>,
    turn: Option<Turn>,
    turns_begun: u64,
    images: Vec<Image>,
    /// Turns that began in this process. Usage under any other is a replay.
    seen_turns: HashSet<String>,
    /// Turns that the thread had when it was last opened.
    old_turns: HashSet<String>,
    /// The items of this turn that have completed.
    finished_items: HashSet<String>,
    /// Intents that wait for the connection to come back.
    deferred: Option<Vec<Intent>>,
    /// The provider that the thread must move to, if it is on another.
    provider: Option<String>,
    children: BTreeMap<String, Child>,
    settings: settings::Settings,
    items: items::Items,
    asked: BTreeMap<u64, requests::Asked>,
    last_request: u64,
}

impl Codex {
    pub fn new(opening: Opening) -> Codex {
        Codex { opening, ..Codex::default() }
    }

    fn begin_turn(&mut self) {
        self.turns_begun += 1;
        self.finished_items.clear();
        self.turn = Some(Turn { number: self.turns_begun, ..Turn::default() });
    }

    fn prompt(&mut self, text: &str, port: &mut Port) {
        self.begin_turn();
        let mut params = json!({"threadId": self.thread});
        let method = match text.trim() {
            "/compact" => "thread/compact/start",
            "/review" => {
                params["target"] = json!({"type": "uncommittedChanges"});
                "review/start"
            }
            _ => {
                params["input"] = self.input(text, port);
                self.apply_settings(&mut params, port);
                "turn/start"
            }
        };
        self.calls.insert(port.call(method, params), Call::StartTurn);
    }

    fn turn_started(&mut self, id: String, port: &mut Port) {
        if !self.seen_turns.insert(id.clone()) {
            return;
        }
        if self.turn.is_none() {
            self.begin_turn();
            port.emit(Event::TurnStarted);
        }
        let Some(turn) = self.turn.as_mut().filter(|turn| turn.id.is_none()) else { return };
        turn.id = Some(id);
        if turn.interrupting {
            self.interrupt(port);
        }
    }

    fn end_turn(&mut self, outcome: Outcome, port: &mut Port) {
        if self.turn.take().is_some() {
            let thread = self.thread.clone();
            self.cancel_requests_of(Some(&thread), port);
            self.items.end_turn(&thread, port);
            port.emit(Event::TurnEnded(outcome));
            self.publish_settings(port);
        }
    }

    fn input(&mut self, text: &str, port: &mut Port) -> Value {
        let images =
            super::attach(&mut self.images, self.settings.takes_images(), port).into_iter();
        let images = images.map(|image| json!({"type": "image", "url": format!("data:{};base64,{}", image.media_type, image.base64)}));
        [json!({"type": "text", "text": text})].into_iter().chain(images).collect()
    }

    fn steer(&mut self, text: String, port: &mut Port) {
        let Some(turn) = self.turn.as_ref().and_then(|turn| turn.id.clone()) else {
            self.images.clear();
            return port.emit(Event::NotSteered(text));
        };
        let input = self.input(&text, port);
        let params = json!({"threadId": self.thread, "expectedTurnId": turn, "input": input});
        self.calls.insert(port.call("turn/steer", params), Call::Steer(text));
    }

    fn interrupt(&mut self, port: &mut Port) {
        let own = self.turn.as_mut().and_then(|turn| {
            turn.interrupting = true;
            turn.id.clone()
        });
        let children = self.children.iter().map(|(id, child)| (id.clone(), child.turn.clone()));
        for (thread, turn) in children.chain([(self.thread.clone(), own)]) {
            match turn {
                Some(turn) => {
                    let params = json!({"threadId": thread, "turnId": turn});
                    self.calls.insert(port.call("turn/interrupt", params), Call::Interrupt(thread));
                }
                None if self.items.has_command_in(&thread) => end_commands(&thread, port),
                None => {}
            }
        }
        self.cancel_requests_of(None, port);
    }

    /// The name of the sub-agent that owns this thread, if it is not our own.
    fn author(&self, thread: &str) -> Option<String> {
        let name = || self.children.get(thread).and_then(|child| child.name.clone());
        self.is_child(thread).then(|| name().unwrap_or_else(|| "sub-agent".into()))
    }

    fn is_child(&self, thread: &str) -> bool {
        !thread.is_empty() && !self.thread.is_empty() && thread != self.thread
    }
}

fn end_commands(thread: &str, port: &mut Port) {
    port.call("thread/backgroundTerminals/clean", json!({"threadId": thread}));
}

impl Dialect for Codex {
    fn start(&mut self, port: &mut Port) {
        self.initialize(port);
    }

    fn request(&mut self, id: Id, method: &str, params: Value, port: &mut Port) {
        self.ask(id, method, &params, port);
    }

    fn notification(&mut self, method: &str, params: &Json, port: &mut Port) {
        self.notified(method, params, port);
    }

    fn reply(&mut self, call: u64, outcome: Result<Value, Fault>, port: &mut Port) {
        let Some(waiting) = self.calls.remove(&call) else {
            return outcome.map_or_else(|fault| port.log(explain(&fault)), drop);
        };
        match (waiting, outcome) {
            (Call::Initialize, Ok(server)) => self.initialized(&server, port),
            (Call::Account, account) => self.check_account(&account.unwrap_or_default(), port),
            (Call::Provider, config) => self.read_provider(&config.unwrap_or_default(), port),
            (Call::Child(thread), reply) => {
                self.catch_up_child(&thread, &reply.unwrap_or_default(), port)
            }
            (Call::Models, models) => self.read_models(&models.unwrap_or_default(), port),
            (Call::Open(params), outcome) => self.opened(params, outcome, port),
            (Call::History, turns) => self.show_history(&turns.unwrap_or_default(), port),
            (Call::List, Ok(page)) => port.emit(Event::Threads(opening::threads(&page))),
            (Call::Initialize | Call::List, Err(fault)) => {
                port.emit(Event::Broken(explain(&fault)));
            }
            (Call::StartTurn, Ok(started)) => {
                if let Some(id) = some_text(&started["turn"]["id"]) {
                    self.turn_started(id, port);
                }
            }
            (Call::StartTurn, Err(fault)) => self.end_turn(Outcome::Failed(explain(&fault)), port),
            (Call::Steer(text), Ok(_)) => {
                let (key, text) = (format!("steer {call}"), Text::Append(text));
                port.emit(Event::Prose { key, kind: Prose::Prompt, by: None, text });
            }
            (Call::Steer(text), Err(_)) => port.emit(Event::NotSteered(text)),
            (Call::Interrupt(thread), _) => end_commands(&thread, port),
            (Call::Failure(number, cause), _) => {
                if self.turn.as_ref().is_some_and(|turn| turn.number == number) {
                    self.end_turn(Outcome::Failed(cause), port);
                }
            }
        }
    }

    fn lost(&mut self, port: &mut Port) {
        self.lose_connection(port);
    }

    fn intent(&mut self, intent: Intent, port: &mut Port) {
        if let Some(deferred) = &mut self.deferred {
            return deferred.push(intent);
        }
        match intent {
            Intent::Attach(images) => self.images = images,
            Intent::Prompt(text) => self.prompt(&text, port),
            Intent::Steer { text, .. } => self.steer(text, port),
            Intent::Interrupt => self.interrupt(port),
            Intent::Answer { key, answer } => self.answer(key, Some(answer), port),
            Intent::Set { control, value } => self.set(control, value, port),
        }
    }
}
