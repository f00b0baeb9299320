//! What each command does to a session, and when it is refused.

use std::path::PathBuf;

use super::effects::Step;
use super::errands::RunJob;
use super::folder_jobs::{CheckJob, Retract, ShipOrder, Task};
use super::input::{Client, Command, Supervision, Wake, Wish};
use super::record::ConversationOrigin;
use super::run::{After, Run};
use super::spend::DailySpend;
use super::{MAX_LIVE, Session, Until};
use crate::api::{AtRest, Changes, Refusal, SetOutcome, Ship, Shipment, Shipped};
use crate::config::Agent;
use crate::hub::caller::ReplyTo;
use crate::session::{Control, Intent, Level};

pub fn check_prompt(text: &str) -> Result<(), Refusal> {
    if text.trim().is_empty() { Err(Refusal::EmptyPrompt) } else { Ok(()) }
}

/// The first sentence of a task, as far as it fits the subject of a commit.
fn subject_of(task: &str) -> String {
    const LONGEST: usize = 72;
    let mut subject = task.split(". ").next().unwrap_or_default().trim_end_matches(['.', '…']);
    while subject.chars().count() > LONGEST
        && let Some((start, _)) = subject.rsplit_once(' ')
    {
        subject = start.trim_end_matches([',', ';', ':']);
    }
    subject.to_owned()
}

impl Session {
    pub(super) fn obey(&mut self, command: Command, step: &mut Step) -> Result<(), Refusal> {
        if self.is_live() {
            self.outside.admit(&command, step.id)?;
        }
        match command {
            Command::WaitForRelease(reply) => self.waiters.push((Until::Released, reply)),
            Command::Wait(reply) => self.waiters.push((Until::NotBusy, reply)),
            Command::WaitForWorktree(reply) => self.waiters.push((Until::WorktreeMade, reply)),
            Command::Send { reply, text, steer, wake, day } => {
                self.send(text, steer, wake, &day, step)?;
                step.reply(reply, Ok(None));
            }
            Command::Unqueue(reply) => {
                let prompt = self.queue.take_last(step);
                step.reply(reply, Ok(prompt));
            }
            Command::Interrupt(reply) => {
                self.own_command.cancel(step);
                self.workspace.tasks.cancel_shipping(step);
                self.interrupt(step);
                self.waiters.push((Until::TurnOver(self.turns.count), reply));
            }
            Command::Stop { reply, close } => {
                self.stop(close, step);
                self.waiters.push((Until::Stopped, reply));
            }
            Command::Resume { reply, wake, afresh } => {
                self.resume(wake, afresh, step)?;
                self.queue.release();
                self.waiters.push((Until::Started, reply));
            }
            Command::BringBack { reply, wake, parked, queue_held } => {
                self.bring_back(wake, parked, queue_held, step)?;
                self.waiters.push((Until::Started, reply));
            }
            Command::Switch { reply, wake, agent } => {
                self.switch(&agent, wake, step)?;
                self.queue.release();
                self.waiters.push((Until::Started, reply));
            }
            Command::Show(reply) => {
                self.identity.open = true;
                step.reply(reply, Ok(()));
            }
            Command::Hide(reply) => {
                self.identity.open &= !self.is_outside() || self.has_requests();
                step.reply(reply, Ok(()));
            }
            Command::HandOver(reply) => {
                self.hand_overs.push((self.native_command()?, reply));
                self.stop(false, step);
            }
            Command::Remove(reply) => self.remove(reply, step)?,
            Command::DropCheckpoints(_) if self.is_live() => return Err(Refusal::Live(step.id)),
            Command::DropCheckpoints(_) if self.is_in_use() => return Err(Refusal::InUse(step.id)),
            Command::DropCheckpoints(reply) => {
                self.workspace.tasks.schedule(Task::DropCheckpoints(reply))
            }
            Command::Rename { reply, name } => {
                self.identity.name = name;
                step.reply(reply, Ok(()));
            }
            Command::Set { reply, control, value } => self.set(control, value, reply, step)?,
            Command::MarkSeen { reply, glance, is_focused } => {
                self.turns.note_seen(glance, is_focused);
                step.reply(reply, Ok(()));
            }
            Command::SetBudget { reply, budget } => {
                self.spend.set_budget(budget);
                step.reply(reply, Ok(()));
            }
            Command::GoOnAtReset { reply, goes_on } => {
                if !self.is_live() || !self.quota.set_goes_on(goes_on) {
                    return Err(Refusal::NothingToGoOnWith(step.id));
                }
                step.reply(reply, Ok(self.header()));
            }
            Command::Answer(answer) => {
                self.requests.answer(answer, &mut self.transcript, step)?;
                self.follow_accepted(step);
                self.turns.heard(step.now);
            }
            Command::RemoveRule { reply, rule } => {
                self.requests.remove_rule(&rule);
                step.reply(reply, Ok(()));
            }
            Command::Diff { reply, turn } => self.diff(turn, reply)?,
            Command::Retract { reply, wish, remarks, client } => {
                self.retract(wish, reply, remarks, step)?;
                self.borrow_client(client);
            }
            Command::Ship { reply, ship, client } => {
                self.ship(ship, reply)?;
                self.borrow_client(client);
            }
            Command::Run { reply, command, origin } => {
                if self.config.config.agent(&self.identity.agent).is_ok_and(|agent| agent.remote) {
                    return Err(Refusal::RemoteFolder(step.id));
                }
                let job = RunJob { command, cwd: self.identity.cwd.clone(), origin };
                self.own_command.start(job, reply, step)?;
                if self.turn.is_under_way() {
                    self.workspace.authorship.note_company("a command of yours".into());
                }
            }
            Command::Check { reply, command, origin } => {
                let root = self.check_folder_is_free(AtRest::Check)?;
                self.workspace.start_check(CheckJob { command, root, origin }, step)?;
                self.waiters.push((Until::Checked, reply));
            }
        }
        Ok(())
    }

