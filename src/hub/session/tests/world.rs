//! Stand-ins for all that surrounds a session: the journal, the agent, the workers and the clients.
//! Each asserts what it may expect of the session.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;

use super::super::run::Run;
use super::super::turn::Turn;
use super::super::*;
use crate::agent::Order;
use crate::api::{Access, Changes, Ran, Rewind, Seen, Ship, Shipment, Undo};
use crate::cost::{Budget, Counted, Report, Tokens};
use crate::hub::caller::{Caller, ClientId};
use crate::hub::outbox::{Outbox, Released};
use crate::journal::List;
use crate::rules::{self, Pattern, Place, Rule};
use crate::session::{
    AgentMode, Answer, ApprovalId, Ask, Asks, Choice, Decider, Deed, Effect, Event, Exit, Intent,
    ModeKind, Native, Request, SessionId, Terminal, Tool, ToolCall, ToolKind, ToolStatus, Warning,
};
use crate::worktree::{self, Checkout, Comparison, Retraction};

#[derive(Clone, Debug)]
pub enum Move {
    User(UserMove),
    Agent(AgentMove),
    /// `luck` decides how the job ends.
    FinishJob {
        which: usize,
        luck: u8,
    },
    PassSeconds(i64),
}

#[derive(Clone, Debug)]
pub enum UserMove {
    Send {
        steer: bool,
        wake: bool,
    },
    Answer {
        which: usize,
        accepts: bool,
        revision: u32,
    },
    SetMode(&'static str),
    SetBudget(Option<u64>),
    Stop {
        close: bool,
    },
    Resume {
        afresh: bool,
    },
    Interrupt,
    Switch,
    Wait,
    Unqueue,
    Diff,
    Undo,
    Rewind {
        back: u32,
        keeps_files: bool,
    },
    RunCommand,
    Merge,
    Check,
    AddRule,
    Remove,
    HandOver,
    Hide,
    OpenInTerminal,
    StopWatching,
    /// The client disconnects, and another takes its place.
    Leave,
}

#[derive(Clone, Debug)]
pub enum AgentMove {
    /// The agent does what a well-behaved one would do next.
    Proceed,
    Ask {
        is_edit: bool,
    },
    AnswerSetting {
        takes: bool,
    },
    Withdraw,
    BeginTurn,
    FailTurn,
    Spend,
    ClaimEdits,
    RunUnasked,
    NeedRestart,
    LoseConnection,
    Break,
    Exit,
}

#[derive(Default)]
struct Agent {
    is_launched: bool,
    is_in_terminal: bool,
    is_ready: bool,
    is_leaving: bool,
    in_turn: bool,
    /// The running turn is one of our prompts.
    is_prompted: bool,
    is_interrupted: bool,
    open_requests: Vec<ApprovalId>,
    settings: VecDeque<(String, String)>,
    late_steers: Vec<String>,
}

/// What a crash would leave.
#[derive(Default)]
struct Stored {
    record: Option<String>,
    lists: BTreeMap<(List, u32), String>,
    asked: BTreeSet<ApprovalId>,
    decided: BTreeSet<ApprovalId>,
    /// The user or one of their rules has decided these.
    meant: BTreeSet<ApprovalId>,
    prompts: usize,
}

impl Stored {
    fn list<T: DeserializeOwned>(&self, wanted: List) -> Vec<(u32, T)> {
        let entries = self.lists.iter().filter(|((list, _), _)| *list == wanted);
        entries.map(|((_, number), json)| (*number, serde_json::from_str(json).unwrap())).collect()
    }
}

pub struct World {
    session: Session,
    outbox: Outbox,
    now: Timestamp,
    stored: Stored,
    agent: Option<Agent>,
    jobs: Vec<Action>,
    client: ClientId,
    calls: u64,
    unanswered: BTreeSet<Caller>,
    requests: u32,
    answered: BTreeSet<ApprovalId>,
    prompts_heard: usize,
    has_asked_for_edits: bool,
    reached: BTreeSet<String>,
}

const ID: SessionId = SessionId(1);

fn variant(value: &impl Debug) -> String {
    format!("{value:?}").chars().take_while(char::is_ascii_alphabetic).collect()
}

fn client() -> Client {
    static CONFIG: std::sync::LazyLock<Followed> =
        std::sync::LazyLock::new(|| Followed::unread(Path::new("/config.toml")));
    let origin = Origin { env: Vec::new(), folder: "/".into(), config: CONFIG.path.clone() };
    Client { origin: Arc::new(origin), config: CONFIG.clone() }
}

fn wake() -> Wake {
    Wake { client: client(), name: "one".into(), has_room: true, thread_holder: None }
}

fn deny_rule() -> Rule {
    Rule::new(rules::Action::Deny, Pattern::Command("rm".into()))
}

impl World {
    /// `folder` is 0 for a plain one, 1 for a repository and 2 for a worktree.
    pub fn new(folder: u8) -> World {
        let seed = Seed {
            id: ID,
            name: "one".into(),
            agent: "claude".into(),
            agent_args: Vec::new(),
            settings: BTreeMap::new(),
            cwd: "/project".into(),
            project: "/project".into(),
            root: (folder > 0).then(|| "/project".into()),
            worktree: (folder > 1).then(|| (Checkout::default(), ID)),
            thread: None,
            prompt: None,
            budget: Budget::default(),
            supervision: Supervision::default(),
            client: client(),
            warning: None,
            bequest: None,
            reviews: None,
        };
        let (now, mut outbox) = (Timestamp::UNIX_EPOCH, Outbox::default());
        let caller = Caller { client: ClientId(0), call: 0 };
        let session = Session::create(seed, caller.expecting(), now, &mut outbox.effects).unwrap();
        outbox.expect(caller, Access::Change);
        let mut world = World {
            session,
            outbox,
            now,
            stored: Stored::default(),
            agent: None,
            jobs: Vec::new(),
            client: caller.client,
            calls: 0,
            unanswered: BTreeSet::from([caller]),
            requests: 0,
            answered: BTreeSet::new(),
            prompts_heard: 0,
            has_asked_for_edits: false,
            reached: BTreeSet::new(),
        };
        world.flush(true);
        world
    }

