//! The statements that change the database. Each plans under the writer lock, and so on the latest
//! commit.

use std::ops::RangeInclusive;

use landql_core::value::Type::Integer;
use landql_core::words::counted;
use landql_core::{Error, Options, Result};
use landql_engine::exec::Computed;
use landql_engine::plan::{Planner, Scope, index_kind};
use landql_formats::import::alphaearth::{self, Ground};
use landql_formats::import::{self, Destination, Imported, Matching};
use landql_geo::places;
use landql_grammar::ast::{self, ImportMode, Location, Name, Setting};
use landql_storage::{IndexSpec, Place, Transaction};

use super::Runner;
use crate::Results;

impl Runner<'_> {
    /// Does `change` in one commit.
    pub(super) fn write<T>(
        &self,
        change: impl FnOnce(&mut Transaction, &Planner) -> Result<T>,
    ) -> Result<T> {
        let mut transaction = self.session.begin(self.context)?;
        let outcome = change(&mut transaction, &self.planner()?)?;
        transaction.commit()?;
        Ok(outcome)
    }

    /// The same, for a table that must exist. It is not opened, so it may be damaged.
    pub(super) fn write_to(
        &self,
        table: &Name,
        change: impl FnOnce(&mut Transaction, &Planner) -> Result<()>,
    ) -> Result<()> {
        self.session.existing()?;
        self.write(|transaction, planner| match transaction.info(&table.text) {
            Some(_) => change(transaction, planner),
            None => Err(planner.no_table(&table.text).at(table.span)),
        })
    }

    pub(super) fn import(
        &self,
        path: &ast::Expr,
        table: &Name,
        mode: &ImportMode,
        options: &[Setting],
    ) -> Result<Results> {
        let matching = match mode {
            ImportMode::Append | ImportMode::Replace => None,
            ImportMode::Key(names) => Some(Matching::Key(names)),
            ImportMode::Join(names) => Some(Matching::Join(names)),
        };
        let counts = self.write(|transaction, planner| {
            if matches!(mode, ImportMode::Join(_)) && transaction.info(&table.text).is_none() {
                return Err(planner.no_table(&table.text).at(table.span));
            }
            let pattern = planner.string(path)?;
            let options = &planner.options(options, &import::OPTIONS)?;
            let to = Destination {
                transaction,
                table: &table.text,
                replace: *mode == ImportMode::Replace,
                options,
                context: self.context,
            };
            to.fill(|to| import::import_files(&pattern, matching, to))
                .map_err(|error| error.at(path.span))
        })?;
        self.report(counts)
    }

    pub(super) fn fetch(&self, fetch: &ast::Fetch) -> Result<Results> {
        let counts = self.write(|transaction, planner| {
            let years = fetch.years.as_ref().map(|years| year_range(planner, years)).transpose()?;
            let to = Destination {
                transaction,
                table: &fetch.table.text,
                replace: fetch.replace,
                options: &planner.options(&fetch.options, &alphaearth::OPTIONS)?,
                context: self.context,
            };
            to.fill(|to| match &fetch.ground {
                ast::Ground::Within(area) => alphaearth::fetch(
                    Ground::Within(&Scope::new(planner, &[]).area(area)?),
                    years,
                    to,
                ),
                ast::Ground::At(path) => {
                    alphaearth::fetch(Ground::At(&planner.string(path)?), years, to)
                }
            })
        })?;
        self.report(counts)
    }

    pub(super) fn report(&self, counts: Imported) -> Result<Results> {
        let row = vec![(counts.imported as i64).into(), (counts.skipped as i64).into()];
        Results::committed(
            &Computed::rows("Import", &[("imported", Integer), ("skipped", Integer)], vec![row]),
            self.context,
        )
    }

    pub(super) fn drop_table(&self, table: &Name, if_exists: bool) -> Result<()> {
        if if_exists && self.session.store.snapshot()?.is_none() {
            return Ok(());
        }
        self.session.existing()?;
        self.write(|transaction, planner| match transaction.info(&table.text) {
            Some(_) => Ok(transaction.drop_table(&table.text)?),
            None if if_exists => Ok(()),
            None => Err(planner.no_table(&table.text).at(table.span)),
        })
    }

    pub(super) fn delete(&self, table: &Name, filter: Option<&ast::Expr>) -> Result<()> {
        self.write_to(table, |transaction, planner| {
            let rows = planner.select_rows(planner.table_quietly(&table.text)?, filter)?;
            if rows.count() > 0 {
                transaction.delete(&table.text, &rows)?;
            }
            self.context.note(format!("deleted {}", counted(rows.count(), "row")));
            Ok(())
        })
    }

    pub(super) fn compact(&self, table: &Name) -> Result<()> {
        self.write_to(table, |transaction, _| Ok(transaction.compact(&table.text)?))
    }

    pub(super) fn create_index(
        &self,
        table: &Name,
        method: &Name,
        options: &[Setting],
    ) -> Result<()> {
        self.write_to(table, |transaction, planner| {
            let rows = transaction.info(&table.text).map_or(0, |info| info.rows());
            let spec = index_spec(planner, method, options, rows)?;
            transaction
                .create_index(&table.text, spec)
                .map_err(|error| Error::from(error).at(table.span))
        })
    }

    pub(super) fn drop_index(&self, table: &Name, method: &Name) -> Result<()> {
        self.write_to(table, |transaction, _| {
            match transaction.drop_index(&table.text, index_kind(method)?)? {
                true => Ok(()),
                false => Err(no_index(table, method)),
            }
        })
    }

    pub(super) fn create_place(
        &self,
        written: &ast::Expr,
        replace: bool,
        at: &Location,
    ) -> Result<()> {
        self.write(|transaction, planner| {
            let name = planner.string(written)?.trim().to_owned();
            let point = planner.locate(at, None)?.point;
            let known = transaction.places_mut();
            if name.is_empty() {
                return Err(Error::invalid("a place needs a name").at(written.span));
            }
            if !replace && known.iter().any(|place| places::names(&name, place)) {
                return Err(Error::invalid(format!("there is already a place '{name}'"))
                    .help("move it with CREATE OR REPLACE PLACE")
                    .at(written.span));
            }
            known.retain(|place| !places::names(&name, place));
            known.push(Place { name, lon: point.lon, lat: point.lat });
            Ok(())
        })
    }

    pub(super) fn drop_place(&self, written: &ast::Expr) -> Result<()> {
        self.session.existing()?;
        self.write(|transaction, planner| {
            let name = planner.string(written)?;
            let known = transaction.places_mut();
            let missing = || {
                Error::unknown(
                    format!("you have made no place '{name}'"),
                    &name,
                    known.iter().map(|place| &place.name[..]),
                )
                .at(written.span)
            };
            let index =
                known.iter().position(|place| places::names(&name, place)).ok_or_else(missing)?;
            known.remove(index);
            Ok(())
        })
    }
}

