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
use super::data::{Embeddings, TargetKind, output_ranges, total_outputs};
use super::estimators::{Linear, Model, OutOfFoldErrors, RowError, likeliest_classes};

/// A model, with the calibration of each target.
#[derive(Archive, Serialize, Deserialize)]
pub struct Fit {
    pub(crate) model: Model,
    calibrations: Vec<Calibration>,
}

/// What is worked out beside the predicted values. Each includes the one before, and takes longer.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Uncertainty {
    #[default]
    None,
    /// The interval, or the probability of the predicted class.
    OfValue,
    /// The probability of each class.
    OfEveryClass,
}

/// A fit's estimates of one target for some rows.
pub struct Estimates {
    pub values: Vec<f64>,
    /// Half the width of every interval; NaN for classes, or if there were too few rows.
    pub radius: f64,
    /// That of each row's class. It is empty for amounts, and unless asked for.
    pub probabilities: Vec<f64>,
    /// Likewise for each row in turn, that of each class. They add up to 1, and are NaN where the
    /// predicted class's is.
    pub of_classes: Vec<f64>,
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

    /// What gives its [`scores`](Self::scores), if they are linear in the axes.
    pub fn linear(&self) -> Option<&Linear> {
        self.model.linear()
    }

    /// For each row in turn, the model's score for each output of each target.
    pub fn scores(&self, kinds: &[TargetKind], embeddings: Embeddings) -> Result<Vec<f64>> {
        self.model.scores(kinds, embeddings)
    }

    /// The estimates of each target that some rows' scores stand for.
    pub fn estimates(
        &self,
        kinds: &[TargetKind],
        mut scores: Vec<f64>,
        wanted: Uncertainty,
    ) -> Vec<Estimates> {
        // A map of one target's classes and how sure they are has a quick way of its own.
        if let (Model::Logistic(_), [kind], Uncertainty::OfValue) = (&self.model, kinds, wanted) {
            let [values, mut probabilities] = likeliest_classes(&scores, kind.outputs());
            for probability in &mut probabilities {
                *probability = self.calibrations[0].probability(*probability, kind.outputs());
            }
            return vec![Estimates {
                values,
                radius: f64::NAN,
                probabilities,
                of_classes: Vec::new(),
            }];
        }

        // The likeliest class has the greatest score, so it is known without the probabilities.
        if wanted > Uncertainty::None {
            self.model.scores_to_outputs(kinds, &mut scores);
        }

        let mut by_target = Vec::with_capacity(kinds.len());
        for (target, range) in output_ranges(kinds).into_iter().enumerate() {
            let rows = scores.chunks_exact(total_outputs(kinds)).map(|row| &row[range.clone()]);
            by_target.push(self.calibrations[target].estimates(kinds[target], rows, wanted));
        }
        by_target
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

    /// A target's estimates, from its outputs for each of some rows.
    fn estimates<'a>(
        self,
        kind: TargetKind,
        rows: impl Iterator<Item = &'a [f64]> + Clone,
        wanted: Uncertainty,
    ) -> Estimates {
        let values = match kind {
            // Alone in its loop, the commonest case is a plain copy.
            TargetKind::Amount => rows.clone().map(|outputs| outputs[0]).collect(),
            _ => rows.clone().map(|outputs| kind.decode(outputs)).collect(),
        };

        let mut probabilities = Vec::new();
        let mut of_classes = Vec::new();
        if kind.is_classes() && wanted > Uncertainty::None {
            for outputs in rows {
                let uncalibrated = kind.estimate(outputs, f64::NAN).probability;
                let probability = self.probability(uncalibrated, outputs.len());
                probabilities.push(probability);
                if wanted == Uncertainty::OfEveryClass {
                    push_probabilities(outputs, probability, &mut of_classes);
                }
            }
        }
        Estimates { values, radius: self.radius(), probabilities, of_classes }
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
            // A classifier has this if it is of format 1, or was fitted without folds.
            Self::Radius(_) => uncalibrated,
            Self::Unknown => f64::NAN,
        }
    }
}
