//! A session's process: starting, prompting, parking, stopping, and hearing from it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::json;
use tokio::sync::mpsc;

use super::Hub;
use super::api::Origin;
use super::flush::{Batch, sooner};
use super::relay::{Heard, Relay};
use super::session::{Session, Setting, preview};
use super::worktrees::Stage;
use crate::agent::{self, Handed, Launch, Opening, Order, Purpose};
use crate::ancestry;
use crate::config::{Agent, Followed, Paths, home_dir};
use crate::rules::Place;
use crate::session::{Event, Intent, Level, Outcome};

/// Room for an answer to every request that an agent may have open, and more.
const ORDERS: usize = 1024;
const STALE_CHECK: Duration = Duration::from_secs(1);

pub struct Process {
    orders: mpsc::Sender<Order>,
    pub ready: bool,
    /// A setting has changed that only a new process takes.
    pub outdated: bool,
    /// How many settings it has yet to take or refuse. Prompts wait for them.
    pub unsettled: usize,
    /// Why it refused the last one, if it did.
    pub refusal: Option<String>,
    /// We asked it to end.
    ending: bool,
}

pub fn launch(
    mut agent: Agent,
    extra_args: &[String],
    origin: &Origin,
    mut opening: Opening,
) -> Launch {
    agent.command.extend_from_slice(extra_args);
    opening.call_timeout = agent.address.as_ref().map(|address| address.options.call_timeout);
    let local_folder =
        if agent.remote { origin.folder.clone() } else { PathBuf::from(&opening.cwd) };
    let mut env = agent.environment(&origin.env);
    env.push(("PWD".into(), local_folder.clone().into()));
    Launch {
        agent,
        env,
        local_folder,
        opening,
        diagnostics: agent::Diagnostics::default(),
        wire_log: None,
    }
}

impl Session {
    /// Takes the environment and the config of the client that asks for it to run.
    pub fn settle_in(&mut self, origin: Origin, paths: &Paths) -> Result<(), String> {
        let config = Followed::load(&origin.config).map_err(|mistake| mistake.to_string())?;
        let remote = config.config.agent(self.next_agent())?.remote;
        let own = Paths { config: origin.config.clone(), data: paths.data.clone() }.own();
        let place = Place::new(&self.record.header.cwd, home_dir().as_deref(), &own, remote);
        if self.record.history.checkout.is_none() && !remote {
            let header = &mut self.record.header;
            header.work.root =
                header.work.root.take().or_else(|| crate::worktree::root_of(&header.cwd));
        }
        (self.chores.env, self.chores.settings) =
            (Some(origin.env.clone()), config.config.checkpoints);
        self.setting =
            Some(Setting { origin, config, place, remote, wire_log: paths.wire_log(self.id()) });
        Ok(())
    }

    /// Starts the agent, or fails the session with the reason why it cannot start.
    pub fn start(&mut self, heard: &mpsc::Sender<Heard>, batch: &mut Batch) {
        let header = &mut self.record.header;
        (header.parked, header.failure, header.heard_at) = (false, None, Timestamp::now());
        header.work.kept = None;
        let is_prepared = matches!(std::mem::take(&mut self.stage), Stage::Prepared);
        if self.record.history.checkout.is_some() && !is_prepared {
            return self.prepare_worktree(heard);
        }
        match self.prepare() {
            Ok(launch) => {
                if !is_prepared {
                    self.warm_up_checkpoints();
                }
                let (orders, taken) = mpsc::channel(ORDERS);
                let (events, relayed) = mpsc::channel(1);
                self.record.header.fallback.clone_from(&launch.agent.fallback);
                tokio::spawn(Relay::new(self.id(), &launch).run(relayed, heard.clone()));
                tokio::spawn(agent::run(launch, taken, events));
                self.process = Some(Process {
                    orders,
                    ready: false,
                    outdated: false,
                    unsettled: 0,
                    refusal: None,
                    ending: false,
                });
            }
            Err(cause) => self.fail(cause, batch),
        }
    }

