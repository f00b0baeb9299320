//! Reads a log of JSON lines on from where the last read stopped, in bounded memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::found::{Findings, hash};
use super::places::Log;

/// A longer line is parsed as it streams by, and is never held whole.
pub const LONGEST_HELD: u64 = 1 << 20;
/// A log is searched for a name only in lines up to this long.
pub const LONGEST_PROMPT: usize = 64 << 10;
const BUFFER: usize = 128 << 10;
pub const BATCH: usize = 1024;
const FINGERPRINT: u64 = 256;

/// One agent's lines. The value is what the reader remembers of the lines so far.
pub trait Format: Serialize + DeserializeOwned {
    type Record: DeserializeOwned;

    fn begin(path: &Path) -> Self;

    /// The conversation that the log is of.
    fn thread(&self) -> &str;

    /// Tells whether a line is worth parsing. Nearly all of a log's bytes are not.
    fn skim(&mut self, line: &[u8], findings: &mut Findings) -> bool;

    /// Returns `None` for a record that may hold spend, and is not understood.
    fn take(&mut self, record: Self::Record, findings: &mut Findings) -> Option<()>;
}

/// What a stretch of a log held, with all that is needed to go on after it.
#[derive(Default)]
pub struct Batch {
    pub findings: Findings,
    pub bookmark: String,
    pub thread: String,
    /// This many records of the whole log were not understood.
    pub unread: u64,
    /// The log ends in the middle of a record.
    pub is_torn: bool,
    pub is_last: bool,
}

#[derive(Serialize, Deserialize)]
struct Bookmark<F> {
    format: F,
    inode: u64,
    /// The file had this size, of which `offset` bytes were whole lines.
    size: u64,
    offset: u64,
    fingerprint: i64,
    unread: u64,
}

/// The first and the last bytes before `offset`, which tell a rewritten log from a longer one.
fn fingerprint(file: &File, offset: u64) -> io::Result<i64> {
    let length = offset.min(FINGERPRINT);
    let [mut head, mut tail] = [(); 2].map(|()| vec![0; length as usize]);
    file.read_exact_at(&mut head, 0)?;
    file.read_exact_at(&mut tail, offset - length)?;
    Ok(hash(&[&head, &tail]))
}

impl<F: Format> Bookmark<F> {
    /// Reading a line twice is harmless, so in doubt a log is read from its start.
    fn find(file: &File, log: &Log, stored: &str) -> Bookmark<F> {
        let (inode, size) = (log.metadata.ino(), log.metadata.len());
        let has_only_grown = |mark: &Bookmark<F>| {
            mark.inode == inode
                && mark.size < size
                && fingerprint(file, mark.offset).is_ok_and(|found| found == mark.fingerprint)
        };
        serde_json::from_str(stored).ok().filter(has_only_grown).unwrap_or_else(|| {
            let format = F::begin(&log.path);
            Bookmark { format, inode, size: 0, offset: 0, fingerprint: 0, unread: 0 }
        })
    }

    fn batch(&mut self, file: &File, size: u64, findings: Findings) -> io::Result<Batch> {
        self.size = size;
        self.fingerprint = fingerprint(file, self.offset)?;
        Ok(Batch {
            findings,
            bookmark: serde_json::to_string(self)?,
            thread: self.format.thread().to_owned(),
            unread: self.unread,
            ..Batch::default()
        })
    }

    fn take_line(&mut self, line: &[u8], findings: &mut Findings) {
        match line.trim_ascii() {
            [] => {}
            line @ [b'{', .., b'}'] if !self.format.skim(line, findings) => {}
            line => self.take(serde_json::from_slice(line).ok(), findings),
        }
    }

    fn take(&mut self, record: Option<F::Record>, findings: &mut Findings) {
        if record.and_then(|record| self.format.take(record, findings)).is_none() {
            self.unread += 1;
        }
    }
}

pub fn read<F: Format>(log: &Log, stored: &str, send: &mut dyn FnMut(Batch)) -> io::Result<()> {
    let file = File::open(&log.path)?;
    let mut mark = Bookmark::<F>::find(&file, log, stored);
    let mut reader = BufReader::with_capacity(BUFFER, &file);
    reader.seek(SeekFrom::Start(mark.offset))?;
    let (mut line, mut findings) = (Vec::new(), Findings::default());
    let torn = loop {
        line.clear();
        let mut length = reader.by_ref().take(LONGEST_HELD).read_until(b'\n', &mut line)? as u64;
        if line.ends_with(b"\n") {
            mark.take_line(&line, &mut findings);
        } else if length < LONGEST_HELD {
            break length;
        } else {
            length += reader.skip_until(b'\n')? as u64;
            let mut last = [0];
            file.read_exact_at(&mut last, mark.offset + length - 1)?;
            if last != *b"\n" {
                break length;
            }
            reader.seek(SeekFrom::Start(mark.offset))?;
            let record = serde_json::from_reader(BufReader::new(reader.by_ref().take(length)));
            mark.take(record.ok(), &mut findings);
            reader.seek(SeekFrom::Start(mark.offset + length))?;
        }
        mark.offset += length;
        if findings.0.len() >= BATCH {
            send(mark.batch(&file, mark.offset, std::mem::take(&mut findings))?);
        }
    };
    let batch = mark.batch(&file, mark.offset + torn, findings)?;
    send(Batch { is_torn: torn > 0, is_last: true, ..batch });
    Ok(())
}

/// Reads a log that is one record, which its agent writes anew each time.
pub fn read_whole<F: Format>(log: &Log, send: &mut dyn FnMut(Batch)) -> io::Result<()> {
    let record = serde_json::from_reader(BufReader::new(File::open(&log.path)?));
    let (mut format, mut findings) = (F::begin(&log.path), Findings::default());
    let is_read = record.ok().and_then(|record| format.take(record, &mut findings)).is_some();
    let thread = format.thread().to_owned();
    send(Batch { findings, thread, unread: (!is_read).into(), is_last: true, ..Batch::default() });
    Ok(())
}

#[cfg(any(test, fuzzing))]
pub fn fuzz<F: Format>(log: &[u8]) -> usize {
    let format = F::begin(Path::new("/logs/chat.jsonl"));
    let mut mark = Bookmark { format, inode: 0, size: 0, offset: 0, fingerprint: 0, unread: 0 };
    let mut findings = Findings::default();
    log.split(|byte| *byte == b'\n').for_each(|line| mark.take_line(line, &mut findings));
    let stored = serde_json::to_string(&mark).expect("a bookmark can be stored");
    serde_json::from_str::<Bookmark<F>>(&stored).expect("a bookmark can be read back");
    findings.0.len()
}
