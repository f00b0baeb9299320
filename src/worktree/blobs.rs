//! The contents of files, each kept as a plain file under git's name for it. All are streamed.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader, BufWriter, Cursor, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use sha1::{Digest, Sha1};

use super::error::{Error, Result, cannot};
use super::git::Git;

const CHUNK: u64 = 128 << 10;

/// The SHA-1 that git gives to content that it stores with no conversion.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlobId(pub [u8; 20]);

impl BlobId {
    pub fn parse(hex: &[u8]) -> Option<BlobId> {
        let mut id = [0; 20];
        let (pairs, []) = hex.as_chunks::<2>() else { return None };
        for (byte, pair) in id.iter_mut().zip(pairs) {
            *byte = u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()?;
        }
        (pairs.len() == id.len()).then_some(BlobId(id))
    }

    pub fn of(bytes: &[u8]) -> BlobId {
        BlobId(hasher(bytes.len() as u64).chain_update(bytes).finalize().into())
    }
}

impl fmt::Display for BlobId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(out, "{byte:02x}"))
    }
}

fn hasher(size: u64) -> Sha1 {
    Sha1::new_with_prefix(format!("blob {size}\0"))
}

/// Bytes of a known length, which are yet to be read.
pub struct Content<'source> {
    pub size: u64,
    reader: Box<dyn Read + 'source>,
}

impl Content<'_> {
    pub fn of_bytes(bytes: &[u8]) -> Content<'_> {
        Content { size: bytes.len() as u64, reader: Box::new(bytes) }
    }

    /// That of a file, or the target of a link.
    pub fn of(path: &Path) -> io::Result<Content<'static>> {
        if path.is_symlink() {
            let target = path.read_link()?.into_os_string().into_vec();
            return Ok(Content {
                size: target.len() as u64,
                reader: Box::new(Cursor::new(target)),
            });
        }
        // What was a file a moment ago may be a link or a pipe by now.
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
        let found = Some(file.metadata()?).filter(Metadata::is_file);
        Ok(Content { size: found.ok_or(io::ErrorKind::NotFound)?.len(), reader: Box::new(file) })
    }

    pub fn id(self) -> io::Result<BlobId> {
        self.copy_to(&mut io::sink())
    }

    /// Returns the name of what it has copied.
    pub fn copy_to(mut self, to: &mut dyn Write) -> io::Result<BlobId> {
        let mut hash = hasher(self.size);
        let mut buffer = vec![0; self.size.min(CHUNK) as usize];
        while self.size > 0 {
            let chunk = &mut buffer[..self.size.min(CHUNK) as usize];
            self.reader.read_exact(chunk)?;
            hash.update(&*chunk);
            to.write_all(chunk)?;
            self.size -= chunk.len() as u64;
        }
        Ok(BlobId(hash.finalize().into()))
    }
}

#[derive(Clone)]
pub struct Blobs {
    pub folder: PathBuf,
}

impl Blobs {
    pub fn file(&self, id: BlobId) -> PathBuf {
        self.folder.join(id.to_string())
    }

    /// `None` if the blob is not here.
    pub fn size(&self, id: BlobId) -> Option<u64> {
        self.file(id).metadata().ok().map(|found| found.len())
    }

    pub fn add(&self, content: Content) -> io::Result<BlobId> {
        let mut draft = self.draft()?;
        let id = content.copy_to(draft.as_file_mut())?;
        draft.persist(self.file(id))?;
        Ok(id)
    }

    fn draft(&self) -> io::Result<tempfile::NamedTempFile> {
        fs::create_dir_all(&self.folder)?;
        tempfile::NamedTempFile::new_in(&self.folder)
    }

    /// Gives a blob of the others a second name here, if they have it.
    pub fn share(&self, others: &Blobs, id: BlobId) -> io::Result<()> {
        if self.size(id).is_some() || others.size(id).is_none() {
            return Ok(());
        }
        fs::create_dir_all(&self.folder)?;
        fs::hard_link(others.file(id), self.file(id))
            .or_else(|_| self.add(Content::of(&others.file(id))?).map(drop))
    }

    /// Copies in those that are not here yet and that this repository has.
    pub async fn fetch(&self, git: &Git, mut ids: BTreeSet<BlobId>) -> Result<()> {
        ids.retain(|id| self.size(*id).is_none());
        if ids.is_empty() {
            return Ok(());
        }
        let input: String = ids.iter().map(|id| format!("{id}\n")).collect();
        let blobs = self.clone();
        let call = git.call("cat-file --batch=%(objectsize)").input(input.into());
        call.read_with(move |batch| blobs.add_batch(batch).map_err(cannot("write", &blobs.folder)))
            .await
    }

    /// Each is stored under the name of what was read, so a damaged one stays missing.
    fn add_batch(&self, batch: &mut dyn BufRead) -> io::Result<()> {
        let mut line = String::new();
        while batch.read_line(&mut line)? > 0 {
            if let Ok(size) = line.trim_end().parse() {
                self.add(Content { size, reader: Box::new(&mut *batch) })?;
                batch.read_line(&mut line)?;
            }
            line.clear();
        }
        Ok(())
    }

    /// Adds a blob again with CR before each LF, if that gives it this size.
    pub fn add_with_crlf(&self, id: BlobId, size: u64) -> io::Result<Option<BlobId>> {
        let draft = self.draft()?;
        let mut out = BufWriter::new(draft.as_file());
        for byte in BufReader::new(File::open(self.file(id))?).bytes() {
            match byte? {
                b'\n' => out.write_all(b"\r\n")?,
                byte => out.write_all(&[byte])?,
            }
        }
        out.flush()?;
        let content = Content::of(draft.path())?;
        (content.size == size).then(|| self.add(content)).transpose()
    }

    /// Fails unless what it copied is what was once stored.
    pub fn copy_out(&self, id: BlobId, to: &mut dyn Write, name: &Path) -> Result<()> {
        let file = self.file(id);
        let content = Content::of(&file).map_err(cannot("read the checkpoint", &file))?;
        let copied = content.copy_to(to).map_err(cannot("write", name))?;
        if copied == id { Ok(()) } else { Err(Error::Damaged(file)) }
    }
}
