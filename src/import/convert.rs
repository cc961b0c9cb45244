//! Turns a file's rows into a table's, finding every reason that one cannot be stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringArray, UInt32Array};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use landql_storage::{Appender, Chunk, ColumnType, Vectors};
use wkt::ToWkt;

use super::axes::Embedding;
use super::cell::{Cell, Notation};
use super::kinds::{Settled, native_kind};
use super::layout::{Layout, Origin, Place, YEAR_RANGE, Year};
use super::source::Raw;
use super::vectors::{self, Gathered, Verdict};
use crate::geo::{Point, centre_of, parse_shape, shape_of_wkb};
use crate::value::{Type, floats, numbers};
use crate::words::excerpt;
use crate::{Error, Result, Value};

/// A vector named as AlphaEarth's that is longer than this has been scaled somehow.
const TOO_LONG: f32 = 1.5;

pub(super) struct Converter<'a> {
    layout: &'a Layout,
    /// The id and type of each of the layout's columns.
    columns: Vec<(u32, ColumnType)>,
    dimension: usize,
    notation: Notation,
    skip_faults: bool,
}

pub(super) struct Converted {
    pub chunk: Chunk,
    pub without_vector: usize,
    pub faulty: usize,
    pub first_fault: Option<Error>,
    pub decoded: usize,
    pub too_long: usize,
}

/// For each row at fault, its first: the file's column and what is wrong there.
#[derive(Default)]
struct Faults(BTreeMap<usize, (usize, Error)>);

impl Faults {
    fn add(&mut self, row: usize, column: usize, error: Error) {
        self.0.entry(row).or_insert((column, error));
    }
}

impl<'a> Converter<'a> {
    pub fn new(
        layout: &'a Layout,
        kinds: &Settled,
        dimension: usize,
        notation: Option<Notation>,
        skip_faults: bool,
        appender: &mut Appender,
    ) -> Self {
        let columns =
            layout.columns.iter().map(|(name, _)| kinds[&name.to_lowercase()]).zip(&layout.columns);
        let columns =
            columns.map(|(kind, (name, _))| (appender.column(name, kind), kind)).collect();
        Self { layout, columns, dimension, notation: notation.unwrap_or_default(), skip_faults }
    }

    pub fn convert(&self, raw: &Raw) -> Result<Converted> {
        let mut faults = Faults::default();
        let ([lon, lat], years) =
            (self.coordinates(raw, &mut faults)?, self.years(raw, &mut faults)?);
        let mut values = Vec::new();
        for (&(_, origin), &(_, kind)) in self.layout.columns.iter().zip(&self.columns) {
            values.push(match origin {
                Origin::Column(column, _) => self.values(raw, column, kind, &mut faults)?,
                Origin::Lon => lon.clone(),
                Origin::Lat => lat.clone(),
                Origin::Year => years.clone(),
            });
        }
        let vectors = Vectors::with_capacity(self.dimension, raw.rows());
        let chunk = Chunk { rows: 0, columns: Vec::new(), vectors };
        let mut out = Converted {
            chunk,
            without_vector: 0,
            faulty: 0,
            first_fault: None,
            decoded: 0,
            too_long: 0,
        };
        let (picks, axis_years) = self.pick(raw, &faults, &mut out)?;
        let every_row = picks.iter().copied().eq(0..raw.rows() as u32);
        let (picks, axis_years): (UInt32Array, ArrayRef) =
            (picks.into(), Arc::new(Int64Array::from(axis_years)));
        for ((values, &(id, _)), &(_, origin)) in
            values.into_iter().zip(&self.columns).zip(&self.layout.columns)
        {
            let values = match origin {
                Origin::Year if self.layout.year == Year::OfAxes => axis_years.clone(),
                _ if every_row => values,
                _ => take(&values, &picks, None)?,
            };
            out.chunk.columns.push((id, values));
        }
        out.chunk.rows = picks.len();
        Ok(out)
    }

