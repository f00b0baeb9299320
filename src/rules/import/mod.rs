//! Translates the agents' own permission lists into our rules. An allow rule never gets wider, and
//! an entry with no equal here gets a note instead.

mod claude;
mod codex;
#[cfg(test)]
mod tests;

pub use claude::claude_settings;
pub use codex::codex_rules;

use serde::{Deserialize, Serialize};

use super::{Action, Pattern, Rule};

/// One entry of a list, and what becomes of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub action: Action,
    /// The entry as the agent's file has it.
    pub written: String,
    /// Our rules, or why there are none.
    pub outcome: Result<Vec<Rule>, String>,
}

impl Entry {
    fn new(action: Action, written: String, patterns: Result<Vec<Pattern>, String>) -> Entry {
        let rule = |pattern| match action {
            Action::Allow => Rule::suggested(pattern),
            Action::Ask | Action::Deny => Rule::new(action, pattern),
        };
        let checked = |rule: Rule| rule.validate().map(|()| rule);
        let outcome = patterns.and_then(|all| all.into_iter().map(rule).map(checked).collect());
        Entry { action, written, outcome }
    }

    /// The entry refuses any word with this beginning, and our rule only the word itself.
    pub fn is_narrowed(&self) -> bool {
        self.action != Action::Allow
            && self.outcome.is_ok()
            && claude::ends_within_a_word(&self.written)
    }
}
