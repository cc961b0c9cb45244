//! Results as CSV or TSV, with numbers in full.
//!
//! Each core formats a run of rows into one buffer, while the calling thread writes the earlier runs.
//! Text that a spreadsheet would run as a formula gets an apostrophe before it. A file also marks
//! whatever `IMPORT` would otherwise read as another value.

use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, StringArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Float32Type, Float64Type, Int64Type, Schema};
use landql_core::{Result, Value};
use landql_storage::run_in_order;
use serde_json::ser::{CompactFormatter, Formatter};

use super::ExportData;
use crate::import::cells::quoting::{NULL, is_formula, needs_apostrophe, needs_quotes};
use crate::import::nodata::{EXACT_MARK, rows_like_sentinels};

/// How many cells make one run of rows, whose text then fits in a core's cache.
const RUN_CELLS: usize = 1 << 16;

/// About how long a number is with its delimiter.
const CELL_BYTES: usize = 13;

/// How values are quoted and marked.
#[derive(Clone, Copy, PartialEq)]
enum Escaping {
    /// With as few marks as CSV allows.
    Minimal,
    /// So that `IMPORT` reads every value back as it was.
    RoundTrip,
}

/// Writes CSV for people and other programs to read.
pub fn write_csv(
    schema: &Schema,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    delimiter: u8,
    out: impl Write,
) -> Result<()> {
    write_lines(schema, batches, delimiter, Escaping::Minimal, BufWriter::new(out))
}

/// Writes a file that can be imported again without loss.
pub(super) fn write(data: ExportData, delimiter: u8, out: impl Write) -> Result<()> {
    write_lines(data.schema, data.batches, delimiter, Escaping::RoundTrip, out)
}

fn write_lines(
    schema: &Schema,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    delimiter: u8,
    escaping: Escaping,
    mut out: impl Write,
) -> Result<()> {
    let empty = Lines { text: Vec::new(), line_start: 0, delimiter, escaping };
    let mut header = empty.clone();
    for field in schema.fields() {
        header.push_text(field.name(), Escaping::Minimal);
        header.end_field();
    }
    header.end_line();
    out.write_all(&header.text)?;

    let run_rows = RUN_CELLS.div_ceil(schema.fields().len().max(1));
    run_in_order(
        |jobs| {
            for batch in batches {
                let batch = Arc::new(MarkedBatch::new(schema, batch?, escaping)?);
                let rows = batch.values.num_rows();
                for start in (0..rows).step_by(run_rows) {
                    let batch = batch.clone();
                    let lines = empty.clone();
                    jobs.start(move || lines.of(&batch, start..rows.min(start + run_rows)))?;
                }
            }
            Ok(())
        },
        |text: Vec<u8>| Ok(out.write_all(&text)?),
    )?;
    Ok(out.flush()?)
}

struct MarkedBatch {
    values: RecordBatch,
    /// For each column, the rows whose numbers an import could take for nodata, such as -9999.
    rows_to_mark: Vec<Vec<usize>>,
}

impl MarkedBatch {
    fn new(schema: &Schema, values: RecordBatch, escaping: Escaping) -> Result<Self> {
        let mut rows_to_mark = vec![Vec::new(); values.num_columns()];
        if escaping == Escaping::RoundTrip {
            for (index, field) in schema.fields().iter().enumerate() {
                rows_to_mark[index] = rows_like_sentinels(field.name(), values.column(index))?;
            }
        }
        Ok(Self { values, rows_to_mark })
    }
}

/// A column whose type has been looked up once for all its rows.
struct TypedColumn<'a> {
    values: TypedValues<'a>,
    nulls: Option<&'a NullBuffer>,
    rows_to_mark: &'a [usize],
}

