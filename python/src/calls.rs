//! Calls into the library: with the interpreter released, stopped by Ctrl-C, and failing as Python does.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use pyo3::prelude::*;

/// How often a waiting caller looks for signals.
const PATIENCE: Duration = Duration::from_millis(50);

/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;

static FORKED: AtomicBool = AtomicBool::new(false);

/// Tells the module that it is in a child of `fork`, which has none of its parent's threads.
#[pyfunction]
pub fn note_fork() {
    FORKED.store(true, Relaxed);
}

/// Runs work where it has threads: rayon's own, unless a fork may have left those behind.
pub fn with_threads<T: Send>(work: impl FnOnce() -> landql::Result<T> + Send) -> landql::Result<T> {
    if !FORKED.load(Relaxed) {
        return work();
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
#[derive(Default)]
pub struct Interrupt(AtomicBool);

impl landql::Progress for Interrupt {
    fn cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }
}

impl Interrupt {
    /// A handle whose statements a new one stops.
    pub fn watching(database: &landql::Database) -> (landql::Database, Arc<Self>) {
        let interrupt = Arc::new(Self::default());
        (database.watched_by(interrupt.clone()), interrupt)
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

                self.0.fetch_or(signalled.is_err(), Relaxed);
                let outcome =
                    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                signalled.map(|()| outcome)
            })
        });
        outcome?.map_err(|error| raised(py, &error, text))
    }
}
