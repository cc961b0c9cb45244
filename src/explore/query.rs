//! A statement's first rows, for the page to list.

use arrow::datatypes::DataType;
use landql_core::value::Type;
use landql_core::{Result, Value};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::call::Call;

const USUAL_ROWS: usize = 200;
const MOST_ROWS: usize = 5000;

/// No more rows are sent once they have this much JSON, as polygons and vectors soon do.
const MOST_BYTES: usize = 8 << 20;

/// JavaScript holds no larger integer exactly.
const LARGEST_SAFE_INTEGER: u64 = (1 << 53) - 1;

#[derive(Deserialize)]
pub(super) struct Query {
    statement: String,
    max_rows: Option<usize>,
}

pub(super) fn run(call: &Call, query: Query) -> Result<Json> {
    let mut results = call.reader.query(&query.statement, &[])?;
    let max_rows = query.max_rows.unwrap_or(USUAL_ROWS).min(MOST_ROWS);
    let (rows, truncated) =
        results.json_rows(max_rows, MOST_BYTES, |row| row.into_iter().map(cell).collect())?;

    let schema = results.schema();
    let columns = schema
        .fields()
        .iter()
        .map(|field| json!({ "name": field.name(), "type": type_name(field.data_type()) }));
    let columns: Json = columns.collect();
    Ok(
        json!({ "columns": columns, "rows": rows, "truncated": truncated, "notes": results.notes() }),
    )
}

fn cell(value: Value) -> Json {
    match value {
        Value::Integer(number) if number.unsigned_abs() > LARGEST_SAFE_INTEGER => {
            number.to_string().into()
        }
        value => crate::results::json_value(value),
    }
}

/// The language's name for a column's type.
fn type_name(data_type: &DataType) -> String {
    let kinds = [Type::Null, Type::Boolean, Type::Integer, Type::Float, Type::Text];
    let kind = kinds.into_iter().find(|kind| kind.data_type() == *data_type);
    kind.map_or_else(|| "vector".into(), |kind| kind.to_string())
}
