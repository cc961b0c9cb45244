//! `SIMILAR TO` on a table. It gives the scan's columns, then `similarity`.
//!
//! A page of hits is a slice of the order that [`Ranking`] builds. When every hit is wanted there
//! is nothing to pick, so the rows are compared as they are scanned, and then sorted.

use std::sync::{Arc, Mutex};

use arrow::array::BooleanArray;
use arrow::compute::SortOptions;
use landql_core::value::{Type, floats, numbers};
use landql_core::words::{counted, grouped};
use landql_core::{Context, Result, locked};
use landql_geo::Point;
use landql_storage::{Block, Direction, Hit, IndexKind, Kernels, Method, Rows};

use super::ranking::{Ranked, Ranking, Report};
use super::scan::read_runs;
use super::{
    BATCH_ROWS, Batch, Batches, Expr, Field, Needed, Operator, Plan, Sort, SortKey, TableFilter,
    Thin, Thinning, read_rows,
};

pub struct Search {
    pub filter: TableFilter,
    pub direction: Direction,
    /// The least similarity that `on_hits` allows.
    pub floor: f64,
    /// The conditions that mention `similarity`.
    pub on_hits: Vec<Expr>,
    pub thinning: Option<Thinning>,
    /// The anchors' own sites.
    pub anchors: Vec<Point>,
    pub offset: usize,
    pub limit: usize,
    /// `None` leaves it to the costs.
    pub method: Option<Method>,
    /// How the last run went.
    pub report: Mutex<Option<Report>>,
}

impl Search {
    pub fn fields(mut of_table: Vec<Field>) -> Vec<Field> {
        of_table.push(Field::new("similarity", Type::Float));
        of_table
    }

    pub fn wanted(&self) -> usize {
        self.offset.saturating_add(self.limit)
    }

    /// Whether it gives all its hits, rather than a page of them.
    pub fn wants_all(&self) -> bool {
        self.offset == 0 && self.limit == usize::MAX
    }

    /// The keys that put its hits best first.
    pub fn order(&self) -> Vec<SortKey> {
        let fields = Self::fields(self.filter.fields());
        let key = |column, descending| SortKey {
            expr: Expr::column(&fields, column),
            options: SortOptions { descending, nulls_first: false },
        };
        let rowid = self.filter.table.info().columns.len();
        vec![key(fields.len() - 1, true), key(rowid, false)]
    }

    /// Its hits, under these names. Unless `sorted`, they may come in any order.
    pub fn plan(self, fields: Vec<Field>, sorted: bool) -> Plan {
        if !self.wants_all() {
            return Plan::new(fields, self);
        }
        let keys = self.order();
        let thinning = self.thinning.clone();
        let mut plan = Plan::new(fields, EveryHit(self));
        if sorted {
            plan = plan.then(|input| Sort { input, keys, limit: usize::MAX });
        }
        Thin::optional(plan, thinning)
    }

    /// The columns of a [marked](Self::marked) page.
    pub fn marked_fields(of_table: Vec<Field>) -> Vec<Field> {
        let mut fields = Self::fields(of_table);
        fields.push(Field::new("late", Type::Boolean));
        fields
    }

    /// The first page with a last column that says which hits are late, to be merged with others.
    pub fn marked(self) -> Plan {
        Plan::new(Self::marked_fields(self.filter.fields()), Marked(self))
    }

    /// The order, up to the end of the page.
    fn ranked(&self, context: &Context) -> Result<Ranked> {
        let mut ranked = Ranking::new(self, context)?.run()?;
        ranked.hits.truncate(self.wanted());
        *locked(&self.report) = Some(ranked.report);
        Ok(ranked)
    }

    pub(super) fn read(&self, hits: &[Hit], needed: &[bool]) -> Result<Batch> {
        let rows = Rows::at(hits.iter().map(|hit| hit.position));
        let mut batch = read_rows(&self.filter.table, &rows, &needed[..needed.len() - 1])?;
        batch.columns.push(Some(floats(hits.iter().map(|hit| hit.similarity).collect(), None)));
        Ok(batch)
    }

