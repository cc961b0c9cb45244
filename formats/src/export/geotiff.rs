//! Results that lie on a grid as a GeoTIFF, with a band for each column of numbers.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Float32Type, Float64Type, SchemaRef};
use landql_core::words::{counted, excerpt, grouped, list};
use landql_core::{Context, Error, Result};
use landql_geo::Point;
use landql_storage::Table;
use rayon::prelude::*;

use super::placement::{Placed, place};
use super::shapes::{Coordinates, column_named};
use crate::raster::{Band, Image, Metadata, Sample, TILE};

/// The most tiles that a file may list, over all its bands.
const MOST_TILES: usize = 1 << 22;

/// A column of floats of either width.
struct Values(ArrayRef);

impl Values {
    fn new(column: &ArrayRef) -> Result<Self> {
        let is_float = column.data_type().is_floating();
        Ok(Self(if is_float { column.clone() } else { cast(column, &DataType::Float64)? }))
    }

    fn get(&self, row: usize) -> f64 {
        match self.0.as_primitive_opt::<Float32Type>() {
            _ if self.0.is_null(row) => f64::NAN,
            Some(narrow) => narrow.value(row).into(),
            None => self.0.as_primitive::<Float64Type>().value(row),
        }
    }

    fn fits_32_bits(&self) -> bool {
        let wide = self.0.as_primitive_opt::<Float64Type>();
        wide.is_none_or(|wide| wide.iter().flatten().all(|value| f64::from(value as f32) == value))
    }

    /// The value that every row has, if there is one.
    fn constant(&self) -> Option<f64> {
        Some(self.get(0)).filter(|&first| (0..self.0.len()).all(|row| self.get(row) == first))
    }
}

/// The bands' values and names, and what is said of the whole file.
fn bands(
    all: &RecordBatch,
    coordinates: Coordinates,
    context: &Context,
) -> Result<(Vec<Values>, Metadata)> {
    let schema = all.schema();
    let mut bands = Vec::new();
    let mut left_out = Vec::new();
    let mut metadata = Metadata { bands: Vec::new(), items: super::remarks(&schema) };
    for (at, field) in
        schema.fields().iter().enumerate().filter(|one| !coordinates.0.contains(&one.0))
    {
        if !field.data_type().is_numeric() && *field.data_type() != DataType::Boolean {
            left_out.push(field.name());
            continue;
        }
        let values = Values::new(all.column(at))?;
        match values.constant().filter(|_| column_named(&schema, "year") == Some(at)) {
            Some(year) => metadata.items.push(("year".into(), year.to_string())),
            None => {
                bands.push(values);
                metadata.bands.push(Band::named(field.name()));
            }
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

fn crowded(site: Point) -> Error {
    Error::invalid(format!("several rows are at {site}, and a pixel holds one"))
        .help("pick one year, or one variable, with WHERE; or pool them with GROUP BY lon, lat")
}

pub(super) fn write_geotiff(
    schema: &SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    tables: &[Arc<Table>],
    context: &Context,
    out: &mut dyn Write,
) -> Result<()> {
    let coordinates = Coordinates::of(schema).ok_or_else(Coordinates::lacking)?;
    let all = concat_batches(schema, &batches.collect::<Result<Vec<_>>>()?)?;
    let (mut rows, mut sites) = (Vec::new(), Vec::new());
    for (row, site) in coordinates.points(&all).enumerate() {
        if let Some(site) = site? {
            rows.push(row);
            sites.push(site);
        }
    }
    if sites.is_empty() {
        return Err(Error::invalid(
            "the result has no row with coordinates, so there is no raster",
        ));
    }
    if sites.len() < all.num_rows() {
        let count = counted(all.num_rows() - sites.len(), "row");
        context.note(format!("left out {count} without coordinates"));
    }
    let (bands, metadata) = bands(&all, coordinates, context)?;
    let (mut grid, mut placed) = place(&sites, tables, context)?;

    let along = |axis: usize| placed.iter().map(move |one| one.0[axis]);
    let corner = [0, 1].map(|axis| along(axis).min().unwrap_or(0));
    let size =
        [0, 1].map(|axis| along(axis).max().unwrap_or(0).abs_diff(corner[axis]) as usize + 1);
    let [across, down] = size.map(|side| side.div_ceil(TILE));
    if across.saturating_mul(down).saturating_mul(bands.len()) > MOST_TILES
        || bands.len() > u16::MAX.into()
    {
        let [width, height] = size.map(grouped);
        return Err(Error::invalid(format!("a raster of {width} by {height} pixels is too large"))
            .help("export less ground or fewer columns, or use .parquet"));
    }
    grid.origin = [0, 1].map(|axis| grid.origin[axis] + corner[axis] as f64 * grid.step[axis]);
    // The number of a pixel's tile, and its own within that.
    let address = |(pixel, _): &Placed| {
        let [column, row] = [0, 1].map(|axis| (pixel[axis] - corner[axis]) as usize);
        (row / TILE * across + column / TILE, row % TILE * TILE + column % TILE)
    };
    placed.par_sort_unstable_by_key(address);
    if let Some(pair) = placed.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        return Err(crowded(sites[pair[0].1]));
    }
    let tiles = Vec::from_iter(placed.chunk_by(|a, b| address(a).0 == address(b).0));
    let image = Image {
        grid,
        size,
        sample: if bands.iter().all(Values::fits_32_bits) { Sample::F32 } else { Sample::F64 },
        metadata,
        tiles: tiles.iter().map(|tile| address(&tile[0]).0).collect(),
        fill: &|band, tile, values| {
            tiles[tile]
                .iter()
                .for_each(|one| values[address(one).1] = bands[band].get(rows[one.1]));
        },
    };
    image.write(out, context)
}
