//! A database, and the statements that are run on it.

use std::path::PathBuf;
use std::sync::Arc;

use landql::llm::ChatEndpoint;
use landql::{Database, Insert, Value};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyList, PyString};

use crate::calls::{Interrupt, raised};
use crate::capsule;
use crate::cluster::Cluster;
use crate::cursor::{Cursor, Unread};
use crate::explorer::Server;
use crate::search::Table;

/// A parameter as `_values.py` gives it. Bytes are an array of float32.
fn value(given: &Bound<PyAny>) -> PyResult<Value> {
    Ok(if let Ok(number) = given.cast::<PyFloat>() {
        number.value().into()
    } else if let Ok(text) = given.cast::<PyString>() {
        text.to_str()?.into()
    } else if let Ok(bytes) = given.cast::<PyBytes>() {
        let floats = bytes.as_bytes().as_chunks().0.iter();
        Value::Vector(floats.copied().map(f32::from_ne_bytes).collect())
    } else if let Ok(items) = given.cast::<PyList>() {
        Value::List(values(items)?)
    } else if let Ok(flag) = given.cast::<PyBool>() {
        flag.is_true().into()
    } else {
        given.extract::<Option<i64>>()?.into()
    })
}

fn values(given: &Bound<PyList>) -> PyResult<Vec<Value>> {
    given.iter().map(|item| value(&item)).collect()
}

/// Whether a statement starts as only one that changes nothing can.
fn is_select(text: &str) -> bool {
    text.trim_start().get(..6).is_some_and(|word| word.eq_ignore_ascii_case("SELECT"))
}

#[pyclass(frozen, module = "landql._landql")]
pub struct Handle {
    database: Arc<Database>,
    /// Whether a query may put work to a language model or a cluster, which must not get it twice.
    calls_out: bool,
}

#[pymethods]
impl Handle {
    #[new]
    fn new(
        py: Python,
        path: PathBuf,
        read_only: bool,
        language_model: bool,
        cluster: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let open = if read_only { Database::open_read_only } else { Database::open };
        let mut database = py.detach(|| open(path)).map_err(|error| raised(py, &error, ""))?;
        let calls_out = language_model || cluster.is_some();
        if language_model {
            let unset = || PyValueError::new_err("LANDQL_LLM_URL names no language model");
            let model = ChatEndpoint::from_env().ok_or_else(unset)?;
            database = database.with_language_model(Arc::new(model));
        }
        if let Some(start) = cluster {
            database = database.with_workers(Arc::new(Cluster(start)));
        }
        Ok(Self { database: database.into(), calls_out })
    }

    fn path(&self) -> PathBuf {
        self.database.path().into()
    }

    fn query(&self, py: Python, text: String, parameters: &Bound<PyList>) -> PyResult<Cursor> {
        let parameters = values(parameters)?;
        if is_select(&text) && !self.calls_out {
            let (database, interrupt) = Interrupt::watching(&self.database);
            let start = || Unread::peeking(database.query(&text, &parameters)?);
            if let Some(outcome) = interrupt.try_briefly(py, start) {
                let unread = outcome.map_err(|error| raised(py, &error, &text))?;
                return Ok(Cursor::new(unread, interrupt, text));
            }
        }

        let (database, interrupt) = Interrupt::watching(&self.database);
        let results = interrupt.wait_for(py, &text, || database.query(&text, &parameters))?;
        Ok(Cursor::new(Unread::of(results), interrupt, text))
    }

    fn execute(&self, py: Python, text: &str, parameters: &Bound<PyList>) -> PyResult<Vec<String>> {
        let parameters = values(parameters)?;
        let (database, interrupt) = Interrupt::watching(&self.database);
        interrupt.wait_for(py, text, || database.execute(text, &parameters))
    }

    fn draw(
        &self,
        py: Python,
        text: &str,
        parameters: &Bound<PyList>,
        as_page: bool,
        title: Option<&str>,
    ) -> PyResult<String> {
        let parameters = values(parameters)?;
        let (database, interrupt) = Interrupt::watching(&self.database);
        interrupt.wait_for(py, text, || database.draw(text, &parameters, as_page, title))
    }

    fn insert(
        &self,
        table: &str,
        source: &Bound<PyAny>,
        mode: &str,
        columns: Vec<String>,
        options: Vec<(String, Bound<PyAny>)>,
    ) -> PyResult<(usize, usize, Vec<String>)> {
        let mut how = match mode {
            "replace" => Insert::replace(),
            "key" => Insert::key(columns),
            "join" => Insert::join(columns),
            _ => Insert::default(),
        };
        for (name, given) in options {
            how = how.option(name, value(&given)?.list_as_vector());
        }

        let batches = capsule::import(source)?;
        let (database, interrupt) = Interrupt::watching(&self.database);
        let (counts, notes) =
            interrupt.wait_for(source.py(), "", || database.insert_with(table, batches, &how))?;
        Ok((counts.imported, counts.skipped, notes))
    }

    fn explore(&self, py: Python, port: u16, opens_browser: bool) -> PyResult<Server> {
        Server::start(py, &self.database, port, opens_browser)
    }

    fn table(&self, py: Python, name: String) -> PyResult<Table> {
        Table::open(py, self.database.clone(), name)
    }
}
