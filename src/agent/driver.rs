//! Moves frames between one agent's process and its dialect, and ends the process in good order.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::sync::mpsc;
use tokio::time::{sleep, sleep_until, timeout};

use super::connection::Connection;
use super::process::{Pipes, Process};
use super::{Diagnostics, Opening, Purpose, opencode};
use crate::config::{Agent, Env};
use crate::rpc::Framer;
use crate::session::{Event, Intent};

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
}

#[derive(Debug)]
pub enum Order {
    Do(Intent),
    /// Cancel, close stdin, TERM, KILL. Closing the channel does the same.
    Stop,
}

impl Order {
    pub fn only_halts(&self) -> bool {
        matches!(self, Order::Stop | Order::Do(Intent::Interrupt))
    }
}

/// Runs one process from start to end. Its last event is always [`Event::Exited`].
pub async fn run(
    mut launch: Launch,
    mut orders: mpsc::Receiver<Order>,
    events: mpsc::Sender<Vec<Event>>,
) {
    let stopped = async { while let Some(Order::Do(_)) = orders.recv().await {} };
    let started = tokio::select! {
        started = start(&mut launch) => started,
        () = stopped => Err("It was stopped before it had started".into()),
    };
    let cause = match started {
        Ok((process, pipes)) => supervise(launch, process, pipes, orders, &events).await,
        Err(cause) => cause,
    };
    events.send(vec![Event::Exited { cause }]).await.ok();
}

async fn start(launch: &mut Launch) -> Result<(Process, Pipes), String> {
    launch.agent.check_installed(&launch.env, &launch.local_folder)?;
    if launch.agent.is_opencode() && launch.opening.purpose != Purpose::List {
        opencode::make_it_ask(launch).await;
    }
    let Launch { agent, env, local_folder, diagnostics, .. } = &*launch;
    let spawned = Process::spawn(&agent.command, env, local_folder, diagnostics).await;
    spawned.map_err(|error| format!("Could not start `{}`: {error}", agent.program()))
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Running,
    /// The turn was cancelled, and stdin closes when it ends or at this time.
    Cancelling(Instant),
    Closed,
}

struct Driver<'a> {
    connection: Connection,
    /// Lines for the agent. Dropping it closes the agent's stdin.
    input: Option<mpsc::Sender<String>>,
    events: &'a mpsc::Sender<Vec<Event>>,
    diagnostics: Diagnostics,
    stage: Stage,
    in_turn: bool,
    broken: Option<String>,
}

async fn supervise(
    launch: Launch,
    mut process: Process,
    Pipes { input, mut output }: Pipes,
    mut orders: mpsc::Receiver<Order>,
    events: &mpsc::Sender<Vec<Event>>,
) -> String {
    events.send(vec![Event::Spawned { pid: process.pid }]).await.ok();
    let mut driver = Driver {
        connection: Connection::open(launch.agent.protocol, launch.opening, Instant::now()),
        input: Some(spawn_writer(input)),
        events,
        diagnostics: launch.diagnostics,
        stage: Stage::Running,
        in_turn: false,
        broken: None,
    };
    let (mut framer, mut buffer) = (Framer::default(), Vec::with_capacity(READ_BYTES));
    let (mut output_open, mut last_read) = (true, Instant::now());
    let how = loop {
        driver.deliver().await;
        if driver.is_ready_to_close() {
            (driver.stage, driver.input) = (Stage::Closed, None);
            process.end().await;
        }
        let deadline = driver.deadline();
        tokio::select! {
            order = orders.recv(), if driver.stage == Stage::Running => driver.obey(order),
            read = output.read_buf(&mut buffer), if output_open => {
                let (now, count) = (Instant::now(), buffer.len());
                framer.feed(&buffer, |frame| driver.connection.handle_frame(frame, now));
                buffer.clear();
                output_open = matches!(read, Ok(1..));
                if !output_open {
                    driver.stage = Stage::Cancelling(now);
                } else if count < READ_BYTES / 2 && now - last_read < 3 * FLOOD_PAUSE {
                    driver.deliver().await;
                    sleep(FLOOD_PAUSE).await;
                }
                last_read = now;
            }
            () = sleep_until(deadline.unwrap_or(last_read).into()), if deadline.is_some() => {
                driver.connection.handle_timeout(Instant::now());
            }
            how = process.gone() => break how,
        }
    };
    timeout(DRAIN, async {
        tokio::join!(output.read_to_end(&mut buffer), process.stderr_closed())
    })
    .await
    .ok();
    buffer.push(b'\n');
    framer.feed(&buffer, |frame| driver.connection.handle_frame(frame, Instant::now()));
    driver.deliver().await;
    let stderr = driver.diagnostics.take_last_lines();
    let cause = driver.broken.unwrap_or_else(|| format!("The agent {how}\n{stderr}"));
    cause.trim_end().to_owned()
}

/// Writing has its own task, so that an agent that does not read blocks nothing else.
fn spawn_writer(mut input: pipe::Sender) -> mpsc::Sender<String> {
    let (sender, mut lines) = mpsc::channel::<String>(UNREAD_LINES);
    tokio::spawn(async move {
        while let Some(line) = lines.recv().await {
            input.write_all(line.as_bytes()).await.ok();
        }
    });
    sender
}

impl Driver<'_> {
    fn obey(&mut self, order: Option<Order>) {
        let intent = match order {
            Some(Order::Do(intent)) => intent,
            Some(Order::Stop) | None => {
                self.stage = Stage::Cancelling(Instant::now() + CANCEL_GRACE);
                Intent::Interrupt
            }
        };
        self.in_turn |= matches!(intent, Intent::Prompt(_));
        self.connection.handle_intent(intent, Instant::now());
    }

    fn is_ready_to_close(&self) -> bool {
        match self.stage {
            Stage::Running => self.broken.is_some(),
            Stage::Cancelling(limit) => !self.in_turn || limit <= Instant::now(),
            Stage::Closed => false,
        }
    }

    fn deadline(&self) -> Option<Instant> {
        match self.stage {
            Stage::Running => self.connection.deadline(),
            Stage::Cancelling(limit) => Some(limit),
            Stage::Closed => None,
        }
    }

    async fn deliver(&mut self) {
        for message in self.connection.take_messages() {
            if self.input.as_ref().is_some_and(|input| input.try_send(message.to_line()).is_err()) {
                self.broken.get_or_insert_with(|| "The agent has stopped reading its input".into());
            }
        }
        let mut events = self.connection.take_events();
        events.retain(|event| {
            match event {
                Event::Log(line) => self.diagnostics.note(line),
                Event::Broken(cause) => drop(self.broken.get_or_insert_with(|| cause.clone())),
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
