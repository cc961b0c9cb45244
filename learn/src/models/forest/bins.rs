//! Training rows at a byte an axis: the bin, of up to 256 with like numbers of rows, that it is in.

use rayon::prelude::*;

use crate::models::Embeddings;

pub(super) const BINS: usize = 256;

/// The most rows that place the edges.
const EDGE_ROWS: usize = 16_384;

/// A row of 64 axes is one cache line.
const LINE: usize = 64;

/// The values whose bins are looked for together.
const TOGETHER: usize = 8;

pub struct Binned {
    bytes: Vec<u8>,
    /// Where the rows start, which is at a cache line.
    start: usize,
    pub(super) rows: usize,
    /// For each axis, the largest value of each bin. Unused bins have infinity.
    pub(super) edges: Vec<[f32; BINS]>,
}

impl Binned {
    pub fn new(embeddings: Embeddings, rows: &[usize]) -> Self {
        let dimension = embeddings.dimension;
        let some = embeddings
            .pick(&Vec::from_iter(rows.iter().copied().step_by(rows.len().div_ceil(EDGE_ROWS))));
        let of_axis =
            |axis: usize| edges(some.iter().copied().skip(axis).step_by(dimension).collect());
        let edges: Vec<_> = (0..dimension).into_par_iter().map(of_axis).collect();
        let mut bytes = vec![0_u8; rows.len() * dimension + LINE];
        let start = bytes.as_ptr().addr().wrapping_neg() % LINE;
        let chunks = bytes[start..][..rows.len() * dimension]
            .par_chunks_mut(64 * dimension)
            .zip(rows.par_chunks(64));
        chunks.for_each(|(out, rows)| {
            let vectors = embeddings.pick(rows);
            // An axis at a time keeps its edges in the nearest cache.
            for (axis, edges) in edges.iter().enumerate() {
                for (vectors, out) in
                    vectors.chunks(TOGETHER * dimension).zip(out.chunks_mut(TOGETHER * dimension))
                {
                    let values = std::array::from_fn(|row| {
                        vectors.get(row * dimension + axis).copied().unwrap_or(0.0)
                    });
                    out.chunks_exact_mut(dimension)
                        .zip(bins(edges, values))
                        .for_each(|(out, bin)| out[axis] = bin as u8);
                }
            }
        });
        Self { bytes, start, rows: rows.len(), edges }
    }

    /// Each row's bins, end to end.
    pub(super) fn bins(&self) -> &[u8] {
        &self.bytes[self.start..]
    }
}

/// Edges halfway between distinct values: between every two if they are few, else at quantiles.
fn edges(mut values: Vec<f32>) -> [f32; BINS] {
    values.sort_unstable_by(f32::total_cmp);
    let changes = Vec::from_iter((1..values.len()).filter(|&row| values[row - 1] < values[row]));
    let (mut edges, mut count, mut last) = ([f32::INFINITY; BINS], 0, 0);
    for &row in &changes {
        if count < BINS - 1
            && (changes.len() < BINS || (row - last) * (BINS - count) >= values.len() - last)
        {
            let middle = values[row - 1].midpoint(values[row]);
            edges[count] = if middle < values[row] { middle } else { values[row - 1] };
            (count, last) = (count + 1, row);
        }
    }
    edges
}

/// Binary searches in step and without branches, so that they overlap.
#[inline]
fn bins(edges: &[f32; BINS], values: [f32; TOGETHER]) -> [usize; TOGETHER] {
    let mut bins = [0; TOGETHER];
    for step in (0..BINS.ilog2()).rev().map(|power| 1 << power) {
        for (bin, value) in bins.iter_mut().zip(values) {
            *bin = std::hint::select_unpredictable(
                edges[(*bin + step - 1) % BINS] < value,
                *bin + step,
                *bin,
            );
        }
    }
    bins
}
