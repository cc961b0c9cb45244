//! How predictions compare with measurements, summed a piece of the rows at a time.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

use super::target::spans;
use super::{Data, Experiment, Fit, Kind, reduce};
use crate::Result;
use crate::stats::{Correlation, Moments, mean_and_deviation, spread, sum};

/// One target's scores. Any that cannot be had is NaN.
pub(crate) struct Score {
    pub n: usize,
    /// R², or for classes the accuracy.
    pub skill: f64,
    pub rmse: f64,
    pub correlation: Correlation,
    pub coverage: f64,
    pub f1_macro: f64,
    /// The share of the commonest class.
    pub baseline: f64,
}

/// What one target's scores are made from.
#[derive(Clone, Archive, Serialize, Deserialize)]
struct Tally {
    n: f64,
    /// For each part, a count, mean and sum of squared deviations.
    spreads: Vec<[f64; 3]>,
    part_errors: f64,
    errors: f64,
    covered: f64,
    /// For each class, the rows that have it, that were given it, and both.
    classes: Vec<[f64; 3]>,
    /// For each pool of blocks, the sums of predicted, measured and the controls.
    pools: BTreeMap<u64, Moments>,
}

/// Each target's tally over the folds, and over any held-out rows.
#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct Tallies([Vec<Tally>; 2]);

impl Tallies {
    pub fn merge(&mut self, other: Self) {
        let pairs = self.0.iter_mut().flatten().zip(other.0.into_iter().flatten());
        pairs.for_each(|(all, more)| all.merge(more));
    }

    pub fn scores(self, seed: u64) -> [Vec<Score>; 2] {
        self.0.map(|tallies| tallies.into_par_iter().map(|tally| tally.score(seed)).collect())
    }
}

/// R² of a target's predicted parts; NaN if the values that are present are constant.
pub(crate) fn r2(
    kind: Kind,
    parts: impl Iterator<Item = impl AsRef<[f64]>>,
    values: &[f64],
) -> f64 {
    let mut tally = Tally::new(kind);
    tally.add(kind, parts, values, f64::NAN);
    tally.r2()
}

impl Tally {
    fn new(kind: Kind) -> Self {
        let (spreads, classes) =
            if kind.is_classes() { (0, kind.parts()) } else { (kind.parts(), 0) };
        Self {
            n: 0.0,
            spreads: vec![[0.0; 3]; spreads],
            part_errors: 0.0,
            errors: 0.0,
            covered: 0.0,
            classes: vec![[0.0; 3]; classes],
            pools: BTreeMap::new(),
        }
    }

    /// Adds some rows, and returns their estimates.
    fn add(
        &mut self,
        kind: Kind,
        parts: impl Iterator<Item = impl AsRef<[f64]>>,
        values: &[f64],
        radius: f64,
    ) -> Vec<f64> {
        let parts = Vec::from_iter(parts);
        let estimates =
            Vec::from_iter(parts.iter().map(|parts| kind.estimate(parts.as_ref(), radius).value));
        let measured = || estimates.iter().zip(values).filter(|pair| !pair.1.is_nan());
        let mut errors = Vec::from_iter(
            estimates.iter().zip(values).map(|(&estimate, &value)| kind.apart(estimate, value)),
        );
        if sum(values, |value| value).is_nan() {
            errors = measured().map(|(&estimate, &value)| kind.apart(estimate, value)).collect();
        }
        if errors.is_empty() {
            return estimates;
        }
        let (n, squares) = (errors.len() as f64, sum(&errors, |error| error * error));
        if kind.is_classes() {
            for (&estimate, &value) in measured() {
                self.classes[value as usize][0] += 1.0;
                self.classes[estimate as usize][1] += 1.0;
                self.classes[estimate as usize][2] += f64::from(estimate == value);
            }
        }
        for (part, total) in self.spreads.iter_mut().enumerate() {
            let own = kind.column(values, part);
            let (mean, deviation) = spread(&own);
            pool(total, [n, mean, n * deviation * deviation]);
            let pairs = parts.iter().zip(own.iter()).filter(|pair| !pair.1.is_nan());
            self.part_errors += if kind == Kind::Amount {
                squares
            } else {
                pairs.map(|(all, own)| (all.as_ref()[part] - own).powi(2)).sum()
            };
        }
        self.covered += if radius.is_nan() {
            f64::NAN
        } else {
            sum(&errors, |error| f64::from(error <= radius))
        };
        (self.n, self.errors) = (self.n + n, self.errors + squares);
        estimates
    }

    fn merge(&mut self, other: Self) {
        self.n += other.n;
        self.part_errors += other.part_errors;
        self.errors += other.errors;
        self.covered += other.covered;
        self.spreads.iter_mut().zip(other.spreads).for_each(|(spread, more)| pool(spread, more));
        self.classes
            .as_flattened_mut()
            .iter_mut()
            .zip(other.classes.as_flattened())
            .for_each(|(count, more)| *count += more);
        for (pool, sums) in other.pools {
            // Resampling needs all the pools to have one origin.
            let origin = self.pools.values().next().unwrap_or(&sums).origin.clone();
            self.pools.entry(pool).or_insert_with(|| Moments::new(origin)).merge(&sums);
        }
    }

    fn r2(&self) -> f64 {
        let squares: f64 = self.spreads.iter().map(|spread| spread[2]).sum();
        if squares > 0.0 { 1.0 - self.part_errors / squares } else { f64::NAN }
    }

