//! What each kernel computes, in plain Rust.

use super::{Codes, FINE, Line, PACK, PACK_TAIL, Terms};
use crate::vectors::square;

pub fn dots(query: &[i16], codes: Codes, picks: &[u32], out: &mut [i32]) {
    fn dot<T: Copy>(query: &[i16], row: &[T], value: impl Fn(T) -> i16) -> i32 {
        let products = query
            .iter()
            .zip(&row[..query.len()])
            .map(|(&q, &c)| i32::from(q) * i32::from(value(c)));
        products.fold(0, i32::wrapping_add)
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
        let pairs = query.iter().zip(&codes[pick as usize * query.len()..][..query.len()]);
        let apart = pairs.map(|(&q, &c)| i32::from(q.wrapping_sub(FINE * i16::from(c))));
        *out = apart.fold(0, |sum: i32, apart| sum.wrapping_add(apart * apart));
    }
}

pub fn estimates(query: &[i8], packs: &[Line], terms: Terms, out: &mut [f32]) -> f32 {
    let lines = query.len() / 8;
    for (pack, out) in packs.chunks_exact(lines + PACK_TAIL).zip(out.chunks_exact_mut(PACK)) {
        for (member, out) in out.iter_mut().enumerate() {
            let code =
                |axis: usize| pack[axis / 8][member] >> (axis % 4 * 8 + axis % 8 / 4 * 4) & 15;
            let dot: i32 =
                query.iter().enumerate().map(|(axis, &q)| i32::from(q) * code(axis) as i32).sum();
            let (step, bias) =
                (f32::from_bits(pack[lines][member]), f32::from_bits(pack[lines + 1][member]));
            *out = terms.base + bias + step * (dot as f32 * terms.scale + terms.shift);
        }
    }
    out.iter().copied().fold(f32::INFINITY, f32::min)
}
