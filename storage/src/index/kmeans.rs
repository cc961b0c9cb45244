//! k-means on 16-bit coordinates, so that the search kernels do its work.
//!
//! The centre `c` nearest to a point `p` is the one with the least `|c|^2 / 2 - p.c`, so only dot
//! products are needed. During training a point does not try every centre. It starts from the one
//! that it had, and steps to neighbouring centres for as long as that gets nearer.

use rand::RngExt;
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

use crate::Kernels;
use crate::kernel::Codes;
use crate::vectors::round;

/// Centres that a point's search goes through at each step.
const NEIGHBOURS: usize = 24;

/// The squared distance between two points whose length is a multiple of 16.
#[inline]
pub(super) fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    // Sixteen separate sums let the loop vectorise, and fix the order of its additions.
    let mut sums = [0.0; 16];
    for (a, b) in a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0) {
        for lane in 0..16 {
            sums[lane] += (a[lane] - b[lane]) * (a[lane] - b[lane]);
        }
    }

    let quarters: [f32; 4] = std::array::from_fn(|lane| {
        (sums[lane] + sums[lane + 4]) + (sums[lane + 8] + sums[lane + 12])
    });
    quarters.iter().sum()
}

/// The mean of points of `stride` axes; zeros if there are none.
pub(super) fn mean<'a>(points: impl Iterator<Item = &'a [f32]>, stride: usize) -> Vec<f32> {
    let mut sums = vec![0.0; stride];
    let mut count = 0.0;
    for point in points {
        for (sum, &value) in sums.iter_mut().zip(point) {
            *sum += f64::from(value);
        }
        count += 1.0;
    }
    sums.into_iter().map(|sum| (sum / f64::max(count, 1.0)) as f32).collect()
}

/// How to cluster.
pub(super) struct KMeansParams {
    /// How many centres.
    pub k: usize,
    pub rounds: usize,
    /// No point, in training or later, may lie further than this from the mean of those in
    /// training. Without it, the distance of the furthest of those is taken.
    pub max_radius: Option<f32>,
}

/// Trained centres.
pub(super) struct Centres {
    /// A point's codes are its difference from `origin`, times `scale`.
    origin: Vec<f32>,
    scale: f32,
    codes: Vec<i16>,
    /// Half of each centre's squared length.
    half_squares: Vec<i32>,
    /// For each centre, the same number of its nearest, starting with itself.
    neighbours: Vec<u32>,
}

impl Centres {
    /// Lloyd's method from randomly chosen points. Returns the centres, and each point's own.
    pub fn train(
        points: &[f32],
        stride: usize,
        params: KMeansParams,
        rng: &mut Pcg64Mcg,
    ) -> (Self, Vec<u32>) {
        let KMeansParams { k, rounds, max_radius } = params;
        let mut centres = Self::scaled_for(points, stride, max_radius);
        let count = points.len() / stride;
        let points = centres.quantise(points);

        // One seed from each stretch of the input, which is in order of year and place.
        let mut seeds = Vec::with_capacity(k * stride);
        for centre in 0..k {
            let index = (centre * count + rng.random_range(0..count)) / k;
            seeds.extend(&points[index * stride..][..stride]);
        }
        centres.move_to(seeds);

        let mut labels = centres.first_labels(&points);
        for _ in 0..rounds {
            centres.move_to(centres.cluster_means(&points, &labels, rng));
            labels
                .par_iter_mut()
                .zip(points.par_chunks(stride))
                .with_min_len(16_384)
                .for_each(|(label, point)| *label = centres.descend(point, *label));
        }

        let labels = centres.nearest_to_codes(&points);
        (centres, labels)
    }

    /// Each point's nearest centre.
    pub fn nearest(&self, points: &[f32]) -> Vec<u32> {
        self.nearest_to_codes(&self.quantise(points))
    }

    /// No centres yet, but an origin and a scale that suit these points.
    fn scaled_for(points: &[f32], stride: usize, max_radius: Option<f32>) -> Self {
        let origin = mean(points.chunks(stride), stride);
        let radius = max_radius.unwrap_or_else(|| {
            let distances = points.chunks(stride).map(|point| squared_distance(point, &origin));
            distances.fold(0.0, f32::max).sqrt()
        });

        // Lengths under 2^15 keep dot products within 2^30.
        let scale = 32_000.0 / radius.max(1e-6);
        Self { origin, scale, codes: Vec::new(), half_squares: Vec::new(), neighbours: Vec::new() }
    }

    fn stride(&self) -> usize {
        self.origin.len()
    }

    fn count(&self) -> usize {
        self.half_squares.len()
    }

    fn quantise(&self, points: &[f32]) -> Vec<i16> {
        let mut codes = Vec::with_capacity(points.len());
        for point in points.chunks(self.stride()) {
            let axes = point.iter().zip(&self.origin);
            codes.extend(axes.map(|(value, origin)| round((value - origin) * self.scale) as i16));
        }
        codes
    }

