//! What one call from the page may use, how it is cancelled, and how far it has got.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use landql_core::{Progress, locked};
use landql_explorer::{Abandoned, Request};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::Database;

pub(super) struct Call {
    /// It runs only queries that name no file, and stops when the page no longer waits.
    pub reader: Database,
    /// For labels, and never for a statement that the page wrote. A write goes on though the page
    /// has left, unless the explorer stops.
    pub writer: Database,
    pub writes: Arc<Writes>,
}

/// What the writes of one explorer share.
#[derive(Default)]
pub(super) struct Writes {
    /// Changes take turns, so that what one finds is what its undoing puts back.
    pub turn: Mutex<()>,
    pub is_stopping: AtomicBool,
}

impl Call {
    pub fn new(database: &Database, jobs: &Jobs, writes: &Arc<Writes>, request: &Request) -> Self {
        let job = Arc::new(Job { abandoned: request.abandoned.clone(), task: Mutex::default() });
        if let Some(name) = &request.job {
            jobs.add(name, &job);
        }
        Self {
            reader: database.watched_by(job.clone()).confined(),
            writer: database.watched_by(Arc::new(WritingJob { job, writes: writes.clone() })),
            writes: writes.clone(),
        }
    }
}

struct WritingJob {
    job: Arc<Job>,
    writes: Arc<Writes>,
}

impl Progress for WritingJob {
    fn begin(&self, task: &str, total: u64) {
        self.job.begin(task, total);
    }

    fn advance(&self, steps: u64) {
        self.job.advance(steps);
    }

    fn cancelled(&self) -> bool {
        self.writes.is_stopping.load(Relaxed)
    }
}

/// One call under way.
struct Job {
    abandoned: Abandoned,
    task: Mutex<Option<Task>>,
}

struct Task {
    name: String,
    done: u64,
    /// 0 if it is unknown.
    total: u64,
}

impl Progress for Job {
    fn begin(&self, task: &str, total: u64) {
        *locked(&self.task) = Some(Task { name: task.into(), done: 0, total });
    }

    fn advance(&self, steps: u64) {
        if let Some(task) = &mut *locked(&self.task) {
            task.done += steps;
        }
    }

    fn cancelled(&self) -> bool {
        self.abandoned.get()
    }
}

/// The calls that the page may ask about, by the names that it gave them.
#[derive(Default)]
pub(super) struct Jobs(Mutex<HashMap<String, Weak<Job>>>);

#[derive(Deserialize)]
pub(super) struct JobName {
    job: String,
}

impl Jobs {
    fn add(&self, name: &str, job: &Arc<Job>) {
        let mut jobs = locked(&self.0);
        jobs.retain(|_, job| job.strong_count() > 0);
        jobs.insert(name.into(), Arc::downgrade(job));
    }

    /// Null if the call has ended, or has begun no long task.
    pub fn progress(&self, JobName { job }: JobName) -> Json {
        let Some(job) = locked(&self.0).get(&job).and_then(Weak::upgrade) else {
            return Json::Null;
        };
        match &*locked(&job.task) {
            Some(Task { name, done, total }) => {
                json!({ "task": name, "done": done, "total": total })
            }
            None => Json::Null,
        }
    }
}
