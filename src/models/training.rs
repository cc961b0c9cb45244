//! Fits that leave folds out. A fit chooses its penalty and sizes its intervals by leaving out
//! each of its own training folds in turn, so nothing about it depends on the rows it is tested on.

use std::collections::BTreeMap;
use std::ops::Range;

use landql_storage::Watch;
use rayon::prelude::*;

use super::ridge::{Linear, Ridge, choose_penalty};
use super::{Folds, Target};
use crate::stats::Moments;
use crate::{Error, Result};

/// The share of measurements that an interval is meant to hold.
const COVERAGE: f64 = 0.9;

/// The most rows whose errors size an interval.
const CALIBRATION_ROWS: usize = 50_000;

/// The most memory for sums of products.
const MOST_BYTES: usize = 4 << 30;

/// Vectors end to end.
#[derive(Clone, Copy)]
pub(crate) struct Embeddings<'a> {
    pub axes: &'a [f32],
    pub dimension: usize,
}

impl<'a> Embeddings<'a> {
    pub fn row(self, row: usize) -> &'a [f32] {
        &self.axes[row * self.dimension..][..self.dimension]
    }
}

/// A prediction, and half the width of its interval, which is NaN if there were too few rows.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Estimate {
    pub value: f64,
    pub radius: f64,
}

/// A model of every target.
pub(crate) struct Fit(Vec<(Vec<Linear>, f64)>);

impl Fit {
    pub fn estimate(&self, target: usize, vector: &[f32]) -> Estimate {
        let (parts, radius) = &self.0[target];
        Estimate {
            value: Target::combine(parts.iter().map(|part| part.predict(vector))),
            radius: *radius,
        }
    }
}

/// Rows that are in one fold and barred from the same fits, so that every fit is a sum of cells.
struct Cell {
    fold: usize,
    barred: u64,
    moments: Moments,
}

pub(crate) struct Trainer<'a> {
    embeddings: Embeddings<'a>,
    targets: &'a [Target],
    /// Each target's columns, counted from the first after the axes.
    parts: Vec<Range<usize>>,
    folds: &'a Folds,
    cells: Vec<Cell>,
    watch: &'a dyn Watch,
}

impl<'a> Trainer<'a> {
    /// Every row must have every target.
    pub fn new(
        embeddings: Embeddings<'a>,
        targets: &'a [Target],
        folds: &'a Folds,
        watch: &'a dyn Watch,
    ) -> Result<Self> {
        let (mut columns, mut parts) = (Vec::new(), Vec::new());
        for target in targets {
            let start = columns.len();
            columns.extend(target.parts());
            parts.push(start..columns.len());
        }
        let mut members: BTreeMap<(u8, u64), Vec<usize>> = BTreeMap::new();
        folds.of_row.iter().zip(&folds.barred).enumerate().for_each(|(row, (&fold, &barred))| {
            members.entry((fold, barred)).or_default().push(row)
        });
        let dimension = embeddings.dimension;
        if members.len() * 8 * (dimension + columns.len()).pow(2) > MOST_BYTES {
            return Err(Error::invalid(format!(
                "with {dimension} axes, this many folds and buffers need over 4 GiB"
            ))
            .help("use fewer folds, or no buffer"));
        }
        let value = |row: usize, column: usize| match column.checked_sub(dimension) {
            Some(part) => columns[part][row],
            None => f64::from(embeddings.axes[row * dimension + column]),
        };
        let cell = |((fold, barred), rows): ((u8, u64), Vec<usize>)| {
            let mut moments = Moments::new(
                (0..dimension + columns.len()).map(|column| value(0, column)).collect(),
            );
            for rows in rows.chunks(4096) {
                watch.advance(0)?;
                moments.add(rows.len(), |row, column| value(rows[row], column));
            }
            Ok(Cell { fold: fold.into(), barred, moments })
        };
        let cells = members.into_par_iter().map(cell).collect::<Result<_>>()?;
        Ok(Self { embeddings, targets, parts, folds, cells, watch })
    }

    fn total(&self, wanted: impl Fn(&Cell) -> bool) -> Moments {
        let mut total = Moments::new(self.cells[0].moments.origin.clone());
        self.cells.iter().filter(|cell| wanted(cell)).for_each(|cell| total.merge(&cell.moments));
        total
    }

    /// A regression on the rows that the folds in `without` may be predicted from.
    fn ridge(&self, without: u64) -> Result<Option<Ridge>> {
        self.watch.advance(0)?;
        Ok(Ridge::new(
            &self.total(|cell| cell.barred & without == 0 && cell.fold < self.folds.count),
            self.embeddings.dimension,
        ))
    }

