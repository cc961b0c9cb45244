//! Sums, means and quantiles of plain slices, and an integer hash. They need only `std`.

use std::cmp::Ordering;

/// A sum is split among this many running sums. Floating-point addition is not associative, so the
/// compiler may not vectorise a single one.
const LANES: usize = 8;

/// Hashes a number. Stored models depend on it, so it must never change.
#[inline]
pub fn mix(number: u64) -> u64 {
    let once = (number ^ number >> 31).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let twice = (once ^ once >> 29).wrapping_mul(0xd6e8_feb8_6659_fd93);
    twice ^ twice >> 32
}

/// The value below which a share of the values lie, by linear interpolation; NaN if there are none.
/// It reorders the values.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
    let position = share * last as f64;

    // Only the two values on either side of the position are needed, and not a full sort.
    let (_, &mut below, higher) = values.select_nth_unstable_by(position as usize, f64::total_cmp);
    match higher.iter().copied().reduce(f64::min) {
        Some(above) if position.fract() > 0.0 && above != below => {
            below + (above - below) * position.fract()
        }
        _ => below,
    }
}

/// The mean and the population standard deviation of the values that are present.
pub fn mean_and_deviation(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let present = values.filter(|value| !value.is_nan());
    let count = present.clone().count() as f64;

    // Summing differences from the first value gives a constant back exactly.
    let first = present.clone().next().unwrap_or(f64::NAN);
    let mean = first + present.clone().map(|value| value - first).sum::<f64>() / count;

    let variance = present.map(|value| (value - mean).powi(2)).sum::<f64>() / count;
    (mean, variance.sqrt())
}

/// [`mean_and_deviation`] of a slice, several times faster where nothing is missing.
pub fn spread(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let first = values.first().copied().unwrap_or(f64::NAN);
    let mean = first + sum(values, |value| value - first) / count;
    if mean.is_nan() {
        return mean_and_deviation(values.iter().copied());
    }

    let variance = sum(values, |value| (value - mean) * (value - mean)) / count;
    (mean, variance.sqrt())
}

/// The sum of `term(value)` over the values.
#[inline]
pub fn sum(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for chunk in chunks {
        for lane in 0..LANES {
            sums[lane] += term(chunk[lane]);
        }
    }
    sums.iter().copied().chain(rest.iter().map(|&value| term(value))).sum()
}

/// The dot product of two slices of the same length.
#[inline(always)]
pub fn dot<T: Copy + Into<f64>>(a: &[T], b: &[f64]) -> f64 {
    let (a_chunks, a_rest) = a.as_chunks::<LANES>();
    let (b_chunks, b_rest) = b.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..LANES {
            sums[lane] += a[lane].into() * b[lane];
        }
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(&a, b)| a.into() * b).sum::<f64>()
}

/// Orders by absolute value, with the largest first and NaN last.
#[inline]
pub fn by_magnitude(a: f64, b: f64) -> Ordering {
    // `max` turns NaN into -1, which is below every absolute value.
    b.abs().max(-1.0).total_cmp(&a.abs().max(-1.0))
}
