//! What a model is fitted to: embeddings (the features X) and targets (y). They are held in memory,
//! or read a piece at a time where they are too many for that.

mod codes;
mod embeddings;
mod target;

use arrow::buffer::ScalarBuffer;
use landql_core::{Context, Result};
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

pub use self::codes::behave_as_codes;
pub use self::embeddings::Embeddings;
pub(crate) use self::embeddings::z_score;
pub use self::target::{Estimate, Kind};
pub(crate) use self::target::{Output, all_outputs, argmax, output_ranges, total_outputs};

/// Rows in memory.
#[derive(Default)]
pub struct Data {
    /// How many there are.
    pub rows: usize,
    /// Their vectors, end to end.
    pub axes: ScalarBuffer<f32>,
    pub dimension: usize,
    /// The targets, and then any controls. NaN is a missing value.
    pub columns: Vec<Vec<f64>>,
}

impl Data {
    #[inline]
    pub fn embeddings(&self) -> Embeddings<'_> {
        Embeddings { axes: &self.axes, dimension: self.dimension }
    }

    /// A column's values in some of the rows.
    pub fn pick(&self, column: usize, rows: &[usize]) -> Vec<f64> {
        rows.iter().map(|&row| self.columns[column][row]).collect()
    }
}

/// Reads rows that may be too many to hold at once.
pub trait Rows: Sync {
    /// The first row of each piece, and last the number of rows.
    fn starts(&self) -> &[usize];

    /// All the rows of a piece.
    fn read(&self, piece: usize) -> Result<Data>;

    /// Some rows, given in ascending order. A context is for progress, where they are many.
    fn gather(&self, rows: &[usize], context: Option<&Context>) -> Result<Data>;
}

/// A random sample of at most `limit` of some rows, without replacement, and in their order.
pub fn draw(rows: Vec<usize>, limit: usize, seed: u64) -> Vec<usize> {
    if rows.len() <= limit {
        return rows;
    }
    let mut rng = Pcg64Mcg::seed_from_u64(seed);
    let mut picks = rand::seq::index::sample(&mut rng, rows.len(), limit).into_vec();
    picks.sort_unstable();
    picks.into_iter().map(|pick| rows[pick]).collect()
}

/// Maps pieces in parallel, with at most `max_in_flight` results in memory, and merges those in the
/// pieces' order. So the total is the same for any number of threads. It advances the context once
/// a piece.
pub fn reduce<T: Send>(
    pieces: usize,
    max_in_flight: usize,
    context: &Context,
    map: impl Fn(usize) -> Result<T> + Sync,
    mut merge: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let batch_size = max_in_flight.clamp(1, 8 * rayon::current_num_threads());
    let map_piece = |piece| {
        context.advance(1)?;
        map(piece)
    };
    for first in (0..pieces).step_by(batch_size) {
        let batch = first..pieces.min(first + batch_size);
        let results: Vec<T> = batch.into_par_iter().map(map_piece).collect::<Result<_>>()?;
        for result in results {
            merge(result)?;
        }
    }
    Ok(())
}
