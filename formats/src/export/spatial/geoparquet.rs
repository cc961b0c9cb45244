//! Results as GeoParquet: plain Parquet with a column of WKB, and metadata that names it.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryBuilder, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use geo::Geometry;
use landql_core::Result;
use landql_core::words::UniqueNames;
use serde_json::json;
use wkb::writer::{WriteOptions, write_geometry};

use super::coordinates::no_coordinates;
use super::geometry::GeometryColumns;
use super::layer::{Features, Layer};
use super::layer_of;
use crate::export::{ExportData, parquet};
use crate::import::DERIVED;

/// Where a file's geometries come from.
#[derive(Clone, Copy)]
enum GeometrySource {
    /// A column of WKT, whose place they take.
    Column(usize),
    Coordinates,
    Dissolved,
}

pub(in crate::export) fn write(
    data: ExportData,
    requires_geometry: bool,
    out: impl Write + Send,
) -> Result<()> {
    if data.export.dissolves {
        return write_polygons(layer_of(data, |_| false)?, out);
    }

    let ExportData { schema, batches, first_batch, .. } = data;
    match GeometryColumns::of(schema, first_batch.as_ref()) {
        Some(columns) => {
            let source = columns.wkt.map_or(GeometrySource::Coordinates, GeometrySource::Column);
            let schema = schema_with_wkb(schema, source);
            let batches = batches.map(|batch| {
                let batch = batch?;
                batch_with_wkb(&batch, geometries(&batch, &columns)?, source, &schema)
            });
            parquet::write(&schema, batches, out)
        }
        None if requires_geometry => Err(no_coordinates()),
        None => parquet::write(schema, batches, out),
    }
}

fn write_polygons(layer: Layer, out: impl Write + Send) -> Result<()> {
    let schema = schema_with_wkb(&layer.schema, GeometrySource::Dissolved);
    let batches = layer.batches.map(|features| {
        let Features { properties, geometries } = features?;
        batch_with_wkb(&properties, geometries, GeometrySource::Dissolved, &schema)
    });
    parquet::write(&schema, batches, out)
}

/// The schema with WKB in place of any column of WKT, or else in one more column.
fn schema_with_wkb(schema: &Schema, source: GeometrySource) -> SchemaRef {
    let mut fields = schema.fields().to_vec();
    let mut metadata = schema.metadata().clone();
    let wkb_field = |name: &str| Arc::new(Field::new(name, DataType::Binary, true));

    let name = if let GeometrySource::Column(column) = source {
        let name = fields[column].name().clone();
        fields[column] = wkb_field(&name);
        name
    } else {
        let mut names = UniqueNames::default();
        for field in &fields {
            names.claim(field.name());
        }
        let name = names.claim("geometry");
        fields.push(wkb_field(&name));
        name
    };

    let types = match source {
        // An empty list allows any type.
        GeometrySource::Column(_) => Vec::new(),
        GeometrySource::Dissolved => vec!["Polygon"],
        GeometrySource::Coordinates => {
            // This tells an import that the column only repeats `lon` and `lat`.
            metadata.insert(DERIVED.to_owned(), name.clone());
            vec!["Point"]
        }
    };

    let described = json!({&name: {"encoding": "WKB", "geometry_types": types}});
    let geo = json!({"version": "1.1.0", "primary_column": name, "columns": described});
    metadata.insert("geo".to_owned(), geo.to_string());
    Arc::new(Schema::new_with_metadata(fields, metadata))
}

/// The rows' shapes if they have a column of them, or else their points.
fn geometries(batch: &RecordBatch, columns: &GeometryColumns) -> Result<Vec<Option<Geometry>>> {
    let geometries = columns.shapes(batch).transpose().unwrap_or_else(|| columns.points(batch));
    geometries.map_err(|error| error.help("OPTIONS (geometry = false) writes plain Parquet"))
}

fn batch_with_wkb(
    batch: &RecordBatch,
    geometries: Vec<Option<Geometry>>,
    source: GeometrySource,
    schema: &SchemaRef,
) -> Result<RecordBatch> {
    let mut builder = BinaryBuilder::new();
    let options = WriteOptions::default();
    for geometry in geometries {
        let Some(geometry) = geometry else {
            builder.append_null();
            continue;
        };
        // Bytes that are written to the builder are the start of the next value that is appended.
        write_geometry(&mut builder, &geometry, &options).map_err(std::io::Error::other)?;
        builder.append_value([]);
    }
    let wkb: ArrayRef = Arc::new(builder.finish());

    let mut arrays = batch.columns().to_vec();
    match source {
        GeometrySource::Column(column) => arrays[column] = wkb,
        GeometrySource::Coordinates | GeometrySource::Dissolved => arrays.push(wkb),
    }
    Ok(RecordBatch::try_new(schema.clone(), arrays)?)
}
