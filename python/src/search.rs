//! Search on NumPy arrays.

use std::sync::Arc;

use landql::{Database, Hit, IndexKind, Search};
use numpy::ndarray::Array2;
use numpy::prelude::*;
use numpy::{AllowTypeChange, PyArray2, PyArrayDyn, PyArrayLikeDyn};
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

/// A result of up to this many values is copied, which is quicker than handing NumPy its memory.
const COPIED_VALUES: usize = 1024;

/// A copy of the vectors, as other threads may change the array once the interpreter is released.
struct Queries {
    axes: Vec<f32>,
    dimension: usize,
}

impl<'a, 'py> FromPyObject<'a, 'py> for Queries {
    type Error = PyErr;

    fn extract(given: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        // An array that needs no converting is spared NumPy's general machinery.
        if let Ok(array) = given.cast::<PyArrayDyn<f32>>()
            && array.is_c_contiguous()
            && let Ok(axes) = array.to_vec()
        {
            return Self::new(axes, array.shape());
        }

        // NumPy makes the copy, as ndarray misreads strides that are no whole number of floats.
        let array: PyArrayLikeDyn<f32, AllowTypeChange> = given.extract()?;
        let in_rows = array.cast_array::<f32>(false)?;
        Self::new(in_rows.to_vec()?, in_rows.shape())
    }
}

impl Queries {
    fn new(axes: Vec<f32>, shape: &[usize]) -> PyResult<Self> {
        match *shape {
            [dimension @ (1..)] | [_, dimension @ (1..)] => Ok(Self { axes, dimension }),
            _ => Err(PyValueError::new_err(
                "vectors must be one vector, or a matrix with one in each row",
            )),
        }
    }
}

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
    #[allow(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn search<'py>(
        &self,
        py: Python<'py>,
        vectors: Queries,
        k: Option<usize>,
        r#where: Option<&str>,
        recall: Option<f64>,
        min_similarity: Option<f64>,
        using: Option<&str>,
    ) -> PyResult<(Matrix<'py, i64>, Matrix<'py, f64>)> {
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

        let queries: Vec<&[f32]> = vectors.axes.chunks(vectors.dimension).collect();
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

    let array = Array2::from_shape_vec((found.len(), width), values).expect("each row is as wide");
    Ok(if array.len() <= COPIED_VALUES { array.to_pyarray(py) } else { array.into_pyarray(py) })
}
