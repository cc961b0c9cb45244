//! The walk that building and searching share: always on from the nearest node not yet left.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::Result;

/// A squared distance in the codes' units, and a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Near(u64);

impl Near {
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

pub(super) trait Graph {
    fn nodes(&self) -> usize;
    /// Unused links are [`NONE`](super::NONE), and come last.
    fn links(&self, layer: usize, node: u32) -> Result<&[u32]>;
    /// Starts fetching a node's links.
    fn expect(&self, layer: usize, node: u32);
    fn distances(&self, query: &[i16], nodes: &[u32], out: &mut [i32]) -> Result<()>;
}

/// Decides how far a walk goes.
pub(super) trait Visitor {
    /// Nodes further than this are of no interest.
    fn limit(&self) -> u32;
    /// A node within the limit has been seen for the first time.
    fn found(&mut self, near: Near) -> Result<()>;
    /// The walk is about to go on from a node, having read this many codes. False ends it.
    fn leaving(&mut self, _near: Near, _read: usize) -> bool {
        true
    }
}

/// The nearest few nodes seen.
#[derive(Default)]
pub(super) struct Beam {
    pub width: usize,
    pub nearest: BinaryHeap<Near>,
}

impl Beam {
    pub fn reset(&mut self, width: usize) -> &mut Self {
        self.width = width;
        self.nearest.clear();
        self
    }

    #[inline]
    pub fn offer(&mut self, near: Near) {
        if self.nearest.len() < self.width {
            self.nearest.push(near);
        } else if let Some(mut worst) = self.nearest.peek_mut().filter(|worst| near < **worst) {
            *worst = near;
        }
    }
}

impl Visitor for Beam {
    #[inline]
    fn limit(&self) -> u32 {
        self.nearest
            .peek()
            .filter(|_| self.nearest.len() == self.width)
            .map_or(u32::MAX, |worst| worst.distance())
    }

    #[inline]
    fn found(&mut self, near: Near) -> Result<()> {
        self.offer(near);
        Ok(())
    }
}

/// The most links that a node may have.
pub(super) const MOST_LINKS: usize = 128;

/// Nodes left together, so that their neighbours' codes come from memory together.
const AT_ONCE: usize = 2;

/// A walk's memory, kept from one to the next.
#[derive(Default)]
pub(super) struct Explorer {
    /// A bit for each node, and one beyond them that stands for every unused link.
    seen: Vec<u64>,
    marked: Vec<u32>,
    queue: BinaryHeap<Reverse<Near>>,
    /// Codes read so far.
    pub read: usize,
}

impl Explorer {
    /// Goes down from the top layer to `layer`, taking the best step each time.
    pub fn descend(
        &mut self,
        graph: &impl Graph,
        query: &[i16],
        (entry, top): (u32, usize),
        layer: usize,
        absent: &[u32],
    ) -> Result<Near> {
        let mut distances = [0; MOST_LINKS];
        graph.distances(query, &[entry], &mut distances[..1])?;
        let mut best = Near::new(distances[0] as u32, entry);
        for layer in (layer + 1..=top).rev() {
            loop {
                let links = graph.links(layer, best.node())?;
                let links =
                    &links[..links.partition_point(|&link| link != super::NONE).min(MOST_LINKS)];
                graph.distances(query, links, &mut distances[..links.len()])?;
                self.read += links.len();
                let steps = links
                    .iter()
                    .zip(distances)
                    .filter(|(node, _)| !absent.contains(node))
                    .map(|(&node, distance)| Near::new(distance as u32, node));
                let Some(better) = steps.min().filter(|step| *step < best) else { break };
                best = better;
            }
        }
        Ok(best)
    }

    /// Walks one layer from some distinct `starts`, nearest first, as if the `absent` nodes were not there.
    pub fn explore(
        &mut self,
        graph: &impl Graph,
        query: &[i16],
        layer: usize,
        starts: &[Near],
        absent: &[u32],
        visitor: &mut impl Visitor,
    ) -> Result<()> {
        let beyond = graph.nodes() as u32;
        self.marked.drain(..).for_each(|node| self.seen[node as usize / 64] = 0);
        self.seen.resize(self.seen.len().max(beyond as usize / 64 + 1), 0);
        let started = starts.iter().map(|start| start.node());
        for node in absent.iter().copied().chain([beyond]).chain(started) {
            let node = node.min(beyond);
            self.seen[node as usize / 64] |= 1 << (node % 64);
            self.marked.push(node);
        }
        self.queue.clear();
        for &start in starts {
            if start.distance() <= visitor.limit() {
                self.queue.push(Reverse(start));
                visitor.found(start)?;
            }
        }
        let (mut fresh, mut distances) = ([0; AT_ONCE * MOST_LINKS], [0; AT_ONCE * MOST_LINKS]);
        while self.queue.peek().is_some_and(|next| next.0.distance() <= visitor.limit()) {
            let mut count = 0;
            for _ in 0..AT_ONCE {
                let Some(Reverse(near)) =
                    self.queue.pop().filter(|next| next.0.distance() <= visitor.limit())
                else {
                    break;
                };
                if !visitor.leaving(near, self.read) {
                    return Ok(());
                }
                // Without a branch, since whether a link is new cannot be predicted, and without
                // a store, which the next link's load would have to wait for.
                let before = count;
                for node in graph
                    .links(layer, near.node())?
                    .iter()
                    .take(MOST_LINKS)
                    .map(|&link| link.min(beyond))
                {
                    fresh[count % fresh.len()] = node;
                    count += usize::from(self.seen[node as usize / 64] >> (node % 64) & 1 == 0);
                }
                fresh[before..count]
                    .iter()
                    .for_each(|&node| self.seen[node as usize / 64] |= 1 << (node % 64));
            }
            self.marked.extend(&fresh[..count]);
            graph.distances(query, &fresh[..count], &mut distances[..count])?;
            self.read += count;
            let mut limit = visitor.limit();
            for (&node, &distance) in fresh[..count].iter().zip(&distances) {
                if distance as u32 <= limit {
                    let found = Near::new(distance as u32, node);
                    graph.expect(layer, node);
                    self.queue.push(Reverse(found));
                    visitor.found(found)?;
                    limit = visitor.limit();
                }
            }
        }
        Ok(())
    }
}
