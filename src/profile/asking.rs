//! How an agent is made to ask, and what it does unasked all the same.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::session::Asks;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Asking {
    /// Our policies put the agent in this mode, where it asks before edits and commands.
    pub mode: Option<String>,
    /// The agent reports no mode, and is always in the asking one.
    pub has_no_modes: bool,
    /// The agent asks only if its launch was set up for that.
    pub needs_launch: bool,
    /// What the agent asks about in each mode. An entry for `mode` overrides the above.
    pub modes: BTreeMap<String, Asks>,
    /// The agent asks only while each of these config options has this value.
    pub options: BTreeMap<String, String>,
    /// In a git repository the agent edits files unasked, and nothing stops that.
    pub edits_unasked_in_repository: bool,
    /// A mode whose ban on edits our asking launch would soften, and the folder it may write.
    pub edit_ban: Option<(String, String)>,
    pub list: Option<AskList>,
    /// The agent takes Claude's sandbox settings in `session_meta`, and so has the mode `sandbox`.
    pub has_claude_sandbox: bool,
    /// The agent runs commands that begin with these words unasked, and they only read.
    pub unasked_reads: Vec<String>,
    pub project_settings: ProjectSettings,
}

/// A project's settings can answer in the user's place, and nothing that we pass beats them.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectSettings {
    /// JSON files, from the session's folder or the top of its repository.
    pub files: Vec<String>,
    /// JSON pointers to the keys that can do so.
    pub answering: Vec<String>,
}

/// The tools that the agent is told to ask about, in the `_meta` that opens a session.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AskList {
    /// This JSON pointer leads to the list in `session_meta`.
    pub at: String,
    pub commands: Vec<String>,
    pub edits: Vec<String>,
}
