//! Sessions in the agents' own terminal programs: finding them, following each as a stream of
//! events, and answering for them. Nothing here knows the hub or the screen.
//!
//! The terminal's own prompt must keep working, so letting go of a request is always safe here,
//! and is what any fault does.

mod agents;
mod claude;
mod codex;
mod gemini;
mod history;
mod homes;
pub mod hook;
mod json_edit;
mod listener;
mod opencode;
pub mod setup;
mod tail;
mod tools;

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::{mpsc, oneshot};

pub use self::agents::{Agents, check_free, running};
use crate::agent::Order;
use crate::config::Paths;
use crate::platform::Process;
use crate::session::{Event, Native, Terminal, TmuxPane};

/// New sessions are looked for this often.
const SEARCH_PAUSE: Duration = Duration::from_millis(500);
/// A session's files are read this often during a turn.
const WORKING_PAUSE: Duration = Duration::from_millis(100);

const CAME_SECOND: &str = "Its terminal had answered first, so the answer from here did not count";

/// A conversation that a terminal has.
pub struct Sighting {
    pub terminal: Terminal,
    pub thread: String,
    pub cwd: PathBuf,
    /// The hub drops this if the conversation cannot be followed just now.
    pub follower: oneshot::Sender<Link>,
}

/// The way to a session. Dropping it says that the terminal has let go.
pub struct Link {
    /// The transcript has what the agent recorded up to this time.
    pub since: Option<Timestamp>,
    pub orders: mpsc::Receiver<Order>,
    pub events: mpsc::Sender<Vec<Event>>,
}

impl Link {
    async fn send(&self, events: Vec<Event>) {
        if !events.is_empty() {
            self.events.send(events).await.ok();
        }
    }
}

#[derive(Clone)]
struct Announcer(mpsc::Sender<Sighting>);

impl Announcer {
    /// Asks until the hub has a session for the conversation, or has stopped watching.
    async fn announce(&self, terminal: Terminal, thread: &str, cwd: PathBuf) -> Option<Link> {
        loop {
            let (follower, linked) = oneshot::channel();
            let (terminal, thread, cwd) = (terminal.clone(), thread.to_owned(), cwd.clone());
            self.0.send(Sighting { terminal, thread, cwd, follower }).await.ok()?;
            match linked.await {
                Ok(link) => return Some(link),
                Err(_) => tokio::time::sleep(SEARCH_PAUSE).await,
            }
        }
    }
}

fn terminal_of(native: Native, process: Option<Process>) -> Terminal {
    let pane = |it: Process| TmuxPane::new(&it.variable("TMUX")?, &it.variable("TMUX_PANE")?);
    Terminal { native, process, pane: process.and_then(pane) }
}

fn ready(thread: &str, version: Option<String>) -> Event {
    Event::Ready { thread: thread.to_owned(), version, resumable: true, meters_mid_turn: true }
}

/// Watches until it is dropped, which lets go of every session and request.
pub async fn watch(paths: Paths, agents: Agents, sightings: mpsc::Sender<Sighting>) {
    let announcer = Announcer(sightings);
    let (claude_hooks, from_claude) = mpsc::channel(64);
    let (gemini_hooks, from_gemini) = mpsc::channel(64);
    let routes = listener::Routes { claude_hooks, gemini_hooks, announcer: announcer.clone() };
    tokio::join!(
        listener::listen(paths.outside_socket(), agents.clone(), routes),
        claude::watch(&paths, from_claude, announcer.clone()),
        codex::watch(&paths, agents, announcer.clone()),
        gemini::watch(from_gemini, announcer),
    );
}

/// Reads these records as each agent's transcript, hook payloads or relayed events.
#[cfg(any(test, fuzzing))]
pub fn fuzz(records: &[serde_json::Value]) -> Vec<Event> {
    [claude::fuzz, gemini::fuzz, opencode::fuzz].iter().flat_map(|read| read(records)).collect()
}
