//! One column of a segment, and how its values are narrowed on writing.
//!
//! Each segment stores a column at the narrowest width that gives back all its values. So one
//! column may have several widths in a table, and `reader` widens them again.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, Float32Array, Float64Array, Int64Array, StringArray};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use rkyv::{Archive, Deserialize, Serialize};

use super::bounds::{Bounds, pyramid};
use crate::file::{ArrayLocation, FileWriter, MappedFile};
use crate::{Result, as_written};

/// How a column's values are stored. Files name a width by its place here.
#[derive(Debug, Clone, Copy, Archive, Serialize, Deserialize)]
pub(super) enum Width {
    I16,
    I32,
    I64,
    F32,
    F64,
    Text,
    /// Each `f32` stands for its shortest decimal.
    Decimal32,
}

/// Where a column lies in its segment's file.
#[derive(Debug, Archive, Serialize, Deserialize)]
pub(super) struct StoredColumn {
    pub id: u32,
    pub width: Width,
    /// For text, where each row's bytes start, and then where the last row's end.
    pub values: ArrayLocation,
    pub text: ArrayLocation,
    /// A bit for each row, set unless it is null. Empty if there are no nulls.
    pub present: ArrayLocation,
    /// The pyramid of statistics.
    pub bounds: ArrayLocation,
}

/// A column ready to be written.
pub(super) struct EncodedColumn {
    width: Width,
    values: Buffer,
    text: Buffer,
    nulls: Option<NullBuffer>,
    bounds: Vec<Bounds>,
}

impl EncodedColumn {
    pub fn new(array: &ArrayRef, is_coordinate: bool) -> Result<Self> {
        let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        Ok(match array.data_type() {
            DataType::Float32 => Self::from_f32(array.as_primitive(), nulls),
            DataType::Float64 => Self::from_f64(array.as_primitive(), nulls, is_coordinate),
            DataType::Utf8 => Self::from_text(array.as_string(), nulls),
            // Booleans too.
            _ => Self::from_integers(cast(array, &DataType::Int64)?.as_primitive(), nulls),
        })
    }

    fn from_f32(array: &Float32Array, nulls: Option<NullBuffer>) -> Self {
        let values = array.values();
        let mut bounds =
            statistics(values.len(), nulls.as_ref(), |row| Bounds::float(values[row].into()));
        // Decimals are in the same order as their floats, so only the ends need converting.
        for entry in &mut bounds {
            entry.min = as_written(entry.min as f32);
            entry.max = as_written(entry.max as f32);
        }

        let is_exact = values.iter().all(|&value| as_written(value) == f64::from(value));
        let width = if is_exact { Width::F32 } else { Width::Decimal32 };
        Self { width, values: values.inner().clone(), text: Buffer::default(), nulls, bounds }
    }

    fn from_f64(array: &Float64Array, nulls: Option<NullBuffer>, is_coordinate: bool) -> Self {
        let bounds = statistics(array.len(), nulls.as_ref(), |row| Bounds::float(array.value(row)));

        // Decimals take a moment to decode. Coordinates are read to find the site that a search
        // starts from, so they go without.
        let present = || array.iter().flatten();
        let width = if present().all(|value| f64::from(value as f32) == value) {
            Width::F32
        } else if !is_coordinate && present().all(|value| as_written(value as f32) == value) {
            Width::Decimal32
        } else {
            Width::F64
        };

        let values = match width {
            Width::F64 => array.values().inner().clone(),
            _ => array.iter().map(|value| value.unwrap_or(0.0) as f32).collect(),
        };
        Self { width, values, text: Buffer::default(), nulls, bounds }
    }

