//! The area of applicability (Meyer and Pebesma 2021), without their weights for each axis: whether
//! a row is as near to the training rows as those are to the other folds.

use landql_core::Result;
use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

use super::data::standard;
use super::{Embeddings, Experiment, Folds, draw};
use crate::stats::quantile;

#[derive(Archive, Serialize, Deserialize)]
pub struct Applicability {
    /// One over each axis's standard deviation.
    scales: Vec<f32>,
    /// The training rows, standardised and padded, end to end.
    rows: Vec<f32>,
    folds: Vec<u8>,
    /// Squared.
    threshold: f32,
}

/// The squared distance, or any value over `limit` once it is sure to exceed that.
fn distance2(a: &[f32], b: &[f32], limit: f32) -> f32 {
    let mut total = 0.0;
    for (a, b) in a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0) {
        let squares: [f32; 16] = std::array::from_fn(|lane| (a[lane] - b[lane]).powi(2));
        let four: [f32; 4] = std::array::from_fn(|lane| {
            (squares[lane] + squares[lane + 4]) + (squares[lane + 8] + squares[lane + 12])
        });
        total += (four[0] + four[2]) + (four[1] + four[3]);
        if total > limit {
            break;
        }
    }
    total
}

impl Applicability {
    /// The most training rows that are compared.
    pub const SAMPLE: usize = 5000;

    /// That of an experiment's training rows.
    pub fn of(experiment: &Experiment) -> Result<Self> {
        let picks = Self::picks(experiment.folds, experiment.seed);
        let data = experiment.rows.gather(&picks, None)?;
        Ok(Self::new(data.embeddings(), experiment.folds.pick(&picks).of_row))
    }

    /// The training rows to compare.
    pub(super) fn picks(folds: &Folds, seed: u64) -> Vec<usize> {
        let training =
            (0..folds.of_row.len()).filter(|&row| usize::from(folds.of_row[row]) < folds.count);
        draw(training.collect(), Self::SAMPLE, seed)
    }

    /// From those rows, and the fold of each.
    pub(super) fn new(rows: Embeddings, folds: Vec<u8>) -> Self {
        let count = folds.len();
        let scales =
            rows.spreads().into_iter().map(|spread| standard(1.0, [0.0, spread[1]]) as f32);
        let mut this = Self { scales: scales.collect(), rows: Vec::new(), folds, threshold: 0.0 };
        this.rows =
            rows.axes.chunks(rows.dimension).flat_map(|vector| this.standardise(vector)).collect();
        let nearest = |row: usize| {
            // The rows beside it are often alike, and a near one found early cuts the rest short.
            let others =
                (row..count).chain(0..row).filter(|&other| this.folds[other] != this.folds[row]);
            let least = others.fold(f32::INFINITY, |least, other| {
                least.min(distance2(this.row(row), this.row(other), least))
            });
            f64::from(least).sqrt()
        };
        let mut distances: Vec<f64> = (0..count).into_par_iter().map(nearest).collect();
        let [low, high, most] = [0.25, 0.75, 1.0].map(|share| quantile(&mut distances, share));
        this.threshold = ((high + 1.5 * (high - low)).min(most).powi(2) * (1.0 + 1e-6)) as f32;
        this
    }

    fn row(&self, row: usize) -> &[f32] {
        let width = self.scales.len().next_multiple_of(16);
        &self.rows[row * width..][..width]
    }

    fn standardise(&self, vector: &[f32]) -> Vec<f32> {
        let mut scaled: Vec<f32> =
            vector.iter().zip(&self.scales).map(|(axis, scale)| axis * scale).collect();
        scaled.resize(vector.len().next_multiple_of(16), 0.0);
        scaled
    }

    /// The fold of the training row that is nearest.
    pub fn nearest_fold(&self, vector: &[f32]) -> Option<usize> {
        let scaled = self.standardise(vector);
        let mut least = f32::INFINITY;
        let mut nearest = None;
        for (row, &fold) in self.folds.iter().enumerate() {
            let distance = distance2(&scaled, self.row(row), least);
            if distance < least {
                (least, nearest) = (distance, Some(fold.into()));
            }
        }
        nearest
    }

    /// Whether a training row outside `fold` is near. The search starts at the one that `hint`
    /// names and leaves its find there, as the next row is often alike.
    pub fn applies(&self, vector: &[f32], fold: usize, hint: &mut usize) -> bool {
        let scaled = self.standardise(vector);
        let near = |&index: &usize| {
            usize::from(self.folds[index]) != fold
                && distance2(&scaled, self.row(index), self.threshold) <= self.threshold
        };
        (*hint..self.folds.len())
            .chain(0..*hint)
            .find(near)
            .inspect(|&found| *hint = found)
            .is_some()
    }
}
