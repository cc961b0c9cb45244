//! Decodes the embedding of some rows of one block: whole vectors, or one axis of each.

use std::ops::Range;

use super::Segment;
use crate::kernel::{Codes, extend_mapped, prefetch_past, vectorised};
use crate::rows::{is_whole_block, span};
use crate::vectors::StoredVector;
use crate::{BLOCK, Result};

/// The stored vectors of a block, from the first to the last that is to be read.
pub(crate) struct BlockVectors<'a> {
    offsets: &'a [u32],
    /// The least of `offsets`.
    first: usize,
    codes: Codes<'a>,
    stride: usize,
    /// How many codes ahead to prefetch.
    lookahead: usize,
    /// What each row's codes are multiplied by.
    units: Vec<f64>,
}

impl Segment {
    /// The vectors at some offsets within the block that starts at `first_row`.
    pub fn block_vectors<'a>(
        &'a self,
        first_row: usize,
        offsets: &'a [u32],
    ) -> Result<BlockVectors<'a>> {
        let span = span(offsets);
        let rows = first_row + span.start..first_row + span.end;
        let codes = self.codes(rows.clone())?;

        let mut units = Vec::new();
        if self.on_lattice() {
            units.resize(rows.len(), StoredVector::Lattice(&[]).unit(0.0));
        } else {
            let peaks: &[f32] = self.file.slice(self.description.peaks, rows)?;
            extend_mapped(&mut units, peaks, |peak| StoredVector::Scaled(&[]).unit(peak));
        }

        // After a whole block, the next is likely to be read.
        let stride = self.stride;
        let lookahead = if is_whole_block(offsets) { BLOCK * stride } else { 0 };
        Ok(BlockVectors { offsets, first: span.start, codes, stride, lookahead, units })
    }
}

impl BlockVectors<'_> {
    /// Appends some axes, at least one, row after row.
    pub fn append_rows(&self, axes: Range<usize>, out: &mut Vec<f32>) {
        let start = out.len();
        out.resize(start + self.offsets.len() * axes.len(), 0.0);
        let outputs = out[start..].chunks_exact_mut(axes.len());
        vectorised(
            #[inline(always)]
            || {
                for (&offset, out) in self.offsets.iter().zip(outputs) {
                    self.decode(offset, axes.start, out);
                }
            },
        )
    }

    /// Appends one axis of each row.
    pub fn append_axis(&self, axis: usize, out: &mut Vec<f64>) {
        out.extend(self.offsets.iter().map(|&offset| {
            let mut value = [0.0];
            self.decode(offset, axis, &mut value);
            f64::from(value[0])
        }));
    }

    #[inline(always)]
    fn decode(&self, offset: u32, first_axis: usize, out: &mut [f32]) {
        let row = offset as usize - self.first;
        let start = row * self.stride;
        let vector = match self.codes {
            Codes::Wide(codes) => {
                prefetch_past(codes, start + first_axis + self.lookahead);
                StoredVector::Scaled(&codes[start..])
            }
            Codes::Lattice(codes) => {
                prefetch_past(codes, start + first_axis + self.lookahead);
                StoredVector::Lattice(&codes[start..])
            }
        };
        vector.decode(first_axis, self.units[row], out);
    }
}
