//! What a conversation must come to, read from its raw messages with no help from a dialect.

use std::collections::BTreeMap;

use serde_json::Value;

use super::trace::{Conversation, Step, reply_to, thread_of};
use crate::agent::{Purpose, list, text};
use crate::config::Protocol;
use crate::session::ToolStatus;

#[derive(Default)]
pub struct Row {
    id: String,
    pub status: ToolStatus,
    /// Text that the row's output must hold.
    pub output: String,
}

#[derive(Default)]
pub struct Expected {
    pub opens: bool,
    pub messages: String,
    pub reasoning: String,
    pub tools: Vec<Row>,
    pub outcomes: Vec<&'static str>,
    /// Input, cached and output.
    pub tokens: [u64; 3],
    pub usd: Option<f64>,
    /// The part of a running total that an earlier process used.
    used_before: [u64; 3],
}

impl Expected {
    pub fn of(conversation: &Conversation) -> Expected {
        let result = |id| &reply_to(&conversation.steps, id)["result"];
        let speaks_ours = result(&conversation.initialize)["protocolVersion"] != 2;
        let opens = speaks_ours && result(&conversation.open).is_object();
        let mut expected = Expected { opens, ..Expected::default() };
        match conversation.protocol {
            Protocol::Acp => expected.read_acp(conversation),
            Protocol::Codex => expected.read_codex(conversation),
        }
        for row in expected.tools.iter_mut().filter(|row| row.status.is_open()) {
            row.status = ToolStatus::Abandoned;
        }
        expected
    }

    fn row(&mut self, id: &Value) -> &mut Row {
        let known = self.tools.iter().position(|row| row.id == *id);
        let at = known.unwrap_or_else(|| {
            self.tools.push(Row { id: text(id).into(), ..Row::default() });
            self.tools.len() - 1
        });
        &mut self.tools[at]
    }

    /// A call that was declined, or cut off with its request open, stays so whatever follows.
    fn end(&mut self, id: &Value, status: ToolStatus) {
        let row = self.row(id);
        row.status = if row.status.is_open() { status } else { row.status };
    }

    fn read_acp(&mut self, conversation: &Conversation) {
        let mut is_shown = !matches!(conversation.purpose, Purpose::Resume(_));
        let (mut prompts, mut asked, mut cancelled) = (Vec::new(), Vec::new(), false);
        // Gemini tells the size of each request, which counts if the turn ends with no usage.
        let mut sizes = 0;
        for step in &conversation.steps {
            if let Step::Agent(message) = step {
                self.count_update(&message["params"]["update"], prompts.is_empty());
            }
            match step {
                Step::Client(call) if call["method"] == "session/prompt" => {
                    prompts.push(&call["id"])
                }
                Step::Client(call) if call["method"] == "session/cancel" => {
                    cancelled = true;
                    for request in std::mem::take(&mut asked) {
                        self.end(tool_id(request), ToolStatus::Abandoned);
                    }
                }
                Step::Client(answer) if answer["method"].is_null() => {
                    let chosen = &answer["result"]["outcome"]["optionId"];
                    for request in asked.extract_if(.., |request| request["id"] == answer["id"]) {
                        let mut options = list(&request["params"]["options"]).iter();
                        if options.any(|o| o["optionId"] == *chosen && o["kind"] == "reject_once") {
                            self.end(tool_id(request), ToolStatus::Declined);
                        }
                    }
                }
                Step::Agent(request) if request["method"] == "session/request_permission" => {
                    self.row(tool_id(request));
                    asked.push(request);
                }
                Step::Agent(message) if is_shown => {
                    if conversation.name.starts_with("gemini") {
                        sizes += message["params"]["update"]["used"].as_u64().unwrap_or_default();
                    }
                    self.update(&message["params"]["update"], conversation.purpose == Purpose::New);
                }
                Step::Reply(reply) if prompts.contains(&&reply["id"]) => {
                    let result = &reply["result"];
                    let cancelled = std::mem::take(&mut cancelled);
                    self.outcomes.push(match text(&result["stopReason"]) {
                        reason if cancelled || reason == "cancelled" => "interrupted",
                        "end_turn" => "completed",
                        _ => "failed",
                    });
                    self.count_turn(&result["usage"], &conversation.name, cancelled);
                    let sizes = std::mem::take(&mut sizes);
                    if acp_counts(&result["usage"]) == [0; 3] {
                        self.add([sizes, 0, 0]);
                    }
                }
                Step::Reply(reply) => is_shown |= reply["id"] == conversation.open,
                _ => {}
            }
        }
    }

