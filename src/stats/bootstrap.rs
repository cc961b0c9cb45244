//! A 95% interval for a correlation, by resampling whole blocks, since nearby rows are alike.

use ahash::AHashMap;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::quantile;

const RESAMPLES: usize = 1000;

/// With fewer blocks than this an interval means little.
const LEAST_BLOCKS: usize = 5;

/// More blocks than this are pooled at random, which leaves the pools independent.
const MOST_BLOCKS: usize = 2000;

pub(super) struct Bootstrap {
    block_of_row: Vec<u32>,
    /// For each resample, how many times it draws each block.
    draws: Vec<Vec<u16>>,
}

impl Bootstrap {
    pub fn new(blocks: impl Iterator<Item = u64> + Clone) -> Option<Self> {
        let mut keys = Vec::from_iter(blocks.clone());
        keys.sort_unstable();
        keys.dedup();
        let (count, mut rng) = (keys.len().min(MOST_BLOCKS), Pcg64Mcg::seed_from_u64(0));
        rand::seq::SliceRandom::shuffle(&mut keys[..], &mut rng);
        let numbers: AHashMap<u64, u32> = keys.into_iter().zip((0..count as u32).cycle()).collect();
        let resample = |_| {
            let mut draws = vec![0; count];
            (0..count).for_each(|_| draws[rng.random_range(0..count)] += 1);
            draws
        };
        (count >= LEAST_BLOCKS).then(|| Self {
            block_of_row: blocks.map(|key| numbers[&key]).collect(),
            draws: (0..RESAMPLES).map(resample).collect(),
        })
    }

    pub fn interval(&self, xs: &[f64], ys: &[f64]) -> [f64; 2] {
        let mut sums = vec![[0.0; 6]; self.draws[0].len()];
        for ((&block, &x), &y) in self.block_of_row.iter().zip(xs).zip(ys) {
            sums[block as usize]
                .iter_mut()
                .zip([1.0, x, y, x * x, x * y, y * y])
                .for_each(|(sum, term)| *sum += term);
        }
        let correlation = |draws: &Vec<u16>| {
            let mut total = [0.0; 6];
            for (&times, sums) in draws.iter().zip(&sums) {
                (0..6).for_each(|term| total[term] += f64::from(times) * sums[term]);
            }
            let [n, x, y, xx, xy, yy] = total;
            (xy - x * y / n) / ((xx - x * x / n) * (yy - y * y / n)).sqrt()
        };
        let mut resampled: Vec<f64> =
            self.draws.iter().map(correlation).filter(|r| r.is_finite()).collect();
        [0.025, 0.975].map(|share| quantile(&mut resampled, share).clamp(-1.0, 1.0))
    }
}
