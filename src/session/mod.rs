//! The vocabulary that agents, hub and clients share, and the fold from events to a transcript.
//! No wire types, no I/O and no ratatui.

mod approval;
mod event;
mod form;
mod glance;
mod header;
mod item;
mod log;
mod mode;
mod outside;
mod quota;
pub mod segment;
mod transcript;
mod work;

pub use approval::{
    Answer, Approval, Approve, Ask, Choice, Decider, Decision, Effect, Request, Unreadable,
    Verdict, Warning,
};
pub use event::{
    Deed, Event, Exit, Image, Intent, Outcome, Point, RateLimit, Streams, Text, Thread, ToolCall,
};
pub use form::{Field, FieldKind, Form, Pick};
pub use glance::{Glance, LastWords};
pub use header::{Activity, Context, Control, Controls, Header, SlashCommand, State};
pub use item::{
    Body, Change, Item, Level, Part, Position, Prose, Step, StepStatus, Tool, ToolKind, ToolStatus,
    Unasked,
};
pub use log::{BudgetKind, Decided, Hit, LoggedEvent, Occurrence, Shown};
pub use mode::{AgentMode, Asks, Mode, ModeKind, Policy};
pub use outside::{Native, Provenance, Reach, Terminal, TmuxPane};
pub use quota::{AtLimit, Quota, Reading, Window};
pub use transcript::Transcript;
pub use work::{ChangedHook, Checked, Checks, PullRequest, PullState, Size, Work};

pub use crate::ids::{ApprovalId, SessionId};
