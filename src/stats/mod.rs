//! Statistics on plain arrays, in which NaN is a missing value.

mod bootstrap;
mod correlate;
mod moments;
mod rank;

pub(crate) use self::correlate::{Correlation, Correlator, by_gaps};
pub(crate) use self::moments::{Components, Moments, eigen};

/// The value below which a share of the values lie, interpolated; NaN if there are none.
pub(crate) fn quantile(values: &mut [f64], share: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
    let place = share * last as f64;
    let (_, &mut below, rest) = values.select_nth_unstable_by(place as usize, f64::total_cmp);
    match rest.iter().copied().reduce(f64::min) {
        Some(above) if place.fract() > 0.0 && above != below => {
            below + (above - below) * place.fract()
        }
        _ => below,
    }
}

/// The percentage of the values that are below one, counting half of those equal to it.
pub(crate) fn percentile(values: &[f64], of: f64) -> f64 {
    let present = values.iter().filter(|value| !value.is_nan());
    let below: f64 = present
        .clone()
        .filter_map(|value| of.partial_cmp(value))
        .map(|order| f64::from(order as i8 + 1) / 2.0)
        .sum();
    if of.is_nan() { f64::NAN } else { 100.0 * below / present.count() as f64 }
}

/// The mean and the standard deviation of the values that are present.
pub(crate) fn mean_and_deviation(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let present = values.filter(|value| !value.is_nan());
    let count = present.clone().count() as f64;
    // Summing differences from the first value gives a constant back exactly.
    let first = present.clone().next().unwrap_or(f64::NAN);
    let mean = first + present.clone().map(|value| value - first).sum::<f64>() / count;
    (mean, (present.map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt())
}

/// A dot product in several running sums, so that it vectorises.
pub(crate) fn dot<T: Copy + Into<f64>>(a: &[T], b: &[f64]) -> f64 {
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        (0..8).for_each(|lane| sums[lane] += a[lane].into() * b[lane]);
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(&a, b)| a.into() * b).sum::<f64>()
}
