//! Sources whose columns have types: Parquet files, and streams of Arrow batches.

use std::fs::File;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchReader};
use arrow::datatypes::{DataType, Schema};
use landql_core::{Context, Error, Result};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::LogicalType;
use rayon::prelude::*;
use serde_json::Value as Json;
use tempfile::TempPath;

use super::coordinates::Pair;
use super::geometry::Geometry;
use super::input::Input;
use super::source::{Raw, Source};
use super::systems::names_systems;
use super::vectors::is_list;

/// The key in a schema's metadata that marks its rows as made up.
pub const SYNTHETIC: &str = "landql.synthetic";

/// The key for the credits that the rows owe, one on each line.
pub const CREDIT: &str = "credit";

/// The key that names a last column which only repeats `lon` and `lat` as a geometry.
pub const DERIVED: &str = "landql.derived_geometry";

/// How `EXPORT` signs a Parquet file. Unlike metadata, this is not passed on by a program that
/// reads the file and writes another.
pub const WRITER: &str = "landql version";

/// About how many values are decoded at a time.
const BATCH_VALUES: usize = 3 << 20;

const HEAD_ROWS: usize = 256;

fn names(schema: &Schema) -> Vec<String> {
    schema.fields().iter().map(|field| field.name().clone()).collect()
}

/// Refuses pandas's periods, which are stored as counts from 1970 and would pass for numbers.
fn check_types(schema: &Schema) -> Result<()> {
    let mut fields = schema.fields().iter();
    match fields.find(|field| field.extension_type_name() == Some("pandas.period")) {
        Some(field) => Err(Error::data(format!("{} holds pandas periods", field.name()))
            .help("make them text first, with astype(str)")),
        None => Ok(()),
    }
}

/// The geometry that GeoParquet's metadata names.
fn described_geometry(schema: &Schema, names: &[String]) -> Option<Geometry> {
    let geo: Json = serde_json::from_str(schema.metadata().get("geo")?).ok()?;
    let name = geo["primary_column"].as_str()?;
    let column = names.iter().position(|own| own == name)?;
    let about = &geo["columns"][name];
    let encoding = about["encoding"].as_str().unwrap_or_default().into();
    Some(Geometry { column, crs: about["crs"].clone(), encoding })
}

/// The first column of one of GeoArrow's types.
fn geoarrow_geometry(schema: &Schema) -> Option<Geometry> {
    schema.fields().iter().enumerate().find_map(|(column, field)| {
        let kind = field.extension_type_name()?;
        // GDAL's streams give WKB an older name.
        let encoding = kind.strip_prefix("geoarrow.").or(kind.strip_prefix("ogc."))?.into();
        let about = field.extension_type_metadata().unwrap_or_default();
        let crs = serde_json::from_str::<Json>(about).unwrap_or_default()["crs"].clone();
        Some(Geometry { column, crs, encoding })
    })
}

fn raw(columns: Vec<ArrayRef>, rows: usize, done: &mut u64) -> Raw {
    *done += rows as u64;
    Raw {
        columns,
        numbers: (*done - rows as u64 + 1..=*done).collect(),
        unit: "row",
        faults: Vec::new(),
        literals: Vec::new(),
    }
}

pub(super) struct ParquetFile {
    input: Input,
    unpacked: Option<TempPath>,
    metadata: ArrowReaderMetadata,
    names: Vec<String>,
    bytes: u64,
}

pub(super) fn damaged(error: impl std::fmt::Display) -> Error {
    Error::data(format!("it cannot be read as Parquet, and may be cut short or damaged ({error})"))
}

impl ParquetFile {
    pub fn open(input: &Input) -> Result<Self> {
        let unpacked = input.unpacked()?;
        let file = File::open(unpacked.as_deref().unwrap_or(&input.file))?;
        let metadata = ArrowReaderMetadata::load(&file, Default::default()).map_err(damaged)?;
        check_types(metadata.schema())?;
        let mut names = names(metadata.schema());
        let bytes = file.metadata()?.len();
        let placed = ["lon", "lat"].iter().all(|name| names.iter().any(|own| own == name));
        names.pop_if(|last| placed && metadata.schema().metadata().get(DERIVED) == Some(last));
        Ok(Self { input: input.clone(), unpacked, metadata, names, bytes })
    }

