//! Searches an HNSW index. The walk goes on while any node is within a calibrated share beyond
//! the k-th best row, so it needs no beam width, and passes through rows that a filter rules out.

use std::cell::RefCell;

use super::explore::{Beam, Explorer, Near, Visitor};
use super::widen::Walked;
use super::{Hnsw, NONE};
use crate::Result;
use crate::index::calibration::{Effort, Trial};
use crate::index::queue::Keyed;
use crate::index::{Outcome, Part, Probe};
use crate::search::Best;

/// However few rows are wanted, the walk keeps this many in view, to get past local dead ends.
const LEAST_BEAM: usize = 10;

/// A step of the walk costs about as much as scanning this many rows.
const STEP_COST: usize = 5;

/// Any walk may read this many codes before it gives way to a scan.
const LEAST_BUDGET: usize = 4096;

#[derive(Default)]
struct Scratch {
    explorer: Explorer,
    query: Vec<i16>,
    /// A node as a query, to measure its links by.
    node: Vec<i16>,
    beams: [Beam; 2],
    seen: Vec<Near>,
    candidates: Vec<Keyed>,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

struct Walk<'a, F> {
    allows: F,
    /// The nearest nodes of all, and the nearest k rows that are allowed.
    any: &'a mut Beam,
    best: &'a mut Beam,
    /// Every node that was within the limit when it was found.
    seen: &'a mut Vec<Near>,
    /// No row further than this is wanted.
    floor: u32,
    /// What the squared distance to the k-th best is multiplied by.
    slack: f32,
    limit: u32,
    budget: usize,
    gave_up: bool,
}

impl<F: Fn(u32) -> bool> Walk<'_, F> {
    fn reach(&self) -> u32 {
        self.best.limit().min(self.floor).max(self.any.limit())
    }

    /// The squared distance that the hits are at, on the scale of a search for ten among all rows.
    /// The last hit would have about this `rank` among all, were the filter blind to the vectors.
    fn reach_of_ten(&self, rank: f32) -> f32 {
        // Near any row, embeddings spread over about ten dimensions.
        let growth = (rank / LEAST_BEAM as f32).max(1.0).powf(2.0 / 10.0);
        let last = self.best.limit() as f32 / growth;
        last.max(self.any.limit() as f32).min(self.floor as f32)
    }
}

impl<F: Fn(u32) -> bool> Visitor for Walk<'_, F> {
    #[inline]
    fn limit(&self) -> u32 {
        self.limit
    }

    #[inline]
    fn found(&mut self, near: Near) -> Result<()> {
        self.any.offer(near);
        // A node's copies are looked up only at the end, so here it counts as one row at most.
        self.seen.push(near);
        if (self.allows)(near.node()) {
            self.best.offer(near);
        }
        self.limit = (self.reach() as f32 * self.slack) as u32;
        Ok(())
    }

    #[inline]
    fn leaving(&mut self, _: Near, read: usize) -> bool {
        self.gave_up = read > self.budget;
        !self.gave_up
    }
}

/// A walk that notes how much slack it needed to find each node.
struct Traced<'a, F> {
    walk: Walk<'a, F>,
    needed: f32,
    nodes: Vec<(u32, f32)>,
}

impl<F: Fn(u32) -> bool> Visitor for Traced<'_, F> {
    fn limit(&self) -> u32 {
        self.walk.limit()
    }

    fn found(&mut self, near: Near) -> Result<()> {
        self.nodes.push((near.node(), self.needed));
        self.walk.found(near)
    }

    fn leaving(&mut self, near: Near, read: usize) -> bool {
        self.needed = self
            .needed
            .max((near.distance() as f32 / self.walk.reach().max(1) as f32).sqrt() - 1.0);
        self.walk.leaving(near, read)
    }
}

impl Hnsw {
    /// The effort at which trials look for the truth.
    pub(in crate::index) const UTMOST: Effort = [0.35, 0.0];

