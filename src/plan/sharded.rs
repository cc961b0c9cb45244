//! What the planner needs to know of sharded tables.

use std::sync::Arc;

use landql_grammar::ast::{Body, Name, Query, Source, same_name};
use landql_storage::Table;

use super::Planner;
use crate::exec::{Computed, Plan};
use crate::shards::{Shard, Sharded, refusal};
use crate::value::Type::{Float, Integer, Text};
use crate::{Error, Result};

impl Planner<'_> {
    /// `None` if there is no such table.
    pub fn is_sharded(&self, table: &str) -> Option<bool> {
        let mut tables = self.snapshot.as_ref()?.tables().iter();
        tables.find(|info| same_name(&info.name, table)).map(|info| info.is_sharded())
    }

    /// `None` for an ordinary table.
    pub(super) fn shards_of(&self, table: &Arc<Table>) -> Result<Option<Sharded>> {
        self.snapshot.as_ref().map_or(Ok(None), |snapshot| Sharded::of(snapshot, table))
    }

    /// A table that must be sharded.
    pub fn sharded(&self, name: &Name) -> Result<Sharded> {
        let table = self.any_table(&name.text).map_err(|error| error.at(name.span))?;
        let ordinary =
            || Error::invalid(format!("{} is an ordinary table, and has no shards", name.text));
        self.shards_of(&table)?.ok_or_else(|| ordinary().at(name.span))
    }

    /// Refuses a query that would have to bring all of a sharded table's rows together.
    pub(super) fn check_runs_on_shards(&self, query: &Query) -> Result<()> {
        fn named(source: &Source) -> Option<&Name> {
            if let Source::Table(name) = source { Some(name) } else { None }
        }
        let (what, tables) = match &query.body {
            Body::Select(select) => {
                let joined = select.joins.iter().map(|join| &join.relation);
                let tables =
                    select.from.iter().chain(joined).filter_map(|from| named(&from.source));
                match (&select.joins[..], &select.similar) {
                    ([], Some(_)) => return Ok(()),
                    ([], None) if self.per_shard.get() == Some(query.span) => return Ok(()),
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
        match tables.into_iter().find(|table| self.is_sharded(&table.text) == Some(true)) {
            Some(table) => Err(refusal(what, &table.text).at(table.span)),
            None => Ok(()),
        }
    }

    pub(super) fn show_shards(&self, name: &Name) -> Result<Plan> {
        let table = self.sharded(name)?;
        let row = |shard: &Shard| {
            let extent = shard.extent(table.info());
            vec![
                table.address(shard).path.display().to_string().into(),
                shard.year.into(),
                extent.map(|rect| rect.west).into(),
                extent.map(|rect| rect.south).into(),
                extent.map(|rect| rect.east).into(),
                extent.map(|rect| rect.north).into(),
                (shard.rows as i64).into(),
                (!shard.indexes.is_empty()).then(|| shard.indexes.join(", ")).into(),
                (shard.bytes as i64).into(),
            ]
        };
        let columns = [
            ("path", Text),
            ("year", Integer),
            ("west", Float),
            ("south", Float),
            ("east", Float),
            ("north", Float),
            ("rows", Integer),
            ("indexes", Text),
            ("bytes", Integer),
        ];
        Ok(Computed::rows("Shards", &columns, table.catalog.shards.iter().map(row).collect()))
    }
}
