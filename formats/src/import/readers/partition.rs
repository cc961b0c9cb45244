//! Adds the columns that a partitioned data set keeps in its folders' names, as in
//! `year=2020/state=NH/`.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, NullArray, StringArray};
use landql_core::{Context, Result, same_name};
use percent_encoding::percent_decode_str;

use super::{Header, PickColumns, RawBatch, TableReader};
use crate::import::cells::{Cell, Notation};

/// What stands for null in a folder's name.
const MISSING: [&str; 2] = ["__HIVE_DEFAULT_PARTITION__", "NULL"];

struct PartitionReader {
    file: Box<dyn TableReader>,
    /// The file's, with the folders' columns after its own.
    header: Header,
    /// The value of each of the folders' columns.
    values: Vec<String>,
}

/// The file with a column for each `name=value` folder right above it, unless it has that column.
pub(super) fn with_folder_columns(file: Box<dyn TableReader>) -> Box<dyn TableReader> {
    let Header { input, names, .. } = file.header();
    let partitions: Vec<(&str, &str)> = input
        .iter()
        .flat_map(|input| input.name.ancestors().skip(1))
        .map_while(|folder| folder.file_name()?.to_str()?.split_once('='))
        .filter(|(key, _)| !names.iter().any(|name| same_name(name, key)))
        .collect();
    if partitions.is_empty() {
        return file;
    }

    // The outermost folder gives the first column.
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut header = file.header().clone();
    let mut values = Vec::new();
    for (key, value) in partitions.into_iter().rev() {
        header.names.push(decode(key));
        values.push(decode(value));
    }
    Box::new(PartitionReader { file, header, values })
}

/// A folder's value in every row. It is text unless the file's columns have types.
fn constant_column(value: &str, is_typed: bool, rows: usize) -> ArrayRef {
    let is_missing = MISSING.contains(&value);
    match Notation::Point.read(value) {
        _ if is_typed && is_missing => Arc::new(NullArray::new(rows)),
        Cell::Integer(number) if is_typed => Arc::new(Int64Array::from_value(number, rows)),
        _ => Arc::new(StringArray::from(vec![(!is_missing).then_some(value); rows])),
    }
}

impl TableReader for PartitionReader {
    fn header(&self) -> &Header {
        &self.header
    }

    fn first_rows(&mut self, needs_values: PickColumns) -> Result<Vec<ArrayRef>> {
        let is_typed = self.header.notation.is_none();
        let mut head = self.file.first_rows(needs_values)?;
        head.extend(self.values.iter().map(|value| constant_column(value, is_typed, 1)));
        Ok(head)
    }

    fn read(
        &mut self,
        is_wanted: &dyn Fn(usize) -> bool,
        context: &Context,
        on_batch: &mut dyn FnMut(RawBatch) -> Result<()>,
    ) -> Result<()> {
        let is_typed = self.header.notation.is_none();
        self.file.read(is_wanted, context, &mut |mut batch| {
            for value in &self.values {
                batch.columns.push(constant_column(value, is_typed, batch.rows()));
            }
            on_batch(batch)
        })
    }
}
