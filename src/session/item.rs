//! A transcript is a sequence of parts: each item's head, followed by the segments of its text.

use serde::{Deserialize, Serialize};

use super::Decision;
use super::segment::{Format, Segment};
use crate::diff::FileDiff;

/// Part 0 is the item's head; its segments count from 1.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Position {
    pub item: u32,
    pub part: u32,
}

impl Position {
    pub const END: Position = Position { item: u32::MAX, part: u32::MAX };

    pub fn head(item: u32) -> Position {
        Position { item, part: 0 }
    }

    pub fn successor(self) -> Position {
        Position { part: self.part.saturating_add(1), ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Head(Box<Item>),
    Text(Segment),
}

/// The whole new content of one part, so that live changes and pages of history are one thing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub at: Position,
    pub part: Part,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub body: Body,
    pub at: jiff::Timestamp,
    /// The sub-agent that it comes from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The number of its last part.
    pub segments: u32,
    /// How many segments after the first [`Item::KEPT`] were dropped.
    #[serde(default)]
    pub cut: u32,
}

impl Item {
    /// How many segments of a tool's output stay at each end.
    pub const KEPT: u32 = 32;

    pub fn has_part(&self, part: u32) -> bool {
        part <= self.segments && !(Item::KEPT + 1..=Item::KEPT + self.cut).contains(&part)
    }

    /// Whether the dropped segments lie just before this part.
    pub fn follows_cut(&self, part: u32) -> bool {
        self.cut > 0 && part == Item::KEPT + self.cut + 1
    }

    pub fn format(&self) -> Format {
        match self.body {
            Body::Prose(Prose::Message | Prose::Reasoning) => Format::Markdown,
            Body::Tool(_) => Format::Terminal,
            _ => Format::Plain,
        }
    }

    /// The words of the head itself, for search.
    pub fn caption(&self) -> String {
        match &self.body {
            Body::Prose(_) => String::new(),
            Body::Tool(tool) => tool.title.clone(),
            Body::Plan(steps) => steps.iter().map(|step| format!("{}\n", step.text)).collect(),
            Body::Notice { text, .. } => text.clone(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    Prose(Prose),
    /// The item's text is the tool's output.
    Tool(Tool),
    Plan(Vec<Step>),
    Notice {
        level: Level,
        text: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Prose {
    Prompt,
    Message,
    Reasoning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub text: String,
    pub status: StepStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    Pending,
    Active,
    Done,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tool {
    pub kind: ToolKind,
    pub title: String,
    pub status: ToolStatus,
    /// Arguments that the title does not show.
    pub input: Option<String>,
    pub exit_code: Option<i64>,
    pub millis: Option<u64>,
    pub diffs: Vec<FileDiff>,
    pub decision: Option<Decision>,
    /// The call ran with no accepted request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unasked: Option<Unasked>,
    /// The user has typed this command, and wants to read its output.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_typed: bool,
    /// watchdeck ran it for the user, and the agent knows nothing of it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_users: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unasked {
    /// The agent's profile expects such a read, so it is not counted against the session.
    PlainRead,
    /// The user chose the mode `sandbox`, so it is counted and no alarm.
    Sandboxed,
    /// The session runs in its own terminal, under settings that are not ours to vouch for.
    Outside,
    Counted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    Run,
    Edit,
    Read,
    Search,
    Fetch,
    Mcp,
    Agent,
    #[default]
    Other,
}

impl ToolKind {
    pub fn verb(self) -> &'static str {
        match self {
            ToolKind::Run => "run",
            ToolKind::Edit => "edit",
            ToolKind::Read => "read",
            ToolKind::Search => "find",
            ToolKind::Fetch => "fetch",
            ToolKind::Mcp => "mcp",
            ToolKind::Agent => "agent",
            ToolKind::Other => "tool",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolStatus {
    #[default]
    Running,
    /// It waits for an answer.
    Asking,
    Done,
    Failed,
    Declined,
    /// Its turn or its process ended first.
    Abandoned,
}

impl ToolStatus {
    pub fn is_open(self) -> bool {
        matches!(self, ToolStatus::Running | ToolStatus::Asking)
    }

    pub fn word(self) -> &'static str {
        match self {
            ToolStatus::Running => "running",
            ToolStatus::Asking => "waiting",
            ToolStatus::Done => "done",
            ToolStatus::Failed => "failed",
            ToolStatus::Declined => "declined",
            ToolStatus::Abandoned => "unfinished",
        }
    }
}
