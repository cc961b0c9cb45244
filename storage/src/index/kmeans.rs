//! k-means on 16-bit coordinates, so that the search kernels do its work.

use rand::RngExt;
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

use crate::Kernels;
use crate::kernel::Codes;
use crate::vectors::round;

/// The squared distance between two points whose length is a multiple of 16.
#[inline]
pub(super) fn distance2(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0.0; 16];
    for (a, b) in a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0) {
        (0..16).for_each(|lane| sums[lane] += (a[lane] - b[lane]) * (a[lane] - b[lane]));
    }
    let four: [f32; 4] = std::array::from_fn(|lane| {
        (sums[lane] + sums[lane + 4]) + (sums[lane + 8] + sums[lane + 12])
    });
    four.iter().sum()
}

pub(super) fn mean<'a>(points: impl Iterator<Item = &'a [f32]>, stride: usize) -> Vec<f32> {
    let (mut sums, mut count) = (vec![0.0; stride], 0.0);
    for point in points {
        sums.iter_mut().zip(point).for_each(|(sum, &value)| *sum += f64::from(value));
        count += 1.0;
    }
    sums.into_iter().map(|sum| (sum / f64::max(count, 1.0)) as f32).collect()
}

/// Trained centres.
pub(super) struct Centres {
    origin: Vec<f32>,
    scale: f32,
    codes: Vec<i16>,
    /// Half of each centre's squared length.
    halves: Vec<i32>,
    ids: Vec<u32>,
}

impl Centres {
    /// Lloyd's method from randomly chosen points. No point, now or later, may lie further than
    /// `reach` from the mean of these.
    pub fn train(
        points: &[f32],
        stride: usize,
        k: usize,
        rounds: usize,
        reach: Option<f32>,
        rng: &mut Pcg64Mcg,
    ) -> Self {
        let origin = mean(points.chunks(stride), stride);
        let furthest = || {
            points.chunks(stride).map(|point| distance2(point, &origin)).fold(0.0, f32::max).sqrt()
        };
        // Lengths under 2^15 keep dot products within 2^30.
        let scale = 32_000.0 / reach.unwrap_or_else(furthest).max(1e-6);
        let mut this = Self {
            origin,
            scale,
            codes: Vec::new(),
            halves: Vec::new(),
            ids: (0..k as u32).collect(),
        };
        let (count, points) = (points.len() / stride, this.quantise(points));
        let point = |index: usize| &points[index * stride..][..stride];
        // One from each stretch of the input, which is in order of year and place.
        let seeds =
            (0..k).flat_map(|centre| point((centre * count + rng.random_range(0..count)) / k));
        this.set(seeds.copied().collect());
        for _ in 0..rounds {
            let (mut sums, mut sizes) = (vec![0_i64; k * stride], vec![0_i64; k]);
            for (index, centre) in this.nearest_codes(&points).into_iter().enumerate() {
                sizes[centre as usize] += 1;
                let sums = &mut sums[centre as usize * stride..][..stride];
                sums.iter_mut()
                    .zip(point(index))
                    .for_each(|(sum, &value)| *sum += i64::from(value));
            }
            let mut codes = Vec::with_capacity(k * stride);
            for (sums, size) in sums.chunks(stride).zip(sizes) {
                match size {
                    0 => codes.extend(point(rng.random_range(0..count))),
                    _ => {
                        codes.extend(sums.iter().map(|&sum| round(sum as f32 / size as f32) as i16))
                    }
                }
            }
            this.set(codes);
        }
        this
    }

    fn set(&mut self, codes: Vec<i16>) {
        let half =
            |centre: &[i16]| centre.iter().map(|&value| i32::from(value).pow(2)).sum::<i32>() / 2;
        self.halves = codes.chunks(self.origin.len()).map(half).collect();
        self.codes = codes;
    }

    fn quantise(&self, points: &[f32]) -> Vec<i16> {
        let mut codes = Vec::with_capacity(points.len());
        for point in points.chunks(self.origin.len()) {
            codes.extend(
                point
                    .iter()
                    .zip(&self.origin)
                    .map(|(value, origin)| round((value - origin) * self.scale) as i16),
            );
        }
        codes
    }

    /// Each point's nearest centre.
    pub fn nearest(&self, points: &[f32]) -> Vec<u32> {
        self.nearest_codes(&self.quantise(points))
    }

    fn nearest_codes(&self, points: &[i16]) -> Vec<u32> {
        let kernels = Kernels::best();
        let nearest = |dots: &mut Vec<i32>, point: &[i16]| {
            kernels.dots(point, Codes::Wide(&self.codes), &self.ids, dots);
            dots.iter_mut().zip(&self.halves).for_each(|(dot, half)| *dot -= half);
            let top = dots.iter().copied().fold(i32::MIN, i32::max);
            dots.iter().position(|&dot| dot == top).unwrap_or(0) as u32
        };
        points
            .par_chunks(self.origin.len())
            .with_min_len(4096)
            .map_init(|| vec![0; self.ids.len()], nearest)
            .collect()
    }
}

/// For each of `k` clusters that is not empty, the indexes of its points.
pub(super) fn members(labels: &[u32], k: usize) -> Vec<Vec<u32>> {
    let mut clusters = vec![Vec::new(); k];
    labels.iter().zip(0..).for_each(|(&label, index)| clusters[label as usize].push(index));
    clusters.retain(|cluster| !cluster.is_empty());
    clusters
}
