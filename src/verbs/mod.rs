//! The verbs beside `SELECT`. Each reads its clauses, gathers arrays, and calls on `stats` and
//! `models`.

mod analysis;
mod change;
mod cluster;
mod columns;
mod correlate;
mod drift;
mod format_1;
mod interpret;
mod layout;
mod method;
mod outcome;
mod predict;
mod predictor;
mod sample;
mod sampler;
mod series;
mod set;
pub(crate) mod sharded;
pub(crate) mod show;
mod stored;
mod study;
mod subjects;
#[cfg(feature = "pictures")]
mod summary;
mod survey;
mod target;
mod validate;

use landql_core::Result;
use landql_core::value::Type;
use landql_engine::exec::{Field, Plan};
use landql_engine::plan::Planner;
use landql_grammar::ast;

pub(crate) use self::analysis::{analyze, show_finding};
pub(crate) use self::change::change;
pub(crate) use self::cluster::cluster;
pub(crate) use self::correlate::correlate;
pub(crate) use self::interpret::interpret;
pub(crate) use self::predict::{apply, predict};
use self::series::Series;
pub(crate) use self::stored::{StoredModel, no_model, show_models};
#[cfg(feature = "pictures")]
pub(crate) use self::summary::planned_fit;
pub(crate) use self::validate::validate;

/// The rows of a verb's source that its `WHERE` picks.
fn input(
    planner: &Planner,
    source: Plan,
    filter: Option<&ast::Expr>,
    results: &[(&str, Type)],
) -> Result<Plan> {
    let is_result = |name: &str| results.iter().any(|result| result.0.eq_ignore_ascii_case(name));
    planner.filter(source, filter).map_err(|error| {
        if !error.message().strip_prefix("there is no column ").is_some_and(is_result) {
            return error;
        }
        error.help(
            "WHERE picks the rows that go in; to pick among the results, \
            write SELECT * FROM (...) WHERE",
        )
    })
}

/// A plan's columns, then a verb's own, which keep their names.
fn followed_by(plan: &Plan, added: &[(&str, Type)]) -> Vec<Field> {
    let mut fields = plan.fields.clone();
    let names = Vec::from_iter(added.iter().map(|column| column.0));
    fields.iter_mut().for_each(|field| field.yield_to(&names));
    fields.extend(added.iter().map(|&(name, kind)| Field::new(name, kind)));
    fields
}
