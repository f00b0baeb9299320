//! The tool calls of Claude, Gemini and opencode, read from their names and arguments.

use serde_json::Value;

use crate::agent::{patch_edits, pretty, some_text};
use crate::diff::{Change, Edit};
use crate::profile::Profile;
use crate::session::{Ask, Deed, Native, Request, Tool, ToolCall, ToolKind, ToolStatus};

pub const PATH_ARGUMENTS: [&str; 4] = ["file_path", "filePath", "notebook_path", "path"];

#[derive(Clone, Default)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub input: Value,
    /// The sub-agent that makes it.
    pub by: Option<String>,
}

impl Call {
    pub fn kind(&self) -> ToolKind {
        match self.name.to_lowercase().as_str() {
            "bash" | "monitor" | "run_shell_command" => ToolKind::Run,
            "edit" | "multiedit" | "notebookedit" | "replace" | "write" | "write_file"
            | "apply_patch" => ToolKind::Edit,
            "read" | "read_file" | "read_many_files" => ToolKind::Read,
            "grep" | "glob" | "list" | "grep_search" | "list_directory" | "websearch"
            | "google_web_search" => ToolKind::Search,
            "webfetch" | "web_fetch" => ToolKind::Fetch,
            "agent" | "task" | "invoke_agent" => ToolKind::Agent,
            _ if self.mcp().is_some() => ToolKind::Mcp,
            _ => ToolKind::Other,
        }
    }

    fn mcp(&self) -> Option<(&str, &str)> {
        self.name.strip_prefix("mcp__")?.split_once("__")
    }

    fn argument(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.input[name].as_str()).map(str::to_owned)
    }

    fn command(&self) -> Option<String> {
        self.argument(&["command"]).filter(|_| self.kind() == ToolKind::Run)
    }

    fn folder(&self) -> Option<String> {
        self.argument(&["workdir", "dir_path"])
    }

    /// There are none if the arguments leave any doubt.
    pub fn edits(&self) -> Vec<Edit> {
        let (old, new) = (["old_string", "oldString"], ["new_string", "newString"]);
        let change = match self.name.to_lowercase().as_str() {
            "apply_patch" => {
                return self
                    .argument(&["patchText"])
                    .and_then(|it| patch_edits(&it))
                    .unwrap_or_default();
            }
            "write" | "write_file" => {
                self.argument(&["content"]).map(|text| Change::Write { text })
            }
            "edit" | "replace" => self.argument(&old).zip(self.argument(&new)).map(|(old, new)| {
                let all = ["replace_all", "replaceAll", "allow_multiple"];
                let all =
                    all.iter().any(|name| self.input[name] == true || self.input[name] == "true");
                // An empty text to replace is how these agents make a file.
                if old.is_empty() {
                    Change::Write { text: new }
                } else {
                    Change::Replace { old, new, all }
                }
            }),
            _ => None,
        };
        let edit = self.argument(&PATH_ARGUMENTS).zip(change);
        edit.map(|(path, change)| Edit { path, change }).into_iter().collect()
    }

    fn paths(&self, edits: &[Edit]) -> Vec<String> {
        let ends = |edit: &Edit| match &edit.change {
            Change::Patch { move_to, .. } => [Some(edit.path.clone()), move_to.clone()],
            _ => [Some(edit.path.clone()), None],
        };
        match self.kind() {
            ToolKind::Edit if edits.is_empty() => Vec::from_iter(self.argument(&PATH_ARGUMENTS)),
            _ => edits.iter().flat_map(ends).flatten().collect(),
        }
    }

    fn title(&self) -> String {
        let said = match self.kind() {
            ToolKind::Run => self.command(),
            ToolKind::Edit | ToolKind::Read => self.argument(&PATH_ARGUMENTS),
            ToolKind::Search => self.argument(&["pattern", "query", "path", "dir_path"]),
            ToolKind::Fetch => self.argument(&["url", "prompt"]),
            ToolKind::Agent => self.argument(&["description", "agent_name"]),
            ToolKind::Mcp => self.mcp().map(|(server, tool)| format!("{server}/{tool}")),
            ToolKind::Other => None,
        };
        said.unwrap_or_else(|| self.name.clone())
    }

    /// `never_ran` is for a failure that is known to have come before anything ran.
    pub fn told(&self, status: ToolStatus, never_ran: bool) -> Box<ToolCall> {
        let (kind, edits) = (self.kind(), self.edits());
        let input = pretty(&self.input).filter(|_| matches!(kind, ToolKind::Mcp | ToolKind::Other));
        let (command, cwd, paths) = (self.command(), self.folder(), self.paths(&edits));
        Box::new(ToolCall {
            key: self.id.clone(),
            by: self.by.clone(),
            tool: Tool { kind, title: self.title(), status, input, ..Tool::default() },
            edits: Some(edits).filter(|edits| !edits.is_empty()),
            deed: Deed { command, cwd, paths, never_ran, ..Deed::default() },
        })
    }

    /// The request for this call, with no key and no choices yet.
    pub fn request(&self, native: Native) -> Request {
        let (edits, detail) = (self.edits(), pretty(&self.input).unwrap_or_default());
        let ask = match (self.kind(), self.command(), self.mcp()) {
            (_, Some(command), _) => Ask::Command { command, cwd: self.folder() },
            (ToolKind::Edit, ..) => Ask::Edit { paths: self.paths(&edits) },
            (.., Some((server, tool))) => {
                Ask::Mcp { server: server.into(), tool: tool.into(), detail }
            }
            _ => Ask::Other { detail },
        };
        let profile = Profile::presets().find(|profile| profile.name == native.name());
        Request {
            tool: Some(self.id.clone()).filter(|id| !id.is_empty()),
            by: self.by.clone(),
            title: match self.title() {
                title if title == self.name => title,
                title => format!("{} {title}", self.name),
            },
            reason: some_text(&self.input["description"]).filter(|_| self.kind() == ToolKind::Run),
            writing: profile.unwrap_or(Profile::unknown()).writing,
            ask,
            edits,
            ..Request::default()
        }
    }
}
