//! `CAST`, and the conversions that the binder adds.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use landql_core::value::Type;
use landql_core::words::excerpt;
use landql_core::{Error, Result, Value};

use super::distinct::once_per_distinct_row;

/// An array as another type. It fails at the first value that cannot be converted.
pub fn convert(array: &ArrayRef, to: Type) -> Result<ArrayRef> {
    match (array.data_type(), to) {
        (from, _) if *from == to.data_type() => Ok(array.clone()),
        (DataType::Null, _) => Ok(new_null_array(&to.data_type(), array.len())),
        (DataType::Int64, Type::Float) => {
            let integers = array.as_primitive::<Int64Type>();
            Ok(Arc::new(integers.unary::<_, Float64Type>(|integer| integer as f64)))
        }
        (DataType::Float64, Type::Integer) => {
            let whole = |float: f64| whole(float).ok_or_else(|| unconvertible(&float.into(), to));
            Ok(Arc::new(array.as_primitive::<Float64Type>().try_unary::<_, Int64Type, _>(whole)?))
        }
        (DataType::Boolean, Type::Float | Type::Integer) => Ok(cast(array, &to.data_type())?),
        // Arrow's own casts parse, print and round differently.
        _ => once_per_distinct_row(std::slice::from_ref(array), array.len(), |columns, rows| {
            let values = (0..rows)
                .map(|row| convert_value(Value::of(&columns[0], row), to))
                .collect::<Result<Vec<_>>>()?;
            Ok(to.array(values.iter()))
        }),
    }
}

fn convert_value(value: Value, to: Type) -> Result<Value> {
    let converted = match (&value, to) {
        (Value::Null, _) => Some(Value::Null),
        (_, Type::Text) => Some(value.to_string().into()),
        // Going through a float would lose the last digits of a large integer.
        (Value::Text(text), Type::Integer) => match text.trim().parse() {
            Ok(integer) => Some(Value::Integer(integer)),
            Err(_) => text.trim().parse().ok().and_then(whole).map(Value::Integer),
        },
        (Value::Text(text), Type::Float) => text.trim().parse::<f64>().ok().map(Value::from),
        (Value::Text(text), Type::Boolean) => match text.trim().to_lowercase().as_str() {
            "true" | "t" | "yes" | "1" => Some(true.into()),
            "false" | "f" | "no" | "0" => Some(false.into()),
            _ => None,
        },
        (_, Type::Boolean) => value.as_f64().map(|number| (number != 0.0).into()),
        _ => None,
    };

    converted.ok_or_else(|| unconvertible(&value, to))
}

/// The nearest integer, if there is one.
fn whole(number: f64) -> Option<i64> {
    // Most floats that are converted are whole already, and rounding is a call to the library.
    let is_whole = number as i64 as f64 == number;
    let rounded = if is_whole { number } else { number.round_ties_even() };
    (rounded.abs() < 9.2e18).then_some(rounded as i64)
}

fn unconvertible(value: &Value, to: Type) -> Error {
    Error::invalid(format!("{} cannot be made {to}", excerpt(&value.literal(), 40)))
}
