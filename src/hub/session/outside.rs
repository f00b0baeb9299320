//! A session's part in an agent's own terminal program, which we watch and do not run.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::input::Command;
use crate::api::Refusal;
use crate::cost::{Meter, Prices, Report, Totals};
use crate::rules::Place;
use crate::session::{AgentMode, Mode, Provenance, SessionId, Terminal};

/// A conversation that was found in a terminal, with all that had to be read from the disk for it.
pub struct Arrival {
    pub terminal: Terminal,
    pub thread: String,
    pub cwd: PathBuf,
    pub project: PathBuf,
    pub root: Option<PathBuf>,
    pub place: Arc<Place>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outside {
    /// It stays after the terminal has let go, until the session is ours.
    terminal: Option<Terminal>,
    /// The session was ours before, and is so again when the terminal lets go.
    is_lent: bool,
    /// The transcript holds all that the agent has recorded up to this time.
    read_up_to: Option<Timestamp>,
    /// This spend is shown on the pane alone. The bill reads it from the agents' logs.
    meter: Meter,
    mode: AgentMode,
}

impl Outside {
    pub fn terminal(&self) -> Option<&Terminal> {
        self.terminal.as_ref()
    }

    pub fn source(&self) -> Provenance {
        if self.terminal.is_some() { Provenance::Outside } else { Provenance::Own }
    }

    pub fn read_up_to(&self) -> Option<Timestamp> {
        self.read_up_to
    }

    pub fn totals(&self) -> Totals {
        self.meter.totals()
    }

    /// No policy of ours is in force there, so the mode is the agent's own word.
    pub fn mode(&self) -> Option<Mode> {
        let AgentMode { name, label, asks, .. } = self.mode.clone();
        self.terminal.as_ref().map(|_| Mode { name, label, asks })
    }

    /// `ours_until` is when the session last worked as ours, if it is ours now.
    pub fn arrive(&mut self, terminal: Terminal, ours_until: Option<Timestamp>) {
        if ours_until.is_some() {
            self.is_lent = true;
            self.read_up_to = self.read_up_to.max(ours_until);
            self.meter.start_afresh();
        }
        self.terminal = Some(terminal);
    }

    /// Tells whether the session is ours again.
    pub fn let_go(&mut self) -> bool {
        if self.is_lent {
            self.terminal = None;
        }
        self.is_lent
    }

    /// The session becomes ours. Returns the terminal that had it, if one did.
    pub fn take_over(&mut self) -> Option<Terminal> {
        self.terminal.take()
    }

    pub fn note_read(&mut self, at: Timestamp) {
        self.read_up_to = self.read_up_to.max(Some(at));
    }

    pub fn note_mode(&mut self, mode: AgentMode) {
        self.mode = mode;
    }

    pub fn note_usage(&mut self, report: Report, prices: &Prices, now: Timestamp) {
        self.meter.record(report, prices, TimeZone::UTC.to_datetime(now).date());
    }

    /// Refuses what cannot be done while a terminal has the session.
    pub fn admit(&self, command: &Command, id: SessionId) -> Result<(), Refusal> {
        let Some(Terminal { native, .. }) = self.terminal else { return Ok(()) };
        let is_possible = match command {
            Command::Send { .. } | Command::Unqueue(_) | Command::Interrupt(_) => {
                native.takes_orders()
            }
            Command::Wait(_)
            | Command::WaitForRelease(_)
            | Command::WaitForWorktree(_)
            | Command::Show(_)
            | Command::Hide(_)
            | Command::Rename { .. }
            | Command::MarkSeen { .. }
            | Command::Answer(_)
            | Command::RemoveRule { .. } => true,
            Command::Diff { .. } => self.is_lent,
            _ => false,
        };
        is_possible.then_some(()).ok_or(Refusal::InTerminal { id, native })
    }
}
