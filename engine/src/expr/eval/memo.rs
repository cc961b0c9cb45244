//! Remembers the values of common subexpressions, so that each is evaluated once a row.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array, new_empty_array};
use arrow::compute::interleave;
use landql_core::Result;

use crate::batch::Batch;
use crate::expr::{Common, Expr};

/// What is known of the common subexpressions while an expression is evaluated on one batch.
///
/// A branch of `CASE` sees only its own rows, as it may be invalid on the others. So values are
/// remembered row by row.
pub(super) struct Memo {
    /// How many rows the whole batch has.
    rows: usize,
    /// Which of those are being evaluated, if not all.
    current: Option<Vec<u32>>,
    known: BTreeMap<*const Common, Known>,
}

/// One subexpression's values so far, with an array for each time that it was evaluated.
struct Known {
    arrays: Vec<ArrayRef>,
    /// For each row of the whole batch: which array has its value, and where.
    places: Vec<Option<(usize, usize)>>,
}

impl Memo {
    pub fn new(batch: &Batch) -> Self {
        Self { rows: batch.rows, current: None, known: BTreeMap::new() }
    }

    /// Where one of the current rows is in the whole batch.
    fn original(&self, row: u32) -> u32 {
        self.current.as_ref().map_or(row, |current| current[row as usize])
    }

    /// Evaluates an expression on some of the current rows, which are given in order.
    pub fn evaluate_at(&mut self, expr: &Expr, batch: &Batch, rows: &[u32]) -> Result<ArrayRef> {
        if rows.len() == batch.rows {
            return expr.evaluate_with(batch, self);
        }

        let narrowed = rows.iter().map(|&row| self.original(row)).collect();
        let outer = self.current.replace(narrowed);
        let values = expr.evaluate_with(&batch.take(&UInt32Array::from(rows.to_vec()))?, self);
        self.current = outer;
        values
    }

    /// A common subexpression's values in the current rows.
    pub fn values(&mut self, common: &Arc<Common>, batch: &Batch) -> Result<ArrayRef> {
        let address = Arc::as_ptr(common);
        // It is out of the map meanwhile, as evaluating it may need the map for others inside it.
        let mut known = self.known.remove(&address).unwrap_or_else(|| Known {
            arrays: vec![new_empty_array(&common.expr.kind.data_type())],
            places: vec![None; self.rows],
        });

        // Evaluate it in the rows that have no value yet.
        let rows = 0..batch.rows as u32;
        let is_missing = |row: &u32| known.places[self.original(*row) as usize].is_none();
        let missing: Vec<u32> = rows.clone().filter(is_missing).collect();
        if !missing.is_empty() {
            for (index, &row) in missing.iter().enumerate() {
                known.places[self.original(row) as usize] = Some((known.arrays.len(), index));
            }
            known.arrays.push(self.evaluate_at(&common.expr, batch, &missing)?);
        }

        // Then gather the values, old and new.
        let places: Vec<_> =
            rows.filter_map(|row| known.places[self.original(row) as usize]).collect();
        let arrays: Vec<_> = known.arrays.iter().map(AsRef::as_ref).collect();
        let values = interleave(&arrays, &places)?;
        self.known.insert(address, known);
        Ok(values)
    }
}
