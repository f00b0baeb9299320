//! Who changed the files: the agent's own edits, or something else that had the folder too.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::session::ToolStatus;
use crate::worktree::{Comparison, some_of};

/// How many of the others that worked in the same folder are named.
pub const NAMED_COMPANY: usize = 3;

#[derive(Default)]
pub struct Authorship {
    /// The files of each tool call that has not ended yet.
    planned: HashMap<String, Vec<PathBuf>>,
    edited_in_turn: HashSet<PathBuf>,
    edited_ever: HashSet<PathBuf>,
    company: BTreeSet<String>,
}

impl Authorship {
    pub fn has_edited(&self, file: &Path) -> bool {
        self.edited_ever.contains(file)
    }

    pub fn note_tool(&mut self, key: &str, status: ToolStatus, files: Option<Vec<PathBuf>>) {
        if let Some(files) = files {
            self.planned.insert(key.to_owned(), files);
        }
        if !status.is_open()
            && let Some(files) = self.planned.remove(key)
            && status == ToolStatus::Done
        {
            self.note_edited(files);
        }
    }

    pub fn note_edited(&mut self, files: Vec<PathBuf>) {
        self.edited_in_turn.extend(files.iter().cloned());
        self.edited_ever.extend(files);
    }

    /// A new process may use the keys of its tool calls again.
    pub fn process_ended(&mut self) {
        self.planned.clear();
    }

    pub fn note_company(&mut self, who: String) {
        if self.company.len() < NAMED_COMPANY {
            self.company.insert(who);
        }
    }

    /// Says why some of a turn's changes may not be the agent's, and starts afresh for the next.
    pub fn take_doubt(&mut self, root: &Path, changes: &Comparison) -> Option<String> {
        let edited = std::mem::take(&mut self.edited_in_turn);
        let company = std::mem::take(&mut self.company);
        let unexplained: Vec<_> =
            changes.files.keys().filter(|path| !edited.contains(&root.join(path))).collect();
        if !company.is_empty() {
            let who = Vec::from_iter(company).join(" and ");
            Some(format!(
                "This folder was also open to {who} during the turn. Those changes cannot be \
                 told apart from the agent's."
            ))
        } else if !unexplained.is_empty() {
            Some(format!(
                "No edit by the agent accounts for {}. If you changed files during the turn, your \
                 changes cannot be told apart from those of its commands.",
                some_of(&unexplained)
            ))
        } else {
            None
        }
    }
}
