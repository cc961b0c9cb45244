//! Ridge regression on standardised axes, solved from sums of products for any penalty.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};

use crate::stats::{Moments, dot, eigen};

/// The penalties that are tried run from 1e-7 to 100 for each training row, in half decades.
const PENALTIES: usize = 19;

/// The one that is 1e-4.
const USUAL: usize = 6;

fn penalty(index: usize) -> f64 {
    10_f64.powf(index as f64 / 2.0 - 7.0)
}

/// The penalty with the least total error, given the errors on some folds for each that is tried.
///
/// A few large regions are a noisy judge, and one odd region can sway the total. So a penalty
/// takes the place of the usual one only if it does better in every fold.
pub(super) fn choose_penalty(errors: impl Fn(usize) -> Vec<f64>) -> f64 {
    let usual = errors(USUAL);
    let better = (0..PENALTIES).map(|index| (errors(index), index)).filter(|(errors, _)| {
        !errors.is_empty() && errors.iter().zip(&usual).all(|(error, usual)| error < usual)
    });
    let totals = better.map(|(errors, index)| (errors.iter().sum::<f64>(), index));
    penalty(totals.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(USUAL, |best| best.1))
}

/// Training rows, whose first columns are the axes and whose others are the targets.
pub(super) struct Ridge {
    means: Vec<f64>,
    /// The eigenvalues of the axes' correlations.
    values: Vec<f64>,
    /// In each column an eigenvector, in the axes' own units.
    directions: Mat<f64>,
    /// In each column, a target's covariance with each direction.
    along: Mat<f64>,
}

fn product(a: MatRef<f64>, b: MatRef<f64>) -> Mat<f64> {
    let mut product = Mat::zeros(a.nrows(), b.ncols());
    matmul(&mut product, Accum::Replace, a, b, 1.0, Par::Seq);
    product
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
        let solved = eigen(dimension, &|a, b| rows.covariance(a, b) * scales[a] * scales[b])?;
        let directions =
            Mat::from_fn(dimension, dimension, |axis, index| solved[index].1[axis] * scales[axis]);
        let covariances = Mat::from_fn(dimension, rows.origin.len() - dimension, |axis, target| {
            rows.covariance(axis, dimension + target)
        });
        Some(Self {
            means: (0..rows.origin.len()).map(|column| rows.mean(column)).collect(),
            values: solved.iter().map(|pair| pair.0.max(0.0)).collect(),
            along: product(directions.transpose(), covariances.as_ref()),
            directions,
        })
    }

    /// A target's weights for each of some penalties, a column each.
    fn weights(&self, target: usize, penalties: &[f64]) -> Mat<f64> {
        let amounts = Mat::from_fn(self.values.len(), penalties.len(), |index, tried| {
            self.along[(index, target)] / (self.values[index] + penalties[tried])
        });
        product(self.directions.as_ref(), amounts.as_ref())
    }

    /// A target's intercept and weights.
    pub fn solve(&self, target: usize, penalty: f64) -> (f64, Vec<f64>) {
        let weights = self.weights(target, &[penalty]).col_as_slice(0).to_vec();
        (self.means[weights.len() + target] - dot(&self.means[..weights.len()], &weights), weights)
    }

    /// For each target and each penalty that is tried, the sum of squared errors on other rows.
    pub fn errors(&self, tested: &Moments) -> Vec<[f64; PENALTIES]> {
        let dimension = self.values.len();
        let penalties = std::array::from_fn::<_, PENALTIES, _>(penalty);
        let shifts = Vec::from_iter(
            self.means.iter().enumerate().map(|(column, mean)| tested.mean(column) - mean),
        );
        // The tested rows' sums of products about the training rows' means.
        let about =
            |a: usize, b: usize| tested.count() * (tested.covariance(a, b) + shifts[a] * shifts[b]);
        let axes = Mat::from_fn(dimension, dimension, about);
        let of_target = |target: usize| {
            let (weights, column) = (self.weights(target, &penalties), dimension + target);
            let spread = product(axes.as_ref(), weights.as_ref());
            let with = Vec::from_iter((0..dimension).map(|axis| about(axis, column)));
            std::array::from_fn(|tried| {
                let weights = weights.col_as_slice(tried);
                about(column, column) - 2.0 * dot(weights, &with)
                    + dot(weights, spread.col_as_slice(tried))
            })
        };
        (0..self.along.ncols()).map(of_target).collect()
    }
}
