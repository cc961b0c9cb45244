//! Results as Parquet, with the schema's metadata as the file's.

use std::io::Write;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use landql_core::{Error, Result};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;

use crate::import::WRITER;

/// How much the writer holds before it ends a row group.
const ROW_GROUP_BYTES: usize = 64 << 20;

pub(super) fn write(
    schema: &SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    out: impl Write + Send,
) -> Result<()> {
    let writer = ArrowWriter::try_new(out, schema.clone(), Some(properties(schema)));
    let mut writer = writer.map_err(io_error)?;

    for batch in batches {
        writer.write(&batch?).map_err(io_error)?;
        if writer.memory_size() > ROW_GROUP_BYTES {
            writer.flush().map_err(io_error)?;
        }
    }
    writer.close().map_err(io_error)?;
    Ok(())
}

fn properties(schema: &Schema) -> WriterProperties {
    // Readers other than Arrow's look for metadata only in the file's own pairs.
    let mut pairs: Vec<_> = schema.metadata().iter().collect();
    pairs.sort();
    let pairs =
        pairs.into_iter().map(|(key, value)| KeyValue::new(key.to_string(), value.to_string()));

    let mut properties = WriterProperties::builder()
        .set_created_by(format!("{WRITER} {} (build parquet-rs)", env!("CARGO_PKG_VERSION")))
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_key_value_metadata(Some(pairs.collect()));

    // Floats and geometries seldom repeat, so only the other columns have dictionaries.
    for field in schema.fields() {
        if !field.data_type().is_floating() && *field.data_type() != DataType::Binary {
            let column = field.name().as_str().into();
            properties = properties.set_column_dictionary_enabled(column, true);
        }
    }
    properties.build()
}

fn io_error(error: ParquetError) -> Error {
    std::io::Error::other(error).into()
}
