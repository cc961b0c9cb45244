//! Searches an IVF index, nearest node first.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use super::{Contents, Ivf, MIDDLE, Node};
use crate::index::kmeans::distance2;
use crate::index::part::ROUND_OFF;
use crate::index::queue::Keyed;
use crate::index::{Part, Probe};
use crate::kernel::{Line, PACK, Terms};
use crate::lock::locked;
use crate::search::Best;
use crate::vectors::{peak, round};
use crate::{Kernels, Result, Rows, Selection};

/// Which nodes hold any row of a selection.
///
/// Finding out costs a pass over the selection, so it is put off until searches have read as many
/// rows as that pass would. It saves time and never changes a result.
#[derive(Default)]
struct Occupancy {
    rows_read: AtomicUsize,
    nodes: OnceLock<Vec<bool>>,
}

/// What searches have found out about a selection, for each part by its file's id.
#[derive(Default)]
pub(crate) struct Learned(Mutex<Vec<(u64, Arc<Occupancy>)>>);

impl Learned {
    fn of(&self, part: u64) -> Arc<Occupancy> {
        let mut parts = locked(&self.0);
        let at = parts.iter().position(|known| known.0 == part).unwrap_or_else(|| {
            parts.push((part, Arc::default()));
            parts.len() - 1
        });
        parts[at].1.clone()
    }
}

/// Memory that a thread's searches share, so that none allocates.
#[derive(Default)]
struct Scratch {
    query: Vec<f32>,
    codes: Vec<i8>,
    estimates: Vec<f32>,
    /// Nodes to visit, by the least distance that their rows are expected at.
    nodes: BinaryHeap<Reverse<Keyed>>,
    /// Rows to rescore, by the least squared distance that their codes allow.
    candidates: Vec<Keyed>,
    /// The k rows with the least upper limits on their squared distance, each with its estimate.
    uppers: BinaryHeap<Keyed>,
    /// The lists that have been read. Those of earlier passes come first, in order.
    visited: Vec<u32>,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

struct Walk<'a, 'b, F> {
    ivf: &'a Ivf,
    scratch: &'a mut Scratch,
    best: &'a mut Best<'b>,
    part: &'a Part,
    probe: Probe<'a>,
    allowed: F,
    occupied: Option<&'a [bool]>,
    /// What a code's dot product with the rounded query is multiplied by, and what is added.
    scale: f32,
    shift: f32,
    /// The variance that rounding the query adds to an estimate, in squared steps.
    rounding: f32,
    /// How many standard errors an estimate is taken to be within.
    errors: f32,
    /// No row further than this, squared, can be among the best.
    limit: f32,
    /// The best guess at the squared distance to the k-th best row.
    guess: f32,
    /// The latest list to give one of the best rows, or else the first that was read.
    leading_list: Option<u32>,
    /// How many lists earlier passes read.
    read_earlier: usize,
}

impl Ivf {
    pub(in crate::index) fn search(
        &self,
        part: &Part,
        probe: Probe,
        best: &mut Best,
        allowed: impl Fn(usize) -> bool,
    ) -> Result<()> {
        SCRATCH.with_borrow_mut(|scratch| {
            let Scratch { query, codes, .. } = &mut *scratch;
            query.clear();
            query.extend(best.direction.unit.iter().map(|&axis| axis as f32));
            let unit = peak(query) / 127.0;
            codes.clear();
            codes.extend(query.iter().map(|axis| round(axis / unit) as i8));
            let total: i32 = codes.iter().map(|&code| i32::from(code)).sum();
            // A residual's axes are about three steps long.
            let rounding = 9.0 * unit * unit / 12.0 * query.len() as f32;
            scratch.nodes.clear();
            scratch.candidates.clear();
            scratch.uppers.clear();
            scratch.visited.clear();
            let learned = probe.among.map(|among| (among, among.learned.of(part.id)));
            let mut walk = Walk {
                ivf: self,
                scratch,
                part,
                probe,
                allowed,
                occupied: None,
                scale: -2.0 * unit,
                shift: 2.0 * unit * MIDDLE * total as f32,
                rounding,
                errors: probe.errors(),
                limit: best.reach(),
                guess: best.reach(),
                leading_list: None,
                read_earlier: 0,
                best,
            };
            walk.run(learned.as_ref().map(|(among, occupancy)| (*among, &**occupancy)))
        })
    }

