//! The rows that flow between operators.

use std::io::{Read, Write};
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, NullArray, RecordBatch, UInt32Array};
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

pub type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

pub fn once(batch: Batch) -> Batches {
    Box::new(std::iter::once(Ok(batch)))
}

impl Batch {
    /// One row of no columns, on which constants are evaluated.
    pub const UNIT: Self = Self { rows: 1, columns: Vec::new() };

    pub fn new(rows: usize, columns: impl IntoIterator<Item = ArrayRef>) -> Self {
        Self { rows, columns: columns.into_iter().map(Some).collect() }
    }

    pub fn column(&self, index: usize) -> &ArrayRef {
        self.columns[index].as_ref().expect("the column was asked for")
    }

    fn map(
        &self,
        rows: usize,
        change: impl Fn(usize, &ArrayRef) -> Result<ArrayRef>,
    ) -> Result<Self> {
        let columns = self
            .columns
            .iter()
            .enumerate()
            .map(|(index, array)| array.as_ref().map(|array| change(index, array)).transpose());
        Ok(Self { rows, columns: columns.collect::<Result<_>>()? })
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

    pub fn slice(&self, start: usize, rows: usize) -> Self {
        Self {
            rows,
            columns: self
                .columns
                .iter()
                .map(|array| Some(array.as_ref()?.slice(start, rows)))
                .collect(),
        }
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
        let joined = |index, _: &ArrayRef| {
            Ok(concat(
                &batches.iter().map(|batch| batch.column(index).as_ref()).collect::<Vec<_>>(),
            )?)
        };
        batches
            .first()
            .map(|first| first.map(batches.iter().map(|batch| batch.rows).sum(), joined))
            .transpose()
    }

    /// Without the columns that are not needed.
    pub fn only(mut self, needed: &[bool]) -> Self {
        self.columns
            .iter_mut()
            .zip(needed)
            .filter(|(_, needed)| !**needed)
            .for_each(|(column, _)| *column = None);
        self
    }

    /// Writes batches that have the same columns. If there is none, it writes nothing.
    pub fn write_all(batches: impl Iterator<Item = Result<Self>>, out: impl Write) -> Result<()> {
        let mut batches = batches.map(|batch| batch?.present());
        let Some(first) = batches.next().transpose()? else { return Ok(()) };
        let mut writer = StreamWriter::try_new_buffered(out, &first.schema())?;
        for batch in [Ok(first)].into_iter().chain(batches) {
            writer.write(&batch?)?;
        }
        Ok(writer.finish()?)
    }

    /// The columns that it has, and one more that keeps the count of rows if there is no other.
    fn present(self) -> Result<RecordBatch> {
        let counter: ArrayRef = Arc::new(NullArray::new(self.rows));
        let arrays = self.columns.into_iter().flatten().chain([counter]);
        Ok(RecordBatch::try_from_iter_with_nullable(arrays.map(|array| ("", array, true)))?)
    }

    /// Reads batches that were written with these columns.
    pub fn read_all(from: impl Read + Send + 'static, needed: Needed) -> Result<Batches> {
        Ok(Box::new(StreamReader::try_new_buffered(from, None)?.map(move |batch| {
            let batch = batch?;
            let mut arrays = batch.columns().iter().cloned();
            let columns = needed.iter().map(|needed| needed.then(|| arrays.next()).flatten());
            Ok(Self { rows: batch.num_rows(), columns: columns.collect() })
        })))
    }

    pub fn bytes(&self) -> usize {
        self.columns
            .iter()
            .flatten()
            .flat_map(|array| array.to_data().get_slice_memory_size())
            .sum()
    }
}
