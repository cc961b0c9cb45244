//! All that ridge needs of its rows: their Gram matrices, and a small sample to size intervals by.
//! Those of the shards of a table merge into the table's.

use landql_core::{Context, Result};
use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

use super::applicability::Applicability;
use super::experiment::CrossValidation;
use super::fold_moments::FoldMoments;
use crate::models::calibration::Fit;
use crate::models::data::{Dataset, TargetKind};
use crate::models::estimators::{CALIBRATION_ROWS, FoldedData};
use crate::models::folds::Folds;

/// The sufficient statistics for cross-validating ridge on some rows.
#[derive(Archive, Serialize, Deserialize)]
pub struct RidgeSums {
    spatial: FoldMoments,
    random: Option<FoldMoments>,
    /// A systematic sample of the rows.
    sample_axes: Vec<f32>,
    sample_columns: Vec<Vec<f64>>,
    sample_folds: Folds,
}

/// Where one shard's rows lie among all that are fitted together.
#[derive(Clone, Copy, Archive, Serialize, Deserialize)]
pub struct ShardPosition {
    /// The rows of earlier shards.
    pub before: u64,
    /// The rows of all the shards.
    pub of: u64,
}

impl RidgeSums {
    /// Reads the experiment's rows once. Without a penalty, each fit will tune its own.
    pub fn new(
        experiment: &CrossValidation,
        with_random_folds: bool,
        penalty: Option<f64>,
        position: ShardPosition,
    ) -> Result<Self> {
        let CrossValidation { rows, folds, seed, .. } = *experiment;
        let rows_before = position.before as usize;
        let random_folds = with_random_folds.then(|| folds.random(seed, rows_before));
        let (spatial, random) = FoldMoments::sum(experiment, random_folds.as_ref(), penalty)?;

        // Every so many rows are sampled, counting on from the earlier shards.
        let stride = (position.of as usize).div_ceil(CALIBRATION_ROWS);
        let first = rows_before.next_multiple_of(stride) - rows_before;
        let sampled: Vec<usize> = (first..folds.rows()).step_by(stride).collect();
        let sample = rows.gather(&sampled, None)?;
        Ok(Self {
            spatial,
            random,
            sample_axes: sample.axes.into(),
            sample_columns: sample.columns,
            sample_folds: folds.pick(&sampled),
        })
    }

    /// Adds the rows of the next shard.
    pub fn merge(&mut self, other: Self) {
        self.spatial.merge(&other.spatial);
        if let (Some(random), Some(other_random)) = (&mut self.random, &other.random) {
            random.merge(other_random);
        }

        self.sample_axes.extend(other.sample_axes);
        for (column, other_column) in self.sample_columns.iter_mut().zip(other.sample_columns) {
            column.extend(other_column);
        }
        self.sample_folds.append(other.sample_folds);
    }

    fn sample(&self) -> Dataset {
        let rows = self.sample_folds.rows();
        Dataset {
            rows,
            axes: self.sample_axes.clone().into(),
            dimension: self.sample_axes.len() / rows,
            columns: self.sample_columns.clone(),
        }
    }

    /// The fits of the first `fit_count` folds, and each target's R² on any random folds.
    pub fn fits(
        &self,
        kinds: &[TargetKind],
        fit_count: usize,
        seed: u64,
        context: &Context,
    ) -> Result<(Vec<Fit>, Vec<f64>)> {
        let sample =
            FoldedData { data: &self.sample(), kinds, folds: &self.sample_folds, seed, context };
        let fit = |fold| self.spatial.fit(sample.training_set(fold));
        let (fits, random_r2) = rayon::join(
            || (0..fit_count).into_par_iter().map(fit).collect::<Result<_>>(),
            || self.random.as_ref().map_or(Ok(Vec::new()), |random| random.r2(context)),
        );
        Ok((fits?, random_r2?))
    }

    /// The area of applicability, from the sample.
    pub fn area(&self, seed: u64) -> Applicability {
        let sample = self.sample();
        let embeddings = sample.embeddings();
        let rows = Applicability::sample_rows(&self.sample_folds, seed);
        Applicability::new(
            embeddings.like(&embeddings.pick(&rows)),
            self.sample_folds.pick(&rows).of_row,
        )
    }
}
