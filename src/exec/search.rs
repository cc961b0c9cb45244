//! `SIMILAR TO` on a table. It gives the scan's columns, then `similarity`.
//!
//! Conditions on the table narrow the candidates before the search. Those on `similarity`, and
//! thinning, can only be applied to hits, so the search widens until enough of them are left.

use std::sync::{Arc, Mutex};

use arrow::array::{AsArray, UInt64Array};
use arrow::datatypes::UInt64Type;
use landql_storage::{
    self as storage, Block, Direction, Hit, IndexKind, Kernels, Method, Rows, Selection,
};

use super::filter::Candidates;
use super::thin::Thinner;
use super::{
    BATCH_ROWS, Batch, Batches, Expr, Field, Needed, Operator, TableFilter, Thinning, read_rows,
};
use crate::Result;
use crate::context::{Context, locked};
use crate::geo::Point;
use crate::value::{Type, floats, numbers};
use crate::words::{counted, grouped};

/// Testing more rows than this against the filter costs more than a search, so if at least
/// [`COMMON`] of them pass, only hits are tested.
const MANY_ROWS: usize = 100_000;
const COMMON: f64 = 0.05;

pub(crate) struct Search {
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
    /// The last run's method, its candidates, and the rows that it read.
    pub report: Mutex<Option<(Method, usize, usize)>>,
}

/// The rows to search among.
struct Among {
    rows: Option<Arc<Selection>>,
    /// If the filter is still to be applied to the hits, about what share of the rows pass it.
    passing: Option<f64>,
}

impl Search {
    pub fn fields(mut of_table: Vec<Field>) -> Vec<Field> {
        of_table.push(Field::new("similarity", Type::Float));
        of_table
    }

    pub fn wanted(&self) -> usize {
        self.offset.saturating_add(self.limit)
    }

    fn count(&self, among: &Among) -> usize {
        among.rows.as_ref().map_or(self.filter.table.info().rows(), |rows| rows.count())
    }

    fn method(&self, k: usize, among: &Among, recall: f64) -> Method {
        self.method.unwrap_or_else(|| self.filter.table.cheapest(k, self.count(among), recall))
    }

    fn among(&self, context: &Context) -> Result<Among> {
        if self.filter.conditions.is_empty() {
            return Ok(Among { rows: None, passing: None });
        }
        let runs = self.filter.candidates()?;
        let untested = runs
            .iter()
            .filter(|run| !run.unsettled.is_empty())
            .map(|run| run.blocks.len() * storage::BLOCK);
        if untested.sum::<usize>() > MANY_ROWS {
            let rows = Some(Arc::new(Selection::new(
                runs.iter().flat_map(|run| &run.blocks).copied().collect(),
            )));
            let among = Among { rows, passing: Some(self.share_passing(&runs)?) };
            if among.passing >= Some(COMMON)
                && self.method(self.first_k(&among), &among, context.recall) != Method::Exact
            {
                return Ok(among);
            }
        }
        Ok(Among { rows: Some(self.filter.select_from(&runs, context)?), passing: None })
    }

    /// An estimate from a few blocks spread through the candidates.
    fn share_passing(&self, runs: &[Candidates]) -> Result<f64> {
        let all: Vec<_> =
            runs.iter().flat_map(|run| run.blocks.iter().map(move |block| (block, run))).collect();
        let (mut passing, mut tested) = (0, 0);
        for &(block, run) in all.iter().step_by(all.len() / 16 + 1) {
            let alone = Candidates { blocks: vec![*block], unsettled: run.unsettled.clone() };
            passing += self.filter.refine(&alone)?.iter().map(Block::count).sum::<usize>();
            tested += block.count();
        }
        Ok(passing as f64 / tested.max(1) as f64)
    }

    fn first_k(&self, among: &Among) -> usize {
        let thinned = if self.thinning.is_some() { 16.0 } else { 1.0 };
        let sifted = among.passing.map_or(1.0, |share| 2.0 / share.max(COMMON));
        (self.wanted() as f64 * thinned * sifted) as usize
    }

