//! Gives each task an equal share of a progress bar, whatever the steps that it counts in.

use std::sync::atomic::{AtomicU64, Ordering};

use landql_core::{Context, Result};

/// How far a whole task advances the context.
const TICKS_PER_TASK: u64 = 1000;

/// The progress of one task, which several threads may advance.
pub(crate) struct TaskProgress<'a> {
    context: &'a Context,
    steps: u64,
    done: AtomicU64,
}

impl<'a> TaskProgress<'a> {
    /// Starts a progress bar that some tasks will share.
    pub fn begin_stage(context: &Context, stage: &str, tasks: usize) {
        context.begin(stage, TICKS_PER_TASK * tasks as u64);
    }

    /// A task of this many steps.
    pub fn new(context: &'a Context, steps: usize) -> Self {
        Self { context, steps: steps.max(1) as u64, done: 0.into() }
    }

    /// Fails if the work has been cancelled.
    pub fn advance(&self, steps: u64) -> Result<()> {
        let before = self.done.fetch_add(steps, Ordering::Relaxed);
        let ticks = |done: u64| done.min(self.steps) * TICKS_PER_TASK / self.steps;
        self.context.advance(ticks(before + steps) - ticks(before))
    }
}
