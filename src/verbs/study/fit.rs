//! Fits a set of targets without each fold in turn, and scores each fit on the fold it left out.
//!
//! Ridge is fitted from sums over the rows, and every model is scored from tallies over them. Both
//! add up across pieces.

use std::sync::Arc;

use landql_core::{Context, Result};
use landql_learn::models::{
    Applicability, Experiment, Extent, Fit, Kind, Method, RidgeSums, Score, Share, Tallies,
};
use rkyv::{Archive, Deserialize, Serialize};

use super::design::FoldLayout;
use super::pieces::FoldedRows;
use super::set::TargetSet;
use super::target::Target;
use super::{Failures, Study};
use crate::shards::SplitWork;

/// What fits are made for.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::verbs) enum Purpose {
    Validate,
    Predict,
    /// To predict, and to say how well.
    Store,
}

impl Purpose {
    fn extent(self) -> Extent {
        if self == Self::Validate { Extent::Validate } else { Extent::Predict }
    }

    /// How many of the first fits are scored.
    fn scored(self, fits: usize) -> usize {
        match self {
            Self::Validate => fits,
            Self::Predict => 0,
            // The last is the fit on all the folds.
            Self::Store => fits - 1,
        }
    }
}

/// The fits of some targets that share their rows.
pub(in crate::verbs) struct SetFits {
    /// Indexes among the study's targets.
    pub indexes: Vec<usize>,
    pub targets: Vec<Target>,
    pub layout: FoldLayout,
    pub rows: usize,
    /// Whether those are only a sample of the measured rows.
    pub is_sampled: bool,
    pub years: Vec<i32>,
    pub fits: Vec<Fit>,
    /// Each target's skill on random folds, to validate.
    pub random_skills: Vec<f64>,
    /// Each target's scores in the folds, if any fit is scored.
    pub fold_scores: Vec<Score>,
    /// The same on held-out rows.
    pub held_out_scores: Vec<Score>,
    /// To predict.
    pub area: Option<Applicability>,
}

impl Study {
    /// Calls `take` with the fits of each set of targets that can be fitted.
    pub fn fit_each_set(
        &self,
        purpose: Purpose,
        context: &Arc<Context>,
        mut take: impl FnMut(SetFits),
    ) -> Result<Failures> {
        self.for_each_set(context, |set| {
            if let (Method::Forest(_), Purpose::Validate) = (self.method, purpose) {
                // Forests share nothing between targets, and are too large to hold for many.
                for member in 0..set.targets.len() {
                    take(self.fit(set.only(member), purpose, context)?);
                }
            } else {
                take(self.fit(set, purpose, context)?);
            }
            Ok(())
        })
    }

    pub(super) fn fit(
        &self,
        set: TargetSet,
        purpose: Purpose,
        context: &Arc<Context>,
    ) -> Result<SetFits> {
        let seed = self.sampler.seed;
        let extent = purpose.extent();

        let sums = self.ridge_sums(&set, purpose, context)?;
        let (mut fits, random_skills) = match &sums {
            Some(sums) => {
                let has_held_out = set.counts.training < set.counts.used();
                let count = extent.fits(set.layout.assignment.folds(), has_held_out);
                sums.fits(&set.kinds, count, seed, context)?
            }
            None => set.experiment(self, context).run(extent)?,
        };

        // The rows of shards are out of reach, but their sums keep an even few of them.
        let sums_of_shards = sums.filter(|_| set.rows.in_place().is_none());

        // The step owns the fits that it scores, so that it can be sent.
        let unscored = fits.split_off(purpose.scored(fits.len()));
        let in_full = purpose == Purpose::Validate || sums_of_shards.is_some();
        let step = ScoreFits { kinds: set.kinds.clone(), seed, fits, in_full };
        let tallies = if step.fits.is_empty() { None } else { set.rows.run(&step, context)? };
        let [fold_scores, held_out_scores] =
            tallies.map(|tallies| tallies.scores(seed)).unwrap_or_default();
        let mut fits = step.fits;
        fits.extend(unscored);

        let area = match (purpose, sums_of_shards) {
            (Purpose::Validate, _) => None,
            (_, Some(sums)) => Some(sums.area(seed)),
            (_, None) => Some(Applicability::of(&set.experiment(self, context))?),
        };

        Ok(SetFits {
            indexes: set.indexes,
            targets: set.targets,
            layout: set.layout,
            rows: set.counts.used() as usize,
            is_sampled: set.is_sampled,
            years: set.counts.years.into_iter().collect(),
            fits,
            random_skills,
            fold_scores,
            held_out_scores,
            area,
        })
    }

    /// The sums over a set's rows; `None` for any model but ridge.
    fn ridge_sums(
        &self,
        set: &TargetSet,
        purpose: Purpose,
        context: &Arc<Context>,
    ) -> Result<Option<RidgeSums>> {
        let Method::Ridge { penalty } = self.method else { return Ok(None) };
        let step = SumForRidge {
            kinds: set.kinds.clone(),
            seed: self.sampler.seed,
            penalty,
            with_random_folds: purpose == Purpose::Validate,
            piece_rows: set.counts.used_by_piece.clone(),
        };
        set.rows.run(&step, context)
    }
}

/// An experiment to sum or to score, neither of which looks at its method.
fn experiment<'a>(
    rows: &'a FoldedRows,
    kinds: &'a [Kind],
    seed: u64,
    context: &'a Context,
) -> Experiment<'a> {
    rows.experiment(kinds, Method::Ridge { penalty: None }, seed, context)
}

/// The step that sums all that ridge needs of its rows.
#[derive(Archive, Serialize, Deserialize)]
pub(super) struct SumForRidge {
    kinds: Vec<Kind>,
    seed: u64,
    penalty: Option<f64>,
    with_random_folds: bool,
    /// The rows of each piece, so that each knows where its own lie among them all.
    piece_rows: Vec<u64>,
}

impl SplitWork for SumForRidge {
    const NAME: &'static str = "sum";
    const PROGRESS: &'static str = "Fitting ridge";
    const IS_BULKY: bool = true;
    type Piece = FoldedRows;
    type Partial = RidgeSums;

    fn partial(&self, rows: &FoldedRows, index: usize, context: &Context) -> Result<RidgeSums> {
        let share = Share {
            before: self.piece_rows[..index].iter().sum(),
            of: self.piece_rows.iter().sum(),
        };
        let experiment = experiment(rows, &self.kinds, self.seed, context);
        RidgeSums::new(&experiment, self.with_random_folds, self.penalty, share)
    }

    fn merge(total: &mut RidgeSums, next: RidgeSums) {
        total.merge(next);
    }
}

/// The step that tests each fold's fit on the rows of that fold.
#[derive(Archive, Serialize, Deserialize)]
pub(super) struct ScoreFits {
    kinds: Vec<Kind>,
    seed: u64,
    fits: Vec<Fit>,
    /// Whether to tally for the correlations and the intervals too.
    in_full: bool,
}

impl SplitWork for ScoreFits {
    const NAME: &'static str = "score";
    const PROGRESS: &'static str = "Scoring";
    type Piece = FoldedRows;
    type Partial = Tallies;

    fn partial(&self, rows: &FoldedRows, _: usize, context: &Context) -> Result<Tallies> {
        experiment(rows, &self.kinds, self.seed, context).tallies(&self.fits, self.in_full)
    }

    fn merge(total: &mut Tallies, next: Tallies) {
        total.merge(next);
    }
}
