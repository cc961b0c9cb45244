//! The network: a token for each axis, pre-norm encoder layers, a mean, and a two-layer head.
//!
//! Its weights are a plain list of matrices, in pairs such as a layer's weights and its bias. A
//! forward pass takes each pair from the list when it comes to it. Stored models hold the numbers
//! in that order, so the order must not change.

use burn_tensor::Tensor;
use burn_tensor::activation::relu;
use burn_tensor::backend::Backend;
use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use crate::backend::{drop_out, matrix};

/// The sizes of a network.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NetworkShape {
    /// The axes of an embedding, each of which is a token.
    pub axes: usize,
    /// The targets.
    pub outputs: usize,
    /// The width of a token.
    pub width: usize,
    /// Encoder layers.
    pub layers: usize,
    /// Attention heads, which must divide the width.
    pub heads: usize,
    /// The width inside a layer's feed-forward part.
    pub feed_forward: usize,
    /// The width inside the head.
    pub head: usize,
    /// How many ways there are from an axis's value to a token: 1 for all, or one for each axis.
    pub projections: usize,
}

/// A matrix of weights, and the uniform distribution that they start from.
struct WeightSpec {
    rows: usize,
    columns: usize,
    mean: f32,
    half_range: f32,
}

impl NetworkShape {
    /// The weights, in the order in which [`ForwardPass`] takes them.
    fn weight_specs(self) -> Vec<WeightSpec> {
        let Self { axes, outputs, width, feed_forward, head, .. } = self;
        let random =
            |rows, columns, half_range| WeightSpec { rows, columns, mean: 0.0, half_range };
        let constant = |columns, mean| WeightSpec { rows: 1, columns, mean, half_range: 0.0 };
        let linear =
            |from: usize, to| [random(from, to, (from as f32).powf(-0.5)), constant(to, 0.0)];
        let norm = || [constant(width, 1.0), constant(width, 0.0)];

        // From an axis's value to a token, and what is added to say which axis it is.
        let mut pairs = vec![[random(self.projections, width, 0.7), random(axes, width, 1.0)]];
        for _ in 0..self.layers {
            // Attention has a query, a key, a value and an output.
            pairs.push(norm());
            pairs.extend((0..4).map(|_| linear(width, width)));
            pairs.extend([norm(), linear(width, feed_forward), linear(feed_forward, width)]);
        }
        pairs.extend([linear(width, head), linear(head, outputs)]);
        pairs.into_iter().flatten().collect()
    }

    /// Random weights to start training from, end to end.
    pub(crate) fn initial_weights(self, rng: &mut Pcg64Mcg) -> Vec<f32> {
        let mut weights = Vec::new();
        for WeightSpec { rows, columns, mean, half_range } in self.weight_specs() {
            for _ in 0..rows * columns {
                weights.push(mean + half_range * rng.random_range(-1.0..1.0));
            }
        }
        weights
    }

    /// Cuts weights that lie end to end into their matrices.
    pub(crate) fn load<B: Backend>(self, mut weights: &[f32]) -> Vec<Tensor<B, 2>> {
        let mut matrices = Vec::new();
        for WeightSpec { rows, columns, .. } in self.weight_specs() {
            let values = weights.split_off(..rows * columns).expect("the weights fit the shape");
            matrices.push(matrix(values, columns));
        }
        matrices
    }
}

/// What is dropped at random while training.
pub struct Dropout {
    /// The share of activations.
    pub share: f32,
    pub rng: Pcg64Mcg,
}

/// A layer's attention for each row and head: the softmax, before its division.
pub struct Attention<B: Backend> {
    pub weights: Tensor<B, 4>,
    /// What each token's weights add up to.
    pub sums: Tensor<B, 4>,
}

/// One pass of some rows through the network.
pub struct ForwardPass<'a, B: Backend> {
    shape: NetworkShape,
    /// Those that are not yet used.
    weights: std::slice::Iter<'a, Tensor<B, 2>>,
    dropout: Option<Dropout>,
    /// The latest layer's.
    pub attention: Option<Attention<B>>,
}

impl<'a, B: Backend> ForwardPass<'a, B> {
    pub fn new(shape: NetworkShape, weights: &'a [Tensor<B, 2>], dropout: Option<Dropout>) -> Self {
        Self { shape, weights: weights.iter(), dropout, attention: None }
    }

