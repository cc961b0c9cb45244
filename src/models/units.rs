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

use std::collections::BTreeMap;
use std::fmt;

use ahash::AHashMap;
use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

use super::Blocks;
use super::linkage::{Bounds, Cell, Link, linked_sets};
use crate::Result;
use crate::geo::Point;
use crate::stats::{LEAST_UNITS, mix};
use crate::words::{counted, distance};

/// The side of a block, unless it has to shrink, and how often it may be halved.
const USUAL_DEGREES: f64 = 2.0;
const MOST_HALVINGS: i32 = 19;

/// The side of a block, in cells.
const BLOCK: i64 = 16;

const HALF_A_BLOCK: Link = Link { coarsening: 1, reach: 4 };

/// Ever shorter links, by which patches are looked for in a wide set.
const PATCH_LINKS: [Link; 2] = [Link { coarsening: 1, reach: 2 }, Link { coarsening: 0, reach: 1 }];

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
        Self(super::folds::sum_by_key(counts))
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

/// Some rows, divided into spatial units.
pub(crate) struct Partition {
    pub units: SpatialUnits,
    /// Each unit that has rows to train on, and how many.
    pub sizes: Vec<(u64, u64)>,
    /// Those of the units that are clusters. The rest are blocks.
    clusters: Vec<Cluster>,
}

struct Cluster {
    bounds: Bounds,
    rows: u64,
}

impl Partition {
    /// By the blocks that the user has stated, or else into at least `wanted` units if the sites
    /// allow it. `census` counts the rows in a grid.
    pub fn new(
        stated: Option<Blocks>,
        wanted: usize,
        mut census: impl FnMut(Blocks) -> Result<Census>,
    ) -> Result<Self> {
        if let Some(blocks) = stated {
            let mut sizes = census(blocks)?.0;
            sizes.retain(|&(_, rows)| rows > 0);
            return Ok(Self { units: SpatialUnits::grid(blocks), sizes, clusters: Vec::new() });
        }

        let mut halved = |times: i32| {
            let degrees = USUAL_DEGREES / 2_f64.powi(times);
            let cells = census(Blocks::Degrees(degrees).divided(BLOCK))?;
            Result::Ok(Self::with_blocks_of(degrees, &cells))
        };
        let mut best = halved(0)?;
        for times in 1..=MOST_HALVINGS {
            if best.count() >= wanted && best.can_leave_out_largest() {
                break;
            }
            let finer = halved(times)?;
            if finer.count() <= best.count() {
                continue;
            }
            // A few whole clusters give a rough score, but many parts of clusters a false one.
            if best.is_of_distinct_clusters() {
                let were_compact = best.has_compact_clusters();
                let have_crumbled = were_compact && finer.count() > 3 * best.count();
                if finer.has_blocks() || have_crumbled {
                    break;
                }
                if were_compact && !finer.has_compact_clusters() {
                    continue;
                }
            }
            best = finer;
        }
        Ok(best)
    }

    /// The same for points that are at hand, of which none is held out.
    pub fn of_points(stated: Option<Blocks>, wanted: usize, points: &[Point]) -> Result<Self> {
        Self::new(stated, wanted, |grid| Ok(Census::new(grid, points, |_| false)))
    }

    fn with_blocks_of(degrees: f64, census: &Census) -> Self {
        let grid = Grid::round(census, degrees);
        let cells: Vec<Cell> = census.0.iter().map(|&(key, _)| grid.cell(key)).collect();
        let rows_in: AHashMap<u64, u64> = census.0.iter().copied().collect();

        let mut assigned = Vec::with_capacity(cells.len());
        let mut clusters = Vec::new();
        for set in linked_sets(cells, HALF_A_BLOCK) {
            let bounds = Bounds::of(&set);
            if bounds.width() >= 3 * BLOCK {
                grid.cut(set, &PATCH_LINKS, &mut assigned);
                continue;
            }
            // Scrambled, so that it is not the key of a block.
            let unit = mix(set[0].key);
            let rows = set.iter().map(|cell| rows_in[&cell.key]).sum();
            if rows > 0 {
                clusters.push(Cluster { bounds, rows });
            }
            assigned.extend(set.into_iter().map(|cell| (cell, unit)));
        }

        let rows = assigned.iter().map(|(cell, unit)| (*unit, rows_in[&cell.key]));
        let mut sizes = super::folds::sum_by_key(rows);
        sizes.retain(|&(_, rows)| rows > 0);
        let irregular = grid.irregular_blocks(assigned);
        Self {
            units: SpatialUnits { blocks: Blocks::Degrees(degrees), irregular },
            sizes,
            clusters,
        }
    }

    pub fn count(&self) -> usize {
        self.sizes.len()
    }

    /// The size of its blocks, if it has any and they are smaller than usual.
    pub fn small_blocks(&self) -> Option<Blocks> {
        let is_small = matches!(self.units.blocks, Blocks::Degrees(size) if size < USUAL_DEGREES);
        (is_small && self.has_blocks()).then_some(self.units.blocks)
    }

    fn has_blocks(&self) -> bool {
        self.clusters.len() < self.count()
    }

    fn rows(&self) -> u64 {
        self.sizes.iter().map(|&(_, rows)| rows).sum()
    }

    fn largest(&self) -> u64 {
        self.sizes.iter().map(|&(_, rows)| rows).max().unwrap_or(0)
    }

