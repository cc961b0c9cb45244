//! Searches an IVF index, nearest node first.
//!
//! Visiting a node estimates the squared distance to each of its members, with a standard error.
//! The children of a group or of the root go into a queue. A list's rows become candidates if their
//! lower bounds are within the **limit**, which is the k-th least upper bound so far. Once the
//! nearest node in the queue is out of reach, the candidates are scored exactly. That gives the
//! true limit, and the search goes on if this brings another node within reach.

use std::cell::RefCell;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::frontier::{Frontier, Visit};
use super::sieve::{Lanes, Learnt, Sieve, as_bytes};
use super::{Ivf, MIDDLE, Node, NodeView};
use crate::index::candidate::Candidate;
use crate::index::coverage::{Coverage, ROUND_OFF};
use crate::index::kmeans::squared_distance;
use crate::index::request::SearchParams;
use crate::kernel::{PACK, Terms};
use crate::search::TopK;
use crate::vectors::{peak, round};
use crate::{Kernels, Result};

/// About how long a search takes for each row whose codes it reads.
const NANOSECONDS_PER_ROW: usize = 4;

/// A search adds to a filter's count of rows read once it has read this many.
const REPORT_ROWS: usize = 2048;

/// Memory that a thread's searches share, so that none allocates.
#[derive(Default)]
struct IvfBuffers {
    query: Vec<f32>,
    /// The query at 8 bits an axis.
    query_codes: Vec<i8>,
    /// For each member of the node being visited, in whole packs.
    estimates: Vec<f32>,
    /// The members of the list being read that may be within the limit.
    near: Vec<usize>,
    frontier: Frontier,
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
        self.frontier.clear();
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
    /// Offers the rows that may be among the best.
    pub(in crate::index) fn search(
        &self,
        coverage: &Coverage,
        params: SearchParams,
        best: &mut TopK,
    ) -> Result<()> {
        let Some(tester) = params.among else {
            return self.search_with(coverage, params, None, best);
        };

        let learnt = Learnt::of(self, tester);
        let spent = |best: &TopK| NANOSECONDS_PER_ROW * best.rows_read + tester.spent();
        let spent_before = spent(best);
        let sieve = Sieve::new(self, coverage, tester, &learnt)?;
        self.search_with(coverage, params, Some(sieve), best)?;
        learnt.charge(spent(best) - spent_before);
        Ok(())
    }

