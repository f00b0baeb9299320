//! What can go wrong with a repository, in words for the user.

use std::io;
use std::path::{Path, PathBuf};

use super::some_of;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Cannot {verb} {}: {cause}.", .path.display())]
    Disk { verb: &'static str, path: PathBuf, cause: io::Error },
    #[error("Cannot run git: {0}. Install it, or put it on PATH.")]
    NoGit(io::Error),
    #[error("The folder {} no longer exists.", .0.display())]
    FolderGone(PathBuf),
    #[error("`git {name}` failed in {}: {said}", .folder.display())]
    Git { name: &'static str, folder: PathBuf, said: String },
    #[error("`git {name}` took over 5 minutes in {}.", .folder.display())]
    SlowGit { name: &'static str, folder: PathBuf },
    #[error("watchdeck hit a bug. See hub.log.")]
    Bug,

    #[error("{} is damaged.", .0.display())]
    Damaged(PathBuf),
    #[error(
        "The checkpoint of turn {0} was removed, as `watchdeck gc` does, so that turn can no longer \
         be shown, undone or restored."
    )]
    CheckpointRemoved(u32),
    #[error(
        "{} has over 50,000 untracked files or over 2 GB of them. Add them to .gitignore.",
        .0.display()
    )]
    TooMuchUntracked(PathBuf),

    #[error(
        "Nothing was reverted, because these files have changed since: {}. Undo the later turns \
         first, or put the files back as they were.",
        some_of(.0)
    )]
    ChangedSince(Vec<PathBuf>),
    #[error(
        "Local changes in {} are in the way: {}. Commit, stash or move them, then try again.",
        .root.display(),
        some_of(.paths)
    )]
    InTheWay { root: PathBuf, paths: Vec<PathBuf> },
    #[error(
        "Another git is at work, or one that crashed has left {}. If none runs, delete that file. \
         Then try again.",
        .0.display()
    )]
    IndexLocked(PathBuf),
    #[error("`commit.gpgsign` is set, and the commit could not be signed. {0}")]
    Unsigned(Box<Error>),
    #[error("A git that an earlier hub started still works on {}. Try again once it has ended.", .0.display())]
    EarlierGitRuns(PathBuf),
    #[error("Nothing was merged. {0}")]
    NotMerged(Box<Error>),
    #[error("The worktree still shows the work as uncommitted. {0}")]
    StillUncommitted(Box<Error>),
    #[error("No worktree was made. {0}")]
    NotMade(Box<Error>),
    #[error("No file was changed. {0}")]
    NotUndone(Box<Error>),
    #[error(
        "{what} was left half done, and cannot be taken back yet. {cause} Put that right, and \
         watchdeck takes it back before its next work on this repository, or when the hub starts."
    )]
    HalfDone { what: &'static str, cause: Box<Error> },

    /// The state of the repository or of the session forbids it. The sentence has the way out.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    /// For an error that came after a change had been committed.
    pub fn as_leftover(&self) -> String {
        format!(
            "It stands, but tidying up after it failed. {self} watchdeck tries again before its \
             next work on this repository, or when the hub starts."
        )
    }

    pub fn is_missing_file(&self) -> bool {
        matches!(self, Error::Disk { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
    }
}

pub fn cannot<'a>(verb: &'static str, path: &'a Path) -> impl Fn(io::Error) -> Error + 'a {
    move |cause| Error::Disk { verb, path: path.to_owned(), cause }
}

/// Returns [`Error::Refused`] with these words.
macro_rules! refuse {
    ($($words:tt)+) => { return Err($crate::worktree::Error::Refused(format!($($words)+))) };
}
pub(super) use refuse;