    /// The command that carries the conversation on in the agent's own program.
    fn native_command(&self) -> Result<Vec<String>, Refusal> {
        let (id, name) = (self.id(), &self.identity.agent);
        let native = self.config.config.agent(name).ok().and_then(Agent::native);
        let native = native.ok_or_else(|| Refusal::NoNativeProgram(name.clone()))?;
        let thread = self.conversation.thread.as_ref();
        // An agent names the thread, and a name with a dash in front would be an option.
        let thread = thread.filter(|it| self.conversation.has_history() && !it.starts_with('-'));
        let thread = thread.ok_or(Refusal::NoConversation(id))?;
        if self.state().is_busy() || self.turn.is_under_way() {
            return Err(Refusal::InTurn { id, wanted: AtRest::HandOver });
        }
        Ok(vec![native.to_string(), native.resume_argument().into(), thread.clone()])
    }

    /// Takes the environment and the config of the client that asks for the agent to run.
    pub(super) fn use_client(&mut self, Client { origin, config }: Client) {
        self.workspace.use_origin(&origin);
        self.origin = Some(origin);
        self.config = config;
    }

    /// git gets the client's environment. A live session keeps its own config.
    fn borrow_client(&mut self, client: Client) {
        self.workspace.use_origin(&client.origin);
        if !self.is_live() {
            self.config = client.config;
        }
    }

    fn send(
        &mut self,
        text: String,
        steer: bool,
        wake: Option<Wake>,
        day: &DailySpend,
        step: &mut Step,
    ) -> Result<(), Refusal> {
        check_prompt(&text)?;
        if !self.is_live() || matches!(self.run, Run::Ending(_, After::Stop)) {
            self.resume(wake.ok_or(Refusal::NotRunning(step.id))?, false, step)?;
        }
        self.enforce_budgets(day, step);
        if let Some(held) = self.quota.hold() {
            return Err(Refusal::OverQuota(held.clone()));
        }
        if let Some(held) = self.spend.held() {
            return Err(Refusal::OverBudget(held.clone()));
        }
        if steer && self.run.is_ready() && self.turn.is_with_agent() {
            step.order(Intent::Steer { text, urgent: true });
            return Ok(());
        }
        self.queue.push(text, step)?;
        self.queue.release();
        Ok(())
    }

