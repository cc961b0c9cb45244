//! `CHECK`: reads every file of the database, and compares it with its checksums.

use landql_core::value::Type::{Integer, Text};
use landql_core::{Name, Result, Span, Value};
use landql_engine::exec::Computed;

use super::Runner;
use crate::results::Results;
use crate::shards;

impl Runner<'_> {
    pub(super) fn check(&self) -> Result<Results> {
        let planner = self.reader()?;
        let snapshot = self.session.existing()?;

        let mut rows = Vec::new();
        for table in snapshot.tables() {
            let mut files = snapshot.check(table, &**self.context)?;
            let mut bytes = table.bytes() as usize;
            if table.is_sharded() {
                let name = Name { text: table.name.clone(), span: Span::default() };
                let sharded = shards::ShardedTable::named(&planner, &name)?;
                files += shards::check(&sharded, self.context)?;
                bytes += sharded.catalog.total(|shard| shard.bytes);
            }
            rows.push(passed(&table.name, files, bytes));
        }
        for model in snapshot.models() {
            let bytes = snapshot.check_model(model)? as usize;
            rows.push(passed(&format!("model {model}"), 1, bytes));
        }

        let columns = [("name", Text), ("files", Integer), ("bytes", Integer), ("status", Text)];
        Results::shown(&planner, &Computed::rows("Check", &columns, rows))
    }
}

/// A row of the result. Damage is an error, so every row has passed.
fn passed(name: &str, files: usize, bytes: usize) -> Vec<Value> {
    vec![name.into(), (files as i64).into(), (bytes as i64).into(), "ok".into()]
}
