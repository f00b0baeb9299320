//! The hub owns every session. It routes commands and agents' events to them, commits what they
//! change, and only then performs their effects. It never knows the screen.

mod bill;
mod caller;
mod clients;
mod configs;
mod creation;
mod day;
mod lessons;
mod outbox;
mod outside;
mod pace;
mod quota;
mod reads;
mod recap;
mod removals;
mod restart;
mod routing;
mod server;
mod session;
mod sessions;
mod ssh_agents;
mod stored;
mod tenancy;
mod usage;
mod waits;
mod workers;

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio::time::{sleep_until, timeout};

pub use self::server::serve;

use self::caller::{ClientId, Reply, ReplyTo};
use self::clients::{Clients, Connection};
use self::configs::Configs;
use self::creation::Located;
use self::day::Day;
use self::outbox::{Outbox, Released};
use self::outside::{Lookout, Sighted};
use self::pace::Pace;
use self::removals::Removals;
use self::restart::Restart;
use self::session::{Action, Input, Session};
use self::sessions::Sessions;
use self::waits::{AfterInspection, Waits};
use self::workers::{Heard, Workers};
use crate::api::{Access, Command, Refusal, Update};
use crate::config::Paths;
use crate::journal::{self, Journal, Write};
use crate::rpc::Id;
use crate::session::{ApprovalId, Event, Header, Quota, Reading, SessionId};

/// An unused hub stays this long, so that a script's next command finds it.
const LINGER: Duration = Duration::from_secs(2);
/// The last replies get this long to reach their clients.
const FAREWELL: Duration = Duration::from_secs(1);
const LAST_SESSION: &str = "last_session";
const LAST_APPROVAL: &str = "last_approval";

/// What the hub's loop takes before anything that an agent says.
enum Message {
    Connected(ClientId, Connection),
    Disconnected(ClientId),
    /// A request, with the id that its reply is to carry if it wants one.
    Request(ClientId, Option<Id>, Result<Box<Command>, Refusal>),
    /// A worker has the reply to a request that changed nothing.
    Replied(Reply),
    Located(ReplyTo<Header>, Box<Located>),
    ConfigEdited(ReplyTo<()>),
    /// A conversation is open in an agent's own program.
    Sighted(Box<Sighted>),
    /// A worker has the answer to a session's question.
    Answered(SessionId, Input),
    /// Codex's own logs hold these readings.
    QuotaRead(ReplyTo<Quota>, Vec<Reading>),
    /// The configs were read for no request, and may have changed.
    ConfigsRead,
    /// The data folder is no longer this hub's, for this reason.
    DataLost(String),
    Terminated,
}

struct Hub {
    journal: Journal,
    paths: Paths,
    configs: Configs,
    sessions: Sessions,
    clients: Clients,
    workers: Workers,
    outbox: Outbox,
    waits: Waits,
    removals: Removals,
    restart: Restart,
    lookout: Lookout,
    pace: Pace,
    day: Day,
    last_session: SessionId,
    last_approval: ApprovalId,
    is_stopping: bool,
    /// Why nothing will ever be stored again.
    data_lost: Option<String>,
    unused_since: Option<Instant>,
}

impl Hub {
    fn open(
        journal: Journal,
        paths: Paths,
        configs: Configs,
        workers: Workers,
        lookout: Lookout,
    ) -> Result<Hub, journal::Error> {
        let now = Instant::now();
        // A journal that was moved away has left checkpoints, whose ids are not given out again.
        let last_on_disk = crate::worktree::last_session(&paths.data).ok().flatten();
        let mut hub = Hub {
            day: Day::load(&journal, Timestamp::now())?,
            last_session: journal.fact(LAST_SESSION)?.max(last_on_disk).unwrap_or_default(),
            last_approval: journal.fact(LAST_APPROVAL)?.unwrap_or_default(),
            removals: Removals::load(&journal, now)?,
            restart: Restart::default(),
            lookout,
            data_lost: None,
            journal,
            paths,
            configs,
            sessions: Sessions::default(),
            clients: Clients::default(),
            workers,
            outbox: Outbox::default(),
            waits: Waits::default(),
            pace: Pace::new(now),
            is_stopping: false,
            unused_since: Some(now),
        };
        let config = hub.configs.read(&hub.paths.config);
        for session in stored::recover(&hub.journal, &config, &mut hub.outbox.effects)? {
            hub.sessions.insert(session, now);
        }
        hub.follow_configs();
        hub.flush();
        Ok(hub)
    }

