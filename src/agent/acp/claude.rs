//! What only Claude tells: its state, its conversation's id, each request's usage, its
//! sub-agents, its retries and its quota. The profile asks for the raw messages that carry these.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::turn::Activity;
use super::{Acp, counts};
use crate::agent::connection::Port;
use crate::agent::{list, some_text, text};
use crate::cost::{Counted, Report, Service};
use crate::rpc::{Fault, Json};
use crate::session::{Event, RateLimit};

/// Sub-agents that are stopped never say so, and this bounds what is kept of them.
const MAX_SUB_AGENTS: usize = 1024;

#[derive(Default)]
pub struct Claude {
    /// Claude's own id for the conversation changes at a `/clear`, and ACP's does not.
    thread: Option<String>,
    /// A late message may still carry one of these earlier ids.
    cleared: HashSet<String>,
    /// The current request's first event had this usage.
    started: Value,
    /// Each is kept under the id of the call that started it.
    sub_agents: HashMap<String, SubAgent>,
    /// The adapter passes no cost on for a turn that only compacts.
    has_compacted: bool,
}

struct SubAgent {
    name: String,
    /// A response comes as one message for each of its blocks, all with this id.
    last_response: String,
    /// No call will end it and tell of its last response.
    is_in_background: bool,
}

impl Acp {
    pub(super) fn raw_message(&mut self, params: &Json, port: &mut Port) {
        // Nearly all of these repeat a chunk of text, and are not worth parsing.
        let keys = ["\"usage\"", "\"subtype\"", "\"rate_limit_info\""];
        if !keys.iter().any(|key| params.text().contains(key)) {
            return;
        }
        let params = params.value();
        let message = &params["message"];
        let parent = message["parent_tool_use_id"].as_str();
        if parent.is_none() {
            self.follow_thread(text(&message["session_id"]), port);
        }
        match (text(&message["type"]), text(&message["subtype"]), parent) {
            ("stream_event", _, None) => self.stream_event(&message["event"], port),
            ("assistant", _, None) => self.note_failure(message),
            ("assistant", _, Some(call)) => self.sub_agent_message(call, message, port),
            ("system", "session_state_changed", _) => {
                let is_idle = message["state"] == "idle";
                self.note_activity(if is_idle { Activity::Idle } else { Activity::Running }, port);
            }
            // The adapter passes this on by itself only once the turn has had a response.
            ("rate_limit_event", ..) => {
                if let Some(limit) = rate_limit(&message["rate_limit_info"]) {
                    port.emit(Event::RateLimits(vec![limit]));
                }
            }
            ("system", "compact_boundary", None) => {
                self.claude.has_compacted = true;
                self.usage.note_untold_request();
            }
            ("result", _, None) if std::mem::take(&mut self.claude.has_compacted) => {
                let update = json!({"cost": {"amount": message["total_cost_usd"]}});
                self.usage.update(&update, &self.scope(), port);
            }
            ("system", "api_retry", _) => port.emit(Event::Retrying(retry_cause(message))),
            _ => {}
        }
    }

    fn follow_thread(&mut self, id: &str, port: &mut Port) {
        let claude = &mut self.claude;
        if id.is_empty() || claude.thread.as_deref() == Some(id) || claude.cleared.contains(id) {
            return;
        }
        if let Some(old) = claude.thread.replace(id.to_owned()) {
            claude.cleared.insert(old);
            self.usage.restart_cost(&self.scope(), port);
        }
        if self.session.as_deref() != Some(id) {
            port.emit(Event::ThreadChanged(id.to_owned()));
        }
    }

    fn stream_event(&mut self, event: &Value, port: &mut Port) {
        match text(&event["type"]) {
            "message_start" => {
                self.note_work(port);
                self.claude.started = event["message"]["usage"].clone();
            }
            "message_delta" => {
                let (first, last) = (std::mem::take(&mut self.claude.started), &event["usage"]);
                let hourly = &first["cache_creation"]["ephemeral_1h_input_tokens"];
                let service = Service {
                    cache_write_1h: hourly.as_u64().unwrap_or_default(),
                    tier: some_text(&last["speed"]).or(some_text(&first["speed"])),
                    ..Service::default()
                };
                let tokens = counts::from_anthropic(&[&first, last]);
                self.usage.add_response(tokens, service, &self.scope(), port);
            }
            _ => {}
        }
    }

