//! How an agent describes its tool calls. A key that ends in `_at` is a JSON pointer.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tools {
    /// A command's title is exactly the command, and its content names the folder.
    pub title_is_command: bool,
    /// An MCP call is known only by its title, which is exactly `SERVER_TOOL`.
    pub title_is_mcp_tool: bool,
    /// A call's first title is the tool's name, up to any colon.
    pub title_is_name: bool,
    /// A tool's output comes inside a code fence.
    pub fences_output: bool,
    /// A call's arguments come as JSON text in its content, which grows as the model writes.
    pub arguments_as_text: bool,
    /// A call is announced only after its request is answered, even if that has ended it.
    pub announces_late: bool,
    /// An update holds the tool's name here.
    pub name_at: Option<String>,
    /// A sub-agent's update holds here the id of the call that started the sub-agent.
    pub parent_at: Option<String>,
    /// A sub-agent's update holds its name here.
    pub sub_agent_at: Option<String>,
    /// What each tool does, by its name, where the agent's own `kind` does not tell.
    pub kinds: BTreeMap<String, Action>,
    pub arguments: Arguments,
    /// Arguments with which accepting grants more than the command or the edit.
    pub grants: Vec<Grant>,
    pub results: Results,
}

/// What a tool does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Run,
    Edit,
    Read,
    Search,
    Fetch,
    /// The tool starts a sub-agent, whose own calls ask for themselves.
    Agent,
    /// The tool asks to go on from planning to doing.
    Plan,
    /// The tool runs nothing and changes no file.
    Inert,
    #[default]
    Unknown,
}

/// The names of the tools' arguments.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Arguments {
    /// This argument lists commands, each of which runs in a shell of its own.
    pub commands: Option<String>,
    pub cwd: Option<String>,
    /// The model says here why it makes the call.
    pub reason: Option<String>,
    pub path: Option<String>,
    /// This argument is a file's whole new content.
    pub text: Option<String>,
    pub old: Option<String>,
    pub new: Option<String>,
    /// This argument is true if every match of `old` is replaced.
    pub all: Option<String>,
    /// This argument is a patch that begins with `*** Begin Patch`.
    pub patch: Option<String>,
    /// A file that such a patch adds gets no line end after its last line.
    pub patch_drops_last_newline: bool,
    /// This argument holds unified hunks for `path`.
    pub hunks: Option<String>,
    /// This argument lists the files of a patch, each with its `type`, `filePath` and `movePath`.
    pub files: Option<String>,
    /// With these arguments an edit does something else than `text`, `old` and `new` say.
    pub no_diff: Vec<Sign>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub when: Sign,
    /// These words follow "Accepting also allows".
    pub allows: String,
}

/// How a call's end is told. `rawOutput` is one result, or a list of them.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Results {
    /// In a replayed history, a result comes as JSON text.
    pub replayed_as_text: bool,
    /// A result's output is the first of these that holds text.
    pub output_at: Vec<String>,
    pub exit_code_at: Option<String>,
    /// The exit code is text, and follows these words.
    pub exit_code_after: Option<String>,
    /// A result that shows this has failed, whatever the call's status says.
    pub failed: Option<Sign>,
    /// A failed call whose update shows one of these was refused before anything ran.
    pub never_ran: Vec<Sign>,
    /// An update that shows this ends a call whose sub-agent works on.
    pub in_background: Option<Sign>,
}

/// A test of one place in a JSON value. With `at` alone, any value there passes.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sign {
    pub at: String,
    pub is: Option<Value>,
    pub begins: Option<String>,
}

impl Sign {
    pub fn shows_in(&self, value: &Value) -> bool {
        let Some(found) = value.pointer(&self.at).filter(|found| !found.is_null()) else {
            return false;
        };
        let begins = |start: &String| found.as_str().is_some_and(|text| text.starts_with(start));
        self.is.as_ref().is_none_or(|wanted| wanted == found)
            && self.begins.as_ref().is_none_or(begins)
    }
}