    fn from_text(array: &StringArray, nulls: Option<NullBuffer>) -> Self {
        // Arrow lets a null have text behind it, which must not be stored.
        let has_hidden_text = |nulls: &NullBuffer| {
            (!nulls.inner()).set_indices().any(|row| array.value_length(row) > 0)
        };
        if nulls.as_ref().is_some_and(has_hidden_text) {
            return Self::from_text(&array.iter().collect(), nulls);
        }

        let first = array.value_offsets()[0] as usize;
        let last = array.value_offsets()[array.len()] as usize;
        let text = array.values().slice_with_length(first, last - first);
        let offsets: Vec<u64> =
            array.value_offsets().iter().map(|&offset| offset as u64 - first as u64).collect();

        let bounds = statistics(array.len(), nulls.as_ref(), |row| Bounds::text(array.value(row)));
        Self { width: Width::Text, values: offsets.into(), text, nulls, bounds }
    }

    fn from_integers(array: &Int64Array, nulls: Option<NullBuffer>) -> Self {
        let values = array.values();
        let bounds = statistics(values.len(), nulls.as_ref(), |row| Bounds::integer(values[row]));

        // The pyramid's last entry covers the whole segment.
        let magnitude = bounds.last().map_or(0.0, |overall| overall.max.max(-overall.min)) as i64;
        let (width, values) = if magnitude <= i16::MAX.into() {
            (Width::I16, values.iter().map(|&value| value as i16).collect())
        } else if magnitude <= i32::MAX.into() {
            (Width::I32, values.iter().map(|&value| value as i32).collect())
        } else {
            (Width::I64, values.inner().clone())
        };
        Self { width, values, text: Buffer::default(), nulls, bounds }
    }

    pub fn write(self, id: u32, out: &mut FileWriter) -> Result<StoredColumn> {
        // Arrow's bitmap may start within a byte, and the file's may not.
        let present = self.nulls.map(|nulls| nulls.inner().sliced());
        Ok(StoredColumn {
            id,
            width: self.width,
            values: out.array(&self.values)?,
            text: out.array(&self.text)?,
            present: out.array(present.as_deref().unwrap_or_default())?,
            bounds: out.array(&self.bounds)?,
        })
    }
}

/// A column's pyramid, given the bounds of each row that is not null.
fn statistics(
    rows: usize,
    nulls: Option<&NullBuffer>,
    of_row: impl Fn(usize) -> Bounds,
) -> Vec<Bounds> {
    match nulls {
        Some(nulls) => {
            pyramid(rows, |row| if nulls.is_valid(row) { of_row(row) } else { Bounds::NULL })
        }
        None => pyramid(rows, of_row),
    }
}

impl StoredColumn {
    pub fn has_nulls(&self) -> bool {
        self.present.count::<u8>() > 0
    }

    /// Writes the same column to another file.
    pub fn copy(&self, file: &MappedFile, out: &mut FileWriter) -> Result<Self> {
        Ok(Self {
            values: out.copy(file, self.values)?,
            text: out.copy(file, self.text)?,
            present: out.copy(file, self.present)?,
            bounds: out.copy(file, self.bounds)?,
            ..*self
        })
    }

    /// One value of an integer column without nulls.
    pub fn integer(&self, file: &MappedFile, row: usize) -> Result<i64> {
        Ok(match self.width {
            Width::I16 => file.slice::<i16>(self.values, row..row + 1)?[0].into(),
            Width::I32 => file.slice::<i32>(self.values, row..row + 1)?[0].into(),
            _ => file.slice::<i64>(self.values, row..row + 1)?[0],
        })
    }

    /// Some rows straight from the map, if the column is 64-bit floats without nulls.
    pub fn plain_floats<'a>(
        &self,
        file: &'a MappedFile,
        rows: Range<usize>,
    ) -> Option<Result<&'a [f64]>> {
        let is_plain = matches!(self.width, Width::F64) && !self.has_nulls();
        is_plain.then(|| file.slice(self.values, rows))
    }

    pub fn prefetch(&self, file: &MappedFile, row: usize) {
        match self.width {
            Width::I16 => file.prefetch::<i16>(self.values, row..row + 1),
            Width::I32 | Width::F32 | Width::Decimal32 => {
                file.prefetch::<i32>(self.values, row..row + 1)
            }
            Width::I64 | Width::F64 | Width::Text => {
                file.prefetch::<i64>(self.values, row..row + 1)
            }
        }
    }
}
