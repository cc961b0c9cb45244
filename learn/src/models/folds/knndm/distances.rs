//! Compares two samples of distances by their empirical distribution functions.

/// The level of the Kolmogorov-Smirnov test.
const SIGNIFICANCE: f64 = 0.05;

/// Kilometres, in ascending order. There is at least one.
pub(super) struct Distances(Vec<f64>);

/// A stretch of distances over which neither of two distribution functions changes.
struct Stretch {
    km: f64,
    /// The first function less the second.
    excess: f64,
}

impl Distances {
    pub fn new(mut km: Vec<f64>) -> Self {
        km.sort_unstable_by(f64::total_cmp);
        Self(km)
    }

    pub fn median(&self) -> f64 {
        let count = self.0.len();
        self.0[(count - 1) / 2].midpoint(self.0[count / 2])
    }

    pub fn mean(&self) -> f64 {
        self.0.iter().sum::<f64>() / self.0.len() as f64
    }

    /// The area between the two distribution functions, in kilometres.
    pub fn wasserstein(&self, other: &Self) -> f64 {
        self.stretches(other).iter().map(|stretch| stretch.km * stretch.excess.abs()).sum()
    }

    /// Whether a one-sided Kolmogorov-Smirnov test finds these the shorter. No more than
    /// `independent` of them count as independent.
    pub fn are_shorter_than(&self, other: &Self, independent: usize) -> bool {
        let excesses = self.stretches(other).into_iter().map(|stretch| stretch.excess);
        let statistic = excesses.fold(0.0, f64::max);

        // By Smirnov's limit, p = exp(−2 D² n m / (n + m)).
        let n = self.0.len().min(independent) as f64;
        let m = other.0.len() as f64;
        (-2.0 * statistic.powi(2) * n * m / (n + m)).exp() < SIGNIFICANCE
    }

    fn stretches(&self, other: &Self) -> Vec<Stretch> {
        let mut steps = [&self.0[..], &other.0].concat();
        steps.sort_by(f64::total_cmp);
        steps.dedup();

        let stretch = |ends: &[f64]| Stretch {
            km: ends[1] - ends[0],
            excess: self.share_up_to(ends[0]) - other.share_up_to(ends[0]),
        };
        steps.windows(2).map(stretch).collect()
    }

    fn share_up_to(&self, km: f64) -> f64 {
        self.0.partition_point(|&other| other <= km) as f64 / self.0.len() as f64
    }
}
