//! Refuses a map that has the same ground more than once, whose area would be counted each time.
//!
//! Most maps are of one year, which costs nothing to see. One of several years may be a mosaic, so
//! its rows are read again to look for a site that has two.

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use landql_core::words::{counted, grouped};
use landql_core::{Context, Error, Result};
use landql_engine::exec::{Batch, Expr, Plan};
use landql_learn::stats::mix;

use super::relabelled::ONE_ROW_FOR_A_SITE;
use super::tally::TalliedRows;
use crate::verbs::rows::LocationColumns;

/// Of more sites than this, a random share is watched for a second year.
const MOST_WATCHED: usize = 1_000_000;

const ONE_YEAR: &str = "estimate one year at a time, with WHERE year = ...";

#[derive(Default)]
pub(super) struct RepeatCheck {
    years: BTreeSet<i32>,
    labelled_sites: AHashSet<[u64; 2]>,
    /// Those that have coordinates.
    labelled_rows: usize,
}

impl RepeatCheck {
    pub fn add(
        &mut self,
        batch: &Batch,
        rows: &TalliedRows,
        columns: &LocationColumns,
    ) -> Result<()> {
        if let Some(year) = &columns.year {
            let years = LocationColumns::only_year(year.clone()).evaluate(batch)?;
            self.years.extend(years.distinct_years());
        }

        let labelled = batch.take(&rows.labelled.iter().map(|&row| row as u32).collect())?;
        let locations = columns.evaluate(&labelled)?;
        for site in (0..labelled.rows).filter_map(|row| locations.point(row)) {
            self.labelled_sites.insert(site.key());
            self.labelled_rows += 1;
        }
        Ok(())
    }

    pub fn finish(
        self,
        map: &Plan,
        columns: &LocationColumns,
        context: &Arc<Context>,
    ) -> Result<()> {
        if self.years.len() > 1 {
            refuse_second_years(map, columns, context)?;
        }

        // A few rows of a map may share a site, but a doubled map has all its sites twice.
        let sites = self.labelled_sites.len();
        if sites > 1 && 2 * self.labelled_rows >= 3 * sites {
            let message = format!(
                "the {} labelled rows are at only {}, so the same ground would count more than once",
                grouped(self.labelled_rows),
                counted(sites, "site")
            );
            return Err(Error::invalid(message).help(ONE_ROW_FOR_A_SITE));
        }
        Ok(())
    }
}

fn refuse_second_years(
    map: &Plan,
    columns: &LocationColumns,
    context: &Arc<Context>,
) -> Result<()> {
    if columns.coordinates.is_none() {
        let message =
            "the map has several years, and no coordinates to show that their ground differs";
        return Err(Error::invalid(message).help(ONE_YEAR));
    }

    // The sites whose hashes are at most this are watched. It halves whenever they are too many.
    let mut greatest_hash = u64::MAX;
    let mut year_of_site: AHashMap<u64, i32> = AHashMap::new();
    for batch in map.run(&Expr::need(columns.exprs(), map.needing([])), context)? {
        context.check()?;
        let locations = columns.evaluate(&batch?)?;
        for (row, &year) in locations.years.iter().enumerate() {
            let Some((site, year)) = locations.point(row).zip(year) else { continue };
            let [lon, lat] = site.key();
            let hash = mix(mix(lon) ^ lat);
            if hash > greatest_hash {
                continue;
            }

            let first = *year_of_site.entry(hash).or_insert(year);
            if first != year {
                let message = format!(
                    "the map has the same site in {} and {}, so its area would be counted twice",
                    first.min(year),
                    first.max(year)
                );
                return Err(Error::invalid(message).help(ONE_YEAR));
            }
        }

        if year_of_site.len() > MOST_WATCHED {
            greatest_hash /= 2;
            year_of_site.retain(|&hash, _| hash <= greatest_hash);
        }
    }
    Ok(())
}
