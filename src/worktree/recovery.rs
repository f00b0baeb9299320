//! What a hub does about the changes that an earlier one died in.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use super::error::{Error, Result, cannot};
use super::git::Git;
use super::intent::{Change, DONE, Intent, PATIENCE, Record, TAKEN_BACK};
use super::{Checkout, Retraction, Store, disk, some_of};
use crate::config::worktree_folders;

/// A git that outlived its hub holds up the next one's start for this long.
const PATIENCE_AT_START: Duration = Duration::from_secs(2);

/// What became of a session's change.
#[derive(Debug)]
pub enum Recovered {
    Undone {
        what: Retraction,
        files: usize,
    },
    Merged(String),
    WorktreeMade(Checkout),
    /// All is as before it, and these words say so.
    TakenBack(String),
}

/// Finishes or takes back each recorded change, and closes the checkpoints and the worktrees to
/// other users. Returns what it could not do.
pub async fn recover(data: &Path) -> Vec<Error> {
    let mut errors = Vec::new();
    for folder in worktree_folders(data).into_iter().chain([data.join("checkpoints")]) {
        if folder.exists() {
            errors.extend(disk::make_private(&folder).map_err(cannot("close", &folder)).err());
        }
    }
    let git = Git::new(data, &std::env::vars_os().collect());
    for record in Record::all(data).unwrap_or_else(|error| {
        errors.push(error);
        Vec::new()
    }) {
        let settled = record.clone().settle_in_turn(&git, PATIENCE_AT_START).await;
        if matches!(settled, Err(Error::EarlierGitRuns(_))) {
            let git = git.clone();
            tokio::spawn(async move { record.settle_in_turn(&git, PATIENCE).await });
        }
        errors.extend(settled.err());
    }
    errors
}

impl Store {
    /// What became of the change of the task that began then. `None` if it had not got to one.
    pub async fn recovered(&self, began: Timestamp) -> Result<Option<Recovered>> {
        Record::of(&self.data, self.session).settle_in_turn(&self.theirs, PATIENCE).await?;
        let receipt =
            |name| Intent::read(&self.folder.join(name)).ok().filter(|it| it.began == began);
        if let Some(Intent { change, beside, .. }) = receipt(TAKEN_BACK) {
            let mut words =
                format!("{} was cut short when the hub ended, and was taken back.", change.name());
            if !beside.is_empty() {
                let paths: Vec<&Path> = beside.iter().map(|path| &**path).collect();
                words += &format!(
                    " Files that were changed since stay as they are, with their earlier versions beside them: {}.",
                    some_of(&paths)
                );
            }
            return Ok(Some(Recovered::TakenBack(words)));
        }
        Ok(receipt(DONE).and_then(|intent| match intent.change {
            Change::Undo { what, files, .. } => Some(Recovered::Undone { what, files }),
            Change::Merge(landing) => Some(Recovered::Merged(landing.words)),
            Change::MakeWorktree(checkout) => Some(Recovered::WorktreeMade(checkout)),
            Change::RemoveWorktree { .. } => None,
        }))
    }
}
