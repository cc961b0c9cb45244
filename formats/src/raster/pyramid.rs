//! The compressed tiles of a raster that is being written, and of its overviews.
//!
//! Each level is half the size of the one below, until one tile holds it all. When a tile is added
//! it is also halved, and four such quarters make a tile of the next level. Both forms wait in a
//! [`Spill`], so only their places are held in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Mutex;

use flate2::write::ZlibEncoder;
use landql_core::locked;
use landql_core::{Context, Result};
use rayon::prelude::*;

use super::{GdalMetadata, SampleType, Spill};

pub(crate) const TILE_SIDE: usize = 256;
pub(crate) const TILE_PIXELS: usize = TILE_SIDE * TILE_SIDE;
const HALF_SIDE: usize = TILE_SIDE / 2;

/// One band's tile in one level. They sort in the order of the file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TileAddress {
    pub band: usize,
    pub row: usize,
    pub column: usize,
}

/// Where a tile is in the spill.
struct SpilledTile {
    deflated: Range<u64>,
    halved: Range<u64>,
}

/// The full resolution, or an overview.
pub(super) struct Level {
    /// Columns and rows.
    pub size: [usize; 2],
    /// Those that hold any data.
    tiles: Mutex<BTreeMap<TileAddress, SpilledTile>>,
}

impl Level {
    /// Where each tile's compressed bytes are in the spill, in the order of the file.
    pub fn deflated_tiles(&self, bands: usize) -> Vec<Option<Range<u64>>> {
        let [across, down] = self.size.map(|side| side.div_ceil(TILE_SIDE));
        let mut ranges = vec![None; bands * down * across];
        for (&TileAddress { band, row, column }, tile) in locked(&self.tiles).iter() {
            ranges[(band * down + row) * across + column] = Some(tile.deflated.clone());
        }
        ranges
    }
}

/// Its values are given as floats, with NaN for no data.
pub(crate) struct Pyramid {
    pub(super) sample_type: SampleType,
    /// The stored number that marks no data.
    pub(super) nodata: f64,
    pub(super) metadata: GdalMetadata,
    /// The full resolution first.
    pub(super) levels: Vec<Level>,
    pub(super) spill: Spill,
}

impl Pyramid {
    /// A raster of so many columns and rows, with no data yet.
    pub fn new(
        size: [usize; 2],
        sample_type: SampleType,
        nodata: f64,
        metadata: GdalMetadata,
    ) -> Self {
        let sizes = std::iter::successors(Some(size), |size| {
            size.iter().any(|&side| side > TILE_SIDE).then(|| size.map(|side| side.div_ceil(2)))
        });
        let levels = sizes.map(|size| Level { size, tiles: Mutex::default() }).collect();
        Self { sample_type, nodata, metadata, levels, spill: Spill::default() }
    }

    /// Adds a tile of the full resolution. Any thread may, in any order.
    pub fn add_tile(&self, address: TileAddress, values: &[f64]) -> Result<()> {
        Ok(self.add_to_level(0, address, values)?)
    }

    fn add_to_level(&self, level: usize, address: TileAddress, values: &[f64]) -> io::Result<()> {
        // The mean of two classes' codes would be a third class.
        let halved = if self.metadata.bands[address.band].classes.is_empty() {
            halve(values, mean)
        } else {
            halve(values, mode)
        };

        let tile = SpilledTile {
            deflated: self.spill.append(&self.deflate(values)?)?,
            halved: self.spill.append(&self.encode(&halved))?,
        };
        locked(&self.levels[level].tiles).insert(address, tile);
        Ok(())
    }

    /// Fills every level above the first, once that is whole.
    pub(super) fn build_overviews(&self, context: &Context) -> Result<()> {
        for level in 1..self.levels.len() {
            let below = &*locked(&self.levels[level - 1].tiles);
            let parent = |&TileAddress { band, row, column }: &TileAddress| TileAddress {
                band,
                row: row / 2,
                column: column / 2,
            };
            let parents: BTreeSet<TileAddress> = below.keys().map(parent).collect();

            parents.into_par_iter().try_for_each(|address| -> Result<()> {
                context.check()?;
                Ok(self.add_to_level(level, address, &self.join_quarters(address, below)?)?)
            })?;
        }
        Ok(())
    }

    /// The values of an overview's tile, from the tiles of the level below it.
    fn join_quarters(
        &self,
        address: TileAddress,
        below: &BTreeMap<TileAddress, SpilledTile>,
    ) -> io::Result<Vec<f64>> {
        let mut values = vec![f64::NAN; TILE_PIXELS];
        for [down, across] in [[0, 0], [0, 1], [1, 0], [1, 1]] {
            let row = 2 * address.row + down;
            let column = 2 * address.column + across;
            let Some(quarter) = below.get(&TileAddress { row, column, ..address }) else {
                continue;
            };

            let corner = (down * TILE_SIDE + across) * HALF_SIDE;
            self.sample_type.decode(&self.spill.read(&quarter.halved)?, 1, |index, value| {
                if value != self.nodata {
                    values[corner + index / HALF_SIDE * TILE_SIDE + index % HALF_SIDE] = value;
                }
            });
        }
        Ok(values)
    }

    fn encode(&self, values: &[f64]) -> Vec<u8> {
        let stored = values.iter().map(|&value| if value.is_nan() { self.nodata } else { value });
        let mut bytes = Vec::new();
        self.sample_type.encode_all(stored, &mut bytes);
        bytes
    }

    pub(super) fn deflate(&self, values: &[f64]) -> io::Result<Vec<u8>> {
        let mut encoder = ZlibEncoder::new(Vec::new(), flate2::Compression::new(3));
        encoder.write_all(&self.encode(values))?;
        encoder.finish()
    }
}

/// One value for each square of four pixels of a tile.
fn halve(values: &[f64], pool: impl Fn([f64; 4]) -> f64) -> Vec<f64> {
    let mut halved = Vec::with_capacity(TILE_PIXELS / 4);
    for two_rows in values.chunks_exact(2 * TILE_SIDE) {
        let (upper, lower) = two_rows.split_at(TILE_SIDE);
        let squares = upper.as_chunks().0.iter().zip(lower.as_chunks().0);
        halved.extend(squares.map(|(&[a, b], &[c, d])| pool([a, b, c, d])));
    }
    halved
}

/// Of the values that are not NaN.
fn mean(square: [f64; 4]) -> f64 {
    let data = square.into_iter().filter(|value| !value.is_nan());
    data.clone().sum::<f64>() / data.count() as f64
}

/// The commonest of the values that are not NaN; the first, if there is a tie.
fn mode(square: [f64; 4]) -> f64 {
    let mut commonest = f64::NAN;
    let mut most = 0;
    for value in square {
        // NaN is not equal even to itself, so its count is 0.
        let count = square.iter().filter(|&&other| other == value).count();
        if count > most {
            commonest = value;
            most = count;
        }
    }
    commonest
}
