//! Making the files of a comparison what its second side says.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use jiff::Timestamp;

use super::blobs::{Blobs, Content};
use super::error::{Error, Result, cannot};
use super::intent::{Access, Change, Pending};
use super::manifest::{Comparison, File, LINK};
use super::swap::{Goal, Survey, Swap};
use super::{Retraction, Store, aside, disk};

/// An undo or a redo that nothing stands in the way of. It has the repository to itself.
pub struct Reversal {
    /// Without what is already so.
    pub steps: Comparison,
    survey: Survey,
    access: Access,
}

impl Reversal {
    /// Refuses if a file is as neither side has it.
    pub async fn of(store: &Store, mut steps: Comparison) -> Result<Reversal> {
        let access = Access::to(&store.theirs, &store.data).await?;
        let root = store.theirs.folder.clone();
        aside(move || {
            let survey = Survey::of(&root, steps.files.keys().cloned().collect())?;
            let mut blocked = Vec::new();
            steps.files.retain(|path, [expected, goal]| {
                let now = file_at(&root, path).ok();
                if now.as_ref() == Some(goal) {
                    return false;
                } else if now.as_ref() != Some(expected) {
                    blocked.push(path.clone());
                }
                true
            });
            let written = steps.files.iter().filter(|(_, [_, goal])| goal.is_some());
            let obstructed = written.filter(|(path, _)| is_obstructed(&root, path, &steps));
            blocked.extend(obstructed.map(|(path, _)| path.clone()));
            blocked.sort();
            blocked.dedup();
            match blocked.is_empty() {
                true => Ok(Reversal { steps, survey, access }),
                false => Err(Error::ChangedSince(blocked)),
            }
        })
        .await
    }

    /// Changes every file, or none. Returns what is left to tidy. `since` is when the changes began.
    pub async fn apply(
        self,
        store: &Store,
        what: &Retraction,
        since: Timestamp,
        began: Timestamp,
    ) -> Result<Option<Error>> {
        let Reversal { steps, survey, access } = self;
        let nothing_done = |cause| Error::NotUndone(Box::new(cause));
        let (root, files) = (store.theirs.folder.clone(), steps.files.len());
        let since = UNIX_EPOCH + since.duration_since(Timestamp::UNIX_EPOCH).unsigned_abs();
        let change = |swap: &Swap| Change::Undo { swap: swap.clone(), what: what.clone(), files };
        let begun = async {
            let goals = steps.files.values().filter_map(|[_, goal]| goal.as_ref());
            let blobs = store.blobs_with(goals.map(|goal| goal.blob).collect()).await?;
            let swap = Swap::of(&root, &store.theirs, began).await?;
            Ok((Pending::begin(store, &access, began, change(&swap)).await?, swap, blobs))
        };
        let (mut pending, swap, blobs) = begun.await.map_err(nothing_done)?;
        let attempt = async {
            let swap = aside(move || {
                swap.make_stage()?;
                for (path, [_, goal]) in &steps.files {
                    goal.iter().try_for_each(|goal| draft(&blobs, goal, &swap.drafts(), path))?;
                }
                swap.plan(survey, goal_of(&root, steps, since))
            });
            let swap = swap.await?;
            pending.revise(change(&swap)).await?;
            aside(move || swap.apply()).await?;
            pending.commit()
        };
        let attempt = attempt.await;
        pending.conclude(&store.theirs, attempt, nothing_done).await
    }
}

pub(super) fn file_at(root: &Path, path: &Path) -> io::Result<Option<File>> {
    let Some(found) = disk::look(root, path)?.filter(|found| !found.is_dir()) else {
        return Ok(None);
    };
    let mode = if found.is_symlink() { LINK } else { found.mode() };
    Ok(Some(File { mode, blob: Content::of(&root.join(path))?.id()? }))
}

/// Whether something that is to stay holds the file's place, or that of one of its folders.
fn is_obstructed(root: &Path, path: &Path, steps: &Comparison) -> bool {
    let stays = |path: &Path| !matches!(steps.files.get(path), Some([_, None]));
    let is_folder = |path: &Path| disk::look(root, path).ok().flatten().map(|found| found.is_dir());
    path.ancestors().skip(1).any(|parent| is_folder(parent) == Some(false) && stays(parent))
        || is_folder(path) == Some(true)
            && !disk::files_below(root, path)
                .is_ok_and(|inner| !inner.iter().any(|file| stays(file)))
}

/// Folders that the steps empty go too, unless they are older than the turn.
fn goal_of(root: &Path, steps: Comparison, turn_began: SystemTime) -> Goal {
    let deleted = steps.files.into_iter().filter(|(_, [_, goal])| goal.is_none());
    let [_, modes] = steps.folders;
    let mut goal =
        Goal { deleted: deleted.map(|(path, _)| path).collect(), modes, ..Goal::default() };
    let folders = goal.deleted.iter().flat_map(|path| path.ancestors().skip(1));
    goal.spare_folders = folders.map(PathBuf::from).collect();
    goal.spare_folders.retain(|folder| {
        let born = root.join(folder).symlink_metadata().and_then(|found| found.created());
        !born.is_ok_and(|born| born < turn_began)
    });
    goal
}

pub(super) fn draft(blobs: &Blobs, file: &File, drafts: &Path, path: &Path) -> Result<()> {
    let (draft, failed) = (drafts.join(path), cannot("write", path));
    fs::create_dir_all(draft.parent().unwrap_or(drafts)).map_err(&failed)?;
    if file.is_link() {
        let mut target = Vec::new();
        blobs.copy_out(file.blob, &mut target, path)?;
        return symlink(OsStr::from_bytes(&target), draft).map_err(failed);
    }
    let mut written = fs::File::create_new(draft).map_err(&failed)?;
    blobs.copy_out(file.blob, &mut written, path)?;
    written.set_permissions(Permissions::from_mode(file.mode & 0o7777)).map_err(failed)
}
