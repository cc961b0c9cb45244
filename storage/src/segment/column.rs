//! One column of a segment: how its values are narrowed on writing and widened on reading.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, NullBufferBuilder,
    StringBuilder,
};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float32Type, Float64Type, Int64Type};
use bytemuck::Pod;
use rkyv::{Archive, Deserialize, Serialize};

use super::bounds::{Bounds, pyramid};
use crate::file::{Extent, FileWriter, MappedFile};
use crate::{BLOCK, ColumnType, Error, Result, as_written};

#[derive(Debug, Clone, Copy, Archive, Serialize, Deserialize)]
enum Width {
    I16,
    I32,
    I64,
    F32,
    F64,
    Text,
    /// Each `f32` stands for its shortest decimal. Files name a width by its place here.
    Decimal32,
}

/// Where a column lies in its segment's file.
#[derive(Debug, Archive, Serialize, Deserialize)]
pub(crate) struct StoredColumn {
    pub id: u32,
    width: Width,
    values: Extent,
    text: Extent,
    /// Empty if there are no nulls.
    present: Extent,
    pub bounds: Extent,
}

/// A column ready to be written.
pub(crate) struct EncodedColumn {
    width: Width,
    values: Buffer,
    text: Vec<u8>,
    nulls: Option<NullBuffer>,
    bounds: Vec<Bounds>,
}

impl EncodedColumn {
    pub fn new(array: &ArrayRef, is_coordinate: bool) -> Result<Self> {
        let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        let mut text = Vec::new();
        let (width, values, bounds) = match array.data_type() {
            DataType::Float32 => {
                let values = array.as_primitive::<Float32Type>().values();
                let mut bounds = with_nulls(values.len(), nulls.as_ref(), |row| {
                    Bounds::float(values[row].into())
                });
                // Decimals are in the same order as their floats, so only the ends need converting.
                for bounds in &mut bounds {
                    bounds.min = as_written(bounds.min as f32);
                    bounds.max = as_written(bounds.max as f32);
                }
                let is_exact = values.iter().all(|&value| as_written(value) == f64::from(value));
                let width = if is_exact { Width::F32 } else { Width::Decimal32 };
                (width, values.inner().clone(), bounds)
            }
            DataType::Float64 => {
                let values = array.as_primitive::<Float64Type>();
                let bounds = with_nulls(values.len(), nulls.as_ref(), |row| {
                    Bounds::float(values.value(row))
                });
                let (width, values) = narrowed(values, is_coordinate);
                (width, values, bounds)
            }
            DataType::Utf8 => {
                let values = array.as_string::<i32>();
                let mut offsets = vec![0];
                for value in values {
                    text.extend(value.unwrap_or_default().as_bytes());
                    offsets.push(text.len() as u64);
                }
                let bounds =
                    with_nulls(values.len(), nulls.as_ref(), |row| Bounds::text(values.value(row)));
                (Width::Text, offsets.into(), bounds)
            }
            _ => {
                let array = cast(array, &DataType::Int64)?;
                let values = array.as_primitive::<Int64Type>().values();
                let bounds =
                    with_nulls(values.len(), nulls.as_ref(), |row| Bounds::integer(values[row]));
                match bounds.last().map_or(0.0, |all| all.max.max(-all.min)) as i64 {
                    ..=0x7fff => {
                        (Width::I16, values.iter().map(|&value| value as i16).collect(), bounds)
                    }
                    0x8000..=0x7fff_ffff => {
                        (Width::I32, values.iter().map(|&value| value as i32).collect(), bounds)
                    }
                    _ => (Width::I64, values.inner().clone(), bounds),
                }
            }
        };
        Ok(Self { width, values, text, nulls, bounds })
    }

