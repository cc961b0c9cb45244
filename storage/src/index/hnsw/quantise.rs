//! Turns the rows of a new HNSW index into 8-bit codes.
//!
//! One pass finds each axis's range, and a second encodes. Each axis is centred on its own range,
//! but all share one step, so that a distance between codes is proportional to the true one.

use std::ops::Range;

use rayon::prelude::*;

use super::GraphShape;
use crate::kernel::FINE;
use crate::table_data::TableData;
use crate::vectors::{round, stride};
use crate::{BLOCK, Block, Result, RowList, Watch};

/// A finer step could make a squared distance overflow.
const MIN_STEP: f32 = FINE as f32 / 14_000.0;

const CACHE_LINE: usize = 64;

/// The least and the greatest value of an axis.
#[derive(Clone, Copy)]
struct AxisRange {
    low: f32,
    high: f32,
}

impl AxisRange {
    /// Any axis of a unit vector replaces both ends.
    const EMPTY: Self = Self { low: 1.0, high: -1.0 };

    fn include(&mut self, other: Self) {
        self.low = self.low.min(other.low);
        self.high = self.high.max(other.high);
    }
}

/// A row of codes for each offset, with zeros where no live row is.
pub(super) struct CodeTable {
    buffer: Vec<i8>,
    /// Where the codes lie in the buffer. They start on a cache line, so that no row straddles more
    /// lines than it must.
    aligned: Range<usize>,
    stride: usize,
}

impl CodeTable {
    /// Encodes the live rows among some positions.
    pub fn encode(
        table: &TableData,
        positions: &Range<usize>,
        shape: &GraphShape,
        watch: &dyn Watch,
    ) -> Result<Self> {
        let stride = shape.stride();
        let len = positions.len() * stride;
        let mut buffer = vec![0; len + CACHE_LINE];
        let start = buffer.as_ptr().align_offset(CACHE_LINE).min(CACHE_LINE);
        let aligned = start..start + len;

        let step = shape.step;
        let blocks = buffer[aligned.clone()].par_chunks_exact_mut(BLOCK * stride).enumerate();
        blocks.try_for_each(|(index, block_codes)| -> Result<()> {
            let first = positions.start + index * BLOCK;
            let Some(block) = table.live_blocks(first..first + BLOCK).first() else {
                return Ok(());
            };

            let vectors = read_block(table, block, watch)?;
            for (position, vector) in RowList::of(&[*block]).positions().zip(vectors.chunks(stride))
            {
                let codes = &mut block_codes[(position - first) * stride..];
                for (code, (axis, origin)) in codes.iter_mut().zip(vector.iter().zip(&shape.origin))
                {
                    *code = round((axis - origin) / step) as i8;
                }
            }
            Ok(())
        })?;
        Ok(Self { buffer, aligned, stride })
    }

    #[inline]
    pub fn all(&self) -> &[i8] {
        &self.buffer[self.aligned.clone()]
    }

    #[inline]
    pub fn row(&self, offset: u32) -> &[i8] {
        &self.buffer[self.aligned.start + offset as usize * self.stride..][..self.stride]
    }
}

/// A shape with so many links, in whose codes every live row among some positions fits.
pub(super) fn fit_shape(
    table: &TableData,
    positions: &Range<usize>,
    links: u32,
    watch: &dyn Watch,
) -> Result<GraphShape> {
    let stride = stride(table.dimension());
    let empty = || vec![AxisRange::EMPTY; stride];
    let ranges_of_block = |block: &Block| -> Result<Vec<AxisRange>> {
        let mut ranges = empty();
        for vector in read_block(table, block, watch)?.chunks(stride) {
            for (range, &axis) in ranges.iter_mut().zip(vector) {
                range.include(AxisRange { low: axis, high: axis });
            }
        }
        Ok(ranges)
    };
    let merge = |mut ranges: Vec<AxisRange>, others: Vec<AxisRange>| {
        for (range, other) in ranges.iter_mut().zip(others) {
            range.include(other);
        }
        Ok(ranges)
    };
    let blocks = table.live_blocks(positions.clone());
    let ranges = blocks.par_iter().map(ranges_of_block).try_reduce(empty, merge)?;

    // The widest axis takes the codes from -127 to 127.
    let step = ranges.iter().map(|range| (range.high - range.low) / 254.0).fold(MIN_STEP, f32::max);
    let origin = ranges.iter().map(|range| (range.low + range.high) / 2.0).collect();
    Ok(GraphShape { origin, step, links })
}

/// The vectors of a block's rows, at unit length.
fn read_block(table: &TableData, block: &Block, watch: &dyn Watch) -> Result<Vec<f32>> {
    watch.advance(0)?;
    let positions: Vec<usize> = RowList::of(&[*block]).positions().collect();
    table.directions(positions.into_iter())
}
