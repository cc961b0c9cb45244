//! A vector's coordinates along the few directions in which some rows vary most.
//!
//! The directions are orthonormal, so two *sketches* are never further apart than their vectors. That
//! holds for any such directions, and a few steps of subspace iteration come near enough to the
//! principal components, at a cost that is only linear in the number of axes.

use crate::models::data::Embeddings;
use crate::stats::dot;
use crate::stats::lanes::{Lanes, dots, tiles, with_simd};

/// The coordinates of a sketch.
pub(super) const SKETCH: usize = 16;

/// About how many rows choose the directions.
const SAMPLE_ROWS: usize = 512;

const ITERATIONS: usize = 4;

pub(super) struct Sketcher {
    /// That of the rows. It is taken from a vector first, which keeps the round-off small.
    pub mean: Vec<f32>,
    /// One tile, with a lane for each.
    directions: Vec<Lanes<SKETCH>>,
}

impl Sketcher {
    pub fn new(rows: Embeddings) -> Self {
        let dimension = rows.dimension;
        let step = (rows.count() / SAMPLE_ROWS).max(1);
        let picked: Vec<usize> = (0..rows.count()).step_by(step).collect();
        let mut sample = rows.pick(&picked);

        let mut mean = vec![0.0; dimension];
        for vector in sample.chunks(dimension) {
            for (mean, axis) in mean.iter_mut().zip(vector) {
                *mean += axis / picked.len() as f32;
            }
        }
        for (axis, mean) in sample.iter_mut().zip(mean.iter().cycle()) {
            *axis -= mean;
        }

        // Start from some of the rows. Each step multiplies the directions by the covariance.
        let first = (0..SKETCH).map(|nth| nth * picked.len() / SKETCH * dimension);
        let first = first.map(|start| sample.get(start..start + dimension).unwrap_or_default());
        let mut directions = orthonormal(&tiles(first, dimension, 0.0));
        for _ in 0..ITERATIONS {
            let mut products = vec![Lanes([0.0; SKETCH]); dimension];
            for vector in sample.chunks(dimension) {
                let sketch = dots(&directions, vector);
                for (Lanes(sums), axis) in products.iter_mut().zip(vector) {
                    *sums = std::array::from_fn(|lane| sums[lane] + axis * sketch[lane]);
                }
            }
            directions = orthonormal(&products);
        }
        Self { mean, directions }
    }

    /// That of a vector. `centred` is room for as many numbers as it has.
    #[inline(always)]
    pub fn sketch(&self, vector: &[f32], centred: &mut [f32]) -> [f32; SKETCH] {
        for ((centred, axis), mean) in centred.iter_mut().zip(vector).zip(&self.mean) {
            *centred = axis - mean;
        }
        dots(&self.directions, centred)
    }

    /// That of each row.
    pub fn sketches(&self, rows: Embeddings) -> Vec<[f32; SKETCH]> {
        let mut sketches = Vec::with_capacity(rows.count());
        let mut centred = vec![0.0; rows.dimension];
        with_simd(
            #[inline(always)]
            || {
                for vector in rows.axes.chunks(rows.dimension) {
                    sketches.push(self.sketch(vector, &mut centred));
                }
            },
        );
        sketches
    }
}

/// The vectors of a tile after Gram-Schmidt. One that depends on those before it becomes 0.
fn orthonormal(tile: &[Lanes<SKETCH>]) -> Vec<Lanes<SKETCH>> {
    let mut result = vec![Lanes([0.0; SKETCH]); tile.len()];
    let mut basis: Vec<Vec<f64>> = Vec::new();
    for lane in 0..SKETCH {
        let mut vector: Vec<f64> = tile.iter().map(|axis| axis.0[lane].into()).collect();
        let length_before = dot(&vector, &vector).sqrt();

        // The second round removes what round-off left in the first.
        for other in basis.iter().chain(&basis) {
            let along = dot(&vector, other);
            for (axis, other) in vector.iter_mut().zip(other) {
                *axis -= along * other;
            }
        }

        let length = dot(&vector, &vector).sqrt();
        if length > 1e-6 * length_before {
            for (lanes, axis) in result.iter_mut().zip(&mut vector) {
                *axis /= length;
                lanes.0[lane] = *axis as f32;
            }
            basis.push(vector);
        }
    }
    result
}
