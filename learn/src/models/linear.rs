//! Outputs that are weighted sums of the axes.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use rkyv::{Archive, Deserialize, Serialize};

use super::Embeddings;

#[derive(Clone, Default, Archive, Serialize, Deserialize)]
pub struct Linear {
    intercepts: Vec<f64>,
    /// Each output's weights in turn.
    weights: Vec<f64>,
}

impl Linear {
    /// Adds an output.
    pub fn push(&mut self, (intercept, weights): (f64, Vec<f64>)) {
        self.intercepts.push(intercept);
        self.weights.extend(weights);
    }

    /// One output's intercept and weights.
    pub fn output(&self, output: usize) -> (f64, &[f64]) {
        let dimension = self.weights.len() / self.intercepts.len();
        (self.intercepts[output], &self.weights[output * dimension..][..dimension])
    }

    /// Each row's outputs.
    pub fn predict(&self, embeddings: Embeddings) -> Vec<f64> {
        const AT_ONCE: usize = 256;
        let (dimension, outputs) = (embeddings.dimension, self.intercepts.len());
        let weights = MatRef::from_column_major_slice(&self.weights, dimension, outputs)
            .transpose()
            .to_owned();
        let (mut all, mut wide) = (self.intercepts.repeat(embeddings.count()), Vec::new());
        for (axes, out) in
            embeddings.axes.chunks(AT_ONCE * dimension).zip(all.chunks_mut(AT_ONCE * outputs))
        {
            wide.clear();
            wide.extend(axes.iter().copied().map(f64::from));
            let rows = axes.len() / dimension;
            let out = MatMut::from_column_major_slice_mut(out, outputs, rows);
            matmul(
                out,
                Accum::Add,
                &weights,
                MatRef::from_column_major_slice(&wide, dimension, rows),
                1.0,
                Par::Seq,
            );
        }
        all
    }
}
