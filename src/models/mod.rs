//! Models that predict variables from embeddings, and how they are tested. All on plain arrays.

mod applicability;
mod blocks;
mod cells;
mod clusters;
mod data;
mod experiment;
mod folds;
mod forest;
mod importance;
mod linear;
mod logistic;
mod model;
mod neighbours;
mod pace;
mod ridge;
mod scores;
mod summed;
mod target;
mod transformer;

pub(crate) use self::applicability::Applicability;
pub(crate) use self::blocks::Blocks;
pub(crate) use self::clusters::Clusters;
use self::data::draw;
pub(crate) use self::data::{Data, Embeddings, Rows, reduce};
use self::experiment::Training;
pub(crate) use self::experiment::{Experiment, Extent};
pub(crate) use self::folds::{Dealing, Folds};
use self::forest::Forest;
pub(crate) use self::forest::ForestSettings;
pub(crate) use self::importance::{Importance, Permutation};
pub(crate) use self::model::{Fit, Method};
use self::pace::Pace;
pub(crate) use self::scores::{Score, Tallies};
pub(crate) use self::summed::{Share, Summed};
pub(crate) use self::target::{Estimate, Kind};
pub(crate) use self::transformer::{Transformer, TransformerSettings};
