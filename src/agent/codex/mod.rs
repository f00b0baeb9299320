//! The Codex app-server: one thread in one process, with the threads of its sub-agents.

mod cards;
mod children;
mod exemptions;
mod guest;
mod items;
mod modes;
mod notices;
mod notifications;
mod opening;
mod rejoin;
mod requests;
mod retries;
mod sandbox;
mod settings;
#[cfg(test)]
mod tests;
mod wire;

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Value, json};

use self::children::Child;
use self::guest::Guest;
use self::wire::calls::{self, ImageInput, Input, Params, TextInput};
use self::wire::items::AsyncQuestion;
use self::wire::notifications::LimitKind;
use self::wire::replies::{self, StartedTurn};
use super::Opening;
use super::connection::{Dialect, Port, explain};
use crate::rpc::{Fault, Id, Json};
use crate::session::{Answer, Event, Image, Intent, Outcome, Prose, Text, Thread};

enum Call {
    Initialize,
    Account,
    /// The call is for one page, after those that were read.
    Models(opening::ModelPages),
    Config,
    /// The call lists this folder of Codex's own rules.
    RuleFolder(String),
    RuleFile,
    /// Which provider the definition that is being switched to names.
    Provider,
    StartThread,
    /// The params are kept in case the thread has to be forked instead.
    ResumeThread(calls::ResumeThread),
    ForkThread,
    Join,
    /// An alarm, after which a guest leaves a thread that is still idle.
    Leave,
    Child(String),
    History,
    /// The threads are those of the earlier pages.
    List(Vec<Thread>),
    /// The turn also sets this mode, if any.
    StartTurn(Option<String>),
    /// The settings are for a review with these instructions, which starts next.
    PrepareReview {
        mode: Option<String>,
        instructions: String,
    },
    SetMode(String, modes::Requester),
    Trial(sandbox::Trial),
    StartReview,
    Compact,
    Steer(String),
    /// The steer is the note of this request, which is declined once Codex has the note.
    Note(u64, String),
    /// Commands outlive an interrupt, so this thread's are ended next.
    Interrupt(String),
    /// A final error came, and this turn's completion may never follow.
    Failure(u64, String),
    /// An alarm, after which the call that Codex was too busy for is made again.
    Retry(Box<Call>, retries::Sent),
}

#[derive(Default)]
struct Turn {
    /// Counts our turns, whose ids come only with the reply.
    number: u64,
    id: Option<String>,
    interrupting: bool,
    /// The user has been told that Codex is slow to confirm the prompt.
    is_overdue: bool,
    /// An error has said that any further turn would fail too.
    is_blocked: bool,
    /// Our own thread has ended so, and the turn lasts only while sub-agents work.
    outcome: Option<Outcome>,
}

#[derive(Default)]
pub struct Codex {
    opening: Opening,
    version: Option<String>,
    thread: String,
    calls: HashMap<u64, Call>,
    sent: HashMap<u64, retries::Sent>,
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
    exemptions: exemptions::Exemptions,
    /// The limit that the user was last told of.
    limit_reached: Option<LimitKind>,
    items: items::Items,
    asked: BTreeMap<u64, requests::Asked>,
    /// The questions are by the key of their card. No request of Codex's waits on them.
    async_questions: BTreeMap<u64, Vec<AsyncQuestion>>,
    last_request: u64,
    guest: Option<Guest>,
}

impl Codex {
    pub fn new(opening: Opening) -> Codex {
        Codex { opening, ..Codex::default() }
    }

    pub fn as_guest(thread: String, since: Option<jiff::Timestamp>, is_fork: bool) -> Codex {
        Codex { thread, guest: Some(Guest::new(since, is_fork)), ..Codex::default() }
    }

    fn call<P: Params>(&mut self, params: P, waiting: Call, port: &mut Port) {
        self.send(retries::Sent::new(&params, None), waiting, port);
    }

    fn begin_turn(&mut self) {
        self.turns_begun += 1;
        self.finished_items.clear();
        self.turn = Some(Turn { number: self.turns_begun, ..Turn::default() });
    }

    fn prompt(&mut self, text: &str, port: &mut Port) {
        self.withdraw_async_questions(port);
        self.begin_turn();
        let words = text.trim();
        match words.split_once(char::is_whitespace).unwrap_or((words, "")) {
            ("/compact", "") => {
                self.call(calls::Compact { thread_id: self.thread.clone() }, Call::Compact, port)
            }
            ("/review", instructions) => self.prepare_review(instructions.trim().into(), port),
            _ => {
                let input = self.input(text, port);
                let mode = self.settings.next_mode();
                let params = self.apply_settings(port).with_turn(input);
                self.call(params, Call::StartTurn(mode), port);
            }
        }
    }