    fn count_turn(&mut self, usage: &Value, trace: &str, was_cancelled: bool) {
        let tokens = acp_counts(usage);
        match trace.split('-').next() {
            // A running total.
            Some("copilot" | "vibe") => {
                self.tokens = [0, 1, 2].map(|kind| tokens[kind] - self.used_before[kind]);
            }
            // It repeats the usage of the turn before.
            Some("goose") if was_cancelled => {}
            _ => self.add(tokens),
        }
    }

    /// Qwen tells each response's tokens in a chunk. Vibe tells its session's total so far.
    fn count_update(&mut self, update: &Value, is_before_any_prompt: bool) {
        let meta = &update["_meta"];
        self.add(acp_counts(&meta["usage"]));
        if is_before_any_prompt && meta["promptTokens"].is_u64() {
            self.used_before = counts(meta, ["promptTokens", "cachedTokens", "completionTokens"]);
        }
    }

    fn update(&mut self, update: &Value, is_new: bool) {
        let words = text(&update["content"]["text"]);
        match text(&update["sessionUpdate"]) {
            "agent_message_chunk" if !words.starts_with("[MODE_UPDATE]") => self.messages += words,
            "agent_thought_chunk" => self.reasoning += words.trim_start_matches("****\n"),
            "usage_update" if is_new => self.usd = update["cost"]["amount"].as_f64().or(self.usd),
            "tool_call" | "tool_call_update" => {
                let raw = unwrapped(&update["rawOutput"]);
                let exits = [&raw["metadata"]["exit"], &raw["contents"][0]["exitCode"]];
                let exit = exits.into_iter().find_map(Value::as_i64).unwrap_or_default();
                let status = match text(&update["status"]) {
                    "completed" if exit == 0 && raw["success"] != false => ToolStatus::Done,
                    "completed" | "failed" => ToolStatus::Failed,
                    _ => ToolStatus::Running,
                };
                self.end(&update["toolCallId"], status);
                if update["content"].is_array() && !self.row(&update["toolCallId"]).status.is_open()
                {
                    let lines = text(&update["content"][0]["content"]["text"]).lines();
                    let unfenced: Vec<&str> =
                        lines.filter(|line| !line.starts_with("```")).collect();
                    self.row(&update["toolCallId"]).output = unfenced.join("\n");
                }
                // Cline and codex-acp keep a command's output out of `content`.
                let apart = [
                    &update["rawOutput"][0]["result"],
                    &update["_meta"]["terminal_output_delta"]["data"],
                ];
                if let Some(output) = apart.into_iter().find_map(Value::as_str) {
                    self.row(&update["toolCallId"]).output = output.trim_end().into();
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, tokens: [u64; 3]) {
        self.tokens.iter_mut().zip(tokens).for_each(|(sum, more)| *sum += more);
    }

    fn read_codex(&mut self, conversation: &Conversation) {
        // Each item's id, whether it is reasoning, and its text.
        let mut texts: Vec<(&Value, bool, String)> = Vec::new();
        let mut totals = BTreeMap::new();
        // A thread may be joined with a turn under way.
        let opened = &reply_to(&conversation.steps, &conversation.open)["result"];
        let running =
            list(&opened["thread"]["turns"]).iter().filter(|turn| turn["status"] == "inProgress");
        let mut started: Vec<&Value> = running.map(|turn| &turn["id"]).collect();
        let mut asked = Vec::new();
        for step in &conversation.steps {
            let (Step::Client(message) | Step::Agent(message)) = step else { continue };
            let (params, method) = (&message["params"], text(&message["method"]));
            let (item, is_own) = (&params["item"], thread_of(message) == conversation.thread);
            let id = params.get("itemId").unwrap_or(&item["id"]);
            let mut write = |is_reasoning, words: &str, is_whole: bool| match texts
                .iter_mut()
                .find(|(known, ..)| *known == id)
            {
                Some((.., text)) if is_whole => words.clone_into(text),
                Some((.., text)) => text.push_str(words),
                None => texts.push((id, is_reasoning, words.to_owned())),
            };
            match (method, text(&item["type"])) {
                ("item/agentMessage/delta", _) => write(false, text(&params["delta"]), false),
                ("item/reasoning/summaryTextDelta", _) => {
                    write(true, text(&params["delta"]), false)
                }
                ("item/completed", "agentMessage") => write(false, text(&item["text"]), true),
                (_, "userMessage" | "agentMessage" | "reasoning" | "contextCompaction") => {}
                (_, "subAgentActivity") => {
                    self.row(&item["agentThreadId"]).status = ToolStatus::Done
                }
                ("item/started", _) => self.end(id, ToolStatus::Running),
                ("item/completed", _) => {
                    self.row(id).output = text(&item["aggregatedOutput"]).into();
                    let status = match text(&item["status"]) {
                        "declined" => ToolStatus::Declined,
                        "failed" => ToolStatus::Failed,
                        _ => ToolStatus::Done,
                    };
                    self.end(id, status);
                }
                ("turn/interrupt", _) => {
                    for request in std::mem::take::<Vec<&Value>>(&mut asked) {
                        if let Some(item) = request["params"].get("itemId") {
                            self.end(item, ToolStatus::Abandoned);
                        }
                    }
                }
                ("turn/started", _) => started.push(&params["turn"]["id"]),
                ("turn/completed", _) if is_own && started.contains(&&params["turn"]["id"]) => {
                    let known = ["completed", "interrupted", "failed"].into_iter();
                    self.outcomes.extend(known.filter(|word| params["turn"]["status"] == *word));
                }
                ("thread/tokenUsage/updated", _) => {
                    let keys = ["inputTokens", "cachedInputTokens", "outputTokens"];
                    let total = counts(&params["tokenUsage"]["total"], keys);
                    // A resumed thread first tells what it had used before.
                    let first = if conversation.purpose == Purpose::New { [0; 3] } else { total };
                    let before = totals.insert(thread_of(message), total).unwrap_or(first);
                    self.add([0, 1, 2].map(|kind| total[kind] - before[kind]));
                }
                ("", _) => {
                    let is_it = |request: &mut &Value| request["id"] == message["id"];
                    let says = |key, words: &[&str]| words.contains(&text(&message["result"][key]));
                    let declines =
                        says("decision", &["decline", "cancel"]) || says("action", &["decline"]);
                    let Some(request) = asked.extract_if(.., is_it).next() else { continue };
                    let is_malformed =
                        message["error"].is_object() || says("decision", &["approved"]);
                    // An MCP approval names no item, and is about the latest.
                    let about = &request["params"]["itemId"];
                    let is_about = |row: &&mut Row| about.is_null() || row.id == *about;
                    let row = self.tools.iter_mut().rfind(is_about);
                    if let Some(row) =
                        row.filter(|row| row.status.is_open() && (declines || is_malformed))
                    {
                        row.status = ToolStatus::Declined;
                    }
                }
                _ if matches!(step, Step::Agent(_)) && message.get("id").is_some() => {
                    asked.push(message)
                }
                _ => {}
            }
        }
        for (_, is_reasoning, words) in texts {
            *(if is_reasoning { &mut self.reasoning } else { &mut self.messages }) += &words;
        }
    }
}

fn tool_id(request: &Value) -> &Value {
    &request["params"]["toolCall"]["toolCallId"]
}

/// A tool's raw output. Cline wraps a command's in a list, and in a history sends it as JSON text.
fn unwrapped(raw: &Value) -> Value {
    let parsed = raw.as_str().and_then(|text| serde_json::from_str(text).ok());
    parsed.unwrap_or_else(|| raw.get(0).unwrap_or(raw).clone())
}

/// Only `totalTokens` has the same meaning for all: some leave the cache out of `inputTokens`.
fn acp_counts(usage: &Value) -> [u64; 3] {
    let [total, cached, output] =
        counts(usage, ["totalTokens", "cachedReadTokens", "outputTokens"]);
    [total - output, cached, output]
}

fn counts(usage: &Value, keys: [&str; 3]) -> [u64; 3] {
    keys.map(|key| usage[key].as_u64().unwrap_or_default())
}
