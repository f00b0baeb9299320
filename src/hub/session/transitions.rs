//! Every change of a session's `Run` and `Turn`.

use super::effects::{Action, Alert, LaunchJob, Step};
use super::folder_jobs::Task;
use super::input::{Launched, Supervision};
use super::inspection::Site;
use super::lineage::TurnPlace;
use super::outside::Arrival;
use super::quota::{GO_ON, NOT_GOING_ON, Situation};
use super::record::ConversationOrigin;
use super::run::{After, Process, Run};
use super::spend::DailySpend;
use super::turn::Turn;
use super::{Session, preview};
use crate::agent::Sandbox;
use crate::agent::{Opening, Order, Purpose};
use crate::api::Update;
use crate::cost::Standing;
use crate::journal::Write;
use crate::rules::{self, Rule};
use crate::session::{BudgetKind, Intent, Level, Occurrence, Outcome};

/// The process.
impl Session {
    pub(super) fn start(&mut self, step: &mut Step) {
        self.turns.heard_at = step.now;
        self.workspace.reopen();
        if self.workspace.checkout().is_some() {
            self.run = Run::Preparing;
            self.workspace.tasks.schedule(Task::MakeWorktree);
        } else {
            self.launch(step);
        }
    }

    pub(super) fn launch(&mut self, step: &mut Step) {
        let Some(origin) = self.origin.clone() else {
            return self.fail("No client has asked for this session".into(), step);
        };
        let taken_from = self.outside.take_over();
        self.requests.handed = self.restricting_rules();
        let purpose = match self.lineage.branching().and_then(|it| it.point.clone()) {
            Some(point) => Purpose::Fork(point),
            None => self.conversation.purpose(),
        };
        match purpose {
            Purpose::Fork(_) => self.spend.start_in_fork(),
            Purpose::New => self.spend.start_afresh(),
            _ => {}
        }
        let switch = self.settings.switch();
        let opening = Opening {
            sandbox: Sandbox::with_rules(self.requests.handed.clone()),
            cwd: self.identity.cwd.display().to_string(),
            purpose,
            settings: self.settings.for_launch(),
            streams: self.supervision.streams,
            switching: switch.is_some(),
            has_user: self.supervision.approve.is_none(),
            ..Opening::default()
        };
        step.act(Action::Launch(Box::new(LaunchJob {
            agent: switch.map_or(&self.identity.agent, |switch| &switch.agent).clone(),
            agent_args: self.identity.agent_args.clone(),
            in_worktree: self.workspace.checkout().is_some(),
            taken_from,
            origin,
            opening,
        })));
        self.run = Run::Launching;
    }

    fn restricting_rules(&self) -> Vec<Rule> {
        let all = self.config.config.rules.iter().chain(self.requests.rules());
        let restricting = all.filter(|rule| rule.action != rules::Action::Allow).cloned();
        let mut rules = rules::for_project(restricting, &self.workspace.work().project);
        rules.retain(|rule| {
            rule.project.as_ref().is_none_or(|it| self.identity.cwd.starts_with(it))
        });
        rules
    }

    /// An agent is handed the deny and ask rules only as it starts.
    fn has_stale_sandbox(&self) -> bool {
        self.settings.is_in_sandbox() && self.requests.handed != self.restricting_rules()
    }

    pub(super) fn launched(&mut self, launched: Launched, step: &mut Step) {
        if self.run != Run::Launching {
            return;
        }
        self.run = Run::Starting(Process::default());
        self.requests.set_site(Site {
            cwd: self.identity.cwd.clone(),
            project: self.workspace.work().project.clone(),
            place: launched.place,
            config: self.config.path.clone(),
            only_reads: self.identity.reviews.is_some(),
        });
        self.conversation.fallback = launched.fallback;
        self.workspace.learn_root(launched.root);
        for warning in launched.warnings {
            self.notice(Level::Warning, warning, step);
        }
        let is_unread = self.turns.count == 0 && self.workspace.checkout().is_none();
        if is_unread && self.workspace.takes_checkpoints(&self.config.config) {
            self.workspace.tasks.schedule(Task::WarmUp);
        }
    }

