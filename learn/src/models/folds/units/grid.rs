//! Cuts a wide set of cells into blocks, and records where that departs from the plain grid.

use std::collections::BTreeMap;

use super::linkage::{Bounds, Cell, Link, linked_sets};
use super::{BlockCounts, IrregularBlock};
use crate::models::folds::blocks::Blocks;

/// The side of a block, in cells.
pub(super) const CELLS_PER_SIDE: i64 = 16;

/// The cells of the globe, with columns that run on past 180 degrees, so that a cluster which
/// crosses that line is in one piece.
pub(super) struct CellGrid {
    /// How many columns go round the globe.
    columns: i64,
    /// Columns west of this one are moved once round.
    first_column: i64,
}

impl CellGrid {
    /// It starts after the widest stretch of longitudes that has no rows.
    pub fn new(counts: &BlockCounts, block_degrees: f64) -> Self {
        let blocks_round = (360.0 / block_degrees) as i64;
        let block_column = |key| i64::from(Blocks::position(key).1).div_euclid(CELLS_PER_SIDE);
        let mut occupied: Vec<i64> = counts.0.iter().map(|&(key, _)| block_column(key)).collect();
        occupied.dedup();
        occupied.sort_unstable();

        // The first gap to beat is the one across 180 degrees.
        let mut first = occupied.first().copied().unwrap_or(0);
        let mut widest = first + blocks_round - occupied.last().copied().unwrap_or(0);
        for pair in occupied.windows(2) {
            if pair[1] - pair[0] > widest {
                widest = pair[1] - pair[0];
                first = pair[1];
            }
        }
        Self { columns: blocks_round * CELLS_PER_SIDE, first_column: first * CELLS_PER_SIDE }
    }

    /// The cell that has a key.
    pub fn cell(&self, key: u64) -> Cell {
        let (row, column) = Blocks::position(key);
        let column = i64::from(column);
        let moved = if column < self.first_column { self.columns } else { 0 };
        Cell { row: row.into(), column: column + moved, key }
    }

    /// The key of the block that holds a cell.
    fn block(&self, row: i64, column: i64) -> u64 {
        let column = if column >= self.columns / 2 { column - self.columns } else { column };
        Blocks::key_at(
            row.div_euclid(CELLS_PER_SIDE) as i32,
            column.div_euclid(CELLS_PER_SIDE) as i32,
        )
    }

    /// Assigns the cells of a wide set to blocks. A patch under a block wide, by any of `links`,
    /// goes whole to the block that holds its centre.
    pub fn cut(&self, cells: Vec<Cell>, links: &[Link], assigned: &mut Vec<(Cell, u64)>) {
        let Some((&link, shorter_links)) = links.split_first() else {
            assigned.extend(cells.iter().map(|&cell| (cell, self.block(cell.row, cell.column))));
            return;
        };
        for set in linked_sets(cells, link) {
            let bounds = Bounds::of(&set);
            if bounds.width() >= CELLS_PER_SIDE {
                // Shorter links may find gaps in it.
                self.cut(set, shorter_links, assigned);
                continue;
            }
            let block =
                self.block(bounds.south.midpoint(bounds.north), bounds.west.midpoint(bounds.east));
            assigned.extend(set.into_iter().map(|cell| (cell, block)));
        }
    }

    /// Given each cell's unit, the blocks that have a cell in another unit than their own.
    pub fn irregular_blocks(
        &self,
        mut assigned: Vec<(Cell, u64)>,
    ) -> BTreeMap<u64, IrregularBlock> {
        let block_of = |cell: &Cell| self.block(cell.row, cell.column);
        assigned.sort_by_cached_key(|(cell, _)| block_of(cell));

        let mut irregular = BTreeMap::new();
        for cells in assigned.chunk_by(|a, b| block_of(&a.0) == block_of(&b.0)) {
            let block = block_of(&cells[0].0);
            let unit = cells[0].1;
            if cells.iter().any(|&(_, other)| other != unit) {
                let units = cells.iter().map(|&(cell, unit)| (cell.key, unit)).collect();
                irregular.insert(block, IrregularBlock::Shared(units));
            } else if unit != block {
                irregular.insert(block, IrregularBlock::Whole(unit));
            }
        }
        irregular
    }
}
