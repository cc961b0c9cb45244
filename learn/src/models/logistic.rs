//! Logistic regression of each class against the rest, on standardised axes.
//!
//! The rows are first turned to their principal axes. That changes no prediction, as the penalty is
//! the same in every direction, but the loss's curvature is then nearly diagonal and L-BFGS needs
//! few steps. Each inner fold is fitted for a ladder of penalties, each from the one before. Those
//! fits choose the penalty, and the chosen ones' mistakes calibrate the probabilities.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use landql_core::Result;
use rayon::prelude::*;

use super::calibration::Trials;
use super::experiment::{CALIBRATION_ROWS, InnerFold, nothing_left};
use super::lbfgs::minimise;
use super::linear::Linear;
use super::principal::PrincipalAxes;
use super::tuning::choose_setting;
use super::{Embeddings, Kind, Pace, Training, draw};
use crate::stats::{Moments, dot};

/// The penalties that are tried, and the one among them that is kept unless another does better.
const PENALTIES: [f64; 5] = [1000.0, 100.0, 10.0, 1.0, 0.1];
const USUAL: usize = 3;

/// The most rows that an inner fit trains on.
const TUNING_ROWS: usize = 10_000;

/// How closely the minimum is found: by an inner fit, and by the one that is kept.
const ROUGHLY: f64 = 1e-4;
const CLOSELY: f64 = 1e-7;

/// The log-odds of a class that every training row has.
const CERTAIN: f64 = 700.0;

/// The rows that are multiplied at a time, which then stay in the cache for the gradient.
const AT_ONCE: usize = 256;

pub(super) fn probability(log_odds: f64) -> f64 {
    (1.0 + (-log_odds).exp()).recip()
}

/// `penalty` is on half the squared weights, beside the sum of the rows' losses. Without one, it is
/// tuned.
pub(super) fn fit(training: Training, penalty: Option<f64>) -> Result<(Linear, Trials)> {
    let rows = training.rows();
    let features = Features::new(training.data.embeddings(), &rows)?;
    let ladder = penalty.map_or(PENALTIES.to_vec(), |penalty| vec![penalty]);
    let inner_folds = match training.calibrate || penalty.is_none() {
        true => training.inner_folds(CALIBRATION_ROWS),
        false => Vec::new(),
    };
    let classes: usize = training.kinds.iter().map(|&kind| fitted_classes(kind)).sum();
    let pace = Pace::new(training.context, classes * (inner_folds.len() * ladder.len() + 1));

    let mut linear = Linear::default();
    let mut trials = Trials::none(training.kinds);
    for (target, &kind) in training.kinds.iter().enumerate() {
        let values = &training.data.columns[target];
        let problem = Problem { features: &features, kind, values, pace: &pace };
        let tests: Vec<InnerTest> = inner_folds
            .par_iter()
            .map(|fold| problem.test(fold, &ladder))
            .collect::<Result<_>>()?;

        let mistakes: Vec<Vec<f64>> = (0..ladder.len())
            .map(|rung| tests.iter().map(|test| test.mistakes[rung]).collect())
            .collect();
        let chosen = choose_setting(&mistakes, if penalty.is_some() { 0 } else { USUAL });
        for (fold, test) in inner_folds.iter().zip(&tests) {
            let parts = test.probabilities[chosen].chunks(kind.parts());
            trials.add_target(&training, target, parts, &fold.tested);
        }

        for weights in problem.solve(&rows, &ladder[chosen..=chosen], CLOSELY)?.remove(0) {
            linear.push(features.in_axes(&weights));
        }
    }
    Ok((linear, trials))
}

/// Of two classes, one is the other's rest, and needs no fit.
fn fitted_classes(kind: Kind) -> usize {
    if kind.parts() == 2 { 1 } else { kind.parts() }
}

/// Each row's scores on the principal axes of the training rows, and then a 1 for the intercept.
struct Features {
    values: Vec<f32>,
    /// Of each score.
    variances: Vec<f64>,
    /// From a vector to its features.
    projection: Linear,
}

