//! A study's fits, and the predictions that they make for rows.
//!
//! A row that has a measurement is predicted by the fit that left out its fold, and any other row
//! by the fit on all. A prediction in a year that the fit did not see is then made less sure.

mod drift;
mod fitted;
mod format_1;
mod input;

use std::sync::Arc;

use landql_core::words::grouped;
use landql_core::{Context, Result};
use landql_geo::{Area, StoredArea};
use landql_learn::models::{Applicability, Estimate, TargetKind};
use landql_learn::stats::LEAST_UNITS;
use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

pub(crate) use self::drift::{Drift, DriftGauge};
use self::fitted::{FitEstimates, FittedSet};
pub(crate) use self::format_1::Predictor1;
pub(crate) use self::input::PredictionInput;
use super::design::is_held_out;
use super::fit::SetFits;
use super::{Purpose, Study, Target};
use crate::verbs::sampling::RowArrays;

/// The rows that one thread predicts at a time.
const CHUNK_ROWS: usize = 512;

#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct Predictor {
    pub targets: Vec<Target>,
    /// Each target's rows, and its R² or accuracy over the folds, if those were scored.
    pub scores: Vec<(u64, f64)>,
    pub dimension: usize,
    /// The column whose values kept rows together.
    pub group: Option<String>,
    hold_out: Option<StoredArea>,
    sets: Vec<FittedSet>,
    /// As far as it was measured when the fits were stored.
    drift: Drift,
}

/// One target at one row.
#[derive(Clone, Copy)]
pub(crate) struct Prediction {
    pub measured: f64,
    pub estimate: Estimate,
    pub applicable: Option<bool>,
    /// `None` for the fit on all.
    pub fold: Option<usize>,
}

impl Predictor {
    /// One that has fitted none of a study's targets yet.
    pub(super) fn new(study: &Study) -> Self {
        Self {
            targets: study.targets.iter().map(Target::amount).collect(),
            scores: vec![(0, f64::NAN); study.targets.len()],
            dimension: study.dimension,
            group: study.group.clone(),
            hold_out: study.design.hold_out.as_ref().map(StoredArea::from),
            sets: Vec::new(),
            drift: Drift::default(),
        }
    }

    /// Fits all the targets that can be fitted, and fails if none can.
    pub fn train(study: &Study, purpose: Purpose, context: &Arc<Context>) -> Result<Self> {
        let mut predictor = Self::new(study);
        let failures = study.fit_each_set(purpose, context, |fits| {
            fits.set.layout.note(context);
            if fits.set.layout.assignment.folds() < LEAST_UNITS {
                context.note(
                    "measured rows have no intervals or probabilities, \
                    as those take 3 folds or more",
                );
            }
            predictor.add(fits);
        })?;
        failures.note_or_fail(!predictor.sets.is_empty(), context)?;
        Ok(predictor)
    }

    /// Takes on some fits that were made to predict.
    pub(super) fn add(&mut self, SetFits { set, fits, fold_scores, area, .. }: SetFits) {
        for (&index, score) in set.indexes.iter().zip(fold_scores) {
            self.scores[index] = (score.n as u64, score.skill);
        }
        for (&index, target) in set.indexes.iter().zip(set.targets) {
            self.targets[index] = target;
        }
        self.sets.push(FittedSet {
            indexes: set.indexes,
            units: set.layout.units,
            assignment: set.layout.assignment,
            fits,
            area: area.expect("fits that predict have one"),
            area_is_sampled: set.counts.used() > Applicability::SAMPLE as u64,
            years: set.counts.years.into_iter().collect(),
            omits_measured_rows: set.is_sampled,
        });
    }

    /// What `USING` calls the model of a target's fit on all, if it has one.
    pub fn model_name(&self, target: usize) -> Option<&str> {
        let set = self.sets.iter().find(|set| set.indexes.contains(&target))?;
        Some(set.fits[set.last_fit()].model_name())
    }

    /// Notes that `applicable` rests on a sample, if it does.
    pub fn note_sampled_area(&self, context: &Context) {
        if self.sets.iter().any(|set| set.area_is_sampled) {
            context.note(format!(
                "applicable is judged against a random {} of the training rows",
                grouped(Applicability::SAMPLE)
            ));
        }
    }

    /// Measures the drift now, so that it is stored with the fits.
    pub fn keep_drift(&mut self, gauge: &DriftGauge, context: &Context) -> Result<()> {
        self.drift = gauge.measure(self, context)?.clone();
        Ok(())
    }

    /// For each row in turn, its prediction of each target. The rows' columns are their
    /// measurements.
    pub fn predict(
        &self,
        rows: &RowArrays,
        judge_applicable: bool,
        gauge: &DriftGauge,
        context: &Context,
    ) -> Result<Vec<Prediction>> {
        let width = self.targets.len();
        let mut predictions = Vec::with_capacity(rows.data.rows * width);
        for row in 0..rows.data.rows {
            for values in &rows.data.columns {
                predictions.push(Prediction::unmade(values[row]));
            }
        }

        let hold_out = self.hold_out.as_ref().map(StoredArea::to_area).transpose()?;
        for set in &self.sets {
            let rows_of_fit =
                self.pick_fits(set, rows, hold_out.as_ref(), &mut predictions, context);
            let mut chunks: Vec<(usize, &[usize])> = Vec::new();
            for (fit, picked) in rows_of_fit.iter().enumerate() {
                chunks.extend(picked.chunks(CHUNK_ROWS).map(|chunk| (fit, chunk)));
            }

            let kinds = set.kinds(&self.targets);
            let estimate = |&(fit, chunk): &(usize, &[usize])| {
                context.check()?;
                set.estimate(fit, &kinds, rows, chunk, judge_applicable)
            };
            let results: Vec<FitEstimates> =
                chunks.par_iter().map(estimate).collect::<Result<_>>()?;

            for (&(fit, chunk), result) in chunks.iter().zip(results) {
                let of_rows = result.estimates.chunks(kinds.len()).zip(result.applicable);
                for (row, (estimates, applicable)) in chunk.iter().zip(of_rows) {
                    for (index, &estimate) in set.indexes.iter().zip(estimates) {
                        // A row that has only some of the set's targets is run through two fits.
                        let prediction = &mut predictions[row * width + index];
                        if prediction.fold.unwrap_or(set.last_fit()) == fit {
                            prediction.estimate = estimate;
                            prediction.applicable = applicable;
                        }
                    }
                }
            }
        }

        self.allow_for_drift(rows, &mut predictions, gauge, context)?;
        Ok(predictions)
    }

