//! Part of a requested edit, which no agent takes as an answer, and so we write ourselves.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::disk::{self, OnDisk};
use super::lines::compare;
use super::{Check, Content, FileDiff, Kind, MAX_CONTEXT, Piece, pieces};

/// What the user takes of an edit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    /// The numbers of the pieces that are kept.
    pub kept: BTreeSet<usize>,
    /// The whole text that the user wrote for a file, by its index. It replaces that file's pieces.
    pub amended: BTreeMap<usize, String>,
}

/// What a selection has put on disk.
#[derive(Debug, Default)]
pub struct Written {
    pub diffs: Vec<FileDiff>,
    /// Where the changed paths really lead.
    pub files: Vec<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum NotWritten {
    #[error("{0} has changed since its diff was shown")]
    Changed(String),
    #[error("{} is read-only", .0.display())]
    ReadOnly(PathBuf),
    #[error("the edit names {} twice", .0.display())]
    Twice(PathBuf),
    #[error("{} cannot be written: {}", .0.display(), .1)]
    Disk(PathBuf, io::Error),
}

/// Whether we know the exact bytes of each part of these diffs, and there is a part to choose.
pub fn is_divisible(files: &[FileDiff]) -> bool {
    let is_exact = |file: &FileDiff| {
        file.check == Check::Disk
            && matches!(file.content, Content::Text | Content::LineEndings)
            && file.displaced.is_none()
            && file.fingerprints.first().is_some_and(disk::Fingerprint::is_of_plain_text)
    };
    !files.is_empty() && files.iter().all(is_exact)
}

impl FileDiff {
    /// The text that the file has on disk. That of a new file is empty.
    fn text_now(&self, folder: &Path) -> Result<String, NotWritten> {
        match disk::read(&folder.join(&self.path)).0 {
            OnDisk::Text(text) if !self.changed_on_disk() => Ok(text),
            OnDisk::Missing if self.kind == Kind::Add => Ok(String::new()),
            _ => Err(NotWritten::Changed(self.path.clone())),
        }
    }

    /// The file's text now, and with these of its pieces. It reads the disk.
    pub fn texts(&self, folder: &Path, kept: &[Piece]) -> Result<[String; 2], NotWritten> {
        let old = self.text_now(folder)?;
        let hunks = Vec::from_iter(kept.iter().map(|piece| piece.lines.clone()));
        let new = self.with_hunks(&old, &hunks);
        Ok([old, new.ok_or_else(|| NotWritten::Changed(self.path.clone()))?])
    }

    /// The diff of this file from one text to another. A file that was to be deleted stays.
    pub fn rewritten(&self, old: &str, new: &str) -> FileDiff {
        let kind = if self.kind == Kind::Delete { Kind::Modify } else { self.kind };
        let diff = FileDiff::new(self.path.clone(), kind, compare(old, new, MAX_CONTEXT));
        FileDiff { moved_to: self.moved_to.clone(), check: Check::Disk, ..diff }
    }
}

/// One path's change. A text of `None` means that no file is there.
struct Step {
    target: PathBuf,
    old: Option<String>,
    new: Option<String>,
    permissions: Option<Permissions>,
}

impl Step {
    fn failed(&self) -> impl Fn(io::Error) -> NotWritten {
        |cause| NotWritten::Disk(self.target.clone(), cause)
    }

    /// Writes a text where one rename puts it in place.
    fn draft(&self, text: Option<&String>) -> io::Result<Option<NamedTempFile>> {
        let Some(text) = text else { return Ok(None) };
        let folder = self.target.ancestors().skip(1).find(|folder| folder.is_dir());
        let mut builder = tempfile::Builder::new();
        // A new file gets what the umask leaves, and a draft of an old one is private until it has that one's mode.
        let mode = if self.permissions.is_some() { 0o600 } else { 0o666 };
        builder.prefix(".watchdeck-").permissions(Permissions::from_mode(mode));
        let mut draft = builder.tempfile_in(folder.unwrap_or(Path::new("/")))?;
        draft.write_all(text.as_bytes())?;
        if let Some(permissions) = &self.permissions {
            draft.as_file().set_permissions(permissions.clone())?;
        }
        draft.as_file().sync_all()?;
        Ok(Some(draft))
    }

