//! Results as JSON, with an object for each row and numbers in full.

use std::io::Write;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{Float32Type, Schema};
use landql_core::{Result, Value};
use serde_json::Value as Json;

/// Writes one line: an array with an object for each row.
pub fn write_json(
    schema: &Schema,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    mut out: impl Write,
) -> Result<()> {
    let keys = object_keys(schema);
    let mut separator = "";

    write!(out, "[")?;
    for batch in batches {
        let batch = batch?;
        for row in 0..batch.num_rows() {
            write!(out, "{separator}")?;
            write_object(&keys, &batch, row, &mut out)?;
            separator = ",";
        }
    }
    writeln!(out, "]")?;
    Ok(out.flush()?)
}

/// The columns' names, quoted and escaped.
pub(super) fn object_keys(schema: &Schema) -> Vec<String> {
    schema.fields().iter().map(|field| Json::from(field.name().as_str()).to_string()).collect()
}

pub(super) fn write_object(
    keys: &[String],
    batch: &RecordBatch,
    row: usize,
    mut out: impl Write,
) -> Result<()> {
    write!(out, "{{")?;
    for (index, (key, column)) in keys.iter().zip(batch.columns()).enumerate() {
        let separator = if index > 0 { "," } else { "" };
        write!(out, "{separator}{key}:")?;
        write_value(column, row, &mut out)?;
    }
    Ok(write!(out, "}}")?)
}

fn write_value(column: &ArrayRef, row: usize, out: &mut impl Write) -> std::io::Result<()> {
    // A 32-bit float is written with its own fewest digits.
    let value = match column.as_primitive_opt::<Float32Type>() {
        Some(floats) if floats.is_valid(row) => match floats.value(row) {
            number if number.is_finite() => return write!(out, "{number:?}"),
            number => Value::from(f64::from(number)),
        },
        _ => Value::of(column, row),
    };

    match value {
        Value::Null => write!(out, "null"),
        Value::Text(text) => write!(out, "{}", Json::from(text)),
        // JSON has no word for infinity, but its readers round these to it.
        Value::Float(number) if number.is_infinite() => {
            write!(out, "{}1e999", if number < 0.0 { "-" } else { "" })
        }
        Value::Vector(axes) => write!(out, "{}", Json::from(axes)),
        value => write!(out, "{value}"),
    }
}
