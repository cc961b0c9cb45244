//! The ways to fit, and what comes of them.

use rkyv::{Archive, Deserialize, Serialize};

use super::linear::Linear;
use super::neighbours::Neighbours;
use super::target::spans;
use super::{
    Embeddings, Estimate, Forest, ForestSettings, Kind, Transformer, TransformerSettings, logistic,
};
use crate::Result;

/// The share of measurements that an interval is meant to hold.
const COVERAGE: f64 = 0.9;

/// A kind of model, with whatever the user has chosen for it.
#[derive(Clone, Copy)]
pub(crate) enum Method {
    Ridge { penalty: Option<f64> },
    Logistic { penalty: f64 },
    Neighbours { k: Option<usize> },
    Forest(ForestSettings),
    Transformer(TransformerSettings),
}

/// Predicts the parts of some targets.
#[derive(Archive, Serialize, Deserialize)]
pub(super) enum Model {
    Ridge(Linear),
    /// The log-odds of each class against the rest.
    Logistic(Linear),
    Neighbours(Neighbours),
    /// One for each target.
    Forests(Vec<Forest>),
    Transformer(Transformer),
}

/// A model, and the size of each target's interval.
#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct Fit {
    pub(super) model: Model,
    pub(super) radii: Vec<f64>,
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
    /// With intervals from each target's errors on rows that the model, or its like, did not see.
    pub(super) fn new(model: Model, errors: Errors) -> Self {
        let radius =
            |mut errors: Vec<f64>| match (COVERAGE * (errors.len() + 1) as f64).ceil() as usize {
                rank if rank > errors.len() => f64::NAN,
                rank => *errors.select_nth_unstable_by(rank - 1, f64::total_cmp).1,
            };
        Self { model, radii: errors.0.into_iter().map(radius).collect() }
    }

    /// Each row's estimate of each target.
    pub fn estimates(&self, kinds: &[Kind], embeddings: Embeddings) -> Result<Vec<Estimate>> {
        let parts = self.model.predict(kinds, embeddings)?;
        let spans = spans(kinds);
        let rows = parts.chunks(spans.last().map_or(1, |last| last.end));
        let estimate = |row: &[f64], target: usize| {
            kinds[target].estimate(&row[spans[target].clone()], self.radii[target])
        };
        Ok(rows.flat_map(|row| (0..kinds.len()).map(move |target| estimate(row, target))).collect())
    }
}

/// For each target, how far off some predictions were.
pub(super) struct Errors(Vec<Vec<f64>>);

impl Errors {
    pub fn none(kinds: &[Kind]) -> Self {
        Self(vec![Vec::new(); kinds.len()])
    }

    /// Adds those of the parts predicted for some rows of `data`.
    pub fn add(&mut self, kinds: &[Kind], parts: &[f64], data: &super::Data, rows: &[usize]) {
        let width = parts.len() / rows.len().max(1);
        for (((errors, kind), span), values) in
            self.0.iter_mut().zip(kinds).zip(spans(kinds)).zip(&data.columns)
        {
            let error = |(index, &row): (usize, &usize)| {
                kind.apart(
                    kind.estimate(&parts[index * width..][span.clone()], 0.0).value,
                    values[row],
                )
            };
            errors.extend(
                rows.iter().enumerate().filter(|(_, row)| !values[**row].is_nan()).map(error),
            );
        }
    }
}
