//! Matches each row of the later year with its site's rows in the earlier, and finds its change.
//!
//! Only keys and results are held. The earlier rows' keys are sorted, and each piece of the later
//! rows then looks its sites up there, and reads just their vectors.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::Array;
use landql_core::value::vector_values;
use landql_core::words::grouped;
use landql_core::{Context, Error, Result, Value};
use landql_engine::exec::{Expr, Needed, Pieces, Plan, RowLookup};
use landql_learn::stats::dot;
use landql_storage::Direction;
use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

use crate::shards::Piece;
use crate::verbs::rows::{LocationColumns, for_each_piece};

/// The most rows of a year that are taken from a subquery, whose rows have to be held.
pub(super) const MOST_HELD: usize = 2_000_000;

/// What makes two rows the same site.
type SiteKey = [u64; 2];

/// A row's site, and its number.
pub(super) type SiteRow = (SiteKey, u32);

/// What is compared with what.
#[derive(Clone, Archive, Serialize, Deserialize)]
pub(super) struct ChangeSpec {
    /// The earlier year and the later.
    pub years: [i64; 2],
    /// For each, the condition that picks its rows.
    pub in_year: [Expr; 2],
    pub columns: ChangeColumns,
}

/// The columns that rows are matched and compared by.
#[derive(Clone, Archive, Serialize, Deserialize)]
pub(super) struct ChangeColumns {
    pub embedding: Expr,
    /// The coordinates, or as the group the `key` option's column.
    pub site: LocationColumns,
    /// How many columns the rows have.
    pub width: u32,
}

/// The rows of two years.
pub(super) struct YearRows {
    pub spec: ChangeSpec,
    pub earlier: Plan,
    pub later: Plan,
}

/// What comes of comparing them.
pub(super) struct Comparison {
    pub earlier_rows: usize,
    pub later_rows: usize,
    /// Of each later row that has an earlier one, largest first.
    pub changes: Vec<RowChange>,
}

#[derive(Clone, Copy)]
pub(super) struct RowChange {
    pub change: f64,
    /// Its number among the later rows.
    pub row: u32,
    /// The number of its site's first row among the earlier.
    pub earlier_row: u32,
}

impl Piece for Comparison {
    type Recipe = ChangeSpec;

    fn open(spec: ChangeSpec, scans: Vec<Plan>, context: &Arc<Context>) -> Result<Self> {
        let rows = YearRows::new(spec, &scans);
        let later = rows.read(&rows.later, rows.later.needing([]), context)?;
        rows.compare(&later, context)
    }
}

impl YearRows {
    /// Finds the earlier rows in the first of some plans, and the later in the last. There are two
    /// for a region that has a shard in each year, and otherwise one.
    pub fn new(spec: ChangeSpec, inputs: &[Plan]) -> Self {
        let of_year = |input: &Plan, condition: &Expr| {
            input.clone().filtered(vec![condition.clone()]).embedded(Some(&spec.columns.embedding))
        };
        let earlier = of_year(&inputs[0], &spec.in_year[0]);
        let later = of_year(&inputs[inputs.len() - 1], &spec.in_year[1]);
        Self { spec, earlier, later }
    }

    /// All the rows of one year, with these columns beside those that are compared.
    pub fn read(&self, year: &Plan, needed: Needed, context: &Arc<Context>) -> Result<Pieces> {
        self.spec.columns.read(year, needed, MOST_HELD, "rows a year", context)
    }

    /// Compares the later rows, which have been read, with the earlier.
    pub fn compare(&self, later: &Pieces, context: &Arc<Context>) -> Result<Comparison> {
        let earlier = self.read(&self.earlier, self.earlier.needing([]), context)?;
        let mut comparison = Comparison {
            earlier_rows: earlier.rows(),
            later_rows: later.rows(),
            changes: Vec::new(),
        };
        if earlier.rows() == 0 || later.rows() == 0 {
            return Ok(comparison);
        }
        context.begin("Comparing years", (earlier.count() + later.count()) as u64);

        let columns = &self.spec.columns;
        let earlier_sites = columns.sorted_sites(&earlier, context)?;
        comparison.changes = columns.changes(&earlier, &earlier_sites, later, context)?;
        sort_largest_first(&mut comparison.changes);
        Ok(comparison)
    }
}

impl ChangeColumns {
    /// All of a plan's rows, with these columns beside those that are compared. A subquery may give
    /// `most_held` of them, which are called `unit` in the error.
    pub fn read(
        &self,
        rows: &Plan,
        needed: Needed,
        most_held: usize,
        unit: &str,
        context: &Arc<Context>,
    ) -> Result<Pieces> {
        let is_stored = rows.local_rows().is_some();
        let most = if is_stored { u32::MAX as usize } else { most_held };
        let needed = Expr::need(self.site.exprs().chain([&self.embedding]), needed);

        let (pieces, total) = Pieces::sample(rows, &needed, most, 0, context)?;
        if total > most {
            let source = if is_stored { "a table" } else { "a subquery" };
            let message = format!("CHANGE takes at most {} {unit} from {source}", grouped(most));
            return Err(Error::invalid(message)
                .help("store them with CREATE TABLE AS, or pick them with WHERE"));
        }
        Ok(pieces)
    }

