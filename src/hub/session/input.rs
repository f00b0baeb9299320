//! All that can happen to a session.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::card::Viewer;
use super::folder_jobs::{CheckOutcome, FolderOutcome};
use super::going_back::Bequest;
use super::inspection::{Breach, Inspection};
use super::outside::Arrival;
use super::spend::DailySpend;
use crate::api::{Changes, Origin, Portion, Ran, Rewind, Seen, SetOutcome, Ship, Shipped, Undo};
use crate::config::Followed;
use crate::cost::Budget;
use crate::diff::{FileDiff, Selection, Written};
use crate::hub::caller::{ClientId, ReplyTo};
use crate::platform::ProcessFamily;
use crate::rules::{Place, Rule};
use crate::session::{
    Answer, ApprovalId, Approve, Decider, Event, Glance, Header, PullRequest, Request, SessionId,
    Streams, ToolCall,
};
use crate::worktree::Checkout;

pub enum Input {
    Command(Box<Command>),
    /// The agent's program was found, and its process is about to start.
    Launched(Launched),
    /// Any event of the agent's but the two that follow.
    Agent(Event),
    Tool(Box<ToolCall>, Option<PlannedEdits>),
    Asked(ApprovalId, Box<Request>),
    /// A command of the user's own, such as a check, begins or ends.
    UserCommand(Box<ToolCall>),
    Inspected(Inspection),
    /// The answer to [`super::Action::Judge`], or why there is none.
    Judged(Result<Option<Breach>, String>),
    /// The answer to [`super::Action::WritePart`].
    PartWritten(ApprovalId, Result<Written, String>),
    FolderJobEnded(Box<FolderOutcome>),
    CheckEnded(CheckOutcome),
    /// The answer to [`super::Action::Run`].
    Ran(Ran),
    /// The answer to [`super::Action::LookAtPullRequest`].
    PullRequestSeen(PullRequest),
    /// The answer to [`super::Action::LookForCommands`].
    CommandsRun(bool),
    ConfigChanged(Followed),
    /// Something else, named here, changes the folder during the running turn.
    Company(String),
    /// The open requests are to be checked against the disk.
    Recheck,
    /// The rules have changed, so the open requests are to be judged again.
    Rejudge,
    /// These rules are to last for this session alone.
    AddRules(Vec<Rule>),
    /// The session's checkout is on this branch.
    CheckedOut(Option<String>),
    /// The open requests were printed for this terminal or script.
    Listed(Viewer),
    ClientGone(ClientId),
    /// The conversation is open in the agent's own program.
    Arrived(Box<Arrival>),
    /// The hub no longer watches outside sessions.
    Unwatched,
    HubStopping,
}

/// A command that is refused gets no reply from the session. Any other gets exactly one.
pub enum Command {
    Wait(ReplyTo<Header>),
    WaitForWorktree(ReplyTo<Header>),
    WaitForRelease(ReplyTo<Header>),
    Send {
        reply: ReplyTo<Option<String>>,
        text: String,
        steer: bool,
        wake: Option<Wake>,
        day: DailySpend,
    },
    Unqueue(ReplyTo<Option<String>>),
    Interrupt(ReplyTo<Header>),
    Stop {
        reply: ReplyTo<Header>,
        close: bool,
    },
    Resume {
        reply: ReplyTo<Header>,
        wake: Wake,
        afresh: bool,
    },
    BringBack {
        reply: ReplyTo<Header>,
        wake: Wake,
        parked: bool,
        queue_held: bool,
    },
    Switch {
        reply: ReplyTo<Header>,
        wake: Wake,
        agent: String,
    },
    Show(ReplyTo<()>),
    Hide(ReplyTo<()>),
    HandOver(ReplyTo<Vec<String>>),
    Remove(ReplyTo<Option<String>>),
    DropCheckpoints(ReplyTo<()>),
    Rename {
        reply: ReplyTo<()>,
        name: String,
    },
    Set {
        reply: ReplyTo<SetOutcome>,
        control: String,
        value: String,
    },
    MarkSeen {
        reply: ReplyTo<()>,
        glance: Glance,
        is_focused: bool,
    },
    SetBudget {
        reply: ReplyTo<()>,
        budget: Budget,
    },
    GoOnAtReset {
        reply: ReplyTo<Header>,
        goes_on: bool,
    },
    Answer(UserAnswer),
    RemoveRule {
        reply: ReplyTo<()>,
        rule: Rule,
    },
    Diff {
        reply: ReplyTo<Changes>,
        turn: Option<u32>,
    },
    /// `remarks` name the other sessions that work in the folder now.
    Retract {
        reply: ReplyTo<Changes>,
        wish: Wish,
        remarks: Vec<String>,
        client: Client,
    },
    Ship {
        reply: ReplyTo<Shipped>,
        ship: Ship,
        client: Client,
    },
    Run {
        reply: ReplyTo<Ran>,
        command: String,
        origin: Arc<Origin>,
    },
    Check {
        reply: ReplyTo<Header>,
        command: String,
        origin: Arc<Origin>,
    },
}

/// What a request wants taken back.
pub enum Wish {
    Undo(Undo),
    Revert(Portion),
    Rewind(Rewind),
}

/// The environment and the config of a client that sets a session to work.
#[derive(Clone)]
pub struct Client {
    pub origin: Arc<Origin>,
    pub config: Followed,
}

/// What a stopped session needs from the hub to become live.
pub struct Wake {
    pub client: Client,
    /// The session's name, made unique among the live ones.
    pub name: String,
    /// The hub is below its limit of live sessions.
    pub has_room: bool,
    /// Another live session holds this session's conversation.
    pub thread_holder: Option<SessionId>,
}

pub struct UserAnswer {
    pub reply: ReplyTo<()>,
    pub id: ApprovalId,
    pub seen: Seen,
    pub answer: Answer,
    pub note: Option<String>,
    /// This much of the edit is written before the answer, a decline, goes out.
    pub part: Option<Selection>,
    pub by: Decider,
    pub family: ProcessFamily,
}

pub struct Launched {
    pub place: Arc<Place>,
    pub fallback: Option<String>,
    /// The top of the git checkout that the session's folder is in now.
    pub root: Option<PathBuf>,
    pub warnings: Vec<String>,
}

/// The edits of a tool call, worked out away from the hub's loop.
pub struct PlannedEdits {
    pub diffs: Vec<FileDiff>,
    /// Where the paths really lead.
    pub files: Vec<PathBuf>,
}

/// All that a new session starts from.
pub struct Seed {
    pub id: SessionId,
    pub name: String,
    pub agent: String,
    pub agent_args: Vec<String>,
    pub settings: BTreeMap<String, String>,
    pub cwd: PathBuf,
    pub project: PathBuf,
    pub root: Option<PathBuf>,
    /// The worktree that is to be made, with the group that the session is compared in.
    pub worktree: Option<(Checkout, SessionId)>,
    pub thread: Option<String>,
    pub prompt: Option<String>,
    pub budget: Budget,
    pub supervision: Supervision,
    pub client: Client,
    pub warning: Option<String>,
    pub bequest: Option<Bequest>,
    pub reviews: Option<SessionId>,
}

/// How a session differs from one that a user watches on the deck. It is never stored.
#[derive(Clone, Copy, Default)]
pub struct Supervision {
    pub streams: Streams,
    pub approve: Option<Approve>,
    /// The session stops when this client goes.
    pub tied_to: Option<ClientId>,
}
