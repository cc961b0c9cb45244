//! A study's fits, and the predictions that they make for rows.

use std::sync::Arc;

use landql_core::words::{grouped, list};
use landql_core::{Context, Result};
use landql_geo::{Area, StoredArea};
use landql_learn::models::{Applicability, Estimate, Fit, FoldAssignment, Kind};
use landql_learn::stats::LEAST_UNITS;
use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

use super::drift::{Drift, DriftGauge};
use super::layout::{Layout, Units, is_held_out};
use super::outcome::{Outcome, Purpose};
use super::sample::Sample;
use super::study::{Study, excuse};
use super::target::Target;

/// The rows that one thread predicts at a time.
const AT_ONCE: usize = 512;

#[derive(Archive, Serialize, Deserialize)]
pub(super) struct Predictor {
    pub targets: Vec<Target>,
    /// Each target's rows, and its R² or accuracy over the folds, if those were scored.
    pub scores: Vec<(u64, f64)>,
    pub dimension: usize,
    /// The column whose values kept rows together.
    pub group: Option<String>,
    pub hold_out: Option<StoredArea>,
    pub sets: Vec<Fitted>,
    /// As far as it was measured when the fits were stored.
    pub drift: Drift,
}

/// The fits of some targets that share their rows.
#[derive(Archive, Serialize, Deserialize)]
pub(super) struct Fitted {
    pub indexes: Vec<usize>,
    pub units: Units,
    pub dealing: FoldAssignment,
    /// One for each fold, and last the one on all the folds.
    pub fits: Vec<Fit>,
    pub area: Applicability,
    /// Whether the area is that of a sample of the rows.
    pub sampled: bool,
    /// The years of the training rows.
    pub years: Vec<i32>,
    /// Whether those were only a sample of the measured rows.
    pub is_of_sample: bool,
}

/// One target at one row.
#[derive(Clone, Copy)]
pub(super) struct Prediction {
    pub measured: f64,
    pub estimate: Estimate,
    pub applicable: Option<bool>,
    /// `None` for the fit on all.
    pub fold: Option<usize>,
}

