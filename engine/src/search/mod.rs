//! A similarity search on a table: what it asks for, and how its hits are found.
//!
//! A [`Search`] is a description, which the planner hands to the table's provider. For a stored
//! table, `ranking` turns it into an order of hits, and `thinning` drops those too near each other.

mod ranking;
mod thinning;

use std::sync::Mutex;

use arrow::compute::SortOptions;
use landql_core::value::{Type, floats};
use landql_core::words::{counted, grouped};
use landql_core::{Context, Result};
use landql_geo::Point;
use landql_storage::{Direction, Hit, Method, RowList};

pub(crate) use self::ranking::{Ranked, Ranking};
pub use self::thinning::{Thinner, Thinning};
use crate::batch::Batch;
use crate::expr::{Expr, SortKey};
use crate::field::Field;
use crate::table::{TableFilter, read_rows};

/// What a `SIMILAR TO` asks of a table. Its columns are the scan's, then `similarity`.
pub struct Search {
    /// The table, and the conditions that do not mention `similarity`.
    pub filter: TableFilter,
    /// What the rows are compared with.
    pub direction: Direction,
    /// The least similarity that `on_hits` allows.
    pub floor: f64,
    /// The conditions that mention `similarity`.
    pub on_hits: Vec<Expr>,
    pub thinning: Option<Thinning>,
    /// The anchors' own sites.
    pub anchors: Vec<Point>,
    pub offset: usize,
    /// `usize::MAX` for no limit.
    pub limit: usize,
    /// `None` leaves it to the costs.
    pub method: Option<Method>,
    /// How the last run went.
    pub report: Mutex<Option<SearchReport>>,
}

/// How a search went, or would go, for `EXPLAIN`.
#[derive(Clone, Copy)]
pub struct SearchReport {
    pub method: Method,
    /// `None` before it has run.
    pub rows_read: Option<usize>,
}

impl Search {
    /// A search's columns, given those of the table's scan.
    pub fn fields(mut of_table: Vec<Field>) -> Vec<Field> {
        of_table.push(Field::new("similarity", Type::Float));
        of_table
    }

    /// How many hits there are up to the end of the page.
    pub fn wanted(&self) -> usize {
        self.offset.saturating_add(self.limit)
    }

    /// Whether it gives all its hits, rather than a page of them.
    pub fn wants_all(&self) -> bool {
        self.offset == 0 && self.limit == usize::MAX
    }

    /// The keys that put its hits best first: `similarity`, and then `rowid` among equals.
    pub fn order(&self) -> Vec<SortKey> {
        let fields = Self::fields(self.filter.fields());
        let similarity = fields.len() - 1;
        let rowid = self.filter.table.info().columns.len();

        let key = |column, descending| SortKey {
            expr: Expr::column(&fields, column),
            options: SortOptions { descending, nulls_first: false },
        };
        vec![key(similarity, true), key(rowid, false)]
    }

    /// The rows of some hits. The last column, `similarity`, is there whether needed or not.
    pub(crate) fn read(&self, hits: &[Hit], needed: &[bool]) -> Result<Batch> {
        let rows = RowList::at(hits.iter().map(|hit| hit.position));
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
        // Each hit is compared with each anchor, so there must be few of both.
        let are_few = (2..=100).contains(&hits) && (1..=100).contains(&self.anchors.len());
        if self.thinning.is_some() || !are_few {
            return Ok(());
        }

        let [lons, lats] = coordinates()?;
        let points = lons.into_iter().zip(lats).map(|(lon, lat)| Point { lon, lat });
        let at_anchors = points.filter(|point| self.anchors.contains(point)).count();
        // That an anchor finds its own row is no surprise.
        if 2 * at_anchors >= hits && at_anchors > self.anchors.len() {
            let hits = counted(hits, "hit");
            context.note(format!(
                "{at_anchors} of the {hits} are the anchor's own site; add DISTINCT \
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
}
