//! Runs jobs on all the cores while the calling thread makes more of them, and uses their results.
//!
//! So reading a file, working on its pieces and writing them out all overlap. Results are used in
//! the order that their jobs were started, and only a few jobs are ever under way, which bounds the
//! memory. Neither end need be `Send`.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

use rayon::{Scope, Yield};

/// Enough that no core waits while the calling thread reads or writes.
const JOBS_PER_THREAD: usize = 4;

/// The calling thread could not keep more cores than this busy.
const MOST_JOBS: usize = 32;

/// The jobs that are under way.
pub struct Jobs<'a, 'scope, T, E> {
    scope: &'a Scope<'scope>,
    /// Oldest first.
    results: VecDeque<Receiver<thread::Result<Result<T, E>>>>,
    consume: &'a mut dyn FnMut(T) -> Result<(), E>,
}

/// Has `produce` start jobs, and gives `consume` their results in order. The error is the one that
/// would have come first, had each job been run and consumed as it was started.
pub fn run_in_order<'scope, T: Send + 'scope, E: Send + 'scope>(
    produce: impl FnOnce(&mut Jobs<'_, 'scope, T, E>) -> Result<(), E>,
    mut consume: impl FnMut(T) -> Result<(), E>,
) -> Result<(), E> {
    rayon::in_place_scope(|scope| {
        let mut jobs = Jobs { scope, results: VecDeque::new(), consume: &mut consume };
        let produced = produce(&mut jobs);
        jobs.consume_until(0)?;
        produced
    })
}

impl<'scope, T: Send + 'scope, E: Send + 'scope> Jobs<'_, 'scope, T, E> {
    /// Starts a job. It fails if an earlier one has, and then no more should be started.
    pub fn start(&mut self, job: impl FnOnce() -> Result<T, E> + Send + 'scope) -> Result<(), E> {
        let (sender, receiver) = sync_channel(1);
        self.scope.spawn(move |_| drop(sender.send(catch_unwind(AssertUnwindSafe(job)))));
        self.results.push_back(receiver);
        self.consume_until(MOST_JOBS.min(JOBS_PER_THREAD * rayon::current_num_threads()))
    }

    /// Consumes the oldest results until only `left` jobs are under way.
    fn consume_until(&mut self, left: usize) -> Result<(), E> {
        while self.results.len() > left
            && let Some(oldest) = self.results.pop_front()
        {
            let result = wait_for(&oldest).unwrap_or_else(|panic| resume_unwind(panic));
            // Whatever comes after a failure is of no use.
            result.and_then(&mut *self.consume).inspect_err(|_| self.results.clear())?;
        }
        Ok(())
    }
}

fn wait_for<T>(result: &Receiver<T>) -> T {
    // If this thread is one of the pool's, there may be no other to run the job.
    loop {
        if let Ok(result) = result.try_recv() {
            return result;
        }
        if rayon::yield_now() != Some(Yield::Executed) {
            return result.recv().expect("even a job that panics sends its result");
        }
    }
}
