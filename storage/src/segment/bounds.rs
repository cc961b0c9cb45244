//! Statistics of a column over a block, and over ever larger runs of blocks.
//!
//! They form a **pyramid**. Level 0 has an entry for each block, each further level has one for
//! every 16 of the level below, and the top has one for the segment.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::BLOCK;

/// How many entries of one level make an entry of the next.
pub(crate) const FANOUT: usize = 16;

/// What a column holds in some rows. No value lies outside `min..=max`, and a value is known
/// exactly only where they are equal.
#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Bounds {
    /// Infinity if all the rows are null.
    pub min: f64,
    /// Minus infinity if all the rows are null.
    pub max: f64,
    /// How many rows are null.
    pub nulls: u32,
    /// How many rows there are, deleted ones included.
    pub rows: u32,
}

impl Bounds {
    /// The bounds of one null.
    pub const NULL: Self = Self { min: f64::INFINITY, max: f64::NEG_INFINITY, nulls: 1, rows: 1 };

    /// From the least value to the greatest, which is empty if all the rows are null.
    #[inline]
    pub fn range(self) -> std::ops::RangeInclusive<f64> {
        self.min..=self.max
    }

    /// The bounds of one float.
    pub fn float(value: f64) -> Self {
        Self { min: value, max: value, nulls: 0, rows: 1 }
    }

    /// The bounds of one integer, which a float may not hold exactly.
    pub fn integer(value: i64) -> Self {
        let near = Self::float(value as f64);
        if value.unsigned_abs() <= 1 << 53 {
            return near;
        }
        Self { min: near.min.next_down(), max: near.max.next_up(), ..near }
    }

    /// The bounds of one text, ranked by its first six bytes.
    pub fn text(value: &str) -> Self {
        // Six bytes are the most that a float holds exactly.
        let mut rank = 0_u64;
        for index in 0..6 {
            rank = rank << 8 | u64::from(value.as_bytes().get(index).copied().unwrap_or(0));
        }
        // Other texts share the rank, so the ends must differ: equal ones claim an exact value.
        Self { max: rank as f64 + 0.5, ..Self::float(rank as f64) }
    }

    /// The bounds of both sets of rows.
    #[inline]
    pub fn merge(self, other: Self) -> Self {
        Self {
            min: if other.min < self.min { other.min } else { self.min },
            max: if other.max > self.max { other.max } else { self.max },
            nulls: self.nulls.saturating_add(other.nulls),
            rows: self.rows.saturating_add(other.rows),
        }
    }
}

/// Where each level lies in the pyramid of so many rows, from the blocks up.
pub(crate) fn levels(rows: usize) -> Vec<Range<usize>> {
    let mut levels = Vec::new();
    let mut level = 0..rows.div_ceil(BLOCK);
    while level.len() > 1 {
        let above = level.end..level.end + level.len().div_ceil(FANOUT);
        levels.push(level);
        level = above;
    }
    levels.push(level);
    levels
}

/// Every level's entries, end to end.
pub(crate) fn pyramid(rows: usize, of_row: impl Fn(usize) -> Bounds) -> Vec<Bounds> {
    let block = |start: usize| (start..rows.min(start + BLOCK)).map(&of_row).reduce(Bounds::merge);
    let mut level: Vec<Bounds> = (0..rows).step_by(BLOCK).filter_map(block).collect();

    let merge = |run: &[Bounds]| run.iter().copied().reduce(Bounds::merge);
    let mut entries = level.clone();
    while level.len() > 1 {
        level = level.chunks(FANOUT).filter_map(merge).collect();
        entries.extend(&level);
    }
    entries
}
