//! Shares the work on a stream among the threads, and gives the results in order.
//!
//! A few items are queued ahead of the one that is asked for. Helpers from the pool work through
//! the queue, and go on while the caller uses a result. The caller takes from the queue too rather
//! than wait, so it counts as one of the threads, and a short stream never leaves it.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex};

use landql_core::{Error, Result, locked};

/// The most items that are held for each thread.
const ITEMS_PER_THREAD: usize = 4;

/// How many items it takes to keep all the threads busy.
pub(crate) fn items_to_fill_threads() -> usize {
    ITEMS_PER_THREAD * rayon::current_num_threads()
}

/// What `work` makes of each item.
///
/// The first item is taken alone, in case a `LIMIT` wants no more. Then the number that are taken
/// ahead doubles until it fills the threads.
pub fn map_ahead<T: Send + 'static, U: Send + 'static>(
    items: impl Iterator<Item = Result<T>> + Send,
    work: impl Fn(T) -> Result<U> + Send + Sync + 'static,
) -> impl Iterator<Item = Result<U>> + Send {
    map_ahead_at_most(usize::MAX, items, work)
}

/// The same for large items, of which it takes no more than `most` ahead. That is at least 1.
pub(crate) fn map_ahead_at_most<T: Send + 'static, U: Send + 'static>(
    most: usize,
    items: impl Iterator<Item = Result<T>> + Send,
    work: impl Fn(T) -> Result<U> + Send + Sync + 'static,
) -> impl Iterator<Item = Result<U>> + Send {
    let mut items = until_failure(items);
    let work = Arc::new(work);
    let mut started = Started { outcomes: VecDeque::new(), queue: Arc::default() };
    let mut most_started = 0;

    std::iter::from_fn(move || {
        if most_started == 0 {
            most_started = 1;
            return Some(items.next()?.and_then(|item| work(item)));
        }

        // Items are queued several at a time, so that a helper is not woken for each.
        if started.outcomes.len() <= most_started / 2 {
            most_started = (2 * most_started).min(items_to_fill_threads()).min(most);
            for item in items.by_ref().take(most_started.saturating_sub(started.outcomes.len())) {
                let work = work.clone();
                started.push(move || work(item?));
            }
        }
        started.pop()
    })
}

/// The items up to and including the first error. Nothing more is asked of a stream that has failed.
pub(crate) fn until_failure<T>(
    items: impl Iterator<Item = Result<T>>,
) -> impl Iterator<Item = Result<T>> {
    let mut items = items.fuse();
    let mut has_failed = false;
    std::iter::from_fn(move || {
        let item = if has_failed { None } else { items.next() }?;
        has_failed = item.is_err();
        Some(item)
    })
}

/// Jobs whose results have not yet been asked for.
struct Started<U> {
    /// In the order of the jobs.
    outcomes: VecDeque<Outcome<U>>,
    queue: Arc<Mutex<Queue>>,
}

/// Where a job sends its result, or its panic.
struct Outcome<U> {
    receiver: Receiver<std::thread::Result<Result<U>>>,
    /// The process that queued the job.
    process: u32,
}

impl<U> Outcome<U> {
    /// Whether this is a child of `fork`, which lacks the thread that may have taken the job.
    fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }
}

/// Jobs that no thread has taken.
#[derive(Default)]
struct Queue {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    /// How many of the pool's threads have been asked to empty it.
    helpers: usize,
}

impl<U: Send + 'static> Started<U> {
    fn push(&mut self, job: impl FnOnce() -> Result<U> + Send + 'static) {
        let (sender, receiver) = sync_channel(1);
        self.outcomes.push_back(Outcome { receiver, process: std::process::id() });

        let mut queue = locked(&self.queue);
        queue.jobs.push_back(Box::new(move || {
            // A panic on a helper would end the process, so it is handed to the caller.
            let _ = sender.send(catch_unwind(AssertUnwindSafe(job)));
        }));

        // One job, and one thread's place, are the caller's.
        if queue.helpers + 1 < rayon::current_num_threads().min(self.outcomes.len()) {
            queue.helpers += 1;
            drop(queue);
            let queue = self.queue.clone();
            rayon::spawn(move || help(&queue));
        }
    }

    /// The result of the oldest job.
    fn pop(&mut self) -> Option<Result<U>> {
        let oldest = self.outcomes.pop_front()?;
        let outcome = loop {
            if let Ok(outcome) = oldest.receiver.try_recv() {
                break outcome;
            }
            let Some(job) = locked(&self.queue).jobs.pop_front() else {
                if oldest.is_inherited() {
                    let error = Error::invalid("these rows were being computed at a fork");
                    return Some(Err(error.help("run the statement again in this process")));
                }
                break oldest.receiver.recv().expect("every job sends its outcome");
            };
            job();
        };
        Some(outcome.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

/// No work outlasts its statement: queued jobs are dropped, and those under way are waited for.
impl<U> Drop for Started<U> {
    fn drop(&mut self) {
        let jobs = std::mem::take(&mut locked(&self.queue).jobs);
        drop(jobs);
        for outcome in self.outcomes.iter().filter(|outcome| !outcome.is_inherited()) {
            let _ = outcome.receiver.recv();
        }
    }
}

/// Does jobs until there are none.
fn help(queue: &Mutex<Queue>) {
    loop {
        let mut waiting = locked(queue);
        let Some(job) = waiting.jobs.pop_front() else {
            waiting.helpers -= 1;
            return;
        };
        drop(waiting);
        job();
    }
}
