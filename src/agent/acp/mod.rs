//! The Agent Client Protocol, version 1: one session in one process.

mod arguments;
#[cfg(test)]
mod asking_tests;
mod call;
mod card;
mod claude;
mod configuring;
mod counts;
mod cursor;
mod faults;
mod modes;
mod opening;
mod requests;
mod results;
mod sandbox;
mod settings;
mod sign_in;
mod tools;
mod turn;
mod updates;
mod usage;

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

pub use self::arguments::patch_edits;
pub use self::counts::from_anthropic as tokens_from_anthropic;
use self::faults::AUTH_REQUIRED;
use self::turn::Turn;
use super::Opening;
use super::connection::{Dialect, Port, explain};
use crate::profile::Profile;
use crate::rpc::{Fault, Id, Json};
use crate::session::{Answer, Event, Image, Intent, Thread};

enum Call {
    Initialize,
    Open,
    Fork,
    Authenticate,
    /// The earlier pages held `threads`.
    List {
        threads: Vec<Thread>,
        pages: usize,
    },
    Set {
        control: String,
        value: String,
    },
    Prompt,
    /// The clock that measures the silence of an unprompted turn has ticked.
    Tick,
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

pub struct Acp {
    opening: Opening,
    profile: &'static Profile,
    /// The reply to `initialize`.
    agent: Value,
    phase: Phase,
    session: Option<String>,
    calls: HashMap<u64, Call>,
    turn: Option<Turn>,
    activity: turn::Activity,
    aftermath: turn::Aftermath,
    sign_in: sign_in::SignIn,
    claude: claude::Claude,
    cursor_requests: BTreeMap<u64, cursor::Open>,
    images: Vec<Image>,
    settings: settings::Settings,
    stream: updates::Stream,
    tools: tools::Tools,
    usage: usage::Usage,
    asked: BTreeMap<u64, requests::Asked>,
    last_request: u64,
    /// Claude tells of a completed compaction again, once it has its figures.
    last_compaction: Option<String>,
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
            activity: turn::Activity::default(),
            aftermath: turn::Aftermath::default(),
            sign_in: sign_in::SignIn::default(),
            claude: claude::Claude::default(),
            cursor_requests: BTreeMap::new(),
            images: Vec::new(),
            settings: settings::Settings::default(),
            stream: updates::Stream::default(),
            tools: tools::Tools::default(),
            usage: usage::Usage::default(),
            asked: BTreeMap::new(),
            last_request: 0,
            last_compaction: None,
        }
    }

    fn scope(&self) -> usage::Scope {
        usage::Scope {
            counting: &self.profile.counting,
            set_model: self.settings.model(),
            in_turn: self.turn.is_some(),
            is_ready: self.phase == Phase::Ready,
        }
    }
}

impl Dialect for Acp {
    fn start(&mut self, port: &mut Port) {
        self.initialize(port);
    }

    fn request(&mut self, id: Id, method: &str, params: Value, port: &mut Port) {
        match method {
            "session/request_permission" => {
                self.note_work(port);
                self.ask_permission(id, &params, port);
            }
            "cursor/ask_question" => self.ask_for_cursor(id, cursor::Kind::Question, &params, port),
            "cursor/create_plan" => self.ask_for_cursor(id, cursor::Kind::Plan, &params, port),
            "elicitation/create" => self.ask_question(id, &params, port),
            // Among them `fs/*` and `terminal/*`: agents do their own I/O, and we only judge it.
            _ => port.refuse(id, Fault::method_not_found(method)),
        }
    }

    fn notification(&mut self, method: &str, params: &Json, port: &mut Port) {
        if let Some(turn) = &mut self.turn {
            turn.note_heard();
        }
        match method {
            "session/update" => self.update(params, port),
            "$/cancel_request" => self.withdraw(&params.value()["requestId"], port),
            "_auth/status_update" if params.value()["authStatus"]["kind"] == "none" => {
                port.emit(Event::SignedOut(
                    self.describe(&Fault::new(AUTH_REQUIRED, "The agent is not signed in")),
                ));
            }
            "_claude/sdkMessage" => self.raw_message(params, port),
            _ => port.log(format!("{method} {}", params.text())),
        }
    }

    fn reply(&mut self, call: u64, outcome: Result<Value, Fault>, port: &mut Port) {
        match (self.calls.remove(&call), outcome) {
            (Some(Call::Prompt), outcome) => self.end_turn(outcome.map(Some), port),
            (Some(Call::Tick), _) => self.tick(port),
            (Some(Call::Set { control, value }), outcome) => {
                self.was_set(control, value, outcome.map_err(|fault| explain(&fault)), port);
            }
            (Some(Call::Initialize), Ok(agent)) => self.open(agent, port),
            (Some(Call::Open | Call::Fork), Ok(session)) => self.opened(&session, port),
            (Some(Call::Fork), Err(fault)) => self.not_forked(explain(&fault), port),
            (Some(Call::Open), Err(fault)) => self.opening_failed(&fault, port),
            (Some(Call::Authenticate), Ok(_)) => self.open_session(port),
            (Some(Call::Authenticate), Err(fault)) => self.sign_in_failed(&fault, port),
            (Some(Call::List { threads, pages }), Ok(page)) => {
                self.listed(threads, pages + 1, &page, port)
            }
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
            Intent::Answer { key, answer } if self.is_sign_in_card(key) => {
                self.answer_sign_in(&answer, port);
            }
            Intent::Answer { key, answer } if self.cursor_requests.contains_key(&key) => {
                self.answer_cursor(key, answer, port);
            }
            Intent::Answer { key, answer } => self.answer(key, Some(answer), port),
            Intent::Set { control, value } => self.set(control, value, port),
            // ACP has no way to add to a turn, so the turn ends and the note is the next prompt.
            Intent::DeclineWithNote { key, note } => {
                port.emit(Event::NotSteered(note));
                self.cancel_turn(port);
                self.answer(key, Some(Answer::Decline), port);
                self.cancel_questions(port);
            }
            Intent::Leave(_) => {}
        }
    }
}
