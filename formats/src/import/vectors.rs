//! Gathers each row's vector from a file's columns, and judges whether it can be stored.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, LargeListArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float32Type};
use landql_core::Result;
use landql_core::words::{axis_name, excerpt};
use landql_storage::codes::{self, length};

use super::cell::{Cell, Notation};
use super::sentinel::is_conventional;

/// A vector of fewer axes than this may have any shape by chance, or because it was typed.
pub(super) const FEWEST_TO_TELL: usize = 8;

/// No one types this many numbers for an example.
const TOO_MANY_TO_TYPE: usize = 32;

/// A marker for a missing axis is one of the usual numbers, outside this range.
const NO_MARKERS: std::ops::RangeInclusive<f32> = -998.0..=9998.0;

/// Vectors end to end, with NaN for a missing axis.
#[derive(Default)]
pub(super) struct Gathered {
    pub axes: Vec<f32>,
    /// A row whose cells cannot be read, the axis at fault, and why.
    pub faults: Vec<(usize, usize, String)>,
}

impl Gathered {
    /// The first fault of a row whose cells cannot be read.
    pub fn fault(&self, row: usize) -> Option<Verdict> {
        let (at, axis, why) =
            self.faults.get(self.faults.partition_point(|fault| fault.0 < row))?;
        (*at == row).then(|| Verdict::Faulty(*axis, why.clone()))
    }
}

/// What a vector turns out to be.
pub(super) enum Verdict {
    Absent,
    Sound {
        decoded: bool,
    },
    /// The axis at fault, and why.
    Faulty(usize, String),
}

pub(super) fn is_list(kind: &DataType) -> bool {
    match kind {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            item.data_type().is_numeric()
        }
        _ => false,
    }
}

pub(super) fn lists(values: &ArrayRef) -> Result<LargeListArray> {
    let kind = DataType::LargeList(Arc::new(Field::new_list_field(DataType::Float32, true)));
    Ok(cast(values, &kind)?.as_list().clone())
}

pub(super) fn from_columns(
    columns: &[&ArrayRef],
    rows: usize,
    notation: Notation,
) -> Result<Gathered> {
    let dimension = columns.len();
    let mut faults = Vec::new();
    let read = |(axis, &column): (usize, &&ArrayRef)| {
        if column.data_type().is_numeric() {
            let values = cast(column, &DataType::Float32)?.as_primitive::<Float32Type>().clone();
            return Ok(if values.null_count() == 0 {
                values.values().clone()
            } else {
                values.iter().map(|value| value.unwrap_or(f32::NAN)).collect()
            });
        }
        let number = |(row, text): (usize, Option<&str>)| {
            let Some(text) = text else { return f32::NAN };
            let cell = notation.read(text);
            if cell != Cell::Missing && cell.number().is_none() {
                faults.push((row, axis, format!("'{}' is not a number", excerpt(text, 30))));
            }
            cell.number().map_or(f32::NAN, |number| number as f32)
        };
        let texts = cast(column, &DataType::Utf8)?;
        Ok(texts.as_string::<i32>().iter().enumerate().map(number).collect())
    };
    let columns = columns.iter().enumerate().map(read).collect::<Result<Vec<_>>>()?;
    // A few rows at a time, so that both sides of the transposition stay in the cache.
    const TILE: usize = 64;
    let mut axes = vec![0.0; rows * dimension];
    for (start, tile) in (0..).step_by(TILE).zip(axes.chunks_mut(TILE * dimension)) {
        for (axis, column) in columns.iter().enumerate() {
            tile.chunks_exact_mut(dimension)
                .zip(&column[start..])
                .for_each(|(row, &value)| row[axis] = value);
        }
    }
    faults.sort_by_key(|fault| fault.0);
    Ok(Gathered { axes, faults })
}

