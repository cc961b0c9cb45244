//! Reads a file's columns as a table's: years and plain values.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use landql_core::value::{Type, floats, numbers};
use landql_core::words::excerpt;
use landql_core::{Error, Result, Value};
use landql_storage::{ColumnType, cast_as_written};

use super::cell::{Cell, Notation};
use super::kinds::native_kind;
use super::layout::{Layout, YEAR_RANGE, Year};
use super::source::Raw;

/// For each row at fault, its first: the file's column and what is wrong there.
#[derive(Default)]
pub(super) struct Faults(pub BTreeMap<usize, (usize, Error)>);

impl Faults {
    pub fn add(&mut self, row: usize, column: usize, error: Error) {
        self.0.entry(row).or_insert((column, error));
    }
}

pub(super) struct Reader<'a> {
    pub layout: &'a Layout,
    pub notation: Notation,
}

impl Reader<'_> {
    /// A column of keys for a table's whole numbers. `007` is 7, and any other text matches none.
    pub fn whole_keys(&self, raw: &Raw, column: usize) -> Result<ArrayRef> {
        let key = |text: &str| match self.notation.read(text) {
            Cell::Integer(value) => Some(value),
            Cell::Float(value) if value.abs() <= 2_f64.powi(53) => Value::Float(value).as_i64(),
            _ => text.trim().parse().ok(),
        };
        let texts = texts(&raw.columns[column])?;
        Ok(Arc::new(Int64Array::from_iter(texts.as_string::<i32>().iter().map(|text| key(text?)))))
    }

    pub fn years(&self, raw: &Raw, faults: &mut Faults) -> Result<ArrayRef> {
        let Year::Column(column) = self.layout.year else {
            return Ok(Arc::new(Int64Array::from(vec![self.layout.fixed_year(); raw.rows()])));
        };
        let numbers = self.numbers(raw, column, faults)?;
        let year = |(row, number): (usize, f64)| {
            let year = Some(number as i64)
                .filter(|&year| year as f64 == number && YEAR_RANGE.contains(&year));
            if year.is_none() && !number.is_nan() {
                faults.add(row, column, Error::data(format!("{number} is not a year")));
            }
            year
        };
        let years = Int64Array::from_iter(numbers.into_iter().enumerate().map(year));
        for (_, error) in faults.0.values_mut().filter(|fault| fault.0 == column) {
            *error = error.clone().help(
                "if this is not the embedding's year, give that with \
                OPTIONS (year = 2020), or (year = NULL)",
            );
        }
        Ok(Arc::new(years))
    }

    /// A column that must be numbers, even if written as `007`.
    pub fn numbers(&self, raw: &Raw, column: usize, faults: &mut Faults) -> Result<Vec<f64>> {
        let values = &raw.columns[column];
        if native_kind(values.data_type()).is_number() {
            return Ok(numbers(&cast_as_written(values, &DataType::Float64)?));
        }
        Ok(numbers(
            &self.parse(raw, column, Type::Float, faults, |cell| cell.number().map(Value::from))?,
        ))
    }

    pub fn values(
        &self,
        raw: &Raw,
        column: usize,
        kind: ColumnType,
        faults: &mut Faults,
    ) -> Result<ArrayRef> {
        let values = &raw.columns[column];
        let is_geometry = self.layout.geometry.as_ref().is_some_and(|own| own.column == column);
        match (native_kind(values.data_type()), kind) {
            (_, ColumnType::Text) if is_geometry => self.shapes_as_text(raw, column),
            (_, ColumnType::Text) => texts(values),
            // Single precision stays so, at half the memory.
            (_, ColumnType::Float)
                if values.as_primitive_opt::<Float32Type>().is_some_and(|values| {
                    !values.values().iter().fold(false, |any, value| any | value.is_nan())
                }) =>
            {
                Ok(values.clone())
            }
            (Type::Float | Type::Integer | Type::Null, ColumnType::Float) => {
                let values = cast_as_written(values, &DataType::Float64)?;
                Ok(floats(
                    values.as_primitive::<Float64Type>().values().to_vec(),
                    values.logical_nulls(),
                ))
            }
            (Type::Integer, ColumnType::Integer)
            | (Type::Boolean, ColumnType::Boolean)
            | (Type::Null, _) => {
                let fitted = cast(values, &kind.data_type())?;
                if fitted.logical_null_count() > values.logical_null_count() {
                    self.strictly(raw, column, kind, faults)
                } else {
                    Ok(fitted)
                }
            }
            _ => self.strictly(raw, column, kind, faults),
        }
    }

    /// Reads a column's text as a type, so long as nothing is lost.
    fn strictly(
        &self,
        raw: &Raw,
        column: usize,
        kind: ColumnType,
        faults: &mut Faults,
    ) -> Result<ArrayRef> {
        self.parse(raw, column, kind.into(), faults, |cell| match (cell, kind) {
            (Cell::Integer(value), ColumnType::Integer) => Some(value.into()),
            (Cell::Float(value), ColumnType::Integer) if value.abs() <= 2_f64.powi(53) => {
                Value::Float(value).as_i64().map(Value::from)
            }
            (Cell::Integer(_) | Cell::Float(_), ColumnType::Float) => {
                cell.number().map(Value::from)
            }
            (Cell::Boolean(value), ColumnType::Boolean) => Some(value.into()),
            (Cell::Integer(value @ (0 | 1)), ColumnType::Boolean) => Some((value == 1).into()),
            _ => None,
        })
    }

    fn parse(
        &self,
        raw: &Raw,
        column: usize,
        kind: Type,
        faults: &mut Faults,
        accept: impl Fn(Cell) -> Option<Value>,
    ) -> Result<ArrayRef> {
        let read = |(row, text): (usize, Option<&str>)| {
            let Some(text) = text else { return Value::Null };
            match self.notation.read(text) {
                Cell::Missing => Value::Null,
                cell => accept(cell).unwrap_or_else(|| {
                    faults.add(row, column, misfit(text, cell, kind));
                    Value::Null
                }),
            }
        };
        let texts = texts(&raw.columns[column])?;
        let values = Vec::from_iter(texts.as_string::<i32>().iter().enumerate().map(read));
        Ok(kind.array(values.iter()))
    }
}

/// Why a cell cannot be in a column of some type.
fn misfit(text: &str, cell: Cell, kind: Type) -> Error {
    let text = excerpt(text, 30);
    if let Cell::Code(_) = cell {
        return Error::data(format!("'{text}' would lose digits in a column of numbers")).help(
            "import all the table's files in one IMPORT ... REPLACE, which makes the column text",
        );
    }
    let wanted = match kind {
        Type::Integer => "a whole number",
        Type::Boolean => "true or false",
        _ => "a number",
    };
    Error::data(format!("'{text}' is not {wanted}"))
}

/// Any column as text. A time with a zone is given in UTC.
pub(super) fn texts(values: &ArrayRef) -> Result<ArrayRef> {
    let values = match values.data_type() {
        kind if kind.is_string() => return Ok(cast(values, &DataType::Utf8)?),
        DataType::Timestamp(unit, Some(_)) => {
            cast(values, &DataType::Timestamp(*unit, Some("+00:00".into())))?
        }
        _ => values.clone(),
    };
    let formatter = ArrayFormatter::try_new(&values, &FormatOptions::default())?;
    let nulls = values.logical_nulls();
    let present = |row: &usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row));
    Ok(Arc::new(StringArray::from_iter(
        (0..values.len())
            .map(|row| Some(row).filter(present).map(|row| formatter.value(row).to_string())),
    )))
}