    pub fn agent_is_in_turn(&self) -> bool {
        self.agent.as_ref().is_some_and(|agent| agent.in_turn)
    }

    pub fn agent_was_interrupted(&self) -> bool {
        self.agent.as_ref().is_some_and(|agent| agent.is_interrupted)
    }

    fn tell(&mut self, input: Input) {
        self.session.handle(input, self.now, &mut self.outbox.effects).unwrap();
        self.note_state();
    }

    fn note_state(&mut self) {
        let Session { run, turn, requests, .. } = &self.session;
        assert!(!turn.is_under_way() || run.process().is_some(), "{turn:?} while {run:?}");
        let listens = run.takes_orders() || matches!(run, Run::Starting(_));
        assert!(requests.is_empty() || listens, "a request is open while {run:?}");
        let is_interrupting = matches!(turn, Turn::Interrupting { .. });
        assert!(requests.is_empty() || !is_interrupting, "a request outlived an interrupt");
        self.reached.extend([format!("Run::{}", variant(run)), format!("Turn::{}", variant(turn))]);
    }

    pub fn make(&mut self, one: &Move) {
        match one.clone() {
            Move::User(one) => self.user(one),
            Move::Agent(one) => self.agent(one),
            Move::FinishJob { .. } if self.jobs.is_empty() => {}
            Move::FinishJob { which, luck } => {
                let job = self.jobs.remove(which % self.jobs.len());
                self.tell(finish(job, luck));
            }
            Move::PassSeconds(seconds) => self.now += SignedDuration::from_secs(seconds),
        }
    }

