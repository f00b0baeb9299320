//! One session's state, and what each event from its agent does to it.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::time::Instant;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::api::{Approve, Origin, Update};
use super::approvals::Open;
use super::clients::ClientId;
use super::flush::Batch;
use super::lifecycle::Process;
use super::worktrees::Stage;
use crate::agent::{Diagnostics, Streams};
use crate::config::Followed;
use crate::cost::{Budget, Entry, Meter, Posting, Report, Standing};
use crate::journal::Write;
use crate::rules::{Place, Rule};
use crate::session::{
    ApprovalId, Context, Controls, Event, Header, Level, Outcome, SessionId, State, ToolStatus,
    Transcript,
};

/// The header tells when the agent was last heard to within this, so that it rarely changes.
const HEARD_STEP: SignedDuration = SignedDuration::from_secs(3);
const CONTEXT_HISTORY: usize = 120;
const PREVIEW_CHARS: usize = 120;

/// What is stored of a session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub header: Header,
    pub settings: BTreeMap<String, String>,
    pub agent_args: Vec<String>,
    /// The agent holds a conversation under `header.thread`. One with no turn cannot be resumed.
    pub has_history: bool,
    /// The conversation began elsewhere, and its history is not in the transcript yet.
    pub adopting: bool,
    pub queue: VecDeque<String>,
    pub rules: Vec<Rule>,
    pub budget: Budget,
    pub meter: Meter,
    /// `None` marks a compaction.
    pub context_history: VecDeque<Option<Context>>,
    pub history: crate::worktree::History,
}

/// What a live session has from the client that started it.
pub struct Setting {
    pub origin: Origin,
    pub config: Followed,
    pub place: Place,
    pub remote: bool,
    pub wire_log: PathBuf,
}

pub struct Session {
    pub record: Record,
    saved: Option<Record>,
    pub saved_at: Instant,
    pub transcript: Transcript,
    pub controls: Controls,
    pub diagnostics: Diagnostics,
    pub setting: Option<Setting>,
    pub process: Option<Process>,
    pub switch: Option<super::failover::Switch>,
    pub requests: BTreeMap<ApprovalId, Open>,
    /// The files that it has edited.
    pub touched: HashSet<PathBuf>,
    pub streams: Streams,
    pub approve: Option<Approve>,
    pub tied_to: Option<ClientId>,
    pub idle_since: Instant,
    /// How it stood against its own budget and the day's when it was last told.
    pub standing: [Standing; 2],
    /// It was told that a budget in dollars does not see its spend.
    pub was_blind: bool,
    pub chores: super::chores::Chores,
    pub watch: super::checkpoints::Watch,
    pub stage: Stage,
    /// The user's check command is running. Dropping this ends it.
    pub checking: Option<tokio::sync::watch::Sender<()>>,
    retrying: bool,
}

impl Session {
    pub fn new(record: Record, is_stored: bool) -> Session {
        Session {
            transcript: Transcript::new(&record.header.cwd, record.header.items),
            saved: is_stored.then(|| record.clone()),
            record,
            saved_at: Instant::now(),
            controls: Controls::default(),
            diagnostics: Diagnostics::default(),
            setting: None,
            process: None,
            switch: None,
            requests: BTreeMap::new(),
            touched: HashSet::new(),
            streams: Streams::All,
            approve: None,
            tied_to: None,
            idle_since: Instant::now(),
            standing: Default::default(),
            was_blind: false,
            chores: Default::default(),
            watch: Default::default(),
            stage: Stage::Resting,
            checking: None,
            retrying: false,
        }
    }

    pub fn id(&self) -> SessionId {
        self.record.header.id
    }

    pub fn is_live(&self) -> bool {
        self.process.is_some() || self.record.header.parked || self.is_preparing()
    }

    pub fn in_turn(&self) -> bool {
        self.record.header.turn_started_at.is_some()
    }

    /// Whether a prompt waits that nothing holds back.
    pub fn has_work(&self) -> bool {
        !self.record.queue.is_empty() && self.record.header.held.is_none()
    }

    pub fn notice(&mut self, level: Level, text: impl Into<String>) {
        self.transcript.notice(level, text.into(), Timestamp::now());
    }

    fn state(&self) -> State {
        let header = &self.record.header;
        match &self.process {
            _ if self.is_preparing() => State::Starting,
            _ if header.parked && (self.has_work() || self.switch.is_some()) => State::Starting,
            _ if header.parked => State::Idle,
            None if header.failure.is_some() => State::Failed,
            None => State::Stopped,
            Some(_) if !self.requests.is_empty() => State::Waiting,
            Some(process) if !process.ready => State::Starting,
            Some(_) if self.in_turn() || self.has_work() || self.watch.sealing > 0 => {
                State::Working
            }
            Some(_) => State::Idle,
        }
    }