    /// The site of each row that has one, with the row's number, in the order of the sites.
    pub fn sorted_sites(&self, rows: &Pieces, context: &Context) -> Result<Vec<SiteRow>> {
        let mut sites = Vec::with_capacity(rows.rows());
        let sites_of = |piece| self.sites(rows, piece, rows.starts()[piece] as u32);
        for_each_piece(rows, context, sites_of, |more| sites.extend(more))?;
        sites.par_sort_unstable();
        Ok(sites)
    }

    /// The change of each later row whose site is among the earlier rows.
    pub fn changes(
        &self,
        earlier: &Pieces,
        earlier_sites: &[SiteRow],
        later: &Pieces,
        context: &Context,
    ) -> Result<Vec<RowChange>> {
        let earlier = earlier.row_lookup()?;
        let mut changes = Vec::new();
        let changes_of = |piece| self.changes_in(later, piece, earlier_sites, &earlier);
        for_each_piece(later, context, changes_of, |more| changes.extend(more))?;
        Ok(changes)
    }

    /// The site of each row of a piece that has one, with the row's number counted from `first`.
    fn sites(&self, pieces: &Pieces, piece: usize, first: u32) -> Result<Vec<SiteRow>> {
        let batch = pieces.read(piece, self.site.exprs())?;
        let mut sites = Vec::with_capacity(batch.rows);

        if let Some(column) = &self.site.group {
            // Two hashes make 128 bits, so that no two keys are taken for one.
            let hashers = [1, 2].map(|seed| ahash::RandomState::with_seeds(seed, 3, 5, 7));
            let values = column.evaluate(&batch)?;
            for row in (0..batch.rows).filter(|&row| values.is_valid(row)) {
                let text = Value::of(&values, row).literal();
                let key = hashers.each_ref().map(|hasher| BuildHasher::hash_one(hasher, &text));
                sites.push((key, first + row as u32));
            }
        } else {
            let locations = self.site.evaluate(&batch)?;
            for row in 0..batch.rows {
                if let Some(point) = locations.point(row) {
                    sites.push((point.key(), first + row as u32));
                }
            }
        }
        Ok(sites)
    }

    /// The changes in one piece of the later rows, given the earlier rows' sites in order.
    fn changes_in(
        &self,
        later: &Pieces,
        piece: usize,
        earlier_sites: &[SiteRow],
        earlier: &RowLookup,
    ) -> Result<Vec<RowChange>> {
        // Many rows may share a site, whose earlier rows are then read and pooled once.
        let mut later_sites = self.sites(later, piece, 0)?;
        later_sites.sort_unstable();
        let by_site = || later_sites.chunk_by(|(a, _), (b, _)| a == b);

        let mut earlier_rows = Vec::with_capacity(later_sites.len());
        let mut matches_of_site = Vec::with_capacity(later_sites.len());
        for rows in by_site() {
            let matches = rows_at(earlier_sites, rows[0].0);
            earlier_rows.extend(matches.iter().map(|&(_, row)| row));
            matches_of_site.push(matches);
        }

        let embedding = &self.embedding;
        let needed = Expr::need([embedding], vec![false; self.width as usize]);
        let before = embedding.evaluate(&earlier.read(&earlier_rows, &needed)?)?;
        let after = embedding.evaluate(&later.read(piece, [embedding])?)?;
        let (before, dimension) = vector_values(&before);
        let (after, _) = vector_values(&after);

        let mut before = before.chunks(dimension);
        let mut pooled = vec![0.0; dimension];
        let mut changes = Vec::new();
        for (rows, matches) in by_site().zip(matches_of_site) {
            pooled.fill(0.0);
            for unit in before.by_ref().take(matches.len()).filter_map(Direction::new) {
                for (sum, axis) in pooled.iter_mut().zip(unit.axes()) {
                    *sum += axis;
                }
            }

            for &(_, row) in rows {
                let vector = &after[row as usize * dimension..][..dimension];
                if let Some(change) = change_from(&pooled, vector) {
                    let row = later.starts()[piece] as u32 + row;
                    changes.push(RowChange { change, row, earlier_row: matches[0].1 });
                }
            }
        }
        Ok(changes)
    }
}

/// The rows of one site, among some that are in the order of their sites.
pub(super) fn rows_at(sites: &[SiteRow], site: SiteKey) -> &[SiteRow] {
    let from_site = &sites[sites.partition_point(|&(key, _)| key < site)..];
    let count = from_site.iter().take_while(|&&(key, _)| key == site).count();
    &from_site[..count]
}

/// Equal changes go in the order of their rows.
pub(super) fn sort_largest_first(changes: &mut [RowChange]) {
    changes.par_sort_unstable_by(|a, b| b.change.total_cmp(&a.change).then(a.row.cmp(&b.row)));
}

/// One less the cosine of two vectors; `None` if either has no direction.
fn change_from(before: &[f64], after: &[f32]) -> Option<f64> {
    let unit = Direction::new(after)?;
    let cosine = dot(&unit.axes()[..before.len()], before) / dot(before, before).sqrt();
    // Rounding gives equal vectors a change of 0, and adding 0 takes the sign off that.
    (!cosine.is_nan()).then(|| ((1.0 - cosine) * 1e12).round() / 1e12 + 0.0)
}