    fn user(&mut self, one: UserMove) {
        self.calls += 1;
        let caller = Caller { client: self.client, call: self.calls };
        let access = match one {
            UserMove::Stop { .. } | UserMove::Interrupt => Access::Halt,
            UserMove::Wait | UserMove::Diff | UserMove::Leave => Access::Read,
            _ if self.outbox.trouble().is_some() => return,
            _ => Access::Change,
        };
        let command = match one {
            UserMove::Send { steer, wake: wakes } => Command::Send {
                reply: caller.expecting(),
                text: format!("prompt {}", self.calls),
                steer,
                wake: wakes.then(wake),
                day: DailySpend::default(),
            },
            UserMove::Answer { which, accepts, revision } => {
                let open = self.session.header().pending;
                Command::Answer(UserAnswer {
                    reply: caller.expecting(),
                    id: open.get(which % open.len().max(1)).copied().unwrap_or(ApprovalId(1)),
                    seen: Seen::Revision(revision),
                    answer: if accepts { Answer::Choose(0) } else { Answer::Decline },
                    note: Some("a note".into()),
                    part: None,
                    by: Decider::CommandLine,
                    family: Default::default(),
                })
            }
            UserMove::SetMode(mode) => {
                self.has_asked_for_edits |= mode == "edits";
                Command::Set {
                    reply: caller.expecting(),
                    control: "mode".into(),
                    value: mode.into(),
                }
            }
            UserMove::SetBudget(tokens) => Command::SetBudget {
                reply: caller.expecting(),
                budget: Budget { usd: None, tokens },
            },
            UserMove::Stop { close } => Command::Stop { reply: caller.expecting(), close },
            UserMove::Resume { afresh } => {
                Command::Resume { reply: caller.expecting(), wake: wake(), afresh }
            }
            UserMove::Interrupt => Command::Interrupt(caller.expecting()),
            UserMove::Switch => {
                Command::Switch { reply: caller.expecting(), wake: wake(), agent: "gemini".into() }
            }
            UserMove::Wait => Command::Wait(caller.expecting()),
            UserMove::Unqueue => Command::Unqueue(caller.expecting()),
            UserMove::Diff => Command::Diff { reply: caller.expecting(), turn: None },
            UserMove::Undo | UserMove::Rewind { .. } => Command::Retract {
                reply: caller.expecting(),
                wish: match one {
                    UserMove::Rewind { back, keeps_files } => {
                        let turn = self.session.turns.count.saturating_sub(back);
                        Wish::Rewind(Rewind {
                            turn,
                            keeps_files,
                            recap: "A recap".into(),
                            applies: true,
                        })
                    }
                    _ => Wish::Undo(Undo { turn: None, redo: false, applies: true }),
                },
                remarks: Vec::new(),
                client: client(),
            },
            UserMove::RunCommand => Command::Run {
                reply: caller.expecting(),
                command: "ls".into(),
                origin: client().origin,
            },
            UserMove::Merge => {
                let ship = Ship { what: Shipment::Merge, message: None, applies: true, seen: None };
                Command::Ship { reply: caller.expecting(), ship, client: client() }
            }
            UserMove::Check => Command::Check {
                reply: caller.expecting(),
                command: "make".into(),
                origin: client().origin,
            },
            UserMove::Remove => Command::Remove(caller.expecting()),
            UserMove::HandOver => Command::HandOver(caller.expecting()),
            UserMove::Hide => Command::Hide(caller.expecting()),
            UserMove::OpenInTerminal => return self.open_in_terminal(),
            UserMove::StopWatching => return self.tell(Input::Unwatched),
            UserMove::AddRule => return self.tell(Input::AddRules(vec![deny_rule()])),
            UserMove::Leave => {
                let gone = std::mem::replace(&mut self.client, ClientId(self.calls));
                self.outbox.forget_client(gone);
                self.unanswered.retain(|caller| caller.client != gone);
                return self.tell(Input::ClientGone(gone));
            }
        };
        let replies = self.outbox.effects.replies.len();
        let input = Input::Command(Box::new(command));
        match self.session.handle(input, self.now, &mut self.outbox.effects) {
            Ok(()) => {
                self.outbox.expect(caller, access);
                self.unanswered.insert(caller);
            }
            Err(refusal) => {
                assert_eq!(self.outbox.effects.replies.len(), replies, "refused, and answered too");
                self.reached.insert(format!("Refusal::{}", variant(&refusal)));
            }
        }
        self.note_state();
    }

