//! Results as Parquet, which is GeoParquet if the rows have a place.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{BinaryBuilder, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use landql_core::words::UniqueNames;
use landql_core::{Error, Result};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use serde_json::json;
use wkb::writer::{WriteOptions, write_geometry};

use super::shapes::Shapes;
use crate::import::{DERIVED, WRITER};

/// How much a Parquet writer holds before it ends a row group.
const ROW_GROUP_BYTES: usize = 64 << 20;

/// The schema with WKB in place of any column of shapes, or else in one more column.
fn geo_schema(schema: &Schema, shapes: &Shapes) -> SchemaRef {
    let (mut fields, mut metadata) = (schema.fields().to_vec(), schema.metadata().clone());
    let mut names = UniqueNames::default();
    fields.iter().for_each(|field| drop(names.claim(field.name())));
    let name =
        shapes.column.map_or_else(|| names.claim("geometry"), |at| fields[at].name().clone());
    let field = Arc::new(Field::new(&name, DataType::Binary, true));
    let types: &[&str] = match shapes.column {
        Some(at) => {
            fields[at] = field;
            &[]
        }
        None => {
            fields.push(field);
            metadata.insert(DERIVED.to_owned(), name.clone());
            &["Point"]
        }
    };
    let columns = json!({&name: {"encoding": "WKB", "geometry_types": types}});
    let geo = json!({"version": "1.1.0", "primary_column": name, "columns": columns});
    metadata.insert("geo".to_owned(), geo.to_string());
    Arc::new(Schema::new_with_metadata(fields, metadata))
}

fn with_geometry(batch: &RecordBatch, shapes: &Shapes, schema: &SchemaRef) -> Result<RecordBatch> {
    let all = shapes.own(batch).transpose().unwrap_or_else(|| shapes.points(batch));
    let all = all.map_err(|error| error.help("OPTIONS (geometry = false) writes plain Parquet"))?;
    let mut builder = BinaryBuilder::new();
    let options = WriteOptions::default();
    for shape in all {
        let Some(shape) = shape else {
            builder.append_null();
            continue;
        };
        write_geometry(&mut builder, &shape, &options).map_err(std::io::Error::other)?;
        builder.append_value([]);
    }
    let mut columns = batch.columns().to_vec();
    let wkb = Arc::new(builder.finish());
    match shapes.column {
        Some(at) => columns[at] = wkb,
        None => columns.push(wkb),
    }
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

pub(super) fn write_parquet(
    schema: &SchemaRef,
    shapes: Option<&Shapes>,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    out: impl Write + Send,
) -> Result<()> {
    let failed = |error: ParquetError| Error::from(std::io::Error::other(error));
    let schema = shapes.map_or_else(|| schema.clone(), |shapes| geo_schema(schema, shapes));
    // Readers other than Arrow's look only here.
    let mut pairs = Vec::from_iter(schema.metadata().iter());
    pairs.sort();
    let pairs =
        pairs.into_iter().map(|(key, value)| KeyValue::new(key.to_string(), value.to_string()));
    let mut properties = WriterProperties::builder()
        .set_created_by(format!("{WRITER} {} (build parquet-rs)", env!("CARGO_PKG_VERSION")))
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_key_value_metadata(Some(pairs.collect()));
    let repeats = |kind: &DataType| !kind.is_floating() && *kind != DataType::Binary;
    for field in schema.fields().iter().filter(|field| repeats(field.data_type())) {
        properties = properties.set_column_dictionary_enabled(field.name().as_str().into(), true);
    }
    let mut writer =
        ArrowWriter::try_new(out, schema.clone(), Some(properties.build())).map_err(failed)?;
    for batch in batches {
        let batch = match shapes {
            Some(shapes) => with_geometry(&batch?, shapes, &schema)?,
            None => batch?,
        };
        writer.write(&batch).map_err(failed)?;
        if writer.memory_size() > ROW_GROUP_BYTES {
            writer.flush().map_err(failed)?;
        }
    }
    writer.close().map(drop).map_err(failed)
}
