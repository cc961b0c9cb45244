//! Writes results to files: as tables a batch at a time, or as a raster.

mod geojson;
mod geotiff;
mod parquet;
mod placement;
mod replace;
mod shapes;
mod text;

use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Float32Array, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use landql_core::value::vector_values;
use landql_core::words::{axis_name, numbered};
use landql_core::{Context, Error, Result};
use landql_storage::{Disk, Table};

pub use self::replace::{check_replaceable, replace};
use self::shapes::{Coordinates, Shapes};
use self::text::{Cells, write_delimited};
pub use self::text::{write_csv, write_json};
use crate::import::{CREDIT, CREDIT_ENDING, SYNTHETIC};

#[derive(Clone, Copy)]
pub enum Format {
    Delimited(u8),
    /// Whether it must have a geometry, or must not. Otherwise it has one if the rows have a place.
    Parquet(Option<bool>),
    GeoJson,
    GeoTiff,
}

impl Format {
    pub fn of(path: &Path, geometry: Option<bool>) -> Result<Self> {
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        Ok(match (&ending[..], geometry) {
            ("parquet", _) => Self::Parquet(geometry),
            (_, Some(_)) => {
                return Err(Error::invalid("the option geometry applies only to .parquet"));
            }
            ("geoparquet" | "gpq", _) => Self::Parquet(Some(true)),
            ("csv", _) => Self::Delimited(b','),
            ("tsv", _) => Self::Delimited(b'\t'),
            ("geojson", _) => Self::GeoJson,
            ("tif" | "tiff", _) => Self::GeoTiff,
            _ => {
                return Err(Error::invalid(
                    "the file's name must end in .csv, .tsv or .parquet for a table, \
                    .geojson or .tif for a map's data, or .html or .svg for a picture",
                ));
            }
        })
    }
}

/// What a file should say of its rows: their credit, and that they are made up.
fn remarks(schema: &Schema) -> Vec<(String, String)> {
    let remark = |key: &str| Some((key.to_owned(), schema.metadata().get(key)?.to_string()));
    [CREDIT, SYNTHETIC].into_iter().filter_map(remark).collect()
}

/// Writes a whole file or, if anything fails, leaves any that was there as it was. Returns the
/// number of rows. `tables` are those that the rows come from.
pub fn export(
    disk: &dyn Disk,
    path: &Path,
    format: Format,
    schema: &SchemaRef,
    results: impl Iterator<Item = Result<RecordBatch>>,
    tables: &[Arc<Table>],
    context: &Context,
) -> Result<usize> {
    let axes = Axes::of(schema);
    let mut rows = 0;
    let batches = results.map(|batch| {
        batch.and_then(|batch| axes.spread(&batch)).inspect(|batch| rows += batch.num_rows())
    });
    let schema = &axes.schema;
    let credit = schema.metadata().get(CREDIT).filter(|_| matches!(format, Format::Delimited(_)));
    let beside = path.with_added_extension(&CREDIT_ENDING[1..]);
    if credit.is_some() {
        // Before the rows are written, so that a refusal changes neither file.
        check_replaceable(&beside)?;
    }

    let mut batches = batches.peekable();
    let shapes = Shapes::of(schema, batches.peek().and_then(|first| first.as_ref().ok()));
    replace(disk, path, |out| match (format, &shapes) {
        (Format::Delimited(delimiter), _) => {
            write_delimited(schema, batches, delimiter, Cells::Exact, out)
        }
        (Format::Parquet(Some(true)) | Format::GeoJson, None) => Err(Coordinates::lacking()),
        (Format::Parquet(wanted), shapes) => parquet::write_parquet(
            schema,
            shapes.as_ref().filter(|_| wanted != Some(false)),
            batches,
            out,
        ),
        (Format::GeoJson, Some(shapes)) => geojson::write_geojson(schema, shapes, batches, out),
        (Format::GeoTiff, _) => geotiff::write_geotiff(schema, batches, tables, context, out),
    })?;
    if let Some(credit) = credit {
        replace(disk, &beside, |out| Ok(writeln!(out, "{credit}")?))?;
        context.note(format!("the credit that the rows owe is in {}", beside.display()));
    }
    Ok(rows)
}

/// Gives the embedding a column for each axis, as other tools' files have it.
struct Axes {
    schema: SchemaRef,
    embedding: Option<usize>,
}

impl Axes {
    fn of(schema: &SchemaRef) -> Self {
        let mut fields = schema.fields().to_vec();
        let clash = fields.iter().any(|field| numbered(field.name(), "A").is_some());
        let found = fields.iter().enumerate().find_map(|(index, field)| match field.data_type() {
            DataType::FixedSizeList(_, dimension @ 2..)
                if field.name() == "embedding" && !clash =>
            {
                Some((index, *dimension as usize))
            }
            _ => None,
        });
        if let Some((index, dimension)) = found {
            fields.splice(
                index..=index,
                (0..dimension)
                    .map(|axis| Arc::new(Field::new(axis_name(axis), DataType::Float32, true))),
            );
        }
        Self {
            schema: Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone())),
            embedding: found.map(|found| found.0),
        }
    }

    fn spread(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut columns = batch.columns().to_vec();
        if let Some(index) = self.embedding {
            let ((axes, dimension), nulls) =
                (vector_values(batch.column(index)), batch.column(index).nulls());
            let axis = |axis| {
                Arc::new(Float32Array::new(
                    axes.iter().skip(axis).step_by(dimension).copied().collect(),
                    nulls.cloned(),
                )) as ArrayRef
            };
            columns.splice(index..=index, (0..dimension).map(axis));
        }
        Ok(RecordBatch::try_new_with_options(
            self.schema.clone(),
            columns,
            &RecordBatchOptions::new().with_row_count(Some(batch.num_rows())),
        )?)
    }
}
