//! Notifications, routed by thread so that a sub-agent never ends its parent's turn.

use std::time::Duration;

use serde_json::Value;

use super::guest::Guest;
use super::notices::{self, cause};
use super::opening::time;
use super::wire::items::{ItemKind, Turn, TurnError, TurnStatus};
use super::wire::notifications::{
    Delta, McpServerStatus, Notification, PlanStep, PlanStepStatus, Progress, RateLimits,
    RateWindow, Streamed, TokenCounts, TokenUsage,
};
use super::{Call, Codex, non_empty};
use crate::agent::connection::Port;
use crate::cost::{Counted, Report, Service, Tokens};
use crate::rpc::Json;
use crate::session::{Context, Event, Level, Outcome, Prose, RateLimit, Step, StepStatus};

/// How long a final error waits for its `turn/completed`. Ending the turn sooner would let the
/// next prompt steer the failed one.
const COMPLETION_GRACE: Duration = Duration::from_secs(1);

impl Codex {
    pub(super) fn notified(&mut self, method: &str, params: &Json, port: &mut Port) {
        match Streamed::read_strictly(method, params.text()) {
            Ok(Streamed::Unknown) => self.happened(method, &params.value(), port),
            Ok(streamed) => self.streamed(streamed, port),
            Err(error) => {
                port.log(format!("unreadable {method} ({error}): {}", params.text()));
                self.streamed(Streamed::read(method, &params.value()), port);
            }
        }
    }

    fn streamed(&mut self, streamed: Streamed, port: &mut Port) {
        let (kind, Delta { thread_id, item_id, delta }) = match streamed {
            Streamed::Message(delta) | Streamed::Plan(delta) => (Some(Prose::Message), delta),
            Streamed::ReasoningSummary(delta) | Streamed::Reasoning(delta) => {
                (Some(Prose::Reasoning), delta)
            }
            Streamed::CommandOutput(delta) | Streamed::FileChangeOutput(delta) => (None, delta),
            Streamed::Progress(Progress { thread_id, item_id, message }) => {
                let delta = (message + "\n").into();
                (None, Delta { thread_id: thread_id.into(), item_id: item_id.into(), delta })
            }
            Streamed::Unknown => return,
        };
        // Text that names no item has no place to go, and comes again when its item completes.
        if !item_id.is_empty() && !delta.is_empty() {
            self.items.delta(&item_id, kind, self.author(&thread_id), &delta, port);
        }
    }