    fn hits(&self, context: &Context) -> Result<Vec<Hit>> {
        let mut among = self.among(context)?;
        let (mut k, mut rows_read, mut rounds) = (self.first_k(&among), 0, 0);
        loop {
            // An index misses more of its last hits than of its first, and sifting may keep only
            // those.
            let sifting = among.passing.is_some() || self.thinning.is_some() || k > self.wanted();
            let recall = if sifting {
                (1.0 - (1.0 - context.recall) / 3.0).min(context.recall.max(storage::MAX_RECALL))
            } else {
                context.recall
            };
            let method = self.method(k, &among, recall);
            let search = storage::Search {
                direction: &self.direction,
                k,
                floor: self.floor,
                among: among.rows.as_deref(),
                recall,
            };
            let found = self.filter.table.search(search, method, context)?;
            let exhausted = found.hits.len() < k || k >= self.count(&among);
            let mut kept = self.sift(found.hits, &among, context)?;
            (rows_read, rounds) = (rows_read + found.rows_read, rounds + 1);
            if kept.len() >= self.wanted() || exhausted {
                *locked(&self.report) = Some((method, self.count(&among), rows_read));
                kept.truncate(self.wanted());
                kept.drain(..self.offset.min(kept.len()));
                return Ok(kept);
            }
            if among.passing.is_some() && (rounds > 1 || 4 * kept.len() < self.wanted()) {
                // The rows that pass lie elsewhere, so it pays to find them first after all.
                among = Among { rows: Some(self.filter.select(context)?), passing: None };
                k = self.first_k(&among);
            } else {
                k = k.saturating_mul(8);
            }
        }
    }

    /// The hits that meet the remaining conditions and survive thinning, until there are enough.
    fn sift(&self, hits: Vec<Hit>, among: &Among, context: &Context) -> Result<Vec<Hit>> {
        let conditions =
            self.filter.conditions.iter().filter(|_| among.passing.is_some()).chain(&self.on_hits);
        if conditions.clone().next().is_none() && self.thinning.is_none() {
            return Ok(hits);
        }
        let mut needed =
            Expr::need(conditions.clone(), vec![false; self.filter.fields().len() + 1]);
        self.thinning.iter().flat_map(|rule| rule.columns).for_each(|column| needed[column] = true);
        let (mut thinner, mut kept) = (self.thinning.clone().map(Thinner::new), Vec::new());
        for hits in hits.chunks(self.wanted().saturating_mul(4).clamp(64, BATCH_ROWS)) {
            context.check()?;
            let mut batch = self.read(hits, &needed)?;
            batch.columns.push(Some(Arc::new(UInt64Array::from_iter_values(0..hits.len() as u64))));
            batch = Expr::keep(conditions.clone(), batch)?;
            if let Some(thinner) = &mut thinner {
                batch = thinner.keep(&batch)?;
            }
            let indexes = batch.column(needed.len()).as_primitive::<UInt64Type>().values();
            kept.extend(indexes.iter().map(|&index| hits[index as usize]));
            if kept.len() >= self.wanted() {
                break;
            }
        }
        Ok(kept)
    }

    fn read(&self, hits: &[Hit], needed: &[bool]) -> Result<Batch> {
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
        which.extend(self.thinning.iter().map(|rule| format!(", {}", rule.explain())));
        which
    }
}

impl Operator for Search {
    fn explain(&self, context: &Context) -> Result<String> {
        let report = *locked(&self.report);
        let (method, candidates, read) = match report {
            Some((method, candidates, read)) => {
                (method, candidates, format!(", {} read", counted(read, "row")))
            }
            None => {
                let among = self.among(context)?;
                (
                    self.method(self.first_k(&among), &among, context.recall),
                    self.count(&among),
                    String::new(),
                )
            }
        };
        let how = match method {
            Method::Exact => "exact scan".into(),
            Method::Index(IndexKind::Faiss) => "faiss index".into(),
            Method::Index(kind) => format!("{} index at recall {}", kind.name(), context.recall),
        };
        let which = self.explain_hits();
        let name = &self.filter.table.info().name;
        let filter = self.filter.explain();
        let kernels = Kernels::best().name();
        Ok(format!(
            "Search {name}{filter}: {which} of {}, by {how} ({kernels}){read}",
            counted(candidates, "candidate")
        ))
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let hits = if self.limit == 0 { Vec::new() } else { self.hits(context)? };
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
