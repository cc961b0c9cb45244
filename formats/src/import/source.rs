//! What the importer needs of a file, whatever its format.

use std::io::Read;

use arrow::array::ArrayRef;
use landql_core::{Context, Error, Options, Result};

use super::cell::Notation;
use super::delimited::Delimited;
use super::geometry::Geometry;
use super::input::{Input, JSON, JSON_LINES, PARQUET, unreadable};
use super::json::JsonFile;
use super::partition::Partitioned;
use super::typed::ParquetFile;

/// Kinds of file that users have, and that are told apart so as to say what to do.
const UNREAD: [&str; 10] =
    [".xlsx", ".xls", ".ods", ".shp", ".gpkg", ".kml", ".npy", ".npz", ".nc", ".feather"];

/// Some rows as the file has them.
pub(super) struct Raw {
    pub columns: Vec<ArrayRef>,
    /// Where each row is, counted from 1.
    pub numbers: Vec<u64>,
    /// What those numbers count: "line", "row" or "feature".
    pub unit: &'static str,
    /// Rows that the format's own reader found fault with: an index, and what is wrong.
    pub faults: Vec<(usize, String)>,
    /// For the first columns, the rows whose cells are marked as text, whatever they look like.
    pub literals: Vec<Vec<usize>>,
}

impl Raw {
    pub fn rows(&self) -> usize {
        self.numbers.len()
    }

    /// What the format's own reader found wrong with a row.
    pub fn fault(&self, row: usize) -> Option<&str> {
        let found = self.faults.binary_search_by_key(&row, |fault| fault.0).ok()?;
        Some(&self.faults[found].1)
    }

    /// Some of the rows, for when the types are settled: they come without their `literals`.
    pub fn slice(&self, start: usize, rows: usize) -> Self {
        let faults = self.faults.iter().filter(|fault| (start..start + rows).contains(&fault.0));
        Self {
            columns: self.columns.iter().map(|column| column.slice(start, rows)).collect(),
            numbers: self.numbers[start..start + rows].to_vec(),
            unit: self.unit,
            faults: faults.map(|(row, why)| (row - start, why.clone())).collect(),
            literals: Vec::new(),
        }
    }
}

pub(super) trait Source {
    fn input(&self) -> Option<&Input>;

    /// The columns' names, as written.
    fn names(&self) -> &[String];

    /// Whether it is known to have no rows.
    fn is_empty(&self) -> bool;

    /// The first rows of each column.
    fn head(&mut self) -> Result<Vec<ArrayRef>>;

    /// How numbers are written, in a format where every cell is text. `None` if columns have types.
    fn notation(&self) -> Option<Notation> {
        None
    }

    /// The column that the file itself names as its geometry.
    fn geometry(&self) -> Option<Geometry> {
        None
    }

    fn is_synthetic(&self) -> bool {
        false
    }

    /// Whether `EXPORT` wrote it, so that none of its numbers is a sentinel.
    fn is_exact(&self) -> bool {
        false
    }

    /// The credits that it owes, one on each line.
    fn credit(&self) -> Option<&str> {
        None
    }

    /// How far a whole reading advances the progress.
    fn steps(&self) -> u64;

    /// Reads every row. A column that is not `wanted` may come as nulls.
    fn read(
        &mut self,
        wanted: &dyn Fn(usize) -> bool,
        context: &Context,
        each: &mut dyn FnMut(Raw) -> Result<()>,
    ) -> Result<()>;
}

/// Opens a file as its name or else its first bytes suggest. A blank one has not even a header.
pub(super) fn open(
    input: &Input,
    options: &Options,
    context: &Context,
) -> Result<Option<Box<dyn Source>>> {
    context.check()?;
    if input.is(&super::raster::ENDINGS) {
        return Err(Error::data(
            "it is a GeoTIFF, which cannot be read as a table or along with one",
        ));
    }
    if input.is(&UNREAD) {
        return Err(Error::data("files of this kind cannot be imported")
            .help("save the table as CSV or Parquet, or as GeoJSON; save a raster as GeoTIFF"));
    }
    let mut start = Vec::new();
    input.with_bytes(|bytes, _| bytes.take(4).read_to_end(&mut start).map_err(unreadable))?;
    let begins = |magic: &[u8]| start.starts_with(magic) && !input.is(&[".csv", ".tsv"]);
    let file: Box<dyn Source> = if input.is(&PARQUET) || begins(b"PAR1") {
        Box::new(ParquetFile::open(input)?)
    } else if input.is(&JSON) || input.is(&JSON_LINES) || begins(b"{\"") {
        Box::new(JsonFile::open(input, context)?)
    } else if let Some(file) = Delimited::open(input, options, context)? {
        Box::new(file)
    } else {
        return Ok(None);
    };
    Ok(Some(Partitioned::wrap(file)))
}
