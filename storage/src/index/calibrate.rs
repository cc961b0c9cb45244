//! Measures a new part's [`Calibration`] with trial queries.
//!
//! Each trial finds its true neighbours and notes the least effort that reaches each one. The
//! effort for a recall is then a quantile of those, with room for sampling error, in whichever kind
//! of trial needs the most.

use arrow::array::{Array, AsArray};
use arrow::datatypes::Float64Type;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

use super::part::IndexPart;
use super::request::{SearchParams, SearchStatus, TrialQuery, TrueNeighbour};
use crate::calibration::{Calibration, EffortByRecall, KS, RECALLS, SearchEffort};
use crate::filter::RowTester;
use crate::search::{TopK, scan};
use crate::segment::ColumnReader;
use crate::table_data::TableData;
use crate::{
    BLOCK, Block, Direction, Filter, Hit, MAX_RECALL, Result, RowList, Search, Unwatched, Watch,
};

const NEAR_TRIALS: usize = 1000;
const FAR_TRIALS: usize = 300;

/// Parts of up to this many rows are scanned for the truth; larger ones are searched very hard.
const SCAN_ROWS: usize = 100_000;

/// A variant's number goes into the seeds of its trials.
#[derive(Clone, Copy, PartialEq)]
enum TrialKind {
    /// A row, against every site but its own.
    Near,
    /// A row, against a run of rows: some year and region.
    Region,
    /// A vector that no row is like, as `UNLIKE` makes.
    Between,
}

/// For each of [`KS`]: the efforts that a trial's neighbours needed.
type NeededEfforts = [Vec<SearchEffort>; KS.len()];

pub(super) fn measure(
    table: &TableData,
    part: &IndexPart,
    watch: &dyn Watch,
) -> Result<Calibration> {
    let mut calibration = Calibration::default();
    let blocks = table.live_blocks(part.coverage.positions.clone());
    if blocks.is_empty() {
        return Ok(calibration);
    }

    watch.begin("Calibrating the index", (NEAR_TRIALS + 2 * FAR_TRIALS) as u64);
    let runner = TrialRunner { table, part, blocks, live: Filter::of(table.live_rows().clone()) };
    let trials_by_kind = [
        runner.run_many(TrialKind::Near, NEAR_TRIALS, watch)?,
        runner.run_many(TrialKind::Region, FAR_TRIALS, watch)?,
        runner.run_many(TrialKind::Between, FAR_TRIALS, watch)?,
    ];

    // The recall must hold for each kind of query, and not only on average over them.
    for (k_index, efforts) in calibration.efforts.iter_mut().enumerate() {
        for trials in &trials_by_kind {
            for (effort, needed) in efforts.iter_mut().zip(efforts_by_recall(trials, k_index)) {
                *effort = [effort[0].max(needed[0]), effort[1].max(needed[1])];
            }
        }
    }

    for (recall_index, recall) in RECALLS.into_iter().enumerate() {
        let effort = calibration.effort(10, recall);
        let params = SearchParams { among: None, effort, recall, usual_reads: 0 };
        calibration.top_ten_reads[recall_index] = runner.mean_rows_read(params)?;
    }
    Ok(calibration)
}

/// The efforts at which few enough of the trials' neighbours are missed, for one of [`KS`].
fn efforts_by_recall(trials: &[NeededEfforts], k_index: usize) -> EffortByRecall {
    let needed: Vec<SearchEffort> =
        trials.iter().flat_map(|trial| &trial[k_index]).copied().collect();

    RECALLS.map(|recall| {
        // One trial's misses come together, so they vary more than independent ones would.
        let expected = (1.0 - recall) * needed.len() as f64;
        let design_effect = 1.0 + KS[k_index].max(10) as f64 / 10.0;
        let misses = (0.9 * expected - 2.0 * (expected * design_effect).sqrt()).max(0.0) as usize;

        // A neighbour is found only if both numbers of an effort are enough. The second, which for
        // IVF chooses the groups, may have a quarter of the misses, and the first has what is left.
        let second = covering_all_but(misses / 4, needed.iter().map(|effort| effort[1]).collect());
        let reached: Vec<f32> =
            needed.iter().filter(|effort| effort[1] <= second).map(|effort| effort[0]).collect();
        let misses_left = misses.saturating_sub(needed.len() - reached.len());
        [covering_all_but(misses_left, reached), second]
    })
}

/// The least number, 0 or more, that only `misses` of the values exceed. Infinite if there are no
/// more values than that.
fn covering_all_but(misses: usize, mut values: Vec<f32>) -> f32 {
    if values.len() <= misses {
        return f32::INFINITY;
    }
    let (_, value, _) = values.select_nth_unstable_by(misses, |a, b| b.total_cmp(a));
    value.max(0.0)
}

/// Makes up queries from a part's own rows.
struct TrialRunner<'a> {
    table: &'a TableData,
    part: &'a IndexPart,
    /// The part's live rows, of which there are some.
    blocks: &'a [Block],
    /// The table's live rows. The trials share what they learn of them.
    live: Filter,
}

