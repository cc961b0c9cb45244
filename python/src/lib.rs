//! The Python binding: `connect`, `execute`, and `search` on NumPy arrays.

use std::path::PathBuf;
use std::sync::Arc;

use landql::{Hit, IndexKind, Search};
use numpy::ndarray::Array2;
use numpy::{AllowTypeChange, IntoPyArray, PyArray2, PyArrayLikeDyn, PyUntypedArrayMethods};
use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(landql, Error, PyException, "A statement or a search failed.");

fn failed(error: landql::Error) -> PyErr {
    Error::new_err(error.to_string())
}

/// An open database. Threads may share it.
#[pyclass(frozen, module = "landql")]
struct Database(Arc<landql::Database>);

/// A table to search. Each search sees the latest commit.
#[pyclass(frozen, module = "landql")]
struct Table {
    database: Arc<landql::Database>,
    name: String,
}

/// Opens the database in a directory. If there is none yet, the first write makes it.
#[pyfunction]
#[pyo3(signature = (path, *, read_only = false))]
fn connect(path: PathBuf, read_only: bool) -> PyResult<Database> {
    let open = if read_only { landql::Database::open_read_only } else { landql::Database::open };
    Ok(Database(open(path).map_err(failed)?.into()))
}

#[pymethods]
impl Database {
    /// Runs statements for their effects, and returns their notes.
    fn execute(&self, py: Python, statements: &str) -> PyResult<Vec<String>> {
        py.detach(|| self.0.execute(statements, &[])).map_err(failed)
    }

    /// The table of that name, which must exist.
    fn table(&self, name: String) -> PyResult<Table> {
        self.0.search_many::<&[f32]>(&name, &[], Search::top(0)).map_err(failed)?;
        Ok(Table { database: self.0.clone(), name })
    }
}

type Matrix<'py, T> = Bound<'py, PyArray2<T>>;

#[pymethods]
impl Table {
    /// The rows most like each vector: their rowids and similarities, both (n, k), best first.
    ///
    /// `vectors` is (n, dimension), or one vector. `where` is a condition as in a statement.
    /// `using` is "exact" or a kind of index. Where fewer than `k` rows qualify, the rest are -1
    /// and NaN. With `k=None`, every row of at least `min_similarity` is found.
    #[pyo3(signature = (vectors, k = Some(10), *, r#where = None, recall = None, min_similarity = None, using = None))]
    fn search<'py>(
        &self,
        vectors: PyArrayLikeDyn<'py, f32, AllowTypeChange>,
        k: Option<usize>,
        r#where: Option<&str>,
        recall: Option<f64>,
        min_similarity: Option<f64>,
        using: Option<&str>,
    ) -> PyResult<(Matrix<'py, i64>, Matrix<'py, f64>)> {
        let py = vectors.py();
        let (&[dimension @ (1..)] | &[_, dimension @ (1..)]) = vectors.shape() else {
            return Err(PyValueError::new_err(
                "vectors must be one vector, or a matrix with one in each row",
            ));
        };
        if k.is_none() && min_similarity.is_none() {
            return Err(PyValueError::new_err("give k, min_similarity or both"));
        }
        let mut search = Search::top(k.unwrap_or(usize::MAX));
        search = r#where.map_or(search, |condition| search.filter(condition));
        search = recall.map_or(search, |recall| search.recall(recall));
        search = min_similarity.map_or(search, |least| search.at_least(least));
        search = using.map_or(Ok(search), |name| with_method(search, name))?;
        // A copy, as other threads may change the array once the interpreter is released.
        let view = vectors.as_array();
        let axes = view.as_slice().map_or_else(|| view.iter().copied().collect(), <[f32]>::to_vec);
        let queries = Vec::from_iter(axes.chunks(dimension));
        let found = py
            .detach(|| self.database.search_many(&self.name, &queries, search))
            .map_err(failed)?;
        let width = k.unwrap_or_else(|| found.iter().map(Vec::len).max().unwrap_or(0));
        Ok((
            matrix(py, &found, width, -1, |hit| hit.rowid)?,
            matrix(py, &found, width, f64::NAN, |hit| hit.similarity)?,
        ))
    }
}

fn with_method<'a>(search: Search<'a>, name: &str) -> PyResult<Search<'a>> {
    match IndexKind::ALL.iter().find(|kind| kind.name() == name) {
        Some(&kind) => Ok(search.using(kind)),
        None if name == "exact" => Ok(search.exact()),
        None => Err(PyValueError::new_err(format!(
            "using must be \"exact\" or one of {:?}",
            IndexKind::ALL.map(IndexKind::name)
        ))),
    }
}

fn matrix<'py, T: numpy::Element + Copy>(
    py: Python<'py>,
    found: &[Vec<Hit>],
    width: usize,
    padding: T,
    part: fn(&Hit) -> T,
) -> PyResult<Matrix<'py, T>> {
    let mut values = Vec::new();
    values
        .try_reserve_exact(found.len().saturating_mul(width))
        .map_err(|_| PyValueError::new_err("k is too large for the result to fit in memory"))?;
    values.extend(
        found
            .iter()
            .flat_map(|hits| hits.iter().map(part).chain(std::iter::repeat(padding)).take(width)),
    );
    Ok(Array2::from_shape_vec((found.len(), width), values)
        .expect("each row is as wide")
        .into_pyarray(py))
}

#[pymodule]
mod _landql {
    #[pymodule_export]
    use super::{Database, Error, Table, connect};
}
