//! A linear model with several outputs: y = Wx + b.

use faer::{Accum, MatMut, MatRef};
use rkyv::{Archive, Deserialize, Serialize};

use crate::models::data::Embeddings;
use crate::stats::product::multiply;

/// The rows that are widened to double precision and multiplied at a time.
const BATCH_ROWS: usize = 256;

#[derive(Clone, Default, Archive, Serialize, Deserialize)]
pub struct Linear {
    intercepts: Vec<f64>,
    /// Each output's weights in turn.
    weights: Vec<f64>,
}

/// Those of one output.
pub(crate) struct Coefficients {
    pub intercept: f64,
    pub weights: Vec<f64>,
}

impl Linear {
    /// Adds an output.
    pub(crate) fn push(&mut self, output: Coefficients) {
        self.intercepts.push(output.intercept);
        self.weights.extend(output.weights);
    }

    /// One output's intercept and weights.
    pub(crate) fn output(&self, output: usize) -> (f64, &[f64]) {
        let dimension = self.weights.len() / self.intercepts.len();
        (self.intercepts[output], &self.weights[output * dimension..][..dimension])
    }

    /// The weights of each output.
    pub fn weights(&self) -> Vec<&[f64]> {
        (0..self.intercepts.len()).map(|output| self.output(output).1).collect()
    }

    /// For each row in turn, its outputs, given its dot products with each output's weights.
    pub fn predict_from_dots(&self, mut dots: Vec<f64>) -> Vec<f64> {
        // Many rows at a time make a loop that is long enough to vectorise.
        let intercepts = self.intercepts.repeat(BATCH_ROWS);
        for batch in dots.chunks_mut(intercepts.len()) {
            batch.iter_mut().zip(&intercepts).for_each(|(dot, intercept)| *dot += intercept);
        }
        dots
    }

    /// For each row in turn, its outputs.
    pub(super) fn predict(&self, embeddings: Embeddings) -> Vec<f64> {
        let dimension = embeddings.dimension;
        let outputs = self.intercepts.len();
        let weights = MatRef::from_column_major_slice(&self.weights, dimension, outputs)
            .transpose()
            .to_owned();

        // The predictions start as the intercepts, and the products are added to them. To faer,
        // each row of x and of y is a column.
        let mut predictions = self.intercepts.repeat(embeddings.count());
        let mut widened = Vec::new();
        let batches = embeddings.axes.chunks(BATCH_ROWS * dimension);
        for (axes, predictions) in batches.zip(predictions.chunks_mut(BATCH_ROWS * outputs)) {
            widened.clear();
            widened.extend(axes.iter().copied().map(f64::from));

            let rows = axes.len() / dimension;
            let x = MatRef::from_column_major_slice(&widened, dimension, rows);
            let y = MatMut::from_column_major_slice_mut(predictions, outputs, rows);
            multiply(y, Accum::Add, weights.as_ref(), x);
        }
        predictions
    }
}
