//! Training: AdamW with a warm-up and a cosine decay, on the squared error of the targets that
//! are present, stopped early by validation rows.
//!
//! Each step cuts its batch into micro-batches, whose gradients are found in parallel and added in
//! order.

use std::f32::consts::PI;

use burn_tensor::Tensor;
#[cfg(feature = "cuda")]
use burn_tensor::backend::Backend;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

use crate::adamw::AdamW;
use crate::backend::{Compute, Differentiable, MICRO_BATCH, matrix, to_vec};
use crate::network::{Dropout, ForwardPass};
use crate::{Recipe, Trained};

/// The share of the steps over which the learning rate rises to its peak.
const WARM_UP: f32 = 0.05;

/// Training stops after this many checks that are no better than the best.
const PATIENCE: usize = 10;

/// How many times the validation rows are checked, at most.
const CHECKS: usize = 60;

/// A matrix for each of the network's matrices of weights.
type Matrices = Vec<Tensor<Compute, 2>>;

/// Rows to learn from.
#[derive(Clone, Copy)]
pub struct Examples<'a> {
    /// Each row's axes.
    pub axes: &'a [f32],
    /// Each row's targets, with NaN for any that is missing.
    pub targets: &'a [f32],
}

/// Returns the weights that did best on `validation`, or the last if it has no rows.
///
/// `keep_going` is called often with the number of steps done since its last call. If it says no,
/// the answer is `None`.
pub fn train(
    recipe: &Recipe,
    examples: Examples,
    validation: Examples,
    seed: u64,
    keep_going: &(dyn Fn(u64) -> bool + Sync),
) -> Option<Vec<f32>> {
    let shape = recipe.shape;
    let mut rng = Pcg64Mcg::seed_from_u64(seed);
    #[cfg(feature = "cuda")]
    Compute::seed(&Default::default(), seed);
    let mut optimiser = AdamW::new(shape.load(&shape.initial_weights(&mut rng)));

    let rows = examples.axes.len() / shape.axes;
    let steps = recipe.steps(rows);
    let batch_size = recipe.batch.min(rows);
    // Between checks it trains on about three times as many rows as a check reads, or more.
    let validation_rows = validation.axes.len() / shape.axes;
    let check_every = steps.div_ceil(CHECKS).max(validation_rows * 3 / batch_size);

    let mut order: Vec<usize> = (0..rows).collect();
    // As if an epoch had just ended, so that the first step shuffles.
    let mut used = rows;
    let mut best_error = f64::INFINITY;
    let mut best_weights = Vec::new();
    let mut checks_since_best = 0;
    for step in 1..=steps {
        if used + batch_size > rows {
            order.shuffle(&mut rng);
            used = 0;
        }
        let batch = MicroBatch::split(&order[used..used + batch_size], &mut rng);
        used += batch_size;

        let sums = summed_gradients(recipe, &optimiser.weights, examples, &batch, keep_going)?;
        let rate = recipe.rate * schedule(step as f32 / (steps + 1) as f32);
        optimiser.step(sums, batch_size, rate);
        if !keep_going(1) {
            return None;
        }

        let is_check_due = step % check_every == 0 && !validation.axes.is_empty();
        if !is_check_due && step < steps {
            continue;
        }
        let weights: Vec<f32> = optimiser.weights.iter().cloned().flat_map(to_vec).collect();
        let predicted =
            Trained::new(shape, &weights).predict(validation.axes, &|| keep_going(0))?;
        let error = squared_error(&predicted, validation.targets);
        // The first check is kept even if its error is NaN, so that there are weights to return.
        if error <= best_error || best_weights.is_empty() {
            best_error = error;
            best_weights = weights;
            checks_since_best = 0;
        } else {
            checks_since_best += 1;
        }

        // While the rate is still high, a run of bad checks says little.
        if checks_since_best >= PATIENCE && 2 * step > steps {
            // The steps that are skipped count as done.
            keep_going((steps - step) as u64);
            break;
        }
    }
    Some(best_weights)
}

/// The learning rate as a share of its peak, when this share of the steps is done.
fn schedule(done: f32) -> f32 {
    if done < WARM_UP {
        done / WARM_UP
    } else {
        (1.0 + (PI * (done - WARM_UP) / (1.0 - WARM_UP)).cos()) / 2.0
    }
}

/// The sum over the targets that are present.
fn squared_error(predicted: &[f32], targets: &[f32]) -> f64 {
    let present = predicted.iter().zip(targets).filter(|(_, target)| !target.is_nan());
    present.map(|(predicted, target)| f64::from(predicted - target).powi(2)).sum()
}

/// Rows that one thread takes through the network together.
struct MicroBatch<'a> {
    rows: &'a [usize],
    /// For its dropout.
    seed: u64,
}

