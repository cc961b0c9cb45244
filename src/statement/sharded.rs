//! The statements that write to a sharded table, and the refusal of those that cannot.

use landql_core::{Error, Result};
use landql_engine::plan::index_kind;
use landql_formats::import::{self, Input};
use landql_grammar::ast::{self, ImportMode, Name, Setting, Source, StatementKind};

use super::Runner;
use super::export::has_star;
use super::indexes::index_spec;
use crate::Results;
use crate::shards::{self, IndexChange, Leftovers, REGION_OPTION, refusal};

impl Runner<'_> {
    /// Runs a statement that changes a sharded table, or makes one. `None` for any other.
    pub(super) fn on_shards(&self, statement: &StatementKind) -> Result<Option<Results>> {
        let (table, what) = match statement {
            StatementKind::Import { path, table, mode, options } => {
                return self.import_shards(path, table, mode, options);
            }
            StatementKind::CreateIndex { table, .. }
            | StatementKind::DropIndex { table, .. }
            | StatementKind::DropTable { table, .. } => (table, None),
            StatementKind::Fetch(fetch) => (&fetch.table, Some("IMPORT ALPHAEARTH")),
            StatementKind::Alter { table, .. } => (table, Some("ALTER TABLE")),
            StatementKind::Analyze { table, .. } => (table, Some("ANALYZE")),
            StatementKind::CreateTable { table, replace: true, .. } => {
                (table, Some("CREATE OR REPLACE TABLE"))
            }
            StatementKind::Delete { table, .. } => (table, Some("DELETE")),
            StatementKind::Compact { table } => (table, Some("COMPACT")),
            StatementKind::Export { source: Source::Table(table), path, .. }
                if !has_star(self.planner()?.string(path)?.as_ref()) =>
            {
                (table, Some("EXPORT to one file"))
            }
            _ => return Ok(None),
        };
        match (shards::is_sharded(&self.planner()?, &table.text), what, statement) {
            (None | Some(false), ..) => return Ok(None),
            (_, Some(what), _) => return Err(refusal(what, &table.text).at(table.span)),
            (.., StatementKind::CreateIndex { method, options, .. }) => {
                self.index_shards(table, method, Some(options))
            }
            (.., StatementKind::DropIndex { method, .. }) => self.index_shards(table, method, None),
            _ => self.drop_shards(table),
        }
        .map(|()| Some(Results::none(self.context)))
    }

    fn import_shards(
        &self,
        path: &ast::Expr,
        table: &Name,
        mode: &ImportMode,
        settings: &[Setting],
    ) -> Result<Option<Results>> {
        let (planner, replace) = (self.planner()?, *mode == ImportMode::Replace);
        let asked = settings.iter().find(|setting| setting.name.is(REGION_OPTION));
        let is_ordinary = |sharded: Option<bool>| sharded == Some(false) && !replace;
        let ordinary = || {
            Error::invalid(format!("{} is an ordinary table, and has no regions", table.text))
                .help("IMPORT ... REPLACE starts it over")
                .at(table.span)
        };
        match (shards::is_sharded(&planner, &table.text), asked) {
            (Some(false), None) => return Ok(None),
            (None, None) if self.session.registry.cluster.workers.is_none() => return Ok(None),
            (sharded, _) if is_ordinary(sharded) => return Err(ordinary()),
            _ => {}
        }
        let known = [&import::OPTIONS[..], &[REGION_OPTION]].concat();
        let options = planner.options(settings, &known)?;
        let unfit = match mode {
            ImportMode::Key(_) => Some("IMPORT ... KEY"),
            ImportMode::Join(_) => Some("IMPORT ... JOIN ON"),
            _ => options.name("column")?.map(|_| "IMPORT of a raster as a column"),
        };
        if let Some(what) = unfit {
            return Err(refusal(what, &table.text).at(table.span));
        }
        let inputs = Input::all(&planner.string(path)?, self.context)
            .map_err(|error| error.at(path.span))?;
        if planner.snapshot.is_none() {
            // Workers may write on after a failure, and their files must be in a database.
            self.write(|_, _| Ok(()))?;
        }
        let (transaction, planner) = (self.session.begin(self.context)?, self.reader()?);
        if is_ordinary(shards::is_sharded(&planner, &table.text)) {
            return Err(ordinary());
        }
        let (snapshot, to) = (self.session.existing()?, (&table.text[..], replace));
        let counts = shards::import(
            transaction,
            &snapshot,
            to,
            inputs,
            &options,
            &self.session.registry.cluster,
            self.context,
        );
        self.report(counts.map_err(|error| error.at(path.span))?).map(Some)
    }

    /// Makes an index with some settings, or without any drops it.
    fn index_shards(
        &self,
        table: &Name,
        method: &Name,
        settings: Option<&[Setting]>,
    ) -> Result<()> {
        self.write_to(table, |transaction, planner| {
            let (rows, kind) = (shards::Sharded::named(planner, table)?, index_kind(method)?);
            let has_it =
                |shard: &shards::Shard| shard.indexes.iter().any(|name| name == kind.name());
            let change = match settings {
                Some(settings) => {
                    let count = rows.catalog.total(|shard| shard.rows);
                    IndexChange::Create(index_spec(planner, method, settings, count)?)
                }
                None if rows.catalog.shards.iter().any(has_it) => IndexChange::Drop(kind),
                None => return Err(super::indexes::no_index(table, method)),
            };
            let catalog = shards::change_index(&rows, &change, self.context)?;
            catalog.store(&table.text, transaction)
        })
    }

    fn drop_shards(&self, table: &Name) -> Result<()> {
        let leftovers = self.write(|transaction, _| {
            let name = transaction.info(&table.text).map(|info| info.name.clone());
            transaction.drop_table(&table.text)?;
            Leftovers::find(&*self.session.existing()?, &name.unwrap_or_default(), &[])
        })?;
        leftovers.remove();
        Ok(())
    }
}
