//! Turns a plan's rows, or a uniform sample of them, into [`Pieces`].
//!
//! A table knows how many rows it has. Any other plan is run once: each row gets a random key, and
//! the rows with the least keys are the sample.

use std::sync::Arc;

use landql_core::{Context, Result};
use landql_learn::stats::mix;

use super::Plan;
use crate::batch::{BATCH_ROWS, Batch, Needed};
use crate::table::Pieces;

impl Pieces {
    /// At most `max_rows` of a plan's rows, each as likely as any other, and how many there are in
    /// all. Only the `needed` columns can be read.
    pub fn sample(
        plan: &Plan,
        needed: &Needed,
        max_rows: usize,
        seed: u64,
        context: &Arc<Context>,
    ) -> Result<(Self, usize)> {
        let _span = tracing::debug_span!("pick_rows").entered();
        if let Some(provider) = plan.provider() {
            return provider.sample(needed, max_rows, seed, context);
        }

        let mut candidates = Candidates { batches: Vec::new(), rows: 0, greatest_key: u64::MAX };
        let mut total = 0;
        for batch in plan.run(needed, context)? {
            for batch in batch?.slices(BATCH_ROWS) {
                // No two rows have the same key, as `mix` is one to one.
                let key = |row: usize| mix(mix(seed).wrapping_add(row as u64));
                let keys = (total..total + batch.rows).map(key).collect();
                total += batch.rows;
                candidates.offer(batch, keys)?;
            }

            // Dropping rows copies the rest, so half as many again are let in first.
            if candidates.rows.saturating_sub(max_rows) > max_rows / 2 {
                candidates.keep_least(max_rows)?;
            }
        }

        candidates.keep_least(max_rows)?;
        Ok((Self::held(candidates.batches.into_iter().map(|(batch, _)| batch).collect()), total))
    }

    /// All the rows of a scan.
    pub fn all(scan: &Plan, context: &Arc<Context>) -> Result<Self> {
        let (pieces, _) = Self::sample(scan, &scan.needing([]), usize::MAX, 0, context)?;
        Ok(pieces)
    }
}

/// The rows that may yet be in a sample, in their order.
struct Candidates {
    /// Each with its rows' keys.
    batches: Vec<(Batch, Vec<u64>)>,
    rows: usize,
    /// A row with a greater one is known not to be in it.
    greatest_key: u64,
}

impl Candidates {
    fn offer(&mut self, mut batch: Batch, mut keys: Vec<u64>) -> Result<()> {
        if self.greatest_key < u64::MAX {
            let is_kept: Vec<bool> = keys.iter().map(|&key| key <= self.greatest_key).collect();
            batch = batch.filter(&is_kept.into())?;
            keys = keys.iter().copied().filter(|&key| key <= self.greatest_key).collect();
        }
        if batch.rows > 0 {
            self.rows += batch.rows;
            self.batches.push((batch, keys));
        }
        Ok(())
    }

    /// Keeps the `count` rows that have the least keys.
    fn keep_least(&mut self, count: usize) -> Result<()> {
        if self.rows <= count {
            return Ok(());
        }
        let mut keys: Vec<u64> = self.batches.iter().flat_map(|(_, keys)| keys).copied().collect();
        let (_, least_dropped, _) = keys.select_nth_unstable(count);
        self.greatest_key = least_dropped.saturating_sub(1);

        self.rows = 0;
        for (batch, keys) in std::mem::take(&mut self.batches) {
            self.offer(batch, keys)?;
        }
        Ok(())
    }
}
