//! One task's share of a progress bar, whatever the steps that it counts in.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use landql_storage::Watch;

use crate::Result;

pub(crate) struct Pace<'a> {
    watch: &'a dyn Watch,
    steps: u64,
    done: AtomicU64,
}

impl<'a> Pace<'a> {
    /// How far each task advances the watch.
    const TICKS: u64 = 1000;

    /// Starts a stage of some tasks.
    pub fn begin(watch: &dyn Watch, stage: &str, tasks: usize) {
        watch.begin(stage, Self::TICKS * tasks as u64);
    }

    /// A task of this many steps.
    pub fn new(watch: &'a dyn Watch, steps: usize) -> Self {
        Self { watch, steps: steps.max(1) as u64, done: 0.into() }
    }

    /// Fails if the work has been cancelled.
    pub fn advance(&self, steps: u64) -> Result<()> {
        let before = self.done.fetch_add(steps, Relaxed);
        let ticks = |done: u64| done.min(self.steps) * Self::TICKS / self.steps;
        Ok(self.watch.advance(ticks(before + steps) - ticks(before))?)
    }
}
