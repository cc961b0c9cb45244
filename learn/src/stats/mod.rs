//! Statistics on plain arrays, in which NaN is a missing value.

mod correlate;
mod distribution;
pub mod jackknife;
mod moments;
mod rank;
mod resample;

use arrow::buffer::BooleanBuffer;

pub use self::correlate::{Correlation, Correlator, Resampling, Values};
pub use self::distribution::Distribution;
pub use self::jackknife::{LEAST_UNITS, MANY_UNITS};
pub use self::moments::{Components, Moments, eigen};
pub use self::resample::pool;

/// Which of the values are present.
pub fn present<T: Copy>(values: &[T], is_missing: impl Fn(T) -> bool) -> BooleanBuffer {
    match values.iter().fold(false, |any, &value| any | is_missing(value)) {
        true => BooleanBuffer::collect_bool(values.len(), |row| !is_missing(values[row])),
        false => BooleanBuffer::new_set(values.len()),
    }
}

/// Columns in sets that are present in the same rows: those rows, and the set's members.
pub fn by_gaps<'a>(
    columns: impl Iterator<Item = &'a BooleanBuffer>,
) -> Vec<(&'a BooleanBuffer, Vec<usize>)> {
    let mut sets: Vec<(&BooleanBuffer, Vec<usize>)> = Vec::new();
    for (index, present) in columns.enumerate() {
        match sets.iter_mut().find(|set| set.0 == present) {
            Some(set) => set.1.push(index),
            None => sets.push((present, vec![index])),
        }
    }
    sets
}

/// Two columns, each less its least-squares fit on some controls, over the rows that have them all.
pub fn without_controls(sides: &[Vec<f64>; 2], controls: &[Vec<f64>]) -> [Vec<f64>; 2] {
    let columns = Vec::from_iter(sides.iter().chain(controls));
    let count = sides[0].len();
    let whole = Vec::from_iter(
        (0..count).filter(|&row| columns.iter().all(|column| !column[row].is_nan())),
    );
    let mut sums = Moments::new(
        columns.iter().map(|column| whole.first().map_or(f64::NAN, |&row| column[row])).collect(),
    );
    sums.add_rows(&whole, &[], &columns);
    let basis = sums.basis(2..columns.len());
    [0, 1].map(|side| {
        let left = sums.residual(side, &basis);
        let at = |row: usize| {
            left.as_ref()
                .map_or(f64::NAN, |left| left.at(&sums.origin, |column| columns[column][row]))
        };
        (0..count).map(at).collect()
    })
}

/// Scrambles a number. Stored models depend on it, so it must never change.
pub fn mix(number: u64) -> u64 {
    let once = (number ^ number >> 31).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let twice = (once ^ once >> 29).wrapping_mul(0xd6e8_feb8_6659_fd93);
    twice ^ twice >> 32
}

/// Pearson's r of the pairs that are present; NaN for fewer than three, or a constant side.
pub fn pearson(pairs: impl Iterator<Item = [f64; 2]>) -> f64 {
    let pairs = Vec::from_iter(pairs.filter(|[x, y]| !(x + y).is_nan()));
    let mut sums = Moments::new(pairs.first().unwrap_or(&[0.0; 2]).to_vec());
    sums.add_columns(pairs.len(), |side, rows, out| {
        out.iter_mut().zip(&pairs[rows]).for_each(|(out, pair)| *out = pair[side]);
    });
    Correlation::matrix(&[sums], 1, 1, None)[0][0].r
}

/// The value below which a share of the values lie, interpolated; NaN if there are none.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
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

/// The mean and the standard deviation of the values that are present.
pub fn mean_and_deviation(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let present = values.filter(|value| !value.is_nan());
    let count = present.clone().count() as f64;
    // Summing differences from the first value gives a constant back exactly.
    let first = present.clone().next().unwrap_or(f64::NAN);
    let mean = first + present.clone().map(|value| value - first).sum::<f64>() / count;
    (mean, (present.map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt())
}

/// The same for a slice, several times faster where nothing is missing.
pub fn spread(values: &[f64]) -> (f64, f64) {
    let first = values.first().copied().unwrap_or(f64::NAN);
    let mean = first + sum(values, |value| value - first) / values.len() as f64;
    match mean.is_nan() {
        true => mean_and_deviation(values.iter().copied()),
        false => (
            mean,
            (sum(values, |value| (value - mean) * (value - mean)) / values.len() as f64).sqrt(),
        ),
    }
}

/// A sum of terms in several running sums, so that it vectorises.
pub fn sum(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let (chunks, rest) = values.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for chunk in chunks {
        (0..8).for_each(|lane| sums[lane] += term(chunk[lane]));
    }
    sums.iter().copied().chain(rest.iter().map(|&value| term(value))).sum()
}

/// A dot product in several running sums, so that it vectorises.
pub fn dot<T: Copy + Into<f64>>(a: &[T], b: &[f64]) -> f64 {
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        (0..8).for_each(|lane| sums[lane] += a[lane].into() * b[lane]);
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(&a, b)| a.into() * b).sum::<f64>()
}

/// For sorting with the largest size first, and NaN last.
pub fn by_size(a: f64, b: f64) -> std::cmp::Ordering {
    b.abs().max(-1.0).total_cmp(&a.abs().max(-1.0))
}
