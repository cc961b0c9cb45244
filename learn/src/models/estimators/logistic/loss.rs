//! The penalised log loss of a softmax, and its gradient.
//!
//! A batch of rows takes two matrix products: one for the classes' scores, and one for the gradient
//! Xᵀ(p − y). Between them, each step is a loop over one class's column.

use faer::{Accum, MatMut, MatRef};

use crate::models::data::Embeddings;
use crate::stats::dot;
use crate::stats::product::multiply;

/// The rows that are multiplied at a time, which then stay in the cache for the gradient.
const BATCH_ROWS: usize = 256;

/// A score counts as at most this far below the row's greatest. That keeps subnormal numbers, which
/// are slow, out of the gradient.
const MAX_SCORE_GAP: f32 = 40.0;

/// Some labelled rows. The last feature is a 1, whose weight is the intercept and has no penalty.
pub(super) struct SoftmaxLoss<'a> {
    pub rows: Embeddings<'a>,
    /// Each row's class, of which there are `classes`.
    pub labels: Vec<usize>,
    pub row_weights: Vec<f32>,
    pub classes: usize,
}

impl SoftmaxLoss<'_> {
    /// How many of the first classes have weights. Of two, the second scores 0, as in scikit-learn.
    pub fn fitted_classes(&self) -> usize {
        if self.classes <= 2 { self.classes - 1 } else { self.classes }
    }

    /// The loss and its gradient, given each fitted class's weights in turn.
    pub fn with_gradient(&self, weights: &[f64], penalty: f64) -> (f64, Vec<f64>) {
        let width = self.rows.dimension;
        let fitted = self.fitted_classes();

        let mut loss = 0.0;
        let mut gradient = Vec::with_capacity(weights.len());
        for of_class in weights.chunks(width) {
            let penalised = &of_class[..width - 1];
            loss += 0.5 * penalty * dot(penalised, penalised);
            gradient.extend(penalised.iter().map(|weight| penalty * weight));
            gradient.push(0.0);
        }

        let weights: Vec<f32> = weights.iter().map(|&weight| weight as f32).collect();
        let weights = MatRef::from_column_major_slice(&weights, width, fitted);
        let mut scores = vec![0.0_f32; BATCH_ROWS * self.classes];
        let mut terms = vec![0.0_f32; width * fitted];
        let batches = self.rows.axes.chunks(BATCH_ROWS * width);
        for (first_row, features) in (0..).step_by(BATCH_ROWS).zip(batches) {
            let rows = features.len() / width;
            let features = MatRef::from_row_major_slice(features, rows, width);
            let scores = &mut scores[..rows * self.classes];

            scores[rows * fitted..].fill(0.0);
            multiply_into(features, weights, &mut scores[..rows * fitted]);
            loss += self.scores_to_residuals(first_row, scores);

            let residuals = MatRef::from_column_major_slice(&scores[..rows * fitted], rows, fitted);
            multiply_into(features.transpose(), residuals, &mut terms);
            for (total, &term) in gradient.iter_mut().zip(&terms) {
                *total += f64::from(term);
            }
        }
        (loss, gradient)
    }

    /// Replaces a batch's scores, which have a column for each class, by the weighted p − y. Returns
    /// the batch's loss.
    fn scores_to_residuals(&self, first_row: usize, scores: &mut [f32]) -> f64 {
        let rows = scores.len() / self.classes;
        let labels = &self.labels[first_row..][..rows];
        let row_weights = &self.row_weights[first_row..][..rows];

        let mut greatest = [f32::NEG_INFINITY; BATCH_ROWS];
        for column in scores.chunks(rows) {
            for (greatest, &score) in greatest.iter_mut().zip(column) {
                *greatest = greatest.max(score);
            }
        }

        // A row's loss is how far its own class's score is below the greatest, plus ln Σ e^-gap.
        let mut loss = 0.0;
        for (row, &label) in labels.iter().enumerate() {
            loss += f64::from(row_weights[row] * (greatest[row] - scores[label * rows + row]));
        }

        let mut totals = [0.0_f64; BATCH_ROWS];
        for column in scores.chunks_mut(rows) {
            for ((score, greatest), total) in column.iter_mut().zip(&greatest).zip(&mut totals) {
                *score = (*score - greatest).max(-MAX_SCORE_GAP).exp();
                *total += f64::from(*score);
            }
        }

        let mut scales = [0.0; BATCH_ROWS];
        for ((scale, total), &weight) in scales.iter_mut().zip(&totals).zip(row_weights) {
            loss += f64::from(weight) * total.ln();
            *scale = weight / *total as f32;
        }
        for column in scores.chunks_mut(rows) {
            for (score, scale) in column.iter_mut().zip(&scales) {
                *score *= scale;
            }
        }
        for (row, &label) in labels.iter().enumerate() {
            scores[label * rows + row] -= row_weights[row];
        }
        loss
    }
}

fn multiply_into(a: MatRef<f32>, b: MatRef<f32>, product: &mut [f32]) {
    let product = MatMut::from_column_major_slice_mut(product, a.nrows(), b.ncols());
    multiply(product, Accum::Replace, a, b);
}
