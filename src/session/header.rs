//! The small, always-current summary of a session.

use std::borrow::Cow;
use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    ApprovalId, AtLimit, Glance, LastWords, Mode, Outcome, Pick, Provenance, RateLimit, SessionId,
    Terminal, Work,
};
use crate::cost::{Budget, Totals};

/// A projection of a session, which the hub makes and nobody writes to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    pub id: SessionId,
    /// Its number on the deck, which stays while it is there.
    pub number: u32,
    pub name: String,
    /// What it is about: the agent's title for it, or the start of its first prompt.
    pub topic: String,
    pub agent: String,
    pub cwd: PathBuf,
    pub state: State,
    /// It has a place on the deck.
    pub open: bool,
    /// It is idle, and its process was ended to save memory.
    pub parked: bool,
    /// Its last turn ended and nobody has looked yet.
    pub unseen: bool,
    pub seen: Glance,
    /// The last step of the running turn.
    pub doing: Option<String>,
    pub last_words: LastWords,
    /// The branch that its checkout was last seen on.
    pub checked_out: Option<String>,
    pub model: Option<String>,
    pub mode: Mode,
    pub thread: Option<String>,
    pub resumable: bool,
    pub agent_version: Option<String>,
    pub pid: Option<u32>,
    pub created_at: Timestamp,
    pub turns: u32,
    /// The item that began the latest turn.
    pub turn_item: u32,
    pub turn_started_at: Option<Timestamp>,
    pub last_completed_at: Option<Timestamp>,
    pub outcome: Option<Outcome>,
    /// When the agent last said anything, to within a few seconds.
    pub heard_at: Timestamp,
    pub activity: Option<Activity>,
    /// The running turn was asked to end.
    pub interrupting: bool,
    /// Why it failed, with the last lines of its stderr.
    pub failure: Option<String>,
    /// The agent to offer if this one fails.
    pub fallback: Option<String>,
    pub totals: Totals,
    /// The agent tells its usage before a turn's end, so a budget can stop a turn part-way.
    pub meters_mid_turn: bool,
    pub budget: Budget,
    /// Why it takes no prompt: the budget or the quota that is used up.
    pub held: Option<String>,
    pub at_limit: Option<AtLimit>,
    pub context: Option<Context>,
    pub rate_limits: Vec<RateLimit>,
    /// Open requests, oldest first.
    pub pending: Vec<ApprovalId>,
    /// The start of each prompt that waits its turn.
    pub queue: Vec<String>,
    /// The queue waits for the user, after a turn that met a quota, a sign-in or a deny rule.
    pub queue_held: bool,
    /// This many commands and edits ran with no request, and were no plain reads.
    pub unasked: u32,
    /// This many of those ran in the sandbox or in a terminal, as the user meant them to.
    pub tolerated: u32,
    /// This many calls ran with no request although a deny rule matches them.
    pub denied_yet_ran: u32,
    /// How many items the transcript has.
    pub items: u32,
    pub work: Work,
    /// The session runs, or last ran, in the agent's own program.
    pub terminal: Option<Terminal>,
    /// It reviews this session's changes, and may only read.
    pub reviews: Option<SessionId>,
}

impl Header {
    /// Whether all that it has done so far was merged.
    pub fn is_merged(&self) -> bool {
        self.work.merged_after == Some(self.turns)
    }

    pub fn source(&self) -> Provenance {
        if self.terminal.is_some() { Provenance::Outside } else { Provenance::Own }
    }

    /// The terminal that has the conversation now.
    pub fn held_by(&self) -> Option<&Terminal> {
        self.terminal.as_ref().filter(|_| self.state.is_live())
    }

    /// Whether a prompt or an interrupt from here can reach its agent.
    pub fn takes_orders(&self) -> bool {
        self.held_by().is_none_or(|terminal| terminal.native.takes_orders())
    }

    /// A name that the user gave, or else its task.
    pub fn title(&self) -> &str {
        let after_agent = self.name.strip_prefix(&self.agent);
        let is_made_up =
            after_agent.is_some_and(|it| it.is_empty() || it == format!("-{}", self.id));
        if is_made_up && !self.topic.is_empty() { &self.topic } else { &self.name }
    }

    pub fn project_name(&self) -> Cow<'_, str> {
        let project = &self.work.project;
        project.file_name().unwrap_or(project.as_os_str()).to_string_lossy()
    }

    pub fn branch(&self) -> Option<&str> {
        self.checked_out.as_deref().or(self.work.branch.as_deref())
    }

    /// After a crash or a failed turn. Agents word an exhausted quota in too many ways to pick it out.
    pub fn fallback_on_offer(&self) -> Option<&str> {
        let turn_failed =
            self.state == State::Idle && matches!(self.outcome, Some(Outcome::Failed(_)));
        self.fallback.as_deref().filter(|_| turn_failed || self.state == State::Failed)
    }

    /// Whether it is live in the same checkout as this folder.
    pub fn occupies(&self, folder: &std::path::Path) -> bool {
        self.state.is_live() && self.work.root.as_ref().is_some_and(|root| folder.starts_with(root))
    }

    /// For a session that starts where this one works.
    pub fn crowding(&self) -> String {
        format!(
            "Session {} works in this folder too. A worktree (--worktree) would keep their changes apart.",
            self.name
        )
    }

    pub fn is_reconnecting(&self) -> bool {
        matches!(self.activity, Some(Activity::Reconnecting(_)))
    }
}

/// What holds a session up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Checkpointing,
    /// The agent tries a request again, after this error.
    Retrying(String),
    /// The connection dropped for this reason.
    Reconnecting(String),
    /// The session is moving to this agent.
    Switching(String),
    Stopping,
}

impl fmt::Display for Activity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Activity::Checkpointing => write!(out, "taking a checkpoint"),
            Activity::Retrying(cause) => write!(out, "retrying: {cause}"),
            Activity::Reconnecting(cause) => write!(out, "reconnecting: {cause}"),
            Activity::Switching(agent) => write!(out, "switching to {agent}"),
            Activity::Stopping => write!(out, "stopping"),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Starting,
    Idle,
    Working,
    Waiting,
    Stopping,
    Stopped,
    Failed,
}

impl State {
    pub fn is_live(self) -> bool {
        !matches!(self, State::Stopped | State::Failed)
    }

    pub fn is_busy(self) -> bool {
        matches!(self, State::Starting | State::Working | State::Stopping)
    }

    /// The state as JSON gives it. Programs know six states, so `activity` tells them of a stop.
    pub fn for_programs(self) -> State {
        if self == State::Stopping { State::Working } else { self }
    }
}

impl fmt::Display for State {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            State::Starting => "starting",
            State::Idle => "idle",
            State::Working => "working",
            State::Waiting => "waiting",
            State::Stopping => "stopping",
            State::Stopped => "stopped",
            State::Failed => "failed",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Context {
    pub used: u64,
    pub size: u64,
}

/// What can be set and typed in a session. Lists can be long, so they travel apart from the header.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Controls {
    pub controls: Vec<Control>,
    pub commands: Vec<SlashCommand>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Control {
    pub id: String,
    pub label: String,
    pub current: String,
    pub picks: Vec<Pick>,
}

impl Control {
    pub const MODE: &str = "mode";
    pub const MODEL: &str = "model";
    pub const EFFORT: &str = "effort";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlashCommand {
    pub name: String,
    pub description: String,
}
