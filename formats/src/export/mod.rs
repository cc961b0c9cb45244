//! Writes results to files.
//!
//! [`export`] gives the embedding a column for each axis, and hands the batches to the writer of
//! the file's [`Format`], which fills a draft that [`replace()`] then puts in place. To add a format,
//! write a function of an `ExportData` and an output, and name it in `Format`.
//!
//! The formats that place rows on a map are in `spatial`. Nothing else here needs the crates
//! for geometry or rasters.

mod axes;
mod delimited;
mod json;
mod parquet;
mod replace;
#[cfg(feature = "formats")]
mod spatial;

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use landql_core::{Context, Error, Result};
use landql_storage::{Disk, Table};

use self::axes::AxisColumns;
pub use self::delimited::write_csv;
pub use self::json::write_json;
pub use self::replace::{check_replaceable, replace};
use crate::import::{CREDIT, CREDIT_ENDING};

/// What a column of shapes may be called, in order of preference.
const SHAPE_NAMES: [&str; 5] = ["geometry", "geom", "the_geom", "wkb_geometry", "wkt"];

/// A kind of file that results can be written to.
#[derive(Clone, Copy)]
pub enum Format {
    /// CSV or TSV, with its delimiter.
    Delimited(u8),
    Parquet,
    /// Rows that have no geometry are refused if one is required, or else are plain Parquet.
    GeoParquet {
        requires_geometry: bool,
    },
    GeoJson,
    GeoTiff,
}

impl Format {
    /// The format that a file's name asks for. `geometry` is the option of that name.
    pub fn of(path: &Path, geometry: Option<bool>) -> Result<Self> {
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if geometry.is_some() && ending != "parquet" {
            return Err(Error::invalid("the option geometry applies only to .parquet"));
        }

        match ending.as_str() {
            "csv" => Ok(Self::Delimited(b',')),
            "tsv" => Ok(Self::Delimited(b'\t')),
            "parquet" if geometry == Some(false) => Ok(Self::Parquet),
            "parquet" => Ok(Self::GeoParquet { requires_geometry: geometry == Some(true) }),
            "geoparquet" | "gpq" => Ok(Self::GeoParquet { requires_geometry: true }),
            "geojson" => Ok(Self::GeoJson),
            "tif" | "tiff" => Ok(Self::GeoTiff),
            _ => Err(Error::invalid(
                "the file's name must end in .csv, .tsv or .parquet for a table, \
                .geojson or .tif for a map's data, or .html or .svg for a picture",
            )),
        }
    }

    fn write(self, data: ExportData, out: &mut (dyn Write + Send)) -> Result<()> {
        match self {
            Self::Delimited(delimiter) => delimited::write(data, delimiter, out),
            Self::Parquet => parquet::write(data.schema, data.batches, out),
            #[cfg(feature = "formats")]
            Self::GeoParquet { requires_geometry } => {
                spatial::geoparquet::write(data, requires_geometry, out)
            }
            #[cfg(feature = "formats")]
            Self::GeoJson => spatial::geojson::write(data, out),
            #[cfg(feature = "formats")]
            Self::GeoTiff => spatial::geotiff::write(data, out),
            #[cfg(not(feature = "formats"))]
            _ => self.write_without_geometry(data, out),
        }
    }

    /// Rows that have no place make plain Parquet, as they do in any build. The rest is refused.
    #[cfg(not(feature = "formats"))]
    fn write_without_geometry(self, data: ExportData, out: &mut (dyn Write + Send)) -> Result<()> {
        let Self::GeoParquet { requires_geometry: false } = self else {
            return Err(Error::needs_feature("writing a map's data", "formats"));
        };
        let has = |name: &str| {
            data.schema.fields().iter().any(|field| field.name().eq_ignore_ascii_case(name))
        };
        if SHAPE_NAMES.into_iter().any(has) || (has("lon") && has("lat")) {
            return Err(Error::needs_feature("writing GeoParquet", "formats")
                .help("OPTIONS (geometry = false) writes plain Parquet"));
        }
        parquet::write(data.schema, data.batches, out)
    }

    /// Whether the file itself has a place for the credit that its rows owe.
    fn holds_credit(self) -> bool {
        !matches!(self, Self::Delimited(_))
    }
}

/// What a format's writer is given.
struct ExportData<'a> {
    schema: &'a SchemaRef,
    batches: &'a mut dyn Iterator<Item = Result<RecordBatch>>,
    /// A copy of the first of `batches`, for choices that must be made before anything is written.
    first_batch: Option<RecordBatch>,
    /// The tables that the rows come from.
    tables: &'a [Arc<Table>],
    context: &'a Context,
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
    let _span = tracing::debug_span!("export", ?path).entered();
    let axes = AxisColumns::of(schema);
    let schema = &axes.schema;

    let credit = schema.metadata().get(CREDIT).filter(|_| !format.holds_credit());
    let credit_path = path.with_added_extension(&CREDIT_ENDING[1..]);
    if credit.is_some() {
        // Before the rows are written, so that a refusal changes neither file.
        check_replaceable(&credit_path)?;
    }

    let mut row_count = 0;
    let batches = results.map(|batch| {
        let batch = axes.spread(&batch?)?;
        row_count += batch.num_rows();
        Ok(batch)
    });
    let mut batches = batches.peekable();
    let first_batch = batches.peek().and_then(|first| first.as_ref().ok()).cloned();
    let data = ExportData { schema, batches: &mut batches, first_batch, tables, context };
    replace(disk, path, |out| format.write(data, out))?;

    if let Some(credit) = credit {
        replace(disk, &credit_path, |out| Ok(writeln!(out, "{credit}")?))?;
        context.note(format!("the credit that the rows owe is in {}", credit_path.display()));
    }
    Ok(row_count)
}
