//! Fits that leave folds out. A fit tunes and calibrates itself by leaving out some of its
//! own training folds, so nothing about it depends on the rows that it is tested on.

use landql_core::Context;
use landql_core::{Error, Result};
use rayon::prelude::*;

use super::calibration::Trials;
use super::model::Model;
use super::neighbours::Neighbours;
use super::pace::Pace;
use super::{
    Data, Fit, Folds, Kind, Method, RidgeSums, Rows, Share, Transformer, draw, forest, logistic,
};
use crate::stats::mix;

/// The most rows whose errors calibrate a fit.
pub(super) const CALIBRATION_ROWS: usize = 20_000;

/// A model that is slow to fit leaves out its own folds in at most this many groups.
pub(super) const INNER_FOLDS: usize = 4;

pub struct Experiment<'a> {
    pub rows: &'a dyn Rows,
    pub kinds: &'a [Kind],
    pub folds: &'a Folds,
    pub method: Method,
    pub seed: u64,
    pub context: &'a Context,
}

/// What to do beside a fit for each fold.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// Score random folds too, and fit for any held-out rows.
    Validate,
    /// Fit on all the folds too, which also serves for held-out rows.
    Predict,
}

impl Extent {
    /// How many fits there are.
    pub fn fits(self, folds: usize, has_held_out: bool) -> usize {
        folds + usize::from(self == Self::Predict || has_held_out)
    }
}

/// Rows in memory, less those that some folds must not be predicted from.
#[derive(Clone, Copy)]
pub struct Training<'a> {
    pub data: &'a Data,
    pub kinds: &'a [Kind],
    pub folds: &'a Folds,
    /// A bit for each fold that is left out.
    pub without: u64,
    /// Whether intervals and probabilities are wanted.
    pub calibrate: bool,
    pub seed: u64,
    pub context: &'a Context,
}

/// A fit's own rows, split into some to train a model like it on and some to test that on.
pub(super) struct InnerFold {
    pub rows: Vec<usize>,
    pub tested: Vec<usize>,
    pub seed: u64,
}

pub(super) fn nothing_left() -> Error {
    Error::invalid("a fold has no rows left to train on")
        .help("use a smaller buffer_km or larger blocks")
}

impl Experiment<'_> {
    /// A fit for each fold and then any that `extent` adds, and each target's score on random
    /// folds.
    pub fn run(&self, extent: Extent) -> Result<(Vec<Fit>, Vec<f64>)> {
        let count = self.folds.count;
        let wanted = extent.fits(count, self.folds.has_held_out());
        if let Method::Ridge { penalty } = self.method {
            let all = Share { before: 0, of: self.folds.of_row.len() as u64 };
            let summed = RidgeSums::new(self, extent == Extent::Validate, penalty, all)?;
            return summed.fits(self.kinds, wanted, self.seed, self.context);
        }
        let random = (extent == Extent::Validate).then(|| self.folds.shuffled(self.seed, 0));
        let data = self.all_rows()?;
        for (_, values) in self.kinds.iter().zip(&data.columns).filter(|pair| pair.0.is_classes()) {
            let in_folds = values
                .iter()
                .zip(&self.folds.of_row)
                .filter(|pair| usize::from(*pair.1) < count && !pair.0.is_nan());
            if in_folds.clone().zip(in_folds.skip(1)).all(|(a, b)| a.0 == b.0) {
                return Err(Error::invalid(
                    "the rows to train on all have the same class, and a model needs two",
                ));
            }
        }
        let fits = |folds: &Folds, wanted: usize, calibrate, stage: &str| {
            Pace::begin(self.context, &format!("Fitting {}{stage}", self.method.name()), wanted);
            let fit = |fold| self.training(&data, folds, fold, calibrate).fit(self.method);
            (0..wanted).into_par_iter().map(fit).collect::<Result<Vec<_>>>()
        };
        let spatial = fits(self.folds, wanted, true, "")?;
        let Some(folds) = &random else { return Ok((spatial, Vec::new())) };
        let fits = fits(folds, count, false, " on random folds")?;
        let [scores, _] = Experiment { folds, ..*self }.scores(&fits, false)?;
        Ok((spatial, scores.iter().map(|score| score.skill).collect()))
    }

    pub(super) fn all_rows(&self) -> Result<Data> {
        self.rows.gather(&Vec::from_iter(0..self.folds.of_row.len()), Some(self.context))
    }

    pub(super) fn training<'a>(
        &'a self,
        data: &'a Data,
        folds: &'a Folds,
        fold: usize,
        calibrate: bool,
    ) -> Training<'a> {
        Training {
            calibrate,
            ..Training::new(data, self.kinds, folds, fold, self.seed, self.context)
        }
    }
}

