//! The operators that run a [`Search`] on a stored table.
//!
//! A page of hits is a slice of the order that [`Ranking`] builds. When every hit is wanted there
//! is nothing to pick, so the rows are compared as they are scanned, and then sorted.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::BooleanArray;
use landql_core::value::{Type, floats, numbers};
use landql_core::words::counted;
use landql_core::{Context, Result, locked};
use landql_storage::{Block, Hit, IndexKind, Kernels, Method, RowList};

use super::{Operator, Plan, Sort, Thin};
use crate::batch::{BATCH_ROWS, Batches, Needed};
use crate::expr::Expr;
use crate::field::{Field, Fields};
use crate::search::{Ranked, Ranking, Search, SearchReport};
use crate::table::read_rows;
use crate::task::{Tasks, run_tasks};

impl Search {
    /// Its hits, under these names. Unless `sorted`, they may come in any order.
    pub fn plan(self, fields: Fields, sorted: bool) -> Plan {
        if !self.wants_all() {
            return Plan::sharing(fields, Page(self));
        }

        let keys = self.order();
        let thinning = self.thinning.clone();
        let mut plan = Plan::sharing(fields, EveryHit(self));
        if sorted {
            plan = plan.then(|input| Sort { input, keys, limit: usize::MAX });
        }
        Thin::optional(plan, thinning)
    }

    /// The first page, with a last column that says which hits are late: missed by the index at
    /// first, and so out of order. A provider needs that to merge the pages of several tables.
    pub fn marked(self) -> Plan {
        Plan::new(Self::marked_fields(self.filter.fields()), MarkedPage(self))
    }

    /// The columns of a [marked](Self::marked) page.
    pub fn marked_fields(of_table: Vec<Field>) -> Vec<Field> {
        let mut fields = Self::fields(of_table);
        fields.push(Field::new("late", Type::Boolean));
        fields
    }
}

/// The hits from `offset` up to `limit`, best first.
struct Page(Search);

impl Operator for Page {
    fn explain(&self, context: &Context) -> Result<String> {
        explain_page(&self.0, context)
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let search = &self.0;
        if search.limit == 0 {
            return Ok(Box::new(std::iter::empty()));
        }

        let Ranked { mut hits, in_order, .. } = rank(search, context)?;
        if search.offset == 0 && in_order < hits.len() {
            // No page comes before this one, so its late hits can have their proper places.
            hits.sort_unstable_by(Hit::rank);
        }
        hits.drain(..search.offset.min(hits.len()));

        let table = &search.filter.table;
        if let Some((lon, lat)) = table.info().column("lon").zip(table.info().column("lat")) {
            let coordinates = || {
                let rows = RowList::at(hits.iter().map(|hit| hit.position));
                Ok([numbers(&table.read(lon, &rows)?), numbers(&table.read(lat, &rows)?)])
            };
            search.note_own_site(hits.len(), coordinates, context)?;
        }

        let needed = needed.clone();
        let context = context.clone();
        Ok(Box::new(batch_ranges(hits.len()).map(move |ranks| {
            context.check()?;
            self.0.read(&hits[ranks], &needed)
        })))
    }
}

/// The operator of [`Search::marked`].
struct MarkedPage(Search);

impl Operator for MarkedPage {
    fn explain(&self, context: &Context) -> Result<String> {
        explain_page(&self.0, context)
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let Ranked { hits, in_order, .. } = rank(&self.0, context)?;
        let needed = needed[..needed.len() - 1].to_vec();
        Ok(Box::new(batch_ranges(hits.len()).map(move |ranks| {
            let mut batch = self.0.read(&hits[ranks.clone()], &needed)?;
            let late: BooleanArray = ranks.map(|rank| Some(rank >= in_order)).collect();
            batch.columns.push(Some(Arc::new(late)));
            Ok(batch)
        })))
    }
}

/// Every row that meets a search's conditions, in the order that they are stored in.
struct EveryHit(Search);

impl Operator for EveryHit {
    fn explain(&self, context: &Context) -> Result<String> {
        explain_report(&self.0, SearchReport { method: Method::Exact, rows_read: None }, context)
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        self.tasks(needed, context).map(run_tasks)
    }

    fn tasks(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Tasks> {
        let filter = self.0.filter.clone();
        let needed = Expr::need(&self.0.on_hits, needed.clone());
        filter.tasks(context.clone(), move |blocks: &[Block]| {
            let search = &self.0;
            let table = &search.filter.table;
            // The conditions on the hits drop the few rows that are screened in, but fall short.
            let rows = table.screen(&search.direction, search.floor, blocks)?;

            let mut batch = read_rows(table, &rows, &needed[..needed.len() - 1])?;
            batch.columns.push(Some(floats(table.cosines(&search.direction, &rows)?, None)));
            Expr::keep(&search.on_hits, batch)
        })
    }
}

/// The order of the hits, up to the end of the page.
fn rank(search: &Search, context: &Context) -> Result<Ranked> {
    let mut ranked = Ranking::new(search, context)?.run()?;
    ranked.hits.truncate(search.wanted());
    *locked(&search.report) = Some(ranked.report);
    Ok(ranked)
}

/// The rows of each batch, of so many in all.
fn batch_ranges(rows: usize) -> impl Iterator<Item = Range<usize>> {
    (0..rows).step_by(BATCH_ROWS).map(move |start| start..rows.min(start + BATCH_ROWS))
}

/// How a page was found, or else how it would be.
fn explain_page(search: &Search, context: &Context) -> Result<String> {
    let last_run = *locked(&search.report);
    let report = match last_run {
        Some(report) => report,
        None => Ranking::new(search, context)?.forecast(),
    };
    explain_report(search, report, context)
}

fn explain_report(search: &Search, report: SearchReport, context: &Context) -> Result<String> {
    let method = match report.method {
        Method::Exact => "exact scan".into(),
        Method::Index(IndexKind::Faiss) => "faiss index".into(),
        Method::Index(kind) => format!("{} index at recall {}", kind.name(), context.recall),
    };
    let read = report.rows_read.map(|read| format!(", {} read", counted(read, "row")));
    Ok(format!(
        "Search {}{}: {} of {}, by {method} ({}){}",
        search.filter.table.info().name,
        search.filter.explain(),
        search.explain_hits(),
        counted(search.filter.select(context)?.count(), "candidate"),
        Kernels::best().name(),
        read.unwrap_or_default()
    ))
}