impl Features {
    fn new(all: Embeddings, training_rows: &[usize]) -> Result<Self> {
        let origin = all.row(training_rows[0]).iter().copied().map(f64::from).collect();
        let mut moments = Moments::new(origin);
        moments.add_rows(training_rows, all.axes, &[] as &[Vec<f64>]);
        let means: Vec<f64> = (0..all.dimension).map(|axis| moments.mean(axis)).collect();
        let PrincipalAxes { mut variances, directions } =
            PrincipalAxes::new(&moments, all.dimension).ok_or_else(nothing_left)?;

        // Few rows span few directions, and the weights along the others would be 0.
        variances.retain(|&variance| variance > 1e-10);
        let mut projection = Linear::default();
        for index in 0..variances.len() {
            let direction = directions.col_as_slice(index);
            projection.push((-dot(&means, direction), direction.to_vec()));
        }
        projection.push((1.0, vec![0.0; all.dimension]));

        let project = |axes| projection.predict(all.like(axes)).into_iter().map(|x| x as f32);
        let values = all.axes.par_chunks(4096 * all.dimension).flat_map_iter(project).collect();
        Ok(Self { values, variances, projection })
    }

    fn rows(&self) -> Embeddings<'_> {
        Embeddings { axes: &self.values, dimension: self.variances.len() + 1 }
    }

    /// The intercept and the weights on the axes that come to the same as weights on the features.
    fn in_axes(&self, weights: &[f64]) -> (f64, Vec<f64>) {
        let mut intercept = 0.0;
        let mut on_axes = vec![0.0; self.projection.output(0).1.len()];
        for (feature, weight) in weights.iter().enumerate() {
            let (offset, direction) = self.projection.output(feature);
            intercept += weight * offset;
            for (sum, part) in on_axes.iter_mut().zip(direction) {
                *sum += weight * part;
            }
        }
        (intercept, on_axes)
    }
}

/// One target to classify.
struct Problem<'a> {
    features: &'a Features,
    kind: Kind,
    values: &'a [f64],
    pace: &'a Pace<'a>,
}

/// How each of some penalties did on an inner fold.
struct InnerTest {
    /// Of each class, for each tested row in turn.
    probabilities: Vec<Vec<f64>>,
    mistakes: Vec<f64>,
}

