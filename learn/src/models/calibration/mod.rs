//! Learns how far to trust a model from its out-of-fold errors.
//!
//! An amount or an angle gets a prediction interval, by split conformal prediction (`conformal`). A
//! class gets the probability that it is right, by Platt scaling (`platt`), and the other classes
//! share the rest (`classes`).

mod classes;
mod conformal;
mod platt;

use landql_core::Result;
use rkyv::{Archive, Deserialize, Serialize};

use self::classes::push_probabilities;
use self::conformal::conformal_radius;
use self::platt::PlattScaling;
use super::data::{Embeddings, Estimate, TargetKind, output_ranges, total_outputs};
use super::estimators::{Model, OutOfFoldErrors, RowError};

/// A model, with the calibration of each target.
#[derive(Archive, Serialize, Deserialize)]
pub struct Fit {
    pub(crate) model: Model,
    calibrations: Vec<Calibration>,
}

impl Fit {
    pub(crate) fn calibrated(model: Model, kinds: &[TargetKind], errors: OutOfFoldErrors) -> Self {
        let targets = kinds.iter().zip(errors.by_target);
        let calibrations = targets.map(|(&kind, errors)| Calibration::new(kind, errors)).collect();
        Self { model, calibrations }
    }

    /// With the radius of each target's interval, and the model's own probabilities.
    pub fn with_radii(model: Model, radii: &[f64]) -> Self {
        Self { model, calibrations: radii.iter().copied().map(Calibration::Radius).collect() }
    }

    /// What `USING` calls its model.
    pub fn model_name(&self) -> &'static str {
        self.model.name()
    }

    /// Half the width of a target's intervals; NaN if it has none.
    pub(crate) fn radius(&self, target: usize) -> f64 {
        self.calibrations[target].radius()
    }

    /// Its [`estimates`](Self::estimates) without intervals or probabilities, which is quicker.
    pub fn bare_estimates(
        &self,
        kinds: &[TargetKind],
        embeddings: Embeddings,
    ) -> Result<Vec<Estimate>> {
        let ranges = output_ranges(kinds);
        let mut estimates = Vec::with_capacity(embeddings.count() * kinds.len());
        for row in self.model.predict(kinds, embeddings)?.chunks(total_outputs(kinds).max(1)) {
            for (kind, range) in kinds.iter().zip(&ranges) {
                let value = kind.decode(&row[range.clone()]);
                estimates.push(Estimate { value, ..Estimate::NONE });
            }
        }
        Ok(estimates)
    }

    /// For each row in turn, its estimate of each target.
    pub fn estimates(&self, kinds: &[TargetKind], embeddings: Embeddings) -> Result<Vec<Estimate>> {
        Ok(self.estimates_of(kinds, &self.model.predict(kinds, embeddings)?))
    }

    /// The same, and second, for each row in turn, the probability of each class of each target
    /// that has classes. Those of a target add up to 1, and the greatest is that of its estimate.
    /// They are NaN where that is.
    pub fn estimates_and_probabilities(
        &self,
        kinds: &[TargetKind],
        embeddings: Embeddings,
    ) -> Result<(Vec<Estimate>, Vec<f32>)> {
        let predictions = self.model.predict(kinds, embeddings)?;
        let estimates = self.estimates_of(kinds, &predictions);
        let ranges = output_ranges(kinds);

        let mut probabilities = Vec::with_capacity(predictions.len());
        let rows = predictions.chunks(total_outputs(kinds).max(1));
        for (row, estimates) in rows.zip(estimates.chunks(kinds.len().max(1))) {
            for ((kind, range), estimate) in kinds.iter().zip(&ranges).zip(estimates) {
                if kind.is_classes() {
                    let outputs = &row[range.clone()];
                    push_probabilities(outputs, estimate.probability, &mut probabilities);
                }
            }
        }
        Ok((estimates, probabilities))
    }

    /// The estimates that the model's outputs for some rows stand for.
    fn estimates_of(&self, kinds: &[TargetKind], predictions: &[f64]) -> Vec<Estimate> {
        let ranges = output_ranges(kinds);
        let rows = predictions.chunks(total_outputs(kinds).max(1));

        let mut estimates = Vec::with_capacity(rows.len() * kinds.len());
        for row in rows {
            for ((kind, range), calibration) in kinds.iter().zip(&ranges).zip(&self.calibrations) {
                let mut estimate = kind.estimate(&row[range.clone()], calibration.radius());
                estimate.probability =
                    calibration.probability(estimate.probability, kind.outputs());
                estimates.push(estimate);
            }
        }
        estimates
    }
}

/// What the out-of-fold errors say of one target's predictions.
#[derive(Clone, Copy, Archive, Serialize, Deserialize)]
enum Calibration {
    /// Half the width of an amount's interval; NaN if there were too few errors.
    Radius(f64),
    /// A class's [`PlattScaling`].
    Platt { slope: f64, intercept: f64 },
    /// With no rows tested, nothing is known of a class's probability.
    Unknown,
}

impl Calibration {
    fn new(kind: TargetKind, errors: Vec<RowError>) -> Self {
        match kind {
            TargetKind::Classes(_) if errors.is_empty() => Self::Unknown,
            TargetKind::Classes(classes) => {
                let PlattScaling { slope, intercept } = PlattScaling::fit(&errors, classes);
                Self::Platt { slope, intercept }
            }
            TargetKind::Amount | TargetKind::Angle => Self::Radius(conformal_radius(errors)),
        }
    }

    fn radius(self) -> f64 {
        if let Self::Radius(radius) = self { radius } else { f64::NAN }
    }

    /// The chance that the likeliest of some classes is right, given what the model says it is.
    fn probability(self, uncalibrated: f64, classes: usize) -> f64 {
        match self {
            Self::Platt { slope, intercept } => {
                let chance = 1.0 / classes as f64;
                PlattScaling { slope, intercept }.apply(uncalibrated).max(chance)
            }
            // A classifier of format 1 has this.
            Self::Radius(_) => uncalibrated,
            Self::Unknown => f64::NAN,
        }
    }
}
