//! Takes rows a batch at a time, and gives them back in order.
//!
//! The rows are gathered into chunks that fit in the processor's cache, and the threads sort each
//! chunk into a run. When the runs fill the memory allowed, they are merged into one on disk. When
//! they have over twice the rows that are wanted, they are merged into one that has just those.

use std::cmp::Ordering;
use std::iter::repeat_n;
use std::mem::take;
use std::sync::Arc;

use landql_core::{Context, Result};
use rayon::prelude::*;

use super::keys::Order;
use super::merge::merge;
use super::radix::sort_batches;
use super::spill::Spill;
use crate::ahead::items_to_fill_threads;
use crate::batch::{BATCH_ROWS, Batch, Batches};
use crate::memory::Reservation;

/// A chunk is full once it has this many rows, or this many bytes.
const CHUNK_ROWS: usize = 1 << 17;
const CHUNK_BYTES: usize = 8 << 20;

/// How many batches a chunk's run has. A merge holds one batch of every run.
const RUN_BATCHES: usize = 64;

/// The most that a sort holds, however much memory there is.
const MOST_BYTES: usize = 1 << 30;

/// How many pieces a merge sorts ahead, on any number of threads. Those beyond the fewest need
/// room in the reservation.
const FEWEST_PIECES: usize = 2;
const MOST_PIECES: usize = 16;

/// A piece takes up to about this many times a chunk's memory.
const CHUNKS_PER_PIECE: usize = 3;

pub(super) struct Sorter {
    order: Order,
    /// How many of the first rows are wanted. It is not 0.
    limit: usize,
    /// The last of `limit` rows that it has. Only a row that sorts before that can matter.
    cutoff: Option<Batch>,
    /// How many rows and bytes the latest full chunk had.
    chunk_rows: usize,
    chunk_bytes: usize,
    held: Held,
    spill: Spill,
    context: Arc<Context>,
}

/// The rows that are in memory, from the earliest to come to the latest.
struct Held {
    runs: Vec<Vec<Batch>>,
    full_chunks: Vec<Chunk>,
    open_chunk: Chunk,
    /// In all of those.
    rows: usize,
    /// For all but the open chunk.
    memory: Reservation,
}

#[derive(Default)]
struct Chunk {
    batches: Vec<Batch>,
    rows: usize,
    bytes: usize,
}

impl Default for Held {
    fn default() -> Self {
        Self {
            runs: Vec::new(),
            full_chunks: Vec::new(),
            open_chunk: Chunk::default(),
            rows: 0,
            memory: Reservation::new("the sort"),
        }
    }
}

impl Sorter {
    pub fn new(order: Order, limit: usize, context: &Arc<Context>) -> Self {
        Self {
            order,
            limit,
            cutoff: None,
            chunk_rows: CHUNK_ROWS,
            chunk_bytes: 0,
            held: Held::default(),
            spill: Spill::default(),
            context: context.clone(),
        }
    }

    /// The last of the rows that are wanted, as of the latest [`trim`](Self::trim).
    pub fn cutoff(&self) -> Option<&Batch> {
        self.cutoff.as_ref()
    }

    /// Adds rows, which have the same columns as all the others.
    pub fn push(&mut self, mut batch: Batch) -> Result<()> {
        if let Some(cutoff) = self.cutoff.as_ref().filter(|_| batch.rows > 0) {
            let is_before = self.order.rows_up_to(&batch, cutoff, Ordering::Less);
            batch = batch.filter(&is_before.into())?;
        }
        if batch.rows == 0 {
            return Ok(());
        }

        self.held.rows += batch.rows;
        let chunk = &mut self.held.open_chunk;
        chunk.rows += batch.rows;
        chunk.bytes += batch.bytes();
        chunk.batches.push(batch);

        if self.held.rows / 2 > self.limit {
            self.trim()
        } else if chunk.rows >= CHUNK_ROWS || chunk.bytes >= CHUNK_BYTES {
            self.close_chunk()
        } else {
            Ok(())
        }
    }

    /// Drops any rows that are beyond the limit, and brings the cutoff up to date.
    pub fn trim(&mut self) -> Result<()> {
        if self.held.rows < self.limit + usize::from(self.cutoff.is_some()) {
            return Ok(());
        }
        let run: Vec<Batch> = self.drain(Vec::new())?.collect::<Result<_>>()?;
        self.cutoff = run.last().map(|batch| batch.slice(batch.rows - 1, 1));

        let bytes = run.iter().map(Batch::bytes).sum();
        self.held.runs.push(run);
        self.held.rows = self.limit;
        if bytes < CHUNK_BYTES || self.has_room_for(bytes)? { Ok(()) } else { self.spill() }
    }

