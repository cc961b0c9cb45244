//! Models that predict variables from embeddings, and how they are tested. All on plain arrays.

mod applicability;
mod blocks;
mod folds;
mod ridge;
mod target;
mod training;

pub(crate) use self::applicability::Applicability;
pub(crate) use self::blocks::Blocks;
pub(crate) use self::folds::Folds;
pub(crate) use self::target::Target;
pub(crate) use self::training::{Embeddings, Estimate, Fit, Trainer};
