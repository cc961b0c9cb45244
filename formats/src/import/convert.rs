//! Turns a file's rows into a table's, finding every reason that one cannot be stored.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, UInt32Array};
use arrow::compute::take;
use landql_core::value::Type;
use landql_core::variables::is_variable;
use landql_core::{Context, Error, Result};
use landql_storage::{Chunk, ColumnType, Vectors};

use super::axes::Embedding;
use super::cell::Notation;
use super::columns::{Faults, Reader};
use super::encoding::{Encoding, SAMPLE, Scaling, StatedScaling};
use super::layout::{Layout, Origin, Year};
use super::nodata::{self, NoData};
use super::sentinel::is_same;
use super::source::Raw;
use super::tally::Tally;
use super::vectors::{self, Gathered, Verdict};

/// A vector named as AlphaEarth's that is longer than this has been scaled somehow.
const TOO_LONG: f32 = 1.5;

/// Whether a vector's first column is named as AlphaEarth's are.
fn names_alphaearth(name: &str) -> bool {
    let name = name.trim().to_lowercase();
    let mut words = name.split(|letter: char| !letter.is_alphabetic());
    name.starts_with("a00") || words.any(|word| ["ae", "aef", "alphaearth"].contains(&word))
}

pub(super) struct Converter {
    pub layout: Layout,
    /// The id and type of each of the layout's columns.
    pub columns: Vec<(u32, ColumnType)>,
    /// Whether each is part of the key.
    pub key: Vec<bool>,
    /// Whether a row whose key can match none is just unmatched, and not at fault.
    pub joining: bool,
    pub dimension: usize,
    /// Unknown until the file has shown a vector.
    pub encoding: Option<Encoding>,
    pub notation: Notation,
    pub skip_faults: bool,
    pub nodata: NoData,
    /// Whether the file says that none of its numbers is a sentinel.
    pub is_exact: bool,
}

/// A vector for each row. A file has a set for each year that its axes' names give, or else one.
#[derive(Default)]
struct VectorSet<'a> {
    year: Option<i64>,
    /// Those of the file that it is from.
    columns: &'a [usize],
    gathered: Gathered,
}

impl Converter {
    /// The rows that can be stored, the number of each in its file, and what became of the rest.
    pub fn convert(&self, raw: &Raw) -> Result<(Chunk, Vec<u64>, Tally)> {
        let reader = Reader { layout: &self.layout, notation: self.notation };
        let mut faults = Faults::default();
        let [lon, lat] = reader.coordinates(raw, &mut faults)?;
        let years = reader.years(raw, &mut faults)?;
        let mut values = Vec::new();
        for (index, &(_, origin)) in self.layout.columns.iter().enumerate() {
            let (kind, is_key) = (self.columns[index].1, self.key[index]);
            let read = match origin {
                Origin::Column(column, _)
                    if is_key && self.joining && kind == ColumnType::Integer =>
                {
                    reader.whole_keys(raw, column)?
                }
                Origin::Column(column, _) if Some(column) == self.layout.systems.column => {
                    reader.systems_as_stored(raw, reader.values(raw, column, kind, &mut faults)?)?
                }
                Origin::Column(column, _) => reader.values(raw, column, kind, &mut faults)?,
                Origin::Yearly(index, _) => {
                    reader.years_end_to_end(raw, &self.layout.yearly[index], kind, &mut faults)?
                }
                Origin::Lon => lon.clone(),
                Origin::Lat => lat.clone(),
                Origin::Year => years.clone(),
            };
            if let Some(column) = self.layout.column_of(origin).filter(|_| is_key && !self.joining)
            {
                for row in (0..raw.rows()).filter(|&row| read.is_null(row)) {
                    faults.add(row, column, Error::data("the key is missing"));
                }
            }
            values.push(read);
        }

        let vectors = Vectors::with_capacity(self.dimension, raw.rows());
        let mut chunk = Chunk { rows: 0, columns: Vec::new(), vectors };
        let mut tally = Tally::default();
        let (picks, picked_years) = self.pick(raw, &faults, &mut chunk.vectors, &mut tally)?;
        let numbers = picks.iter().map(|&row| raw.numbers[row as usize]).collect();
        let every_row = picks.iter().copied().eq(0..raw.rows() as u32);
        let picks = UInt32Array::from(picks);
        let picked_years = Int64Array::from(picked_years);
        let has_years_in_names = matches!(self.layout.year, Year::OfAxes | Year::OfVariables);
        for (index, values) in values.into_iter().enumerate() {
            let values = match self.layout.columns[index].1 {
                Origin::Year if has_years_in_names => Arc::new(picked_years.clone()),
                Origin::Yearly(variable, _) => {
                    self.layout.yearly[variable].pick(&values, &picks, &picked_years)?
                }
                _ if every_row => values,
                _ => take(&values, &picks, None)?,
            };
            let values = self.without_nodata(index, values, raw, &mut tally)?;
            chunk.columns.push((self.columns[index].0, values));
        }
        (chunk.rows, tally.imported) = (picks.len(), picks.len());
        Ok((chunk, numbers, tally))
    }

