//! Small operations on files and folders.

use std::fs::{self, DirBuilder, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Makes a folder that only the user can enter, or closes one that is there.
pub fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    if folder.metadata()?.mode() & 0o077 != 0 {
        fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    }
    Ok(())
}

/// What a folder holds. One that is not there holds nothing.
pub fn inside(folder: &Path) -> io::Result<Vec<PathBuf>> {
    match folder.read_dir() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.path())).collect(),
    }
}

/// Removes whatever is at the path, read-only folders too. It follows no link.
pub fn remove(path: &Path) -> io::Result<()> {
    let removed = path.symlink_metadata().and_then(|found| match found.is_dir() {
        true => fs::remove_dir_all(path).or_else(|_| {
            open_up(path)?;
            fs::remove_dir_all(path)
        }),
        false => fs::remove_file(path),
    });
    removed
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn open_up(path: &Path) -> io::Result<()> {
    if path.symlink_metadata()?.is_dir() {
        fs::set_permissions(path, Permissions::from_mode(0o700))?;
        inside(path)?.iter().try_for_each(|inner| open_up(inner))?;
    }
    Ok(())
}

/// A reader finds the old content or the new, and never a part.
pub fn replace(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let draft = file.with_extension("draft");
    let written = fs::write(&draft, bytes).and_then(|()| fs::rename(&draft, file));
    if written.is_err() {
        fs::remove_file(draft).ok();
    }
    written
}

/// What is at a path below `root`, if real folders lead to it. It follows no link.
pub fn look(root: &Path, path: &Path) -> io::Result<Option<Metadata>> {
    let mut found: Option<Metadata> = None;
    let mut reached = root.to_owned();
    for part in path {
        if found.is_some_and(|parent| !parent.is_dir()) {
            return Ok(None);
        }
        reached.push(part);
        found = match reached.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            found => Some(found?),
        };
    }
    Ok(found)
}

/// The files and links at or below a path of `root`.
pub fn files_below(root: &Path, path: &Path) -> io::Result<Vec<PathBuf>> {
    if !root.join(path).symlink_metadata()?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in root.join(path).read_dir()? {
        files.extend(files_below(root, &path.join(entry?.file_name()))?);
    }
    Ok(files)
}

/// Copies a file, a link or a folder over what is at `to`.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    let kind = from.symlink_metadata()?.file_type();
    if to.is_symlink() || to.is_file() {
        fs::remove_file(to)?;
    }
    if kind.is_dir() {
        fs::create_dir_all(to)?;
        for entry in from.read_dir()? {
            let name = entry?.file_name();
            copy(&from.join(&name), &to.join(name))?;
        }
    } else if kind.is_symlink() {
        std::os::unix::fs::symlink(from.read_link()?, to)?;
    } else if kind.is_file() {
        fs::copy(from, to)?;
    }
    Ok(())
}

/// Whether a file or a link is at this path of `root`.
pub fn has_file(root: &Path, path: &Path) -> bool {
    look(root, path).is_ok_and(|found| found.is_some_and(|found| !found.is_dir()))
}
