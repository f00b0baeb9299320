//! The requests that only read. A read of more than a page runs on a connection of its own.

use serde::Serialize;

use super::caller::{Caller, ReplyTo};
use super::session::{Input, Session, Viewer};
use super::waits::{AfterInspection, open_approvals};
use super::{Hub, Message, bill, lessons, recap, stored, usage};
use crate::api::{Access, Command, HubStatus, PROTOCOL, Refusal, Update, request};
use crate::bill::{Places, codex_readings};
use crate::cost::Posting;
use crate::journal::List;
use crate::platform::Program;
use crate::session::{Header, SessionId, State};

impl Hub {
    pub(super) fn read(&mut self, caller: Caller, command: Command) -> Result<(), Refusal> {
        match command {
            Command::Status(it) => self.reply(caller.of(&it), self.status()),
            Command::OfferSshAgent(it) => {
                self.reply(caller.of(&it), ());
                if !self.clients.is_agent(caller.client) {
                    self.workers.ssh_agents.note(it.socket);
                }
            }
            Command::Usage(it) => {
                let (reply, paths) = (caller.of(&it), self.paths.clone());
                let measure = move || Ok(Message::Replied(reply.with(usage::measure(&paths))));
                self.workers.run_blocking(caller, measure);
            }
            Command::Attach(it) => {
                self.clients.attach(caller.client);
                self.flush();
                if let Some(trouble) = self.outbox.trouble() {
                    return Err(Refusal::Journal(trouble.clone()));
                }
                self.reply(caller.of(&it), ());
            }
            Command::Watch(it) => {
                self.reply(caller.of(&it), ());
                self.clients.watch(caller.client, it.sessions);
            }
            Command::Fetch(it @ request::Fetch { session, around }) => {
                self.store_text(|id| id == session);
                let changes = self.journal.parts_around(session, around)?;
                self.clients.publish_to(caller.client, &Update::Page { session, changes });
                self.reply(caller.of(&it), ());
            }
            Command::ReadPage(it) => {
                self.store_text(|id| id == it.session);
                self.reply(caller.of(&it), self.journal.parts_from(it.session, it.from)?);
            }
            Command::Find(it) => {
                let id = self.find(&it.name)?;
                self.store_text(|other| other == id);
                let header = self.load(id)?.header();
                self.reply(caller.of(&it), header);
            }
            Command::List(it) => {
                let mut headers: Vec<Header> =
                    self.sessions.iter().map(Session::saved_header).collect();
                if it.all {
                    let config = self.configs.get(&self.paths.config);
                    self.workers.read(caller.of(&it), move |journal| {
                        let mut all = stored::headers(journal, &headers, &config)?;
                        all.retain(|header| header.source().is_listed(it.outside));
                        Ok(all)
                    });
                } else {
                    headers.retain(|header| header.state != State::Stopped);
                    headers.retain(|header| header.source().is_listed(it.outside));
                    self.reply(caller.of(&it), headers);
                }
            }
            Command::Search(it) => {
                self.store_text(|_| true);
                self.workers
                    .read(caller.of(&it), move |journal| journal.search(&it.text, it.outside));
            }
            Command::Seek(it) => {
                self.store_text(|id| id == it.session);
                self.workers.read(caller.of(&it), move |journal| {
                    journal.find(it.session, &it.text, it.from, it.backward)
                });
            }
            Command::Events(it) => match self.journal.events_after(it.after, it.outside)? {
                none if none.is_empty() && it.wait => {
                    self.waits.for_events(it.clone(), caller.of(&it))
                }
                events => self.reply(caller.of(&it), events),
            },
            Command::Approvals(it) if self.outbox.trouble().is_some() => {
                self.reply(caller.of(&it), open_approvals(&self.sessions, it.outside));
            }
            Command::Approvals(it) => {
                let reader = it.reader.filter(|_| !self.clients.is_agent(caller.client));
                let family = self.clients.decider(caller.client).1;
                let viewer = reader.map(|reader| Viewer { reader, family });
                self.outbox.expect(caller, Access::Read);
                let (reply, outside) = (caller.of(&it), it.outside);
                self.inspect_all(
                    || Input::Recheck,
                    AfterInspection::List { reply, viewer, outside },
                );
            }
            Command::Decisions(it) => {
                self.workers.read(caller.of(&it), move |journal| {
                    journal.decisions_from(it.from, it.outside)
                });
            }
            Command::Learn(it) => {
                let own = self.paths.own();
                self.workers.read(caller.of(&it), move |journal| {
                    lessons::learn(journal, &it.in_force, &own)
                });
            }
            Command::Spend(it) => {
                let running = self.running_spend();
                self.workers.read(caller.of(&it), move |journal| {
                    journal.statement_with(&it.query, &running)
                });
            }
            Command::WholeBill(it) => {
                let (reply, running) = (caller.of(&it), self.running_spend());
                let (paths, configs) = (self.paths.clone(), self.configs.clone());
                // An agent chooses no config for the hub to follow.
                let is_agent = self.clients.is_agent(caller.client);
                self.workers.run_blocking(caller, move || {
                    let config =
                        configs.read(if is_agent { &paths.config } else { &it.origin.config });
                    Ok(Message::Replied(
                        reply.with(bill::statement(&it, &running, &paths, &config)),
                    ))
                });
            }
            // Logs of an agent's choosing would show the user a false figure.
            Command::Quota(it) if self.clients.is_agent(caller.client) => {
                self.reply(caller.of(&it), self.day.quota.shown().clone());
            }
            Command::Quota(it) => {
                let (reply, places) =
                    (caller.of(&it), Places::of(&it.origin.env, &it.origin.folder));
                let read = move || Ok(Message::QuotaRead(reply, codex_readings(&places)));
                self.workers.run_blocking(caller, read);
            }
            Command::Diagnostics(it) => {
                self.load(it.session)?;
                self.reply(caller.of(&it), self.workers.diagnostics(it.session));
            }
            Command::ContextHistory(it) => {
                let history = self.load(it.session)?.context_history();
                self.reply(caller.of(&it), history);
            }
            Command::Notes(it) => {
                let mut stored = self.journal.list(it.session, List::ReviewNotes)?;
                self.reply(caller.of(&it), stored.pop().unwrap_or_default().1);
            }
            Command::Turns(it) => {
                let turns = self.load(it.session)?.turn_entries();
                self.reply(caller.of(&it), turns);
            }
            Command::Recall(it) => {
                self.store_text(|id| id == it.session);
                let recall = self.load(it.session)?.recall(it.cut)?;
                self.workers
                    .read(caller.of(&it), move |journal| recap::read(journal, it.session, &recall));
            }
            Command::SessionRules(it) => {
                let of = |session: &Session| {
                    Vec::from_iter(session.rules().iter().map(|rule| (session.id(), rule.clone())))
                };
                self.reply(caller.of(&it), self.sessions.iter().flat_map(of).collect());
            }
            _ => return Err(Refusal::BadCommand("The hub has no route for that command".into())),
        }
        Ok(())
    }

