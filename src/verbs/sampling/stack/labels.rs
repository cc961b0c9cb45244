//! Fills a row's null label with its site's latest, and tells which year each label is of.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array};
use arrow::compute::interleave;
use landql_core::Result;
use landql_engine::exec::{Batch, Expr};

use super::Stack;
use super::index::Sites;

/// Some rows' values of a label.
pub(super) struct FilledLabel {
    pub values: ArrayRef,
    /// The year of the row that each value is from, or null if there is no value.
    pub years: ArrayRef,
}

impl Stack {
    /// A batch's values of a label, with the site's latest in place of a null.
    pub(super) fn filled_label(
        &self,
        batch: &Batch,
        label: usize,
        sites: &Sites,
        own_years: &[Option<i32>],
    ) -> Result<FilledLabel> {
        let own = batch.column(label);
        let as_array = |years: &[Option<i32>]| -> ArrayRef {
            let years: Int64Array = years.iter().map(|year| year.map(i64::from)).collect();
            Arc::new(years)
        };
        if own.null_count() == 0 {
            return Ok(FilledLabel { values: own.clone(), years: as_array(own_years) });
        }

        let index = &self.indexes().rows;
        let column = Expr::column(&self.rows.plan.fields, label);

        // For each site, the latest year that has a label, and the array and the row with that.
        let mut arrays = vec![own.clone()];
        let mut latest: Vec<Option<(i32, (usize, usize))>> = vec![None; sites.count()];
        for found in index.find(sites, self.years.clone())? {
            let values = index.read(&found, &column)?;
            for (nth, row) in found.matches.iter().enumerate() {
                let is_later = latest[row.site].is_none_or(|(year, _)| year < row.year);
                if is_later && values.is_valid(nth) {
                    latest[row.site] = Some((row.year, (arrays.len(), nth)));
                }
            }
            arrays.push(values);
        }

        let mut picks = Vec::with_capacity(own.len());
        let mut years = Vec::with_capacity(own.len());
        for (row, &site) in sites.of_row.iter().enumerate() {
            let (year, pick) = match latest[site] {
                _ if own.is_valid(row) => (own_years[row], (0, row)),
                Some((year, pick)) => (Some(year), pick),
                None => (None, (0, row)),
            };
            years.push(year);
            picks.push(pick);
        }

        let arrays: Vec<&dyn Array> = arrays.iter().map(AsRef::as_ref).collect();
        Ok(FilledLabel { values: interleave(&arrays, &picks)?, years: as_array(&years) })
    }
}
