//! Pearson's r, plain or partial, from Gram matrices.
//!
//! Each side is regressed on the controls, or only centred if there are none, and r is the cosine
//! between the two residuals.

use rayon::prelude::*;

use super::least_squares::LinearCombination;
use super::moments::Moments;
use super::resample::Resamples;

/// The correlation of two columns.
#[derive(Debug, Clone, Copy)]
pub struct Correlation {
    /// NaN if there are too few rows, or either side is constant once the controls are out.
    pub r: f64,
    /// The number of rows.
    pub n: usize,
    /// The 95% interval of `r`; NaN if units were not resampled.
    pub interval: [f64; 2],
}

impl Correlation {
    pub(super) const NONE: Self = Self { r: f64::NAN, n: 0, interval: [f64::NAN; 2] };

    /// Each of the first `xs` columns with each of the next `ys`, controlling for the rest, over
    /// some groups of rows. With a seed, the groups are resampled to give intervals.
    pub fn matrix(groups: &[Moments], xs: usize, ys: usize, seed: Option<u64>) -> Vec<Vec<Self>> {
        let Some(total) = Moments::total(groups) else { return vec![vec![Self::NONE; ys]; xs] };
        let n = total.count() as usize;
        let controls = total.orthonormal_basis(xs + ys..total.column_count());

        // With under two degrees of freedom left, r could only be 1 or -1.
        let has_enough_rows = n >= controls.len() + 2;
        let residuals: Vec<Option<LinearCombination>> = (0..xs + ys)
            .map(|column| total.residual(column, &controls).filter(|_| has_enough_rows))
            .collect();

        let resamples = seed.and_then(|seed| Resamples::new(groups, seed));
        let of_pair = |x: usize, y: usize| {
            let (Some(x), Some(y)) = (&residuals[x], &residuals[y]) else {
                return Self { n, ..Self::NONE };
            };
            let r = total.inner_product(x, y).clamp(-1.0, 1.0);
            let interval = resamples.as_ref().map(|resamples| resamples.interval(x, y, r));
            Self { r, n, interval: interval.unwrap_or(Self::NONE.interval) }
        };
        (0..xs).into_par_iter().map(|x| (xs..xs + ys).map(|y| of_pair(x, y)).collect()).collect()
    }
}

/// Pearson's r of the pairs that are present; NaN for fewer than three, or a constant side.
pub fn pearson(pairs: impl Iterator<Item = [f64; 2]>) -> f64 {
    let pairs: Vec<[f64; 2]> = pairs.filter(|[x, y]| !(x + y).is_nan()).collect();
    let mut moments = Moments::new(pairs.first().unwrap_or(&[0.0; 2]).to_vec());
    moments.add_columns(pairs.len(), |side, rows, values| {
        for (value, pair) in values.iter_mut().zip(&pairs[rows]) {
            *value = pair[side];
        }
    });
    Correlation::matrix(&[moments], 1, 1, None)[0][0].r
}
