//! Cuts the rows of a raster into runs of like pixels, and measures each on the ground.

use landql_core::{Error, Result};
use landql_geo::raster::{Locator, RasterGrid};
use rayon::prelude::*;

use crate::export::spatial::pixels::Pixels;
use crate::raster::TILE_SIDE;

/// Along this much of a row, pixels' areas change so evenly that the middle one stands for all of
/// them, to about one part in a hundred million.
const EVEN_METRES: f64 = 3000.0;

#[derive(Clone, Copy)]
pub(super) struct Run {
    /// The first column, and the one after the last.
    pub start: i32,
    pub end: i32,
    pub value: f64,
    pub square_metres: f64,
}

/// The runs of one row, from west to east. No two of one value touch.
#[derive(Default)]
pub(super) struct RowRuns {
    pub row: i32,
    pub runs: Vec<Run>,
}

impl RowRuns {
    fn push(&mut self, run: Run) {
        match self.runs.last_mut() {
            Some(last) if last.end == run.start && last.value == run.value => {
                last.end = run.end;
                last.square_metres += run.square_metres;
            }
            _ => self.runs.push(run),
        }
    }
}

/// The rows of some tiles that lie side by side, in order.
pub(super) fn runs_of_strip(pixels: &Pixels, tiles: &[[usize; 2]]) -> Result<Vec<RowRuns>> {
    let by_tile: Vec<_> = tiles.par_iter().map(|&tile| runs_of_tile(pixels, tile)).collect();

    let mut strip: Vec<RowRuns> = Vec::new();
    strip.resize_with(TILE_SIDE, RowRuns::default);
    for tile in by_tile {
        for (whole, part) in strip.iter_mut().zip(tile?) {
            whole.row = part.row;
            for run in part.runs {
                whole.push(run);
            }
        }
    }
    Ok(strip)
}

fn runs_of_tile(pixels: &Pixels, tile: [usize; 2]) -> Result<Vec<RowRuns>> {
    let values = pixels.read_tile(tile)?.band(0, |value| value);
    let [top, left] = tile.map(|index| (index * TILE_SIDE) as i32);
    let raster = &pixels.raster;
    let mut locator = raster.locator();
    let longest = ((EVEN_METRES / raster.pixel_metres()) as usize).max(1);

    let mut rows = Vec::new();
    for (row, values) in (top..).zip(values.chunks(TILE_SIDE)) {
        let mut runs = RowRuns { row, runs: Vec::new() };
        let mut start = left;
        for piece in values.chunk_by(|a, b| a == b).flat_map(|run| run.chunks(longest)) {
            let end = start + piece.len() as i32;
            if !piece[0].is_nan() {
                let square_metres = square_metres(raster, &mut locator, row, [start, end])?;
                runs.push(Run { start, end, value: piece[0], square_metres });
            }
            start = end;
        }
        rows.push(runs);
    }
    Ok(rows)
}

/// The area of the pixels from one column to before another.
fn square_metres(
    raster: &RasterGrid,
    locator: &mut Locator,
    row: i32,
    [start, end]: [i32; 2],
) -> Result<f64> {
    let [west, y] = raster.grid.centre([start.into(), row.into()]);
    let count = f64::from(end - start);
    let middle = raster.projection.point([west + (count - 1.0) / 2.0 * raster.grid.step[0], y])?;

    let each = locator.square_metres(middle).ok_or_else(|| {
        Error::invalid(format!("the area of the pixel at {middle} cannot be worked out"))
    })?;
    Ok(each * count)
}
