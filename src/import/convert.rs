//! Turns a file's rows into a table's, finding every reason that one cannot be stored.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, UInt32Array};
use arrow::compute::take;
use landql_storage::{Appender, Chunk, ColumnType, Vectors};

use super::axes::Embedding;
use super::cell::Notation;
use super::columns::{Faults, Reader};
use super::kinds::Settled;
use super::layout::{Layout, Origin, Year};
use super::source::Raw;
use super::vectors::{self, Gathered, Verdict};
use crate::{Error, Result};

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
        let (reader, mut faults) =
            (Reader { layout: self.layout, notation: self.notation }, Faults::default());
        let ([lon, lat], years) =
            (reader.coordinates(raw, &mut faults)?, reader.years(raw, &mut faults)?);
        let mut values = Vec::new();
        for (&(_, origin), &(_, kind)) in self.layout.columns.iter().zip(&self.columns) {
            values.push(match origin {
                Origin::Column(column, _) => reader.values(raw, column, kind, &mut faults)?,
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
}
