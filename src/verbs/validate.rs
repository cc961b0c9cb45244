//! `VALIDATE`: how well a model does on rows, and on regions, that it has not seen.

use std::sync::Arc;

use landql_core::value::Type::{self, Float, Integer, Text};
use landql_core::words::{excerpt, list};
use landql_core::{Context, Result, Value};
use landql_engine::exec::{Computed, Plan};
use landql_engine::plan::Planner;
use landql_grammar::ast;
use landql_learn::models::Score;

use super::layout::Units;
use super::outcome::{Outcome, Purpose};
use super::study::{Study, excuse};
use super::target::{Target, Task};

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

pub(crate) fn validate(
    planner: &Planner,
    clause: &ast::Validate,
    filter: Option<&ast::Expr>,
) -> Result<Plan> {
    let input = super::input(
        planner,
        planner.source(&clause.from)?,
        filter,
        &columns(&[&AMOUNTS[..], &CLASSES].concat()),
    )?;
    let study = Study::described(planner, clause, &input)?;
    let scores = if study.task == Task::Classify { &CLASSES[..] } else { &AMOUNTS };
    let columns = columns(&scores[..scores.len() - usize::from(!study.design.grouped)]);
    Ok(Computed::plan(study.label("Validate"), Some(input), &columns, move |context| {
        run(&study, context)
    }))
}

fn run(study: &Study, context: &Arc<Context>) -> Result<Vec<Vec<Value>>> {
    let mut rows: Vec<(usize, Vec<Value>)> = Vec::new();
    let start = |target: usize, scope: Option<&str>| -> Vec<Value> {
        vec![study.targets[target].name.as_str().into(), study.method.name().into(), scope.into()]
    };
    let failed = study.outcomes(Purpose::Validate, context, |outcome| {
        let Outcome { indexes, targets, layout, random, scores: [in_folds, held_out], .. } =
            outcome;
        layout.note(context);
        note_intervals(&targets, &in_folds, context);
        note_lone_classes(&targets, &in_folds, context);

        let units = layout.units;
        for (member, &target) in indexes.iter().enumerate() {
            let (own, apart) = (&in_folds[member], &held_out[member]);
            let skills = match units {
                Units::Spatial(_) => [random[member], own.skill, f64::NAN],
                Units::Groups => [random[member], f64::NAN, own.skill],
                Units::Rows => [own.skill, f64::NAN, f64::NAN],
            };
            rows.push((
                target,
                [start(target, Some(units.scope())), values(study, own, skills, context)].concat(),
            ));
            if study.design.hold_out.is_some() {
                let skills = [f64::NAN, apart.skill, f64::NAN];
                rows.push((
                    target,
                    [start(target, Some("held_out")), values(study, apart, skills, context)]
                        .concat(),
                ));
            }
        }
        Ok(())
    })?;
    let unscored = Vec::from_iter(failed.iter().map(|failure| failure.0));
    excuse(failed, !rows.is_empty(), context)?;
    rows.extend(unscored.into_iter().map(|target| {
        (target, [start(target, None), vec![Value::Null; 1 + AMOUNTS.len()]].concat())
    }));
    study.note_recall(context);
    rows.sort_by_key(|row| row.0);
    Ok(rows.into_iter().map(|row| row.1).collect())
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

/// `n` and the scores, given the skill on random folds, blocks and groups.
fn values(
    study: &Study,
    score: &Score,
    [random, spatial, group]: [f64; 3],
    context: &Context,
) -> Vec<Value> {
    let mut scores = vec![random, spatial, random - spatial];
    if study.task == Task::Classify {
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
    [(score.n as i64).into()].into_iter().chain(scores.into_iter().map(Value::from)).collect()
}
