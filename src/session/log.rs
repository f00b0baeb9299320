//! What the journal keeps of the past: requests, decisions, numbered events and search hits.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Approval, Ask, Decision, Position, Provenance, SessionId, State, ToolKind, Verdict};
use crate::cost::{Source, Standing, Tokens};
use crate::diff;

/// A request as it was put to the user.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shown {
    pub id: String,
    pub session: String,
    /// The first release stored no revision.
    #[serde(default)]
    pub revision: u32,
    pub kind: String,
    pub title: String,
    pub command: Option<String>,
    pub diff: Option<String>,
    /// The weakest check of its diffs: `disk`, `stale`, `mismatch` or `unchecked`.
    pub check: Option<diff::Check>,
    pub detail: Option<String>,
    pub reason: Option<String>,
    pub warnings: Vec<String>,
    pub options: Vec<String>,
    pub asked_at: Timestamp,
    #[serde(default)]
    pub source: Provenance,
}

impl From<&Approval> for Shown {
    fn from(approval: &Approval) -> Shown {
        let (command, detail) = match &approval.ask {
            Ask::Command { command, cwd } => {
                (Some(command.clone()), cwd.as_ref().map(|cwd| format!("in {cwd}")))
            }
            Ask::Edit { .. } => (None, None),
            Ask::Mcp { detail, .. } | Ask::Plan(detail) | Ask::Other { detail } => {
                (None, Some(detail.clone()))
            }
            Ask::Question(form) => (None, Some(form.summary())),
        };
        let checks = approval.diffs.iter().map(|file| file.check);
        Shown {
            id: approval.id.to_string(),
            session: approval.session.to_string(),
            revision: approval.revision,
            kind: approval.ask.kind().into(),
            title: approval.title.clone(),
            command,
            diff: (!approval.diffs.is_empty()).then(|| diff::unified(&approval.diffs)),
            check: checks
                .max_by_key(|check| (*check == diff::Check::Stale, *check != diff::Check::Disk)),
            detail,
            reason: approval.reason.clone(),
            warnings: approval.warnings.iter().map(ToString::to_string).collect(),
            options: approval.choices.iter().map(|choice| choice.label.clone()).collect(),
            asked_at: approval.asked_at,
            source: approval.source,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decided {
    pub shown: Shown,
    pub at: Timestamp,
    pub decision: Decision,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub session: SessionId,
    pub name: String,
    pub at: Position,
    pub excerpt: String,
    pub time: Option<Timestamp>,
}

/// One of the events that `watchdeck events` prints. Its JSON is public.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LoggedEvent {
    pub at: Timestamp,
    pub session: String,
    /// A usage event has a `source` of its own.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub outside: bool,
    #[serde(flatten)]
    pub occurrence: Occurrence,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Occurrence {
    State {
        state: State,
    },
    Prompt {
        turn: u32,
        text: String,
    },
    Turn {
        turn: u32,
        outcome: &'static str,
        error: Option<String>,
    },
    Usage {
        model: Option<String>,
        tokens: Tokens,
        usd: Option<f64>,
        source: Source,
    },
    Request {
        id: String,
        kind: &'static str,
        title: String,
    },
    Decision {
        id: String,
        decision: Verdict,
        by: String,
    },
    /// A command or an edit ran with no accepted request. A plain read is not `counted`.
    Unasked {
        kind: ToolKind,
        title: String,
        counted: bool,
    },
    /// A deny rule matches what ran unasked.
    Denied {
        title: String,
        rule: String,
    },
    Budget {
        budget: BudgetKind,
        standing: Standing,
    },
    Undo {
        turn: u32,
    },
    Redo {
        turn: u32,
    },
    /// Part of the session's changes was reverted, or with `redo` put back.
    Revert {
        files: String,
        redo: bool,
    },
    /// The session went back to before this turn.
    Rewind {
        turn: u32,
    },
    Commit {
        commit: String,
    },
    PullRequest {
        url: String,
    },
    Merge {
        into: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BudgetKind {
    Session,
    Daily,
    Quota,
}
