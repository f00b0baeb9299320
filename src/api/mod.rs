//! The boundary between the hub and its clients: requests in; replies, refusals and updates out.
//! It is internal and has a version. Only [`objects`] is public, through the command line and MCP.

pub mod objects;
mod refusal;
pub mod request;
mod values;
mod work;

use serde::{Deserialize, Serialize};

pub use self::refusal::{AtRest, Refusal};
pub use self::request::{Access, Command, Request, Waits};
pub use self::values::{
    HubStatus, NewSession, Origin, Reader, Returning, Seen, SessionUsage, SetOutcome, Today, Usage,
};
pub use self::work::{
    Changes, Comment, Cut, Fork, Portion, Ran, Recollection, ReviewNotes, Rewind, Ship, Shipment,
    Shipped, TurnEntry, Undo,
};
use crate::session::{Approval, Change, Controls, Header, Quota, SessionId};

/// The version of this module's types. `status`, `shutdown` and `restart` must never change,
/// because a newer client uses them on an older hub.
pub const PROTOCOL: u32 = 2;
/// The notification that carries a list of [`Update`]s.
pub const UPDATES: &str = "updates";
/// A starting hub prints this when it listens.
pub const HUB_READY: &str = "ready";
/// A starting hub prints this when it finds that another was first.
pub const HUB_TAKEN: &str = "taken";
/// The variable that names the socket of a login's ssh agent.
pub const SSH_AUTH_SOCK: &str = "SSH_AUTH_SOCK";

/// No update is sent before it is stored.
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
    /// The request is open for as long as its session's header lists it.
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
    Quota(Quota),
    /// Why the journal cannot be written, or that it can be again.
    Trouble(Option<String>),
    /// The hub is about to leave, and another will take its place.
    Restarting,
}
