//! Calls into the library: with the interpreter released, stopped by Ctrl-C, and failing as Python does.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

/// How often a waiting caller looks for signals.
const PATIENCE: Duration = Duration::from_millis(50);

/// A task of more steps than this, or of an unknown number, is not brief.
const FEW_STEPS: u64 = 8;

/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;

/// Enough for the deepest statement. A Python thread may have been given less.
const LEAST_STACK_BYTES: usize = 2 << 20;

static FORKED: AtomicBool = AtomicBool::new(false);

/// Tells the module that it is in a child of `fork`, which has none of its parent's threads.
#[pyfunction]
pub fn note_fork() {
    FORKED.store(true, Relaxed);
}

/// Runs work where it has a deep stack, and threads: rayon's own, unless a fork may have left those
/// behind.
pub fn with_threads<T: Send>(work: impl FnOnce() -> landql::Result<T> + Send) -> landql::Result<T> {
    if !FORKED.load(Relaxed) {
        return stacker::maybe_grow(LEAST_STACK_BYTES, STACK_BYTES, work);
    }
    rayon::ThreadPoolBuilder::new().build().map_err(std::io::Error::other)?.install(work)
}

/// The exception for an error in a statement with this text.
pub fn raised(py: Python, error: &landql::Error, text: &str) -> PyErr {
    // Python counts characters, where a span counts bytes.
    let characters = |bytes| text.get(..bytes).map(|start: &str| start.chars().count());
    let span = error.span().and_then(|span| characters(span.start).zip(characters(span.end)));
    let arguments = (
        error.to_string(),
        format!("{:?}", error.kind()).to_lowercase(),
        error.message(),
        error.advice(),
        span.filter(|_| !text.is_empty()),
    );
    let made =
        py.import("landql._errors").and_then(|errors| errors.call_method1("Error", arguments));
    made.map_or_else(|failure| failure, PyErr::from_value)
}

/// What stops one statement.
pub struct Interrupt {
    /// One of the three states below.
    state: AtomicU8,
    made: Instant,
}

const RUNNING: u8 = 0;
/// On the caller's own thread, which can look for no signals meanwhile.
const ON_TRIAL: u8 = 1;
const STOPPED: u8 = 2;

impl landql::Progress for Interrupt {
    fn begin(&self, _: &str, total: u64) {
        if !(1..=FEW_STEPS).contains(&total) {
            self.end_trial(STOPPED);
        }
    }

    fn cancelled(&self) -> bool {
        if self.state.load(Relaxed) == ON_TRIAL && self.made.elapsed() > PATIENCE {
            self.end_trial(STOPPED);
        }
        self.state.load(Relaxed) == STOPPED
    }
}

impl Interrupt {
    /// A handle whose statements a new one stops.
    pub fn watching(database: &landql::Database) -> (landql::Database, Arc<Self>) {
        let interrupt = Arc::new(Self { state: RUNNING.into(), made: Instant::now() });
        (database.watched_by(interrupt.clone()), interrupt)
    }

    /// Whether it was still on trial.
    fn end_trial(&self, state: u8) -> bool {
        self.state.compare_exchange(ON_TRIAL, state, Relaxed, Relaxed).is_ok()
    }

    /// Tries work that has no effects on the caller's own thread, as a search is over sooner than
    /// another thread can start. It is stopped as soon as it proves to be long, and gives `None`.
    pub fn try_briefly<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce() -> landql::Result<T> + Send,
    ) -> Option<landql::Result<T>> {
        self.state.store(ON_TRIAL, Relaxed);
        let outcome = py.detach(|| with_threads(work));
        self.end_trial(RUNNING).then_some(outcome)
    }

    /// Does work that this stops. Python handles signals only on its main thread, and only when
    /// asked, so the work has a thread of its own while the caller waits and asks.
    pub fn wait_for<T: Send>(
        &self,
        py: Python,
        text: &str,
        work: impl FnOnce() -> landql::Result<T> + Send,
    ) -> PyResult<T> {
        let outcome = py.detach(|| {
            std::thread::scope(|scope| {
                // Nothing is sent: the channel closes when the work ends, even by a panic.
                let (alive, ended) = channel::<()>();
                let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
                let thread = thread.spawn_scoped(scope, move || {
                    let _alive = alive;
                    with_threads(work)
                })?;

                let mut signalled = Ok(());
                while signalled.is_ok()
                    && ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout)
                {
                    signalled = Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()));
                }

                if signalled.is_err() {
                    self.state.store(STOPPED, Relaxed);
                }
                let outcome =
                    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                signalled.map(|()| outcome)
            })
        });
        outcome?.map_err(|error| raised(py, &error, text))
    }
}
