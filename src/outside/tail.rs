//! The lines that an agent appends to its record of a conversation.

use std::io::SeekFrom;
use std::path::PathBuf;

use serde_json::Value;
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt};

const STEP_BYTES: u64 = 256 << 10;
const MAX_LINE_BYTES: usize = 32 << 20;

pub struct Tail {
    path: PathBuf,
    offset: u64,
    /// The last line has no end yet.
    begun: Vec<u8>,
    unreadable: usize,
}

impl Tail {
    pub fn new(path: PathBuf) -> Tail {
        Tail { path, offset: 0, begun: Vec::new(), unreadable: 0 }
    }

    /// The next few records, or nothing if the file has no more for now.
    pub async fn read(&mut self) -> Option<Vec<Value>> {
        let length = tokio::fs::metadata(&self.path).await.ok()?.len();
        if length < self.offset {
            // What a rewritten file holds has been shown.
            self.offset = length;
            self.begun.clear();
        }
        if length == self.offset {
            return None;
        }
        let (mut file, mut bytes) = (File::open(&self.path).await.ok()?, Vec::new());
        file.seek(SeekFrom::Start(self.offset)).await.ok()?;
        file.take(STEP_BYTES).read_to_end(&mut bytes).await.ok().filter(|count| *count > 0)?;
        self.offset += bytes.len() as u64;
        let mut records = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            if self.begun.len() < MAX_LINE_BYTES {
                self.begun.extend(piece);
            }
            if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.begun);
                match serde_json::from_slice(&line) {
                    Ok(record) => records.push(record),
                    Err(_) => self.unreadable += usize::from(!line.trim_ascii().is_empty()),
                }
            }
        }
        Some(records)
    }

    /// A warning, if lines were skipped since the last call.
    pub fn take_complaint(&mut self) -> Option<String> {
        let lines = Some(std::mem::take(&mut self.unreadable)).filter(|lines| *lines > 0)?;
        let lines = crate::text::count(lines, "line");
        Some(format!("Could not read {lines} of {}", crate::config::tilde(&self.path)))
    }
}
