//! Narrow floats as their users wrote them.
//!
//! The float32 nearest to 6.3 is 6.300000190734863, but it prints as 6.3, and that is what people
//! type to find it. So a float32 or a float16 stands for the shortest decimal that rounds to it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Float16Type, Float32Type, Float64Type};
use arrow::error::ArrowError;

use crate::kernel::{extend_mapped, vectorised};

type Half = <Float16Type as ArrowPrimitiveType>::Native;

/// The powers of ten that a double holds exactly.
const POWERS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];

/// The shortest decimal that rounds to a float32, as a double.
#[inline]
pub fn as_written(value: f32) -> f64 {
    let decimal = of_ordinary_size(value);
    if decimal.is_nan() && !value.is_nan() { of_any_size(value) } else { decimal }
}

/// Appends [`as_written`] of each value, several at a time.
pub(crate) fn extend_as_written(out: &mut Vec<f64>, values: &[f32]) {
    let start = out.len();
    out.resize(start + values.len(), 0.0);
    let decimals = &mut out[start..];

    let are_ordinary = vectorised(
        #[inline(always)]
        || {
            let mut are_ordinary = true;
            for (decimal, &value) in decimals.iter_mut().zip(values) {
                *decimal = of_ordinary_size(value);
                are_ordinary &= !decimal.is_nan();
            }
            are_ordinary
        },
    );
    if !are_ordinary {
        for (decimal, &value) in decimals.iter_mut().zip(values) {
            if decimal.is_nan() {
                *decimal = as_written(value);
            }
        }
    }
}

/// Appends doubles that compare with `number` just as the values' decimals do.
pub(crate) fn extend_to_compare(out: &mut Vec<f64>, values: &[f32], number: f64) {
    // Any other float lies on the same side of the number as its decimal does.
    let nearest = number as f32;
    let decimal = as_written(nearest);
    extend_mapped(out, values, move |value| if value == nearest { decimal } else { value.into() });
}

/// What [`shortest`] gives for zero or a float32 from about 1e-6 to 8e6, and NaN for any other.
///
/// The products are exact in that range, so they show which of the two decimals fits before any is
/// divided out. It has no branch and no table, so that a loop over it vectorises.
#[inline(always)]
fn of_ordinary_size(value: f32) -> f64 {
    let spacing = spacing_at(value);
    let coarse_places = places_for(spacing) - 1;
    let factor = |bit: i32| if coarse_places & bit == 0 { 1.0 } else { POWERS[bit as usize] };
    let coarse = (factor(1) * factor(2)) * (factor(4) * factor(8));

    let exact = f64::from(value);
    let miss = (exact * coarse - whole(exact * coarse)).abs();
    let half_spacing = f64::from_bits(((spacing - 1 + 1023) as u64) << 52);
    let power = if miss <= half_spacing * coarse { coarse } else { 10.0 * coarse };
    let decimal = whole(exact * power) / power;

    let fits = (coarse_places as u32 <= 12) & (decimal as f32 == value);
    let otherwise = if value == 0.0 { exact } else { f64::NAN };
    if fits { decimal } else { otherwise }
}

/// The power of two by which a float32's neighbours differ from it.
#[inline(always)]
fn spacing_at(value: f32) -> i32 {
    (value.to_bits() >> 23 & 0xff) as i32 - 150
}

#[inline(never)]
fn of_any_size(value: f32) -> f64 {
    let decimal = shortest(value.into(), spacing_at(value), |decimal| decimal as f32 == value);
    decimal.unwrap_or_else(|| printed(value))
}

/// The slow way, for magnitudes beyond [`POWERS`].
#[cold]
fn printed(value: f32) -> f64 {
    format!("{value:e}").parse().expect("a printed float can be read")
}

fn half_as_written(value: Half) -> f64 {
    let spacing = i32::from(value.to_bits() >> 10 & 0x1f).max(1) - 25;
    let exact = value.to_f64();
    shortest(exact, spacing, |decimal| Half::from_f64(decimal) == value).unwrap_or(exact)
}

/// The shortest decimal that `rounds_back` to a value whose neighbours are `2^spacing` away.
///
/// Decimals that are spaced more widely than the floats have at most one that fits, and with one
/// more place the nearest fits. So only those two need be tried.
fn shortest(value: f64, spacing: i32, rounds_back: impl Fn(f64) -> bool) -> Option<f64> {
    let places = places_for(spacing);
    let candidates = [rounded(value, places - 1)?, rounded(value, places)?];
    candidates.into_iter().find(|&decimal| rounds_back(decimal))
}

/// The fewest decimal places whose steps are no wider than `2^spacing`.
#[inline]
fn places_for(spacing: i32) -> i32 {
    // 1233 / 4096 is log10(2).
    -((spacing * 1233) >> 12)
}

/// The double nearest to a value's decimal of so many places, which may be negative.
fn rounded(value: f64, places: i32) -> Option<f64> {
    let power = *POWERS.get(places.unsigned_abs() as usize)?;
    Some(if places >= 0 { whole(value * power) / power } else { whole(value / power) * power })
}

/// The nearest whole number.
#[inline]
fn whole(number: f64) -> f64 {
    // Adding this leaves no bits for a fraction, which is quicker than a call to `round`.
    const SHIFT: f64 = (3_u64 << 51) as f64;
    number + SHIFT - SHIFT
}

/// Arrow's `cast`, except that narrow floats become doubles [as written](as_written).
pub fn cast_as_written(array: &dyn Array, to: &DataType) -> Result<ArrayRef, ArrowError> {
    match (array.data_type(), to) {
        (DataType::Float32, DataType::Float64) => {
            let mut decimals = Vec::new();
            extend_as_written(&mut decimals, array.as_primitive::<Float32Type>().values());
            Ok(Arc::new(Float64Array::new(decimals.into(), array.nulls().cloned())))
        }
        (DataType::Float16, DataType::Float64) => {
            let halves = array.as_primitive::<Float16Type>();
            Ok(Arc::new(halves.unary::<_, Float64Type>(half_as_written)))
        }
        (DataType::Dictionary(_, values), DataType::Float64) => {
            cast_as_written(&arrow::compute::cast(array, values)?, to)
        }
        _ => arrow::compute::cast(array, to),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The digits of a number's shortest decimal.
    fn digits(number: impl std::fmt::LowerExp) -> usize {
        let text = format!("{number:e}");
        text.chars().take_while(|&letter| letter != 'e').filter(char::is_ascii_digit).count()
    }

    #[test]
    fn a_float32_is_its_shortest_decimal() {
        let powers_of_two = (1..255).map(|exponent| exponent << 23);
        for bits in (0..0x7f80_0000_u32).step_by(4099).chain(powers_of_two) {
            let value = f32::from_bits(bits);
            let decimal = as_written(value);
            assert_eq!(decimal as f32, value);
            assert_eq!(as_written(-value), -decimal);
            // Halfway between two decimals, either will do.
            let error = |decimal: f64| (decimal - f64::from(value)).abs();
            assert!(error(decimal) <= 1.000001 * error(printed(value)), "{value:e}");
            assert_eq!(digits(decimal), digits(value), "{value:e}");
        }
        assert_eq!(as_written(f32::INFINITY), f64::INFINITY);
        assert!(as_written(f32::NAN).is_nan());
    }

    #[test]
    fn a_float16_gives_back_any_three_digits() {
        for exponent in -6..=1 {
            for number in 100..1000 {
                let typed: f64 = format!("{number}e{exponent}").parse().unwrap();
                assert_eq!(half_as_written(Half::from_f64(typed)), typed);
            }
        }
    }
}
