//! The numbers that are written for no data by convention, and how suspect each one is.

/// How readily a number is taken for a sentinel.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Suspicion {
    /// A type's limit or a format's fill value, which nothing measures by chance.
    Strong,
    /// Minus three or more nines, and the codes that surveys use beside those.
    Fair,
    /// Also a likely price, count or code.
    Weak,
}

/// The numbers that programs and agencies write for no data.
const CONVENTIONS: [(Suspicion, &[f64]); 5] = [
    // The limits of integers. netCDF fills with one above the lowest.
    (
        Suspicion::Strong,
        &[
            -32_768.0,
            -32_767.0,
            32_767.0,
            65_535.0,
            -2_147_483_648.0,
            -2_147_483_647.0,
            2_147_483_647.0,
            4_294_967_295.0,
            i64::MIN as f64,
        ],
    ),
    // The limits of floats, and the fill values of netCDF, CMIP, GRIB, GrADS, Ferret and Surfer.
    (
        Suspicion::Strong,
        &[
            f32::MIN as f64,
            f32::MAX as f64,
            f64::MIN,
            f64::MAX,
            9.969_21e36,
            -9.969_21e36,
            1e20,
            -1e20,
            9.999e20,
            1e30,
            -1e30,
            -9.99e8,
            -1e34,
            1e35,
            1e36,
            1.701_41e38,
        ],
    ),
    // The US Census Bureau's codes for an estimate that it cannot give.
    (
        Suspicion::Strong,
        &[-222_222_222.0, -333_333_333.0, -555_555_555.0, -666_666_666.0, -888_888_888.0],
    ),
    (
        Suspicion::Fair,
        &[
            -999.0,
            -999.9,
            -999.99,
            -7_777.0,
            -8_888.0,
            -9_999.0,
            -9_999.9,
            -9_999.99,
            -99_999.0,
            -999_999.0,
            -9_999_999.0,
            -99_999_999.0,
            -999_999_999.0,
        ],
    ),
    (Suspicion::Weak, &[-99.0, -99.9, -99.99, 999.0, 999.9, 9_999.0, 9_999.9, 99_999.0, 999_999.0]),
];

/// No convention is nearer to zero than this.
const SMALLEST: f64 = 99.0;

/// A convention this large is written to as few as three digits, as in -3.4e38.
pub(super) const ROUNDED_FROM: f64 = 1e18;

/// Whether a value is this number, as a 32-bit or a 64-bit float would hold it.
pub(crate) fn is_same(value: f64, number: f64) -> bool {
    value == number || value == f64::from(number as f32)
}

/// The convention that a value follows, if any.
pub(super) fn convention_of(value: f64) -> Option<(f64, Suspicion)> {
    if value.abs() < SMALLEST {
        return None;
    }

    let is_rounded =
        |number: f64| number.abs() >= ROUNDED_FROM && (value / number - 1.0).abs() < 5e-3;
    let single = value as f32;
    let is_same_single = |number: f64| single.is_finite() && single == number as f32;

    // An exact match comes first, as neighbouring conventions may round to one 32-bit float.
    let mut near = None;
    for (suspicion, numbers) in CONVENTIONS {
        for &number in numbers {
            if value == number {
                return Some((number, suspicion));
            }
            if is_same_single(number) || is_rounded(number) {
                near = near.or(Some((number, suspicion)));
            }
        }
    }
    near
}

/// Whether a value is one of those that are written for no data.
pub(crate) fn is_conventional(value: f64) -> bool {
    convention_of(value).is_some()
}

/// Whether a value is a convention that could be no coordinate in degrees, nor a code.
pub(crate) fn is_fill(value: f64) -> bool {
    convention_of(value).is_some_and(|(_, suspicion)| suspicion != Suspicion::Weak)
}
