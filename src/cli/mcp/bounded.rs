//! Keeps a statement's result to a size that an assistant can use.

use landql_core::Error;
use serde_json::json;

use crate::results::{Results, json_value};

/// The most bytes of JSON in a result's columns and rows, and characters in a message or a note.
const MAX_BYTES: usize = 64 << 10;
const LONGEST_MESSAGE: usize = 2000;
const MAX_NOTES: usize = 20;

pub(super) fn shortened(text: &str) -> String {
    text.chars().take(LONGEST_MESSAGE).collect()
}

/// The first rows, as many as `max_rows` and the limit on bytes allow. No more are computed.
pub(super) fn rows(
    mut results: Results,
    max_rows: usize,
) -> landql_core::Result<serde_json::Value> {
    let schema = results.schema();
    let names: Vec<_> = schema.fields().iter().map(|field| field.name()).collect();
    let Some(max_bytes) = MAX_BYTES.checked_sub(json!(names).to_string().len()) else {
        return Err(Error::invalid("the names of the columns alone pass 64 KiB; select fewer"));
    };
    let (rows, truncated) = results.json_rows(max_rows, max_bytes, |row| {
        names.iter().map(|name| name.as_str()).zip(row.into_iter().map(json_value)).collect()
    })?;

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
