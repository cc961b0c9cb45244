//! Divides rows into spatial units, and chooses the size of block to do that with.

use std::fmt;

use ahash::{AHashMap, AHashSet};
use landql_core::Result;
use landql_core::words::{counted, distance};

use super::grid::{CELLS_PER_SIDE, CellGrid};
use super::linkage::{Bounds, Cell, Link, linked_sets};
use super::{BlockCounts, SpatialUnits};
use crate::models::folds::blocks::Blocks;
use crate::models::folds::counts::sum_by_key;
use crate::models::folds::placed::PlacedRows;
use crate::stats::{LEAST_UNITS, MANY_UNITS, mix};

/// The side of a block, unless it has to shrink, and how often it may be halved.
const DEFAULT_DEGREES: f64 = 2.0;
const MAX_HALVINGS: i32 = 19;

const HALF_A_BLOCK: Link = Link { coarsening: 1, reach: 4 };

/// Ever shorter links, by which patches are looked for in a wide set.
const PATCH_LINKS: [Link; 2] = [Link { coarsening: 1, reach: 2 }, Link { coarsening: 0, reach: 1 }];

/// A cluster is compact if every other is this many times further from it than it is wide.
const COMPACT_RATIO: i64 = 2;

/// A cluster with less than this share of the rows is a stray.
const STRAY_SHARE: f64 = 0.01;

/// A set with more than this share of the rows may be the one study area, and the rest its fringe.
const DOMINANT_SHARE: f64 = 0.6;

/// Some rows, divided into spatial units.
pub struct Partition {
    /// Which unit any point is in.
    pub units: SpatialUnits,
    /// Each unit that has rows to train on, and how many.
    pub sizes: Vec<(u64, u64)>,
    /// Those of the units that are clusters. The rest are blocks.
    clusters: Vec<Cluster>,
    /// Whether blocks shrank in order to divide a study area, and not just to tell clusters apart.
    is_of_small_area: bool,
}

struct Cluster {
    bounds: Bounds,
    rows: u64,
}

/// The side of a block that has been halved so many times.
fn degrees_after(halvings: i32) -> f64 {
    DEFAULT_DEGREES / 2_f64.powi(halvings)
}

impl Partition {
    /// By the blocks that the user has stated, or else into at least `wanted` units if the sites
    /// allow it. `count_rows` counts the rows in a grid.
    pub fn new(
        stated: Option<Blocks>,
        wanted: usize,
        mut count_rows: impl FnMut(Blocks) -> Result<BlockCounts>,
    ) -> Result<Self> {
        if let Some(blocks) = stated {
            let mut sizes = count_rows(blocks)?.0;
            sizes.retain(|&(_, rows)| rows > 0);
            let units = SpatialUnits::grid(blocks);
            return Ok(Self { units, sizes, clusters: Vec::new(), is_of_small_area: false });
        }

        let mut halved = |times: i32| Self::halved(times, &mut count_rows);
        let mut best = halved(0)?;
        let is_small_area = !best.is_of_distinct_clusters();
        for times in 1..=MAX_HALVINGS {
            // A few whole clusters give a rough score, but many parts of clusters a false one. So
            // compact clusters are never divided, and others only where they have gaps.
            let is_enough = best.count() >= wanted && best.can_leave_out_largest();
            if is_enough || best.is_of_distinct_clusters() && best.is_mostly_compact() {
                break;
            }

            let finer = halved(times)?;
            // Fewer rows are set apart where outlying sites have only come away from their
            // clusters.
            let divides_clusters =
                || finer.has_blocks() || finer.rows_set_apart(1) < best.rows_set_apart(1);
            if best.is_of_distinct_clusters() && divides_clusters() {
                break;
            }

            if finer.count() > best.count() {
                let is_of_small_area =
                    finer.has_blocks() || is_small_area && finer.count() >= wanted;
                best = Self { is_of_small_area, ..finer };
            }
        }
        Ok(best)
    }

