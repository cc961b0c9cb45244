//! A query in integers, and the rows that its scores cannot rule out.
//!
//! The query is rounded to 16 bits an axis. Its dot product with a row's codes, times the row's
//! inverse length, is the row's **score**: its cosine on the query's scale, give or take the error.
//! Rows whose scores may be among the best wait in a shortlist, and only those that are left at the
//! end are scored exactly.

use super::Direction;
use super::top_k::TopK;
use crate::{BLOCK, Result};

/// The query in integers, small enough that no dot product with a row of codes overflows.
pub(super) struct QuantisedQuery {
    pub codes: Vec<i16>,
    /// What the unit vector was multiplied by.
    scale: f64,
    /// The most that a screened cosine can be off by.
    error: f64,
}

impl QuantisedQuery {
    pub fn new(direction: &Direction) -> Self {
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

    /// No row of a lower score has this similarity.
    pub fn min_score(&self, similarity: f64) -> f32 {
        ((similarity - self.error) * self.scale) as f32
    }
}

pub(super) struct ScreenedRow {
    pub score: f32,
    pub position: usize,
}

/// Rows that may be among the best by their screened scores. Most are overtaken before they
/// would be scored exactly, so that is left until last.
pub(super) struct Shortlist<'a, 'b> {
    pub query: &'a QuantisedQuery,
    best: &'a mut TopK<'b>,
    rows: Vec<ScreenedRow>,
    /// No lower score can be among the best.
    pub min_score: f32,
    /// How many rows it holds before it is pruned.
    capacity: usize,
}

impl<'a, 'b> Shortlist<'a, 'b> {
    /// For a scan of at most so many rows.
    pub fn new(query: &'a QuantisedQuery, best: &'a mut TopK<'b>, rows: usize) -> Self {
        // If no row can be overtaken, each is best scored while it is still in the cache.
        let capacity =
            if best.k >= rows { BLOCK } else { best.k.saturating_mul(3).clamp(32, 1 << 20) };
        let mut shortlist =
            Self { query, best, rows: Vec::new(), min_score: f32::NEG_INFINITY, capacity };
        shortlist.follow_threshold();
        shortlist
    }

    /// Raises the least score to what the rows that were scored exactly demand.
    fn follow_threshold(&mut self) {
        self.min_score = self.min_score.max(self.query.min_score(self.best.threshold()));
    }

    /// Takes a row, if its score is high enough.
    #[inline]
    pub fn offer(&mut self, row: ScreenedRow) -> Result<()> {
        if row.score >= self.min_score { self.add(row) } else { Ok(()) }
    }

    /// Has the rows that are left scored exactly.
    pub fn finish(mut self, rows_read: usize) -> Result<()> {
        self.best.rows_read += rows_read;
        self.prune();
        self.flush()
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
