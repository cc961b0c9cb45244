//! The scores of out-of-fold predictions, and their intervals, from running sums.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

use super::confusion::Confusion;
use super::score_sums::TargetSums;
use crate::models::data::TargetKind;
use crate::stats::{Correlation, Moments, jackknife, mean_and_deviation};

/// One target's scores. Any that cannot be had is NaN.
pub struct Score {
    /// The rows that have a measurement.
    pub n: usize,
    /// R², or for classes the accuracy.
    pub skill: f64,
    /// Its 95% interval, where the units are few.
    pub skill_interval: [f64; 2],
    pub rmse: f64,
    /// The mean absolute error.
    pub mae: f64,
    /// The mean of the predictions less the measurements.
    pub bias: f64,
    /// Between predictions and measurements, with any controls taken out of both.
    pub correlation: Correlation,
    /// The share of measurements that their intervals hold.
    pub coverage: f64,
    pub f1_macro: f64,
    /// The share of the commonest class.
    pub baseline: f64,
    /// The classes that lie in only one unit, so that no fit which was tested on them had seen
    /// them.
    pub lone_classes: Vec<usize>,
    /// Empty for amounts.
    pub confusion: Confusion,
}

/// The running sums from which the scores of some targets are made.
#[derive(Archive, Serialize, Deserialize)]
pub struct ScoreSums {
    /// For each target, over the rows that are in a fold, and over any that are held out.
    pub(super) in_folds: Vec<TargetSums>,
    pub(super) held_out: Vec<TargetSums>,
    /// For each target and unit, where the units are few. The jackknife needs these.
    pub(super) by_unit: BTreeMap<(usize, u64), TargetSums>,
}

impl ScoreSums {
    pub(super) fn new(kinds: &[TargetKind]) -> Self {
        let empty = || kinds.iter().copied().map(TargetSums::new).collect();
        Self { in_folds: empty(), held_out: empty(), by_unit: BTreeMap::new() }
    }

    /// Adds the rows of another piece or shard.
    pub fn merge(&mut self, other: Self) {
        for (sums, other) in self.in_folds.iter_mut().zip(&other.in_folds) {
            sums.merge(other);
        }
        for (sums, other) in self.held_out.iter_mut().zip(&other.held_out) {
            sums.merge(other);
        }
        for (key, other) in other.by_unit {
            match self.by_unit.entry(key) {
                Entry::Occupied(entry) => entry.into_mut().merge(&other),
                Entry::Vacant(entry) => _ = entry.insert(other),
            }
        }
    }

    /// Each target's scores over the folds, and over any held-out rows.
    pub fn scores(self, seed: u64) -> [Vec<Score>; 2] {
        let score_in_folds = |(target, sums): (usize, TargetSums)| {
            let units = self.by_unit.range((target, 0)..=(target, u64::MAX));
            let units: Vec<&TargetSums> = units.map(|(_, unit)| unit).collect();
            Score::new(sums, &units, seed)
        };
        [
            self.in_folds.into_par_iter().enumerate().map(score_in_folds).collect(),
            self.held_out.into_par_iter().map(|sums| Score::new(sums, &[], seed)).collect(),
        ]
    }
}

impl Score {
    /// `units` has the sums of each unit, where those are few.
    fn new(sums: TargetSums, units: &[&TargetSums], seed: u64) -> Self {
        let classes = sums.confusion.classes();
        let commonest =
            classes.values().map(|class| class.measured as f64).fold(f64::NAN, f64::max);
        let (f1_macro, _) = mean_and_deviation(classes.values().map(|class| class.f1()));

        let skill = sums.skill();
        let skill_interval = skill_interval(&sums, units);
        let moments: Vec<Moments> = sums.moments_by_unit.into_values().collect();
        Self {
            n: sums.n as usize,
            skill,
            skill_interval,
            rmse: (sums.squared_error / sums.n).sqrt(),
            mae: sums.absolute_error / sums.n,
            bias: sums.signed_error / sums.n,
            correlation: Correlation::matrix(&moments, 1, 1, Some(seed))[0][0],
            coverage: sums.covered / sums.n,
            f1_macro,
            baseline: commonest / sums.n,
            lone_classes: lone_classes(units),
            confusion: sums.confusion,
        }
    }
}

/// The classes that just one of the units was measured to have.
fn lone_classes(units: &[&TargetSums]) -> Vec<usize> {
    let mut units_with: BTreeMap<usize, usize> = BTreeMap::new();
    for (class, counts) in units.iter().flat_map(|unit| unit.confusion.classes()) {
        *units_with.entry(class).or_default() += usize::from(counts.measured > 0);
    }
    units_with.into_iter().filter(|&(_, units)| units == 1).map(|(class, _)| class).collect()
}

/// The jackknife interval of R² or the accuracy, given the units that `total` is made of.
fn skill_interval(total: &TargetSums, units: &[&TargetSums]) -> [f64; 2] {
    let skill_without = |left_out: usize| {
        let mut others = units[..left_out].iter().chain(&units[left_out + 1..]);
        let Some(&first) = others.next() else { return f64::NAN };
        let mut rest = first.clone();
        for unit in others {
            rest.merge(unit);
        }
        rest.skill()
    };
    let leave_one_out: Vec<f64> = (0..units.len()).map(skill_without).collect();
    if total.is_of_classes() {
        return jackknife::wilson_interval(total.skill(), &leave_one_out, total.n);
    }

    // 1 − R² is a ratio of variances, whose logarithm is nearer to normal.
    let log_unexplained = |r2: f64| (1.0 - r2).ln();
    let leave_one_out: Vec<f64> = leave_one_out.into_iter().map(log_unexplained).collect();
    let [low, high] = jackknife::interval(log_unexplained(total.r2()), &leave_one_out);
    [1.0 - high.exp(), 1.0 - low.exp()]
}
