//! Agents: one dialect per protocol, and the supervision of their processes.
//! Nothing here knows the hub or the screen.

mod acp;
mod codex;
mod connection;
mod diagnostics;
mod driver;
mod elicitation;
mod gemini;
pub mod guest;
mod images;
pub mod keeper;
mod opencode;
mod process;
mod project_settings;
mod remote;
#[cfg(test)]
mod replay;
mod sandbox;
mod servers;
mod spout;
mod wire_log;

use std::collections::BTreeMap;

use serde_json::Value;

pub use acp::{patch_edits, tokens_from_anthropic};
pub use diagnostics::Diagnostics;
pub use driver::{Launch, Order, run};
pub use process::{Pipes, Process};
pub use sandbox::Sandbox;
pub use servers::Handed;

use self::connection::Port;
pub use crate::session::Streams;
use crate::session::{Control, Image, Level, Mode, Pick, Point};

/// How a conversation is to be opened.
#[derive(Clone, Debug, Default)]
pub struct Opening {
    pub cwd: String,
    pub purpose: Purpose,
    /// Values by control id.
    pub settings: BTreeMap<String, String>,
    pub streams: Streams,
    /// The launch itself was set up to make the agent ask.
    pub launched_asking: bool,
    /// The folder is known to lie in no git repository.
    pub is_outside_repository: bool,
    /// By the name of a profile, the project's setting that may answer in the user's place.
    pub answering_settings: BTreeMap<String, String>,
    pub servers: Vec<Handed>,
    pub sandbox: Sandbox,
    /// Somebody is there to answer a card, so the agent's ways of signing in can be offered.
    pub has_user: bool,
    /// The conversation was last held under another definition of the agent.
    pub switching: bool,
    /// The limit on control calls, for an agent at an address. Such an agent outlives our connection.
    pub call_timeout: Option<std::time::Duration>,
}

impl Opening {
    fn mode(&self) -> &str {
        self.settings.get(Control::MODE).map_or(Mode::ASK, String::as_str)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Purpose {
    #[default]
    New,
    /// Carry on a conversation whose transcript we hold.
    Resume(String),
    /// Carry on a conversation begun elsewhere, and show its history.
    Adopt(String),
    /// Carry on in a copy of a conversation up to this place, or else in a new one.
    Fork(Point),
    /// Only list the agent's conversations in this folder.
    List,
}

const SANDBOX_MEANS: &str = "Sandbox: commands run unasked, and ask to write elsewhere or to use \
    the network. They can still delete this folder's files and read any of yours, secrets too.";

/// The modes that every agent has, and `sandbox` if it has one.
fn our_modes(has_sandbox: bool) -> Vec<Pick> {
    let sandbox = "Run commands and edits in this folder unasked; ask to leave it or go online";
    let picks = [
        Pick::new(Mode::ASK, "", "Ask before edits and commands"),
        Pick::new(
            Mode::EDITS,
            "",
            "Accept edits in this folder, after your rules; ask about the rest",
        ),
    ];
    picks.into_iter().chain(has_sandbox.then(|| Pick::new(Mode::SANDBOX, "", sandbox))).collect()
}

/// The images for a prompt, if the agent takes any. Either way the transcript says what went.
fn attach(images: &mut Vec<Image>, takes_images: bool, port: &mut Port) -> Vec<Image> {
    for Image { name, .. } in images.iter() {
        port.notice(
            Level::Info,
            if takes_images {
                format!("Attached {name}")
            } else {
                format!("{name} was not attached: this agent or model takes no images")
            },
        );
    }
    images.drain(..).filter(|_| takes_images).collect()
}

/// A string field, or nothing if the agent sent anything else.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn some_text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Arguments as a person reads them, unless there are none.
pub fn pretty(value: &Value) -> Option<String> {
    let is_empty = value.is_null() || value.as_object().is_some_and(serde_json::Map::is_empty);
    (!is_empty).then(|| some_text(value).unwrap_or_else(|| format!("{value:#}")))
}

/// A command that was sent as one string or as its words.
fn command_line(value: &Value) -> Option<String> {
    some_text(value).or_else(|| {
        let words: Option<Vec<&str>> = value.as_array()?.iter().map(Value::as_str).collect();
        shlex::try_join(words?).ok().filter(|line| !line.is_empty())
    })
}

/// The complaint about a value that a control does not offer.
fn not_offered(control: &Control, value: &str) -> String {
    let offered: Vec<&str> = control.picks.iter().map(|pick| pick.value.as_str()).collect();
    format!("this agent has no {} \"{value}\"; it has {}", control.id, offered.join(", "))
}
