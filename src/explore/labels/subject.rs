//! The table that is being labelled, in the year that is on the screen.

use std::sync::Arc;

use landql_core::{Error, Result};
use landql_engine::exec::{Scan, TableProvider};
use landql_geo::{Point, Rect};
use landql_grammar::quote_name;
use landql_storage::Table;

use crate::Database;

pub(super) struct Subject {
    pub table: Arc<Table>,
    /// `None` for a table without years.
    pub year: Option<i64>,
    pub extent: Rect,
}

/// What a label says, whether it was drawn or imported.
pub(super) struct LabelledPlace {
    pub class: String,
    pub year: Option<i64>,
    pub centre: Point,
}

/// A table whose rows are in this database's own files, as spatial joins need them to be.
pub(super) fn local_table(database: &Database, name: &str) -> Result<Arc<Table>> {
    match database.session.existing()?.table(name)? {
        Some(table) if table.info().is_sharded() => {
            Err(Error::invalid(format!("{name} is sharded, and labels are joined to no shards"))
                .help("copy the part that you need with CREATE TABLE ... AS SELECT"))
        }
        Some(table) => Ok(table),
        None => Err(Error::invalid(format!("there is no table {name}"))),
    }
}

impl Subject {
    pub fn open(database: &Database, name: &str, year: Option<i64>) -> Result<Self> {
        let table = local_table(database, name)?;
        if table.dimension() == 0 {
            return Err(Error::invalid(format!("{name} has no embedding to make a map from"))
                .help("pick a table of embeddings; this one may serve as its imported labels"));
        }
        let Some(extent) = Scan::of(table.clone()).extent()? else {
            return Err(Error::invalid(format!("{name} has no coordinates to put labels at")));
        };

        let has_years = match table.info().column("year") {
            Some(column) => !table.overall_bounds(column)?.range().is_empty(),
            None => false,
        };
        if has_years && year.is_none() {
            return Err(Error::invalid(format!("a label of {name} is of one year, so pick one")));
        }
        Ok(Self { table, year: year.filter(|_| has_years), extent })
    }

    pub fn name(&self) -> &str {
        &self.table.info().name
    }

    /// Its name in a statement.
    pub fn quoted(&self) -> String {
        quote_name(self.name()).into()
    }

    /// ` WHERE year = 2023`, or nothing.
    pub fn in_its_year(&self) -> String {
        self.year.map(|year| format!(" WHERE year = {year}")).unwrap_or_default()
    }
}
