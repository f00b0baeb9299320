//! One session as a state machine: inputs in, effects out. It has no clock, task or disk.
//!
//! The hub calls [`Session::handle`] for each input. Before it commits, it calls
//! [`Session::advance`] and then [`Session::save`] on each session that has had input.

mod authorship;
mod card;
mod commands;
mod conduct;
mod driving;
mod effects;
mod errands;
mod folder_jobs;
mod going_back;
mod input;
mod inspection;
mod lineage;
mod outside;
mod parking;
mod partial;
mod queue;
mod quota;
mod record;
mod reports;
mod requests;
mod run;
mod settings;
mod shell_trail;
mod spend;
#[cfg(test)]
mod tests;
mod transitions;
mod turn;
mod view;
mod workspace;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

pub use self::authorship::NAMED_COMPANY;
pub use self::card::Viewer;
use self::conduct::Conduct;
use self::driving::Driving;
pub use self::effects::{Action, Effects, LaunchJob, Notification, Step};
pub use self::errands::{LookJob, RunJob};
use self::errands::{OwnCommand, PullWatch};
pub use self::folder_jobs::{
    CheckJob, CheckOutcome, FolderJob, FolderOutcome, Retract, ShipOrder, ShipOutcome, Task,
};
pub use self::going_back::{Bequest, RECAP_TITLE, Recall};
pub use self::input::{
    Client, Command, Input, Launched, PlannedEdits, Seed, Supervision, UserAnswer, Wake, Wish,
};
pub use self::inspection::{
    Breach, Facts, Finding, Inspected, InspectionJob, JudgeJob, Ruling, Site,
};
use self::lineage::Lineage;
pub use self::outside::Arrival;
use self::outside::Outside;
use self::parking::IdleClock;
use self::queue::Queue;
use self::quota::QuotaWatch;
use self::record::{Conversation, ConversationOrigin, Identity};
pub use self::record::{Lists, Record};
use self::requests::Requests;
pub use self::requests::record_decision;
use self::run::Run;
use self::settings::Settings;
pub use self::spend::DailySpend;
use self::spend::Spend;
use self::turn::{Turn, TurnLog};
use self::workspace::{StoredWorkspace, Workspace};
use super::caller::ReplyTo;
use crate::api::{Origin, Refusal, Update};
use crate::config::Followed;
use crate::cost::Meter;
use crate::journal::Write;
use crate::session::{Header, Level, Occurrence, Outcome, SessionId, State, Transcript, Work};

/// The most sessions that a hub keeps live.
pub const MAX_LIVE: usize = 256;
const PREVIEW_CHARS: usize = 120;

pub struct Session {
    identity: Identity,
    run: Run,
    turn: Turn,
    turns: TurnLog,
    conversation: Conversation,
    lineage: Lineage,
    settings: Settings,
    queue: Queue,
    requests: Requests,
    conduct: Conduct,
    workspace: Workspace,
    own_command: OwnCommand,
    pull_watch: PullWatch,
    spend: Spend,
    quota: QuotaWatch,
    driving: Driving,
    outside: Outside,
    transcript: Transcript,
    idle: IdleClock,
    waiters: Vec<(Until, ReplyTo<Header>)>,
    /// Each of these gets the command for the agent's own program, once our process has gone.
    hand_overs: Vec<(Vec<String>, ReplyTo<Vec<String>>)>,
    /// The agent runs in this client's environment. A session read from the journal has none.
    origin: Option<Arc<Origin>>,
    config: Followed,
    supervision: Supervision,
    /// The record and the header as they last went out.
    saved: Option<(Record, Header)>,
}

/// What a reply with the session's header waits for.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Until {
    /// The agent's program was found, or will not be.
    Launched,
    Started,
    NotBusy,
    /// This many turns have begun, and the last of them has ended.
    TurnOver(u32),
    Stopped,
    /// The worktree exists, or will not.
    WorktreeMade,
    Checked,
    /// No terminal has the session.
    Released,
}

impl Session {
    /// Makes a session and starts its agent. `reply` gets its header.
    pub fn create(
        seed: Seed,
        reply: ReplyTo<Header>,
        now: Timestamp,
        effects: &mut Effects,
    ) -> Result<Session, Refusal> {
        let Seed { id, name, agent, agent_args, cwd, project, root, thread, .. } = seed;
        let (checkout, group) = seed.worktree.unzip();
        let (meter, origin) = match thread {
            Some(_) => (Meter::adopted(), ConversationOrigin::Elsewhere),
            None => (Meter::default(), ConversationOrigin::Unused),
        };
        let topic = String::new();
        let work = Work { root, project, group, ..Work::default() };
        let record = Record {
            identity: Identity {
                id,
                name,
                topic,
                agent,
                agent_args,
                cwd,
                created_at: now,
                open: true,
                reviews: seed.reviews,
                ..Identity::default()
            },
            conversation: Conversation {
                is_adopted: thread.is_some(),
                thread,
                origin,
                ..Conversation::default()
            },
            workspace: StoredWorkspace { work, checkout, ..StoredWorkspace::default() },
            ..Record::default()
        };
        let mut session = Session {
            settings: Settings::new(seed.settings),
            spend: Spend::new(meter, seed.budget),
            supervision: seed.supervision,
            saved: None,
            ..Session::restore(record, Lists::default(), seed.client.config.clone())
        };
        let step = &mut session.step(now, effects);
        if let Some(prompt) = seed.prompt {
            commands::check_prompt(&prompt)?;
            session.queue.push(prompt, step)?;
        }
        if let Some(warning) = seed.warning {
            session.notice(Level::Warning, warning, step);
        }
        if let Some(bequest) = seed.bequest {
            session.inherit(bequest, step);
        }
        session.use_client(seed.client);
        session.start(step);
        session.waiters.push((Until::Launched, reply));
        Ok(session)
    }

