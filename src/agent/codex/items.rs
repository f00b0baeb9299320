//! Thread items: messages, reasoning and every kind of tool call.

use std::collections::HashMap;

use serde_json::Value;

use super::Codex;
use crate::agent::connection::Port;
use crate::agent::{list, pretty, some_text, text};
use crate::diff::{Change, Edit};
use crate::rules::unwrap_shell;
use crate::session::{Event, Level, Prose, Text, Tool, ToolCall, ToolKind, ToolStatus};

struct Open {
    thread: String,
    call: ToolCall,
    /// A command with a process runs on after its turn.
    has_process: bool,
}

#[derive(Default)]
pub struct Items {
    open: HashMap<String, Open>,
    /// How many bytes of each unfinished item came as deltas.
    streamed: HashMap<String, usize>,
}

impl Items {
    /// `kind` is that of the prose, or nothing for a tool's output.
    pub fn delta(
        &mut self,
        item: &str,
        kind: Option<Prose>,
        by: Option<String>,
        delta: &str,
        port: &mut Port,
    ) {
        match self.streamed.get_mut(item) {
            Some(bytes) => *bytes += delta.len(),
            None => drop(self.streamed.insert(item.to_owned(), delta.len())),
        }
        port.emit(text_event(item, kind, by, Text::Append(delta.to_owned())));
    }

    /// The whole text settles what deltas missed, as they do a command's earliest output.
    fn whole(
        &mut self,
        item: &str,
        kind: Option<Prose>,
        by: Option<String>,
        whole: String,
        port: &mut Port,
    ) {
        let streamed = self.streamed.remove(item).unwrap_or_default();
        if !whole.is_empty() && whole.len() != streamed {
            port.emit(text_event(item, kind, by, Text::Replace(whole)));
        }
    }

    pub fn edits_of(&self, item: &str) -> Vec<Edit> {
        self.open.get(item).and_then(|open| open.call.edits.clone()).unwrap_or_default()
    }

    pub fn has_command_in(&self, thread: &str) -> bool {
        self.open.values().any(|open| open.thread == thread && open.call.tool.kind == ToolKind::Run)
    }

    /// The running call of this MCP tool, since its approval names no item.
    pub fn mcp_call(&self, thread: &str, title: &str) -> Option<String> {
        let is_it = |open: &&Open| open.thread == thread && open.call.tool.title == title;
        self.open.values().find(is_it).map(|open| open.call.key.clone())
    }

    pub fn accepted(&mut self, item: &str) {
        if let Some(open) = self.open.get_mut(item) {
            open.has_process |= open.call.tool.kind == ToolKind::Run;
        }
    }

    pub fn patch_updated(&mut self, params: &Value, port: &mut Port) {
        if let Some(open) = self.open.get_mut(text(&params["itemId"])) {
            open.call.edits = Some(edits(&params["changes"]));
            port.emit(Event::Tool(Box::new(open.call.clone())));
        }
    }

    pub fn end_turn(&mut self, thread: &str, port: &mut Port) {
        for (_, open) in self.open.extract_if(|_, open| open.thread == thread && !open.has_process)
        {
            let tool = Tool { status: ToolStatus::Abandoned, ..open.call.tool };
            port.emit(Event::Tool(Box::new(ToolCall { tool, edits: None, ..open.call })));
        }
    }
}

fn text_event(item: &str, kind: Option<Prose>, by: Option<String>, text: Text) -> Event {
    match kind {
        Some(kind) => Event::Prose { key: item.to_owned(), kind, by, text },
        None => Event::Output { key: item.to_owned(), text },
    }
}

impl Codex {
    pub(super) fn item(&mut self, thread: &str, item: &Value, completed: bool, port: &mut Port) {
        let (id, by) = (text(&item["id"]), self.author(thread));
        self.finished_items.extend(completed.then(|| id.to_owned()));
        match text(&item["type"]) {
            "subAgentActivity" => self.link_child(item, port),
            // The hub shows a prompt when it sends it.
            "userMessage" => {}
            "agentMessage" | "plan" | "reasoning" | "contextCompaction" | "hookPrompt"
            | "enteredReviewMode" | "exitedReviewMode"
                if !completed => {}
            "agentMessage" | "plan" => {
                self.items.whole(id, Some(Prose::Message), by, text(&item["text"]).into(), port);
            }
            "reasoning" => {
                let parts = list(&item["summary"]).iter().chain(list(&item["content"]));
                let whole = parts.map(text).collect::<Vec<_>>().join("\n\n");
                self.items.whole(id, Some(Prose::Reasoning), by, whole, port);
            }
            "contextCompaction" if by.is_none() => port.emit(Event::Compacted),
            "contextCompaction" | "exitedReviewMode" => {}
            "enteredReviewMode" => {
                port.notice(Level::Info, format!("Reviewing {}", text(&item["review"])));
            }
            "hookPrompt" => {
                port.notice(Level::Info, format!("Hook: {}", joined(&item["fragments"])))
            }
            _ => {
                let call = ToolCall { key: id.to_owned(), by, ..tool_call(item, completed) };
                port.emit(Event::Tool(Box::new(call.clone())));
                if completed {
                    self.items.open.remove(id);
                    self.items.whole(id, None, None, output(item), port);
                } else {
                    let has_process = item["processId"].is_string();
                    let open = Open { thread: thread.to_owned(), call, has_process };
                    self.items.open.insert(id.to_owned(), open);
                }
            }
        }
    }

