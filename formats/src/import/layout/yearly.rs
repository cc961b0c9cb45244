//! Finds the variables that a wide file has a column of for each year, as `ndvi_2022` and
//! `ndvi_2023`. Each becomes one column, in which a row has its own year's value.

use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef, Int64Array, UInt32Array};
use arrow::compute::take;
use landql_core::Result;

use super::axes;

/// One variable's columns.
pub(crate) struct YearlyVariable {
    /// What their names have in common.
    pub name: String,
    /// The file's column for each year that has one.
    pub columns: BTreeMap<i64, usize>,
}

impl YearlyVariable {
    /// Its value in each of some rows and years, from its columns laid end to end. It is null in a
    /// year that has no column.
    pub fn pick(
        &self,
        end_to_end: &ArrayRef,
        rows: &UInt32Array,
        years: &Int64Array,
    ) -> Result<ArrayRef> {
        let rows_per_year = end_to_end.len() / self.columns.len();
        let position = |(row, year): (&u32, &i64)| {
            let earlier_years = self.columns.keys().position(|known| known == year)?;
            Some((earlier_years * rows_per_year) as u32 + row)
        };

        let positions: UInt32Array =
            rows.values().iter().zip(years.values()).map(position).collect();
        Ok(take(end_to_end, &positions, None)?)
    }
}

/// A name's year, and the name without it: 2022 and `ndvi_mean` for `ndvi_2022_mean`. That is
/// empty if the name is only a year.
pub(crate) fn split_year(name: &str) -> Option<(i64, String)> {
    let year = axes::year(name)?;
    let (before, after) = name.split_once(&year.to_string())?;

    // A word for "year" goes with it, as in `ndvi_y2022`. R puts an X before a leading digit.
    let is_mark = |letter: char| !letter.is_alphanumeric();
    let last_word = before.rsplit(is_mark).next().unwrap_or_default();
    let is_label = ["y", "yr", "year"].contains(&&last_word.to_lowercase()[..]) || before == "X";
    let before = if is_label { &before[..before.len() - last_word.len()] } else { before };

    // Marks are dropped only on the year's side, so that `yield (t/ha) 2022` keeps its bracket.
    let separators = ['_', '-', '.', ' ', ':'];
    let is_bracketed = before.ends_with(['(', '[']) && after.starts_with([')', ']']);
    let before = if is_bracketed { &before[..before.len() - 1] } else { before };
    let after = if is_bracketed { &after[1..] } else { after };

    let parts = [before.trim_matches(separators), after.trim_matches(separators)];
    let parts: Vec<&str> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    Some((year, parts.join("_")))
}

/// The variables `among` some columns that have two or more of the years that `has_rows`.
///
/// A column of any other year stays as it is, and so does one that is alone, as `tree_cover_2000`
/// is: it describes the site in every year.
pub(super) fn find(
    names: &[String],
    among: impl Iterator<Item = usize>,
    has_rows: impl Fn(i64) -> bool,
) -> Vec<YearlyVariable> {
    let mut variables: BTreeMap<String, YearlyVariable> = BTreeMap::new();
    for column in among {
        let Some((year, name)) = split_year(names[column].trim()) else { continue };
        if has_rows(year) && !name.is_empty() {
            let variable = variables.entry(name.to_lowercase());
            let variable = variable.or_insert(YearlyVariable { name, columns: BTreeMap::new() });
            variable.columns.entry(year).or_insert(column);
        }
    }
    variables.into_values().filter(|variable| variable.columns.len() > 1).collect()
}
