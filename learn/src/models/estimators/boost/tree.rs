//! A boosted tree, and how a block of rows goes through it.
//!
//! A tree is the list of its splits, in the order that they were made. Every row starts in leaf 0,
//! and split n moves some of the rows of one leaf to leaf n + 1. The bins are held by axis,
//! so a split is the same few operations on each byte of two arrays, with no branch and no lookup.
//! The compiler does those for many rows at once.

use rkyv::{Archive, Deserialize, Serialize};

use crate::models::estimators::bins::BinnedColumns;

/// The rows that go through a tree together, whose leaves stay in the nearest cache.
const BLOCK_ROWS: usize = 2048;

/// A leaf's index is a byte.
pub(super) const MAX_LEAVES: usize = 256;

#[derive(Archive, Serialize, Deserialize)]
pub(super) struct Tree {
    /// Which of the target's outputs it adds to.
    pub output: u32,
    pub splits: Vec<Split>,
    /// What each leaf adds.
    pub values: Vec<f32>,
}

/// The rows of `leaf` whose bin on `axis` is `first_bin` or above go to a further leaf.
#[derive(Clone, Copy, Archive, Serialize, Deserialize)]
pub(super) struct Split {
    pub axis: u32,
    pub leaf: u8,
    pub first_bin: u8,
}

impl Tree {
    /// Calls `update` with each row's entry in `column`, and the entry of its leaf in `by_leaf`.
    #[inline]
    pub fn apply(
        &self,
        rows: &BinnedColumns,
        by_leaf: &[f32],
        column: &mut [f32],
        update: impl Fn(f32, f32) -> f32,
    ) {
        // A table with an entry for every byte needs no bounds checks.
        let mut table = [0.0; MAX_LEAVES];
        table[..by_leaf.len()].copy_from_slice(by_leaf);

        for (first_row, entries) in (0..).step_by(BLOCK_ROWS).zip(column.chunks_mut(BLOCK_ROWS)) {
            let mut leaves = [0; BLOCK_ROWS];
            self.find_leaves(rows, first_row, &mut leaves[..entries.len()]);
            for (entry, &leaf) in entries.iter_mut().zip(&leaves) {
                *entry = update(*entry, table[usize::from(leaf)]);
            }
        }
    }

    /// Moves a block of rows from leaf 0 to their own leaves.
    fn find_leaves(&self, rows: &BinnedColumns, first_row: usize, leaves: &mut [u8]) {
        for (index, &Split { axis, leaf, first_bin }) in self.splits.iter().enumerate() {
            let distance = (index + 1) as u8 - leaf;
            let bins = &rows.column(axis as usize)[first_row..];
            for (leaf_of_row, &bin) in leaves.iter_mut().zip(bins) {
                let moves = (*leaf_of_row == leaf) & (bin >= first_bin);
                *leaf_of_row += if moves { distance } else { 0 };
            }
        }
    }
}
