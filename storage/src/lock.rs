//! The writer lock, and locks within a process.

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
            Ok(()) if !cfg!(unix) || identity(&path) == identity_of(&file) => return Ok(file),
            Ok(()) | Err(TryLockError::WouldBlock) => {}
            Err(TryLockError::Error(error)) => return Err(error).at(&path),
        }
        if !std::mem::replace(&mut waiting, true) {
            watch.begin("Waiting for another writer", 0);
        }
        watch.advance(0)?;
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Which file a path names now, where the system can tell.
pub(crate) fn identity(path: &Path) -> Option<(u64, u64)> {
    inode(&path.metadata().ok()?)
}

/// Which file this is. No other can take that identity while it stays open.
pub(crate) fn identity_of(file: &File) -> Option<(u64, u64)> {
    inode(&file.metadata().ok()?)
}

#[cfg(unix)]
fn inode(metadata: &std::fs::Metadata) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    Some((metadata.dev(), metadata.ino()))
}

#[cfg(not(unix))]
fn inode(_: &std::fs::Metadata) -> Option<(u64, u64)> {
    None
}
