//! One-vs-rest logistic regression with an L2 penalty, on standardised axes.
//!
//! The rows are first rotated to their principal components. That changes no prediction, as the
//! penalty is the same in every direction, but the Hessian is then nearly diagonal and L-BFGS needs
//! few steps. Each inner fold is fitted along a regularisation path, with warm starts. Those fits
//! choose the penalty, and the chosen ones give the out-of-fold errors.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use landql_core::Result;
use rayon::prelude::*;

use super::lbfgs::minimise;
use super::linear::{Coefficients, Linear};
use super::out_of_fold::{CALIBRATION_ROWS, OutOfFoldErrors};
use super::principal::StandardisedPca;
use super::training::{InnerFold, TrainingSet, no_training_rows};
use super::tuning::choose_setting;
use crate::models::data::{Embeddings, TargetKind, draw};
use crate::models::progress::TaskProgress;
use crate::stats::{Moments, dot};

/// The penalties that are tried, and the index of the one that is kept unless another does better.
const PENALTIES: [f64; 5] = [1000.0, 100.0, 10.0, 1.0, 0.1];
const DEFAULT_PENALTY: usize = 3;

/// The most rows that an inner fit trains on.
const TUNING_ROWS: usize = 10_000;

/// How closely the minimum is found: by an inner fit, and by the one that is kept.
const TUNING_TOLERANCE: f64 = 1e-4;
const FINAL_TOLERANCE: f64 = 1e-7;

/// The log-odds of a class that every training row has.
const MAX_LOG_ODDS: f64 = 700.0;

/// The rows that are multiplied at a time, which then stay in the cache for the gradient.
const BATCH_ROWS: usize = 256;

/// The probability that has these log-odds.
pub(crate) fn sigmoid(log_odds: f64) -> f64 {
    (1.0 + (-log_odds).exp()).recip()
}

/// Minimises the sum of the rows' log losses plus ½ `penalty` |w|², so `penalty` is one over
/// scikit-learn's `C`. Without one, it is tuned.
pub(super) fn fit(
    training: TrainingSet,
    penalty: Option<f64>,
) -> Result<(Linear, OutOfFoldErrors)> {
    let rows = training.rows();
    let features = PcaFeatures::new(training.data.embeddings(), &rows)?;
    let candidates = penalty.map_or(PENALTIES.to_vec(), |penalty| vec![penalty]);
    let inner_folds = if training.calibrate || penalty.is_none() {
        training.inner_folds(CALIBRATION_ROWS)
    } else {
        Vec::new()
    };

    let classes: usize = training.kinds.iter().map(|&kind| fitted_classes(kind)).sum();
    let progress =
        TaskProgress::new(training.context, classes * (inner_folds.len() * candidates.len() + 1));

    let mut linear = Linear::default();
    let mut errors = OutOfFoldErrors::new(training.kinds);
    for (target, &kind) in training.kinds.iter().enumerate() {
        let values = &training.data.columns[target];
        let classification =
            Classification { features: &features, kind, values, progress: &progress };
        let tests: Vec<InnerTest> = inner_folds
            .par_iter()
            .map(|fold| classification.test(fold, &candidates))
            .collect::<Result<_>>()?;

        // A penalty that the user gave is the only candidate.
        let mistakes: Vec<Vec<f64>> = (0..candidates.len())
            .map(|candidate| tests.iter().map(|test| test.mistakes[candidate]).collect())
            .collect();
        let chosen = choose_setting(&mistakes, if penalty.is_some() { 0 } else { DEFAULT_PENALTY });
        for (fold, test) in inner_folds.iter().zip(&tests) {
            let predictions = test.probabilities[chosen].chunks(kind.outputs());
            errors.add_target(&training, target, predictions, &fold.test_rows);
        }

        // Refit on all the training rows.
        let mut path = classification.solve(&rows, &[candidates[chosen]], FINAL_TOLERANCE)?;
        for weights in path.remove(0) {
            linear.push(features.to_coefficients(&weights));
        }
    }
    Ok((linear, errors))
}

/// Of two classes, one is the other's rest, and needs no fit.
fn fitted_classes(kind: TargetKind) -> usize {
    if kind.outputs() == 2 { 1 } else { kind.outputs() }
}

/// Each row's scores on the principal components of the training rows, and then a 1 for the
/// intercept.
struct PcaFeatures {
    values: Vec<f32>,
    /// Of each score.
    variances: Vec<f64>,
    /// From a vector to its features.
    projection: Linear,
}

impl PcaFeatures {
    fn new(embeddings: Embeddings, training_rows: &[usize]) -> Result<Self> {
        let origin = embeddings.row(training_rows[0]).iter().copied().map(f64::from).collect();
        let mut moments = Moments::new(origin);
        moments.add_rows(training_rows, embeddings.axes, &[] as &[Vec<f64>]);

        let means: Vec<f64> = (0..embeddings.dimension).map(|axis| moments.mean(axis)).collect();
        let StandardisedPca { mut variances, directions } =
            StandardisedPca::new(&moments, embeddings.dimension).ok_or_else(no_training_rows)?;

        // Few rows span few directions, and the weights along the others would be 0.
        variances.retain(|&variance| variance > 1e-10);
        let mut projection = Linear::default();
        for index in 0..variances.len() {
            let direction = directions.col_as_slice(index);
            let intercept = -dot(&means, direction);
            projection.push(Coefficients { intercept, weights: direction.to_vec() });
        }
        projection.push(Coefficients { intercept: 1.0, weights: vec![0.0; embeddings.dimension] });

        let project =
            |axes| projection.predict(embeddings.like(axes)).into_iter().map(|x| x as f32);
        let values = embeddings
            .axes
            .par_chunks(4096 * embeddings.dimension)
            .flat_map_iter(project)
            .collect();
        Ok(Self { values, variances, projection })
    }

