//! What is stored of a session. A change to these types is a change of the journal's format,
//! unless it only adds a field that has a default.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::conduct::StoredConduct;
use super::lineage::{StoredLineage, TurnPlace};
use super::outside::Outside;
use super::queue::QueuedPrompt;
use super::quota::Cut;
use super::settings::StoredSettings;
use super::spend::StoredSpend;
use super::turn::TurnLog;
use super::workspace::StoredWorkspace;
use crate::agent::Purpose;
use crate::rules::Rule;
use crate::session::{Context, SessionId, State};
use crate::worktree::Turn;

/// The record is rewritten when it changes, so nothing in it grows with a session's turns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub identity: Identity,
    /// A live state in a record that is read back means that the hub died.
    pub state: State,
    pub failure: Option<String>,
    /// How many items the transcript has.
    pub items: u32,
    pub conversation: Conversation,
    pub settings: StoredSettings,
    pub turns: TurnLog,
    pub turn_started_at: Option<Timestamp>,
    pub rules: Vec<Rule>,
    pub conduct: StoredConduct,
    pub spend: StoredSpend,
    pub cut_by_quota: Option<Cut>,
    pub workspace: StoredWorkspace,
    pub outside: Outside,
    pub lineage: StoredLineage,
}

impl Record {
    /// Whether a tool call may have been running when this was stored.
    pub fn was_at_work(&self) -> bool {
        let check = self.workspace.work.check.as_ref();
        self.state.is_live() || check.is_some_and(|check| check.passed.is_none())
    }
}

/// A session's lists, which are stored an entry at a time. Each entry has its number.
#[derive(Default)]
pub struct Lists {
    pub queue: Vec<(u32, QueuedPrompt)>,
    pub checkpointed_turns: Vec<(u32, Turn)>,
    pub unrecorded_turns: Vec<(u32, ())>,
    pub context_history: Vec<(u32, Option<Context>)>,
    pub turn_places: Vec<(u32, TurnPlace)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    pub id: SessionId,
    /// Its number on the deck, or 0 while it has none.
    pub number: u32,
    pub name: String,
    /// The topic is the agent's title for the session, or the start of its first prompt.
    pub topic: String,
    pub agent: String,
    pub agent_args: Vec<String>,
    pub cwd: PathBuf,
    pub branch: Option<String>,
    pub created_at: Timestamp,
    /// The session has a place on the deck.
    pub open: bool,
    /// It reviews this session's changes, and may only read.
    pub reviews: Option<SessionId>,
}

/// The agent's side of a session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    pub thread: Option<String>,
    pub origin: ConversationOrigin,
    /// The user named the thread, so another session may have it too.
    pub is_adopted: bool,
    pub resumable: bool,
    pub agent_version: Option<String>,
    /// The agent to offer if this one fails.
    pub fallback: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConversationOrigin {
    /// The thread has had no turn, and agents cannot resume such a thread.
    #[default]
    Unused,
    /// The conversation began elsewhere, and its history is not in the transcript yet.
    Elsewhere,
    /// The transcript holds the conversation.
    Here,
}

impl Conversation {
    pub fn has_history(&self) -> bool {
        self.origin == ConversationOrigin::Here
    }

    /// Whether a new process would lose what the agent knows.
    pub fn is_bound_to_process(&self) -> bool {
        self.has_history() && !self.resumable
    }

    pub fn purpose(&self) -> Purpose {
        match (self.thread.clone(), self.origin) {
            (Some(thread), ConversationOrigin::Elsewhere) => Purpose::Adopt(thread),
            (Some(thread), ConversationOrigin::Here) => Purpose::Resume(thread),
            _ => Purpose::New,
        }
    }
}
