//! Multinomial logistic regression with an L2 penalty, on standardised axes.
//!
//! The rows are first rotated (`features`), and L-BFGS then minimises the `loss`. Each inner fold is
//! fitted along a regularisation path, with warm starts. Those fits choose the penalty, and the
//! chosen ones give the out-of-fold errors.

mod features;
mod loss;

use landql_core::Result;
use rayon::prelude::*;

use self::features::PcaFeatures;
use self::loss::SoftmaxLoss;
use super::balance::ClassWeights;
use super::lbfgs::minimise;
use super::linear::{Coefficients, Linear};
use super::out_of_fold::{CALIBRATION_ROWS, OutOfFoldErrors};
use super::training::{InnerFold, TrainingSet};
use super::tuning::choose_setting;
use crate::models::data::{TargetKind, draw};
use crate::models::progress::TaskProgress;
use crate::stats::lanes::{precise_exp, with_simd};

/// The penalties that are tried, and the index of the one that is kept unless another does better.
const PENALTIES: [f64; 5] = [1000.0, 100.0, 10.0, 1.0, 0.1];
const DEFAULT_PENALTY: usize = 3;

/// The most rows that an inner fit trains on.
const TUNING_ROWS: usize = 10_000;

/// How closely the minimum is found: by an inner fit, and by the one that is kept.
const TUNING_TOLERANCE: f64 = 1e-4;
const FINAL_TOLERANCE: f64 = 1e-7;

/// The score of a class that no training row has.
const ABSENT_SCORE: f64 = -1e9;

/// The probability that has these log-odds.
pub(crate) fn sigmoid(log_odds: f64) -> f64 {
    (1.0 + (-log_odds).exp()).recip()
}

/// Turns the classes' scores into their probabilities.
pub(super) fn softmax(scores: &mut [f64]) {
    let greatest = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let mut total = 0.0;
    for score in scores.iter_mut() {
        *score = (*score - greatest).exp();
        total += *score;
    }
    for score in scores {
        *score /= total;
    }
}

/// For each row's scores in turn, the likeliest class and its probability. Many rows are taken at
/// once, in a column for each class, so that every step vectorises.
pub(crate) fn likeliest_classes(scores: &[f64], classes: usize) -> [Vec<f64>; 2] {
    const ROWS: usize = 256;
    let mut likeliest = vec![0.0; scores.len() / classes];
    let mut probabilities = likeliest.clone();
    let mut columns = vec![[0.0; ROWS]; classes];

    let results = likeliest.chunks_mut(ROWS).zip(probabilities.chunks_mut(ROWS));
    for (scores, (likeliest, probabilities)) in scores.chunks(ROWS * classes).zip(results) {
        for (class, column) in columns.iter_mut().enumerate() {
            for (score, row) in column.iter_mut().zip(scores.chunks_exact(classes)) {
                *score = row[class];
            }
        }
        with_simd(
            #[inline(always)]
            || {
                let mut greatest = columns[0];
                let mut best = [0.0; ROWS];
                for (class, column) in columns.iter().enumerate().skip(1) {
                    for row in 0..ROWS {
                        let is_greater = column[row] > greatest[row];
                        best[row] = if is_greater { class as f64 } else { best[row] };
                        greatest[row] = if is_greater { column[row] } else { greatest[row] };
                    }
                }
                likeliest.copy_from_slice(&best[..likeliest.len()]);

                let mut totals = [0.0; ROWS];
                for column in &columns {
                    for row in 0..ROWS {
                        totals[row] += precise_exp(column[row] - greatest[row]);
                    }
                }
                for (probability, total) in probabilities.iter_mut().zip(totals) {
                    *probability = total.recip();
                }
            },
        );
    }
    [likeliest, probabilities]
}

