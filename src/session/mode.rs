//! Two facts that must not be mixed up: the policy that the user chose, and the mode that the
//! agent says it is in.

use serde::{Deserialize, Serialize};

/// What the user chose. Nothing that an agent sends changes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Policy {
    /// The agent asks before edits and commands.
    #[default]
    Ask,
    /// The agent asks, and the hub accepts ordinary edits inside the session's folder.
    Edits,
    /// As `Edits`, and commands run unasked inside the agent's own sandbox.
    Sandbox,
    /// The agent runs in this mode of its own.
    AgentsOwn(String),
}

impl From<String> for Policy {
    fn from(name: String) -> Policy {
        match name.to_lowercase().as_str() {
            Mode::ASK => Policy::Ask,
            Mode::EDITS => Policy::Edits,
            Mode::SANDBOX => Policy::Sandbox,
            _ => Policy::AgentsOwn(name),
        }
    }
}

impl From<Policy> for String {
    fn from(policy: Policy) -> String {
        match policy {
            Policy::Ask => Mode::ASK.into(),
            Policy::Edits => Mode::EDITS.into(),
            Policy::Sandbox => Mode::SANDBOX.into(),
            Policy::AgentsOwn(name) => name,
        }
    }
}

/// The mode that an agent reports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentMode {
    /// The agent's own word for the mode.
    pub name: String,
    /// The name that the agent gives people for it, if that is another.
    #[serde(default)]
    pub label: Option<String>,
    pub asks: Asks,
    pub kind: ModeKind,
}

/// How an agent's mode relates to our policies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModeKind {
    /// Our policies put the agent in this mode.
    Asking,
    /// The agent asks only to leave the sandbox that we had it set up.
    Sandboxed,
    /// The agent has no mode that we know to be its asking one.
    Unknown,
    #[default]
    Other,
}

impl Policy {
    /// An agent can suspend the policy by leaving its asking mode, as for planning. It cannot
    /// bring the policy about.
    pub fn accepts_edits(&self, reported: &AgentMode) -> bool {
        match self {
            Policy::Edits => reported.kind != ModeKind::Other,
            Policy::Sandbox => reported.kind == ModeKind::Sandboxed,
            Policy::Ask | Policy::AgentsOwn(_) => false,
        }
    }

    /// The mode to show: the policy while it is in force, and otherwise the agent's own word.
    pub fn shown_with(&self, reported: &AgentMode) -> Mode {
        let name = match reported.kind {
            ModeKind::Sandboxed => Mode::SANDBOX.into(),
            _ if self.accepts_edits(reported) => Mode::EDITS.into(),
            ModeKind::Asking => Mode::ASK.into(),
            ModeKind::Unknown if reported.name == Mode::ASK => Mode::ASK.into(),
            _ if Mode::is_ours(&reported.name) => format!("its own {}", reported.name),
            _ => reported.name.clone(),
        };
        let label =
            reported.label.clone().filter(|_| name == reported.name && !Mode::is_ours(&name));
        Mode { name, label, asks: reported.asks }
    }
}

/// The mode as a client shows it. Nothing is decided by it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mode {
    pub name: String,
    /// The agent's name for people, where `name` is an id of the agent's.
    pub label: Option<String>,
    pub asks: Asks,
}

impl Mode {
    pub const ASK: &str = "ask";
    pub const EDITS: &str = "edits";
    pub const SANDBOX: &str = "sandbox";
    /// The mode of an agent that reports none.
    pub const NONE: &str = "own settings";

    pub fn for_people(&self) -> &str {
        self.label.as_ref().unwrap_or(&self.name)
    }

    /// Whether a name is that of one of the two policies that every agent has.
    pub fn is_ours(name: &str) -> bool {
        name == Mode::ASK || name == Mode::EDITS
    }
}

/// What an agent asks about before doing it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Asks {
    EditsAndCommands,
    Commands,
    /// Only about what would leave its sandbox.
    OutsideSandbox,
    Nothing,
    /// The agent is known not to ask unless its own settings say so.
    Perhaps,
    #[default]
    Unknown,
}

impl Asks {
    /// What the user must know of a mode that is not known to ask about everything.
    pub fn caution(self) -> Option<&'static str> {
        match self {
            Asks::EditsAndCommands => None,
            Asks::Commands => Some("it edits without asking"),
            Asks::OutsideSandbox => {
                Some("until this turn ends it runs commands in its sandbox unasked")
            }
            Asks::Nothing | Asks::Perhaps => Some("it may act without asking"),
            Asks::Unknown => Some("it is not known to ask"),
        }
    }
}
