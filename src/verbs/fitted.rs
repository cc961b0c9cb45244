//! A set of targets' fits, and the predictions that they make for rows.

use std::collections::BTreeSet;

use super::sample::Sample;
use super::study::{Layout, Prepared};
use crate::Result;
use crate::context::Context;
use crate::error::list;
use crate::models::{Applicability, Estimate, Fit, Target};
use crate::words::grouped;

/// A fit for each fold, and one for rows that are in none.
pub(super) struct Fitted {
    /// The targets' indexes among the study's, and their R² over the folds.
    pub indexes: Vec<usize>,
    pub r2: Vec<f64>,
    layout: Layout,
    fits: Vec<Fit>,
    on_all: Fit,
    area: Applicability,
    years: BTreeSet<i64>,
}

/// One target at one row.
#[derive(Clone, Copy)]
pub(super) struct Prediction {
    pub measured: f64,
    pub estimate: Estimate,
    pub applicable: Option<bool>,
    /// `None` for the fit on all, and for held-out rows.
    pub fold: Option<usize>,
}

impl Fitted {
    pub fn new(set: Prepared, seed: u64, context: &Context) -> Result<Self> {
        let folds = &set.layout.folds;
        let trainer = set.trainer(folds, context)?;
        let (fits, on_all) = (trainer.fits()?, trainer.fit_on_all()?);
        let (r2, area) = (
            trainer.r2(&fits, 0..folds.count),
            Applicability::new(set.sample.embeddings(), folds, seed),
        );
        Ok(Self {
            indexes: set.indexes,
            r2,
            layout: set.layout,
            fits,
            on_all,
            area,
            years: set.sample.years,
        })
    }

    /// Notes what a reader should know before trusting its predictions for these rows.
    pub fn note_limits(&self, rows: &Sample, context: &Context) {
        let unseen = Vec::from_iter(rows.years.difference(&self.years).map(i64::to_string));
        if !unseen.is_empty() && !self.years.is_empty() {
            let seen = list(&Vec::from_iter(self.years.iter().map(i64::to_string)), "and");
            context.note(format!(
                "the fit saw only {seen}, and embeddings drift, so in other \
                years its errors can exceed its intervals; IN year picks an anchor's year"
            ));
        }
    }

    pub fn note_sample(&self, context: &Context) {
        if self.layout.folds.of_row.len() > Applicability::SAMPLE {
            context.note(format!(
                "applicable is judged against a random {} of the training rows",
                grouped(Applicability::SAMPLE)
            ));
        }
    }

    /// Fills in its targets' predictions for a row. Applicability is judged only given a `hint`,
    /// which speeds up the next row's.
    pub fn predict(
        &self,
        rows: &Sample,
        row: usize,
        mut hint: Option<&mut usize>,
        all: &mut [Prediction],
    ) {
        let (vector, mut judged) = (rows.embeddings().row(row), None);
        for (member, &target) in self.indexes.iter().enumerate() {
            let fold = self.layout.fold(rows, row, !all[target].measured.is_nan());
            judged = judged
                .filter(|&(of, _)| of == fold)
                .or_else(|| Some((fold, self.area.applies(vector, fold, hint.as_mut()?))));
            all[target].estimate =
                fold.map_or(&self.on_all, |fold| &self.fits[fold]).estimate(member, vector);
            (all[target].applicable, all[target].fold) = (
                judged.map(|judged| judged.1),
                fold.filter(|&fold| fold < self.layout.folds.count),
            );
        }
    }
}

impl Prediction {
    /// A row's measurements, with nothing predicted yet.
    pub fn blank(rows: &Sample, row: usize) -> Vec<Self> {
        let estimate = Estimate { value: f64::NAN, radius: f64::NAN };
        rows.columns
            .iter()
            .map(|values| Self { measured: values[row], estimate, applicable: None, fold: None })
            .collect()
    }

    /// One target's mean over an anchor's rows.
    pub fn pooled(rows: &[Vec<Self>], target: usize, circular: bool) -> Self {
        let (all, first) = (rows.iter().map(|row| row[target]), rows[0][target]);
        let mean = |circular, part: fn(Self) -> f64| {
            if rows.len() == 1 {
                part(first)
            } else {
                Target::mean(circular, all.clone().map(part))
            }
        };
        Self {
            measured: mean(circular, |one| one.measured),
            estimate: Estimate {
                value: mean(circular, |one| one.estimate.value),
                radius: mean(false, |one| one.estimate.radius),
            },
            applicable: first
                .applicable
                .map(|_| mean(false, |one| f64::from(one.applicable == Some(true))) >= 0.5),
            fold: first.fold.filter(|_| all.clone().all(|one| one.fold == first.fold)),
        }
    }
}
