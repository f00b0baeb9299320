//! Commands that change something. Each is answered only after its change is stored.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use super::api::{Command, NewSession, Origin, Update};
use super::clients::{Caller, ClientId};
use super::flush::LAST_SESSION;
use super::session::{Record, Session};
use super::worktrees::Stage;
use super::{Hub, Until};
use crate::config::{Followed, expand_home, project_of, rule_file};
use crate::cost::Meter;
use crate::journal::Write;
use crate::rpc::Json;
use crate::rules::Rule;
use crate::session::{Control, Header, Intent, Level, SessionId, Work};

const MAX_LIVE: usize = 256;
const MAX_QUEUE: usize = 100;
const MAX_NAME: usize = 64;
const GUARD: &str = "Refused: this process descends from an agent that watchdeck supervises, and agents may only \
                     read. Run the command from your own terminal.";

/// What becomes of a command that was not refused.
pub(super) enum Handled {
    /// The reply, which goes out after the next commit.
    Now(Json),
    When(Until),
    /// Other work has taken over the reply.
    Elsewhere,
}

pub(super) fn reply(value: &impl Serialize) -> Result<Handled, String> {
    Ok(Handled::Now(Json::of(value)))
}

impl Hub {
    pub(super) fn command(&mut self, caller: Caller, command: Result<Box<Command>, String>) {
        let only_reads = command.as_ref().is_ok_and(|command| command.only_reads());
        let handled = command.and_then(|command| {
            let halts = matches!(
                *command,
                Command::Shutdown {} | Command::Stop { .. } | Command::Interrupt { .. }
            );
            match &self.trouble {
                _ if only_reads => self.query(&caller, *command),
                _ if self.clients.is_agent(caller.client) => Err(GUARD.into()),
                Some(trouble) if !halts => Err(trouble.clone()),
                _ if self.stopping && !halts => {
                    Err("The hub is stopping. Try again in a moment.".into())
                }
                _ => self.change(&caller, *command),
            }
        });
        match handled {
            Ok(Handled::Now(value)) if only_reads && self.trouble.is_some() => {
                self.clients.reply(caller, Ok(value))
            }
            Ok(Handled::Now(value)) => self.batch.replies.push((caller, Ok(value))),
            Ok(Handled::When(until)) => self.waiters.push((caller, until)),
            Ok(Handled::Elsewhere) => {}
            Err(cause) => self.clients.reply(caller, Err(cause)),
        }
    }

    /// The session, which is loaded if it is only in the journal.
    pub(super) fn load(&mut self, id: SessionId) -> Result<&mut Session, String> {
        if !self.sessions.contains_key(&id) {
            let record = self.journal.session(id).map_err(|error| error.to_string())?;
            self.sessions.extend(record.map(|record| (id, Session::new(record, true))));
        }
        self.sessions
            .get_mut(&id)
            .ok_or_else(|| format!("There is no session {id}. `watchdeck ls --all` lists them."))
    }

    /// Runs `work` on one session, with the batch that its effects go into.
    pub(super) fn with<T>(
        &mut self,
        id: SessionId,
        work: impl FnOnce(&mut Session, &mut super::Batch) -> T,
    ) -> Result<T, String> {
        self.load(id)?;
        Ok(work(self.sessions.get_mut(&id).expect("it was just loaded"), &mut self.batch))
    }

