//! The parts of verbs that run on a table's shards.

pub(crate) mod change;
pub(crate) mod ridge;

pub(crate) use super::predict::ShardPrediction;
