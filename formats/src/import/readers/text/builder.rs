//! Gathers cells of text, row by row, into batches of columns.

use std::mem::take;
use std::sync::Arc;

use arrow::array::{ArrayBuilder, ArrayRef, NullArray, StringBuilder};

use crate::import::readers::batch::{MalformedRow, RawBatch};

/// About how much text makes a batch, and the most rows in one.
const BATCH_BYTES: usize = 16 << 20;
const BATCH_ROWS: usize = 65_536;

/// About how long a float is, when it is written in full.
const NUMBER_BYTES: usize = 12;

/// The parts of a [`RawBatch`] so far.
pub(super) struct BatchBuilder {
    /// `None` for a column that is not wanted.
    columns: Vec<Option<StringBuilder>>,
    row_numbers: Vec<u64>,
    unit: &'static str,
    malformed: Vec<MalformedRow>,
    literals: Vec<Vec<usize>>,
    bytes: usize,
}

impl BatchBuilder {
    pub fn new(columns: usize, is_wanted: &dyn Fn(usize) -> bool, unit: &'static str) -> Self {
        let builder = |column| is_wanted(column).then(|| StringBuilder::with_capacity(0, 0));
        Self {
            columns: (0..columns).map(builder).collect(),
            row_numbers: Vec::new(),
            unit,
            malformed: Vec::new(),
            literals: vec![Vec::new(); columns],
            bytes: 0,
        }
    }

    /// Makes room for so many rows of numbers, before any row is added.
    pub fn reserve(&mut self, rows: usize) {
        for cells in self.columns.iter_mut().flatten() {
            *cells = StringBuilder::with_capacity(rows, rows * NUMBER_BYTES);
        }
    }

    pub fn wants(&self, column: usize) -> bool {
        self.columns[column].is_some()
    }

    /// Sets a cell of the present row, and says whether it was unset. Unset cells are null.
    #[inline(always)]
    pub fn put(&mut self, column: usize, text: &str, is_literal: bool) -> bool {
        let Some(cells) = &mut self.columns[column] else { return true };
        let row = self.row_numbers.len();

        // A column catches up on its nulls only when it gets a value.
        let filled = cells.offsets_slice().len() - 1;
        let Some(unset) = row.checked_sub(filled) else { return false };
        if unset > 0 {
            cells.append_nulls(unset);
        }

        cells.append_value(text);
        if is_literal {
            self.literals[column].push(row);
        }
        true
    }

    /// Ends the present row, which took this many bytes of the file.
    pub fn end_row(&mut self, row_number: u64, bytes: usize, fault: Option<String>) {
        if let Some(why) = fault {
            self.malformed.push(MalformedRow { row: self.row_numbers.len(), why });
        }
        self.row_numbers.push(row_number);

        // Even a null takes an offset of four bytes.
        self.bytes += bytes + 4 * self.columns.len();
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= BATCH_BYTES || self.row_numbers.len() >= BATCH_ROWS
    }

    /// Takes the rows so far, and starts another batch.
    pub fn finish(&mut self) -> RawBatch {
        let rows = self.row_numbers.len();
        let finish_column = |column: &mut Option<StringBuilder>| -> ArrayRef {
            let Some(cells) = column else { return Arc::new(NullArray::new(rows)) };
            cells.append_nulls(rows - cells.len());
            Arc::new(cells.finish())
        };

        self.bytes = 0;
        RawBatch {
            columns: self.columns.iter_mut().map(finish_column).collect(),
            row_numbers: take(&mut self.row_numbers),
            unit: self.unit,
            malformed: take(&mut self.malformed),
            literals: self.literals.iter_mut().map(take).collect(),
        }
    }
}
