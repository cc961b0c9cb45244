//! How predictions compare with measurements, summed a piece of the rows at a time.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use landql_core::Result;
use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

use super::target::spans;
use super::{Data, Experiment, Fit, Kind, reduce};
use crate::stats::{Correlation, Moments, jackknife, mean_and_deviation, spread, sum};

/// One target's scores. Any that cannot be had is NaN.
pub struct Score {
    pub n: usize,
    /// R², or for classes the accuracy.
    pub skill: f64,
    /// Its 95% interval, where the units are few.
    pub skill_interval: [f64; 2],
    pub rmse: f64,
    pub correlation: Correlation,
    pub coverage: f64,
    pub f1_macro: f64,
    /// The share of the commonest class.
    pub baseline: f64,
    /// The classes that lie in only one unit, so that no fit which was tested on them had seen them.
    pub lone_classes: Vec<usize>,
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
    /// For each pool of units, the sums of predicted, measured and the controls.
    pools: BTreeMap<u64, Moments>,
}

/// What the scores of some targets are made from.
#[derive(Archive, Serialize, Deserialize)]
pub struct Tallies {
    /// Each target's tally over the folds, and over any held-out rows.
    scopes: [Vec<Tally>; 2],
    /// Where the folds have few units, the tally of each target in each.
    by_unit: BTreeMap<(usize, u64), Tally>,
}

impl Tallies {
    fn new(kinds: &[Kind]) -> Self {
        let none = || kinds.iter().copied().map(Tally::new).collect();
        Self { scopes: [none(), none()], by_unit: BTreeMap::new() }
    }

    pub fn merge(&mut self, other: Self) {
        let pairs = self.scopes.iter_mut().flatten().zip(other.scopes.into_iter().flatten());
        for (all, more) in pairs {
            all.merge(more);
        }
        for (key, more) in other.by_unit {
            match self.by_unit.entry(key) {
                Entry::Occupied(all) => all.into_mut().merge(more),
                Entry::Vacant(free) => _ = free.insert(more),
            }
        }
    }

    pub fn scores(self, seed: u64) -> [Vec<Score>; 2] {
        let [in_folds, held_out] = self.scopes;
        let score_in_folds = |(target, tally): (usize, Tally)| {
            let own = self.by_unit.range((target, 0)..=(target, u64::MAX));
            let units: Vec<&Tally> = own.map(|(_, unit)| unit).collect();
            tally.score(&units, seed)
        };
        [
            in_folds.into_par_iter().enumerate().map(score_in_folds).collect(),
            held_out.into_par_iter().map(|tally| tally.score(&[], seed)).collect(),
        ]
    }
}

