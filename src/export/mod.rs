//! Writes results as CSV, JSON or Parquet, a batch at a time.

mod replace;
mod text;

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Float32Array, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use landql_storage::Disk;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;

pub(crate) use self::replace::replace;
use self::text::{Cells, write_delimited};
pub(crate) use self::text::{write_csv, write_json};
use crate::value::vector_values;
use crate::words::{axis_name, numbered};
use crate::{Error, Result};

/// How much a Parquet writer holds before it ends a row group.
const ROW_GROUP_BYTES: usize = 64 << 20;

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Delimited(u8),
    Parquet,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        match &path.extension().unwrap_or_default().to_string_lossy().to_lowercase()[..] {
            "csv" => Ok(Self::Delimited(b',')),
            "tsv" => Ok(Self::Delimited(b'\t')),
            "parquet" => Ok(Self::Parquet),
            _ => Err(Error::invalid("the file's name must end in .csv, .tsv or .parquet")),
        }
    }
}

/// Writes a whole file or, if anything fails, leaves any that was there as it was. Returns the
/// number of rows.
pub(crate) fn export(
    disk: &dyn Disk,
    path: &Path,
    format: Format,
    schema: &SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>>,
) -> Result<usize> {
    let (axes, mut rows) = (Axes::of(schema), 0);
    let batches = batches.map(|batch| {
        batch.and_then(|batch| axes.spread(&batch)).inspect(|batch| rows += batch.num_rows())
    });
    let written = replace(disk, path, |out| match format {
        Format::Delimited(delimiter) => {
            write_delimited(&axes.schema, batches, delimiter, Cells::Exact, out)
        }
        Format::Parquet => write_parquet(&axes.schema, batches, out),
    });
    written.map(|()| rows).map_err(|error| match error.kind() {
        crate::ErrorKind::Io => error.in_file(path),
        _ => error,
    })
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

fn write_parquet(
    schema: &SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    out: impl Write + Send,
) -> Result<()> {
    let failed = |error: ParquetError| Error::from(std::io::Error::other(error));
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false);
    for field in schema.fields().iter().filter(|field| !field.data_type().is_floating()) {
        properties = properties.set_column_dictionary_enabled(field.name().as_str().into(), true);
    }
    let mut writer =
        ArrowWriter::try_new(out, schema.clone(), Some(properties.build())).map_err(failed)?;
    for batch in batches {
        writer.write(&batch?).map_err(failed)?;
        if writer.memory_size() > ROW_GROUP_BYTES {
            writer.flush().map_err(failed)?;
        }
    }
    writer.close().map(drop).map_err(failed)
}
