//! The area of applicability (Meyer and Pebesma 2021), without their weights for each axis: whether
//! a row is as near to the training rows as those are to the other folds.

use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

use super::{Embeddings, Folds};
use crate::stats::{mean_and_deviation, quantile};

pub(crate) struct Applicability {
    /// One over each axis's standard deviation.
    scales: Vec<f32>,
    /// The training rows, standardised, and their folds.
    rows: Vec<(Vec<f32>, usize)>,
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

    pub fn new(embeddings: Embeddings, folds: &Folds, seed: u64) -> Self {
        let training: Vec<usize> = (0..folds.of_row.len())
            .filter(|&row| usize::from(folds.of_row[row]) < folds.count)
            .collect();
        let mut picks = rand::seq::index::sample(
            &mut Pcg64Mcg::seed_from_u64(seed),
            training.len(),
            training.len().min(Self::SAMPLE),
        )
        .into_vec();
        picks.sort_unstable();
        let picked = picks.iter().map(|&pick| training[pick]);
        let scale = |axis: usize| {
            Some(
                mean_and_deviation(picked.clone().map(|row| embeddings.row(row)[axis].into()))
                    .1
                    .recip() as f32,
            )
        };
        let scales = (0..embeddings.dimension)
            .map(|axis| scale(axis).filter(|scale| scale.is_finite()).unwrap_or(0.0))
            .collect();
        let mut this = Self { scales, rows: Vec::new(), threshold: 0.0 };
        this.rows = picked
            .map(|row| (this.standardise(embeddings.row(row)), folds.of_row[row].into()))
            .collect();
        let nearest = |(row, fold): &(Vec<f32>, usize)| {
            let others = this.rows.iter().filter(|other| other.1 != *fold);
            f64::from(
                others
                    .fold(f32::INFINITY, |least, other| least.min(distance2(row, &other.0, least))),
            )
            .sqrt()
        };
        let mut distances: Vec<f64> = this.rows.par_iter().map(nearest).collect();
        let [low, high, most] = [0.25, 0.75, 1.0].map(|share| quantile(&mut distances, share));
        this.threshold = ((high + 1.5 * (high - low)).min(most).powi(2) * (1.0 + 1e-6)) as f32;
        this
    }

    fn standardise(&self, vector: &[f32]) -> Vec<f32> {
        let mut scaled: Vec<f32> =
            vector.iter().zip(&self.scales).map(|(axis, scale)| axis * scale).collect();
        scaled.resize(vector.len().next_multiple_of(16), 0.0);
        scaled
    }

    /// Whether a training row outside `fold` is near. The search starts at the one that `hint`
    /// names and leaves its find there, as the next row is often alike.
    pub fn applies(&self, vector: &[f32], fold: Option<usize>, hint: &mut usize) -> bool {
        let scaled = self.standardise(vector);
        let near = |&index: &usize| {
            Some(self.rows[index].1) != fold
                && distance2(&scaled, &self.rows[index].0, self.threshold) <= self.threshold
        };
        (*hint..self.rows.len())
            .chain(0..*hint)
            .find(near)
            .inspect(|&found| *hint = found)
            .is_some()
    }
}
