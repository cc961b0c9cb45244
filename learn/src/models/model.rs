//! The ways to fit, and what comes of them.

use landql_core::Result;
use rkyv::{Archive, Deserialize, Serialize};

use super::calibration::{Calibration, Trials};
use super::linear::Linear;
use super::neighbours::Neighbours;
use super::target::spans;
use super::{
    Embeddings, Estimate, Forest, ForestSettings, Kind, Transformer, TransformerSettings, logistic,
};

/// A kind of model, with whatever the user has chosen for it.
#[derive(Clone, Copy)]
pub enum Method {
    Ridge { penalty: Option<f64> },
    Logistic { penalty: Option<f64> },
    Neighbours { k: Option<usize> },
    Forest(ForestSettings),
    Transformer(TransformerSettings),
}

/// Predicts the parts of some targets.
#[derive(Archive, Serialize, Deserialize)]
pub enum Model {
    Ridge(Linear),
    /// The log-odds of each class against the rest.
    Logistic(Linear),
    Neighbours(Neighbours),
    /// One for each target.
    Forests(Vec<Forest>),
    Transformer(Transformer),
}

/// A model, and how far to trust it for each target.
#[derive(Archive, Serialize, Deserialize)]
pub struct Fit {
    pub(super) model: Model,
    pub(super) calibrations: Vec<Calibration>,
}

impl Method {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Ridge { .. } => "ridge",
            Self::Logistic { .. } => "logistic",
            Self::Neighbours { .. } => "knn",
            Self::Forest(_) => "forest",
            Self::Transformer(_) => "transformer",
        }
    }
}

impl Model {
    /// Each row's parts.
    pub fn predict(&self, kinds: &[Kind], embeddings: Embeddings) -> Result<Vec<f64>> {
        let spans = spans(kinds);
        let width = spans.last().map_or(0, |last| last.end);
        Ok(match self {
            Self::Ridge(linear) => linear.predict(embeddings),
            Self::Logistic(linear) => {
                linear.predict(embeddings).into_iter().map(logistic::probability).collect()
            }
            Self::Neighbours(neighbours) => neighbours.predict(kinds, embeddings),
            Self::Transformer(transformer) => transformer.predict(embeddings)?,
            Self::Forests(forests) => {
                let mut all = vec![0.0; embeddings.count() * width];
                for (forest, span) in forests.iter().zip(spans) {
                    let own = forest.predict(embeddings);
                    for (row, parts) in all.chunks_mut(width).zip(own.chunks(span.len())) {
                        row[span.clone()].copy_from_slice(parts);
                    }
                }
                all
            }
        })
    }
}

impl Fit {
    pub(super) fn new(model: Model, kinds: &[Kind], trials: Trials) -> Self {
        Self { model, calibrations: trials.calibrations(kinds) }
    }

    /// With the radius of each target's interval, and the model's own probabilities.
    pub fn with_radii(model: Model, radii: &[f64]) -> Self {
        Self { model, calibrations: radii.iter().copied().map(Calibration::Radius).collect() }
    }

    /// Each row's estimate of each target.
    pub fn estimates(&self, kinds: &[Kind], embeddings: Embeddings) -> Result<Vec<Estimate>> {
        let parts = self.model.predict(kinds, embeddings)?;
        let spans = spans(kinds);
        let mut estimates = Vec::with_capacity(embeddings.count() * kinds.len());
        for row in parts.chunks(spans.last().map_or(1, |last| last.end)) {
            for ((kind, span), calibration) in kinds.iter().zip(&spans).zip(&self.calibrations) {
                let mut estimate = kind.estimate(&row[span.clone()], calibration.radius());
                estimate.probability = calibration.probability(estimate.probability, kind.parts());
                estimates.push(estimate);
            }
        }
        Ok(estimates)
    }
}
