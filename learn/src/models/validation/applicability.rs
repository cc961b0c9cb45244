//! The area of applicability (Meyer and Pebesma 2021), without their weights for each axis.
//!
//! On standardised axes, take the distance from each training row to the nearest one in another
//! fold. Those are the distances at which the model was tested. A new row is inside the area if its
//! own distance to a training row is no outlier among them: at most Q3 + 1.5 IQR, and the maximum.

use std::array;

use landql_core::Result;
use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

use super::experiment::CrossValidation;
use crate::models::data::{Embeddings, draw, z_score};
use crate::models::folds::Folds;
use crate::stats::quantile;

/// Vectors are padded with zeros to a multiple of this many axes, which are compared together.
const LANES: usize = 16;

/// Tells whether a row is like those that a model was trained on.
#[derive(Archive, Serialize, Deserialize)]
pub struct Applicability {
    /// One over each axis's standard deviation.
    scales: Vec<f32>,
    /// A sample of the training rows, scaled and padded, end to end.
    rows: Vec<f32>,
    /// The fold of each of those.
    folds: Vec<u8>,
    squared_threshold: f32,
}

/// The squared Euclidean distance, or any value over `limit` once it is sure to exceed that.
fn squared_distance(a: &[f32], b: &[f32], limit: f32) -> f32 {
    let mut total = 0.0;
    for (a, b) in a.as_chunks::<LANES>().0.iter().zip(b.as_chunks::<LANES>().0) {
        // The squares are added pairwise, as SIMD registers of four would add them.
        let squares: [f32; LANES] = array::from_fn(|lane| (a[lane] - b[lane]).powi(2));
        let four: [f32; 4] = array::from_fn(|lane| {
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
    pub fn of(experiment: &CrossValidation) -> Result<Self> {
        let rows = Self::sample_rows(experiment.folds, experiment.seed);
        let data = experiment.rows.gather(&rows, None)?;
        Ok(Self::new(data.embeddings(), experiment.folds.pick(&rows).of_row))
    }

    /// The training rows to compare.
    pub(super) fn sample_rows(folds: &Folds, seed: u64) -> Vec<usize> {
        let training_rows = (0..folds.rows()).filter(|&row| !folds.is_held_out(row)).collect();
        draw(training_rows, Self::SAMPLE, seed)
    }

    /// From those rows, and the fold of each.
    pub(super) fn new(rows: Embeddings, folds: Vec<u8>) -> Self {
        // Distances do not depend on the means, so the axes are only scaled.
        let scale = |[_, deviation]: [f64; 2]| z_score(1.0, [0.0, deviation]) as f32;
        let scales = rows.spreads().into_iter().map(scale).collect();
        let mut area = Self { scales, rows: Vec::new(), folds, squared_threshold: 0.0 };
        area.rows = area.scaled(rows.axes);

        let mut distances: Vec<f64> = (0..area.folds.len())
            .into_par_iter()
            .map(|row| area.distance_to_other_folds(row))
            .collect();
        let [q1, q3, max] = [0.25, 0.75, 1.0].map(|share| quantile(&mut distances, share));
        let threshold = (q3 + 1.5 * (q3 - q1)).min(max);

        // The margin keeps a row at the threshold inside, whatever the round-off.
        area.squared_threshold = (threshold.powi(2) * (1.0 + 1e-6)) as f32;
        area
    }

    fn distance_to_other_folds(&self, row: usize) -> f64 {
        // The rows beside it are often alike, and a near one found early cuts the rest short.
        let others = (row..self.folds.len()).chain(0..row);
        let in_other_folds = others.filter(|&other| self.folds[other] != self.folds[row]);
        let least = in_other_folds.fold(f32::INFINITY, |least, other| {
            least.min(squared_distance(self.row(row), self.row(other), least))
        });
        f64::from(least).sqrt()
    }

    fn row(&self, row: usize) -> &[f32] {
        &self.rows[row * self.padded_width()..][..self.padded_width()]
    }

    fn padded_width(&self) -> usize {
        self.scales.len().next_multiple_of(LANES)
    }

    /// Some vectors, end to end, in the form that the training rows are kept in.
    fn scaled(&self, vectors: &[f32]) -> Vec<f32> {
        let vectors = vectors.chunks(self.scales.len());
        let mut scaled = Vec::with_capacity(vectors.len() * self.padded_width());
        for vector in vectors {
            scaled.extend(vector.iter().zip(&self.scales).map(|(axis, scale)| axis * scale));
            scaled.resize(scaled.len().next_multiple_of(LANES), 0.0);
        }
        scaled
    }

    /// The fold of the training row that is nearest.
    pub fn nearest_fold(&self, vector: &[f32]) -> Option<u8> {
        let scaled = self.scaled(vector);
        let mut least = f32::INFINITY;
        let mut nearest = None;
        for (row, &fold) in self.folds.iter().enumerate() {
            let distance = squared_distance(&scaled, self.row(row), least);
            if distance < least {
                least = distance;
                nearest = Some(fold);
            }
        }
        nearest
    }

    /// For each of some rows, whether a training row outside `fold` is near.
    pub fn applies(&self, rows: Embeddings, fold: usize) -> Vec<bool> {
        let limit = self.squared_threshold;
        let mut applies = Vec::with_capacity(rows.count());

        // A search starts at the last one's find, as the next row is often alike.
        let mut start = 0;
        for scaled in self.scaled(rows.axes).chunks(self.padded_width()) {
            let is_near = |&row: &usize| {
                usize::from(self.folds[row]) != fold
                    && squared_distance(scaled, self.row(row), limit) <= limit
            };
            let found = (start..self.folds.len()).chain(0..start).find(is_near);
            applies.push(found.is_some());
            start = found.unwrap_or(start);
        }
        applies
    }
}
