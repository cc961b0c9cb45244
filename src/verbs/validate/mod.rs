//! `VALIDATE`: how well a model does on rows, and on regions, that it has not seen.
//!
//! The study does the fitting and scoring. Its scores become a row for each target in `scores`, or
//! with `BY` a row for each class or pair of classes in `classes`. `map` samples the rows after
//! `FOR`, which the study then matches its folds to.

mod classes;
mod map;
mod scores;

use std::sync::Arc;

use landql_core::words::{excerpt, list};
use landql_core::{Context, Result};
use landql_engine::exec::{Computed, Plan};
use landql_engine::plan::Planner;
use landql_grammar::ast;
use landql_learn::models::Score;

use self::classes::Breakdown;
use self::map::MapRows;
use super::study::{LearningTask, Study, Target, Units};
use super::{ValueRows, Where, input_rows};

/// The scope of the rows that `HOLD OUT` names.
const HELD_OUT: &str = "held_out";

pub(crate) fn plan(planner: &Planner, clause: &ast::Validate, filter: Where) -> Result<Plan> {
    let breakdown = clause.by.as_ref().map(Breakdown::named).transpose()?;
    let every_column = match breakdown {
        Some(breakdown) => breakdown.every_column(),
        None => scores::every_column(),
    };
    let input = input_rows(planner, planner.source(&clause.fit.from)?, filter, &every_column)?;

    let task = if breakdown.is_some() { LearningTask::Classify } else { LearningTask::Unstated };
    let mut study = Study::from_clause(planner, &clause.fit, &input, &[], task)?;
    if let Some(name) = &clause.by {
        classes::require_classes(&study).map_err(|error| error.at(name.span))?;
        study.design.has_random_contrast = false;
    }
    let map = clause.map.as_ref().map(|map| MapRows::new(planner, map, &study)).transpose()?;

    let columns = match breakdown {
        Some(breakdown) => breakdown.columns(&study),
        None => scores::columns(&study),
    };
    let label = study.label("Validate") + if map.is_some() { ", with folds by kNNDM" } else { "" };
    let run = move |context: &Arc<Context>| -> Result<ValueRows> {
        let mut study = study.clone();
        if let Some(map) = &map {
            map.match_folds(&mut study, context)?;
        }
        let rows = match breakdown {
            Some(breakdown) => breakdown.run(&study, context)?,
            None => scores::run(&study, context)?,
        };
        study.note_recall(context);
        Ok(rows)
    };
    Ok(Computed::plan(label, Some(input), &columns, run))
}

/// The scope of the rows that are in folds of some units.
fn scope(units: &Units) -> &'static str {
    match units {
        Units::Spatial(_) | Units::Polygons(_) => "blocks",
        Units::Groups => "groups",
        Units::Rows => "random",
        Units::Matched => "map",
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
