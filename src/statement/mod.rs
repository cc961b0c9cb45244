//! Runs one parsed statement.

mod alter;
mod create;
mod export;
mod knowledge;
#[cfg(feature = "pictures")]
mod picture;
mod sharded;
mod write;

use std::sync::Arc;

use landql_core::value::Type::{Integer, Text};
use landql_core::{Context, Error, Result, Value};
use landql_engine::exec::Computed;
use landql_engine::plan::Planner;
use landql_grammar::ast::{Name, Query, Setting, Span, StatementKind};

use crate::session::Session;
use crate::{Results, shards};

pub(crate) struct Runner<'a> {
    pub session: &'a Session,
    pub context: &'a Arc<Context>,
    pub text: &'a str,
    pub parameters: &'a [Value],
}

impl Runner<'_> {
    pub fn run(&self, statement: &StatementKind) -> Result<Results> {
        if let Some(results) = self.on_shards(statement)? {
            return Ok(results);
        }
        match statement {
            StatementKind::Query(query) => {
                let planner = self.reader()?;
                return Results::shown(&planner, &planner.query(query)?);
            }
            StatementKind::Explain { analyze, query } => return self.explain(query, *analyze),
            StatementKind::Check => return self.check(),
            StatementKind::Import { path, table, mode, options } => {
                return self.import(path, table, mode, options);
            }
            StatementKind::Fetch(fetch) => return self.fetch(fetch),
            StatementKind::Alter { table, change } => self.alter(table, change),
            StatementKind::Comment { table, column, text, options } => {
                self.comment(table, column, text, options)
            }
            StatementKind::Analyze { table, using, options } => self.analyze(table, using, options),
            StatementKind::CreateModel { name, replace, query } => {
                self.create_model(name, *replace, query)
            }
            StatementKind::DropModel { name, if_exists } => self.drop_model(name, *if_exists),
            StatementKind::Export { source, path, options } => self.export(source, path, options),
            StatementKind::Set(setting) => self.set(setting),
            StatementKind::CreateTable { table, replace, query } => {
                self.create_table(table, *replace, query)
            }
            StatementKind::DropTable { table, if_exists } => self.drop_table(table, *if_exists),
            StatementKind::Delete { table, filter } => self.delete(table, filter.as_ref()),
            StatementKind::Compact { table } => self.compact(table),
            StatementKind::CreateIndex { table, method, options } => {
                self.create_index(table, method, options)
            }
            StatementKind::DropIndex { table, method } => self.drop_index(table, method),
            StatementKind::CreatePlace { name, replace, at } => {
                self.create_place(name, *replace, at)
            }
            StatementKind::DropPlace { name } => self.drop_place(name),
        }
        .map(|()| Results::none(self.context))
    }

    /// A planner on the latest commit, if there has been one.
    fn planner(&self) -> Result<Planner<'_>> {
        Ok(Planner::new(
            self.session.store.snapshot()?,
            self.context,
            self.text,
            self.parameters,
            &self.session.registry,
        ))
    }

    /// A planner on a database that must exist.
    fn reader(&self) -> Result<Planner<'_>> {
        Ok(Planner::new(
            Some(self.session.existing()?),
            self.context,
            self.text,
            self.parameters,
            &self.session.registry,
        ))
    }

    fn explain(&self, query: &Query, analyze: bool) -> Result<Results> {
        let planner = self.reader()?;
        let plan = planner.query(query)?;
        if analyze {
            Results::shown(&planner, &plan)?.try_for_each(|batch| batch.map(drop))?;
        }
        let lines = plan.explain(self.context)?.into_iter().map(|line| vec![line.into()]);
        Results::shown(&planner, &Computed::rows("Plan", &[("plan", Text)], lines.collect()))
    }

    fn check(&self) -> Result<Results> {
        let planner = self.reader()?;
        let snapshot = self.session.existing()?;
        let mut rows = Vec::new();
        for table in snapshot.tables() {
            let mut files = snapshot.check(table, &**self.context)?;
            let mut bytes = table.bytes() as usize;
            if table.is_sharded() {
                let rows = shards::Sharded::named(
                    &planner,
                    &Name { text: table.name.clone(), span: Span::default() },
                )?;
                files += shards::check(&rows, self.context)?;
                bytes += rows.catalog.total(|shard| shard.bytes);
            }
            rows.push(vec![
                table.name.as_str().into(),
                (files as i64).into(),
                (bytes as i64).into(),
                "ok".into(),
            ]);
        }
        for model in snapshot.models() {
            let bytes = snapshot.check_model(model)? as i64;
            rows.push(vec![format!("model {model}").into(), 1.into(), bytes.into(), "ok".into()]);
        }
        Results::shown(
            &planner,
            &Computed::rows(
                "Check",
                &[("name", Text), ("files", Integer), ("bytes", Integer), ("status", Text)],
                rows,
            ),
        )
    }

    fn set(&self, setting: &Setting) -> Result<()> {
        let options = self.planner()?.options(std::slice::from_ref(setting), &["recall"])?;
        let recall = options.get("recall", "a number above 0, up to 1", |value| {
            value.as_f64().filter(|recall| *recall > 0.0 && *recall <= 1.0)
        })?;
        self.session.set_recall(recall.ok_or_else(|| Error::invalid("recall needs a value"))?);
        Ok(())
    }
}
