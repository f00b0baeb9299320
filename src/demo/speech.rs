//! How a demo agent says each thing, as the Codex app-server would or in ACP.

use std::path::Path;

use serde_json::{Value, json};

use crate::cost::{Prices, Service, Tokens};
use crate::rpc::{Id, Message};

const THREAD: &str = "demo";
const WINDOW: u64 = 200_000;

pub enum Work<'a> {
    Read(&'a str),
    Run(&'a str),
    Edit { path: &'a Path, old: &'a str, new: &'a str },
}

#[derive(Clone, Copy)]
pub enum Call<'a> {
    Started,
    Declined,
    Ended { exit: i64, output: &'a str },
}

#[derive(Default)]
pub struct Speech {
    is_codex: bool,
    reports_cost: bool,
    model: String,
    /// The tokens of the first request, which differ from task to task.
    pub opening_context: u64,
    turn: u64,
    item: u64,
    total: Tokens,
    at_turn_start: Tokens,
}

impl Speech {
    pub fn new(name: &str, model: String) -> Speech {
        Speech {
            is_codex: name == "codex",
            reports_cost: name == "claude",
            model,
            ..Speech::default()
        }
    }

    pub fn accepts(answer: &Value) -> bool {
        answer["outcome"]["optionId"] == "yes"
            || answer["decision"].as_str().is_some_and(|word| word.starts_with("accept"))
    }

    pub fn next_item(&mut self) {
        self.item += 1;
    }

    fn item_id(&self) -> String {
        format!("item-{}", self.item)
    }

    fn turn_id(&self) -> String {
        format!("turn-{}", self.turn)
    }

    fn codex(&self, method: &str, mut params: Value) -> Message {
        (params["threadId"], params["turnId"], params["itemId"]) =
            (json!(THREAD), json!(self.turn_id()), json!(self.item_id()));
        Message::notification(method, &params)
    }

    fn acp(kind: &str, mut update: Value) -> Message {
        update["sessionUpdate"] = kind.into();
        Message::notification("session/update", &json!({"sessionId": THREAD, "update": update}))
    }

    pub fn reply(&self, method: &str) -> Value {
        let model = &self.model;
        match method {
            "initialize" => json!({
                "protocolVersion": 1,
                "agentInfo": {"name": "watchdeck-demo", "version": "demo"},
                "agentCapabilities": {"sessionCapabilities": {"resume": {}}},
                "userAgent": "watchdeck/demo",
            }),
            "session/new" | "session/resume" => json!({
                "sessionId": THREAD,
                "modes": {"currentModeId": "ask", "availableModes": [{"id": "ask", "name": "Ask"}]},
                "models": {"currentModelId": model, "availableModels": [{"modelId": model}]},
            }),
            "thread/start" | "thread/resume" => json!({
                "thread": {"id": THREAD},
                "model": model,
                "approvalPolicy": "on-request",
                "sandbox": {"type": "readOnly"},
            }),
            // With no saved rules, the sandbox confines every command that does not ask.
            "config/read" => json!({"layers": [{"name": {"file": "/demo/config.toml"}}]}),
            "fs/readDirectory" => json!({"entries": []}),
            "model/list" => json!({"data": [{"model": model}]}),
            _ => json!({}),
        }
    }

    pub fn begin_turn(&mut self, prompt: &Id) -> Option<Message> {
        (self.turn, self.at_turn_start) = (self.turn + 1, self.total);
        self.is_codex
            .then(|| Message::result(prompt.clone(), &json!({"turn": {"id": self.turn_id()}})))
    }

    /// A subscription's windows. They end on the hour, so that the demo's processes agree.
    pub fn rate_limits(&self) -> Option<Message> {
        const HOUR: i64 = 3600;
        let this_hour = jiff::Timestamp::now().as_second() / HOUR * HOUR;
        let window = |used: u32, hours: i64, hours_left: i64| {
            let resets = this_hour + hours_left * HOUR;
            json!({"usedPercent": used, "windowDurationMins": hours * 60, "resetsAt": resets})
        };
        let limits = json!({"limitId": "codex", "primary": window(38, 5, 3), "secondary": window(61, 168, 58)});
        let params = json!({"rateLimits": limits});
        self.is_codex.then(|| Message::notification("account/rateLimits/updated", &params))
    }

    pub fn end_turn(&self, prompt: Id, interrupted: bool) -> Option<Message> {
        if self.is_codex {
            let status = if interrupted { "interrupted" } else { "completed" };
            return Some(self.codex(
                "turn/completed",
                json!({"turn": {"id": self.turn_id(), "status": status}}),
            ));
        }
        let usage = counts(self.total - self.at_turn_start, "cachedReadTokens");
        Some(Message::result(
            prompt,
            &json!({"stopReason": if interrupted { "cancelled" } else { "end_turn" }, "usage": usage}),
        ))
    }

    pub fn chunk(&self, text: &str, is_thought: bool) -> Message {
        let content =
            json!({"messageId": self.item_id(), "content": {"type": "text", "text": text}});
        match (self.is_codex, is_thought) {
            (true, true) => self.codex("item/reasoning/summaryTextDelta", json!({"delta": text})),
            (true, false) => self.codex("item/agentMessage/delta", json!({"delta": text})),
            (false, true) => Speech::acp("agent_thought_chunk", content),
            (false, false) => Speech::acp("agent_message_chunk", content),
        }
    }

    /// Only the Codex script has plans.
    pub fn plan(&self, steps: &[String], done: usize) -> Message {
        let status = |index: usize| {
            ["completed", "inProgress", "pending"][(index.cmp(&done) as i8 + 1) as usize]
        };
        let steps = steps
            .iter()
            .enumerate()
            .map(|(index, step)| json!({"step": step, "status": status(index)}));
        self.codex("turn/plan/updated", json!({"plan": steps.collect::<Value>()}))
    }

    pub fn tool(&self, work: &Work, call: Call) -> Message {
        let (exit, output) = match call {
            Call::Ended { exit, output } => (Some(exit), output),
            _ => (None, ""),
        };
        let status = match call {
            Call::Started => "pending",
            Call::Declined if self.is_codex => "declined",
            Call::Ended { exit: 0, .. } => "completed",
            Call::Declined | Call::Ended { .. } => "failed",
        };
        let started = matches!(call, Call::Started);
        if !self.is_codex {
            let mut update = self.acp_call(work);
            update["status"] = status.into();
            update["rawOutput"] =
                json!({"exit_code": exit.filter(|_| matches!(work, Work::Run(_)))});
            return Speech::acp(if started { "tool_call" } else { "tool_call_update" }, update);
        }
        let mut item = match work {
            Work::Read(path) => json!({"type": "imageView", "path": path}),
            Work::Run(command) => {
                json!({
                    "type": "commandExecution", "source": "unifiedExecStartup", "command": command,
                    "exitCode": exit, "aggregatedOutput": output,
                })
            }
            Work::Edit { path, old, new } => {
                let before = std::fs::read_to_string(path).unwrap_or_default();
                let after = before.replacen(old, new, 1);
                let hunks =
                    similar::TextDiff::from_lines(&before, &after).unified_diff().to_string();
                json!({"type": "fileChange", "changes": [{"path": path, "kind": {"type": "update"}, "diff": hunks}]})
            }
        };
        (item["id"], item["status"]) = (json!(self.item_id()), json!(status));
        self.codex(if started { "item/started" } else { "item/completed" }, json!({"item": item}))
    }

    fn acp_call(&self, work: &Work) -> Value {
        let mut call = match work {
            Work::Read(path) => json!({"kind": "read", "title": path}),
            Work::Run(command) => {
                json!({"kind": "execute", "title": command, "rawInput": {"command": command}})
            }
            Work::Edit { path, old, new } => {
                json!({"kind": "edit", "title": "Edit", "content": [{"type": "diff", "path": path, "oldText": old, "newText": new}]})
            }
        };
        call["toolCallId"] = self.item_id().into();
        call
    }

    pub fn output(&self, line: &str, so_far: &str) -> Message {
        if self.is_codex {
            return self.codex("item/commandExecution/outputDelta", json!({"delta": line}));
        }
        let content = json!([{"type": "content", "content": {"type": "text", "text": so_far}}]);
        Speech::acp(
            "tool_call_update",
            json!({"toolCallId": self.item_id(), "status": "in_progress", "content": content}),
        )
    }

    pub fn request(&self, work: &Work) -> Message {
        let mut params = json!({"threadId": THREAD, "sessionId": THREAD, "itemId": self.item_id()});
        let method = match work {
            _ if !self.is_codex => {
                params["toolCall"] = self.acp_call(work);
                params["options"] = json!([
                    {"optionId": "yes", "name": "Yes", "kind": "allow_once"},
                    {"optionId": "no", "name": "No", "kind": "reject_once"},
                ]);
                "session/request_permission"
            }
            Work::Run(command) => {
                params["command"] = json!(command);
                "item/commandExecution/requestApproval"
            }
            _ => "item/fileChange/requestApproval",
        };
        Message::request(self.item, method, &params)
    }

    /// One more model response, on a context that grows as a real one does.
    pub fn usage(&mut self) -> Message {
        let input = self.opening_context + 5_200 * self.item.min(30);
        let last = Tokens {
            input,
            cache_read: input - 6_100,
            output: 420 + 37 * self.item,
            ..Tokens::default()
        };
        self.total = self.total + last;
        if self.is_codex {
            let [total, last] =
                [self.total, last].map(|tokens| counts(tokens, "cachedInputTokens"));
            return self.codex(
                "thread/tokenUsage/updated",
                json!({"tokenUsage": {"total": total, "last": last, "modelContextWindow": WINDOW}}),
            );
        }
        let cost = Prices::default().estimate(
            &self.model,
            self.total,
            &Service::default(),
            jiff::ZonedDateTime::now().date(),
        );
        let cost = cost
            .filter(|_| self.reports_cost)
            .map(|usd| json!({"amount": usd.units(), "currency": "USD"}));
        Speech::acp("usage_update", json!({"used": last.total(), "size": WINDOW, "cost": cost}))
    }
}

fn counts(tokens: Tokens, cached: &str) -> Value {
    json!({"inputTokens": tokens.input, cached: tokens.cache_read, "outputTokens": tokens.output, "totalTokens": tokens.total()})
}
