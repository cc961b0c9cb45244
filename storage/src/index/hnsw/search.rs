//! Searches an HNSW index. The walk goes on while any node is within a calibrated share beyond
//! the k-th best row, so it needs no beam width, and passes through rows that a filter rules out.
//!
//! The walk works on codes alone. When it ends, `widen` checks that it went far enough, and the
//! rows that may be among the best, given the error of their codes, are scored exactly.

use std::cell::RefCell;

use super::Hnsw;
use super::beam::{Beam, Neighbour, retain_within};
use super::walk::{Graph, Visitor, WalkQuery, Walker};
use super::widen::WalkSummary;
use crate::Result;
use crate::index::candidate::Candidate;
use crate::index::coverage::Coverage;
use crate::index::request::{SearchParams, SearchStatus};
use crate::search::TopK;

/// However few rows are wanted, the walk keeps this many in view, to get past local dead ends.
const MIN_BEAM: usize = 10;

/// A step of the walk costs about as much as scanning this many rows.
const STEP_COST: usize = 5;

/// Any walk may read this many codes before it gives way to a scan.
const MIN_BUDGET: usize = 4096;

/// Memory that a thread's searches share.
#[derive(Default)]
pub(super) struct HnswBuffers {
    pub walker: Walker,
    pub query: Vec<i16>,
    pub found: FoundNodes,
    /// A node as a query, to measure its links by.
    node_query: Vec<i16>,
    candidates: Vec<Candidate>,
}

thread_local! {
    pub(super) static BUFFERS: RefCell<HnswBuffers> = RefCell::default();
}

/// What a search's walk has found.
#[derive(Default)]
pub(super) struct FoundNodes {
    /// The nearest few, whatever the filter.
    nearest: Beam,
    /// The nearest k that the filter allows.
    hits: Beam,
    /// Every node that was within the limit when it was found.
    pub seen: Vec<Neighbour>,
}

/// Steers a search's walk. Its distances are squared, and in a query's units.
pub(super) struct HitCollector<'a, F> {
    pub found: &'a mut FoundNodes,
    /// Whether the row at an offset may be a hit.
    allows: F,
    /// No row further than this is wanted.
    max_distance: u32,
    /// What the reach is multiplied by, to give the limit.
    slack_factor: f32,
    limit: u32,
    /// How many codes the walk may read before a scan would have been quicker.
    budget: usize,
    gave_up: bool,
    /// Whether the filter has allowed every node so far.
    all_allowed: bool,
}

impl<'a, F: Fn(u32) -> bool> HitCollector<'a, F> {
    /// For the best `k` of the `candidates` rows that `allows` accepts.
    pub fn new(
        found: &'a mut FoundNodes,
        k: usize,
        slack: f32,
        candidates: usize,
        allows: F,
    ) -> Self {
        found.nearest.reset(MIN_BEAM);
        found.hits.reset(k);
        found.seen.clear();
        Self {
            found,
            allows,
            max_distance: u32::MAX,
            slack_factor: (1.0 + slack).powi(2),
            limit: u32::MAX,
            budget: MIN_BUDGET + candidates / STEP_COST,
            gave_up: false,
            all_allowed: true,
        }
    }

    /// How far the walk would look without any slack.
    #[inline]
    pub fn reach(&self) -> u32 {
        self.found.hits.limit().min(self.max_distance).max(self.found.nearest.limit())
    }

    /// Whether the finished walk has no answer. One that runs out of nodes has not shown that there
    /// are no more rows.
    pub fn needs_scan(&self) -> bool {
        self.gave_up || self.reach() == u32::MAX
    }

    /// The distance that the hits are at, on the scale of a search for ten among all rows. The last
    /// hit would have about this `rank` among all, were the filter blind to the vectors.
    fn hit_distance(&self, rank: f32) -> f32 {
        // Near any row, embeddings spread over about ten dimensions.
        let growth = (rank / MIN_BEAM as f32).max(1.0).powf(2.0 / 10.0);
        let last = self.found.hits.limit() as f32 / growth;
        last.max(self.found.nearest.limit() as f32).min(self.max_distance as f32)
    }
}

impl<F: Fn(u32) -> bool> Visitor for HitCollector<'_, F> {
    #[inline]
    fn limit(&self) -> u32 {
        self.limit
    }

    #[inline]
    fn found(&mut self, nodes: &[Neighbour]) {
        let FoundNodes { nearest, hits, seen } = &mut *self.found;
        seen.extend_from_slice(nodes);
        nearest.offer(nodes.iter().map(|near| near.distance()));

        // A node's copies are looked up only at the end, so here it counts as one row at most.
        let is_allowed = |near: &Neighbour| (self.allows)(near.node());
        self.all_allowed = self.all_allowed && nodes.iter().all(is_allowed);

        // Until the filter rules out a node, the hits are the nearest, and need no sorting.
        if !(self.all_allowed && hits.copy_from(nearest)) {
            let limit = hits.limit();
            let nearer = nodes.iter().filter(|near| near.is_within(limit) && is_allowed(near));
            hits.offer(nearer.map(|near| near.distance()));
        }
        self.limit = (self.reach() as f32 * self.slack_factor) as u32;
    }

    #[inline]
    fn may_expand(&mut self, _: Neighbour, codes_read: usize) -> bool {
        self.gave_up = codes_read > self.budget;
        !self.gave_up
    }
}

