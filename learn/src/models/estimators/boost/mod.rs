//! Gradient-boosted trees for amounts, angles and classes, which find their splits on histograms.
//!
//! The training rows are quantised once, as for a forest. A `booster` then adds trees in rounds,
//! each tree taking a small step down the `loss` that the others leave. A tree is grown (`grow`,
//! `histogram`) on a `sample` of the rows and some of the `axes`. The inner folds say how many
//! rounds to keep (`stopping`), and give the out-of-fold errors. To predict, rows are quantised too,
//! and go through each `tree` a block at a time.

mod axes;
mod booster;
mod grow;
mod histogram;
mod loss;
mod sample;
mod stopping;
mod tree;

use landql_core::Result;
use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

use self::booster::{Booster, Problem};
use self::stopping::find_stop;
use self::tree::{MAX_LEAVES, Tree};
use super::bins::{BinnedColumns, BinnedRows, Edges};
use super::logistic::softmax;
use super::out_of_fold::{CALIBRATION_ROWS, OutOfFoldErrors};
use super::training::{INNER_FOLDS, InnerFold, TrainingSet};
use crate::models::data::{Embeddings, TargetKind, draw, join_outputs};
use crate::models::progress::TaskProgress;

/// With more training rows than this, the rate is higher and the inner folds are fewer.
const MANY_ROWS: usize = 50_000;

/// The learning rate, and that for many rows.
const RATE: f64 = 0.1;
const RATE_FOR_MANY_ROWS: f64 = 0.15;

/// The most that the rounds times the rate come to, and what they come to where there are no inner
/// folds to judge by.
const MAX_LEARNING: f64 = 15.0;
const UNTESTED_LEARNING: f64 = 10.0;

/// The most rows that an inner fit trains on.
const TUNING_ROWS: usize = 25_000;

/// The rows that go through the trees together.
const BATCH_ROWS: usize = 512;

/// The hyperparameters of boosting.
#[derive(Clone, Copy)]
pub struct BoostSettings {
    /// The rounds, each of which has a tree for each output. Without it, they are stopped early.
    pub trees: Option<usize>,
    /// The learning rate. Without one, it goes by the number of rows.
    pub rate: Option<f64>,
    /// The most that a tree has.
    pub leaves: usize,
}

impl BoostSettings {
    pub const DEFAULT: Self = Self { trees: None, rate: None, leaves: 31 };
    pub const MAX_LEAVES: usize = MAX_LEAVES;

    fn rate(self, rows: usize) -> f64 {
        self.rate.unwrap_or(if rows > MANY_ROWS { RATE_FOR_MANY_ROWS } else { RATE })
    }
}

/// The boosted trees of some targets.
#[derive(Archive, Serialize, Deserialize)]
pub struct Boosted {
    /// Those of each axis's bins, which the trees split at.
    edges: Vec<Edges>,
    /// One for each target.
    ensembles: Vec<Ensemble>,
}

/// The trees of one target.
#[derive(Archive, Serialize, Deserialize)]
struct Ensemble {
    /// The outputs before any tree: 0, or each class's probability.
    start: Vec<f32>,
    /// An output of an amount or an angle is its centre plus `scale` times the sum of its trees.
    /// Classes have no centres.
    centres: Vec<f64>,
    scale: f64,
    trees: Vec<Tree>,
}

