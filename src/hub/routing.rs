//! Who may send each request, and where it goes: to a session, to the journal or to a worker.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::caller::{Caller, ReplyTo};
use super::creation::Located;
use super::session::{self, Client, Input, Session, UserAnswer, Wake, Wish};
use super::waits::AfterInspection;
use super::{Hub, LAST_SESSION, Message, stored};
use crate::api::{Access, Changes, Command, Origin, Refusal, Returning, Shipment, request};
use crate::config::{Mistake, outside_switch, rule_file};
use crate::journal::{self, List, Write};
use crate::rules::Rule;
use crate::session::{Answer, ApprovalId, Header, SessionId};

impl From<journal::Error> for Refusal {
    fn from(error: journal::Error) -> Refusal {
        Refusal::Journal(error.to_string())
    }
}

/// Whether the config files are read before the hub gets this command, and which more to follow.
pub fn config_to_read(command: &Command) -> Option<Option<&Path>> {
    match command {
        Command::Resume(request::Resume { origin, .. })
        | Command::Switch(request::Switch { origin, .. })
        | Command::Undo(request::Undo { origin, .. })
        | Command::Revert(request::Revert { origin, .. })
        | Command::Rewind(request::Rewind { origin, .. })
        | Command::Ship(request::Ship { origin, .. })
        | Command::BringBack(request::BringBack { returning: Returning { origin, .. } })
        | Command::Send(request::Send { wake: Some(origin), .. }) => Some(Some(&origin.config)),
        Command::Send(_)
        | Command::Quota(_)
        | Command::Attach(_)
        | Command::Diff(_)
        | Command::SetBudget(_)
        | Command::List(request::List { outside: true, .. }) => Some(None),
        _ => None,
    }
}

impl Hub {
    fn admit(&self, caller: Caller, access: Access) -> Result<(), Refusal> {
        match (access, self.outbox.trouble()) {
            (Access::Read, _) => Ok(()),
            _ if self.clients.is_agent(caller.client) => Err(Refusal::FromAgent),
            (Access::Change, Some(trouble)) => Err(Refusal::Journal(trouble.clone())),
            (Access::Change | Access::Free, _) if self.is_stopping => Err(Refusal::HubStopping),
            (Access::Change | Access::Halt | Access::Free, _) => Ok(()),
        }
    }