impl Problem<'_> {
    fn test(&self, fold: &InnerFold, penalties: &[f64]) -> Result<InnerTest> {
        let rows = draw(fold.rows.clone(), TUNING_ROWS, fold.seed);
        let mut test = InnerTest { probabilities: Vec::new(), mistakes: Vec::new() };
        for classes in self.solve(&rows, penalties, ROUGHLY)? {
            let mut probabilities = Vec::with_capacity(fold.tested.len() * classes.len());
            let mut mistakes = 0.0;
            for &row in &fold.tested {
                let features = self.features.rows().row(row);
                let start = probabilities.len();
                probabilities.extend(classes.iter().map(|own| probability(dot(features, own))));
                let predicted = self.kind.estimate(&probabilities[start..], f64::NAN).value;
                mistakes += self.kind.apart(predicted, self.values[row]);
            }
            test.probabilities.push(probabilities);
            test.mistakes.push(mistakes);
        }
        Ok(test)
    }

    /// For each penalty, each class's weights.
    fn solve(
        &self,
        rows: &[usize],
        penalties: &[f64],
        tolerance: f64,
    ) -> Result<Vec<Vec<Vec<f64>>>> {
        let all = self.features.rows();
        let picked = all.pick(rows);
        let solve_class = |class: usize| {
            let labels: Vec<bool> =
                rows.iter().map(|&row| self.values[row] == class as f64).collect();
            self.against_the_rest(all.like(&picked), &labels, penalties, tolerance)
        };
        let by_class: Vec<Vec<Vec<f64>>> = (0..fitted_classes(self.kind))
            .into_par_iter()
            .map(solve_class)
            .collect::<Result<_>>()?;

        let of_penalty = |rung: usize| {
            let mut classes: Vec<Vec<f64>> = by_class.iter().map(|own| own[rung].clone()).collect();
            if classes.len() < self.kind.parts() {
                classes.push(classes[0].iter().map(|weight| -weight).collect());
            }
            classes
        };
        Ok((0..penalties.len()).map(of_penalty).collect())
    }

    /// One class's weights for each penalty.
    fn against_the_rest(
        &self,
        rows: Embeddings,
        labels: &[bool],
        penalties: &[f64],
        tolerance: f64,
    ) -> Result<Vec<Vec<f64>>> {
        let count = labels.len() as f64;
        let share = labels.iter().filter(|&&label| label).count() as f64 / count;
        let mut weights = vec![0.0; rows.dimension];
        weights[rows.dimension - 1] = (share / (1.0 - share)).ln().clamp(-CERTAIN, CERTAIN);
        // The loss's curvature along a feature of unit variance, where all other weights are 0.
        let curvature = count * share * (1.0 - share);

        let mut path = Vec::new();
        for &penalty in penalties {
            self.pace.advance(1)?;
            if curvature > 0.0 {
                let scores = self.features.variances.iter();
                let mut curvatures: Vec<f64> =
                    scores.map(|variance| curvature * variance + penalty).collect();
                curvatures.push(curvature);
                minimise(&mut weights, &curvatures, tolerance, |weights| {
                    loss_and_gradient(rows, labels, weights, penalty)
                });
            }
            path.push(weights.clone());
        }
        Ok(path)
    }
}

/// The last weight is the intercept, which has no penalty.
fn loss_and_gradient(
    rows: Embeddings,
    labels: &[bool],
    weights: &[f64],
    penalty: f64,
) -> (f64, Vec<f64>) {
    let width = rows.dimension;
    let penalised = &weights[..width - 1];
    let mut loss = 0.5 * penalty * dot(penalised, penalised);
    let mut gradient: Vec<f64> = penalised.iter().map(|weight| penalty * weight).collect();
    gradient.push(0.0);

    let weights: Vec<f32> = weights.iter().map(|&weight| weight as f32).collect();
    let mut per_row = [0.0_f32; AT_ONCE];
    let mut per_feature = vec![0.0_f32; width];
    for (features, labels) in rows.axes.chunks(AT_ONCE * width).zip(labels.chunks(AT_ONCE)) {
        let features = MatRef::from_row_major_slice(features, labels.len(), width);
        let per_row = &mut per_row[..labels.len()];
        multiply(features, &weights, per_row);

        // A row's loss is ln(1 + e^-margin). The factors are at most 2, so their product cannot
        // overflow, and one logarithm serves for all.
        let mut product = 1.0_f64;
        for (log_odds, &label) in per_row.iter_mut().zip(labels) {
            let sign = if label { 1.0 } else { -1.0 };
            let margin = sign * *log_odds;
            // The cap keeps subnormal numbers, which are slow, out of the gradient.
            let small = (-margin.abs().min(40.0)).exp();
            product *= 1.0 + f64::from(small);
            loss += f64::from((-margin).max(0.0));
            let chance_wrong = if margin > 0.0 { small } else { 1.0 } / (1.0 + small);
            *log_odds = -sign * chance_wrong;
        }
        loss += product.ln();

        multiply(features.transpose(), per_row, &mut per_feature);
        for (total, &more) in gradient.iter_mut().zip(&per_feature) {
            *total += f64::from(more);
        }
    }
    (loss, gradient)
}

fn multiply(matrix: MatRef<f32>, vector: &[f32], product: &mut [f32]) {
    let product = MatMut::from_column_major_slice_mut(product, matrix.nrows(), 1);
    let vector = MatRef::from_column_major_slice(vector, matrix.ncols(), 1);
    matmul(product, Accum::Replace, matrix, vector, 1.0, Par::Seq);
}
