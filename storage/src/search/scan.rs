//! The exact scan. Integer kernels screen every row with a known error, so none is missed.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::{Best, Direction};
use crate::kernel::prefetch;
use crate::{BLOCK, Block, Kernels, Result, Table, Watch};

/// Blocks that a thread takes at a time.
const SHARE: usize = 64;

/// The expected nanoseconds to scan for the best `k` of `rows` rows of 64 axes.
pub(super) fn cost(rows: usize, k: usize) -> f64 {
    let rescored = (k as f64 * (1.0 + (rows as f64 / k.max(1) as f64).ln_1p())).min(rows as f64);
    5.0 * rows as f64 + 80.0 * rescored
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

    /// The least screened score that could reach a cosine of `cut`.
    fn least(&self, cut: f64) -> f32 {
        ((cut - self.error) * self.scale) as f32
    }

    fn run(&self, table: &Table, blocks: &[Block], best: &mut Best) -> Result<()> {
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
            best.rows_read += offsets.len();
            let mut least = self.least(best.cut());
            // Most whole blocks have no candidate, which a loop without branches can tell.
            let reaches =
                |any, (&dot, inverse): (&i32, &f32)| any | (dot as f32 * inverse >= least);
            if dots.len() == BLOCK && !dots.iter().zip(inverse_lengths).fold(false, reaches) {
                continue;
            }
            for (&offset, &dot) in offsets.iter().zip(&*dots) {
                if dot as f32 * inverse_lengths[offset as usize] >= least {
                    best.offer(block.index * BLOCK + offset as usize)?;
                    least = self.least(best.cut());
                }
            }
        }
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
        while let Some(share) = blocks.chunks(SHARE).nth(next.fetch_add(1, Relaxed)) {
            watch.advance(0)?;
            screen.run(table, share, best)?;
        }
        Ok(())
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