/// Minimises the weighted sum of the rows' log losses plus ½ `penalty` |w|², so `penalty` is one
/// over scikit-learn's `C`. Without one, it is tuned.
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

    let fits_per_target = inner_folds.len() * candidates.len() + 1;
    let progress = TaskProgress::new(training.context, training.kinds.len() * fits_per_target);

    let mut linear = Linear::default();
    let mut errors = OutOfFoldErrors::new(training.kinds);
    for (target, &kind) in training.kinds.iter().enumerate() {
        let classification = Classification {
            features: &features,
            kind,
            values: &training.data.columns[target],
            class_weights: training.class_weights(target),
            progress: &progress,
        };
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

/// One target to classify.
struct Classification<'a> {
    features: &'a PcaFeatures,
    kind: TargetKind,
    values: &'a [f64],
    class_weights: ClassWeights,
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
        let features = self.features.rows();
        let test_features = features.pick(&fold.test_rows);

        let mut test = InnerTest { probabilities: Vec::new(), mistakes: Vec::new() };
        for classes in self.solve(&rows, penalties, TUNING_TOLERANCE)? {
            let mut linear = Linear::default();
            for weights in classes {
                linear.push(Coefficients { intercept: 0.0, weights });
            }

            let mut probabilities = linear.predict(features.like(&test_features));
            let mut mistakes = 0.0;
            for (outputs, &row) in
                probabilities.chunks_mut(self.kind.outputs()).zip(&fold.test_rows)
            {
                softmax(outputs);
                let measured = self.values[row];
                let mistake = self.kind.apart(self.kind.decode(outputs), measured);
                mistakes += self.class_weights.of(measured) * mistake;
            }
            test.probabilities.push(probabilities);
            test.mistakes.push(mistakes);
        }
        Ok(test)
    }

    /// For each penalty, each class's weights. Each fit starts from the one before.
    fn solve(
        &self,
        rows: &[usize],
        penalties: &[f64],
        tolerance: f64,
    ) -> Result<Vec<Vec<Vec<f64>>>> {
        let features = self.features.rows();
        let width = features.dimension;
        let values: Vec<f64> = rows.iter().map(|&row| self.values[row]).collect();
        let shares = self.class_weights.shares(self.kind, &values);
        let present: Vec<usize> = (0..shares.len()).filter(|&class| shares[class] > 0.0).collect();

        let label = |&value: &f64| {
            let class = present.partition_point(|&class| class < value as usize);
            [class as f32, self.class_weights.of(value) as f32]
        };
        let labels: Vec<[f32; 2]> = values.iter().map(label).collect();
        let loss = SoftmaxLoss::new(features, rows, &labels, present.len());
        let fitted = &present[..loss.fitted_classes()];

        // Start from the best model that has only intercepts.
        let last_share = shares[present[present.len() - 1]];
        let mut weights = vec![0.0; fitted.len() * width];
        for (weights, &class) in weights.chunks_mut(width).zip(fitted) {
            weights[width - 1] = (shares[class] / last_share).ln();
        }

        let mut path = Vec::new();
        for &penalty in penalties {
            self.progress.advance(1)?;
            if !fitted.is_empty() {
                let curvatures_of =
                    |&class: &usize| self.curvatures(rows.len(), shares[class], penalty);
                let curvatures: Vec<f64> = fitted.iter().flat_map(curvatures_of).collect();
                minimise(&mut weights, &curvatures, tolerance, |weights| {
                    loss.with_gradient(weights, penalty)
                });
            }

            // A class that is not fitted scores 0, unless it is absent.
            let mut by_class = vec![vec![0.0; width]; shares.len()];
            for class in (0..shares.len()).filter(|class| !present.contains(class)) {
                by_class[class][width - 1] = ABSENT_SCORE;
            }
            for (weights, &class) in weights.chunks(width).zip(fitted) {
                by_class[class].copy_from_slice(weights);
            }
            path.push(by_class);
        }
        Ok(path)
    }

    /// The loss's curvature along each of a class's weights, where all but the intercepts are 0.
    fn curvatures(&self, rows: usize, share: f64, penalty: f64) -> impl Iterator<Item = f64> {
        let for_unit_variance = rows as f64 * share * (1.0 - share);
        let variances = self.features.variances.iter();
        let of_features = variances.map(move |variance| for_unit_variance * variance + penalty);
        of_features.chain([for_unit_variance])
    }
}