    fn resume(&mut self, wake: Wake, afresh: bool, step: &mut Step) -> Result<(), Refusal> {
        let id = step.id;
        match &self.run {
            run if run.is_stopping() => return Err(Refusal::Stopping(id)),
            Run::Stopped | Run::Failed(_) | Run::Parked => {}
            _ if afresh => return Err(Refusal::Running(id)),
            _ => return Ok(()),
        }
        self.check_can_resume(&wake, afresh)?;
        if afresh {
            self.conversation.origin = ConversationOrigin::Unused;
            self.conversation.is_adopted = false;
            self.spend.forget_context();
            self.lineage.start_afresh(self.transcript.count());
            let text = "A new conversation starts here. The agent does not know what is above.";
            self.notice(Level::Warning, text, step);
        }
        self.wake(wake);
        self.start(step);
        Ok(())
    }

    /// Somebody may have resumed or closed the session since the restart stopped it.
    fn bring_back(
        &mut self,
        wake: Wake,
        parked: bool,
        queue_held: bool,
        step: &mut Step,
    ) -> Result<(), Refusal> {
        if self.is_live() || !self.is_open() {
            return Ok(());
        }
        self.check_can_resume(&wake, false)?;
        self.wake(wake);
        if queue_held {
            self.queue.hold();
        }
        if parked {
            self.park(step)
        } else {
            self.start(step)
        }
        Ok(())
    }

    fn check_can_resume(&self, wake: &Wake, afresh: bool) -> Result<(), Refusal> {
        self.check_can_wake(wake, afresh)?;
        let agent = &self.identity.agent;
        if self.conversation.is_bound_to_process() && !afresh {
            return Err(Refusal::CannotResume { id: self.id(), agent: agent.clone() });
        }
        wake.client.config.current()?.agent(agent).map_err(Refusal::Config)?;
        Ok(())
    }

    fn check_can_wake(&self, wake: &Wake, afresh: bool) -> Result<(), Refusal> {
        if self.workspace.tasks.is_being_deleted() {
            Err(Refusal::BeingRemoved(self.id()))
        } else if !self.is_live() && !wake.has_room {
            Err(Refusal::TooManySessions(MAX_LIVE))
        } else if let Some(holder) = wake.thread_holder.filter(|_| !afresh) {
            Err(Refusal::ThreadInUse(holder))
        } else {
            Ok(())
        }
    }

    fn wake(&mut self, wake: Wake) {
        if !self.is_live() {
            // `--approve` was given for the run that has ended, not for whoever resumes it.
            self.supervision =
                Supervision { tied_to: self.supervision.tied_to, ..Supervision::default() };
        }
        self.identity.open = true;
        self.identity.name = wake.name;
        self.use_client(wake.client);
    }

    fn switch(&mut self, agent: &str, wake: Wake, step: &mut Step) -> Result<(), Refusal> {
        let config = wake.client.config.current()?;
        let new = config.agent(agent).map_err(Refusal::Config)?;
        let old_name = &self.identity.agent;
        let old = config.agent(old_name).ok();
        if old.is_some_and(|old| old.protocol != new.protocol) {
            return Err(Refusal::OtherProtocol { old: old_name.clone(), new: new.name.clone() });
        }
        if new.remote && self.workspace.checkout().is_some() {
            return Err(Refusal::WorktreeOutOfReach(new.name.clone()));
        }
        if self.conversation.is_bound_to_process() {
            return Err(Refusal::NothingToHandOver(old_name.clone()));
        }
        if self.settings.switch().is_some()
            || matches!(self.run, Run::Preparing | Run::Ending(_, After::Stop))
        {
            return Err(Refusal::Changing(step.id));
        }
        self.check_can_wake(&wake, false)?;
        self.settings.begin_switch(new.name.clone(), old.map(|old| &old.settings), &new.settings);
        self.wake(wake);
        self.park(step);
        Ok(())
    }

    fn set(
        &mut self,
        control: String,
        value: String,
        reply: ReplyTo<SetOutcome>,
        step: &mut Step,
    ) -> Result<(), Refusal> {
        if control == Control::MODE && self.identity.reviews.is_some() {
            return Err(Refusal::OnlyReads(step.id));
        }
        if self.is_live() && !self.run.is_stopping() {
            self.settings.ask_for(control, value, reply);
            return Ok(());
        }
        let text = format!("The {control} is {value} from the next prompt");
        self.settings.store(control, value, step)?;
        self.notice(Level::Info, text, step);
        step.reply(reply, Ok(SetOutcome::Stored));
        Ok(())
    }

