//! The input of the statistical verbs: which rows, which columns, and the arrays that those make.

mod arrays;
mod columns;
mod label;
mod sampler;
mod series;

pub(super) use self::arrays::{ArrayColumns, ModelInput, RowArrays, ValueColumn};
pub(super) use self::columns::read_columns;
pub(super) use self::label::Label;
pub(super) use self::sampler::{Sampler, TargetSample, presence};
pub(super) use self::series::Series;
