//! Ridge fits from one pass over the rows, however many there are.
//!
//! Rows that are in one fold and barred from the same fits are summed into a cell. Every fit, and
//! every inner fit that tunes it, is then a sum of cells.

use std::collections::BTreeMap;
use std::ops::Range;

use landql_core::Context;
use landql_core::{Error, Result};
use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

use super::calibration::Trials;
use super::experiment::{CALIBRATION_ROWS, nothing_left};
use super::linear::Linear;
use super::model::Model;
use super::ridge::Ridge;
use super::target::{all_parts, spans};
use super::{Experiment, Fit, Folds, Training, reduce};
use crate::stats::Moments;

/// The most memory for sums of products, and the most for those of pieces in flight.
const MOST_BYTES: usize = 4 << 30;
const IN_FLIGHT: usize = 256 << 20;

/// A fold, and the fits that its rows are barred from.
type Key = (u8, u64);

#[derive(Archive, Serialize, Deserialize)]
pub(super) struct Cells {
    sums: BTreeMap<Key, Moments>,
    folds: usize,
    dimension: usize,
    /// Each target's parts, which are the columns after the axes.
    spans: Vec<Range<usize>>,
    penalty: Option<f64>,
}

/// A fit, and for each of its own folds the like fit without that fold too.
struct Tuned {
    outer: Linear,
    inner: Vec<(usize, Linear)>,
}

impl Cells {
    /// The cells of the experiment's folds, and of some random ones.
    pub fn sum(
        experiment: &Experiment,
        random: Option<&Folds>,
        penalty: Option<f64>,
    ) -> Result<(Self, Option<Self>)> {
        let Experiment { rows, kinds, folds, context, .. } = *experiment;
        let first = rows.gather(&[0], None)?;
        let parts = all_parts(kinds);
        let dimension = first.dimension;
        let first_parts =
            parts.iter().map(|&(target, part)| kinds[target].part(first.columns[target][0], part));
        let origin = Vec::from_iter(first.axes.iter().copied().map(f64::from).chain(first_parts));

        let key = |folds: &Folds, row: usize| (folds.of_row[row], folds.barred[row]);
        let keys = (0..folds.of_row.len()).map(|row| key(folds, row));
        let mut last = None;
        let cells =
            ahash::AHashSet::from_iter(keys.filter(|&key| last.replace(key) != Some(key))).len();
        let each = 8 * origin.len().pow(2);
        let crossed = cells * random.map_or(1, |random| random.count);
        if (cells + crossed) * each > MOST_BYTES {
            return Err(Error::invalid(format!(
                "with {dimension} axes, this many folds and buffers need over 4 GiB"
            ))
            .help("use fewer folds, or no buffer"));
        }

        let of_piece = |piece: usize| {
            let (data, start) = (rows.read(piece)?, rows.starts()[piece]);
            let columns = Vec::from_iter(
                parts
                    .iter()
                    .map(|&(target, part)| kinds[target].column(&data.columns[target], part)),
            );
            let mut members: BTreeMap<Key, Vec<Vec<usize>>> = BTreeMap::new();
            for run in Vec::from_iter(0..data.rows)
                .chunk_by(|a, b| key(folds, start + a) == key(folds, start + b))
            {
                let own = members
                    .entry(key(folds, start + run[0]))
                    .or_insert_with(|| vec![Vec::new(); folds.count + 1]);
                run.iter().for_each(|&row| {
                    own[random.map_or(0, |random| random.of_row[start + row].into())].push(row)
                });
            }
            let members = members
                .into_iter()
                .flat_map(|(key, own)| (0..).map(move |fold: u8| (key, fold)).zip(own));
            let cell = |(key, rows): (_, Vec<usize>)| {
                let mut sums = Moments::new(origin.clone());
                sums.add_rows(&rows, &data.axes, &columns);
                (key, sums)
            };
            Ok(Vec::from_iter(members.filter(|cell| !cell.1.is_empty()).map(cell)))
        };
        let empty = || Self {
            sums: BTreeMap::new(),
            folds: folds.count,
            dimension,
            spans: spans(kinds),
            penalty,
        };
        let mut spatial = empty();
        let mut shuffled = empty();
        let pieces = rows.starts().len() - 1;
        context.begin("Fitting ridge", pieces as u64);
        reduce(pieces, IN_FLIGHT / (crossed * each), context, of_piece, |cells| {
            for ((key, fold), sums) in cells {
                spatial.add(key, &sums);
                shuffled.add((fold, 1 << fold), &sums);
            }
            Ok(())
        })?;
        Ok((spatial, random.map(|_| shuffled)))
    }

