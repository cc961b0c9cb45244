//! The nodes that a search of an IVF index has yet to visit, nearest first.
//!
//! A search waits mostly for memory. So the next few lists leave the heap early, and pass through
//! two short queues: in the first their sketches are fetched, and in the second their codes. A group
//! leaves only when its turn comes, as its children may be nearer than what follows it. So the order
//! is just that of the heap.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;

use super::sieve::Sieve;
use super::{Ivf, Node, centre_lines, lines_per_pack};
use crate::Result;
use crate::index::candidate::Candidate;
use crate::kernel::Line;

/// How many lists wait for their sketches, and how many for their codes.
const SKETCHES_AHEAD: usize = 6;
const CODES_AHEAD: usize = 3;

/// The most lines of a node's codes that are prefetched.
const PREFETCH_LINES: usize = 128;

/// A node, with the packs of it that are worth reading.
pub(super) struct Visit {
    pub id: u32,
    pub packs: Range<usize>,
}

#[derive(Default)]
pub(super) struct Frontier {
    /// By the least distance that their rows are expected at.
    heap: BinaryHeap<Reverse<Candidate>>,
    awaiting_sketches: VecDeque<(Candidate, Node)>,
    awaiting_codes: VecDeque<(f32, Visit)>,
}

impl Frontier {
    pub fn clear(&mut self) {
        self.heap.clear();
        self.awaiting_sketches.clear();
        self.awaiting_codes.clear();
    }

    #[inline]
    pub fn push(&mut self, distance: f32, id: u32) {
        self.heap.push(Reverse(Candidate::new(distance, id)));
    }

    /// Drops the nodes in the heap that are not wanted after all.
    pub fn retain(&mut self, is_wanted: impl Fn(u32) -> bool) {
        self.heap.retain(|Reverse(node)| is_wanted(node.id()));
    }

    /// The nearest node that may have a row that passes, if it is within reach. One that is not
    /// stays, as the reach may grow.
    #[inline]
    pub fn next(&mut self, ivf: &Ivf, sieve: Option<&Sieve>, reach: f32) -> Result<Option<Visit>> {
        loop {
            self.fetch_ahead(ivf, sieve, reach)?;
            if let Some(&(distance, _)) = self.awaiting_codes.front() {
                let next = self.awaiting_codes.pop_front_if(|_| distance <= reach);
                return Ok(next.map(|(_, visit)| visit));
            }

            // No list is within reach ahead of the next group.
            let Some(id) = self.pop_if(|node| node.distance() <= reach).map(Candidate::id) else {
                return Ok(None);
            };
            let node = ivf.node(id)?;
            let children = ivf.children(id, node)?;
            let packs = sieve.map_or(node.packs(), |sieve| sieve.child_packs(children));
            if !packs.is_empty() {
                prefetch(ivf, node, packs.clone());
                return Ok(Some(Visit { id, packs }));
            }
        }
    }

    fn pop_if(&mut self, is_due: impl FnOnce(&Candidate) -> bool) -> Option<Candidate> {
        self.heap.peek().filter(|Reverse(nearest)| is_due(nearest))?;
        self.heap.pop().map(|Reverse(nearest)| nearest)
    }

    /// Fills the two queues, as far as there are lists within reach.
    #[inline]
    fn fetch_ahead(&mut self, ivf: &Ivf, sieve: Option<&Sieve>, reach: f32) -> Result<()> {
        let sketches_ahead = if sieve.is_some() { SKETCHES_AHEAD } else { 1 };
        let is_due = |node: &Candidate| node.distance() <= reach && ivf.is_list(node.id());

        while self.awaiting_codes.len() < CODES_AHEAD {
            while self.awaiting_sketches.len() < sketches_ahead
                && let Some(list) = self.pop_if(is_due)
            {
                let node = ivf.node(list.id())?;
                if let Some(sieve) = sieve {
                    sieve.prefetch(node);
                }
                self.awaiting_sketches.push_back((list, node));
            }

            let Some((list, node)) = self.awaiting_sketches.pop_front() else { break };
            let packs = sieve.map_or(node.packs(), |sieve| sieve.row_packs(node));
            if !packs.is_empty() {
                prefetch(ivf, node, packs.clone());
                self.awaiting_codes.push_back((list.distance(), Visit { id: list.id(), packs }));
            }
        }
        Ok(())
    }
}

/// Starts fetching a node's centre and some of its packs.
#[inline]
fn prefetch(ivf: &Ivf, node: Node, packs: Range<usize>) {
    let lines = ivf.description.lines;
    let centre = node.first_line as usize;
    let first_pack = centre.saturating_add(centre_lines(ivf.stride));
    ivf.file.prefetch::<Line>(lines, centre..first_pack);

    let start = first_pack.saturating_add(packs.start * lines_per_pack(ivf.stride));
    let count = PREFETCH_LINES.min(packs.len() * lines_per_pack(ivf.stride));
    ivf.file.prefetch::<Line>(lines, start..start.saturating_add(count));
}