    fn open_in_terminal(&mut self) {
        let was_live = self.session.is_live();
        self.tell(Input::Arrived(Box::new(Arrival {
            terminal: Terminal { native: Native::Codex, process: None, pane: None },
            thread: "t".into(),
            cwd: "/project".into(),
            project: "/project".into(),
            root: None,
            place: Arc::new(Place::new(Path::new("/project"), None, &[], true)),
        })));
        if !was_live && self.session.is_watched() {
            let terminal = Agent { is_launched: true, is_in_terminal: true, ..Agent::default() };
            assert!(self.agent.replace(terminal).is_none(), "a second writer");
            self.reached.insert("in a terminal".into());
        }
    }

    fn agent(&mut self, one: AgentMove) {
        let Some(agent) = &mut self.agent else { return };
        let mode = |name: &str, kind| {
            Event::Mode(AgentMode {
                name: name.into(),
                label: None,
                asks: Asks::EditsAndCommands,
                kind,
            })
        };
        let events = match one {
            AgentMove::Exit | AgentMove::Proceed
                if agent.is_leaving || matches!(one, AgentMove::Exit) =>
            {
                self.agent = None;
                vec![Event::Exited { cause: "It exited".into() }]
            }
            _ if !agent.is_launched => {
                agent.is_launched = true;
                let place = Arc::new(Place::new(Path::new("/project"), None, &[], true));
                self.tell(Input::Launched(Launched {
                    place,
                    fallback: None,
                    root: None,
                    warnings: Vec::new(),
                }));
                vec![Event::Spawned { pid: 7 }]
            }
            AgentMove::Proceed if !agent.is_ready => {
                agent.is_ready = true;
                let ready = Event::Ready {
                    thread: "t".into(),
                    version: None,
                    resumable: true,
                    meters_mid_turn: true,
                };
                vec![mode("default", ModeKind::Asking), ready]
            }
            AgentMove::Break => {
                agent.is_leaving = true;
                vec![Event::Broken("It broke".into())]
            }
            AgentMove::Ask { is_edit } => {
                self.requests += 1;
                let id = ApprovalId(self.requests);
                agent.open_requests.push(id);
                return self.tell(Input::Asked(id, Box::new(request(id, is_edit))));
            }
            _ if !agent.is_ready => return,
            AgentMove::Proceed | AgentMove::AnswerSetting { .. } if !agent.settings.is_empty() => {
                let (control, value) = agent.settings.pop_front().unwrap();
                match one {
                    AgentMove::AnswerSetting { takes: false } => {
                        vec![Event::NotSet { control, value, cause: "No".into() }]
                    }
                    _ => vec![Event::Set { control, value }],
                }
            }
            AgentMove::Proceed | AgentMove::FailTurn if agent.in_turn => {
                let mut events = Vec::from_iter(agent.late_steers.drain(..).map(Event::NotSteered));
                events
                    .extend(agent.open_requests.drain(..).map(|id| Event::Withdrawn(id.0.into())));
                events.extend(match one {
                    AgentMove::FailTurn => {
                        vec![Event::Blocked, Event::TurnEnded(Outcome::Failed("Quota".into()))]
                    }
                    _ if agent.is_interrupted => vec![Event::TurnEnded(Outcome::Interrupted)],
                    _ => vec![Event::Mark("m".into()), Event::TurnEnded(Outcome::Completed)],
                });
                agent.in_turn = false;
                agent.is_prompted = false;
                agent.is_interrupted = false;
                events
            }
            AgentMove::BeginTurn if !agent.in_turn => {
                agent.in_turn = true;
                vec![Event::TurnStarted]
            }
            AgentMove::Withdraw => {
                Vec::from_iter(agent.open_requests.pop().map(|id| Event::Withdrawn(id.0.into())))
            }
            AgentMove::Spend => {
                let counted = Counted::Added(Tokens { input: 100, ..Tokens::default() });
                vec![Event::Usage(Box::new(Report { counted, ..Report::default() }))]
            }
            AgentMove::ClaimEdits => {
                let claim = Event::Set { control: "mode".into(), value: "edits".into() };
                vec![claim, mode("edits", ModeKind::Asking), mode("edits", ModeKind::Unknown)]
            }
            AgentMove::RunUnasked => {
                self.calls += 1;
                let tool =
                    Tool { kind: ToolKind::Run, status: ToolStatus::Done, ..Tool::default() };
                let deed = Deed { command: Some("rm x".into()), ..Deed::default() };
                let call =
                    ToolCall { key: self.calls.to_string(), tool, deed, ..ToolCall::default() };
                return self.tell(Input::Tool(Box::new(call), None));
            }
            AgentMove::NeedRestart => vec![Event::NeedsRestart],
            AgentMove::LoseConnection => {
                agent.is_ready = false;
                agent.settings.clear();
                vec![Event::Reconnecting("It dropped".into())]
            }
            _ => return,
        };
        for event in events {
            self.tell(Input::Agent(event));
        }
    }

