//! Results as CSV and as JSON, with numbers in full.

use std::fmt::Write as _;
use std::io::Write;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Float32Type, Schema};
use landql_core::{Result, Value};
use serde_json::Value as Json;

use crate::import::cells::quoting::{NULL, is_formula, needs_apostrophe, needs_quotes};
use crate::import::nodata::{EXACT_MARK, rows_like_sentinels};

/// How text is written. Either way, no spreadsheet runs it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cells {
    /// With as few marks as CSV allows.
    Plain,
    /// So that `IMPORT` reads every value back as it was.
    Exact,
}

struct Line {
    text: String,
    delimiter: char,
    cells: Cells,
}

impl Line {
    fn push_text(&mut self, text: &str, cells: Cells) {
        let guarded = if cells == Cells::Exact { needs_apostrophe(text) } else { is_formula(text) };
        let cell = [if guarded { "'" } else { "" }, text].concat();
        let quoted = match cells {
            Cells::Exact => needs_quotes(&cell),
            // A spreadsheet may split at any of these, and so find a formula behind one.
            Cells::Plain => cell.contains([',', ';', '\t', '"', '\n', '\r']),
        };
        match quoted {
            true => self.text.extend(["\"", &cell.replace('"', "\"\""), "\""]),
            false => self.text.push_str(&cell),
        }
    }

    fn push_value(&mut self, column: &ArrayRef, row: usize) {
        // Writing to a string cannot fail.
        let _ = match column.as_primitive_opt::<Float32Type>() {
            Some(axes) if axes.is_valid(row) => write!(self.text, "{:?}", axes.value(row)),
            _ => match Value::of(column, row) {
                Value::Null => Ok(()),
                Value::Text(text) => return self.push_text(&text, self.cells),
                vector @ Value::Vector(_) => {
                    return self.push_text(&vector.to_string(), self.cells);
                }
                value => write!(self.text, "{value}"),
            },
        };
    }

    /// Keeps the number that was written from `start` on from being taken for a sentinel.
    fn mark_as_exact(&mut self, start: usize) {
        // The mark is an exponent, so one that the number has must be written out.
        let number = &self.text[start..];
        if let (true, Ok(value)) = (number.contains('e'), number.parse::<f64>()) {
            self.text.replace_range(start.., &format!("{value}.0"));
        }
        self.text.push_str(EXACT_MARK);
    }

    /// Keeps a row of nulls from being passed over as a blank line.
    fn mark_if_blank(&mut self, columns: &[ArrayRef]) {
        if self.text.len() != columns.len() {
            return;
        }
        match (self.cells, columns.iter().position(|column| *column.data_type() != DataType::Utf8))
        {
            (Cells::Exact, Some(column)) => self.text.insert_str(column, "NA"),
            (Cells::Exact, None) => self.text.insert_str(0, NULL),
            (Cells::Plain, _) if columns.len() == 1 => self.text.insert_str(0, "\"\""),
            (Cells::Plain, _) => {}
        }
    }

    fn end_cell(&mut self) {
        self.text.push(self.delimiter);
    }

    fn write(&mut self, out: &mut impl Write) -> Result<()> {
        self.text.pop();
        self.text.push('\n');
        out.write_all(self.text.as_bytes())?;
        self.text.clear();
        Ok(())
    }
}

pub fn write_csv(
    schema: &Schema,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    delimiter: u8,
    out: impl Write,
) -> Result<()> {
    write_delimited(schema, batches, delimiter, Cells::Plain, std::io::BufWriter::new(out))
}

pub(super) fn write_delimited(
    schema: &Schema,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    delimiter: u8,
    cells: Cells,
    mut out: impl Write,
) -> Result<()> {
    let mut line = Line { text: String::new(), delimiter: delimiter.into(), cells };
    for field in schema.fields() {
        line.push_text(field.name(), Cells::Plain);
        line.end_cell();
    }
    line.write(&mut out)?;
    for batch in batches {
        let batch = batch?;
        let mut to_mark = vec![Vec::new(); batch.num_columns()];
        if cells == Cells::Exact {
            for (index, field) in schema.fields().iter().enumerate() {
                to_mark[index] = rows_like_sentinels(field.name(), batch.column(index))?;
            }
        }

        for row in 0..batch.num_rows() {
            for (column, to_mark) in batch.columns().iter().zip(&to_mark) {
                let start = line.text.len();
                line.push_value(column, row);
                if to_mark.binary_search(&row).is_ok() {
                    line.mark_as_exact(start);
                }
                line.end_cell();
            }
            line.mark_if_blank(batch.columns());
            line.write(&mut out)?;
        }
    }
    Ok(out.flush()?)
}

/// The columns' names, as JSON.
pub(super) fn json_keys(schema: &Schema) -> Vec<String> {
    schema.fields().iter().map(|field| Json::from(&field.name()[..]).to_string()).collect()
}

pub(super) fn write_object(
    keys: &[String],
    batch: &RecordBatch,
    row: usize,
    mut out: impl Write,
) -> Result<()> {
    write!(out, "{{")?;
    for (index, (key, column)) in keys.iter().zip(batch.columns()).enumerate() {
        write!(out, "{}{key}:", if index > 0 { "," } else { "" })?;
        let axes = column.as_primitive_opt::<Float32Type>().filter(|axes| axes.is_valid(row));
        if let Some(axes) = axes {
            write!(out, "{:?}", axes.value(row))?;
            continue;
        }
        match Value::of(column, row) {
            Value::Null => write!(out, "null"),
            Value::Text(text) => write!(out, "{}", Json::from(text)),
            // JSON has no word for infinity, but its readers round these to it.
            Value::Float(number) if number.is_infinite() => {
                write!(out, "{}1e999", if number < 0.0 { "-" } else { "" })
            }
            Value::Vector(axes) => write!(out, "{}", Json::from(axes)),
            value => write!(out, "{value}"),
        }?;
    }
    Ok(write!(out, "}}")?)
}

/// One line: an array with an object for each row.
pub fn write_json(
    schema: &Schema,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    mut out: impl Write,
) -> Result<()> {
    let keys = json_keys(schema);
    let mut before = "";
    write!(out, "[")?;
    for batch in batches {
        let batch = batch?;
        for row in 0..batch.num_rows() {
            write!(out, "{}", std::mem::replace(&mut before, ","))?;
            write_object(&keys, &batch, row, &mut out)?;
        }
    }
    Ok(writeln!(out, "]").and_then(|()| out.flush())?)
}
