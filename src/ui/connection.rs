//! The deck's connection to the hub, which can go, and come back after a restart.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::task::JoinHandle;

use crate::api::{Update, request};
use crate::client::{Link, Updates, upgrade_advice};
use crate::config::Paths;

/// The deck looks for a newer watchdeck as it draws, but no more often than this.
const UPGRADE_CHECK: Duration = Duration::from_secs(1);

enum State {
    Absent,
    Open(Link, Updates),
    /// The task waits for the hub that a restart brings.
    Awaited(JoinHandle<Result<(Link, Updates)>>),
}

pub enum Heard {
    Updates(Vec<Update>),
    Gone,
    /// The hub that a restart was to bring cannot be used, for this reason.
    NotBack(String),
}

pub struct Connection {
    paths: Paths,
    state: State,
    advice: Option<(Instant, Option<String>)>,
}

async fn attach((link, updates): (Link, Updates)) -> Result<(Link, Updates)> {
    link.tell(request::Attach {}.into()).await?;
    Ok((link, updates))
}

impl Connection {
    pub fn new(paths: Paths) -> Connection {
        Connection { paths, state: State::Absent, advice: None }
    }

    pub fn adopt(&mut self, (link, updates): (Link, Updates)) {
        self.state = State::Open(link, updates);
        self.advice = None;
    }

    pub fn link(&self) -> Option<&Link> {
        match &self.state {
            State::Open(link, _) => Some(link),
            State::Absent | State::Awaited(_) => None,
        }
    }

    /// A command that is given after the hub has gone starts a new one.
    pub async fn link_or_start(&mut self) -> Result<Link> {
        if matches!(self.state, State::Absent) {
            self.adopt(attach(Link::connect(&self.paths).await?).await?);
        }
        self.link().cloned().context("The hub is restarting. Try again in a moment.")
    }

    pub fn await_restart(&mut self) {
        let paths = self.paths.clone();
        let waiting = async move { attach(Link::await_next(&paths).await?).await };
        self.state = State::Awaited(tokio::spawn(waiting));
    }

    /// It can be cancelled and awaited again.
    pub async fn next(&mut self) -> Heard {
        let end = loop {
            match &mut self.state {
                State::Absent => std::future::pending().await,
                State::Open(_, updates) => match updates.next().await {
                    Some(updates) => return Heard::Updates(updates),
                    None => break Heard::Gone,
                },
                State::Awaited(task) => match task.await.unwrap_or_else(|bug| Err(bug.into())) {
                    Ok(hub) => self.adopt(hub),
                    Err(cause) => break Heard::NotBack(format!("{cause:#}")),
                },
            }
        };
        self.state = State::Absent;
        end
    }

    pub fn upgrade_advice(&mut self, now: Instant) -> Option<String> {
        if self.advice.as_ref().is_none_or(|(at, _)| now >= *at + UPGRADE_CHECK) {
            self.advice = Some((now, upgrade_advice(self.link()?.status())));
        }
        self.advice.as_ref()?.1.clone()
    }
}
