//! Dissolves a raster into polygons: one for each patch of like pixels that join along their sides.
//!
//! The rows are [gathered](Pixels) as for a GeoTIFF. A strip of tiles at a time becomes [runs] of
//! like pixels, which [patches] joins from one row to the next. As soon as a row adds nothing to a
//! patch, its edges are linked into [rings], given [coordinates](outline), and handed on. So
//! memory holds one strip, and the edges of the patches that reach it.

mod outline;
mod patches;
mod rings;
mod runs;

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use landql_core::words::{UniqueNames, counted};
use landql_core::{Context, Error, Result};
use rayon::prelude::*;

use self::outline::Outliner;
use self::patches::{Patch, PatchFinder};
use self::runs::{RowRuns, runs_of_strip};
use super::layer::{Features, Layer, WGS84};
use super::pixels::Pixels;
use super::values::{Dictionary, floats};
use crate::export::ExportData;

/// Polygons are handed on once they have about this many edges between them.
const BATCH_EDGES: usize = 1 << 16;

/// Floats tell apart all whole numbers below this.
const EXACT_WHOLE_NUMBERS: f64 = (1_u64 << 53) as f64;

const SQUARE_METRES_IN_HECTARE: f64 = 1e4;

/// The polygons of the last column. They are in the raster's own system if `can_keep` accepts its EPSG
/// code, and otherwise in degrees.
pub(super) fn dissolve<'a>(
    mut data: ExportData<'a>,
    can_keep: fn(u16) -> bool,
) -> Result<Layer<'a>> {
    let context = data.export.context;
    let column = data.schema.fields().len() - 1;
    let field = data.schema.field(column).clone();
    let mut dictionary = Dictionary::default();
    let pixels = Pixels::gather(&mut data, |batch| {
        Ok(vec![pixel_values(&field, batch.column(column), &mut dictionary)?])
    })?;
    if pixels.size.iter().any(|&side| i32::try_from(side).is_err()) {
        return Err(Error::invalid("the rows span too many pixels to dissolve"));
    }

    let mut names = UniqueNames::default();
    names.claim(field.name());
    let area = Field::new(names.claim("area_ha"), DataType::Float64, true);
    let metadata = data.schema.metadata().clone();
    let schema = Arc::new(Schema::new_with_metadata(vec![field, area], metadata));

    let strips: VecDeque<Vec<[usize; 2]>> =
        pixels.tiles().chunk_by(|a, b| a[0] == b[0]).map(<[_]>::to_vec).collect();
    context.begin("Dissolving", strips.len() as u64);

    let kept_code = pixels.raster.projection.epsg_code().filter(|&code| can_keep(code));
    let mut dissolver = Dissolver {
        outliner: Outliner::new(&pixels.raster, kept_code.is_none()),
        pixels,
        strips,
        rows: Vec::new().into_iter(),
        finder: PatchFinder::default(),
        schema: schema.clone(),
        texts: dictionary.texts,
        polygon_count: 0,
        context,
    };
    let batches = Box::new(std::iter::from_fn(move || dissolver.next_features().transpose()));
    let epsg_code = kept_code.unwrap_or(WGS84);
    Ok(Layer { schema, epsg_code, geometry_type: Some("POLYGON"), batches })
}

fn pixel_values(field: &Field, column: &ArrayRef, dictionary: &mut Dictionary) -> Result<Vec<f64>> {
    if *field.data_type() == DataType::Utf8 {
        return Ok(dictionary.encode(column));
    }

    let values = floats(column)?;
    let is_inexact = |value: &f64| value.abs() >= EXACT_WHOLE_NUMBERS;
    if field.data_type().is_integer() && values.iter().any(is_inexact) {
        let message = format!("{} has numbers too large to dissolve", field.name());
        return Err(Error::invalid(message).help("CAST them to TEXT"));
    }
    Ok(values)
}

struct Dissolver<'a> {
    pixels: Pixels,
    /// The tiles of each row of tiles that is still to be read.
    strips: VecDeque<Vec<[usize; 2]>>,
    /// What is left of the latest strip.
    rows: std::vec::IntoIter<RowRuns>,
    finder: PatchFinder,
    outliner: Outliner,
    schema: SchemaRef,
    /// What the values stand for, if the column is text.
    texts: Vec<String>,
    polygon_count: usize,
    context: &'a Context,
}

impl Dissolver<'_> {
    fn next_features(&mut self) -> Result<Option<Features>> {
        let patches = self.next_patches()?;
        self.polygon_count += patches.len();
        if patches.is_empty() {
            let polygons = counted(self.polygon_count, "polygon");
            self.context.note(format!("dissolved the pixels into {polygons}"));
            return Ok(None);
        }

        let hectares = patches.iter().map(|patch| patch.square_metres / SQUARE_METRES_IN_HECTARE);
        let areas = Arc::new(Float64Array::from_iter_values(hectares));
        let columns = vec![self.values(&patches)?, areas];
        let properties = RecordBatch::try_new(self.schema.clone(), columns)?;

        let outliner = &self.outliner;
        let polygon = |patch: Patch| Ok(Some(outliner.polygon(rings::link(&patch.edges))?.into()));
        let geometries = patches.into_par_iter().map(polygon).collect::<Result<_>>()?;
        Ok(Some(Features { properties, geometries }))
    }

    /// There are none once the raster has ended.
    fn next_patches(&mut self) -> Result<Vec<Patch>> {
        let mut patches = Vec::new();
        let mut edge_count = 0;
        while edge_count < BATCH_EDGES {
            self.context.check()?;
            if let Some(row) = self.rows.next() {
                let closed = self.finder.add_row(row)?;
                edge_count += closed.iter().map(|patch| patch.edges.len()).sum::<usize>();
                patches.extend(closed);
            } else if let Some(tiles) = self.strips.pop_front() {
                self.rows = runs_of_strip(&self.pixels, &tiles)?.into_iter();
                self.context.advance(1)?;
            } else {
                patches.extend(self.finder.close_all()?);
                break;
            }
        }
        Ok(patches)
    }

    /// Each patch's value, in the type of the column.
    fn values(&self, patches: &[Patch]) -> Result<ArrayRef> {
        let values = patches.iter().map(|patch| patch.value);
        Ok(match self.schema.field(0).data_type() {
            DataType::Utf8 => {
                let texts = values.map(|value| &self.texts[value as usize]);
                Arc::new(StringArray::from_iter_values(texts))
            }
            kind => cast(&Float64Array::from_iter_values(values), kind)?,
        })
    }
}