pub(super) fn from_lists(column: &ArrayRef, dimension: usize) -> Result<Gathered> {
    let mut gathered =
        Gathered { axes: vec![f32::NAN; column.len() * dimension], faults: Vec::new() };
    let mut put = |row: usize, list: std::result::Result<Vec<f32>, &str>| match list {
        Ok(list) if list.is_empty() => {}
        Ok(list) if list.len() == dimension => {
            gathered.axes[row * dimension..][..dimension].copy_from_slice(&list)
        }
        Ok(list) => gathered.faults.push((
            row,
            0,
            format!("the vector has {} axes, not {dimension}", list.len()),
        )),
        Err(why) => gathered.faults.push((row, 0, why.into())),
    };
    if is_list(column.data_type()) {
        let values = |list: ArrayRef| {
            list.as_primitive::<Float32Type>()
                .iter()
                .map(|value| value.unwrap_or(f32::NAN))
                .collect()
        };
        for (row, list) in lists(column)?.iter().enumerate() {
            put(row, Ok(list.map(values).unwrap_or_default()));
        }
    } else {
        let texts = cast(column, &DataType::Utf8)?;
        for (row, text) in texts.as_string::<i32>().iter().enumerate() {
            if let Some(text) = text.filter(|text| Notation::Point.read(text) != Cell::Missing) {
                put(row, super::printed::parse(text));
            }
        }
    }
    Ok(gathered)
}

/// Whether a vector is one number on every axis, as programs write where they have no data.
/// `markers` are numbers that are known to mean that, however few the axes are.
#[inline]
pub(super) fn is_fill(vector: &[f32], markers: &[f32]) -> bool {
    let first = vector[0];
    // A small positive number throughout is how examples are made up. Only a whole one, as in
    // `unmask(1)`, is anyone's filling.
    let could_be_fill = if first > 0.0 && first < 99.0 {
        vector.len() >= TOO_MANY_TO_TYPE && first.fract() == 0.0
    } else {
        vector.len() >= FEWEST_TO_TELL
    };
    let could_be_fill = could_be_fill || markers.contains(&first);
    could_be_fill && vector.iter().all(|&axis| axis == first)
}

/// Whether a vector, as it is stored, is fit to show how its file is encoded.
pub(super) fn has_data(vector: &[f32], markers: &[f32]) -> bool {
    !is_fill(vector, markers)
        && vector.iter().all(|axis| axis.is_finite())
        && marker(vector).is_none()
}

/// The number, such as -9999, that stands for a missing axis in a vector. It dwarfs the others,
/// since among 16-bit integers it can be an axis like any other.
#[inline]
fn marker(vector: &[f32]) -> Option<f32> {
    if length(vector) <= -NO_MARKERS.start() {
        return None;
    }
    let largest = vector.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs()))?;
    let dwarfs = |&axis: &f32| axis == largest || axis.abs() < largest.abs() / 10.0;
    let is_marker = !NO_MARKERS.contains(&largest)
        && vector.iter().all(dwarfs)
        && is_conventional(largest.into());
    is_marker.then_some(largest)
}

/// Makes NaN of the axes that are marked as missing.
#[inline]
pub(super) fn blank_markers(vector: &mut [f32]) {
    let Some(marker) = marker(vector) else { return };
    for axis in vector.iter_mut().filter(|axis| **axis == marker) {
        *axis = f32::NAN;
    }
}

/// Why a vector cannot be stored, if it cannot.
pub(super) fn flaw(vector: &[f32]) -> Option<Verdict> {
    if length(vector).is_normal() {
        return None;
    }
    let missing = vector.iter().filter(|axis| axis.is_nan()).count();
    match vector.iter().position(|axis| !axis.is_finite()) {
        _ if missing == vector.len() => Some(Verdict::Absent),
        Some(axis) if vector[axis].is_nan() => Some(Verdict::Faulty(
            axis,
            format!(
                "the vector lacks {missing} of its {} axes, from {} on",
                vector.len(),
                axis_name(axis)
            ),
        )),
        Some(axis) => Some(Verdict::Faulty(axis, "the vector has an infinite axis".into())),
        None => (!vector.iter().any(|axis| axis.is_normal()))
            .then(|| Verdict::Faulty(0, "the vector is all zeros, so it has no direction".into())),
    }
}

/// The fault of a vector that is among codes, but is neither codes nor decoded already.
pub(super) fn stray(vector: &[f32]) -> Option<Verdict> {
    let axis = vector.iter().position(|&axis| !codes::is_code(axis))?;
    let why =
        || format!("{} is not one of the 8-bit codes that the other vectors are", vector[axis]);
    (length(vector) > codes::UNDECODED_LENGTH).then(|| Verdict::Faulty(axis, why()))
}