    fn search_with(
        &self,
        coverage: &Coverage,
        params: SearchParams,
        sieve: Option<Sieve>,
        best: &mut TopK,
    ) -> Result<()> {
        BUFFERS.with_borrow_mut(|buffers| {
            let mut search = TreeSearch {
                ivf: self,
                query_scale: buffers.reset(&best.direction.unit),
                buffers,
                coverage,
                params,
                sieve,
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
struct TreeSearch<'a, 'b, 'c, 'd> {
    ivf: &'a Ivf,
    buffers: &'a mut IvfBuffers,
    best: &'a mut TopK<'b>,
    coverage: &'a Coverage,
    params: SearchParams<'c>,
    /// The filter, if there is one.
    sieve: Option<Sieve<'d>>,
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

impl TreeSearch<'_, '_, '_, '_> {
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
            self.buffers.frontier.clear();
            self.buffers.visited.sort_unstable();
            self.read_earlier = self.buffers.visited.len();
            self.visit_whole(self.ivf.root())?;
            self.visit_within_reach()?;
        }
        Ok(())
    }

    /// Goes straight to the nearest list, so that its rows keep far nodes out of the queue.
    fn dive(&mut self, id: u32) -> Result<()> {
        if self.ivf.is_list(id) {
            self.leading_list = Some(id);
            return self.visit_whole(id);
        }

        let view = self.ivf.view(id)?;
        let children = self.ivf.children(id, view.node)?;
        let least = self.estimate(&view, view.node.packs(), 0.0).least;
        let estimates = &self.buffers.estimates[..children.len()];
        let Some(nearest) = estimates.iter().position(|&estimate| estimate == least) else {
            return Ok(());
        };
        self.dive((children.start + nearest) as u32)?;

        // The dive has overwritten the estimates. The child that it took is not queued again.
        let error_per_step = self.estimate(&view, view.node.packs(), 0.0).error_per_step;
        self.buffers.estimates[nearest] = f32::INFINITY;
        self.enqueue(&view, children, view.node.packs(), error_per_step);
        Ok(())
    }

    /// Visits the queued nodes, until none that is left can hold one of the best rows.
    fn visit_within_reach(&mut self) -> Result<()> {
        let mut unreported_rows = 0;
        loop {
            while let Some(visit) = self.next_visit()? {
                let before = self.best.rows_read;
                self.visit(visit)?;
                unreported_rows += self.best.rows_read - before;
                if unreported_rows >= REPORT_ROWS
                    && let Some(sieve) = &mut self.sieve
                    && let Some(occupied) =
                        sieve.count_rows_read(std::mem::take(&mut unreported_rows))?
                {
                    self.buffers.frontier.retain(|id| occupied[id as usize]);
                }
            }

            if self.buffers.candidates.is_empty() && self.kth_estimate == self.limit {
                return Ok(());
            }
            self.rescore()?;
        }
    }

    #[inline]
    fn next_visit(&mut self) -> Result<Option<Visit>> {
        let reach = self.kth_estimate.max(0.0).sqrt();
        self.buffers.frontier.next(self.ivf, self.sieve.as_ref(), reach)
    }

    /// Estimates the squared distance to each member of some packs, less `z_score` standard errors.
    fn estimate(&mut self, view: &NodeView, packs: Range<usize>, z_score: f32) -> EstimateSummary {
        let IvfBuffers { query, query_codes, estimates, .. } = &mut *self.buffers;
        let QueryScale { scale, shift, rounding_variance } = self.query_scale;
        let members = packs.start * PACK..packs.end * PACK;
        self.best.rows_read += members.end.min(view.node.members as usize) - members.start;

        let base = squared_distance(query, view.centre);
        // Each axis of a code is off by up to half a step, evenly spread.
        let error_per_step = 2.0 * (base / 12.0 + rounding_variance).sqrt();

        // The kernel multiplies the shift by each member's step, so it subtracts the errors too.
        let terms = Terms { base, scale, shift: shift - z_score * error_per_step };
        if estimates.len() < members.end {
            estimates.resize(members.end, 0.0);
        }
        let lines = &view.packs[packs.start * view.lines_per_pack..packs.end * view.lines_per_pack];
        let least = Kernels::best().estimates(query_codes, lines, terms, &mut estimates[members]);
        EstimateSummary { least, error_per_step }
    }

    fn visit_whole(&mut self, id: u32) -> Result<()> {
        self.visit(Visit { id, packs: self.ivf.node(id)?.packs() })
    }

    fn visit(&mut self, Visit { id, packs }: Visit) -> Result<()> {
        let view = self.ivf.view(id)?;
        if !self.ivf.is_list(id) {
            let error_per_step = self.estimate(&view, packs.clone(), 0.0).error_per_step;
            self.enqueue(&view, self.ivf.children(id, view.node)?, packs, error_per_step);
            return Ok(());
        }

        // A list that an earlier pass read would offer its rows twice.
        if self.buffers.visited[..self.read_earlier].binary_search(&id).is_err() {
            self.buffers.visited.push(id);
            self.screen_list(id, &view, packs);
        }
        Ok(())
    }

    /// Makes candidates of a list's rows that may be within the limit, and tightens the limit.
    #[inline]
    fn screen_list(&mut self, id: u32, view: &NodeView, packs: Range<usize>) {
        let EstimateSummary { least, error_per_step } =
            self.estimate(view, packs.clone(), self.z_score);
        if least > self.limit + ROUND_OFF {
            return;
        }

        // The padding is infinitely far, and must fail even while the limit is infinite too.
        let cutoff = (self.limit + ROUND_OFF).min(f32::MAX);
        let IvfBuffers { estimates, near, candidates, upper_bounds, .. } = &mut *self.buffers;
        near.clear();
        let first_pack = self.sieve.as_ref().map_or(0, |_| self.ivf.first_pack(view.node));
        for pack in packs {
            let mut lanes = estimates.as_chunks::<PACK>().0[pack].map(|lower| lower <= cutoff);
            if let Some(sieve) = &self.sieve {
                lanes = both(lanes, sieve.rows(first_pack + pack));
            }
            near.extend(set_lanes(lanes).map(|lane| pack * PACK + lane));
        }
        if let Some(sieve) = &mut self.sieve {
            sieve.retain(view, near);
        }

        let margin_per_step = self.z_score * error_per_step;
        for &member in &*near {
            // An earlier row of this list may have tightened the limit.
            let lower = estimates[member];
            if lower > self.limit + ROUND_OFF {
                continue;
            }
            candidates.push(Candidate::new(lower, view.labels(member / PACK)[member % PACK]));

            let margin = margin_per_step * view.steps(member / PACK)[member % PACK];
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

    /// Queues the children that are within reach, by the estimates just made.
    fn enqueue(
        &mut self,
        view: &NodeView,
        children: Range<usize>,
        packs: Range<usize>,
        error_per_step: f32,
    ) {
        let [list_share, group_share] = self.params.effort;
        let share = if self.ivf.is_list(children.start as u32) { list_share } else { group_share };
        // One error in a centre's distance loses a whole node, so it gets more room than a row's.
        let margin_per_step = (self.z_score + 0.5) * error_per_step;
        // No two directions are further apart than 2, and the reach must stay finite.
        let reach = self.limit.clamp(0.0, 9.0).sqrt();

        let IvfBuffers { estimates, frontier, .. } = &mut *self.buffers;
        for pack in packs {
            let estimates = &estimates.as_chunks::<PACK>().0[pack];
            let first_child = children.start + pack * PACK;
            let radii: &[f32; PACK] = bytemuck::cast_ref(view.labels(pack));
            let steps = view.steps(pack);

            // A very tight node can be smaller than the error in the distance to its centre, so
            // either its radius or that error may bring it within reach.
            let lower_bounds: [f32; PACK] =
                std::array::from_fn(|lane| estimates[lane] - margin_per_step * steps[lane]);
            let mut within_reach = std::array::from_fn(|lane| {
                let outer = reach + share * radii[lane];
                (estimates[lane] <= outer * outer) | (lower_bounds[lane] <= reach * reach)
            });

            if let Some(sieve) = &self.sieve {
                within_reach = both(within_reach, sieve.nodes(first_child));
            }

            for lane in set_lanes(within_reach) {
                let id = first_child + lane;
                if id < children.end {
                    self.ivf.file.prefetch::<Node>(self.ivf.description.nodes, id..id + 1);
                    let by_radius = estimates[lane].max(0.0).sqrt() - share * radii[lane];
                    let by_error = lower_bounds[lane].max(0.0).sqrt();
                    frontier.push(by_radius.min(by_error), id as u32);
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

#[inline]
fn both(first: Lanes, second: Lanes) -> Lanes {
    std::array::from_fn(|lane| first[lane] & second[lane])
}

/// The lanes that are true. Finding them in one integer takes no branch for each that is false.
#[inline]
fn set_lanes(flags: Lanes) -> impl Iterator<Item = usize> {
    let mut bytes = as_bytes(flags);
    std::iter::from_fn(move || {
        if bytes == 0 {
            return None;
        }
        let lane = bytes.trailing_zeros() as usize / 8;
        bytes &= bytes - 1;
        Some(lane)
    })
}
