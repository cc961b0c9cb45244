//! Training: AdamW with a warm-up and a cosine decay, on the squared error of the targets that
//! are present, stopped early by rows that are kept aside.

use std::f32::consts::PI;

use burn::tensor::Tensor;
use burn::tensor::backend::Backend;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

use crate::engine::{Engine, SHARD, Traced, matrix, numbers};
use crate::network::Pass;
use crate::{Shape, Trained};

const WARM_UP: f32 = 0.05;
const WEIGHT_DECAY: f32 = 0.01;
const MOMENTUM: [f32; 2] = [0.9, 0.999];

/// Training stops after this many checks that are no better than the best.
const PATIENCE: usize = 10;

/// How many times the rows kept aside are checked, at most.
const CHECKS: usize = 60;

/// A network, and how to train it.
#[derive(Debug, Clone, Copy)]
pub struct Recipe {
    /// The network.
    pub shape: Shape,
    /// The share of activations that are dropped.
    dropout: f32,
    /// The learning rate at its peak.
    rate: f32,
    /// Rows in a step.
    batch: usize,
    /// Passes through the rows.
    pub epochs: f64,
}

/// Rows to learn from.
#[derive(Clone, Copy)]
pub struct Examples<'a> {
    /// Each row's axes.
    pub axes: &'a [f32],
    /// Each row's targets, with NaN for any that is missing.
    pub targets: &'a [f32],
}

impl Recipe {
    /// The network and training of Rahman (2026). A small table gets smaller batches.
    pub fn paper(axes: usize, outputs: usize, rows: usize) -> Self {
        let shape = Shape {
            axes,
            outputs,
            width: 128,
            layers: 4,
            heads: 8,
            feed_forward: 512,
            head: 512,
            projections: 1,
        };
        Self { shape, dropout: 0.1, rate: 1e-4, batch: (rows / 32).clamp(32, 2048), epochs: 60.0 }
    }

    /// One that a laptop trains in a minute or so, however many rows there are.
    pub fn small(axes: usize, outputs: usize, rows: usize) -> Self {
        let shape = Shape {
            axes,
            outputs,
            width: 24,
            layers: 1,
            heads: 1,
            feed_forward: 32,
            head: 64,
            projections: axes,
        };
        let seen = (15.0 * rows as f64).clamp(12_000.0, 150_000.0);
        Self {
            shape,
            dropout: 0.0,
            rate: 1e-2,
            batch: if rows < 10_000 { 32 } else { 64 },
            epochs: seen / rows as f64,
        }
    }

    /// How many steps it takes on this many rows, unless it stops early.
    pub fn steps(&self, rows: usize) -> usize {
        (self.epochs * rows as f64 / self.batch.min(rows) as f64).ceil() as usize
    }
}

/// Returns the weights that did best on `aside`, or the last if it has no rows.
///
/// `go_on` is called often with the number of steps done since its last call. If it says no, so
/// does this.
pub fn train(
    recipe: &Recipe,
    examples: Examples,
    aside: Examples,
    seed: u64,
    go_on: &(dyn Fn(u64) -> bool + Sync),
) -> Option<Vec<f32>> {
    let shape = recipe.shape;
    let mut rng = Pcg64Mcg::seed_from_u64(seed);
    #[cfg(feature = "cuda")]
    Engine::seed(&Default::default(), seed);
    let rows = examples.axes.len() / shape.axes;
    let steps = recipe.steps(rows);
    let batch = recipe.batch.min(rows);
    let mut adam = AdamW::new(shape.load(&shape.untrained(&mut rng)));
    let mut order = Vec::from_iter(0..rows);
    let mut next = rows;
    let mut best = (f64::INFINITY, Vec::new());
    let mut worse = 0;
    let checked_every = steps.div_ceil(CHECKS).max(aside.axes.len() / shape.axes * 3 / batch);
    for step in 1..=steps {
        if next + batch > rows {
            order.shuffle(&mut rng);
            next = 0;
        }
        let shards = Vec::from_iter(
            order[next..next + batch].chunks(SHARD).map(|rows| (rows, rng.random())),
        );
        next += batch;
        let mut total = Vec::new();
        for wave in shards.chunks(rayon::current_num_threads()) {
            let of_shard = |&(rows, seed): &(&[usize], u64)| {
                go_on(0).then(|| gradients(recipe, &adam.weights, examples, rows, seed))
            };
            for more in wave.par_iter().map(of_shard).collect::<Option<Vec<_>>>()? {
                total = if total.is_empty() {
                    more
                } else {
                    total.into_iter().zip(more).map(|(a, b)| a + b).collect()
                };
            }
        }
        adam.step(total, batch, recipe.rate * schedule(step as f32 / (steps + 1) as f32));
        go_on(1).then_some(())?;
        if step % checked_every == 0 && !aside.axes.is_empty() || step == steps {
            let weights = Vec::from_iter(adam.weights.iter().cloned().flat_map(numbers));
            let predicted = Trained::new(shape, &weights).predict(aside.axes, &|| go_on(0))?;
            let errors = predicted.iter().zip(aside.targets).filter(|pair| !pair.1.is_nan());
            let error: f64 = errors.map(|(a, b)| f64::from(a - b).powi(2)).sum();
            worse += 1;
            if error <= best.0 || best.1.is_empty() {
                (best, worse) = ((error, weights), 0);
            }
            // While the rate is still high, a run of bad checks says little.
            if worse >= PATIENCE && 2 * step > steps {
                go_on((steps - step) as u64);
                break;
            }
        }
    }
    Some(best.1)
}

