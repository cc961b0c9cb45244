//! Results as CSV and as JSON, with numbers in full.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::Write;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{Float32Type, Schema};

use crate::{Result, Value};

/// Whether a spreadsheet would run some text as a formula, or would once its apostrophes were gone.
fn is_formula(text: &str) -> bool {
    text.trim_start_matches('\'').starts_with(['\t', '\r'])
        || text.trim_start_matches('\'').trim_start().starts_with(['=', '+', '-', '@'])
}

/// Text that a spreadsheet will keep as text.
fn guard(text: &str) -> Cow<'_, str> {
    if is_formula(text) { format!("'{text}").into() } else { text.into() }
}

/// Undoes [`guard`].
pub(crate) fn unguard(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(text)
}

pub(crate) fn write_csv(
    schema: &Schema,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    delimiter: u8,
    out: impl Write,
) -> Result<()> {
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(out);
    let failed = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(cause) => cause,
        other => std::io::Error::other(format!("{other:?}")),
    };
    writer
        .write_record(schema.fields().iter().map(|field| guard(field.name()).into_owned()))
        .map_err(failed)?;
    let mut cell = String::new();
    for batch in batches {
        let batch = batch?;
        for row in 0..batch.num_rows() {
            for column in batch.columns() {
                cell.clear();
                // Writing to a string cannot fail.
                let _ = match column.as_primitive_opt::<Float32Type>() {
                    Some(axes) if axes.is_valid(row) => write!(cell, "{:?}", axes.value(row)),
                    _ => match Value::of(column, row) {
                        Value::Null => Ok(()),
                        Value::Text(text) => cell.write_str(&guard(&text)),
                        value => write!(cell, "{value}"),
                    },
                };
                writer.write_field(&cell).map_err(failed)?;
            }
            writer.write_record(None::<&[u8]>).map_err(failed)?;
        }
    }
    Ok(writer.flush()?)
}

/// One line: an array with an object for each row.
pub(crate) fn write_json(
    schema: &Schema,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    mut out: impl Write,
) -> Result<()> {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let (keys, mut before) =
        (Vec::from_iter(schema.fields().iter().map(|field| quoted(field.name()))), "");
    write!(out, "[")?;
    for batch in batches {
        let batch = batch?;
        for row in 0..batch.num_rows() {
            write!(out, "{}{{", std::mem::replace(&mut before, ","))?;
            for (index, (key, column)) in keys.iter().zip(batch.columns()).enumerate() {
                write!(out, "{}{key}:", if index > 0 { "," } else { "" })?;
                match Value::of(column, row) {
                    Value::Null => write!(out, "null"),
                    Value::Text(text) => write!(out, "{}", quoted(&text)),
                    // JSON has no word for infinity, but its readers round these to it.
                    Value::Float(number) if number.is_infinite() => {
                        write!(out, "{}1e999", if number < 0.0 { "-" } else { "" })
                    }
                    Value::Vector(axes) => write!(out, "{}", serde_json::Value::from(axes)),
                    value => write!(out, "{value}"),
                }?;
            }
            write!(out, "}}")?;
        }
    }
    Ok(writeln!(out, "]").and_then(|()| out.flush())?)
}
