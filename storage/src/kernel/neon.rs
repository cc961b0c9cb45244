//! The kernels for Arm's NEON.
//!
//! A register holds 8 axes of a row at 16 bits each, or one word each of four members of a pack.

use std::arch::aarch64::*;

use bytemuck::cast;

use super::{Centroids, Codes, FINE, Line, PACK, PACK_TAIL, Terms, by_fours, sized};

#[target_feature(enable = "neon")]
pub fn dots<const AXES: usize>(query: &[i16], codes: Codes, picks: &[u32], out: &mut [i32]) {
    let query = sized::<AXES, _>(query);
    let widen = |codes: [i8; 8]| vmovl_s8(cast(codes));
    let square = |codes| vmulq_s16(widen(codes), vabsq_s16(widen(codes)));
    match codes {
        Codes::Wide(codes) => by_fours(query, codes, picks, out, |query, rows| {
            dot4(query, rows, |codes, query| (cast(codes), query))
        }),
        Codes::Lattice(codes) => by_fours(query, codes, picks, out, |query, rows| {
            dot4(query, rows, |codes, query| (square(codes), query))
        }),
    }
}

#[target_feature(enable = "neon")]
pub fn distances<const AXES: usize>(query: &[i16], codes: &[i8], picks: &[u32], out: &mut [i32]) {
    let query = sized::<AXES, _>(query);
    let twice = |codes: [i8; 8], query| {
        let apart = vsubq_s16(query, vmulq_s16(vmovl_s8(cast(codes)), vdupq_n_s16(FINE)));
        (apart, apart)
    };
    by_fours(query, codes, picks, out, |query, rows| dot4(query, rows, twice));
}

/// For four rows, the sum of the products of the factors that codes and query give.
#[inline]
#[target_feature(enable = "neon")]
fn dot4<T: Copy>(
    query: &[[i16; 8]],
    rows: [&[[T; 8]]; 4],
    factors: impl Fn([T; 8], int16x8_t) -> (int16x8_t, int16x8_t),
) -> [i32; 4] {
    let mut sums = [vdupq_n_s32(0); 4];
    for (chunk, &query) in query.iter().enumerate() {
        for (sum, row) in sums.iter_mut().zip(rows) {
            let (a, b) = factors(row[chunk], cast(query));
            *sum = vmlal_high_s16(vmlal_s16(*sum, vget_low_s16(a), vget_low_s16(b)), a, b);
        }
    }

    // Adding neighbouring lanes twice leaves each row's total in a lane of its own.
    cast(vpaddq_s32(vpaddq_s32(sums[0], sums[1]), vpaddq_s32(sums[2], sums[3])))
}

#[target_feature(enable = "neon")]
pub fn estimates<const AXES: usize>(
    query: &[i8],
    packs: &[Line],
    terms: Terms,
    out: &mut [f32],
) -> f32 {
    let query = sized::<AXES, _>(query);
    let query = query.as_chunks::<8>().0;
    let lines = query.len();
    let mut least = vdupq_n_f32(f32::INFINITY);
    for (pack, out) in packs.chunks_exact(lines + PACK_TAIL).zip(out.as_chunks_mut::<PACK>().0) {
        let mut dots = [vdupq_n_s32(0); 4];
        for (&query, &line) in query.iter().zip(pack) {
            // Four axes of the query go with the low halves of a word's bytes, and four with the
            // high.
            let [low, high]: [i32; 2] = cast(query);
            let (low, high) =
                (vreinterpretq_s8_s32(vdupq_n_s32(low)), vreinterpretq_s8_s32(vdupq_n_s32(high)));
            for (dots, codes) in dots.iter_mut().zip(cast::<_, [uint8x16_t; 4]>(line)) {
                let lows = vreinterpretq_s8_u8(vandq_u8(codes, vdupq_n_u8(15)));
                let highs = vreinterpretq_s8_u8(vshrq_n_u8::<4>(codes));
                // Products of two members each, at 16 bits. Pairwise sums bring them to one lane a
                // member.
                let first = vmull_s8(vget_low_s8(lows), vget_low_s8(low));
                let first = vmlal_s8(first, vget_low_s8(highs), vget_low_s8(high));
                let second = vmlal_high_s8(vmull_high_s8(lows, low), highs, high);
                *dots = vpadalq_s16(*dots, vpaddq_s16(first, second));
            }
        }

        // The formula of `Terms`, for four members at a time.
        let (steps, biases): ([float32x4_t; 4], [float32x4_t; 4]) =
            (cast(pack[lines]), cast(pack[lines + 1]));
        for (quarter, out) in out.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            let dot = vmulq_n_f32(vcvtq_f32_s32(dots[quarter]), terms.scale);
            let varying = vmulq_f32(steps[quarter], vaddq_f32(dot, vdupq_n_f32(terms.shift)));
            let estimate = vaddq_f32(vaddq_f32(vdupq_n_f32(terms.base), biases[quarter]), varying);
            least = vminnmq_f32(estimate, least);
            *out = cast(estimate);
        }
    }
    vminnmvq_f32(least)
}

/// The twin works on all the points in step, which the compiler can vectorise by itself.
#[target_feature(enable = "neon")]
pub fn nearest<const PAIRS: usize>(points: &[Line], centres: Centroids) -> Line {
    super::scalar::nearest(sized::<PAIRS, _>(points), centres)
}
