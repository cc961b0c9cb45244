//! A running explorer.

use std::sync::Mutex;

use pyo3::prelude::*;

use crate::calls::raised;

#[pyclass(frozen, module = "landql._landql")]
pub struct Server {
    #[pyo3(get)]
    url: String,
    /// `None` once it is closed.
    running: Mutex<Option<landql::Explorer>>,
}

impl Server {
    pub fn start(
        py: Python,
        database: &landql::Database,
        port: u16,
        opens_browser: bool,
    ) -> PyResult<Self> {
        let explorer = database.explore(port).map_err(|error| raised(py, &error, ""))?;
        if opens_browser {
            // The address is shown in any case, and is all that the user needs.
            let _ = explorer.open_browser();
        }
        Ok(Self { url: explorer.url().into(), running: Mutex::new(Some(explorer)) })
    }
}

#[pymethods]
impl Server {
    /// It waits for the calls under way, which on a cluster need the interpreter.
    fn close(&self, py: Python) {
        py.detach(|| drop(self.running.lock().map(|mut running| running.take())));
    }
}
