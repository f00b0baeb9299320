//! The Codex app-server: one thread in one process, with the threads of its sub-agents.

mod cards;
mod items;
mod notifications;
mod opening;
mod rejoin;
mod requests;
mod settings;
#[cfg(test)]
mod tests;
mod wire;

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Value, json};

use self::wire::calls::{self, ImageInput, Input, Params, TextInput};
use self::wire::replies::StartedTurn;
use super::Opening;
use super::connection::{Dialect, Port, explain};
use crate::rpc::{Fault, Id, Json};
use crate::session::{Event, Image, Intent, Outcome, Prose, Text};

enum Call {
    Initialize,
    Account,
    Models,
    /// Which provider the definition that is being switched to names.
    Provider,
    StartThread,
    /// The params are kept in case the thread has to be forked instead.
    ResumeThread(calls::ResumeThread),
    ForkThread,
    Child(String),
    History,
    List,
    StartTurn,
    StartReview,
    Compact,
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

    fn call<P: Params>(&mut self, params: P, waiting: Call, port: &mut Port) {
        self.calls.insert(port.call(P::METHOD, json!(params)), waiting);
    }

    fn begin_turn(&mut self) {
        self.turns_begun += 1;
        self.finished_items.clear();
        self.turn = Some(Turn { number: self.turns_begun, ..Turn::default() });
    }

    fn prompt(&mut self, text: &str, port: &mut Port) {
        self.begin_turn();
        let thread_id = self.thread.clone();
        match text.trim() {
            "/compact" => self.call(calls::Compact { thread_id }, Call::Compact, port),
            "/review" => {
                let params = calls::StartReview { thread_id, target: calls::UncommittedChanges {} };
                self.call(params, Call::StartReview, port);
            }
            _ => {
                let input = self.input(text, port);
                let mut params = calls::StartTurn { thread_id, input, ..Default::default() };
                self.apply_settings(&mut params, port);
                self.call(params, Call::StartTurn, port);
            }
        }
    }

    fn turn_accepted(&mut self, reply: StartedTurn, port: &mut Port) {
        if !reply.turn.id.is_empty() {
            self.turn_started(reply.turn.id, port);
        }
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

    fn input(&mut self, text: &str, port: &mut Port) -> Input {
        let images = super::attach(&mut self.images, self.settings.takes_images(), port);
        let encode = |image: Image| ImageInput {
            url: format!("data:{};base64,{}", image.media_type, image.base64),
        };
        Input {
            text: TextInput { text: text.to_owned() },
            images: images.into_iter().map(encode).collect(),
        }
    }

    fn steer(&mut self, text: String, port: &mut Port) {
        let Some(turn) = self.turn.as_ref().and_then(|turn| turn.id.clone()) else {
            self.images.clear();
            return port.emit(Event::NotSteered(text));
        };
        let input = self.input(&text, port);
        let params =
            calls::SteerTurn { thread_id: self.thread.clone(), expected_turn_id: turn, input };
        self.call(params, Call::Steer(text), port);
    }

    fn interrupt(&mut self, port: &mut Port) {
        let own = self.turn.as_mut().and_then(|turn| {
            turn.interrupting = true;
            turn.id.clone()
        });
        let children = self.children.iter().map(|(id, child)| (id.clone(), child.turn.clone()));
        let turns: Vec<_> = children.chain([(self.thread.clone(), own)]).collect();
        for (thread, turn) in turns {
            match turn {
                Some(turn_id) => {
                    let params = calls::InterruptTurn { thread_id: thread.clone(), turn_id };
                    self.call(params, Call::Interrupt(thread), port);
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
    port.call(calls::EndCommands::METHOD, json!(calls::EndCommands { thread_id: thread.into() }));
}

/// The reply to a call that we can do without.
fn reply_or_empty<P: Params>(outcome: Result<Value, Fault>) -> P::Reply {
    P::reply(&outcome.unwrap_or_default())
}

/// Codex's empty strings and missing ones mean the same.
fn non_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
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
            if let Err(fault) = outcome {
                port.log(explain(&fault));
            }
            return;
        };
        match (waiting, outcome) {
            (Call::Initialize, Ok(result)) => {
                self.initialized(&calls::Initialize::reply(&result), port)
            }
            (Call::Account, outcome) => {
                self.check_account(&reply_or_empty::<calls::ReadAccount>(outcome), port)
            }
            (Call::Provider, outcome) => {
                self.read_provider(reply_or_empty::<calls::ReadConfig>(outcome), port)
            }
            (Call::Child(thread), outcome) => {
                self.catch_up_child(&thread, reply_or_empty::<calls::JoinThread>(outcome), port);
            }
            (Call::Models, outcome) => {
                self.read_models(reply_or_empty::<calls::ListModels>(outcome), port)
            }
            (Call::StartThread, Ok(result)) => {
                self.started(&calls::StartThread::reply(&result), port)
            }
            (Call::ResumeThread(params), outcome) => {
                self.resumed(
                    params,
                    outcome.map(|result| calls::ResumeThread::reply(&result)),
                    port,
                );
            }
            (Call::ForkThread, Ok(result)) => self.opened(&calls::ForkThread::reply(&result), port),
            (Call::ForkThread, Err(fault)) => self.not_resumed(&fault, port),
            (Call::History, outcome) => {
                self.show_history(&reply_or_empty::<calls::ListTurns>(outcome), port)
            }
            (Call::List, Ok(result)) => {
                port.emit(Event::Threads(opening::threads(&calls::ListThreads::reply(&result))));
            }
            (Call::Initialize | Call::StartThread | Call::List, Err(fault)) => {
                port.emit(Event::Broken(explain(&fault)));
            }
            (Call::StartTurn, Ok(result)) => {
                self.turn_accepted(calls::StartTurn::reply(&result), port)
            }
            (Call::StartReview, Ok(result)) => {
                self.turn_accepted(calls::StartReview::reply(&result), port)
            }
            // A compaction's turn is named only by `turn/started`.
            (Call::Compact, Ok(_)) => {}
            (Call::StartTurn | Call::StartReview | Call::Compact, Err(fault)) => {
                self.end_turn(Outcome::Failed(explain(&fault)), port);
            }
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
