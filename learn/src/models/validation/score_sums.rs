//! The running sums from which one target's scores are made. Those of two sets of rows merge into
//! those of both, so rows can be scored a piece or a shard at a time.

use std::collections::BTreeMap;

use rkyv::{Archive, Deserialize, Serialize};

use super::confusion::Confusion;
use crate::models::data::TargetKind;
use crate::stats::{Moments, spread, sum};

#[derive(Clone, Archive, Serialize, Deserialize)]
pub(super) struct TargetSums {
    /// The rows that have a measurement.
    pub n: f64,
    /// Of each output's measurements. Empty for classes.
    variances: Vec<RunningVariance>,
    /// The residual sum of squares of the outputs.
    output_squared_error: f64,
    /// The same in the target's own units, which differs for angles. For classes, the mistakes.
    pub squared_error: f64,
    /// The sums of the errors' sizes, and of the predictions less the measurements. 0 for classes.
    pub absolute_error: f64,
    pub signed_error: f64,
    /// The rows whose interval holds the measurement; NaN if any had no interval.
    pub covered: f64,
    /// Empty for amounts and angles.
    pub confusion: Confusion,
    /// For each unit, or pool of units: the Gram matrix of the predictions, the measurements and
    /// the controls.
    pub moments_by_unit: BTreeMap<u64, Moments>,
}

#[derive(Clone, Copy, Default, Archive, Serialize, Deserialize)]
struct RunningVariance {
    count: f64,
    mean: f64,
    /// The sum of squared deviations from the mean.
    squares: f64,
}

impl RunningVariance {
    /// By the parallel formula of Chan, Golub and LeVeque.
    fn merge(&mut self, other: Self) {
        if other.count > 0.0 {
            let share = other.count / (self.count + other.count);
            let difference = other.mean - self.mean;
            self.squares += other.squares + difference * difference * self.count * share;
            self.count += other.count;
            self.mean += difference * share;
        }
    }
}

/// R² of a target, given each row's predicted outputs; NaN if the measurements are constant.
pub(super) fn r2<'a>(
    kind: TargetKind,
    predictions: impl Iterator<Item = &'a [f64]>,
    measured: &[f64],
) -> f64 {
    let mut sums = TargetSums::new(kind);
    sums.add(kind, &predictions.collect::<Vec<_>>(), measured, f64::NAN);
    sums.r2()
}

/// A prediction less its measurement: for angles the shorter way round, and for classes 1 if they
/// differ.
#[inline]
fn signed_error(kind: TargetKind, predicted: f64, measured: f64) -> f64 {
    match kind {
        TargetKind::Amount => predicted - measured,
        TargetKind::Angle => (predicted - measured + 180.0).rem_euclid(360.0) - 180.0,
        TargetKind::Classes(_) => kind.apart(predicted, measured),
    }
}

impl TargetSums {
    pub fn new(kind: TargetKind) -> Self {
        let outputs = if kind.is_classes() { 0 } else { kind.outputs() };
        Self {
            n: 0.0,
            variances: vec![RunningVariance::default(); outputs],
            output_squared_error: 0.0,
            squared_error: 0.0,
            absolute_error: 0.0,
            signed_error: 0.0,
            covered: 0.0,
            confusion: Confusion::default(),
            moments_by_unit: BTreeMap::new(),
        }
    }

    /// Adds some rows, given each one's predicted outputs, and returns their predicted values.
    pub fn add(
        &mut self,
        kind: TargetKind,
        predictions: &[&[f64]],
        measured: &[f64],
        radius: f64,
    ) -> Vec<f64> {
        let predicted: Vec<f64> = predictions.iter().map(|outputs| kind.decode(outputs)).collect();
        let all_pairs = || predicted.iter().zip(measured);
        let measured_pairs = || all_pairs().filter(|(_, value)| !value.is_nan());

        // A sum finds a NaN quickly, and with none the errors need no filter and vectorise.
        let error = |(&predicted, &value): (&f64, &f64)| signed_error(kind, predicted, value);
        let errors: Vec<f64> = if sum(measured, |value| value).is_nan() {
            measured_pairs().map(error).collect()
        } else {
            all_pairs().map(error).collect()
        };
        if errors.is_empty() {
            return predicted;
        }
        let count = errors.len() as f64;
        let squared_error = sum(&errors, |error| error * error);

        if kind.is_classes() {
            for (&predicted, &value) in measured_pairs() {
                self.confusion.add(value as usize, predicted as usize, 1);
            }
        } else {
            self.absolute_error += sum(&errors, f64::abs);
            self.signed_error += sum(&errors, |error| error);
        }

        for (output, variance) in self.variances.iter_mut().enumerate() {
            let encoded = kind.encode_column(measured, output);
            let (mean, deviation) = spread(&encoded);
            variance.merge(RunningVariance { count, mean, squares: count * deviation * deviation });

            self.output_squared_error += if kind == TargetKind::Amount {
                squared_error
            } else {
                let pairs = predictions.iter().zip(&*encoded).filter(|(_, value)| !value.is_nan());
                pairs.map(|(outputs, value)| (outputs[output] - value).powi(2)).sum()
            };
        }

        self.covered += if radius.is_nan() {
            f64::NAN
        } else {
            sum(&errors, |error| f64::from(error.abs() <= radius))
        };
        self.n += count;
        self.squared_error += squared_error;
        predicted
    }

    pub fn merge(&mut self, other: &Self) {
        self.n += other.n;
        self.output_squared_error += other.output_squared_error;
        self.squared_error += other.squared_error;
        self.absolute_error += other.absolute_error;
        self.signed_error += other.signed_error;
        self.covered += other.covered;
        for (variance, &other) in self.variances.iter_mut().zip(&other.variances) {
            variance.merge(other);
        }
        self.confusion.merge(&other.confusion);

        for (&unit, moments) in &other.moments_by_unit {
            // Resampling needs all the units to have one origin.
            let origin = self.moments_by_unit.values().next().unwrap_or(moments).origin.clone();
            self.moments_by_unit.entry(unit).or_insert_with(|| Moments::new(origin)).merge(moments);
        }
    }

    /// 1 − RSS / TSS, over all the outputs.
    pub fn r2(&self) -> f64 {
        let total_squares: f64 = self.variances.iter().map(|variance| variance.squares).sum();
        if total_squares > 0.0 { 1.0 - self.output_squared_error / total_squares } else { f64::NAN }
    }

    pub fn is_of_classes(&self) -> bool {
        self.variances.is_empty()
    }

    /// R², or for classes the accuracy.
    pub fn skill(&self) -> f64 {
        if self.is_of_classes() { 1.0 - self.squared_error / self.n } else { self.r2() }
    }
}