    pub fn flush(&mut self, succeeds: bool) {
        self.session.advance(&DailySpend::default(), self.now, &mut self.outbox.effects);
        self.session.save(self.now, &mut self.outbox.effects);
        self.note_state();
        let is_stored = succeeds || self.outbox.effects.writes.is_empty();
        let Released { actions, replies, .. } = if is_stored {
            self.store();
            self.outbox.committed()
        } else {
            self.outbox.failed("The disk is full.".into())
        };
        for (_, action) in actions {
            self.perform(action);
        }
        for reply in replies {
            assert!(self.unanswered.remove(&reply.caller), "a second reply: {reply:?}");
            self.reached
                .extend(reply.outcome.err().map(|why| format!("Refusal::{}", variant(&why))));
        }
        assert!(is_stored || self.unanswered.is_empty(), "a caller waits on a full disk");
        assert_eq!(self.agent.is_some(), self.session.has_process(), "{:?}", self.session.run);
        let is_interrupting = matches!(self.session.turn, Turn::Interrupting { .. });
        if is_stored && is_interrupting && self.session.run.is_ready() && self.agent_is_in_turn() {
            assert!(self.agent_was_interrupted(), "the interrupt never reached the agent");
        }
    }

    fn store(&mut self) {
        let stored = &mut self.stored;
        for write in &self.outbox.effects.writes {
            match write {
                Write::Session { record, .. } => stored.record = Some(record.clone()),
                Write::Entry { list, number, value: Some(json), .. } => {
                    stored.lists.insert((*list, *number), json.clone());
                }
                Write::Entry { list, number, value: None, .. } => {
                    assert!(stored.lists.remove(&(*list, *number)).is_some());
                }
                Write::Asked { id, .. } => {
                    assert!(!stored.decided.contains(id), "request {id} was opened again");
                    stored.asked.insert(*id);
                }
                Write::Decided { id, decision, .. } => {
                    assert!(stored.asked.contains(id), "request {id} was never recorded");
                    assert!(stored.decided.insert(*id), "request {id} was decided twice");
                    assert!(decision.by != Decider::EditsMode || self.has_asked_for_edits);
                    if matches!(decision.by, Decider::CommandLine | Decider::Rule(_)) {
                        stored.meant.insert(*id);
                    }
                    self.reached.insert(format!("by {}", variant(&decision.by)));
                }
                Write::Event { event, .. } => {
                    stored.prompts +=
                        usize::from(matches!(event.occurrence, Occurrence::Prompt { .. }));
                }
                Write::Remove(_) => stored.record = None,
                Write::Fact { .. }
                | Write::Spender { .. }
                | Write::Part { .. }
                | Write::DrivingBegan { .. }
                | Write::DrivingEnded { .. }
                | Write::Spend(_) => {}
            }
        }
    }

    fn perform(&mut self, action: Action) {
        match action {
            Action::Launch(_) => {
                assert!(self.agent.replace(Agent::default()).is_none(), "a second process");
            }
            Action::Order(order) => self.hear_order(order),
            Action::Notify(_)
            | Action::CancelCheck
            | Action::CancelRun
            | Action::CancelFolderCommand => {}
            job => {
                let is_alike = |other: &Action| variant(other) == variant(&job);
                let is_alone = matches!(job, Action::Judge(_)) || !self.jobs.iter().any(is_alike);
                assert!(is_alone, "two jobs of one kind at once: {job:?}");
                self.jobs.push(job);
            }
        }
    }