    /// Encodes the vectors of the rows that can be stored. Returns those rows, once for each year
    /// that they have a vector in, and those years.
    fn pick(
        &self,
        raw: &Raw,
        faults: &Faults,
        out: &mut Converted,
    ) -> Result<(Vec<u32>, Vec<i64>)> {
        let (names, mut sets) = (&self.layout.names, Vec::new());
        match &self.layout.embedding {
            Embedding::None => {
                sets.push((None, &[][..], Gathered { axes: Vec::new(), faults: Vec::new() }))
            }
            Embedding::List(column, _) => sets.push((
                None,
                std::slice::from_ref(column),
                vectors::from_lists(&raw.columns[*column], self.dimension)?,
            )),
            Embedding::Axes(years) => {
                for (year, columns) in years {
                    let arrays = Vec::from_iter(columns.iter().map(|&column| &raw.columns[column]));
                    sets.push((
                        *year,
                        columns,
                        vectors::from_columns(&arrays, raw.rows(), self.notation)?,
                    ));
                }
            }
        }
        let alphaearth = self.dimension == 64
            && sets[0]
                .1
                .first()
                .is_some_and(|&first| names[first].trim().to_uppercase().starts_with("A00"));
        let (mut picks, mut years) = (Vec::with_capacity(raw.rows()), Vec::new());
        for row in 0..raw.rows() {
            for (year, columns, gathered) in &mut sets {
                let at = format_args!("{} {}", raw.unit, raw.numbers[row]);
                let vector = &mut gathered.axes[row * self.dimension..][..self.dimension];
                let verdict = match gathered
                    .faults
                    .get(gathered.faults.partition_point(|fault| fault.0 < row))
                    .filter(|fault| fault.0 == row)
                {
                    Some((_, axis, why)) => Verdict::Faulty(*axis, why.clone()),
                    None if self.dimension == 0 => Verdict::Sound { decoded: false },
                    None => vectors::judge(vector),
                };
                let misshapen = raw
                    .faults
                    .binary_search_by_key(&row, |fault| fault.0)
                    .ok()
                    .map(|fault| &raw.faults[fault].1);
                let fault = match (misshapen, verdict, faults.0.get(&row)) {
                    (Some(why), ..) => Error::data(format!("{at}: {why}")),
                    (_, Verdict::Absent, _) => {
                        out.without_vector += 1;
                        continue;
                    }
                    (_, Verdict::Faulty(axis, why), _) => {
                        Error::data(why).in_cell(at, &names[columns[axis.min(columns.len() - 1)]])
                    }
                    (_, _, Some((column, error))) => error.clone().in_cell(at, &names[*column]),
                    (_, Verdict::Sound { decoded }, None)
                        if self.dimension == 0 || out.chunk.vectors.push(vector) =>
                    {
                        out.decoded += usize::from(decoded);
                        out.too_long +=
                            usize::from(alphaearth && vectors::length(vector) > TOO_LONG);
                        picks.push(row as u32);
                        years.extend(*year);
                        continue;
                    }
                    _ => Error::data(format!("{at}: the vector has no direction")),
                };
                if !self.skip_faults {
                    return Err(fault.or_help(
                        "nothing was imported; OPTIONS (on_error = 'skip') leaves out such rows",
                    ));
                }
                out.faulty += 1;
                out.first_fault.get_or_insert(fault);
            }
        }
        Ok((picks, years))
    }

    fn coordinates(&self, raw: &Raw, faults: &mut Faults) -> Result<[ArrayRef; 2]> {
        let (column, points): (usize, Vec<Result<Option<Point>>>) = match self.layout.place {
            Place::None => (0, Vec::new()),
            Place::Columns(lon, lat) => {
                let (lons, lats) =
                    (self.numbers(raw, lon, faults)?, self.numbers(raw, lat, faults)?);
                for row in (0..raw.rows()).filter(|&row| {
                    lons[row].is_nan() != lats[row].is_nan() || lons[row].abs() > 360.0
                }) {
                    let (column, error) = match Point::new(lons[row], lats[row]) {
                        Err(error) if lons[row].abs() > 360.0 => (lon, error.into_data()),
                        _ => (
                            if lons[row].is_nan() { lon } else { lat },
                            Error::data("it has only one of its two coordinates"),
                        ),
                    };
                    faults.add(row, column, error);
                }
                let pairs = lons.into_iter().zip(lats);
                let point = |(lon, lat): (f64, f64)| {
                    (!(lon + lat).is_nan()).then(|| Point::new(lon, lat)).transpose()
                };
                (lat, pairs.map(point).collect())
            }
            Place::Geometry(column) => (
                column,
                shapes(&raw.columns[column])?
                    .into_iter()
                    .map(|shape| shape?.as_ref().map_or(Ok(None), centre_of))
                    .collect(),
            ),
        };
        let placed = |(row, point): (usize, Result<Option<Point>>)| {
            let point =
                point.map_err(|error| faults.add(row, column, error.into_data())).ok().flatten();
            point.map_or((f64::NAN, f64::NAN), |point| (point.lon, point.lat))
        };
        let (lons, lats) = points.into_iter().enumerate().map(placed).unzip();
        Ok([floats(lons, None), floats(lats, None)])
    }

