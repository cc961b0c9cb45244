//! Encodes one node of an IVF index: its centre, then its members in packs of 16.
//!
//! A pack is laid out so that a kernel works on all its members at once. Each of its lines holds
//! one word of each member: 8 axes at 4 bits, or the member's step, bias or label.

use super::{MIDDLE, centre_lines, lines_per_pack};
use crate::index::kmeans::{mean, squared_distance};
use crate::kernel::{Line, PACK, PACK_TAIL};
use crate::vectors::{peak, round};

/// Allows for the error of the estimated distance to a centre, even where all its rows are equal.
const MIN_RADIUS: f32 = 0.01;

/// Where a node's rows lie. The radius is a typical distance from the centre, and not the greatest.
pub(super) struct Ball {
    pub centre: Vec<f32>,
    radius: f32,
}

impl Ball {
    pub fn around<'a>(points: impl Iterator<Item = &'a [f32]> + Clone, stride: usize) -> Self {
        let centre = mean(points.clone(), stride);

        // The fourth power gives more say to a few outlying rows than the usual second.
        let mut sum = 0.0;
        let mut count = 0.0;
        for point in points {
            sum += squared_distance(point, &centre).powi(2);
            count += 1.0;
        }
        Self { centre, radius: (sum / f32::max(count, 1.0)).powf(0.25).max(MIN_RADIUS) }
    }
}

/// A node ready to be written.
pub(super) struct EncodedNode {
    pub lines: Vec<Line>,
    pub members: usize,
    pub ball: Ball,
}

impl EncodedNode {
    /// A group or the root. Its members are its children's centres, labelled with their radii.
    pub fn parent<'a>(ball: Ball, children: impl ExactSizeIterator<Item = &'a Ball>) -> Self {
        Self::new(ball, children.map(|child| (&child.centre[..], child.radius.to_bits())))
    }

    /// A node whose members are these points, each with its label.
    pub fn new<'a>(ball: Ball, members: impl ExactSizeIterator<Item = (&'a [f32], u32)>) -> Self {
        let centre = &ball.centre;
        let count = members.len();
        let pack_lines = lines_per_pack(centre.len());
        let mut lines: Vec<Line> =
            Vec::with_capacity(centre_lines(centre.len()) + count.div_ceil(PACK) * pack_lines);
        lines.extend(bytemuck::cast_slice::<f32, Line>(centre));

        let mut residual = vec![0.0; centre.len()];
        let mut codes = vec![0_u8; centre.len()];
        for (member, (point, label)) in members.enumerate() {
            if member % PACK == 0 {
                lines.extend(std::iter::repeat_n([0; PACK], pack_lines - PACK_TAIL));
                // An infinite bias keeps the padding of the last pack out of every result.
                lines.extend([[0; PACK], [f32::INFINITY.to_bits(); PACK], [0; PACK]]);
            }

            for (difference, (value, centre)) in residual.iter_mut().zip(point.iter().zip(centre)) {
                *difference = value - centre;
            }
            let step = quantise(&residual, &mut codes);
            let bias = squared_distance(point, centre) + 2.0 * step * dot_in_steps(&codes, centre);

            let code_words = codes.as_chunks::<8>().0.iter().map(|&eight| into_word(eight));
            let words = code_words.chain([step.to_bits(), bias.to_bits(), label]);
            let pack_start = lines.len() - pack_lines;
            for (line, word) in lines[pack_start..].iter_mut().zip(words) {
                line[member % PACK] = word;
            }
        }
        Self { lines, members: count, ball }
    }
}

/// Writes a residual's 4-bit codes, and returns their step.
#[inline]
fn quantise(residual: &[f32], codes: &mut [u8]) -> f32 {
    // The finest step at which the largest axis still rounds to a code from 0 to 15.
    let step = (peak(residual) / (MIDDLE + 0.49)).max(1e-12);
    for (code, value) in codes.iter_mut().zip(residual) {
        *code = round(value / step + MIDDLE) as u8;
    }
    step
}

/// The dot product of the centre with the residual that some codes stand for, over their step.
#[inline]
fn dot_in_steps(codes: &[u8], centre: &[f32]) -> f32 {
    let mut sums = [0.0; 8];
    for (codes, centre) in codes.as_chunks::<8>().0.iter().zip(centre.as_chunks::<8>().0) {
        for lane in 0..8 {
            sums[lane] += (f32::from(codes[lane]) - MIDDLE) * centre[lane];
        }
    }
    sums.iter().sum()
}

/// Puts codes 0 to 3 in the low halves of four bytes, and codes 4 to 7 in the high halves.
#[inline]
fn into_word(codes: [u8; 8]) -> u32 {
    let bytes = u64::from_le_bytes(codes);
    (bytes | bytes >> 28) as u32
}
