//! Results that lie on a grid as a GeoTIFF, with a band for each column of numbers.
//!
//! The whole result is held in memory. Each row is given its [pixel](super::grid), the raster is
//! cropped to those pixels, and the rows are sorted by tile, so that empty tiles cost nothing.

use std::io::Write;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use landql_core::words::{counted, excerpt, grouped, list};
use landql_core::{Context, Error, Result};
use landql_geo::Point;
use rayon::prelude::*;

use super::coordinates::{CoordinateColumns, no_coordinates};
use super::grid::{self, PlacedSite, Placement};
use super::{column_named, provenance};
use crate::export::ExportData;
use crate::raster::{Band, GdalMetadata, OutputRaster, SampleType, TILE_SIDE};

/// The most tiles that a file may list, over all its bands.
const MAX_TILES: usize = 1 << 22;

pub(in crate::export) fn write(data: ExportData, out: &mut dyn Write) -> Result<()> {
    let ExportData { schema, batches, tables, context, .. } = data;
    let coordinates = CoordinateColumns::of(schema).ok_or_else(no_coordinates)?;
    let result = concat_batches(schema, &batches.collect::<Result<Vec<_>>>()?)?;

    let (row_of_site, sites) = sites(&result, coordinates, context)?;
    let (bands, metadata) = bands(&result, coordinates, context)?;
    let Placement { mut grid, mut placed } = grid::place(&sites, tables, context)?;

    let crop = Crop::around(&placed);
    crop.check_size(bands.len())?;
    for axis in 0..2 {
        grid.origin[axis] += crop.corner[axis] as f64 * grid.step[axis];
    }

    placed.par_sort_unstable_by_key(|site| crop.address(site));
    if let Some(pair) = placed.windows(2).find(|pair| pair[0].pixel == pair[1].pixel) {
        let site = sites[pair[0].site];
        return Err(Error::invalid(format!("several rows are at {site}, and a pixel holds one"))
            .help(
                "pick one year, or one variable, with WHERE; or pool them with GROUP BY lon, lat",
            ));
    }
    let by_tile: Vec<&[PlacedSite]> =
        placed.chunk_by(|a, b| crop.address(a).tile == crop.address(b).tile).collect();

    let fits_32_bits = bands.iter().all(BandValues::fits_32_bits);
    let raster = OutputRaster {
        grid,
        size: crop.size,
        sample_type: if fits_32_bits { SampleType::F32 } else { SampleType::F64 },
        metadata,
        tiles: by_tile.iter().map(|tile| crop.address(&tile[0]).tile).collect(),
        fill: &|band, tile, values| {
            for placed in by_tile[tile] {
                values[crop.address(placed).pixel] = bands[band].get(row_of_site[placed.site]);
            }
        },
    };
    raster.write(out, context)
}

/// The rows that have coordinates, and the point of each. There is at least one.
fn sites(
    result: &RecordBatch,
    coordinates: CoordinateColumns,
    context: &Context,
) -> Result<(Vec<usize>, Vec<Point>)> {
    let mut rows = Vec::new();
    let mut sites = Vec::new();
    for (row, site) in coordinates.points(result).enumerate() {
        if let Some(site) = site? {
            rows.push(row);
            sites.push(site);
        }
    }

    if sites.is_empty() {
        let message = "the result has no row with coordinates, so there is no raster";
        return Err(Error::invalid(message));
    }
    if sites.len() < result.num_rows() {
        let count = counted(result.num_rows() - sites.len(), "row");
        context.note(format!("left out {count} without coordinates"));
    }
    Ok((rows, sites))
}

