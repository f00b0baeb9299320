//! The tasks that perform the sessions' effects. All that can block or take long happens here,
//! and comes back to the hub's loop as an input.

mod folder;
mod inspect;
mod judge;
mod launch;
mod notify;
mod relay;
mod retract;
mod shell;
mod ship;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use serde::Serialize;
use tokio::sync::{Mutex, mpsc, watch};
use tokio::task::spawn_blocking;

use self::folder::FolderWorker;
use self::launch::Launcher;
use self::relay::Relay;
use self::shell::Shell;
use super::Message;
use super::caller::{Caller, ReplyTo};
use super::configs::Configs;
use super::session::{Action, FolderJob, Input, LookJob};
use super::ssh_agents::SshAgents;
use crate::agent::{Diagnostics, Order};
use crate::api::{Origin, Refusal, request};
use crate::config::{Env, Paths};
use crate::journal::{self, Journal};
use crate::outside::Link;
use crate::platform;
use crate::rules::Place;
use crate::session::{SessionId, Thread};
use crate::worktree::{self, Gh, Tally};

/// There is room for an answer to every request that an agent may have open, and more.
const ORDERS: usize = 1024;

/// Inputs for one session that must stay in order with its text.
pub struct Heard {
    pub session: SessionId,
    pub inputs: Vec<Input>,
}

/// The way to one session, for a task that works for it.
#[derive(Clone)]
struct Reporter {
    session: SessionId,
    heard: mpsc::Sender<Heard>,
}

impl Reporter {
    async fn send(&self, inputs: Vec<Input>) {
        self.heard.send(Heard { session: self.session, inputs }).await.ok();
    }
}

/// The client's environment, or without one the hub's.
fn env_of(origin: Option<&Origin>) -> Env {
    origin.map_or_else(|| std::env::vars_os().collect(), |origin| origin.env.clone())
}

/// What the workers keep for one session.
#[derive(Default)]
struct Handles {
    orders: Option<mpsc::Sender<Order>>,
    diagnostics: Diagnostics,
    /// Dropping one of these three ends the command.
    folder_command: Option<watch::Sender<()>>,
    own_command: Option<watch::Sender<()>>,
    check: Option<watch::Sender<()>>,
    tally: Arc<Mutex<Tally>>,
}

pub struct Workers {
    paths: Paths,
    configs: Configs,
    messages: mpsc::Sender<Message>,
    heard: mpsc::Sender<Heard>,
    handles: HashMap<SessionId, Handles>,
    folder_jobs: usize,
    pub ssh_agents: SshAgents,
}

impl Workers {
    pub fn new(
        paths: Paths,
        configs: Configs,
        messages: mpsc::Sender<Message>,
        heard: mpsc::Sender<Heard>,
    ) -> Workers {
        let (handles, ssh_agents) = Default::default();
        Workers { paths, configs, messages, heard, handles, folder_jobs: 0, ssh_agents }
    }

    pub fn perform(&mut self, session: SessionId, action: Action) {
        let reporter = Reporter { session, heard: self.heard.clone() };
        let handles = self.handles.entry(session).or_default();
        match action {
            Action::Launch(job) => {
                let (orders, taken) = mpsc::channel(ORDERS);
                handles.orders = Some(orders);
                let launcher = Launcher {
                    paths: self.paths.clone(),
                    configs: self.configs.clone(),
                    diagnostics: handles.diagnostics.clone(),
                    ssh_agents: self.ssh_agents.clone(),
                    reporter,
                };
                tokio::spawn(launcher.run(*job, taken));
            }
            Action::Order(order) => {
                if let Some(orders) = &handles.orders {
                    orders.try_send(order).ok();
                }
            }
            Action::Inspect(job) => {
                let configs = self.configs.clone();
                self.answer(session, move || inspect::run(&job, &configs), Input::Inspected);
            }
            Action::Judge(job) => {
                let configs = self.configs.clone();
                self.answer(session, move || judge::find_breach(*job, &configs), Input::Judged);
            }
            Action::WritePart(job) => {
                let id = job.id;
                let into_input = move |done: Result<_, _>| Input::PartWritten(id, done.flatten());
                self.answer(session, move || job.run(), into_input);
            }
            Action::LookForCommands(pid) => {
                let into_input = |found: Result<bool, _>| Input::CommandsRun(found.unwrap_or(true));
                self.answer(session, move || platform::runs_a_command(pid), into_input);
            }
            Action::Folder(job) => self.start_folder_job(*job, reporter),
            Action::CancelFolderCommand => handles.folder_command = None,
            Action::Check(job) => {
                let (wanting, wanted) = watch::channel(());
                handles.check = Some(wanting);
                tokio::spawn(Shell { reporter, wanted }.check(*job));
            }
            Action::CancelCheck => handles.check = None,
            Action::Run(job) => {
                let (wanting, wanted) = watch::channel(());
                handles.own_command = Some(wanting);
                tokio::spawn(Shell { reporter, wanted }.own_command(*job));
            }
            Action::CancelRun => handles.own_command = None,
            Action::LookAtPullRequest(job) => {
                let LookJob { known, origin } = *job;
                // In no repository, `gh` runs nothing that an agent may have set up.
                let gh = Gh::new(Path::new("/"), &env_of(origin.as_deref()));
                tokio::spawn(async move {
                    reporter.send(vec![Input::PullRequestSeen(gh.refresh(known).await)]).await;
                });
            }
            Action::Notify(notification) => {
                tokio::spawn(notify::run(*notification, handles.diagnostics.clone()));
            }
        }
    }