    fn prepare(&mut self) -> Result<Launch, String> {
        let name = self.next_agent().to_owned();
        let setting = self.setting.as_mut().ok_or("No client has asked for this session")?;
        setting.config.refresh().ok();
        let record = &self.record;
        let agent = setting.config.config.agent(&name)?.clone();
        let hand = |server| {
            Handed::new(server, &setting.origin.env)
                .map_err(|cause| self.transcript.notice(Level::Warning, cause, Timestamp::now()))
                .ok()
        };
        let servers = setting.config.config.mcp.iter().filter_map(hand).collect();
        if !agent.remote && !record.header.cwd.is_dir() {
            return Err(format!("Its folder {} no longer exists", record.header.cwd.display()));
        }
        let purpose = match record.header.thread.clone() {
            Some(thread) if record.adopting => Purpose::Adopt(thread),
            Some(thread) if record.has_history => Purpose::Resume(thread),
            _ => Purpose::New,
        };
        let opening = Opening {
            cwd: record.header.cwd.display().to_string(),
            purpose,
            settings: self
                .switch
                .as_ref()
                .map_or(&record.settings, |switch| &switch.settings)
                .clone(),
            streams: self.streams,
            servers,
            switching: self.switch.is_some(),
            ..Opening::default()
        };
        let mut launch = launch(agent, &record.agent_args, &setting.origin, opening);
        if record.history.checkout.is_some() {
            launch.env = crate::worktree::without_repository(&launch.env);
        }
        launch.agent.check_installed(&launch.env, &launch.local_folder)?;
        launch.env.push(("WATCHDECK_SESSION".into(), self.record.header.id.to_string().into()));
        launch.diagnostics = self.diagnostics.clone();
        launch.wire_log = setting.config.config.wire_log.then(|| setting.wire_log.clone());
        Ok(launch)
    }

    pub fn became_ready(
        &mut self,
        thread: String,
        version: Option<String>,
        resumable: bool,
        batch: &mut Batch,
    ) {
        self.complete_switch(&thread);
        let header = &mut self.record.header;
        header.activity.take_if(|activity| activity != "stopping");
        (header.thread, header.agent_version, header.resumable) =
            (Some(thread), version, resumable);
        self.record.has_history |= std::mem::take(&mut self.record.adopting);
        self.idle_since = Instant::now();
        if let Some(process) = &mut self.process {
            process.ready = true;
        }
        // An interrupt that came while the connection was down has not gone out yet.
        if self.record.header.interrupting {
            self.order(Intent::Interrupt, batch);
        }
    }

    /// The agent gets it after the next commit.
    pub fn order(&self, intent: Intent, batch: &mut Batch) {
        if let Some(process) = self.process.as_ref().filter(|process| !process.ending) {
            batch.orders.push((process.orders.clone(), Order::Do(intent)));
        }
    }

    pub fn is_ready(&self) -> bool {
        self.process.as_ref().is_some_and(|process| process.ready && !process.ending)
    }

    pub fn is_ending(&self) -> bool {
        self.process.as_ref().is_some_and(|process| process.ending)
    }

    pub fn interrupt(&mut self, batch: &mut Batch) {
        if self.watch.held_prompt.is_some() {
            return self.end_turn(Outcome::Interrupted, Timestamp::now(), batch);
        }
        if self.in_turn() {
            self.record.header.interrupting = true;
        }
        if self.is_ready() {
            self.withdraw(None, batch);
            self.order(Intent::Interrupt, batch);
        }
    }

    pub fn stop(&mut self, close: bool, batch: &mut Batch) {
        let header = &mut self.record.header;
        header.open &= !close;
        (header.parked, self.switch) = (false, None);
        if close {
            header.failure = None;
        }
        self.checking = None;
        if self.is_preparing() {
            self.stage = Stage::Resting;
        }
        if self.process.is_some() {
            self.record.header.activity = Some("stopping".into());
            self.withdraw(None, batch);
            self.end_process(batch);
        } else {
            self.setting = None;
            if close {
                self.tidy();
            }
        }
    }

    fn end_process(&mut self, batch: &mut Batch) {
        if let Some(process) = self.process.as_mut().filter(|process| !process.ending) {
            process.ending = true;
            batch.orders.push((process.orders.clone(), Order::Stop));
        }
    }

    /// Ends the process and keeps the session: the next prompt brings it back.
    pub fn park(&mut self, batch: &mut Batch) {
        self.record.header.parked = true;
        self.end_process(batch);
    }

    pub fn exited(&mut self, cause: String, now: Timestamp, batch: &mut Batch) {
        let expected = self.is_ending();
        self.withdraw(None, batch);
        self.transcript.process_ended();
        let unfinished = self.record.meter.process_ended();
        self.post(unfinished, now, batch);
        self.process = None;
        (self.record.header.pid, self.record.header.activity) = (None, None);
        if !expected {
            return self.fail(cause, batch);
        }
        self.end_turn(Outcome::Interrupted, now, batch);
        if !self.record.header.parked {
            self.setting = None;
        }
        if !self.record.header.open {
            self.tidy();
        }
    }

