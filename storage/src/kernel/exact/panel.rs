//! Dot products with several vectors of weights at once, as a classifier's scores are.
//!
//! Each vector has a lane, so a row is decoded once, and no lanes need adding up. The terms are
//! added in the order of [`Kernels::products`](super::Kernels::products), which gives the same bits.

use std::hint::black_box;

use super::{Codes, is_dense, prefetch_beyond};
use crate::kernel::vectorised;
use crate::vectors::square;

/// The most vectors in a panel.
pub const PANEL: usize = 8;

/// The rows that are decoded before any is multiplied, so that no load waits for its store.
const DECODED_TOGETHER: usize = 16;

/// One axis's weight in each vector. It starts at a cache line, so that no load straddles two.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Weights([f64; PANEL]);

/// Up to [`PANEL`] vectors of weights, laid out axis by axis.
pub struct WeightPanel(Vec<Weights>);

impl WeightPanel {
    /// The vectors are of one length, which is a multiple of 32.
    pub fn new(vectors: &[Vec<f64>]) -> Self {
        let mut axes = vec![Weights([0.0; PANEL]); vectors[0].len()];
        for (lane, vector) in vectors.iter().enumerate() {
            for (axis, &weight) in axes.iter_mut().zip(vector) {
                axis.0[lane] = weight;
            }
        }
        Self(axes)
    }

    /// Each picked row's dot product with each vector.
    pub fn dots(&self, codes: Codes, picks: &[u32], out: &mut [[f64; PANEL]]) {
        vectorised(
            #[inline(always)]
            || match codes {
                Codes::Wide(codes) => self.by_row(codes, picks, out, |code| code),
                Codes::Lattice(codes) => self.by_row(codes, picks, out, square),
            },
        )
    }

    #[inline(always)]
    fn by_row<T: Copy>(
        &self,
        codes: &[T],
        picks: &[u32],
        out: &mut [[f64; PANEL]],
        value: impl Fn(T) -> i16,
    ) {
        let axes = self.0.len();
        let is_dense = is_dense(picks, axes, codes.len());
        let mut decoded = vec![0.0; DECODED_TOGETHER * axes];
        for (picks, out) in picks.chunks(DECODED_TOGETHER).zip(out.chunks_mut(DECODED_TOGETHER)) {
            for (&pick, values) in picks.iter().zip(decoded.chunks_exact_mut(axes)) {
                let row = &codes[pick as usize * axes..][..axes];
                if is_dense {
                    prefetch_beyond(row);
                }
                let runs = values.as_chunks_mut::<32>().0.iter_mut().zip(row.as_chunks::<32>().0);
                for (values, codes) in runs {
                    for axis in 0..32 {
                        values[axis] = f64::from(value(codes[axis]));
                    }
                    black_box(());
                }
            }
            for (out, values) in out.iter_mut().zip(decoded.chunks_exact(axes)) {
                *out = self.dots_of_row(values);
            }
        }
    }

    /// Each of eight sums has every eighth axis. They are written out, and `black_box` ends each
    /// turn, or the compiler would vectorise across the axes and spend its time gathering.
    #[inline(always)]
    fn dots_of_row(&self, values: &[f64]) -> [f64; PANEL] {
        let [mut a, mut b, mut c, mut d, mut e, mut f, mut g, mut h] = [[0.0; PANEL]; 8];
        for (weights, values) in self.0.as_chunks::<8>().0.iter().zip(values.as_chunks::<8>().0) {
            add(&mut a, weights[0], values[0]);
            add(&mut b, weights[1], values[1]);
            add(&mut c, weights[2], values[2]);
            add(&mut d, weights[3], values[3]);
            add(&mut e, weights[4], values[4]);
            add(&mut f, weights[5], values[5]);
            add(&mut g, weights[6], values[6]);
            add(&mut h, weights[7], values[7]);
            black_box(());
        }

        let mut dots = [0.0; PANEL];
        for i in 0..PANEL {
            dots[i] = ((a[i] + b[i]) + (e[i] + f[i])) + ((c[i] + d[i]) + (g[i] + h[i]));
        }
        dots
    }
}

#[inline(always)]
fn add(sums: &mut [f64; PANEL], Weights(weights): Weights, value: f64) {
    for lane in 0..PANEL {
        sums[lane] += value * weights[lane];
    }
}
