//! The hub's end of the watch on outside sessions: starting it, and reading the disk for each find.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::{mpsc, oneshot};
use tokio::task::{AbortHandle, spawn_blocking};

use super::Message;
use super::session::Arrival;
use crate::config::{Paths, home_dir, project_of, root_of};
use crate::outside::{self, Agents, Link, Sighting};
use crate::rules::Place;

pub struct Sighted {
    pub arrival: Arrival,
    pub follower: oneshot::Sender<Link>,
}

/// Tells the processes that outside agents have started, while those agents are watched.
#[derive(Clone)]
pub struct Guard {
    is_on: Arc<AtomicBool>,
    agents: Agents,
}

impl Guard {
    /// Blocks while it looks at these processes: one, and its ancestors.
    pub fn covers(&self, lineage: &[u32]) -> bool {
        self.is_on.load(Ordering::SeqCst) && self.agents.have_started(lineage)
    }
}

pub struct Lookout {
    paths: Paths,
    messages: mpsc::Sender<Message>,
    guard: Guard,
    watching: Option<AbortHandle>,
}

impl Lookout {
    pub fn new(paths: Paths, messages: mpsc::Sender<Message>) -> Lookout {
        let guard = Guard { is_on: Arc::default(), agents: Agents::new(paths.clone()) };
        Lookout { paths, messages, guard, watching: None }
    }

    pub fn guard(&self) -> Guard {
        self.guard.clone()
    }

    pub fn is_on(&self) -> bool {
        self.watching.is_some()
    }

    pub fn switch(&mut self, is_wanted: bool) {
        self.guard.is_on.store(is_wanted, Ordering::SeqCst);
        match self.watching.take() {
            Some(watching) if !is_wanted => watching.abort(),
            None if is_wanted => self.watching = Some(self.start()),
            watching => self.watching = watching,
        }
    }

    fn start(&self) -> AbortHandle {
        let (sightings, mut sighted) = mpsc::channel(16);
        let (paths, messages) = (self.paths.clone(), self.messages.clone());
        let watch = outside::watch(paths.clone(), self.guard.agents.clone(), sightings);
        let pass_on = async move {
            while let Some(sighting) = sighted.recv().await {
                let paths = paths.clone();
                if let Ok(sighted) = spawn_blocking(move || locate(sighting, &paths)).await {
                    messages.send(Message::Sighted(Box::new(sighted))).await.ok();
                }
            }
        };
        tokio::spawn(async { tokio::join!(watch, pass_on) }).abort_handle()
    }
}

fn locate(Sighting { terminal, thread, cwd, follower }: Sighting, paths: &Paths) -> Sighted {
    let cwd = cwd.canonicalize().unwrap_or(cwd);
    let (project, root) = (project_of(&cwd), root_of(&cwd));
    let place = Place::new(&cwd, home_dir().as_deref(), &paths.own(), false).in_project(&project);
    let arrival = Arrival { terminal, thread, cwd, project, root, place: Arc::new(place) };
    Sighted { arrival, follower }
}