    /// From a row of axes to a row of outputs.
    pub fn run(&mut self, axes: Tensor<B, 2>) -> Tensor<B, 2> {
        let [rows, count] = axes.dims();
        let width = self.shape.width;
        let mut tokens = self.embed(axes);

        for _ in 0..self.shape.layers {
            let normalised = self.layer_norm(tokens.clone());
            let attended = self.attend(normalised, rows);
            tokens = tokens + self.apply_dropout(attended);

            let normalised = self.layer_norm(tokens.clone());
            let transformed = self.feed_forward(normalised);
            tokens = tokens + self.apply_dropout(transformed);
        }

        // The head is one more feed-forward block, on the mean of each row's tokens.
        let pooled = tokens.reshape([rows, count, width]).mean_dim(1).reshape([rows, width]);
        self.feed_forward(pooled)
    }

    /// A token for each axis of each row.
    fn embed(&mut self, axes: Tensor<B, 2>) -> Tensor<B, 2> {
        let [rows, count] = axes.dims();
        let width = self.shape.width;
        let [projection, position] = self.next_weights();
        let values = axes.reshape([rows * count, 1]);

        // Whole rows of tokens side by side keep to the CPU backend's quick broadcasts.
        let projected = if self.shape.projections == 1 {
            values.matmul(projection).reshape([rows, count * width])
        } else {
            let repeated = values.matmul(Tensor::ones([1, width], &position.device()));
            repeated.reshape([rows, count * width]) * projection.reshape([1, count * width])
        };
        (projected + position.reshape([1, count * width])).reshape([rows * count, width])
    }

    fn next_weights(&mut self) -> [Tensor<B, 2>; 2] {
        std::array::from_fn(|_| self.weights.next().expect("the weights fit the shape").clone())
    }

    fn apply_dropout<const D: usize>(&mut self, values: Tensor<B, D>) -> Tensor<B, D> {
        match &mut self.dropout {
            Some(Dropout { share, rng }) if *share > 0.0 => drop_out(values, *share, rng),
            _ => values,
        }
    }

    fn linear(&mut self, values: Tensor<B, 2>) -> Tensor<B, 2> {
        let [weights, bias] = self.next_weights();
        values.matmul(weights) + bias
    }

    fn feed_forward(&mut self, values: Tensor<B, 2>) -> Tensor<B, 2> {
        let hidden = relu(self.linear(values));
        let hidden = self.apply_dropout(hidden);
        self.linear(hidden)
    }

    fn layer_norm(&mut self, values: Tensor<B, 2>) -> Tensor<B, 2> {
        let [gain, bias] = self.next_weights();
        let centred = values.clone() - values.mean_dim(1);
        let scale = ((centred.clone() * centred.clone()).mean_dim(1) + 1e-5).sqrt().recip();
        centred * scale * gain + bias
    }

    /// Multi-head self-attention among the tokens of each row.
    fn attend(&mut self, tokens: Tensor<B, 2>, rows: usize) -> Tensor<B, 2> {
        let NetworkShape { axes, width, heads, .. } = self.shape;

        // Each is indexed by row, head, token and feature. With one head, nothing need be swapped.
        let [query, key, value] = std::array::from_fn(|_| {
            let projected = self.linear(tokens.clone());
            if heads == 1 {
                projected.reshape([rows, 1, axes, width])
            } else {
                projected.reshape([rows, axes, heads, width / heads]).swap_dims(1, 2)
            }
        });
        let scores = (query / ((width / heads) as f32).sqrt()).matmul(key.transpose());

        // Taking off the greatest score keeps the exponential finite, and cancels in the softmax.
        let weights = (scores.clone() - scores.detach().max_dim(3)).exp();
        let sums = weights.clone().sum_dim(3);
        self.attention = Some(Attention { weights: weights.clone(), sums: sums.clone() });

        // The softmax's division waits until after the product, where there are fewer values.
        let mixed = self.apply_dropout(weights).matmul(value) * sums.recip();
        let mixed = if heads == 1 { mixed } else { mixed.swap_dims(1, 2) };
        self.linear(mixed.reshape([rows * axes, width]))
    }
}
