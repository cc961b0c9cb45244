//! What comes of fitting a study, whether its rows are in one table or in shards.

use std::sync::Arc;

use landql_core::{Context, Result};
use landql_learn::models::{Applicability, Extent, Fit, Method, Score};

use super::layout::Layout;
use super::set::Set;
use super::sharded::ridge;
use super::study::{Failed, Study};
use super::target::Target;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Validate,
    Predict,
    /// To predict, and to say how well.
    Store,
}

impl Purpose {
    pub fn extent(self) -> Extent {
        if self == Self::Validate { Extent::Validate } else { Extent::Predict }
    }

    /// How many of the first fits are scored.
    pub fn scored(self, fits: usize) -> usize {
        match self {
            Self::Validate => fits,
            Self::Predict => 0,
            Self::Store => fits - 1,
        }
    }
}

/// The fits of some targets that share their rows.
pub(super) struct Outcome {
    /// Indexes among the study's targets.
    pub indexes: Vec<usize>,
    pub targets: Vec<Target>,
    pub layout: Layout,
    pub rows: usize,
    /// Whether those are only a sample of the measured rows.
    pub is_sample: bool,
    pub years: Vec<i32>,
    pub fits: Vec<Fit>,
    /// Each target's skill on random folds, to validate.
    pub random: Vec<f64>,
    /// Each target's scores in the folds and on held-out rows, if any fit is scored.
    pub scores: [Vec<Score>; 2],
    /// To predict.
    pub area: Option<Applicability>,
}

impl Set {
    pub fn outcome(&self, study: &Study, purpose: Purpose, context: &Context) -> Result<Outcome> {
        let experiment = self.experiment(study, context);
        let (fits, random) = experiment.run(purpose.extent())?;
        let scores = match purpose.scored(fits.len()) {
            0 => Default::default(),
            count => experiment.scores(&fits[..count], purpose == Purpose::Validate)?,
        };
        Ok(Outcome {
            indexes: self.indexes.clone(),
            targets: self.targets.clone(),
            layout: self.layout.clone(),
            rows: self.folds.of_row.len(),
            is_sample: self.is_sample,
            years: self.years.clone(),
            fits,
            random,
            scores,
            area: (purpose != Purpose::Validate)
                .then(|| Applicability::of(&experiment))
                .transpose()?,
        })
    }
}

impl Study {
    /// Calls `take` for each set of targets that can be fitted.
    pub fn outcomes(
        &self,
        purpose: Purpose,
        context: &Arc<Context>,
        mut take: impl FnMut(Outcome) -> Result<()>,
    ) -> Result<Failed> {
        // A buffer and a group reach into other shards, and rows without coordinates have no
        // blocks.
        let by_sums = matches!(self.method, Method::Ridge { .. })
            && self.design.buffer_km == 0.0
            && !self.design.grouped
            && self.sampler.wanted.coordinates.is_some()
            && !self.sampler.is_sized();
        if let Some(rows) = crate::shards::Sharded::of_plan(&self.sampler.plan).filter(|_| by_sums)
        {
            return ridge::outcomes(self, rows, purpose, context, take);
        }
        let mut fit = |set: &Set| take(set.outcome(self, purpose, context)?);
        self.each(context, |set| match (self.method, purpose) {
            // Forests share nothing between targets, and are too large to hold for many.
            (Method::Forest(_), Purpose::Validate) => set.one_by_one(&mut fit),
            _ => fit(&set),
        })
    }
}
