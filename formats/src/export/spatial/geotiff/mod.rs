//! Results that lie on a grid as a cloud-optimised GeoTIFF.
//!
//! The rows are [gathered](Pixels) first, as only all of them together show which [bands] there
//! are, and of what type. Each tile is then read back, and compressed into a [`Pyramid`].

mod bands;
mod colours;
mod columns;

use std::io::Write;

use landql_core::words::grouped;
use landql_core::{Context, Error, Result};
use rayon::prelude::*;

use self::bands::{BandPlan, BandSource};
use self::columns::SurveyedColumn;
use super::coordinates::{CoordinateColumns, no_coordinates};
use super::pixels::Pixels;
use crate::export::ExportData;
use crate::raster::{Pyramid, TILE_SIDE, TileAddress};

/// The most tiles that a file may list, over all its bands.
const MAX_TILES: usize = 1 << 22;

/// The most tiles that are in memory at a time, over all their bands. Each takes 512 KiB.
const BATCH_TILES: usize = 256;

/// Returns the text of the file's `.aux.xml`, if it needs one.
pub(in crate::export) fn write(
    mut data: ExportData,
    out: &mut dyn Write,
) -> Result<Option<String>> {
    let coordinates = CoordinateColumns::of(data.schema).ok_or_else(no_coordinates)?;
    let mut columns = SurveyedColumn::candidates(&data, coordinates);
    let pixels = Pixels::gather(&mut data, |batch| {
        let values = columns.iter_mut().map(|column| column.read(batch)).collect();
        bands::check_any_is_left(&columns)?;
        values
    })?;

    let BandPlan { sources, metadata, sample_type, nodata } =
        BandPlan::new(&columns, coordinates, &data)?;
    check_size(pixels.size, sources.len())?;

    let _span = tracing::debug_span!("write tiles").entered();
    let pyramid = Pyramid::new(pixels.size, sample_type, nodata, metadata);
    add_tiles(&pixels, &sources, &pyramid, data.export.context)?;
    pyramid.write(&pixels.raster.grid, out, data.export.context)
}

fn check_size(size: [usize; 2], bands: usize) -> Result<()> {
    let [across, down] = size.map(|side| side.div_ceil(TILE_SIDE));
    let tiles = across.saturating_mul(down).saturating_mul(bands);
    if tiles <= MAX_TILES && bands <= u16::MAX.into() {
        return Ok(());
    }
    let [width, height] = size.map(grouped);
    Err(Error::invalid(format!("a raster of {width} by {height} pixels is too large"))
        .help("export less ground or fewer columns, or use .parquet"))
}

fn add_tiles(
    pixels: &Pixels,
    sources: &[BandSource],
    pyramid: &Pyramid,
    context: &Context,
) -> Result<()> {
    let add_tile = |&[row, column]: &[usize; 2]| {
        let rows = pixels.read_tile([row, column])?;
        if !rows.is_empty() {
            sources.par_iter().enumerate().try_for_each(|(band, source)| {
                let values = rows.band(source.column, |value| source.stored(value));
                pyramid.add_tile(TileAddress { band, row, column }, &values)
            })?;
        }
        context.advance(1)
    };

    let tiles = pixels.tiles();
    context.begin("Writing the raster", tiles.len() as u64);
    for batch in tiles.chunks(BATCH_TILES.div_ceil(sources.len())) {
        // The first tile's error is the one reported, whichever thread meets one first.
        let results: Vec<Result<()>> = batch.par_iter().map(add_tile).collect();
        results.into_iter().collect::<Result<()>>()?;
    }
    Ok(())
}
