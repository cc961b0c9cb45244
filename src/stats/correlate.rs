//! Pearson and Spearman correlations, plain or partial, each pair on the rows that have both.

use landql_storage::Watch;
use rayon::prelude::*;

use super::bootstrap::Bootstrap;
use super::dot;
use super::rank::{order, ranks};
use crate::Result;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Correlation {
    /// NaN if there are too few rows, or either side is constant once the controls are out.
    pub r: f64,
    pub n: usize,
    pub interval: [f64; 2],
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Correlator<'a> {
    pub ranked: bool,
    pub controls: &'a [&'a [f64]],
    /// Each row's spatial block, if intervals are wanted.
    pub blocks: Option<&'a [u64]>,
}

/// A column, with its sorted order if ranks are used.
struct Column<'a> {
    values: &'a [f64],
    order: Option<Vec<u32>>,
}

impl Column<'_> {
    fn on(&self, used: &[bool]) -> Vec<f64> {
        match &self.order {
            Some(order) => ranks(self.values, order, used),
            None => {
                self.values.iter().zip(used).filter(|pair| *pair.1).map(|pair| *pair.0).collect()
            }
        }
    }
}

/// The columns in sets that are missing in the same rows: where each set is present, and its members.
pub(crate) fn by_gaps<'a>(
    columns: impl Iterator<Item = &'a [f64]>,
) -> Vec<(Vec<bool>, Vec<usize>)> {
    let mut sets: Vec<(Vec<bool>, Vec<usize>)> = Vec::new();
    for (index, column) in columns.enumerate() {
        let present: Vec<bool> = column.iter().map(|value| !value.is_nan()).collect();
        match sets.iter_mut().find(|set| set.0 == present) {
            Some(set) => set.1.push(index),
            None => sets.push((present, vec![index])),
        }
    }
    sets
}

/// What is left of some values, at unit length, once their mean and their parts along some
/// orthonormal columns are taken out. `None` if that is nothing.
fn residual(mut values: Vec<f64>, basis: &[Vec<f64>]) -> Option<Vec<f64>> {
    // Starting from the first value makes a constant column exactly zero.
    let first = *values.first()?;
    let mean = values.iter().map(|value| value - first).sum::<f64>() / values.len() as f64;
    values.iter_mut().for_each(|value| *value = *value - first - mean);
    let before = dot(&values, &values).sqrt();
    for column in basis {
        let along = dot(&values, column);
        values.iter_mut().zip(column).for_each(|(value, part)| *value -= along * part);
    }
    let length = if basis.is_empty() { before } else { dot(&values, &values).sqrt() };
    values.iter_mut().for_each(|value| *value /= length);
    (length > 1e-9 * before).then_some(values)
}

impl Correlator<'_> {
    /// The correlation of each of `xs` with each of `ys`. It advances the watch once a pair.
    pub fn matrix(
        self,
        xs: &[&[f64]],
        ys: &[&[f64]],
        watch: &dyn Watch,
    ) -> Result<Vec<Vec<Correlation>>> {
        let mut matrix =
            vec![
                vec![Correlation { r: f64::NAN, n: 0, interval: [f64::NAN; 2] }; ys.len()];
                xs.len()
            ];
        let (x_sets, y_sets) = (by_gaps(xs.iter().copied()), by_gaps(ys.iter().copied()));
        let [xs, ys, controls] = [xs, ys, self.controls].map(|columns| {
            let column = |&values| {
                watch
                    .advance(0)
                    .map(|()| Column { values, order: self.ranked.then(|| order(values)) })
            };
            columns.par_iter().map(column).collect::<landql_storage::Result<Vec<_>>>()
        });
        let (xs, ys, controls) = (xs?, ys?, controls?);
        for ((x_present, x_set), (y_present, y_set)) in
            x_sets.iter().flat_map(|x| y_sets.iter().map(move |y| (x, y)))
        {
            let present = |row: usize| {
                x_present[row]
                    && y_present[row]
                    && controls.iter().all(|control| !control.values[row].is_nan())
            };
            let used: Vec<bool> = (0..x_present.len()).map(present).collect();
            let n = used.iter().filter(|&&used| used).count();
            let basis = controls.iter().fold(Vec::new(), |mut basis, control| {
                basis.extend(residual(control.on(&used), &basis));
                basis
            });
            let adjust = |column: &Column| {
                residual(column.on(&used), &basis).filter(|_| n >= basis.len() + 3)
            };
            let bootstrap = self.blocks.and_then(|blocks| {
                Bootstrap::new(blocks.iter().zip(&used).filter(|pair| *pair.1).map(|pair| *pair.0))
            });
            let adjusted: Vec<_> = y_set.par_iter().map(|&y| adjust(&ys[y])).collect();
            let row = |&x: &usize| {
                watch.advance(y_set.len() as u64)?;
                let x = adjust(&xs[x]);
                let pair = |y: &Option<Vec<f64>>| {
                    let both = x.as_ref().zip(y.as_ref());
                    let interval = both
                        .zip(bootstrap.as_ref())
                        .map_or([f64::NAN; 2], |((x, y), bootstrap)| bootstrap.interval(x, y));
                    Correlation {
                        r: both.map_or(f64::NAN, |(x, y)| dot(x, y).clamp(-1.0, 1.0)),
                        n,
                        interval,
                    }
                };
                Ok(adjusted.iter().map(pair).collect::<Vec<_>>())
            };
            for (&x, row) in
                x_set.iter().zip(x_set.par_iter().map(row).collect::<Result<Vec<_>>>()?)
            {
                y_set.iter().zip(row).for_each(|(&y, correlation)| matrix[x][y] = correlation);
            }
        }
        Ok(matrix)
    }
}