/// The bands' values, and the metadata that names them.
fn bands(
    result: &RecordBatch,
    coordinates: CoordinateColumns,
    context: &Context,
) -> Result<(Vec<BandValues>, GdalMetadata)> {
    let schema = result.schema();
    let year_column = column_named(&schema, "year");
    let mut bands = Vec::new();
    let mut left_out = Vec::new();
    let mut metadata = GdalMetadata { bands: Vec::new(), items: provenance(&schema) };

    for (column, field) in schema.fields().iter().enumerate() {
        if column == coordinates.lon || column == coordinates.lat {
            continue;
        }
        if !field.data_type().is_numeric() && *field.data_type() != DataType::Boolean {
            left_out.push(field.name());
            continue;
        }

        // A year that all the rows share is the file's, where an import looks for it.
        let values = BandValues::new(result.column(column))?;
        if year_column == Some(column)
            && let Some(year) = values.constant()
        {
            metadata.items.push(("year".into(), year.to_string()));
        } else {
            bands.push(values);
            metadata.bands.push(Band::named(field.name()));
        }
    }

    if bands.is_empty() {
        return Err(Error::invalid("the result has no column of numbers to make a band of")
            .help("CASE can turn text into numbers; .geojson and .parquet keep text"));
    }
    if !left_out.is_empty() {
        let names = excerpt(&list(&left_out, "and"), 100);
        context.note(format!("a GeoTIFF holds only numbers, so it lacks {names}"));
    }
    Ok((bands, metadata))
}

/// A column of floats of either width.
struct BandValues(ArrayRef);

impl BandValues {
    fn new(column: &ArrayRef) -> Result<Self> {
        let is_float = column.data_type().is_floating();
        Ok(Self(if is_float { column.clone() } else { cast(column, &DataType::Float64)? }))
    }

    /// NaN for a null.
    fn get(&self, row: usize) -> f64 {
        if self.0.is_null(row) {
            return f64::NAN;
        }
        match self.0.as_primitive_opt::<Float32Type>() {
            Some(narrow) => narrow.value(row).into(),
            None => self.0.as_primitive::<Float64Type>().value(row),
        }
    }

    fn fits_32_bits(&self) -> bool {
        let Some(wide) = self.0.as_primitive_opt::<Float64Type>() else { return true };
        wide.iter().flatten().all(|value| f64::from(value as f32) == value)
    }

    /// The value that every row has, if there is one.
    fn constant(&self) -> Option<f64> {
        let first = self.get(0);
        (0..self.0.len()).all(|row| self.get(row) == first).then_some(first)
    }
}

/// The part of a grid that is written.
struct Crop {
    /// The grid's column and row of the first pixel.
    corner: [i64; 2],
    /// Columns and rows.
    size: [usize; 2],
}

/// Where a pixel is in a tiled raster. Both numbers count row by row.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TileAddress {
    tile: usize,
    /// Within the tile.
    pixel: usize,
}

impl Crop {
    fn around(placed: &[PlacedSite]) -> Self {
        let along = |axis: usize| placed.iter().map(move |site| site.pixel[axis]);
        let first = [0, 1].map(|axis| along(axis).min().unwrap_or(0));
        let last = [0, 1].map(|axis| along(axis).max().unwrap_or(0));
        let size = [0, 1].map(|axis| last[axis].abs_diff(first[axis]) as usize + 1);
        Self { corner: first, size }
    }

    fn check_size(&self, bands: usize) -> Result<()> {
        let [across, down] = self.size.map(|side| side.div_ceil(TILE_SIDE));
        let tiles = across.saturating_mul(down).saturating_mul(bands);
        if tiles <= MAX_TILES && bands <= u16::MAX.into() {
            return Ok(());
        }
        let [width, height] = self.size.map(grouped);
        Err(Error::invalid(format!("a raster of {width} by {height} pixels is too large"))
            .help("export less ground or fewer columns, or use .parquet"))
    }

    fn address(&self, site: &PlacedSite) -> TileAddress {
        let [column, row] = [0, 1].map(|axis| (site.pixel[axis] - self.corner[axis]) as usize);
        let tiles_across = self.size[0].div_ceil(TILE_SIDE);
        TileAddress {
            tile: row / TILE_SIDE * tiles_across + column / TILE_SIDE,
            pixel: row % TILE_SIDE * TILE_SIDE + column % TILE_SIDE,
        }
    }
}
