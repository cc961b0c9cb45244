//! Training sets: all the rows, less those that are excluded from the fits of some folds.
//!
//! Leaving out more folds gives an inner training set, so the inner folds of nested
//! cross-validation keep units whole and respect the buffer, just as the outer ones do.

use landql_core::{Context, Error, Result};

use super::balance::ClassWeights;
use crate::models::data::{Dataset, TargetKind, draw};
use crate::models::folds::Folds;
use crate::stats::mix;

/// A model that is slow to fit leaves out its training folds in at most this many groups.
pub(super) const INNER_FOLDS: usize = 4;

/// Rows in memory, with their folds.
#[derive(Clone, Copy)]
pub(crate) struct FoldedData<'a> {
    pub data: &'a Dataset,
    pub kinds: &'a [TargetKind],
    pub folds: &'a Folds,
    pub seed: u64,
    pub context: &'a Context,
}

impl<'a> FoldedData<'a> {
    /// The training set of a fold's fit. That of the held-out fold has all the other folds.
    pub fn training_set(self, fold: usize) -> TrainingSet<'a> {
        let Self { data, kinds, folds, seed, context } = self;
        let seed = mix(seed << 8 | fold as u64);
        let left_out = 1 << fold;
        TrainingSet {
            data,
            kinds,
            folds,
            left_out,
            calibrate: true,
            balanced: false,
            seed,
            context,
        }
    }
}

/// The rows that one fit may see.
#[derive(Clone, Copy)]
pub(crate) struct TrainingSet<'a> {
    /// All the rows, of which [`rows`](Self::rows) says which are in this set.
    pub data: &'a Dataset,
    pub kinds: &'a [TargetKind],
    pub folds: &'a Folds,
    /// A bit for each fold that is left out.
    pub left_out: u64,
    /// Whether out-of-fold errors are wanted, for intervals and probabilities.
    pub calibrate: bool,
    /// Whether rare classes are weighed up, in fitting and in tuning.
    pub balanced: bool,
    /// It differs from one training set to the next.
    pub seed: u64,
    pub context: &'a Context,
}

/// A split of a training set, into rows to train a like model on and rows to test that on.
pub(super) struct InnerFold {
    pub training_rows: Vec<usize>,
    pub test_rows: Vec<usize>,
    pub seed: u64,
}

pub(crate) fn no_training_rows() -> Error {
    Error::invalid("a fold has no rows left to train on")
        .help("use a smaller buffer_km or larger blocks")
}

impl TrainingSet<'_> {
    pub fn rows(&self) -> Vec<usize> {
        let excluded_from = &self.folds.excluded_from;
        (0..self.data.rows).filter(|&row| excluded_from[row] & self.left_out == 0).collect()
    }

    /// The same, so long as there are enough to fit anything.
    pub fn require_rows(&self) -> Result<Vec<usize>> {
        let rows = self.rows();
        if rows.len() < 2 { Err(no_training_rows()) } else { Ok(rows) }
    }

    /// What its rows of each of a target's classes weigh.
    pub fn class_weights(&self, target: usize) -> ClassWeights {
        if !self.balanced {
            return ClassWeights::default();
        }
        ClassWeights::balanced(self.kinds[target], &self.data.pick(target, &self.rows()))
    }

    /// Its folds, starting with the one after the first that is left out.
    pub(super) fn training_folds(&self) -> Vec<usize> {
        let count = self.folds.count;
        let first_left_out = self.left_out.trailing_zeros() as usize;
        (1..=count)
            .map(|step| (first_left_out + step) % count)
            .filter(|fold| self.left_out >> fold & 1 == 0)
            .collect()
    }

    /// What remains once the folds in a mask are left out too.
    pub(super) fn without_folds(&self, mask: u64) -> Self {
        Self { left_out: self.left_out | mask, seed: mix(self.seed ^ mask), ..*self }
    }

    /// At most `limit` of its rows that are in the folds of a mask.
    pub fn sample_of_folds(&self, mask: u64, limit: usize) -> Vec<usize> {
        let mut rows = self.rows();
        rows.retain(|&row| mask >> self.folds.of_row[row] & 1 == 1);
        draw(rows, limit, self.seed)
    }

    /// Leaves out its folds in groups, each in turn, with at most `max_test_rows` tested in all. A
    /// group that would leave nothing to train on is skipped.
    pub(super) fn inner_folds(&self, max_test_rows: usize) -> Vec<InnerFold> {
        self.inner_folds_in(INNER_FOLDS, max_test_rows)
    }

    /// The same in at most so many groups.
    pub(super) fn inner_folds_in(&self, groups: usize, max_test_rows: usize) -> Vec<InnerFold> {
        let folds = self.training_folds();
        let groups = groups.min(folds.len());

        let mut inner_folds = Vec::new();
        for first in 0..groups {
            let mask = folds[first..].iter().step_by(groups).fold(0, |mask, fold| mask | 1 << fold);
            let inner = self.without_folds(mask);
            if let Ok(training_rows) = inner.require_rows() {
                let test_rows = self.sample_of_folds(mask, max_test_rows / groups);
                inner_folds.push(InnerFold { training_rows, test_rows, seed: inner.seed });
            }
        }
        inner_folds
    }
}
