//! Turns a wanted recall into search effort, from trial queries made when an index is built.
//!
//! Each trial finds its true neighbours and notes the least effort that reaches each one. The
//! effort for a recall is then a quantile of those, with room for sampling error, in whichever kind
//! of trial needs the most.

use std::ops::Range;

use arrow::array::{Array, AsArray};
use arrow::datatypes::Float64Type;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

use super::{Outcome, Part, Probe};
use crate::search::{Best, scan};
use crate::{BLOCK, Block, Direction, Hit, Result, Rows, Search, Table, Unwatched, Watch};

/// The highest recall that the trials can vouch for. Above it, searches are exact.
pub const MAX_RECALL: f64 = 0.999;

const RECALLS: [f64; 10] = [0.5, 0.8, 0.9, 0.95, 0.97, 0.98, 0.99, 0.995, 0.998, MAX_RECALL];
const KS: [usize; 3] = [1, 10, 100];

const NEAR_TRIALS: usize = 1000;
const FAR_TRIALS: usize = 300;

/// Parts of up to this many rows are scanned for the truth; larger ones are searched very hard.
const SCAN_ROWS: usize = 100_000;

/// How far a search looks past its k-th best row: for IVF, as shares of a list's and of a group's
/// radius; for HNSW, as a share of the distance to that row, and how many more nodes it starts from.
/// Infinite if no effort is enough.
pub(super) type Effort = [f32; 2];

/// An effort for each of [`RECALLS`].
type Ladder = [Effort; RECALLS.len()];

#[derive(Debug, Clone, Default, Archive, Serialize, Deserialize)]
pub(crate) struct Calibration {
    /// For each of [`KS`].
    by_k: [Ladder; KS.len()],
    /// Codes read for the top 10 at each of [`RECALLS`].
    rows_read: [f32; RECALLS.len()],
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A row, against every site but its own.
    Near,
    /// A row, against a run of rows: some year and region.
    Region,
    /// A vector that no row is like, as `UNLIKE` makes.
    Between,
}

/// A query whose answer is known. Rows are offsets within the part.
pub(super) struct Trial<'a> {
    pub direction: &'a Direction,
    pub k: usize,
    /// Each true neighbour, and the distance at which a search for it would end.
    pub truth: Vec<(u32, f32)>,
    pub among: Range<u32>,
    /// The rows of the query's own site, which would make it too easy.
    pub absent: &'a [u32],
}

/// For each of [`KS`]: the efforts that a trial's neighbours needed.
type Needs = [Vec<Effort>; KS.len()];

fn rung(recall: f64) -> usize {
    RECALLS.iter().position(|&rung| rung >= recall).unwrap_or(RECALLS.len() - 1)
}

impl Calibration {
    /// A larger k needs less effort, as its k-th row is further out already.
    pub(super) fn effort(&self, k: usize, recall: f64) -> Effort {
        self.by_k[KS.iter().rposition(|&size| size <= k).unwrap_or(0)][rung(recall)]
    }

    /// About how many codes a search for the best `k` of all rows reads.
    pub(super) fn rows_read(&self, k: f64, recall: f64) -> f64 {
        f64::from(self.rows_read[rung(recall)]) * (k / 10.0).max(1.0).sqrt()
    }

    pub(super) fn measure(table: &Table, part: &Part, watch: &dyn Watch) -> Result<Self> {
        let trials = Trials { table, part, blocks: table.all().within(part.positions.clone()) };
        let mut this = Self::default();
        if trials.blocks.is_empty() {
            return Ok(this);
        }
        watch.begin("Calibrating the index", (NEAR_TRIALS + 2 * FAR_TRIALS) as u64);
        let run = |kind, count: usize| -> Result<Vec<Needs>> {
            (0..count.min(4 * part.rows))
                .into_par_iter()
                .map(|seed| watch.advance(1).and_then(|()| trials.run(kind, seed as u64)))
                .collect()
        };
        let (near, region, between) = (
            run(Kind::Near, NEAR_TRIALS)?,
            run(Kind::Region, FAR_TRIALS)?,
            run(Kind::Between, FAR_TRIALS)?,
        );
        for (at, for_k) in this.by_k.iter_mut().enumerate() {
            let ladders = [&near, &region, &between].map(|trials| ladder(trials, at));
            *for_k = std::array::from_fn(|rung| {
                [0, 1].map(|level| {
                    ladders.iter().map(|ladder| ladder[rung][level]).fold(0.0, f32::max)
                })
            });
        }
        for (rung, recall) in RECALLS.into_iter().enumerate() {
            let effort = this.effort(10, recall);
            this.rows_read[rung] =
                trials.rows_read(Probe { among: None, effort, recall, usual_reads: 0 })?;
        }
        Ok(this)
    }
}

