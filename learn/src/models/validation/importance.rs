//! How much each axis matters to a model of each target, judged on rows that it was not trained on:
//! a forest's permutation importance, and a transformer's mean absolute gradient.

use landql_core::Result;
use rkyv::{Archive, Deserialize, Serialize};

use super::experiment::CrossValidation;
use super::score_sums::r2;
use crate::models::data::{Dataset, TargetKind, draw, output_ranges, total_outputs};
use crate::models::estimators::{
    BinnedRows, Forest, Method, Transformer, TransformerSettings, no_training_rows,
};
use crate::models::progress::TaskProgress;
use crate::stats::mean_and_deviation;

/// The most rows that gradients and attention are averaged over.
const EXPLAINED_ROWS: usize = 1000;

/// The importance of the axes to one target.
#[derive(Archive, Serialize, Deserialize)]
pub struct Importance {
    /// That of each axis.
    pub axes: Vec<f64>,
    /// The model's R² on the rows that it was not trained on.
    pub r2: f64,
    /// The rows that it was trained on or tested on.
    pub n: u64,
}

/// How much shuffling a permutation importance is taken from.
#[derive(Clone, Copy)]
pub struct Permutation {
    /// Folds are left out in turn until this many rows have been shuffled.
    pub rows: usize,
    /// How many times each axis is shuffled.
    pub repeats: usize,
}

/// What the folds so far have shown of one target.
#[derive(Clone)]
struct PermutationSums {
    /// For each axis, how much shuffling it raised the sum of squared errors.
    error_increase: Vec<f64>,
    /// The outputs for every row of those folds.
    predictions: Vec<f64>,
}

impl CrossValidation<'_> {
    /// For each target, how far a forest's out-of-fold R² falls when each axis is shuffled. `names`
    /// are the targets', for the progress bar.
    pub fn permute(&self, permutation: Permutation, names: &[&str]) -> Result<Vec<Importance>> {
        let Method::Forest(settings) = self.method else { unreachable!("only forests are asked") };
        // Only one forest is held at a time.
        settings.require_room(self.folds.rows(), &self.kinds[..1], 1)?;
        let data = self.load()?;
        let embeddings = data.embeddings();
        let context = self.context;

        let empty = PermutationSums {
            error_increase: vec![0.0; embeddings.dimension],
            predictions: Vec::new(),
        };
        let mut sums_by_target = vec![empty; self.kinds.len()];
        let mut all_test_rows = Vec::new();
        let mut all_shuffled_rows = Vec::new();

        for fold in 0..self.folds.count {
            let training = self.folded(&data).training_set(fold);
            let training_rows = training.require_rows()?;
            let test_rows: Vec<usize> =
                (0..data.rows).filter(|&row| self.folds.fold(row) == fold).collect();
            let still_wanted = permutation.rows - all_shuffled_rows.len();
            let shuffled_rows = draw(test_rows.clone(), still_wanted, training.seed);
            let test_axes = embeddings.pick(&test_rows);
            let shuffled_axes = embeddings.pick(&shuffled_rows);

            // The targets share their bins, which are made under the first one's progress bar.
            let mut binned = None;
            for (target, sums) in sums_by_target.iter_mut().enumerate() {
                let kind = self.kinds[target];
                let name = names[target];

                TaskProgress::begin_stage(context, &format!("Growing a forest for {name}"), 1);
                let binned =
                    binned.get_or_insert_with(|| BinnedRows::new(embeddings, &training_rows));
                let progress = TaskProgress::new(context, settings.trees);
                let values = data.pick(target, &training_rows);
                let labelled = binned.labelled(kind, &values);
                let forest = Forest::grow(labelled, settings, training.seed, &progress)?;

                TaskProgress::begin_stage(context, &format!("Shuffling axes for {name}"), 1);
                let progress =
                    TaskProgress::new(context, shuffled_rows.len() * permutation.repeats);
                let measured = data.pick(target, &shuffled_rows);
                let test = forest.tested_on(kind, embeddings.like(&shuffled_axes), &measured);
                let increases = test.permute(permutation.repeats, training.seed, &progress)?;
                for (total, increase) in sums.error_increase.iter_mut().zip(increases) {
                    *total += increase;
                }

                context.begin(&format!("Scoring the forest for {name}"), 0);
                sums.predictions.extend(forest.predict(embeddings.like(&test_axes)));
            }

            all_test_rows.extend(test_rows);
            all_shuffled_rows.extend(shuffled_rows);
            if all_shuffled_rows.len() >= permutation.rows {
                break;
            }
        }

        let mut importances = Vec::new();
        for (target, (sums, &kind)) in sums_by_target.iter().zip(self.kinds).enumerate() {
            // The fall in R² is the rise in the residual sum of squares over the total one.
            let total = total_sum_of_squares(kind, &data.pick(target, &all_shuffled_rows));
            let fall_in_r2 = |increase| if total > 0.0 { increase / total } else { f64::NAN };
            let predictions = sums.predictions.chunks(kind.outputs());
            importances.push(Importance {
                axes: sums.error_increase.iter().map(fall_in_r2).collect(),
                r2: r2(kind, predictions, &data.pick(target, &all_test_rows)),
                n: data.rows as u64,
            });
        }
        Ok(importances)
    }

    /// Trains one transformer on all the folds but its validation fold. Returns each axis's share
    /// of each target's gradients, and the last layer's attention.
    pub fn gradient_importance(
        &self,
        settings: TransformerSettings,
    ) -> Result<(Vec<Importance>, Vec<f64>)> {
        let data = self.load()?;
        let embeddings = data.embeddings();
        let training = self.folded(&data).training_set(self.folds.count);

        TaskProgress::begin_stage(self.context, "Training the transformer", 1);
        let (model, validation_rows) = Transformer::fit(training, settings)?;
        if validation_rows.is_empty() {
            return Err(no_training_rows());
        }

        TaskProgress::begin_stage(self.context, "Taking the transformer's gradients", 1);
        let explained = embeddings.pick(&draw(validation_rows.clone(), EXPLAINED_ROWS, self.seed));
        let explanation = model.explain(self.kinds, embeddings.like(&explained), self.context)?;
        let predictions = model.predict(embeddings.like(&embeddings.pick(&validation_rows)))?;

        let mut importances = Vec::new();
        let targets = explanation.gradient_shares.into_iter().zip(output_ranges(self.kinds));
        for (target, (axes, range)) in targets.enumerate() {
            let outputs =
                predictions.chunks(total_outputs(self.kinds)).map(|row| &row[range.clone()]);
            let r2 = r2(self.kinds[target], outputs, &data.pick(target, &validation_rows));
            importances.push(Importance { axes, r2, n: count_measured(&data, target) });
        }
        Ok((importances, explanation.attention))
    }
}

/// The sum of squared deviations from the mean, over all of a target's outputs.
fn total_sum_of_squares(kind: TargetKind, values: &[f64]) -> f64 {
    let variance = |output| {
        let (_, deviation) =
            mean_and_deviation(values.iter().map(|&value| kind.encode(value, output)));
        deviation.powi(2)
    };
    values.len() as f64 * (0..kind.outputs()).map(variance).sum::<f64>()
}

fn count_measured(data: &Dataset, target: usize) -> u64 {
    data.columns[target].iter().filter(|value| !value.is_nan()).count() as u64
}