/// The learning rate as a share of its peak, when this share of the steps is done.
fn schedule(done: f32) -> f32 {
    match done < WARM_UP {
        true => done / WARM_UP,
        false => (1.0 + (PI * (done - WARM_UP) / (1.0 - WARM_UP)).cos()) / 2.0,
    }
}

/// The gradient of the sum of some rows' squared errors.
fn gradients(
    recipe: &Recipe,
    weights: &[Tensor<Engine, 2>],
    examples: Examples,
    rows: &[usize],
    seed: u64,
) -> Vec<Tensor<Engine, 2>> {
    let shape = recipe.shape;
    let pick = |all: &[f32], width| {
        Vec::from_iter(rows.iter().flat_map(|row| &all[row * width..][..width]).copied())
    };
    let targets = pick(examples.targets, shape.outputs);
    let [known, present] = [
        |value: f32| if value.is_nan() { 0.0 } else { value },
        |value: f32| f32::from(!value.is_nan()),
    ]
    .map(|part| matrix(&Vec::from_iter(targets.iter().copied().map(part)), shape.outputs));
    // Leaves of its own keep this shard's graph apart from those of other threads.
    let leaves = Vec::from_iter(
        weights
            .iter()
            .map(|weights| Tensor::<Traced, 2>::from_inner(weights.clone()).require_grad()),
    );
    let predicted =
        Pass::new(shape, &leaves, Some((recipe.dropout, Pcg64Mcg::seed_from_u64(seed))))
            .run(matrix(&pick(examples.axes, shape.axes), shape.axes));
    let errors = (predicted - known) * present;
    let mut found = (errors.clone() * errors).sum().backward();
    leaves.iter().map(|leaf| leaf.grad_remove(&mut found).expect("every weight is used")).collect()
}

struct AdamW<B: Backend> {
    weights: Vec<Tensor<B, 2>>,
    /// Running means of each gradient and of its square.
    means: Vec<[Tensor<B, 2>; 2]>,
    steps: i32,
}

impl<B: Backend> AdamW<B> {
    fn new(weights: Vec<Tensor<B, 2>>) -> Self {
        let means =
            weights.iter().map(|weights| [weights.zeros_like(), weights.zeros_like()]).collect();
        Self { weights, means, steps: 0 }
    }

    /// Takes a step, given the gradients summed over some rows.
    fn step(&mut self, sums: Vec<Tensor<B, 2>>, rows: usize, rate: f32) {
        self.steps += 1;
        let unbias = MOMENTUM.map(|momentum| 1.0 - momentum.powi(self.steps));
        for ((weights, [mean, square]), sum) in
            self.weights.iter_mut().zip(&mut self.means).zip(sums)
        {
            let gradient = sum / rows as f32;
            *mean = mean.clone() * MOMENTUM[0] + gradient.clone() * (1.0 - MOMENTUM[0]);
            *square =
                square.clone() * MOMENTUM[1] + gradient.clone() * gradient * (1.0 - MOMENTUM[1]);
            let step = mean.clone() / ((square.clone() / unbias[1]).sqrt() + 1e-8);
            *weights = weights.clone() * (1.0 - rate * WEIGHT_DECAY) - step * (rate / unbias[0]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_paper_has_the_size_of_its_parts() {
        let layer = 4 * (128 * 128 + 128) + 2 * 256 + (128 * 512 + 512) + (512 * 128 + 128);
        let expected = 128 + 64 * 128 + 4 * layer + (128 * 512 + 512) + (512 * 26 + 26);
        let shape = Recipe::paper(64, 26, 5_000_000).shape;
        assert_eq!(shape.untrained(&mut Pcg64Mcg::seed_from_u64(0)).len(), expected);
    }

    #[test]
    fn a_missing_target_teaches_nothing_and_the_rest_are_learned() {
        let rng = &mut Pcg64Mcg::seed_from_u64(1);
        let axes = Vec::from_iter((0..4 * 400).map(|_| rng.random_range(-1.7_f32..1.7)));
        let truth = |row: &[f32]| [row[0] - row[3], 1.0 + row[1]];
        let with_gaps = axes.chunks(4).enumerate().flat_map(|(index, row)| {
            let [first, second] = truth(row);
            [first, if index % 2 == 0 { f32::NAN } else { second }]
        });
        let targets = Vec::from_iter(with_gaps);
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
