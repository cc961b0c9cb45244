//! The HNSW index: a graph of near neighbours in layers, over 8-bit codes.
//!
//! A node is a row's offset. Every 16th offset is also in the layer above, so that a node's links
//! in any layer are found by division, and the upper layers spread evenly over years and places.
//! Rows with the same codes make one node, which keeps copies from crowding out other links.

mod build;
mod explore;
mod search;
mod widen;

use std::sync::Arc;

use rkyv::{Archive, Deserialize, Serialize};

pub(super) use self::build::build;
use self::explore::{Graph, MOST_LINKS};
use crate::file::{Extent, MappedFile};
use crate::kernel::FINE;
use crate::vectors::round;
use crate::{Kernels, Result};

/// Marks an unused link, and the end of a chain of copies.
const NONE: u32 = u32::MAX;

/// The bits of an offset that must be zero for each layer that it rises.
const LAYER_BITS: usize = 4;

/// How vectors become codes, and how many links a node has.
#[derive(Debug, Clone, Archive, Serialize, Deserialize)]
struct Shape {
    /// The middle of each axis's range.
    origin: Vec<f32>,
    step: f32,
    /// Links in an upper layer. The lowest has twice as many words, the last naming the next copy.
    links: u32,
}

#[derive(Debug, Archive, Serialize, Deserialize)]
struct Description {
    shape: Shape,
    codes: Extent,
    /// From the lowest up; none if there are no rows.
    layers: Vec<Extent>,
    entry: u32,
}

impl Shape {
    /// Where a node's words lie in a layer.
    #[inline]
    fn words(&self, layer: usize, node: u32) -> std::ops::Range<usize> {
        let width = (self.links as usize) << usize::from(layer == 0);
        let start = (node as usize >> (LAYER_BITS * layer)) * width;
        start..start + width
    }

    /// The links among a node's words.
    #[inline]
    fn links_in(layer: usize, words: &[u32]) -> &[u32] {
        &words[..words.len() - usize::from(layer == 0)]
    }

    /// The distance that one unit of a query stands for.
    fn unit(&self) -> f32 {
        self.step / f32::from(FINE)
    }

    fn query(&self, direction: &[f64], out: &mut Vec<i16>) {
        let scale = self.unit().recip();
        out.clear();
        out.extend(
            direction
                .iter()
                .zip(&self.origin)
                .map(|(&axis, origin)| round((axis as f32 - origin) * scale) as i16),
        );
    }
}

pub(super) struct Hnsw {
    file: Arc<MappedFile>,
    description: Description,
}

impl Hnsw {
    pub fn open(file: Arc<MappedFile>, stride: usize) -> Result<Self> {
        let description: Description = file.description()?;
        if description.shape.origin.len() != stride
            || !file.holds(description.codes)
            || !(1..=MOST_LINKS).contains(&(description.shape.links as usize))
            || description.layers.len() > 32 / LAYER_BITS + 1
        {
            return Err(file.out_of_bounds());
        }
        Ok(Self { file, description })
    }

    /// The expected nanoseconds of a search for `k` rows that reads this many codes.
    pub fn cost(rows_read: f64, k: usize) -> f64 {
        2000.0 + 25.0 * rows_read + 200.0 * k as f64
    }

    fn words(&self, layer: usize, node: u32) -> Result<&[u32]> {
        self.file.slice(self.description.layers[layer], self.description.shape.words(layer, node))
    }
}

impl Graph for Hnsw {
    fn nodes(&self) -> usize {
        self.description.codes.count::<i8>() / self.description.shape.origin.len()
    }

    #[inline]
    fn links(&self, layer: usize, node: u32) -> Result<&[u32]> {
        Ok(Shape::links_in(layer, self.words(layer, node)?))
    }

    #[inline]
    fn expect(&self, layer: usize, node: u32) {
        self.file.prefetch::<u32>(
            self.description.layers[layer],
            self.description.shape.words(layer, node),
        );
    }

    #[inline]
    fn distances(&self, query: &[i16], nodes: &[u32], out: &mut [i32]) -> Result<()> {
        Kernels::best().distances(
            query,
            self.file.picked(self.description.codes, query.len(), nodes)?,
            nodes,
            out,
        );
        Ok(())
    }
}
