//! Every change of a session's `Run` and `Turn`, and the events of its agent that bring them about.

use std::sync::Arc;

use super::conduct::UnaskedCall;
use super::effects::{Action, Alert, LaunchJob, Notification, NotificationFields, Step};
use super::folder_jobs::{CheckOutcome, FolderOutcome, Task};
use super::input::{Launched, PlannedEdits};
use super::inspection::{Breach, Inspection, Site};
use super::record::ConversationOrigin;
use super::requests::{Accepted, Delegation};
use super::run::{After, Process, Run};
use super::spend::{DailySpend, Spender};
use super::turn::Turn;
use super::workspace::Milestone;
use super::{Session, Until, preview};
use crate::agent::{Opening, Order};
use crate::api::{Refusal, Update};
use crate::journal::Write;
use crate::session::{
    ApprovalId, Ask, Decider, Event, Intent, Level, Occurrence, Outcome, Request, ToolCall, Unasked,
};
use crate::text::printable;

/// The process.
impl Session {
    pub(super) fn start(&mut self, step: &mut Step) {
        self.turns.heard_at = step.now;
        self.workspace.reopen();
        if self.workspace.checkout().is_some() {
            self.run = Run::Preparing;
            self.workspace.schedule(Task::MakeWorktree);
        } else {
            self.launch(step);
        }
    }

