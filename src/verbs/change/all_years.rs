//! `CHANGE` without `BETWEEN`: each site's year of greatest change.
//!
//! The years are taken in order. Each is compared with the latest rows that its sites have had so
//! far, so a gap in a site's years is stepped over. Between years, only those rows' numbers and
//! each site's greatest change are kept: memory grows with the sites, and not with the years.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::Int64Array;
use landql_core::value::Type;
use landql_core::words::counted;
use landql_core::{Context, Error, Result};
use landql_engine::exec::{BATCH_ROWS, Batches, Expr, Needed, Operator, Pieces, Plan};
use rayon::prelude::*;

use super::compare::{ChangeColumns, MOST_HELD, RowChange, SiteRow, rows_at, sort_largest_first};
use super::rank::Ranks;
use crate::shards::{ShardedTable, refusal};
use crate::verbs::followed_by;
use crate::verbs::rows::{LocationColumns, PickedRows, for_each_piece, numbered_rows};

pub(super) const COLUMNS: [(&str, Type); 3] =
    [("change", Type::Float), ("percentile", Type::Float), ("previous_year", Type::Integer)];

/// Each year takes a pass over the sites.
const MOST_YEARS: usize = 200;

pub(super) fn plan(input: Plan, year: Expr, columns: ChangeColumns) -> Result<Plan> {
    if let Some(table) = ShardedTable::of_plan(&input) {
        return Err(refusal("CHANGE without BETWEEN", &table.info().name)
            .help("name two years, with BETWEEN 2017 AND 2024"));
    }
    if !year.kind.is_number() {
        return Err(Error::invalid(format!("year is {}, and CHANGE needs a number", year.kind)));
    }

    let fields = followed_by(&input, &COLUMNS);
    let input = input.embedded(Some(&columns.embedding));
    Ok(Plan::new(fields, GreatestChange { input, year, columns, ranked: OnceLock::new() }))
}

/// The operator that gives a row for each site, with the largest change first.
struct GreatestChange {
    input: Plan,
    year: Expr,
    columns: ChangeColumns,
    /// Kept, as a plan may be run more than once.
    ranked: OnceLock<Arc<RankedSites>>,
}

struct RankedSites {
    /// Their rows are numbered among those of all the years.
    changes: Vec<RowChange>,
    ranks: Ranks,
    years: YearRuns,
}

/// The year of every row, as runs of rows that share one. A table's runs are long.
struct YearRuns(Vec<(Range<u32>, Option<i32>)>);

/// What is known of the sites after some of the years.
#[derive(Default)]
struct SiteHistory {
    /// The rows of each site's latest year, in the order of their numbers.
    latest: Vec<LatestRow>,
    /// For each site, its greatest change. One that has had only one year has none.
    greatest: Vec<Option<RowChange>>,
}

#[derive(Clone, Copy)]
struct LatestRow {
    row: u32,
    /// An index into [`SiteHistory::greatest`].
    site: u32,
}

impl GreatestChange {
    fn ranked(&self, rows: &Pieces, context: &Context) -> Result<Arc<RankedSites>> {
        if let Some(ranked) = self.ranked.get() {
            return Ok(ranked.clone());
        }

        let years = YearRuns::read(&self.year, rows, context)?;
        let mut history = SiteHistory::default();
        for year in years.distinct()? {
            self.compare_year(year, &years.rows_in(year), rows, &mut history, context)?;
        }

        let sites = history.greatest.len();
        let mut changes: Vec<RowChange> = history.greatest.into_iter().flatten().collect();
        if changes.len() < sites {
            context.note(format!(
                "left out {} with rows in only one year; \
                OPTIONS (key = column) matches by a column",
                counted(sites - changes.len(), "site")
            ));
        }

        sort_largest_first(&mut changes);
        let ranks = Ranks::of(&changes);
        Ok(self.ranked.get_or_init(|| Arc::new(RankedSites { changes, ranks, years })).clone())
    }

    /// Adds a year to the history. `numbers` are those of its rows among all the `rows`.
    fn compare_year(
        &self,
        year: i32,
        numbers: &[u32],
        rows: &Pieces,
        history: &mut SiteHistory,
        context: &Context,
    ) -> Result<()> {
        let earlier = numbered_rows(rows, history.latest.iter().map(|latest| latest.row as usize))?;
        let later = numbered_rows(rows, numbers.iter().map(|&number| number as usize))?;
        context.begin(&format!("Comparing {year}"), (earlier.count() + 2 * later.count()) as u64);

        let earlier_sites = self.columns.sorted_sites(&earlier, context)?;
        if !earlier_sites.is_empty() {
            for change in self.columns.changes(&earlier, &earlier_sites, &later, context)? {
                history.offer(change, numbers);
            }
        }

        let later_sites = self.columns.sorted_sites(&later, context)?;
        history.advance(&earlier_sites, &later_sites, numbers);
        Ok(())
    }
}

