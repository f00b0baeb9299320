//! Which changes in a shared checkout the session's tool calls account for.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};

use super::error::Result;
use super::git::{Git, fields, path_of};
use super::{Comparison, aside};

/// A call may be running for this long before we hear of it.
const HEARD_WITHIN: SignedDuration = SignedDuration::from_secs(1);

/// What was seen of the running turn. The paths are absolute.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Witness {
    /// Others work in the checkout too. In a worktree, every change is the session's.
    pub is_shared: bool,
    /// Each file has the time by which the agent's last edit of it had ended.
    pub edited: HashMap<PathBuf, Timestamp>,
    /// In these times a call ran that may write any file.
    pub spans: Vec<Range<Timestamp>>,
    /// Somebody else is known to have changed these during the turn.
    pub claimed: HashSet<PathBuf>,
}

/// When the file's content or mode last changed. No program can set this time back.
pub(super) fn changed_at(found: &Metadata) -> Timestamp {
    Timestamp::new(found.ctime(), found.ctime_nsec() as i32).unwrap_or(Timestamp::MAX)
}

impl Witness {
    /// Notes in a turn's changes what is not the session's, and which of its edits they lack.
    pub(super) async fn annotate(self, mut changes: Comparison, git: &Git) -> Result<Comparison> {
        let inside = self.edited.keys().filter_map(|file| file.strip_prefix(&git.folder).ok());
        let unseen = Vec::from_iter(
            inside.filter(|it| !changes.files.contains_key(*it)).map(Path::to_owned),
        );
        if !unseen.is_empty() {
            let ignored = git.call("check-ignore -z --stdin").paths(&unseen).output(1).await;
            changes.uncovered.extend(ignored.iter().flat_map(|it| fields(&it.stdout)).map(path_of));
        }
        if !self.is_shared || changes.files.is_empty() {
            return Ok(changes);
        }
        let root = git.folder.clone();
        aside(move || {
            for path in changes.files.keys() {
                let file = root.join(path);
                let is_others = self.claimed.contains(&file) || !self.made_last_change(&file);
                match self.edited.contains_key(&file) {
                    _ if !is_others => false,
                    true => changes.mixed.insert(path.clone()),
                    false => changes.unaccounted.insert(path.clone()),
                };
            }
            Ok(changes)
        })
        .await
    }

    fn made_last_change(&self, file: &Path) -> bool {
        // A file that has gone does not tell when it went.
        let time = file.symlink_metadata().ok().map(|found| changed_at(&found));
        let is_before = |end: Timestamp| time.is_none_or(|time| time <= end);
        let is_near =
            |start: Timestamp| time.is_none_or(|it| start.duration_since(it) <= HEARD_WITHIN);
        // An agent's own hook may format a file just after its edit.
        let with_aftermath = |end: &Timestamp| end.checked_add(HEARD_WITHIN).unwrap_or(*end);
        self.edited.get(file).map(with_aftermath).is_some_and(is_before)
            || self.spans.iter().any(|span| is_near(span.start) && is_before(span.end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_the_agents_only_in_the_time_of_a_call() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let changed = changed_at(&file.path().metadata().unwrap());
        let at = |seconds| changed + SignedDuration::from_secs(seconds);
        let is_agents = |edited: Option<i64>, span: Option<Range<i64>>| {
            let edited = HashMap::from_iter(edited.map(|end| (file.path().to_owned(), at(end))));
            let spans = Vec::from_iter(span.map(|span| at(span.start)..at(span.end)));
            Witness { edited, spans, ..Witness::default() }.made_last_change(file.path())
        };
        assert!(
            is_agents(Some(0), None) && is_agents(None, Some(-5..5)) && is_agents(None, Some(1..5))
        );
        assert!(
            !is_agents(Some(-5), Some(5..9))
                && !is_agents(None, Some(-9..-5))
                && !is_agents(None, None)
        );
    }
}
