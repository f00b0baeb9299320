//! Moves frames between one agent and its dialect, and ends the agent in good order.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::{sleep, sleep_until, timeout};

use super::connection::Connection;
use super::process::{Pipes, Process};
use super::wire_log::WireLog;
use super::{Diagnostics, Opening, Purpose, gemini, images, opencode, remote};
use crate::config::{Agent, Env, root_of, variable};
use crate::rpc::Framer;
use crate::session::{Event, Intent, Level};

/// How long a cancelled turn gets to end, and so to report its usage, before stdin closes.
const CANCEL_GRACE: Duration = Duration::from_secs(2);
/// How long the pipes get to empty once nobody should be left to write to them.
const DRAIN: Duration = Duration::from_millis(250);
/// A flooding agent is read in batches this far apart, which costs both sides far fewer wake-ups.
const FLOOD_PAUSE: Duration = Duration::from_millis(1);
const READ_BYTES: usize = 64 << 10;
const UNREAD_LINES: usize = 1024;

pub struct Launch {
    pub agent: Agent,
    pub env: Env,
    /// Where the process runs, which is not the session's folder if the agent is remote.
    pub local_folder: PathBuf,
    pub opening: Opening,
    pub diagnostics: Diagnostics,
    /// The file to copy all messages to.
    pub wire_log: Option<PathBuf>,
}

