//! Adds trees to one target's ensemble, a round at a time. A round has a tree for each output.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::axes::AxisPicker;
use super::grow::{Grower, TreeLimits};
use super::loss::{Labels, Predictions};
use super::sample::Derivatives;
use super::tree::Tree;
use super::{BoostSettings, Ensemble};
use crate::models::data::TargetKind;
use crate::models::estimators::balance::ClassWeights;
use crate::models::estimators::bins::{BinnedColumns, BinnedRows};
use crate::stats::mean_and_deviation;

/// A tree's sample has at most about this many times √(rows / trees in a round) rows.
const SAMPLE_FACTOR: f64 = 80.0;

/// The fewest rows of the sample in a leaf, unless that is over a tenth of all the rows.
const MIN_LEAF_ROWS: usize = 20;

/// The L2 penalty on a leaf's value.
const PENALTY: f32 = 1.0;

/// A split of classes must gain this much, so trees shrink once a class has been learned.
const MIN_CLASS_GAIN: f32 = 0.01;

/// The most that one tree may add to a class's log-odds. Newton's step overshoots for a rare class.
const MAX_LOG_ODDS_STEP: f32 = 1.0;

/// One target to learn.
#[derive(Clone, Copy)]
pub(super) struct Problem<'a> {
    pub binned: &'a BinnedRows,
    pub kind: TargetKind,
    /// The target's value in each of the binned rows.
    pub values: &'a [f64],
    pub weights: &'a ClassWeights,
    pub settings: BoostSettings,
}

pub(super) struct Booster<'a> {
    problem: Problem<'a>,
    /// Those of the binned rows that it learns from.
    rows: Vec<usize>,
    labels: Labels,
    predictions: Predictions,
    /// The outputs that get trees, each with what its trees have shown of the axes.
    learned_outputs: Vec<(usize, AxisPicker)>,
    ensemble: Ensemble,
    derivatives: Derivatives,
    grower: Grower,
    rng: Pcg64Mcg,
}

impl<'a> Booster<'a> {
    pub fn new(problem: Problem<'a>, rows: Vec<usize>, seed: u64) -> Self {
        let Problem { binned, kind, weights, .. } = problem;
        let values: Vec<f64> = rows.iter().map(|&row| problem.values[row]).collect();
        let (ensemble, labels) = if kind.is_classes() {
            start_classes(kind, &values, weights)
        } else {
            start_amounts(kind, &values)
        };

        // A class that no row has needs no trees. Of two classes, one's trees serve for both.
        let mut outputs: Vec<usize> = (0..kind.outputs()).collect();
        if kind.is_classes() {
            outputs.retain(|&class| ensemble.start[class] > 0.0);
            if outputs.len() <= 2 {
                outputs.remove(0);
            }
        }

        let with_picker = |output| (output, AxisPicker::new(binned.dimension()));
        Self {
            problem,
            labels,
            predictions: Predictions::new(kind, BinnedColumns::of(binned, &rows), &ensemble.start),
            learned_outputs: outputs.into_iter().map(with_picker).collect(),
            ensemble,
            derivatives: Derivatives::default(),
            grower: Grower::new(binned.dimension(), tree_limits(problem, rows.len())),
            rng: Pcg64Mcg::seed_from_u64(seed),
            rows,
        }
    }

    pub fn ensemble(&self) -> &Ensemble {
        &self.ensemble
    }

    pub fn into_ensemble(self) -> Ensemble {
        self.ensemble
    }

    /// Adds a round, and returns its trees.
    pub fn add_round(&mut self) -> &[Tree] {
        let binned = self.problem.binned;
        let sample_size = self.sample_size();
        let first = self.ensemble.trees.len();

        for (output, picker) in &mut self.learned_outputs {
            self.predictions.differentiate(&self.labels, *output, &mut self.derivatives);
            self.grower.sample.draw(&self.derivatives, sample_size, self.rng.random());
            if self.grower.sample.rows.is_empty() {
                continue;
            }

            self.grower.gather(binned, &self.rows, picker.pick(binned, &mut self.rng));
            let tree = self.grower.grow(*output, picker);
            self.predictions.add(&tree);
            self.ensemble.trees.push(tree);
        }
        self.predictions.end_round();
        &self.ensemble.trees[first..]
    }

    /// About how many rows a tree is grown on, at most.
    fn sample_size(&self) -> usize {
        let rows_per_tree = self.rows.len() as f64 / self.learned_outputs.len().max(1) as f64;
        self.rows.len().min((SAMPLE_FACTOR * rows_per_tree.sqrt()) as usize)
    }
}

fn tree_limits(problem: Problem, rows: usize) -> TreeLimits {
    let is_classes = problem.kind.is_classes();
    TreeLimits {
        leaves: problem.settings.leaves,
        min_leaf_rows: (rows / 10).clamp(1, MIN_LEAF_ROWS),
        min_gain: if is_classes { MIN_CLASS_GAIN } else { 0.0 },
        penalty: PENALTY,
        rate: problem.settings.rate(problem.binned.rows) as f32,
        max_value: if is_classes { MAX_LOG_ODDS_STEP } else { f32::INFINITY },
    }
}

/// With no trees, every row has the classes' shares of the weight.
fn start_classes(kind: TargetKind, values: &[f64], weights: &ClassWeights) -> (Ensemble, Labels) {
    let start = weights.shares(kind, values).into_iter().map(|share| share as f32).collect();
    let labels = Labels {
        columns: vec![values.iter().map(|&class| class as f32).collect()],
        weights: values.iter().map(|&class| weights.of(class) as f32).collect(),
    };
    (Ensemble { start, centres: Vec::new(), scale: 1.0, trees: Vec::new() }, labels)
}

/// With no trees, every row has the mean. The trees work in single precision, so the outputs are
/// standardised.
fn start_amounts(kind: TargetKind, values: &[f64]) -> (Ensemble, Labels) {
    let outputs: Vec<_> =
        (0..kind.outputs()).map(|output| kind.encode_column(values, output)).collect();
    let (centres, deviations): (Vec<f64>, Vec<f64>) =
        outputs.iter().map(|values| mean_and_deviation(values.iter().copied())).unzip();
    let scale = deviations.into_iter().fold(f64::MIN_POSITIVE, f64::max);

    let mut labels = Labels { columns: Vec::new(), weights: Vec::new() };
    for (values, centre) in outputs.iter().zip(&centres) {
        labels.columns.push(values.iter().map(|value| ((value - centre) / scale) as f32).collect());
    }
    (Ensemble { start: vec![0.0; kind.outputs()], centres, scale, trees: Vec::new() }, labels)
}
