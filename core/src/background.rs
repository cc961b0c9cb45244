//! Waits for another machine in a way that can be cancelled.
//!
//! A thread that is blocked on a socket cannot look for Ctrl-C. So the call gets a thread of its
//! own, while the statement's thread looks. A cancelled statement returns at once and leaves the
//! call behind, which is told so, and ends as soon as it wakes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use crate::{Context, Progress, Result};

/// How often a wait looks to see whether it is cancelled.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Stands in for the statement's progress on the call's thread.
struct Relay {
    announcements: Sender<String>,
    abandoned: Arc<AtomicBool>,
}

impl Progress for Relay {
    fn announce(&self, note: &str) -> bool {
        self.announcements.send(note.into()).is_ok()
    }

    fn cancelled(&self) -> bool {
        self.abandoned.load(Relaxed)
    }
}

/// Makes a call on another thread, and passes on what it announces. The inner result is the
/// thread's, which is an error if the call panicked.
pub fn run<T: Send + 'static>(
    context: &Context,
    call: impl FnOnce(&dyn Progress) -> T + Send + 'static,
) -> Result<std::thread::Result<T>> {
    let (announcements, receiver) = mpsc::channel();
    let abandoned = Arc::new(AtomicBool::new(false));
    let relay = Relay { announcements, abandoned: abandoned.clone() };
    let thread = std::thread::Builder::new().spawn(move || call(&relay))?;

    loop {
        match receiver.recv_timeout(POLL_INTERVAL) {
            Ok(note) => context.announce(note),
            Err(RecvTimeoutError::Timeout) => {}
            // The relay is dropped when the call ends.
            Err(RecvTimeoutError::Disconnected) => return Ok(thread.join()),
        }
        context.check().inspect_err(|_| abandoned.store(true, Relaxed))?;
    }
}
