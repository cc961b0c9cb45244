//! One task's share of a progress bar, whatever the steps that it counts in.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use landql_core::Context;
use landql_core::Result;

pub struct Pace<'a> {
    context: &'a Context,
    steps: u64,
    done: AtomicU64,
}

impl<'a> Pace<'a> {
    /// How far each task advances the context.
    const TICKS: u64 = 1000;

    /// Starts a stage of some tasks.
    pub fn begin(context: &Context, stage: &str, tasks: usize) {
        context.begin(stage, Self::TICKS * tasks as u64);
    }

    /// A task of this many steps.
    pub fn new(context: &'a Context, steps: usize) -> Self {
        Self { context, steps: steps.max(1) as u64, done: 0.into() }
    }

    /// Fails if the work has been cancelled.
    pub fn advance(&self, steps: u64) -> Result<()> {
        let before = self.done.fetch_add(steps, Relaxed);
        let ticks = |done: u64| done.min(self.steps) * Self::TICKS / self.steps;
        self.context.advance(ticks(before + steps) - ticks(before))
    }
}
