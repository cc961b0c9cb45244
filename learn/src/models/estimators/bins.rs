//! Quantises the training rows to a byte an axis: the bin that the value is in, of up to 256 that
//! hold like numbers of rows. A split is then a choice among the bins' edges. Forests and
//! boosting share them.

use std::array;
use std::hint::select_unpredictable;

use rayon::prelude::*;

use super::balance::ClassWeights;
use crate::models::data::{Embeddings, TargetKind};

pub(super) const BINS: usize = 256;

/// The most rows that place the edges.
const EDGE_ROWS: usize = 16_384;

/// In bytes. A row of 64 axes is one cache line.
const CACHE_LINE: usize = 64;

/// The rows that one thread quantises at a time.
const CHUNK_ROWS: usize = 64;

/// The values whose bins are searched for together.
const SEARCHES: usize = 8;

/// The largest value of each of an axis's bins. Unused bins have infinity.
pub(super) type Edges = [f32; BINS];

/// Binned rows, with each row's bins together. That suits growing a tree.
pub(crate) struct BinnedRows {
    bytes: Vec<u8>,
    /// Where the rows start in `bytes`, which is at a cache line.
    start: usize,
    pub(super) rows: usize,
    /// Those of each axis.
    pub(super) edges: Vec<Edges>,
}

/// Binned rows, with each axis's bins together. That suits running rows through a tree.
pub(super) struct BinnedColumns {
    /// For each axis in turn, the bin of each row.
    bins: Vec<u8>,
    rows: usize,
}

/// Binned rows, with one target's value in each.
pub(crate) struct LabelledRows<'a> {
    pub(super) binned: &'a BinnedRows,
    pub(super) kind: TargetKind,
    pub(super) values: &'a [f64],
    pub(super) weights: ClassWeights,
}

impl BinnedRows {
    pub fn new(embeddings: Embeddings, rows: &[usize]) -> Self {
        let dimension = embeddings.dimension;
        let sample: Vec<usize> =
            rows.iter().copied().step_by(rows.len().div_ceil(EDGE_ROWS)).collect();
        let sample = embeddings.pick(&sample);
        let edges_of_axis =
            |axis: usize| bin_edges(sample.iter().copied().skip(axis).step_by(dimension).collect());
        let edges: Vec<_> = (0..dimension).into_par_iter().map(edges_of_axis).collect();

        let mut bytes = vec![0_u8; rows.len() * dimension + CACHE_LINE];
        let start = bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        bytes[start..][..rows.len() * dimension]
            .par_chunks_mut(CHUNK_ROWS * dimension)
            .zip(rows.par_chunks(CHUNK_ROWS))
            .for_each(|(out, rows)| quantise(&embeddings.pick(rows), &edges, out));
        Self { bytes, start, rows: rows.len(), edges }
    }

    pub fn labelled<'a>(&'a self, kind: TargetKind, values: &'a [f64]) -> LabelledRows<'a> {
        LabelledRows { binned: self, kind, values, weights: ClassWeights::default() }
    }

    pub(super) fn dimension(&self) -> usize {
        self.edges.len()
    }

    /// Each row's bins, end to end.
    pub(super) fn bins(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    /// Writes the bins of some rows, end to end. A loop that does nothing else has many rows on their
    /// way from memory at once.
    #[inline]
    pub(super) fn pick(&self, rows: impl Iterator<Item = usize>, picked: &mut Vec<u8>) {
        let dimension = self.dimension();
        picked.clear();
        for row in rows {
            picked.extend_from_slice(&self.bins()[row * dimension..][..dimension]);
        }
    }

    /// How many bins an axis has.
    pub(super) fn bins_used(&self, axis: usize) -> usize {
        self.edges[axis].partition_point(|&edge| edge < f32::INFINITY) + 1
    }
}

impl BinnedColumns {
    /// Quantises a batch of vectors, by the edges of other rows.
    pub fn new(vectors: Embeddings, edges: &[Edges]) -> Self {
        let Embeddings { axes, dimension } = vectors;
        let rows = vectors.count();

        // The last searches of an axis may write past its rows, into those of the next.
        let mut bins = vec![0; rows * dimension + SEARCHES];
        for (axis, edges) in edges.iter().enumerate() {
            let (groups, _) = bins[axis * rows..].as_chunks_mut::<SEARCHES>();
            for (out, vectors) in groups.iter_mut().zip(axes.chunks(SEARCHES * dimension)) {
                let values = values_on_axis(vectors, dimension, axis);
                *out = find_bins(edges, values).map(|bin| bin as u8);
            }
        }
        Self { bins, rows }
    }