    fn hear_order(&mut self, order: Order) {
        let Some(agent) = self.agent.as_mut().filter(|agent| !agent.is_leaving) else { return };
        match order {
            Order::Stop => agent.is_leaving = true,
            Order::Do(Intent::Prompt(_)) => {
                self.prompts_heard += 1;
                assert!(self.prompts_heard <= self.stored.prompts, "a prompt went out unstored");
                assert!(agent.is_launched && !agent.is_prompted, "a prompt in the last one's turn");
                agent.in_turn = true;
                agent.is_prompted = true;
                agent.is_interrupted = false;
            }
            Order::Do(Intent::Answer { key, .. }) => {
                let id = ApprovalId(key as u32);
                assert!(self.stored.decided.contains(&id), "answer {id} went out unstored");
                assert!(self.answered.insert(id), "request {id} was answered twice");
                assert!(
                    !agent.is_in_terminal || self.stored.meant.contains(&id),
                    "we answered {id} alone"
                );
                agent.open_requests.retain(|open| *open != id);
            }
            Order::Do(Intent::Set { .. }) if agent.is_in_terminal => {
                panic!("a guest set something")
            }
            Order::Do(Intent::Interrupt) => agent.is_interrupted = agent.in_turn,
            Order::Do(Intent::Set { control, value }) => agent.settings.push_back((control, value)),
            Order::Do(Intent::Steer { text, .. }) => agent.late_steers.push(text),
            Order::Do(Intent::Attach(_) | Intent::DeclineWithNote { .. } | Intent::Leave(_)) => {}
        }
    }

