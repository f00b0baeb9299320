//! What Codex tells us unasked.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;

use super::calls::CollaborationKind;
use super::items::{FileChange, Item, Turn, TurnError};
use super::lenient::{Optional, Reader, or_none, read_method};
use super::replies::{Approvals, Sandbox};

/// The notifications that carry a piece of text. They are nearly all of the traffic, so they are
/// read straight from the line and borrow from it.
#[derive(Deserialize)]
pub enum Streamed<'a> {
    #[serde(rename = "item/agentMessage/delta", borrow)]
    Message(Delta<'a>),
    #[serde(rename = "item/plan/delta")]
    Plan(Delta<'a>),
    #[serde(rename = "item/reasoning/summaryTextDelta")]
    ReasoningSummary(Delta<'a>),
    #[serde(rename = "item/reasoning/textDelta")]
    Reasoning(Delta<'a>),
    #[serde(rename = "item/commandExecution/outputDelta")]
    CommandOutput(Delta<'a>),
    #[serde(rename = "item/fileChange/outputDelta")]
    FileChangeOutput(Delta<'a>),
    #[serde(rename = "item/mcpToolCall/progress")]
    Progress(Progress),
    #[serde(other)]
    Unknown,
}

impl<'a> Streamed<'a> {
    /// Reads params that are as they should be. Those of any other method are not looked at.
    pub fn read_strictly(method: &str, params: &'a str) -> serde_json::Result<Streamed<'a>> {
        read_method(method, &mut serde_json::Deserializer::from_str(params))
    }

    pub fn read(method: &str, params: &'a Value) -> Streamed<'a> {
        read_method(method, Reader::new(params)).unwrap_or(Streamed::Unknown)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Delta<'a> {
    #[serde(default, borrow)]
    pub thread_id: Cow<'a, str>,
    #[serde(borrow)]
    pub item_id: Cow<'a, str>,
    #[serde(borrow)]
    pub delta: Cow<'a, str>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    pub thread_id: String,
    pub item_id: String,
    pub message: String,
}

#[derive(Deserialize)]
#[serde(rename_all_fields = "camelCase")]
pub enum Notification {
    #[serde(rename = "item/started")]
    ItemStarted { thread_id: String, item: Item },
    #[serde(rename = "item/completed")]
    ItemCompleted { thread_id: String, item: Item },
    #[serde(rename = "item/fileChange/patchUpdated")]
    PatchUpdated { item_id: String, changes: Vec<FileChange> },
    #[serde(rename = "item/reasoning/summaryPartAdded")]
    SummaryPartAdded {
        thread_id: String,
        item_id: String,
        #[serde(deserialize_with = "or_none")]
        summary_index: Option<i64>,
    },
    #[serde(rename = "serverRequest/resolved")]
    RequestResolved { request_id: Value },
    #[serde(rename = "thread/tokenUsage/updated")]
    TokenUsage { thread_id: String, turn_id: String, token_usage: TokenUsage },
    #[serde(rename = "account/rateLimits/updated")]
    RateLimits { rate_limits: RateLimits },
    #[serde(rename = "turn/started")]
    TurnStarted { thread_id: String, turn: Turn },
    #[serde(rename = "turn/completed")]
    TurnCompleted { thread_id: String, turn: Turn },
    #[serde(rename = "error")]
    Error { thread_id: String, error: TurnError, will_retry: bool },
    #[serde(rename = "turn/plan/updated")]
    PlanUpdated { thread_id: String, plan: Vec<PlanStep> },
    #[serde(rename = "model/rerouted")]
    ModelRerouted { thread_id: String, to_model: String },
    #[serde(rename = "thread/name/updated")]
    ThreadNamed { thread_id: String, thread_name: String },
    #[serde(rename = "warning")]
    Warning { message: String },
    #[serde(rename = "guardianWarning")]
    GuardianWarning { message: String },
    #[serde(rename = "configWarning")]
    ConfigWarning { summary: String, details: String },
    #[serde(rename = "mcpServer/startupStatus/updated")]
    McpServerStatus { name: String, status: McpServerStatus, error: String },
    #[serde(rename = "deprecationNotice")]
    Deprecation { summary: String, details: String },
    #[serde(rename = "hook/completed")]
    HookCompleted { run: HookRun },
    #[serde(rename = "model/verification")]
    ModelVerification { verifications: Vec<String> },
    #[serde(rename = "model/safetyBuffering/updated")]
    SafetyBuffering { show_buffering_ui: bool },
    #[serde(rename = "modelProvider/authRecoveryStarted")]
    AuthRecoveryStarted { message: String },
    #[serde(rename = "modelProvider/authRecoveryCompleted")]
    AuthRecoveryCompleted { message: String },
    #[serde(rename = "item/commandExecution/terminalInteraction")]
    TerminalInteraction { item_id: String, stdin: String },
    #[serde(rename = "thread/settings/updated")]
    SettingsUpdated { thread_id: String, thread_settings: ThreadSettings },
    #[serde(rename = "thread/closed")]
    ThreadClosed { thread_id: String },
    #[serde(rename = "thread/started")]
    ThreadStarted,
    #[serde(rename = "thread/status/changed")]
    ThreadStatusChanged { thread_id: String, status: ThreadStatus },
    #[serde(rename = "thread/readState/changed")]
    ReadStateChanged,
    #[serde(rename = "turn/diff/updated")]
    TurnDiffUpdated,
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
pub struct ThreadStatus {
    #[serde(rename = "type")]
    pub kind: ThreadStatusKind,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ThreadStatusKind {
    Active,
    NotLoaded,
    #[serde(other)]
    Unknown,
}

impl Notification {
    pub fn read(method: &str, params: &Value) -> Notification {
        read_method(method, Reader::new(params)).unwrap_or(Notification::Unknown)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenUsage {
    #[serde(deserialize_with = "or_none")]
    pub total: Option<TokenCounts>,
    pub last: TokenCounts,
    pub model_context_window: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenCounts {
    pub input_tokens: u64,
    pub cached_input_tokens: u64,
    pub cache_write_input_tokens: u64,
    pub output_tokens: u64,
    pub reasoning_output_tokens: u64,
    #[serde(deserialize_with = "or_none")]
    pub total_tokens: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RateLimits {
    #[serde(deserialize_with = "or_none")]
    pub limit_id: Option<String>,
    pub primary: RateWindow,
    pub secondary: RateWindow,
    pub credits: Credits,
    #[serde(deserialize_with = "or_none")]
    pub rate_limit_reached_type: Option<LimitKind>,
}

#[derive(Deserialize)]
pub struct Credits {
    pub balance: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LimitKind {
    WorkspaceOwnerCreditsDepleted,
    WorkspaceMemberCreditsDepleted,
    WorkspaceOwnerUsageLimitReached,
    WorkspaceMemberUsageLimitReached,
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RateWindow {
    #[serde(deserialize_with = "or_none")]
    pub used_percent: Option<f64>,
    #[serde(deserialize_with = "or_none")]
    pub window_duration_mins: Option<u64>,
    #[serde(deserialize_with = "or_none")]
    pub resets_at: Option<i64>,
}

#[derive(Deserialize)]
pub struct PlanStep {
    pub step: String,
    pub status: PlanStepStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PlanStepStatus {
    Pending,
    InProgress,
    Completed,
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum McpServerStatus {
    Failed,
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ThreadSettings {
    pub model: String,
    pub effort: String,
    pub service_tier: String,
    #[serde(rename = ".approvals")]
    pub approvals: Approvals,
    pub sandbox_policy: Sandbox,
    pub collaboration_mode: Collaboration,
}

#[derive(Deserialize)]
pub struct Collaboration {
    pub mode: Optional<CollaborationKind>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HookRun {
    pub event_name: String,
    pub status: HookStatus,
    pub entries: Vec<HookEntry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HookStatus {
    Failed,
    Blocked,
    Stopped,
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
pub struct HookEntry {
    pub kind: HookEntryKind,
    pub text: String,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HookEntryKind {
    /// The text is meant for the model alone.
    Context,
    #[serde(other)]
    Unknown,
}
