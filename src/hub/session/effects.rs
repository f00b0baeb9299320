//! All that a session can ask of the hub. Effects are data: the hub stores, then performs them.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::errands::{LookJob, RunJob};
use super::folder_jobs::{CheckJob, FolderJob};
use super::inspection::{InspectionJob, JudgeJob};
use super::partial::PartJob;
use crate::agent::{Opening, Order};
use crate::api::{Origin, Refusal, Update};
use crate::cost::Totals;
use crate::hub::caller::{Reply, ReplyTo};
use crate::journal::{List, Write};
use crate::session::{Intent, LoggedEvent, Occurrence, Provenance, Reading, SessionId, Terminal};

#[derive(Default)]
pub struct Effects {
    pub writes: Vec<Write>,
    pub updates: Vec<Update>,
    pub actions: Vec<(SessionId, Action)>,
    pub replies: Vec<Reply>,
    /// The sum of the ledger entries that the day's total does not hold yet.
    pub spent: Totals,
    /// What agents have said of their quota, and the hub has not taken in yet.
    pub readings: Vec<Reading>,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// Starts the agent. Whatever happens, its last event is `Exited`.
    Launch(Box<LaunchJob>),
    Order(Order),
    Inspect(Box<InspectionJob>),
    Judge(Box<JudgeJob>),
    WritePart(Box<PartJob>),
    /// Asks whether the agent with this process id has a command running.
    LookForCommands(u32),
    Folder(Box<FolderJob>),
    /// Ends the set-up, the hook or the push that the running task waits for.
    CancelFolderCommand,
    Check(Box<CheckJob>),
    CancelCheck,
    Run(Box<RunJob>),
    CancelRun,
    LookAtPullRequest(Box<LookJob>),
    Notify(Box<Notification>),
}

#[derive(Clone, Debug)]
pub struct LaunchJob {
    pub agent: String,
    pub agent_args: Vec<String>,
    pub origin: Arc<Origin>,
    pub opening: Opening,
    pub in_worktree: bool,
    /// This terminal had the conversation last, and must have let go of it.
    pub taken_from: Option<Terminal>,
}

/// A run of the user's own command for being told.
#[derive(Clone, Debug)]
pub struct Notification {
    pub command: Vec<String>,
    pub origin: Arc<Origin>,
    pub fields: NotificationFields,
}

/// The command gets these fields as variables and as JSON, so their names are public.
#[derive(Clone, Debug, Serialize)]
pub struct NotificationFields {
    pub event: Alert,
    pub session: String,
    pub name: String,
    pub agent: String,
    pub cwd: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Alert {
    Waiting,
    Finished,
    Failed,
    Budget,
    Denied,
}

/// One step of one session: the time, and the place for its effects.
pub struct Step<'a> {
    pub id: SessionId,
    pub source: Provenance,
    pub now: Timestamp,
    pub effects: &'a mut Effects,
}

impl Step<'_> {
    pub fn write(&mut self, write: Write) {
        self.effects.writes.push(write);
    }

    pub fn publish(&mut self, update: Update) {
        self.effects.updates.push(update);
    }

    pub fn act(&mut self, action: Action) {
        self.effects.actions.push((self.id, action));
    }

    pub fn order(&mut self, intent: Intent) {
        self.act(Action::Order(Order::Do(intent)));
    }

    pub fn reply<T: Serialize>(&mut self, to: ReplyTo<T>, outcome: Result<T, Refusal>) {
        self.effects.replies.push(to.with(outcome));
    }

    /// Adds to the numbered events that `watchdeck events` prints.
    pub fn log(&mut self, occurrence: Occurrence) {
        let (session, outside) = (self.id.to_string(), !self.source.is_own());
        let event = LoggedEvent { at: self.now, session, outside, occurrence };
        self.write(Write::Event { session: self.id, event });
    }

    pub fn store_entry(&mut self, list: List, number: u32, value: &impl Serialize) {
        let value = serde_json::to_string(value).ok();
        self.write(Write::Entry { session: self.id, list, number, value });
    }

    pub fn remove_entry(&mut self, list: List, number: u32) {
        self.write(Write::Entry { session: self.id, list, number, value: None });
    }
}