    fn rows(&self) -> Embeddings<'_> {
        Embeddings { axes: &self.values, dimension: self.variances.len() + 1 }
    }

    /// The coefficients on the axes that come to the same as weights on the features.
    fn to_coefficients(&self, weights: &[f64]) -> Coefficients {
        let mut intercept = 0.0;
        let mut on_axes = vec![0.0; self.projection.output(0).1.len()];
        for (feature, weight) in weights.iter().enumerate() {
            let (offset, direction) = self.projection.output(feature);
            intercept += weight * offset;
            for (sum, loading) in on_axes.iter_mut().zip(direction) {
                *sum += weight * loading;
            }
        }
        Coefficients { intercept, weights: on_axes }
    }
}

/// One target to classify.
struct Classification<'a> {
    features: &'a PcaFeatures,
    kind: TargetKind,
    values: &'a [f64],
    progress: &'a TaskProgress<'a>,
}

/// How each of some penalties did on an inner fold.
struct InnerTest {
    /// For each penalty: of each class, for each test row in turn.
    probabilities: Vec<Vec<f64>>,
    mistakes: Vec<f64>,
}

impl Classification<'_> {
    fn test(&self, fold: &InnerFold, penalties: &[f64]) -> Result<InnerTest> {
        let rows = draw(fold.training_rows.clone(), TUNING_ROWS, fold.seed);
        let mut test = InnerTest { probabilities: Vec::new(), mistakes: Vec::new() };
        for classes in self.solve(&rows, penalties, TUNING_TOLERANCE)? {
            let mut probabilities = Vec::with_capacity(fold.test_rows.len() * classes.len());
            let mut mistakes = 0.0;
            for &row in &fold.test_rows {
                let features = self.features.rows().row(row);
                let start = probabilities.len();
                probabilities.extend(classes.iter().map(|weights| sigmoid(dot(features, weights))));
                let predicted = self.kind.decode(&probabilities[start..]);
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
        let features = self.features.rows();
        let picked = features.pick(rows);
        let solve_class = |class: usize| {
            let labels: Vec<bool> =
                rows.iter().map(|&row| self.values[row] == class as f64).collect();
            self.one_vs_rest_path(features.like(&picked), &labels, penalties, tolerance)
        };
        let by_class: Vec<Vec<Vec<f64>>> = (0..fitted_classes(self.kind))
            .into_par_iter()
            .map(solve_class)
            .collect::<Result<_>>()?;

        let of_penalty = |candidate: usize| {
            let mut classes: Vec<Vec<f64>> =
                by_class.iter().map(|path| path[candidate].clone()).collect();
            // The second of two classes has the opposite log-odds to the first.
            if classes.len() < self.kind.outputs() {
                classes.push(classes[0].iter().map(|weight| -weight).collect());
            }
            classes
        };
        Ok((0..penalties.len()).map(of_penalty).collect())
    }

    /// One class's weights for each penalty, each fit starting from the one before.
    fn one_vs_rest_path(
        &self,
        rows: Embeddings,
        labels: &[bool],
        penalties: &[f64],
        tolerance: f64,
    ) -> Result<Vec<Vec<f64>>> {
        let count = labels.len() as f64;
        let share = labels.iter().filter(|&&label| label).count() as f64 / count;

        // Start from the best model that has only an intercept.
        let mut weights = vec![0.0; rows.dimension];
        weights[rows.dimension - 1] =
            (share / (1.0 - share)).ln().clamp(-MAX_LOG_ODDS, MAX_LOG_ODDS);

        // The loss's curvature along a feature of unit variance, where all other weights are 0.
        let curvature = count * share * (1.0 - share);

        let mut path = Vec::new();
        for &penalty in penalties {
            self.progress.advance(1)?;
            // With no rows of the class, or no others, the intercept already says all.
            if curvature > 0.0 {
                let variances = self.features.variances.iter();
                let mut curvatures: Vec<f64> =
                    variances.map(|variance| curvature * variance + penalty).collect();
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

/// The penalised log loss, and its gradient Xᵀ(p − y) + penalty · w. The last weight is the
/// intercept, which has no penalty.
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
    let mut per_row = [0.0_f32; BATCH_ROWS];
    let mut per_feature = vec![0.0_f32; width];
    for (features, labels) in rows.axes.chunks(BATCH_ROWS * width).zip(labels.chunks(BATCH_ROWS)) {
        let features = MatRef::from_row_major_slice(features, labels.len(), width);
        let per_row = &mut per_row[..labels.len()];

        // `per_row` has first the log-odds, and then p − y.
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
        for (total, &term) in gradient.iter_mut().zip(&per_feature) {
            *total += f64::from(term);
        }
    }
    (loss, gradient)
}

fn multiply(matrix: MatRef<f32>, vector: &[f32], product: &mut [f32]) {
    let product = MatMut::from_column_major_slice_mut(product, matrix.nrows(), 1);
    let vector = MatRef::from_column_major_slice(vector, matrix.ncols(), 1);
    matmul(product, Accum::Replace, matrix, vector, 1.0, Par::Seq);
}
