//! `PREDICT`: each row's estimates, from a fit that has seen neither its measurement nor region.
//!
//! The fits come from a study that is run when the plan starts, or from a stored model. The rows
//! to predict are then streamed through them, on each shard if their table is sharded.

mod operator;
mod planned;
mod stored;
#[cfg(feature = "pictures")]
mod summary;

use std::sync::OnceLock;

use landql_core::Result;
use landql_core::value::Type::{self, Boolean, Float, Integer, Text};
use landql_engine::exec::Plan;
use landql_engine::plan::Planner;
use landql_grammar::ast;

use self::operator::{FitSource, Predict, ShardPrediction};
pub(crate) use self::planned::KnownModel;
pub(crate) use self::stored::{StoredModel, no_model, show_models};
#[cfg(feature = "pictures")]
pub(crate) use self::summary::planned_fit;
use super::sampling::Label;
use super::study::predictor::{DriftGauge, PredictionInput};
use super::study::{LearningTask, Study};
use super::{Where, input_rows};
use crate::shards::Handler;

pub(crate) const HANDLERS: &[Handler] = &[Handler::plan::<ShardPrediction>()];

pub(crate) fn plan(planner: &Planner, clause: &ast::Predict, filter: Where) -> Result<Plan> {
    let source = planner.source(&clause.fit.from)?;
    let training = input_rows(planner, source.clone(), filter, &added_columns(None))?;
    let study = Study::from_clause(planner, &clause.fit, &training)?;
    #[cfg(feature = "pictures")]
    summary::attach_fit(planner, &clause.fit, &study);
    if !study.controls.is_empty() {
        planner.context.note(
            "controls are for the scores of VALIDATE and for pictures; \
            predictions are never adjusted",
        );
    }

    let input_of = |rows| {
        let names = study.targets.iter().map(|target| &target.name);
        PredictionInput::new(planner, rows, names, study.dimension, study.group.as_deref())
    };
    let input = match (&clause.at, &clause.to) {
        (Some(anchor), _) => input_of(planner.anchor_rows(anchor, &source)?.0)?,
        (_, Some(to)) => input_of(planner.source(to)?).map_err(|error| error.at(to.span()))?,
        _ => input_of(training)?,
    };

    let label_type = (study.task == LearningTask::Classify)
        .then(|| Label::common_type(study.targets.iter().map(|target| target.expr.kind)));
    let gauge = DriftGauge::new(planner, &[&source, &input.plan])?;
    planner.attach(KnownModel::Fitted(study.clone().into()));
    let fits = FitSource::Study(study.into(), OnceLock::new());
    Ok(Predict { fits, input, gauge, is_pooled: clause.at.is_some(), label_type }.plan())
}

/// `PREDICT USING MODEL`.
pub(crate) fn plan_stored(planner: &Planner, clause: &ast::Apply, filter: Where) -> Result<Plan> {
    let model = StoredModel::open(planner, &clause.model)?;
    let mut rows = input_rows(planner, planner.source(&clause.to)?, filter, &added_columns(None))?;
    if let Some(anchor) = &clause.at {
        rows = planner.anchor_rows(anchor, &rows)?.0;
    }
    let input =
        model.predictor.input(planner, rows).map_err(|error| error.at(clause.model.span))?;

    let first_labels = model.predictor.targets.iter().filter_map(|target| target.labels.first());
    let label_types: Vec<Type> = first_labels.map(|label| label.value().kind()).collect();
    let label_type = (!label_types.is_empty()).then(|| Label::common_type(label_types));

    let gauge = DriftGauge::new(planner, &[&input.plan])?;
    planner.attach(KnownModel::Stored(clause.model.text.clone(), model.clone()));
    let fits = FitSource::Stored(clause.model.text.clone(), model);
    Ok(Predict { fits, input, gauge, is_pooled: clause.at.is_some(), label_type }.plan())
}

/// The columns that follow a row's own, given the type of the labels if classes are predicted.
fn added_columns(label_type: Option<Type>) -> Vec<(&'static str, Type)> {
    let value = label_type.unwrap_or(Float);
    let mut columns = vec![("variable", Text), ("measured", value), ("predicted", value)];
    match label_type {
        Some(_) => columns.push(("probability", Float)),
        None => columns.extend([("low", Float), ("high", Float)]),
    }
    columns.extend([("applicable", Boolean), ("fold", Integer)]);
    columns
}
