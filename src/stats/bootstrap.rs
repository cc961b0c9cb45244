//! A 95% interval for a correlation, by resampling whole blocks, since nearby rows are alike.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::moments::Blend;
use super::{Moments, mix, quantile};

const RESAMPLES: usize = 1000;

/// With fewer blocks than this an interval means little.
const LEAST_BLOCKS: usize = 5;

/// More blocks than this are pooled at random, which leaves the pools independent.
const MOST_BLOCKS: usize = 1000;

/// What is resampled in place of a block, when there are `blocks` in all.
pub(crate) fn pool(block: u64, blocks: usize) -> u64 {
    if blocks > MOST_BLOCKS { mix(block) % MOST_BLOCKS as u64 } else { block }
}

pub(super) struct Bootstrap<'a> {
    blocks: &'a [Moments],
    /// For each resample, how many times it draws each block.
    draws: Mat<f64>,
}

impl<'a> Bootstrap<'a> {
    pub fn new(blocks: &'a [Moments], seed: u64) -> Option<Self> {
        let count = blocks.len();
        let mut rng = Pcg64Mcg::seed_from_u64(seed);
        (count >= LEAST_BLOCKS).then(|| {
            let mut draws = Mat::zeros(count, RESAMPLES);
            for resample in 0..RESAMPLES {
                let times = draws.col_as_slice_mut(resample);
                (0..count).for_each(|_| times[rng.random_range(0..count as u32) as usize] += 1.0);
            }
            Self { blocks, draws }
        })
    }

    pub fn interval(&self, x: &Blend, y: &Blend) -> [f64; 2] {
        let one = &Blend::ones();
        let terms = [(one, one), (x, one), (y, one), (x, x), (x, y), (y, y)];
        let sums = Mat::from_fn(terms.len(), self.blocks.len(), |term, block| {
            self.blocks[block].product(terms[term].0, terms[term].1)
        });
        let mut totals = Mat::zeros(terms.len(), RESAMPLES);
        matmul(&mut totals, Accum::Replace, &sums, &self.draws, 1.0, Par::Seq);
        let correlation = |resample| {
            let [n, x, y, xx, xy, yy] = std::array::from_fn(|term| totals[(term, resample)]);
            // Both sides have unit length in all, so a spread this small is round-off.
            let spreads: [f64; 2] = [xx - x * x / n, yy - y * y / n];
            (spreads[0].min(spreads[1]) > 1e-11)
                .then(|| (xy - x * y / n) / (spreads[0] * spreads[1]).sqrt())
        };
        let mut resampled = Vec::from_iter((0..RESAMPLES).filter_map(correlation));
        [0.025, 0.975].map(|share| quantile(&mut resampled, share).clamp(-1.0, 1.0))
    }
}
