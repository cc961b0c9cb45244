//! A 95% interval for a correlation, by resampling whole units, since nearby rows are alike: with
//! the bootstrap where the units are many, and with the [`jackknife`] where they are few.
//!
//! No rows are read again. A resample is a weight for each unit, and its sums are the weighted sums
//! of the units' own, so one matrix product gives those of every resample.

use faer::{Accum, Mat};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::jackknife::{self, LEAST_UNITS, MANY_UNITS};
use super::least_squares::LinearCombination;
use super::moments::Moments;
use super::summary::{mix, quantile};
use crate::stats::product::multiply;

const RESAMPLES: usize = 1000;

/// More units than this are pooled at random, which leaves the pools independent.
const MAX_POOLS: usize = 1000;

/// What is resampled in place of a unit: the unit itself, or among very many a pool of units.
pub(crate) fn resampling_pool(unit: u64, unit_count: usize) -> u64 {
    if unit_count > MAX_POOLS { mix(unit) % MAX_POOLS as u64 } else { unit }
}

/// Resamples of some units, whose moments must all have the same origin.
pub(super) struct Resamples<'a> {
    units: &'a [Moments],
    /// A column for each resample, with how many times it draws each unit.
    draws: Mat<f64>,
}

impl<'a> Resamples<'a> {
    /// `None` if the units are too few for an interval.
    pub fn new(units: &'a [Moments], seed: u64) -> Option<Self> {
        let count = units.len();
        let draws = match count {
            ..LEAST_UNITS => return None,
            // The jackknife leaves out each unit in turn.
            LEAST_UNITS..MANY_UNITS => {
                Mat::from_fn(count, count, |unit, left_out| f64::from(unit != left_out))
            }
            // The bootstrap draws as many units as there are, with replacement.
            _ => {
                let mut rng = Pcg64Mcg::seed_from_u64(seed);
                let mut draws = Mat::zeros(count, RESAMPLES);
                for resample in 0..RESAMPLES {
                    for _ in 0..count {
                        draws[(rng.random_range(0..count as u32) as usize, resample)] += 1.0;
                    }
                }
                draws
            }
        };
        Some(Self { units, draws })
    }

    /// The interval round `r`, which is the correlation of two residuals over all the units.
    pub fn interval(&self, x: &LinearCombination, y: &LinearCombination, r: f64) -> [f64; 2] {
        let mut resampled = self.correlations(x, y);
        if self.units.len() >= MANY_UNITS {
            // The percentile bootstrap.
            return [0.025, 0.975].map(|share| quantile(&mut resampled, share).clamp(-1.0, 1.0));
        }
        if resampled.len() < self.units.len() {
            // One unit has all the variation, so the others can vouch for nothing.
            return [-1.0, 1.0];
        }

        // Fisher's z is nearer to normal than r is.
        let fisher_z = |r: f64| r.clamp(-1.0 + 1e-15, 1.0 - 1e-15).atanh();
        let leave_one_out: Vec<f64> = resampled.into_iter().map(fisher_z).collect();
        jackknife::interval(fisher_z(r), &leave_one_out).map(f64::tanh)
    }

    /// The correlation in each resample where neither side is constant.
    fn correlations(&self, x: &LinearCombination, y: &LinearCombination) -> Vec<f64> {
        // The sums that r is made of: n, Σx, Σy, Σxx, Σxy and Σyy.
        let one = &LinearCombination::ones();
        let terms = [(one, one), (x, one), (y, one), (x, x), (x, y), (y, y)];
        let sums = Mat::from_fn(terms.len(), self.units.len(), |term, unit| {
            self.units[unit].inner_product(terms[term].0, terms[term].1)
        });
        let mut totals = Mat::zeros(terms.len(), self.draws.ncols());
        multiply(totals.as_mut(), Accum::Replace, sums.as_ref(), self.draws.as_ref());

        let correlation = |resample| {
            let [n, x, y, xx, xy, yy] = std::array::from_fn(|term| totals[(term, resample)]);
            let x_squares: f64 = xx - x * x / n;
            let y_squares: f64 = yy - y * y / n;

            // Both sides have unit length in all, so a smaller sum of squares is round-off.
            let both_vary = x_squares.min(y_squares) > 1e-11;
            both_vary.then(|| (xy - x * y / n) / (x_squares * y_squares).sqrt())
        };
        (0..self.draws.ncols()).filter_map(correlation).collect()
    }
}