impl SiteHistory {
    /// Keeps a change if it is its site's greatest. Of equal changes, the first stays.
    fn offer(&mut self, found: RowChange, later_numbers: &[u32]) {
        let earlier = self.latest[found.earlier_row as usize];
        let greatest = &mut self.greatest[earlier.site as usize];
        if greatest.is_none_or(|greatest| found.change > greatest.change) {
            let row = later_numbers[found.row as usize];
            *greatest = Some(RowChange { change: found.change, row, earlier_row: earlier.row });
        }
    }

    /// Makes the later rows the latest of their sites. Other sites keep the rows that they had.
    fn advance(&mut self, earlier: &[SiteRow], later: &[SiteRow], later_numbers: &[u32]) {
        let mut is_replaced = vec![false; self.latest.len()];
        let mut latest = Vec::with_capacity(later.len());
        for rows in later.chunk_by(|(a, _), (b, _)| a == b) {
            let replaced = rows_at(earlier, rows[0].0);
            for &(_, row) in replaced {
                is_replaced[row as usize] = true;
            }

            let site = match replaced.first() {
                Some(&(_, row)) => self.latest[row as usize].site,
                None => {
                    self.greatest.push(None);
                    self.greatest.len() as u32 - 1
                }
            };
            for &(_, row) in rows {
                latest.push(LatestRow { row: later_numbers[row as usize], site });
            }
        }

        for (&row, is_replaced) in self.latest.iter().zip(is_replaced) {
            if !is_replaced {
                latest.push(row);
            }
        }
        latest.par_sort_unstable_by_key(|latest| latest.row);
        self.latest = latest;
    }
}

impl YearRuns {
    fn read(year: &Expr, rows: &Pieces, context: &Context) -> Result<Self> {
        let columns = LocationColumns::only_year(year.clone());
        let years_of = |piece| Ok(columns.evaluate(&rows.read(piece, [year])?)?.years);

        let mut runs = Vec::new();
        let mut start = 0;
        context.begin("Reading", rows.count() as u64);
        for_each_piece(rows, context, years_of, |years| {
            for run in years.chunk_by(Option::eq) {
                let end = start + run.len() as u32;
                runs.push((start..end, run[0]));
                start = end;
            }
        })?;
        Ok(Self(runs))
    }

    /// The years that occur, of which there must be two or more.
    fn distinct(&self) -> Result<BTreeSet<i32>> {
        let years: BTreeSet<i32> = self.0.iter().filter_map(|&(_, year)| year).collect();
        if years.len() > MOST_YEARS {
            return Err(Error::invalid(format!("CHANGE covers at most {MOST_YEARS} years"))
                .help("pick some with WHERE"));
        }
        if years.len() < 2 {
            let found = match years.first() {
                Some(year) => format!("these rows are all of {year}"),
                None => "there are no rows with a year".into(),
            };
            return Err(Error::invalid(format!("a change needs two different years, and {found}")));
        }
        Ok(years)
    }

    fn rows_in(&self, year: i32) -> Vec<u32> {
        let runs = self.0.iter().filter(|(_, of_run)| *of_run == Some(year));
        runs.flat_map(|(rows, _)| rows.clone()).collect()
    }

    fn year_of(&self, row: u32) -> Option<i64> {
        let (_, year) = self.0[self.0.partition_point(|(rows, _)| rows.end <= row)];
        year.map(i64::from)
    }
}

impl Operator for GreatestChange {
    fn explain(&self, _: &Context) -> Result<String> {
        Ok("Change in each site's year of greatest change".into())
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let needed = needed[..self.input.fields.len()].to_vec();
        let with_year = Expr::need([&self.year], needed.clone());
        // A subquery may give as many rows as it could for two years.
        let rows = self.columns.read(&self.input, with_year, 2 * MOST_HELD, "rows", context)?;
        let ranked = self.ranked(&rows, context)?;

        let number = |found: &RowChange| found.row as usize;
        let picked = PickedRows::new(&rows, ranked.changes.iter().map(number).collect())?;
        let context = context.clone();
        let count = ranked.changes.len();
        Ok(Box::new((0..count).step_by(BATCH_ROWS).map(move |start| {
            context.check()?;
            let found = &ranked.changes[start..count.min(start + BATCH_ROWS)];
            let previous_years: Int64Array =
                found.iter().map(|found| ranked.years.year_of(found.earlier_row)).collect();

            let mut batch = picked.read(found.iter().map(number), &needed)?;
            batch.columns.extend(ranked.ranks.columns(found).map(Some));
            batch.columns.push(Some(Arc::new(previous_years)));
            Ok(batch)
        })))
    }
}