    /// Gives each prediction of a set's targets its fold, and lists the rows that need each fit.
    fn pick_fits(
        &self,
        set: &FittedSet,
        rows: &RowArrays,
        hold_out: Option<&Area>,
        predictions: &mut [Prediction],
        context: &Context,
    ) -> Vec<Vec<usize>> {
        let mut rows_of_fit = vec![Vec::new(); set.fits.len()];
        for (row, predictions) in predictions.chunks_mut(self.targets.len()).enumerate() {
            let is_measured =
                set.indexes.iter().any(|&index| !predictions[index].measured.is_nan());
            let may_have_trained = is_measured && !is_held_out(hold_out, &rows.locations, row);
            let fold = if may_have_trained { set.fold(rows, row, context) } else { None };

            for &index in &set.indexes {
                let prediction = &mut predictions[index];
                prediction.fold = fold.filter(|_| !prediction.measured.is_nan());

                let picked = &mut rows_of_fit[prediction.fold.unwrap_or(set.last_fit())];
                if picked.last() != Some(&row) {
                    picked.push(row);
                }
            }
        }
        rows_of_fit
    }

    /// Makes the predictions less sure for rows of years that their fits did not see.
    fn allow_for_drift(
        &self,
        rows: &RowArrays,
        predictions: &mut [Prediction],
        gauge: &DriftGauge,
        context: &Context,
    ) -> Result<()> {
        // A row that does not say its year may be of any.
        let year_of = |row: usize| rows.locations.years.get(row).copied().flatten();
        let years = rows.locations.distinct_years();
        let has_undated = (0..rows.data.rows).any(|row| year_of(row).is_none());

        for set in self.sets.iter().filter(|set| !set.years.is_empty()) {
            let unseen: Vec<i32> =
                years.iter().copied().filter(|year| !set.years.contains(year)).collect();
            if unseen.is_empty() && !has_undated {
                continue;
            }
            let is_known = |&year: &i32| self.drift.is_known(set.indexes[0], year);
            let is_stored = !has_undated && unseen.iter().all(is_known);
            let drift = if is_stored { &self.drift } else { gauge.measure(self, context)? };

            let mut is_measured = true;
            for (row, predictions) in predictions.chunks_mut(self.targets.len()).enumerate() {
                let year = year_of(row);
                if year.is_some_and(|year| !unseen.contains(&year)) {
                    continue;
                }
                for &target in &set.indexes {
                    let estimate = &mut predictions[target].estimate;
                    match drift.allow_for(*estimate, self.targets[target].kind, target, year) {
                        Some(less_sure) => *estimate = less_sure,
                        None => is_measured = false,
                    }
                }
            }
            if is_measured || !unseen.is_empty() {
                set.note_drift(is_measured, context);
            }
        }
        Ok(())
    }

    /// Each target's prediction for some rows taken together, given that for each.
    pub fn pooled(&self, rows: &RowArrays, predictions: &[Prediction]) -> Vec<Prediction> {
        if rows.data.rows == 1 {
            return predictions.to_vec();
        }

        let of_target = |(index, target): (usize, &Target)| {
            // The rows may have been measured in classes that the model never saw.
            let kind = if target.kind.is_classes() {
                TargetKind::Classes(rows.labels[index].len() as u32)
            } else {
                target.kind
            };
            Prediction::pooled(predictions[index..].iter().step_by(self.targets.len()), kind)
        };
        self.targets.iter().enumerate().map(of_target).collect()
    }
}

impl Prediction {
    fn unmade(measured: f64) -> Self {
        Self { measured, estimate: Estimate::NONE, applicable: None, fold: None }
    }

    /// The mean of some rows' predictions. For classes it is the commonest, whose probability is
    /// at least the mean of what the rows gave it where they chose it.
    fn pooled<'a>(rows: impl Iterator<Item = &'a Self> + Clone, kind: TargetKind) -> Self {
        let mean =
            |kind: TargetKind, part: &dyn Fn(&Self) -> f64| kind.mean(rows.clone().map(part));
        let value = mean(kind, &|row| row.estimate.value);
        let radius = mean(TargetKind::Amount, &|row| row.estimate.radius);
        let probability = mean(TargetKind::Amount, &|row| {
            row.estimate.probability * f64::from(row.estimate.value == value)
        });
        let applicable_share =
            mean(TargetKind::Amount, &|row| row.applicable.map_or(f64::NAN, f64::from));
        let first_fold = rows.clone().next().and_then(|row| row.fold);

        Self {
            measured: mean(kind, &|row| row.measured),
            estimate: Estimate { value, radius, probability },
            applicable: (!applicable_share.is_nan()).then_some(applicable_share >= 0.5),
            fold: first_fold.filter(|_| rows.clone().all(|row| row.fold == first_fold)),
        }
    }
}