    /// Returns the delivery of the last replies, to be awaited once the journal's lock is free.
    async fn run(
        mut self,
        mut messages: mpsc::Receiver<Message>,
        mut heard: mpsc::Receiver<Heard>,
    ) -> impl Future<Output = ()> {
        while !self.is_done() {
            let now = Instant::now();
            let must_hear = self.is_stopping || self.removals.awaits_workers();
            let listens = !self.pace.is_resting(now) && (self.outbox.has_room() || must_hear);
            tokio::select! {
                biased;
                Some(message) = messages.recv() => {
                    self.follow_configs();
                    self.take(message);
                    self.pace.flush_now();
                }
                Some(batch) = heard.recv(), if listens => {
                    self.follow_configs();
                    self.hear(batch);
                    if heard.is_empty() {
                        self.pace.rest(Instant::now());
                    }
                }
                () = sleep_until(self.next_wake(now).into()) => self.advance_day(),
            }
            self.keep_time(Instant::now());
        }
        self.sessions.hurry(|_| true);
        self.flush();
        let Hub { mut clients, waits, restart, .. } = self;
        async move {
            waits
                .answer_shutdown()
                .chain(restart.into_reply())
                .for_each(|reply| clients.reply(reply));
            timeout(FAREWELL, clients.close()).await.ok();
        }
    }

    fn take(&mut self, message: Message) {
        match message {
            Message::Connected(client, connection) => self.clients.add(client, connection),
            Message::Disconnected(client) => {
                self.clients.remove(client);
                self.outbox.forget_client(client);
                self.waits.forget_client(client);
                self.restart.forget_client(client);
                for id in self.sessions.ids(|session| session.serves(client)) {
                    self.tell(id, Input::ClientGone(client));
                }
            }
            Message::Request(client, id, command) => {
                let caller = self.clients.begin_call(client, id);
                if let Err(refusal) = command.and_then(|command| self.route(caller, *command)) {
                    self.clients.reply(caller.refuse(refusal));
                }
            }
            Message::Replied(reply) => self.clients.reply(reply),
            Message::Located(reply, located) => {
                if let Err(refusal) = self.create(reply, *located) {
                    self.clients.reply(reply.caller.refuse(refusal));
                }
            }
            Message::ConfigEdited(reply) => {
                self.outbox.expect(reply.caller, Access::Change);
                self.inspect_all(|| Input::Rejudge, AfterInspection::Acknowledge(reply));
            }
            Message::Sighted(sighted) => {
                if let Err(cause) = self.receive(*sighted) {
                    tracing::warn!("cannot show an outside session: {cause}");
                }
            }
            Message::Answered(id, input) => self.report(id, input),
            Message::QuotaRead(reply, readings) => {
                self.day.quota.note_logs(readings);
                self.advance_day();
                self.clients.reply(reply.with(Ok(self.day.quota.shown().clone())));
            }
            Message::ConfigsRead => {}
            Message::DataLost(cause) => {
                self.data_lost = Some(cause);
                self.removals = Removals::default();
                self.pace.retry_now();
                self.stop_all();
            }
            Message::Terminated => self.stop_all(),
        }
    }

    fn hear(&mut self, Heard { session, inputs }: Heard) {
        for input in inputs {
            self.report(session, input);
        }
        if !self.sessions.has_changes() {
            self.pace.flush_text(self.clients.is_watched(session));
        }
    }

    /// Gives a session a worker's input, with what only the hub knows added to it.
    fn report(&mut self, id: SessionId, mut input: Input) {
        match &mut input {
            Input::Agent(Event::Asked(request)) => {
                self.last_approval = self.last_approval.next();
                let fact = Write::Fact { name: LAST_APPROVAL, value: self.last_approval.0.into() };
                self.outbox.effects.writes.push(fact);
                input = Input::Asked(self.last_approval, std::mem::take(request));
            }
            Input::Inspected(Ok(findings)) => {
                for finding in findings.iter_mut().filter(|finding| !finding.files.is_empty()) {
                    finding.clashes = self.sessions.clashes(id, &finding.files);
                }
            }
            Input::FolderJobEnded(_) => self.workers.folder_job_ended(),
            _ => {}
        }
        self.tell(id, input);
    }

