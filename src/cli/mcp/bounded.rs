//! Keeps a statement's result to a size that an assistant can use.

use landql_core::{Error, ErrorKind, Value};
use serde_json::json;

use crate::Results;

/// The most bytes of JSON in a result's columns and rows, and characters in a message or a note.
const MAX_BYTES: usize = 64 << 10;
const LONGEST_MESSAGE: usize = 2000;
const MAX_NOTES: usize = 20;

pub(super) fn shortened(text: &str) -> String {
    text.chars().take(LONGEST_MESSAGE).collect()
}

fn cell(value: Value) -> serde_json::Value {
    match value {
        Value::Null => json!(null),
        Value::Boolean(flag) => json!(flag),
        Value::Integer(number) => json!(number),
        Value::Float(number) if number.is_finite() => json!(number),
        Value::Vector(axes) => json!(axes),
        other => json!(other.to_string()),
    }
}

/// The first rows, as many as `max_rows` and the limit on bytes allow. No more are computed.
pub(super) fn rows(
    mut results: Results,
    max_rows: usize,
) -> landql_core::Result<serde_json::Value> {
    let schema = results.schema();
    let names: Vec<_> = schema.fields().iter().map(|field| field.name()).collect();
    let mut rows = Vec::new();
    let mut bytes = json!(names).to_string().len();
    let mut truncated = false;
    if bytes > MAX_BYTES {
        return Err(Error::new(
            ErrorKind::Invalid,
            "the names of the columns alone pass 64 KiB; select fewer",
        ));
    }

    'batches: for batch in &mut results {
        let batch = batch?;
        for index in 0..batch.num_rows() {
            let cells = batch.columns().iter().map(|column| cell(Value::of(column, index)));
            let row: serde_json::Value =
                names.iter().map(|name| name.as_str()).zip(cells).collect();
            bytes += row.to_string().len() + 1;
            truncated = rows.len() == max_rows || bytes > MAX_BYTES;
            if truncated {
                break 'batches;
            }
            rows.push(row);
        }
    }

    let mut notes: Vec<_> =
        results.notes().iter().take(MAX_NOTES).map(|note| shortened(note)).collect();
    if truncated {
        notes.push(format!(
            "only the first {} rows fit; aggregate, select fewer columns, or page with LIMIT and \
             OFFSET",
            rows.len()
        ));
    }
    Ok(json!({"columns": names, "rows": rows, "truncated": truncated, "notes": notes}))
}
