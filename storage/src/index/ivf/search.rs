//! Searches an IVF index, nearest node first.
//!
//! Visiting a node estimates the squared distance to each of its members, with a standard error.
//! The children of a group or of the root go into a queue. A list's rows become candidates if their
//! lower bounds are within the **limit**, which is the k-th least upper bound so far. Once the
//! nearest node in the queue is out of reach, the candidates are scored exactly. That gives the
//! true limit, and the search goes on if this brings another node within reach.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::{Ivf, MIDDLE, Node, NodeView};
use crate::index::candidate::Candidate;
use crate::index::coverage::{Coverage, ROUND_OFF};
use crate::index::kmeans::squared_distance;
use crate::index::request::SearchParams;
use crate::kernel::{Line, PACK, Terms};
use crate::occupancy::Occupancy;
use crate::search::TopK;
use crate::vectors::{peak, round};
use crate::{Kernels, Result};

/// The most lines of the next node that are prefetched.
const PREFETCH_LINES: usize = 128;

/// A search adds to a selection's count of rows read once it has read this many.
const REPORT_ROWS: usize = 2048;

/// Memory that a thread's searches share, so that none allocates.
#[derive(Default)]
struct IvfBuffers {
    query: Vec<f32>,
    /// The query at 8 bits an axis.
    query_codes: Vec<i8>,
    /// For each member of the node being visited, in whole packs.
    estimates: Vec<f32>,
    /// Nodes to visit, by the least distance that their rows are expected at.
    queue: BinaryHeap<Reverse<Candidate>>,
    /// Rows to rescore, by the least squared distance that their codes allow.
    candidates: Vec<Candidate>,
    /// The k least upper bounds on a row's squared distance. In place of an id, each has the bits
    /// of that row's estimate.
    upper_bounds: BinaryHeap<Candidate>,
    /// The lists that have been read. Those of earlier passes come first, in order.
    visited: Vec<u32>,
}

thread_local! {
    static BUFFERS: RefCell<IvfBuffers> = RefCell::default();
}

/// What turns a dot product of the query's codes with a member's into the term `-2 q.r`.
struct QueryScale {
    /// What the dot product is multiplied by.
    scale: f32,
    /// What is then added, since a member's codes count from [`MIDDLE`] and not from zero.
    shift: f32,
    /// The variance that rounding the query adds to `q.r`, in squared steps.
    rounding_variance: f32,
}

impl IvfBuffers {
    /// Starts a search for a unit vector.
    fn reset(&mut self, direction: &[f64]) -> QueryScale {
        self.queue.clear();
        self.candidates.clear();
        self.upper_bounds.clear();
        self.visited.clear();

        self.query.clear();
        self.query.extend(direction.iter().map(|&axis| axis as f32));
        let unit = peak(&self.query) / 127.0;
        self.query_codes.clear();
        self.query_codes.extend(self.query.iter().map(|axis| round(axis / unit) as i8));

        let code_sum: i32 = self.query_codes.iter().map(|&code| i32::from(code)).sum();
        QueryScale {
            scale: -2.0 * unit,
            shift: 2.0 * unit * MIDDLE * code_sum as f32,
            // A residual's axes are about three steps long.
            rounding_variance: 9.0 * unit * unit / 12.0 * self.query.len() as f32,
        }
    }
}

impl Ivf {
    /// Offers the rows that may be among the best, of those whose positions `allows` accepts.
    pub(in crate::index) fn search(
        &self,
        coverage: &Coverage,
        params: SearchParams,
        best: &mut TopK,
        allows: impl Fn(usize) -> bool,
    ) -> Result<()> {
        BUFFERS.with_borrow_mut(|buffers| {
            let occupancy = params.among.map(|among| among.occupancy.of_part(self.file.id));
            let occupancy = occupancy.as_deref();
            let mut search = TreeSearch {
                ivf: self,
                query_scale: buffers.reset(&best.direction.unit),
                buffers,
                coverage,
                params,
                allows,
                occupancy,
                occupied: occupancy.and_then(|known| known.nodes.get()).map(Vec::as_slice),
                z_score: params.z_score(),
                limit: best.max_squared_distance(),
                kth_estimate: best.max_squared_distance(),
                leading_list: None,
                read_earlier: 0,
                best,
            };
            search.run()
        })
    }
}

