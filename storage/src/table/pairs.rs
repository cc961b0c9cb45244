//! The cosines of pairs of stored vectors, computed on their codes.
//!
//! The sums are of integers, so they are exact, and the same on every processor.

use super::Table;
use crate::kernel::{Codes, extend_mapped, prefetch_past, vectorised};
use crate::vectors::{square, stride};
use crate::{BLOCK, Error, Result};

/// How many codes fill a cache line, and how many ahead they are prefetched.
const LINE: usize = 32;
const AHEAD: usize = 1024;

impl Table {
    /// The cosine of each pair of rows. A pair is a position in this table and one in `other`,
    /// which may be the same table.
    pub fn pair_cosines(&self, other: &Self, pairs: &[[usize; 2]]) -> Result<Vec<f64>> {
        if self.dimension() != other.dimension() || self.dimension() == 0 {
            let name = &self.info().name;
            return Err(Error::Invalid(format!("{name} has no embedding like that of its pair")));
        }
        let stride = stride(self.dimension());

        // Pairs whose rows follow each other within a block, on both sides, are read together.
        let follows = |last: usize, next: usize| next == last + 1 && !next.is_multiple_of(BLOCK);
        let runs = pairs.chunk_by(|a, b| follows(a[0], b[0]) && follows(a[1], b[1]));

        let mut cosines = Vec::with_capacity(pairs.len());
        let mut left_room = Vec::new();
        let mut right_room = Vec::new();
        for run in runs {
            let (left, left_row) = self.data.locate(run[0][0]);
            let (right, right_row) = other.data.locate(run[0][1]);
            let lefts = widened(left.codes(left_row..left_row + run.len())?, &mut left_room);
            let rights = widened(right.codes(right_row..right_row + run.len())?, &mut right_room);

            vectorised(
                #[inline(always)]
                || {
                    let rows = lefts.chunks_exact(stride).zip(rights.chunks_exact(stride));
                    for (left, right) in rows {
                        for line in 0..stride / LINE {
                            prefetch_past(left, AHEAD + line * LINE);
                            prefetch_past(right, AHEAD + line * LINE);
                        }
                        cosines.push(cosine(left, right));
                    }
                },
            );
        }
        Ok(cosines)
    }
}

/// Codes that are proportional to their axes. Those of the lattice are written to `room`.
fn widened<'a>(codes: Codes<'a>, room: &'a mut Vec<i16>) -> &'a [i16] {
    match codes {
        Codes::Wide(codes) => codes,
        Codes::Lattice(codes) => {
            room.clear();
            extend_mapped(room, codes, square);
            room
        }
    }
}

#[inline(always)]
fn cosine(left: &[i16], right: &[i16]) -> f64 {
    // Two products fit in 32 bits, which halves the sums that need 64.
    let product = |a: &[i16; 2], b: &[i16; 2]| {
        let first = i32::from(a[0]) * i32::from(b[0]);
        i64::from(first.wrapping_add(i32::from(a[1]) * i32::from(b[1])))
    };

    let mut dot = 0;
    let mut left_squares = 0;
    let mut right_squares = 0;
    for (left, right) in left.as_chunks::<2>().0.iter().zip(right.as_chunks::<2>().0) {
        dot += product(left, right);
        left_squares += product(left, left);
        right_squares += product(right, right);
    }
    dot as f64 / (left_squares as f64 * right_squares as f64).sqrt()
}