    pub fn fail(&mut self, mut cause: String, batch: &mut Batch) {
        if let Some(switch) = self.switch.take() {
            let old = &self.record.header.agent;
            cause = format!(
                "The switch to {} failed, and the session can be resumed on {old}. {cause}",
                switch.agent
            );
        }
        self.record.header.activity = None;
        if self.in_turn() {
            self.end_turn(Outcome::Failed(cause.clone()), Timestamp::now(), batch);
        } else {
            self.notice(Level::Error, &cause);
            self.tell_user("failed", &cause, batch);
        }
        self.record.header.failure = Some(cause);
        self.setting = None;
    }

    /// Does what the session's state calls for: the next prompt, a restart, or a wake from parking.
    fn advance(&mut self, heard: &mpsc::Sender<Heard>, batch: &mut Batch) {
        let is_settled = self.process.as_ref().is_some_and(|process| process.unsettled == 0);
        let is_free = self.is_ready() && !self.in_turn() && is_settled;
        let can_restart = self.record.header.resumable || !self.record.has_history;
        let wakes = self.record.header.parked && (self.has_work() || self.switch.is_some());
        if self.process.is_none() && (wakes || matches!(self.stage, Stage::Prepared)) {
            self.start(heard, batch);
        } else if is_free
            && can_restart
            && self.process.as_ref().is_some_and(|process| process.outdated)
        {
            self.park(batch);
        } else if is_free
            && self.has_work()
            && let Some(prompt) = self.record.queue.pop_front()
        {
            let now = Timestamp::now();
            self.begin_turn(now);
            if self.record.header.topic.is_empty() {
                self.record.header.topic = preview(&prompt);
            }
            batch.event(
                self.id(),
                "prompt",
                json!({"turn": self.record.header.turns, "text": prompt}),
            );
            self.transcript.prompt(prompt.clone(), now);
            self.open_turn(Some(prompt), batch);
        }
    }

    fn parking_time(&self) -> Option<Instant> {
        let is_idle = self.is_ready() && !self.in_turn() && self.requests.is_empty();
        let after = self.setting.as_ref()?.config.config.park_after?;
        (is_idle && self.record.header.resumable).then(|| self.idle_since + after)
    }
}

impl Hub {
    pub(super) fn hear(&mut self, Heard { session: id, events }: Heard) {
        let now = Timestamp::now();
        for (event, diffs) in events {
            match &event {
                Event::Prose { .. } | Event::Output { .. } | Event::Tool(_) | Event::Notice(..) => {
                    self.pace.flush_text(self.clients.is_watched(id));
                }
                _ => self.pace.flush_now(),
            }
            match (event, self.sessions.get_mut(&id)) {
                (Event::Asked(request), _) => self.asked(id, *request, diffs),
                (event @ Event::Mode(_), Some(session)) if !session.requests.is_empty() => {
                    session.apply(event, now, &mut self.batch);
                    self.judge_again();
                }
                (event, Some(session)) => {
                    if let Event::Tool(call) = &event {
                        session.add_arguments(call, &mut self.batch);
                    }
                    session.apply(event, now, &mut self.batch)
                }
                (_, None) => {}
            }
        }
    }

    pub(super) fn advance_sessions(&mut self) {
        for session in self.sessions.values_mut() {
            session.advance(&self.heard, &mut self.batch);
            session.start_chore(&self.paths.data, &self.inputs);
            if let Some(at) = session.parking_time() {
                sooner(&mut self.pace.tend, at);
            }
            if session.requests.values().any(|open| open.has_files()) {
                sooner(&mut self.pace.tend, Instant::now() + STALE_CHECK);
            }
        }
        self.note_company();
    }

    /// The jobs that only time brings.
    pub(super) fn tend(&mut self, now: Instant) {
        self.recheck_requests();
        for session in self.sessions.values_mut() {
            if session.parking_time().is_none_or(|at| at > now) {
                continue;
            }
            if session.transcript.has_running_command()
                || session.record.header.pid.is_some_and(ancestry::runs_a_command)
            {
                session.idle_since = now;
            } else {
                session.park(&mut self.batch);
            }
        }
    }
}
