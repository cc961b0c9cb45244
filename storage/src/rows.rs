//! Ways to name some of a table's rows.
//!
//! A row's **position** counts through the table's segments, each padded to whole blocks.
//! Positions mean something only within one snapshot. A [`Block`] is a mask over 256 consecutive
//! positions, a [`Selection`] is a set of rows made of blocks, and [`RowList`] is a list, which
//! keeps the order that it is given.

use std::ops::Range;
use std::sync::OnceLock;

use arrow::buffer::BooleanBuffer;
use arrow::util::bit_chunk_iterator::BitChunks;

use crate::occupancy::OccupancyCache;

/// Rows in a block, the unit of statistics and of scanning.
pub const BLOCK: usize = 256;

/// A bit for each row of a block.
pub(crate) type Mask = [u64; BLOCK / 64];

/// Some of the rows of one block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Block {
    /// Its first position, divided by [`BLOCK`].
    pub(crate) index: usize,
    pub(crate) mask: Mask,
}

impl Block {
    /// How many rows.
    pub fn count(&self) -> usize {
        self.mask.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.mask == Mask::default()
    }

    /// Keeps the rows that another mask over the same block has too.
    pub fn intersect(&mut self, other: &Self) {
        for (word, other) in self.mask.iter_mut().zip(other.mask) {
            *word &= other;
        }
    }

    /// The position of the block's row at `offset`, if it is one of these.
    pub fn position(&self, offset: usize) -> Option<usize> {
        (self.mask[offset / 64] >> (offset % 64) & 1 == 1).then_some(self.index * BLOCK + offset)
    }

    /// Keeps each row for which `keep`, called once a row in order, says so.
    pub fn retain(&mut self, mut keep: impl FnMut() -> bool) {
        for word in &mut self.mask {
            let mut kept = 0;
            for bit in set_bits(*word) {
                kept |= u64::from(keep()) << bit;
            }
            *word = kept;
        }
    }

    /// Keeps the rows of some blocks whose bits are set, given a bit for each row in order.
    pub fn retain_all(blocks: &mut [Self], keep: &BooleanBuffer) {
        let mut used = 0;
        for word in blocks.iter_mut().flat_map(|block| &mut block.mask) {
            let count = word.count_ones() as usize;
            let verdicts = BitChunks::new(keep.values(), keep.offset() + used, count)
                .iter_padded()
                .next()
                .unwrap_or(0);
            used += count;

            if *word == u64::MAX {
                *word = verdicts;
                continue;
            }
            // The nth verdict belongs to the nth bit that is set.
            let mut kept = 0;
            for (nth, bit) in set_bits(*word).enumerate() {
                kept |= (verdicts >> nth & 1) << bit;
            }
            *word = kept;
        }
    }

    /// Appends the rows' offsets within the block.
    pub(crate) fn offsets(&self, out: &mut Vec<u32>) {
        for (start, &word) in (0..).step_by(64).zip(&self.mask) {
            match word {
                u64::MAX => out.extend(start..start + 64),
                _ => out.extend(set_bits(word).map(|bit| start + bit)),
            }
        }
    }
}

/// The numbers of the bits that are set, lowest first.
fn set_bits(mut word: u64) -> impl Iterator<Item = u32> {
    (0..word.count_ones()).map(move |_| {
        let bit = word.trailing_zeros();
        word &= word - 1;
        bit
    })
}

/// A set of rows, such as those that pass a filter.
///
/// Searches remember here what they learn of the set, so one that is kept gets faster with use.
pub struct Selection {
    /// In order, and none of them empty.
    blocks: Vec<Block>,
    count: usize,
    /// A mask for every block from the first to the last, made when a search first needs it.
    bitmap: OnceLock<Vec<Mask>>,
    pub(crate) occupancy: OccupancyCache,
}

impl Selection {
    /// The rows of these blocks, in which no block may come twice.
    pub fn new(mut blocks: Vec<Block>) -> Self {
        blocks.retain(|block| !block.is_empty());
        blocks.sort_by_key(|block| block.index);
        let count = blocks.iter().map(Block::count).sum();
        Self { blocks, count, bitmap: OnceLock::new(), occupancy: OccupancyCache::default() }
    }

