//! The kernels for AVX-512 with VNNI.
//!
//! A register holds 32 axes of a row at 16 bits each, or a whole line of a pack. VNNI multiplies
//! narrow lanes and adds the products into 32-bit ones in a single instruction: two of 16 bits
//! with `dpwssd`, and four of 8 bits with `dpbusd`.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Centroids, Codes, FINE, Line, PACK, PACK_TAIL, Terms, avx2, by_fours, sized};

#[target_feature(enable = "avx512bw,avx512vnni")]
pub fn dots<const AXES: usize>(query: &[i16], codes: Codes, picks: &[u32], out: &mut [i32]) {
    let query = sized::<AXES, _>(query);
    let widen = |codes: [i8; 32]| _mm512_cvtepi8_epi16(cast(codes));
    let square = |codes| _mm512_mullo_epi16(widen(codes), _mm512_abs_epi16(widen(codes)));
    match codes {
        Codes::Wide(codes) => by_fours(query, codes, picks, out, |query, rows| {
            dot4(query, rows, |codes, query| (cast(codes), query))
        }),
        Codes::Lattice(codes) => by_fours(query, codes, picks, out, |query, rows| {
            dot4(query, rows, |codes, query| (square(codes), query))
        }),
    }
}

#[target_feature(enable = "avx512bw,avx512vnni")]
pub fn distances<const AXES: usize>(query: &[i16], codes: &[i8], picks: &[u32], out: &mut [i32]) {
    let query = sized::<AXES, _>(query);
    let differences = |codes: [i8; 32], query| {
        let difference = _mm512_sub_epi16(
            query,
            _mm512_mullo_epi16(_mm512_cvtepi8_epi16(cast(codes)), _mm512_set1_epi16(FINE)),
        );
        (difference, difference)
    };
    by_fours(query, codes, picks, out, |query, rows| dot4(query, rows, differences));
}

/// For four rows, the sum of the products of the factors that codes and query give.
#[inline]
#[target_feature(enable = "avx512bw,avx512vnni")]
fn dot4<T: Copy>(
    query: &[[i16; 32]],
    rows: [&[[T; 32]]; 4],
    factors: impl Fn([T; 32], __m512i) -> (__m512i, __m512i),
) -> [i32; 4] {
    let mut sums = [_mm512_setzero_si512(); 4];
    for (chunk, &query) in query.iter().enumerate() {
        for (sum, row) in sums.iter_mut().zip(rows) {
            let (a, b) = factors(row[chunk], cast(query));
            *sum = _mm512_dpwssd_epi32(*sum, a, b);
        }
    }

    let fold =
        |sum| _mm256_add_epi32(_mm512_castsi512_si256(sum), _mm512_extracti64x4_epi64::<1>(sum));
    avx2::totals([fold(sums[0]), fold(sums[1]), fold(sums[2]), fold(sums[3])])
}

#[target_feature(enable = "avx512bw,avx512vnni")]
pub fn estimates<const AXES: usize>(
    query: &[i8],
    packs: &[Line],
    terms: Terms,
    out: &mut [f32],
) -> f32 {
    let query = sized::<AXES, _>(query);
    let nibble = _mm512_set1_epi8(15);
    let query = query.as_chunks::<8>().0;
    let lines = query.len();

    let mut least = _mm512_set1_ps(f32::INFINITY);
    for (pack, out) in packs.chunks_exact(lines + PACK_TAIL).zip(out.as_chunks_mut::<PACK>().0) {
        // A lane for each member. With two sums, neither instruction waits for the other.
        let mut lows = _mm512_setzero_si512();
        let mut highs = _mm512_setzero_si512();
        for (&query, &line) in query.iter().zip(pack) {
            // Four axes of the query go with the low halves of a word's bytes, and four with the
            // high.
            let [low, high]: [i32; 2] = cast(query);
            let codes: __m512i = cast(line);
            let shifted = _mm512_srli_epi16::<4>(codes);
            lows =
                _mm512_dpbusd_epi32(lows, _mm512_and_si512(codes, nibble), _mm512_set1_epi32(low));
            highs = _mm512_dpbusd_epi32(
                highs,
                _mm512_and_si512(shifted, nibble),
                _mm512_set1_epi32(high),
            );
        }

        // The formula of `Terms`. The steps and the biases are the two lines after the codes.
        let dot = _mm512_mul_ps(
            _mm512_cvtepi32_ps(_mm512_add_epi32(lows, highs)),
            _mm512_set1_ps(terms.scale),
        );
        let varying =
            _mm512_mul_ps(cast(pack[lines]), _mm512_add_ps(dot, _mm512_set1_ps(terms.shift)));
        let estimate = _mm512_add_ps(
            _mm512_add_ps(_mm512_set1_ps(terms.base), cast(pack[lines + 1])),
            varying,
        );
        least = _mm512_min_ps(estimate, least);
        *out = cast(estimate);
    }
    _mm512_reduce_min_ps(least)
}

#[target_feature(enable = "avx512bw,avx512vnni")]
pub fn nearest<const PAIRS: usize>(points: &[Line], centres: Centroids) -> Line {
    let points = sized::<PAIRS, _>(points);
    let mut best_scores = _mm512_set1_epi32(i32::MIN);
    let mut nearest = _mm512_set1_epi32(centres.picks[0] as i32);
    for picks in centres.picks.chunks(8) {
        let (ids, rows) = centres.group::<8>(picks, points.len());

        // A lane for each point, so no lanes need adding up. The centres share each load of a line.
        let mut dots = [_mm512_setzero_si512(); 8];
        for (pair, &line) in (0..points.len()).zip(points) {
            for (dots, row) in dots.iter_mut().zip(rows) {
                *dots = _mm512_dpwssd_epi32(*dots, cast(line), _mm512_set1_epi32(cast(row[pair])));
            }
        }

        for (dots, id) in dots.into_iter().zip(ids) {
            let half_square = _mm512_set1_epi32(centres.half_squares[id as usize]);
            let scores = _mm512_sub_epi32(dots, half_square);
            let is_nearer = _mm512_cmpgt_epi32_mask(scores, best_scores);
            nearest = _mm512_mask_set1_epi32(nearest, is_nearer, id as i32);
            best_scores = _mm512_max_epi32(scores, best_scores);
        }
    }
    cast(nearest)
}