    /// Clears away all that a stopped session has on disk, but for work.
    fn remove(&mut self, reply: ReplyTo<Option<String>>, step: &mut Step) -> Result<(), Refusal> {
        if self.is_live() {
            return Err(Refusal::Live(step.id));
        }
        if self.own_command.is_running() {
            return Err(Refusal::CommandRunning(step.id));
        }
        if self.root().is_none() {
            self.leave_journal(step);
            step.reply(reply, Ok(None));
            return Ok(());
        }
        self.check_has_folder()?;
        self.workspace.cancel_check(step);
        self.workspace.tidy();
        self.workspace.tasks.schedule(Task::DeleteCheckpoints(reply));
        Ok(())
    }

    fn diff(&mut self, turn: Option<u32>, reply: ReplyTo<Changes>) -> Result<(), Refusal> {
        self.check_has_folder()?;
        let turns = self.turns.count;
        if turn.is_some_and(|turn| turn == 0 || turn > turns) {
            return Err(Refusal::NoSuchTurn { id: self.id(), turns });
        }
        if turn.is_some() || self.workspace.checkout().is_none() {
            self.check_recorded()?;
        }
        self.workspace.tasks.schedule(Task::Diff { reply, turn });
        Ok(())
    }

    fn retract(
        &mut self,
        wish: Wish,
        reply: ReplyTo<Changes>,
        remarks: Vec<String>,
        step: &mut Step,
    ) -> Result<(), Refusal> {
        let what = match wish {
            Wish::Rewind(rewind) => return self.rewind(rewind, reply, remarks, step),
            Wish::Undo(undo) => Retract::Undo(undo),
            Wish::Revert(portion) => Retract::Revert { portion, after_turn: self.turns.count },
        };
        self.check_folder_is_free(AtRest::Undo)?;
        self.check_recorded()?;
        self.workspace.tasks.schedule(Task::Retract { reply, what, remarks });
        Ok(())
    }

    fn ship(&mut self, ship: Ship, reply: ReplyTo<Shipped>) -> Result<(), Refusal> {
        let (topic, name, work) = (&self.identity.topic, self.name(), self.workspace.work());
        // The topic is about the first task, which an earlier commit has named.
        let latest = self.lineage.last_prompt().filter(|_| work.committed_after.is_some());
        let (wanted, subject) = match ship.what {
            Shipment::Commit => (AtRest::Commit, subject_of(latest.unwrap_or(topic))),
            Shipment::PullRequest => (AtRest::Push, subject_of(topic)),
            Shipment::Merge | Shipment::VerifiedMerge => {
                self.workspace.checkout().ok_or(Refusal::NoWorktree(self.id()))?;
                (AtRest::Merge, format!("{topic} ({name})"))
            }
        };
        let order = ShipOrder {
            ship,
            subject: if topic.is_empty() { format!("Work of {name}") } else { subject },
            since: self.lineage.first_began().unwrap_or(self.identity.created_at),
            allowed_hooks: self.workspace.allowed_hooks().to_vec(),
            pull_request: work.pull_request.clone(),
        };
        self.check_folder_is_free(wanted)?;
        self.workspace.tasks.schedule(Task::Ship(reply, Box::new(order)));
        Ok(())
    }

    /// Returns the top of the checkout that the session works in.
    pub(super) fn check_has_folder(&self) -> Result<PathBuf, Refusal> {
        let id = self.id();
        match self.root() {
            None => Err(Refusal::NoCheckpoints { id, cwd: self.identity.cwd.clone() }),
            Some(_) if self.workspace.tasks.is_being_deleted() => Err(Refusal::BeingRemoved(id)),
            Some(root) => Ok(root.to_owned()),
        }
    }

    /// Refuses while the agent may be changing files.
    fn check_folder_is_free(&self, wanted: AtRest) -> Result<PathBuf, Refusal> {
        let root = self.check_has_folder()?;
        self.check_is_at_rest(wanted).map(|()| root)
    }

    pub(super) fn check_is_at_rest(&self, wanted: AtRest) -> Result<(), Refusal> {
        if self.turn.is_under_way() || self.is_live() && self.has_prompt_due() {
            return Err(Refusal::InTurn { id: self.id(), wanted });
        }
        Ok(())
    }

    fn check_recorded(&self) -> Result<(), Refusal> {
        let is_recorded =
            self.config.config.checkpoints.enabled || self.workspace.has_checkpoints();
        is_recorded.then_some(()).ok_or(Refusal::CheckpointsOff)
    }
}
