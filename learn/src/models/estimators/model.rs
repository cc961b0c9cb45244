//! The choice among the estimators: a [`Method`] is one before it is fitted, and a [`Model`] after.

use landql_core::Result;
use rkyv::{Archive, Deserialize, Serialize};

use super::boost::{BoostSettings, Boosted};
use super::forest::{self, Forest, ForestSettings};
use super::linear::Linear;
use super::logistic::{self, sigmoid, softmax};
use super::neighbours::Neighbours;
use super::out_of_fold::OutOfFoldErrors;
use super::training::TrainingSet;
use super::transformer::{Transformer, TransformerSettings};
use crate::models::data::{Embeddings, TargetKind, output_ranges, total_outputs};

/// An estimator, with the hyperparameters that the user has chosen. A `None` is tuned.
#[derive(Clone, Copy)]
pub enum Method {
    Ridge {
        penalty: Option<f64>,
    },
    Logistic {
        penalty: Option<f64>,
    },
    Neighbours {
        k: Option<usize>,
    },
    Forest(ForestSettings),
    Boost(BoostSettings),
    Transformer(TransformerSettings),
    /// Whichever of some others does best in each fit's inner folds, for one target.
    Auto,
}

/// A fitted estimator, which predicts the outputs of some targets.
///
/// Format 1 shares its layout, so a variant may only be added last, and be no larger than the others.
#[derive(Archive, Serialize, Deserialize)]
pub enum Model {
    Ridge(Linear),
    /// The log-odds of each class against the rest. Only format 1 has it.
    OneVsRest(Linear),
    Neighbours(Neighbours),
    /// One for each target.
    Forests(Vec<Forest>),
    Transformer(Transformer),
    /// The logarithm of each class's probability, but for a constant.
    Logistic(Linear),
    /// Each neighbour's vote has the weight of its class.
    BalancedNeighbours(Neighbours),
    Boosted(Boosted),
}

const _: () = assert!(
    size_of::<ArchivedModel>()
        == align_of::<rkyv::Archived<Transformer>>() + size_of::<rkyv::Archived<Transformer>>()
);

impl Method {
    /// What `USING` calls it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Ridge { .. } => "ridge",
            Self::Logistic { .. } => "logistic",
            Self::Neighbours { .. } => "knn",
            Self::Forest(_) => "forest",
            Self::Boost(_) => "boost",
            Self::Transformer(_) => "transformer",
            Self::Auto => "auto",
        }
    }

    /// Fits any method but ridge and auto.
    pub(crate) fn fit(self, training: TrainingSet) -> Result<(Model, OutOfFoldErrors)> {
        training.require_rows()?;
        match self {
            Self::Ridge { .. } => unreachable!("ridge is fitted from Gram matrices"),
            Self::Auto => unreachable!("auto fits another method"),
            Self::Logistic { penalty } => {
                let (linear, errors) = logistic::fit(training, penalty)?;
                Ok((Model::Logistic(linear), errors))
            }
            Self::Neighbours { k } => {
                let (neighbours, errors) = Neighbours::fit(training, k)?;
                let model =
                    if training.balanced { Model::BalancedNeighbours } else { Model::Neighbours };
                Ok((model(neighbours), errors))
            }
            Self::Boost(settings) => {
                let (boosted, errors) = Boosted::fit(training, settings)?;
                Ok((Model::Boosted(boosted), errors))
            }
            Self::Forest(settings) => {
                let (forests, errors) = forest::fit(training, settings)?;
                Ok((Model::Forests(forests), errors))
            }
            Self::Transformer(settings) => {
                let (transformer, validation_rows) = Transformer::fit(training, settings)?;
                let model = Model::Transformer(transformer);
                let mut errors = OutOfFoldErrors::new(training.kinds);
                model.test(&training, &validation_rows, &mut errors)?;
                Ok((model, errors))
            }
        }
    }
}

impl Model {
    /// What `USING` calls its method.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Ridge(_) => "ridge",
            Self::OneVsRest(_) | Self::Logistic(_) => "logistic",
            Self::Neighbours(_) | Self::BalancedNeighbours(_) => "knn",
            Self::Forests(_) => "forest",
            Self::Boosted(_) => "boost",
            Self::Transformer(_) => "transformer",
        }
    }

    /// What gives its [`scores`](Self::scores), if they are linear in the axes.
    pub(crate) fn linear(&self) -> Option<&Linear> {
        match self {
            Self::Ridge(linear) | Self::OneVsRest(linear) | Self::Logistic(linear) => Some(linear),
            _ => None,
        }
    }

    /// For each row in turn, the outputs of all the targets.
    pub(crate) fn predict(&self, kinds: &[TargetKind], embeddings: Embeddings) -> Result<Vec<f64>> {
        let mut outputs = self.scores(kinds, embeddings)?;
        self.scores_to_outputs(kinds, &mut outputs);
        Ok(outputs)
    }

    /// Turns a logistic model's scores into probabilities. Any other's are its outputs already.
    pub(crate) fn scores_to_outputs(&self, kinds: &[TargetKind], scores: &mut [f64]) {
        match self {
            Self::OneVsRest(_) => scores.iter_mut().for_each(|score| *score = sigmoid(*score)),
            Self::Logistic(_) => {
                for range in output_ranges(kinds) {
                    for row in scores.chunks_mut(total_outputs(kinds)) {
                        softmax(&mut row[range.clone()]);
                    }
                }
            }
            _ => {}
        }
    }

    /// For each row in turn, a score for each output. The greatest of a target's names its class.
    pub(crate) fn scores(&self, kinds: &[TargetKind], embeddings: Embeddings) -> Result<Vec<f64>> {
        Ok(match self {
            Self::Ridge(linear) | Self::OneVsRest(linear) | Self::Logistic(linear) => {
                linear.predict(embeddings)
            }
            Self::Neighbours(neighbours) => neighbours.predict(kinds, embeddings, false),
            Self::BalancedNeighbours(neighbours) => neighbours.predict(kinds, embeddings, true),
            Self::Boosted(boosted) => boosted.predict(kinds, embeddings),
            Self::Forests(forests) => forest::predict(forests, kinds, embeddings),
            Self::Transformer(transformer) => transformer.predict(embeddings)?,
        })
    }

    /// The same for some of the rows.
    pub(crate) fn predict_rows(
        &self,
        kinds: &[TargetKind],
        embeddings: Embeddings,
        rows: &[usize],
    ) -> Result<Vec<f64>> {
        self.predict(kinds, embeddings.like(&embeddings.pick(rows)))
    }

    /// Adds its errors on some rows of a training set, which it was not itself fitted to.
    pub(crate) fn test(
        &self,
        training: &TrainingSet,
        rows: &[usize],
        errors: &mut OutOfFoldErrors,
    ) -> Result<()> {
        let predictions = self.predict_rows(training.kinds, training.data.embeddings(), rows)?;
        errors.add(training, &predictions, rows);
        Ok(())
    }
}
