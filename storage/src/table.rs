//! A table as one snapshot sees it: its segments laid end to end, less the deleted rows.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::ArrayRef;

use crate::file::MappedFile;
use crate::index::Index;
use crate::manifest::FileInfo;
use crate::segment::{ColumnReader, FANOUT, Segment};
use crate::vectors::stride;
use crate::{
    BLOCK, Block, Bounds, Column, Error, IndexKind, Result, Rows, Selection, TableInfo, Vectors,
};

/// An open table. It stays readable, and unchanged, whatever is committed later.
pub struct Table {
    info: TableInfo,
    pub(crate) segments: Vec<Segment>,
    /// An index that cannot be opened fails only the searches that need it.
    pub(crate) indexes: Vec<(IndexKind, Result<Index>)>,
    all: OnceLock<Arc<Selection>>,
}

/// A run of blocks that has statistics: a whole segment, a sixteenth of a zone, or one block.
#[derive(Debug, Clone, Copy)]
pub struct Zone {
    pub(crate) segment: usize,
    level: usize,
    index: usize,
}

impl Zone {
    /// Whether it is a single block.
    pub fn is_block(self) -> bool {
        self.level == 0
    }
}

impl Table {
    pub(crate) fn open(
        info: &TableInfo,
        map: impl Fn(FileInfo) -> Result<Arc<MappedFile>>,
    ) -> Result<Self> {
        let mut table = Self {
            info: info.clone(),
            segments: Vec::new(),
            indexes: Vec::new(),
            all: OnceLock::new(),
        };
        for segment in &info.segments {
            let deletions = segment.deletions.map(&map).transpose()?;
            let first_block = table.positions(0..table.segments.len()).end / BLOCK;
            let file = map(segment.file)?;
            table.segments.push(Segment::open(
                segment,
                file,
                deletions.as_deref(),
                table.dimension(),
                first_block,
            )?);
        }
        for index in &info.indexes {
            let opened = match Index::open(index, &table, &map) {
                Err(Error::Stale) => return Err(Error::Stale),
                opened => opened,
            };
            table.indexes.push((index.spec.kind(), opened));
        }
        Ok(table)
    }

    /// Its name, columns and sizes.
    pub fn info(&self) -> &TableInfo {
        &self.info
    }

    /// The number of axes; 0 if it has no embedding.
    pub fn dimension(&self) -> usize {
        self.info.dimension as usize
    }

    /// How many stored rows are AlphaEarth's own codes, and how many are 16 bits an axis.
    pub fn encodings(&self) -> (usize, usize) {
        let rows = |lattice| {
            self.segments.iter().filter(|s| s.on_lattice() == lattice).map(Segment::rows).sum()
        };
        (rows(true), rows(false))
    }

    /// Every row.
    pub fn all(&self) -> &Arc<Selection> {
        self.all.get_or_init(|| {
            Arc::new(Selection::new(self.zones().flat_map(|zone| self.blocks(zone)).collect()))
        })
    }

    /// The largest zones, one for each segment.
    pub fn zones(&self) -> impl Iterator<Item = Zone> {
        let whole = |(segment, stored): (usize, &Segment)| Zone {
            segment,
            level: stored.levels.len() - 1,
            index: 0,
        };
        self.segments.iter().enumerate().map(whole)
    }

    /// The zones that make up one that is not a single block.
    pub fn split(&self, zone: Zone) -> impl DoubleEndedIterator<Item = Zone> + use<> {
        let level = zone.level - 1;
        let count = self.segments[zone.segment].levels[level].len();
        (zone.index * FANOUT..count.min((zone.index + 1) * FANOUT)).map(move |index| Zone {
            level,
            index,
            ..zone
        })
    }

    /// The rows of a zone.
    pub fn blocks(&self, zone: Zone) -> impl Iterator<Item = Block> {
        let segment = &self.segments[zone.segment];
        let span = FANOUT.pow(zone.level as u32);
        (zone.index * span..segment.blocks().min((zone.index + 1) * span))
            .map(|block| Block { index: segment.first_block + block, mask: segment.live(block) })
    }

    /// What a column holds in a zone.
    pub fn bounds(&self, column: &Column, zone: Zone) -> Result<Bounds> {
        let entries = self.segments[zone.segment].bounds(
            column.id,
            zone.level,
            zone.index..zone.index + 1,
        )?;
        Ok(entries.first().copied().unwrap_or(Bounds::NULL))
    }

    /// What a column holds in each zone of a [`split`](Self::split); nothing if it is all null.
    pub fn split_bounds(&self, column: &Column, zone: Zone) -> Result<&[Bounds]> {
        self.segments[zone.segment].bounds(
            column.id,
            zone.level - 1,
            zone.index * FANOUT..(zone.index + 1) * FANOUT,
        )
    }