    fn walk<'a, F>(
        beams: &'a mut [Beam; 2],
        seen: &'a mut Vec<Near>,
        k: usize,
        effort: Effort,
        candidates: usize,
        allows: F,
    ) -> Walk<'a, F> {
        let [any, best] = beams;
        seen.clear();
        let (slack, budget) = ((1.0 + effort[0]).powi(2), LEAST_BUDGET + candidates / STEP_COST);
        Walk {
            allows,
            any: any.reset(LEAST_BEAM),
            best: best.reset(k),
            seen,
            floor: u32::MAX,
            slack,
            limit: u32::MAX,
            budget,
            gave_up: false,
        }
    }

    /// Walks from where the upper layers lead, and from a `sample` of so many other nodes.
    fn run(
        &self,
        explorer: &mut Explorer,
        query: &[i16],
        absent: &[u32],
        sample: usize,
        visitor: &mut impl Visitor,
    ) -> Result<()> {
        explorer.read = 0;
        let Some(top) = self.description.layers.len().checked_sub(1) else { return Ok(()) };
        let start = explorer.descend(self, query, (self.description.entry, top), 0, absent)?;
        if sample == 0 {
            return explorer.explore(self, query, 0, &[start], absent, visitor);
        }

        let mut starts = self.sample(query, sample)?;
        explorer.read += starts.len();
        starts.push(start);
        starts.sort_unstable();
        starts.dedup();
        explorer.explore(self, query, 0, &starts, absent, visitor)
    }

    /// A node's row, and the rows with the same codes. Each is later than the one before.
    fn copies(&self, node: u32, mut each: impl FnMut(u32)) -> Result<()> {
        let mut row = node;
        while row != NONE {
            each(row);
            row = self
                .words(0, row)?
                .last()
                .copied()
                .filter(|&next| next > row)
                .ok_or_else(|| self.file.out_of_bounds())?;
        }
        Ok(())
    }

    pub(in crate::index) fn search(
        &self,
        part: &Part,
        probe: Probe,
        best: &mut Best,
        allows: impl Fn(usize) -> bool,
    ) -> Result<Outcome> {
        SCRATCH.with_borrow_mut(|Scratch { explorer, query, node, beams, seen, candidates }| {
            let shape = &self.description.shape;
            shape.query(&best.direction.unit, query);
            let (unit, among) =
                (shape.unit(), probe.among.map_or(part.rows, |among| among.count().min(part.rows)));
            let mut walk = Self::walk(beams, seen, best.k, probe.effort, among, |row| {
                allows(part.positions.start + row as usize)
            });
            // Each axis of a code is off by up to half a step, evenly spread.
            let margin = probe.errors() * shape.step / 12_f32.sqrt();
            // Those errors also add to every squared distance, which matters near zero.
            let bias = query.len() as f32 * shape.step.powi(2) / 4.0;
            walk.floor =
                (((best.reach().max(0.0).sqrt() + margin).powi(2) + bias) / unit.powi(2)) as u32;
            self.run(explorer, query, &[], probe.effort[1] as usize, &mut walk)?;
            best.rows_read += explorer.read;
            // A walk that runs out of nodes has not shown that there are no more rows.
            if walk.gave_up || walk.reach() == u32::MAX {
                return Ok(Outcome::Undecided);
            }
            let rank = best.k as f32 * part.rows as f32 / among.max(1) as f32;
            let walked = Walked {
                query,
                reach: walk.reach_of_ten(rank),
                nearest: walk.any,
                limit: walk.limit,
                seen: walk.seen,
                read: explorer.read,
            };
            if let Some(effort) = self.wider_effort(probe, &walked, node)? {
                return Ok(Outcome::Widen(effort));
            }
            let distance =
                |squared: u32, less: f32| (squared as f32 * unit.powi(2) - less).max(0.0).sqrt();
            let furthest = (distance(walk.best.limit().min(walk.floor), 0.0) + margin).powi(2);
            candidates.clear();
            for near in walk.seen.iter() {
                let lower = (distance(near.distance(), bias) - margin).max(0.0).powi(2);
                if lower > furthest {
                    continue;
                }
                self.copies(near.node(), |row| {
                    candidates.extend((walk.allows)(row).then(|| Keyed::new(lower, row)))
                })?;
            }
            part.rescore(candidates, best).map(|()| Outcome::Searched)
        })
    }

    /// The least effort at which a trial's walk finds each of its true neighbours.
    pub(in crate::index) fn efforts(&self, trial: &Trial) -> Result<Vec<Effort>> {
        SCRATCH.with_borrow_mut(|Scratch { explorer, query, beams, seen, .. }| {
            self.description.shape.query(&trial.direction.unit, query);
            let walk = Self::walk(beams, seen, trial.k, Self::UTMOST, trial.among.len(), |row| {
                trial.among.contains(&row)
            });
            let mut traced = Traced { walk, needed: 0.0, nodes: Vec::new() };
            self.run(explorer, query, trial.absent, 0, &mut traced)?;
            // Past this effort the search would give way to a scan, which finds them all.
            let unfound = if traced.walk.gave_up || traced.walk.reach() == u32::MAX {
                traced.needed
            } else {
                f32::INFINITY
            };
            let mut efforts = vec![[unfound, 0.0]; trial.truth.len()];
            let mut nearest = Vec::from_iter(traced.walk.seen.iter().zip(&traced.nodes));
            let furthest = trial.truth.iter().map(|truth| truth.1).fold(0.0, f32::max)
                + 4.0 * self.description.shape.step;
            nearest.retain(|(near, _)| {
                (near.distance() as f32).sqrt() * self.description.shape.unit() <= furthest
            });
            let absent = trial.absent.iter().map(|&node| (node, 0.0));
            for (node, needed) in nearest.into_iter().map(|(_, &found)| found).chain(absent) {
                self.copies(node, |row| {
                    trial
                        .truth
                        .iter()
                        .zip(&mut efforts)
                        .filter(|(truth, _)| truth.0 == row)
                        .for_each(|(_, effort)| effort[0] = needed)
                })?;
            }
            Ok(efforts)
        })
    }
}
