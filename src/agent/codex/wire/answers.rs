//! The results with which we answer Codex's requests.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct Decided<D> {
    pub decision: D,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub enum CommandDecision {
    Accept,
    AcceptForSession,
    AcceptWithExecpolicyAmendment { execpolicy_amendment: Vec<String> },
    ApplyNetworkPolicyAmendment { network_policy_amendment: NetworkRule },
    Decline,
    Cancel,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub enum EditDecision {
    Accept,
    AcceptForSession,
    Decline,
    Cancel,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "snake_case")]
pub enum LegacyDecision {
    Approved,
    ApprovedForSession,
    Denied { rejection: String },
    Abort,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct NetworkRule {
    pub action: NetworkAction,
    pub host: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum NetworkAction {
    Allow,
    Deny,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct Grant {
    pub permissions: Map<String, Value>,
    pub scope: GrantScope,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub enum GrantScope {
    Turn,
    Session,
}

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct Answers {
    /// The answers, by the id of their question.
    pub answers: BTreeMap<String, QuestionAnswer>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct QuestionAnswer {
    pub answers: Vec<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct Elicited {
    pub action: ElicitationAction,
    pub content: Option<Map<String, Value>>,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<ElicitedMeta>,
}

impl Elicited {
    pub const DECLINE: Elicited =
        Elicited { action: ElicitationAction::Decline, content: None, meta: None };
    pub const CANCEL: Elicited =
        Elicited { action: ElicitationAction::Cancel, content: None, meta: None };

    pub fn accept(content: Map<String, Value>, persist: Option<Persist>) -> Elicited {
        let meta = persist.map(|persist| ElicitedMeta { persist });
        Elicited { action: ElicitationAction::Accept, content: Some(content), meta }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub enum ElicitationAction {
    Accept,
    Decline,
    Cancel,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct ElicitedMeta {
    pub persist: Persist,
}

/// How long Codex remembers that an MCP tool was accepted.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Persist {
    Session,
    Always,
}
