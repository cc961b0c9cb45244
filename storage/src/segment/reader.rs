//! Reads a column into an Arrow array, widening each segment's values to the column's type.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, NullBufferBuilder, StringArray,
};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use bytemuck::Pod;

use super::column::{StoredColumn, Width};
use crate::decimal::{extend_as_written, extend_to_compare};
use crate::file::MappedFile;
use crate::kernel::extend_mapped;
use crate::rows::{is_whole_block, span};
use crate::{BLOCK, ColumnType, Error, Result};

/// Gathers a column's values, from any number of blocks, into an Arrow array.
pub(crate) struct ColumnReader {
    values: ValueBuffer,
    present: NullBufferBuilder,
    /// If the values are only to be compared with a number, they need be right only next to it.
    pub compared_with: Option<f64>,
    /// Room for scattered float32s, to be decoded together.
    picked: Vec<f32>,
}

enum ValueBuffer {
    Integer(Vec<i64>),
    Boolean(Vec<i64>),
    Float(Vec<f64>),
    Text(Texts),
}

/// Texts end to end, as Arrow holds them.
struct Texts {
    bytes: Vec<u8>,
    /// Where each starts, and then where the last ends.
    starts: Vec<i32>,
}

impl ColumnReader {
    pub fn new(kind: ColumnType, rows: usize) -> Self {
        let values = match kind {
            ColumnType::Integer => ValueBuffer::Integer(Vec::with_capacity(rows)),
            ColumnType::Boolean => ValueBuffer::Boolean(Vec::with_capacity(rows)),
            ColumnType::Float => ValueBuffer::Float(Vec::with_capacity(rows)),
            ColumnType::Text => {
                let mut starts = Vec::with_capacity(rows + 1);
                starts.push(0);
                ValueBuffer::Text(Texts { bytes: Vec::with_capacity(16 * rows), starts })
            }
        };
        Self {
            values,
            present: NullBufferBuilder::new(rows),
            compared_with: None,
            picked: Vec::new(),
        }
    }

    /// Adds rows of a segment that lacks the column.
    pub fn nulls(&mut self, count: usize) {
        self.present.append_n_nulls(count);
        match &mut self.values {
            ValueBuffer::Integer(out) | ValueBuffer::Boolean(out) => {
                out.resize(out.len() + count, 0)
            }
            ValueBuffer::Float(out) => out.resize(out.len() + count, 0.0),
            ValueBuffer::Text(out) => {
                out.starts.resize(out.starts.len() + count, out.bytes.len() as i32)
            }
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
            (ValueBuffer::Float(out), Width::Decimal32) => {
                let floats = run.floats(&mut self.picked)?;
                match self.compared_with {
                    Some(number) => extend_to_compare(out, floats, number),
                    None => extend_as_written(out, floats),
                }
            }
            (ValueBuffer::Float(out), Width::F64) => run.gather::<f64, _>(out, f64::from)?,
            (ValueBuffer::Text(out), Width::Text) => run.gather_text(out)?,
            _ => return Err(file.damaged("a column's type differs from the manifest's")),
        }

        if present.is_none_or(|bits| bits == [u8::MAX; BLOCK / 8]) {
            self.present.append_n_non_nulls(offsets.len());
        } else if let Some(bits) = present.filter(|_| is_whole_block(offsets)) {
            let bits = BooleanBuffer::new(Buffer::from(bits), 0, BLOCK);
            self.present.append_buffer(&NullBuffer::new(bits));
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
            // `gather_text` has checked all that this would panic at.
            ValueBuffer::Text(Texts { bytes, starts }) => {
                Arc::new(StringArray::new(OffsetBuffer::new(starts.into()), bytes.into(), nulls))
            }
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

    /// All the block's values, which are stored as `S`.
    #[inline]
    fn values<S: Pod>(&self) -> Result<&[S]> {
        // To read many rows of a block suggests a scan, which will come to the later ones.
        if self.offsets.len() >= BLOCK / 8 {
            let later = self.block.start + 2 * BLOCK;
            self.file.prefetch::<S>(self.column.values, later..later + BLOCK);
        }
        self.file.slice(self.column.values, self.block.clone())
    }

    /// Appends values that are stored as `S`.
    #[inline]
    fn gather<S: Pod, T: Copy + Default>(
        &self,
        out: &mut Vec<T>,
        widen: impl Fn(S) -> T,
    ) -> Result<()> {
        let values: &[S] = self.values()?;
        if is_whole_block(self.offsets) {
            extend_mapped(out, values, widen);
        } else {
            out.extend(self.offsets.iter().map(|&offset| widen(values[offset as usize])));
        }
        Ok(())
    }

    /// Values that are stored as float32s. They are copied to `picked` unless they lie together.
    fn floats<'a>(&'a self, picked: &'a mut Vec<f32>) -> Result<&'a [f32]> {
        if is_whole_block(self.offsets) {
            return self.values();
        }
        picked.clear();
        self.gather(picked, |value: f32| value)?;
        Ok(picked)
    }

    fn gather_text(&self, out: &mut Texts) -> Result<()> {
        let Self { file, column, block, .. } = self;
        let starts: &[u64] = file.slice(column.values, block.start..block.end + 1)?;

        // All the text from the first row to the last is checked, so rows far apart are read alone.
        let span = span(self.offsets);
        if span.len() > 8 * self.offsets.len() {
            let alone = |offsets| BlockRead { offsets, block: block.clone(), ..*self };
            return self.offsets.chunks(1).try_for_each(|offset| alone(offset).gather_text(out));
        }

        // The rows are valid if they are so together, and none starts within a character.
        let spanned = &starts[span.start..=span.end];
        let first = spanned[0];
        let bytes: &[u8] = file.slice(column.text, first as usize..spanned[span.len()] as usize)?;
        let splits_cleanly = |text: &str| {
            spanned.iter().all(|start| text.is_char_boundary((start - first) as usize))
        };
        if !spanned.is_sorted()
            || !(bytes.is_ascii() || str::from_utf8(bytes).is_ok_and(splits_cleanly))
        {
            return Err(file.damaged("it holds invalid text"));
        }

        if is_whole_block(self.offsets) {
            return out.append(bytes, starts);
        }
        for &offset in self.offsets {
            let ends = &starts[offset as usize..][..2];
            out.append(&bytes[(ends[0] - first) as usize..(ends[1] - first) as usize], ends)?;
        }
        Ok(())
    }
}

impl Texts {
    /// Appends consecutive rows, given where in their file each starts and where the last ends.
    #[inline(always)]
    fn append(&mut self, bytes: &[u8], starts: &[u64]) -> Result<()> {
        if self.bytes.len() + bytes.len() > i32::MAX as usize {
            return Err(Error::Invalid("a batch of rows holds over 2 GiB of text".into()));
        }
        let shift = (self.bytes.len() as u64).wrapping_sub(starts[0]);
        self.starts.extend(starts[1..].iter().map(|start| start.wrapping_add(shift) as i32));
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }
}
