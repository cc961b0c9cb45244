//! Trains and runs the network of `landql-transformer`, on standardised axes and outputs.

use landql_core::{Context, Error, Result};
use landql_transformer::{Examples, NetworkShape, Recipe, Trained, train};

use super::{Explanation, Transformer, TransformerSettings};
use crate::models::data::{Embeddings, Output, TargetKind, all_outputs, output_ranges, z_score};
use crate::models::estimators::training::TrainingSet;
use crate::models::progress::TaskProgress;
use crate::stats::mean_and_deviation;

/// Attention costs the square of the number of axes.
const MAX_AXES: usize = 256;

/// The most rows that are kept aside, to pick the best checkpoint and to size the intervals.
const VALIDATION_ROWS: usize = 4000;

/// The network's functions return `None` once they are told to stop.
fn unless_cancelled<T>(outcome: Option<T>) -> Result<T> {
    outcome.ok_or_else(Error::cancelled)
}

/// The rows to train on, and those of one fold to validate on. If that would leave nothing to train
/// on, there is no validation.
fn split(training: &TrainingSet) -> (Vec<usize>, Vec<usize>) {
    let validation_fold = 1 << training.training_folds()[0];
    match training.without_folds(validation_fold).require_rows() {
        Ok(rows) => (rows, training.sample_of_folds(validation_fold, VALIDATION_ROWS)),
        Err(_) => (training.rows(), Vec::new()),
    }
}

impl Transformer {
    /// Fails if this build cannot train one on so many axes.
    pub fn require(dimension: usize) -> Result<()> {
        if !landql_transformer::available() {
            let why = "this build runs the transformer on an NVIDIA GPU, and finds none";
            return Err(Error::invalid(why).help("build without the cuda feature to use the CPU"));
        }
        if dimension > MAX_AXES {
            let why = format!("the transformer takes at most {MAX_AXES} axes, not {dimension}");
            return Err(Error::invalid(why));
        }
        Ok(())
    }

    /// Trains on all its folds but one, and returns the rows of that one that it was validated on.
    pub(crate) fn fit(
        training: TrainingSet,
        settings: TransformerSettings,
    ) -> Result<(Self, Vec<usize>)> {
        let TrainingSet { data, kinds, seed, context, .. } = training;
        let (training_rows, validation_rows) = split(&training);
        let embeddings = data.embeddings();
        let outputs = all_outputs(kinds);

        let recipe_for = if settings.paper { Recipe::paper } else { Recipe::small };
        let mut recipe = recipe_for(embeddings.dimension, outputs.len(), training_rows.len());
        if let Some(epochs) = settings.epochs {
            recipe.epochs = epochs as f64;
        }

        // The scaling sees only the rows that are trained on.
        let encoded = |row: usize, Output { target, index }: Output| {
            kinds[target].encode(data.columns[target][row], index)
        };
        let scaling_of = |&output: &Output| {
            mean_and_deviation(training_rows.iter().map(|&row| encoded(row, output))).into()
        };
        let NetworkShape { width, layers, heads, feed_forward, head, projections, .. } =
            recipe.shape;
        let mut model = Self {
            sizes: [width, layers, heads, feed_forward, head, projections].map(|size| size as u32),
            weights: Vec::new(),
            input_scaling: embeddings.like(&embeddings.pick(&training_rows)).spreads(),
            output_scaling: outputs.iter().map(scaling_of).collect(),
        };

        let standardised_outputs = |rows: &[usize]| {
            let mut values = Vec::with_capacity(rows.len() * outputs.len());
            for &row in rows {
                for (&output, &scaling) in outputs.iter().zip(&model.output_scaling) {
                    values.push(z_score(encoded(row, output), scaling) as f32);
                }
            }
            values
        };
        let examples = Examples {
            axes: &model.standardise(&embeddings.pick(&training_rows)),
            targets: &standardised_outputs(&training_rows),
        };
        let validation = Examples {
            axes: &model.standardise(&embeddings.pick(&validation_rows)),
            targets: &standardised_outputs(&validation_rows),
        };

        let progress = TaskProgress::new(context, recipe.steps(training_rows.len()));
        let keep_going = |steps| progress.advance(steps).is_ok();
        model.weights = unless_cancelled(train(&recipe, examples, validation, seed, &keep_going))?;
        model.weigh_classes(&training);
        Ok((model, validation_rows))
    }

    /// A class's output estimates its probability. By Bayes's rule, that times the class's weight
    /// is in proportion to what it would be had the rows been weighted.
    fn weigh_classes(&mut self, training: &TrainingSet) {
        for (target, range) in output_ranges(training.kinds).into_iter().enumerate() {
            let weights = training.class_weights(target);
            for (class, scaling) in self.output_scaling[range].iter_mut().enumerate() {
                *scaling = scaling.map(|term| term * weights.of(class as f64));
            }
        }
    }

    fn standardise(&self, axes: &[f32]) -> Vec<f32> {
        let scalings = self.input_scaling.iter().cycle();
        axes.iter()
            .zip(scalings)
            .map(|(&axis, &scaling)| z_score(axis.into(), scaling) as f32)
            .collect()
    }

    fn network(&self) -> Result<Trained> {
        let axes = self.input_scaling.len();
        let outputs = self.output_scaling.len();
        Self::require(axes)?;

        let [width, layers, heads, feed_forward, head, projections] =
            self.sizes.map(|size| size as usize);
        let shape =
            NetworkShape { axes, outputs, width, layers, heads, feed_forward, head, projections };
        Ok(Trained::new(shape, &self.weights))
    }

    /// For each row in turn, the outputs of all the targets.
    pub(crate) fn predict(&self, embeddings: Embeddings) -> Result<Vec<f64>> {
        let network = self.network()?;
        let outputs =
            unless_cancelled(network.predict(&self.standardise(embeddings.axes), &|| true))?;

        let scaled = outputs.into_iter().zip(self.output_scaling.iter().cycle());
        Ok(scaled.map(|(output, [mean, deviation])| mean + deviation * f64::from(output)).collect())
    }

    pub(crate) fn explain(
        &self,
        kinds: &[TargetKind],
        rows: Embeddings,
        context: &Context,
    ) -> Result<Explanation> {
        let network = self.network()?;
        let axes = self.standardise(rows.axes);
        let progress = TaskProgress::new(context, self.output_scaling.len());
        let keep_going = &|| progress.advance(0).is_ok();

        let mut gradient_shares = Vec::new();
        for outputs in output_ranges(kinds) {
            let mut sums = vec![0.0; rows.dimension];
            for output in outputs {
                // Its deviation takes a gradient back to the output's own units.
                let [_, deviation] = self.output_scaling[output];
                let gradients = unless_cancelled(network.gradients(&axes, output, keep_going))?;
                for row in gradients.chunks(rows.dimension) {
                    for (sum, gradient) in sums.iter_mut().zip(row) {
                        *sum += f64::from(gradient.abs()) * deviation;
                    }
                }
                progress.advance(1)?;
            }

            // A constant axis has no deviation to move by.
            for (sum, &[_, deviation]) in sums.iter_mut().zip(&self.input_scaling) {
                *sum *= f64::from(deviation > 0.0);
            }
            let total: f64 = sums.iter().sum();
            gradient_shares.push(sums.iter().map(|sum| sum / total).collect());
        }

        let attention = unless_cancelled(network.attention(&axes, keep_going))?;
        Ok(Explanation { gradient_shares, attention })
    }
}