fn year_range(planner: &Planner, [first, last]: &[ast::Expr; 2]) -> Result<RangeInclusive<i64>> {
    let year = |written: &ast::Expr| {
        let year = planner.constant(written)?.as_i64().filter(|year| (1000..=9999).contains(year));
        year.ok_or_else(|| Error::invalid("expected a year, such as 2024").at(written.span))
    };
    let years = year(first)?..=year(last)?;
    if years.is_empty() {
        return Err(Error::invalid("the earlier year comes first").at(first.span.to(last.span)));
    }
    Ok(years)
}

pub(super) fn no_index(table: &Name, method: &Name) -> Error {
    Error::invalid(format!("{} has no {} index", table.text, method.text)).at(method.span)
}

/// The usual choices for an index on this many rows, changed by any options.
pub(super) fn index_spec(
    planner: &Planner,
    method: &Name,
    settings: &[Setting],
    rows: usize,
) -> Result<IndexSpec> {
    let kind = index_kind(method)?;
    kind.require().map_err(|error| Error::from(error).at(method.span))?;
    let mut spec = IndexSpec::new(kind);
    let count = |options: &Options, name, range, value: &mut u32| {
        options.count(name, range).map(|given| *value = given.map_or(*value, |given| given as u32))
    };
    match &mut spec {
        IndexSpec::Ivf { list_rows } => {
            let lists =
                planner.options(settings, &["lists"])?.count("lists", 1..=u32::MAX as usize)?;
            *list_rows = lists.map_or(*list_rows, |lists| (rows / lists).clamp(1, 1 << 20) as u32);
        }
        IndexSpec::Hnsw { links, beam } => {
            let options = planner.options(settings, &["m", "ef_construction"])?;
            count(&options, "m", 4..=64, links)?;
            count(&options, "ef_construction", 8..=2000, beam)?;
        }
        IndexSpec::Faiss { factory, probes } => {
            let options = planner.options(settings, &["factory", "nprobe"])?;
            count(&options, "nprobe", 1..=1 << 24, probes)?;
            *factory = options
                .get("factory", "text such as 'IVF3500,Flat'", |value| {
                    value.as_str().map(String::from)
                })?
                .unwrap_or(std::mem::take(factory));
        }
    }
    Ok(spec)
}