    /// A session that we run stops for the terminal, since a conversation takes one writer.
    pub(super) fn arrived(&mut self, arrival: Arrival, step: &mut Step) {
        let Arrival { terminal, thread, cwd, project, root, place } = arrival;
        let native = terminal.native;
        if self.is_live() {
            if !self.is_outside() && !self.run.is_stopping() {
                let text = format!("It was opened in {native}'s own program, so it stops here");
                self.notice(Level::Warning, text, step);
                self.stop(false, step);
            }
            return;
        }
        if self.workspace.tasks.is_being_deleted() {
            return;
        }
        let last_work = self.turns.last_completed_at.unwrap_or(self.identity.created_at);
        self.outside.arrive(terminal, (!self.is_outside()).then_some(last_work));
        self.spend.lend();
        self.queue.hold();
        self.conversation.thread = Some(thread);
        self.conversation.origin = ConversationOrigin::Here;
        self.conversation.fallback = None;
        self.lineage.take_recap();
        if self.transcript.count() == 0 {
            self.identity.cwd.clone_from(&cwd);
            self.workspace.settle_in(project.clone(), root);
        }
        self.requests.set_site(Site {
            cwd,
            project,
            place,
            config: self.config.path.clone(),
            only_reads: false,
        });
        self.identity.open = true;
        self.supervision = Supervision::default();
        self.turns.heard_at = step.now;
        self.run = Run::Starting(Process::default());
    }

    /// A session that was never ours leaves the deck with its terminal.
    pub(super) fn let_go(&mut self) {
        self.run = Run::Stopped;
        self.turn = Turn::None;
        self.identity.open &= self.outside.let_go();
    }

    pub(super) fn became_ready(&mut self, thread: String, step: &mut Step) {
        let (Run::Starting(process) | Run::Reconnecting(process, _)) = self.run else { return };
        self.run = Run::Ready(process);
        self.idle.restart(step.now);
        if self.is_outside() {
            self.turns.last_words = self.transcript.last_words();
        }
        if let Some(agent) = self.settings.complete_switch() {
            let old = std::mem::replace(&mut self.identity.agent, agent.clone());
            let is_other_thread = self.conversation.thread.as_ref() != Some(&thread);
            let is_fork = self.conversation.has_history() && is_other_thread;
            let how = if is_fork { ", in a fork of the conversation" } else { "" };
            self.notice(Level::Info, format!("Switched from {old} to {agent}{how}"), step);
            self.turns.outcome = None;
        }
        self.driving.begin(&thread, step);
        self.conversation.thread = Some(thread);
        if self.lineage.opened() || self.conversation.origin == ConversationOrigin::Elsewhere {
            self.conversation.origin = ConversationOrigin::Here;
        }
        // An interrupt that came while the connection was down has not gone out yet.
        if matches!(self.turn, Turn::Interrupting { .. }) {
            step.order(Intent::Interrupt);
        }
    }

    pub(super) fn stop(&mut self, close: bool, step: &mut Step) {
        self.identity.open &= !close;
        self.settings.abandon_switch();
        self.workspace.cancel_check(step);
        self.workspace.tasks.cancel_shipping(step);
        self.own_command.cancel(step);
        match self.run {
            _ if self.has_process() => return self.end_process(After::Stop, step),
            Run::Preparing => self.workspace.cancel_preparing(step),
            // The failure stays on the pane until that is closed.
            Run::Failed(_) if !close => return,
            _ => {}
        }
        self.run = Run::Stopped;
        if close {
            self.workspace.tidy();
        }
    }

    /// Ends the process and keeps the session live.
    pub(super) fn park(&mut self, step: &mut Step) {
        if self.has_process() {
            self.end_process(After::Park, step);
        } else {
            self.run = Run::Parked;
        }
    }

    fn end_process(&mut self, then: After, step: &mut Step) {
        let Some(process) = self.run.process() else { return };
        if !matches!(self.run, Run::Ending(..)) {
            step.act(Action::Order(Order::Stop));
        }
        self.run = Run::Ending(process, then);
        self.withdraw_requests(None, step);
        if matches!(self.turn, Turn::Checkpointing { .. }) {
            self.end_turn(Outcome::Interrupted, step);
        }
    }

