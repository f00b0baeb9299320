//! `session/update`, read with the official types and, where they refuse, as plain JSON.

use std::borrow::Cow;

use agent_client_protocol_schema::v1::{
    ContentBlock, ContentChunk, EmbeddedResourceResource, PlanEntry, PlanEntryStatus,
    PlanUpdateContent, SessionUpdate, ToolCallUpdate,
};
use serde::Deserialize;
use serde_json::Value;

use super::modes::asks_in;
use super::{Acp, Call, Phase, claude, counts};
use crate::agent::connection::Port;
use crate::agent::{list, some_text, text};
use crate::cost::Service;
use crate::profile::Convention;
use crate::rpc::Json;
use crate::session::{
    Asks, Context, Control, Event, Level, Prose, SlashCommand, Step, StepStatus, Text,
};

/// Groups chunks into items: one ends when its kind, its author or its message id changes.
#[derive(Default)]
pub struct Stream {
    current: Option<(Prose, Option<String>, Option<String>)>,
    key: String,
    count: u64,
}

impl Stream {
    pub fn end(&mut self) {
        self.current = None;
    }

    /// The id of the agent's own message, if that is the last thing that it sent.
    pub fn last_message(&self) -> Option<String> {
        match &self.current {
            Some((Prose::Message, None, id)) => id.clone(),
            _ => None,
        }
    }

    fn key(&mut self, kind: Prose, by: Option<&str>, message: Option<&str>) -> String {
        let current = self.current.as_ref().map(|(k, by, id)| (*k, by.as_deref(), id.as_deref()));
        if current != Some((kind, by, message)) {
            self.current = Some((kind, by.map(str::to_owned), message.map(str::to_owned)));
            self.count += 1;
            self.key = format!("text {}", self.count);
        }
        self.key.clone()
    }
}

/// Nearly all traffic is text chunks, which this reads without building a tree.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TextNotification<'a> {
    session_id: &'a str,
    #[serde(borrow)]
    update: TextUpdate<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TextUpdate<'a> {
    session_update: &'a str,
    message_id: Option<&'a str>,
    #[serde(borrow)]
    content: TextBlock<'a>,
}

#[derive(Deserialize)]
struct TextBlock<'a> {
    #[serde(borrow)]
    text: Cow<'a, str>,
}

fn prose_kind(update: &str) -> Option<Prose> {
    match update {
        "agent_message_chunk" => Some(Prose::Message),
        "agent_thought_chunk" => Some(Prose::Reasoning),
        "user_message_chunk" => Some(Prose::Prompt),
        _ => None,
    }
}

