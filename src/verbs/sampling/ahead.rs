//! Works on a stream's batches on all the threads, and gives the results in order.
//!
//! A few batches are started ahead of the one that is asked for, so the threads stay busy while the
//! caller reads the next input or writes the last result.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};

use landql_core::Result;
use landql_engine::exec::{Batch, Batches};

/// The most batches that are held for each thread.
const BATCHES_PER_THREAD: usize = 3;

/// Each batch as `work` changes it.
pub(crate) fn map_ahead<T: Send + 'static>(
    batches: impl Iterator<Item = Result<T>> + Send + 'static,
    work: impl Fn(T) -> Result<Batch> + Send + Sync + 'static,
) -> Batches {
    let work = Arc::new(work);
    let mut batches = batches.fuse();
    let mut started = VecDeque::new();
    let mut most_started = 0;

    Box::new(std::iter::from_fn(move || {
        // The first batch is alone, in case a `LIMIT` wants no more.
        most_started = (BATCHES_PER_THREAD * rayon::current_num_threads()).min(most_started + 1);
        for batch in batches.by_ref().take(most_started.saturating_sub(started.len())) {
            let (sender, receiver) = channel();
            let work = work.clone();
            rayon::spawn(move || {
                // A panic here would end the process, so it is handed to the caller.
                let outcome = catch_unwind(AssertUnwindSafe(|| work(batch?)));
                // The caller may have stopped reading.
                let _ = sender.send(outcome);
            });
            started.push_back(receiver);
        }

        let outcome = wait_for(&started.pop_front()?);
        Some(outcome.unwrap_or_else(|panic| resume_unwind(panic)))
    }))
}

/// A caller that is itself a thread of the pool helps while it waits, as it may be the only one.
fn wait_for<T>(receiver: &Receiver<T>) -> T {
    loop {
        if let Ok(outcome) = receiver.try_recv() {
            return outcome;
        }
        if rayon::yield_now() != Some(rayon::Yield::Executed) {
            return receiver.recv().expect("every job sends its outcome");
        }
    }
}
