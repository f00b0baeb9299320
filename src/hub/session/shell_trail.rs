//! Where an agent's shell may be. Claude keeps one shell, and its requests name no folder.

use std::collections::VecDeque;

use crate::rules::folders_entered;
use crate::session::ToolCall;

const REMEMBERED: usize = 32;

#[derive(Default)]
pub struct ShellTrail {
    /// Each folder that a `cd` has named, with the key of its call.
    entered: VecDeque<(String, String)>,
}

impl ShellTrail {
    pub fn note(&mut self, call: &ToolCall) {
        let command = call.deed.command.as_ref().filter(|_| call.deed.cwd.is_none());
        // A command is not yet where it will go, so its own request must not count it.
        let Some(command) = command.filter(|_| !call.tool.status.is_open()) else { return };
        self.entered.retain(|(key, _)| *key != call.key);
        self.entered.extend(folders_entered(command).into_iter().map(|it| (call.key.clone(), it)));
        self.entered.drain(..self.entered.len().saturating_sub(REMEMBERED));
    }

    pub fn entered(&self) -> Vec<String> {
        self.entered.iter().map(|(_, folder)| folder.clone()).collect()
    }
}