impl<'a> Training<'a> {
    /// The rows of a fold's fit, which is to be calibrated.
    pub(super) fn new(
        data: &'a Data,
        kinds: &'a [Kind],
        folds: &'a Folds,
        fold: usize,
        seed: u64,
        context: &'a Context,
    ) -> Self {
        let seed = mix(seed << 8 | fold as u64);
        Self { data, kinds, folds, without: 1 << fold, calibrate: true, seed, context }
    }

    /// The rows to train on.
    pub fn rows(&self) -> Vec<usize> {
        (0..self.data.rows).filter(|&row| self.folds.barred[row] & self.without == 0).collect()
    }

    /// The same, so long as there are enough to fit anything.
    pub(super) fn enough_rows(&self) -> Result<Vec<usize>> {
        Some(self.rows()).filter(|rows| rows.len() >= 2).ok_or_else(nothing_left)
    }

    /// Its folds, starting with the one after the first that is left out.
    pub(super) fn own_folds(&self) -> Vec<usize> {
        let (count, first) = (self.folds.count, self.without.trailing_zeros() as usize);
        (1..=count)
            .map(|step| (first + step) % count)
            .filter(|fold| self.without >> fold & 1 == 0)
            .collect()
    }

    /// Leaves out more folds: what remains, and at most `most` of the training rows in those folds.
    pub(super) fn split(&self, folds: u64, most: usize) -> (Self, Vec<usize>) {
        let mut aside = self.rows();
        aside.retain(|&row| folds >> self.folds.of_row[row] & 1 == 1);
        let rest = Self { without: self.without | folds, seed: mix(self.seed ^ folds), ..*self };
        (rest, draw(aside, most, self.seed))
    }

    /// Its own folds, left out in turn, with at most `most` rows tested in all.
    pub(super) fn inner_folds(&self, most: usize) -> Vec<InnerFold> {
        let own = self.own_folds();
        let groups = INNER_FOLDS.min(own.len());
        let mut inner = Vec::new();
        for first in 0..groups {
            let group = own[first..].iter().step_by(groups).fold(0, |bits, fold| bits | 1 << fold);
            let (rest, tested) = self.split(group, most / groups);
            if let Ok(rows) = rest.enough_rows() {
                inner.push(InnerFold { rows, tested, seed: rest.seed });
            }
        }
        inner
    }

    fn fit(self, method: Method) -> Result<Fit> {
        self.enough_rows()?;
        let (model, trials) = match method {
            Method::Ridge { .. } => unreachable!("ridge is fitted from cells"),
            Method::Logistic { penalty } => {
                let (linear, trials) = logistic::fit(self, penalty)?;
                (Model::Logistic(linear), trials)
            }
            Method::Neighbours { k } => {
                let (neighbours, trials) = Neighbours::fit(self, k)?;
                (Model::Neighbours(neighbours), trials)
            }
            Method::Forest(settings) => forest::fit(self, settings)?,
            Method::Transformer(settings) => {
                let (model, aside) = Transformer::fit(self, settings)?;
                let model = Model::Transformer(model);
                let mut trials = Trials::none(self.kinds);
                self.test(&model, &aside, &mut trials)?;
                (model, trials)
            }
        };
        Ok(Fit::new(model, self.kinds, trials))
    }

    /// Adds a model's predictions of some rows to the trials.
    pub(super) fn test(&self, model: &Model, rows: &[usize], trials: &mut Trials) -> Result<()> {
        let all = self.data.embeddings();
        let parts = model.predict(self.kinds, all.like(&all.pick(rows)))?;
        trials.add(self, &parts, rows);
        Ok(())
    }
}
