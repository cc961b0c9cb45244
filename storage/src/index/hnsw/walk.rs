//! The walk that building and searching share.
//!
//! It goes greedily down the upper layers to find a start. In the layer that it searches, it keeps
//! a frontier of the nodes that it has found, and always **expands** the nearest: measures their
//! neighbours that are not yet seen. A [`Visitor`] sets the distance beyond which nodes are
//! ignored.
//!
//! A few nodes are expanded together, as a **wave**, so that their neighbours' codes come from
//! memory together. Each step is then a loop over the wave's neighbours with no branch that depends
//! on them, as neither whether one is new nor whether it is near can be predicted.

use std::hint::select_unpredictable;

use super::beam::{Frontier, Neighbour, WAVE};
use super::{LAYER_BITS, NO_NODE};
use crate::matrix::Matrix;
use crate::{Kernels, Result};

/// The most links that a node may have.
pub(super) const MAX_LINKS: usize = 128;

/// Where a walk enters the graph: a node of its top layer.
#[derive(Clone, Copy)]
pub(super) struct EntryPoint {
    pub node: u32,
    pub layer: usize,
}

/// The links of one layer.
#[derive(Clone, Copy)]
pub(super) struct Layer<'a> {
    /// The lowest is 0.
    pub number: usize,
    /// A row for each node of the layer.
    pub words: Matrix<'a, u32>,
}

impl<'a> Layer<'a> {
    #[inline]
    fn row_of(&self, node: u32) -> usize {
        node as usize >> (LAYER_BITS * self.number)
    }

    /// The nodes that a node links to.
    #[inline]
    pub fn links(&self, node: u32) -> Result<&'a [u32]> {
        let words = self.words.row(self.row_of(node))?;
        let links = &words[..words.len() - usize::from(self.number == 0)];

        // Unused links come last. Counting them all takes fewer branches than finding the first.
        let used: u32 = links.iter().map(|&link| u32::from(link != NO_NODE)).sum();
        Ok(&links[..(used as usize).min(MAX_LINKS)])
    }

    /// Starts fetching a node's links.
    #[inline]
    fn prefetch(&self, node: u32) {
        self.words.prefetch(self.row_of(node));
    }
}

/// A graph in a file, or one that is being built.
pub(super) trait Graph {
    /// A row for each offset.
    fn codes(&self) -> Result<Matrix<'_, i8>>;
    fn layer(&self, number: usize) -> Result<Layer<'_>>;

    /// Some nodes with their distances from a query.
    fn measure(&self, query: &[i16], nodes: &[u32]) -> Result<Vec<Neighbour>> {
        let codes = self.codes()?;
        for &node in nodes {
            codes.prefetch(node as usize);
        }

        let mut distances = vec![0; nodes.len()];
        measure_into(&codes, query, nodes, &mut distances)?;
        let pairs = distances.into_iter().zip(nodes);
        Ok(pairs.map(|(distance, &node)| Neighbour::new(distance as u32, node)).collect())
    }
}

/// The squared distance from a query to each of some nodes.
#[inline]
pub(super) fn measure_into(
    codes: &Matrix<i8>,
    query: &[i16],
    nodes: &[u32],
    out: &mut [i32],
) -> Result<()> {
    Kernels::best().distances(query, codes.picked(nodes)?, nodes, out);
    Ok(())
}

/// Decides how far a walk goes.
pub(super) trait Visitor {
    /// Nodes further than this are of no interest. It never grows.
    fn limit(&self) -> u32;
    /// Some nodes within the limit have been seen for the first time.
    fn found(&mut self, nodes: &[Neighbour]);
    /// The walk is about to expand a node, having read this many codes. False ends it.
    fn may_expand(&mut self, _near: Neighbour, _codes_read: usize) -> bool {
        true
    }
}

/// The nodes that a walk has seen.
#[derive(Default)]
struct SeenSet {
    /// A bit for each node. The words in use are a power of two, so that a mask keeps even a
    /// damaged link within them.
    bits: Vec<u64>,
    words: usize,
    /// The first `count` are the nodes in the order of their coming. The rest is room for more.
    nodes: Vec<u32>,
    count: usize,
}

impl SeenSet {
    /// Empties it for a graph of so many offsets, at no more cost than the last walk had.
    fn reset(&mut self, offsets: usize) {
        let bits = &mut self.bits[..self.words];
        if bits.len() <= 4 * self.count {
            bits.fill(0);
        } else {
            for &node in &self.nodes[..self.count] {
                bits[(node as usize / 64) & (bits.len() - 1)] = 0;
            }
        }
        self.count = 0;

        // It never shrinks, as a thread may walk graphs of several sizes in turn.
        self.words = offsets.div_ceil(64).next_power_of_two();
        self.bits.resize(self.bits.len().max(self.words), 0);
    }