    /// A numeric column in every row of a zone that is one block, deleted rows included, with NaN
    /// for null.
    pub fn numbers(&self, column: &Column, zone: Zone) -> Result<Cow<'_, [f64]>> {
        self.segments[zone.segment].numbers(column.id, zone.index)
    }

    /// What a column holds in the whole table, deleted rows included.
    pub fn overall_bounds(&self, column: &Column) -> Result<Bounds> {
        self.zones().try_fold(Bounds { nulls: 0, rows: 0, ..Bounds::NULL }, |all, zone| {
            Ok(all.merge(self.bounds(column, zone)?))
        })
    }

    /// Reads a column.
    pub fn read(&self, column: &Column, rows: &Rows) -> Result<ArrayRef> {
        self.read_with(ColumnReader::new(column.kind, rows.count()), column, rows)
    }

    /// Reads a column more quickly, as values that compare with `number` just as its own do.
    pub fn read_to_compare(&self, column: &Column, rows: &Rows, number: f64) -> Result<ArrayRef> {
        let mut reader = ColumnReader::new(column.kind, rows.count());
        reader.compared_with = Some(number);
        self.read_with(reader, column, rows)
    }

    fn read_with(
        &self,
        mut reader: ColumnReader,
        column: &Column,
        rows: &Rows,
    ) -> Result<ArrayRef> {
        for (block, offsets) in rows.runs() {
            let segment = self.segment_of(block);
            segment.read(column.id, block - segment.first_block, offsets, &mut reader)?;
        }
        Ok(reader.finish())
    }

    /// Starts fetching a few scattered rows' values, so that reading them waits for memory once.
    pub fn prefetch<'a>(&self, columns: impl Iterator<Item = &'a Column> + Clone, rows: &Rows) {
        for position in rows.positions() {
            let (segment, row) = self.locate(position);
            columns.clone().for_each(|column| segment.prefetch_value(column.id, row));
        }
    }

    /// Reads some axes of the embedding, row after row.
    pub fn read_axes(&self, axes: Range<usize>, rows: &Rows) -> Result<Vec<f32>> {
        let mut values = vec![0.0; rows.count() * axes.len()];
        let mut outs = values.chunks_exact_mut(axes.len().max(1));
        for (block, offsets) in rows.runs() {
            let (segment, start) = self.locate(block * BLOCK);
            for (&offset, out) in offsets.iter().zip(&mut outs) {
                segment.decode(start + offset as usize, axes.start, out)?;
            }
        }
        Ok(values)
    }

    /// Reads the embedding, to be stored again.
    pub fn read_vectors(&self, rows: &Rows) -> Result<Vectors> {
        let mut vectors = Vectors::with_capacity(self.dimension(), rows.count());
        let axes = self.read_axes(0..self.dimension(), rows)?;
        match axes.chunks(self.dimension().max(1)).all(|vector| vectors.push(vector)) {
            true => Ok(vectors),
            false => Err(Error::Invalid(format!(
                "{} holds a vector without a direction",
                self.info.name
            ))),
        }
    }

    /// The vectors at these positions, at unit length and padded like their codes.
    pub(crate) fn directions(
        &self,
        positions: impl ExactSizeIterator<Item = usize> + Clone,
    ) -> Result<Vec<f32>> {
        let stride = stride(self.dimension());
        let mut values = vec![0.0; positions.len() * stride];
        let mut ahead = positions.clone().skip(8);
        for (position, out) in positions.zip(values.chunks_mut(stride)) {
            if let Some((segment, row)) = ahead.next().map(|position| self.locate(position)) {
                segment.prefetch_codes(row..row + 1);
            }
            let (segment, row) = self.locate(position);
            segment.direction(row, out)?;
        }
        Ok(values)
    }

    /// The positions that a run of segments takes up.
    pub(crate) fn positions(&self, segments: Range<usize>) -> Range<usize> {
        let start = |count: usize| {
            self.segments[..count]
                .last()
                .map_or(0, |last| (last.first_block + last.blocks()) * BLOCK)
        };
        start(segments.start)..start(segments.end)
    }

    #[inline]
    fn segment_of(&self, block: usize) -> &Segment {
        &self.segments[self.segments.partition_point(|segment| segment.first_block <= block) - 1]
    }

    /// The segment that holds a position, and the row within it.
    #[inline]
    pub(crate) fn locate(&self, position: usize) -> (&Segment, usize) {
        let segment = self.segment_of(position / BLOCK);
        (segment, position - segment.first_block * BLOCK)
    }
}
