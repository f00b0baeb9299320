//! Who changed the files: the agent's own edits, or something else that had the folder too.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::session::{Tool, ToolCall, ToolKind, ToolStatus};
use crate::worktree::{Comparison, Witness, some_of};

/// How many of the others that worked in the same folder are named.
pub const NAMED_COMPANY: usize = 3;

#[derive(Default)]
pub struct Authorship {
    /// The files of each tool call that has not ended yet.
    planned: HashMap<String, Vec<PathBuf>>,
    /// Since when each open call that may write any file has run. One that asks has no time.
    running: HashMap<String, Option<Timestamp>>,
    /// A call of which only the end is told began after this. It is `None` in a turn that we missed.
    last_heard: Option<Timestamp>,
    spans: Vec<Range<Timestamp>>,
    /// Each file has the time by which its last edit had ended.
    edited_in_turn: HashMap<PathBuf, Timestamp>,
    /// These changed under a waiting edit, while the agent did nothing to them.
    changed_by_others: HashSet<PathBuf>,
    /// Each file has the time of its last edit.
    edited_ever: HashMap<PathBuf, Timestamp>,
    company: BTreeSet<String>,
}

impl Authorship {
    pub fn has_edited(&self, file: &Path) -> bool {
        self.edited_ever.contains_key(file)
    }

    pub fn edited_since(&self, since: Timestamp) -> impl Iterator<Item = &PathBuf> {
        self.edited_ever.iter().filter(move |(_, at)| **at >= since).map(|(file, _)| file)
    }

    pub fn turn_began(&mut self, now: Timestamp) {
        self.last_heard = Some(now);
    }

    pub fn note_tool(&mut self, call: &ToolCall, files: Option<Vec<PathBuf>>, now: Timestamp) {
        let ToolCall { key, tool: Tool { kind, status, .. }, .. } = call;
        if let Some(files) = files.filter(|files| !files.is_empty()) {
            self.planned.insert(key.clone(), files);
        }
        let only_reads = matches!(kind, ToolKind::Read | ToolKind::Search | ToolKind::Fetch);
        let may_write_any =
            !only_reads && (*kind != ToolKind::Edit || !self.planned.contains_key(key));
        let before = self.last_heard.as_mut().map(|heard| std::mem::replace(heard, now));
        if status.is_open() && may_write_any {
            self.running.entry(key.clone()).or_insert(Some(now));
            return;
        }
        let since = self.running.remove(key).unwrap_or(before);
        match (status, self.planned.get(key).cloned()) {
            (ToolStatus::Running | ToolStatus::Asking, _) => return,
            (ToolStatus::Declined, _) => {}
            (ToolStatus::Done, Some(files)) => self.note_edited(files, now),
            // An edit that was cut off may have been written.
            (ToolStatus::Abandoned, Some(files)) => self.note_edited(files, now),
            _ => {}
        }
        if may_write_any && *status != ToolStatus::Declined {
            self.spans.extend(since.map(|since| since..now));
        }
        self.planned.remove(key);
    }

    /// A call waits for its answer, or with a time has been allowed to run.
    pub fn note_run(&mut self, key: Option<&String>, since: Option<Timestamp>) {
        if let Some(running) = key.and_then(|key| self.running.get_mut(key)) {
            *running = since;
        }
    }

    pub fn note_edited(&mut self, files: Vec<PathBuf>, now: Timestamp) {
        self.edited_in_turn.extend(files.iter().map(|file| (file.clone(), now)));
        self.edited_ever.extend(files.into_iter().map(|file| (file, now)));
    }

    /// A file has changed since an edit of it was asked for at this time.
    pub fn note_stale(&mut self, file: &Path, since: Timestamp) {
        let was_at_work = self.edited_in_turn.get(file).is_some_and(|at| *at >= since)
            || self.spans.iter().any(|span| span.end >= since)
            || self.running.values().any(Option::is_some);
        if !was_at_work {
            self.changed_by_others.insert(file.to_owned());
        }
    }

    /// What was seen of the running turn, unless it began under another hub.
    pub fn witness(&self, is_shared: bool) -> Option<Witness> {
        let open = self.running.values().flatten().map(|since| *since..Timestamp::MAX);
        let planned = self.planned.values().flatten().map(|file| (file.clone(), Timestamp::MAX));
        self.last_heard.map(|_| Witness {
            is_shared,
            edited: self.edited_in_turn.clone().into_iter().chain(planned).collect(),
            spans: self.spans.iter().cloned().chain(open).collect(),
            claimed: self.changed_by_others.clone(),
        })
    }

    /// A new process may use the keys of its tool calls again.
    pub fn process_ended(&mut self, now: Timestamp) {
        self.edited_in_turn
            .extend(self.planned.drain().flat_map(|(_, files)| files).map(|it| (it, now)));
        self.spans.extend(self.running.drain().filter_map(|(_, since)| Some(since?..now)));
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
        self.spans.clear();
        self.changed_by_others.clear();
        let unexplained: Vec<_> =
            changes.files.keys().filter(|path| !edited.contains_key(&root.join(path))).collect();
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