    fn reader(&self, columns: &[usize], rows: usize) -> Result<ParquetRecordBatchReader> {
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
            File::open(self.unpacked.as_deref().unwrap_or(&self.input.file))?,
            self.metadata.clone(),
        );
        let mask = ProjectionMask::roots(self.metadata.parquet_schema(), columns.iter().copied());
        builder.with_projection(mask).with_batch_size(rows).build().map_err(damaged)
    }

    /// The first column of one of Parquet's own types for geometry.
    fn typed_geometry(&self) -> Option<Geometry> {
        let fields = self.metadata.parquet_schema().root_schema().get_fields().iter();
        let (column, crs) = fields.enumerate().find_map(|(column, field)| {
            match field.get_basic_info().logical_type_ref()? {
                LogicalType::Geometry(kind) => Some((column, kind.crs.as_ref())),
                LogicalType::Geography(kind) => Some((column, kind.crs.as_ref())),
                _ => None,
            }
        })?;
        let metadata = self.metadata.schema().metadata();
        let crs = crs.filter(|crs| !crs.is_empty()).map(|crs| {
            let text =
                crs.strip_prefix("projjson:").and_then(|key| metadata.get(key)).unwrap_or(crs);
            serde_json::from_str(text).unwrap_or_else(|_| Json::from(&text[..]))
        });
        Some(Geometry { crs: crs.unwrap_or_default(), ..Geometry::in_degrees(column) })
    }

    fn rows(&self) -> u64 {
        self.metadata.metadata().file_metadata().num_rows().max(1) as u64
    }
}

/// A reader's next batch. The decoder can panic on a damaged page, which is one more bad file.
pub(super) fn next(reader: &mut ParquetRecordBatchReader) -> Result<Option<RecordBatch>> {
    let decoded = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| reader.next()));
    decoded.map_err(|_| damaged("a page does not decode"))?.transpose().map_err(damaged)
}

impl Source for ParquetFile {
    fn input(&self) -> Option<&Input> {
        Some(&self.input)
    }

    fn is_empty(&self) -> bool {
        self.metadata.metadata().file_metadata().num_rows() == 0
    }

    fn names(&self) -> &[String] {
        &self.names
    }

    fn head(&mut self) -> Result<Vec<ArrayRef>> {
        // Plain numbers are told by their type, unless they may place the rows.
        let mut head = RecordBatch::new_empty(self.metadata.schema().clone()).columns().to_vec();
        head.truncate(self.names.len());
        let pairs = Pair::all(&self.names);
        let is_needed = |&column: &usize| {
            let kind = head[column].data_type();
            (!kind.is_floating() && *kind != DataType::Int64)
                || names_systems(&self.names[column])
                || pairs.iter().any(|pair| [pair.x, pair.y].contains(&column))
        };
        let others: Vec<usize> = (0..head.len()).filter(is_needed).collect();
        let mut reader = self.reader(&others, HEAD_ROWS)?;
        // The dimension shows only in a row that has a vector.
        let unseen =
            |values: &ArrayRef| is_list(values.data_type()) && values.null_count() == values.len();
        while let Some(batch) = next(&mut reader)? {
            for (&column, values) in others.iter().zip(batch.columns()) {
                if head[column].null_count() == head[column].len() {
                    head[column] = values.clone();
                }
            }
            if !head.iter().any(unseen) {
                break;
            }
        }
        Ok(head)
    }

    fn geometry(&self) -> Option<Geometry> {
        let schema = self.metadata.schema();
        let described = described_geometry(schema, &self.names);
        let found = [described, self.typed_geometry(), geoarrow_geometry(schema)];

        // A column may be marked in several ways, of which only one gives its reference system.
        let mut found = found.into_iter().flatten();
        let mut first = found.next()?;
        if first.crs.is_null() {
            let stated = found.find(|other| other.column == first.column && !other.crs.is_null());
            first.crs = stated.map(|other| other.crs).unwrap_or_default();
        }
        Some(first)
    }

    fn is_exact(&self) -> bool {
        let writer = self.metadata.metadata().file_metadata().created_by();
        writer.is_some_and(|writer| writer.starts_with(WRITER))
    }

    fn is_synthetic(&self) -> bool {
        self.metadata.schema().metadata().contains_key(SYNTHETIC)
    }

    fn credit(&self) -> Option<&str> {
        self.metadata.schema().metadata().get(CREDIT).map(|credit| &credit[..])
    }

    fn steps(&self) -> u64 {
        self.bytes
    }