    /// A session for a conversation that is new to us. [`Input::Arrived`] follows.
    pub fn for_arrival(
        id: SessionId,
        arrival: &Arrival,
        config: Followed,
        now: Timestamp,
    ) -> Session {
        let agent = arrival.terminal.native.to_string();
        // With its id in the name, it takes no name that a script knows or will ask for.
        let name = format!("{agent}-{id}");
        let identity = Identity { id, name, agent, created_at: now, ..Identity::default() };
        let mut record = Record { identity, ..Record::default() };
        record.outside.arrive(arrival.terminal.clone(), None);
        Session { saved: None, ..Session::restore(record, Lists::default(), config) }
    }

    /// A stored session, which has no process. It follows `config` until a client resumes it.
    pub fn restore(record: Record, lists: Lists, config: Followed) -> Session {
        let saved = record.clone();
        let turns = lists.checkpointed_turns.into_iter().map(|(_, turn)| turn).collect();
        let unrecorded = lists.unrecorded_turns.into_iter().map(|(number, ())| number).collect();
        let mut session = Session {
            identity: record.identity,
            run: record.failure.map_or(Run::Stopped, Run::Failed),
            turn: Turn::None,
            turns: record.turns,
            conversation: record.conversation,
            lineage: Lineage::restore(record.lineage, lists.turn_places),
            own_command: OwnCommand::default(),
            pull_watch: PullWatch::default(),
            settings: Settings::restore(record.settings),
            queue: Queue::restore(lists.queue),
            requests: Requests::with_rules(record.rules),
            conduct: Conduct::restore(record.conduct),
            workspace: Workspace::restore(record.workspace, turns, unrecorded),
            spend: Spend::restore(record.spend, lists.context_history),
            quota: QuotaWatch::restore(record.cut_by_quota),
            driving: Driving::default(),
            outside: record.outside,
            transcript: Transcript::new(record.items),
            idle: IdleClock::default(),
            waiters: Vec::new(),
            hand_overs: Vec::new(),
            origin: None,
            config,
            supervision: Supervision::default(),
            saved: None,
        };
        session.saved = Some((saved, session.header()));
        session
    }

    /// Restores a session, and finishes what a hub that died had left open. Its keepers have
    /// ended its agents.
    pub fn recover(
        record: Record,
        lists: Lists,
        config: Followed,
        now: Timestamp,
        effects: &mut Effects,
    ) -> Session {
        let (was_live, turn_started_at) = (record.state.is_live(), record.turn_started_at);
        let mut session = Session::restore(record, lists, config);
        let step = &mut session.step(now, effects);
        if was_live && session.is_outside() {
            session.let_go();
            return session;
        }
        if session.workspace.has_open_turn() {
            session.workspace.authorship.note_company("anyone, while the hub was down,".into());
        }
        if was_live {
            session.enter_unfinished_spend(step);
            step.write(Write::DrivingEnded { session: step.id, until: session.turns.last_heard() });
            let text = "The hub ended unexpectedly, which stopped this session";
            session.notice(Level::Warning, text, step);
        }
        if let Some(since) = turn_started_at {
            // The turn ended with the hub, about when the agent was last heard, and not now.
            let lasted = session.turns.heard_at.duration_since(since).max(SignedDuration::ZERO);
            session.turn = Turn::Interrupting { since: now - lasted };
            session.end_turn(Outcome::Interrupted, step);
        } else if session.workspace.has_open_turn() {
            session.workspace.end_turn();
        }
        session
    }

