//! The table that a question is put to. Facts come from it only by statements, which are kept.

use std::sync::{Arc, Mutex};

use landql_core::words::distance;
use landql_core::{Context, Error, Result, Value, locked};
use landql_geo::places::whereabouts;
use landql_geo::{Point, Sites};
use landql_grammar::quote_name;
use landql_storage::{Snapshot, Table};

use crate::Results;

/// Runs the statements behind an answer. It is given from above, as they may use any verb.
pub(crate) trait QueryRunner: Send + Sync {
    fn run(&self, text: &str, snapshot: &Arc<Snapshot>, context: &Arc<Context>) -> Result<Results>;
}

/// A table, with the statements that have been run on it for one answer.
pub(crate) struct FactSource {
    runner: Arc<dyn QueryRunner>,
    pub snapshot: Arc<Snapshot>,
    pub table: Arc<Table>,
    pub context: Arc<Context>,
    statements: Mutex<Vec<String>>,
}

/// A row of a result.
pub(crate) struct Record {
    names: Arc<[String]>,
    values: Vec<Value>,
}

/// How many rows a place has in a year. A table without years has one count, with no year.
pub(crate) struct YearCount {
    pub year: Option<i64>,
    pub rows: usize,
}

impl Record {
    /// Null if there is no such column.
    pub fn value(&self, column: &str) -> &Value {
        let index = self.names.iter().position(|name| name == column);
        index.map_or(&Value::Null, |index| &self.values[index])
    }

    pub fn at(&self, index: usize) -> &Value {
        &self.values[index]
    }

    pub fn number(&self, column: &str) -> Option<f64> {
        self.value(column).as_f64().filter(|number| number.is_finite())
    }

    pub fn text(&self, column: &str) -> &str {
        self.value(column).as_str().unwrap_or_default()
    }

    pub fn point(&self) -> Option<Point> {
        Some(Point { lon: self.number("lon")?, lat: self.number("lat")? })
    }
}

impl FactSource {
    pub fn new(
        snapshot: Arc<Snapshot>,
        table: Arc<Table>,
        context: Arc<Context>,
        runner: Arc<dyn QueryRunner>,
    ) -> Result<Self> {
        let source = Self { runner, snapshot, table, context, statements: Mutex::default() };
        source.sites()?;
        if source.table.dimension() == 0 {
            let message = format!("{} has no embedding, which ASK needs", source.name());
            return Err(Error::invalid(message));
        }
        if source.table.info().rows() == 0 {
            return Err(Error::invalid(format!("{} has no rows", source.name())));
        }
        Ok(source)
    }

    /// The same table, with no statements or notes yet.
    pub fn afresh(&self) -> Result<Self> {
        let context = self.context.aside().into();
        Self::new(self.snapshot.clone(), self.table.clone(), context, self.runner.clone())
    }

    pub fn name(&self) -> &str {
        &self.table.info().name
    }

    /// Its name as a statement has it.
    pub fn quoted(&self) -> String {
        quote_name(self.name()).into()
    }

    /// Runs a query, and keeps it as one of those behind the answer.
    pub fn run(&self, statement: &str) -> Result<Vec<Record>> {
        self.keep(statement);
        self.look_up(statement)
    }

    /// The same, but its notes are dropped.
    pub fn run_quietly(&self, statement: &str) -> Result<Vec<Record>> {
        self.keep(statement);
        self.afresh()?.look_up(statement)
    }

    fn keep(&self, statement: &str) {
        let mut kept = locked(&self.statements);
        if !kept.iter().any(|earlier| earlier == statement) {
            kept.push(statement.into());
        }
    }

    /// Runs a query that is behind no figure of the answer.
    pub fn look_up(&self, text: &str) -> Result<Vec<Record>> {
        let run = || {
            let mut results = self.runner.run(text, &self.snapshot, &self.context)?;
            let schema = results.schema();
            let names: Arc<[String]> =
                schema.fields().iter().map(|field| field.name().clone()).collect();
            let rows = results.rows()?.into_iter();
            Ok(rows.map(|values| Record { names: names.clone(), values }).collect())
        };
        // An error's span is in this text, which is not what the user wrote.
        run().map_err(Error::unplaced)
    }

    /// The statements that have been kept, as a script.
    pub fn script(&self) -> String {
        let lines: Vec<_> =
            locked(&self.statements).iter().map(|text| format!("{text};")).collect();
        lines.join("\n")
    }

    /// How many rows meet a condition in each year that has any.
    pub fn rows_by_year(&self, condition: &str) -> Result<Vec<YearCount>> {
        let from = format!("FROM {} WHERE {condition}", self.quoted());
        let counts = self.run(&match self.table.info().column("year") {
            Some(_) => format!("SELECT year, count(*) AS n {from} GROUP BY year ORDER BY year"),
            None => format!("SELECT count(*) AS n {from}"),
        })?;
        let counts = counts.iter().map(|row| YearCount {
            year: row.value("year").as_i64(),
            rows: row.number("n").unwrap_or(0.0) as usize,
        });
        Ok(counts.filter(|count| count.rows > 0).collect())
    }

    pub fn sites(&self) -> Result<Sites<'_>> {
        landql_engine::exec::table_sites(&self.table).ok_or_else(|| {
            Error::invalid(format!(
                "{} has no coordinates, so no place can be found in it",
                self.name()
            ))
            .help("INTERPRET ROWS (condition) describes its rows without them")
        })
    }

    /// Whether a site is near enough to a point to answer for it.
    pub fn covers(&self, point: Point) -> Result<bool> {
        Ok(self.sites()?.resolve(point)?.is_some_and(|(_, covered)| covered))
    }

    /// A suggestion for when it covers none of some points.
    pub fn nearest_cover(&self, points: &[Point]) -> Result<String> {
        let mut sites = Vec::new();
        for &point in points {
            sites.extend(self.sites()?.nearest(point, 1)?);
        }

        let Some(site) = sites.iter().min_by(|a, b| a.km.total_cmp(&b.km)) else {
            return Ok("none of its rows has coordinates".into());
        };
        let km = distance(site.km);
        Ok(format!("the nearest that it covers is {km} away, {}", whereabouts(site.point)))
    }

    /// Somewhere that it covers: `at lon -90.0000, lat 40.0000`.
    pub fn example(&self) -> Result<String> {
        let site = self.sites()?.nearest(Point { lon: -90.0, lat: 40.0 }, 1)?.pop();
        Ok(site.map_or("near Hanover, NH".into(), |site| {
            format!("at lon {:.4}, lat {:.4}", site.point.lon, site.point.lat)
        }))
    }
}