    /// A review takes no settings of its own, so the thread must have them before it starts.
    fn prepare_review(&mut self, instructions: String, port: &mut Port) {
        if !self.settings.has_changes() {
            return self.start_review(instructions, port);
        }
        let mode = self.settings.next_mode();
        let params = self.apply_settings(port);
        self.call(params, Call::PrepareReview { mode, instructions }, port);
    }

    fn start_review(&mut self, instructions: String, port: &mut Port) {
        let thread_id = self.thread.clone();
        if instructions.is_empty() {
            let params = calls::StartReview { thread_id, target: calls::UncommittedChanges {} };
            self.call(params, Call::StartReview, port);
        } else {
            let target = calls::Instructions { instructions };
            self.call(calls::StartCustomReview { thread_id, target }, Call::StartReview, port);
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
        turn.outcome = None;
        if turn.interrupting {
            self.interrupt(port);
        }
    }

    /// Ends our own thread's part of the turn.
    fn end_turn(&mut self, outcome: Outcome, port: &mut Port) {
        let Some(turn) = &mut self.turn else { return };
        turn.id = None;
        turn.outcome = Some(outcome);
        let thread = self.thread.clone();
        self.cancel_requests_of(Some(&thread), port);
        self.items.end_turn(&thread, port);
        self.end_turn_if_idle(port);
    }

    /// The turn outlasts our own thread's, so that an interrupt or a budget reaches sub-agents.
    fn end_turn_if_idle(&mut self, port: &mut Port) {
        if self.children.values().any(|child| child.turn.is_some()) {
            return;
        }
        let ended = self.turn.take_if(|turn| turn.outcome.is_some());
        let Some(Turn { outcome: Some(outcome), is_blocked, .. }) = ended else { return };
        if is_blocked && outcome.error().is_some() {
            port.emit(Event::Blocked);
        }
        port.emit(Event::TurnEnded(outcome));
        if self.guest.is_some() {
            return self.leave_soon(port);
        }
        self.settings.rerouted_model = None;
        self.confirm_next_mode(port);
        self.publish_settings(port);
    }

    fn waits_for_children(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.outcome.is_some())
    }

    fn input(&mut self, text: &str, port: &mut Port) -> Input {
        self.guest.iter_mut().for_each(|guest| guest.note_own_prompt(text));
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
        if self.waits_for_children() {
            let input = self.input(&text, port);
            let params =
                calls::StartTurn { thread_id: self.thread.clone(), input, ..Default::default() };
            return self.call(params, Call::Steer(text), port);
        }
        let Some(turn) = self.turn.as_ref().and_then(|turn| turn.id.clone()) else {
            self.images.clear();
            return port.emit(Event::NotSteered(text));
        };
        let input = self.input(&text, port);
        let params =
            calls::SteerTurn { thread_id: self.thread.clone(), expected_turn_id: turn, input };
        self.call(params, Call::Steer(text), port);
    }

    fn decline_with_note(&mut self, key: u64, note: String, port: &mut Port) {
        let Some(turn) = self.turn.as_ref().and_then(|turn| turn.id.clone()) else {
            self.answer(key, Some(Answer::Decline), port);
            return self.steer(note, port);
        };
        let input = self.input(&note, port);
        let params =
            calls::SteerTurn { thread_id: self.thread.clone(), expected_turn_id: turn, input };
        self.call(params, Call::Note(key, note), port);
    }

    fn interrupt(&mut self, port: &mut Port) {
        if let Some(turn) = &mut self.turn {
            turn.interrupting = true;
            if turn.outcome == Some(Outcome::Completed) {
                turn.outcome = Some(Outcome::Interrupted);
            }
        }
        let threads: Vec<String> = self.children.keys().chain([&self.thread]).cloned().collect();
        for thread in threads {
            self.interrupt_thread(thread, port);
        }
        self.cancel_requests_of(None, port);
        self.withdraw_async_questions(port);
    }

    fn interrupt_thread(&mut self, thread: String, port: &mut Port) {
        let turn = match self.children.get(&thread) {
            Some(child) => child.turn.clone(),
            None => self.turn.as_ref().and_then(|turn| turn.id.clone()),
        };
        match turn {
            Some(turn_id) => {
                let params = calls::InterruptTurn { thread_id: thread.clone(), turn_id };
                self.call(params, Call::Interrupt(thread), port);
            }
            None if self.items.has_command_in(&thread) => end_commands(&thread, port),
            None => {}
        }
    }
}

