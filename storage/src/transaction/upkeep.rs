//! Keeps a changing table quick to read: merges segments and brings indexes up to date.

use super::Transaction;
use crate::index::{self, IndexKind, IndexSpec};
use crate::manifest::{FileKind, IndexInfo, PartInfo, SegmentInfo};
use crate::{Chunk, Column, Error, Result, Rows, TableInfo};

/// A table of this many rows gets an IVF index unasked. Below it a scan takes about a millisecond.
const INDEX_FROM: usize = 100_000;

/// Rows newer than an index are scanned until there are this many.
const UNINDEXED: usize = 10_000;

/// This many segments at the end of a table, none much larger than the rest, are merged.
const MERGE_RUN: usize = 8;

/// Segments of this many bytes are merged only by compaction.
const MERGE_BELOW: u64 = 16 << 20;

fn rows(segments: &[SegmentInfo]) -> usize {
    segments.iter().map(|segment| segment.rows as usize).sum()
}

/// The first segment of the part that an index is due to get, if the rows that it lacks are many.
fn next_part(index: &IndexInfo, segments: &[SegmentInfo]) -> Option<usize> {
    let mut first = index.covered();
    let due = rows(&segments[first..]) >= if first == 0 { 1 } else { UNINDEXED };
    // Each part stays over twice the size of the next, so that there are few to search.
    for part in index.parts.iter().rev() {
        let start = first - part.segments as usize;
        if rows(&segments[start..first]) > 2 * rows(&segments[first..]) {
            break;
        }
        first = start;
    }
    (due && index.spec.kind().require().is_ok()).then_some(first)
}

/// The first of the segments at a table's end that are due to be merged, if any are.
///
/// Merging only runs of like sizes rewrites each row a logarithmic number of times. Segments under
/// an index wait until their part is to be built again anyway.
fn next_merge(info: &TableInfo) -> Option<usize> {
    let segments = &info.segments;
    let lasting = |index: &IndexInfo| next_part(index, segments).unwrap_or(index.covered());
    let covered = info.indexes.iter().map(lasting).max().unwrap_or(0);
    let small = segments[covered..].iter().rev().take_while(|s| s.file.bytes < MERGE_BELOW).count();
    (MERGE_RUN..=small).rev().map(|count| segments.len() - count).find(|&first| {
        let run = &segments[first..];
        run.iter().all(|segment| 2 * segment.rows as usize <= rows(run))
    })
}

impl Transaction<'_> {
    /// Builds an index, in place of any of its kind.
    pub fn create_index(&mut self, table: &str, spec: IndexSpec) -> Result<()> {
        let at = self.position(table)?;
        let info = &mut self.manifest.tables[at];
        if info.dimension == 0 {
            return Err(Error::Invalid(format!("{} has no embedding to index", info.name)));
        }
        spec.kind().require()?;
        info.indexes.retain(|index| index.spec.kind() != spec.kind());
        info.indexes.push(IndexInfo { spec, parts: Vec::new() });
        self.update_indexes(table)
    }

    /// Removes an index, and says whether there was one.
    pub fn drop_index(&mut self, table: &str, kind: IndexKind) -> Result<bool> {
        let at = self.position(table)?;
        let info = &mut self.manifest.tables[at];
        info.index_declined = true;
        Ok(info.indexes.extract_if(.., |index| index.spec.kind() == kind).count() > 0)
    }

    /// Rewrites a table without its deleted rows, and rebuilds its indexes.
    pub fn compact(&mut self, table: &str) -> Result<()> {
        let at = self.position(table)?;
        let before = self.manifest.tables[at].version();
        self.rewrite_from(table, 0)?;
        // The rows are the same, so an analysis of them still holds.
        let info = &mut self.manifest.tables[at];
        let after = info.version();
        if let Some(analysis) = info.analysis.as_mut().filter(|stored| stored.version == before) {
            analysis.version = after;
        }
        self.update_indexes(table)
    }

    /// Runs after rows are added or deleted.
    pub(super) fn tidy(&mut self, table: &str) -> Result<()> {
        let at = self.position(table)?;
        let info = &mut self.manifest.tables[at];
        if info.rows() >= INDEX_FROM
            && info.dimension > 0
            && info.indexes.is_empty()
            && !info.index_declined
        {
            info.indexes
                .push(IndexInfo { spec: IndexSpec::new(IndexKind::Ivf), parts: Vec::new() });
        }
        if 2 * info.rows() <= rows(&info.segments) {
            return self.compact(table);
        }
        if let Some(first) = next_merge(info) {
            self.rewrite_from(table, first)?;
        }
        self.update_indexes(table)
    }

    /// Replaces the segments from `first` on with new ones that hold the same live rows.
    fn rewrite_from(&mut self, table: &str, first: usize) -> Result<()> {
        let at = self.position(table)?;
        let old = self.table(table)?;
        let watch = self.watch;
        let info = &mut self.manifest.tables[at];
        info.segments.truncate(first);
        info.indexes.iter_mut().for_each(|index| index.uncover(first));
        let blocks = old.all().within(old.positions(first..old.segments.len()));
        watch.begin(&format!("Compacting {}", info.name), blocks.len() as u64);
        let columns = [&[Column::rowid()], &old.info().columns[..]].concat();
        let mut appender = self.append(table)?;
        for blocks in blocks.chunks(32) {
            let rows = Rows::of(blocks);
            let vectors = old.read_vectors(&rows)?;
            let columns = columns
                .iter()
                .map(|column| Ok((column.id, old.read(column, &rows)?)))
                .collect::<Result<_>>()?;
            appender.push_numbered(Chunk { rows: rows.count(), columns, vectors })?;
            watch.advance(blocks.len() as u64)?;
        }
        appender.flush()
    }

    /// Gives each index a new part for the rows that it lacks, once they are many.
    fn update_indexes(&mut self, table: &str) -> Result<()> {
        let at = self.position(table)?;
        for which in 0..self.manifest.tables[at].indexes.len() {
            let info = &mut self.manifest.tables[at];
            let index = &mut info.indexes[which];
            let end = info.segments.len();
            let Some(first) = next_part(index, &info.segments) else { continue };
            index.uncover(first);
            let spec = index.spec.clone();
            let open = self.table(table)?;
            let file = self.new_files().write(FileKind::Index, |out| {
                index::build(&spec, &open, first..end, out, self.watch)
            })?;
            let calibration = index::calibrate(
                spec.kind(),
                &open,
                first..end,
                file.id,
                self.store.files.map(file)?,
                self.watch,
            )?;
            self.manifest.tables[at].indexes[which].parts.push(PartInfo {
                file,
                segments: (end - first) as u32,
                calibration,
            });
        }
        Ok(())
    }
}