    /// Threads share out the columns, which keeps rows in order and memory small however the
    /// file is divided into row groups.
    fn read(
        &mut self,
        _: &dyn Fn(usize) -> bool,
        context: &Context,
        each: &mut dyn FnMut(Raw) -> Result<()>,
    ) -> Result<()> {
        let chunks = self.metadata.metadata().row_groups().iter().flat_map(|group| group.columns());
        let values_a_row =
            chunks.map(|chunk| chunk.num_values().max(0) as u64).fold(0, u64::saturating_add)
                / self.rows();
        let rows = (BATCH_VALUES / values_a_row.max(1) as usize).clamp(1, 32_768);
        let columns = Vec::from_iter(0..self.names.len());
        let shares =
            columns.chunks(columns.len().div_ceil(4 * rayon::current_num_threads()).max(1));
        let mut readers =
            shares.map(|columns| self.reader(columns, rows)).collect::<Result<Vec<_>>>()?;
        let mut done = 0;
        loop {
            let parts: Vec<RecordBatch> = readers
                .par_iter_mut()
                .map(next)
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .flatten()
                .collect();
            let Some(rows) = parts.first().map(RecordBatch::num_rows) else { return Ok(()) };
            if parts.len() < readers.len() || parts.iter().any(|part| part.num_rows() != rows) {
                return Err(damaged("its columns differ in length"));
            }
            each(raw(
                parts.iter().flat_map(|part| part.columns()).cloned().collect(),
                rows,
                &mut done,
            ))?;
            context.advance(self.bytes * rows as u64 / self.rows())?;
        }
    }
}

/// Batches that can be read only once, unless they are [held](Self::hold).
pub(super) struct Stream<R> {
    first: RecordBatch,
    held: Vec<RecordBatch>,
    rest: R,
    names: Vec<String>,
}

impl<R: RecordBatchReader> Stream<R> {
    pub fn new(mut rest: R) -> Result<Self> {
        check_types(&rest.schema())?;
        let first = rest
            .find(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0))
            .transpose()?;
        Ok(Self {
            first: first.unwrap_or_else(|| RecordBatch::new_empty(rest.schema())),
            names: names(&rest.schema()),
            held: Vec::new(),
            rest,
        })
    }

    /// Reads all the batches into memory, so that they can be read again.
    pub fn hold(&mut self, context: &Context) -> Result<()> {
        for batch in &mut self.rest {
            context.check()?;
            self.held.push(batch?);
        }
        Ok(())
    }
}

impl<R: RecordBatchReader> Source for Stream<R> {
    fn input(&self) -> Option<&Input> {
        None
    }

    fn is_empty(&self) -> bool {
        self.first.num_rows() == 0
    }

    fn names(&self) -> &[String] {
        &self.names
    }

    fn head(&mut self) -> Result<Vec<ArrayRef>> {
        Ok(self.first.slice(0, HEAD_ROWS.min(self.first.num_rows())).columns().to_vec())
    }

    fn geometry(&self) -> Option<Geometry> {
        let schema = self.rest.schema();
        geoarrow_geometry(&schema).or_else(|| described_geometry(&schema, &self.names))
    }

    fn is_synthetic(&self) -> bool {
        self.rest.schema().metadata().contains_key(SYNTHETIC)
    }

    fn credit(&self) -> Option<&str> {
        self.first.schema_ref().metadata().get(CREDIT).map(|credit| &credit[..])
    }

    fn steps(&self) -> u64 {
        0
    }

    fn read(
        &mut self,
        _: &dyn Fn(usize) -> bool,
        context: &Context,
        each: &mut dyn FnMut(Raw) -> Result<()>,
    ) -> Result<()> {
        let mut done = 0;
        let schema = self.rest.schema();
        let at_hand = [&self.first].into_iter().chain(&self.held).cloned().map(Ok);
        for batch in at_hand.chain(&mut self.rest) {
            let batch = batch?;
            if !batch
                .columns()
                .iter()
                .map(|column| column.data_type())
                .eq(schema.fields().iter().map(|field| field.data_type()))
            {
                return Err(Error::data("a batch's columns differ from the stream's schema"));
            }
            for start in (0..batch.num_rows()).step_by(32_768) {
                let part = batch.slice(start, (batch.num_rows() - start).min(32_768));
                each(raw(part.columns().to_vec(), part.num_rows(), &mut done))?;
                context.check()?;
            }
        }
        Ok(())
    }
}