    /// A request that is not refused here gets its one reply later, or has had it.
    pub(super) fn route(&mut self, caller: Caller, command: Command) -> Result<(), Refusal> {
        use session::Command as Do;
        let access = command.access();
        self.admit(caller, access)?;
        let (id, command) = match command {
            Command::Wait(it) => (it.session, Do::Wait(caller.of(&it))),
            Command::WaitForWorktree(it) => (it.session, Do::WaitForWorktree(caller.of(&it))),
            Command::WaitForRelease(it) => (it.session, Do::WaitForRelease(caller.of(&it))),
            Command::Hide(it) => (it.session, Do::Hide(caller.of(&it))),
            Command::HandOver(it) => (it.session, Do::HandOver(caller.of(&it))),
            Command::WatchOutside(it) => {
                let edit = move |file: &Path| outside_switch::set(file, it.watch);
                self.edit_config(caller.of(&it), self.paths.config.clone(), edit);
                return Ok(());
            }
            Command::Diff(it) => (it.session, Do::Diff { reply: caller.of(&it), turn: it.turn }),
            Command::Interrupt(it) => (it.session, Do::Interrupt(caller.of(&it))),
            Command::Stop(it) => (it.session, Do::Stop { reply: caller.of(&it), close: it.close }),
            Command::Unqueue(it) => (it.session, Do::Unqueue(caller.of(&it))),
            Command::Show(it) => (it.session, Do::Show(caller.of(&it))),
            Command::Remove(it) => (it.session, Do::Remove(caller.of(&it))),
            Command::DropCheckpoints(it) => match self.load(it.session).err() {
                Some(Refusal::NoSession(id)) if id <= self.last_session => {
                    self.workers.drop_stray_checkpoints(id, caller.of(&it));
                    return Ok(());
                }
                _ => (it.session, Do::DropCheckpoints(caller.of(&it))),
            },
            Command::MarkSeen(it @ request::MarkSeen { session, glance, is_focused }) => {
                (session, Do::MarkSeen { reply: caller.of(&it), glance, is_focused })
            }
            Command::Send(it) => {
                let (reply, request::Send { session, text, steer, wake }) = (caller.of(&it), it);
                let wake = wake.map(|origin| self.wake(session, origin)).transpose()?;
                self.advance_day();
                self.outbox.note_prompt(reply);
                (session, Do::Send { reply, text, steer, wake, day: self.day.spend().clone() })
            }
            Command::Resume(it) => {
                let (reply, wake) = (caller.of(&it), self.wake(it.session, it.origin)?);
                (it.session, Do::Resume { reply, wake, afresh: it.afresh })
            }
            Command::BringBack(it) => {
                let reply = caller.of(&it);
                let Returning { session, origin, parked, queue_held } = it.returning;
                let wake = self.wake(session, origin)?;
                (session, Do::BringBack { reply, wake, parked, queue_held })
            }
            Command::Restart(it) => return self.restart.want(caller.of(&it), it.at_once),
            Command::Switch(it) => {
                let (reply, wake) = (caller.of(&it), self.wake(it.session, it.origin)?);
                (it.session, Do::Switch { reply, wake, agent: it.agent })
            }
            Command::Rename(it) => {
                let name = self.sessions.check_name(&it.name, it.session)?;
                (it.session, Do::Rename { reply: caller.of(&it), name })
            }
            Command::Set(it) => (
                it.session,
                Do::Set { reply: caller.of(&it), control: it.control, value: it.value },
            ),
            Command::Check(it) => {
                let (reply, origin) = (caller.of(&it), Arc::new(it.origin));
                (it.session, Do::Check { reply, command: it.command, origin })
            }
            Command::Answer(it) => {
                let session = self.sessions.asker_of(it.approval);
                let session = session.ok_or_else(|| self.why_not_open(it.approval))?;
                let (by, family) = self.clients.decider(caller.client);
                let (reply, request::Answer { approval: id, seen, answer, note }) =
                    (caller.of(&it), it);
                let part = None;
                (
                    session,
                    Do::Answer(UserAnswer { reply, id, seen, answer, note, part, by, family }),
                )
            }
            Command::AcceptPart(it) => {
                let session = self.sessions.asker_of(it.approval);
                let session = session.ok_or_else(|| self.why_not_open(it.approval))?;
                let (by, family) = self.clients.decider(caller.client);
                let (reply, request::AcceptPart { approval: id, seen, selection }) =
                    (caller.of(&it), it);
                let (answer, note, part) = (Answer::Decline, None, Some(selection));
                (
                    session,
                    Do::Answer(UserAnswer { reply, id, seen, answer, note, part, by, family }),
                )
            }
            Command::SetBudget(it @ request::SetBudget { session: Some(session), budget }) => {
                (session, Do::SetBudget { reply: caller.of(&it), budget })
            }
            Command::GoOnAtReset(it) => {
                (it.session, Do::GoOnAtReset { reply: caller.of(&it), goes_on: it.goes_on })
            }
            Command::Undo(it) => {
                return self.retract(caller.of(&it), it.session, Wish::Undo(it.undo), it.origin);
            }
            Command::Revert(it) => {
                return self.retract(
                    caller.of(&it),
                    it.session,
                    Wish::Revert(it.portion),
                    it.origin,
                );
            }
            Command::Rewind(it) => {
                return self.retract(
                    caller.of(&it),
                    it.session,
                    Wish::Rewind(it.rewind),
                    it.origin,
                );
            }
            Command::Ship(it) => return self.ship(caller, it),
            Command::Run(it) => {
                let (reply, origin) = (caller.of(&it), Arc::new(it.origin));
                (it.session, Do::Run { reply, command: it.command, origin })
            }
            Command::SetNotes(it) => {
                self.load(it.session)?;
                let (list, value) = (List::ReviewNotes, serde_json::to_string(&it.notes).ok());
                let effects = &mut self.outbox.effects;
                effects.writes.push(Write::Entry { session: it.session, list, number: 0, value });
                effects.replies.push(caller.of(&it).with(Ok(())));
                self.outbox.expect(caller, access);
                return Ok(());
            }
            Command::AddRules(it) => return self.add_rules(caller, it),
            Command::RemoveRule(it) => return self.remove_rule(caller, it),
            Command::SetBudget(it) => {
                self.day.raise(it.budget, &mut self.outbox.effects);
                self.outbox.expect(caller, access);
                self.outbox.effects.replies.push(caller.of(&it).with(Ok(())));
                return Ok(());
            }
            Command::New(mut it) => {
                let (reply, configs) = (caller.of(&it), self.configs.clone());
                let bequest = match it.session.fork.take() {
                    Some(fork) => Some(self.load(fork.session)?.bequeath(fork, &it.session)?),
                    None => None,
                };
                let data = self.paths.data.clone();
                self.workers.run_blocking(caller, move || {
                    let located = Located::find(*it.session, bequest, it.origin, &configs, &data)?;
                    Ok(Message::Located(reply, Box::new(located)))
                });
                return Ok(());
            }
            Command::Threads(it) => {
                self.workers.list_threads(caller.of(&it), it);
                return Ok(());
            }
            Command::Shutdown(it) => {
                self.stop_all();
                self.waits.for_shutdown(caller.of(&it));
                return Ok(());
            }
            query @ (Command::Status(_)
            | Command::OfferSshAgent(_)
            | Command::Usage(_)
            | Command::Attach(_)
            | Command::Watch(_)
            | Command::Fetch(_)
            | Command::ReadPage(_)
            | Command::Find(_)
            | Command::List(_)
            | Command::Search(_)
            | Command::Seek(_)
            | Command::Events(_)
            | Command::Approvals(_)
            | Command::Decisions(_)
            | Command::Spend(_)
            | Command::WholeBill(_)
            | Command::Quota(_)
            | Command::Diagnostics(_)
            | Command::ContextHistory(_)
            | Command::Learn(_)
            | Command::Notes(_)
            | Command::Turns(_)
            | Command::Recall(_)
            | Command::SessionRules(_)) => return self.read(caller, query),
        };
        self.command(id, command, caller, access)
    }

