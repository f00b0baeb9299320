//! Every request that the hub takes, with its reply, its access and whether it waits.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Changes, HubStatus, NewSession, Origin, Reader, Returning, Seen, SetOutcome};
use crate::cost::{Budget, Query, Statement};
use crate::diff::Selection;
use crate::rpc::Json;
use crate::rules::{Lesson, Rule};
use crate::session::{
    self, Approval, ApprovalId, Change, Context, Decided, Glance, Header, Hit, Position, SessionId,
    Thread,
};

pub trait Request: Into<Command> {
    type Reply: Serialize + DeserializeOwned + 'static;
}

/// What a request does, and so who may send it and when.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// The request only reads. It is the one kind that an agent's own processes may send.
    Read,
    /// The request is refused while the journal cannot be written, and while the hub stops.
    Change,
    /// The request ends work, which must be possible at any time.
    Halt,
    /// The request frees room, so it is taken also while the journal cannot be written.
    Free,
}

/// How long a client gives a request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Waits {
    /// The hub is taken to hang if the usual time limit passes.
    Briefly,
    /// The reply waits on an agent or on git, which have limits of their own, or on the user. Or
    /// the request carries a prompt or an answer, which giving up would not take back.
    Indefinitely,
}

macro_rules! requests {
    ($(
        $(#[$doc:meta])*
        $name:ident { $($field:ident: $type:ty),* } -> $reply:ty, $access:ident, $waits:ident;
    )*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
            pub struct $name { $(pub $field: $type),* }

            impl Request for $name {
                type Reply = $reply;
            }

            impl From<$name> for Command {
                fn from(request: $name) -> Command {
                    Command::$name(request)
                }
            }
        )*

        /// Any request. A variant's name is its method on the socket.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Command { $($name($name)),* }

        impl Command {
            pub fn access(&self) -> Access {
                match self { $(Command::$name(_) => Access::$access),* }
            }

            pub fn waits(&self) -> Waits {
                match self { $(Command::$name(_) => Waits::$waits),* }
            }
        }
    };
}

