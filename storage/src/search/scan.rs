//! The exact scan. Integer kernels screen every row with a known error, so none is missed.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::{Best, Direction};
use crate::kernel::prefetch;
use crate::{BLOCK, Block, Kernels, Result, Table, Watch};

/// Blocks that a thread takes at a time.
const SHARE: usize = 64;

/// The expected nanoseconds to scan for the best `k` of `rows` rows of 64 axes.
pub(crate) fn cost(rows: usize, k: usize) -> f64 {
    500.0 + 5.0 * rows as f64 + 250.0 * k.min(rows) as f64
}

/// The query in integers, small enough that no dot product with a row of codes overflows.
struct Screen {
    query: Vec<i16>,
    scale: f64,
    /// The most that a screened cosine can be off by.
    error: f64,
}

impl Screen {
    fn new(direction: &Direction) -> Self {
        let axes = direction.axes();
        // Truncation keeps the sum of magnitudes under 2^16, and a code is under 2^15.
        let scale = (65_000.0 / axes.iter().map(|axis| axis.abs()).sum::<f64>()).min(32_000.0);
        let query: Vec<i16> = direction.unit.iter().map(|axis| (axis * scale) as i16).collect();
        let lost: f64 = axes
            .iter()
            .zip(&query)
            .map(|(axis, &kept)| (axis - f64::from(kept) / scale).powi(2))
            .sum();
        Self { query, scale, error: lost.sqrt() + 1e-6 }
    }

    fn run(&self, table: &Table, blocks: &[Block], shortlist: &mut Shortlist) -> Result<()> {
        let kernels = Kernels::best();
        let (mut offsets, mut dots) = (Vec::with_capacity(BLOCK), [0; BLOCK]);
        for block in blocks {
            let (segment, start) = table.locate(block.index * BLOCK);
            let rows = segment.rows_of(start / BLOCK);
            let (codes, inverse_lengths) =
                (segment.codes(rows.clone())?, segment.inverse_lengths(rows)?);
            offsets.clear();
            block.offsets(&mut offsets);
            let dots = &mut dots[..offsets.len()];
            prefetch(inverse_lengths);
            kernels.dots(&self.query, codes, &offsets, dots);
            shortlist.best.rows_read += offsets.len();
            // Most whole blocks have no candidate, which a loop without branches can tell.
            let reaches = |any, (&dot, inverse): (&i32, &f32)| {
                any | (dot as f32 * inverse >= shortlist.least)
            };
            if dots.len() == BLOCK && !dots.iter().zip(inverse_lengths).fold(false, reaches) {
                continue;
            }
            for (&offset, &dot) in offsets.iter().zip(&*dots) {
                let score = dot as f32 * inverse_lengths[offset as usize];
                if score >= shortlist.least {
                    shortlist.add(score, block.index * BLOCK + offset as usize)?;
                }
            }
        }
        Ok(())
    }
}

/// Rows that may be among the best by their screened scores. Most are overtaken before they
/// would be scored exactly, so that is left until last.
struct Shortlist<'a, 'b> {
    screen: &'a Screen,
    best: &'a mut Best<'b>,
    rows: Vec<(f32, usize)>,
    /// No lower score can be among the best.
    least: f32,
    /// How many rows it holds before it is pruned.
    room: usize,
}

impl<'a, 'b> Shortlist<'a, 'b> {
    fn new(screen: &'a Screen, best: &'a mut Best<'b>) -> Self {
        let room = best.k.saturating_mul(3).clamp(32, 1 << 20);
        let mut this = Self { screen, best, rows: Vec::new(), least: f32::NEG_INFINITY, room };
        this.follow_cut();
        this
    }

    fn follow_cut(&mut self) {
        self.least =
            self.least.max(((self.best.cut() - self.screen.error) * self.screen.scale) as f32);
    }

    fn add(&mut self, score: f32, position: usize) -> Result<()> {
        self.rows.push((score, position));
        if self.rows.len() == self.room {
            self.prune();
            // Near ties cannot be pruned by their screened scores.
            if 3 * self.rows.len() > 2 * self.room {
                self.settle()?;
            }
        }
        Ok(())
    }

    fn prune(&mut self) {
        if let Some(last) = self.best.k.checked_sub(1).filter(|&last| last < self.rows.len()) {
            let kth = self.rows.select_nth_unstable_by(last, |a, b| b.0.total_cmp(&a.0)).1.0;
            self.least = self.least.max(kth - (2.0 * self.screen.error * self.screen.scale) as f32);
            self.rows.retain(|row| row.0 >= self.least);
        }
    }

    fn settle(&mut self) -> Result<()> {
        for rows in self.rows.chunks(16) {
            rows.iter().for_each(|row| self.best.expect(row.1));
            rows.iter().try_for_each(|row| self.best.offer(row.1))?;
        }
        self.rows.clear();
        self.follow_cut();
        Ok(())
    }
}

/// Offers every row of the blocks that could be among the best.
pub(crate) fn scan(
    table: &Table,
    blocks: &[Block],
    best: &mut Best,
    watch: &dyn Watch,
) -> Result<()> {
    let screen = Screen::new(best.direction);
    let next = AtomicUsize::new(0);
    let work = |best: &mut Best| -> Result<()> {
        let mut shortlist = Shortlist::new(&screen, best);
        while let Some(share) = blocks.chunks(SHARE).nth(next.fetch_add(1, Relaxed)) {
            watch.advance(0)?;
            screen.run(table, share, &mut shortlist)?;
        }
        shortlist.prune();
        shortlist.settle()
    };
    let threads = rayon::current_num_threads().min(blocks.len() / (2 * SHARE));
    if threads <= 1 {
        return work(best);
    }
    let mut forks: Vec<Best> = (0..threads).map(|_| best.fork()).collect();
    forks.par_iter_mut().with_max_len(1).try_for_each(work)?;
    forks.into_iter().for_each(|fork| best.merge(fork));
    Ok(())
}