    fn happened(&mut self, method: &str, params: &Value, port: &mut Port) {
        match Notification::read(method, params) {
            Notification::ItemStarted { thread_id, item } => {
                self.item(&thread_id, &item, false, port)
            }
            Notification::ItemCompleted { thread_id, item } => {
                self.item(&thread_id, &item, true, port);
                // Codex takes no input for a sub-agent, so only our own thread can be answered.
                if let ItemKind::AgentMessage { questions, .. } = item.kind
                    && !questions.is_empty()
                    && !self.is_child(&thread_id)
                {
                    self.ask_async(questions, port);
                }
            }
            Notification::PatchUpdated { item_id, changes } => {
                self.items.patch_updated(&item_id, &changes, port)
            }
            Notification::SummaryPartAdded { summary_index: Some(0), .. } => {}
            Notification::SummaryPartAdded { thread_id, item_id, .. } => {
                let by = self.author(&thread_id);
                self.items.delta(&item_id, Some(Prose::Reasoning), by, "\n\n", port);
            }
            Notification::RequestResolved { request_id } => self.resolved(&request_id, port),
            Notification::TokenUsage { thread_id, turn_id, token_usage } => {
                self.usage(&thread_id, &turn_id, &token_usage, port);
            }
            Notification::RateLimits { rate_limits: limits } => self.limits_changed(&limits, port),
            Notification::TurnStarted { thread_id, turn } if self.is_child(&thread_id) => {
                self.child_turn(&thread_id, non_empty(&turn.id), port);
            }
            Notification::TurnCompleted { thread_id, .. } if self.is_child(&thread_id) => {
                self.child_turn(&thread_id, None, port);
            }
            Notification::TurnStarted { turn, .. } => self.turn_started(turn.id, port),
            Notification::TurnCompleted { turn, .. } => self.turn_completed(&turn, port),
            Notification::Error { error, will_retry: true, .. } => {
                port.emit(Event::Retrying(cause(&error)))
            }
            Notification::Error { thread_id, error, .. } => self.failed(&thread_id, &error, port),
            Notification::PlanUpdated { thread_id, plan } if !self.is_child(&thread_id) => {
                port.emit(Event::Plan(plan.into_iter().map(step).collect()));
            }
            Notification::ModelRerouted { thread_id, to_model } => {
                self.rerouted(&thread_id, to_model, port)
            }
            Notification::SettingsUpdated { thread_id, thread_settings }
                if !self.is_child(&thread_id) =>
            {
                self.read_settings(&thread_settings);
                self.publish_settings(port);
            }
            Notification::ThreadClosed { thread_id } if thread_id == self.thread => {
                port.emit(Event::Broken("Codex has closed the conversation".into()));
            }
            Notification::ThreadClosed { thread_id } if self.children.contains_key(&thread_id) => {
                self.child_turn(&thread_id, None, port);
            }
            Notification::ThreadNamed { thread_id, thread_name } if !self.is_child(&thread_id) => {
                port.emit(Event::Titled(thread_name));
            }
            Notification::Warning { message } | Notification::GuardianWarning { message } => {
                port.notice(Level::Warning, message);
            }
            Notification::ConfigWarning { summary, details } => {
                port.notice(Level::Warning, notices::with_details(summary, details));
            }
            Notification::Deprecation { summary, details }
                if !notices::is_about_our_call(&summary) =>
            {
                port.notice(Level::Info, notices::with_details(summary, details));
            }
            Notification::HookCompleted { run } => {
                if let Some(text) = notices::hook(&run) {
                    port.notice(Level::Warning, text);
                }
            }
            Notification::ModelVerification { verifications } if !verifications.is_empty() => {
                let wanted = verifications.join(", ");
                port.notice(Level::Warning, format!("The account needs verifying for {wanted}"));
            }
            Notification::SafetyBuffering { show_buffering_ui: true } => {
                port.notice(Level::Info, notices::SAFETY_BUFFERING);
            }
            Notification::AuthRecoveryStarted { message }
            | Notification::AuthRecoveryCompleted { message } => port.notice(Level::Info, message),
            // An empty input only waits for more output.
            Notification::TerminalInteraction { item_id, stdin } if !stdin.is_empty() => {
                let command = self.items.title_of(&item_id).unwrap_or("a command");
                port.notice(Level::Info, format!("Typed into `{command}`: {}", stdin.trim_end()));
            }
            Notification::McpServerStatus { name, status: McpServerStatus::Failed, error } => {
                port.notice(Level::Warning, format!("MCP server {name} did not start: {error}"));
            }
            Notification::ThreadStatusChanged { thread_id, status } => {
                self.status_changed(&thread_id, status.kind, port);
            }
            Notification::ThreadStarted
            | Notification::ReadStateChanged
            | Notification::TurnDiffUpdated => {}
            _ => port.log(format!("{method} {params}")),
        }
    }

    pub(super) fn turn_completed(&mut self, turn: &Turn, port: &mut Port) {
        let id = turn.id.as_str();
        let ours = self.turn.as_ref().and_then(|turn| turn.id.as_deref());
        if ours.map_or(self.seen_turns.contains(id), |ours| ours != id) {
            return;
        }
        self.seen_turns.insert(id.to_owned());
        port.emit(Event::Mark(id.to_owned()));
        if let Some(ours) = &mut self.turn {
            ours.is_blocked |= turn.error.blocks_turns();
        }
        let outcome = match turn.status {
            TurnStatus::Interrupted => Outcome::Interrupted,
            TurnStatus::Failed => Outcome::Failed(cause(&turn.error)),
            TurnStatus::Completed | TurnStatus::InProgress | TurnStatus::Unknown => {
                Outcome::Completed
            }
        };
        self.end_turn(outcome, port);
    }

