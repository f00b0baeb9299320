//! One tool call, merged from its updates and from the requests about it.

use agent_client_protocol_schema::v1::{
    self as schema, ToolCallContent, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields,
};
use serde_json::Value;

use super::updates::block_text;
use super::{arguments, results};
use crate::agent::{pretty, some_text};
use crate::diff::{Change, Edit};
use crate::profile::{Action, Profile};
use crate::session::{Deed, Event, Text, Tool, ToolCall, ToolKind, ToolStatus};

/// What an update belongs to.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Announced,
    Updated,
    Asked,
}

#[derive(Default)]
pub struct Known {
    pub key: String,
    pub by: Option<String>,
    /// The agent's name for the tool.
    name: Option<String>,
    kind: schema::ToolKind,
    pub action: Action,
    pub title: String,
    pub input: Value,
    /// The arguments came as `rawInput`, so no text stands in for them any more.
    has_raw_input: bool,
    /// The diffs that the agent sent.
    diffs: Vec<Edit>,
    pub edits: Vec<Edit>,
    locations: Vec<String>,
    /// Content that came before the call ran: a description, not output.
    pub note: String,
    /// The server and the tool.
    pub mcp: Option<(String, String)>,
    output: String,
    was_asked: bool,
    was_announced: bool,
    /// The call has returned, and its sub-agent works on.
    pub is_in_background: bool,
    pub row: Tool,
    pub deed: Deed,
}

impl Known {
    pub fn new(key: String) -> Known {
        Known { key, ..Known::default() }
    }

    pub fn awaits_announcement(&self) -> bool {
        self.was_asked && !self.was_announced
    }

    pub fn event(&self, edits: Option<Vec<Edit>>) -> Event {
        let (key, by, tool) = (self.key.clone(), self.by.clone(), self.row.clone());
        Event::Tool(Box::new(ToolCall { key, by, tool, edits, deed: self.deed.clone() }))
    }

    /// Takes in an update, which `raw` is as JSON. Returns the events that tell of it.
    pub fn merge(
        &mut self,
        update: ToolCallUpdate,
        raw: &Value,
        occasion: Occasion,
        profile: &Profile,
    ) -> Vec<Event> {
        let mut fields = update.fields;
        let content = fields.content.take().unwrap_or_default();
        let mut words = content_text(&content, profile);
        self.was_asked |= occasion == Occasion::Asked;
        self.was_announced |= occasion == Occasion::Announced;
        self.read_status(fields.status, raw, profile);
        if profile.tools.arguments_as_text && self.row.status.is_open() {
            self.read_text_arguments(&mut words, fields.raw_input.is_some(), occasion);
        }
        let not_yet_run = self.row.status.is_open()
            && (occasion != Occasion::Updated || fields.status == Some(ToolCallStatus::Pending));
        if not_yet_run && !words.is_empty() {
            self.note = std::mem::take(&mut words);
        }
        self.read_fields(fields, raw, profile);
        self.read_diffs(&content, profile);
        self.action = self.find_action(profile);
        let mut edits = self.find_edits(profile);
        self.deed = self.find_deed(raw, &edits, profile);
        // An edit that the agent itself refused is not shown as a change.
        if self.deed.never_ran && !self.was_asked {
            edits.clear();
        }
        let changed = (edits != self.edits).then(|| edits.clone());
        self.edits = edits;
        let output = self.read_output(words, raw, not_yet_run, profile);
        self.describe();
        let output = output.map(|text| Event::Output { key: self.key.clone(), text });
        [self.event(changed)].into_iter().chain(output).collect()
    }

    fn read_status(&mut self, status: Option<ToolCallStatus>, raw: &Value, profile: &Profile) {
        let shape = &profile.tools.results;
        let result = &results::of(raw, shape);
        self.is_in_background |= shape.in_background.iter().any(|sign| sign.shows_in(raw));
        self.row.exit_code =
            results::exit_code(result, &raw["_meta"], shape).or(self.row.exit_code);
        self.row.status = match status {
            Some(ToolCallStatus::Completed) if self.is_in_background => ToolStatus::Running,
            Some(ToolCallStatus::Completed) => ToolStatus::Done,
            Some(ToolCallStatus::Failed) => ToolStatus::Failed,
            Some(_) => ToolStatus::Running,
            None => self.row.status,
        };
        let has_failed =
            self.row.exit_code.is_some_and(|code| code != 0) || results::has_failed(result, shape);
        if has_failed && !self.row.status.is_open() {
            self.row.status = ToolStatus::Failed;
        }
    }

    /// Takes `words` away if they are the arguments, or a request's shortened account of them.
    fn read_text_arguments(&mut self, words: &mut String, has_raw_input: bool, occasion: Occasion) {
        if occasion == Occasion::Asked {
            if self.input.is_object() {
                words.clear();
            }
        } else if has_raw_input {
            words.clear();
        } else if !self.has_raw_input && !words.is_empty() {
            // Text that is still growing is no JSON yet, and leaves the arguments unknown.
            self.input = serde_json::from_str(&std::mem::take(words)).unwrap_or_default();
        }
    }

