//! Learns how far to trust a model from trials: predictions of rows that it, or its like, did not
//! see. They size the intervals of amounts, and calibrate the probabilities of classes.

use ahash::{AHashMap, AHashSet};
use rkyv::{Archive, Deserialize, Serialize};

use super::logistic::probability;
use super::target::spans;
use super::{Kind, Training};

/// The share of measurements that an interval is meant to hold.
const COVERAGE: f64 = 0.9;

/// A unit counts for at most one part in this many of all the trials. Its rows err alike, so a
/// large one is no more evidence of what the next unit will bring than a small one.
const FULL_WEIGHT_UNITS: f64 = 50.0;

/// For each target, some trials.
pub(super) struct Trials(Vec<Vec<Trial>>);

#[derive(Clone)]
struct Trial {
    /// For a class, 1 if it was wrong.
    error: f64,
    /// What the model gave the class that it chose.
    probability: f64,
    unit: u64,
}

impl Trials {
    pub fn none(kinds: &[Kind]) -> Self {
        Self(vec![Vec::new(); kinds.len()])
    }

    /// Adds the parts of all the targets, as predicted for some rows.
    pub fn add(&mut self, training: &Training, parts: &[f64], rows: &[usize]) {
        let spans = spans(training.kinds);
        let width = spans.last().map_or(1, |last| last.end);
        for (target, span) in spans.iter().enumerate() {
            let own = parts.chunks(width).map(|row| &row[span.clone()]);
            self.add_target(training, target, own, rows);
        }
    }

    /// Adds the parts of one target.
    pub fn add_target<'a>(
        &mut self,
        training: &Training,
        target: usize,
        parts: impl Iterator<Item = &'a [f64]>,
        rows: &[usize],
    ) {
        let kind = training.kinds[target];
        for (parts, &row) in parts.zip(rows) {
            let measured = training.data.columns[target][row];
            if measured.is_nan() {
                continue;
            }
            let estimate = kind.estimate(parts, f64::NAN);
            self.0[target].push(Trial {
                error: kind.apart(estimate.value, measured),
                probability: estimate.probability,
                unit: training.folds.unit(row),
            });
        }
    }

    pub fn calibrations(self, kinds: &[Kind]) -> Vec<Calibration> {
        let calibrate = |(kind, trials): (&Kind, Vec<Trial>)| match kind {
            Kind::Classes(_) if trials.is_empty() => Calibration::Unknown,
            Kind::Classes(classes) => platt_scaling(&trials, *classes),
            _ => Calibration::Radius(conformal_radius(trials)),
        };
        kinds.iter().zip(self.0).map(calibrate).collect()
    }
}

/// What the trials say of one target's predictions.
#[derive(Clone, Copy, Archive, Serialize, Deserialize)]
pub(super) enum Calibration {
    /// Half the width of an amount's interval; NaN if there were too few trials.
    Radius(f64),
    /// A straight line from the log-odds that the model gives its class to those of its being right.
    Platt { slope: f64, intercept: f64 },
    /// Without trials, nothing is known of a class's probability.
    Unknown,
}

impl Calibration {
    pub fn radius(self) -> f64 {
        if let Self::Radius(radius) = self { radius } else { f64::NAN }
    }

    /// The chance that the likeliest of some classes is right, given what the model says it is.
    pub fn probability(self, given: f64, classes: usize) -> f64 {
        match self {
            Self::Platt { slope, intercept } => {
                probability(slope * log_odds(given) + intercept).max(1.0 / classes as f64)
            }
            // A classifier of format 1 has this.
            Self::Radius(_) => given,
            Self::Unknown => f64::NAN,
        }
    }
}