/// Converts between true distances and those from codes, allowing for the codes' error.
struct CodeError {
    /// The true distance that one unit of a query stands for.
    unit: f32,
    /// How far off a distance is taken to be, at most.
    margin: f32,
    /// How much too large a squared distance may be, besides.
    bias: f32,
}

impl CodeError {
    fn new(hnsw: &Hnsw, z_score: f32) -> Self {
        let shape = &hnsw.description.shape;
        Self {
            unit: shape.unit(),
            // Each axis of a code is off by up to half a step, evenly spread.
            margin: z_score * shape.step / 12_f32.sqrt(),
            // Those errors also add to every squared distance, which matters near zero.
            bias: shape.stride() as f32 * shape.step.powi(2) / 4.0,
        }
    }

    /// The most that a true squared distance may come to, from codes.
    fn max_from_codes(&self, squared: f32) -> u32 {
        (((squared.max(0.0).sqrt() + self.margin).powi(2) + self.bias) / self.unit.powi(2)) as u32
    }

    /// The least true squared distance that one from codes allows.
    fn lower_bound(&self, from_codes: u32) -> f32 {
        let distance = (from_codes as f32 * self.unit.powi(2) - self.bias).max(0.0).sqrt();
        (distance - self.margin).max(0.0).powi(2)
    }

    /// The greatest true squared distance that one from codes allows.
    fn upper_bound(&self, from_codes: u32) -> f32 {
        let distance = (from_codes as f32 * self.unit.powi(2)).max(0.0).sqrt();
        (distance + self.margin).powi(2)
    }
}

impl Hnsw {
    /// Offers the rows that may be among the best, of those whose positions `allows` accepts.
    pub(in crate::index) fn search(
        &self,
        coverage: &Coverage,
        params: SearchParams,
        best: &mut TopK,
        allows: impl Fn(usize) -> bool,
    ) -> Result<SearchStatus> {
        BUFFERS.with_borrow_mut(|HnswBuffers { walker, query, found, node_query, candidates }| {
            self.file.check_ahead(self.description.codes);
            let [slack, extra_starts] = params.effort;
            let error = CodeError::new(self, params.z_score());
            let allowed_rows =
                params.among.map_or(coverage.rows, |among| among.count().min(coverage.rows));
            let allows = |offset: u32| allows(coverage.positions.start + offset as usize);
            let mut collector = HitCollector::new(found, best.k, slack, allowed_rows, allows);
            collector.max_distance = error.max_from_codes(best.max_squared_distance());

            self.description.shape.encode_query(&best.direction.unit, query);
            let walk_query = WalkQuery { codes: query, excluded: &[] };
            self.walk(walker, walk_query, extra_starts as usize, &mut collector)?;
            best.rows_read += walker.codes_read;
            if collector.needs_scan() {
                return Ok(SearchStatus::NeedsScan);
            }

            // By its codes, no row further than this can be among the best.
            let cutoff =
                error.upper_bound(collector.found.hits.limit().min(collector.max_distance));
            let cutoff = error.max_from_codes(cutoff);
            retain_within(&mut collector.found.seen, cutoff.max(collector.limit));

            let rank = best.k as f32 * coverage.rows as f32 / allowed_rows.max(1) as f32;
            let summary = WalkSummary {
                query,
                hit_distance: collector.hit_distance(rank),
                nearest_limit: collector.found.nearest.limit(),
                limit: collector.limit,
                seen: &collector.found.seen,
                codes_read: walker.codes_read,
            };
            if let Some(effort) = self.wider_effort(params, &summary, node_query)? {
                return Ok(SearchStatus::NeedsEffort(effort));
            }

            // A node that the filter rules out may have copies that it allows, so all are looked
            // at.
            retain_within(&mut found.seen, cutoff);
            let lowest = self.layer(0)?;
            candidates.clear();
            for near in &found.seen {
                let lower = error.lower_bound(near.distance());
                self.for_each_copy(&lowest, near.node(), |offset| {
                    if allows(offset) {
                        candidates.push(Candidate::new(lower, offset));
                    }
                })?;
            }
            coverage.rescore(candidates, best)?;
            Ok(SearchStatus::Done)
        })
    }

    /// Walks the lowest layer from where the upper ones lead, and from a sample of other nodes.
    pub(super) fn walk(
        &self,
        walker: &mut Walker,
        query: WalkQuery,
        extra_starts: usize,
        visitor: &mut impl Visitor,
    ) -> Result<()> {
        walker.codes_read = 0;
        let Some(entry) = self.entry_point() else { return Ok(()) };
        let start = walker.descend(self, query, entry, 0)?;
        if extra_starts == 0 {
            return walker.explore(self, query, 0, &[start], visitor);
        }

        let mut starts = self.sample(query.codes, extra_starts)?;
        walker.codes_read += starts.len();
        starts.push(start);
        starts.sort_unstable();
        starts.dedup();
        walker.explore(self, query, 0, &starts, visitor)
    }
}