impl<'a> MicroBatch<'a> {
    /// The seeds are drawn here, in order, so that they do not depend on the threads.
    fn split(batch: &'a [usize], rng: &mut Pcg64Mcg) -> Vec<Self> {
        batch.chunks(MICRO_BATCH).map(|rows| Self { rows, seed: rng.random() }).collect()
    }

    /// Its rows of a matrix that has `width` values for every row.
    fn select(&self, values: &[f32], width: usize) -> Vec<f32> {
        self.rows.iter().flat_map(|row| &values[row * width..][..width]).copied().collect()
    }
}

/// The gradient of the sum of a batch's squared errors; `None` if `keep_going` says no.
fn summed_gradients(
    recipe: &Recipe,
    weights: &[Tensor<Compute, 2>],
    examples: Examples,
    batch: &[MicroBatch],
    keep_going: &(dyn Fn(u64) -> bool + Sync),
) -> Option<Matrices> {
    let of_micro_batch =
        |rows: &MicroBatch| keep_going(0).then(|| gradients(recipe, weights, examples, rows));

    // Only one set of gradients for each thread is held at a time.
    let mut sums = Matrices::new();
    for wave in batch.chunks(rayon::current_num_threads()) {
        for terms in wave.par_iter().map(of_micro_batch).collect::<Option<Vec<_>>>()? {
            sums = if sums.is_empty() {
                terms
            } else {
                sums.into_iter().zip(terms).map(|(sum, term)| sum + term).collect()
            };
        }
    }
    Some(sums)
}

/// The gradient of the sum of one micro-batch's squared errors.
fn gradients(
    recipe: &Recipe,
    weights: &[Tensor<Compute, 2>],
    examples: Examples,
    rows: &MicroBatch,
) -> Matrices {
    let shape = recipe.shape;

    // A missing target's error is multiplied by zero, which would not get rid of a NaN.
    let targets = rows.select(examples.targets, shape.outputs);
    let filled: Vec<f32> =
        targets.iter().map(|&target| if target.is_nan() { 0.0 } else { target }).collect();
    let present: Vec<f32> = targets.iter().map(|target| f32::from(!target.is_nan())).collect();
    let filled = matrix(&filled, shape.outputs);
    let present = matrix(&present, shape.outputs);

    // Leaves of its own keep this graph apart from those of other threads.
    let leaves: Vec<Tensor<Differentiable, 2>> =
        weights.iter().map(|weights| Tensor::from_inner(weights.clone()).require_grad()).collect();
    let dropout = Dropout { share: recipe.dropout, rng: Pcg64Mcg::seed_from_u64(rows.seed) };
    let axes = matrix(&rows.select(examples.axes, shape.axes), shape.axes);
    let predicted = ForwardPass::new(shape, &leaves, Some(dropout)).run(axes);

    let errors = (predicted - filled) * present;
    let mut found = (errors.clone() * errors).sum().backward();
    leaves.iter().map(|leaf| leaf.grad_remove(&mut found).expect("every weight is used")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_paper_has_the_size_of_its_parts() {
        let layer = 4 * (128 * 128 + 128) + 2 * 256 + (128 * 512 + 512) + (512 * 128 + 128);
        let expected = 128 + 64 * 128 + 4 * layer + (128 * 512 + 512) + (512 * 26 + 26);
        let shape = Recipe::paper(64, 26, 5_000_000).shape;
        assert_eq!(shape.initial_weights(&mut Pcg64Mcg::seed_from_u64(0)).len(), expected);
    }

    #[test]
    fn a_missing_target_teaches_nothing_and_the_rest_are_learned() {
        let rng = &mut Pcg64Mcg::seed_from_u64(1);
        let axes: Vec<f32> = (0..4 * 400).map(|_| rng.random_range(-1.7_f32..1.7)).collect();
        let truth = |row: &[f32]| [row[0] - row[3], 1.0 + row[1]];
        let with_gaps = axes.chunks(4).enumerate().flat_map(|(index, row)| {
            let [first, second] = truth(row);
            [first, if index % 2 == 0 { f32::NAN } else { second }]
        });
        let targets: Vec<f32> = with_gaps.collect();

        let recipe = Recipe::small(4, 2, 400);
        let examples = Examples { axes: &axes, targets: &targets };
        let none = Examples { axes: &[], targets: &[] };
        let weights = train(&recipe, examples, none, 0, &|_| true).unwrap();

        let predicted = Trained::new(recipe.shape, &weights).predict(&axes, &|| true).unwrap();
        let errors =
            predicted.iter().zip(axes.chunks(4).flat_map(truth)).map(|(a, b)| (a - b).abs());
        assert!(errors.sum::<f32>() / 800.0 < 0.05);
        assert!(train(&recipe, examples, none, 0, &|_| false).is_none());
    }
}