    /// The rows at these positions.
    pub fn at(mut positions: Vec<usize>) -> Self {
        positions.sort_unstable();
        let mut blocks = Vec::new();
        for in_block in positions.chunk_by(|a, b| a / BLOCK == b / BLOCK) {
            let mut mask = Mask::default();
            for position in in_block {
                mask[position % BLOCK / 64] |= 1 << (position % 64);
            }
            blocks.push(Block { index: in_block[0] / BLOCK, mask });
        }
        Self::new(blocks)
    }

    /// How many rows.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The blocks that hold any of the rows, in order.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The blocks within a range of positions.
    pub(crate) fn within(&self, positions: Range<usize>) -> &[Block] {
        let find = |position| self.blocks.partition_point(|block| block.index * BLOCK < position);
        &self.blocks[find(positions.start)..find(positions.end)]
    }

    /// A quick test of whether a position is in the set.
    pub(crate) fn membership(&self) -> impl Fn(usize) -> bool + Sync {
        let first = self.blocks.first().map_or(0, |block| block.index);
        let bitmap = self.bitmap.get_or_init(|| {
            let span = self.blocks.last().map_or(0, |last| last.index + 1 - first);
            let mut bitmap = vec![Mask::default(); span];
            for block in &self.blocks {
                bitmap[block.index - first] = block.mask;
            }
            bitmap
        });

        let words = bitmap.as_flattened();
        move |position| {
            // A position before the first block wraps round, and so is out of range too.
            let word = words.get((position / 64).wrapping_sub(first * BLOCK / 64));
            word.is_some_and(|word| word >> (position % 64) & 1 == 1)
        }
    }
}

/// The offsets of all of a block's rows, which a [`RowList`] lends out and does not copy.
static WHOLE_BLOCK: [u32; BLOCK] = {
    let mut offsets = [0; BLOCK];
    let mut offset = 0;
    while offset < BLOCK {
        offsets[offset] = offset as u32;
        offset += 1;
    }
    offsets
};

/// Whether a run of a [`RowList`] is known to be a whole block in order, and so can be read as one
/// slice.
#[inline]
pub(crate) fn is_whole_block(offsets: &[u32]) -> bool {
    std::ptr::eq(offsets, WHOLE_BLOCK.as_slice())
}

/// From the least of a run's offsets to the greatest.
pub(crate) fn span(offsets: &[u32]) -> Range<usize> {
    if is_whole_block(offsets) {
        return 0..BLOCK;
    }
    let least = offsets.iter().copied().min().unwrap_or(0) as usize;
    least..offsets.iter().copied().max().map_or(0, |greatest| greatest as usize + 1)
}

/// A list of rows to read, in any order.
#[derive(Debug, Clone, Default)]
pub struct RowList {
    /// A block, and the end in `offsets` of a run of its rows; or `None` for all of them.
    runs: Vec<(usize, Option<usize>)>,
    offsets: Vec<u32>,
    count: usize,
}

impl RowList {
    /// The rows of these blocks.
    pub fn of(blocks: &[Block]) -> Self {
        let mut rows = Self::default();
        rows.runs.reserve(blocks.len());
        for block in blocks.iter().filter(|block| !block.is_empty()) {
            if block.mask == [u64::MAX; _] {
                rows.runs.push((block.index, None));
                rows.count += BLOCK;
            } else {
                block.offsets(&mut rows.offsets);
                rows.runs.push((block.index, Some(rows.offsets.len())));
            }
        }
        rows.count += rows.offsets.len();
        rows
    }

    /// The rows at these positions.
    pub fn at(positions: impl IntoIterator<Item = usize>) -> Self {
        let mut rows = Self::default();
        for position in positions {
            rows.offsets.push((position % BLOCK) as u32);
            // A row in the same block as the one before it lengthens that run.
            rows.runs.pop_if(|&mut (block, _)| block == position / BLOCK);
            rows.runs.push((position / BLOCK, Some(rows.offsets.len())));
        }
        rows.count = rows.offsets.len();
        rows
    }

    /// How many rows.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Each row's position.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.runs().flat_map(|(block, offsets)| {
            offsets.iter().map(move |&offset| block * BLOCK + offset as usize)
        })
    }

    /// Runs of rows that share a block: the block, and the offsets within it.
    pub(crate) fn runs(&self) -> impl Iterator<Item = (usize, &[u32])> {
        let mut start = 0;
        self.runs.iter().map(move |&(block, end)| {
            let Some(end) = end else { return (block, WHOLE_BLOCK.as_slice()) };
            let offsets = &self.offsets[start..end];
            start = end;
            (block, offsets)
        })
    }
}
