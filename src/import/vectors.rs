//! Gathers each row's vector from a file's columns, and judges whether it can be stored.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, LargeListArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float32Type};
use landql_storage::lattice_value;

use super::cell::{Cell, Notation};
use crate::Result;
use crate::words::{axis_name, excerpt};

/// AlphaEarth's number of axes, and its code for no data.
const ALPHAEARTH_AXES: usize = 64;
const NO_DATA: f32 = -128.0;

/// What raster tools write in place of a missing value.
const FILL_VALUES: [f32; 2] = [-9999.0, f32::MIN];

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

pub(super) fn length(vector: &[f32]) -> f32 {
    let (lanes, rest) = vector.as_chunks::<8>();
    let sums = lanes.iter().fold([0.0; 8], |sums, lane| {
        std::array::from_fn(|index| sums[index] + lane[index] * lane[index])
    });
    (sums.iter().sum::<f32>() + rest.iter().map(|axis| axis * axis).sum::<f32>()).sqrt()
}

/// The vector that these stand for, if they are AlphaEarth's published codes. No data is NaN.
pub(crate) fn decoded(codes: &[f32]) -> Option<Vec<f32>> {
    let is_code = |axis: &f32| axis.fract() == 0.0 && (NO_DATA..=127.0).contains(axis);
    if codes.len() != ALPHAEARTH_AXES || !codes.iter().all(is_code) || length(codes) <= 100.0 {
        return None;
    }
    let value = |&code| if code == NO_DATA { f32::NAN } else { lattice_value(code as i8) as f32 };
    let vector = Vec::from_iter(codes.iter().map(value));
    let present = Vec::from_iter(vector.iter().map(|axis| axis.abs().max(0.0)));
    let is_unit = (0.8..1.2).contains(&length(&present));
    (is_unit || vector.iter().all(|axis| axis.is_nan())).then_some(vector)
}

/// Judges a vector, and decodes it in place if it is AlphaEarth's published codes.
pub(super) fn judge(vector: &mut [f32]) -> Verdict {
    let size = length(vector);
    if size > 9998.0 && vector.iter().any(|axis| FILL_VALUES.contains(axis)) {
        vector
            .iter_mut()
            .filter(|axis| FILL_VALUES.contains(axis))
            .for_each(|axis| *axis = f32::NAN);
        return flaw(vector).unwrap_or(Verdict::Absent);
    }
    if let Some(decoded) = decoded(vector) {
        vector.copy_from_slice(&decoded);
        return flaw(vector).unwrap_or(Verdict::Sound { decoded: true });
    }
    if size.is_normal() { None } else { flaw(vector) }.unwrap_or(Verdict::Sound { decoded: false })
}

fn flaw(vector: &[f32]) -> Option<Verdict> {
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
