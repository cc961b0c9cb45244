//! The fits of one set of targets, and which of them may predict a row.

use landql_core::{Context, Result};
use landql_learn::models::{Applicability, Estimate, Fit, FoldAssignment, TargetKind};
use rkyv::{Archive, Deserialize, Serialize};

use super::predictions::{Detail, Prediction};
use crate::verbs::sampling::{RowArrays, list_years};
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
    /// The years of the training rows. It is empty if years are stacked.
    pub years: Vec<i32>,
    /// Whether some measured rows took no part, as the training rows were a sample.
    pub omits_measured_rows: bool,
}

/// What one fit says of some rows.
pub(super) struct FitEstimates {
    /// For each row in turn, one for each of the set's targets.
    pub estimates: Vec<Estimate>,
    /// For each row in turn, the probability of each class of each target. Empty unless asked for.
    pub probabilities: Vec<f32>,
    /// For each row, whether it is in the area of applicability. Empty unless asked for.
    pub applicable: Vec<bool>,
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
    pub fn fold(&self, rows: &RowArrays, row: usize, context: &Context) -> Option<u8> {
        let Some(unit) = self.units.key(rows, row) else {
            // It may well be a training row that has lost its coordinates or its group.
            context.note(
                "a measured row with no coordinates or group is predicted without \
                the fold of the training row most like it",
            );
            return self.area.nearest_fold(rows.data.embeddings().row(row));
        };

        self.assignment.fold(unit).or_else(|| self.fold_nearby(rows, row))
    }

    /// Gives its fold to each of a row's predictions that has a measurement, and lists the row
    /// among those of each fit that it then needs.
    pub fn pick_fits(
        &self,
        row: usize,
        fold: Option<u8>,
        of_row: &mut [Prediction],
        rows_of_fit: &mut [Vec<usize>],
    ) {
        for &index in &self.indexes {
            let prediction = &mut of_row[index];
            prediction.fold = fold.filter(|_| !prediction.measured.is_nan());

            let picked = &mut rows_of_fit[self.fit_of(prediction)];
            if picked.last() != Some(&row) {
                picked.push(row);
            }
        }
    }

    /// The index of the fit that makes a prediction.
    pub fn fit_of(&self, prediction: &Prediction) -> usize {
        prediction.fold.map_or(self.last_fit(), usize::from)
    }

    /// A cluster that was found from a sample may have rows beyond its unit, which go with it.
    fn fold_nearby(&self, rows: &RowArrays, row: usize) -> Option<u8> {
        let (Units::Spatial(units) | Units::Polygons(units)) = &self.units else { return None };
        let point = self.units.point(&rows.locations, row).filter(|_| self.omits_measured_rows)?;
        units.keys_near(point).find_map(|unit| self.assignment.fold(unit))
    }

    /// Runs one of the fits on the `picked` rows, which are in ascending order.
    pub fn estimate(
        &self,
        fit: usize,
        kinds: &[TargetKind],
        rows: &RowArrays,
        picked: &[usize],
        detail: Detail,
    ) -> Result<FitEstimates> {
        let vectors = rows.data.embeddings().pick_ascending(picked);
        let embeddings = rows.data.embeddings().like(&vectors);

        let model = &self.fits[fit];
        let (estimates, probabilities) = if detail.every_class {
            model.estimates_and_probabilities(kinds, embeddings)?
        } else if detail.uncertainty {
            (model.estimates(kinds, embeddings)?, Vec::new())
        } else {
            (model.bare_estimates(kinds, embeddings)?, Vec::new())
        };

        let applicable =
            if detail.applicable { self.area.applies(embeddings, fit) } else { Vec::new() };
        Ok(FitEstimates { estimates, probabilities, applicable })
    }

    pub fn note_drift(&self, is_measured: bool, context: &Context) {
        let consequence = if is_measured {
            "in other or unknown years its intervals and probabilities allow for how far the same \
            sites' predictions move"
        } else {
            "in other years it can err by more than it says; a table with the same sites in both \
            would show by how much"
        };
        let years = list_years(self.years.clone(), "and");
        context.note(format!("the fit saw only {years}, and embeddings drift, so {consequence}"));
    }
}
