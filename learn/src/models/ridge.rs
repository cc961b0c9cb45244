//! Ridge regression on standardised axes, solved from sums of products for any penalty.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};

use super::principal::PrincipalAxes;
use crate::stats::{Moments, dot};

/// The penalties that are tried run from 1e-7 to 100 for each training row, in half decades.
const PENALTIES: usize = 19;

/// The one that is 1e-4. Only the inner folds can speak for a smaller one.
const LEAST_LIKELY: usize = 6;

fn penalty(index: usize) -> f64 {
    10_f64.powf(index as f64 / 2.0 - 7.0)
}

/// Training rows, whose first columns are the axes and whose others are the targets.
pub(super) struct Ridge {
    rows: f64,
    means: Vec<f64>,
    /// Of each target.
    variances: Vec<f64>,
    axes: PrincipalAxes,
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
        let axes = PrincipalAxes::new(rows, dimension)?;
        let covariances = Mat::from_fn(dimension, rows.origin.len() - dimension, |axis, target| {
            rows.covariance(axis, dimension + target)
        });
        let targets = dimension..rows.origin.len();
        Some(Self {
            rows: rows.count(),
            means: (0..rows.origin.len()).map(|column| rows.mean(column)).collect(),
            variances: targets.map(|column| rows.covariance(column, column)).collect(),
            along: product(axes.directions.transpose(), covariances.as_ref()),
            axes,
        })
    }

    /// The penalty for some targets that share one, given the errors on the inner folds for each
    /// that is tried.
    ///
    /// Inner folds are a noisy judge: their fits have fewer rows, and one odd region can sway the
    /// total. So the penalty that the rows make likeliest stands, unless another does better in
    /// every fold. That happens where clustered rows say less than their number suggests.
    pub fn choose_penalty(&self, targets: Range<usize>, errors: impl Fn(usize) -> Vec<f64>) -> f64 {
        let evidence = |index: usize| -> f64 {
            targets.clone().map(|target| self.log_evidence(target, penalty(index))).sum()
        };
        let candidates = (LEAST_LIKELY..PENALTIES).map(|index| (evidence(index), index));
        let likeliest = candidates.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |best| best.1);

        let to_beat = errors(likeliest);
        let mut best = likeliest;
        let mut least_total: f64 = to_beat.iter().sum();
        for index in 0..PENALTIES {
            let errors = errors(index);
            let total = errors.iter().sum();
            if total < least_total && errors.iter().zip(&to_beat).all(|(own, other)| own < other) {
                best = index;
                least_total = total;
            }
        }
        penalty(best)
    }

    /// The logarithm of the marginal likelihood of a target, but for a constant, where the penalty
    /// stands for a normal prior on the weights.
    fn log_evidence(&self, target: usize, penalty: f64) -> f64 {
        let mut unexplained = self.variances[target];
        let mut complexity = 0.0;
        for (covariance, variance) in self.along.col(target).iter().zip(&self.axes.variances) {
            unexplained -= covariance * covariance / (variance + penalty);
            complexity += (variance / penalty).ln_1p();
        }
        -0.5 * ((self.rows - 1.0) * unexplained.max(f64::MIN_POSITIVE).ln() + complexity)
    }

    /// A target's weights for each of some penalties, a column each.
    fn weights(&self, target: usize, penalties: &[f64]) -> Mat<f64> {
        let amounts = Mat::from_fn(self.along.nrows(), penalties.len(), |index, tried| {
            self.along[(index, target)] / (self.axes.variances[index] + penalties[tried])
        });
        product(self.axes.directions.as_ref(), amounts.as_ref())
    }

    /// A target's intercept and weights.
    pub fn solve(&self, target: usize, penalty: f64) -> (f64, Vec<f64>) {
        let weights = self.weights(target, &[penalty]).col_as_slice(0).to_vec();
        (self.means[weights.len() + target] - dot(&self.means[..weights.len()], &weights), weights)
    }

    /// For each target and each penalty that is tried, the sum of squared errors on other rows.
    pub fn errors(&self, tested: &Moments) -> Vec<[f64; PENALTIES]> {
        let dimension = self.along.nrows();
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