    fn add(&mut self, key: Key, sums: &Moments) {
        self.sums.entry(key).and_modify(|cell| cell.merge(sums)).or_insert_with(|| sums.clone());
    }

    pub fn merge(&mut self, other: &Self) {
        other.sums.iter().for_each(|(&key, sums)| self.add(key, sums));
    }

    /// The rows of some folds that those in `without` may be predicted from.
    fn total(&self, folds: Range<usize>, without: u64) -> Option<Moments> {
        let wanted = self.sums.iter().filter(|((fold, barred), _)| {
            folds.contains(&usize::from(*fold)) && barred & without == 0
        });
        Moments::total(wanted.map(|cell| cell.1))
    }

    fn tune(&self, without: u64, context: &Context) -> Result<Tuned> {
        let ridge = |without| {
            context.advance(0)?;
            Result::Ok(
                self.total(0..self.folds, without)
                    .and_then(|rows| Ridge::new(&rows, self.dimension)),
            )
        };
        let outer = ridge(without)?.ok_or_else(nothing_left)?;
        let mut inner = Vec::new();
        for fold in 0..self.folds {
            if let Some(tested) = self.total(fold..fold + 1, without) {
                inner.extend(ridge(without | 1 << fold)?.map(|ridge| (fold, ridge, tested)));
            }
        }
        let errors = Vec::from_iter(inner.iter().map(|(_, ridge, tested)| ridge.errors(tested)));
        let mut tuned = Tuned {
            outer: Linear::default(),
            inner: inner.iter().map(|one| (one.0, Linear::default())).collect(),
        };
        for span in &self.spans {
            let of_folds = |penalty: usize| {
                errors.iter().map(|all| span.clone().map(|part| all[part][penalty]).sum()).collect()
            };
            let penalty =
                self.penalty.unwrap_or_else(|| outer.choose_penalty(span.clone(), of_folds));
            for part in span.clone() {
                tuned.outer.push(outer.solve(part, penalty));
                tuned
                    .inner
                    .iter_mut()
                    .zip(&inner)
                    .for_each(|(to, from)| to.1.push(from.1.solve(part, penalty)));
            }
        }
        Ok(tuned)
    }

    /// The fit for a training set, whose own rows only size the intervals.
    pub fn fit(&self, training: Training) -> Result<Fit> {
        let tuned = self.tune(training.without, training.context)?;
        let mut trials = Trials::none(training.kinds);
        for (fold, linear) in tuned.inner {
            training.test(
                &Model::Ridge(linear),
                &training.split(1 << fold, CALIBRATION_ROWS).1,
                &mut trials,
            )?;
        }
        Ok(Fit::new(Model::Ridge(tuned.outer), training.kinds, trials))
    }

    /// Each target's R² when each fold is predicted by its own fit. NaN for a constant target.
    pub fn r2(&self, context: &Context) -> Result<Vec<f64>> {
        let tested = |fold: usize| {
            Ok((
                self.tune(1 << fold, context)?.outer,
                self.total(fold..fold + 1, 0).ok_or_else(nothing_left)?,
            ))
        };
        let folds: Vec<_> = (0..self.folds).into_par_iter().map(tested).collect::<Result<_>>()?;
        let all = self.total(0..self.folds, 0).ok_or_else(nothing_left)?;
        let r2 = |span: &Range<usize>| {
            let (mut error, mut spread) = (0.0, 0.0);
            for (part, column) in span.clone().map(|part| (part, self.dimension + part)) {
                for (linear, rows) in &folds {
                    let (intercept, weights) = linear.output(part);
                    error += rows.squared_error(column, intercept, weights);
                }
                spread += if all.varies(column) {
                    all.covariance(column, column) * all.count()
                } else {
                    0.0
                };
            }
            if spread > 0.0 { 1.0 - error / spread } else { f64::NAN }
        };
        Ok(self.spans.iter().map(r2).collect())
    }
}