    fn change(&mut self, caller: &Caller, command: Command) -> Result<Handled, String> {
        match command {
            Command::Shutdown {} => {
                self.stop_all();
                return Ok(Handled::When(Until::HubGone));
            }
            Command::New { session, origin } => {
                return self.create(*session, origin, caller.client);
            }
            Command::Threads { agent, cwd, origin } => {
                return self.list_threads(caller, &agent, &cwd, &origin);
            }
            Command::Send { session, text, steer, wake } => {
                self.send(session, text, steer, wake)?
            }
            Command::Unqueue { session } => {
                return reply(&self.load(session)?.record.queue.pop_back());
            }
            Command::Interrupt { session } => {
                let turn = self.with(session, |session, batch| {
                    session.interrupt(batch);
                    session.record.header.turns
                })?;
                return Ok(Handled::When(Until::TurnOver(session, turn)));
            }
            Command::Stop { session, close } => {
                self.look_for_guest(session)?;
                self.with(session, |session, batch| session.stop(close, batch))?;
                return Ok(Handled::When(Until::Stopped(session)));
            }
            Command::Resume { session, origin, afresh } => {
                self.resume(session, origin, afresh)?;
                return Ok(Handled::When(Until::Started(session)));
            }
            Command::Switch { session, agent, origin } => {
                self.switch(session, &agent, origin)?;
                return Ok(Handled::When(Until::Started(session)));
            }
            Command::Show { session } => self.load(session)?.record.header.open = true,
            Command::Remove { session } => {
                self.look_for_guest(session)?;
                return self.remove(session, caller);
            }
            Command::Undo { session, undo, origin } => {
                self.load(session)?.chores.env = Some(origin.env);
                return self.undo(session, undo, caller).map(|()| Handled::Elsewhere);
            }
            Command::Merge { session, applies, origin } => {
                self.load(session)?.chores.env = Some(origin.env);
                return self.merge(session, applies, caller).map(|()| Handled::Elsewhere);
            }
            Command::Check { session, command, origin } => {
                self.check(session, command, origin)?;
                return Ok(Handled::When(Until::Checked(session)));
            }
            Command::Rename { session, name } => {
                let name = self.check_name(&name, session)?;
                self.load(session)?.record.header.name = name;
            }
            Command::Set { session, control, value } => {
                self.set(session, control, value)?;
                return Ok(Handled::When(Until::Settled(session)));
            }
            Command::Seen { session } => self.load(session)?.record.header.unseen = false,
            Command::SetBudget { session: Some(session), budget } => {
                let record = &mut self.load(session)?.record;
                (record.budget, record.header.budget) = (budget, budget);
            }
            Command::SetBudget { session: None, budget } => self.day.raise(budget, &mut self.batch),
            Command::Answer { approval, revision, answer, by, note } => {
                self.answer(approval, revision, answer, by, note)?
            }
            Command::AddRules { rules, session, config } => {
                self.add_rules(rules, session, &config)?
            }
            Command::RemoveRule { rule, session: Some(session), .. } => {
                self.load(session)?.record.rules.retain(|kept| *kept != rule);
            }
            Command::RemoveRule { rule, session: None, config } => {
                rule_file::remove(&config, &rule).map_err(|mistake| mistake.to_string())?;
            }
            _ => return Err("That command changes nothing".into()),
        }
        reply(&())
    }

    pub(super) fn check_room(&self) -> Result<(), String> {
        let complaint =
            || format!("{MAX_LIVE} sessions are live, which is the limit. Stop one first.");
        (self.live_sessions() < MAX_LIVE).then_some(()).ok_or_else(complaint)
    }

    fn is_name_taken(&self, name: &str, by_other_than: SessionId) -> bool {
        let mut others =
            self.sessions.values().filter(|other| other.id() != by_other_than && other.is_live());
        others.any(|other| other.record.header.name == name)
    }

    fn check_name(&self, name: &str, id: SessionId) -> Result<String, String> {
        let name = name.trim();
        if name.is_empty()
            || name.chars().count() > MAX_NAME
            || crate::text::printable(name) != name
            || name.contains(['\n', '\t'])
        {
            Err(format!("A name is one line of 1 to {MAX_NAME} printable characters"))
        } else if name.bytes().all(|byte| byte.is_ascii_digit()) {
            Err(format!("\"{name}\" would read as a session's id. Put a letter in the name."))
        } else if self.is_name_taken(name, id) {
            Err(format!("A live session is already named \"{name}\". Choose another name."))
        } else {
            Ok(name.to_owned())
        }
    }