    /// Stops the hub, lets all that is under way end, and returns what this world has reached.
    pub fn wind_up(mut self) -> BTreeSet<String> {
        self.tell(Input::HubStopping);
        self.flush(true);
        for _ in 0..1000 {
            if self.agent.is_none() && self.jobs.is_empty() {
                break;
            }
            self.make(&Move::FinishJob { which: 0, luck: 1 });
            self.make(&Move::Agent(AgentMove::Proceed));
            self.flush(true);
        }
        assert!(self.session.is_removed() || !self.session.is_in_use(), "{:?}", self.session.run);
        assert_eq!(self.unanswered, BTreeSet::new(), "callers with no reply");
        assert_eq!(self.stored.decided.len(), self.requests as usize, "requests with no answer");
        if let Some(record) = &self.stored.record {
            let lists = Lists {
                queue: self.stored.list(List::QueuedPrompts),
                checkpointed_turns: self.stored.list(List::CheckpointedTurns),
                unrecorded_turns: self.stored.list(List::UnrecordedTurns),
                context_history: self.stored.list(List::ContextHistory),
                turn_places: self.stored.list(List::TurnPlaces),
            };
            let restored =
                Session::restore(serde_json::from_str(record).unwrap(), lists, client().config);
            assert_eq!(restored.header(), self.session.header());
        }
        self.reached
    }
}

fn request(id: ApprovalId, is_edit: bool) -> Request {
    Request {
        key: id.0.into(),
        ask: match is_edit {
            true => Ask::Edit { paths: vec!["file".into()] },
            false => Ask::Command { command: "make".into(), cwd: None },
        },
        choices: vec![Choice { label: "Yes".into(), effect: Effect::AllowOnce }],
        ..Request::default()
    }
}

fn finish(job: Action, luck: u8) -> Input {
    let fails = luck.is_multiple_of(16);
    match job {
        Action::Inspect(_) if luck == 0 => Input::Inspected(Err("a bug".into())),
        Action::Inspect(job) => {
            Input::Inspected(Ok(job.subjects.iter().map(|one| finding(one, luck)).collect()))
        }
        Action::Judge(job) => Input::Judged(Ok(
            (luck % 2 == 1).then(|| Breach { title: job.title, rules: vec![deny_rule()] })
        )),
        Action::LookForCommands(_) => Input::CommandsRun(fails),
        Action::Run(job) => {
            Input::Ran(Ran { command: job.command, exit: Exit::Code(0), output: String::new() })
        }
        Action::Check(_) if fails => Input::CheckEnded(CheckOutcome::FolderGone),
        Action::Check(_) => Input::CheckEnded(CheckOutcome::Ran { exit: Exit::Code(0), millis: 1 }),
        Action::Folder(job) => Input::FolderJobEnded(Box::new(folder_outcome(*job, fails))),
        other => panic!("{other:?} is no job"),
    }
}

fn finding(subject: &Inspected, luck: u8) -> Finding {
    let is_edit = matches!(subject.request.ask, Ask::Edit { .. });
    let facts = match &subject.known {
        Some(_) if is_edit && luck.is_multiple_of(3) => {
            Arc::new(Facts { warnings: vec![Warning::Stale], ..Facts::default() })
        }
        known => known.clone().unwrap_or_default(),
    };
    let action = match luck % 8 {
        0 => rules::Action::Allow,
        1 => rules::Action::Deny,
        _ => rules::Action::Ask,
    };
    let verdict = rules::Verdict { action, rules: Vec::new(), reason: String::new() };
    let suggestions = Vec::new();
    let ruling = Ruling {
        verdict,
        suggestions,
        is_ordinary_edit: is_edit,
        may_be_denied_by: None,
        mistake: None,
    };
    let ruling = subject.wants_ruling.then_some(ruling);
    Finding { id: subject.id, facts, files: Vec::new(), ruling, clashes: Vec::new() }
}

fn folder_outcome(job: FolderJob, fails: bool) -> FolderOutcome {
    fn unless<T>(fails: bool, value: T) -> Result<T, String> {
        if fails { Err("git failed".into()) } else { Ok(value) }
    }
    match job.task {
        Task::WarmUp => FolderOutcome::WarmedUp,
        Task::HoldPrompt => panic!("this task needs no worker"),
        Task::BeginTurn { number, began } => {
            assert_eq!(job.history.open, None, "the last turn's checkpoint would be overwritten");
            let turn = worktree::Turn { number, began, ..Default::default() };
            FolderOutcome::TurnBegun { number, turn: unless(fails, turn) }
        }
        Task::EndTurn => {
            let files = BTreeMap::from([(PathBuf::from("file"), [None, None])]);
            FolderOutcome::TurnEnded(unless(
                fails,
                (Comparison { files, ..Default::default() }, None),
            ))
        }
        Task::Measure | Task::Recover(_) => {
            FolderOutcome::Measured(unless(fails, Default::default()))
        }
        Task::DropCheckpoints(reply) => FolderOutcome::CheckpointsDropped(reply, unless(fails, ())),
        Task::MakeWorktree => {
            let checkout = Checkout { exists: true, ..job.history.checkout.unwrap() };
            FolderOutcome::WorktreeMade(unless(fails, (checkout, Vec::new())))
        }
        Task::SetUpWorktree => {
            FolderOutcome::WorktreeSetUp { copied: Some(Vec::new()), outcome: unless(fails, ()) }
        }
        Task::TidyWorktree => FolderOutcome::WorktreeTidied { kept: unless(fails, ()).err() },
        Task::DeleteCheckpoints(reply) => {
            FolderOutcome::CheckpointsDeleted(reply, unless(fails, ()))
        }
        Task::Diff { reply, .. } => FolderOutcome::Diffed(reply, unless(fails, Changes::default())),
        Task::NameBranch(task) => FolderOutcome::BranchNamed(unless(fails, task)),
        Task::Retract { reply, what, .. } => {
            let done = match what {
                Retract::Rewind { turn, .. } => unless(fails, Retraction::Rewind(turn)),
                _ => job.history.pick(None, false).map(|turn| Retraction::Undo(turn.number)),
            };
            FolderOutcome::Retracted(reply, done.map(|done| (Changes::default(), Some(done))))
        }
        Task::Ship(reply, _) => {
            let merged = unless(fails, "Merged".into()).ok();
            let outcome = ShipOutcome {
                commit: None,
                allowed_hooks: Vec::new(),
                merged,
                pull_request: None,
                reply: unless(fails, Default::default()),
            };
            FolderOutcome::Shipped(reply, Box::new(outcome))
        }
    }
}
