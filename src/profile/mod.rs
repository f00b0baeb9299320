//! What we know of each agent, from its file in `assets/agents`.

mod asking;
mod counting;
#[cfg(test)]
mod tests;
mod tools;
#[cfg(test)]
mod writing_tests;

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use self::asking::Asking;
pub use self::counting::{Convention, Counting};
pub use self::tools::{Action, Arguments, Results, Tools};
use crate::diff::Writing;
use crate::rules;

const FILES: &[&str] = include!(concat!(env!("OUT_DIR"), "/profiles.rs"));

/// With one of these, `git` or `rg` writes a file or runs a program.
const ACTING_OPTIONS: &[&str] =
    &["--output", "--ext-diff", "--textconv", "--pre", "--hostname-bin"];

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
    /// This program takes the place of the command's first word where only it is installed.
    pub older_program: Option<String>,
    /// The command is an adapter for this program, which the user may have already.
    pub adapts: Option<String>,
    pub install: String,
    pub tested: Vec<String>,
    pub sign_in: Option<String>,
    pub identity: Identity,
    pub asking: Asking,
    pub tools: Tools,
    pub text: Text,
    pub counting: Counting,
    pub writing: Writing,
    pub forking: Forking,
    /// The `_meta` of the call that opens a session.
    pub session_meta: Option<Value>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Forking {
    /// Its `session/fork` is known to open a copy that has the whole conversation.
    pub is_tried: bool,
    /// It forks at the message that `_meta.jetbrains.air.fork` names.
    pub at_message: bool,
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
    /// An agent whose name we do not know is told by offering all of these modes.
    pub modes: Vec<String>,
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

    /// The profile of the agent that speaks Codex's protocol.
    pub fn codex() -> &'static Profile {
        PROFILES.iter().find(|known| known.protocol == Protocol::Codex).unwrap_or(&UNKNOWN)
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

    /// The profile of an unnamed agent that offers the modes for which `offers` holds.
    pub fn identify_by_modes(offers: impl Fn(&str) -> bool) -> Option<&'static Profile> {
        PROFILES.iter().find(|known| {
            let modes = &known.identity.modes;
            !modes.is_empty() && modes.iter().all(|mode| offers(mode))
        })
    }

    /// The command that `sign_in` names.
    pub fn sign_in_command(&self) -> Option<&str> {
        self.sign_in.as_ref()?.split('`').nth(1)
    }

    pub fn is_known(&self) -> bool {
        !self.name.is_empty()
    }

    /// The versions of a preset's agent that watchdeck was tested with.
    pub fn tested_versions(preset: &str) -> Vec<&'static str> {
        let profiles = PROFILES.iter().filter(|known| known.name == preset);
        profiles.flat_map(|known| &known.tested).map(String::as_str).collect()
    }

    /// Whether every part of a command is a read that the agent is known to run unasked.
    pub fn expects_read(&self, command: &str) -> bool {
        let is_listed = |words: &Vec<String>| {
            let begins =
                |read: &String| read.split(' ').eq(words.iter().take(read.split(' ').count()));
            let acts = |word: &String| {
                ACTING_OPTIONS.iter().any(|option| word.split('=').next() == Some(option))
            };
            self.asking.unasked_reads.iter().any(begins) && !words.iter().any(acts)
        };
        rules::parts(command).is_ok_and(|parts| !parts.is_empty() && parts.iter().all(is_listed))
    }
}
