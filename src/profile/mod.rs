//! What we know of each agent, from its file in `assets/agents`.

mod counting;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

pub use self::counting::{Convention, Counting};
use crate::rules;
use crate::session::Asks;

const FILES: &[&str] = include!(concat!(env!("OUT_DIR"), "/profiles.rs"));

static PROFILES: LazyLock<Vec<Profile>> = LazyLock::new(|| {
    let read = |text: &&str| toml::from_str(text).expect("a test reads every profile");
    let mut profiles: Vec<Profile> = FILES.iter().map(read).collect();
    profiles.sort_by_key(|profile| profile.rank.unwrap_or(u32::MAX));
    profiles
});
static UNKNOWN: LazyLock<Profile> = LazyLock::new(Profile::default);

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// The name of the agent's preset. A profile with no command is no preset.
    pub name: String,
    /// Presets with a rank are listed first, and the others by name.
    pub rank: Option<u32>,
    pub protocol: Protocol,
    pub command: Vec<String>,
    pub install: String,
    pub tested: Vec<String>,
    pub sign_in: Option<String>,
    pub identity: Identity,
    pub asking: Asking,
    pub tools: Tools,
    pub text: Text,
    pub counting: Counting,
    /// The `_meta` of the call that opens a session.
    pub session_meta: Option<Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    #[default]
    Acp,
    Codex,
}

/// How the agent names itself in `initialize`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Identity {
    pub name: Option<String>,
    /// Two agents of one name are told apart by the first number of their version.
    pub major: Option<u32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Asking {
    /// The agent asks before edits and commands in this mode.
    pub mode: Option<String>,
    /// The agent asks only if its launch was set up for that.
    pub needs_launch: bool,
    /// What the agent asks about in its other modes.
    pub modes: BTreeMap<String, Asks>,
    /// A mode whose ban on edits our asking launch would soften, and the folder it may write.
    pub edit_ban: Option<(String, String)>,
    /// The agent runs commands that begin with these words unasked, and they only read.
    pub unasked_reads: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tools {
    /// A command's title is exactly the command, and its content names the folder.
    pub title_is_command: bool,
    /// An MCP call is known only by its title, which is exactly `SERVER_TOOL`.
    pub title_is_mcp_tool: bool,
    /// A tool's output comes inside a code fence.
    pub fences_output: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Text {
    /// A change of mode is announced as chat text that begins so.
    pub mode_prefix: Option<String>,
    /// Untitled thoughts begin so.
    pub thought_prefix: Option<String>,
    /// Replayed user messages that begin so were not the user's.
    pub false_prompts: Vec<String>,
}

impl Profile {
    pub fn presets() -> impl Iterator<Item = &'static Profile> {
        PROFILES.iter().filter(|profile| !profile.command.is_empty())
    }

    pub fn unknown() -> &'static Profile {
        &UNKNOWN
    }

    /// The profile of the agent that gave this name and version.
    pub fn identify(name: &str, version: &str) -> &'static Profile {
        let major = version.split('.').next().and_then(|number| number.parse().ok());
        let named = || PROFILES.iter().filter(|known| known.identity.name.as_deref() == Some(name));
        let of_version = named().find(|known| major.is_some() && known.identity.major == major);
        of_version
            .or_else(|| named().find(|known| known.identity.major.is_none()))
            .unwrap_or(&UNKNOWN)
    }

    /// Whether every part of a command is a read that the agent is known to run unasked.
    pub fn expects_read(&self, command: &str) -> bool {
        let is_listed = |words: &Vec<String>| {
            let begins =
                |read: &String| read.split(' ').eq(words.iter().take(read.split(' ').count()));
            self.asking.unasked_reads.iter().any(begins)
        };
        rules::parts(command).is_ok_and(|parts| !parts.is_empty() && parts.iter().all(is_listed))
    }
}
