//! What an agent asks about in each of its modes.

use serde_json::{Value, json};

use crate::profile::Profile;
use crate::session::Asks;

pub fn asks_in(profile: &Profile, mode: &str, launched_asking: bool) -> Asks {
    let asking = &profile.asking;
    if asking.needs_launch {
        return if launched_asking { Asks::EditsAndCommands } else { Asks::Perhaps };
    }
    if asking.mode.as_deref() == Some(mode) {
        return Asks::EditsAndCommands;
    }
    asking.modes.get(mode).copied().unwrap_or_else(|| asks_by_name(mode))
}

/// Agents share the names of their permissive modes, and a false alarm is the lesser fault.
fn asks_by_name(mode: &str) -> Asks {
    let name = mode.to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| name.contains(word));
    if says(&["accept", "auto"]) && says(&["edit"]) {
        Asks::Commands
    } else if says(&["yolo", "bypass", "auto", "full", "danger"]) {
        Asks::Nothing
    } else {
        Asks::Unknown
    }
}

/// The `_meta` for opening a session in this mode. Claude's ask list beats the user's allow rules
/// and keeps their deny rules.
pub fn session_meta(profile: &Profile, mode: &str) -> Option<Value> {
    let mut meta = profile.session_meta.clone()?;
    let ask: &[&str] = match asks_by_name(mode) {
        Asks::Commands => &["Bash"],
        Asks::Nothing => &[],
        _ => &["Bash", "Edit", "Write", "NotebookEdit"],
    };
    meta["claudeCode"]["options"]["settings"]["permissions"]["ask"] = json!(ask);
    Some(meta)
}