    /// Joins a session to the task that follows its terminal.
    pub fn follow(
        &mut self,
        session: SessionId,
        folder: PathBuf,
        place: Arc<Place>,
        since: Option<Timestamp>,
    ) -> Link {
        let ((ordering, orders), (events, relayed)) = (mpsc::channel(ORDERS), mpsc::channel(1));
        self.handles.entry(session).or_default().orders = Some(ordering);
        let reporter = Reporter { session, heard: self.heard.clone() };
        tokio::spawn(Relay::in_folder(folder, place, self.configs.clone(), reporter).run(relayed));
        Link { since, orders, events }
    }

    fn start_folder_job(&mut self, job: FolderJob, reporter: Reporter) {
        let handles = self.handles.entry(reporter.session).or_default();
        let (wanting, wanted) = watch::channel(());
        handles.folder_command = Some(wanting);
        let shell = Shell { reporter: reporter.clone(), wanted };
        let worker = FolderWorker::new(job, &self.paths.data, Arc::clone(&handles.tally), shell);
        self.folder_jobs += 1;
        tokio::spawn(async move {
            let outcome = worker.run().await;
            reporter.send(vec![Input::FolderJobEnded(Box::new(outcome))]).await;
        });
    }

    pub fn folder_job_ended(&mut self) {
        self.folder_jobs -= 1;
    }

    pub fn has_folder_jobs(&self) -> bool {
        self.folder_jobs > 0
    }

    /// Answers a session's question on another thread. The error is that of a panic.
    fn answer<T: Send + 'static>(
        &self,
        session: SessionId,
        work: impl FnOnce() -> T + Send + 'static,
        into_input: impl FnOnce(Result<T, String>) -> Input + Send + 'static,
    ) {
        let messages = self.messages.clone();
        tokio::spawn(async move {
            let outcome = spawn_blocking(work).await.map_err(|panic| panic.to_string());
            messages.send(Message::Answered(session, into_input(outcome))).await.ok();
        });
    }

    /// Does the blocking part of a request on another thread, and sends the hub what comes of it.
    pub(super) fn run_blocking(
        &self,
        caller: Caller,
        work: impl FnOnce() -> Result<Message, Refusal> + Send + 'static,
    ) {
        let messages = self.messages.clone();
        tokio::spawn(async move {
            let outcome = spawn_blocking(work).await;
            let outcome = outcome.unwrap_or_else(|panic| Err(Refusal::Bug(panic.to_string())));
            let message =
                outcome.unwrap_or_else(|refusal| Message::Replied(caller.refuse(refusal)));
            messages.send(message).await.ok();
        });
    }

    /// Reads the journal on a connection of its own.
    pub fn read<T: Serialize + 'static>(
        &self,
        reply: ReplyTo<T>,
        read: impl FnOnce(&Journal) -> Result<T, journal::Error> + Send + 'static,
    ) {
        let path = self.paths.journal();
        self.run_blocking(reply.caller, move || {
            Ok(Message::Replied(reply.with(Ok(read(&Journal::reader(&path)?)?))))
        });
    }

    pub fn list_threads(&self, reply: ReplyTo<Vec<Thread>>, request: request::Threads) {
        let (configs, messages) = (self.configs.clone(), self.messages.clone());
        tokio::spawn(async move {
            let threads = launch::list_threads(request, configs).await;
            messages.send(Message::Replied(reply.with(threads))).await.ok();
        });
    }

    /// Deletes checkpoints that no session owns.
    pub fn drop_stray_checkpoints(&self, session: SessionId, reply: ReplyTo<()>) {
        let (data, messages) = (self.paths.data.clone(), self.messages.clone());
        tokio::spawn(async move {
            let outcome = worktree::remove_checkpoints(&data, session).await;
            let outcome = outcome.map_err(|error| Refusal::Workspace(error.to_string()));
            messages.send(Message::Replied(reply.with(outcome))).await.ok();
        });
    }

    /// Reads the configs again at this time, when a change to one of them will have settled.
    pub fn read_configs_at(&self, time: Instant) {
        let (configs, messages) = (self.configs.clone(), self.messages.clone());
        tokio::spawn(async move {
            tokio::time::sleep_until(time.into()).await;
            configs.read_all(None).await;
            messages.send(Message::ConfigsRead).await.ok();
        });
    }

    /// The stderr of a session's agents, which is kept while the session is in memory.
    pub fn diagnostics(&self, session: SessionId) -> String {
        self.handles.get(&session).map(|handles| handles.diagnostics.text()).unwrap_or_default()
    }

    /// A session has left memory.
    pub fn forget(&mut self, session: SessionId) {
        self.handles.remove(&session);
    }
}
