//! Platt scaling: a logistic regression of whether the predicted class was right on the log-odds
//! that the model gave it, fitted by Newton's method.
//!
//! A weak normal prior draws it towards no change, which keeps it finite where every prediction was
//! right or every one wrong. The slope stays positive, so the model's surest rows are still first.

use ahash::AHashSet;

use crate::models::estimators::{RowError, sigmoid};

/// The precisions of the priors, which are centred on a slope of 1 and an intercept of 0.
const SLOPE_PRIOR: f64 = 4.0;
const INTERCEPT_PRIOR: f64 = 0.25;

const MIN_SLOPE: f64 = 0.05;
const MAX_ITERATIONS: usize = 50;

/// P(right) = sigmoid(slope · logit(p) + intercept), where p is the model's own probability.
#[derive(Clone, Copy)]
pub(super) struct PlattScaling {
    pub slope: f64,
    pub intercept: f64,
}

/// One row of the regression.
struct Observation {
    log_odds: f64,
    /// Near 1 if the prediction was right, and near 0 if not.
    label: f64,
}

impl PlattScaling {
    pub fn fit(errors: &[RowError], classes: u32) -> Self {
        // The next unit may be unlike all of these, so the labels are smoothed with half a unit of
        // guesses.
        let units = errors.iter().map(|row| row.unit).collect::<AHashSet<_>>().len() as f64;
        let chance = 1.0 / f64::from(classes);
        let observe = |row: &RowError| Observation {
            log_odds: logit(row.probability),
            label: (units * (1.0 - row.error) + 0.5 * chance) / (units + 0.5),
        };
        let observations: Vec<Observation> =
            errors.iter().filter(|row| !row.probability.is_nan()).map(observe).collect();

        let mut scaling = Self { slope: MIN_SLOPE, intercept: 0.0 };
        for _ in 0..MAX_ITERATIONS {
            if scaling.newton_step(&observations) < 1e-6 {
                break;
            }
        }
        scaling
    }

    pub fn apply(self, probability: f64) -> f64 {
        sigmoid(self.slope * logit(probability) + self.intercept)
    }

    /// Takes a step down the penalised log loss, and returns its size.
    fn newton_step(&mut self, observations: &[Observation]) -> f64 {
        // The gradient g and the Hessian h, by the slope s and the intercept i.
        let mut g_s = SLOPE_PRIOR * (self.slope - 1.0);
        let mut g_i = INTERCEPT_PRIOR * self.intercept;
        let mut h_ss = SLOPE_PRIOR;
        let mut h_si = 0.0;
        let mut h_ii = INTERCEPT_PRIOR;
        for &Observation { log_odds, label } in observations {
            let fitted = sigmoid(self.slope * log_odds + self.intercept);
            let variance = fitted * (1.0 - fitted);
            g_s += (fitted - label) * log_odds;
            g_i += fitted - label;
            h_ss += variance * log_odds * log_odds;
            h_si += variance * log_odds;
            h_ii += variance;
        }

        // Solve h · step = −g. Steps are kept short, as Newton's overshoot far from the minimum.
        let determinant = h_ss * h_ii - h_si.powi(2);
        let full_step = (h_si * g_i - h_ii * g_s) / determinant;
        let slope_step = full_step.clamp(-0.5, 0.5).max(MIN_SLOPE - self.slope);
        let intercept_step = -(g_i + h_si * slope_step) / h_ii;

        self.slope += slope_step;
        self.intercept += intercept_step.clamp(-1.0, 1.0);
        slope_step.abs() + intercept_step.abs()
    }
}

/// The log-odds. Unanimous votes have infinite odds, and are taken as only very sure.
fn logit(probability: f64) -> f64 {
    let probability = probability.clamp(1e-3, 1.0 - 1e-3);
    (probability / (1.0 - probability)).ln()
}