    /// Gives a conversation in a terminal its session. One that is not followed now is sighted again.
    fn receive(&mut self, Sighted { arrival, follower }: Sighted) -> Result<(), Refusal> {
        if !self.lookout.is_on() || self.outbox.trouble().is_some() {
            return Ok(());
        }
        let in_memory = self.sessions.in_thread(&arrival.thread);
        let stored = || self.journal.session_in_thread(&arrival.thread);
        let id = match in_memory.map_or_else(stored, |id| Ok(Some(id)))? {
            Some(id) => id,
            None => {
                let (id, config) = (self.last_session.next(), self.configs.get(&self.paths.config));
                let session = Session::for_arrival(id, &arrival, config, Timestamp::now());
                self.outbox
                    .effects
                    .writes
                    .push(Write::Fact { name: LAST_SESSION, value: id.0.into() });
                self.sessions.insert(session, Instant::now());
                self.last_session = id;
                id
            }
        };
        let was_live = self.load(id)?.is_live();
        let (folder, place) = (arrival.cwd.clone(), Arc::clone(&arrival.place));
        self.tell(id, Input::Arrived(Box::new(arrival)));
        if let Some(session) = self.sessions.get(id).filter(|it| !was_live && it.is_watched()) {
            follower.send(self.workers.follow(id, folder, place, session.read_up_to())).ok();
        }
        Ok(())
    }

    fn watch_outside(&mut self, is_wanted: bool) {
        self.lookout.switch(is_wanted && !self.is_stopping);
        if !self.lookout.is_on() {
            for id in self.sessions.ids(Session::is_watched) {
                self.tell(id, Input::Unwatched);
            }
        }
    }

    /// Gives a session an input that is no command, and so cannot be refused.
    fn tell(&mut self, id: SessionId, input: Input) {
        self.sessions.handle(id, input, &mut self.outbox.effects).ok();
    }

    /// Hands out the configs that workers have found changed.
    fn follow_configs(&mut self) {
        for config in self.configs.take_changed() {
            if let Some(time) = config.settles_at {
                self.workers.read_configs_at(time);
            }
            if config.path == self.paths.config {
                self.day.configure(config.config.daily_budget);
                self.watch_outside(config.config.watches_outside);
                self.pace.flush_now();
            }
            for id in self.sessions.ids(|session| session.config_path() == config.path) {
                self.tell(id, Input::ConfigChanged(config.clone()));
            }
        }
    }

    fn stop_all(&mut self) {
        self.is_stopping = true;
        self.watch_outside(false);
        if let Some(reply) = self.restart.refuse(Refusal::HubStopping) {
            self.clients.reply(reply);
        }
        for id in self.sessions.ids(Session::is_in_use) {
            self.tell(id, Input::HubStopping);
        }
    }

    fn advance_day(&mut self) {
        for session in self.sessions.changed() {
            self.day.note_unsettled(session.id(), session.unsettled_spend());
        }
        if self.day.advance(Timestamp::now(), &mut self.outbox.effects) {
            self.sessions.wake_those_moved_by(self.day.spend());
            self.pace.flush_now();
        }
    }

    fn keep_time(&mut self, now: Instant) {
        self.sessions.wake_those_due(now);
        if self.sessions.has_changes() || self.pace.is_flush_due(now) {
            self.flush();
        }
        if let Some(replies) = self.removals.step(&self.journal, now) {
            self.pace.retry_now();
            self.flush();
            replies.into_iter().for_each(|reply| self.clients.reply(reply));
        }
        if self.pace.take_index_turn(now) && self.data_lost.is_none() {
            match self.journal.index_some() {
                Ok(true) => self.pace.index_more(Instant::now()),
                Ok(false) => {}
                Err(error) => tracing::warn!("cannot index: {error}"),
            }
        }
    }

    /// The one path from a change to clients and agents.
    fn flush(&mut self) {
        let now = Instant::now();
        self.advance_day();
        let (streams, next_text) =
            self.sessions.take_due_text(now, |id| self.clients.is_watched(id));
        self.pace.flushed(now, streams, next_text);
        self.sessions.save_changed(self.day.spend(), now, &mut self.outbox.effects);
        self.waits.answer_inspected(&mut self.sessions, &mut self.outbox.effects);
        self.pass_removals_on(now);
        let mut released = self.commit(now);
        released.actions.extend(self.outbox.release(|id| self.removals.awaits(id)));
        self.perform(released, now);
        self.restart_if_due();
        let is_used = self.clients.len() > 0
            || self.lookout.is_on()
            || self.removals.has_replies()
            || self.outbox.trouble().is_some()
            || self.sessions.iter().any(Session::is_in_use);
        self.unused_since = (!is_used).then(|| self.unused_since.unwrap_or(now));
    }