    fn create(
        &mut self,
        new: NewSession,
        origin: Origin,
        client: ClientId,
    ) -> Result<Handled, String> {
        self.check_room()?;
        let config = Followed::load(&origin.config).map_err(|mistake| mistake.to_string())?;
        let agent = config.config.agent(&new.agent)?.clone();
        let cwd = session_folder(new.cwd.as_deref(), &origin, agent.remote)?;
        if agent.address.is_some() && !new.agent_args.is_empty() {
            return Err(format!(
                "{} is reached at an address, so it takes no --agent-arg",
                agent.name
            ));
        }
        let id = self.last_session + 1;
        let name = match &new.name {
            Some(name) => self.check_name(name, id)?,
            None if self.is_name_taken(&agent.name, id) => format!("{}-{id}", agent.name),
            None => agent.name.clone(),
        };
        if let Some(prompt) = &new.prompt {
            check_prompt(prompt)?;
        }
        let mut settings = agent.settings;
        settings.extend(new.settings);
        let mut record = Record {
            agent_args: new.agent_args,
            adopting: new.thread.is_some(),
            meter: if new.thread.is_some() { Meter::adopted() } else { Meter::default() },
            queue: new.prompt.into_iter().collect(),
            budget: new.budget,
            header: Header {
                id,
                name,
                agent: agent.name,
                work: Work {
                    project: if agent.remote { cwd.clone() } else { project_of(&cwd) },
                    ..Work::default()
                },
                cwd,
                open: true,
                model: settings.get(Control::MODEL).cloned(),
                thread: new.thread,
                created_at: Timestamp::now(),
                ..Header::default()
            },
            settings,
            ..Record::default()
        };
        if new.worktree && agent.remote {
            return Err(
                "A remote agent's files are not on this machine, so it can have no worktree."
                    .into(),
            );
        } else if new.worktree {
            record.plan_worktree(&self.paths.data)?;
            record.header.work.group = Some(new.group.unwrap_or(id));
        }
        let mut session = Session::new(record, false);
        let mut others = self.sessions.values().map(|other| &other.record.header);
        if let Some(other) =
            others.find(|other| !agent.remote && other.occupies(&session.record.header.cwd))
        {
            session.notice(Level::Warning, other.crowding());
        }
        (session.streams, session.approve, session.tied_to) =
            (new.streams, new.approve, new.tied.then_some(client));
        session.settle_in(origin, &self.paths)?;
        self.day.config = Some(config);
        self.last_session = id;
        self.batch.writes.push(Write::Fact { name: LAST_SESSION, value: id.into() });
        session.start(&self.heard, &mut self.batch);
        session.save(&mut self.batch);
        reply(&self.sessions.entry(id).or_insert(session).record.header)
    }

    fn send(
        &mut self,
        id: SessionId,
        text: String,
        steer: bool,
        wake: Option<Origin>,
    ) -> Result<(), String> {
        check_prompt(&text)?;
        let session = self.load(id)?;
        let is_running =
            session.is_live() && (session.record.header.parked || !session.is_ending());
        match wake {
            _ if is_running => {}
            Some(origin) => self.resume(id, origin, false)?,
            None => {
                return Err(format!(
                    "Session {id} is not running. Run `watchdeck resume {id}` first."
                ));
            }
        }
        self.refresh_budgets();
        self.enforce_budgets();
        self.with(id, |session, batch| {
            if let Some(held) = &session.record.header.held {
                return Err(format!(
                    "{held}. Raise it with `watchdeck budget`, or with B on the deck."
                ));
            }
            if steer
                && session.in_turn()
                && session.is_ready()
                && session.watch.held_prompt.is_none()
            {
                session.order(Intent::Steer { text, urgent: true }, batch);
            } else if session.record.queue.len() < MAX_QUEUE {
                session.record.queue.push_back(text);
            } else {
                return Err(format!("{MAX_QUEUE} prompts are already queued for this session"));
            }
            Ok(())
        })?
    }

