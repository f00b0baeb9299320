//! What git's index already knows of the files' contents, so that they need not be read.

use std::collections::HashSet;
use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::aside;
use super::blobs::BlobId;
use super::error::Result;
use super::git::Git;
use super::listing::{Found, Repository};

/// Ten numbers from `lstat`, the blob and the flags.
const ENTRY_HEAD: usize = 40 + 20 + 2;
const HAS_MORE_FLAGS: u8 = 0x40;

/// The change time, the modification time and the inode, as the index packs them, and the size.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Stat([u32; 6]);

impl Stat {
    pub fn of(found: &Metadata) -> Stat {
        Stat([
            found.ctime() as u32,
            found.ctime_nsec() as u32,
            found.mtime() as u32,
            found.mtime_nsec() as u32,
            found.ino() as u32,
            found.len() as u32,
        ])
    }
}

/// For each of these tracked files, in their order: its blob, if that has the file's very bytes.
/// `reader` reads the repository's objects.
pub async fn known_blobs(
    repository: &Repository,
    reader: &Git,
    files: Vec<Found>,
) -> Result<Vec<Option<BlobId>>> {
    let (git, index, skip) = (&repository.git, repository.index.clone(), repository.prefix.len());
    let mut paths = Vec::new();
    for file in &files {
        paths.extend_from_slice(&file.path[skip..]);
        paths.push(0);
    }
    let ((files, mut blobs), attributes, autocrlf) = tokio::try_join!(
        aside(move || {
            let blobs = unchanged(&index, &files, skip).unwrap_or_else(|| vec![None; files.len()]);
            Ok((files, blobs))
        }),
        git.call("check-attr -z --all --stdin").input(paths).bytes(),
        git.call("config --get core.autocrlf").answer(),
    )?;
    let converts_all = autocrlf.is_some_and(|value| value != "false");
    if attributes.is_empty() && !converts_all {
        return Ok(blobs);
    }
    let (files, mut blobs, doubtful, names) = aside(move || {
        let [rewritten, text] = converted(&attributes);
        let (mut doubtful, mut names) = (Vec::new(), String::new());
        for (at, file) in files.iter().enumerate() {
            let path = &file.path[skip..];
            blobs[at].take_if(|_| rewritten.contains(path));
            if let Some(blob) = blobs[at].filter(|_| converts_all || text.contains(path)) {
                doubtful.push(at);
                names += &format!("{blob}\n");
            }
        }
        Ok((files, blobs, doubtful, names))
    })
    .await?;
    // Converting line endings only ever drops bytes, so a blob of the file's size was not converted.
    let sizes = reader.call("cat-file --buffer --batch-check=%(objectsize)");
    let sizes = sizes.input(names.into()).line().await?;
    let mut sizes = sizes.lines().map(|size| size.parse().ok());
    for at in doubtful {
        if sizes.next().flatten() != Some(files[at].size) {
            blobs[at] = None;
        }
    }
    Ok(blobs)
}

/// From `git check-attr`: the paths that git may change in any way, and those whose line endings
/// it may change.
fn converted(attributes: &[u8]) -> [HashSet<&[u8]>; 2] {
    let [mut rewritten, mut text] = [HashSet::new(), HashSet::new()];
    let mut fields = attributes.split(|byte| *byte == 0);
    while let (Some(path), Some(name), Some(value)) = (fields.next(), fields.next(), fields.next())
    {
        let paths = match name {
            _ if value == b"unset" => continue,
            b"filter" | b"ident" | b"working-tree-encoding" => &mut rewritten,
            b"text" | b"eol" | b"crlf" => &mut text,
            _ => continue,
        };
        paths.insert(path);
    }
    [rewritten, text]
}

