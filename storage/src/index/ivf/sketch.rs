//! Sketches: a column at one byte a row, in the order of an IVF index's lists.
//!
//! A row's byte is its **bin**, among 255 that hold about equal shares of the rows. Each node also
//! has the least and the greatest bin beneath it. So a search can pass over most of the lists that
//! a condition leaves empty, and test a list's rows without fetching their scattered values.
//!
//! Sketches are in memory only, as a column can change while the index does not. One is made once
//! searches have spent about as long for want of it as making it takes.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::AsArray;
use rayon::prelude::*;

use super::{Ivf, Node, lines_per_pack};
use crate::filter::RowTester;
use crate::index::coverage::Coverage;
use crate::kernel::{Line, PACK};
use crate::segment::ColumnReader;
use crate::table_data::TableData;
use crate::{BLOCK, Bounds, Column, ColumnType, Result, Watch};

/// The bin of a null.
pub(super) const NULL_BIN: u8 = u8::MAX;

/// At most this many blocks are sampled to choose the bins, and one row in so many of each.
const SAMPLED_BLOCKS: usize = 512;
const SAMPLE_STEP: usize = 16;

/// About how long a sketch takes for each row.
const NANOSECONDS_PER_ROW: usize = 6;

/// Lists that a thread sketches at a time.
const LISTS_PER_TASK: usize = 1024;

/// The place for one column's sketch.
#[derive(Default)]
pub(super) struct Slot {
    pub sketch: OnceLock<Sketch>,
    /// About how many nanoseconds searches have spent without it.
    pub spent: AtomicUsize,
}

pub(super) struct Sketch {
    pub bins: Bins,
    /// For each node, and then a pack's worth more.
    pub least: Vec<u8>,
    pub greatest: Vec<u8>,
    /// The bins of each pack's rows. A list's packs start at its [`first_pack`](Ivf::first_pack).
    pub packs: Vec<[u8; PACK]>,
}

/// How a column's values are shared out among bins.
pub(super) struct Bins {
    kind: ColumnType,
    /// The least key of each bin but the first, in order.
    edges: Vec<f64>,
}

impl Bins {
    /// Bins for a sample of keys, with NaN for null.
    fn new(kind: ColumnType, mut sample: Vec<f64>) -> Self {
        sample.retain(|key| !key.is_nan());
        sample.sort_unstable_by(f64::total_cmp);

        let count = usize::from(NULL_BIN);
        let mut edges = Vec::new();
        let mut previous = None;
        for &key in (1..count).filter_map(|bin| sample.get(bin * sample.len() / count)) {
            // A common value gets a bin to itself, which an equality can settle.
            edges.push(if previous == Some(key) { key.next_up() } else { key });
            previous = Some(key);
        }
        edges.sort_unstable_by(f64::total_cmp);
        edges.dedup();
        Self { kind, edges }
    }

    /// The last bin, but for that of the nulls.
    pub fn last(&self) -> u8 {
        self.edges.len() as u8
    }

    fn of(&self, key: f64) -> u8 {
        self.edges.partition_point(|&edge| edge <= key) as u8
    }

    /// What the rows of some bins may hold.
    pub fn bounds(&self, bins: RangeInclusive<u8>) -> Bounds {
        let before = usize::from(*bins.start()).checked_sub(1);
        let min = before.map_or(f64::NEG_INFINITY, |edge| self.edges[edge]);
        let after = self.edges.get(usize::from(*bins.end()));
        let max = after.map_or(f64::INFINITY, |edge| edge.next_down());

        let (min, max) = match self.kind {
            ColumnType::Float => (min, max),
            ColumnType::Text => (min.ceil(), max.floor() + 0.5),
            // The key of a very large integer is rounded, so it may lie to either side.
            _ if min.abs().max(max.abs()) < (1_u64 << 53) as f64 => (min.ceil(), max.floor()),
            _ => (min.ceil().next_down(), max.floor().next_up()),
        };
        Bounds { min, max, nulls: 0, rows: 1 }
    }
}

/// What statistics would rank each row of a block by, with NaN for null.
fn keys<'a>(table: &'a TableData, column: &Column, block: usize) -> Result<Cow<'a, [f64]>> {
    let (segment, first_row) = table.locate(block * BLOCK);
    let block = first_row / BLOCK;
    if column.kind != ColumnType::Text {
        return segment.numbers(column.id, block);
    }

    let offsets: Vec<u32> = (0..segment.rows_of(block).len() as u32).collect();
    let mut reader = ColumnReader::new(column.kind, offsets.len());
    segment.read(column.id, block, &offsets, &mut reader)?;
    let texts = reader.finish();
    let texts = texts.as_string::<i32>().iter();
    Ok(texts.map(|text| text.map_or(f64::NAN, |text| Bounds::text(text).min)).collect())
}

