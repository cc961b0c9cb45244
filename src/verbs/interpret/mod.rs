//! `INTERPRET`: what an embedding says of a place, or what an axis has to do with the variables.

mod axes;
mod place;
mod published;
mod reading;

use landql_grammar::ast::{self, Subject};

use super::Series;
use super::study::Study;
use crate::Result;
use crate::exec::Plan;
use crate::plan::{Planner, Scope};

/// Enough for correlations to two decimals, and few enough to answer in about a second.
const USUAL_SAMPLE: usize = 100_000;

pub(crate) fn interpret(
    planner: &Planner,
    clause: &ast::Interpret,
    filter: Option<&ast::Expr>,
) -> Result<Plan> {
    let source = planner.source(&clause.from)?;
    let input = super::input(planner, source.clone(), filter, &place::COLUMNS)?;
    let scope = Scope::new(planner, &input.fields);
    let study = |targets| Study::new(planner, &input, targets, &clause.options, USUAL_SAMPLE);
    let subject = |anchor, study: &Study| place::Place::new(planner, anchor, &source, study);
    match &clause.subject {
        Subject::Anchor { anchor, versus } => {
            let study = study(Series::variables(&scope))?;
            let (first, second) = (
                subject(anchor, &study)?,
                versus.as_deref().map(|anchor| subject(anchor, &study)).transpose()?,
            );
            Ok(place::variables(study, first, second))
        }
        Subject::DimensionsOf(anchor) => {
            let study = study(Series::variables(&scope))?;
            let place = subject(anchor, &study)?;
            Ok(axes::of_place(study, place))
        }
        Subject::Column(name) => {
            // The start of just one variable's name will do.
            let mut starting = Series::variables(&scope);
            starting.retain(|variable| {
                variable.name.to_lowercase().starts_with(&name.text.to_lowercase())
            });
            let series = Series::named(&scope, name)
                .or_else(|error| starting.pop().filter(|_| starting.is_empty()).ok_or(error))?;
            scope.fit_components(&input, 0)?;
            if series.expr.arguments.is_empty() {
                return Ok(axes::links(study(vec![series])?, Series::axes(&scope)?));
            }
            Ok(axes::links(study(Series::variables(&scope))?, vec![series]))
        }
    }
}
