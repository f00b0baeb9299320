//! Room that the journal takes ahead of need, because SQLite must write in order to delete.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::platform;

/// This is enough to open the journal, and for one careful step of a removal.
const SPARE_BYTES: u64 = 512 << 10;
const STEP: u64 = 64 << 10;

pub struct Reserve {
    /// Closing this would drop SQLite's locks on the same file, so it must outlive the connection.
    journal: File,
    spare: File,
    spare_bytes: Cell<u64>,
}

impl Reserve {
    /// Makes the journal's file too, whose permissions SQLite gives to its side files.
    pub fn open(journal: &Path) -> io::Result<Reserve> {
        let open =
            |path| File::options().write(true).create(true).truncate(false).mode(0o600).open(path);
        let spare_path = journal.with_extension("reserve");
        let (journal, spare) = (open(journal)?, open(&spare_path)?);
        Ok(Reserve { spare_bytes: Cell::new(spare.metadata()?.len()), journal, spare })
    }

    /// Sets the spare room aside, or as much of it as there is.
    pub fn hold(&self) -> io::Result<()> {
        while let held @ ..SPARE_BYTES = self.spare_bytes.get() {
            extend(&self.spare, held, held + STEP)?;
            self.spare_bytes.set(held + STEP);
        }
        Ok(())
    }

    pub fn release(&self) {
        if self.spare.set_len(0).is_ok() {
            self.spare_bytes.set(0);
        }
    }

    /// A commit goes to the write-ahead log, and SQLite grows the main file only later. Without the
    /// room for that, the log could never be emptied again.
    pub fn grow_journal_to(&self, bytes: u64) -> io::Result<()> {
        match self.journal.metadata()?.len() {
            length if length < bytes => extend(&self.journal, length, bytes.next_multiple_of(STEP)),
            _ => Ok(()),
        }
    }
}

fn extend(file: &File, from: u64, to: u64) -> io::Result<()> {
    platform::allocate(file, from, to).inspect_err(|_| {
        file.set_len(from).ok();
    })
}
