//! The fits of one set of targets, and which of them may predict a row.

use landql_core::Context;
use landql_learn::models::{Applicability, Fit, FoldAssignment, TargetKind};
use rkyv::{Archive, Deserialize, Serialize};

use super::predictions::Predictions;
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

impl FittedSet {
    pub fn kinds(&self, targets: &[Target]) -> Vec<TargetKind> {
        self.indexes.iter().map(|&index| targets[index].kind).collect()
    }

    /// Whether there is any fit but that on all the rows.
    pub fn has_folds(&self) -> bool {
        self.fits.len() > 1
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

    /// The `rows` that each fit is needed for. Each prediction that has a measurement is given its
    /// row's fold, and any other is for the fit on all.
    pub fn pick_fits(
        &self,
        rows: &[usize],
        fold_of: impl Fn(usize) -> Option<u8>,
        predictions: &mut [Predictions],
    ) -> Vec<Vec<usize>> {
        let mut rows_of_fit = vec![Vec::new(); self.fits.len()];
        if !self.indexes.iter().any(|&target| has_values(&predictions[target].measured)) {
            rows_of_fit[self.last_fit()] = rows.to_vec();
            return rows_of_fit;
        }

        for &row in rows {
            let mut fold_of_row = None;
            for &target in &self.indexes {
                let Predictions { measured, folds, .. } = &mut predictions[target];
                if !measured[row].is_nan() {
                    folds[row] = *fold_of_row.get_or_insert_with(|| fold_of(row));
                }

                let picked = &mut rows_of_fit[folds[row].map_or(self.last_fit(), usize::from)];
                if picked.last() != Some(&row) {
                    picked.push(row);
                }
            }
        }
        rows_of_fit
    }

    /// A cluster that was found from a sample may have rows beyond its unit, which go with it.
    fn fold_nearby(&self, rows: &RowArrays, row: usize) -> Option<u8> {
        let (Units::Spatial(units) | Units::Polygons(units)) = &self.units else { return None };
        let point = self.units.point(&rows.locations, row).filter(|_| self.omits_measured_rows)?;
        units.keys_near(point).find_map(|unit| self.assignment.fold(unit))
    }

    pub fn note_drift(&self, is_measured: bool, context: &Context) {
        let consequence = if is_measured {
            "in other or unknown years its intervals and probabilities allow for how far the same \
            sites' predictions move"
        } else if !self.has_folds() {
            "in other years it can err more often"
        } else {
            "in other years it can err by more than it says; a table with the same sites in both \
            would show by how much"
        };
        let years = list_years(self.years.clone(), "and");
        context.note(format!("the fit saw only {years}, and embeddings drift, so {consequence}"));
    }
}

/// Whether any row of a column is not missing.
pub(super) fn has_values(column: &[f64]) -> bool {
    // Unlike `any`, a fold has no early exit, so it vectorises.
    column.iter().fold(false, |found, value| found | !value.is_nan())
}
