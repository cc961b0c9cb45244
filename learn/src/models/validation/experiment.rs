//! The description of one cross-validation.

use landql_core::{Context, Result};

use crate::models::data::{Dataset, DatasetReader, TargetKind};
use crate::models::estimators::{FoldedData, Method};
use crate::models::folds::Folds;

/// The cross-validation of one method, on some targets that share their rows.
pub struct CrossValidation<'a> {
    pub rows: &'a dyn DatasetReader,
    /// That of each target. The targets are the rows' first columns.
    pub kinds: &'a [TargetKind],
    pub folds: &'a Folds,
    pub method: Method,
    pub seed: u64,
    pub context: &'a Context,
}

/// What a cross-validation is for, which settles what it does beside a fit for each fold.
#[derive(Clone, Copy, PartialEq)]
pub enum FitPurpose {
    /// Score random folds too, and fit for any held-out rows.
    Validate,
    /// The same for a confusion matrix, which needs neither random folds nor calibration.
    Confusion,
    /// Fit on all the folds too, which also serves for held-out rows.
    Predict,
}

impl FitPurpose {
    /// How many fits there are: one for each fold, and perhaps a last one on all of them.
    pub fn fits(self, folds: usize, has_held_out: bool) -> usize {
        folds + usize::from(self == Self::Predict || has_held_out)
    }
}

impl CrossValidation<'_> {
    pub(super) fn piece_count(&self) -> usize {
        self.rows.starts().len() - 1
    }

    /// Reads all the rows into memory.
    pub(super) fn load(&self) -> Result<Dataset> {
        let rows: Vec<usize> = (0..self.folds.rows()).collect();
        self.rows.gather(&rows, Some(self.context))
    }

    /// The loaded rows with their folds, from which training sets are taken.
    pub(super) fn folded<'a>(&'a self, data: &'a Dataset) -> FoldedData<'a> {
        let Self { kinds, folds, seed, context, .. } = *self;
        FoldedData { data, kinds, folds, seed, context }
    }
}
