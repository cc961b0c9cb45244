//! Gathers each row's vector from a batch's columns, with its numbers as they are stored.

use std::collections::BTreeSet;

use arrow::array::{Array, ArrayRef, AsArray, Float32Array};
use arrow::buffer::ScalarBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float32Type};
use landql_core::Result;
use landql_core::words::excerpt;

use crate::import::cells::arrays::{is_number_list, to_float_lists};
use crate::import::cells::{Cell, Notation, printed};
use crate::import::layout::axes::Embedding;
use crate::import::layout::{Layout, Year};
use crate::import::readers::RawBatch;
use crate::import::vectors::Verdict;

/// How many rows are transposed at a time, so that both sides stay in the cache.
const TILE_ROWS: usize = 64;

/// A vector for each row of a batch.
#[derive(Default)]
pub(super) struct VectorSet<'a> {
    /// The year in the names of its columns.
    pub year: Option<i64>,
    /// The file's columns that it is from.
    pub columns: &'a [usize],
    /// The vectors end to end, with NaN for a missing axis.
    pub axes: Vec<f32>,
    /// In order of their rows.
    faults: Vec<AxisFault>,
}

/// A cell that cannot be read as an axis, or as a vector.
struct AxisFault {
    row: usize,
    axis: usize,
    why: String,
}

impl<'a> VectorSet<'a> {
    /// A set for each year that the columns' names give, or else one. Without an embedding they
    /// have no axes, but a row of the file still becomes one of the table for each set.
    pub fn gather(
        batch: &RawBatch,
        layout: &'a Layout,
        dimension: usize,
        notation: Notation,
    ) -> Result<Vec<Self>> {
        match &layout.embedding {
            Embedding::None if layout.year == Year::OfVariables => {
                let years: BTreeSet<&i64> =
                    layout.yearly.iter().flat_map(|variable| variable.columns.keys()).collect();
                let set_of = |&year| Self { year: Some(year), ..Self::default() };
                Ok(years.into_iter().map(set_of).collect())
            }
            Embedding::None => Ok(vec![Self::default()]),
            Embedding::List { column, .. } => {
                let set = Self::from_lists(&batch.columns[*column], dimension)?;
                Ok(vec![Self { columns: std::slice::from_ref(column), ..set }])
            }
            Embedding::Axes(years) => years
                .iter()
                .map(|(year, columns)| Self::from_columns(batch, columns, *year, notation))
                .collect(),
        }
    }

    /// The first fault of a row whose cells cannot be read.
    pub fn fault(&self, row: usize) -> Option<Verdict> {
        let fault = self.faults.get(self.faults.partition_point(|fault| fault.row < row))?;
        (fault.row == row).then(|| Verdict::Faulty(fault.axis, fault.why.clone()))
    }

    fn from_columns(
        batch: &RawBatch,
        columns: &'a [usize],
        year: Option<i64>,
        notation: Notation,
    ) -> Result<Self> {
        let dimension = columns.len();
        let mut faults = Vec::new();
        let mut by_axis = Vec::with_capacity(dimension);
        for (axis, &column) in columns.iter().enumerate() {
            by_axis.push(read_axis(&batch.columns[column], axis, notation, &mut faults)?);
        }
        faults.sort_by_key(|fault| fault.row);

        let mut axes = vec![0.0; batch.rows() * dimension];
        for (start, tile) in (0..).step_by(TILE_ROWS).zip(axes.chunks_mut(TILE_ROWS * dimension)) {
            for (axis, values) in by_axis.iter().enumerate() {
                for (vector, &value) in tile.chunks_exact_mut(dimension).zip(&values[start..]) {
                    vector[axis] = value;
                }
            }
        }
        Ok(Self { year, columns, axes, faults })
    }

    fn from_lists(column: &ArrayRef, dimension: usize) -> Result<Self> {
        let mut set = Self { axes: vec![f32::NAN; column.len() * dimension], ..Self::default() };
        if is_number_list(column.data_type()) {
            let lists = to_float_lists(column)?;
            let items = lists.values().as_primitive::<Float32Type>();
            let ends = lists.value_offsets();

            // The lists may be a slice, with other rows' items on either side of theirs.
            let first = ends[0] as usize;
            let items = with_nan_for_null(&items.slice(first, ends[lists.len()] as usize - first));
            for row in (0..lists.len()).filter(|&row| lists.is_valid(row)) {
                let list = ends[row] as usize - first..ends[row + 1] as usize - first;
                set.put(row, &items[list], dimension);
            }
            return Ok(set);
        }

        let texts = cast(column, &DataType::Utf8)?;
        for (row, text) in texts.as_string::<i32>().iter().enumerate() {
            let text = text.filter(|text| Notation::Point.read(text) != Cell::Missing);
            match text.map(printed::parse) {
                Some(Ok(vector)) => set.put(row, &vector, dimension),
                Some(Err(why)) => set.faults.push(AxisFault { row, axis: 0, why: why.into() }),
                None => {}
            }
        }
        Ok(set)
    }

    /// Sets a row's vector. An empty list leaves it missing.
    fn put(&mut self, row: usize, vector: &[f32], dimension: usize) {
        if vector.len() == dimension {
            self.axes[row * dimension..][..dimension].copy_from_slice(vector);
        } else if !vector.is_empty() {
            let why = format!("the vector has {} axes, not {dimension}", vector.len());
            self.faults.push(AxisFault { row, axis: 0, why });
        }
    }
}

fn with_nan_for_null(singles: &Float32Array) -> ScalarBuffer<f32> {
    if singles.null_count() == 0 {
        return singles.values().clone();
    }
    singles.iter().map(|value| value.unwrap_or(f32::NAN)).collect()
}

/// One axis of every row, with NaN where it is missing or at fault.
fn read_axis(
    column: &ArrayRef,
    axis: usize,
    notation: Notation,
    faults: &mut Vec<AxisFault>,
) -> Result<ScalarBuffer<f32>> {
    if column.data_type().is_numeric() {
        return Ok(with_nan_for_null(cast(column, &DataType::Float32)?.as_primitive()));
    }

    let to_number = |(row, text): (usize, Option<&str>)| {
        let Some(text) = text else { return f32::NAN };
        let cell = notation.read(text);
        if cell != Cell::Missing && cell.number().is_none() {
            let why = format!("'{}' is not a number", excerpt(text, 30));
            faults.push(AxisFault { row, axis, why });
        }
        cell.number().map_or(f32::NAN, |number| number as f32)
    };
    let texts = cast(column, &DataType::Utf8)?;
    Ok(texts.as_string::<i32>().iter().enumerate().map(to_number).collect())
}