    /// Whether more than a few strays would remain to train on.
    fn can_leave_out_largest(&self) -> bool {
        let rows = self.rows();
        let least = (rows / 20).max(20).min(rows / 2);
        rows - self.largest() >= least
    }

    /// Whether it is enough clusters to make folds of, and not one study area with some outliers.
    fn is_of_distinct_clusters(&self) -> bool {
        let rows = self.rows();
        let sizeable = self.clusters.iter().filter(|cluster| 100 * cluster.rows >= rows).count();
        let is_even = 10 * self.largest() <= 6 * rows;
        !self.has_blocks()
            && sizeable >= LEAST_UNITS
            && (is_even || self.can_leave_out_largest() && self.has_compact_clusters())
    }

    /// Whether most rows are in clusters that lie further from any other than they are wide. The
    /// sets that scattered sites happen to form are not.
    fn has_compact_clusters(&self) -> bool {
        let mut compact_rows = 0;
        for (index, cluster) in self.clusters.iter().enumerate() {
            let mut others = self.clusters[..index].iter().chain(&self.clusters[index + 1..]);
            if others.all(|other| cluster.bounds.gap_to(other.bounds) >= cluster.bounds.width()) {
                compact_rows += cluster.rows;
            }
        }
        4 * compact_rows >= 3 * self.rows()
    }
}

/// `14 spatial units: clusters of sites, at least 111 km or so apart`
impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let blocks = self.units.blocks;
        write!(f, "{}", counted(self.count(), "spatial unit"))?;
        match self.clusters.len() {
            0 => write!(f, " (blocks of {blocks})"),
            _ if !self.has_blocks() => {
                let gap = distance(blocks.height_km() / 2.0);
                write!(f, " (clusters of sites, about {gap} or more apart)")
            }
            clusters => write!(f, " (blocks of {blocks}, and {})", counted(clusters, "cluster")),
        }
    }
}

/// The cells of the globe, with columns that run on past 180 degrees, so that a cluster which
/// crosses that line is in one piece.
struct Grid {
    /// How many columns go round the globe.
    columns: i64,
    /// Columns west of this one are moved once round.
    first_column: i64,
}

impl Grid {
    /// It starts after the widest stretch of longitudes that has no rows.
    fn round(census: &Census, block_degrees: f64) -> Self {
        let blocks_round = (360.0 / block_degrees) as i64;
        let block_column = |key| i64::from(Blocks::position(key).1).div_euclid(BLOCK);
        let mut occupied: Vec<i64> = census.0.iter().map(|&(key, _)| block_column(key)).collect();
        occupied.dedup();
        occupied.sort_unstable();

        let mut first = occupied.first().copied().unwrap_or(0);
        let mut widest = first + blocks_round - occupied.last().copied().unwrap_or(0);
        for pair in occupied.windows(2) {
            if pair[1] - pair[0] > widest {
                widest = pair[1] - pair[0];
                first = pair[1];
            }
        }
        Self { columns: blocks_round * BLOCK, first_column: first * BLOCK }
    }

    fn cell(&self, key: u64) -> Cell {
        let (row, column) = Blocks::position(key);
        let column = i64::from(column);
        let moved = if column < self.first_column { self.columns } else { 0 };
        Cell { row: row.into(), column: column + moved, key }
    }

    /// The key of the block that holds a cell.
    fn block(&self, row: i64, column: i64) -> u64 {
        let column = if column >= self.columns / 2 { column - self.columns } else { column };
        Blocks::key_at(row.div_euclid(BLOCK) as i32, column.div_euclid(BLOCK) as i32)
    }

    /// Assigns the cells of a wide set to blocks. A patch under a block wide, by any of `links`,
    /// goes whole to the block that holds its centre.
    fn cut(&self, cells: Vec<Cell>, links: &[Link], assigned: &mut Vec<(Cell, u64)>) {
        let Some((&link, shorter_links)) = links.split_first() else {
            assigned.extend(cells.iter().map(|&cell| (cell, self.block(cell.row, cell.column))));
            return;
        };
        for set in linked_sets(cells, link) {
            let bounds = Bounds::of(&set);
            if bounds.width() >= BLOCK {
                self.cut(set, shorter_links, assigned);
                continue;
            }
            let block =
                self.block(bounds.south.midpoint(bounds.north), bounds.west.midpoint(bounds.east));
            assigned.extend(set.into_iter().map(|cell| (cell, block)));
        }
    }

    /// Given each cell's unit, the blocks that have a cell in another unit than their own.
    fn irregular_blocks(&self, mut assigned: Vec<(Cell, u64)>) -> BTreeMap<u64, IrregularBlock> {
        let block_of = |cell: &Cell| self.block(cell.row, cell.column);
        assigned.sort_by_cached_key(|(cell, unit)| (block_of(cell), *unit));

        let mut irregular = BTreeMap::new();
        for cells in assigned.chunk_by(|a, b| block_of(&a.0) == block_of(&b.0)) {
            let block = block_of(&cells[0].0);
            let commonest = cells.chunk_by(|a, b| a.1 == b.1).max_by_key(|same| same.len());
            let unit = commonest.map_or(block, |same| same[0].1);
            let others = cells.iter().filter(|&&(_, own)| own != unit);
            let other_cells: BTreeMap<_, _> = others.map(|&(cell, own)| (cell.key, own)).collect();
            if unit != block || !other_cells.is_empty() {
                irregular.insert(block, IrregularBlock { unit, other_cells });
            }
        }
        irregular
    }
}