requests! {
    Status {} -> HubStatus, Read, Briefly;
    /// Names this client's ssh agent, for sessions whose own has gone.
    OfferSshAgent { socket: OsString } -> (), Read, Briefly;
    /// Measures the data folder.
    Usage {} -> super::Usage, Read, Indefinitely;
    /// Starts the updates, with the present state. The client then counts as a deck.
    Attach {} -> (), Read, Briefly;
    /// Names the sessions whose text this client wants.
    Watch { sessions: Vec<SessionId> } -> (), Read, Briefly;
    /// Asks for a page, which comes as an update so that it is in order with the changes.
    Fetch { session: SessionId, around: Position } -> (), Read, Briefly;
    /// Reads one page of a transcript.
    ReadPage { session: SessionId, from: Position } -> Vec<Change>, Read, Briefly;
    /// Finds the session with this id or name.
    Find { name: String } -> Header, Read, Briefly;
    List { all: bool, outside: bool } -> Vec<Header>, Read, Briefly;
    /// Waits until the session is neither starting, working nor stopping.
    Wait { session: SessionId } -> Header, Read, Indefinitely;
    /// Waits until no terminal of the agent's own has the session.
    WaitForRelease { session: SessionId } -> Header, Read, Indefinitely;
    /// Waits until the session's worktree is made, or has failed to be.
    WaitForWorktree { session: SessionId } -> Header, Read, Indefinitely;
    Search { text: String, outside: bool } -> Vec<Hit>, Read, Briefly;
    /// Finds the nearest hit in one transcript.
    Seek { session: SessionId, text: String, from: Position, backward: bool }
        -> Option<Hit>, Read, Briefly;
    /// Reads one page of events as they were stored. With `wait`, the page is never empty.
    Events { after: i64, wait: bool, outside: bool } -> Vec<Value>, Read, Indefinitely;
    /// Lists the open requests, oldest first. With a reader, that one has seen them.
    Approvals { reader: Option<Reader>, outside: bool } -> Vec<Approval>, Read, Briefly;
    /// Reads one page of decisions.
    Decisions { from: ApprovalId, outside: bool } -> Vec<Decided>, Read, Briefly;
    /// Reads the agent's stderr and our notes.
    Diagnostics { session: SessionId } -> String, Read, Briefly;
    Spend { query: Query } -> Statement, Read, Briefly;
    /// As `Spend`, with what the agents' own logs hold beyond the ledger. `thread` is the start of
    /// a conversation's id: with it or with a session, no other conversation counts.
    WholeBill { query: Query, thread: Option<String>, origin: Origin }
        -> Statement, Read, Indefinitely;
    /// Gives the agents' quota windows, after a look at Codex's own logs.
    Quota { origin: Origin } -> session::Quota, Read, Briefly;
    /// Tells how full the context was after each response, with `None` for a compaction.
    ContextHistory { session: SessionId } -> Vec<Option<Context>>, Read, Briefly;
    /// Lists the rules that last for one session.
    SessionRules {} -> Vec<(SessionId, Rule)>, Read, Briefly;
    /// Finds the rules that, beside these, would have given the user's recorded answers.
    Learn { in_force: Vec<Rule> } -> Vec<Lesson>, Read, Indefinitely;
    /// Shows the changes of one turn, or of the whole session.
    Diff { session: SessionId, turn: Option<u32> } -> Changes, Read, Indefinitely;
    Notes { session: SessionId } -> super::ReviewNotes, Read, Briefly;
    /// Lists the turns, oldest first.
    Turns { session: SessionId } -> Vec<super::TurnEntry>, Read, Briefly;
    Recall { session: SessionId, cut: super::Cut } -> super::Recollection, Read, Indefinitely;

    /// Replies when the turn has ended.
    Interrupt { session: SessionId } -> Header, Halt, Briefly;
    /// Replies when no process is left. `close` also takes the session off the deck.
    Stop { session: SessionId, close: bool } -> Header, Halt, Indefinitely;
    /// Replies when every agent has ended.
    Shutdown {} -> (), Halt, Briefly;

    /// Replies once the room is free, with what was kept and why, if anything was.
    Remove { session: SessionId } -> Option<String>, Free, Indefinitely;
    /// Deletes the checkpoints of a session that is stopped, or that the journal does not know.
    DropCheckpoints { session: SessionId } -> (), Free, Indefinitely;

    /// Replies once the agent's program is found or missed, or at once if a worktree comes first.
    New { session: Box<NewSession>, origin: Origin } -> Header, Change, Indefinitely;
    /// Lists the agent's own conversations in a folder.
    Threads { agent: String, cwd: String, origin: Origin } -> Vec<Thread>, Change, Indefinitely;
    /// Sends or queues a prompt. With `wake`, a stopped session is resumed for it. The reply is a
    /// warning if the prompt was taken but cannot go out yet.
    Send { session: SessionId, text: String, steer: bool, wake: Option<Origin> }
        -> Option<String>, Change, Indefinitely;
    /// Takes the last prompt out of the queue.
    Unqueue { session: SessionId } -> Option<String>, Change, Briefly;
    /// Replies once the agent has started or failed. `afresh` opens a new conversation.
    Resume { session: SessionId, origin: Origin, afresh: bool } -> Header, Change, Indefinitely;
    /// Replies once the other definition of the agent has started or failed.
    Switch { session: SessionId, agent: String, origin: Origin } -> Header, Change, Indefinitely;
    /// Stops the hub once nothing is at work, or `at_once`. Replies when the next one can start.
    Restart { at_once: bool } -> Vec<Returning>, Change, Indefinitely;
    /// Makes a session what it was before a restart. Replies once its agent has started or failed.
    BringBack { returning: Returning } -> Header, Change, Indefinitely;
    /// Puts a stored session on the deck, without starting it.
    Show { session: SessionId } -> (), Change, Briefly;
    /// Takes an outside session off the deck until it next works or asks.
    Hide { session: SessionId } -> (), Change, Briefly;
    /// Stops a session at rest, and replies with the command that opens it in the agent's own program.
    HandOver { session: SessionId } -> Vec<String>, Change, Indefinitely;
    /// Sets `[outside] watch` in the hub's config.
    WatchOutside { watch: bool } -> (), Change, Briefly;
    /// Replies with the changes that the undo makes, or would make.
    Undo { session: SessionId, undo: super::Undo, origin: Origin } -> Changes, Change, Indefinitely;
    /// As `Undo`, for some files or hunks.
    Revert { session: SessionId, portion: super::Portion, origin: Origin }
        -> Changes, Change, Indefinitely;
    /// Takes files and conversation back to before a turn. Replies as `Undo` does.
    Rewind { session: SessionId, rewind: super::Rewind, origin: Origin }
        -> Changes, Change, Indefinitely;
    SetNotes { session: SessionId, notes: super::ReviewNotes } -> (), Change, Briefly;
    /// Commits, merges or opens a pull request.
    Ship { session: SessionId, ship: super::Ship, origin: Origin }
        -> super::Shipped, Change, Indefinitely;
    /// Replies once this shell command has run in the session's folder.
    Run { session: SessionId, command: String, origin: Origin } -> super::Ran, Change, Indefinitely;
    /// Replies once this shell command has run in the session's checkout.
    Check { session: SessionId, command: String, origin: Origin } -> Header, Change, Indefinitely;
    Rename { session: SessionId, name: String } -> (), Change, Briefly;
    /// Replies once the agent has taken the value, which a starting agent does after its start.
    Set { session: SessionId, control: String, value: String } -> SetOutcome, Change, Indefinitely;
    /// Notes how much of a session the user has seen. With `is_focused`, its turn is seen too.
    MarkSeen { session: SessionId, glance: Glance, is_focused: bool } -> (), Change, Briefly;
    /// Sets a session's budget, or with no session that for the rest of today.
    SetBudget { session: Option<SessionId>, budget: Budget } -> (), Change, Briefly;
    /// Sets whether a turn that a quota cut short is taken up when that resets.
    GoOnAtReset { session: SessionId, goes_on: bool } -> Header, Change, Briefly;
    /// Answers a request. The hub knows from the connection who decided.
    Answer { approval: ApprovalId, seen: Seen, answer: session::Answer, note: Option<String> }
        -> (), Change, Indefinitely;
    /// Writes part of an edit, and then declines its request.
    AcceptPart { approval: ApprovalId, seen: Seen, selection: Selection } -> (), Change, Indefinitely;
    /// Adds rules to one session, or else to the config. Open requests are judged again.
    AddRules { rules: Vec<Rule>, session: Option<SessionId>, config: PathBuf }
        -> (), Change, Briefly;
    RemoveRule { rule: Rule, session: Option<SessionId>, config: PathBuf } -> (), Change, Briefly;
}

impl Command {
    /// The method and its params.
    pub fn to_call(&self) -> serde_json::Result<(String, Value)> {
        let call: Map<String, Value> = serde_json::from_value(serde_json::to_value(self)?)?;
        Ok(call.into_iter().next().unwrap_or_default())
    }

    pub fn from_call(method: &str, params: &Json) -> serde_json::Result<Command> {
        serde_json::from_str(&format!("{{{}:{}}}", json!(method), params.text()))
    }
}