impl Ivf {
    /// Makes the sketches that searches with this filter have earned.
    pub(in crate::index) fn sketch_for(
        &self,
        coverage: &Coverage,
        among: &RowTester,
        watch: &dyn Watch,
    ) -> Result<()> {
        let cost = NANOSECONDS_PER_ROW * coverage.rows;
        for of_column in among.conditions().map_or(&[][..], |conditions| conditions.by_column()) {
            // The search that takes the count back to 0 makes it. Others go on without it meanwhile.
            let slot = self.sketches.get(of_column.column.id.into());
            let claim = |spent| (spent >= cost).then_some(0);
            if slot.sketch.get().is_some()
                || slot.spent.fetch_update(Relaxed, Relaxed, claim).is_err()
            {
                continue;
            }

            let sketch = self.sketch(among.table(), coverage, &of_column.column, watch);
            // If it was cancelled, the next search tries again.
            let sketch = sketch.inspect_err(|_| slot.spent.store(cost, Relaxed))?;
            let _ = slot.sketch.set(sketch);
        }
        Ok(())
    }

    /// Where a list's bins start in a sketch. No two lists' overlap, as their lines do not.
    pub(super) fn first_pack(&self, list: Node) -> usize {
        list.first_line as usize / lines_per_pack(self.stride)
    }

    fn sketch(
        &self,
        table: &TableData,
        coverage: &Coverage,
        column: &Column,
        watch: &dyn Watch,
    ) -> Result<Sketch> {
        let _span = tracing::debug_span!("sketch", column = column.name).entered();
        watch.begin(&format!("Sketching {}", column.name), 0);
        watch.advance(0)?;
        let (bins, of_rows) = bin_rows(table, coverage, column, watch)?;

        // Each task gathers the bins of some lists' rows, which the lists' labels name.
        let lists: Vec<u32> = (0..self.description.lists).collect();
        let gather = |lists: &[u32]| -> Result<Vec<[u8; PACK]>> {
            watch.advance(0)?;
            let mut packs = Vec::new();
            for &list in lists {
                let view = self.view(list)?;
                for pack in view.node.packs() {
                    let bin = |offset: u32| of_rows.get(offset as usize).copied();
                    let mut bins = view.labels(pack).map(|offset| bin(offset).unwrap_or(NULL_BIN));
                    // The padding repeats a row, so that it widens no range.
                    let first = bins[0];
                    bins[PACK.min(view.node.members as usize - pack * PACK)..].fill(first);
                    packs.push(bins);
                }
            }
            Ok(packs)
        };
        let gathered: Vec<_> =
            lists.par_chunks(LISTS_PER_TASK).map(gather).collect::<Result<_>>()?;

        let nodes = self.root() as usize + 1;
        let mut least = vec![u8::MAX; nodes + PACK];
        let mut greatest = vec![0; nodes + PACK];
        let pack_count = self.description.lines.count::<Line>() / lines_per_pack(self.stride);
        let mut packs = vec![[0; PACK]; pack_count + 1];
        for (lists, gathered) in lists.chunks(LISTS_PER_TASK).zip(&gathered) {
            let mut rest = &gathered[..];
            for &list in lists {
                let node = self.node(list)?;
                let own;
                (own, rest) = rest.split_at(node.packs().len());
                packs[self.first_pack(node)..][..own.len()].copy_from_slice(own);
                least[list as usize] = own.as_flattened().iter().copied().fold(u8::MAX, u8::min);
                greatest[list as usize] = own.as_flattened().iter().copied().fold(0, u8::max);
            }
        }

        // Children come before their parents, so one pass is enough.
        for id in self.description.lists..=self.root() {
            let children = self.children(id, self.node(id)?)?;
            least[id as usize] = least[children.clone()].iter().copied().fold(u8::MAX, u8::min);
            greatest[id as usize] = greatest[children].iter().copied().fold(0, u8::max);
        }
        Ok(Sketch { bins, least, greatest, packs })
    }
}

/// Chooses a column's bins, and gives the bin of the row at each offset of a part.
fn bin_rows(
    table: &TableData,
    coverage: &Coverage,
    column: &Column,
    watch: &dyn Watch,
) -> Result<(Bins, Vec<u8>)> {
    let blocks = coverage.positions.start / BLOCK..coverage.positions.end / BLOCK;
    let mut sample = Vec::new();
    for block in blocks.clone().step_by(blocks.len() / SAMPLED_BLOCKS + 1) {
        sample.extend(keys(table, column, block)?.iter().step_by(SAMPLE_STEP));
    }
    let bins = Bins::new(column.kind, sample);

    let mut of_rows = vec![NULL_BIN; coverage.positions.len()];
    of_rows.par_chunks_mut(BLOCK).zip(blocks).try_for_each(|(of_block, block)| {
        // Neighbours are often alike, so only the edges that lie among their keys are searched.
        let keys = keys(table, column, block)?;
        let least = bins.of(keys.iter().copied().fold(f64::INFINITY, f64::min));
        let greatest = bins.of(keys.iter().copied().fold(f64::NEG_INFINITY, f64::max));
        let edges = bins.edges.get(usize::from(least)..usize::from(greatest)).unwrap_or_default();

        for (bin, &key) in of_block.iter_mut().zip(keys.iter()) {
            if !key.is_nan() {
                *bin = least + edges.partition_point(|&edge| edge <= key) as u8;
            }
        }
        watch.advance(0)
    })?;
    Ok((bins, of_rows))
}