enum TypedValues<'a> {
    Singles(&'a [f32]),
    Doubles(&'a [f64]),
    Integers(&'a [i64]),
    Booleans(&'a BooleanArray),
    Text(&'a StringArray),
    /// Vectors, or nothing but nulls.
    Other(&'a ArrayRef),
}

impl<'a> TypedColumn<'a> {
    fn new(column: &'a ArrayRef, rows_to_mark: &'a [usize]) -> Self {
        let values = match column.data_type() {
            DataType::Float32 => {
                TypedValues::Singles(column.as_primitive::<Float32Type>().values())
            }
            DataType::Float64 => {
                TypedValues::Doubles(column.as_primitive::<Float64Type>().values())
            }
            DataType::Int64 => TypedValues::Integers(column.as_primitive::<Int64Type>().values()),
            DataType::Boolean => TypedValues::Booleans(column.as_boolean()),
            DataType::Utf8 => TypedValues::Text(column.as_string()),
            _ => TypedValues::Other(column),
        };
        Self { values, nulls: column.nulls(), rows_to_mark }
    }
}

/// The lines that are being built. The last has a delimiter after each of its fields so far.
#[derive(Clone)]
struct Lines {
    text: Vec<u8>,
    line_start: usize,
    delimiter: u8,
    escaping: Escaping,
}

impl Lines {
    /// The text of some rows.
    fn of(mut self, batch: &MarkedBatch, rows: Range<usize>) -> Result<Vec<u8>> {
        let arrays = batch.values.columns().iter().zip(&batch.rows_to_mark);
        let columns: Vec<_> =
            arrays.map(|(array, marked)| TypedColumn::new(array, marked)).collect();
        self.text.reserve(rows.len() * columns.len() * CELL_BYTES);

        for row in rows {
            for column in &columns {
                let start = self.text.len();
                if column.nulls.is_none_or(|nulls| nulls.is_valid(row)) {
                    self.push_value(&column.values, row)?;
                }
                if column.rows_to_mark.binary_search(&row).is_ok() {
                    self.mark_as_exact(start);
                }
                self.end_field();
            }
            self.mark_if_blank(batch.values.columns());
            self.end_line();
        }
        Ok(self.text)
    }

    fn push_text(&mut self, text: &str, escaping: Escaping) {
        let has_apostrophe = match escaping {
            Escaping::RoundTrip => needs_apostrophe(text),
            Escaping::Minimal => is_formula(text),
        };
        let field = if has_apostrophe { &["'", text].concat() } else { text };

        let is_quoted = match escaping {
            Escaping::RoundTrip => needs_quotes(field),
            // A spreadsheet may split at any of these, and so find a formula behind one.
            Escaping::Minimal => field.contains([',', ';', '\t', '"', '\n', '\r']),
        };
        if !is_quoted {
            return self.text.extend(field.as_bytes());
        }

        self.text.push(b'"');
        for part in field.as_bytes().split_inclusive(|&byte| byte == b'"') {
            self.text.extend(part);
            if part.ends_with(b"\"") {
                self.text.push(b'"');
            }
        }
        self.text.push(b'"');
    }

    /// A float is written with the fewest digits that give it back at its own precision.
    #[inline]
    fn push_value(&mut self, values: &TypedValues, row: usize) -> io::Result<()> {
        // serde_json spells a number as Rust does, and several times faster, but for its exponent.
        let has_no_exponent = |number: f64| number == 0.0 || (1e-4..1e12).contains(&number.abs());
        let out = &mut self.text;
        match *values {
            TypedValues::Singles(values) => match values[row] {
                number if has_no_exponent(number.into()) => CompactFormatter.write_f32(out, number),
                number => write!(out, "{number:?}"),
            },
            TypedValues::Doubles(values) => match values[row] {
                number if has_no_exponent(number) => CompactFormatter.write_f64(out, number),
                number => write!(out, "{number:?}"),
            },
            TypedValues::Integers(values) => CompactFormatter.write_i64(out, values[row]),
            TypedValues::Booleans(values) => CompactFormatter.write_bool(out, values.value(row)),
            TypedValues::Text(values) => {
                self.push_text(values.value(row), self.escaping);
                Ok(())
            }
            TypedValues::Other(values) => {
                if let vector @ Value::Vector(_) = Value::of(values, row) {
                    self.push_text(&vector.to_string(), self.escaping);
                }
                Ok(())
            }
        }
    }

    /// Keeps the number that was written from `start` on from being taken for a sentinel.
    fn mark_as_exact(&mut self, start: usize) {
        // The mark is an exponent, so one that the number has must be written out.
        let number = String::from_utf8_lossy(&self.text[start..]);
        if number.contains('e')
            && let Ok(value) = number.parse::<f64>()
        {
            self.text.splice(start.., format!("{value}.0").bytes());
        }
        self.text.extend(EXACT_MARK.as_bytes());
    }

    /// Keeps a row of nulls from being passed over as a blank line.
    fn mark_if_blank(&mut self, columns: &[ArrayRef]) {
        // A blank line is only its delimiters, so each column's index is also its offset.
        let start = self.line_start;
        if self.text.len() - start != columns.len() {
            return;
        }

        let not_text = columns.iter().position(|column| *column.data_type() != DataType::Utf8);
        let (column, mark) = match (self.escaping, not_text) {
            (Escaping::RoundTrip, Some(column)) => (column, "NA"),
            (Escaping::RoundTrip, None) => (0, NULL),
            (Escaping::Minimal, _) if columns.len() == 1 => (0, "\"\""),
            (Escaping::Minimal, _) => return,
        };
        self.text.splice(start + column..start + column, mark.bytes());
    }

    fn end_field(&mut self) {
        self.text.push(self.delimiter);
    }

    /// Puts a newline in place of the last delimiter, if the line has any field.
    fn end_line(&mut self) {
        if self.text.len() > self.line_start {
            self.text.pop();
        }
        self.text.push(b'\n');
        self.line_start = self.text.len();
    }
}
