//! The Agent Client Protocol, version 1: one session in one process.

mod modes;
mod opening;
mod requests;
mod settings;
mod tools;
mod updates;
mod usage;

use std::collections::{BTreeMap, HashMap};

use agent_client_protocol_schema::v1::StopReason;
use serde::Deserialize;
use serde_json::{Value, json};

use super::connection::{Dialect, Port, explain};
use super::{Opening, text};
use crate::profile::{Convention, Profile};
use crate::rpc::{Fault, Id, Json};
use crate::session::{Event, Image, Intent, Level, Outcome};

const AUTH_REQUIRED: i64 = -32000;

enum Call {
    Initialize,
    Open,
    List,
    Set { control: String, value: String },
    Prompt,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// Updates now are history. They are shown only if we do not hold them already.
    Opening {
        shows_history: bool,
    },
    Configuring,
    Ready,
}

#[derive(Default)]
struct Turn {
    cancelling: bool,
    used_tools: bool,
}

pub struct Acp {
    opening: Opening,
    profile: &'static Profile,
    /// The reply to `initialize`.
    agent: Value,
    phase: Phase,
    session: Option<String>,
    calls: HashMap<u64, Call>,
    turn: Option<Turn>,
    images: Vec<Image>,
    settings: settings::Settings,
    stream: updates::Stream,
    tools: tools::Tools,
    usage: usage::Usage,
    asked: BTreeMap<u64, requests::Asked>,
    last_request: u64,
}

impl Acp {
    pub fn new(opening: Opening) -> Acp {
        Acp {
            opening,
            profile: Profile::unknown(),
            agent: Value::Null,
            phase: Phase::Opening { shows_history: true },
            session: None,
            calls: HashMap::new(),
            turn: None,
            images: Vec::new(),
            settings: settings::Settings::default(),
            stream: updates::Stream::default(),
            tools: tools::Tools::default(),
            usage: usage::Usage::default(),
            asked: BTreeMap::new(),
            last_request: 0,
        }
    }

    fn prompt(&mut self, text: String, port: &mut Port) {
        self.turn = Some(Turn::default());
        self.stream.end();
        let takes_images = self.agent["agentCapabilities"]["promptCapabilities"]["image"] == true;
        let images = super::attach(&mut self.images, takes_images, port).into_iter();
        let mut blocks = vec![json!({"type": "text", "text": text})];
        blocks.extend(images.map(
            |image| json!({"type": "image", "mimeType": image.media_type, "data": image.base64}),
        ));
        let params = json!({"sessionId": self.session, "prompt": blocks});
        self.calls.insert(port.call_within("session/prompt", params, None), Call::Prompt);
    }

    fn interrupt(&mut self, port: &mut Port) {
        if let Some(turn) = &mut self.turn {
            turn.cancelling = true;
            port.notify("session/cancel", json!({"sessionId": self.session}));
        }
        // Gemini does not end its turn until these are answered.
        self.cancel_requests(port);
    }

    fn end_turn(&mut self, reply: Result<Value, Fault>, port: &mut Port) {
        let turn = self.turn.take().unwrap_or_default();
        self.cancel_requests(port);
        self.tools.abandon_open(port);
        self.stream.end();
        let outcome = match &reply {
            // opencode answers a cancel during a retry with `end_turn`.
            _ if turn.cancelling => Outcome::Interrupted,
            Ok(result) => stop_reason(&result["stopReason"], port),
            Err(fault) => Outcome::Failed(self.describe(fault)),
        };
        let left_out = self.profile.counting.tokens == Convention::LastRequest && turn.used_tools;
        let partial = left_out || outcome == Outcome::Interrupted;
        self.usage.end_turn(reply.ok(), partial, self.settings.model(), port);
        port.emit(Event::TurnEnded(outcome));
    }

