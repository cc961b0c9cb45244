//! Rows as models see them: in memory, or read a piece at a time.

use arrow::buffer::ScalarBuffer;
use landql_core::Context;
use landql_core::Result;
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

use crate::stats::mean_and_deviation;

/// Vectors end to end.
#[derive(Clone, Copy)]
pub struct Embeddings<'a> {
    pub axes: &'a [f32],
    pub dimension: usize,
}

/// Some rows' embeddings and columns, in which NaN is a missing value.
#[derive(Default)]
pub struct Data {
    pub rows: usize,
    pub axes: ScalarBuffer<f32>,
    pub dimension: usize,
    pub columns: Vec<Vec<f64>>,
}

/// Rows that may be too many to hold. Their columns are the targets, and then any controls.
pub trait Rows: Sync {
    /// Where each piece starts, and last how many rows there are.
    fn starts(&self) -> &[usize];

    fn read(&self, piece: usize) -> Result<Data>;

    /// Some rows, given in ascending order. Many are worth a context.
    fn gather(&self, rows: &[usize], context: Option<&Context>) -> Result<Data>;
}

impl<'a> Embeddings<'a> {
    pub fn count(self) -> usize {
        self.axes.len() / self.dimension
    }

    pub fn row(self, row: usize) -> &'a [f32] {
        &self.axes[row * self.dimension..][..self.dimension]
    }

    /// Some of the vectors, end to end.
    pub fn pick(self, rows: &[usize]) -> Vec<f32> {
        let mut axes = Vec::with_capacity(rows.len() * self.dimension);
        rows.iter().for_each(|&row| axes.extend_from_slice(self.row(row)));
        axes
    }

    /// Other vectors of the same dimension.
    pub fn like(self, axes: &[f32]) -> Embeddings<'_> {
        Embeddings { axes, dimension: self.dimension }
    }

    /// Each axis's mean and standard deviation.
    pub fn spreads(self) -> Vec<[f64; 2]> {
        let of_axis = |axis: usize| {
            mean_and_deviation((0..self.count()).map(|row| self.row(row)[axis].into())).into()
        };
        (0..self.dimension).into_par_iter().map(of_axis).collect()
    }
}

/// A value in standard deviations from a mean; 0 if there is no deviation.
pub(super) fn standard(value: f64, [mean, deviation]: [f64; 2]) -> f64 {
    (value - mean) * if deviation > 0.0 { deviation.recip() } else { 0.0 }
}

impl Data {
    pub fn embeddings(&self) -> Embeddings<'_> {
        Embeddings { axes: &self.axes, dimension: self.dimension }
    }

    /// Some of a column's values.
    pub fn pick(&self, column: usize, rows: &[usize]) -> Vec<f64> {
        rows.iter().map(|&row| self.columns[column][row]).collect()
    }
}

/// At most `most` of some rows, each as likely as any other, in their order.
pub fn draw(rows: Vec<usize>, most: usize, seed: u64) -> Vec<usize> {
    if rows.len() <= most {
        return rows;
    }
    let mut picks =
        rand::seq::index::sample(&mut Pcg64Mcg::seed_from_u64(seed), rows.len(), most).into_vec();
    picks.sort_unstable();
    picks.into_iter().map(|pick| rows[pick]).collect()
}

/// Works on some pieces in parallel, at most `at_once` at a time, and takes in what comes of each
/// in their order. It advances the context once a piece.
pub fn reduce<T: Send>(
    pieces: usize,
    at_once: usize,
    context: &Context,
    work: impl Fn(usize) -> Result<T> + Sync,
    mut take: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let wave = at_once.clamp(1, 8 * rayon::current_num_threads());
    for first in (0..pieces).step_by(wave) {
        let of_piece = |piece| context.advance(1).and_then(|()| work(piece));
        let done: Vec<T> = (first..pieces.min(first + wave))
            .into_par_iter()
            .map(of_piece)
            .collect::<Result<_>>()?;
        done.into_iter().try_for_each(&mut take)?;
    }
    Ok(())
}