    pub fn write(self, id: u32, out: &mut FileWriter) -> Result<StoredColumn> {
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

/// The narrowest width that gives back every value, and the values at that width.
///
/// Decimals take a moment to decode. Coordinates are read to find the site that a search starts
/// from, so they go without.
fn narrowed(values: &Float64Array, is_coordinate: bool) -> (Width, Buffer) {
    let present = || values.iter().flatten();
    let width = if present().all(|value| f64::from(value as f32) == value) {
        Width::F32
    } else if !is_coordinate && present().all(|value| as_written(value as f32) == value) {
        Width::Decimal32
    } else {
        return (Width::F64, values.values().inner().clone());
    };
    (width, values.iter().map(|value| value.unwrap_or(0.0) as f32).collect())
}

fn with_nulls(
    rows: usize,
    nulls: Option<&NullBuffer>,
    of: impl Fn(usize) -> Bounds,
) -> Vec<Bounds> {
    match nulls {
        Some(nulls) => {
            pyramid(rows, |row| if nulls.is_valid(row) { of(row) } else { Bounds::NULL })
        }
        None => pyramid(rows, of),
    }
}

impl StoredColumn {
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
        (matches!(self.width, Width::F64) && self.present.count::<u8>() == 0)
            .then(|| file.slice(self.values, rows))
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

/// Gathers a column's values, from any number of blocks, into an Arrow array.
pub(crate) struct ColumnReader {
    values: Values,
    present: NullBufferBuilder,
    /// If the values are only to be compared with a number, they need be right only next to it.
    pub compared_with: Option<f64>,
}

enum Values {
    Integer(Vec<i64>),
    Boolean(Vec<i64>),
    Float(Vec<f64>),
    Text(StringBuilder),
}

impl ColumnReader {
    pub fn new(kind: ColumnType, rows: usize) -> Self {
        let values = match kind {
            ColumnType::Integer => Values::Integer(Vec::with_capacity(rows)),
            ColumnType::Boolean => Values::Boolean(Vec::with_capacity(rows)),
            ColumnType::Float => Values::Float(Vec::with_capacity(rows)),
            ColumnType::Text => Values::Text(StringBuilder::with_capacity(rows, 16 * rows)),
        };
        Self { values, present: NullBufferBuilder::new(rows), compared_with: None }
    }

    /// Adds rows of a segment that lacks the column.
    pub fn nulls(&mut self, count: usize) {
        self.present.append_n_nulls(count);
        match &mut self.values {
            Values::Integer(out) | Values::Boolean(out) => out.resize(out.len() + count, 0),
            Values::Float(out) => out.resize(out.len() + count, 0.0),
            Values::Text(out) => out.append_nulls(count),
        }
    }

    /// Adds the rows at `offsets` of the block that holds the segment's rows `block`.
    pub fn read(
        &mut self,
        file: &MappedFile,
        column: &StoredColumn,
        block: Range<usize>,
        offsets: &[u32],
    ) -> Result<()> {
        let present: Option<&[u8]> = match column.present.count::<u8>() {
            0 => None,
            _ => Some(file.slice(column.present, block.start / 8..block.end.div_ceil(8))?),
        };
        let has = |offset: u32| {
            present.is_none_or(|bits| bits[offset as usize / 8] >> (offset % 8) & 1 == 1)
        };
        let run = Run { file, extent: column.values, block: block.clone(), offsets };
        match (&mut self.values, column.width) {
            (Values::Integer(out) | Values::Boolean(out), Width::I16) => {
                run.gather::<i16, _>(out, i64::from)?
            }
            (Values::Integer(out), Width::I32) => run.gather::<i32, _>(out, i64::from)?,
            (Values::Integer(out), Width::I64) => run.gather::<i64, _>(out, i64::from)?,
            (Values::Float(out), Width::I16) => run.gather::<i16, _>(out, f64::from)?,
            (Values::Float(out), Width::I32) => run.gather::<i32, _>(out, f64::from)?,
            (Values::Float(out), Width::I64) => run.gather(out, |value: i64| value as f64)?,
            (Values::Float(out), Width::F32) => run.gather::<f32, _>(out, f64::from)?,
            (Values::Float(out), Width::Decimal32) => match self.compared_with {
                // Any other float lies on the same side of the number as its decimal does.
                Some(number) => run.gather(out, |value: f32| {
                    if value == number as f32 { as_written(value) } else { value.into() }
                })?,
                None => run.gather(out, as_written)?,
            },
            (Values::Float(out), Width::F64) => run.gather::<f64, _>(out, f64::from)?,
            (Values::Text(out), Width::Text) => {
                let ends: &[u64] = file.slice(column.values, block.start..block.end + 1)?;
                for &offset in offsets {
                    let bytes = file.slice(
                        column.text,
                        ends[offset as usize] as usize..ends[offset as usize + 1] as usize,
                    )?;
                    if out.values_slice().len() + bytes.len() > i32::MAX as usize {
                        return Err(Error::Invalid(
                            "a batch of rows holds over 2 GiB of text".into(),
                        ));
                    }
                    let text =
                        str::from_utf8(bytes).map_err(|_| file.damaged("it holds invalid text"))?;
                    out.append_option(has(offset).then_some(text));
                }
                return Ok(());
            }
            _ => return Err(file.damaged("a column's type differs from the manifest's")),
        }
        match present {
            Some(bits) if bits != [u8::MAX; BLOCK / 8] => {
                offsets.iter().for_each(|&offset| self.present.append(has(offset)))
            }
            _ => self.present.append_n_non_nulls(offsets.len()),
        }
        Ok(())
    }

    pub fn finish(mut self) -> ArrayRef {
        let nulls = self.present.finish();
        match self.values {
            Values::Integer(values) => Arc::new(Int64Array::new(values.into(), nulls)),
            Values::Boolean(values) => {
                Arc::new(BooleanArray::new(values.iter().map(|&value| value != 0).collect(), nulls))
            }
            Values::Float(values) => Arc::new(Float64Array::new(values.into(), nulls)),
            Values::Text(mut values) => Arc::new(values.finish()),
        }
    }
}

struct Run<'a> {
    file: &'a MappedFile,
    extent: Extent,
    block: Range<usize>,
    offsets: &'a [u32],
}

impl Run<'_> {
    #[inline]
    fn gather<S: Pod, T>(self, out: &mut Vec<T>, widen: impl Fn(S) -> T) -> Result<()> {
        let values: &[S] = self.file.slice(self.extent, self.block)?;
        out.extend(self.offsets.iter().map(|&offset| widen(values[offset as usize])));
        Ok(())
    }
}
