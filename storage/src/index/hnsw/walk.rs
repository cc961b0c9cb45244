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

use super::beam::{Frontier, MAX_WAVE, Neighbour};
use super::{LAYER_BITS, NO_NODE};
use crate::matrix::Matrix;
use crate::{Kernels, Result};

/// The most links that a node may have.
pub(super) const MAX_LINKS: usize = 128;

static KNOBS: std::sync::LazyLock<[usize; 4]> = std::sync::LazyLock::new(|| {
    let text = std::env::var("KNOBS").unwrap_or("2410".into());
    std::array::from_fn(|i| usize::from(text.as_bytes()[i] - b'0'))
});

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

    /// Unused links are [`NO_NODE`], and come last.
    #[inline]
    pub fn links(&self, node: u32) -> Result<&'a [u32]> {
        let words = self.words.row(self.row_of(node))?;
        Ok(&words[..(words.len() - usize::from(self.number == 0)).min(MAX_LINKS)])
    }

    /// A node's links that are in use.
    #[inline]
    pub fn used_links(&self, node: u32) -> Result<&'a [u32]> {
        let links = self.links(node)?;
        let used: u32 = links.iter().map(|&link| u32::from(link != NO_NODE)).sum();
        Ok(&links[..used as usize])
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
        let mut distances = vec![0; nodes.len()];
        measure_into(&self.codes()?, query, nodes, &mut distances)?;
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
    /// A bit for each node. The words in use are a power of two, so that a mask keeps any link
    /// within them, and their last bit is beyond the nodes, and stands for every unused link.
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
        self.words = (offsets / 64 + 1).next_power_of_two();
        self.bits.resize(self.bits.len().max(self.words), 0);
        self.insert(&[NO_NODE]);
    }

    /// Adds those of some distinct nodes that it lacks.
    #[inline]
    fn insert(&mut self, nodes: &[u32]) {
        if self.nodes.len() < self.count + nodes.len() {
            self.nodes.resize(2 * (self.count + nodes.len()), 0);
        }
        let mask = self.words - 1;
        let bits = &mut self.bits[..mask + 1];
        let room = &mut self.nodes[self.count..];

        // The bits are set afterwards, as the next link's load would have to wait for the store.
        let mut new = 0;
        for &node in nodes {
            room[new] = node;
            new += usize::from(bits[(node as usize / 64) & mask] & 1 << (node % 64) == 0);
        }
        for &node in &room[..new] {
            bits[(node as usize / 64) & mask] |= 1 << (node % 64);
        }
        self.count += new;
    }
}

/// A walk's memory, kept from one to the next.
#[derive(Default)]
pub(super) struct Walker {
    seen: SeenSet,
    frontier: Frontier,
    /// Room for the distances of a wave's neighbours, and for those within the limit.
    distances: Vec<i32>,
    found: Vec<Neighbour>,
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
            loop {
                let links = layer.used_links(best.node())?;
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
                if best == from || KNOBS[3] == 1 {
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
        self.distances.resize(MAX_WAVE * MAX_LINKS, 0);
        self.found.resize(MAX_WAVE * MAX_LINKS, Neighbour::NONE);
        self.frontier.clear();
        self.seen.reset(codes.rows());
        self.seen.insert(query.excluded);
        for &start in starts {
            self.seen.insert(&[start.node()]);
            if start.is_within(visitor.limit()) {
                self.frontier.extend(&[start]);
                visitor.found(&[start]);
            }
        }

        let knobs = *KNOBS;
        let mut nearest = Neighbour::NONE;
        loop {
            let limit = visitor.limit();
            let wave = self.frontier.pop(limit);
            if !wave[0].is_within(limit) {
                return Ok(());
            }

            // While the walk is still getting nearer, most nodes are soon left behind.
            let width = if wave[0] < nearest { knobs[0] } else { knobs[1] };
            nearest = nearest.min(wave[0]);
            let (now, later) = wave.split_at(width);
            self.frontier.extend(later);
            if knobs[2] == 0 {
                for near in &wave {
                    layer.prefetch(near.node());
                }
            }

            let first_new = self.seen.count;
            for &near in now.iter().take_while(|near| near.is_within(limit)) {
                if !visitor.may_expand(near, self.codes_read) {
                    return Ok(());
                }
                self.seen.insert(layer.links(near.node())?);
            }

            let nodes = &self.seen.nodes[first_new..self.seen.count];
            let distances = &mut self.distances[..nodes.len()];
            measure_into(&codes, query.codes, nodes, distances)?;
            self.codes_read += nodes.len();

            let room = self.found.as_mut_slice();
            let mut count = 0;
            for (&node, &distance) in nodes.iter().zip(&*distances) {
                room[count] = Neighbour::new(distance as u32, node);
                count += usize::from(distance as u32 <= limit);
            }
            let found = &room[..count];
            if knobs[2] == 1 {
                for near in found {
                    layer.prefetch(near.node());
                }
            }
            visitor.found(found);
            self.frontier.extend(found);
        }
    }
}
