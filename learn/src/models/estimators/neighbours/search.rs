//! The exact search for the training rows that are most similar to some queries.
//!
//! Rows are screened, and those that pass are scored by one function, so the result is the same
//! whatever screened them. The index does that for a query at a time. Where the rows vary in too many
//! directions for it to rule out much, a matrix product does it for all the queries at once.

use faer::{Accum, Mat, MatRef};

use crate::models::data::Embeddings;
use crate::models::nearest::{NearIndex, SearchBuffers};
use crate::stats::lanes::{at_most, single_dot, with_simd};
use crate::stats::product::multiply;

/// The training rows of one matrix product.
const PRODUCT_ROWS: usize = 1024;

/// The index is given up once a query has had to score one row in this many.
const GIVE_UP_SHARE: usize = 3;

/// A search for up to `k` of the training rows that `is_allowed(query, row)`.
pub(super) struct Search<'a, F> {
    /// At unit length.
    pub rows: Embeddings<'a>,
    pub index: &'a NearIndex,
    pub k: usize,
    pub is_allowed: F,
}

impl<F: Fn(usize, usize) -> bool> Search<'_, F> {
    /// Each query's neighbours, nearest first, and of equals the earlier row.
    pub fn nearest(&self, queries: Embeddings) -> Vec<Vec<u32>> {
        let mut units = queries.axes.to_vec();
        units.chunks_mut(queries.dimension).for_each(normalise);
        let units = queries.like(&units);

        let mut buffers = SearchBuffers::default();
        let by_index = |query| self.by_index(units, query, &mut buffers);
        let mut found: Vec<TopK> = (0..units.count()).map_while(by_index).collect();
        if found.len() < units.count() {
            found.extend(self.by_products(units, found.len()));
        }
        found.into_iter().map(TopK::into_rows).collect()
    }

    /// `None` if it gave up.
    fn by_index(
        &self,
        queries: Embeddings,
        query: usize,
        buffers: &mut SearchBuffers,
    ) -> Option<TopK> {
        let mut best = TopK::new(self.k);
        let mut budget = Some(self.rows.count() / GIVE_UP_SHARE);
        self.index.search(queries.row(query), f32::INFINITY, buffers, |rows| {
            budget = budget?.checked_sub(rows.len());
            self.score(queries, query, rows, &mut best);

            // Between unit vectors, the squared distance is 2 less twice the similarity.
            budget.map(|_| 2.0 - 2.0 * (best.floor - self.round_off()))
        });
        budget.map(|_| best)
    }

    /// For the queries from `first` on.
    fn by_products(&self, queries: Embeddings, first: usize) -> Vec<TopK> {
        let dimension = queries.dimension;
        let count = queries.count() - first;
        let mut best: Vec<TopK> = (0..count).map(|_| TopK::new(self.k)).collect();

        // With the queries negated, the most similar rows have the least products.
        let negated: Vec<f32> =
            queries.axes[first * dimension..].iter().map(|axis| -axis).collect();
        let negated = MatRef::from_column_major_slice(&negated, dimension, count);
        let mut products = Mat::zeros(PRODUCT_ROWS, count);
        let mut passed = Vec::new();

        let batches = self.rows.axes.chunks(PRODUCT_ROWS * dimension);
        for (first_row, batch) in (0..).step_by(PRODUCT_ROWS).zip(batches) {
            let rows = batch.len() / dimension;
            let batch = MatRef::from_row_major_slice(batch, rows, dimension);
            multiply(products.subrows_mut(0, rows), Accum::Replace, batch, negated);
            // NaN passes no screen.
            products.subrows_mut(rows, PRODUCT_ROWS - rows).fill(f32::NAN);

            for (nth, best) in best.iter_mut().enumerate() {
                let (runs, _) = products.col_as_slice(nth).as_chunks();
                for (start, run) in (first_row..).step_by(64).zip(runs) {
                    let mut passes = at_most(run, self.round_off() - best.floor);
                    passed.clear();
                    while passes != 0 {
                        passed.push(start + passes.trailing_zeros());
                        passes &= passes - 1;
                    }
                    if !passed.is_empty() {
                        self.score(queries, first + nth, &passed, best);
                    }
                }
            }
        }
        best
    }

    fn score(&self, queries: Embeddings, query: usize, rows: &[u32], best: &mut TopK) {
        let vector = queries.row(query);
        with_simd(
            #[inline(always)]
            || {
                for &row in rows {
                    if (self.is_allowed)(query, row as usize) {
                        best.push(single_dot(vector, self.rows.row(row as usize)), row);
                    }
                }
            },
        );
        best.tighten();
    }

    /// More than two ways to work out a similarity can differ by.
    fn round_off(&self) -> f32 {
        2.0 * (self.rows.dimension + 4) as f32 * f32::EPSILON
    }
}

/// The best k candidates so far. It lets half as many again gather, and then selects among them.
struct TopK {
    k: usize,
    /// A candidate must be at least this similar to be worth adding.
    floor: f32,
    /// The bits of how dissimilar each is, above its row. The best has the least.
    keys: Vec<u64>,
}

impl TopK {
    fn new(k: usize) -> Self {
        Self { k, floor: f32::NEG_INFINITY, keys: Vec::with_capacity(2 * k + 64) }
    }

    /// Every candidate is written, and a poor one is dropped again, which takes no branch.
    #[inline(always)]
    fn push(&mut self, similarity: f32, row: u32) {
        let kept = self.keys.len() + usize::from(similarity >= self.floor);
        self.keys.push(u64::from(descending(similarity.to_bits())) << 32 | u64::from(row));
        self.keys.truncate(kept);
    }

    fn tighten(&mut self) {
        if self.keys.len() > self.k + self.k / 2 {
            let (_, &mut kth, _) = self.keys.select_nth_unstable(self.k - 1);
            self.floor = f32::from_bits(descending((kth >> 32) as u32));
            self.keys.truncate(self.k);
        }
    }

    fn into_rows(mut self) -> Vec<u32> {
        self.keys.sort_unstable();
        self.keys.iter().take(self.k).map(|&key| key as u32).collect()
    }
}

/// Turns a float's bits into an integer that is less for a greater float, and back again.
#[inline(always)]
fn descending(bits: u32) -> u32 {
    const SIGN: u32 = 1 << 31;
    if bits & SIGN == 0 { bits ^ !SIGN } else { bits }
}

/// Scales a vector to unit length. One of all zeros stays so.
pub(super) fn normalise(vector: &mut [f32]) {
    let squares: f64 = vector.iter().map(|&axis| f64::from(axis).powi(2)).sum();
    let length = squares.sqrt().max(f64::MIN_POSITIVE);
    for axis in vector {
        *axis = (f64::from(*axis) / length) as f32;
    }
}
