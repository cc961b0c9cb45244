//! What a trained network predicts, and what it looks at to do so.

use burn_tensor::Tensor;
use rayon::prelude::*;

use crate::NetworkShape;
use crate::backend::{Compute, Differentiable, MICRO_BATCH, matrix, to_vec};
use crate::network::{Attention, ForwardPass};

/// Asked before each micro-batch of rows. If it says no, the answer is `None`.
type KeepGoing<'a> = &'a (dyn Fn() -> bool + Sync);

/// A network with its weights on the device.
pub struct Trained {
    shape: NetworkShape,
    weights: Vec<Tensor<Compute, 2>>,
}

impl Trained {
    /// Loads the weights that [`train`](fn@crate::train) gave.
    ///
    /// # Panics
    /// If there are fewer weights than the shape has.
    pub fn new(shape: NetworkShape, weights: &[f32]) -> Self {
        Self { shape, weights: shape.load(weights) }
    }

    /// What `work` gives for each micro-batch of rows, in order.
    fn map_batches(
        &self,
        axes: &[f32],
        keep_going: KeepGoing,
        work: impl Fn(Tensor<Compute, 2>) -> Vec<f32> + Sync,
    ) -> Option<Vec<Vec<f32>>> {
        let batches = axes.par_chunks(MICRO_BATCH * self.shape.axes);
        batches.map(|rows| keep_going().then(|| work(matrix(rows, self.shape.axes)))).collect()
    }

    /// Each row's outputs.
    pub fn predict(&self, axes: &[f32], keep_going: KeepGoing) -> Option<Vec<f32>> {
        let outputs = |rows| to_vec(ForwardPass::new(self.shape, &self.weights, None).run(rows));
        Some(self.map_batches(axes, keep_going, outputs)?.concat())
    }

    /// For each row and axis, how fast one output changes with that axis.
    pub fn gradients(
        &self,
        axes: &[f32],
        output: usize,
        keep_going: KeepGoing,
    ) -> Option<Vec<f32>> {
        let of_batch = |rows| {
            let weights: Vec<Tensor<Differentiable, 2>> =
                self.weights.iter().cloned().map(Tensor::from_inner).collect();
            let rows = Tensor::from_inner(rows).require_grad();
            let outputs = ForwardPass::new(self.shape, &weights, None).run(rows.clone());

            // Rows do not affect each other, so the gradient of their sum holds each one's own.
            let gradients = outputs.narrow(1, output, 1).sum().backward();
            to_vec(rows.grad(&gradients).expect("the axes are used"))
        };
        Some(self.map_batches(axes, keep_going, of_batch)?.concat())
    }

    /// How much each axis attends to each other in the last layer: the mean over heads and rows.
    /// An axis's weights come together, and add up to 1.
    pub fn attention(&self, axes: &[f32], keep_going: KeepGoing) -> Option<Vec<f64>> {
        let sum_over_batch = |rows| {
            let mut pass = ForwardPass::new(self.shape, &self.weights, None);
            pass.run(rows);
            let Attention { weights, sums } = pass.attention.expect("there is a layer");
            to_vec((weights / sums).mean_dim(1).sum_dim(0))
        };
        let batches = self.map_batches(axes, keep_going, sum_over_batch)?;

        let rows = axes.len() / self.shape.axes;
        let mean = |pair: usize| {
            batches.iter().map(|sums| f64::from(sums[pair])).sum::<f64>() / rows as f64
        };
        Some((0..self.shape.axes.pow(2)).map(mean).collect())
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64Mcg;

    use super::*;
    use crate::Recipe;

    fn untrained(recipe: fn(usize, usize, usize) -> Recipe) -> (Trained, Vec<f32>) {
        let shape = recipe(6, 3, 100).shape;
        let rng = &mut Pcg64Mcg::seed_from_u64(2);
        let network = Trained::new(shape, &shape.initial_weights(rng));
        let axes = (0..6 * 20).map(|_| rng.random_range(-2.0..2.0)).collect();
        (network, axes)
    }

    #[test]
    fn gradients_agree_with_finite_differences() {
        const STEP: f32 = 4e-3;
        for (network, axes) in [untrained(Recipe::small), untrained(Recipe::paper)] {
            let gradients = network.gradients(&axes, 1, &|| true).unwrap();
            let mut size = 0.0;
            let mut error = 0.0;
            for axis in 0..6 {
                let [below, above] = [-STEP, STEP].map(|step| {
                    let mut moved = axes.clone();
                    for row in moved.chunks_mut(6) {
                        row[axis] += step;
                    }
                    network.predict(&moved, &|| true).unwrap()
                });
                for row in 0..20 {
                    let slope = (above[3 * row + 1] - below[3 * row + 1]) / (2.0 * STEP);
                    size += slope.abs();
                    error += (slope - gradients[6 * row + axis]).abs();
                }
            }
            assert!(size > 0.0 && error < 0.01 * size, "{error} of {size}");
        }
    }

    #[test]
    fn each_axis_shares_out_all_its_attention() {
        let (network, axes) = untrained(Recipe::paper);
        let attention = network.attention(&axes, &|| true).unwrap();
        assert_eq!(attention.len(), 36);
        for weights in attention.chunks(6) {
            assert!((weights.iter().sum::<f64>() - 1.0).abs() < 1e-5 && weights[0] != weights[1]);
        }
    }
}
