//! The exact scan. Integer kernels screen every row with a known error, so none is missed.
//!
//! Each query keeps a [`Shortlist`] of the rows that its scores cannot rule out. Queries that come
//! together share one pass over the rows. A few take turns at each block while it is in the cache,
//! and more are multiplied with a [`Tile`] of rows at a time.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::shortlist::{QuantisedQuery, ScreenedRow, Shortlist};
use super::tile::Tile;
use super::top_k::TopK;
use super::{Direction, Found};
use crate::kernel::{Codes, PACK, prefetch};
use crate::table_data::TableData;
use crate::{BLOCK, Block, Kernels, Result, RowList, Watch};

/// Blocks that a thread takes at a time.
const BLOCKS_PER_TASK: usize = 16;

/// The fewest blocks that are worth waking a thread for.
const BLOCKS_PER_THREAD: usize = 64;

/// The fewest queries for which a tile is quicker than taking turns.
const TILED_FROM: usize = 10;

/// The most queries that share a pass. By then the reading of the rows is a small part of it.
const QUERIES_PER_PASS: usize = 256;

/// The most hits that the queries of a pass may want in all, as each thread keeps its own best.
const HITS_PER_PASS: usize = 1 << 20;

/// The expected nanoseconds to scan for the best `k` of `rows` rows of 64 axes.
pub(crate) fn scan_cost(rows: usize, k: usize) -> f64 {
    500.0 + 5.0 * rows as f64 + 250.0 * k.min(rows) as f64
}

/// Offers every row of the blocks that could be among the best.
pub(crate) fn scan(
    table: &TableData,
    blocks: &[Block],
    best: &mut TopK,
    watch: &dyn Watch,
) -> Result<()> {
    scan_together(table, blocks, std::slice::from_mut(best), watch)
}

/// [`scan`]s for any number of queries, and gives the hits of each.
pub(crate) fn scan_batch(
    table: &TableData,
    blocks: &[Block],
    mut bests: Vec<TopK>,
    watch: &dyn Watch,
) -> Result<Vec<Found>> {
    // Threads that the rows cannot keep busy get queries of their own.
    let passes_at_once = rayon::current_num_threads() / threads_for(blocks);
    let per_pass = bests.len().div_ceil(passes_at_once).next_multiple_of(PACK);
    let mut per_pass = per_pass.clamp(PACK, QUERIES_PER_PASS);

    // Where every row is wanted, the threads hold no more between them than the result does.
    let k = bests.first().map_or(0, |best| best.k);
    if (1..blocks.len() * BLOCK).contains(&k) {
        per_pass = (HITS_PER_PASS / k).clamp(1, per_pass);
    }

    watch.begin(&format!("Searching {}", table.info.name), bests.len() as u64);
    bests.par_chunks_mut(per_pass).try_for_each(|bests| {
        scan_together(table, blocks, bests, watch)?;
        watch.advance(bests.len() as u64)
    })?;
    Ok(bests.into_par_iter().with_min_len(per_pass / 2).map(TopK::finish).collect())
}

/// The rows of the blocks whose scores allow a similarity of `floor`.
pub(crate) fn screen(
    table: &TableData,
    blocks: &[Block],
    direction: &Direction,
    floor: f64,
) -> Result<RowList> {
    let query = QuantisedQuery::new(direction);
    let mut offsets = Vec::with_capacity(BLOCK);
    let mut positions = Vec::new();
    for block in blocks {
        let rows = BlockRows::read(table, block, &mut offsets)?;
        rows.screen(&query, query.min_score(floor), |row| {
            positions.push(row.position);
            Ok(())
        })?;
    }
    Ok(RowList::at(positions))
}

/// How many threads it pays to share some blocks among.
fn threads_for(blocks: &[Block]) -> usize {
    (blocks.len() / BLOCKS_PER_THREAD).clamp(1, rayon::current_num_threads())
}

