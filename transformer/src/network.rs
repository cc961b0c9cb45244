//! The network: a token for each axis, pre-norm encoder layers, a mean, and a two-layer head.

use burn::tensor::Tensor;
use burn::tensor::activation::relu;
use burn::tensor::backend::Backend;
use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use crate::engine::{drop_out, matrix};

/// The sizes of a network.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shape {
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
struct Slot {
    rows: usize,
    columns: usize,
    middle: f32,
    reach: f32,
}

impl Shape {
    /// The weights, in the order in which [`Pass`] takes them.
    fn slots(self) -> Vec<Slot> {
        let Self { axes, outputs, width, feed_forward, head, .. } = self;
        let slot = |rows, columns, middle, reach| Slot { rows, columns, middle, reach };
        let linear = |from: usize, to| {
            [slot(from, to, 0.0, (from as f32).powf(-0.5)), slot(1, to, 0.0, 0.0)]
        };
        let norm = || [slot(1, width, 1.0, 0.0), slot(1, width, 0.0, 0.0)];
        let mut pairs =
            vec![[slot(self.projections, width, 0.0, 0.7), slot(axes, width, 0.0, 1.0)]];
        for _ in 0..self.layers {
            pairs.push(norm());
            pairs.extend((0..4).map(|_| linear(width, width)));
            pairs.extend([norm(), linear(width, feed_forward), linear(feed_forward, width)]);
        }
        pairs.extend([linear(width, head), linear(head, outputs)]);
        pairs.into_iter().flatten().collect()
    }

    pub(crate) fn untrained(self, rng: &mut Pcg64Mcg) -> Vec<f32> {
        let mut weights = Vec::new();
        for Slot { rows, columns, middle, reach } in self.slots() {
            weights
                .extend((0..rows * columns).map(|_| middle + reach * rng.random_range(-1.0..1.0)));
        }
        weights
    }

    pub(crate) fn load<B: Backend>(self, mut weights: &[f32]) -> Vec<Tensor<B, 2>> {
        let next = |slot: Slot| {
            let own =
                weights.split_off(..slot.rows * slot.columns).expect("the weights fit the shape");
            matrix(own, slot.columns)
        };
        self.slots().into_iter().map(next).collect()
    }
}

/// One pass of some rows through the network.
pub struct Pass<'a, B: Backend> {
    shape: Shape,
    weights: std::slice::Iter<'a, Tensor<B, 2>>,
    /// The share of activations to drop while training.
    dropout: Option<(f32, Pcg64Mcg)>,
    /// The latest layer's attention for each row and head, with the sums that it is yet to be
    /// divided by.
    pub attention: Option<[Tensor<B, 4>; 2]>,
}

impl<'a, B: Backend> Pass<'a, B> {
    pub fn new(
        shape: Shape,
        weights: &'a [Tensor<B, 2>],
        dropout: Option<(f32, Pcg64Mcg)>,
    ) -> Self {
        Self { shape, weights: weights.iter(), dropout, attention: None }
    }

    /// From a row of axes to a row of outputs.
    pub fn run(&mut self, axes: Tensor<B, 2>) -> Tensor<B, 2> {
        let [rows, count] = axes.dims();
        let width = self.shape.width;
        let [projection, position] = self.take();
        let values = axes.reshape([rows * count, 1]);
        // Whole rows of tokens side by side keep to the CPU backend's quick broadcasts.
        let projected = match self.shape.projections {
            1 => values.matmul(projection).reshape([rows, count * width]),
            _ => {
                let spread = values.matmul(Tensor::ones([1, width], &position.device()));
                spread.reshape([rows, count * width]) * projection.reshape([1, count * width])
            }
        };
        let mut tokens =
            (projected + position.reshape([1, count * width])).reshape([rows * count, width]);
        for _ in 0..self.shape.layers {
            let normal = self.norm(tokens.clone());
            let attended = self.attend(normal, rows);
            tokens = tokens + self.drop(attended);
            let normal = self.norm(tokens.clone());
            let fed = self.two_layers(normal);
            tokens = tokens + self.drop(fed);
        }
        self.two_layers(tokens.reshape([rows, count, width]).mean_dim(1).reshape([rows, width]))
    }

    fn take(&mut self) -> [Tensor<B, 2>; 2] {
        std::array::from_fn(|_| self.weights.next().expect("the weights fit the shape").clone())
    }

    fn drop<const D: usize>(&mut self, values: Tensor<B, D>) -> Tensor<B, D> {
        match &mut self.dropout {
            Some((share, rng)) if *share > 0.0 => drop_out(values, *share, rng),
            _ => values,
        }
    }

    fn linear(&mut self, values: Tensor<B, 2>) -> Tensor<B, 2> {
        let [weights, bias] = self.take();
        values.matmul(weights) + bias
    }

    fn two_layers(&mut self, values: Tensor<B, 2>) -> Tensor<B, 2> {
        let hidden = relu(self.linear(values));
        let hidden = self.drop(hidden);
        self.linear(hidden)
    }

    fn norm(&mut self, values: Tensor<B, 2>) -> Tensor<B, 2> {
        let [gain, bias] = self.take();
        let centred = values.clone() - values.mean_dim(1);
        let scale = ((centred.clone() * centred.clone()).mean_dim(1) + 1e-5).sqrt().recip();
        centred * scale * gain + bias
    }

    fn attend(&mut self, tokens: Tensor<B, 2>, rows: usize) -> Tensor<B, 2> {
        let Shape { axes, width, heads, .. } = self.shape;
        let [query, key, value] =
            std::array::from_fn(|_| match (self.linear(tokens.clone()), heads) {
                (all, 1) => all.reshape([rows, 1, axes, width]),
                (all, _) => all.reshape([rows, axes, heads, width / heads]).swap_dims(1, 2),
            });
        let scores = (query / ((width / heads) as f32).sqrt()).matmul(key.transpose());
        // The softmax's division waits until after the product, where there are fewer values.
        let weights = (scores.clone() - scores.detach().max_dim(3)).exp();
        let sums = weights.clone().sum_dim(3);
        self.attention = Some([weights.clone(), sums.clone()]);
        let mixed = self.drop(weights).matmul(value) * sums.recip();
        let mixed = if heads == 1 { mixed } else { mixed.swap_dims(1, 2) };
        self.linear(mixed.reshape([rows * axes, width]))
    }
}