    /// The same for rows that lie in polygons, each of which goes whole to the unit of its centre.
    pub fn of_polygons(stated: Option<Blocks>, wanted: usize, rows: &PlacedRows) -> Result<Self> {
        let count = |points, grid| Ok(BlockCounts::new(grid, points, |row| rows.is_held_out[row]));
        let count_centres = |grid| count(rows.centres, grid);
        if stated.is_some() {
            return Self::new(stated, wanted, count_centres);
        }

        let parcel_of_row = rows.parcels();
        let training_rows = (0..rows.centres.len()).filter(|&row| !rows.is_held_out[row]);
        let parcels: AHashSet<[u64; 2]> =
            training_rows.map(|row| parcel_of_row[row].key()).collect();

        // Polygons that touch have gaps between their centres, so only their sites can show whether
        // they lie in clusters. A few scattered ones form loose clusters by chance.
        let of_sites = Self::new(None, wanted, |grid| count(rows.sites, grid))?;
        let has_clusters = of_sites.is_of_distinct_clusters()
            && (of_sites.is_mostly_compact() || parcels.len() >= MANY_UNITS);
        let wanted = if has_clusters { wanted.min(of_sites.count()) } else { wanted };

        let polygon_km = rows.mean_km_to_centre();
        let mut best = Self::halved(0, count_centres)?;
        for times in 1..=MAX_HALVINGS {
            // Blocks much smaller than the polygons would part the outlines of one field. Those may
            // share too few sites to be seen as a parcel, in a sample or where years are stacked.
            let is_too_fine = Blocks::Degrees(degrees_after(times)).height_km() < polygon_km;
            let enough = if is_too_fine { wanted.min(LEAST_UNITS) } else { wanted };
            if best.count() >= parcels.len()
                || best.count() >= enough && best.can_leave_out_largest()
            {
                break;
            }
            let finer = Self::halved(times, count_centres)?;
            if finer.count() > best.count() {
                best = Self { is_of_small_area: !has_clusters, ..finer };
            }
        }
        Ok(best)
    }

    /// With blocks that have been halved so many times.
    fn halved(times: i32, count_rows: impl FnOnce(Blocks) -> Result<BlockCounts>) -> Result<Self> {
        let degrees = degrees_after(times);
        let cells = count_rows(Blocks::Degrees(degrees).divided(CELLS_PER_SIDE))?;
        Ok(Self::with_blocks_of(degrees, &cells))
    }

    fn with_blocks_of(degrees: f64, counts: &BlockCounts) -> Self {
        let grid = CellGrid::new(counts, degrees);
        let cells: Vec<Cell> = counts.0.iter().map(|&(key, _)| grid.cell(key)).collect();
        let rows_in: AHashMap<u64, u64> = counts.0.iter().copied().collect();

        let mut assigned = Vec::with_capacity(cells.len());
        let mut clusters = Vec::new();
        for set in linked_sets(cells, HALF_A_BLOCK) {
            let bounds = Bounds::of(&set);
            if bounds.width() >= 3 * CELLS_PER_SIDE {
                grid.cut(set, &PATCH_LINKS, &mut assigned);
                continue;
            }

            // A cluster's key is hashed, so that it is not the key of a block.
            let unit = mix(set[0].key);
            let rows = set.iter().map(|cell| rows_in[&cell.key]).sum();
            if rows > 0 {
                clusters.push(Cluster { bounds, rows });
            }
            assigned.extend(set.into_iter().map(|cell| (cell, unit)));
        }

        let rows = assigned.iter().map(|(cell, unit)| (*unit, rows_in[&cell.key]));
        let mut sizes = sum_by_key(rows);
        sizes.retain(|&(_, rows)| rows > 0);
        let irregular = grid.irregular_blocks(assigned);
        Self {
            units: SpatialUnits { blocks: Blocks::Degrees(degrees), irregular },
            sizes,
            clusters,
            is_of_small_area: false,
        }
    }