    /// A fit for each fold, and last for the held-out rows if there are any.
    pub fn fits(&self) -> Result<Vec<Fit>> {
        (0..self.folds.count + usize::from(self.folds.has_held_out()))
            .into_par_iter()
            .map(|fold| self.fit(1 << fold))
            .collect()
    }

    /// The fit on every row that is not held out.
    pub fn fit_on_all(&self) -> Result<Fit> {
        self.fit(0)
    }

    fn fit(&self, without: u64) -> Result<Fit> {
        let ridge = self.ridge(without)?.ok_or_else(|| {
            Error::invalid("a fold has no rows left to train on")
                .help("use a smaller buffer_km or larger blocks")
        })?;
        let mut inner = Vec::new();
        for fold in (0..self.folds.count).filter(|fold| without >> fold & 1 == 0) {
            let tested = self.total(|cell| cell.fold == fold && cell.barred & without == 0);
            inner.extend(
                self.ridge(without | 1 << fold)?
                    .filter(|_| tested.count() > 0.0)
                    .map(|ridge| (fold, ridge, tested)),
            );
        }
        let model = |(target, parts): (&Target, &Range<usize>)| {
            let errors = |penalty: f64| {
                let of_fold = |(_, ridge, tested): &(usize, Ridge, Moments)| {
                    parts
                        .clone()
                        .map(|part| self.error(tested, part, &ridge.solve(part, penalty)))
                        .sum()
                };
                inner.iter().map(of_fold).collect()
            };
            let penalty = choose_penalty(errors);
            let solve = |ridge: &Ridge| {
                Vec::from_iter(parts.clone().map(|part| ridge.solve(part, penalty)))
            };
            let by_fold = inner.iter().map(|(fold, ridge, _)| (*fold, solve(ridge))).collect();
            (solve(&ridge), self.radius(target, &by_fold, without))
        };
        Ok(Fit(self.targets.iter().zip(&self.parts).map(model).collect()))
    }

    fn error(&self, rows: &Moments, part: usize, model: &Linear) -> f64 {
        rows.squared_error(self.embeddings.dimension + part, model.intercept, &model.weights)
    }

    /// The conformal quantile of the errors that each fold's model makes on that fold.
    fn radius(&self, target: &Target, by_fold: &BTreeMap<usize, Vec<Linear>>, without: u64) -> f64 {
        let rows = (0..target.values.len()).step_by(target.values.len().div_ceil(CALIBRATION_ROWS));
        let error = |row: usize| {
            let parts = by_fold
                .get(&self.folds.of_row[row].into())
                .filter(|_| self.folds.barred[row] & without == 0)?;
            let predicted =
                Target::combine(parts.iter().map(|part| part.predict(self.embeddings.row(row))));
            Some(Target::apart(target.circular, predicted, target.values[row]))
        };
        let mut errors: Vec<f64> = rows.filter_map(error).collect();
        let rank = (COVERAGE * (errors.len() + 1) as f64).ceil() as usize;
        if rank > errors.len() {
            f64::NAN
        } else {
            *errors.select_nth_unstable_by(rank - 1, f64::total_cmp).1
        }
    }

    /// Each target's R² over some folds, each predicted by its own fit. NaN for a constant target.
    pub fn r2(&self, fits: &[Fit], folds: Range<usize>) -> Vec<f64> {
        let (all, dimension) =
            (self.total(|cell| folds.contains(&cell.fold)), self.embeddings.dimension);
        let r2 = |(target, parts): (usize, &Range<usize>)| {
            let cells = self.cells.iter().filter(|cell| folds.contains(&cell.fold));
            let errors = cells.flat_map(|cell| {
                parts
                    .clone()
                    .zip(&fits[cell.fold].0[target].0)
                    .map(|(part, model)| self.error(&cell.moments, part, model))
            });
            let variance: f64 =
                parts.clone().map(|part| all.covariance(dimension + part, dimension + part)).sum();
            let mut tested = self.targets[target]
                .values
                .iter()
                .zip(&self.folds.of_row)
                .filter(|(_, fold)| folds.contains(&usize::from(**fold)))
                .map(|pair| pair.0);
            let varies = tested.next().is_some_and(|first| tested.any(|value| value != first));
            if varies { 1.0 - errors.sum::<f64>() / (variance * all.count()) } else { f64::NAN }
        };
        self.parts.iter().enumerate().map(r2).collect()
    }
}
