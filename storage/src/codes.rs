//! Tells AlphaEarth's 8-bit codes from other whole numbers, and decodes them.
//!
//! A code is the signed square root of an axis. So 64 of them decode to a vector of length 1, or
//! somewhat less if they are a mean of pixels. Linear integers at some scales do that too, but the
//! square root also evens out the axes' sizes, which kurtosis measures: it is near 1.5 for codes,
//! and near 2.5 or 3 for the axes themselves.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use crate::lattice_value;

/// The code for no data.
pub const NO_CODE: i8 = -128;

/// How many axes AlphaEarth has.
pub const AXES: usize = 64;

/// Rounding to codes moves a unit vector's length by about 0.002.
const UNIT_TOLERANCE: f32 = 0.015;

/// The decoded lengths of means of pixels, and of pixels that were resampled.
const MEAN_LENGTHS: RangeInclusive<f32> = 0.5..=1.2;

/// The most kurtosis that codes have. A length of just 1 is strong evidence, and excuses more.
const KURTOSIS: f32 = 2.0;
const KURTOSIS_AT_UNIT_LENGTH: f32 = 2.3;

/// Fewer vectors than this say little of how their lengths vary.
const FEWEST_TO_COMPARE: usize = 8;

/// No decoded vector is nearly this long, and no vector of codes is nearly this short.
pub const UNDECODED_LENGTH: f32 = 50.0;

/// What some vectors would be, if they were codes.
#[derive(Clone, Copy, PartialEq)]
pub enum Likeness {
    /// Pixels, of length 1.
    Pixels,
    /// Means of pixels.
    Means,
    /// They are not codes.
    None,
}

/// The value that each code stands for, by its byte, with NaN for no data.
static VALUES: LazyLock<[f32; 256]> = LazyLock::new(|| {
    std::array::from_fn(|byte| match byte as i8 {
        NO_CODE => f32::NAN,
        code => lattice_value(code) as f32,
    })
});

/// Whether a vector has as many axes as AlphaEarth's, and each is a signed byte.
pub fn could_be(vector: &[f32]) -> bool {
    vector.len() == AXES && vector.iter().all(|&axis| is_code(axis))
}

/// Whether a number is a signed byte.
#[inline]
pub fn is_code(axis: f32) -> bool {
    f32::from(axis as i8) == axis
}

/// Decodes codes that are held as floats, in place.
pub fn decode(codes: &mut [f32]) {
    let values = &*VALUES;
    for axis in codes {
        *axis = values[usize::from(*axis as i8 as u8)];
    }
}

/// The values that codes stand for.
pub fn decoded(codes: &[i8]) -> Vec<f32> {
    let values = &*VALUES;
    codes.iter().map(|&code| values[usize::from(code as u8)]).collect()
}

/// How like codes most of some vectors of one file are, taken together.
pub fn likeness(all: &[impl AsRef<[f32]>]) -> Likeness {
    let mut vectors: Vec<&[f32]> = all.iter().map(AsRef::as_ref).filter(|v| could_be(v)).collect();
    if vectors.is_empty() || 2 * vectors.len() < all.len() {
        return Likeness::None;
    }

    // Points in one pixel repeat its vector, which is no further evidence.
    vectors.sort_by_cached_key(|vector| vector.iter().map(|&code| code as i8).collect::<Vec<_>>());
    vectors.dedup();

    let mut stored_lengths = Vec::new();
    let mut decoded_lengths = Vec::new();
    let mut kurtoses = Vec::new();
    for vector in &vectors {
        let present = vector.iter().filter(|&&code| code != f32::from(NO_CODE));
        let squares: f32 = present.clone().map(|code| code * code).sum();
        let fourth_powers: f32 = present.map(|code| (code * code) * (code * code)).sum();
        stored_lengths.push(squares.sqrt());
        decoded_lengths.push(fourth_powers.sqrt() * lattice_value(1) as f32);
        kurtoses.push(AXES as f32 * fourth_powers / (squares * squares).max(1.0));
    }

    // Unit vectors that were only multiplied still have one length as they are stored.
    let is_linear = vectors.len() >= FEWEST_TO_COMPARE
        && 4.0 * relative_spread(&stored_lengths) < relative_spread(&decoded_lengths);
    let has_signs = vectors.iter().any(|vector| vector.iter().any(|&code| code < 0.0));
    if !has_signs {
        return Likeness::None;
    }

    let units = decoded_lengths.iter().filter(|&length| (length - 1.0).abs() < UNIT_TOLERANCE);
    let kurtosis = mean(&kurtoses);
    if 10 * units.count() >= 9 * vectors.len() && kurtosis < KURTOSIS_AT_UNIT_LENGTH {
        Likeness::Pixels
    } else if !is_linear && MEAN_LENGTHS.contains(&mean(&decoded_lengths)) && kurtosis < KURTOSIS {
        Likeness::Means
    } else {
        Likeness::None
    }
}

/// The mean, summed in double precision.
pub fn mean(values: &[f32]) -> f32 {
    let sum: f64 = values.iter().copied().map(f64::from).sum();
    (sum / values.len() as f64) as f32
}

/// The standard deviation, as a share of the mean.
pub fn relative_spread(values: &[f32]) -> f32 {
    let centre = mean(values);
    let squares: Vec<f32> = values.iter().map(|value| (value - centre).powi(2)).collect();
    mean(&squares).sqrt() / centre
}

/// What a query stands for, if it is codes.
///
/// One vector is weak evidence, so the table has the last word: if its own rows were left as
/// whole numbers, the query is too. `any_row` is asked for a row's vector only when that matters.
pub fn decoded_query<E>(
    query: &[f32],
    any_row: impl FnOnce() -> Result<Vec<f32>, E>,
) -> Result<Option<Vec<f32>>, E> {
    if likeness(&[query]) == Likeness::None || length(&any_row()?) > UNDECODED_LENGTH {
        return Ok(None);
    }
    let mut decoded = query.to_vec();
    decode(&mut decoded);
    Ok(Some(decoded))
}

/// The Euclidean length, in several running sums so that it vectorises.
#[inline]
pub fn length(vector: &[f32]) -> f32 {
    let (lanes, rest) = vector.as_chunks::<8>();
    let sums = lanes.iter().fold([0.0; 8], |sums, lane| {
        std::array::from_fn(|index| sums[index] + lane[index] * lane[index])
    });
    (sums.iter().sum::<f32>() + rest.iter().map(|axis| axis * axis).sum::<f32>()).sqrt()
}
