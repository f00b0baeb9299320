//! What an agent tells the hub, and what the hub asks of an agent.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{AgentMode, Answer, Context, Controls, Level, Prose, Request, Step, Tool};
use crate::cost::Report;
use crate::diff::Edit;

/// `key` is the agent's name for an item; later events with that key change the same item.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The process is running.
    Spawned {
        pid: u32,
    },
    /// The conversation is open and takes prompts.
    Ready {
        thread: String,
        version: Option<String>,
        resumable: bool,
        /// It tells its usage before a turn ends.
        meters_mid_turn: bool,
    },
    /// The conversation goes on under this id, by which it is to be resumed.
    ThreadChanged(String),
    /// The agent can fork its conversation at this place, which is the end of the running turn.
    Mark(String),
    /// The agent cannot fork as it was asked to, for this reason. It opens a new conversation.
    NotForked(String),
    /// The answer to a start that only asked for the agent's conversations.
    Threads(Vec<Thread>),
    Mode(AgentMode),
    Model(String),
    /// The agent's own title for the conversation.
    Titled(String),
    Controls(Controls),
    /// The agent took this value, so it is to be set again in any later process.
    Set {
        control: String,
        value: String,
    },
    /// The agent refused this value.
    NotSet {
        control: String,
        value: String,
        cause: String,
    },
    /// A new setting takes hold only in a new process.
    NeedsRestart,
    /// The agent began a turn that nobody prompted.
    TurnStarted,
    /// The turn is about to fail on a quota or on signing in, and so would any that follows it.
    Blocked,
    TurnEnded(Outcome),
    /// The prompt could not join the running turn, and should wait for the next.
    NotSteered(String),
    Prose {
        key: String,
        kind: Prose,
        by: Option<String>,
        text: Text,
    },
    Tool(Box<ToolCall>),
    Output {
        key: String,
        text: Text,
    },
    Plan(Vec<Step>),
    Notice(Level, String),
    Retrying(String),
    /// The connection dropped for this reason. `Ready` follows when it is back.
    Reconnecting(String),
    Compacted,
    Asked(Box<Request>),
    /// What follows was read from the agent's record, and happened at this time.
    Recorded(Timestamp),
    /// The request with this key can no longer be answered.
    Withdrawn(u64),
    Usage(Box<Report>),
    Context(Context),
    RateLimits(Vec<RateLimit>),
    /// For the session's diagnostics, not its transcript.
    Log(String),
    /// It runs, but its first prompt will fail. The text says how to sign in.
    SignedOut(String),
    /// The agent cannot go on; its process is about to be ended.
    Broken(String),
    /// The process and all its descendants are gone. This is always the last event.
    Exited {
        cause: String,
    },
}

/// Which text somebody wants piece by piece. The rest arrives whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Streams {
    #[default]
    All,
    Messages,
    Nothing,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Text {
    Append(String),
    Replace(String),
}

/// The whole of what is known about a tool call.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolCall {
    pub key: String,
    pub by: Option<String>,
    pub tool: Tool,
    /// Set when the edits are new or have changed.
    pub edits: Option<Vec<Edit>>,
    pub deed: Deed,
}

/// What a command or an edit does, as the rules need to know it if the call runs unasked.
/// What the agent has not made readable stays empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Deed {
    /// The command is whole, never a title or a shortened form.
    pub command: Option<String>,
    pub cwd: Option<String>,
    /// An edit touches these files.
    pub paths: Vec<String>,
    /// The command is a plain read that the agent's profile expects to run unasked.
    pub is_expected_read: bool,
    /// The agent's own rules may have let the command out of its sandbox.
    pub may_leave_sandbox: bool,
    /// The call has failed, and is known to have done so before anything ran.
    pub never_ran: bool,
    /// An agent with no profile has called it in progress, so it may have run however it ends.
    pub may_have_run: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Completed,
    Interrupted,
    Failed(String),
}

impl Outcome {
    pub fn word(&self) -> &'static str {
        match self {
            Outcome::Completed => "completed",
            Outcome::Interrupted => "interrupted",
            Outcome::Failed(_) => "failed",
        }
    }

    pub fn error(&self) -> Option<&String> {
        match self {
            Outcome::Failed(cause) => Some(cause),
            Outcome::Completed | Outcome::Interrupted => None,
        }
    }
}

/// How a process ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    KeeperDied,
    NotStarted(String),
}

/// The words follow the process's name.
impl fmt::Display for Exit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Exit::Code(code) => write!(out, "exited with code {code}"),
            Exit::Signal(signal) => match signal_hook::low_level::signal_name(*signal) {
                Some(name) => write!(out, "was ended by {name}"),
                None => write!(out, "was ended by signal {signal}"),
            },
            Exit::KeeperDied => write!(out, "was ended because its keeper died"),
            Exit::NotStarted(cause) => write!(out, "did not start: {cause}"),
        }
    }
}

/// A place in one of an agent's conversations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub thread: String,
    /// Without a mark, the place is the conversation's end.
    pub mark: Option<String>,
}

/// A conversation in the agent's own list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub id: String,
    pub title: String,
    pub updated_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RateLimit {
    pub name: String,
    pub used_percent: f64,
    pub window_minutes: Option<u64>,
    pub resets_at: Option<Timestamp>,
}

impl RateLimit {
    /// Rounded down, so that only a window that is used up shows 100%.
    pub fn percentage(&self) -> String {
        format!("{:.0}%", self.used_percent.floor())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Intent {
    /// Images for the prompt or the steer that follows.
    Attach(Vec<Image>),
    Prompt(String),
    /// Adds to the running turn. Where the protocol cannot, an urgent one interrupts it.
    Steer {
        text: String,
        urgent: bool,
    },
    Interrupt,
    Answer {
        key: u64,
        answer: Answer,
    },
    /// Declines so that the model reads the note before it goes on, at the cost of the turn if need be.
    DeclineWithNote {
        key: u64,
        note: String,
    },
    /// Leaves a request to the agent's own terminal.
    Leave(u64),
    /// Sets the control with this id.
    Set {
        control: String,
        value: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    pub name: String,
    pub media_type: &'static str,
    pub base64: String,
}
