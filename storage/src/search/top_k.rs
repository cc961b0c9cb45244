//! The best rows so far. Every method screens with cheap estimates and offers its candidates
//! here, where they are scored from the stored vectors.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use rayon::prelude::*;

use super::{Direction, Found, Hit, Search};
use crate::table_data::TableData;
use crate::{Column, Result};

/// Orders hits with the worst as the greatest.
#[derive(Clone, PartialEq)]
struct Ranked(Hit);

impl Eq for Ranked {}

impl Ord for Ranked {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.rank(&other.0)
    }
}

impl PartialOrd for Ranked {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The `k` best rows of those offered.
pub(crate) struct TopK<'a> {
    table: &'a TableData,
    pub direction: &'a Direction,
    pub k: usize,
    /// No row of a lower similarity can be among the best.
    threshold: f64,
    /// The worst is on top.
    heap: BinaryHeap<Ranked>,
    pub rows_read: usize,
}

impl<'a> TopK<'a> {
    pub fn new(table: &'a TableData, search: Search<'a>) -> Self {
        let threshold = if search.k == 0 { f64::INFINITY } else { search.floor };
        // Where every row is wanted, `k` is far more than there will be.
        let heap = BinaryHeap::with_capacity(search.k.min(64));
        Self { table, direction: search.direction, k: search.k, threshold, heap, rows_read: 0 }
    }

    /// An empty collection with the same threshold, to be [`merge`](Self::merge)d back later.
    pub fn fork(&self) -> Self {
        Self { heap: BinaryHeap::new(), rows_read: 0, ..*self }
    }

    pub fn is_full(&self) -> bool {
        self.heap.len() == self.k
    }

    pub fn threshold(&self) -> f64 {
        self.threshold
    }

    /// The threshold as a squared distance between unit vectors.
    pub fn max_squared_distance(&self) -> f32 {
        (2.0 - 2.0 * self.threshold) as f32
    }

    /// Scores a row, and keeps it if it is among the best. No row may be offered twice.
    pub fn offer(&mut self, position: usize) -> Result<()> {
        let (segment, row) = self.table.locate(position);
        let similarity = self.direction.cosine(segment.codes(row..row + 1)?);
        // A row that equals the threshold may still win by its `rowid`.
        if similarity >= self.threshold {
            self.insert(Hit { position, rowid: segment.rowid(row)?, similarity });
        }
        Ok(())
    }

    /// Starts fetching what [`offer`](Self::offer) will read.
    pub fn prefetch(&self, position: usize) {
        let (segment, row) = self.table.locate(position);
        segment.prefetch_codes(row..row + 1);
        segment.prefetch_value(Column::ROWID, row);
    }

    fn insert(&mut self, hit: Hit) {
        if self.heap.len() < self.k {
            self.heap.push(Ranked(hit));
        } else if let Some(mut worst) = self.heap.peek_mut()
            && Ranked(hit) < *worst
        {
            *worst = Ranked(hit);
        }

        if self.is_full()
            && let Some(Ranked(worst)) = self.heap.peek()
        {
            self.threshold = worst.similarity;
        }
    }

    /// Takes in the hits of a [`fork`](Self::fork).
    pub fn merge(&mut self, fork: Self) {
        self.rows_read += fork.rows_read;
        if self.heap.is_empty() {
            self.heap = fork.heap;
            self.threshold = fork.threshold;
        } else {
            for Ranked(hit) in fork.heap {
                self.insert(hit);
            }
        }
    }

    /// The hits so far, best first.
    pub fn ranked(&self) -> Vec<Hit> {
        let mut hits: Vec<Hit> = self.heap.iter().map(|ranked| ranked.0).collect();
        hits.sort_unstable_by(Hit::rank);
        hits
    }

    pub fn finish(self) -> Found {
        let mut ranked = self.heap.into_vec();
        ranked.par_sort_unstable();
        let hits = ranked.into_iter().map(|ranked| ranked.0).collect();
        Found { hits, rows_read: self.rows_read }
    }
}
