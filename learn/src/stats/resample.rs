//! A 95% interval for a correlation, by resampling whole units, since nearby rows are alike: with
//! the bootstrap where the units are many, and with the [`jackknife`] where they are few.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::moments::Blend;
use super::{LEAST_UNITS, MANY_UNITS, Moments, jackknife, mix, quantile};

const RESAMPLES: usize = 1000;

/// More units than this are pooled at random, which leaves the pools independent.
const MOST_UNITS: usize = 1000;

/// What is resampled in place of a unit, when there are `units` in all.
pub fn pool(unit: u64, units: usize) -> u64 {
    if units > MOST_UNITS { mix(unit) % MOST_UNITS as u64 } else { unit }
}

pub(super) struct Resamples<'a> {
    units: &'a [Moments],
    /// For each resample, how many times it draws each unit.
    draws: Mat<f64>,
}

impl<'a> Resamples<'a> {
    pub fn new(units: &'a [Moments], seed: u64) -> Option<Self> {
        let count = units.len();
        let draws = match count {
            ..LEAST_UNITS => return None,
            LEAST_UNITS..MANY_UNITS => {
                Mat::from_fn(count, count, |unit, left_out| f64::from(unit != left_out))
            }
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

    /// The interval round `r`, which is the correlation of two blends over all the units.
    pub fn interval(&self, x: &Blend, y: &Blend, r: f64) -> [f64; 2] {
        let mut resampled = self.correlations(x, y);
        if self.units.len() >= MANY_UNITS {
            return [0.025, 0.975].map(|share| quantile(&mut resampled, share).clamp(-1.0, 1.0));
        }
        if resampled.len() < self.units.len() {
            // One unit has all the variation, so the others can vouch for nothing.
            return [-1.0, 1.0];
        }

        // Fisher's z is nearer to normal than r is.
        let fisher_z = |r: f64| r.clamp(-1.0 + 1e-15, 1.0 - 1e-15).atanh();
        let without_each: Vec<f64> = resampled.into_iter().map(fisher_z).collect();
        jackknife::interval(fisher_z(r), &without_each).map(f64::tanh)
    }

    /// In each resample where neither side is constant.
    fn correlations(&self, x: &Blend, y: &Blend) -> Vec<f64> {
        let one = &Blend::ones();
        let terms = [(one, one), (x, one), (y, one), (x, x), (x, y), (y, y)];
        let sums = Mat::from_fn(terms.len(), self.units.len(), |term, unit| {
            self.units[unit].product(terms[term].0, terms[term].1)
        });
        let mut totals = Mat::zeros(terms.len(), self.draws.ncols());
        matmul(&mut totals, Accum::Replace, &sums, &self.draws, 1.0, Par::Seq);

        let correlation = |resample| {
            let [n, x, y, xx, xy, yy] = std::array::from_fn(|term| totals[(term, resample)]);
            // Both sides have unit length in all, so a spread this small is round-off.
            let spreads: [f64; 2] = [xx - x * x / n, yy - y * y / n];
            (spreads[0].min(spreads[1]) > 1e-11)
                .then(|| (xy - x * y / n) / (spreads[0] * spreads[1]).sqrt())
        };
        (0..self.draws.ncols()).filter_map(correlation).collect()
    }
}
