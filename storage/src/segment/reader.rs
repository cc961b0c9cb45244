//! Reads a column into an Arrow array, widening each segment's values to the column's type.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, NullBufferBuilder, StringBuilder,
};
use bytemuck::Pod;

use super::column::{StoredColumn, Width};
use crate::file::MappedFile;
use crate::{BLOCK, ColumnType, Error, Result, as_written};

/// Gathers a column's values, from any number of blocks, into an Arrow array.
pub(crate) struct ColumnReader {
    values: ValueBuffer,
    /// Unused for text, whose builder keeps its own nulls.
    present: NullBufferBuilder,
    /// If the values are only to be compared with a number, they need be right only next to it.
    pub compared_with: Option<f64>,
}

enum ValueBuffer {
    Integer(Vec<i64>),
    Boolean(Vec<i64>),
    Float(Vec<f64>),
    Text(StringBuilder),
}

impl ColumnReader {
    pub fn new(kind: ColumnType, rows: usize) -> Self {
        let values = match kind {
            ColumnType::Integer => ValueBuffer::Integer(Vec::with_capacity(rows)),
            ColumnType::Boolean => ValueBuffer::Boolean(Vec::with_capacity(rows)),
            ColumnType::Float => ValueBuffer::Float(Vec::with_capacity(rows)),
            ColumnType::Text => ValueBuffer::Text(StringBuilder::with_capacity(rows, 16 * rows)),
        };
        Self { values, present: NullBufferBuilder::new(rows), compared_with: None }
    }

    /// Adds rows of a segment that lacks the column.
    pub fn nulls(&mut self, count: usize) {
        self.present.append_n_nulls(count);
        match &mut self.values {
            ValueBuffer::Integer(out) | ValueBuffer::Boolean(out) => {
                out.resize(out.len() + count, 0)
            }
            ValueBuffer::Float(out) => out.resize(out.len() + count, 0.0),
            ValueBuffer::Text(out) => out.append_nulls(count),
        }
    }

    /// Adds the rows at `offsets` of the block that holds the segment's rows `block`.
    pub(super) fn read(
        &mut self,
        file: &MappedFile,
        column: &StoredColumn,
        block: Range<usize>,
        offsets: &[u32],
    ) -> Result<()> {
        // A block starts at a multiple of 8 rows, so its bits start at a whole byte.
        let present: Option<&[u8]> = if column.has_nulls() {
            Some(file.slice(column.present, block.start / 8..block.end.div_ceil(8))?)
        } else {
            None
        };

        // A column that has become float may have older segments of integers.
        let run = BlockRead { file, column, block, offsets, present };
        match (&mut self.values, column.width) {
            (ValueBuffer::Integer(out) | ValueBuffer::Boolean(out), Width::I16) => {
                run.gather::<i16, _>(out, i64::from)?
            }
            (ValueBuffer::Integer(out), Width::I32) => run.gather::<i32, _>(out, i64::from)?,
            (ValueBuffer::Integer(out), Width::I64) => run.gather::<i64, _>(out, i64::from)?,
            (ValueBuffer::Float(out), Width::I16) => run.gather::<i16, _>(out, f64::from)?,
            (ValueBuffer::Float(out), Width::I32) => run.gather::<i32, _>(out, f64::from)?,
            (ValueBuffer::Float(out), Width::I64) => run.gather(out, |value: i64| value as f64)?,
            (ValueBuffer::Float(out), Width::F32) => run.gather::<f32, _>(out, f64::from)?,
            (ValueBuffer::Float(out), Width::Decimal32) => match self.compared_with {
                // Any other float lies on the same side of the number as its decimal does.
                Some(number) => run.gather(out, |value: f32| {
                    if value == number as f32 { as_written(value) } else { value.into() }
                })?,
                None => run.gather(out, as_written)?,
            },
            (ValueBuffer::Float(out), Width::F64) => run.gather::<f64, _>(out, f64::from)?,
            (ValueBuffer::Text(out), Width::Text) => return run.gather_text(out),
            _ => return Err(file.damaged("a column's type differs from the manifest's")),
        }

        if present.is_none_or(|bits| bits == [u8::MAX; BLOCK / 8]) {
            self.present.append_n_non_nulls(offsets.len());
        } else {
            for &offset in offsets {
                self.present.append(run.is_present(offset));
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> ArrayRef {
        let nulls = self.present.finish();
        match self.values {
            ValueBuffer::Integer(values) => Arc::new(Int64Array::new(values.into(), nulls)),
            ValueBuffer::Boolean(values) => {
                Arc::new(BooleanArray::new(values.iter().map(|&value| value != 0).collect(), nulls))
            }
            ValueBuffer::Float(values) => Arc::new(Float64Array::new(values.into(), nulls)),
            ValueBuffer::Text(mut values) => Arc::new(values.finish()),
        }
    }
}

/// Some rows of one block of a column.
struct BlockRead<'a> {
    file: &'a MappedFile,
    column: &'a StoredColumn,
    /// The segment's rows that make up the block.
    block: Range<usize>,
    offsets: &'a [u32],
    /// A bit for each row of the block, unless the column has no nulls.
    present: Option<&'a [u8]>,
}

impl BlockRead<'_> {
    #[inline]
    fn is_present(&self, offset: u32) -> bool {
        self.present.is_none_or(|bits| bits[offset as usize / 8] >> (offset % 8) & 1 == 1)
    }

    /// Appends values that are stored as `S`.
    #[inline]
    fn gather<S: Pod, T>(&self, out: &mut Vec<T>, widen: impl Fn(S) -> T) -> Result<()> {
        let values: &[S] = self.file.slice(self.column.values, self.block.clone())?;
        out.extend(self.offsets.iter().map(|&offset| widen(values[offset as usize])));
        Ok(())
    }

    fn gather_text(&self, out: &mut StringBuilder) -> Result<()> {
        let Self { file, column, block, .. } = self;
        let starts: &[u64] = file.slice(column.values, block.start..block.end + 1)?;
        for &offset in self.offsets {
            let start = starts[offset as usize] as usize;
            let end = starts[offset as usize + 1] as usize;
            let bytes = file.slice(column.text, start..end)?;

            // The builder's offsets are 32 bits, and it panics if they overflow.
            if out.values_slice().len() + bytes.len() > i32::MAX as usize {
                return Err(Error::Invalid("a batch of rows holds over 2 GiB of text".into()));
            }
            let text = str::from_utf8(bytes).map_err(|_| file.damaged("it holds invalid text"))?;
            out.append_option(self.is_present(offset).then_some(text));
        }
        Ok(())
    }
}
