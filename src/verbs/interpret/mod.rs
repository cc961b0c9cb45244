//! `INTERPRET`: what an embedding says of a place, or what an axis has to do with the variables.

mod axes;
mod place;
mod published;
mod reading;

use std::sync::Arc;

use landql_core::value::Type;
use landql_core::{Context, Result, Value};
use landql_engine::exec::{Computed, Plan};
use landql_engine::plan::{Planner, Scope};
use landql_grammar::ast::{self, Subject};

use super::Series;
use super::analysis::{Analysis, Depth};
use super::drift::DriftGauge;
use super::study::Study;

/// Enough for correlations to two decimals, and few enough to answer in about a second.
const USUAL_SAMPLE: usize = 100_000;

/// Some variables and axes, and where what is known of them comes from.
struct Evidence {
    study: Study,
    axes: Vec<Series>,
    stored: Option<Arc<Analysis>>,
    gauge: DriftGauge,
}

impl Evidence {
    /// The stored analysis, or else one that goes just as deep as is needed.
    fn analysis(&self, depth: Depth, context: &Arc<Context>) -> Result<Arc<Analysis>> {
        match &self.stored {
            Some(stored) => {
                stored.repeat_notes(context);
                Ok(stored.clone())
            }
            None => Analysis::survey(&self.study, &self.axes, depth, context).map(Arc::new),
        }
    }

    fn plan(
        self,
        label: String,
        columns: &[(&str, Type)],
        rows: impl Fn(&Self, &Arc<Context>) -> Result<Vec<Vec<Value>>> + Send + Sync + 'static,
    ) -> Plan {
        let (label, input) = match self.stored {
            Some(_) => (label + ", from the stored analysis", None),
            None => (label, Some(self.study.sampler.plan.clone())),
        };
        Computed::plan(label, input, columns, move |context| rows(&self, context))
    }
}

pub(crate) fn interpret(
    planner: &Planner,
    clause: &ast::Interpret,
    filter: Option<&ast::Expr>,
) -> Result<Plan> {
    let source = planner.source(&clause.from)?;
    let input = super::input(planner, source.clone(), filter, &place::COLUMNS)?;
    let scope = Scope::new(planner, &input.fields);
    let options = planner.options(&clause.options, &Study::OPTIONS)?;
    let mut study = Study::new(planner, &input, Series::variables(&scope), &options)?;
    study.require_amounts("INTERPRET")?;
    study.sampler = study.sampler.of_size(USUAL_SAMPLE);
    let mut stored = None;
    if let Some(table) = input.whole_table().filter(|_| clause.options.is_empty()) {
        stored = Analysis::stored(planner, table, &scope)?;
        if stored.is_none() && table.info().analysis_is_current().is_some() {
            planner.context.note(format!(
                "{} has changed since ANALYZE, so this is worked out afresh",
                table.info().name
            ));
        }
    }
    let axes = if stored.is_some() { Vec::new() } else { Series::axes(&scope)? };
    let gauge = DriftGauge::new(planner, &[&source])?;
    let mut evidence = Evidence { study, axes, stored, gauge };
    let subject = |anchor| place::Place::new(planner, anchor, &source, &evidence);
    match &clause.subject {
        Subject::Anchor { anchor, versus } => {
            let places = [anchor]
                .into_iter()
                .chain(versus.as_deref())
                .map(subject)
                .collect::<Result<_>>()?;
            Ok(place::variables(evidence, places))
        }
        Subject::DimensionsOf(anchor) => {
            let place = subject(anchor)?;
            Ok(axes::of_place(evidence, place))
        }
        Subject::Column(name) => {
            // The start of just one variable's name will do.
            let mut starting = evidence.study.targets.clone();
            starting.retain(|variable| {
                variable.name.to_lowercase().starts_with(&name.text.to_lowercase())
            });
            let series = Series::numeric(&scope, name)
                .or_else(|error| starting.pop().filter(|_| starting.is_empty()).ok_or(error))?;
            scope.fit_components(&input, 0)?;
            evidence.axes = Series::axes(&scope)?;
            Ok(axes::links(evidence, series))
        }
    }
}