    fn pass_removals_on(&mut self, now: Instant) {
        let removed = self.outbox.take_removals();
        for &session in &removed {
            // One unlink is quick, and the reply to `rm` promises that the file is gone.
            std::fs::remove_file(self.paths.wire_log(session)).ok();
            std::fs::remove_file(self.paths.draft(session)).ok();
        }
        let replies = &mut self.outbox.effects.replies;
        for reply in self.removals.take(&removed, replies, &self.journal, now) {
            self.clients.reply(reply);
        }
    }

    fn restart_if_due(&mut self) {
        let outcome = match self.outbox.trouble() {
            None => self.restart.begin_if_due(&self.sessions),
            Some(cause) => {
                self.restart.refuse(Refusal::Journal(cause.clone())).map_or(Ok(false), Err)
            }
        };
        match outcome {
            Ok(false) => {}
            Ok(true) => {
                self.clients.publish(&[Update::Restarting]);
                self.stop_all();
            }
            Err(reply) => self.clients.reply(reply),
        }
    }

    fn commit(&mut self, now: Instant) -> Released {
        let before = self.outbox.trouble().cloned();
        let writes = &self.outbox.effects.writes;
        let trouble = if self.data_lost.is_some() {
            self.data_lost.clone()
        } else if writes.is_empty() {
            None
        } else if self.pace.may_commit(now) {
            let outcome = self.journal.commit(writes);
            self.pace.committed(now, outcome.is_ok());
            outcome
                .err()
                .map(|error| format!("{error} `watchdeck rm` and `watchdeck gc` still work."))
        } else {
            before.clone()
        };
        if trouble != before {
            tracing::warn!("journal trouble: {trouble:?}");
            self.clients.publish(&[Update::Trouble(trouble.clone())]);
        }
        match trouble {
            None => self.outbox.committed(),
            Some(trouble) => self.outbox.failed(trouble),
        }
    }

    fn perform(&mut self, released: Released, now: Instant) {
        for (id, mut action) in released.actions {
            if let Action::Folder(job) = &mut action {
                job.guest = self.sessions.guest_of(id);
                if let Some((witness, open)) =
                    job.history.witness.as_mut().zip(job.history.open.as_ref())
                {
                    witness.claimed.extend(self.sessions.edited_by_others(id, open.began));
                }
            }
            self.workers.perform(id, action);
        }
        if self.outbox.trouble().is_none() {
            self.clients.publish(&released.updates);
            self.clients.catch_up(|| present_state(&self.sessions, &self.day));
            if self.clients.any_behind() {
                self.pace.await_slow_client(now);
            }
            for session in self.sessions.evict() {
                self.workers.forget(session.id());
            }
        }
        let followers = released.has_events.then(|| self.waits.answer_followers(&self.journal));
        for reply in released.replies.into_iter().chain(followers.into_iter().flatten()) {
            self.clients.reply(reply);
        }
    }

    fn is_done(&self) -> bool {
        if !self.is_stopping {
            return self.unused_since.is_some_and(|since| since.elapsed() >= LINGER);
        }
        match self.outbox.trouble() {
            None => !self.sessions.iter().any(Session::is_in_use) && !self.removals.has_replies(),
            // Work that waits for a commit may never start, so only what is running is waited for.
            Some(_) => {
                !self.sessions.iter().any(Session::has_process) && !self.workers.has_folder_jobs()
            }
        }
    }

    fn next_wake(&self, now: Instant) -> Instant {
        let timers = [
            self.pace.next(),
            self.removals.next_step(),
            self.sessions.next_deadline(),
            self.sessions.has_changes().then_some(now),
            self.unused_since.map(|since| since + LINGER),
        ];
        timers.into_iter().flatten().fold(now + self.day.time_left(Timestamp::now()), Instant::min)
    }
}

/// All that a client needs to show the deck, but for the sessions' text.
fn present_state(sessions: &Sessions, day: &Day) -> Vec<Update> {
    let mut present = vec![Update::Reset(sessions.ids(Session::is_open))];
    present.extend(sessions.iter().filter(|session| session.is_open()).flat_map(Session::present));
    present.extend([day.update(), Update::Quota(day.quota.shown().clone()), Update::Trouble(None)]);
    present
}