/// R² of a target's predicted parts; NaN if the values that are present are constant.
pub fn r2(kind: Kind, parts: impl Iterator<Item = impl AsRef<[f64]>>, values: &[f64]) -> f64 {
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

    fn skill(&self) -> f64 {
        if self.classes.is_empty() { self.r2() } else { 1.0 - self.errors / self.n }
    }

    /// The interval of its skill, given the tallies of the units that it is made of.
    fn skill_interval(&self, units: &[&Tally]) -> [f64; 2] {
        let without = |left_out: usize| {
            let others = units.iter().enumerate().filter(|&(unit, _)| unit != left_out);
            let rest = others.map(|(_, &tally)| tally.clone()).reduce(|mut all, more| {
                all.merge(more);
                all
            });
            rest.map_or(f64::NAN, |rest| rest.skill())
        };
        let without_each: Vec<f64> = (0..units.len()).map(without).collect();
        if !self.classes.is_empty() {
            return jackknife::interval_of_share(self.skill(), &without_each, self.n);
        }

        // The unexplained share is a ratio of variances, whose logarithm is nearer to normal.
        let unexplained = |r2: f64| (1.0 - r2).ln();
        let without_each: Vec<f64> = without_each.into_iter().map(unexplained).collect();
        let [least, most] = jackknife::interval(unexplained(self.r2()), &without_each);
        [1.0 - most.exp(), 1.0 - least.exp()]
    }

    /// `units` has the tally of each unit, where those are few.
    fn score(self, units: &[&Tally], seed: u64) -> Score {
        let units_with =
            |class: usize| units.iter().filter(|unit| unit.classes[class][0] > 0.0).count();
        let seen = self.classes.iter().filter(|[have, given, _]| have + given > 0.0);
        let f1 = seen.map(|[have, given, both]| 2.0 * both / (have + given));
        Score {
            n: self.n as usize,
            skill: self.skill(),
            skill_interval: self.skill_interval(units),
            lone_classes: (0..self.classes.len()).filter(|&class| units_with(class) == 1).collect(),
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

/// Some rows of a piece that are in one fold, in the order of their pools of units.
struct FoldRows<'a> {
    data: &'a Data,
    fold: usize,
    rows: &'a [usize],
    /// Empty unless the scores are wanted in full.
    pools: &'a [u64],
}

impl Experiment<'_> {
    /// Each target's scores over the folds, and over any held-out rows, with each row predicted by
    /// its own fold's fit. `in_full` adds the correlations and the intervals.
    pub fn scores(&self, fits: &[Fit], in_full: bool) -> Result<[Vec<Score>; 2]> {
        Ok(self.tallies(fits, in_full)?.scores(self.seed))
    }

    /// What those are made from.
    pub fn tallies(&self, fits: &[Fit], in_full: bool) -> Result<Tallies> {
        let kinds = self.kinds;
        let first = self.rows.gather(&[0], None)?;
        let origins = Vec::from_iter(
            first.columns.iter().map(|values| if values[0].is_nan() { 0.0 } else { values[0] }),
        );
        let of_piece = |piece: usize| {
            let data = self.rows.read(piece)?;
            let start = self.rows.starts()[piece];
            let mut tallies = Tallies::new(kinds);
            let fold = |row: usize| usize::from(self.folds.of_row[start + row]);
            let pool = |row: usize| in_full.then(|| self.folds.unit(start + row));
            let mut rows = Vec::from_iter((0..data.rows).filter(|&row| fold(row) < fits.len()));
            rows.sort_by_key(|&row| (fold(row), pool(row)));
            for rows in rows.chunk_by(|&a, &b| fold(a) == fold(b)).flat_map(|rows| rows.chunks(512))
            {
                self.context.advance(0)?;
                let fold = fold(rows[0]);
                let pools = Vec::from_iter(rows.iter().filter_map(|&row| pool(row)));
                let some = FoldRows { data: &data, fold, rows, pools: &pools };
                self.tally(&fits[fold], some, &origins, &mut tallies)?;
            }
            Ok(tallies)
        };
        let mut totals = Tallies::new(kinds);
        let pieces = self.rows.starts().len() - 1;
        self.context.begin("Scoring", pieces as u64);
        reduce(pieces, usize::MAX, self.context, of_piece, |more| {
            totals.merge(more);
            Ok(())
        })?;
        Ok(totals)
    }

    /// Adds some rows of one fold.
    fn tally(
        &self,
        fit: &Fit,
        some: FoldRows,
        origins: &[f64],
        tallies: &mut Tallies,
    ) -> Result<()> {
        let FoldRows { data, fold, rows, pools } = some;
        let is_held_out = fold == self.folds.count;
        let Tallies { scopes, by_unit } = tallies;
        let tallies = &mut scopes[usize::from(is_held_out)];
        let (kinds, all) = (self.kinds, data.embeddings());
        let parts = fit.model.predict(kinds, all.like(&all.pick(rows)))?;
        let controls =
            Vec::from_iter((kinds.len()..data.columns.len()).map(|column| data.pick(column, rows)));
        for (target, (tally, span)) in tallies.iter_mut().zip(spans(kinds)).enumerate() {
            let own = parts.chunks(parts.len() / rows.len()).map(|row| &row[span.clone()]);
            let values = data.pick(target, rows);
            let radius = fit.calibrations[target].radius();
            let estimates = tally.add(kinds[target], own.clone(), &values, radius);

            if self.folds.has_few_units && !is_held_out {
                let mut start = 0;
                for run in pools.chunk_by(u64::eq) {
                    let unit = by_unit.entry((target, run[0]));
                    let unit = unit.or_insert_with(|| Tally::new(kinds[target]));
                    let parts = own.clone().skip(start).take(run.len());
                    unit.add(kinds[target], parts, &values[start..][..run.len()], radius);
                    start += run.len();
                }
            }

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