impl Acp {
    /// We open one session in each process, so any other is one that the agent started itself.
    pub(super) fn author(&self, session: &str) -> Option<&'static str> {
        let is_other = |ours: &String| !session.is_empty() && ours != session;
        self.session.as_ref().is_some_and(is_other).then_some("sub-agent")
    }

    fn hides_history(&self) -> bool {
        self.phase == Phase::Opening { shows_history: false }
    }

    pub(super) fn update(&mut self, params: &Json, port: &mut Port) {
        if let Ok(TextNotification { session_id, update }) = serde_json::from_str(params.text())
            && let Some(kind) = prose_kind(update.session_update)
        {
            if update.content.text.is_empty() && self.counts_each_response() {
                return self.count_response(&params.value()["update"], port);
            }
            let by = self.author(session_id);
            return self.chunk(kind, by, update.message_id, &update.content.text, port);
        }
        let params = params.value();
        let (raw, by) = (&params["update"], self.author(text(&params["sessionId"])));
        match text(&raw["sessionUpdate"]) {
            // As an update, a call may lack the title that the schema demands of a new one.
            kind @ ("tool_call" | "tool_call_update") => match ToolCallUpdate::deserialize(raw) {
                Ok(_) if self.hides_history() => {}
                Ok(update) => {
                    self.note_call(raw, port);
                    self.tool_update(update, kind == "tool_call", by, port);
                    self.note_sub_agent_call(raw, port);
                    if raw["rawInput"]["subagent_type"].is_string() && self.phase == Phase::Ready {
                        self.usage.note_sub_agent(&self.profile.counting, port);
                    }
                }
                Err(error) => port.log(format!("unreadable update ({error}): {raw}")),
            },
            _ => match SessionUpdate::deserialize(raw) {
                Ok(update) => self.typed_update(update, raw, by, port),
                Err(_) => self.raw_update(raw, by, port),
            },
        }
    }

    fn counts_each_response(&self) -> bool {
        self.profile.counting.tokens == Convention::EachResponse && self.phase == Phase::Ready
    }

    fn count_response(&mut self, chunk: &Value, port: &mut Port) {
        if let Some(tokens) = counts::from_acp(&chunk["_meta"]["usage"], &self.profile.counting) {
            self.usage.add_response(tokens, Service::default(), &self.scope(), port);
        }
    }

    fn typed_update(
        &mut self,
        update: SessionUpdate,
        raw: &Value,
        by: Option<&str>,
        port: &mut Port,
    ) {
        match update {
            SessionUpdate::UserMessageChunk(chunk) => self.block(Prose::Prompt, by, &chunk, port),
            SessionUpdate::AgentMessageChunk(chunk) => self.block(Prose::Message, by, &chunk, port),
            SessionUpdate::AgentThoughtChunk(chunk) => {
                self.block(Prose::Reasoning, by, &chunk, port)
            }
            _ if by.is_some() => port.log(format!("from a sub-agent: {raw}")),
            SessionUpdate::AvailableCommandsUpdate(update) => {
                let commands = update.available_commands.into_iter();
                self.settings.commands = commands
                    .map(|one| SlashCommand { name: one.name, description: one.description })
                    .collect();
                self.publish_settings(port);
            }
            SessionUpdate::CurrentModeUpdate(update) => {
                self.hear_mode(&update.current_mode_id.0);
                self.publish_settings(port);
            }
            SessionUpdate::ConfigOptionUpdate(update) => {
                self.settings.read_options(update.config_options);
                self.publish_settings(port);
            }
            SessionUpdate::SessionInfoUpdate(_) => {
                if let Some(title) = some_text(&raw["title"]) {
                    port.emit(Event::Titled(title));
                }
            }
            _ if self.hides_history() => {}
            SessionUpdate::Plan(plan) => self.plan(plan.entries, port),
            SessionUpdate::PlanUpdate(update) => match update.plan {
                PlanUpdateContent::Items(plan) => self.plan(plan.entries, port),
                _ => self.raw_update(raw, by, port),
            },
            SessionUpdate::PlanRemoved(_) => self.plan(Vec::new(), port),
            _ => self.raw_update(raw, by, port),
        }
    }

    /// Kinds of which we need a field or two, and all that the official types refuse.
    fn raw_update(&mut self, raw: &Value, by: Option<&str>, port: &mut Port) {
        let kind = text(&raw["sessionUpdate"]);
        if let Some(prose) = prose_kind(kind) {
            let placeholder = format!("[{} content]", text(&raw["content"]["type"]));
            return self.chunk(prose, by, raw["messageId"].as_str(), &placeholder, port);
        }
        match kind {
            _ if by.is_some() => port.log(format!("from a sub-agent: {raw}")),
            "usage_update" => {
                let context = raw["used"].as_u64().zip(raw["size"].as_u64());
                // opencode says 0 after a cancel, with the context still as full as before.
                if let Some((used @ 1.., size @ 1..)) = context {
                    port.emit(Event::Context(Context { used, size }));
                }
                if let Some(limit) = claude::rate_limit(&raw["_meta"]["_claude/rateLimit"]) {
                    port.emit(Event::RateLimits(vec![limit]));
                }
                self.usage.update(raw, &self.scope(), port);
            }
            "notice" => {
                let level = match text(&raw["severity"]) {
                    "error" => Level::Error,
                    "warning" => Level::Warning,
                    _ => Level::Info,
                };
                let parts = [&raw["title"], &raw["description"]].into_iter().filter_map(some_text);
                self.stream.end();
                port.notice(level, parts.collect::<Vec<_>>().join(": "));
            }
            "compaction_update" => match text(&raw["status"]) {
                "completed" => {
                    let id = some_text(&raw["compactionId"]);
                    if id.is_none() || id != self.last_compaction {
                        port.emit(Event::Compacted);
                    }
                    self.last_compaction = id;
                }
                "failed" => {
                    let complaint = format!("Compaction failed: {}", text(&raw["error"]));
                    port.notice(Level::Warning, complaint);
                }
                _ => {}
            },
            "plan_update" => {
                let key = format!("plan {}", text(&raw["plan"]["planId"]));
                let text = Text::Replace(text(&raw["plan"]["content"]).to_owned());
                port.emit(Event::Prose { key, kind: Prose::Message, by: None, text });
            }
            "compaction_summary_chunk" | "session_message" | "session_message_chunk" => {
                let content = &raw["content"];
                for block in list(content).iter().chain([content]) {
                    let id = raw["messageId"].as_str().or(raw["compactionId"].as_str());
                    self.chunk(Prose::Reasoning, by, id, text(&block["text"]), port);
                }
            }
            "subagent_update" if raw["title"].is_string() => {
                port.notice(Level::Info, format!("Sub-agent: {}", text(&raw["title"])));
            }
            _ => port.log(format!("unknown update: {raw}")),
        }
    }

    fn plan(&mut self, entries: Vec<PlanEntry>, port: &mut Port) {
        let step = |entry: PlanEntry| Step {
            text: entry.content,
            status: match entry.status {
                PlanEntryStatus::Completed => StepStatus::Done,
                PlanEntryStatus::InProgress => StepStatus::Active,
                _ => StepStatus::Pending,
            },
        };
        self.stream.end();
        port.emit(Event::Plan(entries.into_iter().map(step).collect()));
    }

    fn block(&mut self, kind: Prose, by: Option<&str>, chunk: &ContentChunk, port: &mut Port) {
        let id = chunk.message_id.as_ref().map(|id| &*id.0);
        self.chunk(kind, by, id, &block_text(&chunk.content), port);
    }

    fn chunk(
        &mut self,
        kind: Prose,
        by: Option<&str>,
        id: Option<&str>,
        text: &str,
        port: &mut Port,
    ) {
        let profile = self.profile;
        let text = match kind {
            _ if self.hides_history() => return,
            // In a live turn, this is the echo of a prompt that we already show.
            Prose::Prompt if self.turn.is_some() && by.is_none() => return,
            Prose::Prompt
                if profile.text.false_prompts.iter().any(|start| text.starts_with(start)) =>
            {
                return self.stream.end();
            }
            Prose::Message => {
                match profile.text.mode_prefix.as_deref().and_then(|start| text.strip_prefix(start))
                {
                    Some(mode) if self.settings.offers_mode(mode.trim()) => {
                        return self.announced_mode(mode.trim(), port);
                    }
                    _ => text,
                }
            }
            Prose::Reasoning => profile
                .text
                .thought_prefix
                .as_deref()
                .and_then(|start| text.strip_prefix(start))
                .unwrap_or(text),
            Prose::Prompt => text,
        };
        let (key, by) = (self.stream.key(kind, by, id), by.map(str::to_owned));
        port.emit(Event::Prose { key, kind, by, text: Text::Append(text.to_owned()) });
    }

    /// The model can write the same words, so they may make a mode look looser, never safer.
    fn announced_mode(&mut self, mode: &str, port: &mut Port) {
        let looseness = |mode: &str| match asks_in(self.profile, mode, false) {
            Asks::Nothing => 2,
            Asks::Commands => 1,
            _ => 0,
        };
        let we_are_setting = self.calls.values().any(|call| matches!(call, Call::Set { .. }));
        let current = looseness(self.settings.mode().unwrap_or_default());
        if !we_are_setting && (looseness(mode) > current || looseness(mode) + current == 0) {
            self.settings.set_current(Control::MODE, mode);
            self.publish_settings(port);
        }
    }
}

pub fn block_text(block: &ContentBlock) -> String {
    match block {
        ContentBlock::Text(block) => block.text.clone(),
        ContentBlock::Image(image) => format!("[image: {}]", image.mime_type),
        ContentBlock::Audio(audio) => format!("[audio: {}]", audio.mime_type),
        ContentBlock::ResourceLink(link) => format!("[{}]({})", link.name, link.uri),
        ContentBlock::Resource(embedded) => match &embedded.resource {
            EmbeddedResourceResource::TextResourceContents(file) => file.text.clone(),
            EmbeddedResourceResource::BlobResourceContents(file) => format!("[{}]", file.uri),
            _ => "[resource]".into(),
        },
        _ => "[content]".into(),
    }
}
