//! The principal directions of standardised axes. Along them a penalised linear fit falls apart
//! into independent problems, exactly for ridge and nearly for logistic regression.

use faer::Mat;

use crate::stats::{Moments, eigen};

pub(super) struct PrincipalAxes {
    /// The eigenvalues of the axes' correlations, largest first.
    pub variances: Vec<f64>,
    /// In each column an eigenvector, in the axes' own units.
    pub directions: Mat<f64>,
}

impl PrincipalAxes {
    /// Those of the first columns of some rows. `None` for fewer than two rows.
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
        Some(Self {
            variances: solved.iter().map(|pair| pair.0.max(0.0)).collect(),
            directions: Mat::from_fn(dimension, dimension, |axis, index| {
                solved[index].1[axis] * scales[axis]
            }),
        })
    }
}
