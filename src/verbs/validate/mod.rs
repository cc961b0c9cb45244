//! `VALIDATE`: how well a model does on rows, and on regions, that it has not seen.
//!
//! The study does the fitting and scoring. This turns its scores into a row for each target, and
//! another for any held-out area.

use std::sync::Arc;

use landql_core::value::Type::{self, Float, Integer, Text};
use landql_core::words::{excerpt, list};
use landql_core::{Context, Result, Value};
use landql_engine::exec::{Computed, Plan};
use landql_engine::plan::Planner;
use landql_grammar::ast;
use landql_learn::models::Score;

use super::study::{LearningTask, Purpose, Study, Target, Units};
use super::{Where, input_rows};

const FIRST: [(&str, Type); 4] =
    [("variable", Text), ("model", Text), ("scope", Text), ("n", Integer)];

/// The scores of amounts and of classes. The last of each is only for grouped folds.
const AMOUNTS: [&str; 9] =
    ["r2_random", "r2_spatial", "gap", "rmse", "r", "r_low", "r_high", "coverage", "r2_group"];
const CLASSES: [&str; 6] =
    ["accuracy_random", "accuracy_spatial", "gap", "f1_macro", "baseline", "accuracy_group"];

fn columns(scores: &[&'static str]) -> Vec<(&'static str, Type)> {
    FIRST.into_iter().chain(scores.iter().map(|&name| (name, Float))).collect()
}

/// R² or accuracy, on each kind of fold; NaN for a kind that was not tried.
struct Skills {
    random: f64,
    spatial: f64,
    group: f64,
}

pub(crate) fn plan(planner: &Planner, clause: &ast::Validate, filter: Where) -> Result<Plan> {
    let every_column = columns(&[&AMOUNTS[..], &CLASSES].concat());
    let input = input_rows(planner, planner.source(&clause.fit.from)?, filter, &every_column)?;
    let study = Study::from_clause(planner, &clause.fit, &input)?;

    let mut columns =
        columns(if study.task == LearningTask::Classify { &CLASSES } else { &AMOUNTS });
    if !study.design.is_grouped {
        columns.pop();
    }
    let label = study.label("Validate");
    Ok(Computed::plan(label, Some(input), &columns, move |context| run(&study, context)))
}

fn run(study: &Study, context: &Arc<Context>) -> Result<Vec<Vec<Value>>> {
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
            let (scope, skill) = match set.layout.units {
                Units::Spatial(_) => ("blocks", &mut skills.spatial),
                Units::Groups => ("groups", &mut skills.group),
                Units::Rows => ("random", &mut skills.random),
            };
            *skill = score.skill;
            let scores = score_values(study, score, skills, context);
            rows_of_target[target].push(row(target, &fits.model, Some(scope), scores));

            if study.design.hold_out.is_some() {
                let score = &fits.held_out_scores[member];
                let skills = Skills { random: f64::NAN, spatial: score.skill, group: f64::NAN };
                let scores = score_values(study, score, skills, context);
                rows_of_target[target].push(row(target, &fits.model, Some("held_out"), scores));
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
    study.note_recall(context);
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

fn note_lone_classes(targets: &[Target], scores: &[Score], context: &Context) {
    for (target, score) in targets.iter().zip(scores) {
        let labels = score.lone_classes.iter().map(|&class| target.labels[class].value().literal());
        let labels: Vec<String> = labels.collect();
        if !labels.is_empty() {
            context.note(format!(
                "only one unit has {} = {}, and a class cannot be predicted while its only unit \
                is left out; label each class in several places",
                target.name,
                excerpt(&list(&labels, "or"), 100)
            ));
        }
    }
}

/// `n` and the scores. The result's columns may stop short of the last.
fn score_values(study: &Study, score: &Score, skills: Skills, context: &Context) -> Vec<Value> {
    let Skills { random, spatial, group } = skills;
    let mut scores = vec![random, spatial, random - spatial];
    if study.task == LearningTask::Classify {
        scores.extend([score.f1_macro, score.baseline]);
    } else {
        let [low, high] = score.correlation.interval;
        scores.extend([score.rmse, score.correlation.r, low, high, score.coverage]);
        if score.coverage.is_nan() && !score.rmse.is_nan() {
            context.note(
                "coverage is null, as sizing an interval takes 3 folds, and 9 rows in each fit",
            );
        }
    }
    scores.push(group);

    let mut values = vec![(score.n as i64).into()];
    values.extend(scores.into_iter().map(Value::from));
    values
}
