//! How an agent counts its tokens.

use serde::Deserialize;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Counting {
    pub tokens: Convention,
    /// The agent leaves its thoughts out of both its output and its total.
    pub thoughts_apart: bool,
    /// The agent tells its usage before a turn ends, so a budget can stop the turn part-way.
    pub mid_turn: bool,
    /// The agent tells its context once for each request, as that request's input and output.
    pub context_is_request: bool,
    /// The agent leaves what its sub-agents spend out of both its tokens and its cost.
    pub omits_sub_agents: bool,
}

/// What the usage in a prompt's result covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Convention {
    /// The figure is the sum of the turn's requests.
    Turn,
    /// The figure is that of the turn's last request alone.
    LastRequest,
    /// The figure grows from the start of the process.
    ProcessTotal,
    /// The figure grows from the start of the conversation, also across a resume.
    SessionTotal,
    /// The result has no figure, and each response's comes on an empty chunk of text.
    EachResponse,
    /// The agent gives no figure.
    None,
    /// Nobody has measured the agent.
    #[default]
    Unknown,
}