    fn occupied(&self, part: &Part, among: &Selection) -> Result<Vec<bool>> {
        let mut occupied = vec![false; self.root() as usize + 1];
        for blocks in among.within(part.positions.clone()).chunks(16) {
            for (block, offsets) in Rows::of(blocks).runs() {
                let start = block * crate::BLOCK - part.positions.start;
                let lists: &[u32] =
                    self.file.slice(self.description.list_of, start..start + crate::BLOCK)?;
                for &offset in offsets {
                    *occupied
                        .get_mut(lists[offset as usize] as usize)
                        .ok_or_else(|| self.file.out_of_bounds())? = true;
                }
            }
        }
        for id in self.description.lists..=self.root() {
            occupied[id as usize] = occupied[self.children(id, self.node(id)?)?].contains(&true);
        }
        Ok(occupied)
    }

    /// A node's children come before it, so that no walk can loop.
    fn children(&self, id: u32, node: Node) -> Result<std::ops::Range<usize>> {
        let children = node.first_child as usize..node.first_child as usize + node.members as usize;
        if children.end <= id as usize { Ok(children) } else { Err(self.file.out_of_bounds()) }
    }
}

impl<'a, F: Fn(usize) -> bool> Walk<'a, '_, F> {
    fn run(&mut self, learned: Option<(&Selection, &'a Occupancy)>) -> Result<()> {
        self.occupied = learned.and_then(|(_, occupancy)| occupancy.nodes.get()).map(Vec::as_slice);
        self.dive(self.ivf.root())?;
        self.visit_within_reach(learned)?;

        while let Some(list) = self.leading_list
            && let Some(effort) = self.ivf.wider_effort(
                self.part,
                self.probe,
                &self.scratch.query,
                list,
                self.best,
            )?
        {
            // Nodes beyond the old effort were never queued, so start again from the root.
            self.probe.effort = effort;
            self.scratch.nodes.clear();
            self.scratch.visited.sort_unstable();
            self.read_earlier = self.scratch.visited.len();
            self.visit(self.ivf.root())?;
            self.visit_within_reach(learned)?;
        }
        Ok(())
    }

    /// Visits the queued nodes, until none that is left can hold one of the best rows.
    fn visit_within_reach(&mut self, learned: Option<(&Selection, &'a Occupancy)>) -> Result<()> {
        let mut unreported = 0;
        loop {
            while let Some(id) = self.next() {
                let before = self.best.rows_read;
                self.visit(id)?;
                unreported += self.best.rows_read - before;
                if let Some((among, occupancy)) =
                    learned.filter(|_| self.occupied.is_none() && unreported >= 2048)
                    && occupancy.rows_read.fetch_add(std::mem::take(&mut unreported), Relaxed)
                        >= among.count() / 4
                {
                    let nodes = self.ivf.occupied(self.part, among)?;
                    self.occupied = Some(occupancy.nodes.get_or_init(|| nodes));
                }
            }
            if self.scratch.candidates.is_empty() && self.guess == self.limit {
                return Ok(());
            }
            self.rescore()?;
        }
    }

    /// Goes straight to the nearest list, so that its rows keep far nodes out of the queue.
    fn dive(&mut self, id: u32) -> Result<()> {
        if self.ivf.is_list(id) {
            self.leading_list = Some(id);
            return self.visit(id);
        }
        let node = self.ivf.contents(id)?;
        let children = self.ivf.children(id, node.node)?;
        let (least, _) = self.estimate(&node, 0.0);
        let Some(nearest) =
            self.scratch.estimates[..children.len()].iter().position(|&estimate| estimate == least)
        else {
            return Ok(());
        };
        self.dive((children.start + nearest) as u32)?;
        let (_, error) = self.estimate(&node, 0.0);
        self.scratch.estimates[nearest] = f32::INFINITY;
        self.enqueue(&node, children, error);
        Ok(())
    }

    /// The next node within reach, with the one after it on its way into the cache.
    fn next(&mut self) -> Option<u32> {
        let (ivf, nodes) = (self.ivf, &mut self.scratch.nodes);
        let id = loop {
            nodes.peek().filter(|next| next.0.distance() <= self.guess.max(0.0).sqrt())?;
            let id = nodes.pop()?.0.id();
            if self.occupied.is_none_or(|occupied| occupied[id as usize]) {
                break id;
            }
        };
        if let Some(Ok(next)) = nodes.peek().map(|next| ivf.node(next.0.id())) {
            let lines = ivf.lines_of(next);
            ivf.file.prefetch::<Line>(
                ivf.description.lines,
                lines.start..lines.end.min(lines.start.saturating_add(128)),
            );
        }
        Some(id)
    }

    /// Estimates the squared distance to each member, less `errors` standard errors. Returns the
    /// least, and one standard error in steps.
    fn estimate(&mut self, node: &Contents, errors: f32) -> (f32, f32) {
        let Scratch { query, codes, estimates, .. } = &mut *self.scratch;
        let base = distance2(query, node.centre);
        // Each axis of a code is off by up to half a step, evenly spread.
        let error = 2.0 * (base / 12.0 + self.rounding).sqrt();
        estimates.resize((node.node.members as usize).next_multiple_of(PACK), 0.0);
        self.best.rows_read += node.node.members as usize;
        let terms = Terms { base, scale: self.scale, shift: self.shift - errors * error };
        (Kernels::best().estimates(codes, node.packs, terms, estimates), error)
    }

    fn visit(&mut self, id: u32) -> Result<()> {
        let node = self.ivf.contents(id)?;
        if !self.ivf.is_list(id) {
            let (_, error) = self.estimate(&node, 0.0);
            self.enqueue(&node, self.ivf.children(id, node.node)?, error);
            return Ok(());
        }
        if self.scratch.visited[..self.read_earlier].binary_search(&id).is_ok() {
            return Ok(());
        }
        self.scratch.visited.push(id);

        let (least, error) = self.estimate(&node, self.errors);
        let margin = self.errors * error;
        if least > self.limit + ROUND_OFF {
            return Ok(());
        }
        let Scratch { estimates, candidates, uppers, .. } = &mut *self.scratch;
        for (pack, lowers) in estimates.as_chunks::<PACK>().0.iter().enumerate() {
            for lane in lanes(lowers.map(|lower| lower <= (self.limit + ROUND_OFF).min(f32::MAX))) {
                let (lower, offset) = (lowers[lane], node.labels(pack)[lane]);
                if lower > self.limit + ROUND_OFF
                    || !(self.allowed)(self.part.positions.start + offset as usize)
                {
                    continue;
                }
                candidates.push(Keyed::new(lower, offset));
                let margin = margin * node.steps(pack)[lane];
                let upper = Keyed::new(lower + 2.0 * margin, (lower + margin).to_bits());
                if uppers.len() < self.best.k {
                    uppers.push(upper);
                    self.leading_list = Some(id);
                } else if let Some(mut worst) = uppers.peek_mut().filter(|worst| upper < **worst) {
                    *worst = upper;
                    self.leading_list = Some(id);
                }
                if let Some(worst) = uppers.peek().filter(|_| uppers.len() == self.best.k) {
                    self.limit = self.limit.min(worst.distance());
                    self.guess = self.limit.min(f32::from_bits(worst.id()));
                }
            }
        }
        Ok(())
    }

    /// Queues the children that are within reach, from the estimates just made and their standard
    /// error in steps.
    fn enqueue(&mut self, node: &Contents, children: std::ops::Range<usize>, error: f32) {
        let share = self.probe.effort[usize::from(!self.ivf.is_list(children.start as u32))];
        // One error in a centre's distance loses a whole node, so it gets more room than a row's.
        let margin = (self.errors + 0.5) * error;
        // No two directions are further apart than 2, and the reach must stay finite.
        let reach = self.limit.clamp(0.0, 9.0).sqrt();
        let Scratch { estimates, nodes, .. } = &mut *self.scratch;
        for (pack, estimates) in estimates.as_chunks::<PACK>().0.iter().enumerate() {
            let radii: &[f32; PACK] = bytemuck::cast_ref(node.labels(pack));
            // A very tight node can be smaller than the error in the distance to its centre.
            let steps = node.steps(pack);
            let lowers: [f32; PACK] =
                std::array::from_fn(|lane| estimates[lane] - margin * steps[lane]);
            let within_reach = std::array::from_fn(|lane| {
                let outer = reach + share * radii[lane];
                (estimates[lane] <= outer * outer) | (lowers[lane] <= reach * reach)
            });
            for lane in lanes(within_reach) {
                let id = children.start + pack * PACK + lane;
                if id < children.end && self.occupied.is_none_or(|occupied| occupied[id]) {
                    self.ivf.file.prefetch::<Node>(self.ivf.description.nodes, id..id + 1);
                    let by_radius = estimates[lane].max(0.0).sqrt() - share * radii[lane];
                    let by_error = lowers[lane].max(0.0).sqrt();
                    nodes.push(Reverse(Keyed::new(by_radius.min(by_error), id as u32)));
                }
            }
        }
    }

    fn rescore(&mut self) -> Result<()> {
        self.scratch.candidates.retain(|candidate| candidate.distance() <= self.limit + ROUND_OFF);
        self.part.rescore(&mut self.scratch.candidates, self.best)?;
        self.limit = self.best.reach();
        self.guess = self.limit;
        Ok(())
    }
}

/// The lanes that are set.
#[inline]
fn lanes(set: [bool; PACK]) -> impl Iterator<Item = usize> {
    let mut bytes = u128::from_le_bytes(set.map(u8::from));
    std::iter::from_fn(move || {
        let lane = (bytes != 0).then(|| bytes.trailing_zeros() as usize / 8)?;
        bytes &= bytes - 1;
        Some(lane)
    })
}
