//! The exact scan. Integer kernels screen every row with a known error, so none is missed.
//!
//! The query is rounded to 16 bits an axis. Its dot product with a row's codes, times the row's
//! inverse length, is the row's **score**: its cosine on the query's scale, give or take the error.
//! Rows whose scores may be among the best wait in a shortlist, and only those that are left at the
//! end are scored exactly.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::Direction;
use super::top_k::TopK;
use crate::kernel::prefetch;
use crate::table_data::TableData;
use crate::{BLOCK, Block, Kernels, Result, Watch};

/// Blocks that a thread takes at a time.
const BLOCKS_PER_TASK: usize = 64;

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
    let query = QuantisedQuery::new(best.direction);

    // Threads take tasks as they come free. The result does not depend on which takes which, since
    // hits are in a total order.
    let next_task = AtomicUsize::new(0);
    let run_tasks = |best: &mut TopK| -> Result<()> {
        let mut shortlist = Shortlist::new(&query, best);
        while let Some(task) = blocks.chunks(BLOCKS_PER_TASK).nth(next_task.fetch_add(1, Relaxed)) {
            watch.advance(0)?;
            query.screen(table, task, &mut shortlist)?;
        }
        shortlist.prune();
        shortlist.flush()
    };

    let threads = rayon::current_num_threads().min(blocks.len() / (2 * BLOCKS_PER_TASK));
    if threads <= 1 {
        return run_tasks(best);
    }

    let mut forks: Vec<TopK> = (0..threads).map(|_| best.fork()).collect();
    forks.par_iter_mut().with_max_len(1).try_for_each(run_tasks)?;
    for fork in forks {
        best.merge(fork);
    }
    Ok(())
}

/// The query in integers, small enough that no dot product with a row of codes overflows.
struct QuantisedQuery {
    codes: Vec<i16>,
    /// What the unit vector was multiplied by.
    scale: f64,
    /// The most that a screened cosine can be off by.
    error: f64,
}

impl QuantisedQuery {
    fn new(direction: &Direction) -> Self {
        let axes = direction.axes();
        // Truncation keeps the sum of magnitudes under 2^16, and a code is under 2^15.
        let scale = (65_000.0 / axes.iter().map(|axis| axis.abs()).sum::<f64>()).min(32_000.0);
        let codes: Vec<i16> = direction.unit.iter().map(|axis| (axis * scale) as i16).collect();

        // A dot product with a unit vector changes by no more than the length of what was cut off.
        // The constant allows for scores being in single precision.
        let squared_loss: f64 = axes
            .iter()
            .zip(&codes)
            .map(|(axis, &code)| (axis - f64::from(code) / scale).powi(2))
            .sum();
        Self { codes, scale, error: squared_loss.sqrt() + 1e-6 }
    }

    /// Adds to the shortlist each row of the blocks whose score is high enough.
    fn screen(&self, table: &TableData, blocks: &[Block], shortlist: &mut Shortlist) -> Result<()> {
        let kernels = Kernels::best();
        let mut offsets = Vec::with_capacity(BLOCK);
        let mut dots = [0; BLOCK];
        for block in blocks {
            let (segment, first_row) = table.locate(block.index * BLOCK);
            let rows = segment.rows_of(first_row / BLOCK);
            let codes = segment.codes(rows.clone())?;
            let inverse_lengths = segment.inverse_lengths(rows)?;

            offsets.clear();
            block.offsets(&mut offsets);
            let dots = &mut dots[..offsets.len()];
            prefetch(inverse_lengths);
            kernels.dots(&self.codes, codes, &offsets, dots);
            shortlist.best.rows_read += offsets.len();

            // Most whole blocks have no candidate, which a loop without branches can tell.
            if dots.len() == BLOCK {
                let mut has_candidate = false;
                for (&dot, inverse_length) in dots.iter().zip(inverse_lengths) {
                    has_candidate |= dot as f32 * inverse_length >= shortlist.min_score;
                }
                if !has_candidate {
                    continue;
                }
            }

            for (&offset, &dot) in offsets.iter().zip(&*dots) {
                let score = dot as f32 * inverse_lengths[offset as usize];
                if score >= shortlist.min_score {
                    let position = block.index * BLOCK + offset as usize;
                    shortlist.add(ScreenedRow { score, position })?;
                }
            }
        }
        Ok(())
    }
}

struct ScreenedRow {
    score: f32,
    position: usize,
}

/// Rows that may be among the best by their screened scores. Most are overtaken before they
/// would be scored exactly, so that is left until last.
struct Shortlist<'a, 'b> {
    query: &'a QuantisedQuery,
    best: &'a mut TopK<'b>,
    rows: Vec<ScreenedRow>,
    /// No lower score can be among the best.
    min_score: f32,
    /// How many rows it holds before it is pruned.
    capacity: usize,
}

impl<'a, 'b> Shortlist<'a, 'b> {
    fn new(query: &'a QuantisedQuery, best: &'a mut TopK<'b>) -> Self {
        let capacity = best.k.saturating_mul(3).clamp(32, 1 << 20);
        let mut shortlist =
            Self { query, best, rows: Vec::new(), min_score: f32::NEG_INFINITY, capacity };
        shortlist.follow_threshold();
        shortlist
    }

    /// Raises the least score to what the rows that were scored exactly demand.
    fn follow_threshold(&mut self) {
        let demanded = (self.best.threshold() - self.query.error) * self.query.scale;
        self.min_score = self.min_score.max(demanded as f32);
    }

    fn add(&mut self, row: ScreenedRow) -> Result<()> {
        self.rows.push(row);
        if self.rows.len() == self.capacity {
            self.prune();
            // Near ties cannot be pruned by their screened scores.
            if 3 * self.rows.len() > 2 * self.capacity {
                self.flush()?;
            }
        }
        Ok(())
    }

    /// Drops the rows that `k` others are sure to beat.
    fn prune(&mut self) {
        let k = self.best.k;
        if k == 0 || k > self.rows.len() {
            return;
        }

        let (_, kth, _) =
            self.rows.select_nth_unstable_by(k - 1, |a, b| b.score.total_cmp(&a.score));
        // The k-th score may be too high by the error, and another too low by as much.
        let margin = (2.0 * self.query.error * self.query.scale) as f32;
        self.min_score = self.min_score.max(kth.score - margin);
        self.rows.retain(|row| row.score >= self.min_score);
    }

    /// Has its rows scored exactly, and starts again empty.
    fn flush(&mut self) -> Result<()> {
        // Rows that are prefetched together wait for memory together.
        for batch in self.rows.chunks(16) {
            for row in batch {
                self.best.prefetch(row.position);
            }
            for row in batch {
                self.best.offer(row.position)?;
            }
        }
        self.rows.clear();
        self.follow_threshold();
        Ok(())
    }
}
