//! Why the hub did not do what was asked. Each refusal's words name the cause and the way out.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::Mistake;
use crate::session::{ApprovalId, Decider, Decision, Native, SessionId};
use crate::text::count;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    #[error("{0}")]
    BadCommand(String),
    #[error(
        "Refused: this process descends from an agent that watchdeck supervises, and agents may \
         only read. Run the command from your own terminal."
    )]
    FromAgent,
    #[error("The hub is stopping. Try again in a moment.")]
    HubStopping,
    #[error("Another `watchdeck hub restart` is waiting. End that one first.")]
    Restarting,
    #[error(
        "The hub was left running: the agent of session {0} cannot resume, so a restart would end \
         its conversation. Stop that session first, or add --now."
    )]
    LostByRestart(SessionId),
    /// The hub lacks the means to serve another client.
    #[error("{0}")]
    Overloaded(String),
    /// The journal cannot be read or written, and nothing was done.
    #[error("{0}")]
    Journal(String),
    #[error("{0} This command takes effect once it is stored.")]
    NotStored(String),
    #[error("{0} The agent was told to stop all the same, and that is stored once there is room.")]
    HaltNotStored(String),
    #[error("{0} The hub keeps trying to finish the removal.")]
    NotFreed(String),
    /// The config has a mistake, or lacks the agent that was named.
    #[error("{0}")]
    Config(String),
    #[error("{0}")]
    BadRule(String),
    #[error("{0}")]
    BadFolder(String),
    /// git, or a file in the session's folder, stood in the way.
    #[error("{0}")]
    Workspace(String),
    #[error("watchdeck hit a bug: {0}. See hub.log.")]
    Bug(String),
    /// The agent failed or refused.
    #[error("{0}")]
    Agent(String),

    #[error("There is no session {0}. `watchdeck ls --all` lists them.")]
    NoSession(SessionId),
    #[error("There is no session \"{0}\". `watchdeck ls --all` lists them.")]
    NoSessionNamed(String),
    #[error("{0} sessions are live, which is the limit. Stop one first.")]
    TooManySessions(usize),
    #[error("A name is one line of 1 to {0} printable characters")]
    BadName(usize),
    #[error("\"{0}\" would read as a session's id. Put a letter in the name.")]
    NameIsNumber(String),
    #[error("A live session is already named \"{0}\". Choose another name.")]
    NameTaken(String),
    #[error(
        "Session {0} is live in that conversation, which cannot be in two. Use it, or stop it first."
    )]
    ThreadInUse(SessionId),
    #[error("{0} is reached at an address, so it takes no --agent-arg")]
    TakesNoArguments(String),
    #[error("A remote agent's files are not on this machine, so it can have no worktree.")]
    RemoteWorktree,
    #[error(
        "{0} is not in a git repository, so it can have no worktree. Run `git init` and commit, \
         or start without one."
    )]
    NoRepository(PathBuf),

    #[error("Session {0} is not running. Run `watchdeck resume {0}` first.")]
    NotRunning(SessionId),
    #[error("Session {0} is running. Stop it first.")]
    Running(SessionId),
    #[error("Session {0} is live. Run `watchdeck stop {0}` first.")]
    Live(SessionId),
    #[error("Work on the folder of session {0} is under way. Try again when it has ended.")]
    InUse(SessionId),
    #[error("Session {0} is still stopping")]
    Stopping(SessionId),
    #[error("Session {0} is still starting, stopping or switching")]
    Changing(SessionId),
    #[error("Session {0} is being removed")]
    BeingRemoved(SessionId),
    #[error("Session {0} was removed")]
    Removed(SessionId),
    #[error(
        "{agent} cannot resume a conversation. The transcript is kept: `watchdeck export {id}` \
         prints it, and `watchdeck resume {id} --afresh` goes on in a new conversation."
    )]
    CannotResume { id: SessionId, agent: String },
    #[error("{0} cannot resume a conversation, so there is none to hand over")]
    NothingToHandOver(String),
    #[error("{new} speaks another protocol than {old}, so it cannot carry this conversation on")]
    OtherProtocol { old: String, new: String },
    #[error("{0} is remote, and cannot reach this session's worktree")]
    WorktreeOutOfReach(String),

    #[error(
        "Session {id} runs in {native}'s own program, so that cannot be done from here. Do it \
         there, or take the session over: `watchdeck outside take {id}`."
    )]
    InTerminal { id: SessionId, native: Native },
    #[error("Request {0} can be answered only in its session's own terminal.")]
    OnlyShown(ApprovalId),
    #[error(
        "{0} has no program of its own that watchdeck can open a session in. That works with \
         claude, codex, gemini and opencode, on this machine."
    )]
    NoNativeProgram(String),
    #[error("Session {0} has no conversation to carry on yet. Send it a prompt first.")]
    NoConversation(SessionId),

    #[error("The prompt is empty")]
    EmptyPrompt,
    #[error("{0} prompts are already queued for this session")]
    QueueFull(usize),
    #[error("{0}. Raise it with `watchdeck budget`, or with B on the deck.")]
    OverBudget(String),
    #[error("{0}. Wait for its reset, or raise or remove stop_at under [quota] in the config.")]
    OverQuota(String),
    #[error("No quota with a known reset has cut short the last turn of session {0}")]
    NothingToGoOnWith(SessionId),
    #[error("This agent has no {control} \"{value}\"")]
    NotOffered { control: String, value: String },
    #[error("This agent has no {0} to set")]
    NoControl(String),
    #[error("The {control} was not set: the agent ended first. {}", .cause.as_deref().unwrap_or("Resume the session and set it again."))]
    EndedBeforeSet { control: String, cause: Option<String> },

    #[error("There is no request {0}. `watchdeck approvals` lists the open ones.")]
    NoRequest(ApprovalId),
    #[error("Request {id} was already {}", past(.decision))]
    AlreadyDecided { id: ApprovalId, decision: Box<Decision> },
    #[error("That is not an answer to request {0}")]
    NotAnAnswer(ApprovalId),
    #[error(
        "Request {0} cannot be accepted in part. That takes an edit of UTF-8 text on this machine, \
         whose diff was checked against the disk and is not stale. Accept or decline all of it."
    )]
    NotDivisible(ApprovalId),
    #[error("Request {id} has {}. Choose at least one, counting from 1.", count(*.hunks, "hunk"))]
    NoSuchHunk { id: ApprovalId, hunks: usize },
    #[error("Nothing was written, because {cause}. Request {id} still waits if its agent does.")]
    NotWritten { id: ApprovalId, cause: String },
    #[error(
        "The file has changed since that diff was shown. Look again before you accept: request \
         {id} is now at revision {revision}, which `approve --revision` names."
    )]
    FileChanged { id: ApprovalId, revision: u32 },
    #[error(
        "Request {id} has changed since it was shown. Look again before you accept: it is now at \
         revision {revision}, which `approve --revision` names."
    )]
    CardChanged { id: ApprovalId, revision: u32 },

    #[error(
        "Session {id} has no checkpoints: {cwd} was not in a git repository on this machine when \
         it started."
    )]
    NoCheckpoints { id: SessionId, cwd: PathBuf },
    #[error("Checkpoints are switched off in the config, so no changes were recorded.")]
    CheckpointsOff,
    #[error("Session {id} has had {}.", count(*.turns as usize, "turn"))]
    NoSuchTurn { id: SessionId, turns: u32 },
    #[error("Session {id} is in a turn. Wait for it or interrupt it, then {}.", .wanted.verb())]
    InTurn { id: SessionId, wanted: AtRest },
    #[error("Session {0} has no worktree: its changes are already in its folder.")]
    NoWorktree(SessionId),
    #[error("A check of session {0} is still running.")]
    CheckRunning(SessionId),
    #[error("A command of yours still runs in session {0}. Wait for it, or interrupt the session.")]
    CommandRunning(SessionId),
    #[error("The folder of session {0} is on another machine, so no command runs there from here.")]
    RemoteFolder(SessionId),
    #[error(
        "Turn {0} ran under an earlier watchdeck, which kept no place to go back to. Take a later turn."
    )]
    TurnTooOld(u32),
    #[error("Turn {0} was rewound already. `watchdeck fork --turn` can still start from it.")]
    AlreadyRewound(u32),
    #[error(
        "Turn {0} has no checkpoint, so its files cannot be taken back. `watchdeck rewind \
         --keep-files` takes back the conversation alone."
    )]
    NotRecorded(u32),
    #[error(
        "Turn {0} has no checkpoint, so the files as they were are not known. Fork without a worktree."
    )]
    FilesUnknown(u32),
    #[error("Session {0} is a review, and only reads. Its mode cannot be changed.")]
    OnlyReads(SessionId),
    #[error("The folder of session {0} no longer exists.")]
    FolderGone(SessionId),
}

/// The work that cannot be done while an agent may be changing files.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AtRest {
    Undo,
    Rewind,
    Fork,
    Commit,
    Merge,
    Push,
    Check,
    HandOver,
}

impl AtRest {
    fn verb(self) -> &'static str {
        match self {
            AtRest::Undo => "undo",
            AtRest::Rewind => "rewind",
            AtRest::Fork => "fork",
            AtRest::Commit => "commit",
            AtRest::Merge => "merge",
            AtRest::Push => "push",
            AtRest::Check => "check",
            AtRest::HandOver => "open it there",
        }
    }
}

/// A deck's decision reads "by you", which another deck's user would not believe.
fn past(decision: &Decision) -> String {
    match decision.by {
        Decider::Deck => format!("{} on a deck", decision.word()),
        _ => decision.to_string(),
    }
}

impl From<Mistake> for Refusal {
    fn from(mistake: Mistake) -> Refusal {
        Refusal::Config(mistake.to_string())
    }
}
