//! Notifications, routed by thread so that a sub-agent never ends its parent's turn.

use std::borrow::Cow;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::opening::time;
use super::{Call, Codex};
use crate::agent::connection::Port;
use crate::agent::{list, some_text, text};
use crate::cost::{Counted, Report, Service, Tokens};
use crate::rpc::Json;
use crate::session::{Context, Event, Level, Outcome, Prose, RateLimit, Step, StepStatus};

/// How long a final error waits for its `turn/completed`. Ending the turn sooner would let the
/// next prompt steer the failed one.
const COMPLETION_GRACE: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Delta<'a> {
    #[serde(default, borrow)]
    thread_id: Cow<'a, str>,
    #[serde(borrow)]
    item_id: Cow<'a, str>,
    #[serde(default, borrow, alias = "message")]
    delta: Cow<'a, str>,
}

impl Codex {
    pub(super) fn notified(&mut self, method: &str, params: &Json, port: &mut Port) {
        let kind = match method {
            "item/agentMessage/delta" | "item/plan/delta" => Some(Prose::Message),
            "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta" => {
                Some(Prose::Reasoning)
            }
            "item/commandExecution/outputDelta" | "item/fileChange/outputDelta" => None,
            "item/mcpToolCall/progress" => None,
            _ => return self.happened(method, &params.value(), port),
        };
        match serde_json::from_str::<Delta>(params.text()) {
            Ok(Delta { thread_id, item_id, mut delta }) => {
                if method.ends_with("/progress") {
                    delta.to_mut().push('\n');
                }
                self.items.delta(&item_id, kind, self.author(&thread_id), &delta, port);
            }
            Err(error) => port.log(format!("unreadable {method} ({error}): {}", params.text())),
        }
    }

    fn happened(&mut self, method: &str, params: &Value, port: &mut Port) {
        let thread = text(&params["threadId"]);
        let is_child = self.is_child(thread);
        match method {
            "item/started" => self.item(thread, &params["item"], false, port),
            "item/completed" => self.item(thread, &params["item"], true, port),
            "item/fileChange/patchUpdated" => self.items.patch_updated(params, port),
            "item/reasoning/summaryPartAdded" if params["summaryIndex"] != 0 => {
                let (item, by) = (text(&params["itemId"]), self.author(thread));
                self.items.delta(item, Some(Prose::Reasoning), by, "\n\n", port);
            }
            "serverRequest/resolved" => self.resolved(&params["requestId"], port),
            "thread/tokenUsage/updated" => self.usage(thread, params, port),
            "account/rateLimits/updated" => port.emit(rate_limits(&params["rateLimits"])),
            "turn/started" | "turn/completed" if is_child => {
                let turn = some_text(&params["turn"]["id"]).filter(|_| method == "turn/started");
                self.child_turn(thread, turn, port);
            }
            "turn/started" => self.turn_started(text(&params["turn"]["id"]).to_owned(), port),
            "turn/completed" => self.turn_completed(&params["turn"], port),
            "error" => self.error(params, is_child, port),
            "turn/plan/updated" if !is_child => port.emit(plan(&params["plan"])),
            "model/rerouted" if !is_child => {
                text(&params["toModel"]).clone_into(&mut self.settings.model);
                port.notice(Level::Warning, format!("Rerouted to {}", self.settings.model));
                self.publish_settings(port);
            }
            "thread/name/updated" if !is_child => {
                port.emit(Event::Titled(text(&params["threadName"]).to_owned()));
            }
            "warning" | "guardianWarning" | "configWarning" => {
                let parts = ["message", "summary", "details"].map(|key| some_text(&params[key]));
                let parts: Vec<String> = parts.into_iter().flatten().collect();
                port.notice(Level::Warning, parts.join("\n"));
            }
            "mcpServer/startupStatus/updated" if params["status"] == "failed" => {
                let (name, cause) = (text(&params["name"]), text(&params["error"]));
                port.notice(Level::Warning, format!("MCP server {name} did not start: {cause}"));
            }
            "thread/started" | "thread/status/changed" | "thread/readState/changed" => {}
            "turn/diff/updated" | "item/reasoning/summaryPartAdded" => {}
            _ => port.log(format!("{method} {params}")),
        }
    }

