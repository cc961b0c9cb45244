//! A segment: an immutable, mapped run of one table's rows.

mod bounds;
mod column;
mod refill;
mod write;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Float64Type;
use rkyv::{Archive, Deserialize, Serialize};

pub use self::bounds::Bounds;
pub(crate) use self::bounds::FANOUT;
pub(crate) use self::column::ColumnReader;
use self::column::StoredColumn;
pub use self::write::Chunk;
pub(crate) use self::write::{Pending, write};
use crate::file::{Extent, MappedFile};
use crate::kernel::Codes;
use crate::manifest::SegmentInfo;
use crate::rows::Mask;
use crate::vectors::{Stored, stride};
use crate::{BLOCK, Column, ColumnType, Result};

#[derive(Debug, Default, Archive, Serialize, Deserialize)]
struct Description {
    rows: u32,
    lattice: bool,
    codes: Extent,
    inverse_lengths: Extent,
    peaks: Extent,
    /// In order of id, so `rowid` is first.
    columns: Vec<StoredColumn>,
}

pub(crate) struct Segment {
    file: Arc<MappedFile>,
    description: Description,
    stride: usize,
    /// Where each level of the statistics lies in a column's pyramid.
    pub levels: Vec<Range<usize>>,
    /// For each block; empty if nothing is deleted.
    deleted: Vec<Mask>,
    /// The table's block that is this segment's first.
    pub first_block: usize,
}

impl Segment {
    pub fn open(
        info: &SegmentInfo,
        file: Arc<MappedFile>,
        deletions: Option<&MappedFile>,
        dimension: usize,
        first_block: usize,
    ) -> Result<Self> {
        let description: Description = file.description()?;
        let has_rowid = description.columns.first().is_some_and(|first| first.id == Column::ROWID);
        if description.rows != info.rows || info.rows == 0 || !has_rowid {
            return Err(file.damaged("its rows differ from the manifest's"));
        }
        let mut start = 0;
        let place = |count| {
            start += count;
            start - count..start
        };
        let levels: Vec<_> = bounds::levels(info.rows as usize).map(place).collect();
        let deleted: Vec<Mask> = match deletions {
            Some(file) => file.slice(file.description()?, levels[0].clone())?.to_vec(),
            None => Vec::new(),
        };
        let marked = deleted.as_flattened().iter().map(|word| u64::from(word.count_ones()));
        if marked.sum::<u64>() != u64::from(info.deleted) {
            return Err(deletions.unwrap_or(&file).damaged("its rows differ from the manifest's"));
        }
        Ok(Self { file, description, stride: stride(dimension), levels, deleted, first_block })
    }

    pub fn blocks(&self) -> usize {
        self.levels[0].len()
    }

    pub fn rows(&self) -> usize {
        self.description.rows as usize
    }

    pub fn on_lattice(&self) -> bool {
        self.description.lattice
    }

    /// The segment's rows that make up one of its blocks.
    pub fn rows_of(&self, block: usize) -> Range<usize> {
        block * BLOCK..self.rows().min((block + 1) * BLOCK)
    }

    pub fn deleted(&self, block: usize) -> Mask {
        self.deleted.get(block).copied().unwrap_or_default()
    }

    /// The rows of a block that exist and are not deleted.
    pub fn live(&self, block: usize) -> Mask {
        let (rows, deleted) = (self.rows_of(block).len(), self.deleted(block));
        std::array::from_fn(|word| {
            let missing = (64 * (word + 1)).saturating_sub(rows) as u32;
            u64::MAX.unbounded_shr(missing) & !deleted[word]
        })
    }

    fn column(&self, id: u32) -> Option<&StoredColumn> {
        let columns = &self.description.columns;
        // Ids are positions unless a column was null throughout.
        let guess = columns.get(id as usize).filter(|column| column.id == id);
        guess
            .or_else(|| Some(&columns[columns.binary_search_by_key(&id, |column| column.id).ok()?]))
    }

    /// Those of a level's entries that exist; none for a column that is null throughout.
    pub fn bounds(&self, column: u32, level: usize, entries: Range<usize>) -> Result<&[Bounds]> {
        let Some(column) = self.column(column) else { return Ok(&[]) };
        let level = &self.levels[level];
        self.file.slice(
            column.bounds,
            level.start + entries.start..level.end.min(level.start + entries.end),
        )
    }

    pub fn numbers(&self, column: u32, block: usize) -> Result<Cow<'_, [f64]>> {
        let rows = self.rows_of(block);
        if let Some(plain) =
            self.column(column).and_then(|column| column.plain_floats(&self.file, rows.clone()))
        {
            return plain.map(Cow::Borrowed);
        }
        let mut reader = ColumnReader::new(ColumnType::Float, rows.len());
        self.read(column, block, &Vec::from_iter(0..rows.len() as u32), &mut reader)?;
        Ok(reader
            .finish()
            .as_primitive::<Float64Type>()
            .iter()
            .map(|value| value.unwrap_or(f64::NAN))
            .collect())
    }

    pub fn read(
        &self,
        column: u32,
        block: usize,
        offsets: &[u32],
        reader: &mut ColumnReader,
    ) -> Result<()> {
        match self.column(column) {
            Some(column) => reader.read(&self.file, column, self.rows_of(block), offsets)?,
            None => reader.nulls(offsets.len()),
        }
        Ok(())
    }

    pub fn prefetch_value(&self, column: u32, row: usize) {
        if let Some(column) = self.column(column) {
            column.prefetch(&self.file, row);
        }
    }

    pub fn rowid(&self, row: usize) -> Result<i64> {
        self.description.columns[0].integer(&self.file, row)
    }

    #[inline]
    pub fn codes(&self, rows: Range<usize>) -> Result<Codes<'_>> {
        let extent = self.description.codes;
        let codes = rows.start * self.stride..rows.end * self.stride;
        Ok(match self.description.lattice {
            true => Codes::Lattice(self.file.slice(extent, codes)?),
            false => Codes::Wide(self.file.slice(extent, codes)?),
        })
    }

    #[inline]
    pub fn prefetch_codes(&self, rows: Range<usize>) {
        let bytes = self.stride * if self.description.lattice { 1 } else { 2 };
        self.file.prefetch::<u8>(self.description.codes, rows.start * bytes..rows.end * bytes);
    }

    #[inline]
    pub fn vector(&self, row: usize) -> Result<Stored<'_>> {
        Ok(match self.codes(row..row + 1)? {
            Codes::Wide(codes) => Stored::Scaled(codes),
            Codes::Lattice(codes) => Stored::Lattice(codes),
        })
    }

    pub fn inverse_lengths(&self, rows: Range<usize>) -> Result<&[f32]> {
        self.file.slice(self.description.inverse_lengths, rows)
    }

    /// Writes a row's axes from `first` on, with the values that they were given.
    pub fn decode(&self, row: usize, first: usize, out: &mut [f32]) -> Result<()> {
        let peak = match self.description.lattice {
            true => 0.0,
            false => self.file.slice(self.description.peaks, row..row + 1)?[0],
        };
        let vector = self.vector(row)?;
        vector.decode(first, vector.unit(peak), out);
        Ok(())
    }

    /// Writes a row's vector at unit length.
    pub fn direction(&self, row: usize, out: &mut [f32]) -> Result<()> {
        self.vector(row)?.decode(0, self.inverse_lengths(row..row + 1)?[0].into(), out);
        Ok(())
    }
}
