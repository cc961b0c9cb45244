//! Judges whether a vector can be stored, in rasters and tables alike.
//!
//! A vector is absent if it is all missing, or is a fill such as -9999 throughout. It is faulty if
//! it is partly missing, infinite or all zeros. Its file's [`encoding`] applies these rules, and
//! turns the stored numbers into axes.

pub(super) mod encoding;

use std::ops::RangeInclusive;

use landql_core::words::axis_name;
use landql_storage::codes::{self, length};

use super::nodata::sentinel::is_conventional;

/// A vector of fewer axes than this may have any shape by chance, or because it was typed.
const FEWEST_TO_TELL: usize = 8;

/// No one types this many numbers for an example.
const TOO_MANY_TO_TYPE: usize = 32;

/// A marker for a missing axis is one of the usual numbers, outside this range.
const NO_MARKERS: RangeInclusive<f32> = -998.0..=9998.0;

/// What a vector turns out to be.
pub(crate) enum Verdict {
    /// The row has no vector, which is no fault.
    Absent,
    Sound {
        /// Whether it was AlphaEarth's codes.
        decoded: bool,
    },
    /// The axis at fault, and why.
    Faulty(usize, String),
}

/// Whether a vector is one number on every axis, as programs write where they have no data.
/// `markers` are numbers that are known to mean that, however few the axes are.
#[inline]
pub(super) fn is_fill(vector: &[f32], markers: &[f32]) -> bool {
    let first = vector[0];
    // A small positive number throughout is how examples are made up. Only a whole one, as in
    // `unmask(1)`, is anyone's filling.
    let could_be_fill = if first > 0.0 && first < 99.0 {
        vector.len() >= TOO_MANY_TO_TYPE && first.fract() == 0.0
    } else {
        vector.len() >= FEWEST_TO_TELL
    };

    let could_be_fill = could_be_fill || markers.contains(&first);
    could_be_fill && vector.iter().all(|&axis| axis == first)
}

/// Whether a vector, as it is stored, is fit to show how its file is encoded.
pub(super) fn has_data(vector: &[f32], markers: &[f32]) -> bool {
    !is_fill(vector, markers)
        && vector.iter().all(|axis| axis.is_finite())
        && marker(vector).is_none()
}

/// The number, such as -9999, that stands for a missing axis in a vector. It dwarfs the others,
/// since among 16-bit integers it can be an axis like any other.
#[inline]
fn marker(vector: &[f32]) -> Option<f32> {
    if length(vector) <= -NO_MARKERS.start() {
        return None;
    }

    let largest = vector.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs()))?;
    let dwarfs = |&axis: &f32| axis == largest || axis.abs() < largest.abs() / 10.0;
    let is_marker = !NO_MARKERS.contains(&largest)
        && vector.iter().all(dwarfs)
        && is_conventional(largest.into());
    is_marker.then_some(largest)
}

/// Makes NaN of the axes that are marked as missing.
#[inline]
fn blank_markers(vector: &mut [f32]) {
    let Some(marker) = marker(vector) else { return };
    for axis in vector.iter_mut().filter(|axis| **axis == marker) {
        *axis = f32::NAN;
    }
}

/// Why a vector cannot be stored, if it cannot.
fn find_flaw(vector: &[f32]) -> Option<Verdict> {
    // Nearly every vector passes this one test.
    if length(vector).is_normal() {
        return None;
    }

    let missing = vector.iter().filter(|axis| axis.is_nan()).count();
    if missing == vector.len() {
        return Some(Verdict::Absent);
    }
    if let Some(axis) = vector.iter().position(|axis| !axis.is_finite()) {
        let why = if vector[axis].is_nan() {
            let first = axis_name(axis);
            format!("the vector lacks {missing} of its {} axes, from {first} on", vector.len())
        } else {
            "the vector has an infinite axis".into()
        };
        return Some(Verdict::Faulty(axis, why));
    }

    // The length of a sound vector may still overflow or underflow.
    let is_zero = !vector.iter().any(|axis| axis.is_normal());
    is_zero.then(|| Verdict::Faulty(0, "the vector is all zeros, so it has no direction".into()))
}

/// The fault of a vector that is among codes, but is neither codes nor decoded already.
fn find_stray(vector: &[f32]) -> Option<Verdict> {
    let axis = vector.iter().position(|&axis| !codes::is_code(axis))?;
    (length(vector) > codes::UNDECODED_LENGTH).then(|| {
        let number = vector[axis];
        let why = format!("{number} is not one of the 8-bit codes that the other vectors are");
        Verdict::Faulty(axis, why)
    })
}
