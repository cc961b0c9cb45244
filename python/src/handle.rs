//! A database, and the rows of its statements.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use landql::arrow::array::{RecordBatch, RecordBatchIterator};
use landql::arrow::datatypes::SchemaRef;
use landql::llm::ChatEndpoint;
use landql::{Database, Insert, Results, Value};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::calls::{Interrupt, raised};
use crate::capsule;
use crate::cluster::Cluster;
use crate::search::Table;

/// A parameter as Python gives it. The variants are tried in order, as a bool is also an int.
#[derive(FromPyObject)]
enum Given {
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    List(Vec<Option<Given>>),
}

fn value(given: Option<Given>) -> Value {
    given.map_or(Value::Null, |given| match given {
        Given::Boolean(value) => value.into(),
        Given::Integer(value) => value.into(),
        Given::Float(value) => value.into(),
        Given::Text(value) => value.into(),
        Given::List(items) => Value::List(values(items)),
    })
}

fn values(given: Vec<Option<Given>>) -> Vec<Value> {
    given.into_iter().map(value).collect()
}

#[pyclass(frozen, module = "landql._landql")]
pub struct Handle(Arc<Database>);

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
        if language_model {
            let unset = || PyValueError::new_err("LANDQL_LLM_URL names no language model");
            let model = ChatEndpoint::from_env().ok_or_else(unset)?;
            database = database.with_language_model(Arc::new(model));
        }
        if let Some(start) = cluster {
            database = database.with_workers(Arc::new(Cluster(start)));
        }
        Ok(Self(database.into()))
    }

    fn path(&self) -> PathBuf {
        self.0.path().into()
    }

    fn query(&self, py: Python, text: String, parameters: Vec<Option<Given>>) -> PyResult<Cursor> {
        let (database, interrupt) = Interrupt::watching(&self.0);
        let results =
            interrupt.wait_for(py, &text, || database.query(&text, &values(parameters)))?;
        Ok(Cursor { schema: results.schema(), results: results.into(), interrupt, text })
    }

    fn execute(
        &self,
        py: Python,
        text: &str,
        parameters: Vec<Option<Given>>,
    ) -> PyResult<Vec<String>> {
        let (database, interrupt) = Interrupt::watching(&self.0);
        interrupt.wait_for(py, text, || database.execute(text, &values(parameters)))
    }

    fn draw(
        &self,
        py: Python,
        text: &str,
        parameters: Vec<Option<Given>>,
        as_page: bool,
        title: Option<&str>,
    ) -> PyResult<String> {
        let (database, interrupt) = Interrupt::watching(&self.0);
        interrupt.wait_for(py, text, || database.draw(text, &values(parameters), as_page, title))
    }

    fn insert(
        &self,
        table: &str,
        source: &Bound<PyAny>,
        mode: &str,
        columns: Vec<String>,
        options: Vec<(String, Option<Given>)>,
    ) -> PyResult<(usize, usize, Vec<String>)> {
        let mut how = match mode {
            "replace" => Insert::replace(),
            "key" => Insert::key(columns),
            "join" => Insert::join(columns),
            _ => Insert::default(),
        };
        for (name, given) in options {
            how = how.option(name, value(given).list_as_vector());
        }

        let batches = capsule::import(source)?;
        let (database, interrupt) = Interrupt::watching(&self.0);
        let (counts, notes) =
            interrupt.wait_for(source.py(), "", || database.insert_with(table, batches, &how))?;
        Ok((counts.imported, counts.skipped, notes))
    }

    fn table(&self, py: Python, name: String) -> PyResult<Table> {
        Table::open(py, self.0.clone(), name)
    }
}

/// A statement's rows that have not been read yet.
#[pyclass(frozen, module = "landql._landql")]
pub struct Cursor {
    schema: SchemaRef,
    results: Mutex<Results>,
    interrupt: Arc<Interrupt>,
    text: String,
}

#[pymethods]
impl Cursor {
    fn columns(&self) -> Vec<&str> {
        self.schema.fields().iter().map(|field| field.name().as_str()).collect()
    }

    fn notes(&self, py: Python) -> Vec<String> {
        py.detach(|| self.results.lock().unwrap_or_else(PoisonError::into_inner).notes())
    }

    /// The next batches, until they have at least so many rows or there are no more.
    fn read(&self, py: Python, rows: usize) -> PyResult<Batches> {
        let batches = self.interrupt.wait_for(py, &self.text, || {
            let mut results = self.results.lock().unwrap_or_else(PoisonError::into_inner);
            let mut batches = Vec::new();
            let mut count = 0;
            while count < rows
                && let Some(batch) = results.next().transpose()?
            {
                count += batch.num_rows();
                batches.push(batch);
            }
            Ok(batches)
        })?;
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