    pub(super) fn exited(&mut self, cause: String, step: &mut Step) {
        let then = match self.run {
            Run::Ending(_, then) => then,
            _ if self.has_process() => After::Fail,
            _ => return,
        };
        self.withdraw_requests(None, step);
        self.transcript.process_ended();
        self.workspace.authorship.process_ended(step.now);
        self.conduct.process_ended();
        if self.is_outside() {
            // If it is we who have stopped watching, the turn goes on.
            if then != After::Stop {
                self.end_turn(Outcome::Interrupted, step);
            }
            return self.let_go();
        }
        self.settings.process_ended(step);
        self.settings.resend_pending();
        self.enter_unfinished_spend(step);
        self.driving.end(step);
        self.run = match then {
            After::Fail => return self.fail(cause, step),
            After::Park => Run::Parked,
            After::Stop => Run::Stopped,
        };
        self.end_turn(Outcome::Interrupted, step);
        if !self.identity.open {
            self.workspace.tidy();
        }
    }

    pub(super) fn fail(&mut self, mut cause: String, step: &mut Step) {
        if let Some(new) = self.settings.abandon_switch() {
            let old = &self.identity.agent;
            cause = format!(
                "The switch to {new} failed, and the session can be resumed on {old}. {cause}"
            );
        }
        if self.turn.is_under_way() {
            self.end_turn(Outcome::Failed(cause.clone()), step);
        } else {
            self.notice(Level::Error, &cause, step);
            self.alert(Alert::Failed, &cause, step);
        }
        self.run = Run::Failed(cause);
    }

    pub(super) fn leave_journal(&mut self, step: &mut Step) {
        self.run = Run::Removed;
        step.write(Write::Remove(step.id));
        step.publish(Update::Removed(step.id));
    }

    /// Takes the one step that the state calls for: a wake, a setting, a restart, a prompt or rest.
    pub(super) fn advance_run(&mut self, step: &mut Step) {
        match &self.run {
            Run::Parked if self.needs_agent() => self.start(step),
            Run::Stopped | Run::Failed(_) | Run::Removed => {
                self.settings.refuse_pending(self.run.failure(), step);
            }
            Run::Ready(_) if self.settings.has_pending() => self.settings.send_pending(step),
            Run::Ready(_) if self.turn.is_under_way() || self.conduct.is_being_judged() => {}
            Run::Ready(process)
                if (process.is_outdated || self.has_stale_sandbox())
                    && !self.is_outside()
                    && !self.conversation.is_bound_to_process() =>
            {
                self.park(step);
            }
            Run::Ready(_) if self.has_prompt_due() => self.begin_next_prompt(step),
            Run::Ready(process) if self.parking_time().is_some_and(|due| due <= step.now) => {
                match process.pid {
                    Some(pid) => {
                        self.idle.start_looking();
                        step.act(Action::LookForCommands(pid));
                    }
                    None => self.looked_for_commands(false, step),
                }
            }
            _ => {}
        }
    }

    pub(super) fn looked_for_commands(&mut self, found_one: bool, step: &mut Step) {
        self.idle.stop_looking();
        if found_one || self.transcript.has_running_command() {
            self.idle.restart(step.now);
        } else if self.parking_time().is_some_and(|due| due <= step.now) {
            self.park(step);
        }
    }
}

/// The turn.
impl Session {
    fn begin_next_prompt(&mut self, step: &mut Step) {
        let Some(prompt) = self.queue.take_first(step) else { return };
        self.workspace.name_branch(&preview(&prompt));
        self.begin_turn(Turn::Checkpointing { since: step.now, prompt: prompt.clone() }, step);
        if self.identity.topic.is_empty() {
            self.identity.topic = preview(&prompt);
        }
        step.log(Occurrence::Prompt { turn: self.turns.count, text: prompt.clone() });
        self.transcript.prompt(prompt, step.now);
    }

    pub(super) fn begin_turn(&mut self, turn: Turn, step: &mut Step) {
        let place = TurnPlace {
            item: self.transcript.count(),
            began: step.now,
            prompt: match &turn {
                Turn::Checkpointing { prompt, .. } => preview(prompt),
                _ => String::new(),
            },
            is_outside: self.is_outside(),
            before: self.memory(),
            news: self.workspace.news().to_vec(),
            after: None,
        };
        self.turn = turn;
        self.turns.began(place.item, step.now);
        self.lineage.turn_began(self.turns.count, place, step);
        if self.is_outside() {
            // No checkpoint is taken, since we cannot hold a terminal's prompt back for one.
            self.identity.open = true;
        } else {
            self.workspace.begin_turn(self.turns.count, &self.config.config, step);
        }
    }

