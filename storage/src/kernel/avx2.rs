//! The kernels for AVX2.
//!
//! A register holds 16 axes of a row at 16 bits each, or one word each of half a pack's members.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Centroids, Codes, FINE, Line, PACK, PACK_TAIL, Terms, by_fours, sized};

#[target_feature(enable = "avx2")]
pub fn dots<const AXES: usize>(query: &[i16], codes: Codes, picks: &[u32], out: &mut [i32]) {
    let query = sized::<AXES, _>(query);
    let widen = |codes: [i8; 16]| _mm256_cvtepi8_epi16(cast(codes));
    let square = |codes| _mm256_mullo_epi16(widen(codes), _mm256_abs_epi16(widen(codes)));
    match codes {
        Codes::Wide(codes) => by_fours(query, codes, picks, out, |query, rows| {
            dot4(query, rows, |codes, query| (cast(codes), query))
        }),
        Codes::Lattice(codes) => by_fours(query, codes, picks, out, |query, rows| {
            dot4(query, rows, |codes, query| (square(codes), query))
        }),
    }
}

#[target_feature(enable = "avx2")]
pub fn distances<const AXES: usize>(query: &[i16], codes: &[i8], picks: &[u32], out: &mut [i32]) {
    let query = sized::<AXES, _>(query);
    let differences = |codes: [i8; 16], query| {
        let difference = _mm256_sub_epi16(
            query,
            _mm256_mullo_epi16(_mm256_cvtepi8_epi16(cast(codes)), _mm256_set1_epi16(FINE)),
        );
        (difference, difference)
    };
    by_fours(query, codes, picks, out, |query, rows| dot4(query, rows, differences));
}

/// For four rows, the sum of the products of the factors that codes and query give.
#[inline]
#[target_feature(enable = "avx2")]
fn dot4<T: Copy>(
    query: &[[i16; 16]],
    rows: [&[[T; 16]]; 4],
    factors: impl Fn([T; 16], __m256i) -> (__m256i, __m256i),
) -> [i32; 4] {
    let mut sums = [_mm256_setzero_si256(); 4];
    for (chunk, &query) in query.iter().enumerate() {
        for (sum, row) in sums.iter_mut().zip(rows) {
            let (a, b) = factors(row[chunk], cast(query));
            // `madd` multiplies 16-bit lanes, and adds neighbouring products into 32-bit ones.
            *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(a, b));
        }
    }
    totals(sums)
}

