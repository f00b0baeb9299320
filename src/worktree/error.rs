//! What can go wrong with a repository, in words for the user.

use std::io;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Cannot {verb} {}: {cause}.", .path.display())]
    Disk { verb: &'static str, path: PathBuf, cause: io::Error },
}

pub fn cannot<'a>(verb: &'static str, path: &'a Path) -> impl Fn(io::Error) -> Error + 'a {
    move |cause| Error::Disk { verb, path: path.to_owned(), cause }
}
