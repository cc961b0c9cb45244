//! The vectors that a fit is run on, which may be in memory or still in a table's files.
//!
//! A linear model is run on stored vectors as they are. For any other they are decoded a chunk at a
//! time, so that they never leave the cache.

use landql_core::{Context, Result};
use landql_engine::exec::StoredRows;
use landql_learn::models::{Embeddings, Fit, TargetKind};
use rayon::prelude::*;

/// The rows that one thread works on at a time.
const CHUNK_ROWS: usize = 512;

/// With more outputs than this, it is quicker to decode the vectors and multiply matrices.
const MOST_OUTPUTS_ON_CODES: usize = 8;

pub(super) enum Vectors<'a> {
    /// Some rows of these, in ascending order.
    Held(Embeddings<'a>, &'a [usize]),
    Stored(StoredRows),
}

impl Vectors<'_> {
    /// For each row in turn, a fit's score for each output.
    pub fn scores(&self, fit: &Fit, kinds: &[TargetKind], context: &Context) -> Result<Vec<f64>> {
        if let (Self::Stored(rows), Some(linear)) = (self, fit.linear()) {
            let weights = linear.weights();
            if weights.len() <= MOST_OUTPUTS_ON_CODES {
                return Ok(linear.predict_from_dots(rows.dots(&weights)?));
            }
        }
        self.map_chunks(context, |chunk| fit.scores(kinds, chunk))
    }

    /// What `work` makes of each chunk of the vectors, end to end. The threads share the chunks.
    pub fn map_chunks<T: Clone + Send>(
        &self,
        context: &Context,
        work: impl Fn(Embeddings) -> Result<Vec<T>> + Sync,
    ) -> Result<Vec<T>> {
        let of_chunk = |axes: &[f32], dimension| {
            context.check()?;
            work(Embeddings { axes, dimension })
        };
        let results: Result<Vec<Vec<T>>> = match self {
            Self::Held(all, rows) => rows
                .par_chunks(CHUNK_ROWS)
                .map(|chunk| of_chunk(&all.pick_ascending(chunk), all.dimension))
                .collect(),
            Self::Stored(rows) => rows
                .split(CHUNK_ROWS)
                .par_iter()
                .map(|chunk| of_chunk(&chunk.axes()?, chunk.dimension()))
                .collect(),
        };
        Ok(results?.concat())
    }
}
