//! Files pixels by the square of the grid that they are in, whatever order they come in.
//!
//! A chunk's pixels in one square make a *record* in a [`Spill`]. Each record says where the
//! square's previous one is, so memory holds only the place of each square's last. A record is
//! that place, a count of rows, each row's position in the square, and the packed columns.

use std::ops::Range;

use ahash::AHashMap;
use landql_core::{Error, Result};
use landql_geo::raster::RasterGrid;
use rayon::prelude::*;

use super::chunk::{Chunk, Spool, pack, unpack};
use crate::raster::{Spill, TILE_PIXELS, TILE_SIDE};

/// A square is as large as a tile.
const SIDE: i64 = TILE_SIDE as i64;

/// The two ends of the previous record, and the count of rows.
const HEADER_BYTES: usize = 3 * size_of::<u64>();

pub(super) struct PixelStore {
    pub raster: RasterGrid,
    /// The least column and row so far, and the greatest.
    pub bounds: [[i64; 2]; 2],
    /// Whether rows may compete for a pixel. If so their last column is a distance, and the least
    /// wins.
    pub has_distances: bool,
    spill: Spill,
    /// By the square's column and row.
    last_records: AHashMap<[i64; 2], Range<u64>>,
}

/// The rows in one tile.
#[derive(Default)]
pub(in crate::export::spatial) struct TileRows {
    /// Counted row by row. Of two rows in one pixel, the later counts.
    positions: Vec<u16>,
    columns: Vec<Vec<f64>>,
}

impl TileRows {
    pub fn is_empty(&self) -> bool {
        self.positions.is_empty()
    }

    /// A column's value in every pixel, after `convert`, with NaN where there is no row.
    pub fn band(&self, column: usize, convert: impl Fn(f64) -> f64) -> Vec<f64> {
        let mut band = vec![f64::NAN; TILE_PIXELS];
        let values = self.columns.get(column).map_or(&[][..], Vec::as_slice);
        for (&position, &value) in self.positions.iter().zip(values) {
            band[usize::from(position)] = convert(value);
        }
        band
    }
}

struct Record {
    /// Each row's column and row in the grid.
    pixels: Vec<[i64; 2]>,
    columns: Vec<Vec<f64>>,
}

impl PixelStore {
    pub fn new(raster: &RasterGrid) -> Self {
        Self {
            raster: raster.clone(),
            bounds: [[i64::MAX; 2], [i64::MIN; 2]],
            has_distances: false,
            spill: Spill::default(),
            last_records: AHashMap::new(),
        }
    }

    /// Adds some rows, given the column and row of each.
    pub fn add(&mut self, pixels: &[[i64; 2]], columns: &[Vec<f64>]) -> Result<()> {
        let [least, greatest] = &mut self.bounds;
        for &[column, row] in pixels {
            *least = [least[0].min(column), least[1].min(row)];
            *greatest = [greatest[0].max(column), greatest[1].max(row)];
        }

        // Most rows are in the same square as the one before, so they are looked up in runs.
        let mut rows_by_square: AHashMap<[i64; 2], Vec<usize>> = AHashMap::new();
        let mut start = 0;
        for run in pixels.chunk_by(|a, b| square_of(*a) == square_of(*b)) {
            rows_by_square.entry(square_of(run[0])).or_default().extend(start..start + run.len());
            start += run.len();
        }

        for (square, rows) in rows_by_square {
            let previous = self.last_records.entry(square).or_default();
            let header = [previous.start, previous.end, rows.len() as u64];
            let mut bytes = header.map(u64::to_le_bytes).concat();

            // A column or row within a square is the low byte of that in the grid.
            bytes.extend(rows.iter().flat_map(|&row| pixels[row].map(|index| index as u8)));
            for column in columns {
                let values: Vec<f64> = rows.iter().map(|&row| column[row]).collect();
                pack(&values, &mut bytes);
            }
            *previous = self.spill.append(&bytes)?;
        }
        Ok(())
    }

    /// The first pixel and the last of each square that has any rows.
    pub fn occupied_squares(&self) -> impl Iterator<Item = [[i64; 2]; 2]> {
        let ends = |square: &[i64; 2]| [0, SIDE - 1].map(|end| square.map(|at| at * SIDE + end));
        self.last_records.keys().map(ends)
    }