impl TrialRunner<'_> {
    fn run_many(
        &self,
        kind: TrialKind,
        count: usize,
        watch: &dyn Watch,
    ) -> Result<Vec<NeededEfforts>> {
        let run = |seed: usize| {
            watch.advance(1)?;
            self.run(kind, seed as u64)
        };
        (0..count.min(4 * self.part.coverage.rows)).into_par_iter().map(run).collect()
    }

    fn run(&self, kind: TrialKind, seed: u64) -> Result<NeededEfforts> {
        let mut rng = Pcg64Mcg::seed_from_u64(seed << 2 | kind as u64);
        let position = self.random_position(&mut rng);
        let mut query = self.vector_at(position)?;
        if kind == TrialKind::Between {
            let other = self.vector_at(self.random_position(&mut rng))?;
            for (like, unlike) in query.iter_mut().zip(other) {
                *like = 2.0 * *like - unlike;
            }
        }
        let Some(direction) = Direction::new(&query) else { return Ok(NeededEfforts::default()) };

        let blocks =
            if kind == TrialKind::Region { self.random_region(&mut rng) } else { self.blocks };
        let mut hits = self.true_hits(kind, &direction, blocks)?;
        let own_site = self.remove_site(position, &mut hits)?;

        let offset = |position: usize| (position - self.part.coverage.positions.start) as u32;
        let excluded: Vec<u32> = own_site.into_iter().chain([position]).map(offset).collect();
        let start = offset(blocks[0].index * BLOCK);
        let end = offset((blocks[blocks.len() - 1].index + 1) * BLOCK);

        let mut needed = NeededEfforts::default();
        for (k, needed_for_k) in KS.into_iter().zip(&mut needed) {
            let Some(kth) = hits[..k.min(hits.len())].last() else { break };
            // The top 1 alone would be too few, so each of the top 10 stands in for it.
            let truth = hits.iter().take(k.max(10)).map(|hit| TrueNeighbour {
                offset: offset(hit.position),
                search_radius: if k == 1 { hit.distance() } else { kth.distance() },
            });
            *needed_for_k = self.part.efforts_needed(&TrialQuery {
                direction: &direction,
                k: k.max(10),
                truth: truth.collect(),
                among: start..end,
                excluded: &excluded,
            })?;
        }
        Ok(needed)
    }

    fn random_position(&self, rng: &mut Pcg64Mcg) -> usize {
        let rows = RowList::of(&[self.blocks[rng.random_range(0..self.blocks.len())]]);
        rows.positions().nth(rng.random_range(0..rows.count())).expect("within the count")
    }

    /// From a 32nd to a quarter of the blocks, but few enough to scan.
    fn random_region(&self, rng: &mut Pcg64Mcg) -> &[Block] {
        let count = (self.blocks.len() >> rng.random_range(2..6)).clamp(1, 2 * SCAN_ROWS / BLOCK);
        &self.blocks[rng.random_range(0..=self.blocks.len() - count)..][..count]
    }

    fn vector_at(&self, position: usize) -> Result<Vec<f32>> {
        self.table.directions([position].into_iter())
    }

    fn top_k<'a>(&'a self, direction: &'a Direction, k: usize) -> TopK<'a> {
        let search = Search { direction, k, floor: f64::NEG_INFINITY, among: None, recall: 1.0 };
        TopK::new(self.table, search)
    }

    /// The rows of some blocks that are nearest to a query, best first.
    fn true_hits(&self, kind: TrialKind, query: &Direction, blocks: &[Block]) -> Result<Vec<Hit>> {
        // A few more than the largest k, as those of the query's own site will not count.
        let mut best = self.top_k(query, KS[KS.len() - 1] + 20);
        let params = SearchParams {
            among: Some(&RowTester::new(self.table, &self.live)),
            effort: self.part.max_effort(),
            recall: MAX_RECALL,
            usual_reads: 0,
        };
        if kind == TrialKind::Region
            || self.part.coverage.rows <= SCAN_ROWS
            || self.part.search(params, &mut best)? == SearchStatus::NeedsScan
        {
            scan(self.table, blocks, &mut best, &Unwatched)?;
        }
        Ok(best.finish().hits)
    }

    /// Takes out the hits that are of the same site as a row, and returns their positions.
    fn remove_site(&self, position: usize, hits: &mut Vec<Hit>) -> Result<Vec<usize>> {
        // Row 0 is the row itself, and the hits follow.
        let rows = RowList::at([position].into_iter().chain(hits.iter().map(|hit| hit.position)));
        let mut coordinates = Vec::new();
        for column in ["lon", "lat"].into_iter().filter_map(|name| self.table.info.column(name)) {
            let values =
                self.table.read(column, &rows, ColumnReader::new(column.kind, rows.count()))?;
            if let Some(floats) = values.as_primitive_opt::<Float64Type>()
                && floats.is_valid(0)
            {
                coordinates.push(floats.clone());
            }
        }

        // A row without both coordinates is a site by itself.
        let is_same_site = |row: usize| {
            coordinates.len() == 2
                && coordinates.iter().all(|column| column.value(row) == column.value(0))
        };
        let mut removed = Vec::new();
        for (row, hit) in (1..).zip(std::mem::take(hits)) {
            if is_same_site(row) || hit.position == position {
                removed.push(hit.position);
            } else {
                hits.push(hit);
            }
        }
        Ok(removed)
    }

    /// How many codes a search reads, on average over a few queries.
    fn mean_rows_read(&self, params: SearchParams) -> Result<f32> {
        const QUERIES: usize = 32;
        let mut rng = Pcg64Mcg::seed_from_u64(0);
        let mut total = 0;
        for _ in 0..QUERIES {
            let query = self.vector_at(self.random_position(&mut rng))?;
            let Some(direction) = Direction::new(&query) else { continue };

            let mut best = self.top_k(&direction, 16);
            self.part.search(params, &mut best)?;
            total += best.rows_read;
        }
        Ok((total / QUERIES) as f32)
    }
}
