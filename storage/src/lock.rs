//! The writer lock, and locks within a process.
//!
//! A writer holds the operating system's exclusive lock on the file `LOCK`, so a crash releases it.
//! Readers take no lock.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::error::At;
use crate::{Disk, Result, Watch};

pub(crate) const LOCK: &str = "LOCK";

/// Locks a mutex whose contents stay usable even if a holder panicked.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits until this is the directory's only writer. Closing the file releases the lock.
pub(crate) fn acquire(disk: &dyn Disk, dir: &Path, watch: &dyn Watch) -> Result<File> {
    let path = dir.join(LOCK);
    let mut waiting = false;
    loop {
        // A first write that fails takes its directory and lock file away again, even while
        // another writer waits for them.
        disk.create_dir(dir).at(dir)?;
        let file = match File::options().append(true).create(true).open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound && !dir.exists() => continue,
            opened => opened.at(&path)?,
        };

        match file.try_lock() {
            // A lock on a file that has been removed meanwhile would keep nobody out.
            Ok(()) if !cfg!(unix) || identity(&path) == identity_of(&file) => return Ok(file),
            Ok(()) | Err(TryLockError::WouldBlock) => {}
            Err(TryLockError::Error(error)) => return Err(error).at(&path),
        }

        // Polling, unlike a blocking lock, lets the wait be cancelled.
        if !waiting {
            waiting = true;
            watch.begin("Waiting for another writer", 0);
        }
        watch.advance(0)?;
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// What tells one file from another, whatever their names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileIdentity {
    device: u64,
    inode: u64,
}

/// Which file a path names now, where the system can tell.
pub(crate) fn identity(path: &Path) -> Option<FileIdentity> {
    identify(&path.metadata().ok()?)
}

/// Which file this is. No other can take that identity while it stays open.
pub(crate) fn identity_of(file: &File) -> Option<FileIdentity> {
    identify(&file.metadata().ok()?)
}

#[cfg(unix)]
fn identify(metadata: &std::fs::Metadata) -> Option<FileIdentity> {
    use std::os::unix::fs::MetadataExt;
    Some(FileIdentity { device: metadata.dev(), inode: metadata.ino() })
}

#[cfg(not(unix))]
fn identify(_: &std::fs::Metadata) -> Option<FileIdentity> {
    None
}
