//! Results as Parquet, with the schema's metadata as the file's.
//!
//! Batches are gathered until they make a row group. Each core then encodes one of its columns at a
//! time, while the calling thread writes those that are done.

use std::io::Write;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use landql_core::{Error, Result};
use landql_storage::run_in_order;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, compute_leaves};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use crate::import::WRITER;

/// A row group is held in memory. So it is only as large as gives each column a good run of bytes,
/// within these limits.
const COLUMN_CHUNK_BYTES: usize = 256 << 10;
const LEAST_ROW_GROUP_BYTES: usize = 16 << 20;
const MOST_ROW_GROUP_BYTES: usize = 64 << 20;
const MOST_ROW_GROUP_ROWS: usize = 1 << 20;

/// How many values are encoded between looks at the size of their page.
const ENCODED_AT_ONCE: usize = 4096;

/// Integers that fill a dictionary of this size are ids, so the rest of their column goes without.
const INTEGER_DICTIONARY_BYTES: usize = 128 << 10;

pub(super) fn write(
    schema: &SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    out: impl Write + Send,
) -> Result<()> {
    let writer = ArrowWriter::try_new(out, schema.clone(), Some(properties(schema)));
    let (mut file, encoders) =
        writer.and_then(ArrowWriter::into_serialized_writer).map_err(io_error)?;

    let mut batches = batches.fuse();
    while let Some(columns) = gather_row_group(schema, &mut batches)? {
        let index = file.flushed_row_groups().len();
        let encoders = encoders.create_column_writers(index).map_err(io_error)?;
        let mut row_group = file.next_row_group().map_err(io_error)?;
        run_in_order(
            |jobs| {
                // No type of a result has more than one leaf, so each column has one encoder.
                for ((field, arrays), encoder) in schema.fields().iter().zip(columns).zip(encoders)
                {
                    jobs.start(move || encode(field, arrays, encoder).map_err(io_error))?;
                }
                Ok(())
            },
            |chunk: ArrowColumnChunk| chunk.append_to_row_group(&mut row_group).map_err(io_error),
        )?;
        row_group.close().map_err(io_error)?;
    }
    file.close().map_err(io_error)?;
    Ok(())
}

/// The arrays of each column in the next row group, unless there are no more rows.
fn gather_row_group(
    schema: &Schema,
    batches: &mut impl Iterator<Item = Result<RecordBatch>>,
) -> Result<Option<Vec<Vec<ArrayRef>>>> {
    let mut columns = vec![Vec::new(); schema.fields().len()];
    let enough_bytes =
        (columns.len() * COLUMN_CHUNK_BYTES).clamp(LEAST_ROW_GROUP_BYTES, MOST_ROW_GROUP_BYTES);
    let mut rows = 0;
    let mut bytes = 0;
    while rows < MOST_ROW_GROUP_ROWS
        && bytes < enough_bytes
        && let Some(batch) = batches.next().transpose()?
    {
        rows += batch.num_rows();
        for (arrays, array) in columns.iter_mut().zip(batch.columns()) {
            bytes += array.to_data().get_slice_memory_size()?;
            arrays.push(array.clone());
        }
    }
    Ok((rows > 0).then_some(columns))
}

fn encode(
    field: &Field,
    arrays: Vec<ArrayRef>,
    mut encoder: ArrowColumnWriter,
) -> parquet::errors::Result<ArrowColumnChunk> {
    for array in arrays {
        for leaf in compute_leaves(field, &array)? {
            encoder.write(&leaf)?;
        }
    }
    encoder.close()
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
        .set_write_batch_size(ENCODED_AT_ONCE)
        .set_key_value_metadata(Some(pairs.collect()));

    for field in schema.fields() {
        let column = || field.name().as_str().into();
        properties = match field.data_type() {
            // An axis spans its whole range in every page, so its statistics would skip nothing.
            DataType::Float32 => {
                properties.set_column_statistics_enabled(column(), EnabledStatistics::None)
            }
            // Floats and geometries seldom repeat, so only the other columns have dictionaries.
            DataType::Float64 | DataType::Binary => properties,
            DataType::Int64 => properties
                .set_column_dictionary_enabled(column(), true)
                .set_column_dictionary_page_size_limit(column(), INTEGER_DICTIONARY_BYTES),
            _ => properties.set_column_dictionary_enabled(column(), true),
        };
    }
    properties.build()
}

fn io_error(error: ParquetError) -> Error {
    std::io::Error::other(error).into()
}
