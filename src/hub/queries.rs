//! Commands that only read. Long reads run beside the hub, on a connection of their own.

use std::time::Instant;

use serde::Serialize;
use tokio::sync::mpsc;

use super::api::{Command, Origin, PROTOCOL, Status, Update};
use super::clients::{Caller, Reply};
use super::commands::{Handled, reply, session_folder};
use super::lifecycle::launch;
use super::session::Record;
use super::{Hub, Input, Until};
use crate::agent::{self, Opening, Purpose};
use crate::config::Config;
use crate::journal::{self, Journal};
use crate::rpc::Json;
use crate::session::{Event, Header, SessionId, State};

impl Hub {
    pub(super) fn query(&mut self, caller: &Caller, command: Command) -> Result<Handled, String> {
        // What is read must be what is stored.
        self.flush(Instant::now());
        match command {
            Command::Status {} => reply(&Status {
                pid: std::process::id(),
                protocol: PROTOCOL,
                version: env!("CARGO_PKG_VERSION").into(),
                live_sessions: self.live_sessions(),
                clients: self.clients.len() - 1,
                trouble: self.trouble.clone(),
            }),
            Command::Attach {} => {
                self.refresh_budgets();
                self.clients.attach(caller.client);
                self.trouble.clone().map_or_else(|| reply(&()), Err)
            }
            Command::Watch { sessions } => {
                self.clients.watch(caller.client, sessions);
                reply(&())
            }
            Command::Fetch { session, around } => {
                let changes = self.journal.parts_around(session, around)?;
                self.clients.publish_to(caller.client, &Update::Page { session, changes });
                reply(&())
            }
            Command::Read { session, from } => reply(&self.journal.parts_from(session, from)?),
            Command::Find { name } => {
                let id = self.find(&name)?;
                reply(&self.load(id)?.record.header)
            }
            Command::List { all: false } => {
                let headers = self.sessions.values().map(|session| &session.record.header);
                reply(&headers.filter(|header| header.state != State::Stopped).collect::<Vec<_>>())
            }
            Command::List { all: true } => self.read_aside(caller, |journal| {
                Ok(journal
                    .sessions(false)?
                    .into_iter()
                    .map(|record: Record| record.header)
                    .collect::<Vec<Header>>())
            }),
            Command::Wait { session } => {
                self.load(session).map(|_| Handled::When(Until::NotBusy(session)))
            }
            Command::WaitForStart { session } => {
                self.load(session).map(|_| Handled::When(Until::Started(session)))
            }
            Command::Search { text } => {
                self.read_aside(caller, move |journal| journal.search(&text))
            }
            Command::Seek { session, text, from, backward } => {
                self.read_aside(caller, move |journal| journal.find(session, &text, from, backward))
            }
            Command::Events { after, wait } => match self.journal.events_after(after)? {
                events if events.is_empty() && wait => Ok(Handled::When(Until::EventAfter(after))),
                events => reply(&events),
            },
            Command::Approvals { shows } => {
                self.recheck_requests();
                if shows && !self.clients.is_agent(caller.client) {
                    let requests = self
                        .sessions
                        .values_mut()
                        .flat_map(|session| session.requests.values_mut());
                    requests.for_each(|open| open.listed = open.approval.revision);
                }
                reply(&self.open_approvals())
            }
            Command::Decisions { from } => reply(&self.journal.decisions_from(from)?),
            Command::Diagnostics { session } => reply(&self.load(session)?.diagnostics.text()),
            Command::Spend(query) => {
                self.read_aside(caller, move |journal| journal.statement(&query))
            }
            Command::ContextHistory { session } => {
                reply(&self.load(session)?.record.context_history)
            }
            Command::Diff { session, turn } => {
                self.load(session)?.show_changes(turn, caller).map(|()| Handled::Elsewhere)
            }
            Command::Housed { session } => {
                self.load(session).map(|_| Handled::When(Until::Housed(session)))
            }
            Command::SessionRules {} => {
                let sessions = self.sessions.iter();
                let rules = sessions.flat_map(|(id, session)| {
                    session.record.rules.iter().map(move |rule| (id, rule))
                });
                reply(&rules.collect::<Vec<_>>())
            }
            _ => Err("That command is no query".into()),
        }
    }

    /// A number is an id. Among sessions of one name, a live one comes first, then the newest.
    fn find(&self, name: &str) -> Result<SessionId, String> {
        let live = self
            .sessions
            .values()
            .find(|session| session.is_live() && session.record.header.name == name);
        match name.parse().ok().or(live.map(|session| session.id())) {
            Some(id) => Ok(id),
            None => (self.journal.session_named(name)?).ok_or_else(|| {
                format!("There is no session \"{name}\". `watchdeck ls --all` lists them.")
            }),
        }
    }

    fn finish_later(
        &self,
        caller: &Caller,
        work: impl Future<Output = Reply> + Send + 'static,
    ) -> Result<Handled, String> {
        let (caller, inputs) = (caller.clone(), self.inputs.clone());
        tokio::spawn(async move { inputs.send(Input::Finished(caller, work.await)).await.ok() });
        Ok(Handled::Elsewhere)
    }

    fn read_aside<T: Serialize>(
        &self,
        caller: &Caller,
        read: impl FnOnce(&Journal) -> Result<T, journal::Error> + Send + 'static,
    ) -> Result<Handled, String> {
        let path = self.journal.path().to_owned();
        let reading =
            tokio::task::spawn_blocking(move || Ok(Json::of(&read(&Journal::reader(&path)?)?)));
        self.finish_later(caller, async { reading.await.map_err(|panic| panic.to_string())? })
    }

    /// Starts the agent just to ask it, with no session.
    pub(super) fn list_threads(
        &self,
        caller: &Caller,
        agent: &str,
        cwd: &str,
        origin: &Origin,
    ) -> Result<Handled, String> {
        let config = Config::load(&origin.config).map_err(|mistake| mistake.to_string())?;
        let agent = config.agent(agent)?.clone();
        let cwd = session_folder(Some(cwd), origin, agent.remote)?.display().to_string();
        let launch = launch(
            agent,
            &[],
            origin,
            Opening { cwd, purpose: Purpose::List, ..Opening::default() },
        );
        let ((orders, taken), (events, mut heard)) = (mpsc::channel(1), mpsc::channel(1));
        tokio::spawn(agent::run(launch, taken, events));
        self.finish_later(caller, async move {
            let _stops_it_when_dropped = orders;
            while let Some(batch) = heard.recv().await {
                for event in batch {
                    match event {
                        Event::Threads(threads) => return Ok(Json::of(&threads)),
                        Event::Broken(cause) | Event::Exited { cause } => return Err(cause),
                        _ => {}
                    }
                }
            }
            Err("The agent gave no list".into())
        })
    }
}