    fn read_fields(&mut self, fields: ToolCallUpdateFields, raw: &Value, profile: &Profile) {
        let tools = &profile.tools;
        self.kind = fields.kind.unwrap_or(self.kind);
        if self.name.is_none() {
            let pointed = tools.name_at.as_ref().and_then(|at| some_text(raw.pointer(at)?));
            let title = fields.title.as_deref().filter(|_| tools.title_is_name);
            let titled = title.and_then(|title| title.split(':').next()).map(str::to_owned);
            self.name = pointed.or(fields.name.clone()).or(titled);
        }
        if let Some(title) = fields.title.or(fields.name.filter(|_| self.title.is_empty())) {
            self.title = title;
        }
        self.has_raw_input |= fields.raw_input.is_some();
        match (&mut self.input, fields.raw_input) {
            // A request may leave out arguments that the call gave, such as its folder.
            (Value::Object(input), Some(Value::Object(more))) => input.extend(more),
            (input, Some(given)) => *input = given,
            (_, None) => {}
        }
        if let Some(locations) = fields.locations {
            self.locations = locations.iter().map(|at| at.path.display().to_string()).collect();
        }
        self.mcp = mcp_identity(&raw["_meta"]).or(self.mcp.take());
    }

    fn read_diffs(&mut self, content: &[ToolCallContent], profile: &Profile) {
        let all = arguments::replaces_all(&self.input, &profile.tools.arguments);
        let edit = |item: &ToolCallContent| {
            let ToolCallContent::Diff(diff) = item else { return None };
            let marked = diff.meta.as_ref().and_then(|meta| meta.get("kind"));
            let deletes =
                self.kind == schema::ToolKind::Delete || marked.is_some_and(|k| k == "delete");
            let new = diff.new_text.clone();
            let change = match diff.old_text.clone().filter(|old| !old.is_empty()) {
                text if deletes && new.is_empty() => Change::Delete { text },
                Some(old) => Change::Replace { old, new, all },
                None => Change::Write { text: new },
            };
            Some(Edit { path: diff.path.to_string_lossy().into_owned(), change })
        };
        let diffs: Vec<Edit> = content.iter().filter_map(edit).collect();
        if !diffs.is_empty() {
            self.diffs = diffs;
        }
    }

    /// Whether an agent with no profile gives a command to a call that it says is of another kind.
    pub fn looks_like_command(&self, profile: &Profile) -> bool {
        !profile.is_known()
            && self.kind != schema::ToolKind::Execute
            && self.mcp.is_none()
            && self.diffs.is_empty()
            && arguments::command(&self.input, &profile.tools.arguments).is_some()
    }

    pub fn lacks_end_of_move(&self) -> bool {
        self.kind == schema::ToolKind::Move && self.deed.paths.len() < 2
    }

    fn find_action(&self, profile: &Profile) -> Action {
        use schema::ToolKind as Kind;
        let by_name = self.name.as_ref().and_then(|name| profile.tools.kinds.get(name));
        by_name.copied().unwrap_or(match self.kind {
            Kind::Execute => Action::Run,
            Kind::Edit | Kind::Delete | Kind::Move => Action::Edit,
            _ if self.looks_like_command(profile) => Action::Run,
            Kind::Read => Action::Read,
            Kind::Search => Action::Search,
            Kind::Fetch => Action::Fetch,
            Kind::SwitchMode => Action::Plan,
            Kind::Think => Action::Inert,
            _ if !self.diffs.is_empty() => Action::Edit,
            _ => Action::Unknown,
        })
    }

    fn find_edits(&self, profile: &Profile) -> Vec<Edit> {
        let names = &profile.tools.arguments;
        if self.action != Action::Edit {
            return self.diffs.clone();
        }
        let mut edits = match self.diffs.is_empty() {
            true => arguments::edits(&self.input, names),
            false => self.diffs.clone(),
        };
        arguments::correct_by_files(&mut edits, &self.input, names);
        edits
    }

