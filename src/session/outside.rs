//! Sessions that run in an agent's own terminal program, and what we can do with each kind.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Who has started the agent that has a conversation now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Provenance {
    #[default]
    Own,
    Outside,
}

impl Provenance {
    pub fn is_own(&self) -> bool {
        *self == Provenance::Own
    }

    /// Whether a list has it. Only a list that asks for them has outside sessions.
    pub fn is_listed(self, with_outside: bool) -> bool {
        with_outside || self.is_own()
    }
}

/// An agent's own terminal program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Native {
    Claude,
    Codex,
    Gemini,
    Opencode,
}

impl Native {
    pub const ALL: [Native; 4] = [Native::Claude, Native::Codex, Native::Gemini, Native::Opencode];

    /// The name of the program, and of its preset.
    pub fn name(self) -> &'static str {
        match self {
            Native::Claude => "claude",
            Native::Codex => "codex",
            Native::Gemini => "gemini",
            Native::Opencode => "opencode",
        }
    }

    pub fn named(name: &str) -> Option<Native> {
        Native::ALL.into_iter().find(|native| native.name() == name)
    }

    /// Whether it takes prompts and interrupts from another program. Claude would tell its model
    /// that a stranger wrote the prompt, and stops only at its next tool.
    pub fn takes_orders(self) -> bool {
        matches!(self, Native::Codex | Native::Opencode)
    }

    /// What the user does so that a conversation can be taken over.
    pub fn how_to_let_go(self) -> String {
        let lock = if self == Native::Codex { ", which takes Codex a minute more" } else { "" };
        format!("Quit {self} in its terminal. The session goes on here once that has let go{lock}.")
    }

    /// The argument that comes before the id of a conversation to carry on.
    pub fn resume_argument(self) -> &'static str {
        match self {
            Native::Claude | Native::Gemini => "--resume",
            Native::Codex => "resume",
            Native::Opencode => "--session",
        }
    }
}

impl fmt::Display for Native {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

/// Where an outside session runs, or last ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terminal {
    pub native: Native,
    pub process: Option<crate::platform::Process>,
    pub pane: Option<TmuxPane>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TmuxPane {
    pub socket: PathBuf,
    /// The pane's id, such as `%3`.
    pub id: String,
}

impl TmuxPane {
    /// From the values of `TMUX` and `TMUX_PANE`.
    pub fn new(server: &str, id: &str) -> Option<TmuxPane> {
        id.strip_prefix('%')?.parse::<u32>().ok()?;
        let socket = PathBuf::from(server.rsplitn(3, ',').last()?);
        socket.is_absolute().then(|| TmuxPane { socket, id: id.to_owned() })
    }
}

/// Who can answer a request from here.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Reach {
    #[default]
    Anyone,
    /// The agent shows its own prompt only once we have let go, so no person can be waited for.
    Rules,
    Nobody,
}
