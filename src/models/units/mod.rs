//! Spatial units: the sets of sites that are left out together, and resampled together.
//!
//! Nearby rows are near copies, so a unit's border should run where there are no sites. A plain
//! grid ignores that, and cuts fields and cities in two. Here the grid is only the last resort:
//!
//! 1. Rows are counted in small cells. All the rest works on that [`Census`], which shards can add
//!    up, and which stays small however many rows there are.
//! 2. Cells nearer than half a block are linked. A linked set under three blocks wide is a
//!    *cluster*, and is one unit.
//! 3. A wider set is cut into blocks, but each small patch in it goes whole to one block.
//! 4. If that makes too few units, the block is halved, unless that would break up clusters.

mod grid;
mod linkage;
mod partition;

use std::collections::BTreeMap;

use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

use self::grid::BLOCK;
pub(crate) use self::partition::Partition;
use super::Blocks;
use super::folds::sum_by_key;
use crate::geo::Point;

/// How many rows to train on lie in each occupied block of a grid, by its key. Held-out rows
/// occupy a block, but do not count.
#[derive(Default, Archive, Serialize, Deserialize)]
pub(crate) struct Census(Vec<(u64, u64)>);

impl Census {
    pub fn new(grid: Blocks, points: &[Point], is_held_out: impl Fn(usize) -> bool + Sync) -> Self {
        const CHUNK: usize = 1 << 16;
        let count_chunk = |(chunk, points): (usize, &[Point])| {
            let rows = (chunk * CHUNK..).zip(points);
            Self::total(rows.map(|(row, &point)| (grid.key(point), u64::from(!is_held_out(row)))))
        };
        let chunks: Vec<Self> = points.par_chunks(CHUNK).enumerate().map(count_chunk).collect();
        Self::merged(chunks)
    }

    pub fn merged(parts: Vec<Self>) -> Self {
        Self::total(parts.into_iter().flat_map(|part| part.0))
    }

    fn total(counts: impl Iterator<Item = (u64, u64)>) -> Self {
        Self(sum_by_key(counts))
    }
}

/// Which unit any point is in.
#[derive(Clone, Archive, Serialize, Deserialize)]
pub(crate) struct SpatialUnits {
    blocks: Blocks,
    /// The blocks that are not simply units of their own, by their keys.
    irregular: BTreeMap<u64, IrregularBlock>,
}

#[derive(Clone, Archive, Serialize, Deserialize)]
struct IrregularBlock {
    /// The unit of most of its occupied cells, and so of any new site in it.
    unit: u64,
    /// Its cells that are in other units.
    other_cells: BTreeMap<u64, u64>,
}

impl SpatialUnits {
    /// Each block is a unit.
    pub fn grid(blocks: Blocks) -> Self {
        Self { blocks, irregular: BTreeMap::new() }
    }

    pub fn key(&self, point: Point) -> u64 {
        let block = self.blocks.key(point);
        let Some(irregular) = self.irregular.get(&block) else { return block };
        let cell = self.blocks.divided(BLOCK).key(point);
        irregular.other_cells.get(&cell).copied().unwrap_or(irregular.unit)
    }

    pub fn keys(&self, points: &[Point]) -> Vec<u64> {
        points.par_iter().map(|&point| self.key(point)).collect()
    }
}
