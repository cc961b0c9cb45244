//! Makes predictions less sure in years that their fit did not see, by the drift that was measured.

use std::collections::BTreeSet;
use std::ops::Range;

use landql_core::{Context, Result};
use landql_learn::models::TargetKind;

use super::drift::{Drift, DriftGauge};
use super::fitted::FittedSet;
use super::{Predictions, Predictor};
use crate::verbs::rows::Locations;
use crate::verbs::sampling::RowArrays;

/// The standard deviations that a 90% interval spans on each side.
const NORMAL_RADIUS: f64 = 1.645;

impl Predictor {
    /// Whether rows of some year could yet call for the drift to be measured.
    pub fn may_need_gauging(&self, gauge: &DriftGauge) -> bool {
        !gauge.has_measured() && self.sets.iter().any(|set| !set.years.is_empty())
    }

    /// Measures the drift, if `count` rows of these years need more than is stored.
    pub fn gauge_drift(
        &self,
        locations: &Locations,
        count: usize,
        gauge: &DriftGauge,
        context: &Context,
    ) -> Result<()> {
        let years = RowYears::of(locations, count);
        for set in &self.sets {
            self.drift_of(set, &years, gauge, context)?;
        }
        Ok(())
    }

    /// The drift that a set's predictions of some rows must allow for, if there is any.
    fn drift_of<'a>(
        &'a self,
        set: &FittedSet,
        years: &RowYears,
        gauge: &'a DriftGauge,
        context: &Context,
    ) -> Result<Option<&'a Drift>> {
        if set.years.is_empty() || !(years.has_undated || years.unseen(set).next().is_some()) {
            return Ok(None);
        }
        let is_stored = !years.has_undated
            && years.unseen(set).all(|year| self.drift.is_known(set.indexes[0], year));
        Ok(Some(if is_stored { &self.drift } else { gauge.measure(self, context)? }))
    }

    /// Makes the predictions less sure for rows of years that their fits did not see.
    pub(super) fn allow_for_drift(
        &self,
        rows: &RowArrays,
        predictions: &mut [Predictions],
        gauge: &DriftGauge,
        context: &Context,
    ) -> Result<()> {
        let years = RowYears::of(&rows.locations, rows.data.rows);
        for set in &self.sets {
            let Some(drift) = self.drift_of(set, &years, gauge, context)? else { continue };

            let mut is_measured = true;
            for (year, run) in runs_of_years(rows) {
                if year.is_some_and(|year| set.years.contains(&year)) {
                    continue;
                }
                for &target in &set.indexes {
                    let Some(mean_square) = drift.mean_square(target, year) else {
                        is_measured = false;
                        continue;
                    };
                    let kind = self.targets[target].kind;
                    make_less_sure(&mut predictions[target], run.clone(), kind, mean_square);
                }
            }
            if is_measured || years.unseen(set).next().is_some() {
                set.note_drift(is_measured, context);
            }
        }
        Ok(())
    }
}

/// Each run of rows that share a year, or lack one.
fn runs_of_years(rows: &RowArrays) -> Vec<(Option<i32>, Range<usize>)> {
    let mut runs = Vec::new();
    let mut start = 0;
    for run in rows.locations.years.chunk_by(Option::eq) {
        runs.push((run[0], start..start + run.len()));
        start += run.len();
    }
    if start < rows.data.rows {
        runs.push((None, start..rows.data.rows));
    }
    runs
}

fn make_less_sure(
    predictions: &mut Predictions,
    rows: Range<usize>,
    kind: TargetKind,
    mean_square: f64,
) {
    let TargetKind::Classes(count) = kind else {
        // The rows of one fit have the same radius.
        let radii = predictions.radii.get_mut(rows).unwrap_or_default();
        for same in radii.chunk_by_mut(|a, b| a.to_bits() == b.to_bits()) {
            same.fill(same[0].hypot(NORMAL_RADIUS * mean_square.sqrt()));
        }
        return;
    };

    // A prediction that changes with the year is no better than a guess.
    for column in predictions.of_classes.iter_mut().chain([&mut predictions.probabilities]) {
        for probability in column.get_mut(rows.clone()).unwrap_or_default() {
            *probability -= mean_square * (*probability - 1.0 / f64::from(count));
        }
    }
}

/// The years of some rows that are predicted.
struct RowYears {
    distinct: BTreeSet<i32>,
    /// Whether a row does not say its year, and so may be of any.
    has_undated: bool,
}

impl RowYears {
    fn of(locations: &Locations, count: usize) -> Self {
        let has_undated = locations.years.len() < count || locations.years.contains(&None);
        Self { distinct: locations.distinct_years(), has_undated }
    }

    /// Those that a set was not trained in.
    fn unseen(&self, set: &FittedSet) -> impl Iterator<Item = i32> {
        self.distinct.iter().copied().filter(|year| !set.years.contains(year))
    }
}
