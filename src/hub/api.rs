//! The hub's boundary: commands in; headers, pages and changes out.
//! It is internal and version-checked. Scripts use the command line.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::agent::Streams;
use crate::config::{Env, Paths};
use crate::cost::{Budget, Query, Totals};
use crate::rpc::Json;
use crate::rules::Rule;
use crate::session::{
    Answer, Approval, ApprovalId, Change, Controls, Decider, Header, Position, SessionId,
};

/// Raise it with any change to this file's types. `status` and `shutdown` must never change,
/// because a newer client uses them on an older hub.
pub const PROTOCOL: u32 = 1;
pub const UPDATES: &str = "updates";

/// What a session takes from the client that asked for it. It is never stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub env: Env,
    pub folder: PathBuf,
    pub config: PathBuf,
}

impl Origin {
    pub fn here(paths: &Paths) -> Origin {
        let folder = std::env::current_dir().ok().filter(|folder| folder.to_str().is_some());
        Origin {
            env: std::env::vars_os().collect(),
            folder: folder.unwrap_or("/".into()),
            config: paths.config.clone(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NewSession {
    pub agent: String,
    /// Relative to the origin's folder, unless the agent is remote.
    pub cwd: Option<String>,
    pub name: Option<String>,
    pub settings: BTreeMap<String, String>,
    pub agent_args: Vec<String>,
    pub thread: Option<String>,
    pub prompt: Option<String>,
    pub budget: Budget,
    pub streams: Streams,
    /// With no user to ask, the hub answers every request by this.
    pub approve: Option<Approve>,
    /// It stops when the client that started it goes.
    pub tied: bool,
    pub worktree: bool,
    /// It is to be compared with this session, and with the others that name it.
    pub group: Option<SessionId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Undo {
    /// Without one, the latest that can be.
    pub turn: Option<u32>,
    /// Puts back what an undo took away.
    pub redo: bool,
    /// Otherwise it only tells what it would do.
    pub applies: bool,
}

/// What happened to a folder's files, or what would.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    /// The paths are relative to this.
    pub root: PathBuf,
    pub turn: Option<u32>,
    /// Every turn that has changes.
    pub turns: Vec<u32>,
    pub diffs: Vec<crate::diff::FileDiff>,
    /// What the diffs do not tell.
    pub remarks: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Approve {
    /// Accept what a rule allows, and decline the rest
    Rules,
    /// Accept all that no rule denies, and decline questions
    All,
    /// Decline everything
    None,
}

/// Each variant's comment names what it returns, if anything.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// [`Status`].
    Status {},
    /// Returns when every agent has ended.
    Shutdown {},
    /// Starts the [`Update`]s, with the present state.
    Attach {},
    /// Names the sessions whose text this client wants.
    Watch {
        sessions: Vec<SessionId>,
    },
    /// The page comes as an update, so that it is in order with the changes.
    Fetch {
        session: SessionId,
        around: Position,
    },
    /// One page of [`Change`]s.
    Read {
        session: SessionId,
        from: Position,
    },
    /// The [`Header`] of the session with this id or name.
    Find {
        name: String,
    },
    /// [`Header`]s.
    List {
        all: bool,
    },
    /// The [`Header`], once the session is neither starting nor working.
    Wait {
        session: SessionId,
    },
    /// Its header, once its agent has started or has failed to.
    WaitForStart {
        session: SessionId,
    },
    /// Hits.
    Search {
        text: String,
    },
    /// The nearest hit, if any.
    Seek {
        session: SessionId,
        text: String,
        from: Position,
        backward: bool,
    },
    /// One page of events. With `wait`, not before there is one.
    Events {
        after: i64,
        wait: bool,
    },
    /// [`Approval`]s, oldest first. `shows` says that they are printed for the user.
    Approvals {
        shows: bool,
    },
    /// One page of decisions.
    Decisions {
        from: ApprovalId,
    },
    /// The agent's stderr and our notes.
    Diagnostics {
        session: SessionId,
    },
    /// A statement.
    Spend(Query),
    /// How full the context was after each response, with `None` for a compaction.
    ContextHistory {
        session: SessionId,
    },
    /// Each rule that lasts for one session, with that session's id.
    SessionRules {},
    /// [`Changes`] of one turn, or of the whole session.
    Diff {
        session: SessionId,
        turn: Option<u32>,
    },
    /// The [`Header`], once its worktree is made or has failed to be.
    Housed {
        session: SessionId,
    },

    /// The [`Header`].
    New {
        session: Box<NewSession>,
        origin: Origin,
    },
    /// The agent's own conversations in a folder.
    Threads {
        agent: String,
        cwd: String,
        origin: Origin,
    },
    /// With an origin, a stopped session is resumed for it.
    Send {
        session: SessionId,
        text: String,
        steer: bool,
        wake: Option<Origin>,
    },
    /// The last queued prompt, if any, taken out of the queue.
    Unqueue {
        session: SessionId,
    },
    /// Returns when the turn has ended.
    Interrupt {
        session: SessionId,
    },
    /// Returns when no process is left. `close` also takes it off the deck.
    Stop {
        session: SessionId,
        close: bool,
    },
    /// The [`Header`], once it has started. `afresh` opens a new conversation.
    Resume {
        session: SessionId,
        origin: Origin,
        afresh: bool,
    },
    /// The [`Header`], once the other definition has started or failed.
    Switch {
        session: SessionId,
        agent: String,
        origin: Origin,
    },
    /// Puts a stored session on the deck, without starting it.
    Show {
        session: SessionId,
    },
    /// Why its worktree was kept, if it was.
    Remove {
        session: SessionId,
    },
    /// The [`Changes`] that it makes, or would make.
    Undo {
        session: SessionId,
        undo: Undo,
        origin: Origin,
    },
    /// What was done, or would be, as a sentence.
    Merge {
        session: SessionId,
        applies: bool,
        origin: Origin,
    },
    /// The [`Header`], once this shell command has run in its checkout.
    Check {
        session: SessionId,
        command: String,
        origin: Origin,
    },
    Rename {
        session: SessionId,
        name: String,
    },
    Set {
        session: SessionId,
        control: String,
        value: String,
    },
    Seen {
        session: SessionId,
    },
    /// For one session, or with none for the rest of today.
    SetBudget {
        session: Option<SessionId>,
        budget: Budget,
    },
    Answer {
        approval: ApprovalId,
        revision: u32,
        answer: Answer,
        by: Decider,
        note: Option<String>,
    },
    /// For one session, or else in the config. Open requests are judged again.
    AddRules {
        rules: Vec<Rule>,
        session: Option<SessionId>,
        config: PathBuf,
    },
    RemoveRule {
        rule: Rule,
        session: Option<SessionId>,
        config: PathBuf,
    },
}

impl Command {
    /// Whether an agent's own processes may send it.
    pub fn only_reads(&self) -> bool {
        use Command::*;
        matches!(
            self,
            Status {}
                | Attach {}
                | Watch { .. }
                | Fetch { .. }
                | Read { .. }
                | Find { .. }
                | List { .. }
                | Wait { .. }
                | WaitForStart { .. }
                | Search { .. }
                | Seek { .. }
                | Events { .. }
                | Approvals { .. }
                | Decisions { .. }
                | Diagnostics { .. }
                | Spend(_)
                | ContextHistory { .. }
                | SessionRules {}
                | Diff { .. }
                | Housed { .. }
        )
    }

    /// The method and its params.
    pub fn to_call(&self) -> serde_json::Result<(String, Value)> {
        let call: serde_json::Map<String, Value> =
            serde_json::from_value(serde_json::to_value(self)?)?;
        Ok(call.into_iter().next().unwrap_or_default())
    }

    pub fn from_call(method: &str, params: &Json) -> serde_json::Result<Command> {
        serde_json::from_str(&format!("{{{}:{}}}", json!(method), params.text()))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub pid: u32,
    pub protocol: u32,
    pub version: String,
    pub live_sessions: usize,
    pub clients: usize,
    pub trouble: Option<String>,
}

/// Today's spend over all sessions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Today {
    pub totals: Totals,
    pub budget: Budget,
}

/// Nothing is sent before it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Update {
    /// The present state follows: these sessions are on the deck, and cached text may be stale.
    Reset(Vec<SessionId>),
    Header(Box<Header>),
    Controls {
        session: SessionId,
        controls: Controls,
    },
    /// It is open for as long as its session's header lists it.
    Approval(Box<Approval>),
    Changes {
        session: SessionId,
        changes: Vec<Change>,
    },
    Page {
        session: SessionId,
        changes: Vec<Change>,
    },
    Removed(SessionId),
    Today(Today),
    /// Why the journal cannot be written, or that it can be again.
    Trouble(Option<String>),
}
