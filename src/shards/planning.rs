//! Which queries run on a sharded table.

use landql_core::{Result, Span, same_name};
use landql_engine::plan::Planner;
use landql_grammar::ast::{Body, Name, Query, Source};

use super::refusal;

/// Attached to a planner: the query that each shard is to write its own part of.
#[derive(PartialEq)]
pub(crate) struct ExportedByShard(pub Span);

/// `None` if there is no such table.
pub(crate) fn is_sharded(planner: &Planner, table: &str) -> Option<bool> {
    let mut tables = planner.snapshot.as_ref()?.tables().iter();
    tables.find(|info| same_name(&info.name, table)).map(|info| info.is_sharded())
}

/// Refuses a query that would have to bring all of a sharded table's rows together.
pub(crate) fn check_query(planner: &Planner, query: &Query) -> Result<()> {
    fn named(source: &Source) -> Option<&Name> {
        if let Source::Table(name) = source { Some(name) } else { None }
    }
    let (what, tables) = match &query.body {
        Body::Select(select) => {
            let joined = select.joins.iter().map(|join| &join.relation);
            let tables = select.from.iter().chain(joined).filter_map(|from| named(&from.source));
            match (&select.joins[..], &select.similar) {
                ([], Some(_)) => return Ok(()),
                ([], None) if planner.has_attached(&ExportedByShard(query.span)) => return Ok(()),
                ([], None) => ("SELECT without SIMILAR TO", tables.collect()),
                _ => ("JOIN", tables.collect()),
            }
        }
        Body::Interpret(clause) => ("INTERPRET", Vec::from_iter(named(&clause.from))),
        Body::Cluster(clause) => ("CLUSTER", Vec::from_iter(named(&clause.from))),
        Body::Ask(clause) => ("ASK", vec![&clause.from]),
        Body::ShowFinding(_, table) => ("SHOW of an analysis", vec![table]),
        _ => return Ok(()),
    };
    match tables.into_iter().find(|table| is_sharded(planner, &table.text) == Some(true)) {
        Some(table) => Err(refusal(what, &table.text).at(table.span)),
        None => Ok(()),
    }
}
