//! What each kernel computes, in plain Rust.

use bytemuck::cast;

use super::{Codes, Line, PACK, Product, by_row, row_groups};
use crate::vectors::square;

pub fn products(product: Product, weights: &[f64], codes: Codes, picks: &[u32], out: &mut [f64]) {
    match codes {
        Codes::Wide(codes) => by_row(product, weights, codes, picks, out, |weights, row| {
            sums(weights, row, |code| code)
        }),
        Codes::Lattice(codes) => {
            by_row(product, weights, codes, picks, out, |weights, row| sums(weights, row, square))
        }
    }
}

/// A row's dot product and its squared length. Each of eight lanes adds every eighth axis.
#[inline]
fn sums<T: Copy>(weights: &[[f64; 32]], row: &[[T; 32]], value: impl Fn(T) -> i16) -> [f64; 2] {
    let weights = weights.as_flattened().as_chunks::<8>().0;
    let row = row.as_flattened().as_chunks::<8>().0;

    let mut dots = [0.0; 8];
    let mut squares = [0.0; 8];
    for (weights, codes) in weights.iter().zip(row) {
        for lane in 0..8 {
            let value = f64::from(value(codes[lane]));
            dots[lane] += value * weights[lane];
            squares[lane] += value * value;
        }
    }
    [dots, squares].map(|[a, b, c, d, e, f, g, h]| ((a + b) + (e + f)) + ((c + d) + (g + h)))
}

pub fn scores(
    panel: &[Line],
    rows: &[i16],
    factors: &[f32],
    out: &mut [[f32; PACK]],
) -> [f32; PACK] {
    let mut greatest = [f32::NEG_INFINITY; PACK];
    for (([row], factor), out) in row_groups(rows, panel.len()).zip(factors).zip(out) {
        let mut dots = [0_i32; PACK];
        for (&line, &[first, second]) in panel.iter().zip(row) {
            for (dot, axes) in dots.iter_mut().zip(cast::<_, [[i16; 2]; PACK]>(line)) {
                *dot = dot.wrapping_add(i32::from(axes[0]) * i32::from(first));
                *dot = dot.wrapping_add(i32::from(axes[1]) * i32::from(second));
            }
        }

        for query in 0..PACK {
            out[query] = dots[query] as f32 * factor;
            greatest[query] = greatest[query].max(out[query]);
        }
    }
    greatest
}