/// The efforts at which few enough of the trials' neighbours are missed.
fn ladder(trials: &[Needs], at: usize) -> Ladder {
    let needed: Vec<Effort> = trials.iter().flat_map(|trial| &trial[at]).copied().collect();
    let passing_all_but = |mut shares: Vec<f32>, misses: usize| {
        shares.sort_by(|a, b| b.total_cmp(a));
        shares.get(misses).map_or(f32::INFINITY, |share| share.max(0.0))
    };
    RECALLS.map(|recall| {
        // One trial's misses come together, so they vary more than independent ones would.
        let expected = (1.0 - recall) * needed.len() as f64;
        let together = 1.0 + KS[at].max(10) as f64 / 10.0;
        let misses = (0.9 * expected - 2.0 * (expected * together).sqrt()).max(0.0) as usize;
        let group = passing_all_but(needed.iter().map(|effort| effort[1]).collect(), misses / 4);
        let reached: Vec<f32> =
            needed.iter().filter(|effort| effort[1] <= group).map(|effort| effort[0]).collect();
        let left = misses.saturating_sub(needed.len() - reached.len());
        [passing_all_but(reached, left), group]
    })
}

struct Trials<'a> {
    table: &'a Table,
    part: &'a Part,
    blocks: &'a [Block],
}

impl Trials<'_> {
    /// A random row's position and direction.
    fn row(&self, rng: &mut Pcg64Mcg) -> Result<(usize, Vec<f32>)> {
        let rows = Rows::of(&[self.blocks[rng.random_range(0..self.blocks.len())]]);
        let position =
            rows.positions().nth(rng.random_range(0..rows.count())).expect("within the count");
        Ok((position, self.table.directions([position].into_iter())?))
    }

    fn best<'a>(&'a self, direction: &'a Direction, k: usize) -> Best<'a> {
        Best::new(
            self.table,
            Search { direction, k, floor: f64::NEG_INFINITY, among: None, recall: 1.0 },
        )
    }

    fn run(&self, kind: Kind, seed: u64) -> Result<Needs> {
        let mut rng = Pcg64Mcg::seed_from_u64(seed << 2 | kind as u64);
        let (position, mut query) = self.row(&mut rng)?;
        if kind == Kind::Between {
            query
                .iter_mut()
                .zip(self.row(&mut rng)?.1)
                .for_each(|(like, unlike)| *like = 2.0 * *like - unlike);
        }
        let Some(direction) = Direction::new(&query) else { return Ok(Needs::default()) };
        let mut best = self.best(&direction, KS[KS.len() - 1] + 20);
        let mut blocks = self.blocks;
        if kind == Kind::Region {
            let count = (blocks.len() >> rng.random_range(2..6)).clamp(1, 2 * SCAN_ROWS / BLOCK);
            blocks = &blocks[rng.random_range(0..=blocks.len() - count)..][..count];
        }
        let probe = Probe {
            among: Some(self.table.all()),
            effort: self.part.utmost(),
            recall: MAX_RECALL,
            usual_reads: 0,
        };
        if kind == Kind::Region
            || self.part.rows <= SCAN_ROWS
            || self.part.search(probe, &mut best)? == Outcome::Undecided
        {
            scan(self.table, blocks, &mut best, &Unwatched)?;
        }
        let offset = |position: usize| (position - self.part.positions.start) as u32;
        let (own, hits) = self.by_site(position, best.finish().hits)?;
        let absent =
            Vec::from_iter(own.iter().map(|hit| hit.position).chain([position]).map(offset));
        let among =
            offset(blocks[0].index * BLOCK)..offset((blocks[blocks.len() - 1].index + 1) * BLOCK);
        let mut needs = Needs::default();
        for (k, needs) in KS.into_iter().zip(&mut needs) {
            let Some(last) = hits[..k.min(hits.len())].last() else { break };
            // The top 1 alone would be too few, so each of the top 10 stands in for it.
            let truth = hits
                .iter()
                .take(k.max(10))
                .map(|hit| (offset(hit.position), if k == 1 { hit } else { last }.distance()));
            let trial = Trial {
                direction: &direction,
                k: k.max(10),
                truth: truth.collect(),
                among: among.clone(),
                absent: &absent,
            };
            *needs = self.part.efforts(&trial)?;
        }
        Ok(needs)
    }

    /// The hits that are of the same site as a row, and the others.
    fn by_site(&self, position: usize, hits: Vec<Hit>) -> Result<(Vec<Hit>, Vec<Hit>)> {
        let rows = Rows::at([position].into_iter().chain(hits.iter().map(|hit| hit.position)));
        let columns = ["lon", "lat"].into_iter().filter_map(|name| self.table.info().column(name));
        let columns =
            columns.map(|column| self.table.read(column, &rows)).collect::<Result<Vec<_>>>()?;
        let coordinates = Vec::from_iter(
            columns
                .iter()
                .filter_map(|column| column.as_primitive_opt::<Float64Type>())
                .filter(|column| column.is_valid(0)),
        );
        let mut same_site = (1..rows.count()).map(|row| {
            coordinates.len() == 2
                && coordinates.iter().all(|column| column.value(row) == column.value(0))
        });
        Ok(hits
            .into_iter()
            .partition(|hit| same_site.next() == Some(true) || hit.position == position))
    }

    fn rows_read(&self, probe: Probe) -> Result<f32> {
        const QUERIES: usize = 32;
        let mut rng = Pcg64Mcg::seed_from_u64(0);
        let mut total = 0;
        for _ in 0..QUERIES {
            let Some(direction) = Direction::new(&self.row(&mut rng)?.1) else { continue };
            let mut best = self.best(&direction, 16);
            self.part.search(probe, &mut best)?;
            total += best.rows_read;
        }
        Ok((total / QUERIES) as f32)
    }
}