    /// The first `limit` rows in order. How they fall into batches depends only on their number.
    pub fn finish(mut self) -> Result<Batches> {
        let spilled = take(&mut self.spill).into_runs()?;
        self.drain(spilled)
    }

    fn close_chunk(&mut self) -> Result<()> {
        let chunk = take(&mut self.held.open_chunk);
        let has_room = self.has_room_for(chunk.bytes)?;
        self.chunk_rows = chunk.rows;
        self.chunk_bytes = chunk.bytes;
        self.held.full_chunks.push(chunk);

        if !has_room {
            self.spill()
        } else if self.held.full_chunks.len() >= 2 * rayon::current_num_threads() {
            self.sort_chunks()
        } else {
            Ok(())
        }
    }

    fn has_room_for(&self, bytes: usize) -> Result<bool> {
        let memory = &self.held.memory;
        Ok(memory.bytes() + bytes <= MOST_BYTES && memory.grow_if_plentiful(bytes)?)
    }

    /// Reserves room for as many of a merge's pieces as it can use, and says how many it may have.
    fn reserve_pieces(&self) -> Result<usize> {
        let wanted = items_to_fill_threads().min(MOST_PIECES);
        for pieces in FEWEST_PIECES..wanted {
            if !self.held.memory.grow_if_plentiful(CHUNKS_PER_PIECE * self.chunk_bytes)? {
                return Ok(pieces);
            }
        }
        Ok(wanted)
    }

    fn run_batch_rows(&self) -> usize {
        self.chunk_rows.div_ceil(RUN_BATCHES)
    }

    /// Makes a run of each full chunk.
    fn sort_chunks(&mut self) -> Result<()> {
        let batch_rows = self.run_batch_rows();
        let Self { order, limit, context, .. } = &*self;
        let sort = |chunk: &Chunk| {
            context.check()?;
            let sizes = repeat_n(batch_rows, limit / batch_rows);
            let rest = Some(limit % batch_rows).filter(|&rest| rest > 0);
            sort_batches(order, &chunk.batches, sizes.chain(rest))
        };
        let runs: Vec<_> = self.held.full_chunks.par_iter().map(sort).collect::<Result<_>>()?;

        self.held.full_chunks.clear();
        self.held.runs.extend(runs);
        Ok(())
    }

    /// Moves the rows in memory to one run on disk.
    fn spill(&mut self) -> Result<()> {
        let batch_rows = self.run_batch_rows();
        let run = self.drain(Vec::new())?;
        self.spill.write(run.flat_map(|batch| match batch {
            Ok(batch) => batch.slices(batch_rows).map(Ok).collect(),
            Err(error) => vec![Err(error)],
        }))
    }

    /// Takes the rows in memory, and gives the first `limit` of those and of some earlier `runs`.
    fn drain(&mut self, mut runs: Vec<Batches>) -> Result<Batches> {
        let open_chunk = take(&mut self.held.open_chunk);
        if self.held.full_chunks.len() == 1 && self.held.runs.is_empty() {
            // Under two chunks of rows are sorted as one, as a merge would sort them all again.
            let chunk = &mut self.held.full_chunks[0];
            chunk.rows += open_chunk.rows;
            chunk.bytes += open_chunk.bytes;
            chunk.batches.extend(open_chunk.batches);
        } else if open_chunk.rows > 0 {
            self.held.full_chunks.push(open_chunk);
        }
        self.sort_chunks()?;

        for run in take(&mut self.held.runs) {
            runs.push(Box::new(run.into_iter().map(Ok)));
        }
        let merged = if runs.len() == 1 {
            runs.remove(0)
        } else {
            merge(runs, &self.order, self.chunk_rows, self.reserve_pieces()?, &self.context)?
        };

        let held = take(&mut self.held);
        let output = Output { merged, rest: None, wanted: self.limit, _memory: held.memory };
        Ok(Box::new(output))
    }
}

/// Gives the first rows of a merge in whole batches. Where a merge's own batches end depends on
/// what was spilled, and a sum of floats further on must not.
struct Output {
    merged: Batches,
    /// What the last batch had no room for.
    rest: Option<Batch>,
    /// How many rows are still to be given.
    wanted: usize,
    _memory: Reservation,
}

impl Output {
    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let mut parts = Vec::new();
        let mut room = self.wanted.min(BATCH_ROWS);
        while room > 0 {
            let next = self.rest.take().map(Ok).or_else(|| self.merged.next());
            let Some(mut batch) = next.transpose()? else { break };
            if batch.rows > room {
                self.rest = Some(batch.slice(room, batch.rows - room));
                batch = batch.slice(0, room);
            }
            room -= batch.rows;
            self.wanted -= batch.rows;
            parts.push(batch);
        }
        if parts.len() == 1 { Ok(parts.pop()) } else { Batch::concat(&parts) }
    }
}

impl Iterator for Output {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}