/// One search under way.
struct TreeSearch<'a, 'b, F> {
    ivf: &'a Ivf,
    buffers: &'a mut IvfBuffers,
    best: &'a mut TopK<'b>,
    coverage: &'a Coverage,
    params: SearchParams<'a>,
    allows: F,
    /// What searches share about the filter, if there is one.
    occupancy: Option<&'a Occupancy>,
    /// For each node, whether the filter leaves it any row, once that is known.
    occupied: Option<&'a [bool]>,
    query_scale: QueryScale,
    /// How many standard errors an estimate is taken to be within.
    z_score: f32,
    /// No row further than this, squared, can be among the best.
    limit: f32,
    /// The best guess at the squared distance to the k-th best row. It is never over the limit.
    kth_estimate: f32,
    /// The latest list to give one of the best rows, or else the first that was read.
    leading_list: Option<u32>,
    /// How many lists earlier passes read.
    read_earlier: usize,
}

/// What goes with the estimates for a node's members.
struct EstimateSummary {
    least: f32,
    /// A member's standard error is this times its step.
    error_per_step: f32,
}

impl<F: Fn(usize) -> bool> TreeSearch<'_, '_, F> {
    fn run(&mut self) -> Result<()> {
        self.dive(self.ivf.root())?;
        self.visit_within_reach()?;

        while let Some(list) = self.leading_list {
            let query = &self.buffers.query;
            let wider =
                self.ivf.wider_effort(self.coverage, self.params, query, list, self.best)?;
            let Some(effort) = wider else { break };

            // Nodes beyond the old effort were never queued, so start again from the root.
            self.params.effort = effort;
            self.buffers.queue.clear();
            self.buffers.visited.sort_unstable();
            self.read_earlier = self.buffers.visited.len();
            self.visit(self.ivf.root())?;
            self.visit_within_reach()?;
        }
        Ok(())
    }

    /// Goes straight to the nearest list, so that its rows keep far nodes out of the queue.
    fn dive(&mut self, id: u32) -> Result<()> {
        if self.ivf.is_list(id) {
            self.leading_list = Some(id);
            return self.visit(id);
        }

        let view = self.ivf.view(id)?;
        let children = self.ivf.children(id, view.node)?;
        let least = self.estimate(&view, 0.0).least;
        let estimates = &self.buffers.estimates[..children.len()];
        let Some(nearest) = estimates.iter().position(|&estimate| estimate == least) else {
            return Ok(());
        };
        self.dive((children.start + nearest) as u32)?;

        // The dive has overwritten the estimates. The child that it took is not queued again.
        let error_per_step = self.estimate(&view, 0.0).error_per_step;
        self.buffers.estimates[nearest] = f32::INFINITY;
        self.enqueue(&view, children, error_per_step);
        Ok(())
    }

    /// Visits the queued nodes, until none that is left can hold one of the best rows.
    fn visit_within_reach(&mut self) -> Result<()> {
        let mut unreported_rows = 0;
        loop {
            while let Some(id) = self.next_node() {
                let before = self.best.rows_read;
                self.visit(id)?;
                unreported_rows += self.best.rows_read - before;
                if unreported_rows >= REPORT_ROWS && self.occupied.is_none() {
                    self.report_rows_read(std::mem::take(&mut unreported_rows))?;
                }
            }

            if self.buffers.candidates.is_empty() && self.kth_estimate == self.limit {
                return Ok(());
            }
            self.rescore()?;
        }
    }

