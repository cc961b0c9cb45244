//! Batches that are still to be computed, by whichever thread takes them.
//!
//! A scan gives a task for each batch of its rows. An operator that works a batch at a time, such
//! as a filter, adds its own step to each task. So one thread takes a batch through all the steps
//! while it is in that thread's cache.

use std::sync::Arc;

use landql_core::Result;

use crate::ahead::map_ahead;
use crate::batch::{Batch, Batches};

/// Computes one batch, which may turn out to have no rows.
pub type Task = Box<dyn FnOnce() -> Result<Batch> + Send>;

/// The tasks of a running operator, in the order of its rows.
pub type Tasks = Box<dyn Iterator<Item = Result<Task>> + Send>;

/// A task for each item, which does `work` on it.
pub fn tasks_for<T: Send + 'static>(
    items: impl Iterator<Item = Result<T>> + Send + 'static,
    work: impl Fn(T) -> Result<Batch> + Send + Sync + 'static,
) -> Tasks {
    let work = Arc::new(work);
    Box::new(items.map(move |item| {
        let item = item?;
        let work = work.clone();
        Ok(Box::new(move || work(item)) as Task)
    }))
}

/// The same tasks with one more step.
pub fn with_step(
    tasks: Tasks,
    step: impl Fn(Batch) -> Result<Batch> + Send + Sync + 'static,
) -> Tasks {
    tasks_for(tasks, move |task| step(task()?))
}

/// Shares tasks among the threads, and gives their batches in order. Empty ones are left out.
pub fn run_tasks(tasks: Tasks) -> Batches {
    let batches = map_ahead(tasks, |task| task());
    Box::new(batches.filter(|batch| !matches!(batch, Ok(Batch { rows: 0, .. }))))
}