    /// Blanks the number that the user has named in one of the layout's columns, or else surveys
    /// the column for sentinels.
    fn without_nodata(
        &self,
        index: usize,
        values: ArrayRef,
        raw: &Raw,
        tally: &mut Tally,
    ) -> Result<ArrayRef> {
        let (name, origin) = &self.layout.columns[index];
        if self.key[index] || !values.data_type().is_numeric() {
            return Ok(values);
        }

        match self.nodata {
            NoData::Number(number) if is_variable(name, Type::Float, None) => {
                let blanked = nodata::blanked(&values, |_, value| is_same(value, number))?;
                tally.blanked += blanked.null_count() - values.null_count();
                return Ok(blanked);
            }
            NoData::Detect if nodata::is_measured(name) => {
                let has_mark = |column: usize| {
                    let cells = raw.columns[column].as_string_opt::<i32>().into_iter().flatten();
                    cells.flatten().any(|cell| nodata::marked_number(cell).is_some())
                };
                let mut survey = nodata::survey(&values, self.is_exact);
                if survey.has_suspects()
                    && self.layout.variable_columns(*origin).into_iter().any(has_mark)
                {
                    survey = nodata::survey(&values, true);
                }
                tally.surveys.add(name, &survey);
            }
            _ => {}
        }
        Ok(values)
    }

    fn gather(&self, raw: &Raw) -> Result<Vec<VectorSet<'_>>> {
        let mut sets = Vec::new();
        match &self.layout.embedding {
            Embedding::None if self.layout.year == Year::OfVariables => {
                let variables = self.layout.yearly.iter();
                let years: BTreeSet<&i64> = variables.flat_map(|one| one.columns.keys()).collect();
                for &year in years {
                    sets.push(VectorSet { year: Some(year), ..VectorSet::default() });
                }
            }
            Embedding::None => sets.push(VectorSet::default()),
            Embedding::List(column, _) => {
                let gathered = vectors::from_lists(&raw.columns[*column], self.dimension)?;
                sets.push(VectorSet {
                    year: None,
                    columns: std::slice::from_ref(column),
                    gathered,
                });
            }
            Embedding::Axes(years) => {
                for (year, columns) in years {
                    let arrays = Vec::from_iter(columns.iter().map(|&column| &raw.columns[column]));
                    let gathered = vectors::from_columns(&arrays, raw.rows(), self.notation)?;
                    sets.push(VectorSet { year: *year, columns, gathered });
                }
            }
        }
        Ok(sets)
    }

    /// Finds how the file's vectors are encoded, from the first rows that have any.
    pub fn settle_encoding(
        &mut self,
        raw: &Raw,
        stated: StatedScaling,
        context: &Context,
    ) -> Result<()> {
        if self.encoding.is_some() || self.dimension == 0 {
            return Ok(());
        }

        let mut sample = Vec::new();
        for start in (0..raw.rows()).step_by(SAMPLE) {
            for set in self.gather(&raw.slice(start, SAMPLE.min(raw.rows() - start)))? {
                let all = set.gathered.axes.chunks(self.dimension);
                sample.extend(
                    all.filter(|vector| vectors::has_data(vector, &[])).map(<[f32]>::to_vec),
                );
            }
            if sample.len() >= SAMPLE {
                break;
            }
        }
        if !sample.is_empty() {
            let encoding = Encoding::infer(&sample, &vec![Scaling::NONE; self.dimension], stated)?;
            encoding.note_guess(self.dimension, context);
            self.encoding = Some(encoding);
        }
        Ok(())
    }

    /// Encodes the vectors of the rows that can be stored. Returns those rows, once for each year
    /// that they have a vector in, and those years.
    fn pick(
        &self,
        raw: &Raw,
        faults: &Faults,
        encoded: &mut Vectors,
        out: &mut Tally,
    ) -> Result<(Vec<u32>, Vec<i64>)> {
        let names = &self.layout.names;
        let mut sets = self.gather(raw)?;
        let alphaearth = self.dimension == 64
            && sets[0].columns.first().is_some_and(|&first| names_alphaearth(&names[first]));
        let unsettled = Encoding::default();
        let encoding = self.encoding.as_ref().unwrap_or(&unsettled);
        let mut picks = Vec::with_capacity(raw.rows());
        let mut years = Vec::new();
        for row in 0..raw.rows() {
            for VectorSet { year, columns, gathered } in &mut sets {
                let at = format_args!("{} {}", raw.unit, raw.numbers[row]);
                let unreadable = gathered.fault(row);
                let vector = &mut gathered.axes[row * self.dimension..][..self.dimension];
                let verdict = match unreadable {
                    Some(verdict) => verdict,
                    None if self.dimension == 0 => Verdict::Sound { decoded: false },
                    None => encoding.judge(vector),
                };
                let fault = match (raw.fault(row), verdict, faults.0.get(&row)) {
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
                        if self.dimension == 0 || encoded.push(vector) =>
                    {
                        out.decoded += usize::from(decoded);
                        out.too_long += usize::from(
                            alphaearth && landql_storage::codes::length(vector) > TOO_LONG,
                        );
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