    fn derive_header(&mut self) {
        let state = self.state();
        let Record { header, queue, meter, .. } = &mut self.record;
        header.state = state;
        header.totals = meter.totals();
        header.items = self.transcript.count();
        header.pending = self.requests.keys().copied().collect();
        header.work.check.take_if(|check| check.passed.is_none() && self.checking.is_none());
        header.queue = queue.iter().map(|prompt| preview(prompt)).collect();
    }

    pub fn only_text_changed(&mut self) -> bool {
        self.derive_header();
        self.transcript.has_changes() && self.saved.as_ref() == Some(&self.record)
    }

    /// Adds the record to the batch, if it has changed.
    pub fn save(&mut self, batch: &mut Batch) {
        self.derive_header();
        let (record, before) = (&self.record, self.saved.as_ref().map(|saved| &saved.header));
        if self.saved.as_ref() == Some(record) {
            return;
        }
        let Header { id, name, open, state, .. } = &record.header;
        if before.is_none_or(|before| before.name != *name) {
            let project = record.header.work.project.display().to_string();
            batch.writes.push(Write::Spender { session: *id, name: name.clone(), project });
        }
        if before.is_none_or(|before| before.state != *state) {
            batch.event(*id, "state", json!({"state": state}));
        }
        let text = serde_json::to_string(record).unwrap_or_default();
        // A session that is still ending must be found again after a crash.
        let open =
            *open || state.is_live() || self.checking.is_some() || record.history.open.is_some();
        batch.writes.push(Write::Session { id: *id, name: name.clone(), open, record: text });
        if before != Some(&record.header) {
            batch.updates.push(Update::Header(Box::new(record.header.clone())));
        }
        self.saved = Some(record.clone());
    }

    /// All that a client needs to show it, but for its text.
    pub fn present(&self) -> Vec<Update> {
        let approvals =
            self.requests.values().map(|open| Update::Approval(Box::new(open.approval.clone())));
        let controls = Update::Controls { session: self.id(), controls: self.controls.clone() };
        approvals.chain([Update::Header(Box::new(self.record.header.clone())), controls]).collect()
    }

    /// Requests are the one event that needs the other sessions, so the hub takes those itself.
    pub fn apply(&mut self, event: Event, now: Timestamp, batch: &mut Batch) {
        let in_turn = self.in_turn();
        let header = &mut self.record.header;
        if now.duration_since(header.heard_at) >= HEARD_STEP {
            header.heard_at = now;
        }
        let is_progress =
            matches!(event, Event::Prose { .. } | Event::Tool(_) | Event::TurnEnded(_));
        if self.retrying && is_progress {
            (self.retrying, header.activity) = (false, None);
        }
        match event {
            Event::Prose { key, kind, by, text } => self.transcript.prose(key, kind, by, text, now),
            Event::Output { key, text } => self.transcript.output(&key, text),
            Event::Tool(call) => {
                let key = call.key.clone();
                let done = call.tool.status == ToolStatus::Done;
                self.transcript.tool(*call, now);
                if let Some(setting) = self.setting.as_ref().filter(|_| done) {
                    let edited = self.transcript.edited_paths(&key);
                    for file in edited.map(|path| setting.place.resolve(path).absolute) {
                        self.watch.edited.insert(file.clone());
                        self.touched.insert(file);
                    }
                }
            }
            Event::Plan(steps) => self.transcript.plan(steps, now),
            Event::Notice(level, text) => self.notice(level, text),
            Event::SignedOut(cause) => self.notice(Level::Error, cause),
            Event::Spawned { pid } => header.pid = Some(pid),
            Event::Ready { thread, version, resumable, meters_mid_turn } => {
                header.meters_mid_turn |= meters_mid_turn;
                self.became_ready(thread, version, resumable, batch)
            }
            Event::Mode(mode) => header.mode = mode,
            Event::Model(model) => header.model = Some(model),
            Event::Titled(title) => header.topic = preview(&title),
            Event::Set { control, value } => {
                self.record.settings.insert(control, value);
                self.settled(None);
            }
            Event::NotSet(cause) => {
                self.notice(Level::Error, &cause);
                self.settled(Some(cause));
            }
            Event::Controls(controls) if controls != self.controls => {
                self.controls = controls.clone();
                batch.updates.push(Update::Controls { session: header.id, controls });
            }
            Event::NeedsRestart => {
                self.process.iter_mut().for_each(|process| process.outdated = true)
            }
            Event::TurnStarted if !in_turn => {
                self.record.has_history = true;
                self.begin_turn(now);
                self.open_turn(None, batch);
            }
            Event::TurnEnded(outcome) => self.end_turn(outcome, now, batch),
            Event::NotSteered(text) => self.record.queue.push_front(text),
            Event::Retrying(cause) => {
                self.diagnostics.note(&format!("retrying: {cause}"));
                (self.retrying, header.activity) =
                    (true, Some(format!("retrying: {}", preview(&cause))));
            }
            Event::Reconnecting(cause) => {
                self.diagnostics.note(&format!("reconnecting: {cause}"));
                (self.retrying, header.activity) =
                    (false, Some(format!("reconnecting: {}", preview(&cause))));
                self.process.iter_mut().for_each(|process| process.ready = false);
            }
            Event::Compacted => {
                self.remember_context(None);
                self.notice(Level::Info, "The conversation was compacted");
            }
            Event::Context(context) => {
                if header.context.replace(context) != Some(context) {
                    self.remember_context(Some(context));
                }
            }
            Event::RateLimits(limits) => {
                // Updates are sparse, so each window keeps its last figure.
                header.rate_limits.retain(|old| limits.iter().all(|new| new.name != old.name));
                header.rate_limits.extend(limits);
                header.rate_limits.sort_by(|a, b| a.name.cmp(&b.name));
                header.rate_limits.truncate(8);
            }
            Event::Usage(report) => self.meter(*report, now, batch),
            Event::Withdrawn(key) => self.withdraw(Some(key), batch),
            Event::Broken(_) => self.process.iter_mut().for_each(|process| process.ready = false),
            Event::Exited { cause } => self.exited(cause, now, batch),
            Event::Controls(_)
            | Event::TurnStarted
            | Event::Asked(_)
            | Event::Threads(_)
            | Event::Log(_) => {}
        }
    }