impl Launch {
    /// `env` and `folder` are those of the client that asks for the agent.
    pub fn new(agent: Agent, env: &Env, folder: &Path, mut opening: Opening) -> Launch {
        opening.call_timeout = agent.address.as_ref().map(|address| address.options.call_timeout);
        let local_folder = if agent.remote { folder.into() } else { PathBuf::from(&opening.cwd) };
        let mut env = agent.environment(env);
        env.push(("PWD".into(), local_folder.clone().into()));
        let diagnostics = Diagnostics::default();
        Launch { agent, env, local_folder, opening, diagnostics, wire_log: None }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Order {
    Do(Intent),
    /// Cancel, close stdin, TERM, KILL. Closing the channel does the same.
    Stop,
}

/// A process, or a connection.
pub(super) trait Peer {
    /// Its input has been closed, and it is to go.
    async fn end(&mut self);
    /// Resolves when it has gone, with how. It can be cancelled and awaited again.
    async fn gone(&mut self) -> String;
}

/// Runs one agent from start to end. Its last event is always [`Event::Exited`].
pub async fn run(
    launch: Launch,
    mut orders: mpsc::Receiver<Order>,
    events: mpsc::Sender<Vec<Event>>,
) {
    let cause = match &launch.agent.address {
        Some(address) => remote::supervise(address, &launch, &mut orders, &events).await,
        None => supervise(launch, &mut orders, &events).await,
    };
    events.send(vec![Event::Exited { cause }]).await.ok();
}

/// Fits the launch to this machine and this agent. Returns what the user should be warned of.
async fn prepare(launch: &mut Launch) -> Option<String> {
    super::sandbox::prepare(launch);
    let Launch { agent, env, local_folder, opening, .. } = launch;
    if let Some(older) = agent.older_program(env, local_folder) {
        agent.command[0] = older.into();
    }
    if !agent.remote {
        opening.is_outside_repository = root_of(local_folder).is_none();
        let home = variable(env, "HOME").map(Path::new);
        opening.answering_settings = super::project_settings::answering(local_folder, home);
        for handed in &mut opening.servers {
            handed.find_program(env, local_folder);
        }
    }
    if opening.purpose == Purpose::List {
        None
    } else if agent.is_opencode() {
        opencode::make_it_ask(launch).await;
        None
    } else if agent.is("gemini") && !agent.remote {
        gemini::pass_trust_on(launch)
    } else {
        None
    }
}

async fn start(
    launch: &mut Launch,
    events: &mpsc::Sender<Vec<Event>>,
) -> Result<(Process, Pipes), String> {
    launch.agent.check_installed(&launch.env, &launch.local_folder)?;
    if let Some(warning) = prepare(launch).await {
        events.send(vec![Event::Notice(Level::Warning, warning)]).await.ok();
    }
    let Launch { agent, env, local_folder, diagnostics, .. } = &*launch;
    let spawned = Process::spawn(&agent.command, env, local_folder, diagnostics).await;
    spawned.map_err(|error| format!("Could not start `{}`: {error}", agent.program()))
}

async fn supervise(
    mut launch: Launch,
    orders: &mut mpsc::Receiver<Order>,
    events: &mpsc::Sender<Vec<Event>>,
) -> String {
    let started = tokio::select! {
        started = start(&mut launch, events) => started,
        () = async { while let Some(Order::Do(_)) = orders.recv().await {} } => Err("It was stopped".into()),
    };
    let (mut process, Pipes { input, mut output }) = match started {
        Ok(started) => started,
        Err(cause) => return cause,
    };
    events.send(vec![Event::Spawned { pid: process.pid }]).await.ok();
    let mut driver = Driver::new(&launch, events);
    let how = driver.converse(&mut process, input, &mut output, orders).await;
    timeout(DRAIN, process.stderr_closed()).await.ok();
    let stderr = launch.diagnostics.take_last_lines();
    driver
        .take_failure()
        .unwrap_or_else(|| format!("The agent {how}\n{stderr}").trim_end().to_owned())
}

impl Peer for Process {
    async fn end(&mut self) {
        Process::end(self).await;
    }

    async fn gone(&mut self) -> String {
        Process::gone(self).await.to_string()
    }
}

/// Writing has its own task, so that an agent that does not read blocks nothing else.
fn spawn_writer(mut input: impl AsyncWrite + Send + Unpin + 'static) -> mpsc::Sender<String> {
    let (sender, mut lines) = mpsc::channel::<String>(UNREAD_LINES);
    tokio::spawn(async move {
        while let Some(line) = lines.recv().await {
            input.write_all(line.as_bytes()).await.ok();
        }
    });
    sender
}

pub(super) struct Driver<'a> {
    connection: Connection,
    /// Lines for the agent. Dropping it closes the agent's stdin.
    input: Option<mpsc::Sender<String>>,
    events: &'a mpsc::Sender<Vec<Event>>,
    diagnostics: Diagnostics,
    wire_log: WireLog,
    folder: PathBuf,
    /// A stop has cancelled the turn, and stdin closes when that ends or at this time.
    sandbox: super::Sandbox,
    stop_by: Option<Instant>,
    has_been_ready: bool,
    in_turn: bool,
    failure: Option<String>,
}

impl<'a> Driver<'a> {
    pub fn new(launch: &Launch, events: &'a mpsc::Sender<Vec<Event>>) -> Driver<'a> {
        Driver {
            connection: Connection::open(
                launch.agent.protocol,
                launch.opening.clone(),
                Instant::now(),
            ),
            input: None,
            events,
            diagnostics: launch.diagnostics.clone(),
            wire_log: WireLog::open(launch),
            folder: launch.local_folder.clone(),
            sandbox: launch.opening.sandbox.clone(),
            stop_by: None,
            has_been_ready: false,
            in_turn: false,
            failure: None,
        }
    }

    pub fn has_been_ready(&self) -> bool {
        self.has_been_ready
    }

    pub fn is_stopping(&self) -> bool {
        self.stop_by.is_some()
    }

    pub fn take_failure(&mut self) -> Option<String> {
        self.failure.take()
    }

    /// Talks with a peer until it has gone, and returns how it went.
    pub async fn converse(
        &mut self,
        peer: &mut impl Peer,
        input: impl AsyncWrite + Send + Unpin + 'static,
        output: &mut (impl AsyncRead + Unpin),
        orders: &mut mpsc::Receiver<Order>,
    ) -> String {
        self.input = Some(spawn_writer(input));
        self.connection.connected(Instant::now());
        let (mut framer, mut buffer) = (Framer::default(), vec![0; READ_BYTES]);
        let (mut output_open, mut last_read) = (true, Instant::now());
        let how = loop {
            self.deliver().await;
            let has_stopped =
                self.stop_by.is_some_and(|limit| !self.in_turn || limit <= Instant::now());
            if (has_stopped || !output_open || self.failure.is_some())
                && self.input.take().is_some()
            {
                peer.end().await;
            }
            let deadline = self.input.as_ref().and(self.stop_by.or(self.connection.deadline()));
            tokio::select! {
                order = orders.recv(), if self.input.is_some() && !self.is_stopping() => self.obey(order).await,
                read = output.read(&mut buffer), if output_open => {
                    let (now, count) = (Instant::now(), read.unwrap_or_default());
                    self.feed(&mut framer, &buffer[..count], now);
                    output_open = count > 0;
                    if count < READ_BYTES / 2 && now - last_read < 3 * FLOOD_PAUSE {
                        self.deliver().await;
                        sleep(FLOOD_PAUSE).await;
                    }
                    last_read = now;
                }
                () = sleep_until(deadline.unwrap_or(last_read).into()), if deadline.is_some() => {
                    self.connection.handle_timeout(Instant::now());
                }
                how = peer.gone() => break how,
            }
        };
        self.input = None;
        buffer.clear();
        timeout(DRAIN, output.read_to_end(&mut buffer)).await.ok();
        buffer.push(b'\n');
        self.feed(&mut framer, &buffer, Instant::now());
        self.deliver().await;
        how
    }

    fn feed(&mut self, framer: &mut Framer, bytes: &[u8], now: Instant) {
        framer.feed(bytes, |frame| {
            self.wire_log.received(&frame);
            self.connection.handle_frame(frame, now);
        });
    }

    /// Takes orders while there is no peer. Gives up on `work` if one of them is to stop.
    pub async fn obey_until<T>(
        &mut self,
        work: impl Future<Output = T>,
        orders: &mut mpsc::Receiver<Order>,
    ) -> Option<T> {
        let mut work = std::pin::pin!(work);
        while !self.is_stopping() {
            tokio::select! {
                done = &mut work => return Some(done),
                order = orders.recv() => self.obey(order).await,
            }
        }
        None
    }

    pub async fn connection_lost(&mut self, cause: String) {
        self.connection.lost(cause);
        self.deliver().await;
    }

    async fn obey(&mut self, order: Option<Order>) {
        let intent = match order {
            Some(Order::Do(intent)) => intent,
            Some(Order::Stop) | None => {
                self.stop_by = Some(Instant::now() + CANCEL_GRACE);
                Intent::Interrupt
            }
        };
        if let Intent::Prompt(_) = intent
            && let Some(obstacle) = self.sandbox.new_obstacle()
        {
            self.failure = Some(obstacle);
            return;
        }
        if let Intent::Prompt(text) | Intent::Steer { text, .. } = &intent {
            self.connection.attach(images::load(text, &self.folder).await);
        }
        self.in_turn |= matches!(intent, Intent::Prompt(_));
        self.connection.handle_intent(intent, Instant::now());
    }

    async fn deliver(&mut self) {
        for message in self.connection.take_messages() {
            let Some(input) = &self.input else { break };
            self.wire_log.sent(&message);
            if input.try_send(message.to_line()).is_err() {
                self.failure
                    .get_or_insert_with(|| "The agent has stopped reading its input".into());
            }
        }
        let mut events = self.connection.take_events();
        events.retain(|event| {
            match event {
                Event::Log(line) => self.diagnostics.note(line),
                Event::Retrying(cause) => self.diagnostics.note(&format!("retrying: {cause}")),
                Event::Reconnecting(cause) => {
                    self.diagnostics.note(&format!("reconnecting: {cause}"));
                }
                Event::Broken(cause) => {
                    self.failure.get_or_insert_with(|| cause.clone());
                }
                Event::Ready { .. } => self.has_been_ready = true,
                Event::TurnStarted => self.in_turn = true,
                Event::TurnEnded(_) => self.in_turn = false,
                _ => {}
            }
            !matches!(event, Event::Log(_))
        });
        if !events.is_empty() {
            self.events.send(events).await.ok();
        }
    }
}
