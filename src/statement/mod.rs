//! Runs one parsed statement.

mod alter;
mod create;
mod disk;
mod knowledge;
mod write;

use std::path::Path;
use std::sync::Arc;

use landql_grammar::ast::{self, Query, Setting, Source, StatementKind};

use crate::context::Context;
use crate::exec::{Computed, Plan};
use crate::export::{Format, export};
use crate::plan::{Options, Planner};
use crate::value::Type::{Integer, Text};
use crate::words::counted;
use crate::{Database, Error, Result, Results, Value, paths};

pub(crate) struct Runner<'a> {
    pub database: &'a Database,
    pub context: &'a Arc<Context>,
    pub text: &'a Arc<str>,
    pub parameters: &'a [Value],
}

impl Runner<'_> {
    pub fn run(&self, statement: &StatementKind) -> Result<Results> {
        match statement {
            StatementKind::Query(query) => {
                let planner = self.reader()?;
                return self.results(&planner, &planner.query(query)?);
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
        Ok(Planner::new(self.database.store.snapshot()?, self.context, self.text, self.parameters))
    }

    /// A planner on a database that must exist.
    fn reader(&self) -> Result<Planner<'_>> {
        Ok(Planner::new(Some(self.database.existing()?), self.context, self.text, self.parameters))
    }

    fn results(&self, planner: &Planner, plan: &Plan) -> Result<Results> {
        Results::run(plan, plan.visible(), planner.synthetic.get(), self.context, self.text)?
            .crediting(planner.credit())
    }

    fn explain(&self, query: &Query, analyze: bool) -> Result<Results> {
        let planner = self.reader()?;
        let plan = planner.query(query)?;
        if analyze {
            self.results(&planner, &plan)?.try_for_each(|batch| batch.map(drop))?;
        }
        let lines = plan.explain(self.context)?.into_iter().map(|line| vec![line.into()]);
        self.results(&planner, &Computed::rows("Plan", &[("plan", Text)], lines.collect()))
    }

    fn check(&self) -> Result<Results> {
        let (planner, snapshot) = (self.reader()?, self.database.existing()?);
        let mut rows = Vec::new();
        for table in snapshot.tables() {
            let files = snapshot.check(table, &**self.context)?;
            rows.push(vec![
                table.name.as_str().into(),
                (files as i64).into(),
                (table.bytes() as i64).into(),
                "ok".into(),
            ]);
        }
        for model in snapshot.models() {
            let bytes = snapshot.check_model(model)? as i64;
            rows.push(vec![format!("model {model}").into(), 1.into(), bytes.into(), "ok".into()]);
        }
        self.results(
            &planner,
            &Computed::rows(
                "Check",
                &[("name", Text), ("files", Integer), ("bytes", Integer), ("status", Text)],
                rows,
            ),
        )
    }

    fn export(&self, source: &Source, to: &ast::Expr, options: &[Setting]) -> Result<()> {
        let planner = self.reader()?;
        let path = paths::expand_home(&planner.string(to)?);
        if path.extension().is_some_and(|ending| {
            ["html", "svg"].iter().any(|known| ending.eq_ignore_ascii_case(known))
        }) {
            return self.draw(&planner, source, &path, options).map_err(|error| error.at(to.span));
        }
        let geometry = Options::new(&planner, options, &["geometry"])?.flag("geometry")?;
        let (format, plan) = (
            Format::of(&path, geometry).map_err(|error| error.at(to.span))?,
            planner.source(source)?,
        );
        let mut columns = plan.visible();
        columns.extend(plan.position("embedding").filter(|_| matches!(source, Source::Table(_))));
        let (results, tables) = (planner.results(&plan, columns)?, planner.tables.take());
        let rows =
            export(self.database.store.disk(), &path, format, results, &tables, self.context)
                .map_err(|error| error.at(to.span))?;
        self.context.note(format!("wrote {} to {}", counted(rows, "row"), path.display()));
        Ok(())
    }

    #[cfg(feature = "pictures")]
    fn draw(
        &self,
        planner: &Planner,
        source: &Source,
        path: &Path,
        options: &[Setting],
    ) -> Result<()> {
        let bytes = crate::pictures::render(planner, source, path, options)?;
        crate::export::replace(self.database.store.disk(), path, |out| Ok(out.write_all(&bytes)?))?;
        self.context.note(format!("wrote {}", path.display()));
        Ok(())
    }

    #[cfg(not(feature = "pictures"))]
    fn draw(&self, _: &Planner, _: &Source, _: &Path, _: &[Setting]) -> Result<()> {
        Err(Error::invalid("this build draws no pictures")
            .help("build it with --features pictures"))
    }

    fn set(&self, setting: &Setting) -> Result<()> {
        let options = Options::new(&self.planner()?, std::slice::from_ref(setting), &["recall"])?;
        let recall = options.get("recall", "a number above 0, up to 1", |value| {
            value.as_f64().filter(|recall| *recall > 0.0 && *recall <= 1.0)
        })?;
        self.database.set_recall(recall.ok_or_else(|| Error::invalid("recall needs a value"))?);
        Ok(())
    }
}
