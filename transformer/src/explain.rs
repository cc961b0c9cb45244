//! What a trained network predicts, and what it looks at to do so.

use burn::tensor::Tensor;
use rayon::prelude::*;

use crate::Shape;
use crate::engine::{Engine, SHARD, Traced, matrix, numbers};
use crate::network::Pass;

/// Asked before each shard of rows. If it says no, the answer is `None`.
type GoOn<'a> = &'a (dyn Fn() -> bool + Sync);

/// A network with its weights on the device.
pub struct Trained {
    shape: Shape,
    weights: Vec<Tensor<Engine, 2>>,
}

impl Trained {
    /// # Panics
    /// If there are fewer weights than the shape has.
    pub fn new(shape: Shape, weights: &[f32]) -> Self {
        Self { shape, weights: shape.load(weights) }
    }

    fn shards(
        &self,
        axes: &[f32],
        go_on: GoOn,
        work: impl Fn(Tensor<Engine, 2>) -> Vec<f32> + Sync,
    ) -> Option<Vec<Vec<f32>>> {
        let shards = axes.par_chunks(SHARD * self.shape.axes);
        shards.map(|rows| go_on().then(|| work(matrix(rows, self.shape.axes)))).collect()
    }

    /// Each row's outputs.
    pub fn predict(&self, axes: &[f32], go_on: GoOn) -> Option<Vec<f32>> {
        let outputs = |rows| numbers(Pass::new(self.shape, &self.weights, None).run(rows));
        Some(self.shards(axes, go_on, outputs)?.concat())
    }

    /// For each row and axis, how fast one output changes with that axis.
    pub fn gradients(&self, axes: &[f32], output: usize, go_on: GoOn) -> Option<Vec<f32>> {
        let of_shard = |rows| {
            let weights =
                Vec::from_iter(self.weights.iter().cloned().map(Tensor::<Traced, 2>::from_inner));
            let rows = Tensor::from_inner(rows).require_grad();
            let outputs = Pass::new(self.shape, &weights, None).run(rows.clone());
            numbers(
                rows.grad(&outputs.narrow(1, output, 1).sum().backward())
                    .expect("the axes are used"),
            )
        };
        Some(self.shards(axes, go_on, of_shard)?.concat())
    }

    /// How much each axis attends to each other in the last layer: the mean over heads and rows.
    /// An axis's weights come together, and add up to 1.
    pub fn attention(&self, axes: &[f32], go_on: GoOn) -> Option<Vec<f64>> {
        let of_shard = |rows| {
            let mut pass = Pass::new(self.shape, &self.weights, None);
            pass.run(rows);
            let [weights, sums] = pass.attention.expect("there is a layer");
            numbers((weights / sums).mean_dim(1).sum_dim(0))
        };
        let shards = self.shards(axes, go_on, of_shard)?;
        let rows = axes.len() / self.shape.axes;
        let mean = |pair: usize| {
            shards.iter().map(|sums| f64::from(sums[pair])).sum::<f64>() / rows as f64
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
        (
            Trained::new(shape, &shape.untrained(rng)),
            (0..6 * 20).map(|_| rng.random_range(-2.0..2.0)).collect(),
        )
    }

    #[test]
    fn gradients_agree_with_finite_differences() {
        const STEP: f32 = 4e-3;
        for (network, axes) in [untrained(Recipe::small), untrained(Recipe::paper)] {
            let gradients = network.gradients(&axes, 1, &|| true).unwrap();
            let (mut size, mut error) = (0.0, 0.0);
            for axis in 0..6 {
                let [below, above] = [-STEP, STEP].map(|step| {
                    let mut moved = axes.clone();
                    moved.iter_mut().skip(axis).step_by(6).for_each(|value| *value += step);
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
