//! The rows of a statement, as Python reads them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use landql::Results;
use landql::arrow::array::{RecordBatch, RecordBatchIterator};
use landql::arrow::datatypes::SchemaRef;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyCapsule;

use crate::calls::Interrupt;
use crate::capsule;

/// A statement's rows that have not been read yet.
pub struct Unread {
    /// Those that are computed already.
    ready: Vec<RecordBatch>,
    /// Whether there are no others.
    ended: bool,
    results: Results,
}

impl Unread {
    pub fn of(results: Results) -> Self {
        Self { ready: Vec::new(), ended: false, results }
    }

    /// It looks past the first batch, so that a result of one needs no thread to find its end.
    pub fn peeking(mut results: Results) -> landql::Result<Self> {
        let ready: Vec<_> = results.by_ref().take(2).collect::<landql::Result<_>>()?;
        Ok(Self { ended: ready.len() < 2, ready, results })
    }

    /// The next batches, until they have at least so many rows or there are no more.
    fn read(&mut self, rows: usize) -> landql::Result<Vec<RecordBatch>> {
        let mut batches = std::mem::take(&mut self.ready);
        let mut count: usize = batches.iter().map(RecordBatch::num_rows).sum();
        while count < rows
            && let Some(batch) = self.results.next().transpose()?
        {
            count += batch.num_rows();
            batches.push(batch);
        }
        Ok(batches)
    }
}

#[pyclass(frozen, module = "landql._landql")]
pub struct Cursor {
    schema: SchemaRef,
    unread: Mutex<Unread>,
    interrupt: Arc<Interrupt>,
    text: String,
}

impl Cursor {
    pub fn new(unread: Unread, interrupt: Arc<Interrupt>, text: String) -> Self {
        Self { schema: unread.results.schema(), unread: unread.into(), interrupt, text }
    }

    /// Other Python threads run while it waits for one that is reading.
    fn lock(&self, py: Python) -> MutexGuard<'_, Unread> {
        self.unread.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Cursor {
    fn columns(&self) -> Vec<&str> {
        self.schema.fields().iter().map(|field| field.name().as_str()).collect()
    }

    fn notes(&self, py: Python) -> Vec<String> {
        self.lock(py).results.notes()
    }

    /// The next batches, until they have at least so many rows or there are no more.
    fn read(&self, py: Python, rows: usize) -> PyResult<Batches> {
        let mut unread = self.lock(py);
        let batches = if unread.ended {
            std::mem::take(&mut unread.ready)
        } else {
            drop(unread);
            let read = || self.unread.lock().unwrap_or_else(PoisonError::into_inner).read(rows);
            self.interrupt.wait_for(py, &self.text, read)?
        };
        Ok(Batches(self.schema.clone(), batches))
    }
}

#[pyclass(frozen, module = "landql._landql")]
pub struct Batches(SchemaRef, Vec<RecordBatch>);

#[pymethods]
impl Batches {
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        #[allow(unused_variables, reason = "a producer may keep its own schema")]
        requested_schema: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let batches = self.1.clone().into_iter().map(Ok);
        capsule::export(py, RecordBatchIterator::new(batches, self.0.clone()))
    }
}
