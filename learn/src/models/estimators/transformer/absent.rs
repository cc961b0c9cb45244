//! The transformer of a build that has none: every method fails, and says how to get one.

use landql_core::{Context, Error, Result};

use super::{Explanation, Transformer, TransformerSettings};
use crate::models::data::{Embeddings, TargetKind};
use crate::models::estimators::training::TrainingSet;

fn absent<T>() -> Result<T> {
    Err(Error::invalid("this build has no transformer")
        .help("add it with: cargo install --locked --path . --features transformer"))
}

impl Transformer {
    /// Fails, as this build cannot train one.
    pub fn require(_dimension: usize) -> Result<()> {
        absent()
    }

    pub(crate) fn fit(_: TrainingSet, _: TransformerSettings) -> Result<(Self, Vec<usize>)> {
        absent()
    }

    pub(crate) fn predict(&self, _: Embeddings) -> Result<Vec<f64>> {
        absent()
    }

    pub(crate) fn explain(
        &self,
        _: &[TargetKind],
        _: Embeddings,
        _: &Context,
    ) -> Result<Explanation> {
        absent()
    }
}
