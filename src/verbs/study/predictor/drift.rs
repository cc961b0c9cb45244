//! How far a fit's predictions move in years that it did not see, and what that does to them.

use std::collections::BTreeMap;

use landql_learn::models::{Estimate, Kind};
use rkyv::{Archive, Deserialize, Serialize};

/// The standard deviations that a 90% interval spans on each side.
const NORMAL_RADIUS: f64 = 1.645;

/// For a target's index and a year, the mean square of the shifts in its predictions. For classes
/// that is the share of the predictions that change.
#[derive(Clone, Default, Archive, Serialize, Deserialize)]
pub(in crate::verbs) struct Drift(BTreeMap<(usize, i32), f64>);

impl Drift {
    pub(super) fn is_known(&self, target: usize, year: i32) -> bool {
        self.0.contains_key(&(target, year))
    }

    /// Records a mean square, unless one is known already.
    pub(super) fn record(&mut self, target: usize, year: i32, mean_square: f64) {
        self.0.entry((target, year)).or_insert(mean_square);
    }

    /// An estimate in a year that the fit did not see. A year that is unknown, or was not measured,
    /// is taken to be like the worst that was. `None` if none was.
    pub(super) fn allow_for(
        &self,
        mut estimate: Estimate,
        kind: Kind,
        target: usize,
        year: Option<i32>,
    ) -> Option<Estimate> {
        let measured = year.and_then(|year| self.0.get(&(target, year)).copied());
        let mean_square = measured.or_else(|| {
            let years = self.0.range((target, i32::MIN)..=(target, i32::MAX));
            years.map(|(_, &mean_square)| mean_square).reduce(f64::max)
        })?;

        if let Kind::Classes(count) = kind {
            // A prediction that changes with the year is no better than a guess.
            let above_chance = estimate.probability - 1.0 / f64::from(count);
            estimate.probability -= mean_square * above_chance;
        } else {
            estimate.radius = estimate.radius.hypot(NORMAL_RADIUS * mean_square.sqrt());
        }
        Some(estimate)
    }
}