    /// Some rows that are already binned.
    pub fn of(binned: &BinnedRows, rows: &[usize]) -> Self {
        let dimension = binned.dimension();
        let mut bins = vec![0; rows.len() * dimension];
        let mut picked = Vec::new();
        for (first, chunk) in (0..).step_by(CHUNK_ROWS).zip(rows.chunks(CHUNK_ROWS)) {
            binned.pick(chunk.iter().copied(), &mut picked);
            for (axis, column) in bins.chunks_exact_mut(rows.len()).enumerate() {
                for (bin, row) in column[first..].iter_mut().zip(picked.chunks_exact(dimension)) {
                    *bin = row[axis];
                }
            }
        }
        Self { bins, rows: rows.len() }
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        self.rows
    }

    /// The bins of the rows on one axis.
    #[inline]
    pub fn column(&self, axis: usize) -> &[u8] {
        &self.bins[axis * self.rows..][..self.rows]
    }
}

/// Edges halfway between distinct values: between every two if they are few, else at quantiles.
fn bin_edges(values: Vec<f32>) -> Edges {
    // Integers sort about twice as fast. Flipping a negative float's lower bits puts it in order.
    let flip = |bits: i32| bits ^ ((bits >> 31) as u32 >> 1) as i32;
    let mut keys: Vec<i32> = values.into_iter().map(|value| flip(value.to_bits() as i32)).collect();
    keys.sort_unstable();
    let values: Vec<f32> = keys.into_iter().map(|key| f32::from_bits(flip(key) as u32)).collect();

    let rises: Vec<usize> =
        (1..values.len()).filter(|&row| values[row - 1] < values[row]).collect();

    let mut edges = [f32::INFINITY; BINS];
    let mut bin = 0;
    let mut bin_start = 0;
    for &row in &rises {
        // A bin is full once it has its share of the rows that the bins before it left.
        let is_full = (row - bin_start) * (BINS - bin) >= values.len() - bin_start;
        if bin < BINS - 1 && (rises.len() < BINS || is_full) {
            // The midpoint of adjacent floats may round up to the higher one.
            let middle = values[row - 1].midpoint(values[row]);
            edges[bin] = if middle < values[row] { middle } else { values[row - 1] };
            bin += 1;
            bin_start = row;
        }
    }
    edges
}

/// Writes the bin of each value of some vectors.
fn quantise(vectors: &[f32], edges: &[Edges], out: &mut [u8]) {
    let dimension = edges.len();
    let stride = SEARCHES * dimension;

    // An axis at a time keeps its edges in the nearest cache.
    for (axis, edges) in edges.iter().enumerate() {
        for (vectors, out) in vectors.chunks(stride).zip(out.chunks_mut(stride)) {
            let values = values_on_axis(vectors, dimension, axis);
            for (row, bin) in out.chunks_exact_mut(dimension).zip(find_bins(edges, values)) {
                row[axis] = bin as u8;
            }
        }
    }
}

/// Those of the first few vectors, with zeros if there are fewer.
#[inline]
fn values_on_axis(vectors: &[f32], dimension: usize, axis: usize) -> [f32; SEARCHES] {
    array::from_fn(|row| vectors.get(row * dimension + axis).copied().unwrap_or(0.0))
}

/// Binary searches in step and without branches, so that they overlap.
#[inline]
fn find_bins(edges: &Edges, values: [f32; SEARCHES]) -> [usize; SEARCHES] {
    let mut bins = [0; SEARCHES];
    for step in (0..BINS.ilog2()).rev().map(|power| 1 << power) {
        for (bin, value) in bins.iter_mut().zip(values) {
            // The remainder changes nothing, but spares a bounds check.
            let is_above = edges[(*bin + step - 1) % BINS] < value;
            *bin = select_unpredictable(is_above, *bin + step, *bin);
        }
    }
    bins
}