impl Boosted {
    pub(super) fn fit(
        training: TrainingSet,
        settings: BoostSettings,
    ) -> Result<(Self, OutOfFoldErrors)> {
        let TrainingSet { data, kinds, .. } = training;
        let rows = training.rows();
        let binned = BinnedRows::new(data.embeddings(), &rows);

        let is_tested = training.calibrate || settings.trees.is_none();
        let inner_folds = if is_tested { inner_folds(&training, &rows) } else { Vec::new() };
        let test_places = inner_folds.iter().flat_map(|fold| &fold.test_rows);
        let test_rows: Vec<usize> = test_places.map(|&place| rows[place]).collect();

        let learning = if test_rows.is_empty() { UNTESTED_LEARNING } else { MAX_LEARNING };
        let usual_rounds = (learning / settings.rate(rows.len())).round() as usize;
        let max_rounds = settings.trees.unwrap_or(usual_rounds);
        let steps = kinds.len() * (inner_folds.len() + 1) * max_rounds;
        let progress = TaskProgress::new(training.context, steps);

        let mut ensembles = Vec::new();
        let mut errors = OutOfFoldErrors::new(kinds);
        for (target, &kind) in kinds.iter().enumerate() {
            let values = &data.pick(target, &rows);
            let weights = &training.class_weights(target);
            let problem = Problem { binned: &binned, kind, values, weights, settings };

            let mut rounds = max_rounds;
            if !test_rows.is_empty() {
                let stop = find_stop(problem, &inner_folds, max_rounds, &progress)?;
                let predictions = stop.predictions.chunks(kind.outputs());
                errors.add_target(&training, target, predictions, &test_rows);
                rounds = stop.rounds;
            }

            let mut booster = Booster::new(problem, (0..rows.len()).collect(), training.seed);
            for _ in 0..rounds {
                progress.advance(1)?;
                booster.add_round();
            }
            progress.advance((max_rounds - rounds) as u64)?;
            ensembles.push(booster.into_ensemble());
        }
        Ok((Self { edges: binned.edges, ensembles }, errors))
    }

    /// For each row in turn, the outputs of all the targets.
    pub(super) fn predict(&self, kinds: &[TargetKind], embeddings: Embeddings) -> Vec<f64> {
        let predict_batch = |axes| {
            let rows = BinnedColumns::new(embeddings.like(axes), &self.edges);
            let targets = self.ensembles.iter().zip(kinds);
            join_outputs(kinds, targets.map(|(trees, &kind)| trees.predict(kind, &rows)).collect())
        };
        let batches = embeddings.axes.par_chunks(BATCH_ROWS * embeddings.dimension);
        batches.flat_map_iter(predict_batch).collect()
    }
}

impl Ensemble {
    /// For each row in turn, its outputs.
    fn predict(&self, kind: TargetKind, rows: &BinnedColumns) -> Vec<f64> {
        let column =
            |&start: &f32| vec![if kind.is_classes() { start.ln() } else { start }; rows.count()];
        let mut sums: Vec<Vec<f32>> = self.start.iter().map(column).collect();
        for tree in &self.trees {
            tree.apply(rows, &tree.values, &mut sums[tree.output as usize], |sum, value| {
                sum + value
            });
        }

        let mut outputs = loss::by_row(&sums);
        if kind.is_classes() {
            outputs.chunks_mut(kind.outputs()).for_each(softmax);
        }
        self.restore_units(&mut outputs);
        outputs
    }

    /// Takes some rows' standardised outputs back to the target's own units.
    fn restore_units(&self, outputs: &mut [f64]) {
        for (output, centre) in outputs.iter_mut().zip(self.centres.iter().cycle()) {
            *output = centre + self.scale * *output;
        }
    }
}

/// The inner folds, with each row given as its place among the training `rows`. So they share the
/// bins.
fn inner_folds(training: &TrainingSet, rows: &[usize]) -> Vec<InnerFold> {
    let mut place_of_row = vec![0; training.data.rows];
    for (place, &row) in rows.iter().enumerate() {
        place_of_row[row] = place;
    }

    // Many rows are left out in halves, which still tests every unit.
    let groups = if rows.len() > MANY_ROWS { 2 } else { INNER_FOLDS };
    let mut folds = training.inner_folds_in(groups, CALIBRATION_ROWS);
    for fold in &mut folds {
        fold.training_rows = draw(std::mem::take(&mut fold.training_rows), TUNING_ROWS, fold.seed);
        for row in fold.training_rows.iter_mut().chain(&mut fold.test_rows) {
            *row = place_of_row[*row];
        }
    }
    folds
}