/// The total of each vector's lanes.
#[inline]
#[target_feature(enable = "avx2")]
pub fn totals([a, b, c, d]: [__m256i; 4]) -> [i32; 4] {
    // Each step interleaves two vectors as it adds, until lane n of both halves belongs to the nth.
    let ab = _mm256_add_epi32(_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
    let cd = _mm256_add_epi32(_mm256_unpacklo_epi32(c, d), _mm256_unpackhi_epi32(c, d));
    let all = _mm256_add_epi32(_mm256_unpacklo_epi64(ab, cd), _mm256_unpackhi_epi64(ab, cd));
    cast(_mm_add_epi32(_mm256_castsi256_si128(all), _mm256_extracti128_si256::<1>(all)))
}

#[target_feature(enable = "avx2")]
pub fn estimates<const AXES: usize>(
    query: &[i8],
    packs: &[Line],
    terms: Terms,
    out: &mut [f32],
) -> f32 {
    let query = sized::<AXES, _>(query);
    let nibble = _mm256_set1_epi8(15);
    let ones = _mm256_set1_epi16(1);
    let query = query.as_chunks::<32>().0;
    let lines = 4 * query.len();

    let mut least = _mm256_set1_ps(f32::INFINITY);
    for (pack, out) in packs.chunks_exact(lines + PACK_TAIL).zip(out.as_chunks_mut::<PACK>().0) {
        let mut dots = [_mm256_setzero_si256(); 2];
        // Over 32 axes a 16-bit lane gains 16 products of at most 15 * 128, which fits.
        for (&query, four) in query.iter().zip(pack.as_chunks::<4>().0) {
            let mut pairs = [_mm256_setzero_si256(); 2];
            for ([low, high], &line) in cast::<_, [[i32; 2]; 4]>(query).into_iter().zip(four) {
                for (pairs, codes) in pairs.iter_mut().zip(cast::<_, [__m256i; 2]>(line)) {
                    // Four axes of the query are repeated for each member. `maddubs` multiplies
                    // bytes, and adds neighbouring products into 16-bit lanes.
                    let shifted = _mm256_srli_epi16::<4>(codes);
                    let low = _mm256_maddubs_epi16(
                        _mm256_and_si256(codes, nibble),
                        _mm256_set1_epi32(low),
                    );
                    let high = _mm256_maddubs_epi16(
                        _mm256_and_si256(shifted, nibble),
                        _mm256_set1_epi32(high),
                    );
                    *pairs = _mm256_add_epi16(*pairs, _mm256_add_epi16(low, high));
                }
            }

            // Multiplying by one adds each member's two 16-bit lanes into its 32-bit one.
            for (dots, pairs) in dots.iter_mut().zip(pairs) {
                *dots = _mm256_add_epi32(*dots, _mm256_madd_epi16(pairs, ones));
            }
        }

        // The formula of `Terms`, for eight members at a time.
        let steps: [__m256; 2] = cast(pack[lines]);
        let biases: [__m256; 2] = cast(pack[lines + 1]);
        for (half, out) in out.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let dot = _mm256_mul_ps(_mm256_cvtepi32_ps(dots[half]), _mm256_set1_ps(terms.scale));
            let varying =
                _mm256_mul_ps(steps[half], _mm256_add_ps(dot, _mm256_set1_ps(terms.shift)));
            let estimate =
                _mm256_add_ps(_mm256_add_ps(_mm256_set1_ps(terms.base), biases[half]), varying);
            least = _mm256_min_ps(estimate, least);
            *out = cast(estimate);
        }
    }
    cast::<_, [f32; 8]>(least).into_iter().fold(f32::INFINITY, |a, b| if b < a { b } else { a })
}

#[target_feature(enable = "avx2")]
pub fn nearest<const PAIRS: usize>(points: &[Line], centres: Centroids) -> Line {
    let points = sized::<PAIRS, _>(points);
    let mut best_scores = [_mm256_set1_epi32(i32::MIN); 2];
    let mut nearest = [_mm256_set1_epi32(centres.picks[0] as i32); 2];
    for picks in centres.picks.chunks(4) {
        let (ids, rows) = centres.group::<4>(picks, points.len());

        // A lane for each point, so no lanes need adding up. The centres share each load of a line.
        let mut dots = [[_mm256_setzero_si256(); 2]; 4];
        for (pair, &line) in (0..points.len()).zip(points) {
            let halves: [__m256i; 2] = cast(line);
            for (dots, row) in dots.iter_mut().zip(rows) {
                let axes = _mm256_set1_epi32(cast(row[pair]));
                dots[0] = _mm256_add_epi32(dots[0], _mm256_madd_epi16(halves[0], axes));
                dots[1] = _mm256_add_epi32(dots[1], _mm256_madd_epi16(halves[1], axes));
            }
        }

        for (dots, id) in dots.into_iter().zip(ids) {
            let half_square = _mm256_set1_epi32(centres.half_squares[id as usize]);
            let id = _mm256_set1_epi32(id as i32);
            for half in 0..2 {
                let scores = _mm256_sub_epi32(dots[half], half_square);
                let is_nearer = _mm256_cmpgt_epi32(scores, best_scores[half]);
                nearest[half] = _mm256_blendv_epi8(nearest[half], id, is_nearer);
                best_scores[half] = _mm256_max_epi32(scores, best_scores[half]);
            }
        }
    }
    cast(nearest)
}