    /// The mean of each centre's points. A centre that has none starts again from a random point.
    fn cluster_means(&self, points: &[i16], labels: &[u32], rng: &mut Pcg64Mcg) -> Vec<i16> {
        let stride = self.stride();
        let mut sums = vec![0.0_f32; self.count() * stride];
        let mut sizes = vec![0_u32; self.count()];
        for (point, &centre) in points.chunks(stride).zip(labels) {
            sizes[centre as usize] += 1;
            for (sum, &value) in sums[centre as usize * stride..].iter_mut().zip(point) {
                *sum += f32::from(value);
            }
        }

        let mut means = Vec::with_capacity(sums.len());
        for (sums, size) in sums.chunks(stride).zip(sizes) {
            if size == 0 {
                let index = rng.random_range(0..labels.len());
                means.extend(&points[index * stride..][..stride]);
            } else {
                means.extend(sums.iter().map(|&sum| round(sum / size as f32) as i16));
            }
        }
        means
    }

    /// Puts the centres at these codes, and finds each one's neighbours.
    fn move_to(&mut self, codes: Vec<i16>) {
        let half_square =
            |centre: &[i16]| centre.iter().map(|&value| i32::from(value).pow(2)).sum::<i32>() / 2;
        self.half_squares = codes.chunks(self.stride()).map(half_square).collect();

        let ids: Vec<u32> = (0..self.count() as u32).collect();
        let kept = NEIGHBOURS.min(ids.len());
        let mut dots = vec![0; ids.len()];
        let mut keys = Vec::new();
        self.neighbours.clear();
        for (own_id, centre) in (0..).zip(codes.chunks(self.stride())) {
            Kernels::best().dots(centre, Codes::Wide(&codes), &ids, &mut dots);

            // A key orders by distance, and has the id in its low half. The centre itself comes
            // first, even where another is at the same place.
            let others = ids.iter().zip(dots.iter().zip(&self.half_squares));
            keys.clear();
            keys.extend(others.map(|(&id, (dot, half_square))| {
                let distance = if id == own_id { i32::MIN } else { half_square - dot };
                i64::from(distance) << 32 | i64::from(id)
            }));

            keys.select_nth_unstable(kept - 1);
            keys[..kept].select_nth_unstable(0);
            self.neighbours.extend(keys[..kept].iter().map(|&key| key as u32));
        }
        self.codes = codes;
    }

    /// By trying every centre. The few points that a descent leaves in the wrong place do not
    /// matter to training, but would each cost a search dearly.
    fn nearest_to_codes(&self, points: &[i16]) -> Vec<u32> {
        let ids: Vec<u32> = (0..self.count() as u32).collect();
        let mut dots = vec![0; ids.len()];
        let mut labels = Vec::with_capacity(points.len() / self.stride());
        let mut nearest = 0;
        for point in points.chunks(self.stride()) {
            Kernels::best().dots(point, Codes::Wide(&self.codes), &ids, &mut dots);

            // Few centres beat the last point's, so that this branch is well predicted.
            let mut best_score = dots[nearest] - self.half_squares[nearest];
            for (centre, (dot, half_square)) in dots.iter().zip(&self.half_squares).enumerate() {
                let score = dot - half_square;
                if score > best_score {
                    std::hint::cold_path();
                    nearest = centre;
                    best_score = score;
                }
            }
            labels.push(nearest as u32);
        }
        labels
    }

    /// Each point starts from the centre of the one before, which is often beside it on the ground.
    fn first_labels(&self, points: &[i16]) -> Vec<u32> {
        let mut labels = Vec::with_capacity(points.len() / self.stride());
        let mut centre = 0;
        for point in points.chunks(self.stride()) {
            centre = self.descend(point, centre);
            labels.push(centre);
        }
        labels
    }

    /// Goes from centre to neighbouring centre for as long as that gets nearer to the point.
    fn descend(&self, point: &[i16], mut centre: u32) -> u32 {
        let kernels = Kernels::best();
        let count = NEIGHBOURS.min(self.count());
        let dots = &mut [0; NEIGHBOURS][..count];
        loop {
            let neighbours = &self.neighbours[centre as usize * count..][..count];
            kernels.dots(point, Codes::Wide(&self.codes), neighbours, dots);

            // A key's low byte is its place among the neighbours. The centre itself is at place 0,
            // so it wins a tie, and the descent cannot loop.
            let keys = neighbours.iter().zip(&*dots).zip(0..).map(|((&id, dot), place)| {
                i64::from(self.half_squares[id as usize] - dot) << 8 | place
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
    for (&label, index) in labels.iter().zip(0..) {
        clusters[label as usize].push(index);
    }
    clusters.retain(|cluster| !cluster.is_empty());
    clusters
}