    /// How many units have rows to train on.
    pub fn count(&self) -> usize {
        self.sizes.len()
    }

    /// The size that blocks had to shrink to, if the area was too small for the usual ones.
    pub fn shrunken_blocks(&self) -> Option<Blocks> {
        self.is_of_small_area.then_some(self.units.blocks)
    }

    /// In words, for one that was made [of polygons](Self::of_polygons).
    pub fn describe_polygons(&self) -> String {
        let blocks = self.units.blocks;
        let kind = match self.clusters.len() {
            0 => format!("by the block of {blocks} that holds the centre"),
            _ if self.has_blocks() => format!("in clusters and in blocks of {blocks}"),
            _ => format!("with centres about {} or more apart", distance(blocks.height_km() / 2.0)),
        };
        format!("{}: whole polygons, {kind}", counted(self.count(), "spatial unit"))
    }

    /// Whether any unit is a block, and not a cluster.
    fn has_blocks(&self) -> bool {
        self.clusters.len() < self.count()
    }

    fn rows(&self) -> u64 {
        self.sizes.iter().map(|&(_, rows)| rows).sum()
    }

    fn rows_in_largest(&self) -> u64 {
        self.sizes.iter().map(|&(_, rows)| rows).max().unwrap_or(0)
    }

    /// Whether more than a few strays would remain to train on.
    fn can_leave_out_largest(&self) -> bool {
        let rows = self.rows();
        let min_left = (rows / 50).max(20).min(rows / 2);
        rows - self.rows_in_largest() >= min_left
    }

    /// Whether it is enough clusters to make folds of, and not one study area with some outliers.
    fn is_of_distinct_clusters(&self) -> bool {
        let rows = self.rows() as f64;
        let share = |cluster: &Cluster| cluster.rows as f64 / rows;
        let largest = self.clusters.iter().max_by_key(|cluster| cluster.rows);
        let Some(largest) = largest.filter(|_| !self.has_blocks()) else { return false };

        // Beside a dominant set, only the clusters that lie well away from it count.
        let is_fringe = |cluster: &Cluster| {
            share(largest) > DOMINANT_SHARE
                && !std::ptr::eq(cluster, largest)
                && cluster.bounds.gap_to(largest.bounds) < largest.bounds.width()
        };
        let counts = |cluster: &&Cluster| share(cluster) >= STRAY_SHARE && !is_fringe(cluster);
        self.can_leave_out_largest() && self.clusters.iter().filter(counts).count() >= LEAST_UNITS
    }

    /// Whether three quarters of the rows are in compact clusters. The sets that scattered sites
    /// happen to form are not compact.
    fn is_mostly_compact(&self) -> bool {
        4 * self.rows_set_apart(COMPACT_RATIO) >= 3 * self.rows()
    }

    /// How many rows are in clusters that lie so many times their width from every other.
    fn rows_set_apart(&self, widths: i64) -> u64 {
        let mut rows = 0;
        for (index, cluster) in self.clusters.iter().enumerate() {
            let min_gap = widths * cluster.bounds.width();
            let mut others = self.clusters[..index].iter().chain(&self.clusters[index + 1..]);
            if others.all(|other| cluster.bounds.gap_to(other.bounds) >= min_gap) {
                rows += cluster.rows;
            }
        }
        rows
    }
}

/// `14 spatial units: clusters of sites, about 111 km or more apart`
impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let blocks = self.units.blocks;
        write!(f, "{}: ", counted(self.count(), "spatial unit"))?;
        match self.clusters.len() {
            0 => write!(f, "blocks of {blocks}"),
            _ if !self.has_blocks() => {
                let gap = distance(blocks.height_km() / 2.0);
                write!(f, "clusters of sites, about {gap} or more apart")
            }
            clusters => {
                let whole = counted(clusters, "cluster");
                let cut = counted(self.count() - clusters, "block");
                write!(f, "{whole} of sites, and {cut} of {blocks}")
            }
        }
    }
}