    /// Calls `visit` with each record of a square.
    fn for_each_record(
        &self,
        square: [i64; 2],
        mut visit: impl FnMut(Record) -> Result<()>,
    ) -> Result<()> {
        let [left, top] = square.map(|index| index * SIDE);
        let mut next = self.last_records.get(&square).cloned().unwrap_or_default();
        while !next.is_empty() {
            let bytes = self.spill.read(&next)?;
            let (header, body) = bytes.split_at(HEADER_BYTES);
            let [start, end, rows] = [0, 1, 2].map(|n| u64::from_le_bytes(header.as_chunks().0[n]));
            let (positions, columns) = body.split_at(2 * rows as usize);

            let pixel = |&[column, row]: &[u8; 2]| [left + i64::from(column), top + i64::from(row)];
            let pixels = positions.as_chunks().0.iter().map(pixel).collect();
            visit(Record { pixels, columns: unpack(columns, rows as usize) })?;
            next = start..end;
        }
        Ok(())
    }

    /// The rows of the tile that starts at some pixel. It fails if two share a pixel.
    pub fn read(&self, corner: [i64; 2]) -> Result<TileRows> {
        let mut tile = TileRows::default();
        let mut nearest = vec![f64::INFINITY; TILE_PIXELS];
        let first = square_of(corner);
        let last = square_of(corner.map(|index| index + SIDE - 1));
        for row in first[1]..=last[1] {
            for column in first[0]..=last[0] {
                self.for_each_record([column, row], |record| {
                    self.add_to_tile(&record, corner, &mut nearest, &mut tile)
                })?;
            }
        }
        Ok(tile)
    }

    /// Adds those of a record's rows that are in a tile, and nearer than any that their pixel has.
    fn add_to_tile(
        &self,
        record: &Record,
        corner: [i64; 2],
        nearest: &mut [f64],
        tile: &mut TileRows,
    ) -> Result<()> {
        let distances = record.columns.last().filter(|_| self.has_distances);
        let mut kept = Vec::new();
        for (index, &pixel) in record.pixels.iter().enumerate() {
            let [column, row] = [pixel[0] - corner[0], pixel[1] - corner[1]];
            if !(0..SIDE).contains(&column) || !(0..SIDE).contains(&row) {
                continue;
            }

            // Only two rows of one site are equally far from a pixel.
            let position = (row * SIDE + column) as usize;
            let distance = distances.map_or(0.0, |distances| distances[index]);
            if distance == nearest[position] {
                return Err(self.shared_pixel(pixel));
            }
            if distance < nearest[position] {
                nearest[position] = distance;
                tile.positions.push(position as u16);
                kept.push(index);
            }
        }

        tile.columns.resize(record.columns.len(), Vec::new());
        for (so_far, values) in tile.columns.iter_mut().zip(&record.columns) {
            so_far.extend(kept.iter().map(|&index| values[index]));
        }
        Ok(())
    }

    fn shared_pixel(&self, pixel: [i64; 2]) -> Error {
        let place = self.raster.centre(pixel).map_or("one place".into(), |site| site.to_string());
        Error::invalid(format!("several rows are at {place}, and a pixel holds one"))
            .help("pick one year, or one variable, with WHERE in the outermost SELECT; or pool them with GROUP BY lon, lat")
    }

    /// Turns the pixels back into sites, for a grid that has turned out not to hold all the rows.
    pub fn to_spool(&self) -> Result<Spool> {
        let centre = |pixel| self.raster.projection.point(self.raster.grid.centre(pixel));
        let mut spool = Spool::default();
        for &square in self.last_records.keys() {
            self.for_each_record(square, |Record { pixels, columns }| {
                let sites = pixels.into_par_iter().map(centre).collect::<Result<_>>()?;
                spool.push(&Chunk { sites, columns })
            })?;
        }
        Ok(spool)
    }
}

fn square_of(pixel: [i64; 2]) -> [i64; 2] {
    pixel.map(|index| index.div_euclid(SIDE))
}
