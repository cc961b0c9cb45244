//! Ridge regression on standardised axes, solved from sums of products for any penalty.

use crate::stats::{Moments, dot, eigen};

/// A prediction that is a weighted sum of the axes.
#[derive(Clone)]
pub(super) struct Linear {
    pub intercept: f64,
    pub weights: Vec<f64>,
}

impl Linear {
    pub fn predict(&self, vector: &[f32]) -> f64 {
        self.intercept + dot(vector, &self.weights)
    }
}

/// For each training row.
const USUAL_PENALTY: f64 = 1e-4;

/// The penalty with the least total error over some folds, from 1e-7 to 100 in half decades.
///
/// A few large regions are a noisy judge, and one odd region can sway the total. So a penalty
/// takes the place of the usual one only if it does better in every fold.
pub(super) fn choose_penalty(errors: impl Fn(f64) -> Vec<f64>) -> f64 {
    let usual = errors(USUAL_PENALTY);
    let tried = (-14..=4)
        .map(|step| 10_f64.powf(f64::from(step) / 2.0))
        .map(|penalty| (errors(penalty), penalty));
    let better = tried.filter(|(errors, _)| {
        !errors.is_empty() && errors.iter().zip(&usual).all(|(error, usual)| error < usual)
    });
    let totals = better.map(|(errors, penalty)| (errors.iter().sum::<f64>(), penalty));
    totals.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(USUAL_PENALTY, |best| best.1)
}

/// Training rows, whose first columns are the axes and whose others are the targets.
pub(super) struct Ridge {
    means: Vec<f64>,
    /// The eigenvalues of the axes' correlations, each with its eigenvector in the axes' own units.
    directions: Vec<(f64, Vec<f64>)>,
    /// For each target, its covariance with each direction.
    along: Vec<Vec<f64>>,
}

impl Ridge {
    /// `None` for fewer than two rows.
    pub fn new(rows: &Moments, dimension: usize) -> Option<Self> {
        if rows.count() < 2.0 {
            return None;
        }
        let variances: Vec<f64> = (0..dimension).map(|axis| rows.covariance(axis, axis)).collect();
        // An axis that varies no more than round-off does is left out.
        let least = 1e-12 * variances.iter().copied().fold(1e-20, f64::max);
        let scales: Vec<f64> = variances
            .iter()
            .map(|&variance| if variance > least { variance.sqrt().recip() } else { 0.0 })
            .collect();
        let mut directions =
            eigen(dimension, &|a, b| rows.covariance(a, b) * scales[a] * scales[b])?;
        directions.iter_mut().for_each(|(_, vector)| {
            vector.iter_mut().zip(&scales).for_each(|(part, scale)| *part *= scale)
        });
        let along = |target: usize| {
            let covariances: Vec<f64> =
                (0..dimension).map(|axis| rows.covariance(axis, target)).collect();
            directions.iter().map(|(_, vector)| dot(vector, &covariances)).collect()
        };
        let along = (dimension..rows.origin.len()).map(along).collect();
        Some(Self {
            means: (0..rows.origin.len()).map(|column| rows.mean(column)).collect(),
            directions,
            along,
        })
    }

    pub fn solve(&self, target: usize, penalty: f64) -> Linear {
        let dimension = self.directions.len();
        let mut weights = vec![0.0; dimension];
        for ((value, vector), along) in self.directions.iter().zip(&self.along[target]) {
            let amount = along / (value.max(0.0) + penalty);
            weights.iter_mut().zip(vector).for_each(|(weight, part)| *weight += amount * part);
        }
        Linear {
            intercept: self.means[dimension + target] - dot(&self.means[..dimension], &weights),
            weights,
        }
    }
}
