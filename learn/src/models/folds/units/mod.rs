//! Spatial units: the sets of sites that are left out together, and resampled together.
//!
//! Nearby rows are near copies, so a unit's border should run where there are no sites. A plain
//! grid ignores that, and cuts fields and cities in two. Here the grid is only the last resort:
//!
//! 1. Rows are counted in small cells. All the rest works on those counts ([`BlockCounts`]), which
//!    shards can add up, and which stay small however many rows there are.
//! 2. Cells nearer than half a block are linked. A linked set under three blocks wide is a
//!    *cluster*, and is one unit.
//! 3. A wider set is cut into blocks, but each small patch in it goes whole to one block.
//! 4. If that makes too few units, the block is halved, unless that would break up clusters.
//!
//! Rows that lie in polygons are counted at their polygon's centre, so no polygon is divided.

mod grid;
mod linkage;
mod partition;

use std::collections::BTreeMap;

use landql_geo::Point;
use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

use self::grid::CELLS_PER_SIDE;
pub use self::partition::Partition;
use super::blocks::Blocks;
use super::counts::sum_by_key;

/// How many rows to train on lie in each occupied block of a grid, by its key. Held-out rows
/// occupy a block, but do not count.
#[derive(Default, Archive, Serialize, Deserialize)]
pub struct BlockCounts(Vec<(u64, u64)>);

impl BlockCounts {
    /// Counts the rows at some points.
    pub fn new(grid: Blocks, points: &[Point], is_held_out: impl Fn(usize) -> bool + Sync) -> Self {
        const CHUNK_ROWS: usize = 1 << 16;
        let count_chunk = |(chunk, points): (usize, &[Point])| {
            let rows = (chunk * CHUNK_ROWS..).zip(points);
            Self::total(rows.map(|(row, &point)| (grid.key(point), u64::from(!is_held_out(row)))))
        };
        let chunks: Vec<Self> =
            points.par_chunks(CHUNK_ROWS).enumerate().map(count_chunk).collect();
        Self::merged(chunks)
    }

    /// The sum of several counts in the same grid.
    pub fn merged(counts: Vec<Self>) -> Self {
        Self::total(counts.into_iter().flat_map(|counts| counts.0))
    }

    fn total(counts: impl Iterator<Item = (u64, u64)>) -> Self {
        Self(sum_by_key(counts))
    }
}

/// Which unit any point is in.
#[derive(Clone, Archive, Serialize, Deserialize)]
pub struct SpatialUnits {
    blocks: Blocks,
    /// The blocks that are not simply units of their own, by their keys.
    irregular: BTreeMap<u64, IrregularBlock>,
}

#[derive(Clone, Archive, Serialize, Deserialize)]
enum IrregularBlock {
    /// All of it is in this unit.
    Whole(u64),
    /// The unit of each occupied cell.
    Shared(BTreeMap<u64, u64>),
}

impl SpatialUnits {
    /// Each block is a unit.
    pub fn grid(blocks: Blocks) -> Self {
        Self { blocks, irregular: BTreeMap::new() }
    }

    /// The unit of a point.
    pub fn key(&self, point: Point) -> u64 {
        let block = self.blocks.key(point);
        let cells = match self.irregular.get(&block) {
            None => return block,
            Some(IrregularBlock::Whole(unit)) => return *unit,
            Some(IrregularBlock::Shared(cells)) => cells,
        };

        let cell = self.blocks.divided(CELLS_PER_SIDE).key(point);
        if let Some(&unit) = cells.get(&cell) {
            return unit;
        }

        // No row that was counted lay in this cell, so it goes with the nearest that had one.
        let (row, column) = Blocks::position(cell);
        let distance = |other: u64| {
            let (other_row, other_column) = Blocks::position(other);
            (other_row - row).pow(2) + (other_column - column).pow(2)
        };
        cells.iter().min_by_key(|&(&other, _)| distance(other)).map_or(block, |(_, &unit)| unit)
    }

    /// The units round a point. A cluster that was counted from a sample of its rows may reach
    /// into a block in which none of those lay.
    pub fn keys_near(&self, point: Point) -> impl Iterator<Item = u64> {
        let reach = match self.blocks {
            Blocks::Degrees(size) if !self.irregular.is_empty() => size / 4.0,
            _ => 0.0,
        };
        let steps = [0.0, -reach, reach];
        let moved = move |east: f64, north: f64| Point {
            lon: Point::wrap(point.lon + east),
            lat: point.lat + north,
        };
        steps.into_iter().flat_map(move |east| steps.map(|north| self.key(moved(east, north))))
    }

    /// The unit of each of some points.
    pub fn keys(&self, points: &[Point]) -> Vec<u64> {
        points.par_iter().map(|&point| self.key(point)).collect()
    }
}
