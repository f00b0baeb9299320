//! How known agents depart from the specification, keyed by the name they give in `initialize`.

use serde_json::{Value, json};

use crate::session::Asks;

pub struct Quirks {
    name: &'static str,
    pub sign_in: Option<&'static str>,
    /// The agent's mode in which it asks before edits and commands.
    pub asking_mode: Option<&'static str>,
    /// It asks only if its launch was set up for that.
    pub needs_asking_launch: bool,
    /// What it asks about in its other modes.
    modes: &'static [(&'static str, Asks)],
    /// Settings for opening a session in the given mode.
    pub session_meta: Option<fn(&str) -> Value>,
    /// A mode whose ban on edits our asking launch would soften, and the folder it may write.
    pub edit_ban: Option<(&'static str, &'static str)>,
    /// A command's title is exactly the command, and its content names the folder.
    pub title_is_command: bool,
    /// An MCP call is known only by its title, which is exactly `SERVER_TOOL`.
    pub title_is_mcp_tool: bool,
    /// It tells each request's usage in mid-turn.
    pub meters_mid_turn: bool,
    /// Tool output comes inside a code fence.
    pub fences_output: bool,
    /// A turn's usage covers only its last request.
    pub counts_last_request: bool,
    /// A mode change is announced as chat text that begins so.
    pub mode_text: Option<&'static str>,
    /// Untitled thoughts begin so.
    pub thought_prefix: Option<&'static str>,
    /// Replayed user messages that begin so were not the user's.
    pub false_prompts: &'static [&'static str],
}

pub const STANDARD: Quirks = Quirks {
    name: "",
    sign_in: None,
    asking_mode: None,
    needs_asking_launch: false,
    modes: &[],
    session_meta: None,
    edit_ban: None,
    title_is_command: false,
    title_is_mcp_tool: false,
    meters_mid_turn: false,
    fences_output: false,
    counts_last_request: false,
    mode_text: None,
    thought_prefix: None,
    false_prompts: &[],
};

const KNOWN: &[Quirks] = &[
    Quirks {
        name: "@agentclientprotocol/claude-agent-acp",
        sign_in: Some("run `claude-agent-acp --cli auth login`, or set ANTHROPIC_API_KEY"),
        asking_mode: Some("default"),
        modes: &[("plan", Asks::EditsAndCommands), ("dontAsk", Asks::Nothing)],
        session_meta: Some(claude_meta),
        fences_output: true,
        meters_mid_turn: true,
        ..STANDARD
    },
    Quirks {
        name: "gemini-cli",
        sign_in: Some("run `gemini` once and sign in, or set GEMINI_API_KEY"),
        asking_mode: Some("default"),
        modes: &[("plan", Asks::EditsAndCommands)],
        title_is_command: true,
        mode_text: Some("[MODE_UPDATE] "),
        thought_prefix: Some("****\n"),
        false_prompts: &["<session_context>", "[Function Response: "],
        ..STANDARD
    },
    Quirks {
        name: "OpenCode",
        sign_in: Some("run `opencode auth login`"),
        asking_mode: Some("build"),
        needs_asking_launch: true,
        edit_ban: Some(("plan", "/plans/")),
        counts_last_request: true,
        title_is_mcp_tool: true,
        ..STANDARD
    },
    Quirks { name: "watchdeck-demo", asking_mode: Some("ask"), ..STANDARD },
];

impl Quirks {
    pub fn of(name: &str) -> &'static Quirks {
        KNOWN.iter().find(|known| known.name == name).unwrap_or(&STANDARD)
    }

    pub fn asks_in(&self, mode: &str, launched_asking: bool) -> Asks {
        if self.needs_asking_launch {
            return if launched_asking { Asks::EditsAndCommands } else { Asks::Perhaps };
        }
        if self.asking_mode == Some(mode) {
            return Asks::EditsAndCommands;
        }
        let listed = self.modes.iter().find(|(id, _)| *id == mode);
        listed.map_or_else(|| asks_by_name(mode), |(_, asks)| *asks)
    }
}

/// Agents share the names of their permissive modes, and a false alarm is the lesser fault.
fn asks_by_name(mode: &str) -> Asks {
    let name = mode.to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| name.contains(word));
    if says(&["accept", "auto"]) && says(&["edit"]) {
        Asks::Commands
    } else if says(&["yolo", "bypass", "auto", "full", "danger"]) {
        Asks::Nothing
    } else {
        Asks::Unknown
    }
}

/// An ask list beats the user's allow rules and keeps their deny rules. The raw stream events
/// carry each request's usage, which otherwise comes only when the turn ends. A suggested next
/// prompt, which we would not show, costs a request with the whole conversation after each turn.
fn claude_meta(mode: &str) -> Value {
    let ask: &[&str] = match asks_by_name(mode) {
        Asks::Commands => &["Bash"],
        Asks::Nothing => &[],
        _ => &["Bash", "Edit", "Write", "NotebookEdit"],
    };
    json!({"claudeCode": {
        "options": {"settings": {"permissions": {"ask": ask}}, "promptSuggestions": false},
        "emitRawSDKMessages": [{"type": "stream_event"}],
    }})
}