/// The blob of each file that is as git last saw it. An index that cannot be read knows nothing.
/// `skip` is the length of the repository's own path in the files' paths.
fn unchanged(index: &Path, files: &[Found], skip: usize) -> Option<Vec<Option<BlobId>>> {
    let (mut file, mut bytes) = (File::open(index).ok()?, Vec::new());
    file.read_to_end(&mut bytes).ok()?;
    let written = Stat::of(&file.metadata().ok()?).0;
    let (header, mut rest) = bytes.strip_prefix(b"DIRC")?.split_first_chunk::<8>()?;
    let version = Some(number(header, 0)).filter(|version| (2..=4).contains(version))?;
    let (mut blobs, mut at, mut path) = (vec![None; files.len()], 0, Vec::new());
    for _ in 0..number(header, 4) {
        let head = next_entry(&mut rest, &mut path, version)?;
        while at < files.len() && files[at].path[skip..] < path[..] {
            at += 1;
        }
        let [a, b, c, d] = [number(head, 0), number(head, 4), number(head, 8), number(head, 12)];
        let stat = Stat([a, b, c, d, number(head, 20), number(head, 36)]);
        // A file that was written in the index's own tick may have been written again in it.
        let is_settled = (c, d) < (written[2], written[3]);
        if at < files.len()
            && files[at].path[skip..] == path[..]
            && files[at].stat == stat
            && is_settled
        {
            blobs[at] = Some(BlobId(*head[40..].first_chunk()?));
        }
    }
    Some(blobs)
}

/// Reads one entry, as gitformat-index(5) describes it. `path` goes from the last one's to its own.
fn next_entry<'index>(
    rest: &mut &'index [u8],
    path: &mut Vec<u8>,
    version: u32,
) -> Option<&'index [u8; ENTRY_HEAD]> {
    let head = rest.first_chunk::<ENTRY_HEAD>()?;
    let mut at = ENTRY_HEAD + if head[60] & HAS_MORE_FLAGS == 0 { 0 } else { 2 };
    let mut dropped = path.len();
    if version == 4 {
        dropped = usize::from(*rest.get(at)? & 0x7f);
        while rest[at] & 0x80 != 0 {
            at += 1;
            dropped = (dropped + 1).checked_mul(0x80)? | usize::from(*rest.get(at)? & 0x7f);
        }
        at += 1;
    }
    let name = std::ffi::CStr::from_bytes_until_nul(rest.get(at..)?).ok()?.to_bytes();
    path.truncate(path.len().checked_sub(dropped)?);
    path.extend_from_slice(name);
    let end = at + name.len() + 1;
    *rest = rest.get(if version == 4 { end } else { end.next_multiple_of(8) }..)?;
    Some(head)
}

fn number(bytes: &[u8], at: usize) -> u32 {
    u32::from_be_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn each_version_of_the_index_vouches_for_unchanged_files_only() {
        let long = "d".repeat(200);
        let names = ["a", "ab", "changed", &long, "e"];
        for form in ["--index-version=2", "--skip-worktree ab", "--index-version=4"] {
            let folder = tempfile::tempdir().unwrap();
            let (root, index) = (folder.path(), folder.path().join(".git/index"));
            for name in names {
                fs::write(root.join(name), name).unwrap();
            }
            let mut sh = Command::new("sh");
            sh.args(["-ec", &format!("git init -q; git add -A; git update-index {form}")]);
            sh.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
            assert!(sh.current_dir(root).status().unwrap().success());
            fs::write(root.join("changed"), "other").unwrap();
            let files = names.map(|name| Found {
                path: format!("sub/{name}").into(),
                stat: Stat::of(&root.join(name).metadata().unwrap()),
                ..Found::default()
            });
            let written_at = |time| {
                File::open(&index).unwrap().set_modified(time).unwrap();
                unchanged(&index, &files, "sub/".len()).unwrap()
            };
            let blobs = names.map(|name| (name != "changed").then(|| BlobId::of(name.as_bytes())));
            assert_eq!(written_at(SystemTime::now() + Duration::from_secs(5)), blobs, "{form}");
            let first_written = root.join("a").metadata().unwrap().modified().unwrap();
            assert_eq!(written_at(first_written), [None; 5], "{form}");
        }
    }
}
