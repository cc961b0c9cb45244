//! Results as CSV or TSV, with numbers in full.
//!
//! Each line is built in one string. Text that a spreadsheet would run as a formula gets an
//! apostrophe before it. A file also marks whatever `IMPORT` would otherwise read as another value.

use std::fmt::Write as _;
use std::io::{BufWriter, Write};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Float32Type, Schema};
use landql_core::{Result, Value};

use super::ExportData;
use crate::import::cells::quoting::{NULL, is_formula, needs_apostrophe, needs_quotes};
use crate::import::nodata::{EXACT_MARK, rows_like_sentinels};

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
    let mut line = Line { text: String::new(), delimiter: delimiter.into(), escaping };
    for field in schema.fields() {
        line.push_text(field.name(), Escaping::Minimal);
        line.end_field();
    }
    line.write(&mut out)?;

    for batch in batches {
        let batch = batch?;

        // For each column, the rows whose numbers an import could take for nodata, such as -9999.
        let mut rows_to_mark = vec![Vec::new(); batch.num_columns()];
        if escaping == Escaping::RoundTrip {
            for (index, field) in schema.fields().iter().enumerate() {
                rows_to_mark[index] = rows_like_sentinels(field.name(), batch.column(index))?;
            }
        }

        for row in 0..batch.num_rows() {
            for (column, rows_to_mark) in batch.columns().iter().zip(&rows_to_mark) {
                let start = line.text.len();
                line.push_value(column, row);
                if rows_to_mark.binary_search(&row).is_ok() {
                    line.mark_as_exact(start);
                }
                line.end_field();
            }
            line.mark_if_blank(batch.columns());
            line.write(&mut out)?;
        }
    }
    Ok(out.flush()?)
}

/// The line that is being built, with a delimiter after each of its fields.
struct Line {
    text: String,
    delimiter: char,
    escaping: Escaping,
}

impl Line {
    fn push_text(&mut self, text: &str, escaping: Escaping) {
        let has_apostrophe = match escaping {
            Escaping::RoundTrip => needs_apostrophe(text),
            Escaping::Minimal => is_formula(text),
        };
        let field = [if has_apostrophe { "'" } else { "" }, text].concat();

        let is_quoted = match escaping {
            Escaping::RoundTrip => needs_quotes(&field),
            // A spreadsheet may split at any of these, and so find a formula behind one.
            Escaping::Minimal => field.contains([',', ';', '\t', '"', '\n', '\r']),
        };
        if is_quoted {
            self.text.extend(["\"", &field.replace('"', "\"\""), "\""]);
        } else {
            self.text.push_str(&field);
        }
    }

    fn push_value(&mut self, column: &ArrayRef, row: usize) {
        // A 32-bit float is written with its own fewest digits. Writing to a string cannot fail.
        if let Some(floats) = column.as_primitive_opt::<Float32Type>()
            && floats.is_valid(row)
        {
            let _ = write!(self.text, "{:?}", floats.value(row));
            return;
        }

        match Value::of(column, row) {
            Value::Null => {}
            Value::Text(text) => self.push_text(&text, self.escaping),
            vector @ Value::Vector(_) => self.push_text(&vector.to_string(), self.escaping),
            value => {
                let _ = write!(self.text, "{value}");
            }
        }
    }

    /// Keeps the number that was written from `start` on from being taken for a sentinel.
    fn mark_as_exact(&mut self, start: usize) {
        // The mark is an exponent, so one that the number has must be written out.
        let number = &self.text[start..];
        if number.contains('e')
            && let Ok(value) = number.parse::<f64>()
        {
            self.text.replace_range(start.., &format!("{value}.0"));
        }
        self.text.push_str(EXACT_MARK);
    }

    /// Keeps a row of nulls from being passed over as a blank line.
    fn mark_if_blank(&mut self, columns: &[ArrayRef]) {
        // A blank line is only its delimiters, so each column's index is also its offset.
        if self.text.len() != columns.len() {
            return;
        }

        let not_text = columns.iter().position(|column| *column.data_type() != DataType::Utf8);
        match (self.escaping, not_text) {
            (Escaping::RoundTrip, Some(column)) => self.text.insert_str(column, "NA"),
            (Escaping::RoundTrip, None) => self.text.insert_str(0, NULL),
            (Escaping::Minimal, _) if columns.len() == 1 => self.text.insert_str(0, "\"\""),
            (Escaping::Minimal, _) => {}
        }
    }

    fn end_field(&mut self) {
        self.text.push(self.delimiter);
    }

    /// Writes the line, with a newline in place of its last delimiter, and starts the next.
    fn write(&mut self, out: &mut impl Write) -> Result<()> {
        self.text.pop();
        self.text.push('\n');
        out.write_all(self.text.as_bytes())?;
        self.text.clear();
        Ok(())
    }
}
