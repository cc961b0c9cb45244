//! What can go wrong with a database's files.

use std::io;
use std::path::{Path, PathBuf};

use landql_core::ErrorKind;

/// The result of a storage operation.
pub type Result<T> = std::result::Result<T, Error>;

/// A storage failure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system refused an operation on a file.
    #[error("{}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
    /// A file is not as it was written.
    #[error("{} is damaged: {}", .0.display(), .1)]
    Damaged(PathBuf, String),
    /// A file is in a format that this version cannot read.
    #[error("{} has format version {}, which needs a newer LandQL", .0.display(), .1)]
    Version(PathBuf, u32),
    /// The path holds something else.
    #[error("{} is not a LandQL database, nor an empty folder", .0.display())]
    NotADatabase(PathBuf),
    /// A writer removed a file of this snapshot before it was mapped. A new snapshot will do.
    #[error("the database changed while a table was being opened")]
    Stale,
    /// The request cannot be met.
    #[error("{0}")]
    Invalid(String),
    /// The [`Watch`](crate::Watch) asked to stop.
    #[error("cancelled")]
    Cancelled,
    /// A filter's condition could not be evaluated.
    #[error(transparent)]
    Condition(#[from] landql_core::Error),
    /// An Arrow kernel failed.
    #[error(transparent)]
    Arrow(#[from] arrow::error::ArrowError),
}

/// Names the file in an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::Io(path.to_owned(), error))
    }
}

impl From<Error> for landql_core::Error {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::Io(path, cause) => return Self::from(cause).in_file(&path),
            Error::Condition(error) => return error,
            Error::Damaged(..) | Error::Version(..) => ErrorKind::Damaged,
            Error::Stale => ErrorKind::Conflict,
            Error::Cancelled => ErrorKind::Cancelled,
            _ => ErrorKind::Invalid,
        };
        Self::new(kind, error.to_string())
    }
}
