//! The files of a checkout, packed in the order of their paths' bytes. Two tables are compared by
//! walking both, so that a large checkout costs no allocation for each file.

use super::blobs::BlobId;

/// Mode, size, stamp, blob, and the length of the path that follows.
const HEAD: usize = 4 + 8 + 8 + 20 + 2;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Entry {
    /// In a table of changes, 0 says that the path has gone.
    pub mode: u32,
    pub size: u64,
    /// While a file has this stamp, it has this content. 0 matches no file.
    pub stamp: u64,
    pub blob: BlobId,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table(Vec<u8>);

/// One entry as it is packed.
#[derive(Clone, Copy)]
pub struct Row<'table> {
    pub path: &'table [u8],
    head: &'table [u8; HEAD],
}

impl Row<'_> {
    fn field<const N: usize>(&self, at: usize) -> [u8; N] {
        *self.head[at..].first_chunk().expect("each field lies within the head")
    }

    pub fn stamp(&self) -> u64 {
        u64::from_le_bytes(self.field(12))
    }

    pub fn entry(&self) -> Entry {
        Entry {
            mode: u32::from_le_bytes(self.field(0)),
            size: u64::from_le_bytes(self.field(4)),
            stamp: self.stamp(),
            blob: BlobId(self.field(20)),
        }
    }
}

impl Table {
    pub fn from_bytes(bytes: Vec<u8>) -> Table {
        Table(bytes)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// The path must come after all earlier ones.
    pub fn push(&mut self, path: &[u8], entry: &Entry) {
        self.0.extend_from_slice(&entry.mode.to_le_bytes());
        self.0.extend_from_slice(&entry.size.to_le_bytes());
        self.0.extend_from_slice(&entry.stamp.to_le_bytes());
        self.0.extend_from_slice(&entry.blob.0);
        // No system has a path of over 4,096 bytes.
        self.0.extend_from_slice(&(path.len() as u16).to_le_bytes());
        self.0.extend_from_slice(path);
    }

    pub fn rows(&self) -> Rows<'_> {
        let mut rows = Rows { next: None, rest: &self.0 };
        rows.next();
        rows
    }
}

pub struct Rows<'table> {
    next: Option<Row<'table>>,
    rest: &'table [u8],
}

impl<'table> Rows<'table> {
    /// The next row, if its path comes before this one.
    pub fn next_before(&mut self, path: &[u8]) -> Option<Row<'table>> {
        if self.next?.path < path { self.next() } else { None }
    }

    /// Skips to a path, which must come after all that were sought before.
    pub fn seek(&mut self, path: &[u8]) -> Option<Row<'table>> {
        while self.next_before(path).is_some() {}
        if self.next?.path == path { self.next() } else { None }
    }

    fn unpack(&mut self) -> Option<Row<'table>> {
        let (head, rest) = self.rest.split_first_chunk::<HEAD>()?;
        let length = u16::from_le_bytes([head[HEAD - 2], head[HEAD - 1]]);
        let (path, rest) = rest.split_at_checked(length as usize)?;
        self.rest = rest;
        Some(Row { path, head })
    }
}

impl<'table> Iterator for Rows<'table> {
    type Item = Row<'table>;

    fn next(&mut self) -> Option<Row<'table>> {
        let following = self.unpack();
        std::mem::replace(&mut self.next, following)
    }
}
