//! The correlation of a handful of pairs.

/// Pearson's r. It is NaN for fewer than three pairs, or if either side does not vary.
pub(crate) fn pearson(pairs: &[(f64, f64)]) -> f64 {
    crate::stats::pearson(pairs.iter().map(|&pair| pair.into()))
}
