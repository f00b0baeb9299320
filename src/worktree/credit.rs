//! Which changes in a shared checkout the session's tool calls account for.

use std::collections::{BTreeSet, HashSet};
use std::fs::Metadata;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};

use super::Comparison;

/// A call may be running for this long before we hear of it.
const HEARD_WITHIN: SignedDuration = SignedDuration::from_secs(1);

/// What was seen of the running turn. The paths are absolute.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Witness {
    pub edited: HashSet<PathBuf>,
    /// In these times a call ran that may write any file.
    pub spans: Vec<Range<Timestamp>>,
    /// Other sessions have edited these during the turn.
    pub claimed: HashSet<PathBuf>,
}

/// When the file's content or mode last changed. No program can set this time back.
pub(super) fn changed_at(found: &Metadata) -> Timestamp {
    Timestamp::new(found.ctime(), found.ctime_nsec() as i32).unwrap_or(Timestamp::MAX)
}

impl Witness {
    /// Blocks while it looks at the files.
    pub(super) fn unaccounted(&self, root: &Path, changes: &Comparison) -> BTreeSet<PathBuf> {
        changes.files.keys().filter(|path| !self.accounts_for(&root.join(path))).cloned().collect()
    }

    fn accounts_for(&self, file: &Path) -> bool {
        if self.edited.contains(file) || self.claimed.contains(file) {
            return self.edited.contains(file);
        }
        // A file that has gone does not tell when it went.
        let time = file.symlink_metadata().ok().map(|found| changed_at(&found));
        let covers = |span: &Range<Timestamp>| {
            time.is_none_or(|time| {
                span.start.duration_since(time) <= HEARD_WITHIN && time <= span.end
            })
        };
        self.spans.iter().any(covers)
    }
}
