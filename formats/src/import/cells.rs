//! Gathers the cells of a format of text into batches of columns.

use std::sync::Arc;

use arrow::array::{ArrayBuilder, ArrayRef, NullArray, StringBuilder};

use super::source::Raw;

/// About how much text makes a batch, and the most rows in one.
const BATCH_BYTES: usize = 16 << 20;
const BATCH_ROWS: usize = 65_536;

pub(super) struct Cells {
    /// `None` for a column that is not wanted.
    columns: Vec<Option<StringBuilder>>,
    raw: Raw,
    bytes: usize,
}

impl Cells {
    pub fn new(wanted: impl Iterator<Item = bool>, unit: &'static str) -> Self {
        let columns = wanted.map(|wanted| wanted.then(|| StringBuilder::with_capacity(0, 0)));
        let columns = Vec::from_iter(columns);
        Self { raw: Self::empty(columns.len(), unit), columns, bytes: 0 }
    }

    fn empty(columns: usize, unit: &'static str) -> Raw {
        let literals = vec![Vec::new(); columns];
        Raw { columns: Vec::new(), numbers: Vec::new(), unit, faults: Vec::new(), literals }
    }

    pub fn wants(&self, column: usize) -> bool {
        self.columns[column].is_some()
    }

    /// Sets a cell of the present row, and says whether it was unset. Unset cells are null.
    pub fn put(&mut self, column: usize, text: &str, literal: bool) -> bool {
        let Some(cells) = &mut self.columns[column] else { return true };
        let row = self.raw.numbers.len();
        let Some(unset) = row.checked_sub(cells.len()) else { return false };
        if unset > 0 {
            cells.append_nulls(unset);
        }
        cells.append_value(text);
        self.raw.literals[column].extend(literal.then_some(row));
        true
    }

    /// Ends the present row, which took this many bytes of the file.
    pub fn end_row(&mut self, number: u64, bytes: usize, fault: Option<String>) {
        self.raw.faults.extend(fault.map(|why| (self.raw.numbers.len(), why)));
        self.raw.numbers.push(number);
        self.bytes += bytes + 4 * self.columns.len();
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= BATCH_BYTES || self.raw.numbers.len() >= BATCH_ROWS
    }

    /// The rows so far.
    pub fn take(&mut self) -> Raw {
        let rows = self.raw.rows();
        let next = Self::empty(self.columns.len(), self.raw.unit);
        let finish = |column: &mut Option<StringBuilder>| -> ArrayRef {
            let Some(cells) = column else { return Arc::new(NullArray::new(rows)) };
            cells.append_nulls(rows - cells.len());
            Arc::new(cells.finish())
        };
        self.bytes = 0;
        let columns = self.columns.iter_mut().map(finish).collect();
        Raw { columns, ..std::mem::replace(&mut self.raw, next) }
    }
}