    pub(super) fn child_turn(&mut self, thread: &str, turn: Option<String>, port: &mut Port) {
        self.seen_turns.extend(turn.clone());
        if turn.is_none() {
            self.cancel_requests_of(Some(thread), port);
            self.items.end_turn(thread, port);
        }
        self.children.entry(thread.to_owned()).or_default().turn = turn;
        self.show_child(thread, port);
    }

    pub(super) fn turn_completed(&mut self, turn: &Value, port: &mut Port) {
        let id = text(&turn["id"]);
        let ours = self.turn.as_ref().and_then(|turn| turn.id.as_deref());
        if ours.map_or(self.seen_turns.contains(id), |ours| ours != id) {
            return;
        }
        self.seen_turns.insert(id.to_owned());
        let outcome = match text(&turn["status"]) {
            "interrupted" => Outcome::Interrupted,
            "failed" => Outcome::Failed(cause(&turn["error"])),
            _ => Outcome::Completed,
        };
        self.end_turn(outcome, port);
    }

    fn error(&mut self, params: &Value, is_child: bool, port: &mut Port) {
        let cause = cause(&params["error"]);
        match &self.turn {
            _ if params["willRetry"] == true => port.emit(Event::Retrying(cause)),
            Some(turn) if !is_child => {
                self.calls.insert(port.alarm(COMPLETION_GRACE), Call::Failure(turn.number, cause));
            }
            _ => port.notice(Level::Error, cause),
        }
    }

    fn usage(&mut self, thread: &str, params: &Value, port: &mut Port) {
        let usage = &params["tokenUsage"];
        let is_live = self.seen_turns.contains(text(&params["turnId"]));
        let newest = if is_live { tokens(&usage["last"]) } else { Tokens::default() };
        let child_model = self.children.get(thread).and_then(|child| child.model.clone());
        let tier = self.settings.service_tier.clone();
        if usage["total"].is_object() {
            port.emit(Event::Usage(Box::new(Report {
                counted: Counted::Total {
                    thread: thread.into(),
                    total: tokens(&usage["total"]),
                    newest,
                },
                model: Some(child_model.unwrap_or_else(|| self.settings.model.clone())),
                sub_agent: self.author(thread),
                service: Service { one_request: is_live, tier, ..Service::default() },
                ..Report::default()
            })));
        }
        let context =
            usage["last"]["totalTokens"].as_u64().zip(usage["modelContextWindow"].as_u64());
        if let Some((used, size @ 1..)) = context.filter(|_| !self.is_child(thread)) {
            port.emit(Event::Context(Context { used, size }));
        }
    }
}

fn cause(error: &Value) -> String {
    let message = some_text(&error["message"]).unwrap_or_else(|| "The turn failed".into());
    let details = some_text(&error["additionalDetails"]).map(|details| format!(": {details}"));
    let info = &error["codexErrorInfo"];
    let status = info.as_object().and_then(|info| info.values().next());
    let refused = info == "unauthorized" || status.is_some_and(|s| s["httpStatusCode"] == 401);
    let way_out = if refused { ". To sign in again, run `codex login`." } else { "" };
    format!("{message}{}{way_out}", details.unwrap_or_default())
}

fn tokens(counts: &Value) -> Tokens {
    let count = |key: &str| counts[key].as_u64().unwrap_or_default();
    Tokens {
        input: count("inputTokens"),
        cache_read: count("cachedInputTokens"),
        cache_write: count("cacheWriteInputTokens"),
        output: count("outputTokens"),
        reasoning: count("reasoningOutputTokens"),
    }
}

fn rate_limits(limits: &Value) -> Event {
    let window = |name: &str| {
        Some(RateLimit {
            name: format!("{} {name}", limits["limitId"].as_str().unwrap_or("codex")),
            used_percent: limits[name]["usedPercent"].as_f64()?,
            window_minutes: limits[name]["windowDurationMins"].as_u64(),
            resets_at: time(&limits[name]["resetsAt"]),
        })
    };
    Event::RateLimits(["primary", "secondary"].into_iter().filter_map(window).collect())
}

fn plan(steps: &Value) -> Event {
    let step = |step: &Value| Step {
        text: text(&step["step"]).to_owned(),
        status: match text(&step["status"]) {
            "completed" => StepStatus::Done,
            "inProgress" => StepStatus::Active,
            _ => StepStatus::Pending,
        },
    };
    Event::Plan(list(steps).iter().map(step).collect())
}
