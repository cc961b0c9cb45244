//! The fits of one set of targets, and which of them may predict a row.

use landql_core::words::list;
use landql_core::{Context, Result};
use landql_learn::models::{Applicability, Estimate, Fit, FoldAssignment, TargetKind};
use rkyv::{Archive, Deserialize, Serialize};

use crate::verbs::sampling::RowArrays;
use crate::verbs::study::{Target, Units};

/// The fits of some targets that share their rows.
#[derive(Archive, Serialize, Deserialize)]
pub(super) struct FittedSet {
    /// Indexes among the predictor's targets.
    pub indexes: Vec<usize>,
    pub units: Units,
    pub assignment: FoldAssignment,
    /// One for each fold, and last the one on all the folds.
    pub fits: Vec<Fit>,
    pub area: Applicability,
    /// Whether the area holds only a sample of the training rows.
    pub area_is_sampled: bool,
    /// The years of the training rows.
    pub years: Vec<i32>,
    /// Whether some measured rows took no part, as the training rows were a sample.
    pub omits_measured_rows: bool,
}

/// What one fit says of some rows.
pub(super) struct FitEstimates {
    /// For each row in turn, one for each of the set's targets.
    pub estimates: Vec<Estimate>,
    /// For each row, whether it is in the area of applicability, if that was asked.
    pub applicable: Vec<Option<bool>>,
}

impl FittedSet {
    pub fn kinds(&self, targets: &[Target]) -> Vec<TargetKind> {
        self.indexes.iter().map(|&index| targets[index].kind).collect()
    }

    /// The index of the fit on all the folds.
    pub fn last_fit(&self) -> usize {
        self.fits.len() - 1
    }

    /// The fold that a measured row is in, if its unit took part.
    pub fn fold(&self, rows: &RowArrays, row: usize, context: &Context) -> Option<usize> {
        let Some(unit) = self.units.key(rows, row) else {
            // It may well be a training row that has lost its coordinates or its group.
            context.note(
                "a measured row with no coordinates or group is predicted without \
                the fold of the training row most like it",
            );
            return self.area.nearest_fold(rows.data.embeddings().row(row));
        };

        let fold = self.assignment.fold(unit).or_else(|| self.fold_nearby(rows, row));
        fold.map(usize::from)
    }

    /// A cluster that was found from a sample may have rows beyond its unit, which go with it.
    fn fold_nearby(&self, rows: &RowArrays, row: usize) -> Option<u8> {
        let (Units::Spatial(units) | Units::Polygons(units)) = &self.units else { return None };
        let point = self.units.point(&rows.locations, row).filter(|_| self.omits_measured_rows)?;
        units.keys_near(point).find_map(|unit| self.assignment.fold(unit))
    }

    /// Runs one of the fits on the `picked` rows.
    pub fn estimate(
        &self,
        fit: usize,
        kinds: &[TargetKind],
        rows: &RowArrays,
        picked: &[usize],
        judge_applicable: bool,
    ) -> Result<FitEstimates> {
        let embeddings = rows.data.embeddings();
        let estimates =
            self.fits[fit].estimates(kinds, embeddings.like(&embeddings.pick(picked)))?;

        let mut hint = 0;
        let is_applicable = |&row: &usize| {
            judge_applicable.then(|| self.area.applies(embeddings.row(row), fit, &mut hint))
        };
        Ok(FitEstimates { estimates, applicable: picked.iter().map(is_applicable).collect() })
    }

    pub fn note_drift(&self, is_measured: bool, context: &Context) {
        let consequence = if is_measured {
            "in other or unknown years its intervals and probabilities allow for how far the same \
            sites' predictions move"
        } else {
            "in other years it can err by more than it says; a table with the same sites in both \
            would show by how much"
        };
        let years: Vec<String> = self.years.iter().map(i32::to_string).collect();
        let years = list(&years, "and");
        context.note(format!("the fit saw only {years}, and embeddings drift, so {consequence}"));
    }
}