    /// Gives the agent the prompt, once the folder is recorded.
    pub(super) fn release_prompt(&mut self, step: &mut Step) {
        if !self.run.takes_orders() || self.workspace.tasks.holds_prompt() {
            return;
        }
        let Turn::Checkpointing { since, prompt } = &self.turn else { return };
        // An agent knows its own commands only at the start of a prompt.
        let news = if prompt.starts_with('/') {
            String::new()
        } else {
            self.lineage.take_recap() + &self.workspace.take_news()
        };
        step.order(Intent::Prompt(news + prompt));
        self.conversation.origin = ConversationOrigin::Here;
        self.turn = Turn::Running { since: *since, retrying: None };
    }

    pub(super) fn interrupt(&mut self, step: &mut Step) {
        match self.turn {
            Turn::Checkpointing { .. } => self.end_turn(Outcome::Interrupted, step),
            Turn::Running { since, .. } => self.turn = Turn::Interrupting { since },
            Turn::None | Turn::Interrupting { .. } => {}
        }
        // Sub-agents can work on after their parent's turn, so the order goes out in any case.
        if self.run.is_ready() {
            step.order(Intent::Interrupt);
        }
        if self.run.is_ready() || self.turn.is_under_way() {
            self.withdraw_requests(None, step);
        }
    }

    pub(super) fn end_turn(&mut self, outcome: Outcome, step: &mut Step) {
        let turn = std::mem::take(&mut self.turn);
        let Some(since) = turn.since() else { return };
        if turn.is_with_agent() && !self.is_outside() {
            self.workspace.end_turn();
        } else {
            self.workspace.abandon_turn(self.turns.count);
        }
        if turn.is_with_agent() {
            self.lineage.move_on();
        }
        self.lineage.turn_ended(self.turns.count, self.memory(), step);
        self.workspace.add_time(step.now.duration_since(since).as_millis().try_into().unwrap_or(0));
        self.settings.turn_ended();
        self.conduct.turn_ended();
        self.turns.ended(outcome.clone(), step.now);
        self.turns.last_words = self.transcript.last_words();
        self.idle.restart(step.now);
        let error = outcome.error().cloned();
        step.log(Occurrence::Turn { turn: self.turns.count, outcome: outcome.word(), error });
        match outcome {
            Outcome::Interrupted if self.queue.has_late_steer() => {
                self.notice(
                    Level::Info,
                    "The turn ends here, so that the agent hears what follows",
                    step,
                );
            }
            Outcome::Interrupted => self.notice(Level::Info, "Interrupted", step),
            Outcome::Completed if self.has_prompt_due() => {}
            Outcome::Completed => self.alert(Alert::Finished, "The turn is complete", step),
            Outcome::Failed(cause) => {
                self.notice(Level::Error, &cause, step);
                self.alert(Alert::Failed, &cause, step);
            }
        }
    }

    pub(super) fn enforce_budgets(&mut self, day: &DailySpend, step: &mut Step) {
        if !self.is_live() || self.is_outside() {
            if self.quota.stop() {
                self.notice(Level::Warning, NOT_GOING_ON, step);
            }
            return;
        }
        let was_held = self.spend.held().is_some();
        let runs_on = matches!(self.turn, Turn::Checkpointing { .. } | Turn::Running { .. });
        let mut news = self.spend.enforce(&self.config.config, day, step);
        news.extend(self.enforce_quota(day, runs_on, step).map(|hold| (Level::Error, hold)));
        for (level, message) in news {
            self.alert(Alert::Budget, &message, step);
            self.notice(level, message, step);
        }
        if self.spend.held().is_some() && (!was_held || runs_on) {
            self.interrupt(step);
        }
    }

    /// Returns why `stop_at` holds the session, if the user has yet to be told.
    fn enforce_quota(
        &mut self,
        day: &DailySpend,
        runs_on: bool,
        step: &mut Step,
    ) -> Option<String> {
        let Session { quota, identity, turns, config, .. } = self;
        let now = Situation::new(&day.quota, identity, &config.config, turns);
        let was_held = quota.hold().is_some();
        if quota.follow(&now, runs_on) {
            self.queue.push_late_steer(GO_ON.into(), step);
            self.queue.release();
        }
        let hold = self.quota.hold()?.clone();
        self.spend.hold_for(&hold);
        if !was_held {
            step.log(Occurrence::Budget { budget: BudgetKind::Quota, standing: Standing::Reached });
        }
        (!was_held).then_some(hold)
    }
}