fn steered(call: u64, text: String, is_taken: bool, port: &mut Port) {
    if !is_taken {
        return port.emit(Event::NotSteered(text));
    }
    let (key, text) = (format!("steer {call}"), Text::Append(text));
    port.emit(Event::Prose { key, kind: Prose::Prompt, by: None, text });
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
        let sent = self.sent.remove(&call);
        if outcome.as_ref().is_err_and(replies::is_overloaded)
            && let Some(sent) = sent.filter(retries::Sent::may_be_repeated)
        {
            return self.retry_later(sent, waiting, port);
        }
        match (waiting, outcome) {
            (Call::Retry(waiting, sent), _) => self.send(sent, *waiting, port),
            (Call::Config, outcome) => {
                self.read_config(&reply_or_empty::<calls::ReadConfig>(outcome), port)
            }
            (Call::RuleFolder(folder), outcome) => self.read_rule_folder(&folder, outcome, port),
            (Call::RuleFile, outcome) => {
                self.read_rule_file(reply_or_empty::<calls::ReadFile>(outcome))
            }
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
            (Call::Models(pages), outcome) => {
                self.read_models(pages, reply_or_empty::<calls::ListModels>(outcome), port)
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
            (Call::Join, outcome) => self.joined(outcome, port),
            (Call::Leave, _) if self.turn.is_none() => self.leave(port),
            (Call::Leave, _) => {}
            (Call::ForkThread, Ok(result)) => self.opened(&calls::ForkThread::reply(&result), port),
            (Call::ForkThread, Err(fault)) => self.not_resumed(&fault, port),
            (Call::History, outcome) => {
                self.show_history(&reply_or_empty::<calls::ListTurns>(outcome), port)
            }
            (Call::List(earlier), Ok(result)) => {
                self.read_threads(earlier, calls::ListThreads::reply(&result), port);
            }
            (Call::Initialize | Call::StartThread | Call::List(_), Err(fault)) => {
                port.emit(Event::Broken(explain(&fault)));
            }
            (Call::Trial(trial), outcome) => {
                self.sandbox_tried(trial, sandbox::read_trial(outcome), port)
            }
            (Call::SetMode(mode, requester), outcome) => {
                self.mode_answered(mode, requester, outcome.err(), port)
            }
            (Call::PrepareReview { mode, instructions }, Ok(_)) => {
                self.settings.mode_taken(mode.as_deref());
                self.publish_settings(port);
                self.start_review(instructions, port);
            }
            (Call::StartTurn(mode) | Call::PrepareReview { mode, .. }, Err(fault)) => {
                self.settings.mode_not_taken(mode);
                self.end_turn(Outcome::Failed(explain(&fault)), port);
            }
            (Call::StartTurn(mode), Ok(result)) => {
                if mode.is_some() {
                    self.settings.mode_taken(mode.as_deref());
                    self.publish_settings(port);
                }
                self.turn_accepted(calls::StartTurn::reply(&result), port)
            }
            (Call::StartReview, Ok(result)) => {
                self.turn_accepted(calls::StartReview::reply(&result), port)
            }
            // A compaction's turn is named only by `turn/started`.
            (Call::Compact, Ok(_)) => {}
            (Call::StartReview | Call::Compact, Err(fault)) => {
                self.end_turn(Outcome::Failed(explain(&fault)), port);
            }
            (Call::Steer(text), outcome) => steered(call, text, outcome.is_ok(), port),
            (Call::Note(key, text), outcome) => {
                steered(call, text, outcome.is_ok(), port);
                self.answer(key, Some(Answer::Decline), port);
            }
            (Call::Interrupt(thread), outcome) => {
                end_commands(&thread, port);
                if let Err(fault) = outcome {
                    self.child_not_interrupted(&thread, &fault, port);
                }
            }
            (Call::Failure(number, cause), _) => {
                let is_open = |turn: &Turn| turn.number == number && turn.outcome.is_none();
                if self.turn.as_ref().is_some_and(is_open) {
                    self.end_turn(Outcome::Failed(cause), port);
                }
            }
        }
    }

    fn waits_longer(&mut self, call: u64, port: &mut Port) -> bool {
        self.waits_for_receipt(call, port)
    }

    fn lost(&mut self, port: &mut Port) {
        self.lose_connection(port);
    }

    fn intent(&mut self, intent: Intent, port: &mut Port) {
        let is_away = self.guest.as_ref().is_some_and(|guest| !guest.is_joined());
        if is_away && matches!(intent, Intent::Prompt(_)) {
            self.deferred.get_or_insert_default();
            self.join(port);
        }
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
            Intent::DeclineWithNote { key, note } => self.decline_with_note(key, note, port),
            Intent::Leave(_) => {}
        }
    }
}
