//! The errors that a model, or one like it, made on training rows that it was not fitted to.
//! Intervals and probabilities are calibrated on them.

use super::training::TrainingSet;
use crate::models::data::{TargetKind, output_ranges, total_outputs};

/// The most rows whose errors calibrate a fit.
pub(crate) const CALIBRATION_ROWS: usize = 20_000;

pub(crate) struct OutOfFoldErrors {
    pub by_target: Vec<Vec<RowError>>,
}

/// How one row's prediction of one target fared.
#[derive(Clone)]
pub(crate) struct RowError {
    /// Its index among all the rows.
    pub row: usize,
    /// The absolute error. For a class, 1 if it was wrong.
    pub error: f64,
    /// What the model gave the class that it chose.
    pub probability: f64,
    /// The row's spatial unit.
    pub unit: u64,
}

impl OutOfFoldErrors {
    pub fn new(kinds: &[TargetKind]) -> Self {
        Self { by_target: vec![Vec::new(); kinds.len()] }
    }

    /// Adds some rows, given the predicted outputs of all the targets.
    pub(super) fn add(&mut self, training: &TrainingSet, predictions: &[f64], rows: &[usize]) {
        let width = total_outputs(training.kinds);
        for (target, range) in output_ranges(training.kinds).iter().enumerate() {
            let outputs = predictions.chunks(width).map(|row| &row[range.clone()]);
            self.add_target(training, target, outputs, rows);
        }
    }

    /// Adds some rows, given the predicted outputs of one target.
    pub(super) fn add_target<'a>(
        &mut self,
        training: &TrainingSet,
        target: usize,
        predictions: impl Iterator<Item = &'a [f64]>,
        rows: &[usize],
    ) {
        let kind = training.kinds[target];
        for (outputs, &row) in predictions.zip(rows) {
            let measured = training.data.columns[target][row];
            if measured.is_nan() {
                continue;
            }
            let estimate = kind.estimate(outputs, f64::NAN);
            self.by_target[target].push(RowError {
                row,
                error: kind.apart(estimate.value, measured),
                probability: estimate.probability,
                unit: training.folds.unit(row),
            });
        }
    }
}
