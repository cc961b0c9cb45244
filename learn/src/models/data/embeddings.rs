//! The feature matrix: a vector for each row.

use std::borrow::Cow;

use rayon::prelude::*;

use crate::stats::mean_and_deviation;

/// A borrowed matrix in row-major order, with a column for each axis.
#[derive(Clone, Copy)]
pub struct Embeddings<'a> {
    /// The vectors, end to end.
    pub axes: &'a [f32],
    pub dimension: usize,
}

impl<'a> Embeddings<'a> {
    /// The number of rows.
    #[inline]
    pub fn count(self) -> usize {
        self.axes.len() / self.dimension
    }

    #[inline]
    pub fn row(self, row: usize) -> &'a [f32] {
        &self.axes[row * self.dimension..][..self.dimension]
    }

    /// A copy of some of the vectors, end to end.
    pub fn pick(self, rows: &[usize]) -> Vec<f32> {
        let mut axes = Vec::with_capacity(rows.len() * self.dimension);
        for &row in rows {
            axes.extend_from_slice(self.row(row));
        }
        axes
    }

    /// The same for rows in ascending order, without a copy if they follow each other.
    pub fn pick_ascending(self, rows: &[usize]) -> Cow<'a, [f32]> {
        match *rows {
            [first, .., last] if last - first + 1 == rows.len() => {
                self.axes[first * self.dimension..(last + 1) * self.dimension].into()
            }
            _ => self.pick(rows).into(),
        }
    }

    /// Other vectors of the same dimension.
    #[inline]
    pub fn like(self, axes: &[f32]) -> Embeddings<'_> {
        Embeddings { axes, dimension: self.dimension }
    }

    /// Each axis's mean and standard deviation.
    pub fn spreads(self) -> Vec<[f64; 2]> {
        let of_axis = |axis: usize| {
            let values = (0..self.count()).map(|row| f64::from(self.row(row)[axis]));
            mean_and_deviation(values).into()
        };
        (0..self.dimension).into_par_iter().map(of_axis).collect()
    }

    /// The root mean square of the axes' standard deviations, or 1 if no axis varies.
    pub fn typical_deviation(self) -> f64 {
        let variance: f64 = self.spreads().iter().map(|[_, deviation]| deviation.powi(2)).sum();
        if variance > 0.0 { (variance / self.dimension as f64).sqrt() } else { 1.0 }
    }
}

/// A value in standard deviations from a mean; 0 if there is no deviation.
pub(crate) fn z_score(value: f64, [mean, deviation]: [f64; 2]) -> f64 {
    let scale = if deviation > 0.0 { deviation.recip() } else { 0.0 };
    (value - mean) * scale
}