    fn resume(&mut self, id: SessionId, origin: Origin, afresh: bool) -> Result<(), String> {
        let room = self.check_room();
        let paths = self.paths.clone();
        let name = self.load(id)?.record.header.name.clone();
        let name = if self.is_name_taken(&name, id) { format!("{name}-{id}") } else { name };
        let heard = self.heard.clone();
        self.with(id, |session, batch| {
            let header = &session.record.header;
            match &session.process {
                Some(_) if session.is_ending() && !header.parked => return Err(format!("Session {id} is still stopping")),
                Some(_) if afresh => return Err(format!("Session {id} is running. Stop it first.")),
                Some(_) => return Ok(()),
                None if session.is_preparing() => return Ok(()),
                None if matches!(session.stage, Stage::Leaving(_)) => return Err(format!("Session {id} is being removed")),
                None if !header.parked => room?,
                None => {}
            }
            if session.record.has_history && !header.resumable && !afresh {
                return Err(format!(
                    "{} cannot resume a conversation. The transcript is kept: `watchdeck export {id}` prints it, and \
                     `watchdeck resume {id} --afresh` goes on in a new conversation.",
                    header.agent
                ));
            }
            session.settle_in(origin, &paths)?;
            if afresh {
                (session.record.has_history, session.record.adopting) = (false, false);
                session.record.meter.start_afresh();
                session.record.header.context = None;
                session.notice(Level::Warning, "A new conversation starts here. The agent does not know what is above.");
            }
            (session.record.header.open, session.record.header.name) = (true, name);
            session.start(&heard, batch);
            Ok(())
        })?
    }

    fn remove(&mut self, id: SessionId, caller: &Caller) -> Result<Handled, String> {
        let session = self.load(id)?;
        if session.is_live() {
            Err(format!("Session {id} is live. Run `watchdeck stop {id}` first."))
        } else if matches!(session.stage, Stage::Leaving(_)) {
            Err(format!("Session {id} is being removed"))
        } else if session.root().is_ok() {
            session.leave(caller);
            Ok(Handled::Elsewhere)
        } else {
            self.forget(id);
            reply(&())
        }
    }

    pub(super) fn forget(&mut self, id: SessionId) {
        self.sessions.remove(&id);
        std::fs::remove_file(self.paths.wire_log(id)).ok();
        self.batch.writes.push(Write::Remove(id));
        self.batch.updates.push(Update::Removed(id));
    }

    fn set(&mut self, id: SessionId, control: String, value: String) -> Result<(), String> {
        self.with(id, |session, batch| {
            if session.is_ready() {
                session.order(Intent::Set { control, value }, batch);
                session.process.iter_mut().for_each(|process| process.unsettled += 1);
                return Ok(());
            }
            if session.process.is_some() && !session.is_ending() {
                return Err("The agent is still starting".into());
            }
            let known = session
                .controls
                .controls
                .iter()
                .find(|known| known.id == control && control != Control::MODEL);
            if known.is_some_and(|known| known.picks.iter().all(|pick| pick.value != value)) {
                return Err(format!("This agent has no {control} \"{value}\""));
            }
            // With no process to ask, the value waits for the next one.
            session.notice(Level::Info, format!("The {control} is {value} from the next prompt"));
            session.record.settings.insert(control, value);
            Ok(())
        })?
    }

    fn add_rules(
        &mut self,
        rules: Vec<Rule>,
        session: Option<SessionId>,
        config: &Path,
    ) -> Result<(), String> {
        rules.iter().try_for_each(Rule::validate)?;
        for rule in rules {
            match session {
                Some(id) if self.load(id)?.record.rules.contains(&rule) => {}
                Some(id) => self.load(id)?.record.rules.push(rule),
                None => rule_file::add(config, &rule).map_err(|mistake| mistake.to_string())?,
            }
        }
        self.judge_again();
        Ok(())
    }
}

fn check_prompt(text: &str) -> Result<(), String> {
    if text.trim().is_empty() { Err("The prompt is empty".into()) } else { Ok(()) }
}

pub(super) fn session_folder(
    given: Option<&str>,
    origin: &Origin,
    remote: bool,
) -> Result<PathBuf, String> {
    if remote {
        let folder = given.map_or_else(|| origin.folder.clone(), PathBuf::from);
        let complaint =
            "A remote agent needs the full path of a folder on its side. Pass it with -C.";
        return folder.is_absolute().then_some(folder).ok_or_else(|| complaint.into());
    }
    let folder = origin.folder.join(expand_home(given.unwrap_or(".")));
    match folder.canonicalize() {
        Ok(found) if !found.is_dir() => Err(format!("{} is not a folder", found.display())),
        Ok(found) if found.to_str().is_none() => {
            Err(format!("Agents need a folder whose path is UTF-8, and {} is not", found.display()))
        }
        found => {
            found.map_err(|error| format!("Cannot use the folder {}: {error}", folder.display()))
        }
    }
}
