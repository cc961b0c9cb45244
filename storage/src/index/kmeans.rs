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

/// Centres that a point's search goes through at each step.
const NEIGHBOURS: usize = 24;

/// Trained centres.
pub(super) struct Centres {
    origin: Vec<f32>,
    scale: f32,
    codes: Vec<i16>,
    /// Half of each centre's squared length.
    halves: Vec<i32>,
    /// For each centre, the same number of its nearest, starting with itself.
    neighbours: Vec<u32>,
}

impl Centres {
    /// Lloyd's method from randomly chosen points. Returns the centres, and each point's own. No
    /// point, now or later, may lie further than `reach` from the mean of these.
    pub fn train(
        points: &[f32],
        stride: usize,
        k: usize,
        rounds: usize,
        reach: Option<f32>,
        rng: &mut Pcg64Mcg,
    ) -> (Self, Vec<u32>) {
        let origin = mean(points.chunks(stride), stride);
        let furthest = || {
            points.chunks(stride).map(|point| distance2(point, &origin)).fold(0.0, f32::max).sqrt()
        };
        // Lengths under 2^15 keep dot products within 2^30.
        let scale = 32_000.0 / reach.unwrap_or_else(furthest).max(1e-6);
        let mut this =
            Self { origin, scale, codes: Vec::new(), halves: Vec::new(), neighbours: Vec::new() };
        let (count, points) = (points.len() / stride, this.quantise(points));
        let point = |index: usize| &points[index * stride..][..stride];
        // One from each stretch of the input, which is in order of year and place.
        let seeds =
            (0..k).flat_map(|centre| point((centre * count + rng.random_range(0..count)) / k));
        this.set(seeds.copied().collect());
        let mut labels = this.first_labels(&points);
        for _ in 0..rounds {
            let (mut sums, mut sizes) = (vec![0.0_f32; k * stride], vec![0_u32; k]);
            for (point, &centre) in points.chunks(stride).zip(&labels) {
                sizes[centre as usize] += 1;
                sums[centre as usize * stride..]
                    .iter_mut()
                    .zip(point)
                    .for_each(|(sum, &value)| *sum += f32::from(value));
            }
            let mut codes = Vec::with_capacity(k * stride);
            for (sums, size) in sums.chunks(stride).zip(sizes) {
                match size {
                    0 => codes.extend(point(rng.random_range(0..count))),
                    _ => codes.extend(sums.iter().map(|&sum| round(sum / size as f32) as i16)),
                }
            }
            this.set(codes);
            labels
                .par_iter_mut()
                .zip(points.par_chunks(stride))
                .with_min_len(16_384)
                .for_each(|(label, point)| *label = this.descend(point, *label));
        }
        let labels = this.nearest_codes(&points);
        (this, labels)
    }

    fn set(&mut self, codes: Vec<i16>) {
        let half =
            |centre: &[i16]| centre.iter().map(|&value| i32::from(value).pow(2)).sum::<i32>() / 2;
        self.halves = codes.chunks(self.origin.len()).map(half).collect();
        let all = Vec::from_iter(0..self.halves.len() as u32);
        let (mut dots, mut ranked, kept) =
            (vec![0; all.len()], Vec::new(), NEIGHBOURS.min(all.len()));
        self.neighbours.clear();
        for (own, centre) in (0..).zip(codes.chunks(self.origin.len())) {
            Kernels::best().dots(centre, Codes::Wide(&codes), &all, &mut dots);
            ranked.clear();
            ranked.extend(all.iter().zip(dots.iter().zip(&self.halves)).map(
                |(&id, (dot, half))| {
                    i64::from(if id == own { i32::MIN } else { half - dot }) << 32 | i64::from(id)
                },
            ));
            ranked.select_nth_unstable(kept - 1);
            ranked[..kept].select_nth_unstable(0);
            self.neighbours.extend(ranked[..kept].iter().map(|&key| key as u32));
        }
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

    /// By trying every centre. The few points that a descent leaves in the wrong place do not
    /// matter to training, but would each cost a search dearly.
    fn nearest_codes(&self, points: &[i16]) -> Vec<u32> {
        let all = Vec::from_iter(0..self.halves.len() as u32);
        let (mut dots, mut centre) = (vec![0; all.len()], 0);
        let nearest = |point| {
            Kernels::best().dots(point, Codes::Wide(&self.codes), &all, &mut dots);
            // Few centres beat the last point's, so that this branch is well predicted.
            let mut top = dots[centre] - self.halves[centre];
            for (other, score) in
                dots.iter().zip(&self.halves).map(|(dot, half)| dot - half).enumerate()
            {
                if score > top {
                    std::hint::cold_path();
                    (centre, top) = (other, score);
                }
            }
            centre as u32
        };
        points.chunks(self.origin.len()).map(nearest).collect()
    }

    /// Each point starts from the centre of the one before, which is often beside it on the ground.
    fn first_labels(&self, points: &[i16]) -> Vec<u32> {
        let mut centre = 0;
        let mut next = |point| {
            centre = self.descend(point, centre);
            centre
        };
        points.chunks(self.origin.len()).map(&mut next).collect()
    }

    /// Goes from centre to neighbouring centre for as long as that gets nearer to the point.
    fn descend(&self, point: &[i16], mut centre: u32) -> u32 {
        let (kernels, count) = (Kernels::best(), NEIGHBOURS.min(self.halves.len()));
        let dots = &mut [0; NEIGHBOURS][..count];
        loop {
            let neighbours = &self.neighbours[centre as usize * count..][..count];
            kernels.dots(point, Codes::Wide(&self.codes), neighbours, dots);
            let keys =
                neighbours.iter().zip(&*dots).zip(0..).map(|((&id, dot), place)| {
                    i64::from(self.halves[id as usize] - dot) << 8 | place
                });
            match keys.min().unwrap_or(0) as u8 {
                0 => return centre,
                place => centre = neighbours[usize::from(place)],
            }
        }
    }
}

/// For each of `k` clusters that is not empty, the indexes of its points.
pub(super) fn members(labels: &[u32], k: usize) -> Vec<Vec<u32>> {
    let mut clusters = vec![Vec::new(); k];
    labels.iter().zip(0..).for_each(|(&label, index)| clusters[label as usize].push(index));
    clusters.retain(|cluster| !cluster.is_empty());
    clusters
}