/// A weighted conformal quantile of the errors.
fn conformal_radius(mut trials: Vec<Trial>) -> f64 {
    let count = trials.len() as f64;
    let mut rows_in: AHashMap<u64, f64> = AHashMap::new();
    for trial in &trials {
        *rows_in.entry(trial.unit).or_default() += 1.0;
    }

    // Few rows, or few units, may not have shown the worst yet, so the quantile is higher for them.
    let for_rows = COVERAGE * (count + 1.0) / count;
    let for_units = COVERAGE + (1.0 - COVERAGE) * 8.0 / (rows_in.len() as f64 + 8.0);
    if for_rows > 1.0 {
        return f64::NAN;
    }

    trials.sort_by(|a, b| a.error.total_cmp(&b.error));
    let most_rows = (count / FULL_WEIGHT_UNITS).max(1.0);
    let weights: Vec<f64> =
        trials.iter().map(|trial| (most_rows / rows_in[&trial.unit]).min(1.0)).collect();
    let wanted = for_rows.max(for_units) * weights.iter().sum::<f64>();
    let mut covered = 0.0;
    for (trial, weight) in trials.iter().zip(weights) {
        covered += weight;
        if covered >= wanted - 1e-9 {
            return trial.error;
        }
    }
    f64::NAN
}

/// Unanimous votes have infinite odds, and are taken as only very sure.
fn log_odds(probability: f64) -> f64 {
    let probability = probability.clamp(1e-3, 1.0 - 1e-3);
    (probability / (1.0 - probability)).ln()
}

/// Logistic regression of being right on the model's own log-odds, by Newton's method.
///
/// A weak prior draws it towards no change, which keeps it finite where every trial was right or
/// every one wrong. The slope stays positive, so that the model's surest rows are still first.
fn platt_scaling(trials: &[Trial], classes: u32) -> Calibration {
    const SLOPE_PRIOR: f64 = 4.0;
    const INTERCEPT_PRIOR: f64 = 0.25;
    const LEAST_SLOPE: f64 = 0.05;

    // The next unit may be unlike all of these, so half a unit of guesses is counted with them.
    let units = trials.iter().map(|trial| trial.unit).collect::<AHashSet<_>>().len() as f64;
    let chance = 1.0 / f64::from(classes);
    let rightness = |trial: &Trial| (units * (1.0 - trial.error) + 0.5 * chance) / (units + 0.5);

    let trials = trials.iter().filter(|trial| !trial.probability.is_nan());
    let pairs: Vec<(f64, f64)> =
        trials.map(|trial| (log_odds(trial.probability), rightness(trial))).collect();
    let mut slope = LEAST_SLOPE;
    let mut intercept = 0.0;
    for _ in 0..50 {
        // The gradient, and the Hessian's three entries.
        let mut by_slope = SLOPE_PRIOR * (slope - 1.0);
        let mut by_intercept = INTERCEPT_PRIOR * intercept;
        let mut slope_slope = SLOPE_PRIOR;
        let mut slope_intercept = 0.0;
        let mut intercept_intercept = INTERCEPT_PRIOR;
        for &(given, right) in &pairs {
            let fitted = probability(slope * given + intercept);
            let variance = fitted * (1.0 - fitted);
            by_slope += (fitted - right) * given;
            by_intercept += fitted - right;
            slope_slope += variance * given * given;
            slope_intercept += variance * given;
            intercept_intercept += variance;
        }

        let determinant = slope_slope * intercept_intercept - slope_intercept.powi(2);
        let free_step =
            (slope_intercept * by_intercept - intercept_intercept * by_slope) / determinant;
        // Steps are kept short, as Newton's overshoot far from the minimum.
        let slope_step = free_step.clamp(-0.5, 0.5).max(LEAST_SLOPE - slope);
        let intercept_step = -(by_intercept + slope_intercept * slope_step) / intercept_intercept;
        slope += slope_step;
        intercept += intercept_step.clamp(-1.0, 1.0);
        if slope_step.abs() + intercept_step.abs() < 1e-6 {
            break;
        }
    }
    Calibration::Platt { slope, intercept }
}
