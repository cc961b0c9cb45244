//! The kernels for AVX-512 with VNNI.
//!
//! A register holds the twin's eight lanes in double precision, or a whole line of a panel.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Codes, Line, PACK, Product, ROW_GROUP, avx2, by_row, row_groups};
use crate::kernel::sized;

#[target_feature(enable = "avx512bw,avx512dq")]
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
            sums(weights, row, |codes: [i16; 8]| {
                _mm512_cvtepi64_pd(_mm512_cvtepi16_epi64(cast(codes)))
            })
        }),
        Codes::Lattice(codes) => by_row(product, weights, codes, picks, out, |weights, row| {
            sums(weights, row, |codes: [i8; 8]| {
                let codes = _mm512_cvtepi8_epi64(_mm_cvtsi64_si128(cast(codes)));
                let codes = _mm512_cvtepi64_pd(codes);
                _mm512_mul_pd(codes, _mm512_abs_pd(codes))
            })
        }),
    }
}

/// A row's dot product and its squared length, given the values of eight codes.
#[inline]
#[target_feature(enable = "avx512bw,avx512dq")]
fn sums<T: Copy>(
    weights: &[[f64; 32]],
    row: &[[T; 32]],
    values: impl Fn([T; 8]) -> __m512d,
) -> [f64; 2] {
    let mut dots = _mm512_setzero_pd();
    let mut squares = _mm512_setzero_pd();
    for (weights, codes) in weights.iter().zip(row) {
        for (&weights, &codes) in weights.as_chunks::<8>().0.iter().zip(codes.as_chunks().0) {
            let values = values(codes);
            dots = _mm512_add_pd(dots, _mm512_mul_pd(values, cast(weights)));
            // These are whole numbers under 2^53, so fusing the steps changes no bit.
            squares = _mm512_fmadd_pd(values, values, squares);
        }
    }

    // Neighbouring lanes are added, and the two kinds of sum take turns from here on.
    let pairs = _mm512_add_pd(_mm512_unpacklo_pd(dots, squares), _mm512_unpackhi_pd(dots, squares));
    avx2::totals(_mm512_castpd512_pd256(pairs), _mm512_extractf64x4_pd::<1>(pairs))
}

#[target_feature(enable = "avx512bw,avx512vnni")]
pub fn scores<const AXES: usize>(
    panel: &[Line],
    rows: &[i16],
    factors: &[f32],
    out: &mut [[f32; PACK]],
) -> [f32; PACK] {
    let panel = if AXES == 0 { panel } else { &panel[..AXES / 2] };
    let groups = row_groups::<ROW_GROUP>(rows, panel.len()).zip(factors.as_chunks::<ROW_GROUP>().0);

    let mut greatest = _mm512_set1_ps(f32::NEG_INFINITY);
    for ((rows, factors), out) in groups.zip(out.as_chunks_mut::<ROW_GROUP>().0) {
        // A lane for each query, so no lanes need adding up. The rows share each load of a line.
        let mut dots = [_mm512_setzero_si512(); ROW_GROUP];
        for (pair, &line) in panel.iter().enumerate() {
            for (dots, row) in dots.iter_mut().zip(rows) {
                *dots = _mm512_dpwssd_epi32(*dots, cast(line), _mm512_set1_epi32(cast(row[pair])));
            }
        }

        for row in 0..ROW_GROUP {
            let scores = _mm512_mul_ps(_mm512_cvtepi32_ps(dots[row]), _mm512_set1_ps(factors[row]));
            greatest = _mm512_max_ps(scores, greatest);
            out[row] = cast(scores);
        }
    }
    cast(greatest)
}
