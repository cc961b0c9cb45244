//! The progress bar, and Ctrl-C.
//!
//! The bar is drawn when a statement asks whether it is cancelled, and only once the statement has
//! run for a while.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use landql_core::{Progress, locked};

use super::message::printable;

/// The exit status of a program ended by Ctrl-C.
pub(super) const INTERRUPTED: u8 = 130;

/// A statement that ends sooner than this shows no bar.
const PATIENCE: Duration = Duration::from_millis(300);

#[derive(Default)]
pub(super) struct StatementProgress {
    running: AtomicBool,
    cancelled: AtomicBool,
    state: Mutex<BarState>,
}

#[derive(Default)]
struct BarState {
    /// When the statement started; `None` while nothing may be drawn.
    started: Option<Instant>,
    task: String,
    total: u64,
    done: u64,
    bar: Option<ProgressBar>,
}

impl StatementProgress {
    /// Ctrl-C then cancels the running statement. A second one, or one between statements, ends
    /// the program. At the prompt it is the line editor that sees the key.
    pub fn new() -> Arc<Self> {
        let progress = Arc::new(Self::default());
        let shared = progress.clone();
        // Without the handler, Ctrl-C still ends the program, and the database is still safe.
        let _ = ctrlc::set_handler(move || {
            if !shared.running.load(Relaxed) || shared.cancelled.swap(true, Relaxed) {
                std::process::exit(INTERRUPTED.into());
            }
        });
        progress
    }

    fn state(&self) -> MutexGuard<'_, BarState> {
        locked(&self.state)
    }

    /// Forgets any Ctrl-C. Until then, one that came too late for its statement cancels the next.
    pub fn reset(&self) {
        self.cancelled.store(false, Relaxed);
    }

    pub fn start(&self) {
        self.running.store(true, Relaxed);
        let started = io::stderr().is_terminal().then(Instant::now);
        *self.state() = BarState { started, task: "Working".into(), ..BarState::default() };
    }

    /// Clears the bar for the rest of the statement, so that something can be printed.
    pub fn hide(&self) {
        let Some(bar) = std::mem::take(&mut *self.state()).bar else { return };
        bar.finish_and_clear();
        // The terminal's echo of Ctrl-C has wrapped, leaving a copy of the bar on the line above.
        if self.cancelled.load(Relaxed) {
            let _ = io::stderr().write_all(b"\x1b[1A\x1b[2K");
        }
    }

    pub fn stop(&self) {
        self.hide();
        self.running.store(false, Relaxed);
    }
}

impl BarState {
    fn refresh(&mut self) {
        if self.bar.is_none()
            && let Some(started) = self.started
            && started.elapsed() > PATIENCE
        {
            let template = if self.total == 0 {
                "{spinner} {msg} {elapsed}"
            } else {
                "{spinner} {msg} {bar:24} {percent:>3}% {elapsed}"
            };
            let style = ProgressStyle::with_template(template)
                .expect("the template is valid")
                .progress_chars("━╸ ");
            let bar = ProgressBar::new(self.total)
                .with_style(style)
                .with_message(printable(&self.task))
                .with_elapsed(started.elapsed());
            bar.enable_steady_tick(Duration::from_millis(100));
            self.bar = Some(bar);
        }
        if let Some(bar) = &self.bar {
            bar.set_position(self.done);
        }
    }

    fn clear_bar(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}

impl Progress for StatementProgress {
    fn begin(&self, task: &str, total: u64) {
        let mut state = self.state();
        state.clear_bar();
        state.task = task.into();
        state.total = total;
        state.done = 0;
        state.refresh();
    }

    fn advance(&self, steps: u64) {
        self.state().done += steps;
    }

    fn announce(&self, note: &str) -> bool {
        self.state().clear_bar();
        let line = format!("note: {}\n", printable(note));
        io::stderr().write_all(line.as_bytes()).is_ok()
    }

    fn cancelled(&self) -> bool {
        if let Ok(mut state) = self.state.try_lock() {
            state.refresh();
        }
        self.cancelled.load(Relaxed)
    }
}