    /// A request that failed for good comes as a message with the kind of its error.
    fn note_failure(&mut self, message: &Value) {
        let Some(turn) = &mut self.turn else { return };
        turn.fault = message["error"].as_str().map(|kind| {
            let words = some_text(&message["message"]["content"][0]["text"]);
            let mut fault = Fault::new(Fault::INTERNAL, words.unwrap_or_else(|| kind.to_owned()));
            fault.data = Some(json!({"errorKind": kind, "message": fault.message}));
            fault
        });
    }

    /// A sub-agent's response counts here unless the call that ends the sub-agent will tell of it.
    /// Its output is only the opening figure, so the count is partial.
    fn sub_agent_message(&mut self, call: &str, message: &Value, port: &mut Port) {
        self.note_work(port);
        let response = &message["message"];
        let calls_tool = list(&response["content"]).iter().any(|block| block["type"] == "tool_use");
        if !calls_tool && !self.claude.sub_agents.get(call).is_some_and(|it| it.is_in_background) {
            return;
        }
        let name = some_text(&message["task_description"]).or(some_text(&message["subagent_type"]));
        let id = text(&response["id"]);
        let sub_agent = self.claude.sub_agent(call, name);
        if std::mem::replace(&mut sub_agent.last_response, id.to_owned()) != id {
            let name = sub_agent.name.clone();
            self.count_sub_agent(name, &response["model"], &response["usage"], port);
        }
    }

    /// Takes a `tool_call` or a `tool_call_update`. The one that ends a sub-agent has the usage
    /// of its last response.
    pub(super) fn note_sub_agent_call(&mut self, update: &Value, port: &mut Port) {
        let (meta, call) = (&update["_meta"]["claudeCode"], text(&update["toolCallId"]));
        let response = &meta["toolResponse"];
        if response["agentId"].is_string() && response["usage"].is_object() {
            let known = self.claude.sub_agents.remove(call).map(|sub_agent| sub_agent.name);
            let name = known.or(some_text(&response["agentType"])).unwrap_or_else(unnamed);
            self.count_sub_agent(name, &response["resolvedModel"], &response["usage"], port);
        } else if response["agentId"].is_string() && response["status"] == "async_launched" {
            self.claude.sub_agent(call, some_text(&response["description"])).is_in_background =
                true;
        } else if matches!(text(&meta["toolName"]), "Agent" | "Task")
            && let Some(name) = some_text(&update["rawInput"]["description"])
        {
            self.claude.sub_agent(call, None).name = name;
        }
    }

    fn count_sub_agent(&mut self, name: String, model: &Value, usage: &Value, port: &mut Port) {
        let scope = self.scope();
        if !scope.is_ready {
            return;
        }
        let report = Report {
            counted: Counted::Added(counts::from_anthropic(&[usage])),
            model: some_text(model).or_else(|| self.usage.model.clone()),
            sub_agent: Some(name),
            partial: true,
            ..Report::default()
        };
        self.usage.add_sub_agent_response(report, &scope, port);
    }
}

impl Claude {
    fn sub_agent(&mut self, call: &str, name: Option<String>) -> &mut SubAgent {
        if self.sub_agents.len() >= MAX_SUB_AGENTS {
            self.sub_agents.clear();
        }
        let new = || SubAgent {
            name: name.unwrap_or_else(unnamed),
            last_response: String::new(),
            is_in_background: false,
        };
        self.sub_agents.entry(call.to_owned()).or_insert_with(new)
    }
}

fn unnamed() -> String {
    "sub-agent".into()
}

fn retry_cause(message: &Value) -> String {
    let mut cause = some_text(&message["error"]).unwrap_or("error".into()).replace('_', " ");
    if let Some(status) = message["error_status"].as_u64() {
        cause += &format!(" ({status})");
    }
    if let Some((attempt, most)) = message["attempt"].as_u64().zip(message["max_retries"].as_u64())
    {
        cause += &format!(", attempt {attempt} of {most}");
    }
    cause
}

/// The quota window that Claude tells of, if it says how much of that is used.
pub fn rate_limit(limit: &Value) -> Option<RateLimit> {
    let kind = limit["rateLimitType"].as_str()?;
    let used_up = (limit["status"] == "rejected").then_some(1.0);
    Some(RateLimit {
        name: kind.replace('_', " "),
        used_percent: (used_up.or(limit["utilization"].as_f64())? * 10_000.0).round() / 100.0,
        // A window for one model goes by its name, which tells it from the general one.
        window_minutes: match kind {
            "five_hour" => Some(5 * 60),
            "seven_day" => Some(7 * 24 * 60),
            _ => None,
        },
        resets_at: limit["resetsAt"].as_i64().and_then(|at| Timestamp::from_second(at).ok()),
    })
}