    fn settled(&mut self, refusal: Option<String>) {
        if let Some(process) = &mut self.process {
            (process.unsettled, process.refusal) = (process.unsettled.saturating_sub(1), refusal);
        }
    }

    fn remember_context(&mut self, point: Option<Context>) {
        let history = &mut self.record.context_history;
        history.push_back(point);
        history.drain(..history.len().saturating_sub(CONTEXT_HISTORY));
    }

    pub fn begin_turn(&mut self, now: Timestamp) {
        let header = &mut self.record.header;
        header.turn_item = self.transcript.count();
        header.turns += 1;
        (header.turn_started_at, header.heard_at) = (Some(now), now);
        (header.outcome, header.unseen) = (None, false);
    }

    pub fn end_turn(&mut self, outcome: Outcome, now: Timestamp, batch: &mut Batch) {
        let Some(began) = self.record.header.turn_started_at.take() else { return };
        self.seal_turn();
        let header = &mut self.record.header;
        header.work.millis += u64::try_from(now.duration_since(began).as_millis()).unwrap_or(0);
        header.last_completed_at = Some(now);
        header.unseen = outcome != Outcome::Interrupted;
        (header.interrupting, header.activity) = (false, None);
        header.outcome = Some(outcome.clone());
        self.idle_since = Instant::now();
        let (word, error) = match outcome {
            Outcome::Completed => ("completed", None),
            Outcome::Interrupted => ("interrupted", None),
            Outcome::Failed(cause) => ("failed", Some(cause)),
        };
        batch.event(
            header.id,
            "turn",
            json!({"turn": header.turns, "outcome": word, "error": error}),
        );
        match &error {
            Some(cause) => self.notice(Level::Error, cause),
            None if word == "interrupted" => return self.notice(Level::Info, "Interrupted"),
            None => {}
        }
        if !self.has_work() || error.is_some() {
            let event = if error.is_some() { "failed" } else { "finished" };
            self.tell_user(event, error.as_deref().unwrap_or("The turn is complete"), batch);
        }
    }

    fn meter(&mut self, report: Report, now: Timestamp, batch: &mut Batch) {
        let Some(setting) = &mut self.setting else { return };
        setting.config.refresh().ok();
        self.record.header.meters_mid_turn |=
            report.service.one_request || report.provisional && report.cost.is_none();
        let day = TimeZone::UTC.to_datetime(now).date();
        let entry = self.record.meter.record(report, &setting.config.config.prices, day);
        self.post(entry, now, batch);
    }

    pub fn post(&mut self, entry: Option<Entry>, at: Timestamp, batch: &mut Batch) {
        let Some(entry) = entry else { return };
        let Header { id, turns, agent, .. } = &self.record.header;
        let usd = entry.totals().priced().map(|usd| usd.units());
        let usage = json!({"model": entry.model, "tokens": entry.tokens, "usd": usd, "source": entry.source});
        batch.event(*id, "usage", usage);
        batch.spent += &entry.totals();
        let (item, agent) = (self.record.header.turn_item, agent.clone());
        batch.writes.push(Write::Spend(Box::new(Posting {
            at,
            session: *id,
            turn: *turns,
            item,
            agent,
            entry,
        })));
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