    /// Adds those of some distinct nodes that it lacks, and calls `on_new` with each.
    #[inline(always)]
    fn insert(&mut self, nodes: &[u32], on_new: impl Fn(u32)) {
        if self.nodes.len() < self.count + nodes.len() {
            self.nodes.resize(2 * (self.count + nodes.len()), 0);
        }
        let mask = self.words - 1;
        let bits = &mut self.bits[..mask + 1];
        let room = &mut self.nodes[self.count..];

        let mut added = 0;
        for nodes in nodes.chunks(64) {
            // All are looked up before any is added, as a load would have to wait for the stores.
            let mut lacked = 0_u64;
            for &node in nodes.iter().rev() {
                let is_lacked = bits[(node as usize / 64) & mask] & 1 << (node % 64) == 0;
                lacked = 2 * lacked + u64::from(is_lacked);
            }

            while lacked != 0 {
                let node = nodes[lacked.trailing_zeros() as usize];
                lacked &= lacked - 1;
                on_new(node);
                bits[(node as usize / 64) & mask] |= 1 << (node % 64);
                room[added] = node;
                added += 1;
            }
        }
        self.count += added;
    }
}

/// A walk's memory, kept from one to the next.
#[derive(Default)]
pub(super) struct Walker {
    seen: SeenSet,
    frontier: Frontier,
    /// Room for the distances of a wave's neighbours.
    distances: Vec<i32>,
    pub codes_read: usize,
}

/// What a walk looks for.
#[derive(Clone, Copy)]
pub(super) struct WalkQuery<'a> {
    pub codes: &'a [i16],
    /// The walk goes as if these nodes were not there.
    pub excluded: &'a [u32],
}

impl Walker {
    /// Goes down from the top layer to `layer`, taking the best step each time.
    pub fn descend(
        &mut self,
        graph: &impl Graph,
        query: WalkQuery,
        entry: EntryPoint,
        layer: usize,
    ) -> Result<Neighbour> {
        let codes = graph.codes()?;
        let mut distances = [0; MAX_LINKS];
        measure_into(&codes, query.codes, &[entry.node], &mut distances[..1])?;
        let mut best = Neighbour::new(distances[0] as u32, entry.node);

        for number in (layer + 1..=entry.layer).rev() {
            let layer = graph.layer(number)?;
            let below = graph.layer(number - 1)?;
            loop {
                // Wherever the next step goes, its links come from memory beside this step's codes.
                let links = layer.links(best.node())?;
                for &node in links {
                    codes.prefetch(node as usize);
                    layer.prefetch(node);
                }
                below.prefetch(best.node());

                let distances = &mut distances[..links.len()];
                measure_into(&codes, query.codes, links, distances)?;
                self.codes_read += links.len();

                let from = best;
                for (&node, &distance) in links.iter().zip(&*distances) {
                    if !query.excluded.contains(&node) {
                        let step = Neighbour::new(distance as u32, node);
                        best = select_unpredictable(step < best, step, best);
                    }
                }
                if best == from {
                    break;
                }
            }
        }
        Ok(best)
    }

    /// Walks one layer from some distinct `starts`, nearest first.
    pub fn explore(
        &mut self,
        graph: &impl Graph,
        query: WalkQuery,
        layer: usize,
        starts: &[Neighbour],
        visitor: &mut impl Visitor,
    ) -> Result<()> {
        let codes = graph.codes()?;
        let layer = graph.layer(layer)?;
        self.distances.resize(WAVE * MAX_LINKS, 0);
        self.frontier.clear();
        self.seen.reset(codes.rows());
        self.seen.insert(query.excluded, |_| ());
        for &start in starts {
            self.seen.insert(&[start.node()], |_| ());
            let limit = visitor.limit();
            visitor.found(self.frontier.add([start].into_iter(), limit));
        }

        loop {
            let limit = visitor.limit();
            let wave = self.frontier.pop(limit);
            if !wave[0].is_within(limit) {
                return Ok(());
            }

            let first_new = self.seen.count;
            for &near in wave.iter().take_while(|near| near.is_within(limit)) {
                if !visitor.may_expand(near, self.codes_read) {
                    return Ok(());
                }
                self.seen.insert(layer.links(near.node())?, |node| codes.prefetch(node as usize));
            }

            let nodes = &self.seen.nodes[first_new..self.seen.count];
            let distances = &mut self.distances[..nodes.len()];
            measure_into(&codes, query.codes, nodes, distances)?;
            self.codes_read += nodes.len();

            let measured = nodes.iter().zip(&*distances);
            let measured = measured.map(|(&node, &distance)| Neighbour::new(distance as u32, node));
            let found = self.frontier.add(measured, limit);
            for near in found {
                layer.prefetch(near.node());
            }
            visitor.found(found);
        }
    }
}
