//! A batch of rows as a file has them, and what is found wrong with them.

use std::collections::BTreeMap;

use arrow::array::ArrayRef;
use landql_core::Error;

/// Some rows as the file has them.
pub(crate) struct RawBatch {
    pub columns: Vec<ArrayRef>,
    /// Where each row is in its file, counted from 1.
    pub row_numbers: Vec<u64>,
    /// What those numbers count: "line", "row" or "feature".
    pub unit: &'static str,
    /// The rows that the reader could not take apart, in order.
    pub malformed: Vec<MalformedRow>,
    /// For the first columns, the rows whose cells are marked as text, whatever they look like.
    pub literals: Vec<Vec<usize>>,
}

pub(crate) struct MalformedRow {
    pub row: usize,
    pub why: String,
}

impl RawBatch {
    /// Rows of a format with types, which come after `rows_before` others.
    pub(super) fn typed(columns: Vec<ArrayRef>, rows: usize, rows_before: u64) -> Self {
        Self {
            columns,
            row_numbers: (rows_before + 1..=rows_before + rows as u64).collect(),
            unit: "row",
            malformed: Vec::new(),
            literals: Vec::new(),
        }
    }

    pub fn rows(&self) -> usize {
        self.row_numbers.len()
    }

    /// What the reader found wrong with a row.
    pub fn why_malformed(&self, row: usize) -> Option<&str> {
        let index = self.malformed.binary_search_by_key(&row, |fault| fault.row).ok()?;
        Some(&self.malformed[index].why)
    }

    /// Up to `limit` of the rows, for when the types are settled: they lose their `literals`.
    pub fn slice(&self, start: usize, limit: usize) -> Self {
        let range = start..self.rows().min(start + limit);
        let malformed = self
            .malformed
            .iter()
            .filter(|fault| range.contains(&fault.row))
            .map(|fault| MalformedRow { row: fault.row - start, why: fault.why.clone() })
            .collect();

        Self {
            columns: self.columns.iter().map(|column| column.slice(start, range.len())).collect(),
            row_numbers: self.row_numbers[range].to_vec(),
            unit: self.unit,
            malformed,
            literals: Vec::new(),
        }
    }
}

/// The first cell at fault in each row of a batch.
#[derive(Default)]
pub(crate) struct CellFaults(BTreeMap<usize, CellFault>);

pub(crate) struct CellFault {
    /// The file's column.
    pub column: usize,
    pub error: Error,
}

impl CellFaults {
    pub fn add(&mut self, row: usize, column: usize, error: Error) {
        self.0.entry(row).or_insert(CellFault { column, error });
    }

    pub fn of_row(&self, row: usize) -> Option<&CellFault> {
        self.0.get(&row)
    }

    /// Gives the same help for each fault in a column.
    pub fn set_help(&mut self, column: usize, help: &str) {
        for fault in self.0.values_mut().filter(|fault| fault.column == column) {
            fault.error = fault.error.clone().help(help);
        }
    }
}
