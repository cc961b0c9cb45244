//! A plain `VALIDATE`: a row of scores for each target, and another for any held-out rows.

use std::sync::Arc;

use landql_core::value::Type::{self, Float, Integer, Text};
use landql_core::words::list;
use landql_core::{Context, Result, Value};
use landql_learn::models::Score;

use super::{HELD_OUT, note_lone_classes, scope};
use crate::verbs::ValueRows;
use crate::verbs::study::{LearningTask, Purpose, Study, Target, Units};

const FIRST: [(&str, Type); 4] =
    [("variable", Text), ("model", Text), ("scope", Text), ("n", Integer)];

/// The scores of amounts and of classes. One that ends in `_group` is only for grouped folds.
const AMOUNTS: [&str; 11] = [
    "r2_random",
    "r2_spatial",
    "gap",
    "rmse",
    "r",
    "r_low",
    "r_high",
    "coverage",
    "r2_group",
    "mae",
    "bias",
];
const CLASSES: [&str; 6] =
    ["accuracy_random", "accuracy_spatial", "gap", "f1_macro", "baseline", "accuracy_group"];

/// R² or accuracy, on each kind of fold; NaN for a kind that was not tried.
struct Skills {
    random: f64,
    spatial: f64,
    group: f64,
}

fn with_first(scores: impl Iterator<Item = &'static str>) -> Vec<(&'static str, Type)> {
    FIRST.into_iter().chain(scores.map(|name| (name, Float))).collect()
}

/// All that the result of any study may have.
pub(super) fn every_column() -> Vec<(&'static str, Type)> {
    with_first(AMOUNTS.into_iter().chain(CLASSES))
}

pub(super) fn columns(study: &Study) -> Vec<(&'static str, Type)> {
    let scores: &[&str] = if study.task == LearningTask::Classify { &CLASSES } else { &AMOUNTS };
    let is_shown = |name: &&str| study.design.is_grouped || !name.ends_with("_group");
    with_first(scores.iter().copied().filter(is_shown))
}

pub(super) fn run(study: &Study, context: &Arc<Context>) -> Result<ValueRows> {
    let row = |target: usize, model: &str, scope: Option<&str>, scores: Vec<Value>| -> Vec<Value> {
        let name = study.targets[target].name.as_str();
        [vec![name.into(), model.into(), scope.into()], scores].concat()
    };

    let mut rows_of_target = vec![Vec::new(); study.targets.len()];
    let failures = study.fit_each_set(Purpose::Validate, context, |fits| {
        let set = &fits.set;
        set.layout.note(context);
        note_intervals(&set.targets, &fits.fold_scores, context);
        note_lone_classes(&set.targets, &fits.fold_scores, context);

        for (member, &target) in set.indexes.iter().enumerate() {
            let score = &fits.fold_scores[member];
            let random = fits.random_skills[member];
            let mut skills = Skills { random, spatial: f64::NAN, group: f64::NAN };
            let skill = match set.layout.units {
                Units::Spatial(_) | Units::Polygons(_) | Units::Matched => &mut skills.spatial,
                Units::Groups => &mut skills.group,
                Units::Rows => &mut skills.random,
            };
            *skill = score.skill;
            let scores = score_values(study, score, skills, context);
            let scope = scope(&set.layout.units);
            rows_of_target[target].push(row(target, &fits.model, Some(scope), scores));

            if study.design.has_hold_out() {
                let score = &fits.held_out_scores[member];
                let skills = Skills { random: f64::NAN, spatial: score.skill, group: f64::NAN };
                let scores = score_values(study, score, skills, context);
                rows_of_target[target].push(row(target, &fits.model, Some(HELD_OUT), scores));
            }
        }
    })?;

    // A target that cannot be modelled still has a row, so long as any other can.
    let any_fitted = rows_of_target.iter().any(|rows| !rows.is_empty());
    for target in failures.targets() {
        let nulls = vec![Value::Null; 1 + AMOUNTS.len()];
        rows_of_target[target].push(row(target, study.method.name(), None, nulls));
    }
    failures.note_or_fail(any_fitted, context)?;
    Ok(rows_of_target.into_iter().flatten().collect())
}

/// Gives the scores that have intervals, which are those that rest on few units.
fn note_intervals(targets: &[Target], scores: &[Score], context: &Context) {
    let mut intervals = Vec::new();
    for (target, score) in targets.iter().zip(scores) {
        let [low, high] = score.skill_interval;
        if !low.is_nan() {
            let skill = if target.kind.is_classes() { "accuracy" } else { "R²" };
            intervals.push(format!("{low:.3} to {high:.3} for the {skill} of {}", target.name));
        }
    }
    if !intervals.is_empty() {
        let intervals = list(&intervals, "and");
        context.note(format!("with so few units left out, the 95% interval is {intervals}"));
    }
}

/// `n` and the scores.
fn score_values(study: &Study, score: &Score, skills: Skills, context: &Context) -> Vec<Value> {
    let Skills { random, spatial, group } = skills;
    let mut scores = vec![random, spatial, random - spatial];
    let group = study.design.is_grouped.then_some(group);
    if study.task == LearningTask::Classify {
        scores.extend([score.f1_macro, score.baseline]);
        scores.extend(group);
    } else {
        let [low, high] = score.correlation.interval;
        scores.extend([score.rmse, score.correlation.r, low, high, score.coverage]);
        scores.extend(group);
        scores.extend([score.mae, score.bias]);
        if score.coverage.is_nan() && !score.rmse.is_nan() {
            context.note(
                "coverage is null, as sizing an interval takes 3 folds, and 9 rows in each fit",
            );
        }
    }

    let mut values = vec![(score.n as i64).into()];
    values.extend(scores.into_iter().map(Value::from));
    values
}
