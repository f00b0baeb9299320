//! Turns and their items, which come in notifications and in replies.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::lenient::or_none;

#[derive(Default, Deserialize)]
pub struct Turn {
    pub id: String,
    pub status: TurnStatus,
    pub error: TurnError,
    pub items: Vec<Item>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TurnStatus {
    InProgress,
    Completed,
    Interrupted,
    Failed,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnError {
    pub message: String,
    pub additional_details: String,
    pub misalignment: Misalignment,
    /// The info is either a word, or an object whose one key holds details.
    codex_error_info: (ErrorWord, BTreeMap<String, ErrorDetails>),
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Misalignment {
    pub detailed_explanation: String,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
enum ErrorWord {
    Unauthorized,
    UsageLimitExceeded,
    SessionBudgetExceeded,
    ApiKeySpendLimitExceeded,
    ProjectSpendLimitExceeded,
    OrganizationSpendLimitExceeded,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ErrorDetails {
    http_status_code: u64,
}

impl TurnError {
    /// Whether a limit or signing in is the cause, so that the next turn would fail too.
    pub fn blocks_turns(&self) -> bool {
        self.codex_error_info.0 != ErrorWord::Unknown || self.is_unauthorized()
    }

    pub fn is_unauthorized(&self) -> bool {
        let (word, details) = &self.codex_error_info;
        *word == ErrorWord::Unauthorized
            || details.values().any(|details| details.http_status_code == 401)
    }
}

#[derive(Deserialize)]
pub struct Item {
    pub id: String,
    pub status: ItemStatus,
    #[serde(rename = "completedAtMs", deserialize_with = "or_none")]
    pub completed_at_ms: Option<i64>,
    #[serde(rename = ".kind")]
    pub kind: ItemKind,
    #[serde(rename = ".tool")]
    pub tool: ToolFields,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ItemStatus {
    InProgress,
    Completed,
    Declined,
    Failed,
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ItemKind {
    UserMessage {
        content: Vec<Block>,
    },
    AgentMessage {
        text: String,
        questions: Vec<AsyncQuestion>,
    },
    Plan {
        text: String,
    },
    Reasoning {
        summary: Vec<String>,
        content: Vec<String>,
    },
    HookPrompt {
        fragments: Vec<HookFragment>,
    },
    ContextCompaction,
    EnteredReviewMode {
        review: String,
    },
    ExitedReviewMode,
    SubAgentActivity(SubAgentActivity),
    CommandExecution {
        command: String,
        cwd: String,
        source: CommandSource,
    },
    FileChange {
        changes: Vec<FileChange>,
    },
    McpToolCall {
        server: String,
        tool: String,
    },
    DynamicToolCall {
        tool: String,
    },
    FunctionCallOutput {
        name: String,
    },
    CollabAgentToolCall {
        tool: String,
    },
    WebSearch {
        query: String,
        action: WebAction,
    },
    ImageView {
        path: String,
    },
    ImageGeneration {
        saved_path: String,
    },
    #[serde(other)]
    Unknown,
}

/// A question that the model asks without waiting for the answer.
#[derive(Deserialize)]
pub struct AsyncQuestion {
    pub title: String,
    pub options: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CommandSource {
    /// The command needs an approval, and has no process yet.
    Agent,
    /// The command has been given a process.
    UnifiedExecStartup,
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
pub struct WebAction {
    pub url: String,
}

/// The fields that tool calls share. Any item is read for them, so that a new kind still shows.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolFields {
    #[serde(rename = "type")]
    pub type_name: String,
    pub arguments: Value,
    pub prompt: String,
    pub revised_prompt: String,
    #[serde(deserialize_with = "or_none")]
    pub process_id: Option<String>,
    #[serde(deserialize_with = "or_none")]
    pub exit_code: Option<i64>,
    #[serde(deserialize_with = "or_none")]
    pub duration_ms: Option<u64>,
    pub aggregated_output: String,
    pub error: ToolError,
    pub result: ToolResult,
    pub content_items: Vec<Block>,
    /// The output is either text or blocks.
    pub output: (String, Vec<Block>),
}

#[derive(Deserialize)]
pub struct ToolError {
    pub message: String,
}

#[derive(Deserialize)]
pub struct ToolResult {
    pub content: Vec<Block>,
}

#[derive(Deserialize)]
pub struct Block {
    #[serde(rename = "type")]
    pub type_name: String,
    pub text: String,
}

#[derive(Deserialize)]
pub struct HookFragment {
    pub text: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SubAgentActivity {
    pub agent_thread_id: String,
    pub agent_path: String,
    pub model: String,
}

#[derive(Deserialize)]
pub struct FileChange {
    pub path: String,
    pub kind: Operation,
    pub diff: String,
}

#[derive(Deserialize)]
pub struct Operation {
    #[serde(rename = "type")]
    pub kind: OperationKind,
    pub move_path: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum OperationKind {
    Add,
    Delete,
    Update,
    #[serde(other)]
    Unknown,
}
