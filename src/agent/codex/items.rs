//! Thread items: messages, reasoning and every kind of tool call.

use std::collections::HashMap;

use super::wire::items::{
    Block, CommandSource, FileChange, Item, ItemKind, ItemStatus, Operation, OperationKind,
    ToolFields,
};
use super::{Codex, non_empty};
use crate::agent::connection::Port;
use crate::agent::pretty;
use crate::cost::Report;
use crate::diff::{Change, Edit};
use crate::profile::Profile;
use crate::rules::unwrap_shell;
use crate::session::{Deed, Event, Level, Prose, Text, Tool, ToolCall, ToolKind, ToolStatus};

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
            None => {
                self.streamed.insert(item.to_owned(), delta.len());
            }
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

    pub fn title_of(&self, item: &str) -> Option<&str> {
        self.open.get(item).map(|open| open.call.tool.title.as_str())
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

    pub fn patch_updated(&mut self, item: &str, changes: &[FileChange], port: &mut Port) {
        if let Some(open) = self.open.get_mut(item) {
            let edits = edits(changes);
            open.call.deed.paths = paths(&edits);
            open.call.edits = Some(edits);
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
    pub(super) fn item(&mut self, thread: &str, item: &Item, completed: bool, port: &mut Port) {
        let id = item.id.as_str();
        let by = self.author(thread);
        if self.guest.as_mut().is_some_and(|it| !it.admit(item, completed, by.is_some(), port)) {
            return;
        }
        self.finished_items.extend(completed.then(|| id.to_owned()));
        match &item.kind {
            ItemKind::SubAgentActivity(activity) => self.link_child(activity, port),
            // The hub shows a prompt when it sends it.
            ItemKind::UserMessage { .. } if by.is_none() => self.settings.outgoing_model = None,
            ItemKind::UserMessage { .. } => {}
            ItemKind::AgentMessage { .. }
            | ItemKind::Plan { .. }
            | ItemKind::Reasoning { .. }
            | ItemKind::ContextCompaction
            | ItemKind::HookPrompt { .. }
            | ItemKind::EnteredReviewMode { .. }
            | ItemKind::ExitedReviewMode
                if !completed => {}
            ItemKind::AgentMessage { text, .. } | ItemKind::Plan { text } => {
                self.items.whole(id, Some(Prose::Message), by, text.clone(), port);
            }
            ItemKind::Reasoning { summary, content } => {
                let parts: Vec<&str> = summary.iter().chain(content).map(String::as_str).collect();
                self.items.whole(id, Some(Prose::Reasoning), by, parts.join("\n\n"), port);
            }
            ItemKind::ContextCompaction if by.is_none() => port.emit(Event::Compacted),
            ItemKind::ContextCompaction => {}
            // Codex reports none of a review's tokens.
            ItemKind::ExitedReviewMode if self.turn.is_some() => {
                port.emit(Event::Usage(Box::new(Report { partial: true, ..Report::default() })));
            }
            ItemKind::ExitedReviewMode => {}
            ItemKind::EnteredReviewMode { review } => {
                port.notice(Level::Info, format!("Reviewing {review}"))
            }
            ItemKind::HookPrompt { fragments } => {
                let lines: Vec<&str> = fragments.iter().map(|part| part.text.as_str()).collect();
                port.notice(Level::Info, format!("Hook: {}", lines.join("\n")));
            }
            _ => {
                let mut call = ToolCall { key: id.to_owned(), by, ..tool_call(item, completed) };
                // The sandbox that counts is the one in which the command began.
                call.deed.is_expected_read = match self.items.open.get(id) {
                    Some(open) => open.call.deed.is_expected_read,
                    None => self.can_only_read(thread, item),
                };
                call.deed.may_leave_sandbox =
                    call.deed.command.as_ref().is_some_and(|it| self.exemptions.may_cover(it));
                port.emit(Event::Tool(Box::new(call.clone())));
                if completed {
                    self.items.open.remove(id);
                    self.items.whole(id, None, None, output(&item.tool), port);
                } else {
                    let has_process = item.tool.process_id.is_some();
                    let open = Open { thread: thread.to_owned(), call, has_process };
                    self.items.open.insert(id.to_owned(), open);
                }
            }
        }
    }

    /// Whether a command is a plain read, or surely runs in the read-only sandbox.
    fn can_only_read(&self, thread: &str, item: &Item) -> bool {
        let ItemKind::CommandExecution { command, source, .. } = &item.kind else { return false };
        let is_confined = *source == CommandSource::UnifiedExecStartup
            && self.settings.is_read_only(self.is_child(thread))
            && !self.exemptions.may_cover(command);
        is_confined || Profile::codex().expects_read(command)
    }
}

fn tool_call(item: &Item, completed: bool) -> ToolCall {
    let fields = &item.tool;
    let (kind, title) = match &item.kind {
        ItemKind::CommandExecution { command, .. } => {
            (ToolKind::Run, unwrap_shell(command).into_owned())
        }
        ItemKind::FileChange { .. } => (ToolKind::Edit, "files".into()),
        ItemKind::McpToolCall { server, tool } => (ToolKind::Mcp, format!("{server}/{tool}")),
        ItemKind::DynamicToolCall { tool } => (ToolKind::Other, tool.clone()),
        ItemKind::FunctionCallOutput { name } => (ToolKind::Other, name.clone()),
        ItemKind::CollabAgentToolCall { tool } => (ToolKind::Agent, tool.clone()),
        ItemKind::WebSearch { query, action } => {
            (ToolKind::Search, non_empty(&action.url).unwrap_or_else(|| query.clone()))
        }
        ItemKind::ImageView { path } => (ToolKind::Read, path.clone()),
        ItemKind::ImageGeneration { saved_path } => {
            (ToolKind::Other, format!("image {saved_path}"))
        }
        _ => (ToolKind::Other, fields.type_name.clone()),
    };
    let exit_code = fields.exit_code;
    let status = match item.status {
        ItemStatus::Declined => ToolStatus::Declined,
        ItemStatus::Failed => ToolStatus::Failed,
        _ if !completed => ToolStatus::Running,
        _ if exit_code.is_some_and(|code| code != 0) => ToolStatus::Failed,
        _ => ToolStatus::Done,
    };
    let input = pretty(&fields.arguments)
        .or_else(|| non_empty(&fields.prompt))
        .or_else(|| non_empty(&fields.revised_prompt));
    let millis = fields.duration_ms;
    ToolCall {
        tool: Tool { kind, title, status, input, exit_code, millis, ..Tool::default() },
        edits: match &item.kind {
            ItemKind::FileChange { changes } => Some(edits(changes)),
            _ => None,
        },
        deed: deed(item),
        ..ToolCall::default()
    }
}

fn deed(item: &Item) -> Deed {
    let is_declined = item.status == ItemStatus::Declined;
    match &item.kind {
        ItemKind::CommandExecution { command, cwd, source } => {
            let was_never_started = *source == CommandSource::Agent
                && item.tool.process_id.is_none()
                && item.tool.exit_code.is_none();
            Deed {
                command: non_empty(&unwrap_shell(command)),
                cwd: non_empty(cwd),
                never_ran: is_declined || (item.status == ItemStatus::Failed && was_never_started),
                ..Deed::default()
            }
        }
        // A patch that fails may have changed some of its files first.
        ItemKind::FileChange { changes } => {
            Deed { paths: paths(&edits(changes)), never_ran: is_declined, ..Deed::default() }
        }
        _ => Deed::default(),
    }
}

/// Every file that the edits touch, which includes where one moves to.
pub fn paths(edits: &[Edit]) -> Vec<String> {
    let mut paths = Vec::new();
    for edit in edits {
        paths.push(edit.path.clone());
        if let Change::Patch { move_to: Some(to), .. } = &edit.change {
            paths.push(to.clone());
        }
    }
    paths
}

fn output(fields: &ToolFields) -> String {
    let (output_text, output_blocks) = &fields.output;
    let whole = [&fields.aggregated_output, &fields.error.message, output_text];
    let blocks = [&fields.result.content, &fields.content_items, output_blocks];
    let whole = whole.into_iter().find_map(|text| non_empty(text));
    whole.unwrap_or_else(|| blocks.map(|blocks| joined(blocks)).concat())
}

fn joined(blocks: &[Block]) -> String {
    let words =
        |block: &Block| non_empty(&block.text).unwrap_or_else(|| format!("[{}]", block.type_name));
    blocks.iter().map(words).collect::<Vec<_>>().join("\n")
}

fn edits(changes: &[FileChange]) -> Vec<Edit> {
    changes.iter().map(|change| edit(&change.path, &change.kind, &change.diff)).collect()
}

/// For `add` and `delete`, `body` is the file's content; for `update`, its hunks.
pub fn edit(path: &str, operation: &Operation, body: &str) -> Edit {
    let change = match operation.kind {
        OperationKind::Add => Change::Write { text: body.to_owned() },
        OperationKind::Delete => Change::Delete { text: Some(body.to_owned()) },
        OperationKind::Update | OperationKind::Unknown => {
            Change::Patch { hunks: body.to_owned(), move_to: non_empty(&operation.move_path) }
        }
    };
    Edit { path: path.to_owned(), change }
}
