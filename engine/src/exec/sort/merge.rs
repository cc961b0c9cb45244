//! Merges sorted runs, on all the threads.
//!
//! The runs are cut into pieces, each of which has the rows of every run up to some pivot. That
//! takes only a few comparisons for each batch. A thread then puts a piece in order with the same
//! radix sort that made the runs, which is quicker than a heap's comparisons for each row.

use std::iter::{once, repeat};
use std::sync::Arc;

use landql_core::{Context, Result};

use super::keys::{Order, compare};
use super::radix::sort_batches;
use crate::ahead::map_ahead_at_most;
use crate::batch::{BATCH_ROWS, Batch, Batches};

/// The rows of some runs in order. Among equals, those of an earlier run come first. No run may
/// have an empty batch. Up to `most_pieces` are sorted ahead of the one that is being read.
pub(super) fn merge(
    runs: Vec<Batches>,
    order: &Order,
    piece_rows: usize,
    most_pieces: usize,
    context: &Arc<Context>,
) -> Result<Batches> {
    let mut cutter = Cutter { order: order.clone(), runs, fronts: Vec::new(), rows_cut: 0 };
    for run in 0..cutter.runs.len() {
        cutter.load(run)?;
    }
    let pieces = std::iter::from_fn(move || cutter.next_piece(piece_rows).transpose());

    let order = order.clone();
    let context = context.clone();
    let sorted = map_ahead_at_most(most_pieces, pieces, move |piece: Piece| {
        context.check()?;
        // Its first batch fills up the last of the piece before, so that few rows are copied again.
        let sizes = once(BATCH_ROWS - piece.rows_before % BATCH_ROWS).chain(repeat(BATCH_ROWS));
        sort_batches(&order, &piece.batches, sizes)
    });
    Ok(Box::new(sorted.flat_map(|piece| match piece {
        Ok(batches) => batches.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    })))
}

/// Consecutive rows of the result, as yet in the order of their runs.
struct Piece {
    batches: Vec<Batch>,
    rows_before: usize,
}

/// Cuts runs into pieces.
struct Cutter {
    order: Order,
    runs: Vec<Batches>,
    /// What is left of each run's current batch. The one whose last row comes first is at the end.
    fronts: Vec<Part>,
    rows_cut: usize,
}

/// Some consecutive rows of a run.
struct Part {
    run: usize,
    batch: Batch,
}

impl Cutter {
    /// Puts a run's next batch among the fronts, if it has one.
    fn load(&mut self, run: usize) -> Result<()> {
        let Some(batch) = self.runs[run].next().transpose()? else { return Ok(()) };
        let keys = self.order.keys(&batch);
        let place = self.fronts.partition_point(|front| {
            let front_keys = self.order.keys(&front.batch);
            let by_key = compare(&front_keys, front.batch.rows - 1, &keys, batch.rows - 1);
            by_key.then(front.run.cmp(&run)).is_gt()
        });
        self.fronts.insert(place, Part { run, batch });
        Ok(())
    }

    /// The next piece, of at least `least_rows` unless it is the last.
    fn next_piece(&mut self, least_rows: usize) -> Result<Option<Piece>> {
        // Whole batches are taken in the order of their last rows, of which the last is the pivot.
        let mut parts = Vec::new();
        let mut rows = 0;
        while rows < least_rows {
            let Some(front) = self.fronts.pop() else { break };
            self.load(front.run)?;
            rows += front.batch.rows;
            parts.push(front);
        }
        let Some(last) = parts.last() else { return Ok(None) };
        let pivot_run = last.run;
        let pivot = last.batch.slice(last.batch.rows - 1, 1);
        let pivot = self.order.keys(&pivot);

        // Any other batch ends after the pivot, but may start before it.
        for Part { run, batch } in &mut self.fronts {
            let keys = self.order.keys(batch);
            let among_equals = (*run).cmp(&pivot_run);
            let is_before = |row| compare(&keys, row, &pivot, 0).then(among_equals).is_lt();
            let count = partition_point(batch.rows, is_before);
            if count > 0 {
                parts.push(Part { run: *run, batch: batch.slice(0, count) });
                *batch = batch.slice(count, batch.rows - count);
                rows += count;
            }
        }

        parts.sort_by_key(|part| part.run);
        let batches = parts.into_iter().map(|part| part.batch).collect();
        let piece = Piece { batches, rows_before: self.rows_cut };
        self.rows_cut += rows;
        Ok(Some(piece))
    }
}

/// How many of so many rows are before some point, by binary search.
fn partition_point(rows: usize, is_before: impl Fn(usize) -> bool) -> usize {
    let mut low = 0;
    let mut high = rows;
    while low < high {
        let middle = low.midpoint(high);
        if is_before(middle) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
}
