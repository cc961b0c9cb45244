//! The result for a map of an amount per hectare: its mean over the ground, and its total.

use std::collections::BTreeSet;

use landql_core::value::Type::{self, Float, Integer};
use landql_core::variables::names_classes;
use landql_core::{Context, Error, Result, Value};
use landql_learn::stats::stratified::corrected_total;

use super::tally::Tally;
use crate::verbs::ValueRows;
use crate::verbs::study::{FEW_VALUES, is_named_as_amount};

pub(super) const COLUMNS: [(&str, Type); 9] = [
    ("mean", Float),
    ("low", Float),
    ("high", Float),
    ("total", Float),
    ("total_low", Float),
    ("total_high", Float),
    ("mapped_mean", Float),
    ("area_ha", Float),
    ("n", Integer),
];

/// A random sample's mean is this many standard errors from the map's under once in a million.
const IMPLAUSIBLE_Z: f64 = 5.0;

/// With fewer labelled rows than this, that cannot be relied on.
const FEWEST_TESTED: usize = 30;

pub(super) fn estimate(tally: &Tally, context: &Context) -> Result<ValueRows> {
    refuse_codes(tally)?;
    if tally.unmapped.rows > 0 {
        tally.note_unmapped(&tally.unmapped, context);
    }
    let strata = tally.sampled_strata(2, context)?;
    refuse_unlike_the_map(tally)?;

    let area: f64 = tally.strata.iter().map(|stratum| stratum.area).sum();
    let mapped_total: f64 = tally.strata.iter().map(|stratum| stratum.mapped_total).sum();
    let mut total = corrected_total(&strata, mapped_total);
    if total.low.is_nan() {
        context.note("two labelled rows are too few for an interval");
    }

    // An amount that neither the map nor the sample ever has below zero is taken to be a stock.
    let is_stock = tally.strata.iter().all(|stratum| !stratum.has_negative);
    if is_stock && total.low < 0.0 && total.estimate >= 0.0 {
        total.low = 0.0;
    }

    let mut row = Vec::new();
    for interval in [total.divided_by(area), total] {
        row.extend([interval.estimate, interval.low, interval.high].map(Value::from));
    }
    row.extend([(mapped_total / area).into(), area.into(), (tally.labelled.len() as i64).into()]);
    Ok(vec![row])
}

/// Fails if both columns have whole numbers that may as well be the codes of classes.
fn refuse_codes(tally: &Tally) -> Result<()> {
    let columns = tally.columns;
    let both = [&columns.truth, &columns.mapped];
    let rows = || tally.labelled.iter().map(|row| row.observation);
    let has_fractions = rows().any(|row| row.truth.fract() != 0.0 || row.mapped.fract() != 0.0);
    if columns.is_task_stated || has_fractions || both.into_iter().any(is_named_as_amount) {
        return Ok(());
    }

    let count = tally.labelled.len();
    let distinct = rows().map(|row| row.truth as i64).collect::<BTreeSet<_>>().len();
    let has_few_values = distinct <= FEW_VALUES && count >= 2 * distinct;
    // A map of an amount is seldom exactly right, and a map of classes mostly is.
    let mostly_agrees = 2 * rows().filter(|row| row.truth == row.mapped).count() > count;
    if has_few_values || mostly_agrees || both.iter().any(|series| names_classes(&series.name)) {
        let message = format!(
            "{} has whole numbers, which may be classes and not amounts, \
            so it needs the option task",
            columns.truth.name
        );
        return Err(Error::invalid(message)
            .help("say which, with OPTIONS (task = 'classify') or OPTIONS (task = 'regress')")
            .at(columns.truth.expr.span));
    }
    Ok(())
}

/// Fails if the map's own values show that the sample favours some of them, as one does that was
/// stratified by something that the statement does not name.
fn refuse_unlike_the_map(tally: &Tally) -> Result<()> {
    let mut excess = 0.0;
    let mut variance = 0.0;
    let mut tested = 0;
    for (sums, sample) in tally.strata.iter().zip(tally.samples()) {
        // A few rows that carry the rest of a stratum's area say nothing of how its values spread.
        if sample.is_empty() || sums.rows < 2 * sample.len() {
            continue;
        }
        let mean = sums.mapped_sum / sums.rows as f64;
        let map_variance = sums.mapped_squares / sums.rows as f64 - mean * mean;
        let count = sample.len() as f64;
        let sample_mean = sample.iter().map(|row| row.mapped).sum::<f64>() / count;
        let squares: f64 = sample.iter().map(|row| (row.mapped - sample_mean).powi(2)).sum();

        // The sample's own spread allows for a rare extreme value that chance has put in it, and
        // the last term for rounding in a map that is constant.
        excess += count * (sample_mean - mean);
        variance += squares.max(count * map_variance) + (1e-6 * count * mean).powi(2);
        tested += sample.len();
    }

    if tested >= FEWEST_TESTED && excess.abs() > IMPLAUSIBLE_Z * variance.sqrt() {
        let message = format!(
            "{} is far {} in the labelled rows than in the map, so they are no simple random sample",
            tally.columns.mapped.name,
            if excess > 0.0 { "higher" } else { "lower" }
        );
        return Err(Error::invalid(message).help(
            "if they were drawn BY a column, name it with OPTIONS (strata = column); \
            if not, label rows that SAMPLE draws",
        ));
    }
    Ok(())
}