    fn score(self, seed: u64) -> Score {
        let seen = self.classes.iter().filter(|[have, given, _]| have + given > 0.0);
        let f1 = seen.map(|[have, given, both]| 2.0 * both / (have + given));
        Score {
            n: self.n as usize,
            skill: if self.classes.is_empty() { self.r2() } else { 1.0 - self.errors / self.n },
            rmse: (self.errors / self.n).sqrt(),
            coverage: self.covered / self.n,
            f1_macro: mean_and_deviation(f1).0,
            baseline: self.classes.iter().map(|class| class[0]).fold(f64::NAN, f64::max) / self.n,
            correlation: Correlation::matrix(
                &Vec::from_iter(self.pools.into_values()),
                1,
                1,
                Some(seed),
            )[0][0],
        }
    }
}

/// Joins the count, mean and sum of squared deviations of two sets of values.
fn pool([count, mean, squares]: &mut [f64; 3], [more, other, own]: [f64; 3]) {
    if more > 0.0 {
        let (share, gap) = (more / (*count + more), other - *mean);
        *squares += own + gap * gap * *count * share;
        (*count, *mean) = (*count + more, *mean + gap * share);
    }
}

impl Experiment<'_> {
    /// Each target's scores over the folds, and over any held-out rows, with each row predicted by
    /// its own fold's fit. Given the pool of blocks that each row is in, they include correlations.
    pub fn scores(&self, fits: &[Fit], pools: Option<&[u64]>) -> Result<[Vec<Score>; 2]> {
        Ok(self.tallies(fits, pools)?.scores(self.seed))
    }

    /// What those are made from.
    pub fn tallies(&self, fits: &[Fit], pools: Option<&[u64]>) -> Result<Tallies> {
        let kinds = self.kinds;
        let first = self.rows.gather(&[0], None)?;
        let origins = Vec::from_iter(
            first.columns.iter().map(|values| if values[0].is_nan() { 0.0 } else { values[0] }),
        );
        let none = || [(); 2].map(|()| Vec::from_iter(kinds.iter().copied().map(Tally::new)));
        let of_piece = |piece: usize| {
            let data = self.rows.read(piece)?;
            let start = self.rows.starts()[piece];
            let mut tallies = none();
            let fold = |row: usize| usize::from(self.folds.of_row[start + row]);
            let pool = |row: usize| pools.map(|pools| pools[start + row]);
            let mut rows = Vec::from_iter((0..data.rows).filter(|&row| fold(row) < fits.len()));
            rows.sort_by_key(|&row| (fold(row), pool(row)));
            for rows in rows.chunk_by(|&a, &b| fold(a) == fold(b)).flat_map(|rows| rows.chunks(512))
            {
                self.watch.advance(0)?;
                let fold = fold(rows[0]);
                let pools = Vec::from_iter(rows.iter().filter_map(|&row| pool(row)));
                let tallies = &mut tallies[usize::from(fold == self.folds.count)];
                self.tally(&fits[fold], &data, rows, &pools, &origins, tallies)?;
            }
            Ok(Tallies(tallies))
        };
        let mut totals = Tallies(none());
        let pieces = self.rows.starts().len() - 1;
        self.watch.begin("Scoring", pieces as u64);
        reduce(pieces, usize::MAX, self.watch, of_piece, |more| {
            totals.merge(more);
            Ok(())
        })?;
        Ok(totals)
    }

    /// Adds some rows of one fold, which are in the order of their pools.
    fn tally(
        &self,
        fit: &Fit,
        data: &Data,
        rows: &[usize],
        pools: &[u64],
        origins: &[f64],
        tallies: &mut [Tally],
    ) -> Result<()> {
        let (kinds, all) = (self.kinds, data.embeddings());
        let parts = fit.model.predict(kinds, all.like(&all.pick(rows)))?;
        let controls =
            Vec::from_iter((kinds.len()..data.columns.len()).map(|column| data.pick(column, rows)));
        for (target, (tally, span)) in tallies.iter_mut().zip(spans(kinds)).enumerate() {
            let own = parts.chunks(parts.len() / rows.len()).map(|row| &row[span.clone()]);
            let values = data.pick(target, rows);
            let estimates = tally.add(kinds[target], own, &values, fit.radii[target]);
            if kinds[target] != Kind::Amount {
                continue;
            }
            let columns = Vec::from_iter([&estimates, &values].into_iter().chain(&controls));
            let origin = [&[origins[target]; 2], &origins[kinds.len()..]].concat();
            let gaps = columns[1..].iter().any(|column| sum(column, |value| value).is_nan());
            let mut start = 0;
            for run in pools.chunk_by(u64::eq) {
                let mut own = Vec::from_iter(
                    columns.iter().map(|column| Cow::from(&column[start..start + run.len()])),
                );
                start += run.len();
                if gaps {
                    let whole = Vec::from_iter(
                        (0..run.len())
                            .filter(|&row| own[1..].iter().all(|column| !column[row].is_nan())),
                    );
                    own = own
                        .iter()
                        .map(|column| whole.iter().map(|&row| column[row]).collect())
                        .collect();
                }
                if !own[0].is_empty() {
                    let sums =
                        tally.pools.entry(run[0]).or_insert_with(|| Moments::new(origin.clone()));
                    sums.add_columns(own[0].len(), |column, some, out| {
                        out.copy_from_slice(&own[column][some])
                    });
                }
            }
        }
        Ok(())
    }
}
