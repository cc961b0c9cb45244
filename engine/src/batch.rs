//! The rows that flow between operators.
//!
//! A batch has a slot for each of its plan's columns, so that a column's index is the same
//! whichever of them are read. The slots of those that are not [`Needed`] may be empty.

use std::io::{Read, Write};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, NullArray, RecordBatch, UInt32Array};
use arrow::compute::{FilterBuilder, concat, take};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use landql_core::Result;

/// About how many rows an operator emits at a time.
pub const BATCH_ROWS: usize = 8192;

/// Some rows. A column that nothing downstream needs may be absent.
#[derive(Debug, Clone)]
pub struct Batch {
    pub rows: usize,
    pub columns: Vec<Option<ArrayRef>>,
}

/// For each of a plan's columns, whether it is needed.
pub type Needed = Vec<bool>;

/// The output of a running operator.
pub type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

/// An output of one batch.
pub fn once(batch: Batch) -> Batches {
    Box::new(std::iter::once(Ok(batch)))
}

impl Batch {
    /// One row of no columns, on which constants are evaluated.
    pub const UNIT: Self = Self { rows: 1, columns: Vec::new() };

    /// A batch with all its columns present.
    pub fn new(rows: usize, columns: impl IntoIterator<Item = ArrayRef>) -> Self {
        Self { rows, columns: columns.into_iter().map(Some).collect() }
    }

    /// One of the columns. It panics if that is absent.
    pub fn column(&self, index: usize) -> &ArrayRef {
        self.columns[index].as_ref().expect("the column was asked for")
    }

    /// A batch of `rows` rows, made by changing each column that is present.
    fn map(
        &self,
        rows: usize,
        change: impl Fn(usize, &ArrayRef) -> Result<ArrayRef>,
    ) -> Result<Self> {
        let mut columns = Vec::with_capacity(self.columns.len());
        for (index, array) in self.columns.iter().enumerate() {
            columns.push(array.as_ref().map(|array| change(index, array)).transpose()?);
        }
        Ok(Self { rows, columns })
    }

    /// The rows for which `keep` is true.
    pub fn filter(&self, keep: &BooleanArray) -> Result<Self> {
        let keep = FilterBuilder::new(keep).optimize().build();
        self.map(keep.count(), |_, array| Ok(keep.filter(array)?))
    }

    /// The rows at these indexes; a null index gives a row of nulls.
    pub fn take(&self, indexes: &UInt32Array) -> Result<Self> {
        self.map(indexes.len(), |_, array| Ok(take(array, indexes, None)?))
    }

    /// Some consecutive rows, without a copy.
    pub fn slice(&self, start: usize, rows: usize) -> Self {
        let columns = self.columns.iter().map(|array| Some(array.as_ref()?.slice(start, rows)));
        Self { rows, columns: columns.collect() }
    }

    /// The rows in pieces of at most `size`.
    pub fn slices(self, size: usize) -> impl Iterator<Item = Self> {
        let starts = (0..self.rows).step_by(size);
        starts.map(move |start| self.slice(start, size.min(self.rows - start)))
    }

    /// The rows in pieces of the usual size.
    pub fn split(self) -> Batches {
        Box::new(self.slices(BATCH_ROWS).map(Ok))
    }

    /// All the rows of these batches, if there is any batch.
    pub fn concat(batches: &[Self]) -> Result<Option<Self>> {
        let Some(first) = batches.first() else { return Ok(None) };
        let rows = batches.iter().map(|batch| batch.rows).sum();
        first.map(rows, |index, _| Ok(concat(&column_of_each(batches, index))?)).map(Some)
    }

    /// Without the columns that are not needed.
    pub fn only(mut self, needed: &[bool]) -> Self {
        for (column, &is_needed) in self.columns.iter_mut().zip(needed) {
            if !is_needed {
                *column = None;
            }
        }
        self
    }

    /// Writes batches that have the same columns. If there is none, it writes nothing.
    pub fn write_all(batches: impl Iterator<Item = Result<Self>>, out: impl Write) -> Result<()> {
        let mut batches = batches.map(|batch| batch?.into_record_batch());
        let Some(first) = batches.next().transpose()? else { return Ok(()) };

        let mut writer = StreamWriter::try_new_buffered(out, &first.schema())?;
        writer.write(&first)?;
        for batch in batches {
            writer.write(&batch?)?;
        }
        Ok(writer.finish()?)
    }

    /// The columns that it has, and one more that keeps the count of rows if there is no other.
    fn into_record_batch(self) -> Result<RecordBatch> {
        let counter: ArrayRef = Arc::new(NullArray::new(self.rows));
        let arrays = self.columns.into_iter().flatten().chain([counter]);
        Ok(RecordBatch::try_from_iter_with_nullable(arrays.map(|array| ("", array, true)))?)
    }

    /// Reads batches that were written with these columns.
    pub fn read_all(from: impl Read + Send + 'static, needed: Needed) -> Result<Batches> {
        let reader = StreamReader::try_new_buffered(from, None)?;
        Ok(Box::new(reader.map(move |batch| {
            let batch = batch?;
            let mut arrays = batch.columns().iter().cloned();
            let columns = needed.iter().map(|needed| if *needed { arrays.next() } else { None });
            Ok(Self { rows: batch.num_rows(), columns: columns.collect() })
        })))
    }

    /// About how much memory the rows take.
    pub fn bytes(&self) -> usize {
        let arrays = self.columns.iter().flatten();
        arrays.flat_map(|array| array.to_data().get_slice_memory_size()).sum()
    }
}

fn column_of_each(batches: &[Batch], index: usize) -> Vec<&dyn Array> {
    batches.iter().map(|batch| batch.column(index).as_ref()).collect()
}
