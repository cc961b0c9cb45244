//! The result for a map of classes: each one's area, and its user's and producer's accuracy.

use landql_core::value::Type::{self, Float, Integer, Text};
use landql_core::words::{counted, excerpt, list};
use landql_core::{Context, Result, Value};
use landql_learn::stats::stratified::{Interval, accuracy, estimate_class};

use super::labels::Legend;
use super::tally::Tally;
use crate::verbs::ValueRows;
use crate::verbs::sampling::Label;

pub(super) fn result_columns(class_type: Type) -> Vec<(&'static str, Type)> {
    vec![
        ("class", class_type),
        ("area_ha", Float),
        ("low", Float),
        ("high", Float),
        ("users_accuracy", Float),
        ("users_low", Float),
        ("users_high", Float),
        ("producers_accuracy", Float),
        ("producers_low", Float),
        ("producers_high", Float),
        ("mapped_ha", Float),
        ("n", Integer),
    ]
}

pub(super) fn estimate(tally: &Tally, class_type: Type, context: &Context) -> Result<ValueRows> {
    let legend = Legend::new(tally, context)?;
    let mut strata = tally.sampled_strata(1, context)?;
    for row in strata.iter_mut().flat_map(|stratum| &mut stratum.sample) {
        row.truth = legend.class_of_truth[row.truth as usize] as f64;
    }

    let numbered = legend.classes.iter().enumerate();
    let mut classes: Vec<(&Label, usize)> =
        numbered.filter_map(|(class, label)| Some((label.as_ref()?, class))).collect();
    classes.sort();

    let mut rows = Vec::new();
    let mut widened = Vec::new();
    context.begin("Estimating", classes.len() as u64);
    for (label, class) in classes {
        context.advance(1)?;
        let found = estimate_class(&strata, class as f64);
        if found.is_widened {
            widened.push(label.value().literal());
        }

        let mut row = vec![class_value(label, class_type)];
        for interval in [found.area, found.users_accuracy, found.producers_accuracy] {
            row.extend([interval.estimate, interval.low, interval.high].map(Value::from));
        }
        let sampled = tally.labelled.iter().filter(|row| row.observation.mapped == class as f64);
        row.push(tally.mapped_areas.get(class).copied().unwrap_or(0.0).into());
        row.push((sampled.count() as i64).into());
        rows.push(row);
    }

    let Interval { estimate, low, high } = accuracy(&strata, |row| !row.mapped.is_nan());
    context.note(format!(
        "the overall accuracy is {estimate:.3} (95% interval {low:.3} to {high:.3}), from {}",
        counted(tally.labelled.len(), "labelled row")
    ));
    if !widened.is_empty() {
        context.note(format!(
            "the sample has no omission or no commission of {}, so the area's interval is widened \
            for errors that it may have missed",
            excerpt(&list(&widened, "and"), 200)
        ));
    }
    Ok(rows)
}

fn class_value(label: &Label, class_type: Type) -> Value {
    match (label, class_type) {
        (_, Text) => label.value().to_string().into(),
        (&Label::Boolean(flag), Integer) => i64::from(flag).into(),
        _ => label.value(),
    }
}
