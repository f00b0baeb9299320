//! Making the files of a comparison what its second side says.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::manifest::{Comparison, File};
use super::{Store, aside, cannot, some_of};

impl Store {
    /// Leaves out what is already so, and refuses if a file is as neither side has it.
    pub async fn still_to_do(&self, mut steps: Comparison) -> Result<Comparison, String> {
        let (now, root) = (self.snapshot().await?, self.theirs.folder.clone());
        aside(move || {
            steps.files.retain(|path, [_, goal]| {
                !now.covers(path) || now.files.get(path) != goal.as_ref()
            });
            let blocked = steps.files.iter().filter(|(path, [expected, goal])| {
                !now.covers(path)
                    || now.files.get(*path) != expected.as_ref()
                    || goal.is_some() && is_obstructed(&root, path, &steps)
            });
            match blocked.map(|(path, _)| path).collect::<Vec<_>>().as_slice() {
                [] => Ok(steps),
                blocked => Err(format!(
                    "Nothing was reverted, because these files have changed since: {}. \
                     Undo the later turns first, or put the files back as they were.",
                    some_of(blocked)
                )),
            }
        })
        .await
    }

    /// Folders that it empties go too, unless they are older than `began`.
    pub async fn restore(&self, steps: &Comparison, began: SystemTime) -> Result<(), String> {
        let goals = steps.files.values().filter_map(|[_, goal]| goal.as_ref());
        let contents = self.contents(&goals.map(|goal| goal.blob.as_str()).collect()).await?;
        let (steps, root) = (steps.clone(), self.theirs.folder.clone());
        aside(move || {
            restore(&root, &steps, &contents, began).map_err(|cause| {
                format!("{cause}. Put that right and undo again; what is done is not done twice.")
            })
        })
        .await
    }
}

/// Whether something that is to stay holds the file's place, or that of one of its folders.
fn is_obstructed(root: &Path, path: &Path, steps: &Comparison) -> bool {
    let goes = |path: &Path| matches!(steps.files.get(path), Some([_, None]));
    let is_folder = |path: &Path| root.join(path).symlink_metadata().map(|found| found.is_dir());
    let mut parents: Vec<&Path> = path.ancestors().skip(1).collect();
    while let Some(parent) = parents.pop() {
        match is_folder(parent) {
            Ok(true) => {}
            Ok(false) => return !goes(parent),
            Err(_) => return false,
        }
    }
    let mut inside = Vec::from_iter(is_folder(path).unwrap_or(false).then(|| path.to_owned()));
    while let Some(path) = inside.pop() {
        if is_folder(&path).unwrap_or(false) {
            let entries = root.join(&path).read_dir().into_iter().flatten().flatten();
            inside.extend(entries.map(|entry| path.join(entry.file_name())));
        } else if !goes(&path) {
            return true;
        }
    }
    false
}

fn restore(
    root: &Path,
    steps: &Comparison,
    contents: &HashMap<String, Vec<u8>>,
    began: SystemTime,
) -> Result<(), String> {
    let mut emptied: Vec<PathBuf> = Vec::new();
    for (path, _) in steps.files.iter().filter(|(_, [_, goal])| goal.is_none()) {
        fs::remove_file(root.join(path)).map_err(cannot("delete", path))?;
        emptied.extend(path.ancestors().skip(1).map(|folder| root.join(folder)));
    }
    let is_missing = |folder: &Path| root.join(folder).symlink_metadata().is_err();
    let made: Vec<_> = steps.folders[1].iter().filter(|(folder, _)| is_missing(folder)).collect();
    for (path, [_, goal]) in &steps.files {
        if let Some((goal, bytes)) = goal.as_ref().and_then(|g| Some((g, contents.get(&g.blob)?))) {
            write(&root.join(path), goal, bytes).map_err(cannot("write", path))?;
        }
    }
    for (folder, mode) in made.into_iter().rev() {
        if root.join(folder).symlink_metadata().is_ok_and(|found| found.is_dir()) {
            let permissions = Permissions::from_mode(mode & 0o7777);
            fs::set_permissions(root.join(folder), permissions).map_err(cannot("write", folder))?;
        }
    }
    for folder in emptied.iter().filter(|folder| *folder != root) {
        let born = folder.symlink_metadata().and_then(|found| found.created());
        if !born.is_ok_and(|born| born < began) {
            fs::remove_dir(folder).ok();
        }
    }
    Ok(())
}

/// A new file takes the old one's place, so nothing is written through a link.
fn write(path: &Path, file: &File, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        remove_empty_folders(path)?;
    }
    if file.is_link() {
        let link = |draft: &Path| symlink(OsStr::from_bytes(bytes), draft);
        return Ok(tempfile::Builder::new().make_in(folder, link)?.persist(path)?);
    }
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(bytes)?;
    draft.as_file().set_permissions(Permissions::from_mode(file.mode & 0o7777))?;
    draft.persist(path)?;
    Ok(())
}

fn remove_empty_folders(folder: &Path) -> io::Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_empty_folders(&entry.path())?;
        }
    }
    fs::remove_dir(folder)
}
