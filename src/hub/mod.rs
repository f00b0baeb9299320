//! The hub owns every session. It takes commands and agents' events, stores what they change,
//! and only then tells clients and agents. It never knows the screen.

pub mod api;
mod approvals;
mod budgets;
mod checkpoints;
mod chores;
mod clients;
mod commands;
mod failover;
mod flush;
mod lifecycle;
mod link;
mod notify;
mod queries;
mod recovery;
mod relay;
mod server;
mod session;
mod shell;
mod socket;
mod worktrees;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{sleep_until, timeout};

pub use lifecycle::launch;
pub use link::{Link, Updates};
pub use server::serve;

use self::api::Command;
use self::clients::{Caller, ClientId, Clients, Reply};
use self::flush::{Batch, Pace};
use self::relay::Heard;
use self::session::Session;
use crate::config::Paths;
use crate::journal::{self, Journal};
use crate::session::{ApprovalId, SessionId};

/// How long an unused hub stays, so that a script's next command finds it.
const LINGER: Duration = Duration::from_secs(2);
const FAREWELL: Duration = Duration::from_secs(1);

enum Input {
    Connected {
        client: ClientId,
        outbox: mpsc::Sender<String>,
        writing: JoinHandle<()>,
        is_agent: bool,
    },
    Disconnected(ClientId),
    Command(Caller, Result<Box<Command>, String>),
    /// Work that ran beside the hub has its reply.
    Finished(Caller, Reply),
    Done(SessionId, chores::Then),
    Terminated,
}

/// What a command's reply waits for.
#[derive(Clone, Copy)]
enum Until {
    NotBusy(SessionId),
    Started(SessionId),
    /// This many turns have begun, and the last of them has ended.
    TurnOver(SessionId, u32),
    Stopped(SessionId),
    /// Its worktree exists, or will not.
    Housed(SessionId),
    Checked(SessionId),
    /// The agent has taken or refused every setting.
    Settled(SessionId),
    EventAfter(i64),
    HubGone,
}

struct Hub {
    journal: Journal,
    paths: Paths,
    /// Those on the deck or with a process, and for a moment any that a command names.
    sessions: BTreeMap<SessionId, Session>,
    clients: Clients,
    waiters: Vec<(Caller, Until)>,
    batch: Batch,
    pace: Pace,
    day: budgets::Day,
    last_session: SessionId,
    last_approval: ApprovalId,
    inputs: mpsc::Sender<Input>,
    heard: mpsc::Sender<Heard>,
    hearing: Option<mpsc::Receiver<Heard>>,
    /// Why the journal cannot be written.
    trouble: Option<String>,
    stopping: bool,
    unused_since: Option<Instant>,
}

impl Hub {
    fn open(
        journal: Journal,
        paths: Paths,
        inputs: mpsc::Sender<Input>,
    ) -> Result<Hub, journal::Error> {
        let (heard, hearing) = mpsc::channel(32);
        let mut hub = Hub {
            day: budgets::Day::load(&journal, &paths)?,
            last_session: journal.fact(flush::LAST_SESSION)?.unwrap_or_default(),
            last_approval: journal.fact(flush::LAST_APPROVAL)?.unwrap_or_default(),
            journal,
            paths,
            sessions: BTreeMap::new(),
            clients: Clients::default(),
            waiters: Vec::new(),
            batch: Batch::default(),
            pace: Pace::new(Instant::now()),
            inputs,
            heard,
            hearing: Some(hearing),
            trouble: None,
            stopping: false,
            unused_since: Some(Instant::now()),
        };
        hub.recover()?;
        Ok(hub)
    }

    /// Returns the delivery of the last replies, to be awaited once the journal's lock is free.
    async fn run(mut self, mut inputs: mpsc::Receiver<Input>) -> impl Future<Output = ()> {
        let mut hearing = self.hearing.take().expect("a hub runs once");
        while !self.is_done() {
            let wake = self.next_wake();
            let listens = !self.pace.is_resting() && (self.batch.has_room() || self.stopping);
            tokio::select! {
                biased;
                Some(input) = inputs.recv() => self.take(input),
                Some(heard) = hearing.recv(), if listens => {
                    self.hear(heard);
                    if hearing.is_empty() {
                        self.pace.rest(Instant::now());
                    }
                }
                () = sleep_until(wake.unwrap_or_else(Instant::now).into()), if wake.is_some() => {}
            }
            self.keep_time(Instant::now());
        }
        self.flush(Instant::now());
        let Hub { mut clients, waiters, .. } = self;
        async move {
            for (caller, _) in
                waiters.into_iter().filter(|(_, until)| matches!(until, Until::HubGone))
            {
                clients.reply(caller, Ok(crate::rpc::Json::of(&())));
            }
            timeout(FAREWELL, clients.close()).await.ok();
        }
    }

    fn take(&mut self, input: Input) {
        match input {
            Input::Connected { client, outbox, writing, is_agent } => {
                self.clients.add(client, outbox, writing, is_agent)
            }
            Input::Disconnected(client) => {
                self.clients.remove(client);
                self.waiters.retain(|(caller, _)| caller.client != client);
                for session in
                    self.sessions.values_mut().filter(|session| session.tied_to == Some(client))
                {
                    session.stop(true, &mut self.batch);
                }
            }
            Input::Command(caller, command) => self.command(caller, command),
            Input::Finished(caller, reply) => self.clients.reply(caller, reply),
            Input::Done(session, then) => self.chore_done(session, then),
            Input::Terminated => self.stop_all(),
        }
        self.flush(Instant::now());
    }

    fn stop_all(&mut self) {
        self.stopping = true;
        for session in self.sessions.values_mut() {
            session.stop(session.tied_to.is_some(), &mut self.batch);
        }
    }

    fn live_sessions(&self) -> usize {
        self.sessions.values().filter(|session| session.is_live()).count()
    }

    fn is_done(&self) -> bool {
        let lingered = self.unused_since.is_some_and(|since| since.elapsed() >= LINGER);
        lingered || self.stopping && !self.sessions.values().any(Session::is_in_use)
    }

    fn next_wake(&self) -> Option<Instant> {
        self.pace.next().into_iter().chain(self.unused_since.map(|since| since + LINGER)).min()
    }
}