    /// What running turns have used, and the ledger does not hold yet.
    fn running_spend(&self) -> Vec<Posting> {
        let now = jiff::Timestamp::now();
        self.sessions.iter().filter_map(|session| session.unsettled_posting(now)).collect()
    }

    /// Replies at once, which is right only for what is already stored.
    fn reply<T: Serialize>(&mut self, to: ReplyTo<T>, value: T) {
        self.clients.reply(to.with(Ok(value)));
    }

    /// Commits the text that these sessions are streaming, so that a read finds it.
    fn store_text(&mut self, wanted: impl Fn(SessionId) -> bool) {
        self.sessions.hurry(wanted);
        if self.sessions.has_changes() {
            self.flush();
        }
    }

    fn status(&self) -> HubStatus {
        HubStatus {
            pid: std::process::id(),
            protocol: PROTOCOL,
            version: env!("CARGO_PKG_VERSION").into(),
            live_sessions: self.sessions.live_count(),
            clients: self.clients.len().saturating_sub(1),
            trouble: self.outbox.trouble().cloned(),
            program: Program::own().cloned(),
        }
    }

    /// A number is an id. Among sessions of one name, a live one comes first, then the newest.
    fn find(&self, name: &str) -> Result<SessionId, Refusal> {
        match name.parse().ok().or_else(|| self.sessions.live_named(name).next().map(Session::id)) {
            Some(id) => Ok(id),
            None => self
                .journal
                .session_named(name)?
                .ok_or_else(|| Refusal::NoSessionNamed(name.into())),
        }
    }
}