    fn command(
        &mut self,
        id: SessionId,
        command: session::Command,
        caller: Caller,
        access: Access,
    ) -> Result<(), Refusal> {
        self.load(id)?;
        self.sessions.handle(id, Input::Command(Box::new(command)), &mut self.outbox.effects)?;
        match access {
            Access::Free => self.removals.expect(caller, id),
            _ => self.outbox.expect(caller, access),
        }
        Ok(())
    }

    /// The session, which is read from the journal if it is not in memory.
    pub(super) fn load(&mut self, id: SessionId) -> Result<&Session, Refusal> {
        if self.sessions.get(id).is_none()
            && !self.removals.has_removed(id)
            && let Some(session) =
                stored::load(&self.journal, id, self.configs.get(&self.paths.config))?
        {
            self.sessions.insert(session, Instant::now());
        }
        self.sessions.get(id).ok_or(Refusal::NoSession(id))
    }

    fn client(&self, origin: Origin) -> Client {
        Client { config: self.configs.get(&origin.config), origin: Arc::new(origin) }
    }

    fn wake(&mut self, id: SessionId, origin: Origin) -> Result<Wake, Refusal> {
        let name = self.load(id)?.name().to_owned();
        let (name, has_room) = (self.sessions.unique_name(&name, id), self.sessions.has_room());
        let thread = self.sessions.get(id).and_then(Session::thread);
        let thread_holder = thread.and_then(|thread| self.sessions.holder_of(thread, id));
        Ok(Wake { client: self.client(origin), name, has_room, thread_holder })
    }

    /// Makes a session whose folder and agent have been found.
    pub(super) fn create(
        &mut self,
        reply: ReplyTo<Header>,
        located: Located,
    ) -> Result<(), Refusal> {
        // The hub may have begun to stop meanwhile, and a tied session's client may have gone.
        self.admit(reply.caller, Access::Change)?;
        let id = self.last_session.next();
        let seed = located.into_seed(id, reply.caller.client, &self.sessions, &self.configs)?;
        let effects = &mut self.outbox.effects;
        let session = Session::create(seed, reply, jiff::Timestamp::now(), effects)?;
        effects.writes.push(Write::Fact { name: LAST_SESSION, value: id.0.into() });
        self.last_session = id;
        self.sessions.insert(session, Instant::now());
        self.outbox.expect(reply.caller, Access::Change);
        Ok(())
    }

