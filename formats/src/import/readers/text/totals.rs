//! Knows the row of totals that ends a spreadsheet: by its label, and by adding up the rows above.

use crate::import::cells::Notation;
use crate::import::cells::quoting::is_totals_label;

/// How far a total may be from the sum of its rounded parts, as a share of it.
const ROUNDING: f64 = 0.005;

/// Whether the last of a file's rows is labelled as totals, and has the sum of some column.
pub(super) fn end_with_totals(rows: &[Vec<String>], notation: Notation) -> bool {
    let Some((last, above)) = rows.split_last().filter(|(last, _)| is_totals_label(&last[0]))
    else {
        return false;
    };

    let number = |row: &[String], column: usize| notation.read(row.get(column)?).number();
    (1..last.len()).any(|column| {
        let parts: Vec<f64> = above.iter().filter_map(|row| number(row, column)).collect();
        let sum: f64 = parts.iter().sum();
        let adds_up = |total: f64| (total - sum).abs() < ROUNDING * sum.abs();
        parts.len() > 1 && number(last, column).is_some_and(adds_up)
    })
}