    fn launch(&mut self, step: &mut Step) {
        let Some(origin) = self.origin.clone() else {
            return self.fail("No client has asked for this session".into(), step);
        };
        let switch = self.settings.switch();
        let opening = Opening {
            cwd: self.identity.cwd.display().to_string(),
            purpose: self.conversation.purpose(),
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
            origin,
            opening,
        })));
        self.run = Run::Launching;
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
        });
        self.conversation.fallback = launched.fallback;
        self.workspace.learn_root(launched.root);
        for warning in launched.warnings {
            self.notice(Level::Warning, warning, step);
        }
        let is_unread = self.turns.count == 0 && self.workspace.checkout().is_none();
        if is_unread && self.workspace.takes_checkpoints(&self.config.config) {
            self.workspace.schedule(Task::WarmUp);
        }
    }

    fn became_ready(&mut self, thread: String, step: &mut Step) {
        let (Run::Starting(process) | Run::Reconnecting(process, _)) = self.run else { return };
        self.run = Run::Ready(process);
        self.idle.restart(step.now);
        if let Some(agent) = self.settings.complete_switch() {
            let old = std::mem::replace(&mut self.identity.agent, agent.clone());
            let is_other_thread = self.conversation.thread.as_ref() != Some(&thread);
            let is_fork = self.conversation.has_history() && is_other_thread;
            let how = if is_fork { ", in a fork of the conversation" } else { "" };
            self.notice(Level::Info, format!("Switched from {old} to {agent}{how}"), step);
            self.turns.outcome = None;
        }
        self.conversation.thread = Some(thread);
        if self.conversation.origin == ConversationOrigin::Elsewhere {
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

    fn exited(&mut self, cause: String, step: &mut Step) {
        let then = match self.run {
            Run::Ending(_, then) => then,
            _ if self.has_process() => After::Fail,
            _ => return,
        };
        self.withdraw_requests(None, step);
        self.transcript.process_ended();
        self.workspace.authorship.process_ended();
        self.conduct.process_ended();
        self.settings.resend_pending();
        self.enter_unfinished_spend(step);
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

    fn fail(&mut self, mut cause: String, step: &mut Step) {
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
                if process.is_outdated && !self.conversation.is_bound_to_process() =>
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
        self.begin_turn(Turn::Checkpointing { since: step.now, prompt: prompt.clone() }, step);
        if self.identity.topic.is_empty() {
            self.identity.topic = preview(&prompt);
        }
        step.log(Occurrence::Prompt { turn: self.turns.count, text: prompt.clone() });
        self.transcript.prompt(prompt, step.now);
    }

    fn begin_turn(&mut self, turn: Turn, step: &mut Step) {
        self.turn = turn;
        self.turns.began(self.transcript.count(), step.now);
        self.workspace.begin_turn(self.turns.count, &self.config.config, step);
    }

    /// Gives the agent the prompt, once the folder is recorded.
    pub(super) fn release_prompt(&mut self, step: &mut Step) {
        if !self.run.takes_orders() || self.workspace.holds_prompt() {
            return;
        }
        let Turn::Checkpointing { since, prompt } = &self.turn else { return };
        // An agent knows its own commands only at the start of a prompt.
        let news = if prompt.starts_with('/') { String::new() } else { self.workspace.take_news() };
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
        if turn.is_with_agent() {
            self.workspace.end_turn();
        } else {
            self.workspace.abandon_turn(self.turns.count);
        }
        self.workspace.add_time(step.now.duration_since(since).as_millis().try_into().unwrap_or(0));
        self.settings.turn_ended();
        self.turns.ended(outcome.clone(), step.now);
        self.idle.restart(step.now);
        let error = outcome.error().cloned();
        step.log(Occurrence::Turn { turn: self.turns.count, outcome: outcome.word(), error });
        match outcome {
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
        if !self.is_live() {
            return;
        }
        let was_held = self.spend.held().is_some();
        for (level, message) in self.spend.enforce(&self.config.config, day, step) {
            self.alert(Alert::Budget, &message, step);
            self.notice(level, message, step);
        }
        let runs_on = matches!(self.turn, Turn::Checkpointing { .. } | Turn::Running { .. });
        if self.spend.held().is_some() && (!was_held || runs_on) {
            self.interrupt(step);
        }
    }
}

/// What the agent and the hub's workers report.
impl Session {
    pub(super) fn hear(&mut self, event: Event, step: &mut Step) {
        let now = step.now;
        self.turns.heard(now);
        match event {
            Event::Prose { key, kind, by, text } => {
                self.turn.set_retrying(None);
                self.transcript.prose(key, kind, by, text, now);
            }
            Event::Output { key, text } => {
                self.transcript.output(&key, text);
                if let Some(call) = self.conduct.note_output(&key) {
                    self.ran_unasked(call, step);
                }
            }
            Event::Tool(call) => self.hear_tool(*call, None, step),
            Event::Plan(steps) => self.transcript.plan(steps, now),
            Event::Notice(level, text) => self.notice(level, text, step),
            Event::SignedOut(cause) => self.notice(Level::Error, cause, step),
            Event::Titled(title) => self.identity.topic = preview(&title),
            Event::Withdrawn(key) => self.withdraw_requests(Some(key), step),

            Event::Spawned { pid } => self.run.change_process(|process| process.pid = Some(pid)),
            Event::Ready { thread, version, resumable, meters_mid_turn } => {
                self.conversation.agent_version = version;
                self.conversation.resumable = resumable;
                self.spend.note_metering(meters_mid_turn);
                self.became_ready(thread, step);
            }
            Event::ThreadChanged(thread) => self.conversation.thread = Some(thread),
            Event::NeedsRestart => self.run.change_process(|process| process.is_outdated = true),
            Event::Reconnecting(cause) => {
                if let Run::Ready(process) | Run::Reconnecting(process, _) = self.run {
                    self.run = Run::Reconnecting(process, preview(&cause));
                    self.turn.set_retrying(None);
                    self.settings.resend_pending();
                }
            }
            Event::Broken(_) => {
                if let Run::Starting(process)
                | Run::Ready(process)
                | Run::Reconnecting(process, _) = self.run
                {
                    self.run = Run::Ending(process, After::Fail);
                    self.withdraw_requests(None, step);
                }
            }
            Event::Exited { cause } => self.exited(cause, step),

            Event::TurnStarted if self.has_process() && !self.turn.is_under_way() => {
                self.conversation.origin = ConversationOrigin::Here;
                self.begin_turn(Turn::Running { since: now, retrying: None }, step);
            }
            // A turn of the agent's own can end while our prompt still waits for its checkpoint.
            Event::TurnEnded(outcome) if self.turn.is_with_agent() => self.end_turn(outcome, step),
            Event::Blocked => self.queue.hold(),
            Event::NotSteered(text) => self.queue.push_late_steer(text, step),
            Event::Retrying(cause) => self.turn.set_retrying(Some(preview(&cause))),

            Event::Mode(mode) => self.change_settings(|this| this.settings.report_mode(mode, step)),
            Event::Model(model) => self.settings.report_model(model),
            Event::Controls(controls) => self.settings.report_controls(controls, step),
            Event::Set { control, value } => {
                self.change_settings(|this| this.settings.answered(control, value, None, step));
            }
            Event::NotSet { control, value, cause } => {
                self.notice(Level::Error, &cause, step);
                self.settings.answered(control, value, Some(cause), step);
            }

            Event::Usage(report) => {
                let spender = Spender::new(&self.identity, &self.turns);
                self.spend.record(*report, &self.config.config, spender, step);
            }
            Event::Context(context) => self.spend.note_context(context, step),
            Event::RateLimits(limits) => self.spend.note_rate_limits(limits),
            Event::Compacted => {
                self.spend.note_compaction(step);
                self.notice(Level::Info, "The conversation was compacted", step);
            }

            Event::TurnStarted
            | Event::TurnEnded(_)
            | Event::Asked(_)
            | Event::Threads(_)
            | Event::Log(_) => {}
        }
    }

    /// Open edits are judged again when the `edits` policy comes into force.
    fn change_settings(&mut self, change: impl FnOnce(&mut Session)) {
        let accepted_edits = self.settings.accepts_edits();
        change(self);
        if self.settings.accepts_edits() && !accepted_edits {
            self.requests.rejudge();
        }
    }

    pub(super) fn hear_tool(
        &mut self,
        call: ToolCall,
        edits: Option<PlannedEdits>,
        step: &mut Step,
    ) {
        self.turns.heard(step.now);
        self.turn.set_retrying(None);
        self.requests.add_arguments(&call, step);
        let (diffs, files) = edits.map(|edits| (edits.diffs, edits.files)).unzip();
        self.workspace.authorship.note_tool(&call.key, call.tool.status, files);
        // Until the conversation is open, the agent only replays its history.
        let is_history = matches!(self.run, Run::Starting(_));
        let unasked = if is_history { None } else { self.conduct.note_call(&call) };
        self.transcript.tool(call, diffs, step.now);
        if let Some(call) = unasked {
            self.ran_unasked(call, step);
        }
    }

    fn ran_unasked(&mut self, call: UnaskedCall, step: &mut Step) {
        let UnaskedCall { key, kind, title, how, ask } = call;
        let title = preview(&title);
        self.transcript.mark_unasked(&key, how);
        step.log(Occurrence::Unasked {
            kind,
            title: title.clone(),
            counted: how == Unasked::Counted,
        });
        if let Some(job) = ask.and_then(|ask| self.requests.judge_job(title, ask)) {
            self.conduct.begin_judging();
            step.act(Action::Judge(Box::new(job)));
        }
    }

    pub(super) fn judged(&mut self, outcome: Result<Option<Breach>, String>, step: &mut Step) {
        let breach = outcome.unwrap_or_else(|cause| {
            let text = format!("What ran unasked could not be held against the rules: {cause}");
            self.notice(Level::Error, text, step);
            None
        });
        self.conduct.judged(breach.is_some() && self.settings.is_policy_ours());
        let Some(Breach { title, rules }) = breach else { return };
        let rule = Vec::from_iter(rules.iter().map(ToString::to_string)).join(", ");
        let mut text = format!("\"{title}\" ran unasked, though it matches the rule {rule}.");
        step.log(Occurrence::Denied { title, rule });
        // A user who chose a mode of the agent's own has chosen that it does not ask.
        if self.settings.is_policy_ours() {
            text += if self.turn.is_under_way() { " The turn was interrupted." } else { "" };
            self.alert(Alert::Denied, &text, step);
            self.queue.hold();
            self.interrupt(step);
        }
        self.notice(Level::Warning, text, step);
    }

    /// Follows up the requests that were just accepted.
    pub(super) fn follow_accepted(&mut self) {
        for Accepted { request, by, allows_more } in self.requests.take_accepted() {
            self.conduct.note_accepted(&request);
            if matches!(request.ask, Ask::Plan(_))
                && matches!(by, Decider::Deck | Decider::CommandLine)
            {
                self.settings.plan_accepted(allows_more);
            }
        }
    }

    pub(super) fn hear_request(&mut self, id: ApprovalId, request: Request, step: &mut Step) {
        self.turns.heard(step.now);
        self.conduct.note_request(&request);
        self.requests.add(id, request, &mut self.transcript, step);
        let is_listening = self.run.takes_orders() || matches!(self.run, Run::Starting(_));
        if !is_listening || matches!(self.turn, Turn::Interrupting { .. }) {
            // The cancel that is on its way answers the agent.
            self.withdraw_requests(None, step);
        }
    }

    fn withdraw_requests(&mut self, key: Option<u64>, step: &mut Step) {
        self.requests.withdraw(key, &mut self.transcript, step);
    }

    pub(super) fn inspected(&mut self, inspection: Inspection, step: &mut Step) {
        let delegation = Delegation {
            accepts_edits: self.settings.accepts_edits(),
            approve: self.supervision.approve,
        };
        for title in self.requests.inspected(inspection, delegation, &mut self.transcript, step) {
            self.alert(Alert::Waiting, &title, step);
        }
        self.follow_accepted();
    }

    pub(super) fn folder_job_ended(&mut self, outcome: FolderOutcome, step: &mut Step) {
        match self.workspace.task_ended(outcome, self.turns.count, &mut self.transcript, step) {
            Some(Milestone::WorktreeReady) => self.launch(step),
            Some(Milestone::WorktreeFailed(cause)) => self.fail(cause, step),
            Some(Milestone::Deleted) => self.leave_journal(step),
            None => {}
        }
    }

    pub(super) fn check_ended(&mut self, outcome: &CheckOutcome, step: &mut Step) {
        self.workspace.check_ended(outcome);
        if matches!(outcome, CheckOutcome::FolderGone) {
            for (_, reply) in self.waiters.extract_if(.., |(until, _)| *until == Until::Checked) {
                step.reply(reply, Err(Refusal::FolderGone(step.id)));
            }
        }
    }

    pub(super) fn enter_unfinished_spend(&mut self, step: &mut Step) {
        self.spend.process_ended(Spender::new(&self.identity, &self.turns), step);
    }

    pub(super) fn notice(&mut self, level: Level, text: impl Into<String>, step: &Step) {
        self.transcript.notice(level, text.into(), step.now);
    }

    /// Runs the user's command for being told, unless the session has no user.
    fn alert(&self, event: Alert, message: &str, step: &mut Step) {
        let command = self.config.config.notify.command.as_ref();
        let Some((command, origin)) = command.zip(self.origin.as_ref()) else { return };
        if self.supervision.approve.is_some() {
            return;
        }
        let fields = NotificationFields {
            event,
            session: step.id.to_string(),
            name: self.identity.name.clone(),
            agent: self.identity.agent.clone(),
            cwd: self.identity.cwd.display().to_string(),
            message: preview(&printable(message)),
        };
        let (command, origin) = (command.clone(), Arc::clone(origin));
        step.act(Action::Notify(Box::new(Notification { command, origin, fields })));
    }
}
