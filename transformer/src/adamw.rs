//! The AdamW optimiser. Each weight's step is the running mean of its gradient, over the root of
//! the running mean of that gradient's square. The weights also decay, apart from that step.

use burn_tensor::Tensor;
use burn_tensor::backend::Backend;

const WEIGHT_DECAY: f32 = 0.01;

/// How much of each running mean a step keeps: the gradient's, and its square's.
const BETA_1: f32 = 0.9;
const BETA_2: f32 = 0.999;

pub struct AdamW<B: Backend> {
    pub weights: Vec<Tensor<B, 2>>,
    /// For each matrix of weights.
    moments: Vec<Moments<B>>,
    steps: i32,
}

/// Running means of a gradient and of its square.
struct Moments<B: Backend> {
    mean: Tensor<B, 2>,
    square: Tensor<B, 2>,
}

impl<B: Backend> AdamW<B> {
    pub fn new(weights: Vec<Tensor<B, 2>>) -> Self {
        let zeros =
            |like: &Tensor<B, 2>| Moments { mean: like.zeros_like(), square: like.zeros_like() };
        let moments = weights.iter().map(zeros).collect();
        Self { weights, moments, steps: 0 }
    }

    /// Takes a step, given the gradients summed over some rows.
    pub fn step(&mut self, sums: Vec<Tensor<B, 2>>, rows: usize, rate: f32) {
        // The running means start from zero, and so are too small by these factors.
        self.steps += 1;
        let mean_bias = 1.0 - BETA_1.powi(self.steps);
        let square_bias = 1.0 - BETA_2.powi(self.steps);

        let states = self.weights.iter_mut().zip(&mut self.moments);
        for ((weights, Moments { mean, square }), sum) in states.zip(sums) {
            let gradient = sum / rows as f32;
            *mean = mean.clone() * BETA_1 + gradient.clone() * (1.0 - BETA_1);
            *square = square.clone() * BETA_2 + gradient.clone() * gradient * (1.0 - BETA_2);

            let step = mean.clone() / ((square.clone() / square_bias).sqrt() + 1e-8);
            *weights = weights.clone() * (1.0 - rate * WEIGHT_DECAY) - step * (rate / mean_bias);
        }
    }
}
