//! Split conformal prediction intervals: the prediction, less and plus a quantile of the absolute
//! out-of-fold errors.
//!
//! The textbook method takes rows to be exchangeable, but the rows of a spatial unit err alike. So
//! those of a large unit are weighted down, and the quantile is raised where the units are few.

use ahash::AHashMap;

use crate::models::estimators::RowError;

/// The share of measurements that an interval is meant to hold.
const COVERAGE: f64 = 0.9;

/// A unit counts for at most one part in this many of all the errors. Its rows err alike, so a
/// large one is no more evidence of what the next unit will bring than a small one.
const FULL_WEIGHT_UNITS: f64 = 50.0;

/// Half the width of the interval; NaN if the errors are too few.
pub(super) fn conformal_radius(mut errors: Vec<RowError>) -> f64 {
    let count = errors.len() as f64;
    let mut rows_in_unit: AHashMap<u64, f64> = AHashMap::new();
    for row in &errors {
        *rows_in_unit.entry(row.unit).or_default() += 1.0;
    }

    // Few rows, or few units, may not have shown the worst yet, so the quantile is higher for them.
    // The first is the usual finite-sample correction, (1 − α)(n + 1) / n.
    let level_for_rows = COVERAGE * (count + 1.0) / count;
    let level_for_units = COVERAGE + (1.0 - COVERAGE) * 8.0 / (rows_in_unit.len() as f64 + 8.0);
    if level_for_rows > 1.0 {
        return f64::NAN;
    }

    errors.sort_by(|a, b| a.error.total_cmp(&b.error));
    let max_unit_weight = (count / FULL_WEIGHT_UNITS).max(1.0);
    let weights: Vec<f64> =
        errors.iter().map(|row| (max_unit_weight / rows_in_unit[&row.unit]).min(1.0)).collect();

    // The weighted quantile is the first error at which enough of the weight has been passed.
    let wanted = level_for_rows.max(level_for_units) * weights.iter().sum::<f64>();
    let mut covered = 0.0;
    for (row, weight) in errors.iter().zip(weights) {
        covered += weight;
        if covered >= wanted - 1e-9 {
            return row.error;
        }
    }
    f64::NAN
}
