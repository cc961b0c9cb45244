//! What each kernel computes, in plain Rust.

use super::{Centroids, Codes, FINE, Line, PACK, PACK_TAIL, Terms};
use crate::vectors::square;

pub fn dots(query: &[i16], codes: Codes, picks: &[u32], out: &mut [i32]) {
    fn dot<T: Copy>(query: &[i16], row: &[T], value: impl Fn(T) -> i16) -> i32 {
        let mut sum = 0_i32;
        for (&axis, &code) in query.iter().zip(&row[..query.len()]) {
            sum = sum.wrapping_add(i32::from(axis) * i32::from(value(code)));
        }
        sum
    }

    for (&pick, out) in picks.iter().zip(out) {
        let start = pick as usize * query.len();
        *out = match codes {
            Codes::Wide(codes) => dot(query, &codes[start..], |code| code),
            Codes::Lattice(codes) => dot(query, &codes[start..], square),
        };
    }
}

pub fn distances(query: &[i16], codes: &[i8], picks: &[u32], out: &mut [i32]) {
    for (&pick, out) in picks.iter().zip(out) {
        let row = &codes[pick as usize * query.len()..][..query.len()];
        let mut sum = 0_i32;
        for (&axis, &code) in query.iter().zip(row) {
            // The difference wraps at 16 bits, as it does in a SIMD lane.
            let difference = i32::from(axis.wrapping_sub(FINE * i16::from(code)));
            sum = sum.wrapping_add(difference * difference);
        }
        *out = sum;
    }
}

pub fn estimates(query: &[i8], packs: &[Line], terms: Terms, out: &mut [f32]) -> f32 {
    let lines = query.len() / 8;
    for (pack, out) in packs.chunks_exact(lines + PACK_TAIL).zip(out.chunks_exact_mut(PACK)) {
        for (member, out) in out.iter_mut().enumerate() {
            let mut dot = 0;
            for (axis, &value) in query.iter().enumerate() {
                // A word has 8 axes: 0 to 3 in the low halves of its bytes, and 4 to 7 in the high.
                let byte = axis % 4;
                let half = axis % 8 / 4;
                let code = pack[axis / 8][member] >> (8 * byte + 4 * half) & 15;
                dot += i32::from(value) * code as i32;
            }

            let step = f32::from_bits(pack[lines][member]);
            let bias = f32::from_bits(pack[lines + 1][member]);
            *out = terms.base + bias + step * (dot as f32 * terms.scale + terms.shift);
        }
    }
    out.iter().copied().fold(f32::INFINITY, f32::min)
}

pub fn nearest(points: &[Line], centres: Centroids) -> Line {
    let mut best_scores = [i32::MIN; PACK];
    let mut nearest = [centres.picks[0]; PACK];
    for &id in centres.picks {
        let row = &centres.codes[id as usize * points.len()..][..points.len()];
        let mut scores = [centres.half_squares[id as usize].wrapping_neg(); PACK];
        for (line, &[first, second]) in points.iter().zip(row) {
            for (score, &word) in scores.iter_mut().zip(line) {
                let low = i32::from(word as i16) * i32::from(first);
                let high = (word as i32 >> 16) * i32::from(second);
                *score = score.wrapping_add(low).wrapping_add(high);
            }
        }

        for point in 0..PACK {
            if scores[point] > best_scores[point] {
                best_scores[point] = scores[point];
                nearest[point] = id;
            }
        }
    }
    nearest
}
