//! Finds how many rounds to boost for, on the inner folds.
//!
//! Their boosters go forward together, and are tested every few rounds on the folds that they left
//! out. The fit on all the rows has more to learn than they have, so it gets a few more rounds than
//! their last record took. Their predictions after that many are the out-of-fold errors.
//!
//! Classes have two records: the fewest mistakes, and the lowest Brier score. The first alone stops
//! while the probabilities are still timid. The second alone stops at once where a left-out region
//! has classes that are rare elsewhere, as it then rewards hedging.

use landql_core::Result;
use rayon::prelude::*;

use super::booster::{Booster, Problem};
use super::loss::Predictions;
use crate::models::estimators::bins::BinnedColumns;
use crate::models::estimators::training::InnerFold;
use crate::models::progress::TaskProgress;

/// The rounds between tests.
const TEST_EVERY: usize = 5;

/// Boosting stops after this many rounds without a record.
const PATIENCE: usize = 20;

/// A record must be lower than the last by this share of it.
const MIN_IMPROVEMENT: f64 = 0.002;

/// The booster of an inner fold, with the rows that it is tested on.
struct Trial<'a> {
    booster: Booster<'a>,
    test_rows: &'a [usize],
    predictions: Predictions,
}

/// Where boosting is to stop.
pub(super) struct Stop {
    pub rounds: usize,
    /// For each inner fold's test rows in turn, their outputs after that many rounds.
    pub predictions: Vec<f64>,
}

/// Boosts the inner folds, whose rows are places among the binned rows, for at most `max_rounds`.
/// If the user has chosen the number of rounds, it only makes the predictions.
pub(super) fn find_stop(
    problem: Problem,
    folds: &[InnerFold],
    max_rounds: usize,
    progress: &TaskProgress,
) -> Result<Stop> {
    let mut trials: Vec<Trial> = folds.par_iter().map(|fold| Trial::new(problem, fold)).collect();
    let may_stop = problem.settings.trees.is_none();
    let mut records = [f64::INFINITY; 2];
    let mut last_record = 0;
    let mut stop = Stop { rounds: 0, predictions: Vec::new() };

    let mut rounds = 0;
    loop {
        let predictions: Vec<f64> = trials.iter().flat_map(Trial::outputs).collect();
        for (record, loss) in records.iter_mut().zip(losses(problem, &trials, &predictions)) {
            if loss < *record * (1.0 - MIN_IMPROVEMENT) {
                *record = loss;
                last_record = rounds;
            }
        }
        if !may_stop || rounds <= last_record * 3 / 2 {
            stop = Stop { rounds, predictions };
        }

        if rounds == max_rounds || (may_stop && rounds >= last_record + PATIENCE) {
            progress.advance(((max_rounds - rounds) * folds.len()) as u64)?;
            return Ok(stop);
        }
        let more = TEST_EVERY.min(max_rounds - rounds);
        trials.par_iter_mut().try_for_each(|trial| trial.add_rounds(more, progress))?;
        rounds += more;
    }
}

impl<'a> Trial<'a> {
    fn new(problem: Problem<'a>, fold: &'a InnerFold) -> Self {
        let booster = Booster::new(problem, fold.training_rows.clone(), fold.seed);
        let rows = BinnedColumns::of(problem.binned, &fold.test_rows);
        let predictions = Predictions::new(problem.kind, rows, &booster.ensemble().start);
        Self { booster, test_rows: &fold.test_rows, predictions }
    }

    fn add_rounds(&mut self, rounds: usize, progress: &TaskProgress) -> Result<()> {
        for _ in 0..rounds {
            progress.advance(1)?;
            for tree in self.booster.add_round() {
                self.predictions.add(tree);
            }
            self.predictions.end_round();
        }
        Ok(())
    }

    /// For each test row in turn, its outputs.
    fn outputs(&self) -> Vec<f64> {
        let mut outputs = self.predictions.by_row();
        self.booster.ensemble().restore_units(&mut outputs);
        outputs
    }
}

/// The test rows' squared error, which for classes is the Brier score, and their mistakes.
fn losses(problem: Problem, trials: &[Trial], predictions: &[f64]) -> [f64; 2] {
    let Problem { kind, values, weights, .. } = problem;
    let rows = trials.iter().flat_map(|trial| trial.test_rows);

    let mut squared_error = 0.0;
    let mut mistakes = 0.0;
    for (&row, outputs) in rows.zip(predictions.chunks(kind.outputs())) {
        let weight = weights.of(values[row]);
        squared_error += weight * kind.squared_error(outputs, values[row]);
        if kind.is_classes() {
            mistakes += weight * kind.apart(kind.decode(outputs), values[row]);
        }
    }
    [squared_error, mistakes]
}
