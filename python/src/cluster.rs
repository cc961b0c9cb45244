//! The two ends of a job on a cluster. `landql/dask.py` carries it between them.

use std::sync::LazyLock;

use landql::shards::{Job, Replies, Worker, Workers};
use landql::{Error, ErrorKind};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::calls::{raised, with_threads};

/// Runs one part of a job, and then keeps at most so many bytes of shards mapped.
#[pyfunction]
pub fn serve(py: Python, name: &str, shared: &[u8], part: &[u8], keep: u64) -> PyResult<Vec<u8>> {
    static WORKER: LazyLock<Worker> = LazyLock::new(Worker::default);
    let serve = || {
        let reply = with_threads(|| WORKER.serve(name, shared, part));
        WORKER.keep_at_most(keep);
        reply
    };
    py.detach(serve).map_err(|error| raised(py, &error, ""))
}

/// A Python function that takes a job's fields, and returns a generator of its replies.
pub struct Cluster(pub Py<PyAny>);

struct Generator(Py<PyAny>);

fn failed(cause: PyErr) -> Error {
    Error::new(ErrorKind::Io, format!("the cluster failed: {cause}"))
}

impl Workers for Cluster {
    fn start(&self, Job { name, shared, parts, bulky }: Job) -> landql::Result<Replies> {
        let generator = Python::attach(|py| self.0.call1(py, (name, shared, parts, bulky)));
        Ok(Box::new(Generator(generator.map_err(failed)?)))
    }
}

impl Iterator for Generator {
    type Item = landql::Result<Option<Vec<u8>>>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = |py: Python| {
            let reply: Option<PyBackedBytes> = self.0.call_method0(py, "__next__")?.extract(py)?;
            PyResult::Ok(reply.map(|reply| reply.to_vec()))
        };
        Some(Python::attach(next).map_err(failed))
    }
}

impl Drop for Generator {
    /// Lets the cluster forget the parts that are left.
    fn drop(&mut self) {
        Python::try_attach(|py| drop(self.0.call_method0(py, "close")));
    }
}