/// One pass over the blocks, for all these queries.
fn scan_together(
    table: &TableData,
    blocks: &[Block],
    bests: &mut [TopK],
    watch: &dyn Watch,
) -> Result<()> {
    let queries: Vec<_> = bests.iter().map(|best| QuantisedQuery::new(best.direction)).collect();

    // Threads take tasks as they come free. The result does not depend on which takes which, since
    // hits are in a total order.
    let next_task = AtomicUsize::new(0);
    let run_tasks = |bests: &mut [TopK]| {
        let tasks = std::iter::from_fn(|| {
            blocks.chunks(BLOCKS_PER_TASK).nth(next_task.fetch_add(1, Relaxed))
        });
        let shortlists = queries.iter().zip(bests);
        let shortlists =
            shortlists.map(|(query, best)| Shortlist::new(query, best, blocks.len() * BLOCK));
        scan_tasks(table, tasks, shortlists.collect(), watch)
    };

    let threads = threads_for(blocks);
    if threads == 1 {
        return run_tasks(bests);
    }

    // The caller starts at once, and the others join in as they wake.
    let mut others: Vec<(Vec<TopK>, Result<()>)> =
        (1..threads).map(|_| (bests.iter().map(TopK::fork).collect(), Ok(()))).collect();
    rayon::in_place_scope(|scope| {
        for (forks, outcome) in &mut others {
            scope.spawn(|_| *outcome = run_tasks(forks));
        }
        run_tasks(bests)
    })?;

    for (forks, outcome) in others {
        outcome?;
        for (best, fork) in bests.iter_mut().zip(forks) {
            best.merge(fork);
        }
    }
    Ok(())
}

/// One thread's part of a pass.
fn scan_tasks<'a>(
    table: &TableData,
    tasks: impl Iterator<Item = &'a [Block]>,
    mut shortlists: Vec<Shortlist>,
    watch: &dyn Watch,
) -> Result<()> {
    let is_tiled = shortlists.len() >= TILED_FROM && Kernels::best().has_quick_scores();
    let mut tile = is_tiled.then(|| Tile::new(&shortlists));
    let mut offsets = Vec::with_capacity(BLOCK);
    let mut rows_read = 0;

    for task in tasks {
        watch.advance(0)?;
        for block in task {
            let rows = BlockRows::read(table, block, &mut offsets)?;
            rows_read += rows.offsets.len();
            if let Some(tile) = &mut tile {
                rows.add_to(tile, &mut shortlists)?;
                continue;
            }
            for shortlist in &mut shortlists {
                rows.screen(shortlist.query, shortlist.min_score, |row| shortlist.offer(row))?;
            }
        }
    }

    if let Some(tile) = &mut tile {
        tile.screen(&mut shortlists)?;
    }
    shortlists.into_iter().try_for_each(|shortlist| shortlist.finish(rows_read))
}

/// Some rows of a block, with the whole block's arrays.
struct BlockRows<'a> {
    first_position: usize,
    offsets: &'a [u32],
    codes: Codes<'a>,
    inverse_lengths: &'a [f32],
}

impl<'a> BlockRows<'a> {
    /// `offsets` is only room to work in.
    fn read(table: &'a TableData, block: &Block, offsets: &'a mut Vec<u32>) -> Result<Self> {
        let first_position = block.index * BLOCK;
        let (segment, first_row) = table.locate(first_position);
        let rows = segment.rows_of(first_row / BLOCK);
        let codes = segment.codes(rows.clone())?;
        let inverse_lengths = segment.inverse_lengths(rows)?;
        prefetch(inverse_lengths);

        offsets.clear();
        block.offsets(offsets);
        Ok(Self { first_position, offsets, codes, inverse_lengths })
    }

    /// Calls `keep` with each row whose score is at least `min_score`.
    fn screen(
        &self,
        query: &QuantisedQuery,
        min_score: f32,
        mut keep: impl FnMut(ScreenedRow) -> Result<()>,
    ) -> Result<()> {
        let dots = &mut [0; BLOCK][..self.offsets.len()];
        Kernels::best().dots(&query.codes, self.codes, self.offsets, dots);

        // Most whole blocks have no candidate, which a loop without branches can tell.
        if dots.len() == BLOCK {
            let mut has_candidate = false;
            for (&dot, inverse_length) in dots.iter().zip(self.inverse_lengths) {
                has_candidate |= dot as f32 * inverse_length >= min_score;
            }
            if !has_candidate {
                return Ok(());
            }
        }

        for (&offset, &dot) in self.offsets.iter().zip(&*dots) {
            let score = dot as f32 * self.inverse_lengths[offset as usize];
            if score >= min_score {
                keep(ScreenedRow { score, position: self.first_position + offset as usize })?;
            }
        }
        Ok(())
    }

    /// Adds the rows to a tile, and screens it whenever it is full.
    fn add_to(&self, tile: &mut Tile, shortlists: &mut [Shortlist]) -> Result<()> {
        for &offset in self.offsets {
            let offset = offset as usize;
            let position = self.first_position + offset;
            tile.push(position, self.codes, offset, self.inverse_lengths[offset]);
            if tile.is_full() {
                tile.screen(shortlists)?;
            }
        }
        Ok(())
    }
}