    fn failed(&mut self, thread: &str, error: &TurnError, port: &mut Port) {
        let cause = cause(error);
        let is_ours = !self.is_child(thread);
        match &mut self.turn {
            Some(turn) if is_ours => {
                turn.is_blocked |= error.blocks_turns();
                self.calls.insert(port.alarm(COMPLETION_GRACE), Call::Failure(turn.number, cause));
            }
            _ => port.notice(Level::Error, cause),
        }
    }

    /// A reroute lasts for one turn of one thread.
    fn rerouted(&mut self, thread: &str, model: String, port: &mut Port) {
        if let Some(name) = self.author(thread) {
            port.notice(Level::Warning, format!("Rerouted {name} to {model}"));
            self.children.entry(thread.to_owned()).or_default().rerouted_model = Some(model);
        } else {
            port.notice(Level::Warning, format!("Rerouted to {model}"));
            self.settings.rerouted_model = self.turn.is_some().then_some(model);
            self.publish_settings(port);
        }
    }

    fn limits_changed(&mut self, limits: &RateLimits, port: &mut Port) {
        port.emit(rate_limits(limits));
        let told = std::mem::replace(&mut self.limit_reached, limits.rate_limit_reached_type);
        if let Some(reached) = self.limit_reached.filter(|reached| told != Some(*reached)) {
            port.notice(Level::Warning, notices::limit(reached, &limits.credits.balance));
        }
    }

    fn usage(&mut self, thread: &str, turn: &str, usage: &TokenUsage, port: &mut Port) {
        let is_live = self.seen_turns.contains(turn);
        let is_ours = !self.is_child(thread);
        let is_whole = is_ours && self.guest.as_mut().is_some_and(Guest::take_first_total);
        let newest = match &usage.total {
            Some(total) if is_whole => tokens(total),
            _ if is_live => tokens(&usage.last),
            _ => Tokens::default(),
        };
        let model = match self.children.get(thread) {
            Some(child) => child.rerouted_model.clone().or(child.model.clone()),
            None => self.settings.rerouted_model.clone(),
        };
        let model = model.or(self.settings.outgoing_model.clone());
        let tier = self.settings.service_tier.clone();
        if let Some(total) = &usage.total {
            port.emit(Event::Usage(Box::new(Report {
                counted: Counted::Total { thread: thread.into(), total: tokens(total), newest },
                model: Some(model.unwrap_or_else(|| self.settings.model.clone())),
                sub_agent: self.author(thread),
                service: Service { one_request: is_live && !is_whole, tier, ..Service::default() },
                ..Report::default()
            })));
        }
        let size = usage.model_context_window;
        if let Some(used) = usage.last.total_tokens
            && size > 0
            && !self.is_child(thread)
        {
            port.emit(Event::Context(Context { used, size }));
        }
    }
}

fn tokens(counts: &TokenCounts) -> Tokens {
    Tokens {
        input: counts.input_tokens,
        cache_read: counts.cached_input_tokens,
        cache_write: counts.cache_write_input_tokens,
        output: counts.output_tokens,
        reasoning: counts.reasoning_output_tokens,
    }
}

fn rate_limits(limits: &RateLimits) -> Event {
    let limit = |(name, window): (&str, &RateWindow)| {
        Some(RateLimit {
            name: format!("{} {name}", limits.limit_id.as_deref().unwrap_or("codex")),
            used_percent: window.used_percent?,
            window_minutes: window.window_duration_mins,
            resets_at: time(window.resets_at),
        })
    };
    let windows = [("primary", &limits.primary), ("secondary", &limits.secondary)];
    Event::RateLimits(windows.into_iter().filter_map(limit).collect())
}

fn step(step: PlanStep) -> Step {
    let status = match step.status {
        PlanStepStatus::Completed => StepStatus::Done,
        PlanStepStatus::InProgress => StepStatus::Active,
        PlanStepStatus::Pending | PlanStepStatus::Unknown => StepStatus::Pending,
    };
    Step { text: step.step, status }
}
