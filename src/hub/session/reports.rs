//! What a session makes of all that its agent and the hub's workers report.

use std::sync::Arc;

use super::conduct::{Setting, UnaskedCall};
use super::effects::{Action, Alert, Notification, NotificationFields, Step};
use super::folder_jobs::{CheckOutcome, FolderOutcome};
use super::input::PlannedEdits;
use super::inspection::{Breach, Inspection};
use super::record::ConversationOrigin;
use super::requests::{Accepted, Delegation};
use super::run::{After, Run};
use super::spend::Spender;
use super::turn::Turn;
use super::workspace::Milestone;
use super::{Session, Until, preview};
use crate::api::Refusal;
use crate::diff::Written;
use crate::session::{
    ApprovalId, Ask, Decider, Event, Level, Occurrence, Point, Prose, Reading, Request, Text,
    ToolCall, Unasked,
};
use crate::text::{count, printable};

impl Session {
    pub(super) fn hear(&mut self, event: Event, step: &mut Step) {
        let now = step.now;
        self.turns.heard(now);
        match event {
            Event::Recorded(at) => self.outside.note_read(at),
            Event::Mode(mode) if self.is_outside() => self.outside.note_mode(mode),
            Event::Usage(report) if self.is_outside() => {
                self.outside.note_usage(*report, &self.config.config.prices, now);
            }
            Event::Withdrawn(key) if self.is_outside() => {
                self.requests.answered_in_terminal(key, &mut self.transcript, step);
            }
            Event::Controls(_) if self.is_outside() => {}

            Event::Prose { key, kind, by, text } => {
                self.turn.set_retrying(None);
                if let (Prose::Prompt, Text::Append(prompt), "") =
                    (kind, &text, &*self.identity.topic)
                {
                    self.identity.topic = preview(prompt);
                }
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
            Event::ThreadChanged(thread) => {
                self.driving.begin(&thread, step);
                self.conversation.thread = Some(thread);
            }
            Event::Mark(mark) => {
                let thread = self.conversation.thread.clone().unwrap_or_default();
                self.lineage.note_mark(Point { thread, mark: Some(mark) });
            }
            Event::NotForked(cause) => {
                self.lineage.not_forked();
                self.spend.start_afresh();
                let text =
                    format!("The agent gets a recap, since its own fork is not to be had: {cause}");
                self.notice(Level::Warning, text, step);
            }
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
            Event::Blocked => {
                self.queue.hold();
                self.quota.note_refusal(&self.identity.agent, self.turns.count);
            }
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
            Event::RateLimits(limits) => {
                self.spend.note_rate_limits(limits.clone());
                let agent = self.identity.agent.clone();
                step.effects.readings.push(Reading { agent, at: now, limits });
            }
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
        self.workspace.authorship.note_tool(&call, files, step.now);
        // Until the conversation is open, the agent only replays its history.
        let is_history = matches!(self.run, Run::Starting(_));
        self.conduct.note_setting(match self.settings.is_in_sandbox() {
            _ if self.is_outside() => Setting::Outside,
            true => Setting::Sandbox,
            false => Setting::Asking,
        });
        let unasked = if is_history { None } else { self.conduct.note_call(&call) };
        self.requests.follow_shell(&call);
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
            counted: how != Unasked::PlainRead,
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
        let is_ours_to_stop = self.settings.expects_asking() && !self.is_outside();
        self.conduct.judged(breach.is_some() && (is_ours_to_stop || self.is_outside()));
        let Some(Breach { title, rules }) = breach else { return };
        let rule = Vec::from_iter(rules.iter().map(ToString::to_string)).join(", ");
        let mut text = format!("\"{title}\" ran unasked, though it matches the rule {rule}.");
        step.log(Occurrence::Denied { title, rule });
        // A user who chose a mode that does not ask has chosen this too.
        if is_ours_to_stop {
            text += if self.turn.is_under_way() { " The turn was interrupted." } else { "" };
            self.alert(Alert::Denied, &text, step);
            self.queue.hold();
            self.interrupt(step);
        }
        self.notice(Level::Error, text, step);
    }

    /// Follows up the requests that were just accepted.
    pub(super) fn follow_accepted(&mut self, step: &Step) {
        for Accepted { request, by, allows_more } in self.requests.take_accepted() {
            if self.is_outside() {
                continue;
            }
            self.conduct.note_accepted(&request);
            self.workspace.authorship.note_run(request.tool.as_ref(), Some(step.now));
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
        self.workspace.authorship.note_run(request.tool.as_ref(), None);
        if self.is_outside() {
            self.identity.open = true;
            // If its call runs, somebody has allowed it, here or in the terminal.
            self.conduct.note_accepted(&request);
        }
        self.requests.add(id, request, &mut self.transcript, step);
        let is_listening = self.run.takes_orders() || matches!(self.run, Run::Starting(_));
        if !is_listening || matches!(self.turn, Turn::Interrupting { .. }) {
            // The cancel that is on its way answers the agent.
            self.withdraw_requests(None, step);
        }
    }

    pub(super) fn withdraw_requests(&mut self, key: Option<u64>, step: &mut Step) {
        self.requests.withdraw(key, &mut self.transcript, step);
    }

    pub(super) fn inspected(&mut self, inspection: Inspection, step: &mut Step) {
        let delegation = Delegation {
            accepts_edits: self.settings.accepts_edits() && !self.is_outside(),
            approve: self.supervision.approve,
            only_reads: self.identity.reviews.is_some(),
        };
        for title in self.requests.inspected(inspection, delegation, &mut self.transcript, step) {
            self.alert(Alert::Waiting, &title, step);
        }
        for (file, since) in self.requests.stale_files() {
            self.workspace.authorship.note_stale(file, since);
        }
        self.follow_accepted(step);
    }

    pub(super) fn part_written(
        &mut self,
        id: ApprovalId,
        written: Result<Written, String>,
        step: &mut Step,
    ) {
        if let Some(landed) = self.requests.part_written(id, written, &mut self.transcript, step) {
            self.workspace.authorship.note_edited(landed.files, step.now);
            landed.untold.into_iter().for_each(|note| self.workspace.tell_later(&note));
        }
    }

    pub(super) fn folder_job_ended(&mut self, outcome: FolderOutcome, step: &mut Step) {
        match self.workspace.task_ended(outcome, self.turns.count, &mut self.transcript, step) {
            Some(Milestone::WorktreeReady) => self.launch(step),
            Some(Milestone::WorktreeFailed(cause)) => self.fail(cause, step),
            Some(Milestone::Rewound { turn, files: 0 }) => {
                self.go_back(turn, "No file had changed", step)
            }
            Some(Milestone::Rewound { turn, files }) => {
                self.go_back(turn, &format!("{} went back", count(files, "file")), step);
            }
            Some(Milestone::PullRequestOpened) => self.pull_watch.looked(step.now),
            Some(Milestone::BranchNamed) => self.identity.branch = None,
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
    pub(super) fn alert(&self, event: Alert, message: &str, step: &mut Step) {
        let command = self.config.config.notify.command.as_ref();
        let Some((command, origin)) = command.zip(self.origin.as_ref()) else { return };
        if self.supervision.approve.is_some() || self.is_outside() {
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