    fn years(&self, raw: &Raw, faults: &mut Faults) -> Result<ArrayRef> {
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
            *error = error.clone().help("if this is not the embedding's year, give that with OPTIONS (year = 2020), or (year = NULL)");
        }
        Ok(Arc::new(years))
    }

    /// A column that must be numbers, even if written as `007`.
    fn numbers(&self, raw: &Raw, column: usize, faults: &mut Faults) -> Result<Vec<f64>> {
        let values = &raw.columns[column];
        if native_kind(values.data_type()).is_number() {
            return Ok(numbers(&cast(values, &DataType::Float64)?));
        }
        Ok(numbers(
            &self.parse(raw, column, Type::Float, faults, |cell| cell.number().map(Value::from))?,
        ))
    }

    fn values(
        &self,
        raw: &Raw,
        column: usize,
        kind: ColumnType,
        faults: &mut Faults,
    ) -> Result<ArrayRef> {
        let values = &raw.columns[column];
        match (native_kind(values.data_type()), kind) {
            (_, ColumnType::Text)
                if self.layout.place == Place::Geometry(column)
                    && values.data_type().is_binary() =>
            {
                Ok(Arc::new(StringArray::from_iter(
                    shapes(values)?.into_iter().map(|shape| Some(shape.ok()??.wkt_string())),
                )))
            }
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
                let values = cast(values, &DataType::Float64)?;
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
            match text
            .map_or(Cell::Missing, |text| self.notation.read(text))
        {
            Cell::Missing => Value::Null,
            cell => accept(cell).unwrap_or_else(|| {
                let wanted = match kind {
                    Type::Integer => "a whole number",
                    Type::Boolean => "true or false",
                    _ => "a number",
                };
                let text = excerpt(text.unwrap_or_default(), 30);
                faults.add(row, column, match cell {
                    Cell::Code(_) => Error::data(format!("'{text}' would lose digits in a column of numbers"))
                        .help("import all the table's files in one IMPORT ... REPLACE, which makes the column text"),
                    _ => Error::data(format!("'{text}' is not {wanted}")),
                });
                Value::Null
            }),
        }
        };
        let values = Vec::from_iter(
            texts(&raw.columns[column])?.as_string::<i32>().iter().enumerate().map(read),
        );
        Ok(kind.array(values.iter()))
    }
}

/// Any column as text. A time with a zone is given in UTC.
fn texts(values: &ArrayRef) -> Result<ArrayRef> {
    let values = match values.data_type() {
        kind if kind.is_string() => return Ok(cast(values, &DataType::Utf8)?),
        DataType::Timestamp(unit, Some(_)) => {
            cast(values, &DataType::Timestamp(*unit, Some("+00:00".into())))?
        }
        _ => values.clone(),
    };
    let (formatter, nulls) =
        (ArrayFormatter::try_new(&values, &FormatOptions::default())?, values.logical_nulls());
    let present = |row: &usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row));
    Ok(Arc::new(StringArray::from_iter(
        (0..values.len())
            .map(|row| Some(row).filter(present).map(|row| formatter.value(row).to_string())),
    )))
}

/// Each row's geometry, from WKB, WKT or GeoJSON.
fn shapes(values: &ArrayRef) -> Result<Vec<Result<Option<geo::Geometry>>>> {
    Ok(match values.data_type().is_binary() {
        true => cast(values, &DataType::LargeBinary)?
            .as_binary::<i64>()
            .iter()
            .map(|bytes| bytes.map_or(Ok(None), shape_of_wkb))
            .collect(),
        false => texts(values)?
            .as_string::<i32>()
            .iter()
            .map(|text| text.map(parse_shape).transpose())
            .collect(),
    })
}
