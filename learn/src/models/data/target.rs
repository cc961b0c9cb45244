//! The kinds of target, and how each is encoded as the *outputs* that a model fits.
//!
//! An amount is one output, an angle is its sine and cosine, and a class is one-hot. A model of
//! several targets has all their outputs side by side, and its predictions are a row-major matrix
//! with a column for each.

use std::borrow::Cow;
use std::hint::select_unpredictable;
use std::ops::Range;

use rkyv::{Archive, Deserialize, Serialize};

use crate::stats::mean_and_deviation;

/// What sort of variable a target is.
#[derive(Debug, Clone, Copy, PartialEq, Archive, Serialize, Deserialize)]
pub enum TargetKind {
    Amount,
    /// Degrees round a circle, fitted as their sine and cosine.
    Angle,
    /// The index of one of this many classes, fitted as the probability of each.
    Classes(u32),
}

/// The prediction of one target for one row.
#[derive(Debug, Clone, Copy)]
pub struct Estimate {
    pub value: f64,
    /// Half the width of its interval; NaN for a class, or if there were too few rows.
    pub radius: f64,
    /// That of the predicted class; otherwise NaN.
    pub probability: f64,
}

impl Estimate {
    pub const NONE: Self = Self { value: f64::NAN, radius: f64::NAN, probability: f64::NAN };
}

/// One of a model's outputs.
#[derive(Clone, Copy)]
pub(crate) struct Output {
    pub target: usize,
    /// Among that target's outputs.
    pub index: usize,
}

/// The outputs of a model of some targets, in order.
pub(crate) fn all_outputs(kinds: &[TargetKind]) -> Vec<Output> {
    let mut outputs = Vec::new();
    for (target, kind) in kinds.iter().enumerate() {
        outputs.extend((0..kind.outputs()).map(|index| Output { target, index }));
    }
    outputs
}

/// How many of those there are.
pub(crate) fn total_outputs(kinds: &[TargetKind]) -> usize {
    kinds.iter().map(|kind| kind.outputs()).sum()
}

/// Where each target's outputs lie among them.
pub(crate) fn output_ranges(kinds: &[TargetKind]) -> Vec<Range<usize>> {
    let mut ranges = Vec::with_capacity(kinds.len());
    let mut start = 0;
    for kind in kinds {
        ranges.push(start..start + kind.outputs());
        start += kind.outputs();
    }
    ranges
}

/// For each row in turn, the outputs of all the targets, given those of each target apart.
pub(crate) fn join_outputs(kinds: &[TargetKind], by_target: Vec<Vec<f64>>) -> Vec<f64> {
    let width = total_outputs(kinds);
    let mut joined = vec![0.0; by_target.iter().map(Vec::len).sum()];
    for (of_target, range) in by_target.iter().zip(output_ranges(kinds)) {
        for (row, outputs) in joined.chunks_mut(width).zip(of_target.chunks(range.len())) {
            row[range.clone()].copy_from_slice(outputs);
        }
    }
    joined
}

/// The index of the largest value, or of the first such if some tie.
#[inline]
pub(crate) fn argmax(values: &[f64]) -> usize {
    // Which is greatest cannot be foreseen, so it is chosen without a branch.
    let mut best = 0;
    let mut greatest = f64::NEG_INFINITY;
    for (index, &value) in values.iter().enumerate() {
        best = select_unpredictable(value > greatest, index, best);
        greatest = if value > greatest { value } else { greatest };
    }
    best
}

/// An output of an angle. If it were inlined, it could be worked out for amounts too, and discarded.
#[inline(never)]
fn sine_or_cosine(degrees: f64, output: usize) -> f64 {
    if output == 0 { degrees.to_radians().sin() } else { degrees.to_radians().cos() }
}

impl TargetKind {
    /// How many outputs encode it.
    #[inline]
    pub(crate) fn outputs(self) -> usize {
        match self {
            Self::Amount => 1,
            Self::Angle => 2,
            Self::Classes(count) => count as usize,
        }
    }

    #[inline]
    pub fn is_classes(self) -> bool {
        matches!(self, Self::Classes(_))
    }

    /// One output of a value. A missing value stays missing.
    #[inline]
    pub(crate) fn encode(self, value: f64, output: usize) -> f64 {
        match self {
            Self::Angle => sine_or_cosine(value, output),
            Self::Classes(_) if !value.is_nan() => f64::from(value == output as f64),
            _ => value,
        }
    }

    /// One output of each of some values.
    pub(crate) fn encode_column(self, values: &[f64], output: usize) -> Cow<'_, [f64]> {
        match self {
            Self::Amount => values.into(),
            _ => values.iter().map(|&value| self.encode(value, output)).collect(),
        }
    }

    /// The value that some predicted outputs stand for.
    #[inline]
    pub(crate) fn decode(self, outputs: &[f64]) -> f64 {
        match self {
            Self::Amount => outputs[0],
            Self::Angle => outputs[0].atan2(outputs[1]).to_degrees().rem_euclid(360.0),
            Self::Classes(_) => argmax(outputs) as f64,
        }
    }

    /// The same with an amount's `radius`, or with the model's own probability of a class.
    #[inline]
    pub(crate) fn estimate(self, outputs: &[f64], radius: f64) -> Estimate {
        if !self.is_classes() {
            return Estimate { value: self.decode(outputs), radius, probability: f64::NAN };
        }

        // The outputs need not add up to 1, and the transformer's may be negative.
        let class = argmax(outputs);
        let total: f64 = outputs.iter().map(|output| output.max(0.0)).sum();
        let probability = outputs[class].max(0.0) / total;
        Estimate { value: class as f64, radius: f64::NAN, probability }
    }

    /// The sum of the squared errors of a value's predicted outputs.
    #[inline]
    pub(crate) fn squared_error(self, outputs: &[f64], value: f64) -> f64 {
        let errors = outputs.iter().enumerate();
        errors.map(|(output, predicted)| (predicted - self.encode(value, output)).powi(2)).sum()
    }

    /// How far apart two values are: for angles the shorter way round, and for classes 1 if they
    /// differ.
    #[inline]
    pub fn apart(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Amount => (a - b).abs(),
            Self::Angle => 180.0 - ((a - b).rem_euclid(360.0) - 180.0).abs(),
            Self::Classes(_) => f64::from(a != b),
        }
    }

    /// The mean of the values that are present: for angles the circular mean, and for classes the
    /// mode.
    pub fn mean(self, values: impl Iterator<Item = f64> + Clone) -> f64 {
        let mean_of = |output| {
            let (mean, _) =
                mean_and_deviation(values.clone().map(|value| self.encode(value, output)));
            mean
        };
        let means: Vec<f64> = (0..self.outputs()).map(mean_of).collect();
        if means.iter().all(|mean| mean.is_nan()) { f64::NAN } else { self.decode(&means) }
    }
}