    fn step<'a>(&self, now: Timestamp, effects: &'a mut Effects) -> Step<'a> {
        Step { id: self.id(), source: self.outside.source(), now, effects }
    }

    /// Takes one input. Only a command can be refused.
    pub fn handle(
        &mut self,
        input: Input,
        now: Timestamp,
        effects: &mut Effects,
    ) -> Result<(), Refusal> {
        let is_history = self.is_outside()
            && matches!(self.run, Run::Starting(_))
            && matches!(input, Input::Agent(_) | Input::Tool(..));
        let now = self.outside.read_up_to().filter(|_| is_history).unwrap_or(now);
        let step = &mut self.step(now, effects);
        match input {
            Input::Command(_) if self.run == Run::Removed => return Err(Refusal::Removed(step.id)),
            _ if self.run == Run::Removed => {}
            Input::Command(command) => self.obey(*command, step)?,
            Input::Launched(launched) => self.launched(launched, step),
            Input::Agent(event) => self.hear(event, step),
            Input::Tool(call, edits) => self.hear_tool(*call, edits, step),
            Input::Asked(id, request) => self.hear_request(id, *request, step),
            Input::UserCommand(call) => self.transcript.tool(*call, None, now),
            Input::Judged(outcome) => self.judged(outcome, step),
            Input::Inspected(inspection) => self.inspected(inspection, step),
            Input::PartWritten(id, written) => self.part_written(id, written, step),
            Input::FolderJobEnded(outcome) => self.folder_job_ended(*outcome, step),
            Input::CheckEnded(outcome) => self.check_ended(&outcome, step),
            Input::Ran(ran) => self.own_command.ended(ran, step),
            Input::PullRequestSeen(found) => {
                self.pull_watch.looked(now);
                self.workspace.note_pull_request(found);
            }
            Input::CommandsRun(running) => self.looked_for_commands(running, step),
            Input::ConfigChanged(config) => self.config = config,
            Input::Company(who) => self.workspace.authorship.note_company(who),
            Input::CheckedOut(branch) => self.identity.branch = branch,
            Input::Recheck => self.requests.recheck(),
            Input::Rejudge => self.requests.rejudge(),
            Input::AddRules(rules) => self.requests.add_rules(rules),
            Input::Listed(viewer) => self.requests.note_listed(viewer),
            Input::ClientGone(client) => {
                self.waiters.retain(|(_, reply)| reply.caller.client != client);
                if self.supervision.tied_to.take_if(|tied| *tied == client).is_some() {
                    self.stop(true, step);
                }
            }
            Input::Arrived(arrival) => self.arrived(*arrival, step),
            Input::Unwatched if self.is_watched() => self.stop(false, step),
            Input::Unwatched => {}
            Input::HubStopping => self.stop(self.supervision.tied_to.is_some(), step),
        }
        Ok(())
    }

    /// Does all that the session's state and the time call for, and answers those who waited.
    pub fn advance(&mut self, day: &DailySpend, now: Timestamp, effects: &mut Effects) {
        let step = &mut self.step(now, effects);
        if self.run != Run::Removed {
            self.enforce_budgets(day, step);
            self.advance_run(step);
            self.workspace.advance(&self.identity.cwd, &self.config, step);
            self.release_prompt(step);
            self.requests.advance(step);
            let watched =
                self.workspace.work().pull_request.as_ref().filter(|_| self.identity.open);
            self.pull_watch.advance(watched, self.workspace.origin(), step);
        }
        if !self.run.is_stopping() {
            for (command, reply) in std::mem::take(&mut self.hand_overs) {
                step.reply(reply, Ok(command));
            }
        }
        for (until, reply) in std::mem::take(&mut self.waiters) {
            if self.run == Run::Removed {
                step.reply(reply, Err(Refusal::Removed(step.id)));
            } else if self.has_reached(until) {
                step.reply(reply, Ok(self.header()));
            } else {
                self.waiters.push((until, reply));
            }
        }
    }

    /// Writes and publishes what has changed since the last call.
    pub fn save(&mut self, now: Timestamp, effects: &mut Effects) {
        if self.run == Run::Removed {
            return;
        }
        let id = self.id();
        let step = &mut self.step(now, effects);
        let changes = self.transcript.take_changes();
        if !changes.is_empty() {
            for change in &changes {
                step.write(Write::Part { session: id, change: change.clone() });
            }
            step.publish(Update::Changes { session: id, changes });
        }
        let (record, header) = (self.record(), self.header());
        let (old_record, old_header) = self.saved.take().unzip();
        let name = &header.name;
        if old_record.as_ref().is_none_or(|old| old.identity.name != *name) {
            let project = header.work.project.display().to_string();
            step.write(Write::Spender { session: id, name: name.clone(), project });
        }
        let is_new_state = old_record.as_ref().is_none_or(|old| old.state != record.state);
        if is_new_state && record.state != State::Stopping {
            step.log(Occurrence::State { state: record.state });
        }
        if old_record.as_ref() != Some(&record) {
            // The next hub reads the open sessions, and must find any that it has to recover.
            let open = header.open
                || record.was_at_work()
                || self.workspace.has_open_turn()
                || self.workspace.tasks.has_unfinished_change();
            let text = serde_json::to_string(&record).unwrap_or_default();
            step.write(Write::Session { id, name: name.clone(), open, record: text });
        }
        if old_header.as_ref() != Some(&header) {
            step.publish(Update::Header(Box::new(header.clone())));
        }
        self.saved = Some((record, header));
    }
}

/// The start of a text, on one line.
pub fn preview(text: &str) -> String {
    let words = text.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    let mut start = words.flat_map(str::chars);
    let mut line: String = start.by_ref().take(PREVIEW_CHARS).collect();
    line.extend(start.next().map(|_| '…'));
    line
}
