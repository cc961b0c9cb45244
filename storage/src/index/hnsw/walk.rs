//! The walk that building and searching share.
//!
//! It goes greedily down the upper layers to find a start. In the layer that it searches, it keeps
//! a queue of the nodes that it has found, and always **expands** the nearest: measures its
//! neighbours that are not yet seen. A [`Visitor`] sets the distance beyond which nodes are
//! ignored.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::NO_NODE;
use crate::Result;

/// The most links that a node may have.
pub(super) const MAX_LINKS: usize = 128;

/// Nodes expanded together, so that their neighbours' codes come from memory together.
const AT_ONCE: usize = 2;

/// A squared distance in a query's units, and a node. One integer holds both, to compare quickly.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Neighbour(u64);

impl Neighbour {
    #[inline]
    pub fn new(distance: u32, node: u32) -> Self {
        Self(u64::from(distance) << 32 | u64::from(node))
    }

    #[inline]
    pub fn distance(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline]
    pub fn node(self) -> u32 {
        self.0 as u32
    }
}

/// Where a walk enters the graph: a node of its top layer.
#[derive(Clone, Copy)]
pub(super) struct EntryPoint {
    pub node: u32,
    pub layer: usize,
}

/// A graph in a file, or one that is being built.
pub(super) trait Graph {
    /// How many offsets it has room for.
    fn nodes(&self) -> usize;
    /// Unused links are [`NO_NODE`], and come last.
    fn links(&self, layer: usize, node: u32) -> Result<&[u32]>;
    /// Starts fetching a node's links.
    fn prefetch_links(&self, layer: usize, node: u32);
    /// The squared distance from a query to each of some nodes.
    fn distances(&self, query: &[i16], nodes: &[u32], out: &mut [i32]) -> Result<()>;

    /// A node's links that are in use.
    #[inline]
    fn used_links(&self, layer: usize, node: u32) -> Result<&[u32]> {
        let links = self.links(layer, node)?;
        Ok(&links[..links.partition_point(|&link| link != NO_NODE).min(MAX_LINKS)])
    }

    /// Some nodes with their distances from a query.
    fn measure(&self, query: &[i16], nodes: &[u32]) -> Result<Vec<Neighbour>> {
        let mut distances = vec![0; nodes.len()];
        self.distances(query, nodes, &mut distances)?;
        let pairs = distances.into_iter().zip(nodes);
        Ok(pairs.map(|(distance, &node)| Neighbour::new(distance as u32, node)).collect())
    }
}

/// Decides how far a walk goes.
pub(super) trait Visitor {
    /// Nodes further than this are of no interest.
    fn limit(&self) -> u32;
    /// A node within the limit has been seen for the first time.
    fn found(&mut self, near: Neighbour) -> Result<()>;
    /// The walk is about to expand a node, having read this many codes. False ends it.
    fn may_expand(&mut self, _near: Neighbour, _codes_read: usize) -> bool {
        true
    }
}

/// The nearest few nodes seen.
#[derive(Default)]
pub(super) struct Beam {
    pub width: usize,
    /// The furthest of them is on top.
    pub nearest: BinaryHeap<Neighbour>,
}

impl Beam {
    pub fn reset(&mut self, width: usize) -> &mut Self {
        self.width = width;
        self.nearest.clear();
        self
    }

    #[inline]
    pub fn offer(&mut self, near: Neighbour) {
        if self.nearest.len() < self.width {
            self.nearest.push(near);
        } else if let Some(mut worst) = self.nearest.peek_mut()
            && near < *worst
        {
            *worst = near;
        }
    }
}

impl Visitor for Beam {
    #[inline]
    fn limit(&self) -> u32 {
        match self.nearest.peek() {
            Some(worst) if self.nearest.len() == self.width => worst.distance(),
            _ => u32::MAX,
        }
    }

    #[inline]
    fn found(&mut self, near: Neighbour) -> Result<()> {
        self.offer(near);
        Ok(())
    }
}

