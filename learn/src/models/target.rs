//! The kinds of variable to predict, and the columns that a model fits for each: its parts.

use std::borrow::Cow;
use std::ops::Range;

use rkyv::{Archive, Deserialize, Serialize};

use crate::stats::mean_and_deviation;

#[derive(Debug, Clone, Copy, PartialEq, Archive, Serialize, Deserialize)]
pub enum Kind {
    Amount,
    /// Degrees round a circle, fitted as their sine and cosine.
    Angle,
    /// The index of one of this many classes, fitted as the probability of each.
    Classes(u32),
}

#[derive(Debug, Clone, Copy)]
pub struct Estimate {
    pub value: f64,
    /// Half the width of its interval; NaN for a class, or if there were too few rows.
    pub radius: f64,
    /// Of a class; otherwise NaN.
    pub probability: f64,
}

impl Estimate {
    pub const NONE: Self = Self { value: f64::NAN, radius: f64::NAN, probability: f64::NAN };
}

/// Where each target's parts lie among those of all.
pub(super) fn spans(kinds: &[Kind]) -> Vec<Range<usize>> {
    let mut end = 0;
    let span = |kind: &Kind| {
        end += kind.parts();
        end - kind.parts()..end
    };
    kinds.iter().map(span).collect()
}

/// Each part's target, and its index among that target's parts.
pub(super) fn all_parts(kinds: &[Kind]) -> Vec<(usize, usize)> {
    kinds
        .iter()
        .enumerate()
        .flat_map(|(target, kind)| (0..kind.parts()).map(move |part| (target, part)))
        .collect()
}

impl Kind {
    pub fn parts(self) -> usize {
        match self {
            Self::Amount => 1,
            Self::Angle => 2,
            Self::Classes(count) => count as usize,
        }
    }

    pub fn is_classes(self) -> bool {
        matches!(self, Self::Classes(_))
    }

    /// One part of a value.
    #[inline]
    pub fn part(self, value: f64, part: usize) -> f64 {
        match self {
            Self::Angle if part == 0 => value.to_radians().sin(),
            Self::Angle => value.to_radians().cos(),
            Self::Classes(_) if !value.is_nan() => f64::from(value == part as f64),
            _ => value,
        }
    }

    /// One part of some values.
    pub fn column(self, values: &[f64], part: usize) -> Cow<'_, [f64]> {
        match self {
            Self::Amount => values.into(),
            _ => values.iter().map(|&value| self.part(value, part)).collect(),
        }
    }

    /// What predictions of the parts stand for.
    #[inline]
    pub fn estimate(self, parts: &[f64], radius: f64) -> Estimate {
        let value = match self {
            Self::Amount => parts[0],
            Self::Angle => parts[0].atan2(parts[1]).to_degrees().rem_euclid(360.0),
            Self::Classes(_) => {
                let best = (0..parts.len())
                    .rev()
                    .max_by(|&a, &b| parts[a].total_cmp(&parts[b]))
                    .unwrap_or(0);
                let total: f64 = parts.iter().map(|part| part.max(0.0)).sum();
                return Estimate {
                    value: best as f64,
                    radius: f64::NAN,
                    probability: parts[best].max(0.0) / total,
                };
            }
        };
        Estimate { value, radius, probability: f64::NAN }
    }

    /// The sum of the squared errors of the predictions of a value's parts.
    #[inline]
    pub fn squared_error(self, parts: &[f64], value: f64) -> f64 {
        parts
            .iter()
            .enumerate()
            .map(|(part, predicted)| (predicted - self.part(value, part)).powi(2))
            .sum()
    }

    /// How far apart two values are.
    #[inline]
    pub fn apart(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Amount => (a - b).abs(),
            Self::Angle => 180.0 - ((a - b).rem_euclid(360.0) - 180.0).abs(),
            Self::Classes(_) => f64::from(a != b),
        }
    }

    /// The mean of the values that are present, or for classes the commonest.
    pub fn mean(self, values: impl Iterator<Item = f64> + Clone) -> f64 {
        let mean = |part| mean_and_deviation(values.clone().map(|value| self.part(value, part))).0;
        let parts = Vec::from_iter((0..self.parts()).map(mean));
        if parts.iter().all(|part| part.is_nan()) {
            f64::NAN
        } else {
            self.estimate(&parts, 0.0).value
        }
    }
}
