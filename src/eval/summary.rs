//! Sums up trials in three tables: scores by group, scores by criterion, and correlations.

use std::collections::{BTreeMap, BTreeSet};

use landql_core::value::Type::{self, Float, Integer, Text};
use landql_core::words::counted;
use landql_core::{Context, Result, Value};
use landql_engine::exec::Computed;
use landql_learn::stats::pearson;

use super::Outcome;
use super::trial::Trial;
use super::verdict::{CRITERIA, Scores, weighted};
use crate::Results;

/// A way to group trials: its name, and the group of a trial that has one.
type Grouping = (&'static str, fn(&Trial) -> Option<&str>);
const GROUPINGS: [Grouping; 5] = [
    ("all", |_| Some("all")),
    ("system", |trial| Some(&trial.system)),
    ("judge", |trial| trial.judge.as_deref()),
    ("writer", |trial| trial.writer.as_deref().filter(|_| !trial.stock_question)),
    ("intent", |trial| Some(&trial.intent)),
];

pub(super) fn outcome(trials: &[Trial], context: &Context) -> Result<Outcome> {
    note_mishaps(trials, context);
    let scored: Vec<_> = trials.iter().filter_map(|trial| trial.scores).collect();
    let table = |columns: &[(&str, Type)], rows, context| {
        Results::committed(&Computed::rows("Summary", columns, rows), context)
    };

    let mut columns =
        vec![("by", Text), ("name", Text), ("trials", Integer), ("score", Float), ("sd", Float)];
    columns.extend(["scored", "unreadable", "failed", "numbers"].map(|name| (name, Integer)));
    columns.extend([("supported", Float), ("passed", Float)]);
    columns.extend(CRITERIA.iter().map(|criterion| (criterion.name, Float)));
    let criterion_columns =
        [("criterion", Text), ("weight", Float), ("score", Float), ("sd", Float), ("n", Integer)];
    let correlation_columns =
        [("between", Text), ("x", Text), ("y", Text), ("r", Float), ("n", Integer)];

    // Only the last table carries the notes, so that they are printed once.
    let silent = context.aside();
    Ok(Outcome {
        scores: table(&columns, groups(trials), &silent)?,
        criteria: table(&criterion_columns, criteria(&scored), &silent)?,
        correlations: table(&correlation_columns, correlations(trials, &scored), context)?,
    })
}

fn note_mishaps(trials: &[Trial], context: &Context) {
    let count = |test: fn(&Trial) -> bool| trials.iter().filter(|trial| test(trial)).count();
    for (count, what) in [
        (count(is_unreadable), "with a verdict that could not be read, and so no score"),
        (
            count(|trial| trial.answer.is_none()),
            "with an answer that was cut off, empty or malformed, and so no verdict",
        ),
        (count(|trial| trial.judge.is_none()), "with no other model to judge, and so no score"),
        (
            count(|trial| trial.stock_question && trial.writer.is_some()),
            "with a stock question, as the writer gave none about the place",
        ),
    ] {
        if count > 0 {
            context.note(format!("{} {what}", counted(count, "trial")));
        }
    }
}

fn is_unreadable(trial: &Trial) -> bool {
    trial.verdict.is_some() && trial.scores.is_none()
}

fn whole(count: usize) -> Value {
    (count as i64).into()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The sample standard deviation.
fn deviation(values: &[f64]) -> f64 {
    let centre = mean(values);
    let squares = values.iter().map(|value| (value - centre).powi(2)).sum::<f64>();
    if values.len() < 2 { f64::NAN } else { (squares / (values.len() - 1) as f64).sqrt() }
}

fn groups(trials: &[Trial]) -> Vec<Vec<Value>> {
    let mut rows = Vec::new();
    for (by, key) in GROUPINGS {
        let names: BTreeSet<_> = trials.iter().filter_map(key).collect();
        for name in names {
            let group: Vec<_> = trials.iter().filter(|trial| key(trial) == Some(name)).collect();
            rows.push(group_row(by, name, &group));
        }
    }
    rows
}

fn group_row(by: &str, name: &str, group: &[&Trial]) -> Vec<Value> {
    let total = |part: fn(&Trial) -> usize| group.iter().map(|trial| part(trial)).sum::<usize>();
    let scored: Vec<_> = group.iter().filter_map(|trial| trial.scores).collect();
    let overall: Vec<_> = scored.iter().map(weighted).collect();
    let unreadable = total(|trial| is_unreadable(trial).into());
    let failed = total(|trial| trial.answer.is_none().into());
    let numbers = total(|trial| trial.numbers);
    let unsupported = total(|trial| trial.unsupported_numbers.len());
    let faulty =
        total(|trial| (trial.unsupported_numbers.len() + trial.unsupported_names.len()).min(1));
    let supported = 1.0 - unsupported as f64 / numbers as f64;
    let passed = 1.0 - faulty as f64 / (group.len() - failed) as f64;

    let mut row = vec![by.into(), name.into(), whole(group.len())];
    row.extend([mean(&overall), deviation(&overall)].map(Value::from));
    row.extend([scored.len(), unreadable, failed, numbers].map(whole));
    row.extend([supported, passed].map(Value::from));
    row.extend((0..CRITERIA.len()).map(|index| Value::from(mean(&of_criterion(&scored, index)))));
    row
}

fn criteria(scored: &[Scores]) -> Vec<Vec<Value>> {
    let rows = CRITERIA.iter().enumerate().map(|(index, criterion)| {
        let scores = of_criterion(scored, index);
        vec![
            criterion.name.into(),
            criterion.weight.into(),
            mean(&scores).into(),
            deviation(&scores).into(),
            whole(scores.len()),
        ]
    });
    rows.collect()
}

fn of_criterion(scored: &[Scores], index: usize) -> Vec<f64> {
    scored.iter().map(|scores| scores[index]).collect()
}

/// Two judges are paired on the trials that have the same system, place and intent.
fn correlations(trials: &[Trial], scored: &[Scores]) -> Vec<Vec<Value>> {
    let mut rows = Vec::new();
    let mut add = |between: &str, x: &str, y: &str, pairs: Vec<[f64; 2]>| {
        let r = pearson(pairs.iter().copied());
        rows.push(vec![between.into(), x.into(), y.into(), r.into(), whole(pairs.len())]);
    };
    for (a, x) in CRITERIA.iter().enumerate() {
        for (b, y) in CRITERIA.iter().enumerate().skip(a + 1) {
            let pairs = scored.iter().map(|scores| [scores[a], scores[b]]);
            add("criteria", x.name, y.name, pairs.collect());
        }
    }

    // A trial's number settles its place and its intent. A judge with no scores still gets rows.
    let mut judges = BTreeMap::<&str, BTreeMap<_, f64>>::new();
    for trial in trials {
        let Some(judge) = &trial.judge else { continue };
        let judged = judges.entry(judge).or_default();
        if let Some(scores) = &trial.scores {
            judged.insert((&trial.system, trial.number), weighted(scores));
        }
    }
    for (index, (x, first)) in judges.iter().enumerate() {
        for (y, second) in judges.iter().skip(index + 1) {
            let pairs = first.iter().filter_map(|(key, &score)| Some([score, *second.get(key)?]));
            add("judges", x, y, pairs.collect());
        }
    }
    rows
}