    /// An error in words, with the way out if it is about signing in.
    fn describe(&self, fault: &Fault) -> String {
        let cause = explain(fault);
        let about_sign_in = ["auth", "key", "login", "log in", "sign"];
        let names_it = about_sign_in.iter().any(|word| cause.to_lowercase().contains(word));
        if !(fault.code == 401 || fault.code == AUTH_REQUIRED && names_it) {
            return cause;
        }
        let methods = super::list(&self.agent["authMethods"]).iter();
        let ways: Vec<String> = methods
            .filter_map(|way| {
                super::some_text(&way["description"]).or(super::some_text(&way["name"]))
            })
            .collect();
        let way = match &self.profile.sign_in {
            Some(way) => way.to_owned(),
            None if ways.is_empty() => "use the agent's own command".to_owned(),
            None => format!("use the agent's own command ({})", ways.join("; ")),
        };
        format!("{}. To sign in, {way}; then restart the session.", cause.trim_end_matches('.'))
    }
}

fn stop_reason(reason: &Value, port: &mut Port) -> Outcome {
    let warning = match StopReason::deserialize(reason) {
        Ok(StopReason::EndTurn) => return Outcome::Completed,
        Ok(StopReason::Cancelled) => return Outcome::Interrupted,
        Ok(StopReason::Refusal) => return Outcome::Failed("The model refused to go on".into()),
        Ok(StopReason::MaxTokens) => "The reply was cut off at the model's token limit".into(),
        Ok(StopReason::MaxTurnRequests) => "The turn stopped at the agent's request limit".into(),
        _ if reason.is_null() => return Outcome::Completed,
        _ => format!("The turn ended with \"{}\"", text(reason)),
    };
    port.notice(Level::Warning, warning);
    Outcome::Completed
}

impl Dialect for Acp {
    fn start(&mut self, port: &mut Port) {
        self.initialize(port);
    }

    fn request(&mut self, id: Id, method: &str, params: Value, port: &mut Port) {
        match method {
            "session/request_permission" => self.ask_permission(id, &params, port),
            "elicitation/create" => self.ask_question(id, &params, port),
            // Among them `fs/*` and `terminal/*`: agents do their own I/O, and we only judge it.
            _ => port.refuse(id, Fault::method_not_found(method)),
        }
    }

    fn notification(&mut self, method: &str, params: &Json, port: &mut Port) {
        match method {
            "session/update" => self.update(params, port),
            "$/cancel_request" => self.withdraw(&params.value()["requestId"], port),
            "_auth/status_update" if params.value()["authStatus"]["kind"] == "none" => {
                port.emit(Event::SignedOut(
                    self.describe(&Fault::new(AUTH_REQUIRED, "The agent is not signed in")),
                ));
            }
            "_claude/sdkMessage" => self.usage.raw_event(params, port),
            _ => port.log(format!("{method} {}", params.text())),
        }
    }

    fn reply(&mut self, call: u64, outcome: Result<Value, Fault>, port: &mut Port) {
        match (self.calls.remove(&call), outcome) {
            (Some(Call::Prompt), outcome) => self.end_turn(outcome, port),
            (Some(Call::Set { control, value }), outcome) => {
                self.was_set(control, value, outcome.map_err(|fault| explain(&fault)), port);
            }
            (Some(Call::Initialize), Ok(agent)) => self.open(agent, port),
            (Some(Call::Open), Ok(session)) => self.opened(&session, port),
            (Some(Call::List), Ok(page)) => port.emit(Event::Threads(opening::threads(&page))),
            (Some(_), Err(fault)) => port.emit(Event::Broken(self.describe(&fault))),
            (None, _) => {}
        }
    }

    fn intent(&mut self, intent: Intent, port: &mut Port) {
        match intent {
            Intent::Attach(images) => self.images = images,
            Intent::Prompt(text) => self.prompt(text, port),
            Intent::Steer { text, urgent } => {
                self.images.clear();
                port.emit(Event::NotSteered(text));
                if urgent {
                    self.interrupt(port);
                }
            }
            Intent::Interrupt => self.interrupt(port),
            Intent::Answer { key, answer } => self.answer(key, Some(answer), port),
            Intent::Set { control, value } => self.set(control, value, port),
        }
    }
}
