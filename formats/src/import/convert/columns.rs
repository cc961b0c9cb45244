//! Reads a batch's columns as the table's types: coordinates, years, keys and plain values.
//!
//! A column that has the right type already passes through. Any other goes by way of its text, so
//! that nothing is lost unnoticed. A cell that does not fit becomes null, and is kept as a fault.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array};
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use landql_core::value::{Type, floats, numbers};
use landql_core::words::excerpt;
use landql_core::{Error, Result, Value};
use landql_geo::Point;
use landql_storage::{ColumnType, cast_as_written};

use crate::import::cells::arrays::{stored_type, to_text};
use crate::import::cells::{Cell, LARGEST_EXACT_INTEGER, Notation};
use crate::import::layout::yearly::YearlyVariable;
use crate::import::layout::{Layout, YEAR_RANGE, Year};
use crate::import::places::{Coordinates, Place, point_in_degrees};
use crate::import::readers::{CellFaults, RawBatch};

/// Reads the columns of one batch.
pub(super) struct ColumnParser<'a> {
    pub batch: &'a RawBatch,
    pub layout: &'a Layout,
    pub notation: Notation,
    /// What has been found wrong so far.
    pub faults: CellFaults,
}

impl ColumnParser<'_> {
    /// The columns `lon` and `lat`, which are empty if the file has no place.
    pub fn coordinates(&mut self) -> Result<[ArrayRef; 2]> {
        let degrees = |point: Option<Point>| match point {
            Some(point) => (point.lon, point.lat),
            None => (f64::NAN, f64::NAN),
        };
        let (lons, lats) = self.points()?.into_iter().map(degrees).unzip();
        Ok([floats(lons, None), floats(lats, None)])
    }

    fn points(&mut self) -> Result<Vec<Option<Point>>> {
        match (self.layout.place, &self.layout.georeference) {
            (Place::Columns { lon, lat }, georeference) => {
                let xs = self.numbers(lon)?;
                let ys = self.numbers(lat)?;
                let coordinates = Coordinates { xs, ys, x_column: lon, y_column: lat };
                let faults = &mut self.faults;
                match georeference {
                    Some(georeference) => georeference.reproject(self.batch, &coordinates, faults),
                    None => Ok(coordinates.points(faults, |_, x, y| point_in_degrees(x, y))),
                }
            }
            (Place::Geometry(_), Some(georeference)) => {
                georeference.centroids(self.batch, &mut self.faults)
            }
            _ => Ok(Vec::new()),
        }
    }

    /// The column `year`. It is null where the years are in the columns' names.
    pub fn years(&mut self) -> Result<ArrayRef> {
        let Year::Column(column) = self.layout.year else {
            let years = vec![self.layout.year.fixed(); self.batch.rows()];
            return Ok(Arc::new(Int64Array::from(years)));
        };

        let numbers = self.numbers(column)?;
        let to_year = |(row, number): (usize, f64)| {
            let year = number as i64;
            let is_year = year as f64 == number && YEAR_RANGE.contains(&year);
            if !is_year && !number.is_nan() {
                self.faults.add(row, column, Error::data(format!("{number} is not a year")));
            }
            is_year.then_some(year)
        };
        let years: Int64Array = numbers.into_iter().enumerate().map(to_year).collect();

        self.faults.set_help(
            column,
            "if this is not the embedding's year, give that with \
            OPTIONS (year = 2020), or (year = NULL)",
        );
        Ok(Arc::new(years))
    }

    /// A column of keys for a table's integers. `007` is 7, and any other text matches none.
    pub fn integer_keys(&self, column: usize) -> Result<ArrayRef> {
        let to_key = |text: &str| match self.notation.read(text) {
            Cell::Integer(value) => Some(value),
            Cell::Float(value) if value.abs() <= LARGEST_EXACT_INTEGER => {
                Value::Float(value).as_i64()
            }
            _ => text.trim().parse().ok(),
        };
        let texts = to_text(&self.batch.columns[column])?;
        let keys: Int64Array = texts.iter().map(|text| to_key(text?)).collect();
        Ok(Arc::new(keys))
    }

    /// A plain column, which may be that of the rows' reference systems.
    pub fn plain(&mut self, column: usize, kind: ColumnType) -> Result<ArrayRef> {
        let values = self.values(column, kind)?;
        match &self.layout.georeference {
            Some(georeference) if georeference.crs_column() == Some(column) => {
                georeference.crs_as_stored(self.batch, values, self.layout.place)
            }
            _ => Ok(values),
        }
    }

    /// All of a variable's columns, one year after another.
    pub fn years_end_to_end(
        &mut self,
        variable: &YearlyVariable,
        kind: ColumnType,
    ) -> Result<ArrayRef> {
        let mut years = Vec::new();
        for &column in variable.columns.values() {
            years.push(self.values(column, kind)?);
        }

        // Single precision stays so only if every year has it.
        if years.iter().any(|year| year.data_type() != years[0].data_type()) {
            for year in &mut years {
                *year = cast_as_written(year, &kind.data_type())?;
            }
        }
        let years: Vec<&dyn Array> = years.iter().map(AsRef::as_ref).collect();
        Ok(concat(&years)?)
    }

    /// A column that must be numbers, even if written as `007`. NaN is null.
    fn numbers(&mut self, column: usize) -> Result<Vec<f64>> {
        let values = &self.batch.columns[column];
        let values = if stored_type(values.data_type()).is_number() {
            cast_as_written(values, &DataType::Float64)?
        } else {
            Arc::new(self.parse::<Float64Array, _>(column, Type::Float, Cell::number)?)
        };
        Ok(numbers(&values))
    }

    fn values(&mut self, column: usize, kind: ColumnType) -> Result<ArrayRef> {
        let values = &self.batch.columns[column];
        match (stored_type(values.data_type()), kind) {
            (_, ColumnType::Text) => match &self.layout.georeference {
                Some(georeference) if georeference.shape_column() == Some(column) => {
                    georeference.shapes_as_text(self.batch, self.layout.place)
                }
                _ => Ok(Arc::new(to_text(values)?)),
            },
            // Single precision stays so, at half the memory.
            (_, ColumnType::Float) if is_single_without_nan(values) => Ok(values.clone()),
            (Type::Float | Type::Integer | Type::Null, ColumnType::Float) => {
                let doubles = cast_as_written(values, &DataType::Float64)?;
                let numbers = doubles.as_primitive::<Float64Type>().values().to_vec();
                Ok(floats(numbers, doubles.logical_nulls()))
            }
            (Type::Integer, ColumnType::Integer)
            | (Type::Boolean, ColumnType::Boolean)
            | (Type::Null, _) => {
                // A cast makes null of what does not fit, and only the text can then say why.
                let fitted = cast(values, &kind.data_type())?;
                if fitted.logical_null_count() <= values.logical_null_count() {
                    return Ok(fitted);
                }
                self.parse_exactly(column, kind)
            }
            _ => self.parse_exactly(column, kind),
        }
    }

    /// Reads a column's text as numbers or booleans, so long as nothing is lost.
    fn parse_exactly(&mut self, column: usize, kind: ColumnType) -> Result<ArrayRef> {
        Ok(match kind {
            ColumnType::Integer => {
                Arc::new(self.parse::<Int64Array, _>(column, Type::Integer, exact_integer)?)
            }
            ColumnType::Boolean => {
                Arc::new(self.parse::<BooleanArray, _>(column, Type::Boolean, exact_boolean)?)
            }
            _ => Arc::new(self.parse::<Float64Array, _>(column, Type::Float, exact_float)?),
        })
    }

    /// Reads a column's text, cell by cell. One that `accept` refuses is a fault.
    fn parse<A: FromIterator<Option<T>>, T>(
        &mut self,
        column: usize,
        kind: Type,
        accept: impl Fn(Cell) -> Option<T>,
    ) -> Result<A> {
        let texts = to_text(&self.batch.columns[column])?;
        let to_value = |(row, text): (usize, Option<&str>)| {
            let text = text?;
            let cell = self.notation.read(text);
            let value = accept(cell);
            if value.is_none() && cell != Cell::Missing {
                self.faults.add(row, column, misfit(text, cell, kind));
            }
            value
        };
        Ok(texts.iter().enumerate().map(to_value).collect())
    }
}

fn is_single_without_nan(values: &ArrayRef) -> bool {
    let Some(singles) = values.as_primitive_opt::<Float32Type>() else { return false };
    // Unlike `any`, a fold has no early exit, and so can be vectorised.
    !singles.values().iter().fold(false, |has_nan, value| has_nan | value.is_nan())
}

fn exact_integer(cell: Cell) -> Option<i64> {
    match cell {
        Cell::Integer(value) => Some(value),
        Cell::Float(value) if value.abs() <= LARGEST_EXACT_INTEGER => Value::Float(value).as_i64(),
        _ => None,
    }
}

fn exact_float(cell: Cell) -> Option<f64> {
    cell.number().filter(|_| !matches!(cell, Cell::Code(_)))
}

fn exact_boolean(cell: Cell) -> Option<bool> {
    match cell {
        Cell::Boolean(value) => Some(value),
        Cell::Integer(value @ (0 | 1)) => Some(value == 1),
        _ => None,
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