    /// Counts rows read under a filter, and finds the nodes that it occupies once that will pay.
    fn report_rows_read(&mut self, rows: usize) -> Result<()> {
        if let Some(among) = self.params.among
            && let Some(occupancy) = self.occupancy
            && occupancy.rows_read.fetch_add(rows, Relaxed) >= among.count() / 4
        {
            let nodes = self.ivf.occupied_nodes(self.coverage, among)?;
            self.occupied = Some(occupancy.nodes.get_or_init(|| nodes));
        }
        Ok(())
    }

    /// The next node within reach, with the one after it on its way into the cache.
    fn next_node(&mut self) -> Option<u32> {
        let ivf = self.ivf;
        let queue = &mut self.buffers.queue;
        let reach = self.kth_estimate.max(0.0).sqrt();
        let id = loop {
            // A node out of reach stays queued, as the true limit may prove to be further.
            queue.peek().filter(|Reverse(nearest)| nearest.distance() <= reach)?;
            let id = queue.pop()?.0.id();
            if self.occupied.is_none_or(|occupied| occupied[id as usize]) {
                break id;
            }
        };

        if let Some(Reverse(next)) = queue.peek()
            && let Ok(node) = ivf.node(next.id())
        {
            let Range { start, end } = ivf.lines_of(node);
            let end = end.min(start.saturating_add(PREFETCH_LINES));
            ivf.file.prefetch::<Line>(ivf.description.lines, start..end);
        }
        Some(id)
    }

    /// Estimates the squared distance to each member, less `z_score` standard errors.
    fn estimate(&mut self, view: &NodeView, z_score: f32) -> EstimateSummary {
        let IvfBuffers { query, query_codes, estimates, .. } = &mut *self.buffers;
        let QueryScale { scale, shift, rounding_variance } = self.query_scale;
        let members = view.node.members as usize;
        self.best.rows_read += members;

        let base = squared_distance(query, view.centre);
        // Each axis of a code is off by up to half a step, evenly spread.
        let error_per_step = 2.0 * (base / 12.0 + rounding_variance).sqrt();

        // The kernel multiplies the shift by each member's step, so it subtracts the errors too.
        let terms = Terms { base, scale, shift: shift - z_score * error_per_step };
        estimates.resize(members.next_multiple_of(PACK), 0.0);
        let least = Kernels::best().estimates(query_codes, view.packs, terms, estimates);
        EstimateSummary { least, error_per_step }
    }

    fn visit(&mut self, id: u32) -> Result<()> {
        let view = self.ivf.view(id)?;
        if !self.ivf.is_list(id) {
            let error_per_step = self.estimate(&view, 0.0).error_per_step;
            self.enqueue(&view, self.ivf.children(id, view.node)?, error_per_step);
            return Ok(());
        }

        // A list that an earlier pass read would offer its rows twice.
        if self.buffers.visited[..self.read_earlier].binary_search(&id).is_err() {
            self.buffers.visited.push(id);
            self.screen_list(id, &view);
        }
        Ok(())
    }