    /// Suggests thinning if most of some hits are at the anchors' own sites.
    pub fn note_own_site(
        &self,
        hits: usize,
        coordinates: impl FnOnce() -> Result<[Vec<f64>; 2]>,
        context: &Context,
    ) -> Result<()> {
        if self.thinning.is_some()
            || !(2..=100).contains(&hits)
            || !(1..=100).contains(&self.anchors.len())
        {
            return Ok(());
        }
        let [lons, lats] = coordinates()?;
        let points = lons.into_iter().zip(lats).map(|(lon, lat)| Point { lon, lat });
        let own = points.filter(|point| self.anchors.contains(point)).count();
        if 2 * own >= hits && own > self.anchors.len() {
            let hits = counted(hits, "hit");
            context.note(format!(
                "{own} of the {hits} are the anchor's own site; add DISTINCT \
                SITES or SPREAD 50 KM to see other places"
            ));
        }
        Ok(())
    }

    /// Which hits are wanted, for `EXPLAIN`.
    pub fn explain_hits(&self) -> String {
        let mut which = match self.limit {
            usize::MAX => "all".into(),
            _ => format!("top {}", grouped(self.wanted())),
        };
        if !self.on_hits.is_empty() {
            let fields = Self::fields(self.filter.fields());
            which += &format!(" with {}", Expr::show_all(&self.on_hits, &fields, " AND "));
        }
        if let Some(rule) = self.thinning.as_ref().filter(|_| !self.wants_all()) {
            which += &format!(", {}", rule.explain());
        }
        which
    }

    fn explain_as(&self, report: Report, context: &Context) -> String {
        let how = match report.method {
            Method::Exact => "exact scan".into(),
            Method::Index(IndexKind::Faiss) => "faiss index".into(),
            Method::Index(kind) => format!("{} index at recall {}", kind.name(), context.recall),
        };
        let read = report.rows_read.map(|read| format!(", {} read", counted(read, "row")));
        format!(
            "Search {}{}: {} of {}, by {how} ({}){}",
            self.filter.table.info().name,
            self.filter.explain(),
            self.explain_hits(),
            counted(report.candidates, "candidate"),
            Kernels::best().name(),
            read.unwrap_or_default()
        )
    }
}

impl Operator for Search {
    fn explain(&self, context: &Context) -> Result<String> {
        let report = *locked(&self.report);
        let report = match report {
            Some(report) => report,
            None => Ranking::new(self, context)?.forecast(),
        };
        Ok(self.explain_as(report, context))
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        if self.limit == 0 {
            return Ok(Box::new(std::iter::empty()));
        }
        let Ranked { mut hits, in_order, .. } = self.ranked(context)?;
        if self.offset == 0 && in_order < hits.len() {
            // No page comes before this one, so its late hits can have their proper places.
            hits.sort_unstable_by(Hit::rank);
        }
        hits.drain(..self.offset.min(hits.len()));

        let table = &self.filter.table;
        if let Some((lon, lat)) = table.info().column("lon").zip(table.info().column("lat")) {
            let read = || {
                let rows = Rows::at(hits.iter().map(|hit| hit.position));
                Ok([numbers(&table.read(lon, &rows)?), numbers(&table.read(lat, &rows)?)])
            };
            self.note_own_site(hits.len(), read, context)?;
        }
        let (needed, context) = (needed.clone(), context.clone());
        Ok(Box::new((0..hits.len()).step_by(BATCH_ROWS).map(move |start| {
            context.check()?;
            self.read(&hits[start..hits.len().min(start + BATCH_ROWS)], &needed)
        })))
    }
}

struct Marked(Search);

impl Operator for Marked {
    fn explain(&self, context: &Context) -> Result<String> {
        self.0.explain(context)
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let Ranked { hits, in_order, .. } = self.0.ranked(context)?;
        let needed = needed[..needed.len() - 1].to_vec();
        Ok(Box::new((0..hits.len()).step_by(BATCH_ROWS).map(move |start| {
            let ranks = start..hits.len().min(start + BATCH_ROWS);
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
        let candidates = self.0.filter.select(context)?.count();
        let report = Report { method: Method::Exact, candidates, rows_read: None };
        Ok(self.0.explain_as(report, context))
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let filter = self.0.filter.clone();
        let needed = Expr::need(&self.0.on_hits, needed.clone());
        read_runs(filter, context.clone(), move |blocks: &[Block]| {
            let search = &self.0;
            let hits = search.filter.table.compare(&search.direction, search.floor, blocks)?;
            Expr::keep(&search.on_hits, search.read(&hits, &needed)?)
        })
    }
}
