//! The requests from Codex that a person can answer.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::answers::{
    Answers, CommandDecision, Decided, EditDecision, Elicited, Grant, LegacyDecision,
    NetworkAction, Persist,
};
use super::items::Operation;
use super::lenient::{Optional, Reader, WithJson, or_none, read_method};

/// The params of a request, which name the result that answers it.
pub trait Params {
    type Answer: Serialize;

    fn result(answer: Self::Answer) -> Value {
        json!(answer)
    }
}

macro_rules! requests {
    ($($method:literal: $params:ident => $answer:ty,)+) => {
        #[derive(Deserialize)]
        pub enum ServerRequest {
            $(#[serde(rename = $method)] $params($params),)+
            #[serde(other)]
            Unknown,
        }

        $(impl Params for $params {
            type Answer = $answer;
        })+

        #[cfg(test)]
        pub(super) fn check_answers(check: &mut super::check::Check) {
            $(check.answer::<$answer>($method);)+
        }
    };
}

requests! {
    "item/commandExecution/requestApproval": CommandApproval => Decided<CommandDecision>,
    "item/fileChange/requestApproval": EditApproval => Decided<EditDecision>,
    "execCommandApproval": LegacyCommandApproval => Decided<LegacyDecision>,
    "applyPatchApproval": LegacyEditApproval => Decided<LegacyDecision>,
    "item/permissions/requestApproval": PermissionsApproval => Grant,
    "item/tool/requestUserInput": Questions => Answers,
    "mcpServer/elicitation/request": Elicitation => Elicited,
}

impl ServerRequest {
    pub fn read(method: &str, params: &Value) -> ServerRequest {
        read_method(method, Reader::new(params)).unwrap_or(ServerRequest::Unknown)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandApproval {
    pub thread_id: String,
    pub item_id: String,
    pub reason: String,
    pub command: WithJson<String>,
    pub cwd: String,
    pub kind: WithJson<CommandKind>,
    pub network_approval_context: WithJson<NetworkContext>,
    pub additional_permissions: Value,
    pub proposed_execpolicy_amendment: Vec<Optional<String>>,
    pub proposed_network_policy_amendments: Vec<ProposedNetworkRule>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CommandKind {
    Command,
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
pub struct NetworkContext {
    pub host: String,
}

#[derive(Deserialize)]
pub struct ProposedNetworkRule {
    #[serde(deserialize_with = "or_none")]
    pub action: Option<NetworkAction>,
    pub host: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EditApproval {
    pub thread_id: String,
    pub item_id: String,
    pub reason: String,
    pub grant_root: WithJson<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LegacyCommandApproval {
    pub conversation_id: String,
    pub call_id: String,
    pub reason: String,
    pub command: WithJson<Vec<String>>,
    pub cwd: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LegacyEditApproval {
    pub conversation_id: String,
    pub call_id: String,
    pub reason: String,
    pub grant_root: WithJson<String>,
    pub file_changes: BTreeMap<String, LegacyFileChange>,
}

#[derive(Deserialize)]
pub struct LegacyFileChange {
    #[serde(rename = ".operation")]
    pub operation: Operation,
    #[serde(deserialize_with = "or_none")]
    pub content: Option<String>,
    pub unified_diff: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PermissionsApproval {
    pub thread_id: String,
    pub item_id: String,
    pub reason: String,
    /// The permissions stay as they came, so that the card shows all that a grant sends back.
    pub permissions: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Questions {
    pub thread_id: String,
    pub item_id: String,
    pub questions: Vec<Question>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    pub id: String,
    pub header: String,
    pub question: String,
    pub options: Vec<QuestionOption>,
    pub is_secret: bool,
    pub is_other: bool,
}

#[derive(Deserialize)]
pub struct QuestionOption {
    pub label: String,
    pub description: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Elicitation {
    pub thread_id: String,
    pub server_name: String,
    #[serde(rename = "_meta")]
    pub meta: ElicitationMeta,
    #[serde(rename = ".prompt")]
    pub prompt: ElicitationPrompt,
}

/// The part of an elicitation that is MCP's own, and which both dialects turn into a card alike.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ElicitationPrompt {
    message: String,
    title: String,
    description: String,
    #[serde(deserialize_with = "or_none")]
    url: Option<String>,
    requested_schema: Value,
}

/// Codex asks about an MCP tool call with an elicitation. The schema leaves these fields open.
#[derive(Deserialize)]
pub struct ElicitationMeta {
    pub codex_approval_kind: ApprovalKind,
    pub tool_name: String,
    pub tool_description: String,
    pub tool_params: Value,
    /// The scopes on offer are either a list or a single one.
    pub persist: (Vec<Optional<Persist>>, Optional<Persist>),
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalKind {
    McpToolCall,
    #[serde(other)]
    Unknown,
}