    /// Makes candidates of a list's rows that may be within the limit, and tightens the limit.
    #[inline]
    fn screen_list(&mut self, id: u32, view: &NodeView) {
        let EstimateSummary { least, error_per_step } = self.estimate(view, self.z_score);
        if least > self.limit + ROUND_OFF {
            return;
        }

        let margin_per_step = self.z_score * error_per_step;
        let IvfBuffers { estimates, candidates, upper_bounds, .. } = &mut *self.buffers;
        for (pack, lower_bounds) in estimates.as_chunks::<PACK>().0.iter().enumerate() {
            // The padding is infinitely far, and must fail even while the limit is infinite too.
            let cutoff = (self.limit + ROUND_OFF).min(f32::MAX);
            for lane in set_lanes(lower_bounds.map(|lower| lower <= cutoff)) {
                let lower = lower_bounds[lane];
                let offset = view.labels(pack)[lane];
                // An earlier row of this pack may have tightened the limit.
                if lower > self.limit + ROUND_OFF
                    || !(self.allows)(self.coverage.positions.start + offset as usize)
                {
                    continue;
                }
                candidates.push(Candidate::new(lower, offset));

                let margin = margin_per_step * view.steps(pack)[lane];
                let upper = Candidate::new(lower + 2.0 * margin, (lower + margin).to_bits());
                if upper_bounds.len() < self.best.k {
                    upper_bounds.push(upper);
                    self.leading_list = Some(id);
                } else if let Some(mut worst) = upper_bounds.peek_mut()
                    && upper < *worst
                {
                    *worst = upper;
                    self.leading_list = Some(id);
                }

                if upper_bounds.len() == self.best.k
                    && let Some(kth) = upper_bounds.peek()
                {
                    self.limit = self.limit.min(kth.distance());
                    self.kth_estimate = self.limit.min(f32::from_bits(kth.id()));
                }
            }
        }
    }

    /// Queues the children that are within reach, by the estimates just made.
    fn enqueue(&mut self, view: &NodeView, children: Range<usize>, error_per_step: f32) {
        let [list_share, group_share] = self.params.effort;
        let share = if self.ivf.is_list(children.start as u32) { list_share } else { group_share };
        // One error in a centre's distance loses a whole node, so it gets more room than a row's.
        let margin_per_step = (self.z_score + 0.5) * error_per_step;
        // No two directions are further apart than 2, and the reach must stay finite.
        let reach = self.limit.clamp(0.0, 9.0).sqrt();

        let IvfBuffers { estimates, queue, .. } = &mut *self.buffers;
        for (pack, estimates) in estimates.as_chunks::<PACK>().0.iter().enumerate() {
            let radii: &[f32; PACK] = bytemuck::cast_ref(view.labels(pack));
            let steps = view.steps(pack);

            // A very tight node can be smaller than the error in the distance to its centre, so
            // either its radius or that error may bring it within reach.
            let lower_bounds: [f32; PACK] =
                std::array::from_fn(|lane| estimates[lane] - margin_per_step * steps[lane]);
            let within_reach = std::array::from_fn(|lane| {
                let outer = reach + share * radii[lane];
                (estimates[lane] <= outer * outer) | (lower_bounds[lane] <= reach * reach)
            });

            for lane in set_lanes(within_reach) {
                let id = children.start + pack * PACK + lane;
                if id < children.end && self.occupied.is_none_or(|occupied| occupied[id]) {
                    self.ivf.file.prefetch::<Node>(self.ivf.description.nodes, id..id + 1);
                    let by_radius = estimates[lane].max(0.0).sqrt() - share * radii[lane];
                    let by_error = lower_bounds[lane].max(0.0).sqrt();
                    queue.push(Reverse(Candidate::new(by_radius.min(by_error), id as u32)));
                }
            }
        }
    }

    /// Scores the candidates exactly, which makes the limit exact too.
    fn rescore(&mut self) -> Result<()> {
        let candidates = &mut self.buffers.candidates;
        candidates.retain(|candidate| candidate.distance() <= self.limit + ROUND_OFF);
        self.coverage.rescore(candidates, self.best)?;

        self.limit = self.best.max_squared_distance();
        self.kth_estimate = self.limit;
        Ok(())
    }
}

/// The lanes that are true. Finding them in one integer takes no branch for each that is false.
#[inline]
fn set_lanes(flags: [bool; PACK]) -> impl Iterator<Item = usize> {
    let mut bytes = u128::from_le_bytes(flags.map(u8::from));
    std::iter::from_fn(move || {
        if bytes == 0 {
            return None;
        }
        let lane = bytes.trailing_zeros() as usize / 8;
        bytes &= bytes - 1;
        Some(lane)
    })
}