impl Predictor {
    /// One that has fitted none of a study's targets yet.
    pub fn new(study: &Study) -> Self {
        Self {
            targets: study.targets.iter().map(Target::measure).collect(),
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
        let mut this = Self::new(study);
        let failed = study.outcomes(purpose, context, |outcome| {
            outcome.layout.note(context);
            if outcome.layout.dealing.folds() < LEAST_UNITS {
                context.note(
                    "measured rows have no intervals or probabilities, as those take 3 folds or more",
                );
            }
            this.add(outcome);
            Ok(())
        })?;
        excuse(failed, !this.sets.is_empty(), context).map(|()| this)
    }

    /// Takes on some fits that were made to predict.
    pub fn add(&mut self, outcome: Outcome) {
        let Outcome {
            indexes,
            targets,
            layout: Layout { units, dealing, .. },
            rows,
            is_sample: is_of_sample,
            years,
            fits,
            scores: [scores, _],
            area,
            ..
        } = outcome;
        for (&index, score) in indexes.iter().zip(scores) {
            self.scores[index] = (score.n as u64, score.skill);
        }
        indexes.iter().zip(targets).for_each(|(&index, target)| self.targets[index] = target);
        let (area, sampled) = (area.expect("they predict"), rows > Applicability::SAMPLE);
        self.sets.push(Fitted {
            indexes,
            units,
            dealing,
            fits,
            area,
            sampled,
            years,
            is_of_sample,
        });
    }

    /// Notes that `applicable` rests on a sample, if it does.
    pub fn note_sample(&self, context: &Context) {
        if self.sets.iter().any(|set| set.sampled) {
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

    pub fn kinds(&self, set: &Fitted) -> Vec<Kind> {
        set.indexes.iter().map(|&index| self.targets[index].kind).collect()
    }

    /// Each row's prediction of each target. The rows' columns are their measurements.
    pub fn predict(
        &self,
        rows: &Sample,
        applicable: bool,
        gauge: &DriftGauge,
        context: &Context,
    ) -> Result<Vec<Prediction>> {
        let blank = |row: usize| {
            let measurements = rows.data.columns.iter().map(move |values| values[row]);
            measurements.map(|measured| Prediction {
                measured,
                estimate: Estimate::NONE,
                applicable: None,
                fold: None,
            })
        };
        let mut all = Vec::from_iter((0..rows.data.rows).flat_map(blank));
        let width = self.targets.len();
        let hold_out = self.hold_out.as_ref().map(StoredArea::to_area).transpose()?;
        for set in &self.sets {
            let kinds = self.kinds(set);
            let on_all = set.fits.len() - 1;
            let mut wanted = vec![Vec::new(); set.fits.len()];
            for (row, own) in all.chunks_mut(width).enumerate() {
                let measured = set.indexes.iter().any(|&index| !own[index].measured.is_nan());
                let fold = (measured && !is_held_out(hold_out.as_ref(), &rows.at, row))
                    .then(|| set.fold(rows, row, context))
                    .flatten();
                for &index in &set.indexes {
                    own[index].fold = fold.filter(|_| !own[index].measured.is_nan());
                    let rows = &mut wanted[own[index].fold.unwrap_or(on_all)];
                    rows.extend((rows.last() != Some(&row)).then_some(row));
                }
            }
            let tasks = wanted
                .iter()
                .enumerate()
                .flat_map(|(fit, rows)| rows.chunks(AT_ONCE).map(move |rows| (fit, rows)));
            let tasks = Vec::from_iter(tasks);
            let work = |&(fit, some): &(usize, &[usize])| {
                context.check().and_then(|()| set.estimate(fit, &kinds, rows, some, applicable))
            };
            for ((fit, some), (estimates, judged)) in
                tasks.iter().zip(tasks.par_iter().map(work).collect::<Result<Vec<_>>>()?)
            {
                for ((row, estimates), judged) in
                    some.iter().zip(estimates.chunks(kinds.len())).zip(judged)
                {
                    for (index, &estimate) in set.indexes.iter().zip(estimates) {
                        let one = &mut all[row * width + index];
                        if one.fold.unwrap_or(on_all) == *fit {
                            (one.estimate, one.applicable) = (estimate, judged);
                        }
                    }
                }
            }
        }

        self.allow_for_drift(rows, &mut all, gauge, context)?;
        Ok(all)
    }

    /// Makes the predictions less sure for rows of years that their fits did not see.
    fn allow_for_drift(
        &self,
        rows: &Sample,
        all: &mut [Prediction],
        gauge: &DriftGauge,
        context: &Context,
    ) -> Result<()> {
        // A row that does not say its year may be of any.
        let year_of = |row: usize| rows.at.years.get(row).copied().flatten();
        let years = rows.at.distinct_years();
        let has_undated = (0..rows.data.rows).any(|row| year_of(row).is_none());

        for set in self.sets.iter().filter(|set| !set.years.is_empty()) {
            let mut unseen = years.clone();
            unseen.retain(|year| !set.years.contains(year));
            if unseen.is_empty() && !has_undated {
                continue;
            }
            let is_known = |&year: &i32| self.drift.is_known(set.indexes[0], year);
            let is_stored = !has_undated && unseen.iter().all(is_known);
            let drift = if is_stored { &self.drift } else { gauge.measure(self, context)? };

            let mut is_measured = true;
            for (row, predictions) in all.chunks_mut(self.targets.len()).enumerate() {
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
    pub fn pooled(&self, rows: &Sample, all: &[Prediction]) -> Vec<Prediction> {
        let of_target = |(index, target): (usize, &Target)| {
            let kind = if target.kind.is_classes() {
                Kind::Classes(rows.labels[index].len() as u32)
            } else {
                target.kind
            };
            Prediction::pooled(all[index..].iter().step_by(self.targets.len()), kind)
        };
        match rows.data.rows {
            1 => all.to_vec(),
            _ => self.targets.iter().enumerate().map(of_target).collect(),
        }
    }
}

impl Fitted {
    pub fn fit_on_all(&self) -> &Fit {
        &self.fits[self.fits.len() - 1]
    }

    /// The fold that a measured row is in, if its unit took part.
    fn fold(&self, rows: &Sample, row: usize, context: &Context) -> Option<usize> {
        if let (Units::Spatial(units), Some(point)) = (&self.units, rows.at.point(row))
            && self.is_of_sample
        {
            let own = self.dealing.fold(units.key(point));
            let fold =
                own.or_else(|| units.keys_near(point).find_map(|unit| self.dealing.fold(unit)));
            return fold.map(usize::from);
        }
        if let Some(unit) = self.units.of(rows, row) {
            return self.dealing.fold(unit).map(usize::from);
        }
        // It may well be a training row that has lost its coordinates or its group.
        context.note(
            "a measured row with no coordinates or group is predicted without \
            the fold of the training row most like it",
        );
        self.area.nearest_fold(rows.data.embeddings().row(row))
    }

    fn estimate(
        &self,
        fit: usize,
        kinds: &[Kind],
        rows: &Sample,
        some: &[usize],
        applicable: bool,
    ) -> Result<(Vec<Estimate>, Vec<Option<bool>>)> {
        let all = rows.data.embeddings();
        let mut hint = 0;
        let judged = some
            .iter()
            .map(|&row| applicable.then(|| self.area.applies(all.row(row), fit, &mut hint)));
        Ok((self.fits[fit].estimates(kinds, all.like(&all.pick(some)))?, judged.collect()))
    }

    fn note_drift(&self, is_measured: bool, context: &Context) {
        let years: Vec<String> = self.years.iter().map(i32::to_string).collect();
        let consequence = if is_measured {
            "in other or unknown years its intervals and probabilities allow for how far the same sites' \
            predictions move"
        } else {
            "in other years it can err by more than it says; a table with the same sites in both \
            would show by how much"
        };
        let years = list(&years, "and");
        context.note(format!("the fit saw only {years}, and embeddings drift, so {consequence}"));
    }
}

impl Prediction {
    /// The mean of some rows' predictions. For classes it is the commonest, whose probability is
    /// at least the mean of what the rows gave it where they chose it.
    fn pooled<'a>(all: impl Iterator<Item = &'a Self> + Clone, kind: Kind) -> Self {
        let mean = |kind: Kind, part: &dyn Fn(&Self) -> f64| kind.mean(all.clone().map(part));
        let value = mean(kind, &|one| one.estimate.value);
        let fold = all.clone().next().and_then(|first| first.fold);
        let familiar = mean(Kind::Amount, &|one| one.applicable.map_or(f64::NAN, f64::from));
        Self {
            measured: mean(kind, &|one| one.measured),
            estimate: Estimate {
                value,
                radius: mean(Kind::Amount, &|one| one.estimate.radius),
                probability: mean(Kind::Amount, &|one| {
                    one.estimate.probability * f64::from(one.estimate.value == value)
                }),
            },
            applicable: (!familiar.is_nan()).then_some(familiar >= 0.5),
            fold: fold.filter(|_| all.clone().all(|one| one.fold == fold)),
        }
    }
}
