//! The results of our calls.

use serde::Deserialize;
use serde_json::Value;

use super::calls::{ApprovalPolicy, Reviewer, SandboxKind};
use super::items::Turn;
use super::lenient::{Optional, WithJson, or_none};
use crate::rpc::Fault;

/// Whether a resume failed because the thread's provider is not in this Codex's config.
pub fn is_provider_missing(fault: &Fault) -> bool {
    fault.data.as_ref().is_some_and(|data| data["type"] == "modelProviderNotConfigured")
}

/// Whether Codex was too busy to take a call, so that it can be made again.
pub fn is_overloaded(fault: &Fault) -> bool {
    fault.code == -32001
}

/// Whether this Codex lacks the method. Every refusal has one code, so only the words tell.
pub fn is_unknown_method(fault: &Fault) -> bool {
    fault.code == Fault::METHOD_NOT_FOUND || fault.message.contains("unknown variant")
}

pub fn is_file_missing(fault: &Fault) -> bool {
    fault.message.ends_with("(os error 2)")
}

/// A reply of which we read nothing.
#[derive(Default, Deserialize)]
pub struct Ignored {}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerInfo {
    pub user_agent: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AccountStatus {
    pub account: Value,
    pub requires_openai_auth: bool,
}

#[derive(Default, Deserialize)]
pub struct ConfigReply {
    #[serde(deserialize_with = "or_none")]
    pub config: Option<Config>,
    pub layers: Vec<ConfigLayer>,
}

#[derive(Deserialize)]
pub struct ConfigLayer {
    pub name: LayerSource,
}

/// A layer has a file or a folder, unless it is not on disk.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LayerSource {
    pub file: String,
    pub dot_codex_folder: String,
}

#[derive(Default, Deserialize)]
pub struct Folder {
    #[serde(deserialize_with = "or_none")]
    pub entries: Option<Vec<FolderEntry>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FolderEntry {
    pub file_name: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct File {
    #[serde(deserialize_with = "or_none")]
    pub data_base64: Option<String>,
}

#[derive(Deserialize)]
pub struct Config {
    pub model: String,
    pub model_provider: String,
    pub sandbox_workspace_write: WorkspaceWrite,
}

#[derive(Clone, Default, Deserialize)]
pub struct WorkspaceWrite {
    pub writable_roots: Vec<String>,
    pub network_access: bool,
    pub exclude_slash_tmp: bool,
    pub exclude_tmpdir_env_var: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelPage {
    pub data: Vec<Model>,
    #[serde(deserialize_with = "or_none")]
    pub next_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Model {
    pub model: String,
    pub display_name: String,
    pub description: String,
    pub hidden: bool,
    pub default_reasoning_effort: String,
    pub supported_reasoning_efforts: Vec<Effort>,
    #[serde(deserialize_with = "or_none")]
    pub input_modalities: Option<Vec<Modality>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Effort {
    pub reasoning_effort: String,
    pub description: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Modality {
    Image,
    #[serde(other)]
    Unknown,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenedThread {
    pub thread: Thread,
    pub model: String,
    pub model_provider: String,
    pub reasoning_effort: String,
    pub service_tier: String,
    #[serde(rename = ".approvals")]
    pub approvals: Approvals,
    pub sandbox: Sandbox,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Approvals {
    pub approval_policy: WithJson<Optional<ApprovalPolicy>>,
    pub approvals_reviewer: WithJson<Optional<Reviewer>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sandbox {
    #[serde(rename = "type")]
    pub kind: WithJson<Optional<SandboxKind>>,
    pub network_access: Value,
    pub exclude_slash_tmp: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Executed {
    #[serde(deserialize_with = "or_none")]
    pub exit_code: Option<i64>,
    pub stderr: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Thread {
    pub id: String,
    pub name: String,
    pub preview: String,
    #[serde(deserialize_with = "or_none")]
    pub updated_at: Option<i64>,
    pub turns: Vec<Turn>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ThreadPage {
    pub data: Vec<Thread>,
    #[serde(deserialize_with = "or_none")]
    pub next_cursor: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnPage {
    pub data: Vec<Turn>,
    #[serde(deserialize_with = "or_none")]
    pub next_cursor: Option<String>,
}

#[derive(Default, Deserialize)]
pub struct StartedTurn {
    pub turn: Turn,
}
