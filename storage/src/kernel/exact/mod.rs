//! The kernels that compare queries with a segment's own codes, beside [`Kernels::dots`].
//!
//! [`Kernels::products`] works in double precision, and gives the figures that users see. Sums of
//! floats depend on their order, so every set adds in the twin's. [`Kernels::scores`] is a matrix
//! product in integers, which screens rows for many queries at once.
//!
//! On Arm the twins run.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod panel;
mod scalar;
#[cfg(test)]
mod tests;

pub use self::panel::{PANEL, WeightPanel};
use super::{Codes, InstructionSet, Kernels, Line, PACK, is_dense, prefetch_beyond};

/// [`Kernels::scores`] takes a multiple of this many rows.
pub const ROW_GROUP: usize = 8;

/// How many rows' cosines are finished together, so that the roots and divisions vectorise.
const FINISHED_TOGETHER: usize = 64;

/// What [`Kernels::products`] gives for a row.
#[derive(Clone, Copy, PartialEq)]
pub enum Product {
    /// Its dot product with the weights.
    Dot,
    /// That, divided by the row's length, and [rounded](round_cosine).
    Cosine,
}

/// Calls a kernel for this set, compiled for 64 axes or for any number.
macro_rules! dispatch {
    ($set:expr, $axes:expr, $kernel:ident($($argument:expr),*)) => {
        match ($set, $axes) {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: only `available` makes this set, once it has detected the features.
            (InstructionSet::Avx2, 64) => unsafe { avx2::$kernel::<64>($($argument),*) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            (InstructionSet::Avx2, _) => unsafe { avx2::$kernel::<0>($($argument),*) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            (InstructionSet::Avx512, 64) => unsafe { avx512::$kernel::<64>($($argument),*) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            (InstructionSet::Avx512, _) => unsafe { avx512::$kernel::<0>($($argument),*) },
            #[cfg(target_arch = "aarch64")]
            (InstructionSet::Neon, _) => scalar::$kernel($($argument),*),
            (InstructionSet::Scalar, _) => scalar::$kernel($($argument),*),
        }
    };
}

impl Kernels {
    /// A product of the weights with each of the picked rows, in double precision.
    #[inline]
    pub fn products(
        self,
        product: Product,
        weights: &[f64],
        codes: Codes,
        picks: &[u32],
        out: &mut [f64],
    ) {
        assert!(weights.len().is_multiple_of(32) && picks.len() == out.len());
        dispatch!(self.0, weights.len(), products(product, weights, codes, picks, out))
    }

    /// Whether [`scores`](Self::scores) is quicker here than [`dots`](Self::dots) for each query.
    pub fn has_quick_scores(self) -> bool {
        cfg!(target_arch = "x86_64") && self.0 != InstructionSet::Scalar
    }

    /// Each row's dot product with each of 16 queries, modulo 2^32, times the row's factor. Returns
    /// each query's greatest.
    ///
    /// The queries are a **panel**: a line for each pair of axes, in which each query has a word.
    #[inline]
    pub fn scores(
        self,
        panel: &[Line],
        rows: &[i16],
        factors: &[f32],
        out: &mut [[f32; PACK]],
    ) -> [f32; PACK] {
        let axes = 2 * panel.len();
        assert!(factors.len().is_multiple_of(ROW_GROUP) && factors.len() == out.len());
        assert_eq!(rows.len(), factors.len() * axes);
        dispatch!(self.0, axes, scores(panel, rows, factors, out))
    }
}

/// Twelve places hide round-off, so that a vector's cosine with itself is exactly 1.
#[inline(always)]
pub fn round_cosine(cosine: f64) -> f64 {
    (cosine * 1e12).round() / 1e12
}

/// Makes each picked row's product from `sums`, which gives its dot product with the weights and
/// its squared length. Both come in chunks of 32 axes.
#[inline(always)]
fn by_row<T>(
    product: Product,
    weights: &[f64],
    codes: &[T],
    picks: &[u32],
    out: &mut [f64],
    sums: impl Fn(&[[f64; 32]], &[[T; 32]]) -> [f64; 2],
) {
    let is_dense = is_dense(picks, weights.len(), codes.len());
    let weights = weights.as_chunks::<32>().0;
    let codes = codes.as_chunks::<32>().0;

    let mut squares = [0.0; FINISHED_TOGETHER];
    for (picks, out) in picks.chunks(FINISHED_TOGETHER).zip(out.chunks_mut(FINISHED_TOGETHER)) {
        for ((&pick, out), squares) in picks.iter().zip(&mut *out).zip(&mut squares) {
            let row = &codes[pick as usize * weights.len()..][..weights.len()];
            if is_dense {
                prefetch_beyond(row);
            }
            [*out, *squares] = sums(weights, row);
        }

        if product == Product::Cosine {
            for (out, squares) in out.iter_mut().zip(&squares) {
                *out = round_cosine(*out / squares.sqrt());
            }
        }
    }
}

/// Rows `N` at a time, each as so many pairs of axes.
#[inline(always)]
fn row_groups<const N: usize>(
    rows: &[i16],
    pairs: usize,
) -> impl Iterator<Item = [&[[i16; 2]]; N]> {
    let groups = rows.as_chunks::<2>().0.chunks_exact(N * pairs);
    groups.map(move |group| std::array::from_fn(|row| &group[row * pairs..][..pairs]))
}
