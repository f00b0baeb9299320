//! Requests for approval, their answers, and the record of who decided.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Form, SessionId};
use crate::diff::{Edit, FileDiff};
use crate::rules::Pattern;

/// Ours, and never used twice: agents reuse theirs.
pub type ApprovalId = u32;

/// A request as the agent made it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    /// Names the request between one process's dialect and the hub.
    pub key: u64,
    /// The key of the tool call that it is about.
    pub tool: Option<String>,
    pub by: Option<String>,
    pub title: String,
    pub reason: Option<String>,
    pub ask: Ask,
    pub edits: Vec<Edit>,
    pub choices: Vec<Choice>,
    /// What accepting grants beyond the command or the edits. No rule allows such a request.
    pub also_grants: Option<String>,
    /// It calls a tool that a trusted MCP server marks as read-only.
    pub is_trusted_read: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ask {
    Command {
        command: String,
        cwd: Option<String>,
    },
    /// `paths` has every file that is touched, also where no diff was sent.
    Edit {
        paths: Vec<String>,
    },
    Mcp {
        server: String,
        tool: String,
        detail: String,
    },
    Question(Form),
    Other {
        detail: String,
    },
}

impl Default for Ask {
    fn default() -> Ask {
        Ask::Other { detail: String::new() }
    }
}

impl Ask {
    pub fn kind(&self) -> &'static str {
        match self {
            Ask::Command { .. } => "command",
            Ask::Edit { .. } => "edit",
            Ask::Mcp { .. } => "mcp",
            Ask::Question(_) => "question",
            Ask::Other { .. } => "other",
        }
    }
}

/// One of the agent's own options.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub label: String,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    AllowOnce,
    /// Allows more than this once, or does something that we do not know.
    AllowMore,
    DeclineOnce,
    DeclineMore,
}

/// A request as the user sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub id: ApprovalId,
    pub session: SessionId,
    /// Rises when what is shown changes. An accept counts only for the revision that was seen.
    pub revision: u32,
    pub asked_at: Timestamp,
    pub by: Option<String>,
    pub title: String,
    pub reason: Option<String>,
    pub ask: Ask,
    pub diffs: Vec<FileDiff>,
    pub choices: Vec<Choice>,
    pub warnings: Vec<String>,
    /// Rules that would allow it.
    pub suggestions: Vec<Pattern>,
}

impl Approval {
    /// The option that a plain accept means. Among several, only the user may choose.
    pub fn once(&self) -> Option<usize> {
        let allows_once = |&index: &usize| self.choices[index].effect == Effect::AllowOnce;
        let mut found = (0..self.choices.len()).filter(allows_once);
        found.next().filter(|_| found.next().is_none())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// An index into the request's choices.
    Choose(usize),
    Form(Map<String, Value>),
    Decline,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub allowed: bool,
    /// The answer in words: the option's label, or "declined".
    pub answer: String,
    pub by: Decider,
    pub note: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decider {
    Deck,
    CommandLine,
    /// The rules that decided, as they are written.
    Rule(String),
    EditsMode,
    TrustedServer,
    /// The `--approve` setting of a run with no screen.
    Run(String),
    /// Nobody answered before the request ended.
    Nobody,
}

impl fmt::Display for Decider {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Decider::Deck => write!(out, "you"),
            Decider::CommandLine => write!(out, "the command line"),
            Decider::Rule(rule) => write!(out, "rule {rule}"),
            Decider::EditsMode => write!(out, "edits mode"),
            Decider::TrustedServer => write!(out, "a trusted server's read-only hint"),
            Decider::Run(policy) => write!(out, "--approve {policy}"),
            Decider::Nobody => write!(out, "nobody"),
        }
    }
}

impl Decision {
    pub fn withdrawn() -> Decision {
        Decision { allowed: false, answer: "withdrawn".into(), by: Decider::Nobody, note: None }
    }

    pub fn verdict(&self) -> &'static str {
        match (self.allowed, &self.by) {
            (true, _) => "accepted",
            (false, Decider::Nobody) => "withdrawn",
            (false, _) => "declined",
        }
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.verdict())?;
        if self.by != Decider::Nobody {
            write!(out, " by {}", self.by)?;
        }
        self.note.as_ref().map_or(Ok(()), |note| write!(out, ": {note}"))
    }
}
