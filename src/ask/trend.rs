//! The correlation of a handful of pairs.

/// Pearson's r. It is NaN for fewer than three pairs, or if either side does not vary.
pub(crate) fn pearson(pairs: &[(f64, f64)]) -> f64 {
    let mean = |part: &dyn Fn(&(f64, f64)) -> f64| {
        pairs.iter().map(part).sum::<f64>() / pairs.len() as f64
    };
    if pairs.len() < 3
        || pairs.iter().all(|it| it.0 == pairs[0].0)
        || pairs.iter().all(|it| it.1 == pairs[0].1)
    {
        return f64::NAN;
    }
    let (x, y) = (mean(&|pair| pair.0), mean(&|pair| pair.1));
    let spread = mean(&|pair| (pair.0 - x).powi(2)) * mean(&|pair| (pair.1 - y).powi(2));
    mean(&|pair| (pair.0 - x) * (pair.1 - y)) / spread.sqrt()
}