    fn retract(
        &mut self,
        reply: ReplyTo<Changes>,
        id: SessionId,
        wish: Wish,
        origin: Origin,
    ) -> Result<(), Refusal> {
        let root = self.load(id)?.root().map(Path::to_owned).unwrap_or_default();
        let others = self.sessions.working_in(&root).filter(|other| other.id() != id);
        let remark =
            |other: &Session| format!("Session {} is working in this folder now.", other.name());
        let (remarks, client) = (others.map(remark).collect(), self.client(origin));
        let changes_files = match &wish {
            Wish::Undo(undo) => undo.applies,
            Wish::Revert(portion) => portion.applies,
            Wish::Rewind(rewind) => rewind.applies && !rewind.keeps_files,
        };
        let command = session::Command::Retract { reply, wish, remarks, client };
        self.command(id, command, reply.caller, Access::Change)?;
        if changes_files {
            let who = format!("an undo in session {id}");
            self.sessions.announce(&root, &who, id, &mut self.outbox.effects);
        }
        Ok(())
    }

    fn ship(&mut self, caller: Caller, it: request::Ship) -> Result<(), Refusal> {
        let (reply, request::Ship { session: id, ship, origin }) = (caller.of(&it), it);
        let source = self.load(id)?.checkout().map(|checkout| checkout.source.clone());
        let merges = ship.applies && matches!(ship.what, Shipment::Merge | Shipment::VerifiedMerge);
        let client = self.client(origin);
        self.command(id, session::Command::Ship { reply, ship, client }, caller, Access::Change)?;
        if let Some(source) = source.filter(|_| merges) {
            let who = format!("the merge of session {id}");
            self.sessions.announce(&source, &who, id, &mut self.outbox.effects);
        }
        Ok(())
    }

    fn add_rules(&mut self, caller: Caller, it: request::AddRules) -> Result<(), Refusal> {
        let (reply, request::AddRules { rules, session, config }) = (caller.of(&it), it);
        rules.iter().try_for_each(Rule::validate).map_err(Refusal::BadRule)?;
        match session {
            Some(id) => {
                self.load(id)?;
                self.tell(id, Input::AddRules(rules));
                self.outbox.expect(caller, Access::Change);
                self.waits.for_inspections(
                    &[id],
                    &self.sessions,
                    AfterInspection::Acknowledge(reply),
                );
            }
            None => self.edit_config(reply, config, move |file| rule_file::add(file, &rules)),
        }
        Ok(())
    }

    fn remove_rule(&mut self, caller: Caller, it: request::RemoveRule) -> Result<(), Refusal> {
        let (reply, request::RemoveRule { rule, session, config }) = (caller.of(&it), it);
        match session {
            Some(id) => self.command(
                id,
                session::Command::RemoveRule { reply, rule },
                caller,
                Access::Change,
            ),
            None => {
                self.edit_config(reply, config, move |file| rule_file::remove(file, &rule));
                Ok(())
            }
        }
    }

    fn edit_config(
        &self,
        reply: ReplyTo<()>,
        file: PathBuf,
        edit: impl FnOnce(&Path) -> Result<(), Mistake> + Send + 'static,
    ) {
        let configs = self.configs.clone();
        self.workers.run_blocking(reply.caller, move || {
            configs.edit(&file, edit)?;
            Ok(Message::ConfigEdited(reply))
        });
    }

    /// Has every open request looked at again, and replies when that is done.
    pub(super) fn inspect_all(&mut self, input: fn() -> Input, then: AfterInspection) {
        let ids = self.sessions.ids(Session::has_requests);
        for &id in &ids {
            self.tell(id, input());
        }
        self.waits.for_inspections(&ids, &self.sessions, then);
    }

    fn why_not_open(&self, id: ApprovalId) -> Refusal {
        match self.journal.decision(id) {
            Ok(Some(decision)) => Refusal::AlreadyDecided { id, decision: Box::new(decision) },
            Ok(None) => Refusal::NoRequest(id),
            Err(error) => error.into(),
        }
    }
}
