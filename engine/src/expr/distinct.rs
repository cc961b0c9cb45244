//! Spares slow work on rows that repeat, as years and classes do.
//!
//! To make a `Value` of each row costs far more than to number the rows and copy their results.

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use landql_core::Result;
use landql_core::value::Type;

use crate::key_table::{KeyTable, TRIAL_ROWS, do_keys_repeat};

/// What `work` makes of each row of some columns. It is given columns and their length, which may
/// be just the distinct rows. Those are in the order of first sight, so its first error is the same.
pub(super) fn once_per_distinct_row(
    columns: &[ArrayRef],
    rows: usize,
    work: impl FnOnce(&[ArrayRef], usize) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let Some((distinct, numbers)) = distinct_rows(columns, rows)? else {
        return work(columns, rows);
    };
    let results = work(&distinct, distinct[0].len())?;
    Ok(take(&results, &numbers, None)?)
}

/// The distinct rows of some texts and integers, and which of those each row is; unless few repeat.
fn distinct_rows(
    columns: &[ArrayRef],
    rows: usize,
) -> Result<Option<(Vec<ArrayRef>, UInt32Array)>> {
    let kind_of = |column: &ArrayRef| {
        [Type::Text, Type::Integer].into_iter().find(|kind| kind.data_type() == *column.data_type())
    };
    let kinds: Option<Vec<Type>> = columns.iter().map(kind_of).collect();
    let Some(kinds) = kinds.filter(|_| rows > TRIAL_ROWS) else { return Ok(None) };

    let mut table = KeyTable::new(kinds);
    let first_rows: Vec<_> = columns.iter().map(|column| column.slice(0, TRIAL_ROWS)).collect();
    table.number(&first_rows)?;
    if !do_keys_repeat(table.count(), TRIAL_ROWS) {
        return Ok(None);
    }
    let numbers = table.number(columns)?.into_vec();
    Ok(Some((table.columns(0..table.count())?, numbers.into())))
}