    fn find_deed(&self, raw: &Value, edits: &[Edit], profile: &Profile) -> Deed {
        let names = &profile.tools.arguments;
        let mut deed = Deed::default();
        if self.action == Action::Run {
            let is_titled = profile.tools.title_is_command && !self.title.is_empty();
            deed.command = arguments::command(&self.input, names)
                .or_else(|| is_titled.then(|| self.title.clone()));
            deed.cwd = match profile.tools.title_is_command {
                true => arguments::folder_in_note(&self.note).map(|(folder, _)| folder.to_owned()),
                false => arguments::cwd(&self.input, names),
            };
            deed.is_expected_read = match &deed.command {
                Some(command) => profile.expects_read(command),
                // codex-acp tells of a command that only reads as a read, and leaves it out.
                None => matches!(self.kind, schema::ToolKind::Read | schema::ToolKind::Search),
            };
        } else if self.action == Action::Edit {
            deed.paths = self.locations.clone();
            for edit in edits {
                deed.paths.push(edit.path.clone());
                if let Change::Patch { move_to, .. } = &edit.change {
                    deed.paths.extend(move_to.clone());
                }
            }
            if deed.paths.is_empty() {
                deed.paths.extend(arguments::path(&self.input, names));
            }
            deed.paths.sort();
            deed.paths.dedup();
        }
        deed.may_have_run =
            self.deed.may_have_run || (!profile.is_known() && raw["status"] == "in_progress");
        let was_refused = profile.tools.results.never_ran.iter().any(|sign| sign.shows_in(raw));
        // The agents that we know write a file at one stroke, after all their checks.
        let wrote_nothing = self.action == Action::Edit && profile.is_known() && edits.len() < 2;
        deed.never_ran = self.row.status == ToolStatus::Failed
            && self.row.exit_code.is_none()
            && (self.deed.never_ran || was_refused || wrote_nothing);
        deed
    }

    fn read_output(
        &mut self,
        words: String,
        raw: &Value,
        not_yet_run: bool,
        profile: &Profile,
    ) -> Option<Text> {
        let streamed = |key: &str| some_text(&raw["_meta"][key]["data"]);
        if let Some(data) = streamed("terminal_output").or(streamed("terminal_output_delta")) {
            return Some(Text::Append(data));
        }
        if not_yet_run {
            return None;
        }
        let shape = &profile.tools.results;
        let diff_says_all = !self.edits.is_empty() && self.row.status != ToolStatus::Failed;
        let output = match words.is_empty() && self.output.is_empty() && !diff_says_all {
            true => results::output(&results::of(raw, shape), shape)?,
            false => words,
        };
        // Content replaces what came before, but mostly only extends it.
        let change = match output.strip_prefix(&self.output) {
            _ if output.is_empty() => return None,
            Some("") => return None,
            Some(more) => Text::Append(more.to_owned()),
            None => Text::Replace(output.clone()),
        };
        self.output = output;
        Some(change)
    }

    /// The title for an edit that was read from its arguments, of which the agent's own title may
    /// be a shortened copy.
    pub fn edit_title(&self) -> Option<String> {
        let is_raw = self.title.contains('{') && self.diffs.is_empty();
        (is_raw && !self.deed.paths.is_empty()).then(|| self.deed.paths.join(", "))
    }

    fn describe(&mut self) {
        self.row.kind = match self.action {
            Action::Run => ToolKind::Run,
            _ if self.mcp.is_some() => ToolKind::Mcp,
            Action::Edit => ToolKind::Edit,
            Action::Read => ToolKind::Read,
            Action::Search => ToolKind::Search,
            Action::Fetch => ToolKind::Fetch,
            Action::Agent => ToolKind::Agent,
            Action::Plan | Action::Inert | Action::Unknown => ToolKind::Other,
        };
        let mcp = self.mcp.as_ref().map(|(server, tool)| format!("{server}/{tool}"));
        let title = self.deed.command.clone().or(mcp).or(self.edit_title());
        self.row.title = title.unwrap_or_else(|| self.title.clone());
        self.row.input = match self.row.kind {
            ToolKind::Run | ToolKind::Edit => None,
            _ if self.action == Action::Plan => self.plan(),
            _ => pretty(&self.input),
        };
    }

    /// The markdown of the plan that the call asks to carry out.
    pub fn plan(&self) -> Option<String> {
        some_text(&self.input["plan"]).or(Some(self.note.clone()).filter(|note| !note.is_empty()))
    }
}

fn content_text(content: &[ToolCallContent], profile: &Profile) -> String {
    let words = |item: &ToolCallContent| {
        let ToolCallContent::Content(item) = item else { return None };
        let text = block_text(&item.content);
        let inside = text.strip_prefix("```").and_then(|rest| rest.split_once('\n'));
        let inside = inside.and_then(|(_, rest)| rest.trim_end_matches('`').strip_suffix('\n'));
        Some(inside.filter(|_| profile.tools.fences_output).map_or(text.clone(), str::to_owned))
    };
    content.iter().filter_map(words).collect::<Vec<_>>().join("\n")
}

fn mcp_identity(meta: &Value) -> Option<(String, String)> {
    let (claude, gemini) = (&meta["claudeCode"], &meta["gemini-cli"]["mcp"]);
    let from_claude = || {
        let server = some_text(&claude["mcpServer"]["name"])?;
        let tool = claude["toolName"].as_str()?.strip_prefix(&format!("mcp__{server}__"))?;
        Some((server, tool.to_owned()))
    };
    some_text(&gemini["server_name"]).zip(some_text(&gemini["tool_name"])).or_else(from_claude)
}
