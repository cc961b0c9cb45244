//! Search on NumPy arrays.

use std::sync::Arc;

use landql::{Database, Hit, IndexKind, Search};
use numpy::ndarray::Array2;
use numpy::{AllowTypeChange, IntoPyArray, PyArray2, PyArrayLikeDyn, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::calls::{Interrupt, raised, with_threads};

/// A table to search. Each search sees the latest commit.
#[pyclass(frozen, module = "landql")]
pub struct Table {
    database: Arc<Database>,
    name: String,
}

type Matrix<'py, T> = Bound<'py, PyArray2<T>>;

impl Table {
    pub fn open(py: Python, database: Arc<Database>, name: String) -> PyResult<Self> {
        // A search for nothing finds out whether the table can be searched.
        let table = Self { database, name };
        table.find(py, &[], Search::top(0), "")?;
        Ok(table)
    }

    fn find(
        &self,
        py: Python,
        queries: &[&[f32]],
        search: Search,
        condition: &str,
    ) -> PyResult<Vec<Vec<Hit>>> {
        if queries.len() <= 1 {
            // One search is over sooner than a thread can start.
            let find = || with_threads(|| self.database.search_many(&self.name, queries, search));
            return py.detach(find).map_err(|error| raised(py, &error, condition));
        }
        let (database, interrupt) = Interrupt::watching(&self.database);
        interrupt.wait_for(py, condition, || database.search_many(&self.name, queries, search))
    }
}

#[pymethods]
impl Table {
    fn __repr__(&self) -> String {
        format!("<landql.Table {}>", self.name)
    }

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
        if let Some(condition) = r#where {
            search = search.filter(condition);
        }
        if let Some(recall) = recall {
            search = search.recall(recall);
        }
        if let Some(similarity) = min_similarity {
            search = search.at_least(similarity);
        }
        if let Some(name) = using {
            search = with_method(search, name)?;
        }

        // A copy, as other threads may change the array once the interpreter is released.
        let view = vectors.as_array();
        let axes = view.as_slice().map_or_else(|| view.iter().copied().collect(), <[f32]>::to_vec);
        let queries: Vec<&[f32]> = axes.chunks(dimension).collect();
        let found = self.find(py, &queries, search, r#where.unwrap_or_default())?;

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

/// One `part` of each hit, with a row for each query.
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
    for hits in found {
        values.extend(hits.iter().map(part).chain(std::iter::repeat(padding)).take(width));
    }
    Ok(Array2::from_shape_vec((found.len(), width), values)
        .expect("each row is as wide")
        .into_pyarray(py))
}
