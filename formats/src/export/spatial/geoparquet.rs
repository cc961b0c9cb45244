//! Results as GeoParquet: plain Parquet with a column of WKB, and metadata that names it.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{BinaryBuilder, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use landql_core::Result;
use landql_core::words::UniqueNames;
use serde_json::json;
use wkb::writer::{WriteOptions, write_geometry};

use super::coordinates::no_coordinates;
use super::geometry::GeometryColumns;
use crate::export::{ExportData, parquet};
use crate::import::DERIVED;

pub(in crate::export) fn write(
    data: ExportData,
    requires_geometry: bool,
    out: impl Write + Send,
) -> Result<()> {
    let ExportData { schema, batches, first_batch, .. } = data;
    match GeometryColumns::of(schema, first_batch.as_ref()) {
        Some(columns) => {
            let schema = schema_with_wkb(schema, &columns);
            let batches = batches.map(|batch| batch_with_wkb(&batch?, &columns, &schema));
            parquet::write(&schema, batches, out)
        }
        None if requires_geometry => Err(no_coordinates()),
        None => parquet::write(schema, batches, out),
    }
}

/// The schema with WKB in place of any column of WKT, or else in one more column.
fn schema_with_wkb(schema: &Schema, columns: &GeometryColumns) -> SchemaRef {
    let mut fields = schema.fields().to_vec();
    let mut metadata = schema.metadata().clone();
    let wkb_field = |name: &str| Arc::new(Field::new(name, DataType::Binary, true));

    let (name, types) = match columns.wkt {
        Some(column) => {
            let name = fields[column].name().clone();
            fields[column] = wkb_field(&name);
            // An empty list allows any type.
            (name, Vec::new())
        }
        None => {
            let mut names = UniqueNames::default();
            for field in &fields {
                names.claim(field.name());
            }
            let name = names.claim("geometry");
            fields.push(wkb_field(&name));
            // This tells an import that the column only repeats `lon` and `lat`.
            metadata.insert(DERIVED.to_owned(), name.clone());
            (name, vec!["Point"])
        }
    };

    let described = json!({&name: {"encoding": "WKB", "geometry_types": types}});
    let geo = json!({"version": "1.1.0", "primary_column": name, "columns": described});
    metadata.insert("geo".to_owned(), geo.to_string());
    Arc::new(Schema::new_with_metadata(fields, metadata))
}

fn batch_with_wkb(
    batch: &RecordBatch,
    columns: &GeometryColumns,
    schema: &SchemaRef,
) -> Result<RecordBatch> {
    let geometries = columns.shapes(batch).transpose().unwrap_or_else(|| columns.points(batch));
    let geometries = geometries
        .map_err(|error| error.help("OPTIONS (geometry = false) writes plain Parquet"))?;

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
    let wkb = Arc::new(builder.finish());

    let mut arrays = batch.columns().to_vec();
    match columns.wkt {
        Some(column) => arrays[column] = wkb,
        None => arrays.push(wkb),
    }
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), arrays, &options)?)
}
