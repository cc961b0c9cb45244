//! The HNSW index: a graph of near neighbours in layers, over 8-bit codes.
//!
//! A node is a row's offset. Every 16th offset is also in the layer above, so that a node's links
//! in any layer are found by division, and the upper layers spread evenly over years and places.
//! Rows with the same codes make one node, which keeps copies from crowding out other links.
//!
//! A layer is an array with a fixed number of words for each node, so the graph is searched
//! straight from the map. `walk` is the best-first walk that `build` and `search` share, and
//! `beam` keeps its nodes in order.

mod beam;
mod build;
mod quantise;
mod search;
mod trial;
mod walk;
mod widen;

use std::ops::Range;
use std::sync::Arc;

use rkyv::{Archive, Deserialize, Serialize};

pub(super) use self::build::{BuildParams, build};
use self::walk::{EntryPoint, Graph, Layer, MAX_LINKS};
use crate::Result;
use crate::calibration::SearchEffort;
use crate::file::{ArrayLocation, MappedFile};
use crate::kernel::FINE;
use crate::matrix::Matrix;
use crate::vectors::round;

/// Marks an unused link, and the end of a chain of copies.
const NO_NODE: u32 = u32::MAX;

/// The bits of an offset that must be zero for each layer that it rises.
const LAYER_BITS: usize = 4;

/// How vectors become codes, and how many links a node has.
#[derive(Debug, Clone, Archive, Serialize, Deserialize)]
struct GraphShape {
    /// The middle of each axis's range.
    origin: Vec<f32>,
    /// What one unit of a code stands for, on every axis.
    step: f32,
    /// Links in an upper layer. The lowest has twice as many words, the last naming the next copy.
    links: u32,
}

#[derive(Debug, Archive, Serialize, Deserialize)]
struct HnswDescription {
    shape: GraphShape,
    /// A row of codes for each offset.
    codes: ArrayLocation,
    /// From the lowest up; none if there are no rows.
    layers: Vec<ArrayLocation>,
    /// The node of the top layer that walks start from.
    entry: u32,
}

impl GraphShape {
    /// The length of a row of codes.
    #[inline]
    fn stride(&self) -> usize {
        self.origin.len()
    }

    /// How many words each node of a layer has.
    #[inline]
    fn width(&self, layer: usize) -> usize {
        if layer == 0 { 2 * self.links as usize } else { self.links as usize }
    }

    /// Where a node's words lie in a layer.
    #[inline]
    fn words(&self, layer: usize, node: u32) -> Range<usize> {
        let start = (node as usize >> (LAYER_BITS * layer)) * self.width(layer);
        start..start + self.width(layer)
    }

    /// The distance that one unit of a query stands for.
    fn unit(&self) -> f32 {
        self.step / f32::from(FINE)
    }

    /// Makes a query of a unit vector.
    fn encode_query(&self, direction: &[f64], out: &mut Vec<i16>) {
        let scale = self.unit().recip();
        let axes = direction.iter().zip(&self.origin);
        out.clear();
        out.extend(axes.map(|(&axis, origin)| round((axis as f32 - origin) * scale) as i16));
    }
}

/// Makes a query of a node's codes, to measure its distance from other nodes.
#[inline]
fn codes_as_query(codes: &[i8], out: &mut Vec<i16>) {
    out.clear();
    out.extend(codes.iter().map(|&code| i16::from(code) * FINE));
}

/// The highest layer that a node may be in.
fn level(node: u32) -> usize {
    node.trailing_zeros() as usize / LAYER_BITS
}

pub(super) struct Hnsw {
    file: Arc<MappedFile>,
    description: HnswDescription,
}

impl Hnsw {
    /// The effort at which trials look for the truth.
    pub const MAX_EFFORT: SearchEffort = [0.35, 0.0];

    pub fn open(file: Arc<MappedFile>, stride: usize) -> Result<Self> {
        let description: HnswDescription = file.description()?;
        // Walks divide by the stride, size their memory by the codes and the links, and shift by
        // the layer.
        if description.shape.stride() != stride
            || !file.holds(description.codes)
            || !(1..=MAX_LINKS).contains(&(description.shape.links as usize))
            || description.layers.len() > 32 / LAYER_BITS + 1
        {
            return Err(file.out_of_bounds());
        }
        Ok(Self { file, description })
    }

    /// The expected nanoseconds of a search for `k` rows that reads this many codes.
    pub fn cost(rows_read: f64, k: usize) -> f64 {
        2000.0 + 20.0 * rows_read + 200.0 * k as f64
    }

    /// Nothing if there are no rows.
    fn entry_point(&self) -> Option<EntryPoint> {
        let layer = self.description.layers.len().checked_sub(1)?;
        Some(EntryPoint { node: self.description.entry, layer })
    }

    /// How many offsets it has room for.
    fn nodes(&self) -> usize {
        self.description.codes.count::<i8>() / self.description.shape.stride()
    }

    /// Calls `visit` with a node's row, and with the rows that have the same codes.
    #[inline]
    fn for_each_copy(&self, lowest: &Layer, node: u32, mut visit: impl FnMut(u32)) -> Result<()> {
        let mut row = node;
        while row != NO_NODE {
            visit(row);
            // Each copy must be later than the one before, so that no chain can loop.
            row = match lowest.words.row(row as usize)?.last() {
                Some(&next) if next > row => next,
                _ => return Err(self.file.out_of_bounds()),
            };
        }
        Ok(())
    }
}

impl Graph for Hnsw {
    #[inline]
    fn codes(&self) -> Result<Matrix<'_, i8>> {
        Matrix::in_file(&self.file, self.description.codes, self.description.shape.stride())
    }

    #[inline]
    fn layer(&self, number: usize) -> Result<Layer<'_>> {
        // A graph without rows has no layers.
        let location = self.description.layers.get(number).copied().unwrap_or_default();
        let words = Matrix::in_file(&self.file, location, self.description.shape.width(number))?;
        Ok(Layer { number, words })
    }
}
