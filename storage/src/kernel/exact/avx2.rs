//! The kernels for AVX2.
//!
//! A register holds four of the twin's eight lanes in double precision, or half a line of a panel.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Codes, Line, PACK, Product, by_row, row_groups};
use crate::kernel::sized;

#[target_feature(enable = "avx2")]
pub fn products<const AXES: usize>(
    product: Product,
    weights: &[f64],
    codes: Codes,
    picks: &[u32],
    out: &mut [f64],
) {
    let weights = sized::<AXES, _>(weights);
    match codes {
        Codes::Wide(codes) => by_row(product, weights, codes, picks, out, |weights, row| {
            sums(weights, row, |codes: [i16; 4]| {
                _mm256_cvtepi32_pd(_mm_cvtepi16_epi32(_mm_cvtsi64_si128(cast(codes))))
            })
        }),
        Codes::Lattice(codes) => by_row(product, weights, codes, picks, out, |weights, row| {
            sums(weights, row, |codes: [i8; 4]| {
                let codes = _mm256_cvtepi32_pd(_mm_cvtepi8_epi32(_mm_cvtsi32_si128(cast(codes))));
                _mm256_mul_pd(codes, _mm256_andnot_pd(_mm256_set1_pd(-0.0), codes))
            })
        }),
    }
}

/// A row's dot product and its squared length, given the values of four codes.
#[inline]
#[target_feature(enable = "avx2")]
fn sums<T: Copy>(
    weights: &[[f64; 32]],
    row: &[[T; 32]],
    values: impl Fn([T; 4]) -> __m256d,
) -> [f64; 2] {
    let mut dots = [_mm256_setzero_pd(); 2];
    let mut squares = [_mm256_setzero_pd(); 2];
    for (weights, codes) in weights.iter().zip(row) {
        let weights = weights.as_chunks::<4>().0;
        let codes = codes.as_chunks::<4>().0;
        for four in 0..8 {
            let half = four % 2;
            let values = values(codes[four]);
            dots[half] = _mm256_add_pd(dots[half], _mm256_mul_pd(values, cast(weights[four])));
            squares[half] = _mm256_add_pd(squares[half], _mm256_mul_pd(values, values));
        }
    }

    // Neighbouring lanes are added, and the two kinds of sum take turns from here on.
    totals(_mm256_hadd_pd(dots[0], squares[0]), _mm256_hadd_pd(dots[1], squares[1]))
}

/// The total of the even lanes of both, and that of the odd ones.
#[inline]
#[target_feature(enable = "avx2")]
pub fn totals(low: __m256d, high: __m256d) -> [f64; 2] {
    let both = _mm256_add_pd(low, high);
    cast(_mm_add_pd(_mm256_castpd256_pd128(both), _mm256_extractf128_pd::<1>(both)))
}

#[target_feature(enable = "avx2")]
pub fn scores<const AXES: usize>(
    panel: &[Line],
    rows: &[i16],
    factors: &[f32],
    out: &mut [[f32; PACK]],
) -> [f32; PACK] {
    let panel = if AXES == 0 { panel } else { &panel[..AXES / 2] };
    let groups = row_groups::<4>(rows, panel.len()).zip(factors.as_chunks::<4>().0);

    let mut greatest = [_mm256_set1_ps(f32::NEG_INFINITY); 2];
    for ((rows, factors), out) in groups.zip(out.as_chunks_mut::<4>().0) {
        // A lane for each query, so no lanes need adding up. The rows share each load of a line.
        let mut dots = [[_mm256_setzero_si256(); 2]; 4];
        for (pair, &line) in panel.iter().enumerate() {
            for (dots, row) in dots.iter_mut().zip(rows) {
                let axes = _mm256_set1_epi32(cast(row[pair]));
                for (dots, queries) in dots.iter_mut().zip(cast::<_, [__m256i; 2]>(line)) {
                    *dots = _mm256_add_epi32(*dots, _mm256_madd_epi16(queries, axes));
                }
            }
        }

        for row in 0..4 {
            for (half, out) in out[row].as_chunks_mut::<8>().0.iter_mut().enumerate() {
                let dots = _mm256_cvtepi32_ps(dots[row][half]);
                let scores = _mm256_mul_ps(dots, _mm256_set1_ps(factors[row]));
                greatest[half] = _mm256_max_ps(scores, greatest[half]);
                *out = cast(scores);
            }
        }
    }
    cast(greatest)
}
