//! The vocabulary that agents, hub and clients share, and the fold from events to a transcript.
//! No wire types, no I/O and no ratatui.

mod approval;
mod event;
mod form;
mod header;
mod item;
pub mod segment;
mod transcript;
mod work;

pub use approval::{Answer, Approval, ApprovalId, Ask, Choice, Decider, Decision, Effect, Request};
pub use event::{Event, Image, Intent, Outcome, RateLimit, Text, Thread, ToolCall};
pub use form::{Field, FieldKind, Form, Pick};
pub use header::{Asks, Context, Control, Controls, Header, Mode, SessionId, SlashCommand, State};
pub use item::{
    Body, Change, Item, Level, Part, Position, Prose, Step, StepStatus, Tool, ToolKind, ToolStatus,
};
pub use transcript::Transcript;
pub use work::{Checked, Size, Work};
