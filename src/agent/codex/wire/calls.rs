//! The calls that we make, and their params.

use serde::de::DeserializeOwned;
use serde::ser::SerializeSeq;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use super::{lenient, replies};

/// The notification that follows the reply to `initialize`. It has no params.
pub const INITIALIZED: &str = "initialized";

/// The params of a call, which name its method and its reply.
pub trait Params: Serialize {
    const METHOD: &str;
    type Reply: DeserializeOwned + Default;

    fn reply(result: &Value) -> Self::Reply {
        lenient::read(result)
    }
}

macro_rules! calls {
    ($($method:literal: $params:ident => $reply:ident,)+) => {
        $(impl Params for $params {
            const METHOD: &str = $method;
            type Reply = replies::$reply;
        })+

        #[cfg(test)]
        pub(super) fn check_all(check: &mut super::check::Check) {
            $(check.call::<$params>();)+
        }
    };
}

calls! {
    "initialize": Initialize => ServerInfo,
    "account/read": ReadAccount => AccountStatus,
    "config/read": ReadConfig => ConfigReply,
    "command/exec": Execute => Executed,
    "fs/readDirectory": ReadFolder => Folder,
    "fs/readFile": ReadFile => File,
    "model/list": ListModels => ModelPage,
    "thread/list": ListThreads => ThreadPage,
    "thread/start": StartThread => OpenedThread,
    "thread/resume": ResumeThread => OpenedThread,
    "thread/resume": JoinThread => OpenedThread,
    "thread/unsubscribe": LeaveThread => Ignored,
    "thread/fork": ForkThread => OpenedThread,
    "thread/turns/list": ListTurns => TurnPage,
    "thread/settings/update": UpdateSettings => Ignored,
    "thread/compact/start": Compact => Ignored,
    "thread/backgroundTerminals/clean": EndCommands => Ignored,
    "review/start": StartReview => StartedTurn,
    "review/start": StartCustomReview => StartedTurn,
    "turn/start": StartTurn => StartedTurn,
    "turn/steer": SteerTurn => Ignored,
    "turn/interrupt": InterruptTurn => Ignored,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub struct Initialize {
    pub client_info: ClientInfo,
    pub capabilities: Capabilities,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct ClientInfo {
    pub name: String,
    pub version: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub struct Capabilities {
    pub experimental_api: bool,
    pub opt_out_notification_methods: Vec<Muted>,
}

/// A notification that we can do without.
#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub enum Muted {
    #[serde(rename = "turn/diff/updated")]
    TurnDiff,
    #[serde(rename = "item/agentMessage/delta")]
    Message,
    #[serde(rename = "item/plan/delta")]
    Plan,
    #[serde(rename = "item/reasoning/summaryTextDelta")]
    ReasoningSummary,
    #[serde(rename = "item/reasoning/summaryPartAdded")]
    SummaryPart,
    #[serde(rename = "item/reasoning/textDelta")]
    Reasoning,
    #[serde(rename = "item/commandExecution/outputDelta")]
    CommandOutput,
    #[serde(rename = "item/fileChange/outputDelta")]
    FileChangeOutput,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct ReadAccount {}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub struct ReadConfig {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    pub include_layers: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct ReadFolder {
    pub path: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct ReadFile {
    pub path: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct ListModels {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct ListThreads {
    pub cwd: String,
    pub limit: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ApprovalPolicy {
    Untrusted,
    OnRequest,
    Never,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reviewer {
    User,
}

/// The sandbox as it is named when a thread opens.
#[derive(Clone, Copy, Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "kebab-case")]
pub enum SandboxMode {
    ReadOnly,
}

/// The sandbox as it is named for a turn, and in replies.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SandboxKind {
    ReadOnly,
    WorkspaceWrite,
    DangerFullAccess,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub struct StartThread {
    pub cwd: String,
    pub approval_policy: ApprovalPolicy,
    pub approvals_reviewer: Reviewer,
    pub sandbox: SandboxMode,
    /// Values that override `config.toml`, by their dotted keys.
    pub config: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}

impl StartThread {
    /// The same settings, for a thread that exists.
    pub fn resume(self, thread_id: String, exclude_turns: bool) -> ResumeThread {
        let StartThread { cwd, approval_policy, approvals_reviewer, sandbox, config, model } = self;
        ResumeThread {
            thread_id,
            exclude_turns,
            cwd,
            approval_policy,
            approvals_reviewer,
            sandbox,
            config,
            model,
        }
    }
}

#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub struct ResumeThread {
    thread_id: String,
    exclude_turns: bool,
    cwd: String,
    approval_policy: ApprovalPolicy,
    approvals_reviewer: Reviewer,
    sandbox: SandboxMode,
    config: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,
}

impl ResumeThread {
    /// The same settings, for a copy of the thread, perhaps on another provider or up to a turn.
    pub fn fork(self, model_provider: Option<String>, last_turn_id: Option<String>) -> ForkThread {
        let ResumeThread {
            thread_id,
            exclude_turns,
            cwd,
            approval_policy,
            approvals_reviewer,
            sandbox,
            config,
            model,
            ..
        } = self;
        ForkThread {
            thread_id,
            exclude_turns,
            cwd,
            approval_policy,
            approvals_reviewer,
            sandbox,
            config,
            model,
            model_provider,
            last_turn_id,
        }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub struct ForkThread {
    thread_id: String,
    exclude_turns: bool,
    cwd: String,
    approval_policy: ApprovalPolicy,
    approvals_reviewer: Reviewer,
    sandbox: SandboxMode,
    config: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model_provider: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_turn_id: Option<String>,
}

/// Subscribes to a thread and leaves its settings alone.
#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub struct JoinThread {
    pub thread_id: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub struct LeaveThread {
    pub thread_id: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub struct ListTurns {
    pub thread_id: String,
    pub limit: u64,
    pub items_view: ItemsView,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub enum ItemsView {
    Full,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub struct Compact {
    pub thread_id: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub struct EndCommands {
    pub thread_id: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub struct StartReview {
    pub thread_id: String,
    pub target: UncommittedChanges,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(tag = "type", rename = "uncommittedChanges")]
pub struct UncommittedChanges {}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub struct StartCustomReview {
    pub thread_id: String,
    pub target: Instructions,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(tag = "type", rename = "custom")]
pub struct Instructions {
    pub instructions: String,
}

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub struct StartTurn {
    pub thread_id: String,
    pub input: Input,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_policy: Option<ApprovalPolicy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approvals_reviewer: Option<Reviewer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox_policy: Option<SandboxPolicy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collaboration_mode: Option<CollaborationMode>,
}

/// Changes a thread's settings for its later turns.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub struct UpdateSettings {
    pub thread_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_policy: Option<ApprovalPolicy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approvals_reviewer: Option<Reviewer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox_policy: Option<SandboxPolicy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collaboration_mode: Option<CollaborationMode>,
}

impl UpdateSettings {
    /// The same changes, made by the start of a turn.
    pub fn with_turn(self, input: Input) -> StartTurn {
        StartTurn {
            thread_id: self.thread_id,
            input,
            approval_policy: self.approval_policy,
            approvals_reviewer: self.approvals_reviewer,
            sandbox_policy: self.sandbox_policy,
            model: self.model,
            effort: self.effort,
            collaboration_mode: self.collaboration_mode,
        }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub struct Execute {
    pub command: Vec<String>,
    pub cwd: String,
    pub sandbox_policy: SandboxPolicy,
}

#[cfg_attr(test, derive(serde::Deserialize))]
pub enum SandboxPolicy {
    Plain(PlainSandbox),
    WorkspaceWrite(WritableSandbox),
}

/// Serde's own `untagged` would hide the variants from `check`.
impl Serialize for SandboxPolicy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            SandboxPolicy::Plain(sandbox) => sandbox.serialize(serializer),
            SandboxPolicy::WorkspaceWrite(sandbox) => sandbox.serialize(serializer),
        }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct PlainSandbox {
    #[serde(rename = "type")]
    pub kind: SandboxKind,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(tag = "type", rename = "workspaceWrite", rename_all = "camelCase")]
pub struct WritableSandbox {
    pub network_access: bool,
    pub exclude_slash_tmp: bool,
    pub exclude_tmpdir_env_var: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct CollaborationMode {
    pub mode: CollaborationKind,
    pub settings: CollaborationSettings,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CollaborationKind {
    Plan,
    Default,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct CollaborationSettings {
    pub model: String,
    pub reasoning_effort: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub struct SteerTurn {
    pub thread_id: String,
    pub expected_turn_id: String,
    pub input: Input,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(rename_all = "camelCase")]
pub struct InterruptTurn {
    pub thread_id: String,
    pub turn_id: String,
}

/// A prompt, which is sent as one list: the text, then each image.
#[derive(Default)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct Input {
    pub text: TextInput,
    pub images: Vec<ImageInput>,
}

impl Serialize for Input {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(Some(1 + self.images.len()))?;
        list.serialize_element(&self.text)?;
        for image in &self.images {
            list.serialize_element(image)?;
        }
        list.end()
    }
}

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(tag = "type", rename = "text")]
pub struct TextInput {
    pub text: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
#[serde(tag = "type", rename = "image")]
pub struct ImageInput {
    pub url: String,
}