    fn link_child(&mut self, activity: &Value, port: &mut Port) {
        let thread = text(&activity["agentThreadId"]);
        if self.is_child(thread) {
            let child = self.children.entry(thread.to_owned()).or_default();
            child.name = text(&activity["agentPath"]).rsplit('/').next().map(str::to_owned);
            child.model = some_text(&activity["model"]).or(child.model.take());
            self.show_child(thread, port);
        }
    }

    /// Each sub-agent has one row, which runs while its thread has a turn.
    pub(super) fn show_child(&self, thread: &str, port: &mut Port) {
        let is_running = self.children.get(thread).is_some_and(|child| child.turn.is_some());
        let tool = Tool {
            kind: ToolKind::Agent,
            title: self.author(thread).unwrap_or_default(),
            status: if is_running { ToolStatus::Running } else { ToolStatus::Done },
            ..Tool::default()
        };
        port.emit(Event::Tool(Box::new(ToolCall {
            key: thread.into(),
            tool,
            ..ToolCall::default()
        })));
    }
}

fn tool_call(item: &Value, completed: bool) -> ToolCall {
    let field = |key: &str| text(&item[key]).to_owned();
    let (kind, title) = match text(&item["type"]) {
        "commandExecution" => (ToolKind::Run, unwrap_shell(text(&item["command"])).into_owned()),
        "fileChange" => (ToolKind::Edit, "files".into()),
        "mcpToolCall" => (ToolKind::Mcp, format!("{}/{}", field("server"), field("tool"))),
        "dynamicToolCall" => (ToolKind::Other, field("tool")),
        "functionCallOutput" => (ToolKind::Other, field("name")),
        "collabAgentToolCall" => (ToolKind::Agent, field("tool")),
        "webSearch" => (ToolKind::Search, field("query")),
        "imageView" => (ToolKind::Read, field("path")),
        "imageGeneration" => (ToolKind::Other, format!("image {}", field("savedPath"))),
        other => (ToolKind::Other, other.to_owned()),
    };
    let exit_code = item["exitCode"].as_i64();
    let status = match text(&item["status"]) {
        "declined" => ToolStatus::Declined,
        "failed" => ToolStatus::Failed,
        _ if !completed => ToolStatus::Running,
        _ if exit_code.is_some_and(|code| code != 0) => ToolStatus::Failed,
        _ => ToolStatus::Done,
    };
    let input = ["arguments", "prompt", "revisedPrompt"].iter().find_map(|key| pretty(&item[key]));
    let millis = item["durationMs"].as_u64();
    ToolCall {
        tool: Tool { kind, title, status, input, exit_code, millis, ..Tool::default() },
        edits: (kind == ToolKind::Edit).then(|| edits(&item["changes"])),
        ..ToolCall::default()
    }
}

fn output(item: &Value) -> String {
    let whole = [&item["aggregatedOutput"], &item["error"]["message"], &item["output"]];
    let blocks = [&item["result"]["content"], &item["contentItems"], &item["output"]];
    whole.into_iter().find_map(some_text).unwrap_or_else(|| blocks.map(joined).concat())
}

fn joined(blocks: &Value) -> String {
    let words = |block: &Value| {
        some_text(&block["text"]).unwrap_or_else(|| format!("[{}]", text(&block["type"])))
    };
    list(blocks).iter().map(words).collect::<Vec<_>>().join("\n")
}

fn edits(changes: &Value) -> Vec<Edit> {
    let one = |change: &Value| edit(text(&change["path"]), &change["kind"], text(&change["diff"]));
    list(changes).iter().map(one).collect()
}

/// For `add` and `delete`, `body` is the file's content; for `update`, its hunks.
pub fn edit(path: &str, kind: &Value, body: &str) -> Edit {
    let change = match text(&kind["type"]) {
        "add" => Change::Write { text: body.to_owned() },
        "delete" => Change::Delete { text: Some(body.to_owned()) },
        _ => Change::Patch { hunks: body.to_owned(), move_to: some_text(&kind["move_path"]) },
    };
    Edit { path: path.to_owned(), change }
}