/// A walk's memory, kept from one to the next.
#[derive(Default)]
pub(super) struct Walker {
    /// A bit for each node, and one beyond them that stands for every unused link.
    seen: Vec<u64>,
    /// The nodes whose bits are set, so that clearing those costs no more than the walk did.
    marked: Vec<u32>,
    /// Nodes that are found but not yet expanded.
    queue: BinaryHeap<Reverse<Neighbour>>,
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
        let mut distances = [0; MAX_LINKS];
        graph.distances(query.codes, &[entry.node], &mut distances[..1])?;
        let mut best = Neighbour::new(distances[0] as u32, entry.node);

        for layer in (layer + 1..=entry.layer).rev() {
            loop {
                let links = graph.used_links(layer, best.node())?;
                graph.distances(query.codes, links, &mut distances[..links.len()])?;
                self.codes_read += links.len();

                let steps = links
                    .iter()
                    .zip(distances)
                    .filter(|(node, _)| !query.excluded.contains(node))
                    .map(|(&node, distance)| Neighbour::new(distance as u32, node));
                match steps.min() {
                    Some(step) if step < best => best = step,
                    _ => break,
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
        // Any link that is unused or out of range is taken for this node, which counts as seen.
        let sentinel = graph.nodes() as u32;
        let started = starts.iter().map(|start| start.node());
        self.reset(sentinel, query.excluded.iter().copied().chain(started));
        for &start in starts {
            if start.distance() <= visitor.limit() {
                self.queue.push(Reverse(start));
                visitor.found(start)?;
            }
        }

        let mut unseen = [0; AT_ONCE * MAX_LINKS];
        let mut distances = [0; AT_ONCE * MAX_LINKS];
        while self.queue.peek().is_some_and(|Reverse(next)| next.distance() <= visitor.limit()) {
            let mut count = 0;
            for _ in 0..AT_ONCE {
                let Some(Reverse(near)) = self.queue.pop() else { break };
                if near.distance() > visitor.limit() {
                    break;
                }
                if !visitor.may_expand(near, self.codes_read) {
                    return Ok(());
                }

                // Without a branch, since whether a link is new cannot be predicted, and without
                // a store to `seen`, which the next link's load would have to wait for.
                let before = count;
                for &link in graph.links(layer, near.node())?.iter().take(MAX_LINKS) {
                    let node = link.min(sentinel);
                    unseen[count % unseen.len()] = node;
                    count += usize::from(self.seen[node as usize / 64] >> (node % 64) & 1 == 0);
                }
                for &node in &unseen[before..count] {
                    self.seen[node as usize / 64] |= 1 << (node % 64);
                }
            }

            let nodes = &unseen[..count];
            self.marked.extend(nodes);
            graph.distances(query.codes, nodes, &mut distances[..count])?;
            self.codes_read += count;

            let mut limit = visitor.limit();
            for (&node, &distance) in nodes.iter().zip(&distances) {
                if distance as u32 <= limit {
                    let found = Neighbour::new(distance as u32, node);
                    graph.prefetch_links(layer, node);
                    self.queue.push(Reverse(found));
                    visitor.found(found)?;
                    limit = visitor.limit();
                }
            }
        }
        Ok(())
    }

    /// Forgets the last walk, and marks the sentinel and some nodes as seen.
    fn reset(&mut self, sentinel: u32, nodes: impl Iterator<Item = u32>) {
        self.queue.clear();
        for node in self.marked.drain(..) {
            self.seen[node as usize / 64] = 0;
        }

        // It never shrinks, as a thread may walk graphs of several sizes in turn.
        self.seen.resize(self.seen.len().max(sentinel as usize / 64 + 1), 0);
        for node in nodes.chain([sentinel]) {
            let node = node.min(sentinel);
            self.seen[node as usize / 64] |= 1 << (node % 64);
            self.marked.push(node);
        }
    }
}
