//! The best rows so far. Every method screens with cheap estimates and offers its candidates
//! here, where they are scored from the stored vectors.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::{Direction, Found, Hit, Search};
use crate::{Result, Table};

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

pub(crate) struct Best<'a> {
    table: &'a Table,
    pub direction: &'a Direction,
    pub k: usize,
    /// No row below this can be among the best.
    cut: f64,
    heap: BinaryHeap<Ranked>,
    pub rows_read: usize,
}

impl<'a> Best<'a> {
    pub fn new(table: &'a Table, search: Search<'a>) -> Self {
        let cut = if search.k == 0 { f64::INFINITY } else { search.floor };
        let heap = BinaryHeap::with_capacity(search.k.min(64));
        Self { table, direction: search.direction, k: search.k, cut, heap, rows_read: 0 }
    }

    /// An empty collection with the same cut, for another thread.
    pub fn fork(&self) -> Self {
        Self { heap: BinaryHeap::new(), rows_read: 0, ..*self }
    }

    pub fn is_full(&self) -> bool {
        self.heap.len() == self.k
    }

    pub fn cut(&self) -> f64 {
        self.cut
    }

    /// The cut as a squared distance between unit vectors.
    pub fn reach(&self) -> f32 {
        (2.0 - 2.0 * self.cut) as f32
    }

    pub fn offer(&mut self, position: usize) -> Result<()> {
        let (segment, row) = self.table.locate(position);
        let similarity = segment.vector(row)?.cosine(&self.direction.unit);
        if similarity >= self.cut {
            self.insert(Hit { position, rowid: segment.rowid(row)?, similarity });
        }
        Ok(())
    }

    /// Starts fetching what [`offer`](Self::offer) will read.
    pub fn expect(&self, position: usize) {
        let (segment, row) = self.table.locate(position);
        segment.prefetch_codes(row..row + 1);
        segment.prefetch_value(crate::Column::ROWID, row);
    }

    fn insert(&mut self, hit: Hit) {
        if self.heap.len() < self.k {
            self.heap.push(Ranked(hit));
        } else if let Some(mut worst) = self.heap.peek_mut().filter(|worst| Ranked(hit) < **worst) {
            *worst = Ranked(hit);
        }
        if let Some(worst) = self.heap.peek().filter(|_| self.heap.len() == self.k) {
            self.cut = worst.0.similarity;
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.rows_read += other.rows_read;
        if self.heap.is_empty() {
            (self.heap, self.cut) = (other.heap, other.cut);
        } else {
            other.heap.into_iter().for_each(|ranked| self.insert(ranked.0));
        }
    }

    /// The hits so far, best first.
    pub fn ranked(&self) -> Vec<Hit> {
        let mut hits: Vec<Hit> = self.heap.iter().map(|ranked| ranked.0).collect();
        hits.sort_unstable_by(Hit::rank);
        hits
    }

    /// The hits in the order that their rows are stored in.
    pub fn by_position(self) -> Vec<Hit> {
        let mut hits: Vec<Hit> = self.heap.into_iter().map(|ranked| ranked.0).collect();
        hits.sort_unstable_by_key(|hit| hit.position);
        hits
    }

    pub fn finish(self) -> Found {
        let mut ranked = self.heap.into_vec();
        ranked.sort_unstable();
        Found {
            hits: ranked.into_iter().map(|ranked| ranked.0).collect(),
            rows_read: self.rows_read,
        }
    }
}
