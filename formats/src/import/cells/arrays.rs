//! Views of a file's column, whatever its Arrow type: as text, or as lists of numbers.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, LargeListArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use landql_core::Result;
use landql_core::value::Type;

/// How a column of some Arrow type is stored. Dates, and all that has no type here, become text.
pub(crate) fn stored_type(kind: &DataType) -> Type {
    match kind {
        DataType::Null => Type::Null,
        DataType::Boolean => Type::Boolean,
        DataType::Dictionary(_, values) => stored_type(values),
        DataType::Decimal32(_, 0)
        | DataType::Decimal64(_, 0)
        | DataType::Decimal128(_, 0)
        | DataType::Decimal256(_, 0) => Type::Integer,
        kind if kind.is_integer() => Type::Integer,
        kind if kind.is_numeric() => Type::Float,
        _ => Type::Text,
    }
}

/// Any column as text. A time with a zone is given in UTC.
pub(crate) fn to_text(values: &ArrayRef) -> Result<StringArray> {
    let values = match values.data_type() {
        kind if kind.is_string() => return Ok(cast(values, &DataType::Utf8)?.as_string().clone()),
        DataType::Timestamp(unit, Some(_)) => {
            cast(values, &DataType::Timestamp(*unit, Some("+00:00".into())))?
        }
        _ => values.clone(),
    };

    let formatter = ArrayFormatter::try_new(&values, &FormatOptions::default())?;
    let nulls = values.logical_nulls();
    let text_of = |row: usize| {
        let is_present = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        is_present.then(|| formatter.value(row).to_string())
    };
    Ok((0..values.len()).map(text_of).collect())
}

pub(crate) fn is_number_list(kind: &DataType) -> bool {
    match kind {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            item.data_type().is_numeric()
        }
        _ => false,
    }
}

/// Any kind of [list of numbers](is_number_list) as one kind, of 32-bit floats.
pub(crate) fn to_float_lists(values: &ArrayRef) -> Result<LargeListArray> {
    let kind = DataType::LargeList(Arc::new(Field::new_list_field(DataType::Float32, true)));
    Ok(cast(values, &kind)?.as_list().clone())
}
