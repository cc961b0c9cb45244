//! Numbers the sites of some rows, so that a verb can keep what it knows of each in an array.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::Float64Type;
use landql_core::Result;

use crate::expr::Expr;
use crate::key_table::{ABSENT, KeyTable};

/// The number of no site.
pub const NO_SITE: u32 = ABSENT;

/// Numbers sites from 0, in the order of first sight. A site is known by its two coordinates, or
/// by one key of any type. A row has none if any of those is null, or if a coordinate is infinite.
pub struct SiteNumbers(KeyTable);

impl SiteNumbers {
    /// For sites that are known by the values of these expressions.
    pub fn new<'a>(columns: impl Iterator<Item = &'a Expr>) -> Self {
        Self(KeyTable::new(columns.map(|column| column.kind)))
    }

    /// No site's number is this great. A few that are less may be those of no site.
    pub fn end(&self) -> usize {
        self.0.count()
    }

    /// The number of each row's site. Sites that are new are added.
    pub fn number(&mut self, columns: &[ArrayRef]) -> Result<Vec<u32>> {
        let mut sites = self.0.number(columns)?.into_vec();
        mark_siteless(columns, &mut sites);
        Ok(sites)
    }

    /// The same, with [`NO_SITE`] for one that is new.
    pub fn find(&self, columns: &[ArrayRef]) -> Vec<u32> {
        let mut sites = self.0.find(columns);
        mark_siteless(columns, &mut sites);
        sites
    }
}

fn mark_siteless(columns: &[ArrayRef], sites: &mut [u32]) {
    for nulls in columns.iter().filter_map(|column| column.logical_nulls()) {
        for row in (!nulls.inner()).set_indices() {
            sites[row] = NO_SITE;
        }
    }

    let are_coordinates = columns.len() == 2;
    let floats = columns.iter().filter_map(|column| column.as_primitive_opt::<Float64Type>());
    for degrees in floats.filter(|_| are_coordinates) {
        for (site, degrees) in sites.iter_mut().zip(degrees.values()) {
            *site = if degrees.is_finite() { *site } else { NO_SITE };
        }
    }
}
