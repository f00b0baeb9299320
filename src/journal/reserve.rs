//! Room that the journal sets aside, because SQLite must write in order to delete.
//!
//! A commit goes to the write-ahead log, and the main file grows only later. So the reserve also
//! holds the room for that growth: without it, a full disk would keep the log from ever emptying.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::platform;

/// This is enough to open the journal, and for one careful step of a removal.
const BASE: u64 = 512 << 10;
const STEP: u64 = 64 << 10;

pub struct Reserve {
    file: File,
    bytes: Cell<u64>,
}

impl Reserve {
    pub fn open(path: &Path) -> io::Result<Reserve> {
        let file =
            File::options().write(true).create(true).truncate(false).mode(0o600).open(path)?;
        Ok(Reserve { bytes: Cell::new(file.metadata()?.len()), file })
    }

    /// Holds the base and `growth` more. If that cannot be had, it holds what it can of the base.
    pub fn hold(&self, growth: u64) -> io::Result<()> {
        let outcome = self.resize(BASE + growth.next_multiple_of(STEP));
        while self.bytes.get() < BASE && self.resize(self.bytes.get() + STEP).is_ok() {}
        outcome
    }

    pub fn release(&self) {
        self.resize(0).ok();
    }

    fn resize(&self, wanted: u64) -> io::Result<()> {
        let held = self.bytes.get();
        if wanted < held {
            self.file.set_len(wanted)?;
        } else if wanted > held {
            platform::allocate(&self.file, held, wanted).inspect_err(|_| {
                self.file.set_len(held).ok();
            })?;
        }
        self.bytes.set(wanted);
        Ok(())
    }
}