    fn put(&self, draft: Option<NamedTempFile>) -> io::Result<()> {
        let Some(draft) = draft else { return fs::remove_file(&self.target) };
        fs::create_dir_all(self.target.parent().unwrap_or(&self.target))?;
        draft.persist(&self.target).map(drop).map_err(|failure| failure.error)
    }
}

impl Selection {
    /// The kept pieces of one file.
    pub fn pieces_of(&self, file: usize, all: &[Piece]) -> Vec<Piece> {
        all.iter().filter(|it| it.file == file && self.kept.contains(&it.number)).cloned().collect()
    }

    /// Changes every file or none, and only if each is still as its diff has it. It blocks.
    pub fn write(&self, files: &[FileDiff], folder: &Path) -> Result<Written, NotWritten> {
        let (steps, diffs) = self.plan(files, folder)?;
        let draft = |step: &Step| step.draft(step.new.as_ref()).map_err(step.failed());
        let drafts = steps.iter().map(draft).collect::<Result<Vec<_>, _>>()?;
        if let Some(changed) = files.iter().find(|file| file.changed_on_disk()) {
            return Err(NotWritten::Changed(changed.path.clone()));
        }
        for (done, (step, draft)) in steps.iter().zip(drafts).enumerate() {
            if let Err(cause) = step.put(draft) {
                for step in steps[..done].iter().rev() {
                    step.draft(step.old.as_ref()).and_then(|old| step.put(old)).ok();
                }
                return Err(step.failed()(cause));
            }
        }
        Ok(Written { diffs, files: steps.into_iter().map(|step| step.target).collect() })
    }

    fn plan(
        &self,
        files: &[FileDiff],
        folder: &Path,
    ) -> Result<(Vec<Step>, Vec<FileDiff>), NotWritten> {
        let (all, mut steps, mut diffs) = (pieces(files), Vec::<Step>::new(), Vec::new());
        for (index, file) in files.iter().enumerate() {
            let (kept, amended) = (self.pieces_of(index, &all), self.amended.get(&index));
            if kept.is_empty() && amended.is_none() {
                continue;
            }
            let [old, new] = file.texts(folder, &kept)?;
            let new = amended.cloned().unwrap_or(new);
            let is_deleted = file.kind == Kind::Delete && amended.is_none();
            diffs.push(if is_deleted { file.clone() } else { file.rewritten(&old, &new) });

            let path = folder.join(&file.path);
            let permissions = path.metadata().ok().map(|found| found.permissions());
            if permissions.as_ref().is_some_and(Permissions::readonly) && !is_deleted {
                return Err(NotWritten::ReadOnly(path));
            }
            let (old, new) =
                ((file.kind != Kind::Add).then_some(old), (!is_deleted).then_some(new));
            let step =
                |target, old, new| Step { target, old, new, permissions: permissions.clone() };
            match &file.moved_to {
                Some(to) => steps.extend([step(folder.join(to), None, new), step(path, old, None)]),
                // The agent would write through a link, and so do we.
                None => steps.push(step(path.canonicalize().unwrap_or(path), old, new)),
            }
        }
        let mut targets = BTreeSet::new();
        match steps.iter().find(|step| !targets.insert(&step.target)) {
            Some(twice) => Err(NotWritten::Twice(twice.target.clone())),
            None => Ok((steps, diffs)),
        }
    }

    /// How much of the edit this is, such as "2 of 3 hunks".
    pub fn summary(&self, files: &[FileDiff]) -> String {
        let all = pieces(files);
        match self.amended.is_empty() {
            true => format!("{} of {} hunks", self.kept.len(), all.len()),
            false => "amended".into(),
        }
    }
}
